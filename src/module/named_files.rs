//! The symbol files that the user named, which may be any binary's, whatever they are called.
//!
//! A shell makes thousands of them from `bin/*`. To keep that linear, each is read once for a key that
//! its binary must have too, and is offered only to the binaries with that key.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Depth;
use super::read::{self, MapReader};
use super::sniff::FileKind;
use super::walk::Input;
use crate::files;
use crate::formats::elf::ElfFacts;
use crate::formats::map::Dialect;
use crate::formats::pe::PeFacts;
use crate::model::address::Rva;
use crate::model::identity::{DebugId, stem};

/// Something that a binary and its symbol file have in common. It proves nothing.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The start of a PDB's id, which has no part of its age.
    PdbSignature(String),
    MapTimestamp(u32),
    /// The module that a map without a timestamp names, in lower case. `None` if no input has that name.
    MapOf(Option<String>),
    PeCode {
        entry: Rva,
        first_section_size: Option<u32>,
    },
    ElfBuildId(Option<DebugId>),
}

impl Key {
    pub fn of_pdb(id: &DebugId) -> Self {
        const SIGNATURE_DIGITS: usize = 8;
        Self::PdbSignature(id.as_str().chars().take(SIGNATURE_DIGITS).collect())
    }

    pub fn of_maps(binary: &Path, pe: &PeFacts) -> Vec<Self> {
        let names = [Some(files::name_of(binary)), pe.linked_name.clone()];
        let mut keys = vec![Self::MapTimestamp(pe.timestamp)];
        keys.extend(names.iter().flatten().map(|name| Self::MapOf(Some(stem(name).to_lowercase()))));
        keys.push(Self::MapOf(None));
        keys
    }

    pub fn of_pe(pe: &PeFacts) -> Self {
        Self::PeCode { entry: pe.entry, first_section_size: pe.sections.first().map(|section| section.size) }
    }

    pub fn of_elf(elf: &ElfFacts) -> Self {
        Self::ElfBuildId(elf.build_id.clone())
    }

    fn kind(&self) -> FileKind {
        match self {
            Self::PdbSignature(_) => FileKind::Pdb,
            Self::MapTimestamp(_) | Self::MapOf(_) => FileKind::Map,
            Self::PeCode { .. } => FileKind::Pe,
            Self::ElfBuildId(_) => FileKind::Elf,
        }
    }
}

type Index = FxHashMap<Key, Vec<PathBuf>>;

pub(super) struct NamedFiles<'a> {
    inputs: &'a [Input],
    /// The files of a kind are read only once a binary has found none of that kind elsewhere.
    indexes: [(FileKind, OnceLock<Index>); 4],
}

impl<'a> NamedFiles<'a> {
    pub fn new(inputs: &'a [Input]) -> Self {
        let kinds = [FileKind::Pdb, FileKind::Map, FileKind::Pe, FileKind::Elf];
        Self { inputs, indexes: kinds.map(|kind| (kind, OnceLock::new())) }
    }

    pub fn with_key(&self, key: &Key) -> &[PathBuf] {
        let Some((kind, index)) = self.indexes.iter().find(|(kind, _)| *kind == key.kind()) else { return &[] };
        index.get_or_init(|| self.index(*kind)).get(key).map_or(&[], Vec::as_slice)
    }

    fn index(&self, kind: FileKind) -> Index {
        let binaries = self.inputs.iter().filter(|input| input.kind.is_binary());
        let stems = binaries.map(|input| stem(&files::name_of(&input.path)).to_lowercase()).collect();
        let mut index = Index::default();
        for input in self.inputs.iter().filter(|input| input.named && input.kind == kind) {
            if let Some(key) = key_of(input, &stems) {
                index.entry(key).or_default().push(input.path.clone());
            }
        }
        index
    }
}

/// `None` for a file without symbols, and for an unreadable one, which gives its error when it is read on its own.
fn key_of(input: &Input, binary_stems: &FxHashSet<String>) -> Option<Key> {
    match input.kind {
        FileKind::Pdb => Some(Key::of_pdb(&read::pdb(&input.path).ok()??.facts.id)),
        FileKind::Map => {
            let map = MapReader::new(Depth::Facts, None).read(&input.path).ok()?.0.facts;
            Some(match map.timestamp {
                Some(timestamp) if matches!(map.dialect, Dialect::Microsoft) => Key::MapTimestamp(timestamp),
                _ => Key::MapOf(Some(map.name.to_lowercase()).filter(|name| binary_stems.contains(name))),
            })
        }
        FileKind::Pe => {
            let pe = read::pe(&input.path, false).ok()??.facts;
            (pe.has_dwarf || pe.has_symbol_table).then(|| Key::of_pe(&pe))
        }
        FileKind::Elf => {
            let elf = read::elf(&input.path).ok()??.facts;
            (elf.has_dwarf || elf.has_symbol_table).then(|| Key::of_elf(&elf))
        }
        _ => None,
    }
}
