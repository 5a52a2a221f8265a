//! Why a DLL stays where it is, and what is wrong with a plan.

use std::fmt::{Display, Formatter, Result};

use crate::bases::{BasesError, CEILING, NoSlot, NotMoved, SlotHeldBy, StayReason};
use crate::formats::pe::Immovable;

super::serialize_as_text!(NotMoved, StayReason);

impl Display for Immovable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
Self::Exe => "it is an EXE, which loads first and always gets its base; rebase the DLLs instead",
Self::Driver => "it is a driver, and the kernel chooses where drivers go; leave it out",
Self::Managed => "it is a .NET assembly, which the runtime places itself; leave it out",
Self::Signed => "moving it would break its signature; rebase before signing, or list it under `third-party` in postlink.toml",
Self::StrongNamed => "moving it would break its strong-name signature; delay-sign it, rebase, then run `sn -R`",
Self::Fixed => "its relocations were stripped; link with /FIXED:NO, or with /BASE at its planned base",
Self::NoRelocations => "it has code but no relocations, so nothing shows that moving it is safe; link with /BASE at its planned base",
Self::Hybrid => "it is an ARM64X, ARM64EC or CHPE image, whose second view has fixups of its own; link with /BASE at its planned base",
Self::UnknownMachine => "its machine type is not x86, x64, ARM or ARM64; link with /BASE at its planned base",
})
    }
}

impl Display for NoSlot {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NotInBaseFile => f.write_str(
                "it has no slot in the base file, and --locked forbids taking one; \
                 run `postlink bases --write` on the whole product, and commit the file",
            ),
            Self::Outgrown { image_size, slot_size, line, held_by } => {
                let fix = match held_by {
                    SlotHeldBy::PinnedEntry => "the entry is pinned, so enlarge or delete it by hand",
                    SlotHeldBy::ImmovableDll => "rebase it before it is signed",
                    SlotHeldBy::LockedBaseFile => "run `postlink bases --write`, and commit the base file",
                };
                write!(
                    f,
                    "it needs {image_size:#x} bytes, and has outgrown its slot of {slot_size:#x} \
                     on line {line} of the base file; {fix}"
                )
            }
        }
    }
}

impl Display for NotMoved {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::DebugBuild => f.write_str("a debug build is not held to the base file"),
            Self::ThirdParty => f.write_str("it is listed under `third-party` in the settings"),
            Self::Elf => f.write_str("it is an ELF file, which has no base to plan; leave it out"),
            Self::SymbolsOnly => f.write_str("it is a map or PDB, not a DLL; name the DLL"),
            Self::Immovable(why) => why.fmt(f),
            Self::NeedsRelink { why, planned_base } => write!(f, "{why}, {planned_base}"),
            Self::NoSlot(why) => why.fmt(f),
            Self::BoundTo { importer } => write!(
                f,
                "the imports of {} are bound to it, and the loader would trust the stale addresses; \
                 rebase first, then bind",
                importer.display()
            ),
            Self::Relocations(error) => error.fmt(f),
            Self::ReadOnly => {
                f.write_str("it is read-only; make it writable, or list it under `third-party` in postlink.toml")
            }
        }
    }
}

impl Display for StayReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::ThirdParty => f.write_str("third party"),
            Self::Exe => f.write_str("an EXE"),
            Self::Refused(why) => why.fmt(f),
        }
    }
}

impl Display for BasesError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::SchemeNotAligned => {
                f.write_str("`start` and `bucket-size` under [bases] must be non-zero multiples of 0x10000")
            }
            Self::SchemeTooHigh { start, bucket_size } => write!(
                f,
                "nine buckets of {bucket_size:#x} from {start:#x} reach past {CEILING:#x}, which is Windows'; \
                 lower `start` or `bucket-size` under [bases]"
            ),
            Self::HeadroomTooLarge => f.write_str("`headroom` under [bases] is a percentage of at most 1000"),
            Self::NoRoom { name, size, machine } => write!(
                f,
                "there is no room for {name} ({size:#x} bytes) among the {machine} DLLs, so nothing was changed; \
                 lower `headroom` under [bases], delete entries of DLLs that are gone, \
                 or give separate programs separate base files"
            ),
            Self::SlotsOverlap { lines: [first_line, second_line], keys: [first_key, second_key] } => write!(
                f,
                "lines {first_line} and {second_line}: the slots of {first_key} and {second_key} overlap, \
                 as after a merge; delete one of the lines, and postlink will give that DLL a free slot"
            ),
            Self::BaseFileReadOnly => f.write_str(
                "it is read-only and needs a change, so no DLL was moved; make it writable, or check it out",
            ),
            Self::CannotLockBaseFile { error, was_there } => {
                let fix = if *was_there {
                    "another user's postlink may have left it; unless one is running, delete it"
                } else {
                    "make the folder writable, or give --locked"
                };
                write!(f, "cannot lock the base file with this file, so no DLL was moved: {error}; {fix}")
            }
            Self::CannotWriteBaseFile(error) => write!(f, "cannot write it, so no DLL was moved: {error}"),
            Self::OneBaseForMany { modules } => write!(
                f,
                "--base is for one DLL, and there are {modules} modules; name one, or leave --base out to use the plan"
            ),
            Self::BaseNotAligned(base) => write!(f, "--base {base} is not a non-zero multiple of 0x10000"),
            Self::CannotWriteDll { error, is_in_use } => {
                let fix = if *is_in_use { "; close the program that has it loaded or open" } else { "" };
                write!(f, "left unchanged, because it cannot be written: {error}{fix}")
            }
        }
    }
}
