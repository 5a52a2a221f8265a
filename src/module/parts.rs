//! What a module is made of: an optional image and a list of symbol files, and never neither.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::MismatchedFile;
use super::dwarf_files::DwarfFiles;
use super::package::Packages;
use super::read::{KeptSymbols, Read};
use crate::files::Stamp;
use crate::formats::breakpad::BreakpadFacts;
use crate::formats::elf::ElfFacts;
use crate::formats::map::MapFacts;
use crate::formats::pdb::PdbFacts;
use crate::formats::pe::PeFacts;
use crate::model::address::Va;
use crate::model::link_facts::WarningLevels;

/// The file that a loader runs.
#[allow(clippy::large_enum_variant, reason = "a module has one image, and most are PE")]
pub(super) enum Image {
    Pe(Read<PeFacts>),
    Elf(Read<ElfFacts>),
}

/// A file that describes an image.
pub(super) enum SymbolFile {
    Map(Read<MapFacts>, KeptSymbols),
    Pdb(Read<PdbFacts>),
    /// The separate debug file of an ELF binary.
    ElfDebug(Read<ElfFacts>),
    /// The separate debug file of a stripped MinGW binary, or a copy from before it was stripped.
    PeDebug(Read<PeFacts>),
    Breakpad(Read<BreakpadFacts>),
}

/// Where one of a module's files is, and how it was when it was read.
#[derive(Clone, Copy)]
pub(super) struct StampedPath<'a> {
    pub path: &'a Path,
    pub stamp: &'a Stamp,
}

impl<T> Read<T> {
    fn stamped_path(&self) -> StampedPath<'_> {
        StampedPath { path: &self.path, stamp: &self.stamp }
    }
}

impl Image {
    pub fn file(&self) -> StampedPath<'_> {
        match self {
            Self::Pe(pe) => pe.stamped_path(),
            Self::Elf(elf) => elf.stamped_path(),
        }
    }
}

impl SymbolFile {
    pub fn file(&self) -> StampedPath<'_> {
        match self {
            Self::Map(map, _) => map.stamped_path(),
            Self::Pdb(pdb) => pdb.stamped_path(),
            Self::ElfDebug(debug) => debug.stamped_path(),
            Self::PeDebug(debug) => debug.stamped_path(),
            Self::Breakpad(file) => file.stamped_path(),
        }
    }
}

/// A binary with its symbol files, or symbol files without their binary.
pub(crate) struct Module {
    /// The image's path, or without one the symbol file's.
    pub path: PathBuf,
    /// Named by the user, as opposed to met in a folder.
    pub named: bool,
    pub third_party: bool,
    /// Files that lie where its symbol files should, and are another build's.
    pub mismatched: Vec<MismatchedFile>,
    /// Assembly listings of those of its objects that have no lines.
    pub(super) listings: Vec<PathBuf>,
    pub(super) dwarf_files: DwarfFiles,
    /// Its files may lie in these.
    pub(super) packages: Packages,
    /// Filled by whoever has the PDB open first, since a second mapping of it would count as memory again.
    pub(super) known_warning_levels: OnceLock<WarningLevels>,
    // These two are private to this file, whose constructors fill at least one of them.
    image: Option<Image>,
    symbol_files: Vec<SymbolFile>,
}

impl Module {
    fn new(path: PathBuf, named: bool, image: Option<Image>, symbol_files: Vec<SymbolFile>) -> Self {
        Self {
            path,
            named,
            third_party: false,
            mismatched: Vec::new(),
            listings: Vec::new(),
            dwarf_files: DwarfFiles::default(),
            packages: Packages::default(),
            known_warning_levels: OnceLock::new(),
            image,
            symbol_files,
        }
    }

    pub(super) fn of_image(image: Image, named: bool) -> Self {
        Self::new(image.file().path.to_owned(), named, Some(image), Vec::new())
    }

    pub(super) fn of_symbol_file(file: SymbolFile, named: bool) -> Self {
        Self::new(file.file().path.to_owned(), named, None, vec![file])
    }

    /// Adds a file that is proven to describe the image.
    pub(super) fn add(&mut self, file: SymbolFile) {
        self.symbol_files.push(file);
    }

    /// Takes over the symbol files of a module without an image, which is proven to be of the same link.
    pub(super) fn join(&mut self, other: Self) {
        self.named |= other.named;
        self.symbol_files.extend(other.symbol_files);
    }

    pub(super) fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    pub(super) fn symbol_files(&self) -> &[SymbolFile] {
        &self.symbol_files
    }

    /// The image, and then each symbol file.
    pub(super) fn files(&self) -> impl Iterator<Item = StampedPath<'_>> {
        self.image.iter().map(Image::file).chain(self.symbol_files.iter().map(SymbolFile::file))
    }

    pub fn pe_file(&self) -> Option<&Read<PeFacts>> {
        match &self.image {
            Some(Image::Pe(pe)) => Some(pe),
            _ => None,
        }
    }

    pub(super) fn elf_file(&self) -> Option<&Read<ElfFacts>> {
        match &self.image {
            Some(Image::Elf(elf)) => Some(elf),
            _ => None,
        }
    }

    pub fn map_file(&self) -> Option<&Read<MapFacts>> {
        self.symbol_files.iter().find_map(|file| match file {
            SymbolFile::Map(map, _) => Some(map),
            _ => None,
        })
    }

    pub fn pdb_file(&self) -> Option<&Read<PdbFacts>> {
        self.symbol_files.iter().find_map(|file| match file {
            SymbolFile::Pdb(pdb) => Some(pdb),
            _ => None,
        })
    }

    pub(super) fn elf_debug_file(&self) -> Option<&Read<ElfFacts>> {
        self.symbol_files.iter().find_map(|file| match file {
            SymbolFile::ElfDebug(debug) => Some(debug),
            _ => None,
        })
    }

    pub(super) fn pe_debug_file(&self) -> Option<&Read<PeFacts>> {
        self.symbol_files.iter().find_map(|file| match file {
            SymbolFile::PeDebug(debug) => Some(debug),
            _ => None,
        })
    }

    /// Where its separate debug file is, whether that is an ELF or a PE file.
    pub fn debug_file_path(&self) -> Option<&Path> {
        match self.elf_debug_file() {
            Some(debug) => Some(&debug.path),
            None => Some(&self.pe_debug_file()?.path),
        }
    }

    pub fn pe(&self) -> Option<&PeFacts> {
        self.pe_file().map(|file| &file.facts)
    }

    pub fn elf(&self) -> Option<&ElfFacts> {
        self.elf_file().map(|file| &file.facts)
    }

    pub fn map(&self) -> Option<&MapFacts> {
        self.map_file().map(|file| &file.facts)
    }

    pub fn pdb(&self) -> Option<&PdbFacts> {
        self.pdb_file().map(|file| &file.facts)
    }

    /// Reads the binary again if another program has replaced it by one of the same link, as a parallel
    /// rebase does. Returns whether it did.
    pub fn follow_rebase(&mut self) -> bool {
        let Some(Image::Pe(old)) = &mut self.image else { return false };
        if old.stamp.still_holds(&old.path).is_ok() {
            return false;
        }
        match super::read::pe(&old.path, true) {
            Ok(Some(new)) if new.stamp.size == old.stamp.size && is_same_link(&old.facts, &new.facts) => {
                *old = new;
                true
            }
            _ => false,
        }
    }

    /// Takes note of a rebase, which has changed the file and its base and nothing else.
    pub fn moved_to(&mut self, base: Va, stamp: Stamp) {
        if let Some(Image::Pe(pe)) = &mut self.image {
            pe.facts.base = base;
            pe.stamp = stamp;
        }
    }
}

/// Whether the symbol files that were proven to be one binary's are the other's too.
fn is_same_link(old: &PeFacts, new: &PeFacts) -> bool {
    let link = |pe: &PeFacts| (pe.machine, pe.timestamp, pe.entry, pe.code_view.as_ref().map(|view| view.id.clone()));
    // A linker may leave the time out. Without an id, only another base tells a rebase from a new link.
    let is_told_apart = old.code_view.is_some() || old.base != new.base;
    is_told_apart && link(old) == link(new) && old.sections == new.sections && old.debug_link == new.debug_link
}
