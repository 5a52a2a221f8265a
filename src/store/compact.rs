//! Replaces builds by deltas against earlier builds of their module.
//!
//! A module's builds are taken oldest first. Each is tried against the few keyframes that served last,
//! and becomes a keyframe itself if no delta is small enough. `replace.rs` has the steps that make it safe to stop.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::Serialize;

use super::keyframe::{Keyframes, keyframe_of};
use super::replace::Replaced;
use super::{Build, KeepReason, Kept, Prune, Store, StoreError, Summary, build, layout};
use crate::files;
use crate::model::error::{Error, ErrorKind, Result, shown_path};
use crate::model::identity::Machine;
use crate::symdb::Database;

/// A keyframe and its deltas. This bounds what is lost with one file.
const BUILDS_IN_GROUP: usize = 32;
/// A delta may have at most this share of the complete database's size.
const LARGEST_SHARE: usize = 4;
/// More than one, since builds of several branches or configurations take turns.
const KEYFRAMES_TRIED: usize = 3;

#[derive(Default)]
pub(crate) struct Compacted {
    pub dry_run: bool,
    /// The builds that became deltas, or in a dry run would.
    pub builds: Vec<CompactedBuild>,
    /// The builds that stay complete.
    pub kept: Vec<Kept>,
    /// How many builds were deltas already.
    pub already_compacted: usize,
    /// Labels that were named, and that no build has.
    pub unknown_labels: Vec<String>,
    pub errors: Vec<Error>,
    /// Files of the store that could not be read.
    pub damage: Vec<Error>,
}

#[derive(Serialize)]
pub(crate) struct CompactedBuild {
    /// With the size that it has as a delta.
    #[serde(flatten)]
    pub build: Summary,
    pub bytes_before: u64,
}

/// Builds that can be alike: those of one module's folder, name and machine type.
type SeriesKey = (PathBuf, String, Option<Machine>);

/// A build, with its reason to stay complete if it has one.
type Judged = (Build, Option<KeepReason>);

enum Outcome {
    Compacted(Box<CompactedBuild>),
    AlreadyCompacted,
    Kept(KeepReason),
    /// It was removed or replaced meanwhile.
    Gone,
}

struct Keyframe {
    path: PathBuf,
    deltas: usize,
    /// Opened when it is first tried.
    database: OnceLock<Result<Arc<Database>>>,
}

impl Store {
    /// Compacts the builds that a prune with these conditions would remove. With none, that is all that
    /// have no label. A failure with one does not stop the others. `tick` is called as each is done, with their number.
    pub(crate) fn compact(&self, conditions: &Prune, tick: impl Fn(usize) + Sync) -> Result<Compacted> {
        let contents = self.contents(None)?;
        let keyframes = Keyframes::among(&self.root, &contents);
        let mut builds = build::merge(contents.databases);
        let unknown_labels = conditions.unknown_labels(&builds)?;
        builds.retain(|build| conditions.is_of_module(build));
        let total = builds.len();
        let compact_series = |series: &Vec<Judged>| {
            let mut compactor = Compactor { store: self, conditions, keyframes: &keyframes, recent: VecDeque::new() };
            let mut outcomes = Vec::new();
            for (build, reason) in series {
                outcomes.push(compactor.take(build, *reason));
                tick(total);
            }
            outcomes
        };
        let all_series = in_series(conditions.judge(builds));
        let outcomes: Vec<_> = all_series.par_iter().flat_map_iter(compact_series).collect();

        let mut done =
            Compacted { dry_run: conditions.dry_run, unknown_labels, damage: contents.damage, ..Compacted::default() };
        for ((build, _), outcome) in all_series.iter().flatten().zip(outcomes) {
            match outcome {
                Ok(Outcome::Compacted(build)) => done.builds.push(*build),
                Ok(Outcome::AlreadyCompacted) => done.already_compacted += 1,
                Ok(Outcome::Kept(reason)) => done.kept.push(Kept::new(reason, build, conditions)),
                Ok(Outcome::Gone) => {}
                Err(error) => done.errors.push(error),
            }
        }
        Ok(done)
    }
}

/// Each series has its oldest build first.
fn in_series(mut builds: Vec<Judged>) -> Vec<Vec<Judged>> {
    builds.sort_by_cached_key(|(build, _)| {
        let first_archived = build.archive_records().map(|record| record.archived).min();
        (first_archived, build.meta.identity.timestamp, files::folder_of(build.best_database()).to_owned())
    });
    let mut all_series: BTreeMap<SeriesKey, Vec<Judged>> = BTreeMap::new();
    for (build, reason) in builds {
        let module_folder = files::folder_of(files::folder_of(build.best_database())).to_owned();
        let key = (module_folder, name_without_version(&build.meta.identity.name), build.meta.identity.machine);
        all_series.entry(key).or_default().push((build, reason));
    }
    all_series.into_values().collect()
}

/// `libz.so.1.2` and `libz.so.1.3` are builds of one module.
fn name_without_version(name: &str) -> String {
    name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).to_lowercase()
}

/// Goes through one series.
struct Compactor<'a> {
    store: &'a Store,
    conditions: &'a Prune,
    keyframes: &'a Keyframes,
    /// The one that served last is first.
    recent: VecDeque<Keyframe>,
}

impl Compactor<'_> {
    fn take(&mut self, build: &Build, reason: Option<KeepReason>) -> Result<Outcome> {
        let (path, meta) = &build.databases[0];
        if let Some(keyframe) = keyframe_of(path, meta) {
            self.put_first(&keyframe);
            return Ok(Outcome::AlreadyCompacted);
        }
        let is_keyframe = self.keyframes.is_pinned(path) || !self.keyframes.deltas_of(path).is_empty();
        let outcome = match reason {
            Some(reason) => Outcome::Kept(reason),
            None if is_keyframe => Outcome::Kept(KeepReason::Keyframe),
            None if build.has_rival_database() => Outcome::Kept(KeepReason::SeveralDatabases),
            None => self.compact(build)?,
        };
        if matches!(outcome, Outcome::Kept(_))
            && layout::build_folder(&self.store.root, &meta.identity) == files::folder_of(path)
        {
            self.put_first(path);
        }
        Ok(outcome)
    }

    fn put_first(&mut self, path: &Path) {
        let known = self.recent.iter().position(|keyframe| keyframe.path == path);
        let keyframe = known.and_then(|index| self.recent.remove(index)).unwrap_or_else(|| Keyframe {
            path: path.to_owned(),
            deltas: self.keyframes.deltas_of(path).len(),
            database: OnceLock::new(),
        });
        self.recent.push_front(keyframe);
        // The others keep their counts, but no file open.
        for keyframe in self.recent.iter_mut().skip(KEYFRAMES_TRIED) {
            keyframe.database.take();
        }
    }

    fn compact(&mut self, build: &Build) -> Result<Outcome> {
        let path = build.best_database();
        let complete = match self.store.open_database(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Outcome::Gone),
            opened => opened?,
        };
        let Leftovers { sound, broken } = self.leftovers(build, &complete);
        let delta = match sound {
            Some(delta) => delta,
            None => match self.small_delta(&complete).map_err(|error| Error::in_file(path, error))? {
                Some(delta) => delta,
                None => return Ok(Outcome::Kept(KeepReason::NewKeyframe)),
            },
        };
        let mut summary = build.summary();
        summary.keyframe = keyframe_of(path, &delta.meta).map(|keyframe| shown_path(&keyframe));
        let is_delta_new = build.databases.iter().all(|(known, _)| files::name_of(known) != name_of(&delta));
        let gained = if is_delta_new { delta.bytes().len() as u64 } else { 0 };
        summary.bytes = (build.bytes + gained).saturating_sub(complete.bytes().len() as u64);

        if !self.conditions.dry_run {
            if !delta.answers_as(&complete).map_err(|error| Error::in_file(path, error))? {
                return Err(Error::in_file(path, StoreError::DeltaAnswersOtherwise));
            }
            match self.store.replace(&[vec![path.to_owned()], broken].concat(), &delta)? {
                Replaced::By(stored) => summary.database = shown_path(&stored),
                Replaced::IsKeyframe => return Ok(Outcome::Kept(KeepReason::Keyframe)),
                Replaced::AlreadyGone => return Ok(Outcome::Gone),
            }
        }
        if let Some(keyframe) = keyframe_of(path, &delta.meta) {
            self.put_first(&keyframe);
            self.recent[0].deltas += usize::from(is_delta_new);
        }
        Ok(Outcome::Compacted(Box::new(CompactedBuild { build: summary, bytes_before: build.bytes })))
    }

    /// What a run that was stopped has left beside the complete database.
    fn leftovers(&self, build: &Build, complete: &Database) -> Leftovers {
        let mut leftovers = Leftovers { sound: None, broken: Vec::new() };
        for path in build.deltas_of_best() {
            match self.store.open_database(path) {
                Ok(delta) if delta.answers_as(complete).unwrap_or(false) => leftovers.sound = Some(delta),
                Err(error) if error.kind() == ErrorKind::Damaged => leftovers.broken.push(path.to_owned()),
                _ => {}
            }
        }
        leftovers
    }

    /// A keyframe that cannot be opened is passed over. Its own turn, or `verify`, reports it.
    fn small_delta(&self, complete: &Database) -> Result<Option<Database>> {
        for keyframe in self.recent.iter().take(KEYFRAMES_TRIED) {
            if keyframe.deltas + 1 >= BUILDS_IN_GROUP {
                continue;
            }
            let opened = keyframe.database.get_or_init(|| self.store.open_keyframe(&keyframe.path).map(Arc::new));
            let Ok(database) = opened else { continue };
            let bytes = complete.delta_against(database, &layout::keyframe_name(&keyframe.path))?;
            if bytes.len() <= complete.bytes().len() / LARGEST_SHARE {
                return Database::from_delta(bytes, database.clone()).map(Some);
            }
        }
        Ok(None)
    }
}

struct Leftovers {
    sound: Option<Database>,
    /// Deltas that are damaged, or have lost their keyframe.
    broken: Vec<PathBuf>,
}

fn name_of(database: &Database) -> String {
    layout::content_name(database.bytes(), layout::DATABASE)
}
