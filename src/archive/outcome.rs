//! What archiving did, and what it could not do.

use std::fmt::Display;
use std::path::PathBuf;

use serde::Serialize;

use crate::model::error::{Cause, Error, ErrorKind};
use crate::model::identity::Identity;
use crate::module::MismatchedFile;
use crate::symdb::Source;

/// A module whose symbols are in the store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Archived {
    /// The path of the binary, or of the map or PDB that was archived on its own.
    pub file: String,
    /// The path of its database, which [`Database::open`](crate::Database::open) reads.
    pub database: String,
    /// The size of the database.
    pub(crate) bytes: usize,
    /// How much of that size is unwind data.
    pub(crate) unwind_bytes: usize,
    /// The size of the files that the symbols came from.
    pub(crate) original_bytes: u64,
    pub(crate) sources: Vec<Source>,
    /// Whether it is someone else's.
    pub third_party: bool,
    /// False if the store had it already.
    pub added: bool,
}

/// A module that has no symbols to archive.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The path of the binary.
    pub file: String,
    pub(crate) reason: SkipReason,
    /// Named by the user, as opposed to met in a folder.
    #[serde(skip)]
    pub(crate) named: bool,
}

impl Skipped {
    /// Why it was not archived, in words for people.
    pub fn reason(&self) -> impl Display {
        &self.reason
    }

    /// Whether it should have had symbols, as opposed to needing none.
    pub(crate) fn lacks_symbols(&self) -> bool {
        !matches!(self.reason, SkipReason::ThirdParty | SkipReason::NoNativeCode)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum SkipReason {
    ThirdParty,
    NoNativeCode,
    NoSymbols,
    /// Its symbol files are all of other builds.
    OnlyMismatchedFiles(Vec<MismatchedFile>),
}

#[derive(Clone, Debug)]
pub(crate) enum ArchiveWarning {
    /// The module was archived without this file, which is of another build.
    FileLeftOut { module: PathBuf, file: MismatchedFile },
    /// The module was archived without these files, which its DWARF refers to.
    DwarfFilesMissing { module: PathBuf, first: String, more: usize },
    /// The symbol server's folder has other bytes under the key of `source`, and keeps them.
    KeyTaken { target: PathBuf, source: PathBuf },
}

#[derive(Clone, Debug)]
pub(crate) enum ArchiveNote {
    /// The release had another build of this module, so its label no longer chooses one.
    SecondBuildInRelease { module: PathBuf, label: String },
}

#[derive(Debug)]
pub(crate) enum ArchiveError {
    /// A file's name cannot be used in a symbol server's folder.
    UnpublishableName,
    /// A build's name cannot be used for an exported file.
    UnexportableName { name: String },
    /// The cause names only a place in the bucket, and this goes with the module's file.
    NotStored(Error),
}

impl Cause for ArchiveError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotStored(cause) => cause.kind(),
            _ => ErrorKind::Unsupported,
        }
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub archived: Vec<Archived>,
    /// The builds that were new to the store or to the release, with their modules' paths.
    pub(super) added: Vec<(PathBuf, Identity)>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<ArchiveWarning>,
    pub notes: Vec<ArchiveNote>,
    pub errors: Vec<Error>,
}

impl Outcome {
    pub(super) fn append(&mut self, other: Self) {
        self.archived.extend(other.archived);
        self.added.extend(other.added);
        self.skipped.extend(other.skipped);
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.errors.extend(other.errors);
    }
}
