//! Finds releases and builds in a listing, for a person who looks through the store. Opens no file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{Build, Listing};
use crate::model::identity::{Identity, stem};

/// Names one build for as long as the store has it. It comes from one of the build's databases, so it
/// still leads to the build when a better database has been added.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct BuildKey {
    pub module: String,
    pub id: String,
}

pub(crate) struct Release<'a> {
    pub label: &'a str,
    /// When a build last got this label.
    pub archived: Timestamp,
    pub builds: Vec<&'a Build>,
}

/// A build is chosen when it meets all that is given.
#[derive(Default)]
pub(crate) struct BuildFilter<'a> {
    pub release: Option<&'a str>,
    pub module: Option<&'a str>,
    /// Each must be a part of the build's name, ids, version, labels, commit or notes, in any letter case.
    pub words: &'a str,
}

fn database_id(path: &Path, identity: &Identity) -> String {
    let debug_id = identity.debug_id.as_ref().map(|id| id.as_str());
    let contents = debug_id.or(identity.code_hash.as_deref()).or(identity.map_hash.as_deref());
    match (identity.timestamp, contents, debug_id) {
        (Some(timestamp), Some(contents), _) => format!("{timestamp:08x}-{contents}"),
        (None, _, Some(debug_id)) => debug_id.to_owned(),
        _ => stem(&crate::files::name_of(path)).to_owned(),
    }
}

fn lower_case_words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_lowercase).collect()
}

fn has_all(text: &str, words: &[String]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(word))
}

impl Build {
    pub fn key(&self) -> BuildKey {
        // A database that was made without the binary may have guessed the name, or be shared by two names.
        let named = self.databases.iter().find(|(_, meta)| meta.identity.name == self.meta.identity.name);
        let (path, meta) = named.unwrap_or(&self.databases[0]);
        BuildKey { module: meta.identity.name.clone(), id: database_id(path, &meta.identity) }
    }

    /// Each once, and the one that it last got first.
    pub fn latest_releases(&self) -> Vec<&str> {
        let mut records: Vec<_> = self.archive_records().collect();
        records.sort_by_key(|record| Reverse(record.archived));
        let mut seen = FxHashSet::default();
        records.iter().filter_map(|record| record.release.as_deref()).filter(|label| seen.insert(*label)).collect()
    }

    fn has_key(&self, key: &BuildKey) -> bool {
        let mut identities = self.databases.iter().map(|(path, meta)| (path, &meta.identity));
        identities.any(|(path, identity)| identity.name == key.module && database_id(path, identity) == key.id)
    }

    fn searched_text(&self) -> String {
        let identity = &self.meta.identity;
        let mut parts = vec![identity.name.clone()];
        parts.extend(identity.machine.map(|machine| machine.to_string()));
        parts.extend(identity.timestamp.map(|timestamp| format!("{timestamp:#010x}")));
        parts.extend(identity.debug_id.as_ref().map(ToString::to_string));
        parts.extend(self.meta.version.clone());
        for record in self.archive_records() {
            parts.extend(record.release.clone());
            parts.extend(record.provenance.commit.clone());
            parts.extend(record.provenance.meta.iter().map(|(key, value)| format!("{key}={value}")));
        }
        parts.join(" ")
    }
}

impl Release<'_> {
    pub fn modules(&self) -> BTreeSet<&str> {
        self.builds.iter().map(|build| build.meta.identity.name.as_str()).collect()
    }
}

impl Listing {
    pub fn build_with_key(&self, key: &BuildKey) -> Option<&Build> {
        self.builds.iter().find(|build| build.has_key(key))
    }

    /// The releases with all of `words` in their labels, newest first.
    pub fn releases_with(&self, words: &str) -> Vec<Release<'_>> {
        let mut by_label: BTreeMap<&str, Release<'_>> = BTreeMap::new();
        for build in &self.builds {
            for record in build.archive_records() {
                let Some(label) = record.release.as_deref() else { continue };
                let archived = record.archived;
                let release = by_label.entry(label).or_insert(Release { label, archived, builds: Vec::new() });
                release.archived = release.archived.max(archived);
                if !release.builds.last().is_some_and(|last| std::ptr::eq(*last, build)) {
                    release.builds.push(build);
                }
            }
        }
        let words = lower_case_words(words);
        let mut releases: Vec<_> = by_label.into_values().filter(|release| has_all(release.label, &words)).collect();
        releases.sort_by_key(|release| Reverse((release.archived, release.label)));
        releases
    }

    /// Newest first. One release's builds come by name.
    pub fn builds_with(&self, filter: &BuildFilter<'_>) -> Vec<&Build> {
        let words = lower_case_words(filter.words);
        let is_chosen = |build: &&Build| {
            filter.release.is_none_or(|label| build.is_in_release(label))
                && filter.module.is_none_or(|name| build.meta.identity.answers_to(name))
                && (words.is_empty() || has_all(&build.searched_text(), &words))
        };
        let mut builds: Vec<&Build> = self.builds.iter().filter(is_chosen).collect();
        if filter.release.is_none() {
            // Those of one second were archived together, and come by name.
            builds.sort_by_cached_key(|build| {
                let archived = build.last_archived();
                (
                    Reverse(archived.map(Timestamp::as_second)),
                    build.meta.identity.name.to_lowercase(),
                    Reverse(archived),
                )
            });
        }
        builds
    }

    /// The newest build of each module, for each machine.
    pub fn newest_builds(&self) -> Vec<&Build> {
        let mut seen = FxHashSet::default();
        let mut builds = self.builds_with(&BuildFilter::default());
        builds.retain(|build| seen.insert((build.meta.identity.name.to_lowercase(), build.meta.identity.machine)));
        builds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing() -> Listing {
        let builds = vec![
            Build::sample("codec.dll", &[(10, "1.9"), (11, "1.9"), (30, "1.10")]),
            Build::sample("filter.dll", &[(12, "1.9")]),
            Build::sample("filter.dll", &[(31, "1.10")]),
            Build::sample("tool.exe", &[(20, "")]),
        ];
        Listing { builds, damage: Vec::new() }
    }

    fn seconds(builds: &[&Build]) -> Vec<i64> {
        builds.iter().map(|build| build.last_archived().unwrap().as_second()).collect()
    }

    #[test]
    fn releases_come_newest_first_and_count_a_build_once() {
        let listing = listing();
        let found = |words| -> Vec<_> {
            listing.releases_with(words).iter().map(|release| (release.label, release.builds.len())).collect()
        };
        assert_eq!(found(""), [("1.10", 2), ("1.9", 2)]);
        assert_eq!(Build::sample("a.dll", &[(1, "a"), (3, "b"), (2, "b")]).latest_releases(), ["b", "a"]);
        assert_eq!(found(" 9 "), [("1.9", 2)]);
    }

    #[test]
    fn a_build_must_meet_the_whole_filter() {
        let listing = listing();
        for (release, module, words, expected) in [
            (None, None, "", &[31, 30, 20, 12][..]),
            (Some("1.10"), None, "", &[30, 31]),
            (Some("1.1"), None, "", &[]),
            (None, Some("FILTER"), "", &[31, 12]),
            (None, None, "1.9 FIL", &[12]),
        ] {
            assert_eq!(seconds(&listing.builds_with(&BuildFilter { release, module, words })), expected);
        }
        assert_eq!(seconds(&listing.newest_builds()), [31, 30, 20]);
    }
}
