//! Reading files within limits, from disk or from an open package.

pub(crate) mod packed;
mod paths;
mod replace;

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use memmap2::{Mmap, MmapMut};

use crate::model::error::{Cause, Error, ErrorKind, Result};
use crate::model::limits;
use packed::Place;
pub(crate) use paths::{beside, folder_of, has_any_extension, has_extension, is_plain_name, is_windows_root, name_of};
pub(crate) use replace::{Replacement, abandon_and_exit, is_temporary, remove_abandoned, replace, replace_unchanged};

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("no such file or folder; check the path")]
    NotFound,
    #[error("cannot read it: {0}")]
    CannotRead(io::Error),
    #[error("cannot write it: {0}")]
    CannotWrite(io::Error),
    #[error("larger than the limit of {} MiB for this kind of file", .limit >> 20)]
    TooLarge { limit: u64 },
    #[error("another program changed it while it was being read; run again once the build has ended")]
    Changed,
    /// The system's own words, where they say enough.
    #[error("{0}")]
    System(io::Error),
}

impl Cause for FileError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound => ErrorKind::NotFound,
            Self::CannotRead(_) | Self::System(_) => ErrorKind::Unreadable,
            Self::CannotWrite(_) => ErrorKind::Unwritable,
            Self::TooLarge { .. } => ErrorKind::TooLarge,
            Self::Changed => ErrorKind::Changed,
        }
    }
}

/// A file's bytes, mapped into memory.
pub(crate) struct Mapped {
    memory: Arc<Mmap>,
    /// The files of a package share one mapping.
    range: Range<usize>,
}

impl Mapped {
    fn whole(memory: Mmap) -> Self {
        Self { range: 0..memory.len(), memory: Arc::new(memory) }
    }

    fn part(&self, range: Range<usize>) -> Self {
        Self { memory: self.memory.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.memory[self.range.clone()]
    }
}

/// A file that is open for reading.
pub(crate) enum Opened {
    OnDisk(File),
    InPackage(Cursor<Mapped>),
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::OnDisk(file) => file.read(buffer),
            Self::InPackage(bytes) => bytes.read(buffer),
        }
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::OnDisk(file) => file.seek(to),
            Self::InPackage(bytes) => bytes.seek(to),
        }
    }
}

/// Opens a file of at most `limit` bytes.
pub(crate) fn open(path: &Path, limit: u64) -> Result<Opened> {
    let Some(place) = Place::of(path) else { return open_on_disk(path, limit).map(Opened::OnDisk) };
    let bytes = place.bytes().ok_or_else(|| Error::in_file(path, FileError::NotFound))?;
    if bytes.len() as u64 > limit {
        return Err(Error::in_file(path, FileError::TooLarge { limit }));
    }
    Ok(Opened::InPackage(Cursor::new(bytes)))
}

fn open_on_disk(path: &Path, limit: u64) -> Result<File> {
    let file = retry_while_busy(|| File::open(path)).map_err(|error| unreadable(path, &error))?;
    let size = file.metadata().map_err(|error| unreadable(path, &error))?.len();
    if size > limit {
        return Err(Error::in_file(path, FileError::TooLarge { limit }));
    }
    Ok(file)
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::in_file(path, FileError::NotFound),
        kind => Error::in_file(path, FileError::CannotRead(io::Error::new(kind, error.to_string()))),
    }
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, FileError::CannotWrite(error))
}

pub(crate) fn map(path: &Path, limit: u64) -> Result<Mapped> {
    match open(path, limit)? {
        Opened::OnDisk(file) => map_file(&file).map_err(|error| unreadable(path, &error)),
        Opened::InPackage(bytes) => Ok(bytes.into_inner()),
    }
}

#[allow(unsafe_code)]
pub(crate) fn map_file(file: &File) -> io::Result<Mapped> {
    // SAFETY: the mapping is read-only, and every parser checks its bounds. postlink replaces
    // files by rename, so only another program can change the bytes, and `Stamp` notices that
    // before anything made from them is kept.
    unsafe { Mmap::map(file) }.map(Mapped::whole)
}

/// `size` bytes that `fill` makes, in the form of a mapped file.
pub(crate) fn map_memory(size: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Mapped> {
    let mut memory = MmapMut::map_anon(size).map_err(FileError::CannotRead)?;
    fill(&mut memory)?;
    Ok(Mapped::whole(memory.make_read_only().map_err(FileError::CannotRead)?))
}

/// Reads text. A byte-order mark overrides `encoding`.
pub(crate) fn read_text(path: &Path, encoding: &'static Encoding) -> Result<String> {
    Ok(encoding.decode(&read_bytes(path, limits::TEXT_BYTES)?).0.into_owned())
}

/// Reads a whole file of up to `limit` bytes, and never more than the limit for text.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_all(open(path, limit)?, path)
}

/// Reads a file or a pipe up to the limit for text.
pub(crate) fn read_all(source: impl Read, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limits::TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > limits::TEXT_BYTES {
        return Err(Error::in_file(path, FileError::TooLarge { limit: limits::TEXT_BYTES }));
    }
    Ok(bytes)
}

/// A file's size and time, taken before it is read, to notice a change made meanwhile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub size: u64,
    modified: Option<std::time::SystemTime>,
}

impl From<fs::Metadata> for Stamp {
    fn from(metadata: fs::Metadata) -> Self {
        Self { size: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        match Place::of(path).and_then(|place| place.bytes()) {
            // What was unpacked cannot change.
            Some(bytes) => Ok(Self { size: bytes.len() as u64, modified: None }),
            None => Self::of_file_on_disk(path),
        }
    }

    fn of_file_on_disk(path: &Path) -> Result<Self> {
        fs::metadata(path).map(Self::from).map_err(|error| unreadable(path, &error))
    }

    pub fn still_holds(&self, path: &Path) -> Result<()> {
        if *self != Self::of(path)? {
            return Err(Error::in_file(path, FileError::Changed));
        }
        Ok(())
    }
}

/// `None` for a user who has no home.
pub(crate) fn default_cache() -> Option<PathBuf> {
    Some(users_cache_folder()?.join("postlink"))
}

fn users_cache_folder() -> Option<PathBuf> {
    let from_variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    if cfg!(windows) {
        from_variable("LOCALAPPDATA")
    } else if cfg!(target_os = "macos") {
        Some(std::env::home_dir()?.join("Library/Caches"))
    } else {
        from_variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))
    }
}

/// Makes a folder and those above it, but none with a name such as `C:`, `s3:` or `~`.
///
/// Such a name comes from settings that were written for another system or for a shell. Here it would
/// become an ordinary folder, in which nobody looks for symbols.
pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    let mut new_names = folder.ancestors().take_while(|folder| !folder.exists()).filter_map(Path::file_name);
    match new_names.find(|&name| {
        name == "~" || name.as_encoded_bytes().ends_with(b":") || is_windows_root(name.as_encoded_bytes())
    }) {
        Some(name) => Err(io::Error::other(format!("{} is no place on this system; name one that is", name.display()))),
        None => fs::create_dir_all(folder),
    }
}

/// Whether Windows refused because another program has the file open.
pub(crate) fn is_busy(error: &io::Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    cfg!(windows)
        && (error.kind() == io::ErrorKind::PermissionDenied || error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
}

/// On Windows, virus scanners and parallel builds hold files open for a moment.
pub(crate) fn retry_while_busy<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    // Each pause is twice the last, which makes a second in all.
    const RETRIES: u32 = 10;
    if !cfg!(windows) {
        return attempt();
    }
    for retry in 0..RETRIES {
        match attempt() {
            Err(error) if is_busy(&error) => std::thread::sleep(std::time::Duration::from_millis(1 << retry)),
            other => return other,
        }
    }
    attempt()
}

/// Feeds a file to a hash without holding it in memory.
pub(crate) fn hash_into(path: &Path, mut update: impl FnMut(&[u8])) -> Result<()> {
    let mut file = open(path, limits::DEBUG_FILE_BYTES)?;
    let mut buffer = vec![0; 128 << 10];
    loop {
        match file.read(&mut buffer).map_err(|error| unreadable(path, &error))? {
            0 => return Ok(()),
            length => update(&buffer[..length]),
        }
    }
}

/// What lies in the folder that holds `path`, in name order. Nothing, if that cannot be listed.
pub(crate) fn list_beside(path: &Path) -> Vec<PathBuf> {
    let folder = folder_of(path);
    if let Some(place) = Place::of(folder) {
        return place.files();
    }
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| path.with_file_name(entry.file_name())).collect();
    paths.sort();
    paths
}

/// Whether there is a file at the path, on disk or in an open package.
pub(crate) fn is_file(path: &Path) -> bool {
    match Place::of(path) {
        Some(place) => place.bytes().is_some(),
        None => path.is_file(),
    }
}

/// The path with links followed, or as given if it does not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    if let Some(place) = Place::of(path) {
        return place.real_path();
    }
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
