//! Program databases.
//!
//! The container and the large streams are read here, in place, and every count is held against
//! the bytes that are there. `pdb2` supplies named streams, frame data and the sections of old PDBs.
//! Every call that makes `pdb2` parse goes through [`call_pdb2`], since it may panic on a damaged file.

mod codeview;
mod compiler;
mod dbi;
mod error;
mod facts;
mod frames;
mod functions;
mod inlines;
mod item_stream;
mod items;
mod lines;
mod msf;
mod omap;
mod procedures;
mod publics;
mod records;
mod source;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use object::LittleEndian as LE;
use object::pe::ImageSectionHeader;

pub(crate) use facts::PdbFacts;

use crate::formats::cursor::Cursor;
use crate::formats::pe;
use crate::model::address::{Rva, Section};
use crate::model::error::{Result, guarded};
use crate::model::symbols::SharedBytes;
use dbi::{Compiland, Contribution, DbiHeader};
use error::PdbError;
use msf::Msf;
use source::{Pages, View};

pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(b"Microsoft C/C++ ")
}

const PORTABLE_PDB_MAGIC: &[u8] = b"BSJB";

// Stream numbers that the format fixes.
const INFO_STREAM: u16 = 1;
const DBI_STREAM: u16 = 3;

/// The version of the info stream that Visual C++ 6 writes.
const PDB_IMPV_VC98: u32 = 19_970_604;

type Container = pdb2::PDB<'static, Pages>;

/// Turns both an error and a panic of `pdb2` into our error.
fn call_pdb2<T>(call: impl FnOnce() -> pdb2::Result<T>) -> Result<T> {
    guarded("PDB", || Ok(call()?))
}

pub(crate) struct Pdb {
    msf: Msf,
    file: Mutex<Container>,
    header: DbiHeader,
    compilands: Vec<Compiland>,
    contributions: Vec<Contribution>,
    sections: Vec<Section>,
}

impl Pdb {
    /// `None` for a compiler's PDB, such as vc143.pdb, which describes no binary.
    pub fn open(bytes: SharedBytes) -> Result<Option<Self>> {
        if bytes.starts_with(PORTABLE_PDB_MAGIC) {
            return Err(PdbError::Portable.into());
        }
        let mut file = call_pdb2(|| pdb2::PDB::open(Pages::new(bytes.clone())))?;
        let msf = Msf::open(bytes)?;
        let dbi = if msf.has_stream(DBI_STREAM) { msf.stream(DBI_STREAM)? } else { None };
        let Some(dbi) = dbi.filter(|stream| stream.size > 0) else { return Ok(None) };
        if !dbi::has_versioned_header(&dbi) {
            let error = if is_before_vc6(&msf)? { PdbError::TooOld } else { PdbError::UnknownDbiHeader };
            return Err(error.into());
        }
        let header = DbiHeader::read(&dbi)?;
        let compilands = header.compilands(&dbi, msf.file.len())?;
        if compilands.is_empty() {
            return Ok(None);
        }
        let contributions = header.code_contributions(&dbi)?;
        let sections = match sections_in(&msf, header.section_headers_stream)? {
            Some(sections) => sections,
            None => sections_from_segment_map(&mut file)?,
        };
        Ok(Some(Self { msf, file: Mutex::new(file), header, compilands, contributions, sections }))
    }

    /// Lets `pdb2` read from the file, one thread at a time.
    fn with_file<T>(&self, read: impl FnOnce(&mut Container) -> pdb2::Result<T>) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        call_pdb2(|| read(&mut file))
    }

    fn stream(&self, number: u16) -> Result<Option<Cow<'_, [u8]>>> {
        self.msf.stream(number)?.map(|stream| stream.all()).transpose()
    }

    fn string_table(&self) -> Result<StringTable> {
        let stream = self.with_file(|file| Ok(file.named_stream(b"/names").ok()))?;
        Ok(StringTable(stream.map(|stream| View::all(Arc::new(stream)))))
    }
}

fn is_before_vc6(msf: &Msf) -> Result<bool> {
    let Some(info) = msf.stream(INFO_STREAM)? else { return Ok(false) };
    Ok(Cursor(&info.read(0, 4)?).u32()? < PDB_IMPV_VC98)
}

/// `None` if the PDB has no such stream of section headers.
fn sections_in(msf: &Msf, stream: u16) -> Result<Option<Vec<Section>>> {
    let Some(stream) = msf.stream(stream)? else { return Ok(None) };
    let bytes = stream.all()?;
    let headers = object::slice_from_all_bytes::<ImageSectionHeader>(&bytes).map_err(|()| PdbError::PastEndOfStream)?;
    let sections = headers.iter().zip(1..=u16::MAX).map(|(header, number)| Section {
        number,
        name: String::from_utf8_lossy(Cursor(&header.name).c_string()).into_owned(),
        start: Rva(header.virtual_address.get(LE)),
        size: header.virtual_size.get(LE),
        code: pe::is_code(header.characteristics.get(LE).0),
    });
    Ok(Some(sections.collect()))
}

/// These have no names.
fn sections_from_segment_map(file: &mut Container) -> Result<Vec<Section>> {
    let headers = call_pdb2(|| file.sections())?.unwrap_or_default();
    let sections = headers.iter().zip(1..=u16::MAX).map(|(header, number)| Section {
        number,
        name: String::new(),
        start: Rva(header.virtual_address),
        size: header.virtual_size,
        code: pe::is_code(header.characteristics.0),
    });
    Ok(sections.collect())
}

/// The `/names` stream, which holds source paths and frame programs. Old PDBs have none.
struct StringTable(Option<View>);

impl StringTable {
    const HEADER_BYTES: usize = 12;

    fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// The strings, each with a NUL after it. Records name one by its offset in here.
    fn text(&self) -> &[u8] {
        self.0.as_ref().and_then(|stream| stream.get(Self::HEADER_BYTES..)).unwrap_or_default()
    }
}

/// The three parts of a compiland's stream.
struct Parts<'s> {
    /// With its leading signature, since records point to each other by offset in the stream.
    symbols: &'s [u8],
    old_lines: &'s [u8],
    subsections: &'s [u8],
}

impl Compiland {
    fn parts<'s>(&self, stream: &'s [u8]) -> Result<Parts<'s>> {
        let mut stream = Cursor(stream);
        Ok(Parts {
            symbols: stream.take(self.symbols_size as usize)?,
            old_lines: stream.take(self.lines_size as usize)?,
            subsections: stream.take(self.c13_lines_size as usize)?,
        })
    }
}

/// Where each section starts, in the addresses that the PDB's records use.
struct SectionStarts(Vec<u32>);

impl SectionStarts {
    fn rva(&self, section: u16, offset: u32) -> Option<u32> {
        self.0.get(usize::from(section).checked_sub(1)?)?.checked_add(offset)
    }

    fn range(&self, section: u16, offset: u32, size: u32) -> Option<Range<u32>> {
        let start = self.rva(section, offset)?;
        Some(start..start.checked_add(size)?)
    }
}
