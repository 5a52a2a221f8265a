//! Windows executables and DLLs.

mod coff_symbols;
mod company;
mod error;
mod exports;
mod facts;
mod fixup;
mod function_starts;
mod immovable;
mod imports;
mod link_traces;
mod protections;
mod relocate;
mod signed_copy;
mod signer;
mod stripping;
#[cfg(test)]
mod tests;
mod unwind;
mod version;

use std::mem::offset_of;

use object::LittleEndian as LE;
use object::pe::{self, ImageDosHeader, ImageNtHeaders32, ImageNtHeaders64};
use object::read::coff::SymbolTable;
use object::read::pe::{DataDirectories, ImageNtHeaders, ImageOptionalHeader, SectionTable, optional_header_magic};

pub(crate) use facts::{PeFacts, Role};
pub(crate) use function_starts::{Confidence, FunctionStart};
pub(crate) use immovable::Immovable;
pub(crate) use link_traces::LinkMode;
pub(crate) use protections::{ControlFlowGuard, Handlers, Loader, Protections};

use crate::model::address::{Rva, Section, Va};
use crate::model::error::Result;
use crate::model::identity::Machine;
use error::PeError;

/// A parsed header, and the file that it describes.
pub(crate) struct Pe<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a>,
    directories: DataDirectories<'a>,
    /// Empty if there is none, or if it cannot be read: the loader does not need it.
    coff_table: SymbolTable<'a>,
    /// Where the optional header starts in the file.
    optional_header: usize,
    /// Where the section table ends.
    headers_end: usize,
    is_64_bit: bool,
    machine_code: pe::Machine,
    characteristics: pe::FileFlags,
    dll_characteristics: pe::DllFlags,
    subsystem: pe::Subsystem,
    stack_reserve: u64,
    timestamp: u32,
    base: Va,
    image_size: u32,
    entry: u32,
    /// Its major and minor version.
    linker: (u8, u8),
}

/// Whether these are the first bytes of a DOS or Windows program.
pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(&pe::IMAGE_DOS_SIGNATURE.to_le_bytes())
}

/// Whether the header names a format other than PE: a DOS or 16-bit program, or plain data.
pub(crate) fn is_other_format(bytes: &[u8]) -> bool {
    let start = ImageDosHeader::parse(bytes).map(ImageDosHeader::nt_headers_offset).ok();
    match start.and_then(|start| bytes.get(start as usize..)?.first_chunk()) {
        Some(&signature) => u32::from_le_bytes(signature) != pe::IMAGE_NT_SIGNATURE,
        None => is_whole_dos_program(bytes),
    }
}

/// Tells a DOS program, which may have anything in the place of `e_lfanew`, from a Windows binary that was cut short.
fn is_whole_dos_program(bytes: &[u8]) -> bool {
    const PAGE_BYTES: usize = 512;
    /// Where the stub of a Windows binary has its relocation table, which is empty.
    const STUB_TABLE: usize = size_of::<ImageDosHeader>();
    let field = |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
    let fields = [
        offset_of!(ImageDosHeader, e_cblp),
        offset_of!(ImageDosHeader, e_cp),
        offset_of!(ImageDosHeader, e_crlc),
        offset_of!(ImageDosHeader, e_lfarlc),
    ];
    let [Some(in_last_page), Some(pages @ 1..), Some(relocations), Some(table)] = fields.map(field) else {
        return false;
    };
    let size = (pages - 1) * PAGE_BYTES + if in_last_page == 0 { PAGE_BYTES } else { in_last_page };
    has_magic(bytes) && size <= bytes.len() && (table != STUB_TABLE || relocations > 0)
}

impl<'a> Pe<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if is_other_format(bytes) {
            return Err(PeError::NoPeHeader.into());
        }
        match optional_header_magic(bytes).map_err(PeError::Damaged)? {
            pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC => Self::parse_as::<ImageNtHeaders64>(bytes),
            _ => Self::parse_as::<ImageNtHeaders32>(bytes),
        }
    }

    fn parse_as<Headers: ImageNtHeaders>(bytes: &'a [u8]) -> Result<Self> {
        let start = ImageDosHeader::parse(bytes).map_err(PeError::Damaged)?.nt_headers_offset();
        let mut offset = start.into();
        let (headers, directories) = Headers::parse(bytes, &mut offset).map_err(PeError::Damaged)?;
        let sections = headers.sections(bytes, offset).map_err(PeError::Damaged)?;
        for section in sections.iter().filter(|section| section.size_of_raw_data.get(LE) > 0) {
            let end = u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE));
            if end > bytes.len() as u64 {
                return Err(PeError::Truncated { needed: end, size: bytes.len() }.into());
            }
        }
        let (file, optional) = (headers.file_header(), headers.optional_header());
        Ok(Self {
            bytes,
            sections,
            directories,
            coff_table: headers.symbols(bytes).unwrap_or_default(),
            optional_header: start as usize + size_of_val(&pe::IMAGE_NT_SIGNATURE) + pe::IMAGE_SIZEOF_FILE_HEADER,
            headers_end: offset as usize + sections.len() * pe::IMAGE_SIZEOF_SECTION_HEADER,
            is_64_bit: headers.is_type_64(),
            machine_code: file.machine.get(LE),
            characteristics: file.characteristics.get(LE),
            dll_characteristics: optional.dll_characteristics(),
            stack_reserve: optional.size_of_stack_reserve(),
            subsystem: optional.subsystem(),
            timestamp: file.time_date_stamp.get(LE),
            base: Va(optional.image_base()),
            image_size: optional.size_of_image(),
            entry: optional.address_of_entry_point(),
            linker: (optional.major_linker_version(), optional.minor_linker_version()),
        })
    }

    pub fn machine(&self) -> Machine {
        Machine::from_coff(self.machine_code.0)
    }

    pub fn sections(&self) -> Vec<Section> {
        let numbered = self.sections.iter().zip(1..=u16::MAX);
        numbered
            .map(|(header, number)| Section {
                number,
                name: String::from_utf8_lossy(header.raw_name()).into_owned(),
                start: Rva(header.virtual_address.get(LE)),
                // Old linkers leave the virtual size at 0.
                size: match header.virtual_size.get(LE) {
                    0 => header.size_of_raw_data.get(LE),
                    size => size,
                },
                code: is_code(header.characteristics.get(LE).0),
            })
            .collect()
    }

    /// The file's bytes from `rva` to the end of its section.
    pub fn bytes_at(&self, rva: u32) -> Option<&'a [u8]> {
        self.sections.pe_data_at(self.bytes, rva)
    }

    /// The contents of a data directory; `None` if there is none.
    fn directory(&self, index: usize) -> Result<Option<&'a [u8]>> {
        match self.directories.get(index) {
            Some(directory) if directory.size.get(LE) > 0 => {
                Ok(Some(directory.data(self.bytes, &self.sections).map_err(PeError::Damaged)?))
            }
            _ => Ok(None),
        }
    }
}

/// Whether a section's characteristics say that it holds code or can be executed.
pub(crate) fn is_code(characteristics: u32) -> bool {
    let flags = pe::SectionFlags(characteristics);
    flags.contains(pe::IMAGE_SCN_CNT_CODE) || flags.contains(pe::IMAGE_SCN_MEM_EXECUTE)
}

/// A table as its records. Bytes left over at its end are ignored.
fn whole_records<Record: object::Pod>(table: &[u8]) -> &[Record] {
    let count = table.len() / size_of::<Record>();
    object::slice_from_bytes(table, count).map_or(&[], |(records, _)| records)
}
