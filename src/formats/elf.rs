//! ELF executables, shared libraries and their separate debug files.

use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::formats::dwarf;
use crate::model::address::{PAGE_BYTES, Rva, Section, Va};
use crate::model::error::{Cause, ErrorKind, Result};
use crate::model::exports::{Export, ExportTarget};
use crate::model::identity::{DebugId, Machine, file_name};
use crate::model::image_facts::ElfSettings;
use crate::model::limits;
use crate::model::symbols::{PublicSymbol, SharedBytes, Symbols};

/// In bytes. A longer one counts as none.
const LONGEST_BUILD_ID: usize = 64;
/// PATH_MAX.
const LONGEST_PATH: usize = 4096;
/// Marks the address of a function as that of Thumb code.
const THUMB_BIT: u64 = 1;

#[derive(Debug, thiserror::Error)]
enum ElfError {
    #[error("this ELF file is damaged or truncated ({0}); link or copy it again")]
    Damaged(object::Error),
    #[error("it spans more than the limit of 4 GiB of addresses")]
    TooLarge,
}

impl Cause for ElfError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Damaged(_) => ErrorKind::Damaged,
            Self::TooLarge => ErrorKind::TooLarge,
        }
    }
}

/// A loadable segment.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Segment {
    pub start: Rva,
    /// Its bytes in the file.
    pub file: Range<u64>,
    pub code: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ElfFacts {
    pub machine: Machine,
    /// The linked address of the first page: 0 unless the file has a fixed address.
    pub base: Va,
    pub image_size: u32,
    pub movable: bool,
    pub build_id: Option<DebugId>,
    /// The name and CRC-32 of the separate debug file.
    pub debug_link: Option<(String, u32)>,
    pub sections: Vec<Section>,
    pub segments: Vec<Segment>,
    pub has_dwarf: bool,
    pub has_symbol_table: bool,
    /// A separate debug file: its code sections are empty.
    pub debug_only: bool,
    pub calls_backtrace: bool,
    /// The libraries that DT_NEEDED names.
    pub needed: Vec<String>,
    pub settings: ElfSettings,
    /// For a file with no build id: a hash of the code, or of the whole file if it holds none.
    pub code_hash: Option<String>,
    /// `code_hash` is of the whole file.
    pub is_hashed_whole: bool,
}

pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(&elf::ELFMAG)
}

/// `None` for object files and core dumps.
pub(crate) fn facts(bytes: &[u8]) -> Result<Option<ElfFacts>> {
    let file = object::File::parse(bytes).map_err(ElfError::Damaged)?;
    if !matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        return Ok(None);
    }
    let start = file.segments().map(|segment| segment.address()).min().unwrap_or(0);
    let end = file.segments().map(|segment| segment.address().saturating_add(segment.size())).max().unwrap_or(0);
    let base = Va(start - start % PAGE_BYTES);
    let image_size = u32::try_from(end - base.0).map_err(|_| ElfError::TooLarge)?;
    let build_id = file.build_id().map_err(ElfError::Damaged)?;
    let build_id = build_id.filter(|id| (1..=LONGEST_BUILD_ID).contains(&id.len())).map(DebugId::from_build_id);
    let debug_link = file.gnu_debuglink().ok().flatten();
    let code = file.sections().filter(is_code).filter_map(|section| section.data().ok());
    let code: Vec<&[u8]> = code.filter(|bytes| !bytes.is_empty()).collect();
    Ok(Some(ElfFacts {
        machine: machine(&file),
        base,
        image_size,
        movable: file.kind() == ObjectKind::Dynamic,
        code_hash: build_id.is_none().then(|| if code.is_empty() { hash_of(&[bytes]) } else { hash_of(&code) }),
        is_hashed_whole: build_id.is_none() && code.is_empty(),
        build_id,
        debug_link: debug_link.map(|(name, crc)| (String::from_utf8_lossy(name).into_owned(), crc)),
        sections: file.sections().filter_map(|section| loaded_section(&section, base, image_size)).collect(),
        segments: segments(&file, base),
        has_dwarf: dwarf::is_present(bytes),
        has_symbol_table: file.symbols().next().is_some(),
        debug_only: file.section_by_name(".text").is_some_and(|text| text.file_range().is_none()),
        calls_backtrace: imports(&file, "backtrace"),
        needed: needed(&file),
        settings: settings::<FileHeader64<Endianness>>(bytes)
            .or_else(|| settings::<FileHeader32<Endianness>>(bytes))
            .unwrap_or_default(),
    }))
}

fn machine(file: &object::File<'_>) -> Machine {
    match file.architecture() {
        Architecture::I386 => Machine::X86,
        Architecture::X86_64 => Machine::X64,
        Architecture::Arm => Machine::Arm,
        Architecture::Aarch64 => Machine::Arm64,
        _ => Machine::Other,
    }
}

fn is_code(section: &object::Section<'_, '_>) -> bool {
    matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_EXECINSTR))
}

/// `None` for a section that is no part of the image in memory.
fn loaded_section(section: &object::Section<'_, '_>, base: Va, image_size: u32) -> Option<Section> {
    if section.address() == 0 {
        return None;
    }
    Some(Section {
        number: section.index().0.try_into().ok()?,
        name: section.name().ok()?.to_owned(),
        start: Va(section.address()).within(base, image_size)?,
        size: section.size().try_into().ok()?,
        code: is_code(section),
    })
}

fn segments(file: &object::File<'_>, base: Va) -> Vec<Segment> {
    let mut segments = Vec::new();
    for segment in file.segments() {
        let (offset, size) = segment.file_range();
        segments.push(Segment {
            start: Rva((segment.address() - base.0) as u32),
            file: offset..offset.saturating_add(size),
            code: segment.permissions().executable(),
        });
    }
    segments
}

fn hash_of(parts: &[&[u8]]) -> String {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    for part in parts {
        hash.update(part);
    }
    format!("{:016x}", hash.digest())
}

/// Whether it takes this function from a library, in any version: `name` or `name@GLIBC_2.2.5`.
fn imports(file: &object::File<'_>, function: &str) -> bool {
    let mut undefined = file.dynamic_symbols().chain(file.symbols()).filter(|symbol| symbol.is_undefined());
    undefined.any(|symbol| symbol.name().is_ok_and(|name| name.split('@').next() == Some(function)))
}

/// A library without a SONAME is named by its path, of which only the last part is kept.
fn needed(file: &object::File<'_>) -> Vec<String> {
    let libraries = file.import_libraries().into_iter().flatten().map_while(|library| library.ok());
    let name = |path: &[u8]| file_name(&String::from_utf8_lossy(&path[..path.len().min(LONGEST_PATH)])).to_owned();
    libraries.map(|library| name(library.name())).collect()
}

/// `None` for a file of the other word size.
fn settings<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Option<ElfSettings> {
    let header = Header::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, bytes).ok()?;
    let of_type = |wanted| segments.iter().find(|segment| segment.p_type(endian) == wanted);
    Some(ElfSettings {
        executable_stack: of_type(elf::PT_GNU_STACK).map(|stack| stack.p_flags(endian).contains(elf::PF_X)),
        relro: of_type(elf::PT_GNU_RELRO).is_some(),
    })
}

/// The dynamic symbols that it defines, by name and without their versions. `None` if they cannot be read.
pub(crate) fn exports(bytes: &[u8]) -> Option<Vec<Export>> {
    let file = object::File::parse(bytes).ok()?;
    // The symbols are found through the section headers, which some tools strip.
    file.sections().next()?;
    let mut names = Vec::new();
    let mut bytes_left = bytes.len();
    for symbol in file.dynamic_symbols().filter(|symbol| symbol.is_global() && symbol.section_index().is_some()) {
        let name = symbol.name_bytes().ok().filter(|name| name.len() <= limits::NAME_BYTES)?;
        bytes_left = bytes_left.checked_sub(name.len())?;
        names.push(name);
    }
    names.sort_unstable();
    names.dedup();
    let export = |name: &[u8]| Export { ordinal: 0, name: Some(name.to_vec()), target: ExportTarget::Address(0) };
    Some(names.into_iter().map(export).collect())
}

/// The build id, from no more than the first pages of a file, as they are in a process's memory.
pub(crate) fn build_id_in_head(head: &[u8]) -> Option<DebugId> {
    fn read<Header: FileHeader<Endian = Endianness>>(head: &[u8]) -> Option<DebugId> {
        let header = Header::parse(head).ok()?;
        let endian = header.endian().ok()?;
        for segment in header.program_headers(endian, head).ok()? {
            let Ok(Some(notes)) = segment.notes(endian, head) else { continue };
            for note in notes.flatten() {
                if note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID {
                    return Some(DebugId::from_build_id(note.desc()));
                }
            }
        }
        None
    }
    read::<FileHeader64<Endianness>>(head).or_else(|| read::<FileHeader32<Endianness>>(head))
}

/// Reads DWARF and both symbol tables.
pub(crate) fn symbols(bytes: &[u8], facts: &ElfFacts, others: &dwarf::OtherFiles<'_>) -> Result<Symbols> {
    let file = object::File::parse(bytes).map_err(ElfError::Damaged)?;
    let (described, publics) = rayon::join(
        || dwarf::symbols(&file, others, facts.base, &facts.sections),
        || symbol_tables(&file, facts, &others.mapped),
    );
    let mut symbols = described?;
    symbols.append(publics?)?;
    symbols.boundaries.extend(facts.sections.iter().map(|section| section.end().0));
    Ok(symbols)
}

fn symbol_tables(file: &object::File<'_>, facts: &ElfFacts, mapped: &[SharedBytes]) -> Result<Symbols> {
    let mut symbols = Symbols::sharing(mapped);
    let in_code = |rva: &Rva| facts.sections.iter().any(|section| section.code && section.contains(*rva));
    // Of several names for one address, global ones come first, and strong before weak.
    let mut by_rank: [Vec<PublicSymbol>; 4] = Default::default();
    for symbol in file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let address = Va(if facts.machine == Machine::Arm { symbol.address() & !THUMB_BIT } else { symbol.address() });
        if let Some(rva) = address.within(facts.base, facts.image_size).filter(in_code) {
            let name = symbols.linker_name(symbol.name_bytes().map_err(ElfError::Damaged)?)?;
            let rank = 2 * usize::from(!symbol.is_global()) + usize::from(symbol.is_weak());
            by_rank[rank].push(PublicSymbol { address: rva.0, name, size: symbol.size() as u32 });
        }
    }
    symbols.publics = by_rank.concat();
    Ok(symbols)
}
