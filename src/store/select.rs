//! Chooses the builds that are listed, exported or considered for pruning.

use jiff::{SignedDuration, Timestamp};

use super::{Build, Listing, Store};
use crate::model::error::Result;

/// A label, in which `*` stands for any text. Letter case matters, as it does in labels.
#[derive(Clone, Debug)]
pub(crate) struct LabelPattern(String);

impl From<String> for LabelPattern {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl LabelPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.contains('*')
    }

    pub fn matches(&self, label: &str) -> bool {
        let Some((start, after_start)) = self.0.split_once('*') else { return self.0 == label };
        let (middle, end) = after_start.rsplit_once('*').unwrap_or(("", after_start));
        let Some(mut rest) = label.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
        for part in middle.split('*') {
            let Some((_, after)) = rest.split_once(part) else { return false };
            rest = after;
        }
        true
    }

    pub(super) fn matches_build(&self, build: &Build) -> bool {
        build.archive_records().filter_map(|record| record.release.as_deref()).any(|label| self.matches(label))
    }
}

/// A build is selected when it meets all that is given.
#[derive(Default)]
pub(crate) struct Selection {
    pub module: Option<String>,
    pub release: Option<LabelPattern>,
    /// It was archived at least once from `since` on and before `before`.
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

impl Selection {
    pub fn includes(&self, build: &Build) -> bool {
        self.module.as_ref().is_none_or(|name| build.meta.identity.answers_to(name))
            && self.release.as_ref().is_none_or(|pattern| pattern.matches_build(build))
            && self.was_archived_in_time(build)
    }

    fn was_archived_in_time(&self, build: &Build) -> bool {
        if self.since.is_none() && self.before.is_none() {
            return true;
        }
        build.archive_records().any(|record| {
            self.since.is_none_or(|since| record.archived >= since)
                && self.before.is_none_or(|before| record.archived < before)
        })
    }
}

/// Reads an age in days, a time or a date.
pub(crate) fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    days_ago(text)
        .or_else(|| text.parse().ok())
        .or_else(|| format!("{text}T00:00Z").parse().ok())
        .ok_or("give a date such as 2025-01-31, or an age in days such as 90d")
}

fn days_ago(text: &str) -> Option<Timestamp> {
    let days: u32 = text.strip_suffix(['d', 'D'])?.parse().ok()?;
    Timestamp::now().checked_sub(SignedDuration::from_hours(i64::from(days) * 24)).ok()
}

impl Store {
    /// The selected builds, and the damage of the whole store.
    pub(crate) fn select(&self, selection: &Selection) -> Result<Listing> {
        let mut listing = self.all()?;
        listing.builds.retain(|build| selection.includes(build));
        Ok(listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special_in_a_pattern() {
        for (pattern, label, expected) in [
            ("1.0", "1.0", true),
            ("1.0", "1.0.1", false),
            ("nightly-*", "nightly-", true),
            ("nightly-*", "Nightly-1", false),
            ("*-rc*", "2.0-rc1", true),
            ("*", "ci/main", true),
            ("a*a", "a", false),
            ("a*b*c*d", "acbd", false),
            ("a**b*c", "a-b-b-c", true),
            ("1.?", "1.0", false),
            ("[1]*", "[1]é", true),
        ] {
            assert_eq!(LabelPattern::from(pattern.to_owned()).matches(label), expected, "{pattern} on {label}");
        }
    }

    #[test]
    fn a_build_must_meet_every_condition() {
        let build = Build::sample("codec.dll", &[(10, "1.0"), (30, "")]);
        for (module, release, since, before, expected) in [
            (None, None, None, None, true),
            (Some("CODEC"), Some("1.0"), None, None, true),
            (Some("filter"), Some("1.0"), None, None, false),
            (Some("codec.dll"), Some("1"), None, None, false),
            (None, None, Some(30), None, true),
            (None, None, Some(31), None, false),
            (None, None, None, Some(11), true),
            (None, None, None, Some(10), false),
            (None, None, Some(11), Some(30), false),
        ] {
            let time = |second| Timestamp::from_second(second).unwrap();
            let selection = Selection {
                module: module.map(str::to_owned),
                release: release.map(|text: &str| text.to_owned().into()),
                since: since.map(time),
                before: before.map(time),
            };
            assert_eq!(selection.includes(&build), expected, "{module:?} {release:?} {since:?} {before:?}");
        }
        assert!(Selection::default().includes(&Build::sample("without-record.dll", &[])));
    }
}
