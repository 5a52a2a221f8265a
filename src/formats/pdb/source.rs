//! Gives `pdb2` its streams from bytes in memory, without a copy where a stream is in one piece.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{fmt, io};

use pdb2::{Source, SourceSlice, SourceView};

/// A whole file or one stream. `pdb2` cannot borrow, so the bytes are shared.
pub(crate) type Shared = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

/// Part of some shared bytes.
#[derive(Clone)]
pub(super) struct View(Shared, Range<usize>);

impl View {
    pub fn all(bytes: Shared) -> Self {
        let length = bytes.len();
        Self(bytes, 0..length)
    }
}

impl Deref for View {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

impl Source<'static> for View {
    fn view(&mut self, slices: &[SourceSlice]) -> io::Result<Box<dyn SourceView<'static> + Send + Sync>> {
        let past_end = || io::Error::other("a stream runs past the end of the file");
        let piece = |slice: &SourceSlice| {
            let start = usize::try_from(slice.offset).map_err(|_| past_end())?;
            start.checked_add(slice.size).filter(|&end| end <= self.len()).map(|end| start..end).ok_or_else(past_end)
        };
        if let [only] = slices {
            return Ok(Box::new(Self(self.0.clone(), piece(only)?)));
        }
        // A damaged directory can list one page any number of times.
        let total = slices.iter().fold(0_usize, |total, slice| total.saturating_add(slice.size));
        if total > self.len() {
            return Err(past_end());
        }
        let pieces = slices.iter().map(|slice| Ok(&self[piece(slice)?])).collect::<io::Result<Vec<_>>>()?;
        Ok(Box::new(Self::all(Arc::new(pieces.concat()))))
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
