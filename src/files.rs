//! Reading and replacing files.
//!
//! Readers see all of a written file or none of it: the bytes go to a temporary name, are
//! flushed, and are then renamed. The temporary file sits in the destination folder because a
//! rename is atomic only within a volume.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use memmap2::Mmap;

use crate::error::{At, Error, Result};
use crate::limits;

/// Starts the name of every file that is not yet complete. Walks pass over such files.
const TEMPORARY: &str = ".postlink-tmp-";

/// A file's bytes, mapped into memory.
pub(crate) struct Mapped(Mmap);

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Opens a file of at most `limit` bytes.
pub(crate) fn open(path: &Path, limit: u64) -> Result<File> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    let size = file.metadata().map_err(|error| unreadable(path, &error))?.len();
    if size > limit {
        return Err(too_large(path, limit));
    }
    Ok(file)
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::at(path, "no such file or folder; check the path"),
        _ => Error::at(path, format_args!("cannot read it: {error}")),
    }
}

fn too_large(path: &Path, limit: u64) -> Error {
    Error::at(path, format_args!("larger than the limit of {} MiB for this kind of file", limit >> 20))
}

#[allow(unsafe_code)]
pub(crate) fn map(path: &Path, limit: u64) -> Result<Mapped> {
    let file = open(path, limit)?;
    // SAFETY: the mapping is read-only, and every parser checks its bounds. postlink replaces
    // files by rename, so only another program can change the bytes, and `Stamp` notices that
    // before anything made from them is kept.
    unsafe { Mmap::map(&file) }.map(Mapped).doing(path, "cannot read it")
}

/// Reads text. A byte-order mark overrides `encoding`.
pub(crate) fn read_text(path: &Path, encoding: &'static Encoding) -> Result<String> {
    let bytes = read_all(open(path, limits::TEXT_BYTES)?, path)?;
    Ok(encoding.decode(&bytes).0.into_owned())
}

/// Reads a file or a pipe up to the limit for text.
pub(crate) fn read_all(source: impl Read, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limits::TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > limits::TEXT_BYTES {
        return Err(too_large(path, limits::TEXT_BYTES));
    }
    Ok(bytes)
}

/// A file's size and time, taken before it is read, to notice a change made meanwhile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub size: u64,
    modified: Option<std::time::SystemTime>,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(|error| unreadable(path, &error))?;
        Ok(Self { size: metadata.len(), modified: metadata.modified().ok() })
    }

    pub fn still_holds(&self, path: &Path) -> Result<()> {
        if *self != Self::of(path)? {
            return Err(Error::at(path, "another program changed it while it was being read; run again once the build has ended"));
        }
        Ok(())
    }
}

/// Creates or replaces a file in one step. A replaced file keeps its permissions.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, |name| File::create_new(name))?;
    file.as_file_mut().write_all(bytes)?;
    if let Ok(old) = fs::metadata(path) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away; for anyone else the new file stays their own.
            let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    let temporary = file.into_temp_path();
    fs::rename(&temporary, path)?;
    let _ = temporary.keep();
    Ok(())
}

pub(crate) fn is_temporary(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(TEMPORARY.as_bytes())
}

/// The folder that holds `path`; `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path with links followed, or as given if it does not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the name ends in `.extension`, in any letter case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
