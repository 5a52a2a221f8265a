//! Puts modules' symbols into the store, and into the layouts that other tools read.

mod breakpad;
mod export;
mod export_originals;
mod outcome;
mod provenance;
mod prune;
mod stripped;
mod symstore;

use std::path::PathBuf;
use std::sync::LazyLock;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub(crate) use breakpad::BreakpadFile;
pub(crate) use export::{ExportAs, Exported, NotExported, export};
pub(crate) use outcome::{ArchiveError, ArchiveNote, ArchiveWarning, Outcome, SkipReason};
pub use outcome::{Archived, Skipped};
pub(crate) use prune::{PruneWhat, PrunedFiles, prune};
use symstore::Symstore;

use crate::model::error::{Error, Result, shown_path};
use crate::model::identity::Identity;
use crate::module::Module;
use crate::repository::Recorder;
use crate::storage::Place;
use crate::store::{ArchiveRecord, Store};
use crate::symdb::{Database, Meta};

#[derive(Clone, Copy)]
pub(crate) struct ArchiveOptions<'a> {
    pub release: Option<&'a str>,
    pub recorder: &'a Recorder,
    /// Of the source paths in the symbols.
    pub encoding: &'static encoding_rs::Encoding,
    /// A folder or bucket to also publish the user's own binaries and PDBs in.
    pub symstore: Option<&'a Place>,
    /// Whether the store also keeps the user's own binaries and symbol files.
    pub keeps_originals: bool,
    /// Whether other people's modules are archived, even without symbols.
    pub takes_third_party: bool,
}

/// A failure with one module does not stop the others. `tick` is called as each is done.
pub(crate) fn archive(
    modules: &mut [Module],
    store: &Store,
    options: ArchiveOptions<'_>,
    tick: impl Fn() + Sync,
) -> Outcome {
    let symstore = options.symstore.map(Symstore::new);
    let archive_one = |module: &mut Module| {
        module.follow_rebase();
        let mut outcome = archive_module(module, store, symstore.as_ref(), options);
        // Each parallel run that rebases replaces the binary at most once.
        while !outcome.errors.is_empty() && module.follow_rebase() {
            outcome = archive_module(module, store, symstore.as_ref(), options);
        }
        tick();
        outcome
    };
    let mut total = Outcome::default();
    for outcome in modules.par_iter_mut().map(archive_one).collect::<Vec<_>>() {
        total.append(outcome);
    }
    if let Some(label) = options.release.filter(|_| !total.added.is_empty()) {
        total.notes = second_builds(&total.added, store, label);
    }
    total
}

/// One note for each module of which the release now has several builds.
fn second_builds(added: &[(PathBuf, Identity)], store: &Store, label: &str) -> Vec<ArchiveNote> {
    let identities: Vec<&Identity> = added.iter().map(|(_, identity)| identity).collect();
    let mut noted = FxHashSet::default();
    let mut notes = Vec::new();
    for ((path, identity), has_rival) in added.iter().zip(store.have_rivals_in_release(label, &identities)) {
        if has_rival && noted.insert((&identity.name, identity.machine)) {
            notes.push(ArchiveNote::SecondBuildInRelease { module: path.clone(), label: label.to_owned() });
        }
    }
    notes
}

fn archive_module(module: &Module, store: &Store, symstore: Option<&Symstore>, options: ArchiveOptions<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let is_passed_over = module.third_party && !options.takes_third_party;
    if module.named && (is_passed_over || !module.has_native_code()) {
        outcome.skipped.push(skipped(module));
    }
    if is_passed_over {
        return outcome;
    }
    if module.has_native_code()
        && let Err(error) = add_to_store(module, store, options, &mut outcome)
    {
        let is_of_bucket = store.is_remote() && error.path().is_some_and(|path| path.starts_with(store.root()));
        outcome.errors.push(if is_of_bucket {
            Error::in_file(&module.path, ArchiveError::NotStored(error))
        } else {
            error
        });
    }
    // Other people's files are not the user's to publish.
    if let Some(symstore) = symstore
        && !module.third_party
    {
        match symstore.publish(module) {
            Ok(warnings) => outcome.warnings.extend(warnings),
            Err(error) => outcome.errors.push(error),
        }
    }
    outcome
}

fn skipped(module: &Module) -> Skipped {
    let reason = if !module.has_native_code() {
        SkipReason::NoNativeCode
    } else if module.third_party {
        SkipReason::ThirdParty
    } else if module.mismatched.is_empty() {
        SkipReason::NoSymbols
    } else {
        SkipReason::OnlyMismatchedFiles(module.mismatched.clone())
    };
    Skipped { file: module.path.display().to_string(), reason, named: module.named }
}

/// The module's database, and the hash of what it is made from. One that is `at_hand` or stored is not made again.
fn database_of(module: &Module, store: &Store, at_hand: Option<Database>) -> Result<(Database, String)> {
    let meta = module.meta()?;
    let identity = meta.identity.clone();
    // This reads every file. A new build does not wait for it, since the store has no hash to compare.
    let description = LazyLock::new(|| describe(module, meta));
    let described = || description.as_ref().map_err(Error::clone);
    if !module.notices_changed_inputs() {
        described()?;
    }
    let has_same_inputs = |inputs: &str| described().is_ok_and(|own| own.inputs == inputs);
    let database = match at_hand.or_else(|| store.made_from(&identity, has_same_inputs)) {
        Some(database) => database,
        None => module.database_with(|| Ok(described()?.meta.clone()))?,
    };
    Ok((database, described()?.inputs.clone()))
}

struct Description {
    meta: Meta,
    /// A hash of everything that the database depends on.
    inputs: String,
}

fn describe(module: &Module, mut meta: Meta) -> Result<Description> {
    meta.link_facts = Some(module.link_facts());
    if module.pe().is_some_and(|pe| pe.has_symbols()) {
        meta.stripped_hash = module.stripped_hash()?;
    }
    Ok(Description { inputs: module.inputs_hash(&meta)?, meta })
}

fn add_to_store(module: &Module, store: &Store, options: ArchiveOptions<'_>, outcome: &mut Outcome) -> Result<()> {
    let release = options.release;
    let from_before_stripping = stripped::database_from_before_stripping(module, store)?;
    if from_before_stripping.is_none() && !module.has_symbols() && !module.third_party {
        outcome.skipped.push(skipped(module));
        return Ok(());
    }
    let (database, inputs) = database_of(module, store, from_before_stripping)?;
    let original_bytes = module.original_bytes();
    let record = ArchiveRecord {
        database: String::new(),
        release: release.map(str::to_owned),
        base: module.base(),
        archived: jiff::Timestamp::now(),
        inputs,
        original_bytes,
        replaces: None,
        other_fields: Default::default(),
        provenance: provenance::of(module, &database, options)?,
    };
    let stored = store.add_whole(&database, record)?;
    if options.keeps_originals && !module.third_party {
        let kept = module.original_files().and_then(|files| store.keep_originals(&database.meta.identity, &files));
        outcome.errors.extend(kept.err());
    }

    for file in &module.mismatched {
        outcome.warnings.push(ArchiveWarning::FileLeftOut { module: module.path.clone(), file: file.clone() });
    }
    if let [first, rest @ ..] = module.missing_dwarf_files() {
        let (module, first) = (module.path.clone(), first.clone());
        outcome.warnings.push(ArchiveWarning::DwarfFilesMissing { module, first, more: rest.len() });
    }
    if stored.is_new {
        outcome.added.push((module.path.clone(), database.meta.identity.clone()));
    }
    outcome.archived.push(Archived {
        file: module.path.display().to_string(),
        database: shown_path(&stored.path),
        bytes: database.bytes().len(),
        unwind_bytes: database.unwind_bytes(),
        original_bytes,
        sources: database.meta.sources.clone(),
        third_party: module.third_party,
        added: stored.is_new,
    });
    Ok(())
}
