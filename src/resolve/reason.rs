//! Why an address is not resolved, what was assumed, and what proves the build.
//! `report/wording/resolve.rs` has their words.

use std::ops::Range;
use std::path::PathBuf;

use super::Unnamed;
use crate::formats::crash::{ModuleQuery, NoAddress, ReadingAssumption, Relocation};
use crate::model::address::{Rva, Va};
use crate::model::error::{Error, ErrorKind};
use crate::model::identity::{Machine, Platform};
use crate::model::system::is_system_module;

/// Why an address is not resolved. Its text gives the cause and what would resolve it.
#[derive(Clone, Debug)]
pub struct Reason(pub(crate) Unresolved);

/// The kinds of [`Reason`] that a caller may want to treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReasonKind {
    /// The report gives no address in any module.
    NoAddress,
    /// The module is the operating system's or a runtime's.
    SystemModule,
    /// There are no symbols for this module, this build of it, or this release.
    NotArchived,
    /// The address is absolute, and where its module was loaded is not known.
    NeedsLoadBase,
    /// Several modules, builds, bases or functions fit.
    Ambiguous,
    /// The address lies outside the module, or outside all that are known.
    OutsideModule,
    /// The module is right, but no known function is at this address or has this name.
    NoFunction,
    /// The symbols are damaged.
    Damaged,
    /// The symbols cannot be read.
    Unreadable,
}

impl Reason {
    /// What sort of reason this is.
    pub fn kind(&self) -> ReasonKind {
        self.0.kind()
    }
}

/// Where builds were looked for.
#[derive(Clone, Debug)]
pub(crate) enum Searched {
    Store(PathBuf),
    GivenFiles,
    /// The asker is not to learn where.
    Server,
}

/// The module is known, but not in the build that the report is from.
#[derive(Clone, Debug)]
pub(crate) struct MissingBuild {
    pub wanted: ModuleQuery,
    pub machine: Option<Machine>,
    pub searched: Searched,
    /// One of its builds has neither an id nor a timestamp to compare with the report's.
    pub one_is_unidentified: bool,
}

/// Why a module's preferred base does not tell where it was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownBase {
    Aslr,
    OnlyPdb,
}

/// What tells several builds of one module apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Differences {
    pub release: bool,
    pub machine: bool,
    pub timestamp: bool,
}

/// `preferred` is where the module would lie at its preferred base, if just one build is in question.
#[derive(Clone, Debug)]
pub(crate) enum Unresolved {
    // From reading the input.
    NoAddress(NoAddress),
    BelowLoadBase {
        address: Va,
        base: Va,
    },
    NotMapped {
        address: Va,
    },

    // From choosing the build.
    SystemModule {
        module: String,
    },
    NoSymbols {
        module: Option<String>,
        searched: Searched,
    },
    /// No build has the module's name, but these other modules have its timestamp.
    MaybeRenamed {
        module: String,
        others: Vec<String>,
    },
    BuildNotArchived(Box<MissingBuild>),
    /// It is not at hand, and a server that may have it has failed. `kind` is as without servers.
    NotFetched {
        module: String,
        failure: Error,
        kind: ReasonKind,
    },
    NotInRelease {
        module: Option<String>,
        release: String,
    },

    // From placing the address.
    NeedsLoadBase {
        module: String,
        why: UnknownBase,
        platform: Platform,
    },
    Relocated(Relocation),
    TooSmallForAddress {
        address: Va,
        preferred: Option<Range<Va>>,
    },
    OutsideModule {
        address: Va,
        module: String,
        preferred: Option<Range<Va>>,
    },
    InNoModule {
        address: Va,
        preferred: Option<Range<Va>>,
    },
    NoModuleLargeEnough {
        searched: Searched,
    },
    NotInSection {
        module: String,
        section: u16,
    },
    UnknownMapping {
        module: String,
    },
    DoesNotFitLayout {
        module: String,
    },
    NoSuchFunction {
        module: String,
        function: String,
    },
    SeveralFunctions {
        module: String,
        function: String,
        count: usize,
    },
    /// The offset fits when it is counted from the function and from an export, or from two exports.
    SeveralStarts {
        module: String,
        function: String,
    },
    /// The offset fits no function of this name, and from the export it runs past another.
    PastNextExport {
        module: String,
        function: String,
    },
    /// The offset can only be from an export's jump thunk, and the database does not know the exports.
    NeedsExports {
        module: String,
        function: String,
    },
    /// The pc fits as an offset in the file and as one in the mapping.
    OldTombstone,
    /// The text's number fits in hexadecimal and in decimal, or as an address and as an offset.
    SeveralReadings,
    /// The text has a function's absolute address, and in this build it cannot have been there.
    OtherLayout {
        module: String,
        function: String,
    },
    SeveralModules,
    SeveralBases {
        module: String,
    },
    SeveralBuilds {
        module: String,
        count: usize,
        differences: Differences,
    },

    // From describing it.
    BeyondEnd {
        rva: Rva,
        module: String,
    },
    /// A function starts here that the symbols have neither a name nor lines for.
    InUnnamedFunction {
        rva: Rva,
        function: Unnamed,
    },
    /// The binary has no symbols, and the function here is not exported.
    NotExported {
        rva: Rva,
        module: String,
    },
    BetweenFunctions {
        rva: Rva,
        section: String,
    },
    InData {
        rva: Rva,
        section: String,
    },
    InNoSection {
        rva: Rva,
        module: String,
    },

    /// The store, a database or a given file is damaged or cannot be read.
    CannotRead(Error),
}

impl Unresolved {
    pub fn kind(&self) -> ReasonKind {
        match self {
            Self::NoAddress(_) => ReasonKind::NoAddress,
            Self::NotFetched { kind, .. } => *kind,
            Self::SystemModule { .. } => ReasonKind::SystemModule,
            Self::NotExported { module, .. } if is_system_module(module) => ReasonKind::SystemModule,
            Self::NoSymbols { .. }
            | Self::NotExported { .. }
            | Self::MaybeRenamed { .. }
            | Self::NeedsExports { .. }
            | Self::OtherLayout { .. }
            | Self::BuildNotArchived(_)
            | Self::NotInRelease { .. } => ReasonKind::NotArchived,
            Self::NeedsLoadBase { .. } | Self::Relocated(_) => ReasonKind::NeedsLoadBase,
            Self::UnknownMapping { .. }
            | Self::SeveralFunctions { .. }
            | Self::SeveralStarts { .. }
            | Self::OldTombstone
            | Self::SeveralReadings
            | Self::SeveralModules
            | Self::SeveralBases { .. }
            | Self::SeveralBuilds { .. } => ReasonKind::Ambiguous,
            Self::BelowLoadBase { .. }
            | Self::NotMapped { .. }
            | Self::TooSmallForAddress { .. }
            | Self::OutsideModule { .. }
            | Self::InNoModule { .. }
            | Self::NoModuleLargeEnough { .. }
            | Self::NotInSection { .. }
            | Self::DoesNotFitLayout { .. }
            | Self::BeyondEnd { .. } => ReasonKind::OutsideModule,
            Self::NoSuchFunction { .. }
            | Self::PastNextExport { .. }
            | Self::InUnnamedFunction { .. }
            | Self::BetweenFunctions { .. }
            | Self::InData { .. }
            | Self::InNoSection { .. } => ReasonKind::NoFunction,
            Self::CannotRead(error) if error.kind() == ErrorKind::Damaged => ReasonKind::Damaged,
            Self::CannotRead(_) => ReasonKind::Unreadable,
        }
    }
}

/// What an answer rests on without proof, or lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Assumption {
    Reading(ReadingAssumption),
    PreferredBase {
        module: String,
        base: Va,
    },
    /// The build had changes that its commit lacks.
    DirtyTree {
        module: String,
    },
    /// The excerpt is of today's file, since no source folder has the commit that was built.
    SourceNotAtCommit {
        commit: String,
    },
    /// The report identifies its build, and the given symbols do not.
    GivenSymbolsFit,
    /// Nothing identifies the build, and the store has only one that fits.
    OnlyBuild {
        module: String,
    },
    /// Several builds fit, and the user chose this one.
    Chosen {
        module: String,
    },
    /// The file that the report calls `reported` is `module` under another name.
    Renamed {
        reported: String,
        module: String,
    },
    /// The offset counts from the export of this name, where no function of that name starts.
    CountedFromExport(String),
    /// The offset counts from this function, though it leads out of it.
    PastEndOfFunction(String),
    /// A tombstone's pc is an address, though Android before 11 would give an offset.
    PcIsAddress {
        as_file_offset: Option<Rva>,
    },
    PcIsOffset,
    FunctionEndUnknown,
    /// The symbols leave functions out, and the address may be in one of those.
    /// A server failed to give one of the build's files, for this reason.
    PartlyFetched {
        module: String,
        failure: String,
    },
    /// The stack was scanned because this module's unwind data is not at hand.
    ScannedPast {
        module: String,
        has_servers: bool,
    },
    /// The name is an export's, and only a search of the code says where its function ends.
    NamedByExport,
    FunctionsMayBeMissing {
        /// The binary was searched for them, which finds most.
        has_binary: bool,
    },
    /// Files with a part of the DWARF were not found, so inlined calls may be lost.
    DwarfFilesMissing,
    GeneratedCode,
    LineFromListing,
    ListingsDisagree,
    FoundByScan,
    /// A frame nearer the top of the stack was found by scanning.
    RestsOnScan,
    StackMissing,
}

impl Assumption {
    /// The module, if this is assumed of a whole module and not of one address.
    pub fn module(&self) -> Option<&str> {
        match self {
            Self::PreferredBase { module, .. }
            | Self::OnlyBuild { module }
            | Self::Chosen { module }
            | Self::DirtyTree { module }
            | Self::Renamed { module, .. }
            | Self::PartlyFetched { module, .. } => Some(module),
            _ => None,
        }
    }
}

/// Something in which the report and the chosen build agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    ModuleList,
    Release,
    Name,
    DebugId,
    Timestamp,
    Size,
    Version,
}

impl Proof {
    /// Whether it tells one build of a module from the others.
    pub fn identifies_build(self) -> bool {
        matches!(self, Self::DebugId | Self::Timestamp | Self::Release)
    }
}

/// How a minidump's frame was found, from the surest way to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// From the thread's registers.
    Context,
    UnwindData,
    FramePointer,
    /// By searching the stack for what looks like a return address.
    Scan,
}
