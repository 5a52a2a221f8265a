//! Finds binaries, and pairs each with the symbol files that are proven to be its own.
//!
//! [`find`] takes these steps: `walk` lists the files, also those in a `package`, `sniff` tells what each is, `read` takes its
//! facts, `candidates` lists where a binary's symbol files may lie, and `pair` takes the first of
//! them that `belongs`. A PDB and a map that no binary claims may be joined `without_binary`.
//! Later, `identify` says which build a [`Module`] is, and `database` reads
//! its symbols.
//!
//! To add a format of symbol file, give it a variant of `SymbolFile`, which the compiler then asks
//! about wherever it matters. It also needs a reader in `read`, a `FileKind`, a proof in `belongs`
//! and a search in `pair`.

mod belongs;
mod belongs_by_layout;
mod breakpad;
mod candidates;
mod copies;
mod database;
mod downloaded;
mod dwarf_files;
mod elf_symbols;
mod error;
mod exports;
mod facts;
mod find;
mod identify;
mod image_facts;
mod known_maps;
mod line_coverage;
mod link_facts;
mod listings;
mod map_symbols;
mod mingw;
mod named_files;
mod naming;
mod original_files;
mod package;
mod pair;
mod parts;
mod read;
mod sniff;
mod toolchain;
mod unpack;
mod walk;
mod without_binary;
mod witness;

pub(crate) use belongs::Mismatch;
pub(crate) use copies::originals;
pub(crate) use error::{ModuleError, PassedOver};
pub(crate) use find::{Depth, Found, Search, find};
pub(crate) use listings::read_listing;
pub(crate) use package::opens_packages;
pub(crate) use pair::{Companion, MismatchedFile, debug_file_for};
pub(crate) use parts::Module;
pub(crate) use sniff::is_binary_or_pdb;
pub(crate) use unpack::{pdb_bytes, pdb_name};
pub(crate) use walk::files_under;

/// The module of one file in the repository, for tests that need real facts to vary.
#[cfg(test)]
fn sample(path: &str) -> Module {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    find(&[path], &Search::default()).modules.remove(0)
}
