//! A folder on this machine, or on a share.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::{Backend, Entry};
use crate::files;

/// How often a write is tried while other programs remove the empty folders on its way.
const ATTEMPTS: usize = 5;

#[derive(Debug)]
pub(super) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }
}

/// `None` for what is not there.
fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Backend for Folder {
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in if_there(fs::read_dir(folder))?.into_iter().flatten() {
            let Some(entry) = if_there(entry)? else { continue };
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            // What cannot be looked at is listed as an empty file, so that reading it says why.
            let metadata = fs::metadata(entry.path()).ok();
            let bytes = metadata.map_or(Some(0), |metadata| (!metadata.is_dir()).then_some(metadata.len()));
            entries.push(Entry { path: entry.path(), bytes });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(files::retry_while_busy(|| File::open(path))?))
    }

    fn put(&self, path: &Path, contents: &mut dyn Read) -> io::Result<()> {
        let mut attempts = std::iter::repeat_with(|| files::Replacement::beside(path)).take(ATTEMPTS);
        let is_settled =
            |attempt: &io::Result<_>| !attempt.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let mut replacement = attempts.find(is_settled).unwrap_or_else(|| Err(ErrorKind::NotFound.into()))?;
        replacement.fill_from(contents)?;
        replacement.put_in_place(path)
    }

    fn delete(&self, path: &Path) -> io::Result<()> {
        if_there(fs::remove_file(path))?;
        // Those directly in the root stay, since the first release knows a store by them.
        let is_deep = |folder: &&Path| {
            folder.parent().is_some_and(|parent| parent.starts_with(&self.root) && parent != self.root)
        };
        for folder in path.ancestors().skip(1).take_while(is_deep) {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn flush(&self, folder: &Path) {
        // Windows does not open a folder in this way, and some shares do not flush one.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
    }

    fn local_copy(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn size(&self, path: &Path) -> io::Result<Option<u64>> {
        Ok(if_there(fs::metadata(path))?.map(|metadata| metadata.len()))
    }

    fn exists(&self) -> io::Result<bool> {
        Ok(self.root.is_dir())
    }
}
