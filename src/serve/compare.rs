//! Two of the store's releases compared, for the page and for the API.

use serde::Deserialize;

use super::Service;
use super::failure::Failure;
use crate::diff::{self, Comparison};

/// Release labels. They are never taken for paths.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ReleasePair {
    old: String,
    new: String,
}

impl ReleasePair {
    /// The old and the new. One that was left blank is not given.
    pub fn labels(&self) -> [Option<&str>; 2] {
        [self.old.as_str(), self.new.as_str()].map(|label| Some(label).filter(|label| !label.is_empty()))
    }
}

impl Service {
    /// It blocks.
    pub(super) fn compare(&self, old: &str, new: &str) -> Result<Comparison, Failure> {
        let catalog = self.catalog()?;
        for label in [old, new] {
            if !catalog.builds.iter().any(|build| build.is_in_release(label)) {
                return Err(Failure::NotFound(format!("the store has no release {label}; it may have been pruned")));
            }
        }
        Ok(diff::compare_releases(&self.store, old, new)?)
    }
}
