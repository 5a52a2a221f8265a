//! Holds the bytes of names.
//!
//! A name that lies in a shared file stays there. In large C++, copying names costs more than finding them.

use std::ops::Deref;
use std::sync::Arc;

use crate::model::error::Result;
use crate::model::limits::{self, LimitError};

/// A mapped file, or other bytes that many threads read.
pub(crate) type SharedBytes = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

/// A run of bytes in a [`Text`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    at: u32,
    len: u32,
    /// Which of the shared files it lies in, counted from 1. It is 0 for a copy.
    file: u16,
    /// Spelt as the linker saw it, so possibly decorated.
    pub decorated: bool,
}

#[derive(Default)]
pub(super) struct Text {
    copies: Vec<u8>,
    files: Vec<SharedBytes>,
}

/// Where the names of one text are, after it was added to another.
pub(super) struct Moved {
    copies_start: u32,
    files: Vec<u16>,
}

impl Moved {
    pub fn name(&self, name: Name) -> Name {
        match name.file {
            0 => Name { at: name.at + self.copies_start, ..name },
            file => Name { file: self.files[usize::from(file) - 1], ..name },
        }
    }
}

impl Text {
    pub fn sharing(files: &[SharedBytes]) -> Self {
        Self { copies: Vec::new(), files: files.to_vec() }
    }

    pub fn has_no_copies(&self) -> bool {
        self.copies.is_empty()
    }

    #[inline]
    pub fn get(&self, name: Name) -> &[u8] {
        let bytes: &[u8] = match name.file {
            0 => &self.copies,
            file => &self.files[usize::from(file) - 1],
        };
        &bytes[name.at as usize..][..name.len as usize]
    }

    #[inline]
    pub fn keep(&mut self, bytes: &[u8], decorated: bool) -> Result<Name> {
        if bytes.len() > limits::NAME_BYTES {
            return Err(LimitError::NameLength.into());
        }
        let len = bytes.len() as u32;
        for (whole, file) in self.files.iter().zip(1..=u16::MAX) {
            if let Some(at) = offset_in(whole, bytes) {
                return Ok(Name { at, len, file, decorated });
            }
        }
        Ok(Name { at: self.copy(bytes)?, len, file: 0, decorated })
    }

    fn copy(&mut self, bytes: &[u8]) -> Result<u32> {
        let at = self.copies.len();
        if u32::try_from(at + bytes.len()).is_err() {
            return Err(LimitError::TotalNameLength.into());
        }
        self.copies.extend_from_slice(bytes);
        Ok(at as u32)
    }

    pub fn append(&mut self, other: Self) -> Result<Moved> {
        let mut files = Vec::new();
        for file in other.files {
            let place = self.files.iter().position(|known| Arc::ptr_eq(known, &file)).unwrap_or(self.files.len());
            if place == self.files.len() {
                self.files.push(file);
            }
            files.push(u16::try_from(place + 1).map_err(|_| LimitError::TotalNameLength)?);
        }
        Ok(Moved { copies_start: self.copy(&other.copies)?, files })
    }
}

/// `None` unless `part` is a slice of `whole`, from its first 4 GiB.
fn offset_in(whole: &[u8], part: &[u8]) -> Option<u32> {
    let offset = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (offset.checked_add(part.len())? <= whole.len()).then_some(offset)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_and_copied_names_survive_joining() {
        let files: [SharedBytes; 2] = [Arc::new(b"draw paint".to_vec()), Arc::new(b"fill".to_vec())];
        let (mut first, mut second) = (Text::sharing(&files[1..]), Text::sharing(&files));
        let own = [&files[1][..], b"copied"].map(|bytes| first.keep(bytes, false).unwrap());
        let added = [&files[0][5..], &files[1][1..], b"too"].map(|bytes| second.keep(bytes, true).unwrap());
        let moved = first.append(second).unwrap();
        assert_eq!(own.map(|name| first.get(name)), [&b"fill"[..], b"copied"]);
        assert_eq!(added.map(|name| first.get(moved.name(name))), [&b"paint"[..], b"ill", b"too"]);
        assert_eq!((&first.copies[..], first.files.len()), (&b"copiedtoo"[..], 2));
    }
}
