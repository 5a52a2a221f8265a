//! The largest inputs that are accepted. Each is far above real use; docs/limits.md lists them.

use crate::model::error::{Cause, ErrorKind};

/// A binary or a map.
pub(crate) const FILE_BYTES: u64 = 4 << 30;
/// A PDB or an ELF file with debug information.
pub(crate) const DEBUG_FILE_BYTES: u64 = 64 << 30;
/// A crash report, listing, settings, project or response file.
pub(crate) const TEXT_BYTES: u64 = 256 << 20;
/// A base file.
pub(crate) const BASE_FILE_BYTES: u64 = 16 << 20;
pub(crate) const BASE_FILE_LINES: usize = 1_000_000;
/// A package, and all that it unpacks to.
pub(crate) const PACKAGE_BYTES: u64 = 16 << 30;
/// The files and folders in a zip file.
pub(crate) const ZIP_ENTRIES: usize = 100_000;
/// How many times its own size a zip file may unpack to, once that is more than `ZIP_BYTES_AT_ANY_RATIO`.
pub(crate) const ZIP_RATIO: u64 = 100;
pub(crate) const ZIP_BYTES_AT_ANY_RATIO: u64 = 256 << 20;
/// Zipped or gzipped reports inside each other.
pub(crate) const PACKED_DEPTH: usize = 3;
/// One row of a map.
pub(crate) const LINE_BYTES: usize = 1 << 20;
/// One symbol name or source path.
pub(crate) const NAME_BYTES: usize = 1 << 20;
/// One setting of a project, once its variables are expanded.
pub(crate) const PROJECT_VALUE_BYTES: usize = 64 << 10;
/// All the property sheets and expanded settings of one project.
pub(crate) const PROJECT_EXPANDED_BYTES: usize = 64 << 20;
/// Property sheets that import each other.
pub(crate) const IMPORT_DEPTH: usize = 64;
/// Inlined calls inside each other.
pub(crate) const INLINE_DEPTH: usize = 1024;

/// A limit that a file's symbols go past, whatever its format.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LimitError {
    #[error("it holds a name longer than the limit of {NAME_BYTES} bytes")]
    NameLength,
    #[error("its names add up to more than the limit of 4 GiB")]
    TotalNameLength,
    #[error("its calls are inlined deeper than the limit of {INLINE_DEPTH}")]
    InlineDepth,
}

impl Cause for LimitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::TooLarge
    }
}
