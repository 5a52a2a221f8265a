//! The user's source repository: which commit is being built, and what a file held at a commit.
//!
//! All of it is optional. Without the `git` program or a checkout, less is recorded and nothing fails.

mod checksum;
mod ci;
mod git;
mod own_files;
mod recorder;
mod web;

use std::path::PathBuf;

pub(crate) use checksum::has_checksum;
pub(crate) use git::{file_at_commit, has_commit};
pub(crate) use own_files::CompiledFile;
pub(crate) use recorder::{Recorder, Stated};
#[cfg(feature = "serve")]
pub(crate) use web::commit_url;
pub(crate) use web::line_url;

use crate::model::error::{Cause, ErrorKind};

#[derive(Debug)]
pub(crate) enum RepositoryError {
    /// It does not hold the text, in which there may be a password.
    NotAUrl,
    NotACommit(String),
    UnknownForge,
}

impl Cause for RepositoryError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Invalid
    }
}

/// Why there is no place that a debugger could fetch the source from.
#[derive(Debug)]
pub(crate) enum NoSourceLink {
    NoCommit(PathBuf),
    NoRepository,
    UnknownForge { repository: String },
}
