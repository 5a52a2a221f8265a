//! Reasons, assumptions and errors for the server's page, whose reader has no command line.
//!
//! They name no flag, command or setting, and no path or address of the server's. The matches list
//! every variant, so a new one has to be put among those that are fit to show or given words here.

use crate::formats::zip::ZipError;
use crate::model::error::{Error, ErrorKind, shown_path};
use crate::model::identity::Platform;
use crate::resolve::{Assumption, ResolveError, UnknownBase, Unresolved};

pub(crate) fn reason(why: &Unresolved) -> String {
    use Unresolved::*;
    match why {
        BelowLoadBase { address, base } => format!("{address} lies below the load base {base}, so that base is wrong"),
        NoSymbols { module: Some(module), .. } => {
            format!("the store has no symbols for {module}; if it is your team's, ask for that build to be archived")
        }
        NoSymbols { module: None, .. } => "the store has no symbols yet".to_owned(),
        MaybeRenamed { module, others } => format!(
            "the store has no symbols for {module}, but its timestamp is that of {}; \
             it may be that file under another name, or just linked in the same second",
            others.join(" and of ")
        ),
        BuildNotArchived(missing) => format!(
            "this build of {} ({}) is not in the store, and another build would give a wrong answer; {}",
            missing.wanted.name.as_deref().unwrap_or("the module"),
            missing.traits(),
            if missing.one_is_unidentified {
                "one was archived without its binary and so cannot be compared: ask for the binary to be archived too"
            } else {
                "ask for that build to be archived"
            }
        ),
        NotFetched { module, .. } => format!("{module} is missing, because a symbol server failed; try again later"),
        NotInRelease { module, release } => format!(
            "no such build of {} was archived as release {release}; the page Releases has the labels",
            module.as_deref().unwrap_or("any module")
        ),
        NeedsLoadBase { module, why, platform } => format!(
            "{module} {}, and an absolute address means nothing without it; give the base, or paste {} too",
            match why {
                UnknownBase::Aslr => "uses ASLR, so it loads at a random base",
                UnknownBase::OnlyPdb => "is known only by its PDB, which gives no base",
            },
            match platform {
                Platform::Linux => "the process's memory map",
                Platform::Windows => "the report's list of modules",
            }
        ),
        Relocated(moved) => format!(
            "the log says that the loader moved {} because it collided with {}, \
             so addresses in it cannot be read without the base that it was moved to",
            moved.module, moved.collided_with
        ),
        TooSmallForAddress { address, .. } => {
            format!("{address} is too small for an address, but it may be an offset in the module")
        }
        OutsideModule { address, module, .. } => {
            format!("{address} lies outside {module} at its preferred base, so the loader must have moved it")
        }
        InNoModule { address, .. } => format!(
            "{address} lies in no known module: it is in a system or other DLL, in one that the loader moved, \
             or it is a wild jump; a minidump would tell"
        ),
        NoModuleLargeEnough { .. } => "no module in the store is large enough for this place".to_owned(),
        NoSuchFunction { module, function } => {
            format!("{module} has no function {function}; the page Functions finds its names")
        }
        NeedsExports { module, function } => format!(
            "this offset runs past the end of {function}, so it counts from an export of {module}, \
             which these symbols do not list; ask for the build to be archived with its binary"
        ),
        SeveralReadings => "the text does not show how its number is meant, and more than one reading fits".to_owned(),
        SeveralModules => "more than one module could hold this address".to_owned(),
        SeveralBases { module } => format!("this build of {module} was archived at more than one base"),
        SeveralBuilds { module, count, .. } => format!("{count} builds of {module} fit, and nothing says which"),
        CannotRead(error) => store_error(error).to_owned(),
        NoAddress(_)
        | NotMapped { .. }
        | SystemModule { .. }
        | NotInSection { .. }
        | UnknownMapping { .. }
        | DoesNotFitLayout { .. }
        | SeveralFunctions { .. }
        | SeveralStarts { .. }
        | PastNextExport { .. }
        | OldTombstone
        | OtherLayout { .. }
        | BeyondEnd { .. }
        | InUnnamedFunction { .. }
        | NotExported { .. }
        | BetweenFunctions { .. }
        | InData { .. }
        | InNoSection { .. } => why.to_string(),
    }
}

fn store_error(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::Damaged => "a file of this module is damaged in the store; tell whoever runs this server",
        ErrorKind::Unsupported => "a newer postlink archived this module; tell whoever runs this server",
        _ => "this module's symbols cannot be read now; try again, or tell whoever runs this server",
    }
}

pub(crate) fn assumption(assumed: &Assumption) -> String {
    use Assumption::*;
    match assumed {
        SourceNotAtCommit { commit } => format!("the source is today's, since this server lacks commit {commit}"),
        PartlyFetched { module, .. } => format!("a file of {module} is missing, because a symbol server failed"),
        ScannedPast { module, .. } => format!("the stack was scanned, because this server does not have {module}"),
        Reading(_)
        | PreferredBase { .. }
        | DirtyTree { .. }
        | GivenSymbolsFit
        | OnlyBuild { .. }
        | Chosen { .. }
        | Renamed { .. }
        | CountedFromExport(_)
        | PastEndOfFunction(_)
        | PcIsAddress { .. }
        | PcIsOffset
        | FunctionEndUnknown
        | NamedByExport
        | FunctionsMayBeMissing { .. }
        | DwarfFilesMissing
        | GeneratedCode
        | LineFromListing
        | ListingsDisagree
        | FoundByScan
        | RestsOnScan
        | StackMissing => assumed.to_string(),
    }
}

fn resolve_error(error: &ResolveError) -> String {
    use ResolveError::*;
    match error {
        NotAReport => "this is a binary or a symbol file, and no crash report".to_owned(),
        NotText => "this is not a text, a dump or a zip; unpack another kind of archive, or retype a picture's message"
            .to_owned(),
        PackedTooDeep => "it is packed too many times over; unpack it, and send the reports themselves".to_owned(),
        NoSymbolFiles { .. } | SourceIsNoFolder => "the server lacks a file or folder; tell whoever runs it".to_owned(),
        EmptyPattern => "give a name or a part of one".to_owned(),
        NoBuild(why) => reason(why),
        NeitherFileNorAddress | NoAddressFound | DamagedDump(_) | DumpLacksRegisters => error.to_string(),
    }
}

/// Of a text or a file that a person sent. The error's path is the name that they gave it.
pub(crate) fn input_error(error: &Error) -> String {
    let cause = match (error.cause::<ResolveError>(), error.cause::<ZipError>(), error.kind()) {
        (Some(cause), ..) => &resolve_error(cause),
        (_, Some(ZipError::Encrypted { .. }), _) => "it has a password; unpack it, and send the reports themselves",
        (.., ErrorKind::Damaged) => "it is damaged or cut short; ask for it again",
        (.., ErrorKind::TooLarge) => "it is too large, or unpacks to too much; send the reports in it a few at a time",
        (_, Some(_), ErrorKind::Unsupported) => "this kind of zip is not read; unpack it, and send the reports in it",
        (.., ErrorKind::Unsupported) => "this kind of dump is not read; paste a debugger's stack of it instead",
        _ => "the server could not read it; try again, or tell whoever runs this server",
    };
    match error.path() {
        Some(path) => format!("{}: {cause}", shown_path(path)),
        None => cause.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fmt::Debug;
    use std::path::Path;

    use super::*;
    use crate::files::FileError;
    use crate::formats::crash::{self, ModuleQuery, ReadingAssumption, Relocation};
    use crate::model::address::{Rva, Va};
    use crate::resolve::{Differences, MissingBuild, Searched, Unnamed};

    const SECRET: &str = "/srv/secret";

    fn assert_fit(text: &str) {
        for unfit in ["--", "`", "postlink resolve", "name the folder", SECRET] {
            assert!(!text.contains(unfit), "{text}");
        }
    }

    /// Holds the samples against the enum's declaration, so that none is forgotten.
    fn assert_every_variant(samples: &[impl Debug], source: &str, name: &str) {
        let word = |text: &str| text.chars().take_while(char::is_ascii_alphanumeric).collect::<String>();
        let lines = source.lines().skip_while(|line| !line.contains(&format!("enum {name} {{")));
        let variants = lines.take_while(|line| *line != "}").filter_map(|line| line.strip_prefix("    ").map(word));
        let declared: BTreeSet<_> = variants.filter(|variant| !variant.is_empty()).collect();
        assert_eq!(samples.iter().map(|sample| word(&format!("{sample:?}"))).collect::<BTreeSet<_>>(), declared);
    }

    fn failure() -> Error {
        Error::in_file(Path::new(SECRET), FileError::NotFound)
    }

    fn name() -> String {
        "name".to_owned()
    }

    #[test]
    fn no_reason_names_a_flag_or_a_path() {
        use Unresolved::*;
        let (address, rva, searched) = (Va(1), Rva(1), || Searched::Store(SECRET.into()));
        let missing = |one_is_unidentified| {
            let wanted = ModuleQuery::named("a.dll");
            BuildNotArchived(Box::new(MissingBuild {
                wanted,
                machine: None,
                searched: searched(),
                one_is_unidentified,
            }))
        };
        let differences = Differences { release: true, machine: true, timestamp: true };
        let samples = [
            NoAddress(crash::NoAddress::NullCall(address)),
            NoAddress(crash::NoAddress::StackHash),
            NoAddress(crash::NoAddress::UnknownModule(address)),
            NoAddress(crash::NoAddress::OutsideModules(address)),
            BelowLoadBase { address, base: address },
            NotMapped { address },
            SystemModule { module: name() },
            NoSymbols { module: None, searched: searched() },
            NoSymbols { module: Some(name()), searched: searched() },
            MaybeRenamed { module: name(), others: vec![name()] },
            missing(true),
            missing(false),
            NotFetched { module: name(), failure: failure(), kind: crate::resolve::ReasonKind::NotArchived },
            NotInRelease { module: None, release: name() },
            NeedsLoadBase { module: name(), why: UnknownBase::Aslr, platform: Platform::Linux },
            NeedsLoadBase { module: name(), why: UnknownBase::OnlyPdb, platform: Platform::Windows },
            Relocated(Relocation { module: name(), collided_with: name() }),
            TooSmallForAddress { address, preferred: None },
            OutsideModule { address, module: name(), preferred: None },
            InNoModule { address, preferred: None },
            NoModuleLargeEnough { searched: searched() },
            NotInSection { module: name(), section: 1 },
            UnknownMapping { module: name() },
            DoesNotFitLayout { module: name() },
            NoSuchFunction { module: name(), function: name() },
            SeveralFunctions { module: name(), function: name(), count: 2 },
            SeveralStarts { module: name(), function: name() },
            PastNextExport { module: name(), function: name() },
            NeedsExports { module: name(), function: name() },
            OldTombstone,
            SeveralReadings,
            OtherLayout { module: name(), function: name() },
            SeveralModules,
            SeveralBases { module: name() },
            SeveralBuilds { module: name(), count: 2, differences },
            BeyondEnd { rva, module: name() },
            InUnnamedFunction { rva, function: Unnamed::InlinedCall },
            NotExported { rva, module: name() },
            BetweenFunctions { rva, section: name() },
            InData { rva, section: name() },
            InNoSection { rva, module: name() },
            CannotRead(failure()),
        ];
        assert_every_variant(&samples, include_str!("../../resolve/reason.rs"), "Unresolved");
        samples.iter().for_each(|sample| assert_fit(&reason(sample)));
    }

    #[test]
    fn no_assumption_names_a_flag_or_a_path() {
        use Assumption::*;
        let samples = [
            Reading(ReadingAssumption::TopIsFault),
            Reading(ReadingAssumption::InstructionComesFirst),
            Reading(ReadingAssumption::SignalHandlerLeftOut),
            Reading(ReadingAssumption::UnloadedModule),
            PreferredBase { module: name(), base: Va(1) },
            DirtyTree { module: name() },
            SourceNotAtCommit { commit: name() },
            GivenSymbolsFit,
            OnlyBuild { module: name() },
            Chosen { module: name() },
            Renamed { reported: name(), module: name() },
            CountedFromExport(name()),
            PastEndOfFunction(name()),
            PcIsAddress { as_file_offset: Some(Rva(1)) },
            PcIsOffset,
            FunctionEndUnknown,
            PartlyFetched { module: name(), failure: failure().to_string() },
            ScannedPast { module: name(), has_servers: true },
            NamedByExport,
            FunctionsMayBeMissing { has_binary: true },
            FunctionsMayBeMissing { has_binary: false },
            DwarfFilesMissing,
            GeneratedCode,
            LineFromListing,
            ListingsDisagree,
            FoundByScan,
            RestsOnScan,
            StackMissing,
        ];
        assert_every_variant(&samples, include_str!("../../resolve/reason.rs"), "Assumption");
        samples.iter().for_each(|sample| assert_fit(&assumption(sample)));
    }

    #[test]
    fn no_input_error_names_a_flag_or_a_path() {
        use ResolveError::*;
        let samples = [
            NotAReport,
            NotText,
            PackedTooDeep,
            NeitherFileNorAddress,
            NoAddressFound,
            DamagedDump(minidump::Error::MissingHeader),
            DumpLacksRegisters,
            NoSymbolFiles { mismatch: Some((SECRET.into(), name())) },
            SourceIsNoFolder,
            EmptyPattern,
            NoBuild(Unresolved::CannotRead(failure())),
        ];
        assert_every_variant(&samples, include_str!("../../resolve/error.rs"), "ResolveError");
        let others: [Error; 4] = [
            ZipError::Encrypted { name: name() }.into(),
            ZipError::OtherMethod { name: name() }.into(),
            ZipError::TooManyEntries.into(),
            FileError::CannotRead(std::io::Error::other(SECRET)).into(),
        ];
        for error in samples.map(Error::from).into_iter().chain(others) {
            let text = input_error(&Error::in_file(Path::new("sent.zip"), error));
            assert!(text.starts_with("sent.zip: "), "{text}");
            assert_fit(&text);
        }
    }
}
