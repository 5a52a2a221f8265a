//! From a function's name to its address.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::build::CachedBuild;
use super::cache::lock;
use super::describe::{Decoder, without_thumb_bit};
use super::{BuildName, Request, ResolveError};
use crate::model::address::{Rva, Va};
use crate::model::error::Result;
use crate::model::exports::{Export, ExportTarget};
use crate::model::names;
use crate::patterns::NamePattern;

/// A build's names, each list in the order of their addresses.
pub(super) struct NameIndex {
    /// Every name of every function.
    pub functions: Vec<NamedFunction>,
    /// Without forwarders. `None` if the database does not know the exports.
    exports: Option<Vec<NamedExport>>,
}

struct NamedExport {
    rva: Rva,
    ordinal: u32,
    /// As the table has it and undecorated, or none.
    spellings: Vec<String>,
}

pub(super) struct NamedFunction {
    /// As the linker saw it.
    symbol: String,
    /// As the source has it.
    pub function: String,
    pub entry: Rva,
    pub size: u32,
}

#[derive(Debug, Serialize)]
pub(crate) struct Symbol {
    pub module: String,
    pub symbol: String,
    pub function: String,
    pub rva: Rva,
    /// At the preferred base, if the build has just one.
    pub address: Option<Va>,
    /// Of all its code. From a map alone, this includes the padding behind it.
    pub size: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub build: BuildName,
}

impl NamedFunction {
    pub fn has_spelling(&self, fits: impl Fn(&str) -> bool) -> bool {
        fits(&self.symbol) || fits(&self.function) || fits(without_parameters(&self.function))
    }
}

impl NameIndex {
    /// The entries of the functions with this name.
    pub fn entries_of(&self, name: &str) -> Vec<Rva> {
        let named = self.functions.iter().filter(|function| function.has_spelling(|spelling| spelling == name));
        let mut entries: Vec<Rva> = named.map(|function| function.entry).collect();
        entries.dedup();
        entries
    }

    pub fn has_jump_thunks(&self) -> bool {
        self.functions.iter().any(|function| is_jump_thunk(function.symbol.as_bytes()))
    }

    pub fn knows_exports(&self) -> bool {
        self.exports.is_some()
    }

    fn exports(&self) -> &[NamedExport] {
        self.exports.as_deref().unwrap_or_default()
    }

    /// The addresses of the exports with this name. Debuggers call one that has none `Ordinal87`.
    pub fn exports_called(&self, name: &str) -> Vec<Rva> {
        let ordinal = name.strip_prefix("Ordinal").and_then(|number| number.parse().ok());
        let mut rvas = Vec::new();
        for export in self.exports() {
            let has_name =
                export.spellings.iter().any(|spelling| spelling == name || without_parameters(spelling) == name);
            if has_name || ordinal == Some(export.ordinal) {
                rvas.push(export.rva);
            }
        }
        rvas.dedup();
        rvas
    }

    /// Whether one lies after `start`, and at or before `end`. Some reporters ignore those without a name.
    pub fn has_named_export_between(&self, start: Rva, end: Rva) -> bool {
        self.exports().iter().any(|export| start < export.rva && export.rva <= end && !export.spellings.is_empty())
    }
}

/// Whether this is the name of an entry in an incremental link's table of jumps. A map has
/// `@ILT+5(_main)`, and the PDB reader names those that have no symbol.
pub(super) fn is_jump_thunk(symbol: &[u8]) -> bool {
    symbol.starts_with(b"@ILT+") || symbol.starts_with(b"ILT+") || symbol == b"[incremental-link thunk]"
}

/// `ns::f` for `ns::f(int) const`.
pub(super) fn without_parameters(function: &str) -> &str {
    let Some(closing) = function.rfind(')') else { return function };
    let mut depth = 0;
    for (at, byte) in function[..=closing].bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' => depth -= 1,
            _ => {}
        }
        if depth == 0 && at > 0 {
            return &function[..at];
        }
    }
    function
}

pub(super) fn matcher(pattern: &str) -> Result<NamePattern> {
    if pattern.trim().is_empty() {
        return Err(ResolveError::EmptyPattern.into());
    }
    NamePattern::for_symbols(pattern)
}

pub(super) fn read_index(decoder: Decoder<'_>) -> Result<NameIndex> {
    let database = decoder.database;
    let mut functions = BTreeMap::new();
    database.each_function_part(|part, frame, function| {
        let (_, size) = functions.entry(function.entry).or_insert((frame.name, 0));
        *size += part.end - part.start;
    })?;
    let mut index = Vec::new();
    for (entry, (name, size)) in functions {
        for name in std::iter::once(name).chain(database.aliases(entry)?) {
            let symbol = decoder.symbol(name)?;
            if !symbol.is_empty() {
                index.push(NamedFunction { symbol, function: decoder.function(name)?, entry, size });
            }
        }
    }
    let exports = database.exports()?.map(|exports| name_exports(decoder, exports));
    Ok(NameIndex { functions: index, exports })
}

fn name_exports(decoder: Decoder<'_>, exports: Vec<Export>) -> Vec<NamedExport> {
    let mut named = Vec::new();
    for export in exports {
        let ExportTarget::Address(address) = export.target else { continue };
        let mut spellings = Vec::new();
        if let Some(name) = &export.name {
            let symbol = decoder.text(name);
            spellings.push(names::undecorate(&symbol, decoder.database.meta.x86_names).into_owned());
            // GNU ld exports an x86 `__stdcall` function as `name@8`, with no underscore before it.
            if let Some((name, size)) = symbol.rsplit_once('@')
                && size.parse::<u32>().is_ok()
            {
                spellings.push(name.to_owned());
            }
            spellings.push(symbol);
        }
        let rva = without_thumb_bit(Rva(address), &decoder.database.meta);
        named.push(NamedExport { rva, ordinal: export.ordinal, spellings });
    }
    named.sort_by_key(|export| export.rva);
    named
}

impl Request {
    pub(super) fn name_index(&self, build: &CachedBuild) -> Result<Arc<NameIndex>> {
        if let Some(index) = lock(&self.name_indexes).get(build.path()) {
            return index.clone();
        }
        let database = self.symbols.database(build)?;
        let index = read_index(self.decoder(&database)).map(Arc::new);
        lock(&self.name_indexes).insert(build.path().to_owned(), index.clone());
        index
    }

    /// The functions whose names match, in every build that fits the options.
    pub fn find_symbols(&self, pattern: &str) -> Result<Vec<Symbol>> {
        let matcher = matcher(pattern)?;
        let mut symbols = Vec::new();
        for build in self.builds_of(&self.chosen_module()).map_err(ResolveError::NoBuild)? {
            let base = match build.bases(self.options.release.as_deref())[..] {
                [only] => Some(only),
                _ => None,
            };
            if self.overrun().is_some() {
                break;
            }
            let database = self.symbols.database(&build)?;
            // It is not kept, since a store may have more builds than memory has room for.
            let index = read_index(self.decoder(&database))?;
            for named in &index.functions {
                if !named.has_spelling(|spelling| matcher.matches(spelling)) {
                    continue;
                }
                let outermost = self.decoder(&database).frames_at(named.entry)?.pop();
                self.budget.spend(1);
                symbols.push(Symbol {
                    module: build.module().to_owned(),
                    symbol: named.symbol.clone(),
                    function: named.function.clone(),
                    rva: named.entry,
                    address: base.map(|base| Va(base.0.wrapping_add(named.entry.0.into()))),
                    size: named.size,
                    line: outermost.as_ref().and_then(|frame| frame.line),
                    file: outermost.and_then(|frame| frame.file),
                    build: build.name(),
                });
            }
        }
        Ok(symbols)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_brackets_are_parameters() {
        for (function, expected) in [
            ("ns::f(int) const", "ns::f"),
            ("f(void (*)(int))", "f"),
            ("T::operator()(int)", "T::operator()"),
            ("(anonymous namespace)::f", "(anonymous namespace)::f"),
            ("main", "main"),
        ] {
            assert_eq!(without_parameters(function), expected);
        }
    }

    #[test]
    fn a_pattern_matches_a_part_unless_it_has_wildcards() {
        for (pattern, name, expected) in [
            ("ROW", "draw_row_fast", true),
            ("row*", "draw_row", false),
            ("dr?w*", "draw_row", true),
            ("operator[]", "T::operator[](int)", true),
            ("{a,b}", "a", false),
        ] {
            assert_eq!(matcher(pattern).unwrap().matches(name), expected, "{pattern}");
        }
    }
}
