//! A table of three columns, sorted by the first, that stores how each row differs from the last.
//!
//! Rows come in short runs. A [`Table`] holds each run's first row and is searched in place; the
//! run's other rows are then decoded in order until one lies past the key.

use std::marker::PhantomData;
use std::ops::Range;

use super::error::Inconsistent;
use super::prefix_code::{Decoder, Encoder};
use super::table::{BitWriter, Table, TableWriter};
use crate::formats::cursor::Cursor;

pub(super) type Row = [u32; 3];

/// How many bits an 8-byte load is sure to have, when it starts at any bit of its first byte.
const BITS_PER_LOAD: u32 = 57;
const LONGEST_RUN: usize = 256;

/// How a row is told from the one before it, in numbers that are usually small.
pub(super) trait Steps {
    fn between(last: Row, row: Row) -> Row;
    fn after(last: Row, step: Row) -> Row;
}

/// The step from one number to another, in zigzag coding: 0, -1, 1, -2 become 0, 1, 2, 3.
pub(super) fn zigzag(from: u32, to: u32) -> u32 {
    let difference = to.wrapping_sub(from) as i32;
    ((difference << 1) ^ (difference >> 31)) as u32
}

#[inline]
pub(super) fn unzigzag(from: u32, step: u32) -> u32 {
    from.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg())
}

/// Address, scope, line code. No row may have both the scope and the code of the last.
pub(super) struct Lines;

impl Steps for Lines {
    /// Within a scope the line code is a step from the last one. In a new scope, and for a gap, it is whole.
    fn between(last: Row, [address, scope, code]: Row) -> Row {
        let line = if scope == last[1] && code != 0 { zigzag(last[2], code) } else { code };
        [address.wrapping_sub(last[0]), zigzag(last[1], scope), line]
    }

    #[inline]
    fn after(last: Row, [distance, scope, line]: Row) -> Row {
        let code = std::hint::select_unpredictable((scope == 0) & (line != 0), unzigzag(last[2], line), line);
        [last[0].wrapping_add(distance), unzigzag(last[1], scope), code]
    }
}

/// First scope, entry, end known.
pub(super) struct Functions;

impl Steps for Functions {
    /// Entries are mostly multiples of 16, so the distance's last four bits are coded apart.
    fn between(last: Row, [scope, entry, end_known]: Row) -> Row {
        let distance = entry.wrapping_sub(last[1]);
        [scope.wrapping_sub(last[0]), distance >> 4, (distance & 0xf) << 1 | end_known]
    }

    fn after(last: Row, [scopes, sixteens, rest]: Row) -> Row {
        [last[0].wrapping_add(scopes), last[1].wrapping_add(sixteens << 4 | rest >> 1), rest & 1]
    }
}

/// Address, length, program.
pub(super) struct Unwinding;

impl Unwinding {
    /// Where the last range ends, and the zigzag step from there to the next multiple of 16.
    fn expected(last: Row) -> (u32, u32) {
        let end = last[0].wrapping_add(last[1]);
        (end, end.wrapping_neg() % 16 * 2)
    }
}

impl Steps for Unwinding {
    /// Most functions start at that multiple. Its step is coded as 0, and smaller steps move up by one.
    fn between(last: Row, [start, length, program]: Row) -> Row {
        let (end, aligned) = Self::expected(last);
        let gap = zigzag(end, start);
        [if gap == aligned { 0 } else { gap + u32::from(gap < aligned) }, length, program]
    }

    fn after(last: Row, [gap, length, program]: Row) -> Row {
        let (end, aligned) = Self::expected(last);
        [unzigzag(end, if gap == 0 { aligned } else { gap - u32::from(gap <= aligned) }), length, program]
    }
}

pub(super) struct Series<S> {
    count: usize,
    /// How many rows a run has.
    run: usize,
    /// Each run's first row, and the byte of `steps` where its other rows start.
    firsts: Table<4>,
    /// `None` if there are no rows.
    codes: Option<[Decoder; 3]>,
    steps: Range<usize>,
    kind: PhantomData<S>,
}

impl<S: Steps> Series<S> {
    /// Longer runs are smaller, and slower to search.
    pub fn pack(mut rows: Vec<Row>, run: usize) -> Vec<u8> {
        if rows.is_empty() {
            return Vec::new();
        }
        for rows in rows.chunks_mut(run) {
            // From the back, so that each row is replaced by its step while the one before is still whole.
            for place in (1..rows.len()).rev() {
                rows[place] = S::between(rows[place - 1], rows[place]);
            }
        }
        let mut section = [rows.len() as u32, run as u32].map(u32::to_le_bytes).concat();
        let steps = || rows.chunks(run).flat_map(|rows| &rows[1..]);
        let codes = [0, 1, 2].map(|column| Encoder::new(steps().map(|step| step[column]), &mut section));
        let (mut firsts, mut bits) = (TableWriter::new(), BitWriter::default());
        for rows in rows.chunks(run) {
            firsts.push([rows[0][0], rows[0][1], rows[0][2], bits.next_byte() as u32]);
            for step in &rows[1..] {
                for (code, &number) in codes.iter().zip(step) {
                    code.push(number, &mut bits);
                }
            }
        }
        let firsts = firsts.finish();
        section.extend((firsts.len() as u32).to_le_bytes());
        [section, firsts, bits.finish()].concat()
    }

    pub fn new(file: &[u8], section: Range<usize>) -> Option<Self> {
        let kind = PhantomData;
        if section.is_empty() {
            return Some(Self { count: 0, run: 1, firsts: Table::new(file, 0..0)?, codes: None, steps: 0..0, kind });
        }
        let fields = &mut Cursor(&file[section.clone()]);
        let (count, run) = (fields.u32().ok()? as usize, fields.u32().ok()? as usize);
        let codes = Some([Decoder::read(fields)?, Decoder::read(fields)?, Decoder::read(fields)?]);
        let size = fields.u32().ok()? as usize;
        let steps = section.end - fields.skip(size).ok()?.0.len()..section.end;
        let firsts = Table::new(file, steps.start - size..steps.start)?;
        let is_sound = (1..=LONGEST_RUN).contains(&run) && firsts.len() == count.div_ceil(run);
        is_sound.then_some(Self { count, run, firsts, codes, steps, kind })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Decodes a run for as long as `wanted` holds. Returns the last such row, with its index.
    #[inline]
    fn follow(
        &self,
        file: &[u8],
        run: usize,
        first: [u32; 4],
        mut wanted: impl FnMut(Row) -> bool,
    ) -> Option<(usize, Row)> {
        let (codes, steps) = (self.codes.as_ref()?, file[self.steps.clone()].get(first[3] as usize..)?);
        let load = |at: usize| Some(u64::from_le_bytes(*steps.get(at / 8..)?.first_chunk()?) >> (at % 8));
        let (mut index, mut row, mut at) = (run * self.run, [first[0], first[1], first[2]], 0);
        for _ in index + 1..self.count.min(index + self.run) {
            // One load nearly always holds the whole row. If not, the row is decoded again with a load per cell.
            let (mut word, mut used, mut step) = (load(at)?, 0, [0; 3]);
            for (number, code) in step.iter_mut().zip(codes) {
                let bits;
                (*number, bits) = code.decode(word);
                (word, used) = (word >> bits, used + bits);
            }
            if used <= BITS_PER_LOAD {
                at += used as usize;
            } else {
                for (number, code) in step.iter_mut().zip(codes) {
                    (*number, used) = code.decode(load(at)?);
                    at += used as usize;
                }
            }
            let next = S::after(row, step);
            if !wanted(next) {
                break;
            }
            (index, row) = (index + 1, next);
        }
        Some((index, row))
    }

    /// The last row whose first cell is at most `key`, with its index.
    #[inline]
    pub fn find(&self, file: &[u8], key: u32) -> Result<Option<(usize, Row)>, Inconsistent> {
        let Some((run, first)) = self.firsts.find(file, key)? else { return Ok(None) };
        self.follow(file, run, first, |row| row[0] <= key).map(Some).ok_or(Inconsistent)
    }

    /// The rows from an index on. `None` means damage.
    pub fn rows_from<'a>(&'a self, file: &'a [u8], index: usize) -> RowsFrom<'a, S> {
        RowsFrom {
            series: self,
            file,
            next_run: index / self.run,
            rows: Vec::with_capacity(self.run),
            place: 0,
            skipped: index % self.run,
        }
    }
}

/// Decodes a run at a time.
pub(super) struct RowsFrom<'a, S> {
    series: &'a Series<S>,
    file: &'a [u8],
    next_run: usize,
    rows: Vec<Row>,
    /// Of the next row in `rows`.
    place: usize,
    /// How many rows of the next run are not wanted.
    skipped: usize,
}

impl<S: Steps> RowsFrom<'_, S> {
    fn decode_run(&mut self) -> Option<()> {
        let (run, rows) = (self.next_run, &mut self.rows);
        self.next_run += 1;
        self.place = std::mem::take(&mut self.skipped);
        rows.clear();
        let first = self.series.firsts.get(self.file, run)?;
        rows.push([first[0], first[1], first[2]]);
        let keep = |row| {
            rows.push(row);
            true
        };
        self.series.follow(self.file, run, first, keep).map(drop)
    }
}

impl<S: Steps> Iterator for RowsFrom<'_, S> {
    type Item = Option<Row>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.place >= self.rows.len() {
            if self.next_run >= self.series.firsts.len() {
                return None;
            }
            if self.decode_run().is_none() {
                return Some(None);
            }
        }
        self.place += 1;
        Some(Some(self.rows[self.place - 1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<S: Steps>(rows: &[Row]) {
        let file = Series::<S>::pack(rows.to_vec(), 1 + rows.len() % 20);
        let series = Series::<S>::new(&file, 0..file.len()).unwrap();
        let from = rows.len() / 3;
        assert_eq!(series.rows_from(&file, from).collect::<Option<Vec<_>>>().unwrap(), rows[from..]);
        for key in rows.iter().flat_map(|row| [row[0].saturating_sub(1), row[0], row[0].saturating_add(1)]) {
            let index = rows.partition_point(|row| row[0] <= key).checked_sub(1);
            assert_eq!(series.find(&file, key), Ok(index.map(|index| (index, rows[index]))));
        }
    }

    #[test]
    fn every_kind_gives_back_its_rows_and_finds_them() {
        let mut random = fastrand::Rng::with_seed(6);
        for count in (0..150).chain([20_000]) {
            let least_shift = random.u32(0..32);
            // Squaring makes large numbers rare enough to need the limit on code lengths.
            let mut number = || random.u32(..) >> (31 - random.u32(0..32).pow(2) / 31).max(least_shift);
            let mut rows: Vec<Row> = (0..count).map(|_| [number(), number(), number()]).collect();
            rows.sort_unstable();
            check::<Unwinding>(&rows);
            check::<Functions>(&rows.iter().map(|&[a, b, c]| [a, b, c & 1]).collect::<Vec<_>>());
            rows.dedup_by_key(|row| (row[1], row[2]));
            check::<Lines>(&rows);
        }
    }
}
