//! What the store holds of a module's build.

use std::path::{Path, PathBuf};

use super::ArchivedSymbols;
use crate::model::address::Va;
use crate::model::error::{Error, Result};
use crate::module::Module;
use crate::store::Store;
use crate::symdb::Meta;

pub(crate) struct ArchiveEvidence<'a> {
    /// The store's folder.
    pub store: &'a Path,
    /// Whether that is a server's URL, to which nothing can be archived.
    pub is_read_only: bool,
    /// The label that the build should have.
    pub release: Option<&'a str>,
    /// The module's base now.
    pub base: Option<Va>,
    /// Whether there are symbols at hand to archive.
    pub has_symbols: bool,
    pub build: &'a StoredBuild,
}

pub(crate) enum StoredBuild {
    Found {
        database: PathBuf,
        records: Vec<Record>,
        /// All of the build's databases, best first.
        databases: Vec<(PathBuf, Meta)>,
    },
    Missing,
    /// Its database cannot be read, or a file that may be its own cannot.
    Unreadable(Error),
}

/// One time that the build was archived.
pub(crate) struct Record {
    pub release: Option<String>,
    pub base: Option<Va>,
}

impl<'a> ArchiveEvidence<'a> {
    pub(super) fn gather(module: &Module, build: &'a StoredBuild, store: &'a Store, release: Option<&'a str>) -> Self {
        let is_read_only = store.check_writable().is_err();
        Self {
            store: store.root(),
            is_read_only,
            release,
            base: module.base(),
            has_symbols: module.has_symbols(),
            build,
        }
    }
}

impl StoredBuild {
    /// Searches the store, and opens the build's database.
    pub(super) fn of(module: &Module, store: &Store) -> Self {
        look_up(module, store).unwrap_or_else(Self::Unreadable)
    }

    pub(super) fn symbols(&self) -> ArchivedSymbols<'_> {
        match self {
            Self::Found { databases, .. } => ArchivedSymbols(databases),
            Self::Missing | Self::Unreadable(_) => ArchivedSymbols::default(),
        }
    }
}

fn look_up(module: &Module, store: &Store) -> Result<StoredBuild> {
    let identity = module.identity()?;
    let listing = store.find(Some(&identity.name), identity.timestamp, identity.debug_id.as_ref(), None)?;
    let mut with_symbols = listing.builds.iter().filter(|build| !build.meta.has_only_exports());
    let Some(build) = with_symbols.find(|build| build.meta.identity.same_build(&identity)) else {
        return match listing.damage.into_iter().next() {
            Some(damage) => Err(damage),
            None => Ok(StoredBuild::Missing),
        };
    };
    let (database, _) = &build.databases[0];
    // Opening it verifies its checksums.
    store.database(database)?;
    let records = build.records.iter().map(|(_, record)| Record { release: record.release.clone(), base: record.base });
    Ok(StoredBuild::Found {
        database: database.clone(),
        records: records.collect(),
        databases: build.databases.clone(),
    })
}
