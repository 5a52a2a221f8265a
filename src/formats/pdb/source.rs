//! Gives `pdb2` its streams from bytes in memory, without a copy where a stream is in one piece.

use std::ops::{Deref, Range};
use std::sync::{Arc, Weak};
use std::{fmt, io};

use pdb2::{Source, SourceSlice, SourceView};

use crate::model::symbols::SharedBytes;

/// Part of a file or stream. `pdb2` cannot borrow, so the bytes are shared.
#[derive(Clone)]
pub(super) struct View {
    bytes: SharedBytes,
    range: Range<usize>,
}

impl View {
    pub fn all(bytes: SharedBytes) -> Self {
        Self { range: 0..bytes.len(), bytes }
    }
}

impl Deref for View {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }
}

/// The whole file.
#[derive(Debug)]
pub(super) struct Pages {
    file: View,
    /// The stream that was last put together, to be shared for as long as it is in use.
    last_stream: Weak<Vec<u8>>,
    /// The pages that it was made of.
    last_slices: Vec<SourceSlice>,
}

impl Pages {
    pub fn new(bytes: SharedBytes) -> Self {
        Self { file: View::all(bytes), last_stream: Weak::new(), last_slices: Vec::new() }
    }
}

impl Source<'static> for Pages {
    fn view(&mut self, slices: &[SourceSlice]) -> io::Result<Box<dyn SourceView<'static> + Send + Sync>> {
        let file = &self.file;
        let past_end = || io::Error::other("a stream runs past the end of the file");
        let piece = |slice: &SourceSlice| {
            let start = usize::try_from(slice.offset).map_err(|_| past_end())?;
            start.checked_add(slice.size).filter(|&end| end <= file.len()).map(|end| start..end).ok_or_else(past_end)
        };
        if let [only] = slices {
            return Ok(Box::new(View { bytes: file.bytes.clone(), range: piece(only)? }));
        }
        if let Some(stream) = self.last_stream.upgrade()
            && self.last_slices == slices
        {
            return Ok(Box::new(View::all(stream)));
        }
        // A damaged directory can list one page any number of times.
        let total = slices.iter().fold(0_usize, |total, slice| total.saturating_add(slice.size));
        if total > file.len() {
            return Err(past_end());
        }
        let pieces = slices.iter().map(|slice| Ok(&file[piece(slice)?])).collect::<io::Result<Vec<_>>>()?;
        let stream = Arc::new(pieces.concat());
        self.last_stream = Arc::downgrade(&stream);
        self.last_slices = slices.to_vec();
        Ok(Box::new(View::all(stream)))
    }
}

impl SourceView<'static> for View {
    fn as_slice(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
