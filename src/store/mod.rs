//! A folder of symbol databases, in which no file is ever edited. docs/formats.md has the layout.
//!
//! Beside each database lie its archive records, which messages and docs call notes. Every file is
//! named after its contents and appears in one rename, so builds share a store without locks and
//! two stores merge by copying. A build is added in the order index entries, database, record, and
//! its records are the first to be removed: whenever a process dies, what a record promises is there.
//! `announcement.rs` says how removals and writes keep out of each other's way.

mod add;
mod announcement;
#[cfg(feature = "serve")]
mod browse;
mod build;
mod cached;
mod compact;
mod copy;
mod error;
mod find;
mod folder;
#[cfg(test)]
mod interleavings;
mod keyframe;
mod label;
mod label_index;
mod layout;
mod originals;
mod provenance;
mod prune;
mod record;
mod replace;
mod retention;
mod scan;
mod select;
#[cfg(feature = "serve")]
mod shared;
mod summary;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(feature = "serve")]
pub(crate) use browse::{BuildFilter, BuildKey, Release};
pub(crate) use build::Build;
pub(crate) use compact::Compacted;
pub(crate) use copy::Copied;
pub(crate) use error::StoreError;
pub(crate) use find::Listing;
pub(crate) use label::{Relabel, Relabelled};
pub(crate) use originals::Original;
#[cfg(feature = "serve")]
pub(crate) use originals::Originals;
pub(crate) use prune::{NotRemoved, Pruned};
pub(crate) use record::ArchiveRecord;
pub(crate) use retention::{KeepReason, Kept, Prune};
pub(crate) use select::{LabelPattern, Selection, parse_time};
pub(crate) use summary::Summary;
pub(crate) use verify::{MissingIndex, Verified};

use self::cached::Purpose;
use crate::files;
use crate::model::error::{Error, ErrorKind, Result};
use crate::storage::{self, Backend, Entry, Place};
use crate::symdb::Database;

/// A folder of archived symbols. Any number of programs may read it and add to it at once.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    backend: Arc<dyn Backend>,
    purpose: Purpose,
    /// Whether a build has been read from it, which shows that it exists.
    has_given_build: Arc<AtomicBool>,
}

impl Store {
    /// The store in this folder, or at this `s3://`, `az://` or `gs://` URL. That of a `postlink serve` can only be read.
    /// Nothing is read or made yet: the first build that is archived makes the folder.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self::at(Place::new(&root.into(), &storage::Options::default()))
    }

    pub(crate) fn at(Place { root, backend }: Place) -> Self {
        Self { root, backend, purpose: Purpose::Answering, has_given_build: Arc::default() }
    }

    /// Fails for a URL that is refused, and for a bucket that lacks credentials or has been given up. It makes no request.
    pub(crate) fn check_settings(&self) -> Result<()> {
        self.backend.check_settings().map_err(|why| Error::in_file(&self.root, why))
    }

    /// Fails for the store of a `postlink serve`. It makes no request.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.backend.check_writable().map_err(|why| Error::in_file(&self.root, why))
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.backend.is_remote()
    }

    pub(crate) fn has_given_build(&self) -> bool {
        self.has_given_build.load(Ordering::Relaxed)
    }

    /// Whether anything was ever archived here.
    pub(crate) fn exists(&self) -> bool {
        self.entries(&self.root).is_ok_and(|paths| paths.iter().any(|path| path.ends_with(layout::BUILDS)))
    }

    /// Whether nothing was archived here, or all of it was removed. It takes one listing.
    pub(crate) fn is_empty(&self) -> bool {
        self.entries(&self.root.join(layout::BUILDS)).is_ok_and(|modules| modules.is_empty())
    }

    /// An empty folder is a store that has no builds yet. So is one whose first writer got no further than the index.
    pub(crate) fn must_exist(&self) -> Result<()> {
        self.check_settings()?;
        if self.has_given_build() {
            return Ok(());
        }
        let paths = self.entries(&self.root)?;
        let has_builds = paths.iter().any(|path| path.ends_with(layout::BUILDS));
        let is_new =
            || paths.iter().all(|path| path.ends_with(layout::INDEX)) && self.backend.exists().unwrap_or(false);
        if has_builds || is_new() { Ok(()) } else { Err(Error::in_file(&self.root, StoreError::NoStore)) }
    }

    /// Looks afresh, which `must_exist` does not once a build has been read.
    pub(crate) fn must_have_builds(&self) -> Result<()> {
        let has_builds = self.entries(&self.root)?.iter().any(|path| path.ends_with(layout::BUILDS));
        if has_builds { Ok(()) } else { Err(Error::in_file(&self.root, StoreError::NoStore)) }
    }

    /// A bucket has no empty folders, so without this a store would go with its last build.
    fn keep_known_as_store(&self) -> Result<()> {
        if self.is_remote() {
            self.put(&self.root.join(layout::BUILDS).join(".keep"), b"This is a postlink store.\n")?;
        }
        Ok(())
    }

    /// Opens one of its databases, which verifies the checksums. If it has just gone, this opens what took its place.
    pub(crate) fn database(&self, path: &Path) -> Result<Database> {
        match self.open_database(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => match self.replacement_of(path) {
                Some(replacement) => self.open_database(&replacement),
                None => self.salted_copy_of(path, |copy| self.open_database(copy)).ok_or(error),
            },
            opened => opened,
        }
    }

    fn files_below(&self, folder: &Path, most: usize) -> Result<Vec<Entry>> {
        self.backend.files_below(folder, most).map_err(|error| files::unreadable(folder, &error))
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        self.backend.list(folder).map_err(|error| files::unreadable(folder, &error))
    }

    fn entries(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.list(folder)?.into_iter().map(|entry| entry.path).collect())
    }

    fn has(&self, path: &Path) -> Result<bool> {
        Ok(self.backend.size(path).map_err(|error| files::unreadable(path, &error))?.is_some())
    }
}
