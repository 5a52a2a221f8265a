//! What is wrong with a store, and why a module was not archived.

use std::fmt::{Display, Formatter, Result};

use crate::archive::{ArchiveError, ArchiveNote, ArchiveWarning, NotExported, SkipReason};
use crate::model::error::{Error, ErrorKind};
use crate::report::count;
use crate::store::{KeepReason, NotRemoved, StoreError};

super::serialize_as_text!(SkipReason);

const HALF_DONE: &str = "a copy or an archive was cut short, so run it again";

impl Display for StoreError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NoStore => {
                f.write_str("there is no symbol store here; name it with --store, or run `postlink archive` first")
            }
            Self::CannotAdd(cause) => write!(f, "cannot write to the store, and what it held is unchanged: {cause}"),
            Self::CannotRemove(cause) => write!(f, "cannot remove it: {cause}"),
            Self::DatabaseMissing => f.write_str(
                "this database was archived and is now missing; \
                 restore it from a copy of the store, or archive the build again",
            ),
            Self::DatabaseMisplaced { right_folder } => {
                write!(f, "lookups cannot find it here; move it to {}", right_folder.display())
            }
            Self::OriginalMissing { name } => write!(
                f,
                "{name} was kept here and is now missing; \
                 restore it from a copy of the store, or archive the build again with --originals"
            ),
            Self::OriginalDamaged { name } => write!(
                f,
                "this copy of {name} is damaged; \
                 restore it from a copy of the store, or archive the build again with --originals"
            ),
            Self::KeyframeUnusable { keyframe, cause } => write!(
                f,
                "this build is stored as a delta, and its keyframe {keyframe} {}",
                KeyframeFault { cause, fix: "archive either build again" }
            ),
            Self::KeyframeTakesBuilds { builds, cause } => write!(
                f,
                "this keyframe {}. Until then, {} cannot be read: {}",
                KeyframeFault { cause, fix: "archive its build again" },
                count(builds.len(), "further build"),
                builds.join("; ")
            ),
            Self::KeyframeIsDelta => f.write_str("this is a delta, where a complete database is needed"),
            Self::KeyframeElsewhere => {
                f.write_str("this delta names a keyframe outside its module's folder; archive the build again")
            }
            Self::PinMissing => f.write_str(
                "this keyframe has lost its pin, so postlink 0.1 could prune it; run `postlink store verify --repair`",
            ),
            Self::DeltaLeftOver => f.write_str(
                "this delta has lost its keyframe, and the complete database beside it answers; \
                 run `postlink store compact` again",
            ),
            Self::DeltaAnswersOtherwise => f.write_str(
                "left complete, because its delta would give other answers; this is a fault in postlink, please report it",
            ),
            Self::ReadsBackOtherwise => f.write_str(
                "this file was just written and reads back with other bytes, so nothing was removed; check the storage",
            ),
            Self::IndexEntryMissing => f.write_str("this index entry is missing; run `postlink store verify --repair`"),
            Self::BuildMissing { index } => {
                write!(f, "the index {index} lists this build, and it is not here; {HALF_DONE}")
            }
            Self::RecordMissing { index: Some(index) } => {
                write!(f, "the index {index} lists this build, and no note here has that label; {HALF_DONE}")
            }
            Self::RecordMissing { index: None } => {
                write!(f, "this database has no note, so its labels and base are lost; {HALF_DONE}")
            }
            Self::RecordDamaged => f.write_str(
                "this note is damaged: its contents do not match its name; restore it from a copy of the store",
            ),
            Self::RecordUnknown(cause) => write!(f, "this note cannot be read; upgrade postlink: {cause}"),
            Self::CannotEncodeRecord(cause) => cause.fmt(f),
            Self::PruneWithoutCondition => f.write_str("say what to prune, with --older-than, --keep or --release"),
            Self::PatternMatchesNoLabel(pattern) => {
                write!(f, "no label matches {pattern}, so nothing was removed; `postlink store list` shows the labels")
            }
            Self::KeepsChanging => f.write_str("other programs keep changing this build's files; try again"),
        }
    }
}

/// Follows "this keyframe ".
struct KeyframeFault<'a> {
    cause: &'a Error,
    fix: &'static str,
}

impl Display for KeyframeFault<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let state = match self.cause.cause() {
            Some(StoreError::DatabaseMissing) => "missing",
            _ if self.cause.kind() == ErrorKind::Damaged => "damaged",
            _ => return write!(f, "cannot be read: {}", self.cause.without_file()),
        };
        write!(f, "is {state}; restore it from a copy of the store, or {}", self.fix)
    }
}

impl Display for NotRemoved {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::MayBeProtected { database } => {
                write!(f, "{database}: kept, because its folder is damaged or has just changed")
            }
            Self::LabelWithoutRecord { database, label } => write!(
                f,
                "{database}: kept, because the index has it in release {label}, whose note is missing; \
                 archive or copy it again, or take the label off with `postlink store label --remove`"
            ),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

/// Follows "Kept 2 builds: ".
impl Display for KeepReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::Labelled => "with a label that --release does not name",
            Self::NotInRelease => "in no release that --release names",
            Self::Newest => "among the newest, by --keep",
            Self::Recent => "not as old as --older-than",
            Self::NoRecord => "without a note, as when archiving or copying was cut off",
            Self::MayBeLabelled => "possibly labelled, as the warnings say",
            Self::Keyframe => "needed as a keyframe by other builds",
            Self::NewKeyframe => "too small to gain, or too unlike the earlier builds",
            Self::SeveralDatabases => "archived in several parts, which depend on each other",
        })
    }
}

impl Display for ArchiveError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::UnpublishableName => {
                f.write_str("not published, because Windows allows no file of this name; rename it")
            }
            Self::NotStored(cause) => write!(f, "not stored: {cause}"),
            Self::UnexportableName { name } => {
                write!(f, "{name}: not exported, because this is not a usable file name")
            }
        }
    }
}

impl Display for SkipReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::ThirdParty => f.write_str("it is listed under `third-party` in the settings"),
            Self::NoNativeCode => f.write_str("it has no native code"),
            Self::NoSymbols => f.write_str(
                "no map, PDB or DWARF was found; name their folder with --symbols, or list it under `third-party`",
            ),
            Self::OnlyMismatchedFiles(files) => {
                let reasons: Vec<String> = files.iter().map(ToString::to_string).collect();
                f.write_str(&reasons.join("; "))
            }
        }
    }
}

impl Display for ArchiveWarning {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::FileLeftOut { module, file } => {
                write!(f, "{}: archived without one of its files, since {file}", module.display())
            }
            Self::DwarfFilesMissing { module, first, more } => {
                write!(f, "{}: archived without {first}", module.display())?;
                if *more > 0 {
                    write!(f, " and {more} more")?;
                }
                f.write_str(
                    ", which its DWARF refers to, so inlined calls are lost or unnamed; \
                     archive it again with --symbols and the folder that has this build's copy",
                )
            }
            Self::KeyTaken { target, source } => write!(
                f,
                "{}: kept as it is, though {} has the same key and other bytes; delete it to publish that one",
                target.display(),
                source.display()
            ),
        }
    }
}

impl Display for ArchiveNote {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::SecondBuildInRelease { module, label } => {
                write!(f, "{}: release {label} already has another build of it, and now has both", module.display())
            }
        }
    }
}

impl Display for NotExported {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NoOriginals { module } => write!(
                f,
                "{module}: not exported, because this build was archived without --originals, or they were pruned"
            ),
            Self::NoDebugId { module } => write!(
                f,
                "{module}: not exported, because Breakpad finds symbols by a debug id, and this build has none"
            ),
            Self::Failed(error) => error.fmt(f),
        }
    }
}
