//! Fills the symbol model from one compilation unit.

use std::ops::Range;

use gimli::{AttributeValue, Section as _, UnitOffset};
use rustc_hash::FxHashMap;

use super::entries::{CodeEntries, CodeEntry, DebugEntry};
use super::{Bytes, Unit, Units};
use crate::model::address::{Section, Va};
use crate::model::error::{Result, guarded};
use crate::model::limits::{self, LimitError};
use crate::model::symbols::{FUNCTION_SITE, FileId, LooseLine, NO_LINE, Name, Outline, SiteId, Symbols};

/// How many references are followed in search of a name. Damaged ones may form a loop.
const MOST_REFERENCES: usize = 16;

pub(super) struct FunctionName<'a> {
    pub text: &'a [u8],
    /// Whether it is the linkage name, and not the source's.
    pub decorated: bool,
}

/// A row of the line table. It runs up to the next row's address.
#[derive(Clone, Copy)]
struct LineRow {
    address: u64,
    file: u64,
    line: u32,
}

/// An inlined call whose entries are still being read.
struct OpenSite {
    depth: isize,
    id: SiteId,
}

struct Line {
    code: Range<u32>,
    file: Option<FileId>,
    line: u32,
}

/// A function whose entries are still being read.
struct OpenFunction {
    depth: isize,
    name: Name,
    code: Vec<Range<u32>>,
    outline: Outline,
    /// The inlined calls that enclose the current entry.
    sites: Vec<OpenSite>,
    site_count: u32,
}

/// The unit that has the line table: the one being read, or the skeleton of a split one.
type LineUnit<'u, 'a> = gimli::UnitRef<'u, Bytes<'a>>;

struct Reader<'u, 'a, 'l> {
    units: &'u Units<'a>,
    unit: &'u Unit<'a>,
    line_unit: LineUnit<'u, 'l>,
    base: Va,
    code: &'u [&'u Section],
    symbols: Symbols,
    files: FxHashMap<u64, Option<FileId>>,
    /// By where the text lies in the DWARF.
    names: FxHashMap<*const u8, Name>,
    lines: Vec<Line>,
    /// For each of `lines`, whether a function covers it.
    in_function: Vec<bool>,
}

pub(super) fn read<'a>(
    units: &Units<'a>,
    unit: &Unit<'a>,
    line_unit: LineUnit<'_, '_>,
    base: Va,
    code: &[&Section],
) -> Result<Symbols> {
    let mut reader = Reader {
        units,
        unit,
        line_unit,
        base,
        code,
        symbols: Symbols::sharing(&units.files),
        files: FxHashMap::default(),
        names: FxHashMap::default(),
        lines: Vec::new(),
        in_function: Vec::new(),
    };
    guarded("DWARF", || reader.read_lines())?;
    guarded("DWARF", || reader.read_functions())?;
    // Assembly has lines but often no functions. The symbol table then names that code.
    for (line, in_function) in reader.lines.iter().zip(reader.in_function) {
        if !in_function {
            reader.symbols.loose_lines.push(LooseLine { address: line.code.start, file: line.file, line: line.line });
        }
    }
    Ok(reader.symbols)
}

/// The linkage name, else the plain one. Either can be on the
/// declaration or the abstract function that the entry points to.
pub(super) fn name_of<'u, 'a>(
    mut units: &'u Units<'a>,
    mut unit: &'u Unit<'a>,
    entry: &DebugEntry<'a>,
) -> Option<FunctionName<'a>> {
    let mut plain = None;
    let mut followed: Option<DebugEntry<'a>> = None;
    for _ in 0..MOST_REFERENCES {
        let entry = followed.as_ref().unwrap_or(entry);
        let string = |name| string_of(units, unit, entry.attr_value(name)?);
        if let Some(name) = string(gimli::DW_AT_linkage_name).or_else(|| string(gimli::DW_AT_MIPS_linkage_name)) {
            return Some(FunctionName { text: name, decorated: true });
        }
        plain = plain.or_else(|| string(gimli::DW_AT_name));
        let offset: Option<UnitOffset> =
            match entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification)) {
                Some(AttributeValue::UnitRef(offset)) => Some(offset),
                Some(AttributeValue::DebugInfoRef(offset)) => {
                    unit = units.unit_at(offset)?;
                    offset.to_unit_offset(&unit.header)
                }
                Some(AttributeValue::DebugInfoRefSup(offset)) => {
                    units = units.shared.as_deref()?;
                    unit = units.unit_at(offset)?;
                    offset.to_unit_offset(&unit.header)
                }
                _ => None,
            };
        match offset.and_then(|offset| unit.entry(offset).ok()) {
            Some(next) => followed = Some(next),
            None => break,
        }
    }
    plain.map(|text| FunctionName { text, decorated: false })
}

/// `gimli` seeks a string's end a byte at a time, which is slow for the names of C++.
fn string_of<'a>(units: &Units<'a>, unit: &Unit<'a>, value: AttributeValue<Bytes<'a>>) -> Option<&'a [u8]> {
    let offset = match value {
        AttributeValue::DebugStrRef(offset) => offset,
        AttributeValue::DebugStrOffsetsIndex(index) => units.dwarf.string_offset(unit, index).ok()?,
        _ => return Some(units.dwarf.attr_string(unit, value).ok()?.slice()),
    };
    let rest = units.dwarf.debug_str.reader().slice().get(offset.0..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

/// Adds `part` to a path of any system. An absolute part replaces what came before.
fn push_path(path: &mut Vec<u8>, part: &[u8]) {
    let is_absolute = matches!(part, [b'/' | b'\\', ..] | [_, b':', ..]);
    if is_absolute {
        path.clear();
    } else if !matches!(path[..], [] | [.., b'/' | b'\\']) {
        path.push(b'/');
    }
    path.extend(part);
}

impl<'a> Reader<'_, 'a, '_> {
    /// `None` outside the code sections, which is where linkers put what they discarded.
    fn rva_range(&self, start: u64, end: u64) -> Option<Range<u32>> {
        let rva = Va(start).within(self.base, u32::MAX)?;
        let section = self.code.iter().find(|section| section.contains(rva))?;
        let end = end.saturating_sub(self.base.0).min(section.end().0.into()) as u32;
        (rva.0 < end).then_some(rva.0..end)
    }

    fn read_lines(&mut self) -> Result<()> {
        let Some(program) = self.line_unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        let mut last: Option<LineRow> = None;
        // Whether the current sequence of rows starts outside the code.
        let mut discarded = false;
        // Neighbouring rows mostly share their file, which then need not be looked up.
        let mut last_file = None;
        while let Some((_, row)) = rows.next_row()? {
            match last {
                None => discarded = self.rva_range(row.address(), u64::MAX).is_none(),
                Some(LineRow { address, file, line }) => {
                    if !discarded && let Some(code) = self.rva_range(address, row.address()) {
                        let id = match last_file {
                            Some((index, id)) if index == file => id,
                            _ => self.file(file)?,
                        };
                        last_file = Some((file, id));
                        self.lines.push(Line { code, file: id, line });
                    }
                }
            }
            let line = row.line().map_or(NO_LINE, |line| line.get() as u32);
            last = (!row.end_sequence()).then_some(LineRow { address: row.address(), file: row.file_index(), line });
        }
        self.lines.sort_by_key(|line| line.code.start);
        // Folded functions leave several sequences at one address.
        self.lines.dedup_by(|next, kept| next.code.start < kept.code.end);
        self.in_function = vec![false; self.lines.len()];
        Ok(())
    }

    fn file(&mut self, index: u64) -> Result<Option<FileId>> {
        if let Some(&id) = self.files.get(&index) {
            return Ok(id);
        }
        let header = self.line_unit.line_program.as_ref().map(|program| program.header());
        let mut id = None;
        if let Some((header, file)) = header.and_then(|header| Some((header, header.file(index)?))) {
            let text = |value| self.line_unit.attr_string(value).map(|text| text.slice()).ok();
            // Directory 0 is the compilation directory itself.
            let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
            let mut path = Vec::new();
            let parts = [self.line_unit.comp_dir.map(|folder| folder.slice()), folder, text(file.path_name())];
            for part in parts.into_iter().flatten() {
                push_path(&mut path, part);
            }
            id = Some(self.symbols.add_file(&path, if header.file_has_md5() { file.md5() } else { &[] })?);
        }
        self.files.insert(index, id);
        Ok(id)
    }

    fn read_functions(&mut self) -> Result<()> {
        // Functions can be declared inside functions.
        let mut open: Vec<OpenFunction> = Vec::new();
        // Emptied outlines, kept for their buffers.
        let mut spare = Vec::new();
        let mut entries = CodeEntries::new(self.unit)?;
        while let Some(CodeEntry { entry, depth, ended_depth }) = entries.next()? {
            while let Some(function) = open.pop_if(|function| function.depth >= ended_depth) {
                spare.push(self.finish(function));
            }
            if let Some(function) = open.last_mut() {
                while function.sites.last().is_some_and(|site| site.depth >= ended_depth) {
                    function.sites.pop();
                }
            }
            if entry.tag() == gimli::DW_TAG_subprogram {
                let code = self.code_of(entry)?;
                let mut outline: Outline = spare.pop().unwrap_or_default();
                for range in &code {
                    outline.add_code(range.clone());
                }
                let name = if code.is_empty() { Name::default() } else { self.name(entry)? };
                open.push(OpenFunction { depth, name, code, outline, sites: Vec::new(), site_count: 0 });
            } else if let Some(function) = open.last_mut().filter(|function| !function.code.is_empty()) {
                self.inlined_call(entry, depth, function)?;
            }
        }
        while let Some(function) = open.pop() {
            self.finish(function);
        }
        Ok(())
    }

    fn inlined_call(&mut self, entry: &DebugEntry<'a>, depth: isize, function: &mut OpenFunction) -> Result<()> {
        if function.sites.len() >= limits::INLINE_DEPTH {
            return Err(LimitError::InlineDepth.into());
        }
        let caller = function.sites.last().map_or(FUNCTION_SITE, |site| site.id);
        function.site_count += 1;
        function.sites.push(OpenSite { depth, id: function.site_count });
        let file = match entry.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(index)) => self.file(index)?,
            _ => None,
        };
        let line = entry.attr_value(gimli::DW_AT_call_line).and_then(|line| line.udata_value()).unwrap_or(0) as u32;
        let callee = self.name(entry)?;
        for code in self.code_of(entry)? {
            function.outline.set_line(code.clone(), Some(caller), file, line);
            function.outline.add_call(code, caller, function.site_count, callee);
        }
        Ok(())
    }

    fn code_of(&self, entry: &DebugEntry<'a>) -> Result<Vec<Range<u32>>> {
        let mut ranges = self.units.dwarf.die_ranges(self.unit, entry)?;
        let mut code = Vec::new();
        while let Some(range) = ranges.next()? {
            code.extend(self.rva_range(range.begin, range.end));
        }
        Ok(code)
    }

    fn name(&mut self, entry: &DebugEntry<'a>) -> Result<Name> {
        // With the empty name, a function takes the one that the symbol table has for it.
        let Some(FunctionName { text, decorated }) = name_of(self.units, self.unit, entry) else {
            return Ok(Name::default());
        };
        if let Some(&name) = self.names.get(&text.as_ptr()) {
            return Ok(name);
        }
        let name = if decorated { self.symbols.linker_name(text)? } else { self.symbols.plain_name(text)? };
        self.names.insert(text.as_ptr(), name);
        Ok(name)
    }

    /// Gives the function its lines and adds it to the symbols. Returns the emptied outline.
    fn finish(&mut self, OpenFunction { name, code, mut outline, .. }: OpenFunction) -> Outline {
        for range in &code {
            let first = self.lines.partition_point(|line| line.code.end <= range.start);
            let lines = self.lines[first..].iter().zip(&mut self.in_function[first..]);
            for (line, in_function) in lines.take_while(|(line, _)| line.code.start < range.end) {
                outline.set_line(line.code.clone(), None, line.file, line.line);
                *in_function = true;
            }
        }
        // Compilers list the part with the entry first, and cold parts after it.
        if let Some(first) = code.first() {
            outline.finish(&mut self.symbols, first.start, name, true);
        }
        outline
    }
}
