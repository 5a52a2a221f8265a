//! One build's symbols in one immutable file, searched in place. docs/formats.md has the layout.
//!
//! A *row* gives a run of code its line and its *scope*, which is a function or a call inlined into
//! another scope. A scope's *origin* is its function's name and source file.

mod build_info;
mod complete;
mod container;
mod delta;
mod dictionary;
mod error;
mod exports;
mod meta;
mod open;
mod prefix_code;
mod read;
mod salt;
mod series;
mod table;
mod tables;
mod text;
mod write;

pub use build_info::BuildInfo;
pub(crate) use meta::{Meta, READERS_REVISION, Source};
pub use read::{Database, Frame, Frames};
pub(crate) use read::{RawFrame, StoredName};
pub(crate) use write::{PackedSymbols, PackedUnwind, write};

/// What a row's or a call's line column holds. Larger codes count from the origin's first line.
mod line_code {
    /// The address belongs to no function.
    pub const GAP: u32 = 0;
    /// The code has no line.
    pub const NONE: u32 = 1;
    /// The compiler marked the code as hidden.
    pub const HIDDEN: u32 = 2;
    /// The origin's first line.
    pub const FIRST: u32 = 3;
}
