//! Unpacks zipped and gzipped reports one at a time, and keeps count of what a file may unpack to.
//!
//! A large report goes to a temporary file without a name, so no name in a zip becomes a path on disk.

use std::ops::Deref;

use tempfile::{SpooledData, SpooledTempFile};

use super::ResolveError;
use crate::files::{self, FileError, Mapped};
use crate::formats::gzip;
use crate::formats::zip::{self, Entry, Zip};
use crate::model::error::Result;
use crate::model::limits;

/// A report of up to this size is unpacked in memory.
const IN_MEMORY_BYTES: usize = 4 << 20;

/// All of a file.
pub(crate) enum Contents {
    InMemory(Vec<u8>),
    Mapped(Mapped),
}

impl Contents {
    pub fn of(file: SpooledTempFile) -> Result<Self> {
        Ok(match file.into_inner() {
            SpooledData::InMemory(bytes) => Self::InMemory(bytes.into_inner()),
            SpooledData::OnDisk(file) => Self::Mapped(files::map_file(&file).map_err(FileError::CannotRead)?),
        })
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::InMemory(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

pub(super) fn is_packed(head: &[u8]) -> bool {
    gzip::has_magic(head) || zip::has_magic(head)
}

/// What a file may unpack to. The packed files inside it share what it leaves, so nesting gains nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allowance {
    bytes: u64,
    layers: usize,
    /// Of any one text.
    text_bytes: u64,
}

impl Allowance {
    pub(super) fn for_file(size: usize) -> Self {
        let bytes = (size as u64).saturating_mul(limits::ZIP_RATIO);
        Self {
            bytes: bytes.clamp(limits::ZIP_BYTES_AT_ANY_RATIO, limits::PACKAGE_BYTES),
            layers: limits::PACKED_DEPTH,
            text_bytes: limits::TEXT_BYTES,
        }
    }

    pub(super) fn with_text_bytes(self, text_bytes: u64) -> Self {
        Self { text_bytes, ..self }
    }

    pub(super) fn text_bytes(self) -> u64 {
        self.text_bytes
    }

    /// The bytes that the next layer may have.
    pub(super) fn limit(self) -> Result<u64> {
        if self.layers == 0 { Err(ResolveError::PackedTooDeep.into()) } else { Ok(self.bytes) }
    }

    /// What is left inside a layer that unpacked to `size`.
    pub(super) fn after(self, size: u64) -> Self {
        Self { bytes: self.bytes.saturating_sub(size), layers: self.layers.saturating_sub(1), ..self }
    }

    /// For a packed file of size `part`, among some of size `whole`.
    pub(super) fn share(self, part: u64, whole: u64) -> Self {
        let bytes = u128::from(self.bytes) * u128::from(part) / u128::from(whole.max(part).max(1));
        Self { bytes: bytes as u64, ..self }
    }
}

fn written_by(write: impl FnOnce(&mut SpooledTempFile) -> Result<()>) -> Result<Contents> {
    let mut out = SpooledTempFile::new(IN_MEMORY_BYTES);
    write(&mut out)?;
    Contents::of(out)
}

pub(super) fn gunzip(bytes: &[u8], allowance: Allowance) -> Result<Contents> {
    written_by(|out| gzip::unpack(bytes, allowance.limit()?, out))
}

pub(super) fn unzip(zip: &Zip<'_>, entry: &Entry) -> Result<Contents> {
    written_by(|out| zip.clone().unpack(entry, out))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_in_a_zip_share_what_it_leaves() {
        let inside = Allowance::for_file(1000).after(56 << 20);
        assert_eq!([1, 3].map(|part| inside.share(part, 4).limit().unwrap() >> 20), [50, 150]);
        assert!(inside.after(0).after(0).limit().is_err());
        assert_eq!(Allowance::for_file(10 << 20).limit().unwrap(), 1000 << 20);
    }
}
