//! A person's pick among the candidates of an ambiguous answer.
//!
//! It only narrows what fits already, so it cannot bring in a build that the report rules out.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::answer::Candidate;
use super::build::CachedBuild;
use super::place::Interpretation;
use crate::model::address::{Va, parse_hex};

/// As text, it is `DATABASE` or `DATABASE@BASE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChosenBuild {
    /// Its file's name without the extension. Unlike a label or a timestamp, every build has its own.
    database: String,
    base: Option<Va>,
}

impl ChosenBuild {
    pub fn of(candidate: &Candidate) -> Self {
        let database = Path::new(&candidate.build.symbols).file_stem().unwrap_or_default();
        Self { database: database.to_string_lossy().into_owned(), base: candidate.base }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('@') {
            Some((database, base)) => Self { database: database.to_owned(), base: Some(Va(parse_hex(base)?)) },
            None => Self { database: text.to_owned(), base: None },
        })
    }

    pub(super) fn is(&self, build: &CachedBuild) -> bool {
        build.path().file_stem().is_some_and(|stem| *stem == *self.database)
    }
}

impl fmt::Display for ChosenBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.base {
            Some(base) => write!(f, "{}@{base}", self.database),
            None => f.write_str(&self.database),
        }
    }
}

/// Where one of a module's builds is chosen, drops its others.
pub(super) fn narrow_builds(builds: &mut Vec<Arc<CachedBuild>>, chosen: &[ChosenBuild]) {
    for choice in chosen {
        if let Some(kept) = builds.iter().find(|build| choice.is(build)).cloned() {
            builds.retain(|build| choice.is(build) || !build.answers_to(kept.module()));
        }
    }
}

/// Where a chosen build and base is among them, drops the others.
pub(super) fn narrow_interpretations(interpretations: &mut Vec<Interpretation<'_>>, chosen: &[ChosenBuild]) {
    for choice in chosen {
        let is_chosen = |found: &Interpretation<'_>| choice.is(found.build) && found.base == choice.base;
        if interpretations.iter().any(is_chosen) {
            interpretations.retain(is_chosen);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_drops_only_other_builds_of_its_module() {
        for (choice, expected) in [("a-2", vec![2, 3]), ("b-3@0x10000", vec![1, 2, 3]), ("a-9", vec![1, 2, 3])] {
            let builds = [("a", 1), ("a", 2), ("b", 3)];
            let mut builds = builds.map(|(name, timestamp)| Arc::new(CachedBuild::sample(name, timestamp, ""))).into();
            narrow_builds(&mut builds, &[ChosenBuild::parse(choice).unwrap()]);
            let left: Vec<u32> = builds.iter().filter_map(|build| build.meta.identity.timestamp).collect();
            assert_eq!(left, expected, "{choice}");
        }
    }
}
