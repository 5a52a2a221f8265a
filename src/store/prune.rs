//! Removes the builds that `retention` chooses, unless a delta needs them or damage may hide a label.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::announcement::{Announced, Removal, Removed};
use super::folder::StoredDatabase;
use super::keyframe::Keyframes;
use super::label_index::{LabelIndex, indexed_label};
use super::{Build, KeepReason, Kept, Prune, Store, StoreError, Summary, build, layout};
use crate::files;
use crate::model::error::{Error, Result, shown_path};
use crate::model::identity::DebugId;

#[derive(Default)]
pub(crate) struct Pruned {
    /// The debug ids of the builds that stay, in any module.
    pub ids_left: FxHashSet<DebugId>,
    pub dry_run: bool,
    /// The builds that went, or in a dry run would go.
    pub builds: Vec<Summary>,
    pub kept: Vec<Kept>,
    pub not_removed: Vec<NotRemoved>,
    /// Labels that were named, and that no build has.
    pub unknown_labels: Vec<String>,
    /// Files of the store that could not be read.
    pub damage: Vec<Error>,
}

impl Pruned {
    fn add(&mut self, build: &Build, outcome: Outcome, prune: &Prune) {
        if !matches!(outcome, Outcome::Removed) {
            self.ids_left.extend(build.meta.identity.debug_id.clone());
        }
        match outcome {
            Outcome::Removed => self.builds.push(build.summary()),
            Outcome::Kept(reason) => self.kept.push(Kept::new(reason, build, prune)),
            Outcome::NotRemoved(why @ NotRemoved::Failed(_)) => self.not_removed.push(why),
            Outcome::NotRemoved(why) => {
                self.kept.push(Kept::new(KeepReason::MayBeLabelled, build, prune));
                self.not_removed.push(why);
            }
        }
    }
}

/// Why a build that was chosen is still there.
pub(crate) enum NotRemoved {
    /// Its folder is damaged or has gained a record, so it may have a label that we have not seen.
    MayBeProtected {
        database: String,
    },
    /// The index has it under a label that none of the records has.
    LabelWithoutRecord {
        database: String,
        label: String,
    },
    Failed(Error),
}

impl NotRemoved {
    fn may_be_protected(build: &Build) -> Self {
        Self::MayBeProtected { database: shown_path(build.best_database()) }
    }
}

enum Outcome {
    /// It went, or in a dry run would go.
    Removed,
    Kept(KeepReason),
    NotRemoved(NotRemoved),
}

/// What one prune knows of the store as it goes from build to build.
struct Pruner<'a> {
    store: &'a Store,
    prune: &'a Prune,
    keyframes: Keyframes,
    index: LabelIndex,
    damaged_folders: FxHashSet<PathBuf>,
    /// All the databases that the store had when the builds were chosen.
    listed: FxHashSet<PathBuf>,
    /// The databases of the builds that went so far.
    gone: FxHashSet<PathBuf>,
}

impl Pruner<'_> {
    /// `reason` is the conditions' reason for the build to stay, if they have one.
    fn prune_build(&mut self, build: &Build, reason: Option<KeepReason>) -> Result<Outcome> {
        let has_records = !build.records.is_empty();
        // A keyframe that was copied with a delta has no record, and is here for its deltas alone.
        // Without those, it may as well be a build whose copying was cut off.
        let serves_deltas = |path: &Path| self.keyframes.is_pinned(path) && !self.keyframes.deltas_of(path).is_empty();
        let is_bare_keyframe = !has_records && build.databases.iter().any(|(path, _)| serves_deltas(path));
        let unfinished = if has_records { None } else { self.store.unfinished_removal(build) };
        if let Some(reason) = reason
            && !is_bare_keyframe
            && unfinished.is_none()
        {
            return Ok(Outcome::Kept(reason));
        }
        if !self.prune.only_originals && self.is_needed_by_deltas(build) {
            return Ok(Outcome::Kept(KeepReason::Keyframe));
        }
        if self.store.may_have_part_in(build, &self.damaged_folders)? {
            return Ok(Outcome::NotRemoved(NotRemoved::may_be_protected(build)));
        }
        if let Err(why) = self.remove(build, unfinished.as_ref()) {
            return Ok(Outcome::NotRemoved(why));
        }
        self.gone.extend(build.databases.iter().map(|(path, _)| path.clone()));
        Ok(Outcome::Removed)
    }

    fn is_needed_by_deltas(&self, build: &Build) -> bool {
        let goes = |delta: &Path| self.gone.contains(delta) || build.has_database(delta);
        build.databases.iter().any(|(path, _)| self.keyframes.is_needed(path, goes))
    }

    /// A dry run makes the same checks, and stops before the announcement.
    fn remove(&self, build: &Build, unfinished: Option<&Announced>) -> Result<(), NotRemoved> {
        let is_named = |entry: &Path| {
            self.prune.releases.iter().any(|pattern| self.store.is_entry_named(entry, pattern))
                || unfinished.is_some_and(|announced| announced.has(entry))
        };
        let mut removals = Vec::new();
        for folder in build.folders() {
            removals.push(self.store.build_removal(build, folder, &self.index, &self.listed, is_named)?);
        }
        if self.prune.dry_run {
            return Ok(());
        }
        match self.store.remove(&removals).map_err(NotRemoved::Failed)? {
            Removed::All => Ok(()),
            Removed::Nothing => Err(NotRemoved::may_be_protected(build)),
        }
    }
}

impl Store {
    /// A failure with one build does not stop the others.
    pub(crate) fn prune(&self, prune: &Prune) -> Result<Pruned> {
        if prune.before.is_none() && prune.keep.is_none() && prune.releases.is_empty() {
            return Err(StoreError::PruneWithoutCondition.into());
        }
        let contents = self.contents(None)?;
        let keyframes = Keyframes::among(&self.root, &contents);
        let damaged_folders =
            contents.damage.iter().filter_map(|error| Some(files::folder_of(error.path()?).to_owned())).collect();
        let listed = contents.databases.iter().map(|database| database.path.clone()).collect();
        let builds = build::merge(contents.databases);
        let unknown_labels = prune.unknown_labels(&builds)?;
        let (builds, of_other_modules): (Vec<Build>, Vec<Build>) =
            builds.into_iter().partition(|build| prune.is_of_module(build));
        if !prune.dry_run {
            self.keep_known_as_store()?;
        }
        let index = self.label_index()?;
        let mut judged = prune.judge(builds);
        // Keyframes come last, when it is known which of their deltas have gone.
        judged.sort_by_cached_key(|(build, _)| {
            build.databases.iter().any(|(path, _)| keyframes.is_needed(path, |_| false))
        });

        let mut pruner =
            Pruner { store: self, prune, keyframes, index, damaged_folders, listed, gone: FxHashSet::default() };
        let ids_left = of_other_modules.iter().filter_map(|build| build.meta.identity.debug_id.clone()).collect();
        let mut pruned =
            Pruned { ids_left, dry_run: prune.dry_run, unknown_labels, damage: contents.damage, ..Pruned::default() };
        for (build, reason) in judged {
            pruned.add(&build, pruner.prune_build(&build, reason)?, prune);
        }
        if !prune.dry_run {
            let errors = self.remove_needless_pins(&pruner.keyframes, &pruner.gone);
            pruned.not_removed.extend(errors.into_iter().map(NotRemoved::Failed));
        }
        Ok(pruned)
    }

    /// Unpins the keyframes that stay when their deltas are `gone`. Returns the errors.
    fn remove_needless_pins(&self, keyframes: &Keyframes, gone: &FxHashSet<PathBuf>) -> Vec<Error> {
        let unpin = |keyframe: &PathBuf, pins: &[PathBuf]| {
            let folder = files::folder_of(keyframe);
            let contents = self.read_folder(folder)?;
            // Without its pin, a later prune would take it for a build whose archiving was cut off.
            if contents.databases.iter().any(|database| database.path == *keyframe && database.records.is_empty()) {
                return Ok(Removed::Nothing);
            }
            let pins = pins.iter().map(|pin| (pin.clone(), keyframe.clone())).collect();
            self.remove(&[Removal { folder: folder.to_owned(), seen: contents.paths(), pins, ..Removal::default() }])
        };
        let mut errors = Vec::new();
        for (keyframe, pins) in keyframes.pins() {
            if !gone.contains(keyframe) && !keyframes.is_needed(keyframe, |delta| gone.contains(delta)) {
                errors.extend(unpin(keyframe, pins).err());
            }
        }
        errors
    }

    /// A PDB that was archived on its own lies in another folder than its binary, and may have the build's label.
    fn may_have_part_in(&self, build: &Build, folders: &FxHashSet<PathBuf>) -> Result<bool> {
        let Some(id) = build.meta.identity.debug_id.as_ref().filter(|_| !folders.is_empty()) else { return Ok(false) };
        let entries = self.entries(&layout::id_index(&self.root, id))?;
        let mut indexed = entries.iter().filter_map(|entry| layout::follow(&self.root, entry));
        Ok(indexed.any(|folder| folders.contains(&folder))
            || folders.iter().any(|folder| folder.ends_with(layout::id_key(id))))
    }

    /// The build's files in one folder, which other builds may share. An entry that `is_named` protects nothing.
    fn build_removal(
        &self,
        build: &Build,
        folder: &Path,
        index: &LabelIndex,
        listed: &FxHashSet<PathBuf>,
        is_named: impl Fn(&Path) -> bool,
    ) -> Result<Removal, NotRemoved> {
        let contents = self.read_folder(folder).map_err(NotRemoved::Failed)?;
        let (ours, others): (Vec<&StoredDatabase>, Vec<&StoredDatabase>) =
            contents.databases.iter().partition(|database| build.has_database(&database.path));
        let mut records: Vec<_> = ours.iter().flat_map(|database| &database.records).collect();
        let was_judged = |record: &PathBuf| build.records.iter().any(|(judged, _)| judged == record);
        let has_gained_database =
            others.iter().any(|other| !listed.contains(&other.path) && build.is_described_by(&other.meta.identity));
        // A record that cannot be read may carry a label.
        if has_gained_database || !contents.damage.is_empty() || !records.iter().all(|(path, _)| was_judged(path)) {
            return Err(NotRemoved::may_be_protected(build));
        }

        let mut index_entries = Vec::new();
        for entry in index.entries_for(folder) {
            if self.is_label_of_any(entry, &others) {
                continue;
            }
            if !is_named(entry) && !self.is_label_of_any(entry, &ours) {
                let database = build.best_database().display().to_string();
                return Err(NotRemoved::LabelWithoutRecord { database, label: indexed_label(entry) });
            }
            index_entries.push(entry.clone());
        }
        index_entries.extend(self.id_entries_only_of(&ours, &others, folder).map_err(NotRemoved::Failed)?);

        // The labels go last, so that a prune that was cut off can be repeated.
        records.sort_by_key(|(_, record)| record.release.is_some());
        let pins = contents.pins.iter().map(|(path, pin)| (path.clone(), pin.target(path)));
        Ok(Removal {
            folder: folder.to_owned(),
            seen: contents.paths(),
            records: records.into_iter().map(|(path, _)| path.clone()).collect(),
            index_entries,
            databases: ours.iter().map(|database| database.path.clone()).collect(),
            pins: pins.filter(|(_, keyframe)| build.has_database(keyframe)).collect(),
            replacements: Vec::new(),
        })
    }

    /// What a prune announced of a build that now has no record. `None` unless that has all its databases.
    fn unfinished_removal(&self, build: &Build) -> Option<Announced> {
        let mut listed = Vec::new();
        for folder in build.folders() {
            listed.extend(self.entries(folder).ok()?);
        }
        self.announced(&listed).ok().filter(|announced| build.databases.iter().all(|(path, _)| announced.has(path)))
    }

    fn is_label_of_any(&self, entry: &Path, databases: &[&StoredDatabase]) -> bool {
        let records = databases.iter().flat_map(|database| &database.records);
        records.filter_map(|(_, record)| record.release.as_deref()).any(|label| self.is_entry_of(entry, label))
    }

    fn id_entries_only_of(
        &self,
        ours: &[&StoredDatabase],
        others: &[&StoredDatabase],
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let id_indexes = |databases: &[&StoredDatabase]| -> BTreeSet<PathBuf> {
            let ids = databases.iter().filter_map(|database| database.meta.identity.debug_id.as_ref());
            ids.map(|id| layout::id_index(&self.root, id)).collect()
        };
        let mut entries = Vec::new();
        for index in id_indexes(ours).difference(&id_indexes(others)) {
            entries.extend(self.entries(index)?);
        }
        entries.retain(|entry| layout::follow(&self.root, entry).is_some_and(|target| target == folder));
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::symbols::Symbols;
    use crate::store::ArchiveRecord;
    use crate::symdb::{self, Database, Meta, Source};

    #[test]
    fn a_build_that_gained_a_database_since_it_was_chosen_stays() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path());
        let add = |source: Source, release: Option<String>| {
            let mut meta = Meta { sources: vec![source], ..Meta::default() };
            (meta.identity.name, meta.identity.debug_id) = ("a.so".to_owned(), Some(DebugId::from_hex("AB")));
            let database = Database::from_bytes(symdb::write(meta, Symbols::default(), None).unwrap()).unwrap();
            store.add(&database, ArchiveRecord { release, ..ArchiveRecord::default() }).unwrap().path
        };
        let first = add(Source::Dwarf, None);
        let (build, index) = (store.all().unwrap().builds.remove(0), store.label_index().unwrap());
        let listed = FxHashSet::from_iter([first.clone()]);
        let may_go = || store.build_removal(&build, files::folder_of(&first), &index, &listed, |_| false).is_ok();
        assert!(may_go());
        add(Source::SymbolTable, Some("1.0".to_owned()));
        assert!(!may_go());
    }
}
