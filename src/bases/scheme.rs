//! The alphabetical scheme: which part of the address space a DLL goes to, and how much it gets.

use std::ops::Range;

use super::BasesError;
use crate::model::address::ALLOCATION_GRANULARITY;
use crate::model::error::Result;
use crate::model::identity::Machine;

pub(super) const FOUR_GIB: u64 = 1 << 32;
/// Windows puts its own 32-bit DLLs from here up.
pub(crate) const CEILING: u64 = 0x7000_0000;
/// EXEs, first heaps and stacks lie below this.
const FLOOR: u64 = 0x100_0000;
pub(super) const LETTERS: [&str; 9] = ["A-C", "D-F", "G-I", "J-L", "M-O", "P-R", "S-U", "V-X", "Y-Z"];
const BUCKETS: u64 = LETTERS.len() as u64;

/// The scheme is laid out twice, 4 GiB apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    /// For 32-bit code, and 64-bit code that may cut its pointers to 32 bits.
    Low,
    /// For other 64-bit code, since a lower base would weaken its ASLR.
    High,
}

impl Zone {
    pub fn usual_for(machine: Machine) -> Self {
        if machine.is_64_bit() { Self::High } else { Self::Low }
    }

    fn shift(self, range: Range<u64>) -> Range<u64> {
        let shift = if self == Self::High { FOUR_GIB } else { 0 };
        range.start + shift..range.end + shift
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Scheme {
    start: u64,
    bucket_size: u64,
    headroom_percent: u64,
}

impl Scheme {
    pub fn new(start: Option<u64>, bucket_size: Option<u64>, headroom_percent: Option<u64>) -> Result<Self> {
        let start = start.unwrap_or(0x6000_0000);
        let bucket_size = bucket_size.unwrap_or(0x100_0000);
        let headroom_percent = headroom_percent.unwrap_or(25);
        if [start, bucket_size].iter().any(|&value| value == 0 || !value.is_multiple_of(ALLOCATION_GRANULARITY)) {
            return Err(BasesError::SchemeNotAligned.into());
        }
        if start.saturating_add(bucket_size.saturating_mul(BUCKETS)) > CEILING {
            return Err(BasesError::SchemeTooHigh { start, bucket_size }.into());
        }
        if headroom_percent > 1000 {
            return Err(BasesError::HeadroomTooLarge.into());
        }
        Ok(Self { start, bucket_size, headroom_percent })
    }

    pub(super) fn slot_size(&self, image_size: u32) -> u64 {
        let size = u64::from(image_size).max(1);
        (size + (size * self.headroom_percent).div_ceil(100)).next_multiple_of(ALLOCATION_GRANULARITY)
    }

    pub(super) fn bucket(&self, zone: Zone, number: usize) -> Range<u64> {
        let start = self.start + number as u64 * self.bucket_size;
        zone.shift(start..start + self.bucket_size)
    }

    pub(super) fn bucket_for(&self, zone: Zone, name: &str) -> Option<Range<u64>> {
        let letter = name.bytes().next().filter(u8::is_ascii_alphabetic)?;
        Some(self.bucket(zone, usize::from(letter.to_ascii_lowercase() - b'a') / 3))
    }

    pub(super) fn overflow(&self, zone: Zone) -> Range<u64> {
        zone.shift(self.start + BUCKETS * self.bucket_size..CEILING)
    }

    /// The last resort, filled from the top.
    pub(super) fn below(&self, zone: Zone) -> Range<u64> {
        zone.shift(FLOOR.min(self.start)..self.start)
    }

    /// The buckets and the overflow together.
    pub(super) fn area(&self, zone: Zone) -> Range<u64> {
        zone.shift(self.start..CEILING)
    }
}
