//! Why an input gives no module.

use std::path::PathBuf;

use crate::model::error::{Cause, ErrorKind};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ModuleError {
    Empty,
    UnknownFormat,
    /// The few lines of text that Git LFS leaves in place of a file that was not pulled.
    GitLfsPointer,
    /// Packed by `makecab` or `compress`, and not a PDB in a cabinet, which is read.
    Compressed,
    /// An ELF file that is an object file or a core dump.
    ElfNotLinked,
    /// A PDB such as `vc140.pdb`, which holds only types.
    CompilerPdb,
    /// A pipe or a device.
    NotRegularFile,
    NoFileMatches,
    NothingLinkedHere,
    /// A folder has nothing linked, but has this package.
    OnlyInPackage(PathBuf),
    /// The system's reason why there is no temporary file to unpack a package into.
    CannotUnpack(String),
    /// The PDB was a linker's when it was found, and is none now.
    PdbChanged,
    /// Our own description of the build cannot be turned into JSON.
    CannotEncode(String),
    /// The system's reason why no thread can be started.
    NoThreads(String),
}

impl Cause for ModuleError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Empty => ErrorKind::Damaged,
            Self::UnknownFormat
            | Self::GitLfsPointer
            | Self::Compressed
            | Self::ElfNotLinked
            | Self::CompilerPdb
            | Self::NotRegularFile => ErrorKind::Unsupported,
            Self::NoFileMatches | Self::NothingLinkedHere | Self::OnlyInPackage(_) => ErrorKind::NotFound,
            Self::CannotUnpack(_) => ErrorKind::Unwritable,
            Self::PdbChanged => ErrorKind::Changed,
            Self::CannotEncode(_) | Self::NoThreads(_) => ErrorKind::Internal,
        }
    }
}

/// Files that were left out, which is worth a note but is no error.
#[derive(Clone, Debug)]
pub(crate) enum PassedOver {
    /// A symbolic link that leads nowhere, or into a loop.
    BrokenLink(PathBuf),
    /// A temporary file of postlink's, which must not ship.
    Unfinished(PathBuf),
    /// A Git LFS pointer that is named like a library or a symbol file, and that no binary asked for.
    GitLfsPointer(PathBuf),
    /// Files that start like a Windows binary and are in another format, such as DOS programs.
    NotPe { first: PathBuf, more: usize },
    /// Symbolic links in a package.
    LinkInPackage { first: PathBuf, more: usize },
    /// Packages in a package.
    NestedPackage { first: PathBuf, more: usize },
    /// Maps, PDBs and debug files that lie among binaries, and belong to none of them.
    WithoutBinary { first: PathBuf, more: usize },
}
