//! Replaces a database by one that gives the same answers: a complete one by a delta, or the reverse.
//!
//! The new database and a copy of each record are stored first, so a stop anywhere leaves one of the
//! two whole. The removal names them as its replacements: of two programs that each put the other's
//! files in place of their own, at least one sees the other's announcement and deletes nothing.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::add::{ATTEMPTS, UnannouncedCopy};
use super::announcement::{Removal, Removed};
use super::record::Note;
use super::{ArchiveRecord, Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, ErrorKind, Result};
use crate::symdb::Database;

pub(super) enum Replaced {
    /// The new database lies here.
    By(PathBuf),
    /// An old one is pinned, and stays.
    IsKeyframe,
    /// Another program has removed the old ones.
    AlreadyGone,
}

impl Store {
    /// The `old` databases, of which there is at least one, lie in the new one's folder.
    pub(super) fn replace(&self, old: &[PathBuf], new: &Database) -> Result<Replaced> {
        let folder = files::folder_of(&old[0]);
        let is_old = |name: &str| old.iter().any(|path| files::name_of(path) == name);
        for _ in 0..ATTEMPTS {
            let listed = self.entries(folder)?;
            let mut records = Vec::new();
            for (path, note) in self.notes_among(&listed)? {
                match note {
                    Note::Pin(pin) if is_old(&pin.keyframe) => return Ok(Replaced::IsKeyframe),
                    Note::Record(record) if is_old(&record.database) => records.push((path, *record)),
                    _ => {}
                }
            }
            if records.is_empty() && !old.iter().any(|path| listed.contains(path)) {
                return Ok(Replaced::AlreadyGone);
            }

            let announced = self.announced(&listed)?;
            let mut replacements = self.put_keyframe_of(new, folder)?;
            let copy = UnannouncedCopy::of(new, folder, &announced)?;
            let path = folder.join(&copy.name);
            self.put_and_read_back(&path, &copy.bytes)?;
            replacements.push(path.clone());
            for (_, record) in &records {
                let (database, replaces) = (copy.name.clone(), Some(record.database.clone()));
                let record = ArchiveRecord { database, replaces, ..record.clone() };
                replacements.push(self.put_record(folder, &record, &announced)?);
            }

            for folder in replacements.iter().map(|path| files::folder_of(path)).collect::<BTreeSet<_>>() {
                self.backend.flush(folder);
            }

            let removal = Removal {
                folder: folder.to_owned(),
                seen: listed.iter().chain(&replacements).cloned().collect(),
                records: records.iter().map(|(path, _)| path.clone()).collect(),
                databases: old.iter().filter(|old| **old != path).cloned().collect(),
                replacements,
                ..Removal::default()
            };
            if self.remove(&[removal])? == Removed::All {
                // A prune that ran meanwhile may have taken them.
                let labels = records.iter().filter_map(|(_, record)| record.release.as_deref());
                for entry in layout::index_entries(&self.root, &new.meta.identity, labels) {
                    self.put(&entry, &[]).ok();
                }
                return Ok(Replaced::By(path));
            }
        }
        Err(Error::in_file(folder, StoreError::KeepsChanging))
    }

    /// A note that cannot be read is an error, since it may have a label or be a pin.
    fn notes_among(&self, listed: &[PathBuf]) -> Result<Vec<(PathBuf, Note)>> {
        let mut notes = Vec::new();
        for path in listed.iter().filter(|path| files::has_extension(path, layout::RECORD)) {
            match self.read_note(path) {
                Ok(note) => notes.push((path.clone(), note)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(notes)
    }

    fn put_and_read_back(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if !self.put(path, bytes)? {
            return Ok(());
        }
        match self.backend.read(path, bytes.len() as u64 + 1) {
            Ok(stored) if stored == bytes => Ok(()),
            Ok(_) => Err(Error::in_file(path, StoreError::ReadsBackOtherwise)),
            // Another program has removed it, which the removal's second look will notice.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(files::unreadable(path, &error)),
        }
    }

    /// Removes the deltas that stood for a complete database which has just been added. They hand it their records.
    ///
    /// Those that are left after an error do no harm, since the complete database answers first.
    pub(super) fn remove_deltas_of(&self, complete: &Database, deltas: &[PathBuf]) -> Result<()> {
        let mut old = Vec::new();
        for path in deltas {
            let goes = match self.open_database(path) {
                Ok(delta) => delta.keyframe().is_some() && delta.answers_as(complete).unwrap_or(true),
                Err(error) => matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotFound),
            };
            if goes {
                old.push(path.clone());
            }
        }
        if !old.is_empty() {
            self.replace(&old, complete)?;
        }
        Ok(())
    }

    /// The database that has taken the place of one since it was listed.
    pub(super) fn replacement_of(&self, gone: &Path) -> Option<PathBuf> {
        let folder = files::folder_of(gone);
        let mut records = self.readable_records(&self.entries(folder).ok()?).into_iter().map(|(_, record)| record);
        let record = records.find(|record| record.replaces == Some(files::name_of(gone)))?;
        files::is_plain_name(&record.database).then(|| folder.join(record.database))
    }
}
