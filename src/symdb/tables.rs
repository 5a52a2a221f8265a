//! What a complete database and a delta both offer, and the walk from a row to its frames.
//!
//! `None` means damage wherever nothing else is said.

use super::error::Inconsistent;
use super::series::Row;
use super::{RawFrame, StoredName, exports, line_code};
use crate::model::address::Rva;
use crate::model::limits;

/// x86 frame data nests, so the entry that starts last may have ended. This many more are looked at.
pub(super) const UNWIND_NESTING: usize = 32;

/// An item that is `None` means damage.
pub(super) type Rows<'a> = Box<dyn Iterator<Item = Option<Row>> + 'a>;

#[derive(Clone, Copy)]
pub(super) struct StoredScope {
    pub origin: u32,
    /// `None` for the function itself.
    pub caller: Option<u32>,
    /// The line code of the call.
    pub call_code: u32,
}

#[derive(Clone, Copy)]
pub(super) struct StoredOrigin {
    pub name: StoredName,
    /// Counted from 1, or 0.
    pub file: u32,
    pub first_line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredFunction {
    pub number: usize,
    pub entry: Rva,
    pub end_known: bool,
}

/// The methods that a lookup calls are handed [`Tables::complete_file`], which it fetches once.
pub(super) trait Tables {
    /// The file of the database if that is complete, and else its keyframe's.
    fn complete_file(&self) -> &[u8];
    /// The scope and line code at an address.
    fn code_at(&self, file: &[u8], rva: u32) -> Option<[u32; 2]>;
    fn scope(&self, file: &[u8], number: u32) -> Option<StoredScope>;
    fn origin(&self, file: &[u8], number: u32) -> Option<StoredOrigin>;
    fn append_name(&self, file: &[u8], start: u32, out: &mut Vec<u8>) -> Option<()>;
    fn append_path(&self, file: &[u8], number: u32, out: &mut Vec<u8>) -> Option<()>;

    /// Address, scope, line code.
    fn rows(&self) -> Rows<'_>;
    fn origin_count(&self) -> usize;
    fn file_count(&self) -> u32;
    fn checksum(&self, number: u32) -> Option<&[u8]>;
    /// Entry, first scope, end known.
    fn functions(&self) -> Rows<'_>;
    fn function_of(&self, scope: u32) -> Option<StoredFunction>;
    /// Entry, name, decorated.
    fn aliases(&self) -> Rows<'_>;
    fn aliases_at(&self, entry: u32) -> Option<Vec<StoredName>>;
    /// `Ok(None)` if the database does not know them.
    fn exports(&self) -> Result<Option<Vec<exports::Row>>, Inconsistent>;
    /// Address, length, program.
    fn unwind_rows(&self) -> Rows<'_>;
    /// `None` also if no row covers the address.
    fn unwind_row_at(&self, rva: u32) -> Option<Row>;
    fn program(&self, number: u32) -> Option<&[u8]>;
}

/// Of unwind rows in their order, the last that covers an address.
pub(super) fn last_covering(rows: impl Iterator<Item = Row>, rva: u32) -> Option<Row> {
    rows.filter(|&[start, length, _]| rva.wrapping_sub(start) < length).last()
}

/// Visits the frames of code with this scope and line code, innermost first. `visit` too can find damage.
#[inline]
pub(super) fn walk(
    tables: &(impl Tables + ?Sized),
    file: &[u8],
    [mut scope, mut code]: [u32; 2],
    mut visit: impl FnMut(RawFrame) -> Option<()>,
) -> Option<()> {
    if code == line_code::GAP {
        return Some(());
    }
    for _ in 0..=limits::INLINE_DEPTH {
        let StoredScope { origin, caller, call_code } = tables.scope(file, scope)?;
        let StoredOrigin { name, file: source, first_line } = tables.origin(file, origin)?;
        visit(RawFrame {
            scope,
            origin,
            name,
            file: (source != 0).then_some(source),
            line: code.checked_sub(line_code::FIRST).map(|offset| first_line.wrapping_add(offset)),
            hidden: code == line_code::HIDDEN,
            is_inlined: caller.is_some(),
        })?;
        let Some(caller) = caller else { return Some(()) };
        (scope, code) = (caller, call_code);
    }
    None
}

/// Replaces the contents of `frames` by those of code with this scope and line code.
#[inline]
pub(super) fn list_frames(tables: &(impl Tables + ?Sized), code: [u32; 2], frames: &mut Vec<RawFrame>) -> Option<()> {
    frames.clear();
    walk(tables, tables.complete_file(), code, |frame| {
        frames.push(frame);
        Some(())
    })
}
