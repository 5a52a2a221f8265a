//! Gathers a map's facts and symbols, one row at a time.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3;

use super::MapFacts;
use super::completeness::{Completeness, Statics};
use super::error::{MapError, OtherFormat};
use super::labels::{self, CodeSymbol};
use super::rows::{self, Group, SymbolColumns, SymbolRow};
use crate::model::address::{Rva, Section, SectionOffset, Va};
use crate::model::error::Result;
use crate::model::symbols::{FileId, LooseLine, NO_LINE, Symbols};

/// The size of `jmp [address]`, through which x86 and x64 code calls an imported function.
const IMPORT_THUNK_SIZE: u32 = 6;

/// A row of line records is full with this many.
const RECORDS_PER_ROW: usize = 4;

/// The part of the map that is being read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Header,
    Sections,
    Symbols,
    Lines,
    Exports,
}

/// Neighbouring symbols that all come from one object file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectRun {
    start: u32,
    /// The hash of the object's name.
    object: u32,
}

#[derive(Default)]
pub(super) struct MapReader<'a> {
    /// `None` when only the facts are wanted.
    symbols: Option<&'a mut Symbols>,
    part: Part,
    name: Vec<u8>,
    timestamp: Option<u32>,
    base: Option<Va>,
    /// What the file is, should it have no load address.
    other_format: OtherFormat,
    groups: Vec<Group>,
    /// The RVA of each section, by its number.
    section_starts: FxHashMap<u16, u32>,
    entry: Option<SectionOffset>,
    /// Whether a row that only follows the public symbols was seen.
    publics_complete: bool,
    statics: Statics,
    /// The last row that is not blank has no line end.
    ends_mid_row: bool,
    /// The line block that is being read has not shown its end: a blank row, or one that is not full.
    block_may_go_on: bool,
    extension: Option<&'static str>,
    x86: bool,
    incremental: bool,
    /// The names of the objects with code, by their hash.
    objects: FxHashMap<u32, String>,
    code_symbols: Vec<CodeSymbol>,
    runs: Vec<ObjectRun>,
    last_code_symbol: Option<Rva>,
    /// The source of the line block that is being read.
    file: Option<FileId>,
    line_addresses: Vec<u32>,
    lines: Vec<LooseLine>,
    hash: Xxh3,
}

impl<'a> MapReader<'a> {
    pub fn new(symbols: Option<&'a mut Symbols>) -> Self {
        Self { symbols, ..Self::default() }
    }

    /// The header ends with the load address.
    pub fn is_in_header(&self) -> bool {
        self.base.is_none()
    }

    /// `columns` are those that the row has if it is read as a symbol's.
    #[inline]
    pub fn row(&mut self, raw: &[u8], columns: Option<&SymbolColumns>) -> Result<()> {
        let row = raw.trim_ascii();
        let has_line_end = matches!(raw.last(), Some(b'\n' | b'\r'));
        self.block_may_go_on &= !has_line_end;
        if row.is_empty() {
            return Ok(());
        }
        self.ends_mid_row = !has_line_end;
        if self.part == Part::Header {
            self.header(row);
        } else if self.part == Part::Sections
            && let Some(group) = rows::place(row).and_then(|(place, rest)| rows::group(place, rest))
        {
            self.incremental |= group.name == ".textbss";
            self.groups.push(group);
        } else if let Some(symbol) = columns.map(|columns| columns.in_row(raw)) {
            self.part = Part::Symbols;
            // Without the column after it, the address may have lost digits.
            if has_line_end || !symbol.object.is_empty() {
                self.symbol(&symbol)?;
            }
        } else if rows::place(row).is_some() {
            return Err(MapError::DamagedRow.into());
        } else if self.part == Part::Lines && row[0].is_ascii_digit() {
            self.line_records(row);
        } else if let Some(place) = rows::after(row, "entry point at") {
            self.entry = rows::place(place).map(|(place, _)| place);
            self.publics_complete = true;
        } else if let Some(heading) = rows::after(row, "Line numbers for") {
            self.part = Part::Lines;
            self.statics.is_followed = true;
            self.publics_complete = true;
            let source = rows::source_of_block(heading);
            self.hash.update(source);
            if let Some(symbols) = &mut self.symbols {
                self.file = Some(symbols.add_file(source, &[])?);
            }
        } else if row.eq_ignore_ascii_case(b"Exports") {
            self.part = Part::Exports;
            self.statics.is_followed = true;
            self.publics_complete = true;
        } else if row.eq_ignore_ascii_case(b"Static symbols") {
            self.publics_complete = true;
            self.statics = Statics::default();
            self.statics.has_heading = true;
        } else if row.starts_with(b"FIXUPS:") || row.ends_with(b"bytes saved through ICF") {
            self.statics.is_followed = true;
        }
        Ok(())
    }

    fn header(&mut self, row: &[u8]) {
        if let Some(number) = rows::after(row, "Timestamp is").and_then(rows::first_number) {
            self.timestamp = Some(number as u32);
        } else if let Some(number) = rows::after(row, "Preferred load address is").and_then(rows::first_number) {
            self.base = Some(Va(number));
            self.part = Part::Sections;
        } else if rows::after(row, "Linker script and memory map")
            .or(rows::after(row, "Memory Configuration"))
            .is_some()
        {
            self.other_format = OtherFormat::GnuLd;
        } else if rows::after(row, "Detailed map of segments").is_some() {
            self.other_format = OtherFormat::Delphi;
        } else if rows::starts_with_16_bit_address(row) {
            if self.other_format == OtherFormat::Unknown {
                self.other_format = OtherFormat::Segmented;
            }
        } else if self.timestamp.is_none() {
            self.name = row.to_vec();
        }
    }

    fn symbol(&mut self, row: &SymbolRow<'_>) -> Result<()> {
        self.x86 |= rows::has_x86_decoration(row.name);
        let SectionOffset { section, offset } = row.place;
        let base = self.base.map_or(0, |base| base.0);
        let Ok(address) = u32::try_from(row.address.wrapping_sub(base)) else { return Ok(()) };
        // Constants sit in section 0, and some offsets are wrapped negative numbers.
        if section == 0 || offset > address {
            return Ok(());
        }
        self.section_starts.entry(section).or_insert(address - offset);
        self.hash.update(&address.to_le_bytes());
        self.hash.update(row.name);
        self.statics.add(row.place);

        let Some(group) = group_at(&mut self.groups, row.place) else { return Ok(()) };
        group.has_symbol = true;
        if !group.code {
            return Ok(());
        }

        // Thunks of the incremental link table.
        self.incremental |= row.name.starts_with(b"@ILT+");
        self.extension = self.extension.or_else(|| rows::extension_for_entry(row.name));
        self.last_code_symbol = self.last_code_symbol.max(Some(Rva(address)));
        let object = FxBuildHasher.hash_one(row.object) as u32;
        if self.runs.last().is_none_or(|run| run.object != object || address < run.start) {
            self.runs.push(ObjectRun { start: address, object });
            self.objects.entry(object).or_insert_with(|| String::from_utf8_lossy(row.object).into_owned());
        }
        if let Some(symbols) = &mut self.symbols {
            self.code_symbols.push(CodeSymbol::new(symbols.linker_name(row.name)?, address, object, row, group));
        }
        Ok(())
    }

    fn line_records(&mut self, row: &[u8]) {
        let mut count = 0;
        for (line, place) in rows::line_records(row) {
            count += 1;
            let Some(address) =
                self.section_starts.get(&place.section).and_then(|start| start.checked_add(place.offset))
            else {
                continue;
            };
            self.hash.update(&(u64::from(line) << 32 | u64::from(address)).to_le_bytes());
            self.line_addresses.push(address);
            if self.file.is_some() {
                self.lines.push(LooseLine { address, file: self.file, line });
            }
        }
        self.block_may_go_on = count == RECORDS_PER_ROW || self.ends_mid_row;
    }

    pub fn finish(mut self) -> Result<MapFacts> {
        let Some(base) = self.base else { return Err(MapError::OtherFormat(self.other_format).into()) };
        if self.groups.is_empty() || (self.part == Part::Sections && !self.publics_complete) {
            return Err(MapError::Truncated.into());
        }
        let sections = self.sections();
        let objects = self.objects_with_lines();
        if let Some(symbols) = self.symbols.take() {
            self.add_stops(&sections, &mut symbols.boundaries);
            labels::add_functions(self.code_symbols, symbols);
            // The last line must not take the code of lines that were cut off.
            if self.block_may_go_on
                && let Some(last) = self.lines.last()
            {
                self.lines.insert(0, LooseLine { address: last.address.saturating_add(1), file: None, line: NO_LINE });
            }
            symbols.loose_lines.append(&mut self.lines);
            let completeness = self.statics.completeness(&self.groups, self.ends_mid_row);
            symbols.may_lack_functions = completeness == Completeness::LacksFunctions;
            symbols.completeness_unknown = completeness == Completeness::Unknown;
        }
        Ok(MapFacts {
            dialect: super::Dialect::Microsoft,
            code_starts: Vec::new(),
            name: String::from_utf8_lossy(&self.name).into_owned(),
            timestamp: self.timestamp.filter(|&timestamp| timestamp != 0),
            base,
            entry: self.entry.and_then(|entry| entry.to_rva(&sections)),
            sections,
            last_code_symbol: self.last_code_symbol,
            extension: self.extension.or(extension_for_default_base(base)),
            x86: self.x86,
            incremental: self.incremental,
            has_exports_table: self.part == Part::Exports,
            objects,
            hash: format!("{:016x}", self.hash.digest()),
            file_hash: None,
        })
    }

    /// A map gives no sizes of functions. This adds the addresses that none can run past.
    fn add_stops(&self, sections: &[Section], stops: &mut Vec<u32>) {
        for group in self.groups.iter().filter(|group| group.size > 0) {
            if let Some(section_start) = self.section_starts.get(&group.place.section) {
                let start = section_start.saturating_add(group.place.offset);
                stops.extend([start, start.saturating_add(group.size)]);
            }
        }
        let Some(last) = self.last_code_symbol else { return };
        // What lld-link lists past its section rows are import thunks.
        if !sections.iter().any(|section| section.contains(last)) {
            stops.push(last.0.saturating_add(IMPORT_THUNK_SIZE));
        }
        // Cut off among its public symbols, a map does not show where the last one ends.
        let reaches_data = sections.iter().any(|section| section.start > last);
        if !self.publics_complete && !reaches_data {
            stops.push(last.0.saturating_add(1));
        }
    }

    fn sections(&self) -> Vec<Section> {
        let sections = self.groups.chunk_by(|a, b| a.place.section == b.place.section);
        sections
            .filter_map(|groups| {
                let number = groups[0].place.section;
                let named = groups.iter().find(|group| group.code).unwrap_or(&groups[0]);
                Some(Section {
                    number,
                    name: named.name.split('$').next().unwrap_or_default().to_owned(),
                    start: Rva(*self.section_starts.get(&number)?),
                    size: groups.iter().map(|group| group.place.offset.saturating_add(group.size)).max()?,
                    code: named.code,
                })
            })
            .collect()
    }

    /// A line block's heading may name only a library, so lines are credited by address.
    fn objects_with_lines(&mut self) -> Vec<(String, bool)> {
        self.runs.sort_unstable();
        let mut with_lines = FxHashSet::default();
        for &address in &self.line_addresses {
            let before = &self.runs[..self.runs.partition_point(|run| run.start <= address)];
            if let Some(run) = before.last() {
                with_lines.insert(run.object);
            }
        }
        let mut objects: Vec<_> = self.objects.drain().map(|(hash, name)| (name, with_lines.contains(&hash))).collect();
        objects.sort_unstable();
        objects
    }
}

/// The last group of that section that starts at or before `place` and is not empty.
fn group_at(groups: &mut [Group], place: SectionOffset) -> Option<&mut Group> {
    // Keeps a table of nothing but empty groups from slowing every row.
    const MOST_TO_TRY: usize = 8;
    let after =
        groups.partition_point(|group| (group.place.section, group.place.offset) <= (place.section, place.offset));
    groups[..after]
        .iter_mut()
        .rev()
        .take(MOST_TO_TRY)
        .find(|group| group.place.section == place.section && group.size > 0)
}

/// The kind of module that the linker gives this base by default, on 32 or 64 bits.
fn extension_for_default_base(base: Va) -> Option<&'static str> {
    match base.0 {
        0x40_0000 | 0x1_4000_0000 => Some("exe"),
        0x1000_0000 | 0x1_8000_0000 => Some("dll"),
        _ => None,
    }
}
