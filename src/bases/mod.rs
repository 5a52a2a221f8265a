//! Plans base addresses, and moves DLLs to them.
//!
//! `image` says what takes up address space, `claim` which entry of the base file is whose, `plan`
//! finds room for the rest, and `rebase` writes the DLLs.

mod claim;
mod free_space;
mod image;
mod lock;
mod picture;
mod placement;
mod plan;
mod rebase;
mod scheme;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub(crate) use picture::{Area, Bucket, Placed, StayReason, picture};
pub(crate) use placement::{NoSlot, Placement, SlotHeldBy};
pub use rebase::{Action, Rebased};
pub(crate) use rebase::{NotMoved, OtherModules, RebaseOptions, rebase};
pub(crate) use scheme::{CEILING, Scheme};

use crate::files;
use crate::formats::base_file::{BaseFile, Reserved, Slot};
use crate::model::address::Va;
use crate::model::error::{Cause, Error, ErrorKind, InFile, Result};
use crate::model::identity::Machine;
use crate::model::limits;
use crate::module::Module;
use image::Image;

/// Why no plan could be made or saved, or a DLL could not be written.
#[derive(Debug)]
pub(crate) enum BasesError {
    SchemeNotAligned,
    SchemeTooHigh { start: u64, bucket_size: u64 },
    HeadroomTooLarge,
    NoRoom { name: String, size: u64, machine: Machine },
    SlotsOverlap { lines: [usize; 2], keys: [String; 2] },
    BaseFileReadOnly,
    CannotLockBaseFile { error: io::Error, was_there: bool },
    CannotWriteBaseFile(io::Error),
    OneBaseForMany { modules: usize },
    BaseNotAligned(Va),
    CannotWriteDll { error: io::Error, is_in_use: bool },
}

impl Cause for BasesError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::BaseFileReadOnly
            | Self::CannotLockBaseFile { .. }
            | Self::CannotWriteBaseFile(_)
            | Self::CannotWriteDll { .. } => ErrorKind::Unwritable,
            _ => ErrorKind::Invalid,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Slots are taken, and the base file is updated.
    Write,
    /// Slots are taken in memory only.
    Propose,
    /// Only the slots in the base file count.
    Locked,
}

pub(crate) struct Plan {
    /// One for each module, in the modules' order.
    pub placements: Vec<Placement>,
    /// Whether the plan differs from the base file as it was found.
    pub changed: bool,
    file: BaseFile,
}

fn load(path: &Path) -> Result<Option<BaseFile>> {
    if !path.exists() {
        return Ok(None);
    }
    let bytes = files::read_bytes(path, limits::BASE_FILE_BYTES)?;
    Ok(Some(BaseFile::parse(&bytes).in_file(path)?))
}

/// Plans on the base file as it is now, and writes nothing.
fn draft(module_count: usize, images: &[Image], path: &Path, scheme: &Scheme, mode: Mode) -> Result<Plan> {
    let mut file = load(path)?.unwrap_or_default();
    let before = file.to_bytes();
    let claims = claim::claims(images, &file, path);
    let by_image = plan::place(images, claims, &mut file, scheme, mode).in_file(path)?;
    let mut placements = vec![Placement::NotPlanned; module_count];
    for (image, placement) in images.iter().zip(by_image) {
        for &module in &image.modules {
            placements[module] = placement.clone();
        }
    }
    Ok(Plan { placements, changed: file.to_bytes() != before, file })
}

/// Gives every DLL a slot. In `Mode::Write` the base file is saved before this returns, so a DLL
/// is never at a base that the file does not know of. `on_long_wait` gets the lock file, if another holds it.
pub(crate) fn plan(
    modules: &[Module],
    path: &Path,
    scheme: &Scheme,
    mode: Mode,
    on_long_wait: impl FnOnce(&Path),
) -> Result<Plan> {
    let images = image::images(modules, path);
    let plan = draft(modules.len(), &images, path, scheme, mode)?;
    if mode != Mode::Write || !plan.changed {
        return Ok(plan);
    }
    let real_path = files::real_path(path);
    if std::fs::metadata(&real_path).is_ok_and(|metadata| metadata.permissions().readonly()) {
        return Err(Error::in_file(path, BasesError::BaseFileReadOnly));
    }
    let lock_file = real_path.with_added_extension("lock");
    let _lock = lock::Lock::take(&lock_file, || on_long_wait(&lock_file))
        .map_err(|error| BasesError::CannotLockBaseFile { error, was_there: lock_file.exists() })
        .in_file(&lock_file)?;
    // Another process may have taken slots while we waited for the lock.
    let plan = draft(modules.len(), &images, path, scheme, mode)?;
    files::replace(&real_path, &plan.file.to_bytes()).map_err(BasesError::CannotWriteBaseFile).in_file(path)?;
    Ok(plan)
}

/// Places a single module at a base of the user's choice, without the base file.
pub(crate) fn place_at(modules: &[Module], base: Va) -> Result<Vec<Placement>> {
    if modules.len() > 1 {
        return Err(BasesError::OneBaseForMany { modules: modules.len() }.into());
    }
    if !base.is_usable_base() {
        return Err(BasesError::BaseNotAligned(base).into());
    }
    Ok(modules.iter().map(|module| Placement::Slot(Slot { name: module.name(), base, size: None })).collect())
}

/// The base file as a plan for these modules would leave it.
#[cfg(any(test, fuzzing))]
pub(crate) fn plan_in_memory(modules: &[Module], mut file: BaseFile) -> Result<BaseFile> {
    let path = Path::new("bases.txt");
    let images = image::images(modules, path);
    let claims = claim::claims(&images, &file, path);
    plan::place(&images, claims, &mut file, &Scheme::new(None, None, None)?, Mode::Propose)?;
    Ok(file)
}

/// What the base file says about each module. `None` if there is no base file.
pub(crate) fn reserved(modules: &[Module], path: &Path) -> Result<Option<Vec<Reserved>>> {
    let Some(file) = load(path)? else { return Ok(None) };
    let images = image::images(modules, path);
    let mut reserved = vec![Reserved::default(); modules.len()];
    for (image, claim) in images.iter().zip(claim::claims(&images, &file, path)) {
        let own = claim.map(|index| file.entries[index].slot());
        // Several modules are compared with each other, so only a lone one needs its neighbours' slots.
        let others = if images.len() == 1 { neighbours(&file, image, claim) } else { Vec::new() };
        for &module in &image.modules {
            reserved[module] = Reserved { own: own.clone(), others: others.clone() };
        }
    }
    Ok(Some(reserved))
}

/// The slots of the other DLLs that can load into one process with this image.
fn neighbours(file: &BaseFile, image: &Image, own_entry: Option<usize>) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (index, entry) in file.entries.iter().enumerate() {
        let can_meet = entry.owner.as_ref().is_none_or(|owner| owner.space == image.owner.space);
        if can_meet && Some(index) != own_entry {
            slots.push(entry.slot());
        }
    }
    slots
}
