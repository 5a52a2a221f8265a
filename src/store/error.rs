//! What can be wrong with a store.

use std::io;
use std::path::PathBuf;

use crate::model::error::{Cause, Error, ErrorKind};

#[derive(Debug)]
pub(crate) enum StoreError {
    NoStore,
    CannotAdd(io::Error),
    CannotRemove(io::Error),
    /// A record names a database that is not there.
    DatabaseMissing,
    /// A database lies in another folder than its identity leads to.
    DatabaseMisplaced {
        right_folder: PathBuf,
    },
    /// Of a delta. `keyframe` is the path from the module's folder.
    KeyframeUnusable {
        keyframe: String,
        cause: Error,
    },
    /// Of a keyframe, with the builds whose deltas need it.
    KeyframeTakesBuilds {
        builds: Vec<String>,
        cause: Error,
    },
    KeyframeIsDelta,
    /// A delta names a keyframe outside its module's folder.
    KeyframeElsewhere,
    /// Nothing keeps the first release from pruning this keyframe.
    PinMissing,
    /// A delta without a usable keyframe, beside the complete database that it was to replace.
    DeltaLeftOver,
    DeltaAnswersOtherwise,
    /// A file that was just stored has other bytes when it is read.
    ReadsBackOtherwise,
    IndexEntryMissing,
    /// An index entry leads to a folder without a database.
    BuildMissing {
        index: String,
    },
    /// A database has no record, or a release's index leads to a folder in which no record has that label.
    RecordMissing {
        index: Option<String>,
    },
    /// A manifest names a kept file of which there is no copy.
    OriginalMissing {
        name: String,
    },
    OriginalDamaged {
        name: String,
    },
    /// A record's contents do not have the hash that is its name.
    RecordDamaged,
    /// A record is intact, but not in a format that we know.
    RecordUnknown(serde_json::Error),
    CannotEncodeRecord(serde_json::Error),
    /// A prune without a condition, which would remove every build that has no label.
    PruneWithoutCondition,
    /// A prune's pattern, which is probably mistyped.
    PatternMatchesNoLabel(String),
    /// Other programs changed a build's folder during every attempt.
    KeepsChanging,
}

impl Cause for StoreError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoStore | Self::BuildMissing { .. } | Self::RecordMissing { .. } => ErrorKind::NotFound,
            Self::CannotAdd(_) | Self::CannotRemove(_) => ErrorKind::Unwritable,
            Self::DatabaseMissing | Self::DatabaseMisplaced { .. } | Self::IndexEntryMissing | Self::RecordDamaged => {
                ErrorKind::Damaged
            }
            Self::OriginalMissing { .. } | Self::OriginalDamaged { .. } => ErrorKind::Damaged,
            Self::KeyframeUnusable { cause, .. } | Self::KeyframeTakesBuilds { cause, .. } => cause.kind(),
            Self::KeyframeIsDelta | Self::KeyframeElsewhere | Self::DeltaLeftOver | Self::ReadsBackOtherwise => {
                ErrorKind::Damaged
            }
            Self::PinMissing => ErrorKind::NotFound,
            Self::RecordUnknown(_) => ErrorKind::Unsupported,
            Self::CannotEncodeRecord(_) | Self::DeltaAnswersOtherwise => ErrorKind::Internal,
            Self::PruneWithoutCondition | Self::PatternMatchesNoLabel(_) => ErrorKind::Invalid,
            Self::KeepsChanging => ErrorKind::Changed,
        }
    }
}
