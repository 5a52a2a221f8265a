//! Moves DLLs to their bases. Each is replaced in one rename, so it is wholly old or wholly new.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{BasesError, NoSlot, Placement};
use crate::files::{self, FileError, Stamp};
use crate::formats::pe::{Immovable, Pe, PeFacts, Role};
use crate::model::address::Va;
use crate::model::error::{Error, InFile, Result};
use crate::model::identity::Machine;
use crate::model::limits;
use crate::module::Module;

/// What a rebase did with a DLL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It was moved or, in a dry run, would be.
    Rebased,
    /// It needed no move.
    Unchanged,
    /// It should move and cannot. The file is as it was.
    Refused,
}

/// The result of a rebase for one DLL.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Rebased {
    /// The DLL's path, as it was given or found.
    pub file: String,
    /// What was done.
    pub action: Action,
    pub(crate) old_base: Option<Va>,
    pub(crate) new_base: Option<Va>,
    pub(crate) reason: Option<NotMoved>,
}

impl Rebased {
    /// The preferred base that it had.
    pub fn old_base(&self) -> Option<u64> {
        self.old_base.map(|base| base.0)
    }

    /// The preferred base that it has now. `None` if the rebase was refused.
    pub fn new_base(&self) -> Option<u64> {
        self.new_base.map(|base| base.0)
    }

    /// Why it was not moved, and what to do about that.
    pub fn reason(&self) -> Option<impl Display> {
        self.reason.as_ref()
    }
}

/// Why a module was left at its base.
#[derive(Debug)]
pub(crate) enum NotMoved {
    /// A debug build that a locked base file does not provide for. This alone is no refusal.
    DebugBuild,
    ThirdParty,
    Elf,
    SymbolsOnly,
    Immovable(Immovable),
    /// Only a new link can take it to its planned base.
    NeedsRelink {
        why: Immovable,
        planned_base: Va,
    },
    NoSlot(NoSlot),
    /// Another module has its addresses in a bound import table.
    BoundTo {
        importer: PathBuf,
    },
    /// Its relocations are damaged, or cannot take it to the planned base.
    Relocations(Error),
    ReadOnly,
}

impl NotMoved {
    /// Why the headers or the plan keep a DLL from its slot.
    pub(super) fn of(pe: &PeFacts, placement: &Placement) -> Option<Self> {
        match (placement, pe.immovable) {
            (Placement::Slot(slot), _) if slot.base == pe.base => None,
            (Placement::Slot(slot), Some(why)) if why.needs_relink() => {
                Some(Self::NeedsRelink { why, planned_base: slot.base })
            }
            (_, Some(why)) => Some(Self::Immovable(why)),
            (Placement::NoSlot(why), None) => Some(Self::NoSlot(why.clone())),
            (Placement::Slot(_) | Placement::NotPlanned, None) => None,
        }
    }
}

/// What to do with a module that the user named, and that is not one of the project's DLLs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OtherModules {
    PassOver,
    Refuse,
}

#[derive(Clone, Copy)]
pub(crate) struct RebaseOptions {
    pub dry_run: bool,
    pub other_modules: OtherModules,
}

#[derive(Default)]
pub(crate) struct RebaseOutcome {
    pub rebased: Vec<Rebased>,
    /// DLLs that could not be read or written.
    pub errors: Vec<Error>,
}

enum Decision {
    PassOver,
    AlreadyInPlace,
    Leave(NotMoved),
    MoveTo(Va),
}

/// For a DLL's name in lower case and its machine, a module whose imports are bound to it.
type BoundImporters = FxHashMap<(String, Machine), PathBuf>;

fn bound_importers(modules: &[Module]) -> BoundImporters {
    let mut importers = BoundImporters::default();
    for module in modules {
        let Some(pe) = module.pe() else { continue };
        for dll in &pe.bound_to {
            importers.insert((dll.clone(), pe.machine), module.path.clone());
        }
    }
    importers
}

/// The module's binary if it is one of the project's DLLs, or else what it is instead.
fn own_dll(module: &Module) -> Result<&PeFacts, NotMoved> {
    if module.third_party {
        return Err(NotMoved::ThirdParty);
    }
    let Some(pe) = module.pe() else {
        return Err(if module.elf().is_some() { NotMoved::Elf } else { NotMoved::SymbolsOnly });
    };
    match pe.role {
        Role::Dll => Ok(pe),
        Role::Exe => Err(NotMoved::Immovable(Immovable::Exe)),
        Role::Driver => Err(NotMoved::Immovable(Immovable::Driver)),
        Role::Managed => Err(NotMoved::Immovable(Immovable::Managed)),
    }
}

fn decide(module: &Module, placement: &Placement, importers: &BoundImporters, others: OtherModules) -> Decision {
    let pe = match own_dll(module) {
        Ok(pe) => pe,
        Err(why) if module.named && others == OtherModules::Refuse => return Decision::Leave(why),
        Err(_) => return Decision::PassOver,
    };
    if *placement == Placement::NotPlanned {
        return Decision::Leave(NotMoved::DebugBuild);
    }
    if let Some(why) = NotMoved::of(pe, placement) {
        return Decision::Leave(why);
    }
    match placement {
        Placement::Slot(slot) if slot.base != pe.base => {
            match importers.get(&(module.name().to_lowercase(), pe.machine)) {
                Some(importer) => Decision::Leave(NotMoved::BoundTo { importer: importer.clone() }),
                None => Decision::MoveTo(slot.base),
            }
        }
        _ => Decision::AlreadyInPlace,
    }
}

/// Writes the DLL, unless this is a dry run. Returns the reason if a closer look forbids the move.
fn move_to(module: &mut Module, base: Va, dry_run: bool) -> Result<Option<NotMoved>> {
    let path = &module.path;
    let image = match Pe::parse(&files::map(path, limits::FILE_BYTES)?).in_file(path)?.rebased(base) {
        Ok(image) => image,
        Err(error) => return Ok(Some(NotMoved::Relocations(error))),
    };
    if fs::metadata(path).map_err(FileError::System).in_file(path)?.permissions().readonly() {
        return Ok(Some(NotMoved::ReadOnly));
    }
    if !dry_run && let Some(binary) = module.pe_file() {
        let stamp = write_dll(path, &binary.stamp, &image)?;
        module.moved_to(base, stamp);
    }
    Ok(None)
}

/// Replaces a DLL, unless another program has changed it since `first_read`.
fn write_dll(path: &Path, first_read: &Stamp, image: &[u8]) -> Result<Stamp> {
    let written = files::replace_unchanged(&files::real_path(path), first_read, image);
    written.map_err(|error| BasesError::CannotWriteDll { is_in_use: files::is_busy(&error), error }).in_file(path)
}

/// `None` for a module that is passed over.
fn carry_out(module: &mut Module, decision: Decision, dry_run: bool) -> Result<Option<Rebased>> {
    let old_base = module.base();
    let (action, new_base, reason) = match decision {
        Decision::PassOver => return Ok(None),
        Decision::AlreadyInPlace => (Action::Unchanged, old_base, None),
        Decision::Leave(NotMoved::DebugBuild) => (Action::Unchanged, old_base, Some(NotMoved::DebugBuild)),
        Decision::Leave(why) => (Action::Refused, None, Some(why)),
        Decision::MoveTo(base) => match move_to(module, base, dry_run) {
            Ok(None) => (Action::Rebased, Some(base), None),
            Ok(Some(why)) => (Action::Refused, None, Some(why)),
            // A parallel run has moved it meanwhile.
            Err(_) if module.follow_rebase() && module.base() == Some(base) => (Action::Unchanged, Some(base), None),
            Err(error) => return Err(error),
        },
    };
    Ok(Some(Rebased { file: module.path.display().to_string(), action, old_base, new_base, reason }))
}

/// A rebase that was killed can leave half a copy beside a DLL, where it would ship.
fn remove_leftovers(modules: &[Module]) {
    let dlls = modules.iter().filter(|module| own_dll(module).is_ok());
    let folders: FxHashSet<PathBuf> = dlls.map(|dll| files::folder_of(&files::real_path(&dll.path)).into()).collect();
    for folder in folders {
        files::remove_abandoned(&folder);
    }
}

/// `placements` has one for each module. A failure with one DLL does not stop the others.
pub(crate) fn rebase(modules: &mut [Module], placements: &[Placement], options: RebaseOptions) -> RebaseOutcome {
    if !options.dry_run {
        remove_leftovers(modules);
    }
    let importers = bound_importers(modules);
    let results: Vec<Result<Option<Rebased>>> = modules
        .par_iter_mut()
        .zip(placements)
        .map(|(module, placement)| {
            let decision = decide(module, placement, &importers, options.other_modules);
            carry_out(module, decision, options.dry_run)
        })
        .collect();
    let mut outcome = RebaseOutcome::default();
    for result in results {
        match result {
            Ok(rebased) => outcome.rebased.extend(rebased),
            Err(error) => outcome.errors.push(error),
        }
    }
    outcome
}
