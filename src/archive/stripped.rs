//! Gives a stripped MinGW binary the symbols that were archived before it was stripped.
//!
//! `strip` writes a new timestamp and image size, so crash reports take its output for another build.
//! It is therefore archived as one, with a copy of the database of the build that has the same code and data.

use crate::model::error::Result;
use crate::module::Module;
use crate::store::{Build, Store};
use crate::symdb::{Database, Meta, Source};

/// `None` unless the store has symbols that the module lacks, and they are certain to be its own.
pub(super) fn database_from_before_stripping(module: &Module, store: &Store) -> Result<Option<Database>> {
    if module.pe().is_none() || (module.has_symbols() && !module.has_only_coff_symbols()) {
        return Ok(None);
    }
    let adds_symbols = |build: &Build| !module.has_symbols() || build.meta.sources.contains(&Source::Dwarf);
    let mut builds = store.find(Some(&module.name()), None, None, None)?.builds;
    builds.retain(|build| build.meta.stripped_hash.is_some() && adds_symbols(build));
    if builds.is_empty() {
        return Ok(None);
    }
    let hash = module.stripped_hash()?;
    builds.retain(|build| build.meta.stripped_hash == hash);
    // Two links may have the same code and other line numbers.
    let [unstripped] = &builds[..] else { return Ok(None) };
    let database = store.database(unstripped.best_database())?;
    let meta = Meta {
        identity: module.identity()?,
        image: module.image_facts(),
        stripped_hash: None,
        ..database.meta.clone()
    };
    Ok(Some(database.with_meta(&meta)?))
}
