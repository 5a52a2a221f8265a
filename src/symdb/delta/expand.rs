//! Makes a complete database of a delta, by way of the symbol model.

use rustc_hash::FxHashMap;

use crate::formats::unwind::UnwindTable;
use crate::model::error::Result;
use crate::model::symbols::{Call, FileId, Function, HIDDEN_LINE, NO_LINE, Name, PublicSymbol, Scope, Span, Symbols};
use crate::symdb::error::Inconsistent;
use crate::symdb::{Database, Meta, RawFrame, StoredName, write};

/// A function as it is gathered from spans all over the module.
struct Gathered {
    entry: u32,
    name: Name,
    end_known: bool,
    scopes: Vec<Scope>,
    spans: Vec<Span>,
}

struct Expansion<'a> {
    delta: &'a Database,
    symbols: Symbols,
    names: FxHashMap<StoredName, Name>,
    functions: Vec<Gathered>,
    /// By the delta's number for a scope, its function and its place there.
    places: FxHashMap<u32, (usize, u32)>,
}

fn line_of(frame: &RawFrame) -> u32 {
    if frame.hidden { HIDDEN_LINE } else { frame.line.unwrap_or(NO_LINE) }
}

impl Expansion<'_> {
    fn name(&mut self, stored: StoredName) -> Result<Name> {
        if let Some(&name) = self.names.get(&stored) {
            return Ok(name);
        }
        let mut name = self.symbols.plain_name(&self.delta.name(stored)?)?;
        name.decorated = stored.decorated;
        self.names.insert(stored, name);
        Ok(name)
    }

    /// All files have been added, in the delta's order.
    fn file(&self, number: u32) -> Result<Option<FileId>> {
        if number <= self.delta.file_count() { Ok(FileId::new(number)) } else { Err(Inconsistent.into()) }
    }

    fn add_functions(&mut self) -> Result<()> {
        let (tables, file) = (self.delta.tables(), self.delta.tables().complete_file());
        for row in tables.functions() {
            let [entry, first_scope, end_known] = row.ok_or(Inconsistent)?;
            let origin = tables.scope(file, first_scope).and_then(|scope| tables.origin(file, scope.origin));
            let origin = origin.ok_or(Inconsistent)?;
            let (name, scopes) = (self.name(origin.name)?, vec![Scope { file: self.file(origin.file)?, call: None }]);
            self.places.insert(first_scope, (self.functions.len(), 0));
            self.functions.push(Gathered { entry, name, end_known: end_known != 0, scopes, spans: Vec::new() });
        }
        Ok(())
    }

    fn add_span(&mut self, start: u32, end: u32, frames: &[RawFrame]) -> Result<()> {
        let Some(outermost) = frames.last() else { return Ok(()) };
        let function = self.delta.function(outermost)?.number;
        // The place and the line of the frame before, which is the caller's.
        let (mut scope, mut line) = (0, NO_LINE);
        for frame in frames.iter().rev() {
            scope = match self.places.get(&frame.scope) {
                Some(&(owner, place)) if owner == function => place,
                Some(_) => return Err(Inconsistent.into()),
                None => {
                    let call = Call { callee: self.name(frame.name)?, caller: scope, line };
                    let file = self.file(frame.file.unwrap_or(0))?;
                    let scopes = &mut self.functions[function].scopes;
                    let place = scopes.len() as u32;
                    scopes.push(Scope { file, call: frame.is_inlined.then_some(call) });
                    self.places.insert(frame.scope, (function, place));
                    place
                }
            };
            line = line_of(frame);
        }
        self.functions[function].spans.push(Span { start, end, scope, line });
        Ok(())
    }

    fn finish(self) -> Symbols {
        let mut symbols = self.symbols;
        for Gathered { entry, name, end_known, scopes, spans } in self.functions {
            let (first_scope, first_span) = (symbols.scopes.len() as u32, symbols.spans.len() as u32);
            symbols.scopes.extend(scopes);
            symbols.spans.extend(spans);
            let (scopes, spans) = (first_scope..symbols.scopes.len() as u32, first_span..symbols.spans.len() as u32);
            symbols.functions.push(Function { entry, name, end_known, kept: true, scopes, spans });
        }
        symbols
    }
}

fn unwind_table(delta: &Database) -> Result<Option<UnwindTable>> {
    let Some(mut table) = delta.meta.unwind.map(UnwindTable::new) else { return Ok(None) };
    for entry in delta.unwind_entries() {
        let (code, program) = entry?;
        let number = table.intern(program);
        table.entries.push((code, number));
    }
    Ok(Some(table))
}

/// It gives the delta's answers, but need not have the bytes of the database that the delta was made from.
pub(in crate::symdb) fn expand(delta: &Database) -> Result<Database> {
    let mut symbols = Symbols::default();
    symbols.may_lack_functions = delta.meta.may_lack_functions;
    symbols.exports = delta.exports_of_any_platform()?;
    for number in 1..=delta.file_count() {
        let (path, checksum) = delta.file(number)?;
        symbols.add_file(&path, checksum)?;
    }
    let mut expansion =
        Expansion { delta, symbols, names: FxHashMap::default(), functions: Vec::new(), places: FxHashMap::default() };
    expansion.add_functions()?;
    delta.each_span(|code, frames| expansion.add_span(code.start, code.end, frames))?;
    for row in delta.tables().aliases() {
        let [address, start, decorated] = row.ok_or(Inconsistent)?;
        let name = expansion.name(StoredName::new(start, decorated))?;
        expansion.symbols.aliases.push(PublicSymbol { address, name, size: 0 });
    }
    let meta = Meta { keyframe: None, ..delta.meta.clone() };
    Database::from_bytes(write(meta, expansion.finish(), unwind_table(delta)?)?)
}
