//! Maps written by link.exe (Visual C++ 6 onwards), lld-link, GNU ld, Delphi and C++Builder.
//!
//! A map is read row by row, so its size does not add to memory. Rows are told apart by their
//! shape, because headings and spacing vary with the linker.

mod blocks;
mod completeness;
mod delphi;
mod dialect;
mod error;
mod gnu;
mod labels;
mod reader;
mod rows;

use std::io::Read;
use std::ops::ControlFlow;

use serde::{Deserialize, Deserializer, Serialize};

use crate::model::address::{Rva, Section, Va};
use crate::model::error::Result;
use crate::model::symbols::Symbols;
use blocks::Rows;
use delphi::DelphiReader;
pub(crate) use dialect::{CodeStart, Dialect};
use error::MapError;
use gnu::GnuReader;
use reader::MapReader;
use rows::SymbolColumns;

/// A file that has not given its load address by this line is no map.
const LONGEST_HEADER: u64 = 200;

/// How much of a map is looked at to tell its dialect.
const HEAD_BYTES: u64 = 4096;

/// These are kept in the cache folder. If the same map is to give others, raise `READERS_REVISION`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MapFacts {
    pub dialect: Dialect,
    /// The module's name, without its extension.
    pub name: String,
    /// `None` in a map that lld-link wrote with /Brepro, and in every dialect but Microsoft's.
    pub timestamp: Option<u32>,
    pub base: Va,
    /// Only sections with a symbol, since nothing else gives a section's address.
    pub sections: Vec<Section>,
    /// The last symbol in code. lld-link lists import thunks past the end of its section rows.
    pub last_code_symbol: Option<Rva>,
    /// Empty in Microsoft's dialect, whose maps need no such proof that they are a binary's own.
    pub code_starts: Vec<CodeStart>,
    pub entry: Option<Rva>,
    /// The extension that the entry point's name or the base implies.
    #[serde(deserialize_with = "known_extension")]
    pub extension: Option<Extension>,
    /// C names have x86 decoration.
    pub x86: bool,
    pub incremental: bool,
    pub has_exports_table: bool,
    /// Each `library:object` with code, and whether a line block covers any of it.
    pub objects: Vec<(String, bool)>,
    /// Of the symbols and lines. The base does not change it.
    pub hash: String,
    /// Of all the file's bytes, if whoever opened it has taken one.
    #[serde(skip)]
    pub file_hash: Option<u128>,
}

/// `dll` or `exe`.
type Extension = &'static str;

fn known_extension<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Extension>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    let known = ["dll", "exe"].into_iter().find(|&known| known == text);
    known.map(Some).ok_or_else(|| serde::de::Error::custom("unknown extension"))
}

/// Whether the start of a text file looks like a map of any linker.
pub(crate) fn looks_like_map(head: &[u8]) -> bool {
    let head = super::plain_string(head).to_ascii_lowercase();
    ["preferred load address is", "publics by value", "linker script and memory map", "memory configuration"]
        .iter()
        .any(|heading| head.contains(heading))
        || head.split(['\r', '\n']).any(|row| row.split_whitespace().eq(["start", "length", "name", "class"]))
        || dialect::is_gnu_map_for_windows(&head)
}

/// Reads a map, and adds its functions and lines to `symbols` if given.
pub(crate) fn read(source: impl Read + Send, symbols: Option<&mut Symbols>) -> Result<MapFacts> {
    let mut source = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut head = Vec::new();
    (&mut source).take(HEAD_BYTES).read_to_end(&mut head).map_err(MapError::Unreadable)?;
    let dialect = Dialect::of(&super::plain_string(&head));
    let rows = Rows::new(head, source);
    match dialect {
        Dialect::Microsoft => {
            let mut reader = MapReader::new(symbols);
            rows.each(SymbolColumns::of, |line, row, columns| {
                reader.row(row, columns.as_ref()).map_err(|cause| MapError::OnLine { line, cause })?;
                let is_no_map = reader.is_in_header() && line > LONGEST_HEADER;
                Ok(if is_no_map { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            reader.finish()
        }
        Dialect::Gnu => {
            let mut reader = GnuReader::default();
            rows.each(
                |_| (),
                |_, row, ()| {
                    reader.row(row);
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            reader.finish(symbols)
        }
        Dialect::Delphi => {
            let mut reader = DelphiReader::new(symbols);
            rows.each(
                |_| (),
                |line, row, ()| {
                    reader.row(row).map_err(|cause| MapError::OnLine { line, cause })?;
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            reader.finish()
        }
    }
}
