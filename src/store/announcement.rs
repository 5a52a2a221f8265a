//! Removes files while other programs write, without a lock and without anyone waiting.
//!
//! A remover announces the exact files, looks at their folder again, deletes them only if it has
//! gained nothing, and withdraws the announcement. A writer stores its files, looks for
//! announcements, and then checks that its files are there. So one always notices the other:
//!
//! | the writer looks | so |
//! |---|---|
//! | before the announcement | the remover's second look sees the writer's record, and it deletes nothing |
//! | while it stands | the writer stores the announced files under other names |
//! | after it was withdrawn | the deleting is over, and the writer's check finds what is gone |
//!
//! Readers never open an announcement. One whose remover died stays, and only bars its names.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::folder::BuildFolder;
use super::keyframe::Keyframes;
use super::{ArchiveRecord, Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::model::limits;

/// The extension of an announcement, which lies in the build folder that it is about.
pub(super) const ANNOUNCEMENT: &str = "removing";

#[derive(Serialize, Deserialize)]
struct Announcement {
    /// Relative to the store, with slashes.
    files: Vec<String>,
}

/// The files that someone may delete at any moment.
#[derive(Default)]
pub(super) struct Announced(BTreeSet<PathBuf>);

impl Announced {
    pub fn has(&self, path: &Path) -> bool {
        self.0.contains(path)
    }
}

/// What is to go from one build folder, and from the index entries that lead there.
#[derive(Default)]
pub(super) struct Removal {
    pub folder: PathBuf,
    /// The databases and notes that were read when the choice was made.
    pub seen: BTreeSet<PathBuf>,
    pub records: Vec<PathBuf>,
    pub index_entries: Vec<PathBuf>,
    pub databases: Vec<PathBuf>,
    /// Each with the database that it is for. They go only if no delta needs that.
    pub pins: Vec<(PathBuf, PathBuf)>,
    /// Files that take the place of those that go, and so must be there and not be announced.
    pub replacements: Vec<PathBuf>,
}

impl Removal {
    /// In the order of their deletion. The databases and pins are last, so that a later prune finds what this one left.
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let pins = self.pins.iter().map(|(pin, _)| pin);
        self.records.iter().chain(&self.index_entries).chain(&self.databases).chain(pins)
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Removed {
    All,
    /// The store has changed in a way that the choice did not take into account.
    Nothing,
}

impl BuildFolder {
    pub fn records(&self) -> impl Iterator<Item = &(PathBuf, ArchiveRecord)> {
        self.databases.iter().flat_map(|database| &database.records)
    }

    /// The databases and notes that could be read.
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        let databases = self.databases.iter().map(|database| database.path.clone());
        let pins = self.pins.iter().map(|(path, _)| path.clone());
        databases.chain(self.records().map(|(path, _)| path.clone())).chain(pins).collect()
    }
}

impl Store {
    /// Reads the announcements among the `listed` files of a build folder.
    pub(super) fn announced(&self, listed: &[PathBuf]) -> Result<Announced> {
        let mut announced = Announced::default();
        for path in listed.iter().filter(|path| files::has_extension(path, ANNOUNCEMENT)) {
            let bytes = match self.backend.read(path, limits::TEXT_BYTES) {
                Ok(bytes) => bytes,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(files::unreadable(path, &error)),
            };
            // A running remover's is whole, since it appeared in one step.
            if let Ok(announcement) = serde_json::from_slice::<Announcement>(&bytes) {
                announced.0.extend(announcement.files.iter().map(|file| self.root.join(file)));
            }
        }
        Ok(announced)
    }

    /// Carries out all of the removals, or none. After an error, some files may be gone.
    pub(super) fn remove(&self, removals: &[Removal]) -> Result<Removed> {
        let mut announcements = Vec::new();
        let is_unchanged = self.announce_and_look_again(removals, &mut announcements);
        if matches!(is_unchanged, Ok(true)) {
            // A deletion that failed may still arrive, so an error here leaves the announcements standing.
            for removal in removals {
                for path in removal.files() {
                    self.backend.delete(path).map_err(|error| Error::in_file(path, StoreError::CannotRemove(error)))?;
                }
                self.restore_index_entries(removal);
            }
        }
        for announcement in &announcements {
            self.backend.delete(announcement).ok();
        }
        Ok(if is_unchanged? { Removed::All } else { Removed::Nothing })
    }

    fn announce_and_look_again(&self, removals: &[Removal], announcements: &mut Vec<PathBuf>) -> Result<bool> {
        for removal in removals {
            let files = removal.files().map(|path| self.relative(path)).collect();
            let text = serde_json::to_vec(&Announcement { files }).map_err(StoreError::CannotEncodeRecord)?;
            let path = removal.folder.join(unique_name());
            announcements.push(path.clone());
            self.backend
                .put(&path, &mut &*text)
                .map_err(|error| Error::in_file(&path, StoreError::CannotAdd(error)))?;
        }
        for removal in removals {
            let is_unseen = |path: &PathBuf| {
                files::has_any_extension(path, &[layout::DATABASE, layout::RECORD]) && !removal.seen.contains(path)
            };
            if self.entries(&removal.folder)?.iter().any(is_unseen)
                || !self.are_safe(&removal.replacements)?
                || self.is_pin_needed(removal, removals)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A new delta adds nothing to the folder of a keyframe that is pinned already, so this reads the whole module.
    fn is_pin_needed(&self, removal: &Removal, all: &[Removal]) -> Result<bool> {
        if removal.pins.is_empty() {
            return Ok(false);
        }
        let keyframes = Keyframes::among(&self.root, &self.contents(Some(files::folder_of(&removal.folder)))?);
        let goes = |delta: &Path| all.iter().flat_map(|removal| &removal.databases).any(|going| going == delta);
        Ok(removal.pins.iter().any(|(_, keyframe)| keyframes.is_needed(keyframe, goes)))
    }

    /// Whether files in build folders are all there, and no remover that chose without seeing them can still delete one.
    pub(super) fn are_safe(&self, paths: &[PathBuf]) -> Result<bool> {
        for folder in paths.iter().map(|path| files::folder_of(path)).collect::<BTreeSet<_>>() {
            let in_folder = || paths.iter().filter(|path| files::folder_of(path) == folder);
            let announced = self.announced(&self.entries(folder)?)?;
            if in_folder().any(|path| announced.has(path)) {
                return Ok(false);
            }
            // The listing above does not tell: a remover may have finished and withdrawn while it was made or read.
            let listed = self.entries(folder)?;
            if !in_folder().all(|path| listed.contains(path)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A writer that came meanwhile has salted entries, which the first release cannot follow. This gives
    /// it the plain ones back. Nothing else depends on them, so a failure is passed over.
    fn restore_index_entries(&self, removal: &Removal) {
        if removal.index_entries.is_empty() {
            return;
        }
        let Ok(contents) = self.read_folder(&removal.folder) else { return };
        for database in &contents.databases {
            for (_, record) in &database.records {
                for entry in layout::index_entries(&self.root, &database.meta.identity, record.release.as_deref()) {
                    if removal.index_entries.contains(&entry) {
                        self.put(&entry, &[]).ok();
                    }
                }
            }
        }
    }

    fn relative(&self, path: &Path) -> String {
        let parts = path.strip_prefix(&self.root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        parts.collect::<Vec<_>>().join("/")
    }
}

/// Two removers of the same files must not withdraw each other's announcement.
fn unique_name() -> String {
    let random = RandomState::new().hash_one((std::process::id(), Timestamp::now()));
    format!("{random:016x}.{ANNOUNCEMENT}")
}
