//! Goes through all builds of the store, or of one module. A bucket is asked for many at once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::cached::Purpose;
use super::folder::BuildFolder;
use super::record::Note;
use super::{Listing, Store, build, layout};
use crate::files;
use crate::model::error::{ErrorKind, Result};
use crate::storage::Entry;
use crate::threads;

const REQUESTS_AT_ONCE: usize = 32;

/// Build folders, with the files in each. `None` for one that has not been listed.
type Folders = Vec<(PathBuf, Option<Vec<Entry>>)>;

impl Store {
    /// Every build of a module, or of all modules.
    pub(super) fn scan(&self, module_folder: Option<&Path>) -> Result<Listing> {
        let all = self.contents(module_folder)?;
        Ok(Listing { builds: build::merge(all.databases), damage: all.damage })
    }

    /// All that is in the build folders of a module, or of all modules.
    pub(super) fn contents(&self, module_folder: Option<&Path>) -> Result<BuildFolder> {
        let store = self.for_purpose(Purpose::Listing);
        let read = |(folder, entries): &(PathBuf, Option<Vec<Entry>>)| {
            // What looks like damage may have been removed since the listing, so that folder is listed again.
            match entries.as_deref().map(|entries| store.read_listed(entries)).transpose()? {
                Some(contents) if contents.damage.is_empty() => Ok(contents),
                _ => store.read_folder(folder),
            }
        };
        let mut all = BuildFolder::default();
        for contents in self.side_by_side(&self.folders_of(module_folder)?, read)? {
            all.databases.extend(contents.databases);
            all.pins.extend(contents.pins);
            all.damage.extend(contents.damage);
        }
        Ok(all)
    }

    /// The folders in which a record has this label. Damaged records, and folders that the system
    /// refuses, are passed over: the index tells whether they matter.
    pub(super) fn folders_labelled(&self, module_folder: Option<&Path>, label: &str) -> Result<Vec<PathBuf>> {
        let if_labelled = |(folder, entries): &(PathBuf, Option<Vec<Entry>>)| {
            let entries = entries.clone().unwrap_or_else(|| self.list(folder).unwrap_or_default());
            for entry in entries.iter().filter(|entry| files::has_extension(&entry.path, layout::RECORD)) {
                match self.listed_note(&entry.path) {
                    Ok(Note::Record(record)) if record.release.as_deref() == Some(label) => {
                        return Ok(Some(folder.clone()));
                    }
                    Err(error) if self.is_remote() && error.kind() == ErrorKind::Unreadable => return Err(error),
                    _ => {}
                }
            }
            Ok(None)
        };
        Ok(self.side_by_side(&self.folders_of(module_folder)?, if_labelled)?.into_iter().flatten().collect())
    }

    pub(super) fn all_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(self.folders_of(None)?.into_iter().map(|(folder, _)| folder).collect())
    }

    fn folders_of(&self, module_folder: Option<&Path>) -> Result<Folders> {
        let builds = self.root.join(layout::BUILDS);
        if self.is_remote() {
            let mut folders: BTreeMap<PathBuf, Vec<Entry>> = BTreeMap::new();
            for entry in self.files_below(module_folder.unwrap_or(&builds), usize::MAX)? {
                if entry.path.ancestors().nth(3) == Some(&builds) {
                    folders.entry(files::folder_of(&entry.path).to_owned()).or_default().push(entry);
                }
            }
            return Ok(folders.into_iter().map(|(folder, entries)| (folder, Some(entries))).collect());
        }
        let module_folders = match module_folder {
            Some(folder) => vec![folder.to_owned()],
            None => self.entries(&builds)?,
        };
        let mut folders = Vec::new();
        for module_folder in module_folders {
            folders.extend(self.build_folders(&module_folder)?.into_iter().map(|folder| (folder, None)));
        }
        Ok(folders)
    }

    /// The results of `work`, in the order of the items. The first error ends it.
    ///
    /// A bucket's work is mostly waiting, so it gets more threads than there are processors.
    pub(super) fn side_by_side<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if self.is_remote() {
            threads::try_map(items, REQUESTS_AT_ONCE, work)
        } else {
            items.par_iter().map(&work).collect()
        }
    }
}
