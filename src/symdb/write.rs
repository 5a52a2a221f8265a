//! Turns finished symbols into a database.
//!
//! Everything is numbered in the order of its first use by address. Neighbouring rows then hold
//! neighbouring numbers, which pack well, and the bytes do not depend on how threads shared the
//! reading.

use rustc_hash::FxHashMap;

use super::error::DatabaseError;
use super::exports::ExportWriter;
use super::series::{Functions, Lines, Row, Series, Unwinding};
use super::table::TableWriter;
use super::{Meta, container, line_code, text};
use crate::formats::unwind::{Scheme, UnwindTable};
use crate::model::error::Result;
use crate::model::symbols::{FileId, HIDDEN_LINE, NO_LINE, Name, Span, Symbols};

// How many rows make a run in each series. Longer runs are smaller, and slower to search.
const SHORT_LINE_RUN: usize = 8;
const LINE_RUN: usize = 16;
const FUNCTION_RUN: usize = 64;
const UNWIND_RUN: usize = 64;

const DEFLATE_LEVEL: u8 = 2;

type Section = (container::Tag, Vec<u8>);

/// A function in one source file, whether it was called or inlined.
struct Origin {
    name: u32,
    decorated: bool,
    /// Counted from 1.
    file: u32,
    /// The lowest line seen, or `u32::MAX` while there is none.
    first_line: u32,
}

impl Origin {
    fn include_line(&mut self, line: u32) {
        if line != NO_LINE {
            self.first_line = self.first_line.min(line);
        }
    }

    fn line_code(&self, line: u32) -> u32 {
        match line {
            NO_LINE => line_code::NONE,
            HIDDEN_LINE => line_code::HIDDEN,
            _ => (line - self.first_line).checked_add(line_code::FIRST).unwrap_or(line_code::NONE),
        }
    }
}

struct Alias {
    address: u32,
    name: u32,
    decorated: bool,
}

/// Gives names, files and origins their numbers.
struct Numbering<'a> {
    symbols: &'a Symbols,
    names: Vec<&'a [u8]>,
    name_numbers: FxHashMap<&'a [u8], u32>,
    /// Without inlined calls a linker's name is used once, and looking for repeats would only cost time.
    linker_names_repeat: bool,
    /// Each file's name and checksum.
    files: Vec<(u32, &'a [u8])>,
    file_numbers: FxHashMap<(u32, &'a [u8]), u32>,
    /// By the model's id, the file's number once it has one.
    known_files: Vec<u32>,
    origins: Vec<Origin>,
    /// By name, the first origin that has it. Most names have only one.
    first_origins: Vec<u32>,
    later_origins: FxHashMap<(u32, bool, u32), u32>,
    /// Spares inlined functions the hashing of their names.
    known_callees: FxHashMap<(Name, Option<FileId>), u32>,
}

impl<'a> Numbering<'a> {
    fn new(symbols: &'a Symbols, code: &Symbols) -> Self {
        let expected = code.functions.len() + symbols.aliases.len();
        let inlines = code.scopes.iter().any(|scope| scope.call.is_some());
        Self {
            symbols,
            names: Vec::with_capacity(expected),
            name_numbers: FxHashMap::with_capacity_and_hasher(expected * usize::from(inlines), Default::default()),
            linker_names_repeat: inlines,
            files: Vec::new(),
            file_numbers: FxHashMap::default(),
            known_files: vec![0; symbols.files.len() + 1],
            origins: Vec::with_capacity(expected),
            first_origins: Vec::with_capacity(expected),
            later_origins: FxHashMap::default(),
            known_callees: FxHashMap::default(),
        }
    }

    fn name(&mut self, name: Name) -> u32 {
        let bytes = self.symbols.text(name);
        let mut add = || {
            self.names.push(bytes);
            self.first_origins.push(u32::MAX);
            self.names.len() as u32 - 1
        };
        if name.decorated && !self.linker_names_repeat {
            add()
        } else {
            *self.name_numbers.entry(bytes).or_insert_with(add)
        }
    }

    fn file(&mut self, id: FileId) -> u32 {
        if self.known_files[id.get() as usize] == 0 {
            let source = self.symbols.file(id);
            let file = (self.name(source.path), self.symbols.text(source.checksum));
            self.known_files[id.get() as usize] = *self.file_numbers.entry(file).or_insert_with(|| {
                self.files.push(file);
                self.files.len() as u32
            });
        }
        self.known_files[id.get() as usize]
    }

    /// The number of this origin, which is added if it is new.
    fn origin(&mut self, name: u32, decorated: bool, file: Option<FileId>) -> u32 {
        let file = file.map_or(0, |id| self.file(id));
        let next = self.origins.len() as u32;
        let first = next.min(self.first_origins[name as usize]);
        self.first_origins[name as usize] = first;
        let number = match self.origins.get(first as usize) {
            Some(origin) if (origin.decorated, origin.file) != (decorated, file) => {
                *self.later_origins.entry((name, decorated, file)).or_insert(next)
            }
            _ => first,
        };
        if number == next {
            self.origins.push(Origin { name, decorated, file, first_line: u32::MAX });
        }
        number
    }

    fn callee(&mut self, name: Name, file: Option<FileId>) -> u32 {
        if let Some(&number) = self.known_callees.get(&(name, file)) {
            return number;
        }
        let text = self.name(name);
        let number = self.origin(text, name.decorated, file);
        self.known_callees.insert((name, file), number);
        number
    }

    /// Numbers every scope's origin, and finds each origin's first line.
    fn scopes(&mut self, symbols: &Symbols) -> Vec<u32> {
        let mut origins = Vec::with_capacity(symbols.scopes.len());
        for function in &symbols.functions {
            let (first, name) = (origins.len(), self.name(function.name));
            for scope in symbols.scopes_of(function) {
                origins.push(match scope.call {
                    None => self.origin(name, function.name.decorated, scope.file),
                    Some(call) => {
                        self.origins[origins[first + call.caller as usize] as usize].include_line(call.line);
                        self.callee(call.callee, scope.file)
                    }
                });
            }
            for span in symbols.spans_of(function) {
                self.origins[origins[first + span.scope as usize] as usize].include_line(span.line);
            }
        }
        origins
    }
}

struct FlatCode {
    packed_scopes: Vec<u8>,
    function_rows: Vec<Row>,
    /// Their scopes count from the first of all functions.
    spans: Vec<Span>,
}

/// Numbers the scopes of all functions in one sequence.
/// The model is freed piece by piece, since this is where memory peaks.
fn flatten<'o>(mut symbols: Symbols, origin_of_scope: &[u32], origin: impl Fn(u32) -> &'o Origin) -> FlatCode {
    let (mut scopes, mut functions) = (TableWriter::new(), Vec::with_capacity(symbols.functions.len()));
    let mut first = 0;
    for function in &symbols.functions {
        functions.push([first, function.entry, u32::from(function.end_known)]);
        for (scope, place) in symbols.scopes_of(function).iter().zip(0..) {
            let (to_caller, line) = match scope.call {
                Some(call) => (place - call.caller, origin(first + call.caller).line_code(call.line)),
                None => (0, 0),
            };
            scopes.push([origin_of_scope[(first + place) as usize], to_caller, line]);
        }
        first += function.scopes.len() as u32;
    }
    symbols.scopes = Vec::new();
    let mut spans = Vec::with_capacity(symbols.spans.len());
    for (function, &[first, ..]) in symbols.functions.iter().zip(&functions) {
        spans.extend(symbols.spans_of(function).iter().map(|span| Span { scope: first + span.scope, ..*span }));
    }
    FlatCode { packed_scopes: scopes.finish(), function_rows: functions, spans }
}

/// The packed rows, and how many bytes of code have a line.
fn rows<'o>(mut spans: Vec<Span>, function_count: usize, origin: impl Fn(u32) -> &'o Origin) -> (Vec<u8>, u32) {
    // Where two functions claim the same code, the one that starts later has it.
    spans.sort_by_key(|span| span.start);
    let (mut rows, mut bytes_with_lines) = (Vec::with_capacity(spans.len() + function_count), 0);
    for (index, span) in spans.iter().enumerate() {
        let next = spans.get(index + 1).map_or(u32::MAX, |next| next.start);
        if next == span.start {
            continue;
        }
        rows.push([span.start, span.scope, origin(span.scope).line_code(span.line)]);
        if span.end < next {
            rows.push([span.end, span.scope, line_code::GAP]);
        }
        if span.line != NO_LINE {
            bytes_with_lines += span.end.min(next) - span.start;
        }
    }
    // Packing needs memory of its own, so this is freed first.
    drop(spans);
    rows.dedup_by_key(|&mut [_, scope, code]| (scope, code));
    // With few lines, names are most of the file and of a lookup's time, so the rows can afford to be quick.
    let run = if rows.len() < 4 * function_count { SHORT_LINE_RUN } else { LINE_RUN };
    (Series::<Lines>::pack(rows, run), bytes_with_lines)
}

/// Programs are numbered by how often they are used, so that most numbers are small.
fn unwind_sections(mut table: UnwindTable) -> [Section; 3] {
    let mut uses = vec![0_u32; table.programs.len()];
    for &(_, program) in &table.entries {
        uses[program as usize] += 1;
    }
    let mut order: Vec<usize> = (0..uses.len()).collect();
    order.sort_by_key(|&program| std::cmp::Reverse(uses[program]));
    let (mut numbers, mut programs, mut ends) = (uses, Vec::new(), TableWriter::new());
    for (program, number) in order.into_iter().zip(0..) {
        numbers[program] = number;
        programs.extend(&table.programs[program]);
        ends.push([programs.len() as u32]);
    }
    table.entries.sort_by_key(|(code, _)| code.start);
    let entries =
        table.entries.into_iter().map(|(code, program)| [code.start, code.end - code.start, numbers[program as usize]]);
    [
        (*b"UNWR", Series::<Unwinding>::pack(entries.collect(), UNWIND_RUN)),
        (*b"UNWE", ends.finish()),
        (*b"UNWP", miniz_oxide::deflate::compress_to_vec(&programs, DEFLATE_LEVEL)),
    ]
}

/// The sections that hold unwind data.
#[derive(Default)]
pub(crate) struct PackedUnwind {
    scheme: Option<Scheme>,
    sections: Vec<Section>,
}

impl PackedUnwind {
    pub fn new(table: Option<UnwindTable>) -> Self {
        match table.filter(|table| !table.entries.is_empty() || table.scheme.has_leaf_rule()) {
            Some(table) => Self { scheme: Some(table.scheme), sections: unwind_sections(table).into() },
            None => Self::default(),
        }
    }
}

/// The sections that hold symbols. They can be made while the rest of a database is not yet known.
pub(crate) struct PackedSymbols {
    may_lack_functions: bool,
    functions: u32,
    bytes_with_lines: u32,
    sections: Vec<Section>,
    exports: Option<Vec<u8>>,
}

impl PackedSymbols {
    pub fn new(symbols: Symbols) -> Self {
        pack_symbols(symbols)
    }

    /// Fills in the parts of `meta` that describe the symbols.
    pub fn into_file(self, mut meta: Meta, unwind: PackedUnwind) -> Result<Vec<u8>> {
        meta.may_lack_functions = self.may_lack_functions;
        meta.functions = self.functions;
        meta.bytes_with_lines = self.bytes_with_lines;
        meta.set_unwind(unwind.scheme);
        let mut sections = vec![(*b"META", serde_json::to_vec(&meta).map_err(DatabaseError::UnwritableMeta)?)];
        sections.extend(self.sections);
        sections.extend(unwind.sections);
        sections.extend(self.exports.map(|exports| (*b"EXPT", exports)));
        sections.retain(|(_, bytes)| !bytes.is_empty());
        Ok(container::join(&sections))
    }
}

/// Fills in the parts of `meta` that describe the symbols.
pub(crate) fn write(meta: Meta, symbols: Symbols, unwind: Option<UnwindTable>) -> Result<Vec<u8>> {
    PackedSymbols::new(symbols).into_file(meta, PackedUnwind::new(unwind))
}

fn pack_symbols(mut symbols: Symbols) -> PackedSymbols {
    let code = symbols.take_code();
    let function_count = code.functions.len();
    let mut numbering = Numbering::new(&symbols, &code);
    let origin_of_scope = numbering.scopes(&code);
    let mut aliases = Vec::with_capacity(symbols.aliases.len());
    for alias in &symbols.aliases {
        aliases.push(Alias {
            address: alias.address,
            name: numbering.name(alias.name),
            decorated: alias.name.decorated,
        });
    }
    aliases.sort_by_key(|alias| alias.address);
    // The braces move all of `numbering`, so that its hash tables are freed here.
    let Numbering { mut names, files, origins, .. } = { numbering };

    let pack_names = || {
        let exports = symbols.exports.as_deref().map(|exports| ExportWriter::new(exports, &mut names));
        (text::pack(names), exports)
    };
    let pack_code = || {
        let origin = |scope: u32| &origins[origin_of_scope[scope as usize] as usize];
        let FlatCode { packed_scopes, function_rows, spans } = flatten(code, &origin_of_scope, origin);
        (packed_scopes, rows(spans, function_count, origin), Series::<Functions>::pack(function_rows, FUNCTION_RUN))
    };
    let (((text, starts), exports), packed_code) = rayon::join(pack_names, pack_code);
    let (packed_scopes, (rows, bytes_with_lines), functions) = packed_code;
    let start = |name: u32| starts[name as usize];
    let origins = origins.iter().map(|origin| {
        let first_line = if origin.first_line == u32::MAX { 0 } else { origin.first_line };
        [start(origin.name), u32::from(origin.decorated), origin.file, first_line]
    });
    let aliases = aliases.iter().map(|alias| [alias.address, start(alias.name), u32::from(alias.decorated)]);
    let mut checksums: Vec<u8> = Vec::new();
    let files = TableWriter::pack(files.iter().map(|&(name, checksum)| {
        checksums.extend(checksum);
        [start(name), (checksums.len() - checksum.len()) as u32, checksum.len() as u32]
    }));

    let sections = vec![
        (*b"ROWS", rows),
        (*b"SCOP", packed_scopes),
        (*b"ORIG", TableWriter::pack(origins)),
        (*b"FUNC", functions),
        (*b"ALIA", TableWriter::pack(aliases)),
        (*b"FILE", files),
        (*b"SUMS", checksums),
        (*b"TEXT", text),
    ];
    PackedSymbols {
        may_lack_functions: symbols.may_lack_functions,
        functions: function_count as u32,
        bytes_with_lines,
        sections,
        exports: exports.map(|exports| exports.pack(&starts)),
    }
}
