//! Takes this machine's paths out of answers that go to other people.

use std::sync::Arc;

use super::{Answer, BuildName, Findings, Reason, Unresolved};
use crate::model::identity::file_name;

impl Findings {
    /// The names of reports stay, since they are the asker's own.
    pub fn hide_local_paths(&mut self) {
        for answer in &mut self.answers {
            answer.hide_local_paths();
        }
    }
}

impl Answer {
    fn hide_local_paths(&mut self) {
        if let Some(build) = &mut self.build {
            build.hide_local_path();
        }
        for candidate in &mut self.candidates {
            Arc::make_mut(&mut candidate.build).hide_local_path();
        }
        if let Some(excerpt) = &mut self.source {
            excerpt.path = file_name(&excerpt.path).to_owned();
        }
        if let Some(Reason(Unresolved::CannotRead(error) | Unresolved::NotFetched { failure: error, .. })) =
            &mut self.reason
        {
            *error = error.without_folder();
        }
        for assumption in &mut self.assumptions {
            if let super::Assumption::PartlyFetched { failure, .. } = assumption {
                *failure = "the server that has it has failed".to_owned();
            }
        }
    }
}

impl BuildName {
    pub fn hide_local_path(&mut self) {
        self.symbols = file_name(&self.symbols).to_owned();
    }
}
