//! A table of 32-bit numbers, bit-packed in blocks of 32 rows and read without unpacking.
//!
//! In each block a column has a base and a width, and its cells hold the difference to the base.
//! A column that counts up row by row also has the row's place in the block taken off, which
//! leaves it no bits at all.

use std::ops::Range;

use super::error::Inconsistent;

const BLOCK: usize = 32;
/// Set in a column's width byte when the row's place in the block is to be added.
const COUNTS_UP: u8 = 0x80;
/// The bits of that byte that hold the width.
const WIDTH_MASK: u8 = 0x3f;
/// Zero bytes after packed bits, so that any cell can be read with one 8-byte load.
pub(super) const SLACK: usize = 8;

#[derive(Default)]
pub(super) struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    used: u32,
}

impl BitWriter {
    #[inline]
    pub fn push(&mut self, value: u32, width: u32) {
        self.pending |= u64::from(value) << self.used;
        self.used += width;
        if self.used >= 32 {
            self.bytes.extend((self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.used -= 32;
        }
    }

    /// Fills up the current byte, and returns the number of the next.
    pub fn next_byte(&mut self) -> usize {
        self.push(0, self.used.wrapping_neg() % 8);
        self.bytes.len() + self.used as usize / 8
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(&self.pending.to_le_bytes()[..self.used.div_ceil(8) as usize]);
        self.bytes.extend([0; SLACK]);
        self.bytes
    }
}

/// The number in the `width` bits from bit `at` on.
#[inline]
pub(super) fn bits(data: &[u8], at: usize, width: usize) -> Option<u32> {
    let word = u64::from_le_bytes(*data.get(at / 8..)?.first_chunk()?);
    Some((word >> (at % 8) & ((1 << width) - 1)) as u32)
}

/// How many bits hold any number up to `largest`.
pub(super) fn width_of(largest: u32) -> u32 {
    32 - largest.leading_zeros()
}

/// How one column of one block is stored: a cell is `base + slope * place` plus `width` stored bits.
#[derive(Clone, Copy)]
struct ColumnLayout {
    base: u32,
    width: u32,
    /// 1 for a column that counts up, else 0.
    slope: u32,
}

/// Packs rows as they come.
pub(super) struct TableWriter<const N: usize> {
    count: u32,
    block: Vec<[u32; N]>,
    keys: Vec<u8>,
    headers: Vec<u8>,
    data: BitWriter,
}

impl<const N: usize> TableWriter<N> {
    pub fn new() -> Self {
        Self { count: 0, block: Vec::new(), keys: Vec::new(), headers: Vec::new(), data: BitWriter::default() }
    }

    pub fn pack(rows: impl IntoIterator<Item = [u32; N]>) -> Vec<u8> {
        let mut table = Self::new();
        for row in rows {
            table.push(row);
        }
        table.finish()
    }

    pub fn push(&mut self, row: [u32; N]) {
        self.block.push(row);
        self.count += 1;
        if self.block.len() == BLOCK {
            self.flush();
        }
    }

    fn layout_with_slope(&self, column: usize, slope: u32) -> ColumnLayout {
        let (mut low, mut high) = (u32::MAX, 0);
        for (row, place) in self.block.iter().zip(0..) {
            let cell = row[column].wrapping_sub(slope * place);
            low = low.min(cell);
            high = high.max(cell);
        }
        ColumnLayout { base: low, width: width_of(high - low), slope }
    }

    fn narrowest_layout(&self, column: usize) -> ColumnLayout {
        let flat = self.layout_with_slope(column, 0);
        let sloped = self.layout_with_slope(column, 1);
        // The first column's base is the search key, so it must be a value of the block's first row.
        let usable = column > 0 || sloped.base == self.block[0][0];
        if usable && sloped.width < flat.width { sloped } else { flat }
    }

    fn flush(&mut self) {
        let columns: [ColumnLayout; N] = std::array::from_fn(|column| self.narrowest_layout(column));
        self.keys.extend(columns[0].base.to_le_bytes());
        // A full block is a whole number of 32-bit words.
        self.headers.extend(((self.data.bytes.len() / 4) as u32).to_le_bytes());
        self.headers.extend(columns.map(|column| column.width as u8 | (column.slope as u8 * COUNTS_UP)));
        for column in &columns[1..] {
            self.headers.extend(column.base.to_le_bytes());
        }
        for (row, place) in self.block.drain(..).zip(0..) {
            for (cell, column) in row.into_iter().zip(columns) {
                self.data.push(cell.wrapping_sub(column.slope * place) - column.base, column.width);
            }
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        if self.count == 0 {
            return Vec::new();
        }
        if !self.block.is_empty() {
            self.flush();
        }
        [&self.count.to_le_bytes()[..], &self.keys, &self.headers, &self.data.finish()].concat()
    }
}

/// Where a table's parts lie in the file.
pub(super) struct Table<const N: usize> {
    count: usize,
    keys: Range<usize>,
    headers: usize,
    data: Range<usize>,
}

struct Block<'a, const N: usize> {
    data: &'a [u8],
    bases: [u32; N],
    widths: [u8; N],
    row_bits: usize,
}

impl<const N: usize> Block<'_, N> {
    #[inline]
    fn cell(&self, place: usize, column: usize, offset: usize) -> Option<u32> {
        let width = self.widths[column];
        let stored = bits(self.data, place * self.row_bits + offset, usize::from(width & WIDTH_MASK))?;
        Some(self.bases[column].wrapping_add(stored).wrapping_add(place as u32 * u32::from(width & COUNTS_UP != 0)))
    }

    #[inline(always)]
    fn row(&self, place: usize) -> Option<[u32; N]> {
        let (mut row, mut offset) = ([0; N], 0);
        for (column, cell) in row.iter_mut().enumerate() {
            *cell = self.cell(place, column, offset)?;
            offset += usize::from(self.widths[column] & WIDTH_MASK);
        }
        Some(row)
    }
}

impl<const N: usize> Table<N> {
    /// A block's header: where its data starts (4 bytes), N widths, and the bases of all columns but the first.
    const HEADER: usize = 5 * N;

    pub fn new(file: &[u8], section: Range<usize>) -> Option<Self> {
        if section.is_empty() {
            return Some(Self { count: 0, keys: 0..0, headers: 0, data: 0..0 });
        }
        let count = u32::from_le_bytes(*file[section.clone()].first_chunk()?) as usize;
        let blocks = count.div_ceil(BLOCK);
        let keys = section.start + 4..section.start + 4 + blocks * 4;
        let data = keys.end + blocks * Self::HEADER..section.end;
        (data.start <= data.end).then_some(Self { count, headers: keys.end, keys, data })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    fn block<'a>(&self, file: &'a [u8], number: usize) -> Option<Block<'a, N>> {
        let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let header = file.get(self.headers + number * Self::HEADER..)?.get(..Self::HEADER)?;
        let widths: [u8; N] = *header[4..].first_chunk()?;
        let mut bases = [word(file, self.keys.start + number * 4)?; N];
        for (column, base) in bases.iter_mut().enumerate().skip(1) {
            *base = word(header, N + column * 4)?;
        }
        let data = file.get(self.data.start + word(header, 0)? as usize * 4..self.data.end)?;
        Some(Block { data, bases, widths, row_bits: widths.iter().map(|width| usize::from(width & WIDTH_MASK)).sum() })
    }

    #[inline(always)]
    pub fn get(&self, file: &[u8], index: usize) -> Option<[u32; N]> {
        if index >= self.count {
            return None;
        }
        self.block(file, index / BLOCK)?.row(index % BLOCK)
    }

    /// In a table sorted by its first column, the last row whose first cell is at most `key`, with its index.
    #[inline]
    pub fn find(&self, file: &[u8], key: u32) -> Result<Option<(usize, [u32; N])>, Inconsistent> {
        let keys = file[self.keys.clone()].as_chunks::<4>().0;
        let Some(number) = keys.partition_point(|first| u32::from_le_bytes(*first) <= key).checked_sub(1) else {
            return Ok(None);
        };
        let block = self.block(file, number).ok_or(Inconsistent)?;
        let (mut place, mut left) = (0, BLOCK.min(self.count - number * BLOCK));
        while left > 1 {
            let middle = place + left / 2;
            let cell = block.cell(middle, 0, 0).ok_or(Inconsistent)?;
            place = std::hint::select_unpredictable(cell <= key, middle, place);
            left -= left / 2;
        }
        Ok(Some((number * BLOCK + place, block.row(place).ok_or(Inconsistent)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_packed_and_finds_as_a_scan_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (spread, mut key) = (random.u32(0..20), random.u32(0..1000));
            let rows: Vec<[u32; 3]> = (0..random.u32(0..200))
                .map(|place| {
                    key += random.u32(0..=1 << spread);
                    [key, place + random.u32(0..=spread / 10), random.u32(..) >> random.u32(0..32)]
                })
                .collect();
            let file = TableWriter::pack(rows.iter().copied());
            let table = Table::<3>::new(&file, 0..file.len()).unwrap();
            assert_eq!((0..).map_while(|index| table.get(&file, index)).collect::<Vec<_>>(), rows);
            for key in rows.iter().flat_map(|row| [row[0].saturating_sub(1), row[0], row[0] + 1]) {
                let expected = rows.iter().copied().enumerate().rfind(|(_, row)| row[0] <= key);
                assert_eq!(table.find(&file, key), Ok(expected));
            }
        }
    }
}
