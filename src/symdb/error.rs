//! Why a database cannot be read or made.

use super::container::{DELTA, Tag};
use crate::model::error::{Cause, Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum DatabaseError {
    #[error("this symbol database is damaged ({0}); restore it from a copy of the store, or archive the build again")]
    Damaged(Damage),
    #[error("this symbol database has format {version}, and this postlink reads up to {DELTA}; upgrade postlink")]
    LaterFormat { version: u32 },
    /// Its checksums hold, so a postlink wrote it as it is.
    #[error("this symbol database has a value that this postlink does not know ({0}); upgrade postlink")]
    LaterValue(serde_json::Error),
    #[error(
        "this symbol database is a delta, and its keyframe {0} is missing; \
         restore that from a copy of the store, or archive the build again"
    )]
    MissingKeyframe(String),
    #[error(
        "this symbol database is a delta, and {0} is not the keyframe that it was made from; \
         restore that from a copy of the store, or archive the build again"
    )]
    WrongKeyframe(String),
    #[error("this symbol database is a delta, where a complete one is needed; archive the build again")]
    NotComplete,
    #[error("this symbol database has a section {}, which this postlink does not know and a delta would lose; upgrade postlink", .0.escape_ascii())]
    WouldLose(Tag),
    #[error("{0} is not the path of a keyframe")]
    BadKeyframePath(String),
    #[error("{0}")]
    UnwritableMeta(serde_json::Error),
}

impl Cause for DatabaseError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Damaged(_) | Self::MissingKeyframe(_) | Self::WrongKeyframe(_) | Self::NotComplete => {
                ErrorKind::Damaged
            }
            Self::LaterFormat { .. } | Self::LaterValue(_) | Self::WouldLose(_) => ErrorKind::Unsupported,
            Self::UnwritableMeta(_) | Self::BadKeyframePath(_) => ErrorKind::Internal,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("it does not start as one")]
    NoMagic,
    #[error("it is cut short")]
    CutShort,
    #[error("its header fails its checksum")]
    HeaderChecksum,
    #[error("its length is wrong")]
    WrongLength,
    #[error("section {} fails its checksum", .0.escape_ascii())]
    SectionChecksum(Tag),
    #[error("{0}")]
    MalformedMeta(serde_json::Error),
    #[error("it names no keyframe that it can have")]
    KeyframePath,
    #[error("its tables contradict each other")]
    Inconsistent,
}

impl From<Damage> for Error {
    #[cold]
    fn from(damage: Damage) -> Self {
        DatabaseError::Damaged(damage).into()
    }
}

/// A search met an index that leads outside its table. It has no size, so that it costs a lookup nothing.
#[derive(Debug, PartialEq)]
pub(super) struct Inconsistent;

impl From<Inconsistent> for Error {
    #[cold]
    fn from(_: Inconsistent) -> Self {
        Damage::Inconsistent.into()
    }
}
