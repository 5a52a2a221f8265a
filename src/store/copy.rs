//! Copies builds to another store, as a writer would add them. Run again, it goes on where it stopped.
//!
//! A delta brings its keyframe's database, but not that build's records, unless it is chosen too.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::keyframe::keyframe_of;
use super::label_index::LabelIndex;
use super::{Build, Store, Summary, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::symdb::Meta;

#[derive(Default)]
pub(crate) struct Copied {
    /// Those of which anything had to be copied.
    pub builds: Vec<Summary>,
    pub already_there: usize,
    pub errors: Vec<Error>,
}

impl Store {
    /// A failure with one build does not stop the others. `tick` is called as each is done.
    pub(crate) fn copy_to(&self, destination: &Store, builds: &[Build], tick: impl Fn() + Sync) -> Result<Copied> {
        let labels = self.label_index()?;
        let copy_one = |build: &Build| {
            let outcome = self.copy_build(destination, build, &labels);
            tick();
            outcome
        };
        let mut copied = Copied::default();
        for (build, outcome) in builds.iter().zip(builds.par_iter().map(copy_one).collect::<Vec<_>>()) {
            match outcome {
                Ok(true) => copied.builds.push(build.summary()),
                Ok(false) => copied.already_there += 1,
                Err(error) => copied.errors.push(error),
            }
        }
        Ok(copied)
    }

    /// Where one of this store's files belongs in another.
    pub(super) fn counterpart(&self, path: &Path, other: &Store) -> PathBuf {
        other.root.join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    /// Returns whether the destination lacked any of it.
    fn copy_build(&self, destination: &Store, build: &Build, labels: &LabelIndex) -> Result<bool> {
        let mut is_new = false;
        // An entry whose record is lost still keeps prune from the build.
        for entry in build.folders().into_iter().flat_map(|folder| labels.entries_for(folder)) {
            is_new |= destination.put(&self.counterpart(entry, destination), &[])?;
        }
        for (path, meta) in &build.databases {
            is_new |= self.copy_database(destination, build, path, meta)?;
        }
        Ok(self.copy_originals(destination, build)? || is_new)
    }

    fn copy_database(&self, destination: &Store, build: &Build, path: &Path, meta: &Meta) -> Result<bool> {
        let name = files::name_of(path);
        let mut records: Vec<_> = build.records.iter().filter(|(_, record)| record.database == name).collect();
        records.sort_by_key(|(_, record)| record.archived);

        // Files are named after their contents, so a sound one of that name needs no copying.
        let folder = layout::build_folder(&destination.root, &meta.identity);
        let listed = destination.entries(&folder)?;
        let announced = destination.announced(&listed)?;
        let there = |source: &Path| {
            Some(folder.join(files::name_of(source))).filter(|copy| listed.contains(copy) && !announced.has(copy))
        };
        let has_record = |record: &Path| there(record).is_some_and(|copy| destination.read_note(&copy).is_ok());
        let has_database = || {
            there(path).is_some_and(|copy| {
                // A sound copy on this machine must not vouch for the one in a bucket.
                destination.backend.forget_copy(&copy);
                if let Some(keyframe) = keyframe_of(&copy, meta) {
                    destination.backend.forget_copy(&keyframe);
                }
                destination.database(&copy).is_ok()
            })
        };
        if records.iter().all(|(record, _)| has_record(record)) && has_database() {
            return Ok(false);
        }

        let database = self.database(path)?;
        if records.is_empty() {
            for entry in layout::index_entries(&destination.root, &meta.identity, None) {
                destination.put(&entry, &[])?;
            }
            destination.put_keyframe_of(&database, &folder)?;
            let name = layout::content_name(database.bytes(), layout::DATABASE);
            return destination.put(&folder.join(name), database.bytes());
        }
        let mut is_new = false;
        for (_, record) in records {
            is_new |= destination.add(&database, record.clone())?.is_new;
        }
        Ok(is_new)
    }
}
