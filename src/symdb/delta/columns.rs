//! A section of a delta: columns of numbers and bytes, each deflated by itself.
//!
//! Values of one kind resemble each other, so they deflate much better than rows would.

use miniz_oxide::inflate::decompress_to_vec_with_limit;

use crate::symdb::complete::Complete;
use crate::symdb::series::{unzigzag, zigzag};

const DEFLATE_LEVEL: u8 = 7;
/// Set in each byte of a number but its last.
const MORE: u8 = 0x80;

/// How a column holds its numbers. Two of the ways are for the numbers of names, origins and scopes,
/// and hold the first of those that is the delta's own.
#[derive(Clone, Copy)]
pub(super) enum Coding {
    Plain,
    /// The step from the last number.
    Steps,
    /// The step from the last number of the keyframe's, or from the last of the delta's own.
    StepsApart(u32),
    /// A number of the keyframe's as it is, or the step from the last of the delta's own.
    OwnSteps(u32),
}

fn push_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= u64::from(MORE) {
        bytes.push(number as u8 | MORE);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & !MORE) << shift;
        if byte < MORE {
            return Some(number);
        }
    }
    None
}

/// A column that is being written, or read. A read gives `None` for damage.
pub(super) struct Column {
    coding: Coding,
    bytes: Vec<u8>,
    /// How many bytes have been read.
    read: usize,
    last: u32,
    last_own: u32,
}

impl Column {
    pub fn new(coding: Coding) -> Self {
        let last_own = match coding {
            Coding::Plain | Coding::Steps => 0,
            Coding::StepsApart(first_own) | Coding::OwnSteps(first_own) => first_own,
        };
        Self { coding, bytes: Vec::new(), read: 0, last: 0, last_own }
    }

    pub fn push(&mut self, value: u32) {
        let step = |last: &mut u32| u64::from(zigzag(std::mem::replace(last, value), value));
        let number = match self.coding {
            Coding::Plain => u64::from(value),
            Coding::Steps => step(&mut self.last),
            Coding::StepsApart(first_own) | Coding::OwnSteps(first_own) if value >= first_own => {
                step(&mut self.last_own) * 2 + 1
            }
            Coding::StepsApart(_) => step(&mut self.last) * 2,
            Coding::OwnSteps(_) => u64::from(value) * 2,
        };
        push_number(&mut self.bytes, number);
    }

    #[inline]
    pub fn take(&mut self) -> Option<u32> {
        let mut rest = &self.bytes[self.read..];
        let number = take_number(&mut rest)?;
        self.read = self.bytes.len() - rest.len();
        let after = |last: &mut u32, step: u64| {
            *last = unzigzag(*last, step.try_into().ok()?);
            Some(*last)
        };
        match self.coding {
            Coding::Plain => number.try_into().ok(),
            Coding::Steps => after(&mut self.last, number),
            _ if number % 2 == 1 => after(&mut self.last_own, number / 2),
            Coding::StepsApart(_) => after(&mut self.last, number / 2),
            Coding::OwnSteps(_) => (number / 2).try_into().ok(),
        }
    }

    /// Adds a text, which has no zero byte, and ends it with one.
    pub fn push_text(&mut self, text: &[u8]) {
        self.bytes.extend(text);
        self.bytes.push(0);
    }

    pub fn take_text(&mut self) -> Option<&[u8]> {
        let length = memchr::memchr(0, &self.bytes[self.read..])?;
        Some(&self.take_bytes(length + 1)?[..length])
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub fn take_bytes(&mut self, count: usize) -> Option<&[u8]> {
        let bytes = self.bytes[self.read..].get(..count)?;
        self.read += count;
        Some(bytes)
    }

    pub fn has_more(&self) -> bool {
        self.read < self.bytes.len()
    }
}

pub(super) fn pack(columns: impl IntoIterator<Item = Column>) -> Vec<u8> {
    let mut section = Vec::new();
    for column in columns {
        let deflated = miniz_oxide::deflate::compress_to_vec(&column.bytes, DEFLATE_LEVEL);
        let is_deflated = deflated.len() < column.bytes.len();
        let bytes = if is_deflated { deflated } else { column.bytes };
        push_number(&mut section, bytes.len() as u64 * 2 + u64::from(is_deflated));
        section.extend(bytes);
    }
    section
}

/// The most that a column inflates to, so that a small file cannot ask for much memory.
#[derive(Clone, Copy)]
pub(super) struct Limit(usize);

impl Limit {
    pub fn beside(keyframe: &Complete) -> Self {
        Self(keyframe.file.len().saturating_mul(64).saturating_add(1 << 20))
    }
}

/// Takes the next columns off the start of a section. `None` means damage.
pub(super) fn unpack<const N: usize>(section: &mut &[u8], codings: [Coding; N], limit: Limit) -> Option<[Column; N]> {
    let mut columns = codings.map(Column::new);
    for column in &mut columns {
        let header = take_number(section)?;
        let bytes = section.split_off(..usize::try_from(header / 2).ok()?)?;
        let is_deflated = header % 2 == 1;
        column.bytes = if is_deflated { decompress_to_vec_with_limit(bytes, limit.0).ok()? } else { bytes.to_vec() };
    }
    Some(columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_coding_gives_back_any_numbers() {
        let mut random = fastrand::Rng::with_seed(3);
        let codings = [Coding::Plain, Coding::Steps, Coding::StepsApart(900), Coding::OwnSteps(1 << 31)];
        let mut numbers: Vec<u32> = (0..2000).map(|_| random.u32(..) >> random.u32(0..32)).collect();
        numbers.extend([0, u32::MAX, 0, 1 << 31, 899, 900]);
        let mut written = codings.map(Column::new);
        for column in &mut written {
            for &number in &numbers {
                column.push(number);
            }
        }
        let section = pack(written);
        assert!(unpack(&mut &section[..], codings, Limit(2000)).is_none());
        for mut column in unpack(&mut &section[..], codings, Limit(20_000)).unwrap() {
            assert_eq!(std::iter::from_fn(|| column.take()).collect::<Vec<_>>(), numbers);
        }
    }
}
