//! DWARF 2 to 5, in ELF files and in binaries built with MinGW.
//!
//! `gimli` parses lazily, a row or an attribute at a time, so a walk through a unit cannot be parted
//! from it. Each walk is guarded against its panics as a whole.

mod call_frames;
mod entries;
mod error;
mod mingw;
mod postfix;
mod runtime;
mod shared;
mod split;
mod unit;

use std::borrow::Cow;

use gimli::{EndianSlice, RunTimeEndian};
use object::{Object, ObjectSection};
use rayon::prelude::*;

pub(crate) use call_frames::unwind_table;
pub(crate) use mingw::symbols as mingw_symbols;
pub(crate) use runtime::describes_own_code;
pub(crate) use shared::{SharedLink, is_shared_file, shared_link};
pub(crate) use split::{SplitFile, SplitLink, split_links, split_units_in};

use crate::model::address::{Section, Va};
use crate::model::error::{Result, guarded};
use crate::model::limits;
use crate::model::symbols::{SharedBytes, Symbols};
use error::DwarfError;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;
type Unit<'a> = gimli::Unit<Bytes<'a>>;

/// A compressed section may unpack to this many times its size. Deflate reaches about as much on zeros.
const MOST_COMPRESSION: u64 = 1024;

pub(crate) fn is_present(bytes: &[u8]) -> bool {
    object::File::parse(bytes)
        .is_ok_and(|file| file.section_by_name(".debug_line").is_some_and(|section| section.size() > 0))
}

/// The files besides the binary that its DWARF lies in, as far as they were found.
#[derive(Default)]
pub(crate) struct OtherFiles<'a> {
    pub shared: Option<&'a [u8]>,
    pub split: Vec<SplitFile<'a>>,
    /// Names that lie in these need not be copied.
    pub mapped: Vec<SharedBytes>,
}

/// Every unit of a file, so that references between them can be followed.
struct Units<'a> {
    dwarf: gimli::Dwarf<Bytes<'a>>,
    units: Vec<Unit<'a>>,
    /// Those of dwz's shared file.
    shared: Option<Box<Units<'a>>>,
    /// See [`OtherFiles::mapped`].
    files: Vec<SharedBytes>,
}

impl<'a> Units<'a> {
    fn parse(dwarf: gimli::Dwarf<Bytes<'a>>) -> Result<Self> {
        let units = guarded("DWARF", || {
            let mut headers = Vec::new();
            let mut rest = dwarf.units();
            while let Some(header) = rest.next()? {
                headers.push(header);
            }
            Ok(headers.into_par_iter().map(|header| dwarf.unit(header)).collect::<Result<_, _>>()?)
        })?;
        Ok(Self { dwarf, units, shared: None, files: Vec::new() })
    }

    fn unit_at(&self, offset: gimli::DebugInfoOffset) -> Option<&Unit<'a>> {
        let after = self.units.partition_point(|unit| unit.header.offset().0 <= offset.0);
        self.units[..after].last()
    }
}

fn endian_of(file: &object::File<'_>) -> RunTimeEndian {
    if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
}

fn with_units<T>(file: &object::File<'_>, read: impl FnOnce(&Units<'_>) -> Result<T>) -> Result<T> {
    let sections = load_sections(file)?;
    read(&Units::parse(sections.borrow(|section| EndianSlice::new(section, endian_of(file))))?)
}

fn load_sections<'a>(file: &object::File<'a>) -> Result<gimli::DwarfSections<Cow<'a, [u8]>>> {
    gimli::DwarfSections::load(|id| match file.section_by_name(id.name()) {
        Some(section) if is_needed(id) => unpack(&section, id.name()),
        _ => Ok(Cow::Borrowed(&[][..])),
    })
}

/// Whether a section can say something of functions and lines.
fn is_needed(id: gimli::SectionId) -> bool {
    use gimli::SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugTypes};
    !matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes)
}

/// Empty if the file has no such section.
fn section_bytes<'a>(file: &object::File<'a>, name: &'static str) -> Result<Cow<'a, [u8]>> {
    file.section_by_name(name).map_or(Ok(Cow::default()), |section| unpack(&section, name))
}

fn unpack<'a>(section: &object::Section<'a, '_>, name: &'static str) -> Result<Cow<'a, [u8]>> {
    let damaged = |error| DwarfError::DamagedSection { section: name, error };
    let packed = guarded("DWARF", || Ok(section.compressed_data().map_err(damaged)?))?;
    if packed.uncompressed_size > limits::FILE_BYTES.min(packed.data.len() as u64 * MOST_COMPRESSION) {
        return Err(DwarfError::SectionTooLarge { section: name }.into());
    }
    guarded("DWARF", || Ok(packed.decompress().map_err(damaged)?))
}

/// `base` is the address that the DWARF takes the module to start at.
pub(crate) fn symbols(
    file: &object::File<'_>,
    others: &OtherFiles<'_>,
    base: Va,
    sections: &[Section],
) -> Result<Symbols> {
    let endian = endian_of(file);
    let own = load_sections(file)?;
    let shared = match others.shared {
        Some(bytes) => Some(load_sections(&object::File::parse(bytes).map_err(DwarfError::MalformedBinary)?)?),
        None => None,
    };
    let mut units = Units::parse(own.borrow_with_sup(shared.as_ref(), |section| EndianSlice::new(section, endian)))?;
    if let Some(shared) = &shared {
        units.shared = Some(Box::new(Units::parse(shared.borrow(|section| EndianSlice::new(section, endian)))?));
    }
    units.files.clone_from(&others.mapped);
    read_units(&units, &others.split, base, sections)
}

fn read_units(units: &Units<'_>, split: &[SplitFile<'_>], base: Va, sections: &[Section]) -> Result<Symbols> {
    let code: Vec<&Section> = sections.iter().filter(|section| section.code).collect();
    let mut split = split::read(split, units, base, &code)?;
    let already_read: Vec<Option<Symbols>> = units.units.iter().map(|unit| split.remove(&unit.dwo_id?.0)).collect();
    // A few units can be most of the work, so each is a task of its own.
    let parts = units.units.par_iter().zip(already_read).with_max_len(1).map(|(unit, symbols)| match symbols {
        Some(symbols) => Ok(symbols),
        None => unit::read(units, unit, unit.unit_ref(&units.dwarf), base, &code),
    });
    let mut symbols = Symbols::default();
    symbols.append_all(parts.collect::<Result<_>>()?)?;
    Ok(symbols)
}
