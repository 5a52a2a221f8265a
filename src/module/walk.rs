//! Turns the files, folders and patterns that the user gave into a list of files.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use super::sniff::{self, FileKind};
use super::{Found, ModuleError, PassedOver, Search, package};
use crate::files;
use crate::model::error::{Error, InFile, Result};
use crate::patterns::NamePattern;

/// A file of a kind that we have a use for.
pub(super) struct Input {
    pub path: PathBuf,
    pub kind: FileKind,
    /// Named by the user, as opposed to met in a folder or matched by a pattern.
    pub named: bool,
    /// The folder or pattern that led to it has no binary, so a map or PDB there stands for its module.
    pub without_binaries: bool,
}

/// The files that `paths` lead to, each once.
pub(super) fn inputs(paths: &[PathBuf], search: &Search, found: &mut Found) -> Vec<Input> {
    let mut inputs: Vec<Input> = Vec::new();
    let mut index_by_real_path: FxHashMap<PathBuf, usize> = FxHashMap::default();
    for given in paths {
        for input in inputs_of(given, search, found) {
            match index_by_real_path.entry(files::real_path(&input.path)) {
                Entry::Vacant(entry) => {
                    entry.insert(inputs.len());
                    inputs.push(input);
                }
                Entry::Occupied(entry) => {
                    let known = &mut inputs[*entry.get()];
                    known.named |= input.named;
                    // Of a library and the links to it, the library's own name is the one to keep.
                    if known.path.is_symlink() && !input.path.is_symlink() {
                        known.path = input.path;
                    }
                }
            }
        }
    }
    inputs
}

/// The files that one path leads to, and that the search does not leave out.
fn inputs_of(given: &Path, search: &Search, found: &mut Found) -> Vec<Input> {
    let errors_before = found.errors.len();
    let opens_packages = package::opens_packages(given);
    let named = !is_pattern(given) && !given.is_dir() && !opens_packages;
    let is_excluded = |path: &Path| !named && search.exclude.matches(path);
    let is_included = |path: &Path| named || search.include.is_empty() || search.include.matches(path);

    let has_patterns = !(search.include.is_empty() && search.exclude.is_empty());
    let mut walk = Walk::new(&search.skip, if has_patterns { Revisit::ThroughEachLink } else { Revisit::Never });
    let mut paths = Vec::new();
    for path in matches_of(given, found) {
        if opens_packages && package::is_package(&path) {
            paths.extend(package::files_in(&path, found));
        } else {
            paths.extend(files_at(&path, &mut walk, found));
        }
    }
    let unopened = paths.iter().find(|path| !opens_packages && package::named_like_package(path)).cloned();
    let mut inputs = Vec::new();
    for path in paths {
        match sniff::kind_of(&path, named) {
            Ok(Some(kind)) => inputs.push(Input { path, kind, named, without_binaries: false }),
            Err(error) if !is_excluded(&path) => found.errors.push(error),
            Ok(None) | Err(_) => {}
        }
    }
    if inputs.is_empty() && found.errors.len() == errors_before {
        found
            .errors
            .push(Error::in_file(given, unopened.map_or(ModuleError::NothingLinkedHere, ModuleError::OnlyInPackage)));
    }

    // Binaries that are left out count here, so that their maps and PDBs do not take their place.
    let has_binary = inputs.iter().any(|input| input.kind.is_binary());
    for input in &mut inputs {
        input.without_binaries = !has_binary;
    }
    inputs.retain(|input| !is_excluded(&input.path) && (!input.kind.is_binary() || is_included(&input.path)));
    inputs
}

/// The file itself, or the files under the folder.
fn files_at(path: &Path, walk: &mut Walk, found: &mut Found) -> Vec<PathBuf> {
    if path.is_dir() {
        walk.files_under(path, found)
    } else if path.exists() && !path.is_file() {
        found.errors.push(Error::in_file(path, ModuleError::NotRegularFile));
        Vec::new()
    } else {
        vec![path.to_owned()]
    }
}

pub(super) fn is_pattern(given: &Path) -> bool {
    given.to_string_lossy().contains('*') && !given.exists()
}

/// What a pattern matches, or else the path itself.
fn matches_of(given: &Path, found: &mut Found) -> Vec<PathBuf> {
    if !is_pattern(given) {
        return vec![given.to_owned()];
    }
    expand(given).in_file(given).unwrap_or_else(|error| {
        found.errors.push(error);
        Vec::new()
    })
}

/// Every file under a folder, in name order. Links are followed, and a loop is only noted.
pub(crate) fn files_under(folder: &Path, skip: &[PathBuf], found: &mut Found) -> Vec<PathBuf> {
    Walk::new(skip, Revisit::Never).files_under(folder, found)
}

/// What to do about a folder that was walked already, under another name.
#[derive(Clone, Copy)]
enum Revisit {
    Never,
    /// Walk it under its own name and once for each link to it, since a pattern may choose only one of those names.
    ThroughEachLink,
}

struct Walk {
    // All these paths are real ones.
    skip: Vec<PathBuf>,
    /// The folders that were entered or, with `Revisit::ThroughEachLink`, the links.
    entered: FxHashSet<PathBuf>,
    revisit: Revisit,
}

impl Walk {
    fn new(skip: &[PathBuf], revisit: Revisit) -> Self {
        Self { skip: skip.iter().map(|path| files::real_path(path)).collect(), entered: FxHashSet::default(), revisit }
    }

    fn files_under(&mut self, folder: &Path, found: &mut Found) -> Vec<PathBuf> {
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let mut paths = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || self.takes(entry)) {
            match entry {
                Ok(entry) if files::is_temporary(entry.file_name()) => {
                    found.notes.push(PassedOver::Unfinished(path_of(&entry)));
                }
                Ok(entry) if entry.file_type().is_file() => paths.push(path_of(&entry)),
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(folder);
                    match error.io_error() {
                        Some(cause) if !path.is_symlink() => found.errors.push(files::unreadable(path, cause)),
                        _ => found.notes.push(PassedOver::BrokenLink(path.to_owned())),
                    }
                }
            }
        }
        paths
    }

    fn takes(&mut self, entry: &DirEntry) -> bool {
        let name = entry.file_name();
        if !entry.file_type().is_dir() {
            return true;
        }
        let real_path = files::real_path(entry.path());
        if sniff::is_private_folder(name) || self.skip.contains(&real_path) {
            return false;
        }
        match self.revisit {
            Revisit::Never => self.entered.insert(real_path),
            Revisit::ThroughEachLink if entry.path_is_symlink() => {
                self.entered.insert(files::real_path(files::folder_of(entry.path())).join(name))
            }
            Revisit::ThroughEachLink => true,
        }
    }
}

/// The entry's path, without a leading `./`.
fn path_of(entry: &DirEntry) -> PathBuf {
    entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned()
}

/// The files and folders that a pattern matches. Windows shells leave this to the program.
fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut matches = vec![PathBuf::new()];
    for part in pattern.components() {
        let text = part.as_os_str().to_string_lossy();
        matches = if text == "**" {
            matches.iter().flat_map(|folder| folders_at_any_depth(folder)).collect()
        } else if text.contains('*') {
            let name = NamePattern::for_files(&text)?;
            matches.iter().flat_map(|folder| entries_named(folder, &name)).collect()
        } else {
            matches.iter().map(|folder| folder.join(part)).collect()
        };
    }
    matches.retain(|path| path.exists());
    if matches.is_empty() {
        return Err(ModuleError::NoFileMatches.into());
    }
    Ok(matches)
}

fn folders_at_any_depth(folder: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(Path::new(".").join(folder));
    paths_where(walk, |entry| entry.file_type().is_dir())
}

fn entries_named(folder: &Path, name: &NamePattern) -> Vec<PathBuf> {
    let walk = WalkDir::new(Path::new(".").join(folder)).min_depth(1).max_depth(1);
    paths_where(walk, |entry| name.matches(entry.file_name()))
}

fn paths_where(walk: WalkDir, is_wanted: impl Fn(&DirEntry) -> bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().flatten() {
        if !files::is_temporary(entry.file_name()) && is_wanted(&entry) {
            paths.push(path_of(&entry));
        }
    }
    paths
}
