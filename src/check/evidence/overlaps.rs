//! Which modules want the same addresses in one process.
//!
//! Linkers give every DLL the same base, so images that are alike in all that matters form one set.
//! The sets are sorted by base, and each is compared with those that start before it ends.
//! Overlapping modules are joined into clusters with a union-find.

use rustc_hash::FxHashMap;

use super::Image;
use super::strays::strays;
use crate::model::identity::Machine;
use crate::module::{self, Module};
use crate::patterns::Patterns;

/// Of the modules that one overlaps, this many are kept, to be named.
const OTHERS_KEPT: usize = 6;

/// What an overlap of two images costs, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    DebugBuilds,
    /// Both are 64-bit and use ASLR.
    Aslr64Bit,
    /// At least one uses ASLR.
    Aslr,
    /// One of them cannot be moved.
    Fixed,
    NoAslr,
}

impl Cost {
    pub fn between(a: &Image, b: &Image) -> Self {
        if a.is_debug_build {
            Self::DebugBuilds
        } else if a.fixed || b.fixed {
            Self::Fixed
        } else if !a.aslr && !b.aslr {
            Self::NoAslr
        } else if a.is_64_bit && a.aslr && b.aslr {
            Self::Aslr64Bit
        } else {
            Self::Aslr
        }
    }
}

/// What can be done about the modules that one overlaps, from the easiest to the hardest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Others {
    Movable,
    /// `postlink rebase` would leave one of them where it is.
    Immovable,
    /// One of them, or the module itself, is a debug build among release builds.
    StrayDebugBuild,
}

/// How one module lies among the others.
pub(crate) enum Neighbours {
    Overlapping {
        /// The names of the first few modules that it overlaps.
        first_names: Vec<String>,
        count: usize,
        cost: Cost,
        others: Others,
        cluster: usize,
    },
    Apart,
    /// It was named on its own, as in a post-build step.
    NotAtHand,
}

/// One module's overlaps.
#[derive(Clone)]
pub(crate) struct Overlap {
    /// The indexes of the first few of the other modules.
    pub first_others: Vec<usize>,
    pub count: usize,
    /// The gravest.
    pub cost: Cost,
    pub others: Others,
}

/// A module that takes part in the comparison.
struct Candidate {
    index: usize,
    /// The index of the first module that is a copy of the same binary.
    original: usize,
    traits: Traits,
}

/// All that decides what a module overlaps, and at what cost.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Traits {
    image: Image,
    /// The groups of the settings that it is in. A module in none can load with any other.
    groups: Vec<usize>,
    is_third_party: bool,
    /// A debug build among release builds. Its image counts as one of theirs.
    is_stray: bool,
}

impl Traits {
    fn seen_from(&self, other: &Self) -> Others {
        if self.is_stray || other.is_stray {
            Others::StrayDebugBuild
        } else if self.is_third_party || self.image.immovable.is_some() {
            Others::Immovable
        } else {
            Others::Movable
        }
    }

    fn can_load_with(&self, other: &Self) -> bool {
        let share_a_process = self.groups.is_empty()
            || other.groups.is_empty()
            || self.groups.iter().any(|group| other.groups.contains(group));
        share_a_process && !(self.image.is_exe && other.image.is_exe)
    }

    /// Machines do not mix, and debug builds are compared only with each other.
    fn address_space(&self) -> (Machine, bool) {
        (self.image.machine, self.image.is_debug_build)
    }
}

/// Candidates with the same traits, as their places in the sorted list.
struct Alike<'a> {
    traits: &'a Traits,
    places: Vec<usize>,
    /// How many are copies of each original.
    copies: FxHashMap<usize, usize>,
}

/// In the order of their first members.
fn sets_of(candidates: &[Candidate]) -> Vec<Alike<'_>> {
    let mut sets = Vec::new();
    let mut numbers = FxHashMap::default();
    for (place, Candidate { traits, original, .. }) in candidates.iter().enumerate() {
        let number = *numbers.entry(traits).or_insert(sets.len());
        if number == sets.len() {
            sets.push(Alike { traits, places: Vec::new(), copies: FxHashMap::default() });
        }
        sets[number].places.push(place);
        *sets[number].copies.entry(*original).or_default() += 1;
    }
    sets
}

pub(crate) struct Overlaps {
    by_module: Vec<Option<Overlap>>,
    /// By module, its parent in a forest that has one tree for each cluster.
    parents: Vec<usize>,
}

impl Overlaps {
    /// `debug_builds` says of each module whether it is one.
    pub fn among(modules: &[Module], debug_builds: &[bool], groups: &[Patterns]) -> Self {
        let originals = module::originals(modules.iter());
        let strays = strays(modules, debug_builds);
        let mut candidates = Vec::new();
        for (index, module) in modules.iter().enumerate() {
            let is_stray = strays[index];
            if let Ok(image) = Image::of(module, debug_builds[index] && !is_stray) {
                let groups = (0..groups.len()).filter(|&group| groups[group].matches(&module.path)).collect();
                let traits = Traits { image, groups, is_third_party: module.third_party, is_stray };
                candidates.push(Candidate { index, original: originals[index], traits });
            }
        }
        Self::compare(candidates, modules.len())
    }

    fn compare(mut candidates: Vec<Candidate>, module_count: usize) -> Self {
        let mut overlaps = Self { by_module: vec![None; module_count], parents: (0..module_count).collect() };
        candidates.sort_by_key(|one| (one.traits.address_space(), one.traits.image.base, one.index));
        let sets = sets_of(&candidates);
        for (number, low) in sets.iter().enumerate() {
            for (distance, high) in sets[number..].iter().enumerate() {
                let (low_traits, high_traits) = (low.traits, high.traits);
                if high_traits.address_space() != low_traits.address_space()
                    || high_traits.image.base >= low_traits.image.end()
                {
                    break;
                }
                if low_traits.can_load_with(high_traits) {
                    overlaps.record(low, high, &candidates);
                    if distance > 0 {
                        overlaps.record(high, low, &candidates);
                    }
                }
            }
        }
        // Until here these were places, so that the lowest bases come first.
        for other in overlaps.by_module.iter_mut().flatten().flat_map(|overlap| &mut overlap.first_others) {
            *other = candidates[*other].index;
        }
        overlaps
    }

    /// Notes that each module of `set` overlaps all of `met` but its own copies.
    fn record(&mut self, set: &Alike<'_>, met: &Alike<'_>, candidates: &[Candidate]) {
        let (cost, others) = (Cost::between(&set.traits.image, &met.traits.image), met.traits.seen_from(set.traits));
        for one in set.places.iter().map(|&place| &candidates[place]) {
            let count = met.places.len() - met.copies.get(&one.original).unwrap_or(&0);
            if count == 0 {
                continue;
            }
            let mut places = met.places.iter().filter(|&&place| candidates[place].original != one.original).peekable();
            if let Some(&&first) = places.peek() {
                self.join_clusters(one.index, candidates[first].index);
            }
            let overlap =
                self.by_module[one.index].get_or_insert(Overlap { first_others: Vec::new(), count: 0, cost, others });
            overlap.count += count;
            overlap.cost = overlap.cost.max(cost);
            overlap.others = overlap.others.max(others);
            overlap.first_others.extend(places.take(OTHERS_KEPT));
            overlap.first_others.sort_unstable();
            overlap.first_others.truncate(OTHERS_KEPT);
        }
    }

    fn join_clusters(&mut self, a: usize, b: usize) {
        let (root_a, root_b) = (self.cluster(a), self.cluster(b));
        // Pointing the two modules straight at the root keeps the trees shallow.
        for index in [root_a, root_b, a, b] {
            self.parents[index] = root_a.min(root_b);
        }
    }

    /// `None` if the module overlaps no other.
    pub fn of(&self, index: usize) -> Option<&Overlap> {
        self.by_module[index].as_ref()
    }

    /// The lowest index among the modules that overlap this one, directly or through others.
    pub fn cluster(&self, mut index: usize) -> usize {
        while self.parents[index] != index {
            index = self.parents[index];
        }
        index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(index: usize, image: Image) -> Candidate {
        let traits = Traits { image, groups: Vec::new(), is_third_party: false, is_stray: false };
        Candidate { index, original: index, traits }
    }

    fn in_groups(mut candidate: Candidate, groups: &[usize]) -> Candidate {
        candidate.traits.groups = groups.to_vec();
        candidate
    }

    #[test]
    fn sets_give_what_comparing_every_pair_gives() {
        for seed in 0..300 {
            let make = || {
                let mut random = fastrand::Rng::with_seed(seed);
                let mut one = |index: usize| {
                    let (is_exe, aslr) = (random.u8(..5) == 0, random.bool());
                    let image = Image { is_exe, aslr, ..Image::dll_at(0x8000 * random.u64(1..7)) };
                    let groups = [random.usize(..2)];
                    in_groups(candidate(index, image), &groups[..random.usize(..2)])
                };
                let mut all: Vec<Candidate> = (0..2 + seed as usize % 30).map(&mut one).collect();
                all.push(Candidate { index: all.len(), original: 0, traits: all[0].traits.clone() });
                all
            };
            let mut all = make();
            all.sort_by_key(|one| (one.traits.image.base, one.index));
            let overlaps = Overlaps::compare(make(), all.len());
            for one in &all {
                let image = one.traits.image;
                let mut met: Vec<&Candidate> = all.iter().filter(|other| other.original != one.original).collect();
                met.retain(|other| other.traits.image.base < image.end() && image.base < other.traits.image.end());
                met.retain(|other| other.traits.can_load_with(&one.traits));
                let first: Vec<usize> = met.iter().take(OTHERS_KEPT).map(|other| other.index).collect();
                let cost = met.iter().map(|other| Cost::between(&image, &other.traits.image)).max();
                let found = overlaps.of(one.index).map(|found| (found.count, found.first_others.clone(), found.cost));
                assert_eq!(found, cost.map(|cost| (met.len(), first, cost)), "seed {seed}");
                assert!(met.iter().all(|other| overlaps.cluster(other.index) == overlaps.cluster(one.index)), "{seed}");
            }
        }
    }

    #[test]
    fn only_images_that_can_meet_overlap() {
        let dll = Image::dll_at(0x10000);
        let exe = Image { is_exe: true, ..dll };
        let grouped = |index, groups: &[usize]| in_groups(candidate(index, dll), groups);
        for (case, first, second, expected) in [
            ("by one byte", candidate(0, dll), candidate(1, Image::dll_at(0x1ffff)), true),
            ("end to end", candidate(0, dll), candidate(1, Image::dll_at(0x20000)), false),
            ("machines", candidate(0, dll), candidate(1, Image { machine: Machine::X64, ..dll }), false),
            ("debug and release", candidate(0, dll), candidate(1, Image { is_debug_build: true, ..dll }), false),
            ("EXE and DLL", candidate(0, exe), candidate(1, dll), true),
            ("two EXEs", candidate(0, exe), candidate(1, exe), false),
            ("copies", candidate(0, dll), Candidate { original: 0, ..candidate(1, dll) }, false),
            ("two groups", grouped(0, &[0]), grouped(1, &[1]), false),
            ("a shared group", grouped(0, &[0, 1]), grouped(1, &[1]), true),
            ("one in no group", grouped(0, &[0]), grouped(1, &[]), true),
        ] {
            let overlaps = Overlaps::compare(vec![first, second], 2);
            assert_eq!([overlaps.of(0).is_some(), overlaps.of(1).is_some()], [expected; 2], "{case}");
        }
    }

    #[test]
    fn a_chain_is_one_cluster() {
        let bases = [0x90000, 0x28000, 0x1c000, 0x10000, 0x90000];
        let candidates = bases.iter().enumerate().map(|(index, &base)| candidate(index, Image::dll_at(base)));
        let overlaps = Overlaps::compare(candidates.collect(), bases.len());
        assert_eq!([0, 1, 2, 3, 4].map(|index| overlaps.cluster(index)), [0, 1, 1, 1, 0]);
        assert_eq!(overlaps.of(2).unwrap().first_others, [3, 1]);
    }

    /// The table under PL2001 in docs/rules.md.
    #[test]
    fn the_cost_depends_on_both_images() {
        let plain = Image::dll_at(0);
        let aslr = Image { aslr: true, ..plain };
        let aslr_64 = Image { is_64_bit: true, ..aslr };
        let debug = Image { is_debug_build: true, fixed: true, ..plain };
        for (a, b, expected) in [
            (plain, plain, Cost::NoAslr),
            (aslr, Image { fixed: true, ..plain }, Cost::Fixed),
            (aslr, plain, Cost::Aslr),
            (aslr, aslr, Cost::Aslr),
            (aslr_64, Image { aslr: false, ..aslr_64 }, Cost::Aslr),
            (aslr_64, aslr_64, Cost::Aslr64Bit),
            (debug, debug, Cost::DebugBuilds),
        ] {
            assert_eq!([Cost::between(&a, &b), Cost::between(&b, &a)], [expected; 2], "{a:?} {b:?}");
        }
    }
}
