//! Reads every byte of a store, and checks that lookups can reach each build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::build::is_delta_of;
use super::cached::Purpose;
use super::folder::{BuildFolder, StoredDatabase};
use super::keyframe::keyframe_of;
use super::{Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, ErrorKind, Result, shown_path};

#[derive(Default)]
pub(crate) struct Verified {
    pub databases: usize,
    pub damage: Vec<Error>,
    /// What a half-finished copy lacks, and files of a later postlink.
    pub warnings: Vec<Error>,
}

impl Verified {
    fn append(&mut self, other: Self) {
        self.databases += other.databases;
        self.damage.extend(other.damage);
        self.warnings.extend(other.warnings);
    }
}

/// Deltas are read after the folders, so that each keyframe is read once for all that need it.
struct Delta {
    path: PathBuf,
    keyframe: PathBuf,
    /// Its build, in a few words.
    build: String,
    /// The complete database that it was made from is still there.
    is_spare: bool,
}

/// What to do about an index entry or a pin that is missing.
#[derive(Clone, Copy)]
pub(crate) enum MissingIndex {
    Report,
    Repair,
}

impl Store {
    /// `tick` is called as each build folder is done, with the number of them all.
    pub(crate) fn verify(&self, missing_index: MissingIndex, tick: impl Fn(usize) + Sync) -> Result<Verified> {
        let index = self.index_by_folder()?;
        let mut folders = self.all_folders()?;
        folders.extend(index.keys().cloned());
        folders.sort();
        folders.dedup();
        let store = self.for_purpose(Purpose::Verifying);
        let verify_one = |folder: &PathBuf| {
            let verified = store.verify_folder(folder, index.get(folder).map_or(&[], Vec::as_slice), missing_index);
            tick(folders.len());
            verified
        };
        let mut total = Verified::default();
        let mut groups: BTreeMap<PathBuf, Vec<Delta>> = BTreeMap::new();
        for (verified, deltas) in self.side_by_side(&folders, verify_one)? {
            total.append(verified);
            for delta in deltas {
                groups.entry(delta.keyframe.clone()).or_default().push(delta);
            }
        }
        let groups: Vec<_> = groups.into_iter().collect();
        for verified in
            self.side_by_side(&groups, |(keyframe, deltas)| store.verify_group(keyframe, deltas, missing_index))?
        {
            // What is said of a keyframe here says more than its folder did.
            total.damage.retain(|known| verified.damage.iter().all(|error| error.path() != known.path()));
            total.append(verified);
        }
        total.damage.extend(self.verify_originals());
        Ok(total)
    }

    /// The index entries that lead to each build folder. They are written first, so they tell what should be there.
    fn index_by_folder(&self) -> Result<FxHashMap<PathBuf, Vec<PathBuf>>> {
        let indexes = self.entries(&self.root.join(layout::INDEX))?;
        let entries = self.side_by_side(&indexes, |index| self.build_folders(index))?;
        Ok(self.by_build_folder(entries.into_iter().flatten()))
    }

    /// `listed` are the index entries that lead here.
    fn verify_folder(
        &self,
        folder: &Path,
        listed: &[PathBuf],
        missing_index: MissingIndex,
    ) -> Result<(Verified, Vec<Delta>)> {
        let BuildFolder { databases, pins, mut damage } = self.read_folder(folder)?;
        let mut deltas = Vec::new();
        let mut index_entries = BTreeSet::new();
        for database in &databases {
            if let Some(keyframe) = keyframe_of(&database.path, &database.meta) {
                let records = || database.records.iter().map(|(_, record)| record);
                let is_spare =
                    databases.iter().any(|other| is_delta_of(&database.meta, records(), &other.path, &other.meta));
                deltas.push(Delta { path: database.path.clone(), keyframe, build: describe(database), is_spare });
            } else if let Err(error) = self.database(&database.path) {
                damage.push(error);
            }
            let identity = &database.meta.identity;
            let right_folder = layout::build_folder(&self.root, identity);
            if right_folder != folder {
                damage.push(Error::in_file(&database.path, StoreError::DatabaseMisplaced { right_folder }));
            }
            for (_, record) in &database.records {
                index_entries.extend(layout::index_entries(&self.root, identity, record.release.as_deref()));
            }
        }
        for entry in &index_entries {
            match missing_index {
                _ if listed.contains(entry) || self.has(entry)? => {}
                MissingIndex::Report => damage.push(Error::in_file(entry, StoreError::IndexEntryMissing)),
                MissingIndex::Repair => damage.extend(self.put(entry, &[]).err()),
            }
        }
        // What cannot be read may be what seems to be missing.
        let is_pinned = !pins.is_empty();
        let mut warnings = if damage.is_empty() {
            what_is_missing(folder, &databases, listed, &index_entries, is_pinned)
        } else {
            Vec::new()
        };
        warnings.extend(damage.extract_if(.., |error| error.kind() == ErrorKind::Unsupported));
        Ok((Verified { databases: databases.len(), damage, warnings }, deltas))
    }

    /// Reads a keyframe's deltas, or names the builds that are lost with it.
    fn verify_group(&self, path: &Path, deltas: &[Delta], missing_pin: MissingIndex) -> Result<Verified> {
        let mut verified = Verified::default();
        self.backend.forget_copy(path);
        match self.open_keyframe(path).map(Arc::new) {
            Ok(keyframe) => {
                let mut is_pinned = !self.read_folder(files::folder_of(path))?.pins.is_empty();
                for Delta { path: delta, .. } in deltas {
                    match self.open_with(delta, |_| Ok(keyframe.clone())) {
                        Ok(database) if !is_pinned && matches!(missing_pin, MissingIndex::Repair) => {
                            verified.damage.extend(self.put_keyframe_of(&database, files::folder_of(delta)).err());
                            is_pinned = true;
                        }
                        Ok(_) => {}
                        // It has been pruned or made whole since its folder was read.
                        Err(error) if error.kind() == ErrorKind::NotFound => {}
                        Err(error) => verified.damage.push(error),
                    }
                }
                if !is_pinned {
                    verified.warnings.push(Error::in_file(path, StoreError::PinMissing));
                }
            }
            Err(cause) => {
                let mut builds = Vec::new();
                for delta in deltas {
                    if delta.is_spare {
                        verified.warnings.push(Error::in_file(&delta.path, StoreError::DeltaLeftOver));
                    } else if self.has(&delta.path)? {
                        builds.push(delta.build.clone());
                    }
                }
                if !builds.is_empty() {
                    verified.damage.push(Error::in_file(path, StoreError::KeyframeTakesBuilds { builds, cause }));
                }
            }
        }
        verified.warnings.extend(verified.damage.extract_if(.., |error| error.kind() == ErrorKind::Unsupported));
        Ok(verified)
    }
}

/// As in `codec.dll 0x6955b900 (1.0, nightly)`.
fn describe(database: &StoredDatabase) -> String {
    let identity = &database.meta.identity;
    let build = match (identity.timestamp, &identity.debug_id) {
        (Some(timestamp), _) => format!("{timestamp:#010x}"),
        (None, Some(id)) => id.to_string(),
        (None, None) => shown_path(&database.path),
    };
    let labels: BTreeSet<&str> = database.records.iter().filter_map(|(_, record)| record.release.as_deref()).collect();
    let labels = if labels.is_empty() { String::new() } else { format!(" ({})", Vec::from_iter(labels).join(", ")) };
    format!("{} {build}{labels}", identity.name)
}

/// `expected` are the index entries that the folder's records account for. A keyframe needs no record.
fn what_is_missing(
    folder: &Path,
    databases: &[StoredDatabase],
    listed: &[PathBuf],
    expected: &BTreeSet<PathBuf>,
    is_pinned: bool,
) -> Vec<Error> {
    let index_of = |entry: &PathBuf| files::name_of(files::folder_of(entry));
    if databases.is_empty() {
        // A release's index says more than an id's, and comes after it.
        let missing = listed.last().map(|entry| StoreError::BuildMissing { index: index_of(entry) });
        return missing.map(|missing| Error::in_file(folder, missing)).into_iter().collect();
    }
    // An entry may have a salted name, so only its index counts.
    let unexplained =
        listed.iter().map(index_of).filter(|index| expected.iter().all(|entry| index_of(entry) != *index));
    let labels = unexplained.filter(|index| index.starts_with(layout::RELEASE_PREFIX));
    let mut missing: Vec<Error> =
        labels.map(|index| Error::in_file(folder, StoreError::RecordMissing { index: Some(index) })).collect();
    if missing.is_empty() && !is_pinned && databases.iter().all(|database| database.records.is_empty()) {
        missing.push(Error::in_file(&databases[0].path, StoreError::RecordMissing { index: None }));
    }
    missing
}
