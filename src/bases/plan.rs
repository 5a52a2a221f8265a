//! The planner. It opens no file.
//!
//! Whatever has a slot that still serves keeps it. The others then take the first free room in
//! their bucket, in name order, and only after that the overflow, so that one large DLL does not
//! push its neighbours out. An entry whose DLL is absent stays reserved.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::claim::key_for;
use super::free_space::FreeSpace;
use super::image::{Image, Mobility};
use super::scheme::{FOUR_GIB, Scheme, Zone};
use super::{BasesError, Mode, NoSlot, Placement, SlotHeldBy};
use crate::formats::base_file::{BaseEntry, BaseFile, Space};
use crate::model::address::{ALLOCATION_GRANULARITY, Va};
use crate::model::error::Result;

/// The room left to a hand-written entry that has no size, while its DLL is out of sight.
const ASSUMED_SIZE: u64 = 0x10_0000;

/// A slot to be found.
struct SlotRequest {
    name: String,
    size: u64,
    zone: Zone,
    requester: Requester,
}

#[derive(Clone, Copy)]
enum Requester {
    /// The entry at this index of the base file, whose slot no longer serves.
    Entry(usize),
    /// The image at this index, which has no entry yet.
    Image(usize),
}

/// Where to look for room. Every request tries one of these before any tries the next.
#[derive(Clone, Copy)]
enum Round {
    /// A DLL that has grown stays where it is if the room behind it is free.
    InPlace,
    OwnBucket,
    Anywhere,
}

/// An entry of the base file, in the address space that is being planned.
struct Reservation<'a> {
    index: usize,
    entry: &'a BaseEntry,
    /// Its DLL, if that is among the modules.
    holder: Option<&'a Image>,
    range: Range<u64>,
}

struct Planner<'a> {
    images: &'a [Image],
    /// For each image, the index of its entry.
    claims: Vec<Option<usize>>,
    file: &'a mut BaseFile,
    scheme: &'a Scheme,
    is_locked: bool,
    /// In lower case, as link.exe ignores the case of keys.
    used_keys: FxHashSet<String>,
}

/// Updates `file`, and returns a placement for each image. The images are sorted by address space.
pub(super) fn place(
    images: &[Image],
    claims: Vec<Option<usize>>,
    file: &mut BaseFile,
    scheme: &Scheme,
    mode: Mode,
) -> Result<Vec<Placement>> {
    let used_keys = file.entries.iter().map(|entry| entry.key.to_lowercase()).collect();
    let mut planner = Planner { images, claims, file, scheme, is_locked: mode == Mode::Locked, used_keys };
    let mut spaces: Vec<Space> = images.iter().map(|image| image.owner.space).collect();
    spaces.dedup();
    for space in spaces {
        planner.plan_space(space)?;
    }
    Ok((0..images.len()).map(|number| planner.placement(number)).collect())
}

impl Planner<'_> {
    fn placement(&self, number: usize) -> Placement {
        let image = &self.images[number];
        let no_slot = match self.claims[number].map(|index| &self.file.entries[index]) {
            None if image.mobility == Mobility::Foreign => return Placement::NotPlanned,
            None => NoSlot::NotInBaseFile,
            Some(entry) => match outgrown(entry, image) {
                Some(outgrown) => outgrown,
                None => return Placement::Slot(entry.slot()),
            },
        };
        // A debug build does not ship, so a locked base file need not provide for it.
        if self.is_locked && image.owner.space.debug { Placement::NotPlanned } else { Placement::NoSlot(no_slot) }
    }

    fn plan_space(&mut self, space: Space) -> Result<()> {
        let members: Vec<usize> =
            (0..self.images.len()).filter(|&number| self.images[number].owner.space == space).collect();
        let (mut free_space, mut requests) = self.keep_what_serves(space, &members)?;
        if self.is_locked {
            return Ok(());
        }
        for &number in &members {
            requests.extend(self.admit(number, &mut free_space));
        }
        requests.sort_by_cached_key(|request| request.name.to_lowercase());

        let bases = self.find_room(&requests, &mut free_space);
        for (SlotRequest { name, size, requester, .. }, base) in requests.into_iter().zip(bases) {
            let Some(base) = base else { return Err(BasesError::NoRoom { name, size, machine: space.machine }.into()) };
            match requester {
                Requester::Entry(index) => self.file.set(index, Va(base), size),
                Requester::Image(number) => self.add_entry(number, base, size),
            }
        }
        Ok(())
    }

    /// Takes the room of an image that cannot move. Returns a request if the image needs a new slot.
    fn admit(&mut self, number: usize, free_space: &mut FreeSpace) -> Option<SlotRequest> {
        let image = &self.images[number];
        let has_entry = self.claims[number].is_some();
        let needs_slot = match image.mobility {
            Mobility::Foreign => false,
            Mobility::Movable => !has_entry,
            // It was rebased and then signed, and the base file is new: record where it is.
            Mobility::Immovable if !has_entry && self.lies_in_free_slot(image, free_space) => {
                self.add_entry(
                    number,
                    image.base.0,
                    u64::from(image.size).max(1).next_multiple_of(ALLOCATION_GRANULARITY),
                );
                free_space.take(image.range());
                false
            }
            Mobility::Immovable => {
                free_space.take(image.range());
                image.needs_relink && !has_entry
            }
        };
        needs_slot.then(|| SlotRequest {
            name: image.owner.name.clone(),
            size: self.scheme.slot_size(image.size),
            zone: image.zone,
            requester: Requester::Image(number),
        })
    }

    fn lies_in_free_slot(&self, image: &Image, free_space: &FreeSpace) -> bool {
        let range = image.range();
        let area = self.scheme.area(image.zone);
        let is_in_area = area.contains(&range.start) && range.end <= area.end;
        is_in_area && range.start.is_multiple_of(ALLOCATION_GRANULARITY) && free_space.is_free(&range)
    }

    /// A base for each request, or `None` where there is no room.
    fn find_room(&self, requests: &[SlotRequest], free_space: &mut FreeSpace) -> Vec<Option<u64>> {
        let mut bases = vec![None; requests.len()];
        for round in [Round::InPlace, Round::OwnBucket, Round::Anywhere] {
            for (request, found) in requests.iter().zip(&mut bases) {
                if found.is_none()
                    && let Some(base) = self.room_for(request, round, free_space)
                {
                    free_space.take(base..base + request.size);
                    *found = Some(base);
                }
            }
        }
        bases
    }

    fn room_for(&self, request: &SlotRequest, round: Round, free_space: &FreeSpace) -> Option<u64> {
        let SlotRequest { size, zone, .. } = *request;
        match round {
            Round::InPlace => {
                let Requester::Entry(index) = request.requester else { return None };
                let base = self.file.entries[index].base.0;
                let fits = base + size <= self.scheme.area(zone).end && free_space.is_free(&(base..base + size));
                fits.then_some(base)
            }
            Round::OwnBucket => free_space.lowest(self.scheme.bucket_for(zone, &request.name)?, size),
            Round::Anywhere => free_space
                .lowest(self.scheme.overflow(zone), size)
                .or_else(|| free_space.highest(self.scheme.below(zone), size)),
        }
    }

    /// The entries that can take room in this address space, the pinned ones first.
    fn reservations(&self, space: Space, members: &[usize]) -> Vec<Reservation<'_>> {
        let holders: FxHashMap<usize, &Image> =
            members.iter().filter_map(|&number| Some((self.claims[number]?, &self.images[number]))).collect();
        let claimed: FxHashSet<usize> = self.claims.iter().flatten().copied().collect();
        let mut reservations = Vec::new();
        for (index, entry) in self.file.entries.iter().enumerate() {
            let holder = holders.get(&index).copied();
            let is_in_this_space = match &entry.owner {
                Some(owner) => owner.space == space,
                None => holder.is_some() || !claimed.contains(&index),
            };
            if is_in_this_space {
                let size = entry.size.or(holder.map(|holder| holder.size.into())).unwrap_or(ASSUMED_SIZE);
                reservations.push(Reservation { index, entry, holder, range: entry.base.0..entry.base.0 + size });
            }
        }
        reservations.sort_by_key(|reservation| !reservation.entry.pinned);
        reservations
    }

    /// A request for another slot, if this one may move and is too small, too high or under something fixed.
    fn replacement(
        &self,
        reservation: &Reservation<'_>,
        space: Space,
        around_fixed: &FreeSpace,
    ) -> Option<SlotRequest> {
        let Reservation { index, entry, holder, range } = reservation;
        if self.is_locked || entry.pinned || holder.is_some_and(|holder| holder.mobility == Mobility::Immovable) {
            return None;
        }
        let old_size = range.end - range.start;
        let zone = match holder {
            Some(holder) => holder.zone,
            None if range.start < FOUR_GIB => Zone::Low,
            None => Zone::usual_for(space.machine),
        };
        let is_too_high = zone == Zone::Low && range.start >= FOUR_GIB;
        let size = match holder {
            Some(holder) if u64::from(holder.size) > old_size => self.scheme.slot_size(holder.size),
            _ if is_too_high || !around_fixed.is_free(range) => old_size.next_multiple_of(ALLOCATION_GRANULARITY),
            _ => return None,
        };
        Some(SlotRequest { name: entry.slot().name, size, zone, requester: Requester::Entry(*index) })
    }

    /// Returns the room that is left, and the entries that must be placed again.
    fn keep_what_serves(&self, space: Space, members: &[usize]) -> Result<(FreeSpace, Vec<SlotRequest>)> {
        let mut free_space = FreeSpace::default();
        for &number in members {
            if self.images[number].mobility == Mobility::Foreign {
                free_space.take(self.images[number].range());
            }
        }

        let mut requests = Vec::new();
        let mut kept = Vec::new();
        // Hand-written entries whose DLLs are absent may be for other machines, so they may overlap each other.
        let mut of_unknown_machine = Vec::new();
        for reservation in self.reservations(space, members) {
            if let Some(request) = self.replacement(&reservation, space, &free_space) {
                requests.push(request);
            } else if reservation.entry.owner.is_none() && reservation.holder.is_none() {
                free_space.take(reservation.entry.slot().range());
                of_unknown_machine.push(reservation);
            } else {
                if reservation.entry.pinned {
                    free_space.take(reservation.range.clone());
                }
                kept.push(reservation);
            }
        }
        kept.sort_by_key(|reservation| reservation.range.start);
        refuse_overlaps(&kept)?;
        for reservation in kept.into_iter().chain(of_unknown_machine) {
            free_space.take(reservation.range);
        }
        Ok((free_space, requests))
    }

    fn add_entry(&mut self, number: usize, base: u64, size: u64) {
        let owner = self.images[number].owner.clone();
        let wanted = key_for(&owner);
        let mut key = wanted.clone();
        let mut count = 1;
        while !self.used_keys.insert(key.to_lowercase()) {
            count += 1;
            key = format!("{wanted}{count}");
        }
        self.claims[number] = Some(self.file.add(key, Va(base), size, owner));
    }
}

fn outgrown(entry: &BaseEntry, image: &Image) -> Option<NoSlot> {
    let slot_size = entry.size.filter(|&size| size < image.size.into())?;
    let held_by = if entry.pinned {
        SlotHeldBy::PinnedEntry
    } else if image.mobility == Mobility::Immovable {
        SlotHeldBy::ImmovableDll
    } else {
        SlotHeldBy::LockedBaseFile
    };
    Some(NoSlot::Outgrown { image_size: image.size, slot_size, line: entry.line, held_by })
}

fn refuse_overlaps(in_address_order: &[Reservation<'_>]) -> Result<()> {
    for [first, second] in in_address_order.array_windows() {
        if second.range.start < first.range.end {
            let (a, b) = (first.entry, second.entry);
            let lines = [a.line.min(b.line), a.line.max(b.line)];
            return Err(BasesError::SlotsOverlap { lines, keys: [a.key.clone(), b.key.clone()] }.into());
        }
    }
    Ok(())
}
