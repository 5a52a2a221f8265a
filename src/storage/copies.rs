//! Copies on this machine of files in a bucket or on a server.
//!
//! A copy is named by a hash of its file's path, so no name from elsewhere becomes a path here.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use super::{Backend, Options};
use crate::files::{self, Replacement};

/// The cache's folder for them.
const COPIES: &str = "buckets";

#[derive(Debug)]
pub(super) struct Copies {
    cache: Option<PathBuf>,
    /// Takes the copies if the cache cannot.
    spare_cache: OnceLock<io::Result<TempDir>>,
}

impl Copies {
    pub fn new(options: &Options) -> Self {
        let cache = options.cache.clone().or_else(files::default_cache);
        Self { cache: cache.map(|cache| cache.join(COPIES)), spare_cache: OnceLock::new() }
    }

    /// Reads the file from `backend` unless there is a copy already.
    pub fn get(&self, backend: &dyn Backend, path: &Path) -> io::Result<PathBuf> {
        for copy in self.paths(path) {
            if copy.is_file() {
                return Ok(copy);
            }
            let Ok(mut replacement) = Replacement::beside(&copy) else { continue };
            replacement.fill_without_flushing(&mut backend.open(path)?)?;
            return match replacement.put_in_place(&copy) {
                // On Windows, another process may have just put it there and be holding it open.
                Err(error) if !copy.is_file() => Err(error),
                _ => Ok(copy),
            };
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "no folder takes a copy of it; name one with --cache"))
    }

    pub fn forget(&self, path: &Path) {
        for copy in self.paths(path).take(if self.spare_cache.get().is_some() { 2 } else { 1 }) {
            let _ = fs::remove_file(copy);
        }
    }

    /// Where copies of a file may be, the best place first.
    fn paths(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let name = format!("{:032x}", xxh3_128(path.as_os_str().as_encoded_bytes()));
        let spare = std::iter::once_with(|| {
            let folder = self.spare_cache.get_or_init(|| TempDir::with_prefix("postlink-"));
            Some(folder.as_ref().ok()?.path().to_owned())
        });
        self.cache
            .clone()
            .into_iter()
            .chain(spare.flatten())
            .map(move |folder| folder.join(&name[..2]).join(&name[2..]))
    }
}
