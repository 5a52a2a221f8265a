//! The id stream (IPI) and the type stream (TPI): records that are known by their place in the stream.

use std::borrow::Cow;

use crate::formats::cursor::Cursor;

/// Where the header has its own size. The number of the first record follows.
const HEADER_SIZE_AT: usize = 4;

pub(super) struct ItemStream<'f> {
    bytes: Cow<'f, [u8]>,
    first_number: u32,
    /// Of the records that are there. The header's count is not trusted.
    offsets: Vec<u32>,
}

impl<'f> ItemStream<'f> {
    /// `None` without a header.
    pub fn new(bytes: Cow<'f, [u8]>) -> Option<Self> {
        let mut header = Cursor::at(&bytes, HEADER_SIZE_AT).ok()?;
        let (header_size, first_number) = (header.u32().ok()?, header.u32().ok()?);
        let mut offsets = Vec::new();
        let mut offset = header_size as usize;
        while let Some(&length) = bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            offsets.push(offset as u32);
            offset += 2 + usize::from(u16::from_le_bytes(length));
        }
        Some(Self { bytes, first_number, offsets })
    }

    /// A record's kind and fields.
    pub fn get(&self, number: u32) -> Option<(u16, Cursor<'_>)> {
        let offset = *self.offsets.get(number.checked_sub(self.first_number)? as usize)?;
        let mut rest = Cursor::at(&self.bytes, offset as usize).ok()?;
        let length = rest.u16().ok()?;
        let mut fields = Cursor(rest.take(length.into()).ok()?);
        Some((fields.u16().ok()?, fields))
    }
}
