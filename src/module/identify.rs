//! Says which build a module is, without reading its symbols.

use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::parts::{Image, StampedPath, SymbolFile};
use super::{Module, ModuleError, known_maps, unpack};
use crate::files;
use crate::formats::pe::Pe;
use crate::model::error::{InFile, Result};
use crate::model::identity::{Identity, Machine, Platform, file_name};
use crate::model::limits;
use crate::symdb::{Meta, READERS_REVISION};

fn code_hash(pe: &Path) -> Result<String> {
    let bytes = files::map(pe, limits::FILE_BYTES)?;
    Ok(Pe::parse(&bytes).in_file(pe)?.code_hash())
}

/// Stands for the hash of the code where a debug file has none. Its symbols may lie outside any section.
fn file_hash(path: &Path) -> Result<String> {
    let mut hash = Xxh3::new();
    files::hash_into(path, |bytes| hash.update(bytes))?;
    Ok(format!("{:016x}", hash.digest()))
}

impl Module {
    pub fn identity(&self) -> Result<Identity> {
        let code_sections = self.sections().iter().filter(|section| section.code);
        let mut identity = Identity {
            name: self.name(),
            platform: Platform::Windows,
            machine: self.machine(),
            code_end: code_sections.map(|section| section.end()).max(),
            ..Identity::default()
        };
        match self.image() {
            Some(Image::Pe(pe)) => {
                identity.timestamp = Some(pe.facts.timestamp);
                identity.image_size = Some(pe.facts.image_size);
                match &pe.facts.code_view {
                    Some(code_view) => identity.debug_id = Some(code_view.id.clone()),
                    None => identity.code_hash = Some(code_hash(&pe.path)?),
                }
            }
            Some(Image::Elf(elf)) => {
                identity.platform = Platform::Linux;
                identity.image_size = Some(elf.facts.image_size);
                identity.debug_id = elf.facts.build_id.clone();
                identity.code_hash = elf.facts.code_hash.clone();
            }
            None => {}
        }
        for file in self.symbol_files() {
            match file {
                SymbolFile::Map(map, _) => {
                    identity.timestamp = identity.timestamp.or(map.facts.timestamp);
                    identity.map_hash = Some(map.facts.hash.clone());
                }
                SymbolFile::Pdb(pdb) if identity.debug_id.is_none() => identity.debug_id = Some(pdb.facts.id.clone()),
                // Its timestamp and size are `objcopy`'s, which no crash report has.
                SymbolFile::PeDebug(debug) if self.image().is_none() => match &debug.facts.code_view {
                    Some(code_view) => identity.debug_id = Some(code_view.id.clone()),
                    None if debug.facts.debug_only => identity.code_hash = Some(file_hash(&debug.path)?),
                    None => identity.code_hash = Some(code_hash(&debug.path)?),
                },
                SymbolFile::Breakpad(file) => identity = file.facts.header.identity.clone(),
                SymbolFile::Pdb(_) | SymbolFile::ElfDebug(_) | SymbolFile::PeDebug(_) => {}
            }
        }
        Ok(identity)
    }

    /// All that can be said about the build without reading its symbols.
    pub fn meta(&self) -> Result<Meta> {
        let mut meta = Meta {
            identity: self.identity()?,
            debug_name: self.pdb_name(),
            x86_names: self.has_x86_names(),
            link_command: self.pdb().and_then(|pdb| pdb.link_command.clone()),
            image: self.image_facts(),
            sections: self.sections().to_vec(),
            missing_dwarf_files: self.missing_dwarf_files().len(),
            third_party: self.third_party || !self.has_symbols(),
            readers_revision: READERS_REVISION,
            ..Meta::default()
        };
        match self.image() {
            Some(Image::Pe(pe)) => {
                meta.version = pe.facts.version.clone();
                meta.aslr = Some(pe.facts.aslr);
            }
            Some(Image::Elf(elf)) => {
                meta.aslr = Some(elf.facts.movable);
                meta.calls_backtrace = elf.facts.calls_backtrace;
                // A separate debug file has lost the offsets of its segments.
                if !elf.facts.debug_only {
                    meta.segments = elf.facts.segments.clone();
                }
            }
            None => {}
        }
        Ok(meta)
    }

    /// The name that the binary records for its PDB, or else the one that the PDB has.
    fn pdb_name(&self) -> Option<String> {
        if let Some(file) = self.breakpad_file() {
            return Some(file.facts.header.debug_name.clone());
        }
        let code_view = self.pe().and_then(|pe| pe.code_view.as_ref());
        match code_view.map(|code_view| file_name(&code_view.path)) {
            Some(name) if !name.is_empty() => Some(name.to_owned()),
            _ => self.pdb_file().map(|pdb| unpack::pdb_name(&pdb.path)),
        }
    }

    /// Whether C names are decorated as on 32-bit Windows: `_name` and `_name@8`.
    fn has_x86_names(&self) -> bool {
        match self.machine() {
            Some(machine) => machine == Machine::X86 && self.elf().is_none() && self.breakpad_file().is_none(),
            None => self.map().is_some_and(|map| map.x86),
        }
    }

    /// The size of the files that the symbols come from.
    pub fn original_bytes(&self) -> u64 {
        self.files_with_symbols().iter().map(|file| file.stamp.size).sum()
    }

    /// A hash of everything that the database depends on.
    pub fn inputs_hash(&self, meta: &Meta) -> Result<String> {
        let mut hash = Xxh3::new();
        hash.update(env!("CARGO_PKG_VERSION").as_bytes());
        hash.update(&serde_json::to_vec(meta).map_err(|error| ModuleError::CannotEncode(error.to_string()))?);
        // `meta` has the hash of such a file already.
        let hashed = self.elf_file().filter(|elf| elf.facts.is_hashed_whole).map(|elf| elf.path.as_path());
        for file in self.files_with_symbols().into_iter().filter(|file| Some(file.path) != hashed) {
            match self.map_file() {
                Some(map) if map.path == file.path && map.stamp.size >= known_maps::SMALLEST_KNOWN_MAP => {
                    let of_map =
                        map.facts.file_hash.map_or_else(|| known_maps::file_hash(&map.path, &map.stamp), Ok)?;
                    hash.update(&of_map.to_le_bytes());
                }
                _ => files::hash_into(file.path, |bytes| hash.update(bytes))?,
            }
        }
        for path in self.listings.iter().chain(self.dwarf_files.paths()) {
            files::hash_into(path, |bytes| hash.update(bytes))?;
        }
        Ok(format!("{:032x}", hash.digest128()))
    }

    /// Whether making the database notices a change to any file that [`Self::inputs_hash`] reads.
    pub fn notices_changed_inputs(&self) -> bool {
        self.listings.is_empty() && self.dwarf_files.paths().next().is_none() && self.pe_debug_file().is_none()
    }

    /// Stores keep a hash of these files, so their order must not change.
    fn files_with_symbols(&self) -> Vec<StampedPath<'_>> {
        let mut symbol_files: Vec<&SymbolFile> = self.symbol_files().iter().collect();
        symbol_files.sort_by_key(|file| match file {
            SymbolFile::Map(..) => 0,
            SymbolFile::Pdb(_) => 1,
            SymbolFile::ElfDebug(_) | SymbolFile::PeDebug(_) => 2,
            SymbolFile::Breakpad(_) => 3,
        });
        let mut files = Vec::new();
        match self.image() {
            Some(Image::Pe(pe)) if !pe.facts.has_symbols() && self.has_symbols() => {}
            Some(image) => files.push(image.file()),
            None => {}
        }
        files.extend(symbol_files.into_iter().map(SymbolFile::file));
        files
    }
}
