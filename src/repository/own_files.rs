//! Tells which of a build's source files are the repository's own.
//!
//! A file is, if the commit has it and one of these shows that it is the one that was compiled:
//! its path leads into the checkout, its path is relative, or it has the compiler's checksum. A
//! checksum that differs always rules it out. A likeness of names alone counts for nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{git, has_checksum};
use crate::files;
use crate::model::identity::file_name;
use crate::model::limits;
use crate::model::source_root::{SourceRoot, has_drive, is_relative, normalized};

/// A file is not looked for by its name alone if more than these have that name, as with `mod.rs`.
const MOST_NAMESAKES: usize = 8;

/// A source file as the symbols have it.
pub(crate) struct CompiledFile {
    pub path: String,
    /// Empty if the compiler recorded none.
    pub checksum: Vec<u8>,
}

/// The source on this machine.
pub(super) struct WorkTree {
    pub top: PathBuf,
    /// `None` without git. Every file below `top` then counts.
    tracked: Option<Tracked>,
    /// The commit that was built, if git has it.
    commit: Option<String>,
    /// What the user says `top` was called where the build ran. It ends in `/`.
    built_in: Option<String>,
}

struct Tracked {
    paths: FxHashSet<String>,
    /// `None` where two files differ only in letter case.
    by_lower_case: FxHashMap<String, Option<String>>,
    /// By the file's name in lower case.
    by_name: FxHashMap<String, Vec<String>>,
}

impl Tracked {
    fn new(paths: Vec<String>) -> Self {
        let mut by_lower_case = FxHashMap::default();
        let mut by_name: FxHashMap<String, Vec<String>> = FxHashMap::default();
        for path in &paths {
            by_name.entry(file_name(path).to_lowercase()).or_default().push(path.clone());
            by_lower_case.entry(path.to_lowercase()).and_modify(|found| *found = None).or_insert(Some(path.clone()));
        }
        Self { paths: paths.into_iter().collect(), by_lower_case, by_name }
    }
}

impl WorkTree {
    pub fn new(top: PathBuf, commit: &str, built_in: Option<&str>) -> Self {
        let commit = git::has_commit(&top, commit).then(|| commit.to_owned());
        let tracked = git::files_of(&top, commit.as_deref().unwrap_or("HEAD")).map(Tracked::new);
        let built_in = built_in.map(|folder| format!("{}/", normalized(folder).trim_end_matches('/')));
        Self { top, tracked, commit, built_in }
    }

    pub fn source_roots(&self, files: &[CompiledFile]) -> Vec<SourceRoot> {
        // One file can be recorded twice, with two checksums. It is the commit's only if both are.
        let mut checksums: BTreeMap<String, Vec<&[u8]>> = BTreeMap::new();
        for file in files {
            checksums.entry(normalized(&file.path)).or_default().push(&file.checksum);
        }
        let mut own_by_folder: BTreeMap<&str, BTreeMap<&str, String>> = BTreeMap::new();
        for (path, checksums) in &checksums {
            if let Some((start, real)) = self.locate(path, checksums) {
                own_by_folder.entry(&path[..start]).or_default().insert(&path[start..], real);
            }
        }
        let all = || checksums.keys().map(String::as_str);
        own_by_folder.iter().map(|(folder, own)| SourceRoot::new(folder, own, all())).collect()
    }

    /// Where in `path` the repository's part starts, and how the repository spells that part.
    fn locate(&self, path: &str, checksums: &[&[u8]]) -> Option<(usize, String)> {
        let ignores_case = has_drive(path) || path.starts_with("//");
        let starts = [0].into_iter().chain(path.match_indices('/').map(|(at, _)| at + 1));
        let endings: Vec<(usize, String)> =
            starts.filter_map(|start| Some((start, self.spelling(&path[start..], ignores_case)?))).collect();
        if let Some(found) = endings.iter().find(|(start, _)| self.is_top(&path[..*start], ignores_case)) {
            return self.may_be_as_compiled(&found.1, checksums).then(|| found.clone());
        }
        let by_ending = endings.into_iter().find(|(_, real)| self.is_proven(real, checksums));
        by_ending.or_else(|| self.locate_by_name(path, checksums))
    }

    /// For a file that was compiled from a copy, or under a path that the build made up.
    fn locate_by_name(&self, path: &str, checksums: &[&[u8]]) -> Option<(usize, String)> {
        let name = path.rsplit('/').next()?;
        let namesakes = self.tracked.as_ref()?.by_name.get(&name.to_lowercase())?;
        if namesakes.len() > MOST_NAMESAKES {
            return None;
        }
        match namesakes.iter().filter(|real| self.is_proven(real, checksums)).collect::<Vec<_>>()[..] {
            [only] => Some((path.len() - name.len(), only.clone())),
            _ => None,
        }
    }

    fn is_proven(&self, path: &str, checksums: &[&[u8]]) -> bool {
        checksums.iter().any(|checksum| !checksum.is_empty())
            && fits(self.read(path).as_deref(), checksums) == Some(true)
    }

    /// `None` if the repository has no such file.
    fn spelling(&self, path: &str, ignores_case: bool) -> Option<String> {
        if !is_relative(path) {
            return None;
        }
        match &self.tracked {
            None => self.top.join(path).is_file().then(|| path.to_owned()),
            Some(tracked) if tracked.paths.contains(path) => Some(path.to_owned()),
            Some(tracked) if ignores_case => tracked.by_lower_case.get(&path.to_lowercase())?.clone(),
            Some(_) => None,
        }
    }

    fn is_top(&self, folder: &str, ignores_case: bool) -> bool {
        let is_as_stated = |stated: &String| stated == folder || ignores_case && stated.eq_ignore_ascii_case(folder);
        folder.is_empty()
            || self.built_in.as_ref().is_some_and(is_as_stated)
            || self.is_near(folder) && files::real_path(Path::new(folder)) == self.top
    }

    /// Looking at a path on another machine would contact that machine.
    fn is_near(&self, folder: &str) -> bool {
        let top = normalized(&self.top.to_string_lossy());
        Path::new(folder).is_absolute() && (!folder.starts_with("//") || folder.eq_ignore_ascii_case(&(top + "/")))
    }

    /// The file on disk is tried first, because git must be started once for each file that it is asked for.
    fn may_be_as_compiled(&self, path: &str, checksums: &[&[u8]]) -> bool {
        if checksums.iter().all(|checksum| checksum.is_empty()) {
            return true;
        }
        let on_disk = fits(self.read(path).as_deref(), checksums);
        match &self.commit {
            _ if on_disk == Some(true) => true,
            Some(commit) => fits(git::file_at_commit(&self.top, commit, path).as_deref(), checksums) != Some(false),
            None => on_disk.is_none(),
        }
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.top.join(path);
        files::read_bytes(&path, limits::TEXT_BYTES).ok()
    }
}

/// `None` without the file or without a checksum.
fn fits(bytes: Option<&[u8]>, checksums: &[&[u8]]) -> Option<bool> {
    let bytes = bytes?;
    checksums.iter().filter_map(|checksum| has_checksum(bytes, checksum)).min()
}
