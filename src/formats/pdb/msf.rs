//! The multi-stream file (MSF) that a PDB is: streams whose pages lie anywhere, and a directory of them.
//!
//! A stream is given out only when the file has all of its pages, so no size in it can exceed the
//! file's. What lies in neighbouring pages is read in place.

use std::borrow::Cow;
use std::ops::Range;

use super::error::PdbError;
use crate::formats::cursor::Cursor;
use crate::model::error::Result;
use crate::model::symbols::SharedBytes;

/// What a file of version 7 starts with. Version 2, up to Visual C++ 6, has 16-bit page numbers.
const MAGIC_7: &[u8] = b"Microsoft C/C++ MSF 7.00";
const MAGIC_7_BYTES: usize = 32;
const MAGIC_2_BYTES: usize = 44;
const SMALLEST_PAGE: usize = 256;

/// Stands for no stream, where a record names one.
pub(super) const NO_STREAM: u16 = u16::MAX;
/// The size of a stream that was deleted.
const DELETED: u32 = u32::MAX;

pub(super) struct Msf {
    pub file: SharedBytes,
    page_size: usize,
    /// Each stream's size, and where in `pages` its own start.
    streams: Vec<(u32, usize)>,
    pages: Vec<u32>,
}

impl Msf {
    pub fn open(file: SharedBytes) -> Result<Self> {
        let is_version_7 = file.starts_with(MAGIC_7);
        let number_bytes = if is_version_7 { 4 } else { 2 };
        let mut header = Cursor::at(&file, if is_version_7 { MAGIC_7_BYTES } else { MAGIC_2_BYTES })?;
        let page_size = header.u32()? as usize;
        if page_size < SMALLEST_PAGE {
            return Err(PdbError::DamagedDirectory.into());
        }
        // The page of the free list, and the count of pages.
        let directory_size = header.skip(2 * number_bytes)?.u32()? as usize;
        header.skip(4)?;
        let gather = |list: &[u8], size: usize| {
            let list = list.get(..size.div_ceil(page_size) * number_bytes).ok_or(PdbError::DamagedDirectory)?;
            Stream::new(&file, page_size, &page_numbers(list, number_bytes), size)?.all()
        };
        // In version 7 the header lists the pages that list the directory's.
        let list =
            if is_version_7 { gather(header.0, directory_size.div_ceil(page_size) * 4)? } else { header.0.into() };
        let directory = gather(&list, directory_size)?;

        let mut fields = Cursor(&directory);
        let (count, entry_bytes) = if is_version_7 { (fields.u32()?, 4) } else { (fields.u32()? & 0xffff, 8) };
        let entries = fields.take((count as usize).saturating_mul(entry_bytes))?;
        let mut streams = Vec::new();
        let mut first_page = 0_usize;
        for entry in entries.chunks_exact(entry_bytes) {
            let size = Cursor(entry).u32()?;
            streams.push((size, first_page));
            if size != DELETED {
                first_page = first_page.saturating_add((size as usize).div_ceil(page_size));
            }
        }
        let pages = page_numbers(fields.0, number_bytes);
        Ok(Self { file: file.clone(), page_size, streams, pages })
    }

    pub fn has_stream(&self, number: u16) -> bool {
        self.streams.get(usize::from(number)).is_some_and(|&(size, _)| size != DELETED)
    }

    /// `None` for [`NO_STREAM`].
    pub fn stream(&self, number: u16) -> Result<Option<Stream<'_>>> {
        if number == NO_STREAM {
            return Ok(None);
        }
        if !self.has_stream(number) {
            return Err(PdbError::DamagedDirectory.into());
        }
        let (size, first_page) = self.streams[usize::from(number)];
        let pages = self.pages.get(first_page..).unwrap_or_default();
        Stream::new(&self.file, self.page_size, pages, size as usize).map(Some)
    }
}

fn page_numbers(list: &[u8], number_bytes: usize) -> Vec<u32> {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
    list.chunks_exact(number_bytes).map(number).collect()
}

pub(super) struct Stream<'f> {
    file: &'f [u8],
    pub size: usize,
    /// Each run of neighbouring pages: where it starts in the stream, and its bytes in the file.
    runs: Vec<(usize, Range<usize>)>,
}

impl<'f> Stream<'f> {
    /// `pages` may go on with those of other streams.
    fn new(file: &'f [u8], page_size: usize, pages: &[u32], size: usize) -> Result<Self> {
        // A damaged directory can list one page any number of times.
        let pages = pages.get(..size.div_ceil(page_size)).filter(|_| size <= file.len());
        let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
        for (&page, offset) in pages.ok_or(PdbError::DamagedDirectory)?.iter().zip((0..size).step_by(page_size)) {
            let start = (page as usize).saturating_mul(page_size);
            let end = start.saturating_add(page_size.min(size - offset));
            if page == 0 || end > file.len() {
                return Err(PdbError::DamagedDirectory.into());
            }
            match runs.last_mut() {
                Some((_, run)) if run.end == start => run.end = end,
                _ => runs.push((offset, start..end)),
            }
        }
        Ok(Self { file, size, runs })
    }

    pub fn all(&self) -> Result<Cow<'f, [u8]>> {
        self.read(0, self.size)
    }

    /// A copy is made only of bytes that lie in several runs.
    #[inline]
    pub fn read(&self, offset: usize, size: usize) -> Result<Cow<'f, [u8]>> {
        if offset.saturating_add(size) > self.size {
            return Err(PdbError::PastEndOfStream.into());
        }
        let first = self.runs.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
        let mut joined = Vec::new();
        for (start, run) in &self.runs[first..] {
            let rest = &self.file[run.clone()][offset.saturating_sub(*start)..];
            let piece = &rest[..rest.len().min(size - joined.len())];
            if piece.len() == size {
                return Ok(Cow::Borrowed(piece));
            }
            joined.reserve_exact(size - joined.len());
            joined.extend_from_slice(piece);
            if joined.len() == size {
                break;
            }
        }
        Ok(Cow::Owned(joined))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_of_a_scattered_stream_is_read() {
        let file = b"----EFGHIJ--ABCD";
        let stream = Stream::new(file, 4, &[3, 1, 2, 77], 10).unwrap();
        for start in 0..=10 {
            for end in start..=10 {
                assert_eq!(stream.read(start, end - start).unwrap(), &b"ABCDEFGHIJ"[start..end]);
            }
        }
        assert!(matches!(stream.read(4, 6), Ok(Cow::Borrowed(_))));
        assert!(stream.read(4, 7).is_err());
    }

    #[test]
    fn a_stream_is_refused_unless_the_file_holds_it() {
        for (pages, size) in [(&[1, 4][..], 8), (&[0], 4), (&[1], 5), (&[1; 5], 20), (&[u32::MAX], 1)] {
            assert!(Stream::new(&[0; 16], 4, pages, size).is_err(), "{pages:?}");
        }
    }
}
