//! Reads one build folder: what each database says about itself, and its records.

use std::io;
use std::path::{Path, PathBuf};

use super::keyframe::Pin;
use super::record::Note;
use super::{ArchiveRecord, Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::storage::Entry;
use crate::symdb::Meta;

pub(super) struct StoredDatabase {
    pub path: PathBuf,
    pub bytes: u64,
    pub meta: Meta,
    pub records: Vec<(PathBuf, ArchiveRecord)>,
}

#[derive(Default)]
pub(super) struct BuildFolder {
    pub databases: Vec<StoredDatabase>,
    pub pins: Vec<(PathBuf, Pin)>,
    /// Files that are missing, or could not be read.
    pub damage: Vec<Error>,
}

/// The system refuses one folder, where a server that fails would fail for the others too.
fn is_about_one_folder(error: &io::Error) -> bool {
    error.raw_os_error().is_some()
}

impl Store {
    /// A module's folder that cannot be listed stands for its builds, so that reading it gives the damage.
    pub(super) fn build_folders(&self, module_folder: &Path) -> Result<Vec<PathBuf>> {
        match self.backend.list(module_folder) {
            Ok(entries) => Ok(entries.into_iter().map(|entry| entry.path).collect()),
            Err(error) if is_about_one_folder(&error) => Ok(vec![module_folder.to_owned()]),
            Err(error) => Err(files::unreadable(module_folder, &error)),
        }
    }

    pub(super) fn read_folder(&self, folder: &Path) -> Result<BuildFolder> {
        let mut entries = match self.backend.list(folder) {
            Ok(entries) => entries,
            Err(error) if is_about_one_folder(&error) => {
                return Ok(BuildFolder { damage: vec![files::unreadable(folder, &error)], ..BuildFolder::default() });
            }
            Err(error) => return Err(files::unreadable(folder, &error)),
        };
        let mut contents = self.read_listed(&entries)?;
        // What looks like damage may be a file that was removed or replaced after it was listed.
        for _ in 0..super::add::ATTEMPTS {
            if contents.damage.is_empty() {
                break;
            }
            let entries_now = self.list(folder)?;
            if entries_now == entries {
                break;
            }
            entries = entries_now;
            contents = self.read_listed(&entries)?;
        }
        Ok(contents)
    }

    pub(super) fn read_listed(&self, entries: &[Entry]) -> Result<BuildFolder> {
        let with_extension =
            |extension| entries.iter().filter(move |entry| files::has_extension(&entry.path, extension));
        let mut contents = BuildFolder::default();
        for Entry { path, bytes } in with_extension(layout::DATABASE) {
            match self.peek(path, bytes.unwrap_or(0)) {
                Ok(meta) => contents.databases.push(StoredDatabase {
                    path: path.clone(),
                    bytes: bytes.unwrap_or(0),
                    meta,
                    records: Vec::new(),
                }),
                Err(error) => contents.damage.push(error),
            }
        }
        for Entry { path, .. } in with_extension(layout::RECORD) {
            match self.listed_note(path) {
                Ok(Note::Record(record)) => self.add_record(&mut contents, path, *record)?,
                Ok(Note::Pin(pin)) => contents.pins.push((path.clone(), pin)),
                Err(error) => contents.damage.push(error),
            }
        }
        // Most folders have one of each, and a listing holds every folder's at once.
        contents.databases.shrink_to_fit();
        for database in &mut contents.databases {
            database.records.shrink_to_fit();
        }
        Ok(contents)
    }

    fn add_record(&self, contents: &mut BuildFolder, path: &Path, record: ArchiveRecord) -> Result<()> {
        let owner = contents.databases.iter_mut().find(|database| files::name_of(&database.path) == record.database);
        if let Some(database) = owner {
            database.records.push((path.to_owned(), record));
            return Ok(());
        }
        // A database that is there and was not read is damaged, and has been reported, or has only just come.
        let database = files::folder_of(path).join(&record.database);
        if !files::is_plain_name(&record.database) || !self.has(&database)? {
            contents.damage.push(Error::in_file(&database, StoreError::DatabaseMissing));
        }
        Ok(())
    }
}
