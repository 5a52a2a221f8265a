//! Two of the store's releases compared, for the page and for the API.

use serde::Deserialize;

use super::Service;
use super::failure::Failure;
use crate::diff::{self, Comparison, DiffError};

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
        self.check_store()?;
        diff::compare_releases(&self.store, old, new).map_err(|error| match error.cause() {
            Some(DiffError::NoSuchRelease { label, .. }) => no_release(label),
            Some(DiffError::Ambiguous { module, .. }) => Failure::BadRequest(format!(
                "a release has several builds of {module}, and nothing shows which to compare; \
                 take the label off those that were not shipped"
            )),
            _ if self.store.is_empty() => no_release(old),
            _ => error.into(),
        })
    }
}

fn no_release(label: &str) -> Failure {
    Failure::NotFound(format!("the store has no release {label}; it may have been pruned"))
}
