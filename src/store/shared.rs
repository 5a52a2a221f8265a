//! The store's files as a server hands them out: only what fits the layout, and nothing behind a link.
//!
//! Other files may lie in the folder, so what is not listed here cannot be read either.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::Store;
use super::layout::{self, Part};
use crate::storage::Entry;
use crate::storage::wire::Listed;

/// A file that may be handed out.
pub(crate) struct SharedFile {
    path: PathBuf,
    pub bytes: u64,
}

impl Store {
    /// What is directly in a folder. Here and below, a name leads from the root and has `/` between its parts.
    pub(crate) fn shared_list(&self, name: &str) -> io::Result<Vec<Listed>> {
        let folder = self.shared_path(name, Part::Folder)?;
        Ok(listed_from(&folder, self.shared_entries(&folder)?))
    }

    /// Up to `most` of the files at any depth.
    pub(crate) fn shared_files_below(&self, name: &str, most: usize) -> io::Result<Vec<Listed>> {
        let folder = self.shared_path(name, Part::Folder)?;
        let mut files = Vec::new();
        if self.is_remote() {
            files = self.backend.files_below(&folder, most)?;
            files.retain(|file| self.is_shared(file));
        } else {
            self.gather_shared_files(&folder, most, &mut files)?;
        }
        Ok(listed_from(&folder, files))
    }

    pub(crate) fn shared_file(&self, name: &str) -> io::Result<SharedFile> {
        let path = self.shared_path(name, Part::File)?;
        let bytes = self.backend.size(&path)?.ok_or(ErrorKind::NotFound)?;
        Ok(SharedFile { path, bytes })
    }

    pub(crate) fn open_shared(&self, file: &SharedFile) -> io::Result<Box<dyn Read + Send>> {
        self.backend.open(&file.path)
    }

    /// The first bytes of a file that has at least so many.
    pub(crate) fn read_shared_start(&self, file: &SharedFile, bytes: u64) -> io::Result<Vec<u8>> {
        self.backend.read_start(&file.path, bytes)
    }

    fn shared_path(&self, name: &str, part: Part) -> io::Result<PathBuf> {
        let names: Vec<&str> = if name.is_empty() { Vec::new() } else { name.split('/').collect() };
        if layout::part(&names) != Some(part) {
            return Err(ErrorKind::NotFound.into());
        }
        let mut path = self.root.clone();
        for (index, name) in names.iter().enumerate() {
            path.push(name);
            if !self.is_really(&path, if index + 1 == names.len() { part } else { Part::Folder })? {
                return Err(ErrorKind::NotFound.into());
            }
        }
        Ok(path)
    }

    fn shared_entries(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = self.backend.list(folder)?;
        entries.retain(|entry| self.is_shared(entry));
        Ok(entries)
    }

    fn gather_shared_files(&self, folder: &Path, most: usize, files: &mut Vec<Entry>) -> io::Result<()> {
        for entry in self.shared_entries(folder)? {
            match entry.bytes {
                _ if files.len() >= most => break,
                Some(_) => files.push(entry),
                None => self.gather_shared_files(&entry.path, most, files)?,
            }
        }
        Ok(())
    }

    /// What cannot be looked at is listed, so that reading it fails, and its build does not seem absent.
    fn is_shared(&self, entry: &Entry) -> bool {
        let part = if entry.bytes.is_some() { Part::File } else { Part::Folder };
        let names = names_from(&self.root, &entry.path);
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        layout::part(&names) == Some(part) && self.is_really(&entry.path, part).unwrap_or(true)
    }

    /// Whether it is a plain file or folder, and no link, pipe or device.
    fn is_really(&self, path: &Path, part: Part) -> io::Result<bool> {
        if self.is_remote() {
            return Ok(true);
        }
        let kind = fs::symlink_metadata(path)?.file_type();
        Ok(if part == Part::File { kind.is_file() } else { kind.is_dir() })
    }
}

fn names_from(folder: &Path, path: &Path) -> Vec<String> {
    path.iter().skip(folder.iter().count()).map(|name| name.to_string_lossy().into_owned()).collect()
}

fn listed_from(folder: &Path, entries: Vec<Entry>) -> Vec<Listed> {
    let listed = |entry: Entry| Listed { path: names_from(folder, &entry.path).join("/"), bytes: entry.bytes };
    entries.into_iter().map(listed).collect()
}
