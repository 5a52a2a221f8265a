//! Why an input is no module.

use std::fmt::{Display, Formatter, Result};
use std::path::Path;

use crate::module::{MismatchedFile, ModuleError, PassedOver};

impl Display for ModuleError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        const UNKNOWN: &str = "not a Windows or ELF binary, a linker map, a PDB or a Breakpad file";
        match self {
            Self::Empty => f.write_str("the file is empty; link or copy it again"),
            Self::UnknownFormat => write!(f, "{UNKNOWN}; name a file that the linker wrote"),
            Self::GitLfsPointer => f.write_str("it is a Git LFS pointer, and not the file itself; run `git lfs pull`"),
            Self::Compressed => f.write_str(
                "it is compressed, and only a PDB in a cabinet is read that way; unpack it with `expand -r` or cabextract",
            ),
            Self::ElfNotLinked => {
                f.write_str("not an executable or a shared library: it is an object file or a core dump")
            }
            Self::CompilerPdb => f.write_str(
                "not a linker's PDB: a compiler wrote it, and it describes no binary; name the PDB beside the binary",
            ),
            Self::NotRegularFile => f.write_str("not a regular file or a folder; save it to a file first"),
            Self::NoFileMatches => f.write_str("no file matches this pattern; check the path"),
            Self::NothingLinkedHere => {
                f.write_str("there is no binary, map or PDB here; name the folder that the linker writes to")
            }
            Self::OnlyInPackage(package) => write!(
                f,
                "there is no binary, map or PDB here, and a package is read only if it is named; name {}",
                package.display()
            ),
            Self::CannotUnpack(cause) => {
                write!(f, "cannot unpack it: {cause}; make room in the folder for temporary files")
            }
            Self::PdbChanged => f.write_str("it changed while it was being read"),
            Self::NoThreads(cause) => write!(f, "cannot start threads ({cause}); try a smaller --jobs"),
            Self::CannotEncode(cause) => f.write_str(cause),
        }
    }
}

impl Display for PassedOver {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::BrokenLink(path) => {
                write!(f, "{}: passed over, because this link leads nowhere or into a loop", path.display())
            }
            Self::Unfinished(path) => write!(
                f,
                "{}: passed over, because postlink has not finished it; unless one is running, delete it before you ship",
                path.display()
            ),
            Self::GitLfsPointer(path) => {
                write!(f, "{}: passed over, because it is a Git LFS pointer; run `git lfs pull`", path.display())
            }
            Self::NotPe { first, more } => {
                write_files(f, first, *more)?;
                f.write_str(": passed over, because it is a DOS or 16-bit program, or data that starts like one")
            }
            Self::LinkInPackage { first, more } => {
                write_files(f, first, *more)?;
                f.write_str(": passed over, because links in a package are not followed")
            }
            Self::NestedPackage { first, more } => {
                write_files(f, first, *more)?;
                f.write_str(": passed over, because a package in a package is not opened; unpack it and name it")
            }
            Self::WithoutBinary { first, more } => {
                write_files(f, first, *more)?;
                f.write_str(": passed over, because no binary here goes with it; name it to use it on its own")
            }
        }
    }
}

fn write_files(f: &mut Formatter<'_>, first: &Path, more: usize) -> Result {
    write!(f, "{}", first.display())?;
    if more > 0 {
        write!(f, " (and {more} more)")?;
    }
    Ok(())
}

impl Display for MismatchedFile {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} is of another build: {}", self.path.display(), self.why)
    }
}
