//! Makes a module's database from all of its files.

use std::sync::Arc;

use super::parts::SymbolFile;
use super::read::Read;
use super::{Module, ModuleError, breakpad, elf_symbols, exports, listings, map_symbols, unpack, witness};
use crate::files::{self, Mapped};
use crate::formats::elf::ElfFacts;
use crate::formats::map::Dialect;
use crate::formats::pdb::Pdb;
use crate::formats::pe::Pe;
use crate::formats::unwind::UnwindTable;
use crate::model::error::{InFile, Result};
use crate::model::identity::Machine;
use crate::model::limits;
use crate::model::symbols::Symbols;
use crate::symdb::{Database, Meta, PackedSymbols, PackedUnwind, Source};

/// What has been read from a module's files.
#[derive(Default)]
struct Contents {
    symbols: Symbols,
    /// From a symbol file. That of the binary is read later, and comes first.
    unwind: Option<UnwindTable>,
    sources: Vec<Source>,
    /// A post-link optimiser has rearranged the code.
    code_was_moved: bool,
}

impl Module {
    pub fn database(&self, meta: Meta) -> Result<Database> {
        self.database_with(|| Ok(meta))
    }

    /// Much of finishing and packing the symbols takes one thread. Another meanwhile reads the
    /// binary's unwind data and calls `meta`.
    pub fn database_with(&self, meta: impl FnOnce() -> Result<Meta> + Send) -> Result<Database> {
        let Contents { mut symbols, unwind, sources, .. } = match self.elf_file() {
            Some(elf) => self.elf_contents(elf)?,
            None if let Some(file) = self.breakpad_file() => {
                let found = breakpad::contents(&file.path, &file.facts)?;
                let sources = vec![Source::Breakpad];
                Contents { symbols: found.symbols, unwind: Some(found.unwind), sources, ..Contents::default() }
            }
            None => self.windows_contents()?,
        };
        let pack_symbols = || {
            symbols.finish();
            PackedSymbols::new(symbols)
        };
        let pack_unwind = || -> Result<_> { Ok(PackedUnwind::new(self.binarys_unwind_table()?.or(unwind))) };
        let (symbols, (unwind, meta)) = rayon::join(pack_symbols, || rayon::join(pack_unwind, meta));
        let mut meta = meta?;
        meta.sources.extend(sources);
        let bytes = symbols.into_file(meta, unwind?)?;
        // A PE debug file was checked when it was read.
        let pe_debug_file = self.pe_debug_file().map(|debug| debug.path.as_path());
        for file in self.files().filter(|file| Some(file.path) != pe_debug_file) {
            file.stamp.still_holds(file.path)?;
        }
        Database::from_bytes(bytes)
    }

    /// For a caller that other threads may be waiting for. On the shared threads the work could
    /// queue behind those, or this thread could take up a task that waits for its own result.
    pub fn database_on_own_threads(&self, meta: Meta) -> Result<Database> {
        let count = rayon::current_num_threads();
        let make = || {
            let threads = rayon::ThreadPoolBuilder::new().num_threads(count);
            threads.build().map_err(|error| ModuleError::NoThreads(error.to_string()))?.install(|| self.database(meta))
        };
        std::thread::scope(|scope| scope.spawn(make).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn binarys_unwind_table(&self) -> Result<Option<UnwindTable>> {
        if let Some(elf) = self.elf_file() {
            return elf_symbols::unwind_table(elf, self.elf_debug_file());
        }
        let Some(pe) = self.pe_file().filter(|_| self.breakpad_file().is_none()) else { return Ok(None) };
        Ok(Pe::parse(&files::map(&pe.path, limits::FILE_BYTES)?).in_file(&pe.path)?.unwind_table())
    }

    fn elf_contents(&self, binary: &Read<ElfFacts>) -> Result<Contents> {
        let mut contents = Contents::default();
        if self.has_dwarf() {
            contents.sources.push(Source::Dwarf);
        }
        contents.sources.push(if self.has_symbols() { Source::SymbolTable } else { Source::Exports });
        for file in self.elf_debug_file().into_iter().chain([binary]) {
            elf_symbols::add(file, &self.dwarf_files, &mut contents.symbols)?;
        }
        contents.symbols.exports = self.export_table()?;
        Ok(contents)
    }

    /// Reads the richest source first: the PDB, DWARF and COFF symbols, the map, listings.
    fn windows_contents(&self) -> Result<Contents> {
        let bytes = self.pe_file().map(|pe| files::map(&pe.path, limits::FILE_BYTES)).transpose()?;
        let pe = bytes.as_deref().map(Pe::parse).transpose().in_file(&self.path)?;
        let (from_pdb, extents) = rayon::join(|| self.pdb_contents(), || pe.as_ref().map(Pe::extents));
        let mut contents = from_pdb?;

        if let Some(source) = self.add_mingw_symbols(&mut contents.symbols)? {
            contents.sources.push(source);
        }
        for file in self.symbol_files() {
            match file {
                // A map describes the code as the linker left it.
                SymbolFile::Map(..) if contents.code_was_moved => {}
                // DWARF and the symbol table have all that a GNU map has, and the static functions too.
                SymbolFile::Map(map, _) if map.facts.dialect == Dialect::Gnu && self.has_dwarf() => {}
                SymbolFile::Map(map, kept) => {
                    map_symbols::add(&map.path, kept, &mut contents.symbols)?;
                    contents.sources.push(Source::Map);
                }
                SymbolFile::Pdb(_) | SymbolFile::ElfDebug(_) | SymbolFile::PeDebug(_) | SymbolFile::Breakpad(_) => {}
            }
        }
        if listings::add_lines(&self.listings, pe.as_ref(), &mut contents.symbols)? {
            contents.sources.push(Source::Listing);
        }
        contents.symbols.extents = extents.unwrap_or_default();
        if let Some(pe) = &pe {
            if !self.has_symbols() {
                exports::add_as_names(pe, self.sections(), &mut contents.symbols).in_file(&self.path)?;
                contents.sources.push(Source::Exports);
            }
            witness::add(pe, &mut contents.symbols);
            exports::add(pe, &mut contents.symbols);
        }
        contents.symbols.boundaries.extend(self.sections().iter().map(|section| section.end().0));
        Ok(contents)
    }

    /// Empty if the module has no PDB.
    fn pdb_contents(&self) -> Result<Contents> {
        let Some(file) = self.pdb_file() else { return Ok(Contents::default()) };
        let bytes = unpack::pdb_bytes(&file.path)?;
        self.read_pdb(bytes).in_file(&file.path)
    }

    fn read_pdb(&self, bytes: Mapped) -> Result<Contents> {
        let pdb = Pdb::open(Arc::new(bytes))?.ok_or(ModuleError::PdbChanged)?;
        let omap = pdb.omap()?;
        // Only x86 keeps its unwind data in the PDB. The other machines have it in the binary.
        let unwind = if self.machine() == Some(Machine::X86) { Some(pdb.frame_data(&omap)?) } else { None };
        let note_levels = || self.known_warning_levels.get_or_init(|| self.warning_levels_in(&pdb));
        let (symbols, _) = rayon::join(|| pdb.symbols(self.sections(), &omap), note_levels);
        Ok(Contents { symbols: symbols?, unwind, sources: vec![Source::Pdb], code_was_moved: omap.moves_code() })
    }
}
