//! Reads databases and records through the local cache that a bucket has.
//!
//! Both are named after their contents, so a copy is never stale, and its name shows whether it is damaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::record::{self, Note};
use super::{Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::model::limits;
use crate::symdb::{Database, Meta};

/// The start of a database, which nearly always says which build it is.
const START_BYTES: u64 = 64 << 10;

/// What files are read for, which decides how much of them a bucket has to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A database is fetched whole, since it is about to answer.
    Answering,
    /// Of a large database only the start is fetched.
    Listing,
    /// Only the bucket's own bytes count, and none are kept.
    Verifying,
}

impl Store {
    pub(super) fn for_purpose(&self, purpose: Purpose) -> Self {
        Self { purpose, ..self.clone() }
    }

    /// Which build a database that has just been listed is.
    pub(super) fn peek(&self, path: &Path, bytes: u64) -> Result<Meta> {
        self.has_given_build.store(true, Ordering::Relaxed);
        if self.purpose == Purpose::Verifying {
            self.backend.forget_copy(path);
        }
        if self.is_remote() && self.purpose == Purpose::Listing && bytes > START_BYTES {
            let start = self.backend.read_start(path, START_BYTES).map_err(|error| files::unreadable(path, &error))?;
            if let Some(meta) = Database::peek_at_start(&start, bytes) {
                return Ok(meta);
            }
        }
        Database::peek(&self.local_copy(path)?).map_err(|error| about(path, &error))
    }

    pub(super) fn open_database(&self, path: &Path) -> Result<Database> {
        self.open_with(path, |name| {
            let keyframe = layout::keyframe_path(path, name).ok_or(StoreError::KeyframeElsewhere)?;
            let unusable = |cause| StoreError::KeyframeUnusable { keyframe: name.to_owned(), cause };
            Ok(Arc::new(self.open_keyframe(&keyframe).map_err(unusable)?))
        })
    }

    pub(super) fn open_with(
        &self,
        path: &Path,
        find_keyframe: impl FnOnce(&str) -> Result<Arc<Database>>,
    ) -> Result<Database> {
        let opened = Database::open_with(&self.local_copy(path)?, find_keyframe).map_err(|error| about(path, &error));
        if self.purpose == Purpose::Verifying {
            self.backend.forget_copy(path);
        }
        opened
    }

    /// A note that has just been listed.
    pub(super) fn listed_note(&self, path: &Path) -> Result<Note> {
        if !self.is_remote() || self.purpose == Purpose::Verifying {
            return self.read_note(path);
        }
        record::parse(path, &fs::read(self.local_copy(path)?).map_err(|error| files::unreadable(path, &error))?)
    }

    pub(super) fn local_copy(&self, path: &Path) -> Result<PathBuf> {
        let fetch = || self.backend.local_copy(path).map_err(|error| files::unreadable(path, &error));
        let copy = fetch()?;
        if !self.is_remote() || is_named_after(path, &copy) {
            return Ok(copy);
        }
        self.backend.forget_copy(path);
        fetch()
    }
}

fn is_named_after(path: &Path, copy: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let has_name = |bytes: files::Mapped| layout::content_name(&bytes, &extension) == files::name_of(path);
    files::map(copy, limits::DEBUG_FILE_BYTES).is_ok_and(has_name)
}

/// The error of a copy, as that of the file in the store.
fn about(path: &Path, error: &Error) -> Error {
    Error::in_file(path, error.without_file())
}
