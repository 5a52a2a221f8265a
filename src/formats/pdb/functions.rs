//! Fills the symbol model from a PDB, one compiland to a thread.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::codeview::{S_PUB32, S_PUB32_ST};
use super::compiler::CompileRecord;
use super::error::PdbError;
use super::inlines::{self, InlineLine, Position};
use super::items::Items;
use super::lines::{self, Files, Line};
use super::msf::{NO_STREAM, Stream};
use super::omap::Omap;
use super::records::Record;
use super::{Parts, Pdb, SectionStarts, procedures, publics, sections_in};
use crate::formats::cursor::Cursor;
use crate::model::address::Section;
use crate::model::error::Result;
use crate::model::names;
use crate::model::symbols::{LooseLine, NO_LINE, Name, Outline, PublicSymbol, Symbols};

/// Code, and the compiland that contributed it.
struct OwnedCode {
    code: Range<u32>,
    compiland: u16,
}

/// Owns all code in a PDB that lists no contributions.
const UNKNOWN_COMPILAND: u16 = u16::MAX;

/// How many public symbols a thread reads at a time.
const PUBLICS_PER_TASK: usize = 8192;

/// What every compiland's reader shares.
struct Context<'p> {
    items: Items<'p>,
    starts: SectionStarts,
    /// The text of the string table.
    names: &'p [u8],
    /// Whether the paths in old line tables have a length before them, and not a NUL after.
    counted_names: bool,
    /// In address order.
    owners: Vec<OwnedCode>,
}

impl Context<'_> {
    /// `None` if the address is not in code.
    fn owner_of(&self, address: u32) -> Option<usize> {
        let after = self.owners.partition_point(|owned| owned.code.start <= address);
        let owned = self.owners[..after].last()?;
        (address < owned.code.end).then_some(owned.compiland.into())
    }
}

impl Pdb {
    /// `binary_sections` serve for old PDBs, which keep no section headers.
    pub fn symbols(&self, binary_sections: &[Section], omap: &Omap) -> Result<Symbols> {
        let sections = if self.sections.is_empty() { binary_sections } else { &self.sections };
        if sections.is_empty() {
            return Err(PdbError::NoSections.into());
        }
        let starts = self.section_starts(sections)?;
        let strings = self.string_table()?;
        let context = Context {
            items: Items::new(self),
            owners: self.code_owners(&starts, sections),
            starts,
            names: strings.text(),
            counted_names: self.is_before_vc7()?,
        };
        let (publics, parts) = rayon::join(|| self.publics(&context), || self.functions(&context));
        let (publics, parts) = (publics?, parts?);
        let has_private_symbols = parts.iter().any(|part| part.has_private_symbols);
        let mut symbols = Symbols::default();
        symbols.append_all(parts.into_iter().map(|part| part.symbols).chain(publics).collect())?;
        symbols.boundaries.extend(context.owners.iter().map(|owned| owned.code.end));
        symbols.may_lack_functions = self.header.is_stripped() || !has_private_symbols;
        if omap.moves_code() {
            symbols.finish();
            symbols.translate(|code| omap.moved(code));
        }
        Ok(symbols)
    }

    /// Where the linker put the sections, which a post-link optimiser may have changed since.
    fn section_starts(&self, sections: &[Section]) -> Result<SectionStarts> {
        let original = sections_in(&self.msf, self.header.original_section_headers_stream)?;
        let linked = original.as_deref().filter(|original| !original.is_empty());
        if linked.is_some() && self.header.omap_to_source_stream == NO_STREAM {
            return Err(pdb2::Error::AddressMapNotFound.into());
        }
        Ok(SectionStarts(linked.unwrap_or(sections).iter().map(|section| section.start.0).collect()))
    }

    fn code_owners(&self, starts: &SectionStarts, sections: &[Section]) -> Vec<OwnedCode> {
        let mut owners = Vec::with_capacity(self.contributions.len());
        for contribution in &self.contributions {
            if let Some(code) = starts.range(contribution.section, contribution.offset, contribution.size) {
                owners.push(OwnedCode { code, compiland: contribution.compiland });
            }
        }
        if owners.is_empty() {
            for section in sections.iter().filter(|section| section.code) {
                owners.push(OwnedCode { code: section.start.0..section.end().0, compiland: UNKNOWN_COMPILAND });
            }
        }
        owners.sort_by_key(|owned| owned.code.start);
        owners
    }

    fn new_symbols(&self) -> Symbols {
        Symbols::sharing(std::slice::from_ref(&self.msf.file))
    }

    /// The public symbols in code, in parts.
    fn publics(&self, context: &Context<'_>) -> Result<Vec<Symbols>> {
        let (Some(index), Some(records)) =
            (self.stream(self.header.publics_stream)?, self.msf.stream(self.header.records_stream)?)
        else {
            return Ok(Vec::new());
        };
        let offsets = publics::live_records(&index, records.size)?;
        let bytes_read = AtomicUsize::new(0);
        let read_part = |offsets| {
            let (symbols, bytes) = self.publics_at(offsets, &records, context)?;
            // Records that overlap could make names of many times the stream's size.
            if bytes_read.fetch_add(bytes, Ordering::Relaxed) + bytes > records.size {
                return Err(PdbError::PastEndOfStream.into());
            }
            Ok(symbols)
        };
        offsets.par_chunks(PUBLICS_PER_TASK).map(read_part).collect()
    }

    /// Also returns the size of their names, and stops once that exceeds the stream's.
    fn publics_at(&self, offsets: &[u32], records: &Stream<'_>, context: &Context<'_>) -> Result<(Symbols, usize)> {
        let (mut symbols, mut name_bytes) = (self.new_symbols(), 0);
        for &offset in offsets {
            if name_bytes > records.size {
                break;
            }
            let length = Cursor(&records.read(offset as usize, 2)?).u16()?;
            let bytes = records.read(offset as usize, 2 + usize::from(length))?;
            let mut record = Record::at(&bytes, 0)?;
            if !matches!(record.kind, S_PUB32 | S_PUB32_ST) {
                continue;
            }
            record.fields.skip(4)?; // Flags.
            let offset = record.fields.u32()?;
            let section = record.fields.u16()?;
            if let Some(address) = context.starts.rva(section, offset)
                && context.owner_of(address).is_some()
            {
                let name = record.name()?;
                name_bytes += name.len();
                let name = symbols.linker_name(name)?;
                symbols.publics.push(PublicSymbol { address, name, size: 0 });
            }
        }
        Ok((symbols, name_bytes))
    }

    /// The functions of all compilands, in as many parts as threads shared the work.
    fn functions(&self, context: &Context<'_>) -> Result<Vec<Reader>> {
        let read_compiland = |mut reader: Reader, (index, compiland): (usize, &super::Compiland)| -> Result<Reader> {
            if let Some(stream) = self.stream(compiland.stream)? {
                reader.compiland(index, &compiland.parts(&stream)?, context)?;
            }
            Ok(reader)
        };
        let new_reader = || Reader { symbols: self.new_symbols(), ..Reader::default() };
        self.compilands.par_iter().enumerate().try_fold(new_reader, read_compiland).collect()
    }
}

fn is_assembly_source(path: &[u8]) -> bool {
    let extension = path.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    [&b"asm"[..], b"nasm", b"s"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads one compiland after another, and keeps its buffers between them.
#[derive(Default)]
struct Reader {
    symbols: Symbols,
    outline: Outline,
    /// The names of inlined functions, by global id.
    callees: FxHashMap<u32, Name>,
    inline_lines: Vec<InlineLine>,
    /// Whether any compiland had procedures or lines. The thunks that the linker describes do not count.
    has_private_symbols: bool,
}

impl Reader {
    fn compiland(&mut self, index: usize, parts: &Parts<'_>, context: &Context<'_>) -> Result<()> {
        let mut files = Files::new(parts, context.names)?;
        let lines = lines::read(parts, &mut files, &context.starts, context.counted_names, &mut self.symbols)?;
        let mut in_procedure = vec![false; lines.len()];
        let declarations = inlines::declarations(parts)?;
        self.has_private_symbols |= !lines.is_empty();

        for procedure in procedures::read(parts.symbols, &context.starts)? {
            // It covers all of an assembler's code, which may be several routines.
            if names::is_placeholder(procedure.name) {
                continue;
            }
            self.has_private_symbols |= !procedure.is_thunk;
            for chunk in &procedure.chunks {
                self.outline.add_code(chunk.clone());
                let first = lines.partition_point(|line| line.code.end <= chunk.start);
                for (line, in_procedure) in lines[first..].iter().zip(&mut in_procedure[first..]) {
                    if line.code.start >= chunk.end {
                        break;
                    }
                    self.outline.set_line(line.code.clone(), None, Some(line.file), line.line);
                    *in_procedure = true;
                }
            }
            for (site, site_id) in procedure.sites.iter().zip(1..) {
                let declared = declarations.get(&site.callee).copied();
                let start = declared.unwrap_or(Position { file: 0, line: NO_LINE });
                inlines::run(site.annotations, start, &procedure.chunks, &mut self.inline_lines)?;
                let callee = self.callee(context.items.global_id(site.callee, parts, context.names), context)?;
                for InlineLine { code, position } in self.inline_lines.drain(..) {
                    self.outline.add_call(code.clone(), site.caller, site_id, callee);
                    // The annotations hold only steps, which mean nothing without the declaration.
                    if declared.is_some() {
                        let file = files.id(position.file, &mut self.symbols)?;
                        self.outline.set_line(code, Some(site_id), Some(file), position.line);
                    }
                }
            }
            let entry = procedure.chunks[0].start;
            let name = self.symbols.plain_name(&names::with_stable_namespaces(procedure.name))?;
            let kept = context.owner_of(entry) == Some(index);
            self.outline.finish(&mut self.symbols, entry, name, kept);
        }

        let mut remaining = Vec::new();
        for (line, in_procedure) in lines.into_iter().zip(in_procedure) {
            if !in_procedure && context.owner_of(line.code.start) == Some(index) {
                remaining.push(line);
            }
        }
        self.add_lines_without_procedure(&remaining, parts);
        Ok(())
    }

    /// /DEBUG:FASTLINK leaves the procedures in the object files, and assemblers may write none.
    fn add_lines_without_procedure(&mut self, lines: &[Line], parts: &Parts<'_>) {
        let is_assembly = CompileRecord::find(parts.symbols).is_some_and(|record| record.is_assembly());
        for table in lines.chunk_by(|a, b| a.table_start == b.table_start) {
            let path = self.symbols.text(self.symbols.file(table[0].file).path);
            match table[0].table_start {
                Some(entry) if !is_assembly && !is_assembly_source(path) => self.add_unnamed_function(entry, table),
                // One table may cover many routines, which only their public symbols tell apart.
                _ => self.add_loose_lines(table),
            }
        }
    }

    fn add_unnamed_function(&mut self, entry: u32, lines: &[Line]) {
        self.outline.add_code(entry..lines[0].code.start);
        for line in lines {
            self.outline.add_code(line.code.clone());
            self.outline.set_line(line.code.clone(), None, Some(line.file), line.line);
        }
        self.outline.finish(&mut self.symbols, entry, Name::default(), true);
    }

    fn add_loose_lines(&mut self, lines: &[Line]) {
        for line in lines {
            let loose = LooseLine { address: line.code.start, file: Some(line.file), line: line.line };
            self.symbols.loose_lines.push(loose);
        }
    }

    fn callee(&mut self, id: Option<u32>, context: &Context<'_>) -> Result<Name> {
        // No function has the id 0.
        let id = id.unwrap_or(0);
        if let Some(&name) = self.callees.get(&id) {
            return Ok(name);
        }
        let text = context.items.function_name(id);
        let text = text.as_deref().unwrap_or(b"[unnamed inlined function]");
        let name = self.symbols.plain_name(&names::with_stable_namespaces(text))?;
        self.callees.insert(id, name);
        Ok(name)
    }
}
