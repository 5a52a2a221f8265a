//! Places that hold files: a folder, a bucket or a `postlink serve`. They list, read, put and delete, and no more.
//!
//! A file is named by a path that starts with its place's root, even where that is a URL.

#[cfg(feature = "network")]
mod bucket;
#[cfg(feature = "network")]
mod copies;
mod error;
mod folder;
mod refused;
#[cfg(feature = "network")]
mod server;
mod url;
#[cfg(feature = "network")]
pub(crate) mod wire;

use std::fmt::Debug;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::error::StorageError;
use self::folder::Folder;
use self::refused::Refused;
use self::url::PlaceUrl;
pub(crate) use self::url::{Cloud, is_url, root_of};
use crate::model::error::{InFile, Result};

/// What the user says about buckets. A folder needs none of it.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "network"), allow(dead_code, reason = "only a bucket reads them"))]
pub(crate) struct Options {
    /// Where copies are kept. The default is in the user's cache folder.
    pub cache: Option<PathBuf>,
    /// Whether the machine's metadata service may be asked for credentials.
    pub cloud_identity: bool,
    /// How long a bucket may make no progress.
    pub timeout: Duration,
    pub lifetime: Lifetime,
}

/// How long the process lasts, which decides what it does in an outage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// It waits, and then gives up.
    #[default]
    Command,
    /// It fails soon, and takes up its work when the outage is over.
    #[cfg_attr(not(feature = "serve"), allow(dead_code, reason = "only the server lasts"))]
    Server,
}

impl Lifetime {
    pub fn default_timeout(self) -> Duration {
        match self {
            Self::Command => Duration::from_mins(1),
            Self::Server => Duration::from_secs(6),
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        let lifetime = Lifetime::default();
        Self { cache: None, cloud_identity: false, timeout: lifetime.default_timeout(), lifetime }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub path: PathBuf,
    /// `None` for a folder.
    pub bytes: Option<u64>,
}

/// Each call is atomic, and is seen by every call that starts after it has returned. A file that
/// is not there is an error of the kind `NotFound`.
pub(crate) trait Backend: Debug + Send + Sync {
    /// What is directly in a folder, in name order, without hidden and unfinished files. A missing folder has nothing.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>>;

    /// Creates or replaces a file. If `contents` fails, even at its end, nothing has changed.
    fn put(&self, path: &Path, contents: &mut dyn Read) -> io::Result<()>;

    /// A file that is not there counts as deleted. Folders that become empty go too.
    fn delete(&self, path: &Path) -> io::Result<()>;

    /// A file on this machine with the contents of one that is named after them, and so never changes.
    fn local_copy(&self, path: &Path) -> io::Result<PathBuf>;

    /// The size of a file. `None` if it is not there.
    fn size(&self, path: &Path) -> io::Result<Option<u64>>;

    /// Whether the place itself is there, even if it is empty.
    fn exists(&self) -> io::Result<bool>;

    /// Has the names that were put into a folder outlast a power cut, as far as the system offers that.
    fn flush(&self, _folder: &Path) {}

    /// Fails if no request could succeed, as without credentials or in an outage. It makes none.
    fn check_settings(&self) -> Result<(), StorageError> {
        Ok(())
    }

    /// Fails for a place that can only be read. It makes no request.
    fn check_writable(&self) -> Result<(), StorageError> {
        Ok(())
    }

    /// Whether each call is a request, which takes time and costs money.
    fn is_remote(&self) -> bool {
        false
    }

    /// Makes the next `local_copy` read the file again.
    fn forget_copy(&self, _path: &Path) {}

    /// Up to `most` of the files at any depth, in name order. A bucket gives a thousand for one request.
    fn files_below(&self, folder: &Path, most: usize) -> io::Result<Vec<Entry>> {
        let mut files = Vec::new();
        for entry in self.list(folder)? {
            match entry.bytes {
                _ if files.len() >= most => break,
                Some(_) => files.push(entry),
                None => files.extend(self.files_below(&entry.path, most - files.len())?),
            }
        }
        Ok(files)
    }

    /// The first bytes of a file that has at least so many.
    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        self.read(path, bytes)
    }

    /// For small files. One that is longer than `limit` is cut there.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A folder or a bucket, with the path that its files' names start with.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub root: PathBuf,
    pub backend: Arc<dyn Backend>,
}

impl Place {
    /// The place that the user names by a path or a URL. Nothing is read or made yet, and if the URL
    /// is of no use, every call fails.
    pub fn new(named: &Path, options: &Options) -> Self {
        let backend: Arc<dyn Backend> = if is_url(named) {
            PlaceUrl::parse(named).map_or_else(|why| Arc::new(Refused(why)) as _, |url| remote(url, options))
        } else {
            Arc::new(Folder::new(named))
        };
        Self { root: root_of(named), backend }
    }

    /// The same for a place to write to. A URL that is refused or read-only, and a lack of credentials, are errors now.
    pub fn open(named: &Path, options: &Options) -> Result<Self> {
        let place = Self::new(named, options);
        place.backend.check_writable().in_file(&place.root)?;
        place.backend.check_settings().in_file(&place.root)?;
        Ok(place)
    }
}

/// Fails for a URL at which no symbols can be kept.
pub(crate) fn check_url(named: &Path) -> Result<()> {
    if is_url(named) {
        PlaceUrl::parse(named).in_file(&root_of(named))?;
    }
    Ok(())
}

#[cfg(feature = "network")]
fn remote(url: PlaceUrl, options: &Options) -> Arc<dyn Backend> {
    match url {
        PlaceUrl::Bucket(url) => Arc::new(bucket::Bucket::new(url, options)),
        PlaceUrl::Server(url) => Arc::new(server::Server::new(url, options)),
    }
}

#[cfg(not(feature = "network"))]
fn remote(_url: PlaceUrl, _options: &Options) -> Arc<dyn Backend> {
    Arc::new(Refused(StorageError::NotBuiltIn))
}
