//! The `EXPT` section: a count, and a table of ordinal, name, address and forwarder.
//!
//! The count keeps the section from being empty, so a module without exports differs from a
//! database that does not know them. Most exports have a function's name, and share its text.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::table::{Table, TableWriter};
use crate::model::error::Result;
use crate::model::exports::{Export, ExportTarget};

const COUNT_BYTES: usize = 4;
/// In the name and forwarder columns. Any other cell is one more than a start in the text.
pub(super) const NO_TEXT: u32 = 0;

/// Ordinal, name, address, forwarder.
pub(super) type Row = [u32; 4];

/// Exports whose strings have their places among a database's names.
pub(super) struct ExportWriter<'a> {
    exports: &'a [Export],
    name_numbers: FxHashMap<&'a [u8], usize>,
}

fn forwarder(export: &Export) -> Option<&[u8]> {
    match &export.target {
        ExportTarget::Address(_) => None,
        ExportTarget::Forwarder(text) => Some(text),
    }
}

impl<'a> ExportWriter<'a> {
    /// Adds the strings that `names` lacks to it.
    pub fn new(exports: &'a [Export], names: &mut Vec<&'a [u8]>) -> Self {
        let strings = || exports.iter().flat_map(|export| [export.name.as_deref(), forwarder(export)]).flatten();
        let mut found: FxHashMap<&[u8], Option<usize>> = strings().map(|string| (string, None)).collect();
        if !found.is_empty() {
            for (number, name) in names.iter().enumerate() {
                if let Some(place) = found.get_mut(name) {
                    place.get_or_insert(number);
                }
            }
        }
        let mut name_numbers = FxHashMap::default();
        for string in strings() {
            name_numbers.entry(string).or_insert_with(|| {
                found[string].unwrap_or_else(|| {
                    names.push(string);
                    names.len() - 1
                })
            });
        }
        Self { exports, name_numbers }
    }

    /// `starts` says where each name starts in the packed text.
    pub fn pack(&self, starts: &[u32]) -> Vec<u8> {
        let cell = |string: Option<&[u8]>| string.map_or(NO_TEXT, |string| starts[self.name_numbers[string]] + 1);
        let rows = self.exports.iter().map(|export| {
            let address = match export.target {
                ExportTarget::Address(address) => address,
                ExportTarget::Forwarder(_) => 0,
            };
            [export.ordinal, cell(export.name.as_deref()), address, cell(forwarder(export))]
        });
        [&(self.exports.len() as u32).to_le_bytes()[..], &TableWriter::pack(rows)].concat()
    }
}

/// `None` means damage.
pub(super) fn rows(file: &[u8], section: Range<usize>) -> Option<Vec<Row>> {
    let count = u32::from_le_bytes(*file[section.clone()].first_chunk::<COUNT_BYTES>()?);
    let table: Table<4> = Table::new(file, section.start + COUNT_BYTES..section.end)?;
    (0..count as usize).map(|index| table.get(file, index)).collect()
}

/// `text` gives the name that starts at a place.
pub(super) fn read([ordinal, name, address, forwarder]: Row, text: impl Fn(u32) -> Result<Vec<u8>>) -> Result<Export> {
    let name = if name == NO_TEXT { None } else { Some(text(name - 1)?) };
    let target = match forwarder {
        NO_TEXT => ExportTarget::Address(address),
        _ => ExportTarget::Forwarder(text(forwarder - 1)?),
    };
    Ok(Export { ordinal, name, target })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::symbols::{PublicSymbol, Symbols};
    use crate::symdb::{Database, Meta, write};

    #[test]
    fn exports_come_back_and_none_differs_from_unknown() {
        let some = vec![
            Export { ordinal: 1, name: Some(b"draw".into()), target: ExportTarget::Address(0x1000) },
            Export { ordinal: 1, name: Some(b"Paint".into()), target: ExportTarget::Address(0x1000) },
            Export { ordinal: 87, name: None, target: ExportTarget::Address(0x1008) },
            Export { ordinal: 88, name: Some(b"Far".into()), target: ExportTarget::Forwarder(b"other.#12".into()) },
        ];
        for exports in [None, Some(Vec::new()), Some(some)] {
            let mut symbols = Symbols::default();
            let name = symbols.linker_name(b"draw").unwrap();
            symbols.publics.push(PublicSymbol { address: 0x1000, name, size: 0x10 });
            symbols.exports.clone_from(&exports);
            symbols.finish();
            let database = Database::from_bytes(write(Meta::default(), symbols, None).unwrap()).unwrap();
            assert_eq!(database.exports().unwrap(), exports);
        }
    }
}
