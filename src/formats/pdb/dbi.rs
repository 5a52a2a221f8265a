//! The DBI (debug information) stream: its header, the compilands, and the code that each contributed.
//!
//! The stream can be a quarter of the file, so it is read in pieces and never copied whole.

use super::error::PdbError;
use super::msf::{NO_STREAM, Stream};
use crate::formats::cursor::Cursor;
use crate::formats::pe;
use crate::model::error::Result;

const HEADER_BYTES: usize = 64;

/// What the header starts with, except in the oldest PDBs.
const VERSION_SIGNATURE: [u8; 4] = [0xff; 4];

// Offsets in the header.
const AGE: usize = 8;
const BUILD_NUMBER: usize = 14;
const PUBLIC_STREAM_INDEX: usize = 16;
const SYM_RECORD_STREAM: usize = 20;
const MODULE_LIST_SIZE: usize = 24;
const CONTRIBUTIONS_SIZE: usize = 28;
/// The sizes of the substreams that lie between the header and the optional debug header.
const SUBSTREAM_SIZES: [usize; 6] = [MODULE_LIST_SIZE, CONTRIBUTIONS_SIZE, 32, 36, 40, 52];
const OPTIONAL_DEBUG_HEADER_SIZE: usize = 48;
const FLAGS: usize = 56;
const MACHINE: usize = 58;

const FLAG_INCREMENTALLY_LINKED: u16 = 1;
const FLAG_PRIVATE_SYMBOLS_STRIPPED: u16 = 2;
/// Set in a build number that holds a major and a minor version.
const NEW_VERSION_FORMAT: u16 = 0x8000;

// Places in the optional debug header, which is a list of 16-bit stream numbers.
const FPO_STREAM: usize = 0;
const OMAP_TO_SOURCE_STREAM: usize = 3;
const OMAP_FROM_SOURCE_STREAM: usize = 4;
const SECTION_HEADERS_STREAM: usize = 5;
const ORIGINAL_SECTION_HEADERS_STREAM: usize = 10;

/// The version of the table of contributions whose rows have four more bytes.
const CONTRIBUTIONS_V2: u32 = 0xeffe_0000 + 20_140_516;
const CONTRIBUTION_BYTES: usize = 28;
/// How many contributions are read at a time.
const CONTRIBUTIONS_PER_READ: usize = 1024;

pub(super) struct DbiHeader {
    /// `None` if the linker left it 0.
    pub age: Option<u32>,
    build_number: u16,
    flags: u16,
    pub machine: u16,
    module_list_size: usize,
    contributions_size: usize,
    pub publics_stream: u16,
    pub records_stream: u16,
    fpo_stream: u16,
    /// Maps addresses after a post-link optimiser to those before it.
    pub omap_to_source_stream: u16,
    pub omap_from_source_stream: u16,
    pub section_headers_stream: u16,
    /// The sections from before a post-link optimiser.
    pub original_section_headers_stream: u16,
}

/// One object file that went into the link.
pub(super) struct Compiland {
    pub name: String,
    /// The library it came from, or its own name again.
    pub library: String,
    pub stream: u16,
    pub symbols_size: u32,
    pub lines_size: u32,
    pub c13_lines_size: u32,
}

/// One run of an object's code in the image.
pub(super) struct Contribution {
    pub section: u16,
    pub offset: u32,
    pub size: u32,
    pub compiland: u16,
}

pub(super) fn has_versioned_header(stream: &Stream<'_>) -> bool {
    stream.read(0, VERSION_SIGNATURE.len()).is_ok_and(|start| *start == VERSION_SIGNATURE)
}

impl DbiHeader {
    pub fn read(stream: &Stream<'_>) -> Result<Self> {
        let header = stream.read(0, HEADER_BYTES)?;
        let field = |offset| Cursor::at(&header, offset)?.u16();
        let word = |offset| Cursor::at(&header, offset)?.u32();
        let mut substreams_end = HEADER_BYTES;
        for size in SUBSTREAM_SIZES {
            substreams_end = substreams_end.saturating_add(word(size)? as usize);
        }
        let optional = stream.read(substreams_end, word(OPTIONAL_DEBUG_HEADER_SIZE)? as usize)?;
        let optional_stream =
            |place: usize| optional.as_chunks().0.get(place).map_or(NO_STREAM, |&bytes| u16::from_le_bytes(bytes));
        Ok(Self {
            age: Some(word(AGE)?).filter(|&age| age != 0),
            build_number: field(BUILD_NUMBER)?,
            flags: field(FLAGS)?,
            machine: field(MACHINE)?,
            module_list_size: word(MODULE_LIST_SIZE)? as usize,
            contributions_size: word(CONTRIBUTIONS_SIZE)? as usize,
            publics_stream: field(PUBLIC_STREAM_INDEX)?,
            records_stream: field(SYM_RECORD_STREAM)?,
            fpo_stream: optional_stream(FPO_STREAM),
            omap_to_source_stream: optional_stream(OMAP_TO_SOURCE_STREAM),
            omap_from_source_stream: optional_stream(OMAP_FROM_SOURCE_STREAM),
            section_headers_stream: optional_stream(SECTION_HEADERS_STREAM),
            original_section_headers_stream: optional_stream(ORIGINAL_SECTION_HEADERS_STREAM),
        })
    }

    /// `file_size` is the PDB's.
    pub fn compilands(&self, stream: &Stream<'_>, file_size: usize) -> Result<Vec<Compiland>> {
        let list = stream.read(HEADER_BYTES, self.module_list_size)?;
        let mut fields = Cursor(&list);
        let mut compilands = Vec::new();
        // Compilands that all name one stream could have it read any number of times.
        let mut bytes_left = file_size as u64;
        while !fields.is_empty() {
            // A handle, its first contribution, and flags.
            let stream = fields.skip(4 + CONTRIBUTION_BYTES + 2)?.u16()?;
            let (symbols_size, lines_size, c13_lines_size) = (fields.u32()?, fields.u32()?, fields.u32()?);
            fields.skip(16)?; // What it says of its source files.
            let name = String::from_utf8_lossy(fields.c_string()).into_owned();
            let library = String::from_utf8_lossy(fields.c_string()).into_owned();
            let read = list.len() - fields.0.len();
            fields.skip(read.next_multiple_of(4) - read)?;
            if stream != NO_STREAM {
                let size = u64::from(symbols_size) + u64::from(lines_size) + u64::from(c13_lines_size);
                bytes_left = bytes_left.checked_sub(size).ok_or(PdbError::PastEndOfStream)?;
            }
            compilands.push(Compiland { name, library, stream, symbols_size, lines_size, c13_lines_size });
        }
        Ok(compilands)
    }

    /// Empty if the PDB has no table of contributions.
    pub fn code_contributions(&self, stream: &Stream<'_>) -> Result<Vec<Contribution>> {
        let mut code = Vec::new();
        let Some(size) = self.contributions_size.checked_sub(4) else { return Ok(code) };
        let start = HEADER_BYTES + self.module_list_size;
        let is_v2 = Cursor(&stream.read(start, 4)?).u32()? == CONTRIBUTIONS_V2;
        let row_bytes = if is_v2 { CONTRIBUTION_BYTES + 4 } else { CONTRIBUTION_BYTES };
        if size % row_bytes != 0 {
            return Err(PdbError::PastEndOfStream.into());
        }
        let read_bytes = row_bytes * CONTRIBUTIONS_PER_READ;
        for offset in (0..size).step_by(read_bytes) {
            for row in stream.read(start + 4 + offset, read_bytes.min(size - offset))?.chunks_exact(row_bytes) {
                let mut fields = Cursor(row);
                let (section, offset, size) = (fields.u16()?, fields.skip(2)?.u32()?, fields.u32()?);
                if pe::is_code(fields.u32()?) && size > 0 {
                    code.push(Contribution { section, offset, size, compiland: fields.u16()? });
                }
            }
        }
        Ok(code)
    }

    /// Major and minor.
    pub fn linker_version(&self) -> Option<(u8, u8)> {
        let version = (self.build_number & !NEW_VERSION_FORMAT).to_be_bytes();
        (self.build_number & NEW_VERSION_FORMAT != 0).then_some(version.into())
    }

    /// Only x86 code has frame pointer omission (FPO) records.
    pub fn has_fpo_table(&self) -> bool {
        self.fpo_stream != NO_STREAM
    }

    pub fn is_incremental(&self) -> bool {
        self.flags & FLAG_INCREMENTALLY_LINKED != 0
    }

    pub fn is_stripped(&self) -> bool {
        self.flags & FLAG_PRIVATE_SYMBOLS_STRIPPED != 0
    }
}
