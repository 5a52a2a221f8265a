//! Keeps track of which addresses are taken, and finds room among them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::address::ALLOCATION_GRANULARITY;

/// No process has addresses beyond this. Cutting ranges off here keeps the arithmetic from overflowing.
const HIGHEST_END: u64 = 1 << 63;

#[derive(Default)]
pub(super) struct FreeSpace {
    /// The start and end of each taken range. Ranges are whole granules, and merged where they touch.
    taken: BTreeMap<u64, u64>,
}

impl FreeSpace {
    pub fn take(&mut self, range: Range<u64>) {
        let mut start = range.start / ALLOCATION_GRANULARITY * ALLOCATION_GRANULARITY;
        let mut end = range.end.min(HIGHEST_END).next_multiple_of(ALLOCATION_GRANULARITY);
        while let Some((&other_start, &other_end)) = self.taken.range(..=end).next_back()
            && other_end >= start
        {
            self.taken.remove(&other_start);
            start = start.min(other_start);
            end = end.max(other_end);
        }
        self.taken.insert(start, end);
    }

    pub fn is_free(&self, range: &Range<u64>) -> bool {
        self.taken.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start)
    }

    /// The lowest start of `size` free bytes. It is at the start of `within`, or behind a taken range.
    pub fn lowest(&self, within: Range<u64>, size: u64) -> Option<u64> {
        let behind_taken = self.taken.values().copied().filter(|end| within.contains(end));
        let mut starts = std::iter::once(within.start).chain(behind_taken);
        starts.find(|&start| start + size <= within.end && self.is_free(&(start..start + size)))
    }

    /// The highest start of `size` free bytes. They end with `within`, or before a taken range.
    pub fn highest(&self, within: Range<u64>, size: u64) -> Option<u64> {
        let before_taken = self.taken.range(within.clone()).rev().map(|(&start, _)| start);
        let mut starts = std::iter::once(within.end).chain(before_taken).filter_map(|end| end.checked_sub(size));
        starts.find(|&start| start >= within.start && self.is_free(&(start..start + size)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_is_found_between_taken_granules() {
        let mut space = FreeSpace::default();
        // Granules 1, 3 and 4, and 7 are taken, of the ten from 0.
        for range in [0x1_0000..0x1_0001, 0x3_8000..0x4_0000, 0x4_0000..0x5_0000, 0x7_0000..0x8_0000] {
            space.take(range);
        }
        for (granules, lowest, highest) in [(1, Some(0), Some(9)), (2, Some(5), Some(8)), (3, None, None)] {
            let granule = |start: Option<u64>| start.map(|start| start / ALLOCATION_GRANULARITY);
            assert_eq!(
                granule(space.lowest(0..10 * ALLOCATION_GRANULARITY, granules * ALLOCATION_GRANULARITY)),
                lowest
            );
            assert_eq!(
                granule(space.highest(0..10 * ALLOCATION_GRANULARITY, granules * ALLOCATION_GRANULARITY)),
                highest
            );
        }
    }
}
