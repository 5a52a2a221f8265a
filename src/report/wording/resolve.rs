//! Why an address is not resolved, and what was assumed to resolve one.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use crate::formats::crash::{NoAddress, ReadingAssumption, Relocation};
use crate::model::address::Va;
use crate::model::identity::Platform;
use crate::report::count;
use crate::resolve::{
    AnswerStatus, Assumption, Differences, FunctionOffset, MissingBuild, PassedOver, Proof, Reason, ResolveError,
    Searched, Trust, UnknownBase, Unnamed, Unresolved,
};

super::serialize_as_text!(Reason, Assumption, Proof, Trust, FunctionOffset);

impl Display for ResolveError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAReport => f.write_str("this is no crash report; name a binary, map or PDB with --in"),
            Self::NotText => f.write_str(
                "this is not text and no minidump; unpack an archive other than zip or gzip, retype a picture's message, \
                 or name a text's encoding with --encoding",
            ),
            Self::PackedTooDeep => write!(
                f,
                "it is packed more than the limit of {} times over; unpack it, and name the folder",
                crate::model::limits::PACKED_DEPTH
            ),
            Self::NeitherFileNorAddress => f.write_str(
                "neither a file nor an address; give one such as 0x0044a093, demo.exe+0x4a093 or 0001:00049093",
            ),
            Self::NoAddressFound => f.write_str(
                "no crash address was found in it; \
                 give the whole message, or an address such as 0x00401a2b or app.exe+0x1a2b",
            ),
            Self::DamagedDump(error) => write!(f, "this minidump is damaged or truncated ({error}); ask for it again"),
            Self::DumpLacksRegisters => {
                f.write_str("this minidump lacks the registers of the thread that matters; ask for it again")
            }
            Self::NoSymbolFiles { mismatch } => {
                f.write_str("no map, PDB or DWARF of this build was found")?;
                if let Some((path, why)) = mismatch {
                    write!(f, " ({} is of another build: {why})", path.display())?;
                }
                f.write_str("; name their folder with --symbols")
            }
            Self::SourceIsNoFolder => f.write_str("not a folder; give --source the top of the source tree"),
            Self::EmptyPattern => f.write_str("--symbol needs a name or a pattern; * lists every function"),
            Self::NoBuild(why) => why.fmt(f),
        }
    }
}

impl Display for PassedOver {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "no crash address was found in {}, such as {}", count(self.count, "file"), self.first.display())
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Display for Unresolved {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAddress(why) => why.fmt(f),
            Self::BelowLoadBase { address, base } => {
                write!(f, "{address} lies below the load base {base}; check --load-base")
            }
            Self::NotMapped { address } => write!(
                f,
                "{address} lies in no mapped file: it is a wild address or generated code, \
                 or the maps are of another run"
            ),
            Self::SystemModule { module } => write!(
                f,
                "{module} belongs to the system, which usually fails on what its caller gave it; \
                 look at the first caller in your own code, or ask for a minidump"
            ),
            Self::NoSymbols { module: Some(module), searched } => write!(
                f,
                "there are no symbols for {module} in {searched}; \
                 if it is yours, archive that build, or name its files with --in"
            ),
            Self::NoSymbols { module: None, searched } => {
                write!(f, "there are no symbols in {searched}; run `postlink archive`, or name the files with --in")
            }
            Self::MaybeRenamed { module, others } => write!(
                f,
                "there are no symbols for {module}, but its timestamp is that of {}; \
                 if it is that file under another name, and not just linked in the same second, say so with --module",
                others.join(" and of ")
            ),
            Self::NotFetched { module, failure, .. } => write!(f, "{module} is missing, because {failure}"),
            Self::BuildNotArchived(missing) => missing.fmt(f),
            Self::NotInRelease { module, release } => {
                f.write_str("no such build")?;
                if let Some(module) = module {
                    write!(f, " of {module}")?;
                }
                write!(f, " was archived as release {release}; `postlink store list` shows the labels")
            }
            Self::NeedsLoadBase { module, why, platform } => {
                let why = match why {
                    UnknownBase::Aslr => "uses ASLR, so it loads at a random base",
                    UnknownBase::OnlyPdb => "is known only by its PDB, which gives no base",
                };
                let fix = match platform {
                    Platform::Linux => "--maps or --load-base",
                    Platform::Windows => "--load-base, paste the module list too, or use module+offset",
                };
                write!(f, "{module} {why}, and an absolute address means nothing without it; give {fix}")
            }
            Self::Relocated(Relocation { module, collided_with }) => write!(
                f,
                "the log says that the loader moved {module} because it collided with {collided_with}, \
                 so addresses in it cannot be read at its preferred base; \
                 give --module and --load-base, and run `postlink rebase` to stop the collision"
            ),
            Self::TooSmallForAddress { address, preferred } => write!(
                f,
                "{address} is too small for an address{}; if it is an offset in the module, give --rva",
                in_brackets(preferred.as_ref())
            ),
            Self::OutsideModule { address, module, preferred } => write!(
                f,
                "{address} lies outside {module} at its preferred base{}, so the loader must have moved it; \
                 give --load-base, and run `postlink rebase` to stop that",
                in_brackets(preferred.as_ref())
            ),
            Self::InNoModule { address, preferred } => write!(
                f,
                "{address} lies in no known module{}: it is in a system or other DLL, \
                 in one that the loader moved, or it is a wild jump; \
                 give --module and --load-base, --maps on Linux, --rva if it is an offset, or ask for a minidump",
                in_brackets(preferred.as_ref())
            ),
            Self::NoModuleLargeEnough { searched } => {
                write!(f, "no module in {searched} is large enough for this place; name the module with --module")
            }
            Self::NotInSection { module, section } => {
                write!(f, "{module} has no such place in a section {section}; is it the right build?")
            }
            Self::UnknownMapping { module } => write!(
                f,
                "the message does not say which of {module}'s mappings it means, \
                 or only its debug file was archived; use a core dump or a backtrace"
            ),
            Self::DoesNotFitLayout { module } => {
                write!(f, "this place does not fit the layout of {module}; is it the right build?")
            }
            Self::NoSuchFunction { module, function } => {
                write!(f, "{module} has no function {function}; `postlink resolve --symbol` lists its names")
            }
            Self::SeveralFunctions { module, function, count } => {
                write!(f, "{module} has {count} functions called {function}; give the decorated name, or module+offset")
            }
            Self::SeveralStarts { module, function } => write!(
                f,
                "{function} means more than one place in {module}: a debugger with symbols counts from the function, \
                 and one without from an export; give module+offset, or use a minidump"
            ),
            Self::PastNextExport { module, function } => write!(
                f,
                "this offset from {function} lies past the next export of {module}, \
                 which a debugger would have named instead; is it the right build?"
            ),
            Self::NeedsExports { module, function } => write!(
                f,
                "this offset runs past the end of {function}, so it counts from an export of {module}, \
                 which these symbols do not list; archive the build again with its binary, or give module+offset"
            ),
            Self::OldTombstone => f.write_str(
                "this old Android gives the pc as an offset in the file or in the mapping of its code, and both fit; \
                 choose the candidate that agrees with the other frames",
            ),
            Self::SeveralReadings => f.write_str(
                "the text does not show how its number is meant, and more than one reading fits; \
                 ask for the right one as module+0xOFFSET",
            ),
            Self::OtherLayout { module, function } => write!(
                f,
                "the report is from another build of {module}, in which {function} lies elsewhere; archive that build"
            ),
            Self::SeveralModules => f.write_str(
                "more than one module could hold this address; \
                 choose with --module, and with --load-base if it was moved",
            ),
            Self::SeveralBases { module } => write!(
                f,
                "this build of {module} was archived at more than one base; choose with --load-base or --release"
            ),
            Self::SeveralBuilds { module, count, differences } => write!(
                f,
                "{count} builds of {module} fit, and nothing says which; choose with {}, or use a minidump",
                choosing_flags(*differences)
            ),
            Self::BeyondEnd { rva, module } => {
                write!(f, "{rva} lies beyond the end of {module}; check the module, the build and the load base")
            }
            Self::InUnnamedFunction { rva, function } => write!(
                f,
                "{rva} lies in {function}, which the symbols leave out; the full PDB or DWARF of this build would name it"
            ),
            Self::NotExported { rva, module } => write!(
                f,
                "{rva} lies in no function that {module} exports, and it has no symbols; its PDB or DWARF would name it"
            ),
            Self::BetweenFunctions { rva, section } => {
                write!(f, "{rva} lies in {section}, but in no known function: it is padding, or code without symbols")
            }
            Self::InData { rva, section } => write!(
                f,
                "{rva} lies in {section}, which holds data, not code; \
                 check that it is not the address that was read or written"
            ),
            Self::InNoSection { rva, module } => {
                write!(f, "{rva} lies in no code section of {module}; check the module, the build and the load base")
            }
            Self::CannotRead(error) => error.fmt(f),
        }
    }
}

fn in_brackets(range: Option<&Range<Va>>) -> String {
    range.map(|range| format!(" ({} to {})", range.start, range.end)).unwrap_or_default()
}

fn choosing_flags(differences: Differences) -> String {
    let flags = [
        differences.release.then_some("--release"),
        differences.machine.then_some("--machine"),
        differences.timestamp.then_some("--timestamp"),
        Some("--in"),
    ];
    flags.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl MissingBuild {
    /// What the report says of it.
    pub(super) fn traits(&self) -> String {
        let Self { wanted, machine, .. } = self;
        let traits = [
            wanted.timestamp.map(|timestamp| format!("timestamp {timestamp:#010x}")),
            wanted.debug_id.as_ref().map(|id| format!("id {id}")),
            wanted.version.as_ref().map(|version| format!("version {version}")),
            wanted.image_size.map(|size| format!("size {size:#x}")),
            wanted.is_64_bit.map(|is_64_bit| if is_64_bit { "64-bit" } else { "32-bit" }.to_owned()),
            machine.map(|machine| machine.to_string()),
        ];
        traits.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Display for MissingBuild {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { wanted, searched, one_is_unidentified, .. } = self;
        let traits = self.traits();
        let module = wanted.name.as_deref().unwrap_or("the module");
        let fix = if *one_is_unidentified {
            "one was archived without its binary and so cannot be compared: archive the binary too"
        } else {
            "archive that build, or name its files with --in"
        };
        write!(
            f,
            "this build of {module} ({traits}) is not in {searched}, and another build would give a wrong answer; {fix}"
        )
    }
}

impl Display for Searched {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store(root) => write!(f, "the store {}", root.display()),
            Self::GivenFiles => f.write_str("the files given with --in"),
            Self::Server => f.write_str("the store"),
        }
    }
}

impl Display for NoAddress {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NullCall(address) => write!(
                f,
                "the program ran on at {address}, as after a call through a null pointer; the first caller is the place to look"
            ),
            Self::StackHash => f.write_str(
                "Windows could not tell which module faulted, and gives only a hash of the stack; ask for a minidump",
            ),
            Self::UnknownModule(address) => write!(
                f,
                "the faulting module is \"unknown\": {address} is an absolute address outside every module, \
                 as after a call through a bad pointer or into an unloaded DLL; \
                 ask for a minidump, whose stack shows the caller"
            ),
            Self::OutsideModules(address) => {
                write!(f, "{address} lies in no module: it is a wild jump or generated code; look at its caller")
            }
        }
    }
}

impl Display for Assumption {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reading(assumption) => assumption.fmt(f),
            Self::PreferredBase { module, base } => {
                write!(f, "{module} is taken to have loaded at its preferred base {base}")
            }
            Self::DirtyTree { module } => write!(
                f,
                "{module} was built in a dirty tree, with changes that were not committed, so the commit may have other lines"
            ),
            Self::SourceNotAtCommit { commit } => write!(
                f,
                "the source is today's, since no --source folder is a git checkout with commit {commit}; `git fetch` may bring it"
            ),
            Self::GivenSymbolsFit => {
                f.write_str("these symbols do not say which build they are of, and are taken to be of the report's")
            }
            Self::OnlyBuild { module } => write!(
                f,
                "nothing identifies the build, so it is taken to be the only one of {module} in the store that fits"
            ),
            Self::Chosen { module } => write!(f, "this build of {module} was chosen by hand; the report does not prove it"),
            Self::Renamed { reported, module } => {
                write!(f, "{reported} is taken to be {module} under another name, as it has the same timestamp")
            }
            Self::CountedFromExport(name) => {
                write!(f, "the offset is counted from the export {name}, as a debugger without symbols does")
            }
            Self::PastEndOfFunction(name) => write!(
                f,
                "the offset runs past the end of {name}; the report is taken to be of this build, made with fewer symbols"
            ),
            Self::PcIsAddress { as_file_offset } => {
                f.write_str("the pc is taken as an address, but Android before 11 gives an offset in the file")?;
                match as_file_offset {
                    Some(rva) => write!(f, ", which would mean +{rva}; paste the build fingerprint too"),
                    None => Ok(()),
                }
            }
            Self::PcIsOffset => f.write_str("the pc is taken as an offset, as Android before 11 gives it"),
            Self::FunctionEndUnknown => {
                f.write_str("the symbols do not say where this function ends, so it is taken to reach to the next one")
            }
            Self::PartlyFetched { module, failure } => write!(f, "a file of {module} is missing, because {failure}"),
            Self::ScannedPast { module, has_servers: false } => write!(
                f,
                "{module} would spare the scan: name a server that has it in the setting `symbol-servers` \
                 (`debuginfod-servers` for Linux), or store it with `archive --third-party`"
            ),
            Self::ScannedPast { module, has_servers: true } => write!(
                f,
                "{module} would spare the scan, but none of `symbol-servers` and `debuginfod-servers` gave it; \
                 store the file from that machine with `archive --third-party`"
            ),
            Self::NamedByExport => f.write_str(
                "the module has no symbols, so the code may be in an unexported function that follows this export",
            ),
            Self::FunctionsMayBeMissing { has_binary: true } => f.write_str(
                "these symbols leave some functions out, and the binary shows where most of them start, but not all; \
                 the build's PDB or a whole map would settle the name",
            ),
            Self::FunctionsMayBeMissing { has_binary: false } => f.write_str(
                "these symbols leave some functions out, so the code may be in an unlisted one that follows this; \
                 the larger the offset, the likelier that is; archive the build with its binary or its PDB to settle it",
            ),
            Self::DwarfFilesMissing => f.write_str(
                "a .dwo, .dwp or dwz file of this build was not found, so the line may be that of an inlined function \
                 that is not named here; archive the build again with that file",
            ),
            Self::GeneratedCode => f.write_str("the compiler generated this code, and gave it no line"),
            Self::LineFromListing => f.write_str("the line comes from a listing, which is taken to be of this build"),
            Self::ListingsDisagree => {
                f.write_str("the listings disagree with this build or with each other here, so no instruction is shown")
            }
            Self::FoundByScan => {
                f.write_str("found by scanning the stack, so it may be left over from an earlier call")
            }
            Self::RestsOnScan => f.write_str("it rests on a frame that was found by scanning the stack"),
            Self::StackMissing => f.write_str("the dump lacks this thread's stack, so its callers are unknown"),
        }
    }
}

impl Display for Unnamed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function { after: Some(name) } => write!(f, "an unnamed function after {name}"),
            Self::Function { after: None } => f.write_str("an unnamed function"),
            Self::InlinedCall => f.write_str("an unnamed inlined function"),
        }
    }
}

impl Display for ReadingAssumption {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TopIsFault => {
                "the top frame is taken for the fault; if it is a signal handler's, the fault is the first frame \
                 below the handler, and may be a line later than shown"
            }
            Self::InstructionComesFirst => {
                "the first of the message's two addresses is taken as the instruction and the second as the data, \
                 as Windows orders them"
            }
            Self::SignalHandlerLeftOut => {
                "the frames above this one are taken to be the signal handler's, and are left out"
            }
            Self::UnloadedModule => "the module had been unloaded from this address before the crash",
        })
    }
}

impl Display for Proof {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ModuleList => "module list",
            Self::Release => "release",
            Self::Name => "name",
            Self::DebugId => "debug id",
            Self::Timestamp => "timestamp",
            Self::Size => "size",
            Self::Version => "version",
        })
    }
}

impl Display for Trust {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Context => "context",
            Self::UnwindData => "unwind-data",
            Self::FramePointer => "frame-pointer",
            Self::Scan => "scan",
        })
    }
}

impl Display for AnswerStatus {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Resolved => "resolved",
            Self::Ambiguous => "ambiguous",
            Self::Unresolved => "unresolved",
        })
    }
}

impl Display for FunctionOffset {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:#x}", if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs())
    }
}
