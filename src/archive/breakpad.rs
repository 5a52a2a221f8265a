//! Spells a database as the text of a Breakpad symbol file.
//!
//! The records come in the order MODULE, INFO, FILE, INLINE_ORIGIN, then each FUNC with its INLINE
//! and line records, then STACK.

use std::fmt::{Arguments, Write};
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::files;
use crate::formats::unwind::{self, Scheme};
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::model::identity::{Identity, Machine, Platform, stem};
use crate::model::names;
use crate::store::{Build, Store};
use crate::symdb::{Database, RawFrame, StoredName};

/// How many of a function's latest INLINE records are searched for one to extend.
const INLINE_LOOK_BACK: usize = 64;

/// A build's symbol file, before its text is made.
pub(crate) struct BreakpadFile<'a> {
    build: &'a Build,
    pub debug_name: &'a str,
    pub id: String,
}

impl<'a> BreakpadFile<'a> {
    /// `None` for a build with no debug id.
    pub fn of(build: &'a Build) -> Option<Self> {
        let identity = &build.meta.identity;
        let debug_name = build.meta.debug_name.as_ref().unwrap_or(&identity.name);
        Some(Self { build, debug_name, id: module_id(identity)? })
    }

    /// Where stack walkers look for it. The parts come from the store, so check them before they make a path.
    pub fn path(&self) -> [String; 3] {
        let name = self.debug_name;
        // Stack walkers drop no other extension.
        let start = if files::has_extension(Path::new(name), "pdb") { stem(name) } else { name };
        [name.to_owned(), self.id.clone(), format!("{start}.sym")]
    }

    pub fn text(&self, store: &Store) -> Result<String> {
        let database = store.database(self.build.best_database())?;
        let mut text = header(&self.build.meta.identity, &self.id, &one_line(self.debug_name.as_bytes()));
        add_records(&mut text, &database)?;
        Ok(text)
    }
}

/// The id by which Breakpad knows a build.
fn module_id(identity: &Identity) -> Option<String> {
    let id = identity.debug_id.as_ref()?;
    match identity.platform {
        Platform::Windows => Some(id.server_key()),
        Platform::Linux => Some(id.elf_module_id().server_key()),
    }
}

/// The MODULE and INFO records.
fn header(identity: &Identity, id: &str, debug_name: &str) -> String {
    let system = match identity.platform {
        Platform::Windows => "windows",
        Platform::Linux => "Linux",
    };
    let cpu = match identity.machine {
        Some(Machine::X64) => "x86_64".to_owned(),
        Some(machine) => machine.to_string(),
        None => "unknown".to_owned(),
    };
    let mut text = format!("MODULE {system} {cpu} {id} {debug_name}\n");
    if let (Some(timestamp), Some(size)) = (identity.timestamp, identity.image_size) {
        let name = one_line(identity.name.as_bytes());
        add_line(&mut text, format_args!("INFO CODE_ID {timestamp:08X}{size:x} {name}"));
    } else if identity.platform == Platform::Linux
        && let Some(build_id) = identity.debug_id.as_ref().filter(|build_id| build_id.as_str() != id)
    {
        add_line(&mut text, format_args!("INFO CODE_ID {build_id}"));
    }
    text
}

/// All that follows the header.
fn add_records(text: &mut String, database: &Database) -> Result<()> {
    for number in 1..=database.file_count() {
        let (path, _checksum) = database.file(number)?;
        add_line(text, format_args!("FILE {number} {}", one_line(&path)));
    }

    let mut functions = FunctionWriter::new(database);
    let has_leaf_rule = database.meta.unwind.is_some_and(Scheme::has_leaf_rule);
    // Code that needs no unwind entry in the binary, but does need a record in this file.
    let mut leaves: Vec<Range<u32>> = Vec::new();
    database.each_span(|code, frames| {
        if has_leaf_rule && database.unwind_at(Rva(code.start)).is_none() {
            match leaves.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => leaves.push(code.clone()),
            }
        }
        functions.add_span(code, frames)
    })?;
    functions.end_function()?;
    *text += &functions.origin_records;
    *text += &functions.function_records;

    if database.meta.unwind == Some(Scheme::Cfi) {
        *text += &unwind::cfi::records(&database.unwind_entries().collect::<Result<Vec<_>>>()?);
    } else if let Some(scheme) = database.meta.unwind {
        for entry in database.unwind_entries() {
            let (code, program) = entry?;
            *text += &unwind::records(scheme, &code, program);
        }
        for code in &leaves {
            *text += &unwind::records(scheme, code, unwind::leaf_program(scheme).unwrap_or_default());
        }
    }
    Ok(())
}

fn add_line(text: &mut String, line: Arguments<'_>) {
    // Writing to a string cannot fail.
    writeln!(text, "{line}").ok();
}

fn one_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FunctionId {
    number: usize,
    name: StoredName,
}

/// A FUNC record in the making: one stretch of a function's code, with no gap in it.
#[derive(Default)]
struct OpenFunction {
    /// `None` before the first span.
    id: Option<FunctionId>,
    code: Range<u32>,
    inlines: Vec<InlineRecord>,
    line_records: String,
}

struct InlineRecord {
    /// 0 for a call in the function itself.
    depth: usize,
    /// Tells this call from others of the same function.
    scope: u32,
    call_line: u32,
    call_file: u32,
    origin: usize,
    code: Range<u32>,
}

/// Gathers a database's spans, which come in address order, into FUNC records.
struct FunctionWriter<'a> {
    database: &'a Database,
    /// The number of each inlined function's INLINE_ORIGIN record.
    origins: FxHashMap<StoredName, usize>,
    origin_records: String,
    function_records: String,
    open: OpenFunction,
}

impl<'a> FunctionWriter<'a> {
    fn new(database: &'a Database) -> Self {
        Self {
            database,
            origins: FxHashMap::default(),
            origin_records: String::new(),
            function_records: String::new(),
            open: OpenFunction::default(),
        }
    }

    /// `frames` are those of all of `code`, innermost first.
    fn add_span(&mut self, code: Range<u32>, frames: &[RawFrame]) -> Result<()> {
        let (Some(innermost), Some(outermost)) = (frames.first(), frames.last()) else { return Ok(()) };
        let id = Some(FunctionId { number: self.database.function(outermost)?.number, name: outermost.name });
        if id != self.open.id || code.start != self.open.code.end {
            self.end_function()?;
            self.open = OpenFunction { id, code: code.clone(), ..OpenFunction::default() };
        }
        self.open.code.end = code.end;
        for (depth, [callee, caller]) in frames.array_windows().rev().enumerate() {
            self.add_inlined_call(depth, callee, caller, &code)?;
        }
        if let Some(file) = innermost.file {
            let line = innermost.line.unwrap_or(0);
            add_line(&mut self.open.line_records, format_args!("{:x} {:x} {line} {file}", code.start, code.len()));
        }
        Ok(())
    }

    fn add_inlined_call(
        &mut self,
        depth: usize,
        callee: &RawFrame,
        caller: &RawFrame,
        code: &Range<u32>,
    ) -> Result<()> {
        let mut latest = self.open.inlines.iter_mut().rev().take(INLINE_LOOK_BACK);
        if let Some(previous) = latest.find(|inline| inline.depth == depth)
            && previous.scope == callee.scope
            && previous.code.end == code.start
        {
            previous.code.end = code.end;
            return Ok(());
        }
        let origin = self.origin(callee.name)?;
        self.open.inlines.push(InlineRecord {
            depth,
            scope: callee.scope,
            call_line: caller.line.unwrap_or(0),
            call_file: caller.file.unwrap_or(0),
            origin,
            code: code.clone(),
        });
        Ok(())
    }

    /// The number of a function's INLINE_ORIGIN record, which is written on first use.
    fn origin(&mut self, name: StoredName) -> Result<usize> {
        if let Some(&number) = self.origins.get(&name) {
            return Ok(number);
        }
        let number = self.origins.len();
        self.origins.insert(name, number);
        let name = self.readable(name)?;
        add_line(&mut self.origin_records, format_args!("INLINE_ORIGIN {number} {name}"));
        Ok(number)
    }

    fn end_function(&mut self) -> Result<()> {
        let function = std::mem::take(&mut self.open);
        let Some(id) = function.id else { return Ok(()) };
        let name = self.readable(id.name)?;
        let folded = if self.database.aliases(Rva(function.code.start))?.is_empty() { "" } else { "m " };
        let text = &mut self.function_records;
        add_line(text, format_args!("FUNC {folded}{:x} {:x} 0 {name}", function.code.start, function.code.len()));
        for InlineRecord { depth, call_line, call_file, origin, code, .. } in function.inlines {
            let size = code.len();
            add_line(text, format_args!("INLINE {depth} {call_line} {call_file} {origin} {:x} {size:x}", code.start));
        }
        text.push_str(&function.line_records);
        Ok(())
    }

    fn readable(&self, name: StoredName) -> Result<String> {
        let text = one_line(&self.database.name(name)?);
        if text.is_empty() {
            // A record must have a name, and this is Breakpad's for none.
            return Ok("<name omitted>".to_owned());
        }
        Ok(if name.decorated { names::undecorate(&text, self.database.meta.x86_names).into_owned() } else { text })
    }
}
