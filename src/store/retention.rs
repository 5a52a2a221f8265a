//! Chooses the old builds that `prune` removes and `compact` makes deltas of. It touches no file.

use std::cmp::Reverse;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Build, LabelPattern, StoreError, Summary};
use crate::model::error::Result;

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

#[derive(Serialize)]
pub(crate) struct Kept {
    pub reason: KeepReason,
    #[serde(flatten)]
    pub build: Summary,
    /// Its labels that were not named.
    #[serde(skip)]
    pub protecting_labels: Vec<String>,
}

impl Kept {
    pub(super) fn new(reason: KeepReason, build: &Build, prune: &Prune) -> Self {
        let mut protecting_labels = build.releases();
        protecting_labels.retain(|label| !prune.releases.iter().any(|pattern| pattern.matches(label)));
        Self { reason, build: build.summary(), protecting_labels }
    }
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
    /// It met the conditions, and [`NotRemoved`](super::NotRemoved) says what casts doubt on them.
    MayBeLabelled,
    /// Deltas depend on it.
    Keyframe,
    /// No keyframe with room in its group gives it a delta that is small enough.
    NewKeyframe,
    /// A delta could change which of its databases answers, or hide its label from version 0.1.
    SeveralDatabases,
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
