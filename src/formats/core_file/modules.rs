//! Which modules a core's process had loaded.
//!
//! A note lists the mapped files. The core has the first page of each ELF file, and so its build id.

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, elf};

use super::notes::Notes;
use super::{Memory, part};
use crate::formats::cursor::Cursor;
use crate::formats::elf::{build_id_in_head, has_magic};
use crate::model::address::PAGE_BYTES;
use crate::model::identity::DebugId;

// Keys of the auxiliary vector: where the program's headers, its path and the vDSO are.
const AT_PHDR: u64 = 3;
const AT_EXECFN: u64 = 31;
const AT_SYSINFO_EHDR: u64 = 33;

const LONGEST_PATH: u64 = 4096;

pub(crate) struct LoadedModule<'a> {
    pub base: u64,
    pub size: u64,
    /// `None` where the core has no list of files.
    pub path: Option<String>,
    pub build_id: Option<DebugId>,
    /// The whole file, for the vDSO. The kernel supplies that library, and it is on no disk.
    pub file: Option<&'a [u8]>,
}

/// In address order.
pub(super) fn list<'a, Header: FileHeader<Endian = LittleEndian>>(
    notes: &Notes<'_>,
    memory: &Memory<'a>,
) -> Vec<LoadedModule<'a>> {
    let mut modules = mapped_files::<Header>(notes, memory);
    let vdso = notes.auxiliary_value(AT_SYSINFO_EHDR);
    if notes.mappings.is_empty() {
        // QEMU and old kernels write no list, so whatever starts like an ELF file is a module.
        let starts = memory.0.iter().map(|&(start, _)| start).filter(|&start| Some(start) != vdso);
        for start in starts {
            if modules.last().is_none_or(|last| start - last.base >= last.size) {
                modules.extend(module_at::<Header>(start, memory));
            }
        }
        name_the_program(&mut modules, notes, memory);
    }
    if let Some(module) = vdso.and_then(|base| module_at::<Header>(base, memory)) {
        let file = Some(memory.from(module.base));
        modules.push(LoadedModule { path: Some("linux-vdso.so.1".to_owned()), file, ..module });
    }
    modules.sort_by_key(|module| module.base);
    modules
}

fn mapped_files<'a, Header: FileHeader<Endian = LittleEndian>>(
    notes: &Notes<'_>,
    memory: &Memory<'a>,
) -> Vec<LoadedModule<'a>> {
    let mut modules: Vec<LoadedModule<'a>> = Vec::new();
    for of_file in notes.mappings.chunk_by(|one, next| one.path == next.path) {
        let path = Some(String::from_utf8_lossy(of_file[0].path).into_owned());
        let end = of_file[of_file.len() - 1].end;
        // lld packs segments, so several mappings of one module can start with the file's first page.
        let mut taken_until = 0;
        for mapping in of_file.iter().filter(|mapping| mapping.starts_file) {
            let (base, head) = (mapping.start, memory.from(mapping.start));
            if base < taken_until || head.len() >= elf::ELFMAG.len() && !has_magic(head) {
                continue;
            }
            let size = end.saturating_sub(base);
            let without_headers = LoadedModule { base, size, path: None, build_id: None, file: None };
            let module = module_at::<Header>(base, memory).unwrap_or(without_headers);
            let size = module.size.min(size);
            taken_until = base + size;
            modules.push(LoadedModule { path: path.clone(), size, ..module });
        }
    }
    modules
}

/// What the ELF headers at `base` say.
fn module_at<'a, Header: FileHeader<Endian = LittleEndian>>(
    base: u64,
    memory: &Memory<'a>,
) -> Option<LoadedModule<'a>> {
    let head = part(memory.from(base), 0, PAGE_BYTES);
    let segments = Header::parse(head).ok()?.program_headers(LittleEndian, head).ok()?;
    let (mut start, mut end) = (u64::MAX, 0);
    for segment in segments.iter().filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD) {
        let address: u64 = segment.p_vaddr(LittleEndian).into();
        start = start.min(address - address % PAGE_BYTES);
        end = end.max(address.checked_add(segment.p_memsz(LittleEndian).into())?);
    }
    let size = end.checked_sub(start)?.min(u64::MAX - base);
    Some(LoadedModule { base, size, path: None, build_id: build_id_in_head(head), file: None })
}

fn name_the_program(modules: &mut [LoadedModule<'_>], notes: &Notes<'_>, memory: &Memory<'_>) {
    let (Some(headers), Some(path)) = (notes.auxiliary_value(AT_PHDR), notes.auxiliary_value(AT_EXECFN)) else {
        return;
    };
    let path = Cursor(part(memory.from(path), 0, LONGEST_PATH)).c_string();
    if let Some(program) = modules.iter_mut().find(|module| headers.wrapping_sub(module.base) < module.size)
        && !path.is_empty()
    {
        program.path = Some(String::from_utf8_lossy(path).into_owned());
    }
}
