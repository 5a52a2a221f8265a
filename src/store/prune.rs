//! Chooses old builds, and removes them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::announcement::{Announced, Removal, Removed};
use super::folder::StoredDatabase;
use super::keyframe::Keyframes;
use super::label_index::{LabelIndex, indexed_label};
use super::{Build, LabelPattern, Listing, Store, StoreError, Summary, build, layout};
use crate::files;
use crate::model::error::{Error, Result, shown_path};
use crate::model::identity::DebugId;

/// What to remove. A build goes when it meets all that is given.
#[derive(Default)]
pub(crate) struct Prune {
    pub module: Option<String>,
    /// It was last archived before this time.
    pub before: Option<Timestamp>,
    /// How many of each module's newest builds stay, beside those that a label protects.
    pub keep: Option<usize>,
    /// Labels that no longer protect a build. When given, only their builds are touched.
    pub releases: Vec<LabelPattern>,
    /// Only say what would go.
    pub dry_run: bool,
    /// The builds are chosen to lose their originals, which no delta needs.
    pub only_originals: bool,
}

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

#[derive(Serialize)]
pub(crate) struct Kept {
    pub reason: KeepReason,
    #[serde(flatten)]
    pub build: Summary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum KeepReason {
    /// It has a label that was not named.
    Labelled,
    /// Labels were named, and it has none of them.
    NotInRelease,
    /// It is among the newest of its module.
    Newest,
    /// It was archived too lately.
    Recent,
    /// It was cut off while being archived or copied, or is being archived now.
    NoRecord,
    /// It met the conditions, and [`NotRemoved`] says what casts doubt on them.
    MayBeLabelled,
    /// Deltas depend on it.
    Keyframe,
    /// No keyframe with room in its group gives it a delta that is small enough.
    NewKeyframe,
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

impl Prune {
    /// The builds, newest first, each with its reason to stay if it has one.
    pub(super) fn judge(&self, mut builds: Vec<Build>) -> Vec<(Build, Option<KeepReason>)> {
        builds.sort_by_key(|build| Reverse((build.last_archived(), build.meta.identity.timestamp)));
        let mut count_by_module = FxHashMap::default();
        let mut judged = Vec::new();
        for build in builds {
            let reason = self.protection(&build).or_else(|| {
                let identity = &build.meta.identity;
                let count = count_by_module.entry((identity.name.to_lowercase(), identity.machine)).or_insert(0);
                *count += 1;
                self.unmet_condition(&build, *count)
            });
            judged.push((build, reason));
        }
        judged
    }

    pub(super) fn is_of_module(&self, build: &Build) -> bool {
        self.module.as_ref().is_none_or(|name| build.meta.identity.answers_to(name))
    }

    /// A build that is protected does not count among the newest.
    fn protection(&self, build: &Build) -> Option<KeepReason> {
        let labels = build.releases();
        let is_named = |label: &String| self.releases.iter().any(|pattern| pattern.matches(label));
        if build.records.is_empty() {
            Some(KeepReason::NoRecord)
        } else if !self.releases.is_empty() && !labels.iter().any(is_named) {
            Some(KeepReason::NotInRelease)
        } else if !labels.iter().all(is_named) {
            Some(KeepReason::Labelled)
        } else {
            None
        }
    }

    /// The newest build of a module has rank 1.
    fn unmet_condition(&self, build: &Build, rank: usize) -> Option<KeepReason> {
        if self.keep.is_some_and(|keep| rank <= keep) {
            Some(KeepReason::Newest)
        } else if self.before.is_some_and(|before| build.last_archived() >= Some(before)) {
            Some(KeepReason::Recent)
        } else {
            None
        }
    }

    /// Scripts repeat a plain label after its builds have gone, so only a pattern is refused.
    pub(super) fn unknown_labels(&self, builds: &[Build]) -> Result<Vec<String>> {
        let mut unknown = Vec::new();
        for pattern in &self.releases {
            if builds.iter().any(|build| pattern.matches_build(build)) {
                continue;
            }
            if pattern.has_wildcard() {
                return Err(StoreError::PatternMatchesNoLabel(pattern.as_str().to_owned()).into());
            }
            unknown.push(pattern.as_str().to_owned());
        }
        Ok(unknown)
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
        let mut listing = Listing { builds: build::merge(contents.databases), damage: contents.damage };
        let unknown_labels = prune.unknown_labels(&listing.builds)?;
        let mut builds_by_id: FxHashMap<DebugId, usize> = FxHashMap::default();
        for id in listing.builds.iter().filter_map(|build| build.meta.identity.debug_id.clone()) {
            *builds_by_id.entry(id).or_default() += 1;
        }
        let damaged_folders: FxHashSet<PathBuf> =
            listing.damage.iter().filter_map(|error| Some(files::folder_of(error.path()?).to_owned())).collect();
        listing.builds.retain(|build| prune.is_of_module(build));
        if !prune.dry_run {
            self.keep_known_as_store()?;
        }
        let index = self.label_index()?;
        let mut pruned = Pruned { dry_run: prune.dry_run, unknown_labels, damage: listing.damage, ..Pruned::default() };
        let mut judged = prune.judge(listing.builds);
        // Keyframes come last, when it is known which of their deltas have gone.
        judged.sort_by_cached_key(|(build, _)| {
            build.databases.iter().any(|(path, _)| keyframes.is_needed(path, |_| false))
        });
        let mut gone: FxHashSet<PathBuf> = FxHashSet::default();
        for (build, reason) in judged {
            // A keyframe that was copied with a delta has no record, and is here for its deltas alone.
            let is_bare_keyframe =
                build.records.is_empty() && build.databases.iter().any(|(path, _)| keyframes.is_pinned(path));
            let reason = reason.filter(|_| !is_bare_keyframe);
            let unfinished = if build.records.is_empty() { self.unfinished_removal(&build) } else { None };
            if let (Some(reason), None) = (reason, &unfinished) {
                pruned.kept.push(Kept { reason, build: build.summary() });
                continue;
            }
            let goes = |delta: &Path| gone.contains(delta) || build.has_database(delta);
            if !prune.only_originals && build.databases.iter().any(|(path, _)| keyframes.is_needed(path, goes)) {
                pruned.kept.push(Kept { reason: KeepReason::Keyframe, build: build.summary() });
                continue;
            }
            if self.may_have_part_in(&build, &damaged_folders)? {
                pruned.kept.push(Kept { reason: KeepReason::MayBeLabelled, build: build.summary() });
                pruned.not_removed.push(NotRemoved::may_be_protected(&build));
                continue;
            }
            let is_named = |entry: &Path| {
                prune.releases.iter().any(|pattern| self.is_entry_named(entry, pattern))
                    || unfinished.as_ref().is_some_and(|announced| announced.has(entry))
            };
            let removals =
                build.folders().into_iter().map(|folder| self.build_removal(&build, folder, &index, is_named));
            let removals: Result<Vec<Removal>, NotRemoved> = removals.collect();
            match removals
                .and_then(|removals| if prune.dry_run { Ok(()) } else { self.remove_build(&build, &removals) })
            {
                Ok(()) => {
                    if let Some(count) = build.meta.identity.debug_id.as_ref().and_then(|id| builds_by_id.get_mut(id)) {
                        *count -= 1;
                    }
                    gone.extend(build.databases.iter().map(|(path, _)| path.clone()));
                    pruned.builds.push(build.summary());
                }
                Err(why) => {
                    if !matches!(why, NotRemoved::Failed(_)) {
                        pruned.kept.push(Kept { reason: KeepReason::MayBeLabelled, build: build.summary() });
                    }
                    pruned.not_removed.push(why);
                }
            }
        }
        if !prune.dry_run {
            pruned.not_removed.extend(self.remove_needless_pins(&keyframes, &gone).into_iter().map(NotRemoved::Failed));
        }
        pruned.ids_left = builds_by_id.into_iter().filter(|(_, count)| *count > 0).map(|(id, _)| id).collect();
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

    fn remove_build(&self, build: &Build, removals: &[Removal]) -> Result<(), NotRemoved> {
        match self.remove(removals).map_err(NotRemoved::Failed)? {
            Removed::All => Ok(()),
            Removed::Nothing => Err(NotRemoved::may_be_protected(build)),
        }
    }

    /// The build's files in one folder, which other builds may share. An entry that `is_named` protects nothing.
    fn build_removal(
        &self,
        build: &Build,
        folder: &Path,
        index: &LabelIndex,
        is_named: impl Fn(&Path) -> bool,
    ) -> Result<Removal, NotRemoved> {
        let contents = self.read_folder(folder).map_err(NotRemoved::Failed)?;
        let (ours, others): (Vec<&StoredDatabase>, Vec<&StoredDatabase>) =
            contents.databases.iter().partition(|database| build.has_database(&database.path));
        let mut records: Vec<_> = ours.iter().flat_map(|database| &database.records).collect();
        let was_judged = |record: &PathBuf| build.records.iter().any(|(judged, _)| judged == record);
        // A record that cannot be read may carry a label.
        if !contents.damage.is_empty() || !records.iter().all(|(path, _)| was_judged(path)) {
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

    /// Each build is known by the second at which it was last archived.
    fn builds() -> Vec<Build> {
        vec![
            Build::sample("a.dll", &[]),
            Build::sample("a.dll", &[(1, "")]),
            Build::sample("a.dll", &[(2, "1.0")]),
            Build::sample("a.dll", &[(2, "1.0"), (3, "1.1")]),
            Build::sample("A.DLL", &[(4, "")]),
            Build::sample("b.dll", &[(5, "")]),
            Build::sample("a.dll", &[(0, ""), (6, "")]),
            Build::sample("a.dll", &[(7, "2.0")]),
        ]
    }

    #[test]
    fn only_builds_that_meet_every_condition_and_have_no_other_label_go() {
        for (before, keep, releases, expected) in [
            (None, Some(0), "", vec![6, 5, 4, 1]),
            (None, Some(1), "", vec![4, 1]),
            (None, Some(3), "", vec![]),
            (Some(5), None, "", vec![4, 1]),
            (Some(4), Some(1), "", vec![1]),
            (None, None, "1.0", vec![2]),
            (None, None, "1.1", vec![]),
            (None, None, "1.0 1.1", vec![3, 2]),
            (None, Some(1), "1.0 1.1", vec![2]),
            (None, None, "1.*", vec![3, 2]),
            (None, Some(1), "*.0", vec![2]),
            (Some(7), None, "2.0", vec![]),
        ] {
            let prune = Prune {
                before: before.map(|second| Timestamp::from_second(second).unwrap()),
                keep,
                releases: releases.split_whitespace().map(|text| text.to_owned().into()).collect(),
                ..Prune::default()
            };
            let mut judged = prune.judge(builds());
            judged.retain(|(_, reason)| reason.is_none());
            let chosen: Vec<i64> = judged.iter().map(|(build, _)| build.last_archived().unwrap().as_second()).collect();
            assert_eq!(chosen, expected, "before {before:?}, keep {keep:?}, releases {releases:?}");
        }
    }
}
