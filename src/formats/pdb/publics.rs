//! The public symbols that are still in the image.
//!
//! An incremental link leaves the records of earlier links behind, and may leave them in the
//! address table too. Only the hash table, which comes before it, names just the live ones.

use super::error::PdbError;
use crate::formats::cursor::Cursor;
use crate::model::error::Result;

/// The rest of the stream's header, which describes the thunk table.
const THUNK_FIELDS_BYTES: usize = 20;
/// `GSIHashHdr::hdrSignature`. Old hash tables have no header.
const HASH_SIGNATURE: u32 = u32::MAX;
/// An old hash table ends with an offset for each of its 4,096 buckets, and one more.
const OLD_BUCKETS_BYTES: usize = 4097 * 4;
/// A record's offset plus one, and a reference count.
const HASH_RECORD_BYTES: usize = 8;

/// The offsets of the live records in the symbol record stream, in the order of the address table.
/// `records_size` is the size of that stream.
pub(super) fn live_records(publics_stream: &[u8], records_size: usize) -> Result<Vec<u32>> {
    let mut stream = Cursor(publics_stream);
    let hash_size = stream.u32()? as usize;
    let address_table_size = stream.u32()? as usize;
    stream.skip(THUNK_FIELDS_BYTES)?;
    let hashed = hashed_records(stream.take(hash_size)?)?;
    let address_table = stream.take(address_table_size)?.as_chunks().0;
    let mut by_address: Vec<u32> = address_table.iter().map(|&offset| u32::from_le_bytes(offset)).collect();
    // Some converters write no hash table. They do not link incrementally either.
    if hashed.is_empty() {
        return Ok(by_address);
    }
    // A bit for every four bytes, since records start at multiples of four.
    let mut unlisted = vec![0_u8; records_size.div_ceil(32)];
    let place = |offset: u32| (offset as usize / 32, 1 << (offset / 4 % 8));
    for (byte, bit) in hashed.iter().copied().map(place) {
        *unlisted.get_mut(byte).ok_or(PdbError::PastEndOfStream)? |= bit;
    }
    let mut take = |&offset: &u32| {
        let (byte, bit) = place(offset);
        unlisted.get_mut(byte).is_some_and(|bits| std::mem::replace(bits, *bits & !bit) & bit != 0)
    };
    by_address.retain(&mut take);
    by_address.extend(hashed.into_iter().filter(take));
    Ok(by_address)
}

fn hashed_records(table: &[u8]) -> Result<Vec<u32>> {
    let mut header = Cursor(table);
    let records = if table.starts_with(&HASH_SIGNATURE.to_le_bytes()) {
        let size = header.skip(8)?.u32()? as usize; // After the signature and the version.
        header.skip(4)?.take(size)? // After the size of the buckets.
    } else {
        &table[..table.len().saturating_sub(OLD_BUCKETS_BYTES)]
    };
    let mut offsets = Vec::with_capacity(records.len() / HASH_RECORD_BYTES);
    for record in records.chunks_exact(HASH_RECORD_BYTES) {
        offsets.extend(Cursor(record).u32()?.checked_sub(1));
    }
    Ok(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Laid out as `PSGSIHDR` in Microsoft's `gsi.h`.
    fn stream(hash_table: &[u32], address_table: &[u32]) -> Vec<u8> {
        let header = [hash_table.len() as u32 * 4, address_table.len() as u32 * 4, 0, 0, 0, 0, 0];
        [&header, hash_table, address_table].concat().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn only_records_in_the_hash_table_are_live() {
        let records = [41, 1, 1, 1, 81, 1];
        let new = [&[u32::MAX, 0xf12f_091a, 24, 4][..], &records, &[0]].concat();
        let old = [&records[..], &[0; 4097]].concat();
        for hash_table in [new, old] {
            assert_eq!(live_records(&stream(&hash_table, &[0, 20, 40, 40, 60]), 100).unwrap(), [0, 40, 80]);
        }
        assert_eq!(live_records(&stream(&[], &[20, 0]), 100).unwrap(), [20, 0]);
    }
}
