//! The tables of a complete database, read in place. Every index is checked.

use std::ops::Range;
use std::sync::OnceLock;

use super::container::{Bytes, Directory, Tag};
use super::error::Inconsistent;
use super::series::{Functions, Lines, Row, Series, Unwinding};
use super::table::Table;
use super::tables::{Rows, StoredFunction, StoredOrigin, StoredScope, Tables, UNWIND_NESTING, last_covering};
use super::text::Text;
use super::{StoredName, exports, line_code};
use crate::model::address::Rva;

/// The sections that are read here. A delta has all that they hold.
pub(super) const SECTIONS: [&Tag; 12] =
    [b"ROWS", b"SCOP", b"ORIG", b"FUNC", b"ALIA", b"FILE", b"SUMS", b"TEXT", b"EXPT", b"UNWR", b"UNWE", b"UNWP"];

pub(super) struct Complete {
    pub file: Bytes,
    pub rows: Series<Lines>,
    /// Origin, distance back to the caller's scope, line code of the call.
    scopes: Table<3>,
    /// Name, decorated, file, first line.
    origins: Table<4>,
    /// First scope, entry, end known.
    functions: Series<Functions>,
    /// Address, name, decorated.
    aliases: Table<3>,
    /// Name, start and length of the checksum.
    files: Table<3>,
    checksums: Range<usize>,
    text: Text,
    exports: Range<usize>,
    unwind: Series<Unwinding>,
    program_ends: Table<1>,
    packed_programs: Range<usize>,
    /// Inflated for the first stack walk.
    programs: OnceLock<Option<Vec<u8>>>,
}

impl Complete {
    /// `None` means damage.
    pub fn new(file: Bytes, directory: &Directory) -> Option<Self> {
        Some(Self {
            rows: Series::new(&file, directory.range(b"ROWS"))?,
            scopes: Table::new(&file, directory.range(b"SCOP"))?,
            origins: Table::new(&file, directory.range(b"ORIG"))?,
            functions: Series::new(&file, directory.range(b"FUNC"))?,
            aliases: Table::new(&file, directory.range(b"ALIA"))?,
            files: Table::new(&file, directory.range(b"FILE"))?,
            checksums: directory.range(b"SUMS"),
            text: Text::new(&file, directory.range(b"TEXT"))?,
            exports: directory.range(b"EXPT"),
            unwind: Series::new(&file, directory.range(b"UNWR"))?,
            program_ends: Table::new(&file, directory.range(b"UNWE"))?,
            packed_programs: directory.range(b"UNWP"),
            programs: OnceLock::new(),
            file,
        })
    }

    pub fn scope_count(&self) -> u32 {
        self.scopes.len() as u32
    }

    pub fn program_count(&self) -> u32 {
        self.program_ends.len() as u32
    }

    /// How many functions, aliases and unwind ranges it has.
    pub fn listed_row_count(&self) -> usize {
        self.functions.len() + self.aliases.len() + self.unwind.len()
    }

    /// The first scope of the function that a scope lies in.
    pub fn first_scope_of(&self, scope: u32) -> Option<u32> {
        Some(self.functions.find(&self.file, scope).ok()??.1[0])
    }
}

impl Tables for Complete {
    #[inline]
    fn complete_file(&self) -> &[u8] {
        &self.file
    }

    #[inline]
    fn code_at(&self, file: &[u8], rva: u32) -> Option<[u32; 2]> {
        Some(self.rows.find(file, rva).ok()?.map_or([0, line_code::GAP], |(_, [_, scope, code])| [scope, code]))
    }

    #[inline]
    fn scope(&self, file: &[u8], number: u32) -> Option<StoredScope> {
        let [origin, to_caller, call_code] = self.scopes.get(file, number as usize)?;
        let caller = if to_caller == 0 { None } else { Some(number.checked_sub(to_caller)?) };
        Some(StoredScope { origin, caller, call_code })
    }

    #[inline]
    fn origin(&self, file: &[u8], number: u32) -> Option<StoredOrigin> {
        let [start, decorated, source, first_line] = self.origins.get(file, number as usize)?;
        Some(StoredOrigin { name: StoredName::new(start, decorated), file: source, first_line })
    }

    #[inline]
    fn append_name(&self, file: &[u8], start: u32, out: &mut Vec<u8>) -> Option<()> {
        self.text.append(file, start, out)
    }

    #[inline]
    fn append_path(&self, file: &[u8], number: u32, out: &mut Vec<u8>) -> Option<()> {
        self.text.append(file, self.files.get(file, number.wrapping_sub(1) as usize)?[0], out)
    }

    fn rows(&self) -> Rows<'_> {
        Box::new(self.rows.rows_from(&self.file, 0))
    }

    fn origin_count(&self) -> usize {
        self.origins.len()
    }

    fn file_count(&self) -> u32 {
        self.files.len() as u32
    }

    fn checksum(&self, number: u32) -> Option<&[u8]> {
        let [_, at, length] = self.files.get(&self.file, number.wrapping_sub(1) as usize)?;
        self.file[self.checksums.clone()].get(at as usize..)?.get(..length as usize)
    }

    fn functions(&self) -> Rows<'_> {
        let entry_first = |[first_scope, entry, end_known]: Row| [entry, first_scope, end_known];
        Box::new(self.functions.rows_from(&self.file, 0).map(move |row| row.map(entry_first)))
    }

    fn function_of(&self, scope: u32) -> Option<StoredFunction> {
        let (number, [_, entry, end_known]) = self.functions.find(&self.file, scope).ok()??;
        Some(StoredFunction { number, entry: Rva(entry), end_known: end_known != 0 })
    }

    fn aliases(&self) -> Rows<'_> {
        Box::new((0..self.aliases.len()).map(|index| self.aliases.get(&self.file, index)))
    }

    fn aliases_at(&self, entry: u32) -> Option<Vec<StoredName>> {
        let after = self.aliases.find(&self.file, entry).ok()?.map_or(0, |(index, _)| index + 1);
        let rows =
            (0..after).rev().map_while(|index| self.aliases.get(&self.file, index).filter(|row| row[0] == entry));
        let mut names: Vec<_> = rows.map(|[_, start, decorated]| StoredName::new(start, decorated)).collect();
        names.reverse();
        Some(names)
    }

    fn exports(&self) -> Result<Option<Vec<exports::Row>>, Inconsistent> {
        if self.exports.is_empty() {
            return Ok(None);
        }
        exports::rows(&self.file, self.exports.clone()).map(Some).ok_or(Inconsistent)
    }

    fn unwind_rows(&self) -> Rows<'_> {
        Box::new(self.unwind.rows_from(&self.file, 0))
    }

    fn unwind_row_at(&self, rva: u32) -> Option<Row> {
        let (last, _) = self.unwind.find(&self.file, rva).ok()??;
        let first = last.saturating_sub(UNWIND_NESTING);
        last_covering(self.unwind.rows_from(&self.file, first).take(last + 1 - first).flatten(), rva)
    }

    fn program(&self, number: u32) -> Option<&[u8]> {
        let end_of = |number: u32| Some(self.program_ends.get(&self.file, number as usize)?[0] as usize);
        let bytes = number.checked_sub(1).map_or(Some(0), end_of)?..end_of(number)?;
        let inflate = || miniz_oxide::inflate::decompress_to_vec(&self.file[self.packed_programs.clone()]).ok();
        self.programs.get_or_init(inflate).as_ref()?.get(bytes)
    }
}
