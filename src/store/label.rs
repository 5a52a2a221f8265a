//! Gives labels to builds that are in the store, and takes them off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::add::{ATTEMPTS, StandIns};
use super::announcement::{Removal, Removed};
use super::folder::BuildFolder;
use super::label_index::LabelIndex;
use super::{ArchiveRecord, Build, LabelPattern, Selection, Store, StoreError, Summary};
use crate::files;
use crate::model::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Relabel {
    pub selection: Selection,
    pub add: Vec<String>,
    pub remove: Vec<LabelPattern>,
    /// The time for a build that has no record, since its archiving was cut off.
    pub now: Timestamp,
}

#[derive(Default)]
pub(crate) struct Relabelled {
    pub selected: usize,
    /// The builds that gained or lost a label, as they are now.
    pub builds: Vec<Summary>,
    pub errors: Vec<Error>,
    /// Files of the store that could not be read.
    pub damage: Vec<Error>,
}

impl Relabel {
    fn takes_off(&self, label: &str) -> bool {
        self.remove.iter().any(|pattern| pattern.matches(label)) && !self.add.iter().any(|added| added == label)
    }

    fn takes_off_record(&self, record: &ArchiveRecord) -> bool {
        record.release.as_deref().is_some_and(|label| self.takes_off(label))
    }
}

impl Store {
    /// A failure with one build does not stop the others. A build loses labels only once it has the new ones.
    pub(crate) fn relabel(&self, relabel: &Relabel) -> Result<Relabelled> {
        let listing = self.select(&relabel.selection)?;
        let index = if relabel.remove.is_empty() { None } else { Some(self.label_index()?) };
        let mut done = Relabelled { selected: listing.builds.len(), damage: listing.damage, ..Relabelled::default() };
        for build in &listing.builds {
            match self.relabel_build(build, relabel, index.as_ref()) {
                Ok(false) => {}
                Ok(true) => {
                    let mut labels: BTreeSet<String> = build.releases().into_iter().collect();
                    labels.retain(|label| !relabel.takes_off(label));
                    labels.extend(relabel.add.iter().cloned());
                    done.builds.push(Summary { releases: labels.into_iter().collect(), ..build.summary() });
                }
                Err(error) => done.errors.push(error),
            }
        }
        Ok(done)
    }

    /// Returns whether anything changed.
    fn relabel_build(&self, build: &Build, relabel: &Relabel, index: Option<&LabelIndex>) -> Result<bool> {
        let mut has_changed = false;
        for label in &relabel.add {
            for (path, record) in records_to_label(build, relabel) {
                let record = ArchiveRecord { release: Some(label.clone()), ..record };
                has_changed |= self.add(&self.database(path)?, record)?.is_new;
            }
        }
        if let Some(index) = index {
            for folder in build.folders() {
                has_changed |= self.take_labels_off(build, folder, relabel, index)?;
            }
        }
        Ok(has_changed)
    }

    fn take_labels_off(&self, build: &Build, folder: &Path, relabel: &Relabel, index: &LabelIndex) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            let contents = self.read_folder(folder)?;
            let removal = self.label_removal(build, folder, &contents, relabel, index);
            if removal.records.is_empty() && removal.index_entries.is_empty() {
                return Ok(false);
            }
            if let Some(error) = contents.damage.first() {
                return Err(error.clone());
            }
            if !self.keep_all_but_labels(&contents, &removal.records)? && self.remove(&[removal])? == Removed::All {
                return Ok(true);
            }
        }
        Err(Error::in_file(folder, StoreError::KeepsChanging))
    }

    fn label_removal(
        &self,
        build: &Build,
        folder: &Path,
        contents: &BuildFolder,
        relabel: &Relabel,
        index: &LabelIndex,
    ) -> Removal {
        let mut records = Vec::new();
        let mut labels_going = Vec::new();
        let mut labels_staying = Vec::new();
        for database in &contents.databases {
            for (path, record) in &database.records {
                // The build may have been compacted since it was chosen.
                let has_replaced_ours =
                    record.replaces.as_ref().is_some_and(|old| build.has_database(&folder.join(old)));
                if (build.has_database(&database.path) || has_replaced_ours) && relabel.takes_off_record(record) {
                    records.push(path.clone());
                    labels_going.extend(record.release.as_deref());
                } else {
                    labels_staying.extend(record.release.as_deref());
                }
            }
        }
        // This also takes an entry whose record is lost, which would protect the build for ever.
        let goes = |entry: &&PathBuf| {
            let is_of_any = |labels: &[&str]| labels.iter().any(|label| self.is_entry_of(entry, label));
            let is_named = relabel.remove.iter().any(|pattern| self.is_entry_named(entry, pattern));
            (is_named || is_of_any(&labels_going)) && !is_of_any(&labels_staying)
        };
        let index_entries = index.entries_for(folder).iter().filter(goes).cloned().collect();
        Removal { folder: folder.to_owned(), seen: contents.paths(), records, index_entries, ..Removal::default() }
    }

    /// Records that go also hold a base, a time and a commit. This writes those into records without a
    /// label, and returns whether it had to.
    fn keep_all_but_labels(&self, contents: &BuildFolder, going: &[PathBuf]) -> Result<bool> {
        let mut has_written = false;
        for (path, record) in contents.records().filter(|(path, _)| going.contains(path)) {
            let rest = ArchiveRecord { release: None, ..record.clone() };
            let holds_rest = |other: &ArchiveRecord| {
                other.release.is_none() && other.covers(&rest) && other.archived >= rest.archived
            };
            if !contents.records().any(|(_, other)| holds_rest(other)) {
                let database = self.database(&files::folder_of(path).join(&record.database))?;
                self.add_with(&database, &rest, StandIns::Unlabelled)?;
                has_written = true;
            }
        }
        Ok(has_written)
    }
}

/// What a new label is to say, with the database of each record. It takes the bases of the release that
/// chose the build, or else all, and keeps their times. The database that answers is always among them.
fn records_to_label<'a>(build: &'a Build, relabel: &Relabel) -> Vec<(&'a Path, ArchiveRecord)> {
    let release = relabel.selection.release.as_ref();
    let mut chosen = Vec::new();
    for (path, record) in &build.records {
        let is_chosen = release.is_none_or(|pattern| record.release.as_deref().is_some_and(|l| pattern.matches(l)));
        let database = files::folder_of(path).join(&record.database);
        if is_chosen && let Some((database, _)) = build.databases.iter().find(|(path, _)| *path == database) {
            chosen.push((database.as_path(), record.clone()));
        }
    }
    chosen.sort_by_key(|(_, record)| std::cmp::Reverse(record.archived));
    if chosen.iter().all(|(database, _)| *database != build.best_database()) {
        let bare = ArchiveRecord { archived: relabel.now, ..ArchiveRecord::default() };
        let mut record = chosen.first().map_or(bare, |(_, newest)| newest.clone());
        // These inputs did not make that database, and these source roots are not of its files.
        record.provenance.source_roots.clear();
        chosen.push((build.best_database(), ArchiveRecord { inputs: String::new(), ..record }));
    }
    chosen
}
