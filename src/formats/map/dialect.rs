//! Tells which linker wrote a map, from its first rows.

use serde::{Deserialize, Serialize};

use super::{MapFacts, delphi};
use crate::model::address::{Rva, Va};
use crate::model::error::{Cause, ErrorKind};

/// A GNU map starts with one of these, depending on what the link had to tell.
const GNU_HEADINGS: [&str; 8] = [
    "archive member included",
    "as-needed library included",
    "allocating common symbols",
    "merging program properties",
    "discarded input sections",
    "there are no discarded input sections",
    "memory configuration",
    "linker script and memory map",
];

/// Names of libraries and sections that only a link for Windows has.
const WINDOWS_TRACES: [&str; 7] = ["mingw", "cygwin", "msys", ".dll", ".drectve", ".rdata", ".xdata"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Dialect {
    /// link.exe and lld-link.
    Microsoft,
    Gnu,
    /// Delphi and C++Builder.
    Delphi,
}

/// A place where a map says that a piece of code starts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CodeStart {
    pub rva: Rva,
    /// It may lie inside a function.
    pub may_be_label: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum DialectError {
    #[error("this GNU ld map is for {format}, and only those of Windows programs are read; name the binary instead")]
    GnuTarget { format: String },
    #[error(
        "this GNU ld map has no \"Linker script and memory map\"; link again with LC_ALL=C, or copy the whole file"
    )]
    NoMemoryMap,
    #[error("this Delphi or C++Builder map lists no symbols; set Linking > Map file to Detailed, and link again")]
    OnlySegments,
}

impl Cause for DialectError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}

impl Dialect {
    /// What is neither of the others goes to Microsoft's reader, which says what it lacks.
    pub(super) fn of(head: &str) -> Self {
        let head = head.to_ascii_lowercase();
        if head.contains("preferred load address is") {
            return Self::Microsoft;
        }
        let rows: Vec<&str> = head.split(['\r', '\n']).map(str::trim).filter(|row| !row.is_empty()).collect();
        let starts_delphi_table = |two: &[&str]| {
            two[0].split_whitespace().eq(["start", "length", "name", "class"])
                && delphi::place(two[1].as_bytes()).is_some()
        };
        // A title may stand above the table. Microsoft's has the module's name and its timestamp there.
        if !head.contains("timestamp is") && rows.windows(2).take(3).any(starts_delphi_table) {
            return Self::Delphi;
        }
        if rows.iter().any(|row| GNU_HEADINGS.iter().any(|heading| row.starts_with(heading))) {
            return Self::Gnu;
        }
        Self::Microsoft
    }
}

/// Whether this starts a GNU map that is probably of a Windows program.
pub(super) fn is_gnu_map_for_windows(head: &str) -> bool {
    Dialect::of(head) == Dialect::Gnu && WINDOWS_TRACES.iter().any(|trace| head.contains(trace))
}

impl MapFacts {
    /// The facts of a map that tells nothing but these.
    pub(super) fn of_dialect(dialect: Dialect, base: Va, hash: &xxhash_rust::xxh3::Xxh3) -> Self {
        Self {
            dialect,
            name: String::new(),
            timestamp: None,
            base,
            sections: Vec::new(),
            last_code_symbol: None,
            code_starts: Vec::new(),
            entry: None,
            extension: None,
            x86: false,
            incremental: false,
            has_exports_table: false,
            objects: Vec::new(),
            hash: format!("{:016x}", hash.digest()),
            file_hash: None,
        }
    }
}
