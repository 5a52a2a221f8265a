//! Turns the paths that the user gave into modules.
//!
//! The binaries come first, and each claims its symbol files. A map, PDB or debug file that no binary
//! claims is a module on its own if the user named it, or if there is no binary around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::candidates::Places;
use super::package::{self, Packages};
use super::pair::{self, UnreadableFile};
use super::parts::{Image, Module, SymbolFile};
use super::read::{self, MapReader};
use super::sniff::{self, FileKind};
use super::walk::{self, Input};
use super::{ModuleError, PassedOver, breakpad, dwarf_files, listings, without_binary};
use crate::files::{self, packed::Package};
use crate::model::error::{Error, Result};
use crate::model::identity::{file_name, stem};
use crate::patterns::Patterns;

/// How much of each module a command needs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Depth {
    /// The binaries, without their symbol files.
    Binaries,
    /// Also the symbol files, for what they say about the link.
    #[default]
    Facts,
    /// Also the symbols in them.
    Symbols,
}

#[derive(Default)]
pub(crate) struct Search {
    pub depth: Depth,
    /// Further folders to look for symbol files in.
    pub symbols: Vec<PathBuf>,
    /// If not empty, the only binaries to take from a folder.
    pub include: Patterns,
    /// Files never to take from a folder.
    pub exclude: Patterns,
    /// Other people's binaries.
    pub third_party: Patterns,
    /// Whether their symbol files are looked for too.
    pub pairs_third_party: bool,
    /// Folders that a walk stays out of.
    pub skip: Vec<PathBuf>,
    /// The cache folder, if the facts of large maps are to be remembered there.
    pub cache: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub modules: Vec<Module>,
    /// Assembly listings.
    pub listings: Vec<PathBuf>,
    /// `link.command.*.tlog` files, and whether the user named each.
    pub link_logs: Vec<(PathBuf, bool)>,
    /// Visual C++ project files.
    pub projects: Vec<PathBuf>,
    /// Inputs that could not be read.
    pub errors: Vec<Error>,
    pub notes: Vec<PassedOver>,
    /// The packages that were opened.
    pub(super) packages: Vec<Arc<Package>>,
}

/// A failure with one input does not stop the others.
pub(crate) fn find(paths: &[PathBuf], search: &Search) -> Found {
    let mut found = Found::default();
    let inputs = walk::inputs(paths, search, &mut found);
    let mut in_symbol_folders = Vec::new();
    if search.depth != Depth::Binaries {
        for folder in &search.symbols {
            if package::is_package(folder) {
                in_symbol_folders.extend(package::files_in(folder, &mut found));
            } else {
                in_symbol_folders.extend(walk::files_under(folder, &[], &mut found));
            }
        }
    }
    add_other_files(&inputs, &in_symbol_folders, &mut found);

    let places = Places::new(&inputs, &search.symbols, in_symbol_folders);
    let finder = Finder { search, places, maps: MapReader::new(search.depth, search.cache.clone()) };
    let unreadable = finder.add_binaries(&inputs, &mut found);
    remove_elf_debug_files(&mut found.modules);
    let pe_debug_files = take_pe_debug_files(&mut found.modules);
    let claimed = claimed_files(unreadable, &mut found);
    finder.add_lone_symbol_files(&inputs, &pe_debug_files, &claimed, &mut found);
    let sym_files = breakpad::inputs(&inputs, search.depth);
    found.modules.extend(read_each(&sym_files, |input| breakpad::module(input, &found.modules), &mut found.errors));

    let packages = Packages::from(found.packages.as_slice());
    for module in &mut found.modules {
        module.packages = packages.clone();
        module.listings = listings::wanted_by(module, &found.listings);
    }
    found
}

/// Lists the files that are neither binaries nor symbol files.
fn add_other_files(inputs: &[Input], in_symbol_folders: &[PathBuf], found: &mut Found) {
    let mut add = |path: &Path, kind: FileKind, named: bool| match kind {
        FileKind::Listing => found.listings.push(path.to_owned()),
        FileKind::LinkLog => found.link_logs.push((path.to_owned(), named)),
        FileKind::Project => found.projects.push(path.to_owned()),
        FileKind::Pe | FileKind::Elf | FileKind::Pdb | FileKind::Map | FileKind::Breakpad | FileKind::GitLfsPointer => {
        }
    };
    for input in inputs {
        add(&input.path, input.kind, input.named);
    }
    for path in in_symbol_folders {
        if let Some(kind) = sniff::by_name(path) {
            add(path, kind, false);
        }
    }
}

struct Finder<'a> {
    search: &'a Search,
    places: Places<'a>,
    maps: MapReader,
}

/// What a file that starts like a binary turned out to be.
enum Binary {
    /// A module after the search for its symbol files, and those of them that could not be read.
    Paired(Box<Module>, Vec<UnreadableFile>),
    NotPe(PathBuf),
}

impl Finder<'_> {
    /// Returns the binaries' symbol files that could not be read.
    fn add_binaries(&self, inputs: &[Input], found: &mut Found) -> Vec<UnreadableFile> {
        let binaries: Vec<&Input> = inputs.iter().filter(|input| input.kind.is_binary()).collect();
        let mut unreadable = Vec::new();
        let mut not_pe = Vec::new();
        for binary in read_each(&binaries, |input| self.binary(input), &mut found.errors) {
            match binary {
                Binary::Paired(module, files) => {
                    found.modules.push(*module);
                    unreadable.extend(files);
                }
                Binary::NotPe(path) => not_pe.push(path),
            }
        }
        if let [first, rest @ ..] = &not_pe[..] {
            found.notes.push(PassedOver::NotPe { first: first.clone(), more: rest.len() });
        }
        unreadable
    }

    /// `None` for an ELF file that was never linked, and for a DOS program that is someone else's.
    fn binary(&self, input: &Input) -> Result<Option<Binary>> {
        let Some(image) = read_image(input)? else {
            let is_worth_a_note = input.kind == FileKind::Pe && !self.search.third_party.matches(&input.path);
            return Ok(is_worth_a_note.then(|| Binary::NotPe(input.path.clone())));
        };
        let mut module = Module::of_image(image, input.named);
        module.third_party = self.search.third_party.matches(&input.path);
        let mut unreadable = Vec::new();
        let is_paired = !module.third_party || self.search.pairs_third_party;
        if self.search.depth != Depth::Binaries && is_paired {
            unreadable = pair::add_symbol_files(&mut module, &self.places, &self.maps);
        }
        if self.search.depth == Depth::Symbols && is_paired {
            module.dwarf_files = dwarf_files::of(&module, &self.places, &self.search.symbols);
        }
        Ok(Some(Binary::Paired(Box::new(module), unreadable)))
    }

    fn add_lone_symbol_files(
        &self,
        inputs: &[Input],
        pe_debug_files: &FxHashSet<PathBuf>,
        claimed: &FxHashSet<PathBuf>,
        found: &mut Found,
    ) {
        // The walk took PE debug files for binaries.
        let only_debug_files = !pe_debug_files.is_empty() && found.modules.is_empty();
        let mut lone = Vec::new();
        let mut unused = Vec::new();
        for input in inputs {
            let is_symbol_file = input.kind.is_symbol_file()
                || input.kind == FileKind::GitLfsPointer
                || pe_debug_files.contains(&input.path);
            if !is_symbol_file || claimed.contains(&files::real_path(&input.path)) {
                continue;
            }
            let without_binaries = input.without_binaries || only_debug_files;
            if input.named || (without_binaries && self.search.depth != Depth::Binaries) {
                lone.push(input);
            } else if input.kind == FileKind::GitLfsPointer {
                if self.search.depth != Depth::Binaries && !is_of_third_party(input, &found.modules) {
                    found.notes.push(PassedOver::GitLfsPointer(input.path.clone()));
                }
            } else {
                unused.push(input);
            }
        }
        let lone = read_each(&lone, |input| self.lone_symbol_file(input), &mut found.errors);
        found.modules.extend(without_binary::join_pdbs_and_maps(lone));

        if self.search.depth == Depth::Symbols {
            unused.retain(|input| is_worth_a_note(input, &found.modules));
            if let [first, rest @ ..] = &unused[..] {
                found.notes.push(PassedOver::WithoutBinary { first: first.path.clone(), more: rest.len() });
            }
        }
    }

    /// `None` for a compiler's PDB that was met in a folder.
    fn lone_symbol_file(&self, input: &Input) -> Result<Option<Module>> {
        let file = if input.kind == FileKind::GitLfsPointer {
            return Err(Error::in_file(&input.path, ModuleError::GitLfsPointer));
        } else if input.kind == FileKind::Pe {
            let Some(debug) = read::pe(&input.path, input.named)? else { return Ok(None) };
            SymbolFile::PeDebug(debug)
        } else if input.kind == FileKind::Pdb {
            match read::pdb(&input.path)? {
                Some(pdb) => SymbolFile::Pdb(pdb),
                None if input.named => return Err(Error::in_file(&input.path, ModuleError::CompilerPdb)),
                None => return Ok(None),
            }
        } else {
            let (map, kept) = self.maps.read(&input.path)?;
            SymbolFile::Map(map, kept)
        };
        Ok(Some(Module::of_symbol_file(file, input.named)))
    }
}

fn read_image(input: &Input) -> Result<Option<Image>> {
    if input.kind == FileKind::Pe {
        return Ok(read::pe(&input.path, input.named)?.map(Image::Pe));
    }
    match read::elf(&input.path)? {
        None if input.named => Err(Error::in_file(&input.path, ModuleError::ElfNotLinked)),
        elf => Ok(elf.map(Image::Elf)),
    }
}

/// Runs in parallel only when there are several inputs, since starting threads would slow a single lookup.
fn read_each<T: Send>(
    inputs: &[&Input],
    read: impl Fn(&Input) -> Result<Option<T>> + Sync,
    errors: &mut Vec<Error>,
) -> Vec<T> {
    let results: Vec<_> = if inputs.len() > 1 {
        inputs.par_iter().map(|input| read(input)).collect()
    } else {
        inputs.iter().map(|input| read(input)).collect()
    };
    let mut values = Vec::new();
    for result in results {
        match result {
            Ok(Some(value)) => values.push(value),
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
    }
    values
}

/// An ELF debug file looks like a binary, but is no module once a binary has claimed it.
fn remove_elf_debug_files(modules: &mut Vec<Module>) {
    let debug_files: FxHashSet<PathBuf> =
        modules.iter().filter_map(Module::elf_debug_file).map(|file| files::real_path(&file.path)).collect();
    if !debug_files.is_empty() {
        modules.retain(|module| !debug_files.contains(&files::real_path(&module.path)));
    }
}

/// Takes the PE files that serve as debug files out of the modules, so that none is rebased, and returns their paths.
///
/// An unstripped copy under a binary's name stays a module: it can run, with a timestamp of its own.
fn take_pe_debug_files(modules: &mut Vec<Module>) -> FxHashSet<PathBuf> {
    let mut linked_names = FxHashSet::default();
    for module in modules.iter() {
        if let Some(link) = module.pe().and_then(|pe| pe.debug_link.as_ref()) {
            linked_names.insert(file_name(&link.file_name).to_lowercase());
        }
    }
    let mut debug_files = FxHashSet::default();
    for pe in modules.iter().filter_map(Module::pe_file) {
        let is_linked = linked_names.contains(&files::name_of(&pe.path).to_lowercase());
        let has_debug_name =
            sniff::named_like_debug_file(&pe.path) || (is_linked && !sniff::named_like_binary(&pe.path));
        if pe.facts.debug_only || (has_debug_name && pe.facts.has_symbols()) {
            debug_files.insert(pe.path.clone());
        }
    }
    modules.retain(|module| !debug_files.contains(&module.path));
    debug_files
}

/// Returns the real path of each file that a binary uses or has rejected, and reports each unreadable one once.
fn claimed_files(mut unreadable: Vec<UnreadableFile>, found: &mut Found) -> FxHashSet<PathBuf> {
    let mut claimed: FxHashSet<PathBuf> =
        found.modules.iter().flat_map(Module::files).map(|file| files::real_path(file.path)).collect();

    // `a.exe` and `a.dll` in one folder cannot both own `a.pdb` and `a.map`. The one that asks for
    // no PDB is not blamed for the other's files.
    for module in &mut found.modules {
        if module.pe().is_some_and(|pe| pe.code_view.is_none()) {
            module.mismatched.retain(|file| !claimed.contains(&files::real_path(&file.path)));
        }
    }
    for module in &found.modules {
        claimed.extend(module.mismatched.iter().map(|file| files::real_path(&file.path)));
    }

    unreadable.sort_by(|a, b| a.path.cmp(&b.path));
    for file in unreadable {
        if claimed.insert(files::real_path(&file.path)) {
            found.errors.push(file.error);
        }
    }
    claimed
}

/// Nobody misses a third-party binary's symbols, or a compiler's PDB.
fn is_worth_a_note(unused: &Input, modules: &[Module]) -> bool {
    if is_of_third_party(unused, modules) {
        return false;
    }
    unused.kind != FileKind::Pdb || matches!(read::pdb(&unused.path), Ok(Some(_)))
}

fn is_of_third_party(symbol_file: &Input, modules: &[Module]) -> bool {
    let name = files::name_of(&symbol_file.path);
    modules.iter().any(|module| module.third_party && stem(&module.name()).eq_ignore_ascii_case(stem(&name)))
}
