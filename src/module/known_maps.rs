//! Remembers the facts of large maps, so that a build that is archived already is not parsed again.
//!
//! Which build a map is of shows only once all its rows are parsed, and hashing it is many times
//! quicker. So the facts are kept in the cache folder, under a hash of every byte of the map and of the
//! reader's version. Neither a file's name nor its time counts. An entry that is damaged counts as
//! absent, and one that cannot be written is done without.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::files::{self, Stamp};
use crate::formats::map::{Dialect, MapFacts};
use crate::model::error::Result;
use crate::model::limits;
use crate::symdb::READERS_REVISION;

const FOLDER: &str = "maps";
/// A smaller map is parsed in a few milliseconds.
pub(super) const SMALLEST_KNOWN_MAP: u64 = 4 << 20;
/// Beyond this, the oldest entries are removed.
const MOST_ENTRIES: usize = 256;
const CHECKSUM_BYTES: usize = 16;

/// How much of a file a thread hashes at a time.
const PART_BYTES: u64 = 2 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// A hash of all the bytes of a file, which `stamp` is of.
pub(super) fn file_hash(path: &Path, stamp: &Stamp) -> Result<u128> {
    let parts = stamp.size.div_ceil(PART_BYTES).max(1);
    let hash_part = |part: u64| {
        // The last part reaches to the end, wherever that is by now.
        let length = if part + 1 == parts { u64::MAX } else { PART_BYTES };
        let mut file = files::open(path, limits::FILE_BYTES)?;
        let hashed = file.seek(SeekFrom::Start(part * PART_BYTES)).and_then(|_| hash_all(file.take(length)));
        hashed.map(u128::to_le_bytes).map_err(|error| files::unreadable(path, &error))
    };
    let hashes: Vec<_> = (0..parts).into_par_iter().map(hash_part).collect::<Result<_>>()?;
    Ok(xxh3_128(hashes.as_flattened()))
}

fn hash_all(mut source: impl Read) -> io::Result<u128> {
    let (mut hash, mut buffer) = (Xxh3::new(), vec![0; BUFFER_BYTES]);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(hash.digest128()),
            length => hash.update(&buffer[..length]),
        }
    }
}

/// The place of one map's facts in the cache.
pub(super) struct KnownMap {
    path: PathBuf,
    /// Stands for the map and for the reader.
    key: String,
}

impl KnownMap {
    pub fn new(cache: &Path, file_hash: u128) -> Self {
        let key = format!("{file_hash:032x}-{}-{READERS_REVISION}", env!("CARGO_PKG_VERSION"));
        Self { path: cache.join(FOLDER).join(&key), key }
    }

    /// It covers the key, so that an entry under another's name is damaged.
    fn checksum(&self, json: &[u8]) -> [u8; CHECKSUM_BYTES] {
        xxh3_128(&[self.key.as_bytes(), json].concat()).to_le_bytes()
    }

    pub fn facts(&self) -> Option<MapFacts> {
        let bytes = files::read_all(fs::File::open(&self.path).ok()?, &self.path).ok()?;
        let (checksum, json) = bytes.split_first_chunk()?;
        if *checksum != self.checksum(json) {
            return None;
        }
        serde_json::from_slice(json).ok()
    }

    pub fn remember(&self, facts: &MapFacts) {
        // The facts of the other dialects list all the code, and would be as slow to read as the map.
        if facts.dialect == Dialect::Microsoft
            && let Ok(json) = serde_json::to_vec(facts)
            && files::replace(&self.path, &[&self.checksum(&json)[..], &json].concat()).is_ok()
        {
            remove_oldest(files::folder_of(&self.path));
        }
    }
}

/// Whether `remember` could have written a file of this name. The cache folder may hold other people's files.
fn is_entry_name(name: &str) -> bool {
    name.split_once('-').is_some_and(|(hash, _)| hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn remove_oldest(folder: &Path) {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_entry_name)
            && let Ok(written) = entry.metadata().and_then(|metadata| metadata.modified())
        {
            entries.push((written, entry.path()));
        }
    }
    entries.sort();
    for (_, path) in entries.iter().rev().skip(MOST_ENTRIES) {
        fs::remove_file(path).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_is_bounded_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("app-1.map"), "").unwrap();
        for number in 0..MOST_ENTRIES + 3 {
            fs::write(folder.path().join(format!("{number:032x}-0.2.0-1")), "").unwrap();
        }
        remove_oldest(folder.path());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), MOST_ENTRIES + 1);
        assert!(folder.path().join("app-1.map").exists());
    }
}
