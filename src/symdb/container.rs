//! The file's frame: a directory of checksummed sections that follow each other without gaps.
//!
//! Every byte is under a checksum. The header keeps this shape in all versions, so that a damaged
//! file can be told from a newer one.

use std::ops::{Deref, Range};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::error::{Damage, DatabaseError};
use crate::files::Mapped;
use crate::formats::cursor::Cursor;
use crate::model::error::Result;

const MAGIC: &[u8; 8] = b"PLSYMDB\x1a";
/// The format of a database that needs no other. The first release reads it.
pub(super) const COMPLETE: u32 = 1;
/// The format of a delta, and the latest.
pub(super) const DELTA: u32 = 2;
/// A section's tag, size and checksum.
const ENTRY_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 8;

pub(super) type Tag = [u8; 4];

/// A whole file.
pub(super) enum Bytes {
    Mapped(Mapped),
    Owned(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

/// The file of a complete database.
pub(super) fn join(sections: &[(Tag, Vec<u8>)]) -> Vec<u8> {
    join_as(COMPLETE, sections)
}

pub(super) fn join_as(version: u32, sections: &[(Tag, Vec<u8>)]) -> Vec<u8> {
    let mut file = [&MAGIC[..], &version.to_le_bytes(), &(sections.len() as u32).to_le_bytes()].concat();
    for (tag, bytes) in sections {
        file.extend(tag);
        file.extend((bytes.len() as u64).to_le_bytes());
        file.extend(xxh3_64(bytes).to_le_bytes());
    }
    file.extend(xxh3_64(&file).to_le_bytes());
    for (_, bytes) in sections {
        file.extend(bytes);
    }
    file
}

struct SectionEntry {
    tag: Tag,
    range: Range<usize>,
    checksum: u64,
}

pub(super) struct Directory {
    pub version: u32,
    sections: Vec<SectionEntry>,
}

impl Directory {
    pub fn read(file: &[u8]) -> Result<Self> {
        Self::at_start(file, file.len())
    }

    /// `file` may be only the start of one that has this length.
    pub fn at_start(file: &[u8], length: usize) -> Result<Self> {
        let mut fields = Cursor(file);
        let (Ok(magic), Ok(version), Ok(count)) = (fields.array(), fields.u32(), fields.u32()) else {
            return Err(Damage::NoMagic.into());
        };
        if magic != *MAGIC {
            return Err(Damage::NoMagic.into());
        }
        let count = count as usize;
        let mut entries = Cursor(fields.take(count.saturating_mul(ENTRY_BYTES)).map_err(|_| Damage::CutShort)?);
        let covered = &file[..file.len() - fields.0.len()];
        if fields.u64().ok() != Some(xxh3_64(covered)) {
            return Err(Damage::HeaderChecksum.into());
        }
        if version > DELTA {
            return Err(DatabaseError::LaterFormat { version }.into());
        }
        let mut end = covered.len() + CHECKSUM_BYTES;
        let mut sections = Vec::with_capacity(count);
        while !entries.is_empty() {
            let (tag, size, checksum) = (entries.array()?, entries.u64()?, entries.u64()?);
            let start = end;
            end = end.saturating_add(size.try_into().unwrap_or(usize::MAX));
            sections.push(SectionEntry { tag, range: start..end, checksum });
        }
        if end != length {
            return Err(Damage::WrongLength.into());
        }
        Ok(Self { version, sections })
    }

    /// A section that is absent is empty.
    pub fn range(&self, tag: &Tag) -> Range<usize> {
        self.sections.iter().find(|section| section.tag == *tag).map_or(0..0, |section| section.range.clone())
    }

    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        self.sections.iter().map(|section| section.tag)
    }

    /// A hash of the entries of all sections but one, and so of their contents.
    pub fn hash_without(&self, left_out: &Tag) -> u128 {
        let mut entries = Vec::new();
        for section in self.sections.iter().filter(|section| section.tag != *left_out) {
            entries.extend(section.tag);
            entries.extend((section.range.len() as u64).to_le_bytes());
            entries.extend(section.checksum.to_le_bytes());
        }
        xxh3_128(&entries)
    }

    /// Checks one section, or all of them.
    pub fn verify(&self, file: &[u8], only: Option<&Tag>) -> Result<()> {
        for section in &self.sections {
            let wanted = only.is_none_or(|tag| *tag == section.tag);
            if wanted && xxh3_64(&file[section.range.clone()]) != section.checksum {
                return Err(Damage::SectionChecksum(section.tag).into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::ErrorKind;

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        let mut file = join(&[]);
        file[8] = 3;
        let checksum = xxh3_64(&file[..16]);
        file[16..].copy_from_slice(&checksum.to_le_bytes());
        let error = Directory::read(&file).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("has format 3, and this postlink reads up to 2; upgrade postlink"));
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        let sound = join(&[(*b"TEST", vec![7; 3])]);
        let flipped = |at: usize| {
            let mut file = sound.clone();
            file[at] ^= 2;
            file
        };
        for (file, expected) in [
            (flipped(0), "(it does not start as one)"),
            (sound[..20].to_vec(), "(it is cut short)"),
            (flipped(8), "(its header fails its checksum)"),
            (sound[..45].to_vec(), "(its length is wrong)"),
            (flipped(45), "(section TEST fails its checksum)"),
        ] {
            let error = Directory::read(&file).and_then(|directory| directory.verify(&file, None)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Damaged);
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    #[test]
    fn layout_is_pinned() {
        let file = join(&[(*b"TEST", vec![7; 3])]);
        assert_eq!(file.len(), 16 + 20 + 8 + 3);
        assert_eq!(&file[..28], b"PLSYMDB\x1a\x01\0\0\0\x01\0\0\0TEST\x03\0\0\0\0\0\0\0");
    }
}
