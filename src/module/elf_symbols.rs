//! Reads the symbols and unwind data of an ELF binary or debug file.

use std::path::Path;
use std::sync::Arc;

use super::dwarf_files::DwarfFiles;
use super::read::Read;
use crate::files;
use crate::formats::dwarf::{self, OtherFiles, SplitFile};
use crate::formats::elf::{self, ElfFacts};
use crate::formats::unwind::UnwindTable;
use crate::model::error::{InFile, Result};
use crate::model::limits;
use crate::model::symbols::Symbols;

pub(super) fn add(file: &Read<ElfFacts>, dwarf_files: &DwarfFiles, symbols: &mut Symbols) -> Result<()> {
    let map = |path: &Path| files::map(path, limits::DEBUG_FILE_BYTES);
    let bytes = Arc::new(map(&file.path)?);
    let shared = dwarf_files.shared.as_deref().map(map).transpose()?;
    let split = dwarf_files.split.iter().map(|split| map(&split.path)).collect::<Result<Vec<_>>>()?;
    let mut others = OtherFiles { mapped: vec![bytes.clone()], ..OtherFiles::default() };
    if file.facts.has_dwarf {
        others.shared = shared.as_deref();
        for (bytes, found) in split.iter().zip(&dwarf_files.split) {
            others.split.push(SplitFile { bytes, ids: &found.ids });
        }
    }
    let found = elf::symbols(&bytes, &file.facts, &others).in_file(&file.path)?;
    symbols.append(found).in_file(&file.path)
}

/// `.eh_frame` stays in the binary, and `.debug_frame` goes to the debug file.
pub(super) fn unwind_table(binary: &Read<ElfFacts>, debug: Option<&Read<ElfFacts>>) -> Result<Option<UnwindTable>> {
    let map = |file: &Read<ElfFacts>| files::map(&file.path, limits::DEBUG_FILE_BYTES);
    let (of_binary, of_debug_file) = (map(binary)?, debug.map(map).transpose()?);
    Ok(dwarf::unwind_table(&[&of_binary, of_debug_file.as_deref().unwrap_or_default()], &binary.facts))
}
