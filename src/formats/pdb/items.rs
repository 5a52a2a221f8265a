//! Names and command lines from the id and type streams. Each stream is read when first needed.
//!
//! An item that is missing or cannot be parsed is `None`, since the rest of the PDB is still of use.

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::codeview::{self as cv, DEBUG_S_CROSSSCOPEEXPORTS, DEBUG_S_CROSSSCOPEIMPORTS};
use super::item_stream::ItemStream;
use super::records::subsections;
use super::{Parts, Pdb};
use crate::formats::cursor::Cursor;
use crate::model::limits;

// Stream numbers that the format fixes.
const TYPE_STREAM: u16 = 2;
const ID_STREAM: u16 = 4;

/// The place of the command line among an LF_BUILDINFO record's arguments.
const BUILD_INFO_COMMAND_ARGUMENTS: usize = 4;

/// Set in an id that belongs to another compiland, as link-time code generation makes them.
const IMPORTED_ID: u32 = 1 << 31;
/// The low bits of such an id are a place in an import list. Those above are the number of the list.
const IMPORT_PLACE_BITS: u32 = 20;

pub(super) struct Items<'p> {
    pdb: &'p Pdb,
    ids: OnceLock<Option<ItemStream<'p>>>,
    types: OnceLock<Option<ItemStream<'p>>>,
    /// By compiland name in lower case, the global id of each id that it exports.
    exports: Mutex<FxHashMap<String, FxHashMap<u32, u32>>>,
}

fn skip_number(fields: &mut Cursor<'_>) -> Option<()> {
    let size = match fields.u16().ok()? {
        ..cv::LF_CHAR => 0,
        cv::LF_CHAR => 1,
        cv::LF_SHORT | cv::LF_USHORT => 2,
        cv::LF_LONG | cv::LF_ULONG => 4,
        cv::LF_QUADWORD | cv::LF_UQUADWORD => 8,
        _ => return None,
    };
    fields.skip(size).ok().map(drop)
}

impl<'p> Items<'p> {
    pub fn new(pdb: &'p Pdb) -> Self {
        Self { pdb, ids: OnceLock::new(), types: OnceLock::new(), exports: Mutex::default() }
    }

    fn read(&self, stream: u16) -> Option<ItemStream<'p>> {
        ItemStream::new(self.pdb.stream(stream).ok()??)
    }

    fn id(&self, id: u32) -> Option<(u16, Cursor<'_>)> {
        self.ids.get_or_init(|| self.read(ID_STREAM)).as_ref()?.get(id)
    }

    fn id_of_kind(&self, id: u32, wanted: u16) -> Option<Cursor<'_>> {
        self.id(id).and_then(|(kind, fields)| (kind == wanted).then_some(fields))
    }

    fn type_name(&self, number: u32) -> Option<&[u8]> {
        let (kind, mut fields) = self.types.get_or_init(|| self.read(TYPE_STREAM)).as_ref()?.get(number)?;
        // Before the name come fields of a fixed size, and then numbers: the size, and in newer kinds a count.
        let (fixed_bytes, numbers) = match kind {
            cv::LF_CLASS | cv::LF_STRUCTURE | cv::LF_INTERFACE => (16, 1),
            cv::LF_CLASS2 | cv::LF_STRUCTURE2 | cv::LF_INTERFACE2 => (16, 2),
            cv::LF_UNION => (8, 1),
            cv::LF_UNION2 => (8, 2),
            cv::LF_ENUM => (12, 0),
            cv::LF_ALIAS => (4, 0),
            _ => return None,
        };
        fields.skip(fixed_bytes).ok()?;
        for _ in 0..numbers {
            skip_number(&mut fields)?;
        }
        Some(fields.c_string())
    }

    /// The record of a long string holds only its end, and names a list of the pieces before that.
    fn string(&self, id: u32) -> Option<Vec<u8>> {
        let mut last = self.id_of_kind(id, cv::LF_STRING_ID)?;
        let mut text = Vec::new();
        if let Some(mut list) = self.id_of_kind(last.u32().ok()?, cv::LF_SUBSTR_LIST) {
            for _ in 0..list.u32().ok()? {
                text.extend(self.id_of_kind(list.u32().ok()?, cv::LF_STRING_ID)?.skip(4).ok()?.c_string());
                text.truncate(limits::NAME_BYTES);
            }
        }
        text.extend(last.c_string());
        Some(text)
    }

    /// The compiler's arguments, from the id in an S_BUILDINFO record.
    pub fn compile_command(&self, id: u32) -> Option<Vec<u8>> {
        let mut info = self.id_of_kind(id, cv::LF_BUILDINFO)?;
        let count = usize::from(info.u16().ok()?);
        let arguments = info.take(count * 4).ok()?;
        self.string(Cursor::at(arguments, BUILD_INFO_COMMAND_ARGUMENTS * 4).ok()?.u32().ok()?)
    }

    /// The qualified name of an inlined function.
    pub fn function_name(&self, id: u32) -> Option<Vec<u8>> {
        let (kind, mut fields) = self.id(id)?;
        let parent = fields.u32().ok()?;
        let name = fields.skip(4).ok()?.c_string(); // After its type.
        let scope = match kind {
            cv::LF_FUNC_ID => self.string(parent),
            cv::LF_MFUNC_ID => self.type_name(parent).map(<[u8]>::to_vec),
            _ => return None,
        };
        Some(match scope {
            Some(scope) => [&scope, &b"::"[..], name].concat(),
            None => name.to_vec(),
        })
    }

    /// The number in the id stream that a compiland means by `id`.
    pub fn global_id(&self, id: u32, parts: &Parts<'_>, names: &[u8]) -> Option<u32> {
        if id & IMPORTED_ID == 0 {
            return Some(id);
        }
        let list = (id & !IMPORTED_ID) >> IMPORT_PLACE_BITS;
        let place = (id % (1 << IMPORT_PLACE_BITS)) as usize;

        // Each list has the exporting compiland's name, a count, and that many of its ids.
        let mut imports = subsections(parts.subsections, DEBUG_S_CROSSSCOPEIMPORTS).next()?.ok()?;
        for _ in 0..list {
            let count = imports.skip(4).ok()?.u32().ok()? as usize;
            imports.skip(count.checked_mul(4)?).ok()?;
        }
        let exporter = Cursor::at(names, imports.u32().ok()? as usize).ok()?.c_string();
        let local_id = imports.skip(4 + place * 4).ok()?.u32().ok()?;

        let mut exports = self.exports.lock().ok()?;
        let entry = exports.entry(String::from_utf8_lossy(exporter).to_ascii_lowercase());
        let global_ids = entry.or_insert_with_key(|name| self.exports_of(name).unwrap_or_default());
        global_ids.get(&local_id).copied()
    }

    fn exports_of(&self, name: &str) -> Option<FxHashMap<u32, u32>> {
        let compiland = self.pdb.compilands.iter().find(|compiland| compiland.name.eq_ignore_ascii_case(name))?;
        let stream = self.pdb.stream(compiland.stream).ok()??;
        let parts = compiland.parts(&stream).ok()?;
        let mut table = subsections(parts.subsections, DEBUG_S_CROSSSCOPEEXPORTS).next()?.ok()?;
        let mut global_ids = FxHashMap::default();
        while let (Ok(local), Ok(global)) = (table.u32(), table.u32()) {
            global_ids.insert(local, global);
        }
        Some(global_ids)
    }
}
