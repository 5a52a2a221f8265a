//! What a database says about its build, beside the symbols.
//!
//! The base address is left to the store's notes, so that a rebased binary gives the same bytes.

use serde::{Deserialize, Serialize};

use crate::formats::elf::Segment;
use crate::formats::unwind::Scheme;
use crate::model::address::{Rva, Section};
use crate::model::identity::Identity;
use crate::model::image_facts::ImageFacts;
use crate::model::link_facts::LinkFacts;

/// Raise this when the readers give other names or lines for the same files. Archiving a build
/// again then makes a new database, which answers in place of the old one. The first release's is 0.
pub(crate) const READERS_REVISION: u32 = 1;

/// A kind of file that symbols were read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    Pdb,
    Dwarf,
    Map,
    SymbolTable,
    Listing,
    Breakpad,
    /// The names that a binary without symbols offers to other modules.
    Exports,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Meta {
    pub identity: Identity,
    /// The file version from the resources.
    pub version: Option<String>,
    /// The PDB's file name.
    pub debug_name: Option<String>,
    /// Whether the loader chooses the base at random. `None` where only a map or PDB was seen.
    pub aslr: Option<bool>,
    /// C names carry x86 decoration.
    pub x86_names: bool,
    /// An ELF module that imports `backtrace`.
    pub calls_backtrace: bool,
    pub link_command: Option<String>,
    /// What `check --archived` needs. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_facts: Option<LinkFacts>,
    /// What `diff` needs of the binary. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<ImageFacts>,
    /// Of an unstripped MinGW binary: a hash of its code and data, by which it is known again once stripped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stripped_hash: Option<String>,
    /// Someone else's module, which never counts as the user's own code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub third_party: bool,
    pub sections: Vec<Section>,
    pub segments: Vec<Segment>,
    pub sources: Vec<Source>,
    /// The first release refuses a scheme that it does not know, so `has_cfi` is stored for [`Scheme::Cfi`].
    #[serde(skip_serializing_if = "is_cfi")]
    pub unwind: Option<Scheme>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_cfi: bool,
    pub functions: u32,
    /// How many bytes of code have a line.
    pub bytes_with_lines: u32,
    /// The symbols leave functions out, so a name may be that of the function before the right one.
    pub may_lack_functions: bool,
    /// How many `.dwo` files and shared files of dwz the DWARF refers to that were not found.
    pub missing_dwarf_files: usize,
    /// The [`READERS_REVISION`] that it was made with.
    pub readers_revision: u32,
    /// Of a delta: `KEY/HASH.pldb`, the path of its keyframe from the family's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keyframe: Option<String>,
}

fn is_cfi(scheme: &Option<Scheme>) -> bool {
    *scheme == Some(Scheme::Cfi)
}

impl Meta {
    pub(super) fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        let mut meta: Self = serde_json::from_slice(json)?;
        if meta.has_cfi {
            meta.unwind = Some(Scheme::Cfi);
        }
        Ok(meta)
    }

    pub(super) fn set_unwind(&mut self, scheme: Option<Scheme>) {
        self.unwind = scheme;
        self.has_cfi = is_cfi(&scheme);
    }

    /// How far the module is known to reach.
    pub fn size(&self) -> u32 {
        let last = self.sections.iter().map(|section| section.end().0).max().unwrap_or(0);
        // lld-link's maps leave the import thunks out of their section rows, so this rounds up to a page.
        const PAGE_MASK: u32 = 0xfff;
        self.identity.image_size.unwrap_or(last.saturating_add(PAGE_MASK) & !PAGE_MASK)
    }

    pub fn section_at(&self, rva: Rva) -> Option<&Section> {
        self.sections.iter().find(|section| section.contains(rva))
    }

    /// Whether it has lines from debug information, and not only from a map or listing.
    pub fn has_debug_lines(&self) -> bool {
        let is_debug_information = |source: &Source| matches!(source, Source::Pdb | Source::Dwarf | Source::Breakpad);
        self.bytes_with_lines > 0 && self.sources.iter().any(is_debug_information)
    }

    /// Whether it was made from a binary without symbols.
    pub fn has_only_exports(&self) -> bool {
        self.sources == [Source::Exports]
    }

    /// Orders the databases of one build: the greater one answers more.
    pub fn worth(&self) -> impl Ord + use<> {
        let with_binary = self.identity.image_size.is_some();
        // A Breakpad file is made from the debug information, and never holds more.
        let has_original_lines = self.has_debug_lines() && !self.sources.contains(&Source::Breakpad);
        (
            !self.has_only_exports(),
            self.has_debug_lines(),
            has_original_lines,
            std::cmp::Reverse(self.missing_dwarf_files),
            self.bytes_with_lines,
            with_binary,
            self.has_cfi,
            self.functions,
            self.sources.len(),
            self.image.is_some(),
        )
    }
}
