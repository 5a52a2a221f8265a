//! A delta's source files. `None` means damage.
//!
//! They keep the numbers that the complete database gives them. Most stand for a file of the
//! keyframe, whose path may have had another start and whose contents may have changed.

use std::cmp::Reverse;

use super::columns::{self, Coding, Column, Limit};
use super::names::Strings;
use crate::symdb::complete::Complete;
use crate::symdb::tables::Tables;

/// The keyframe's file or 0; the bytes dropped from the start of its path; the new start;
/// the checksum's length plus 1, or 0 for the keyframe's; the checksum.
const CODINGS: [Coding; 5] = [Coding::Steps, Coding::Plain, Coding::Plain, Coding::Plain, Coding::Plain];
/// How many files on either side, in the order of their paths' ends, are candidates for a match.
const NEIGHBOURS: usize = 4;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct SourceFile<'a> {
    /// From its last byte to its first, so that paths with the same end sort together.
    reversed_path: Vec<u8>,
    checksum: &'a [u8],
    number: u32,
}

impl SourceFile<'_> {
    fn shared_end(&self, other: &Self) -> usize {
        self.reversed_path.iter().zip(&other.reversed_path).take_while(|(ours, theirs)| ours == theirs).count()
    }
}

fn list(database: &Complete) -> Option<Vec<SourceFile<'_>>> {
    let mut files = Vec::new();
    for number in 1..=database.file_count() {
        let mut reversed_path = Vec::new();
        database.append_path(&database.file, number, &mut reversed_path)?;
        reversed_path.reverse();
        files.push(SourceFile { reversed_path, checksum: database.checksum(number)?, number });
    }
    Some(files)
}

/// For each of `ours`, the one of `theirs` that it stands for. Those that are most alike are paired first.
fn pair<'a>(ours: &[SourceFile<'_>], theirs: &'a [SourceFile<'a>]) -> Vec<Option<&'a SourceFile<'a>>> {
    let mut sorted: Vec<&SourceFile<'_>> = theirs.iter().collect();
    sorted.sort_unstable();
    let mut candidates = Vec::new();
    for (index, file) in ours.iter().enumerate() {
        let place = sorted
            .partition_point(|other| (&other.reversed_path, other.checksum) < (&file.reversed_path, file.checksum));
        for &other in sorted[place.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS) {
            let likeness = (file.shared_end(other), file.checksum == other.checksum);
            candidates.push((Reverse(likeness), index, other.number as usize - 1));
        }
    }
    candidates.sort_unstable();
    let (mut pairs, mut is_taken) = (vec![None; ours.len()], vec![false; theirs.len()]);
    for (_, index, other) in candidates {
        if pairs[index].is_none() && !is_taken[other] {
            pairs[index] = Some(&theirs[other]);
            is_taken[other] = true;
        }
    }
    pairs
}

pub(super) fn pack(build: &Complete, keyframe: &Complete) -> Option<Vec<u8>> {
    let (ours, theirs, none) = (list(build)?, list(keyframe)?, SourceFile::default());
    let [mut sources, mut dropped, mut starts, mut lengths, mut checksums] = CODINGS.map(Column::new);
    for (file, source) in ours.iter().zip(pair(&ours, &theirs)) {
        let source = source.unwrap_or(&none);
        let kept = file.shared_end(source);
        sources.push(source.number);
        dropped.push((source.reversed_path.len() - kept) as u32);
        starts.push_text(&file.reversed_path[kept..].iter().rev().copied().collect::<Vec<_>>());
        if file.checksum == source.checksum {
            lengths.push(0);
        } else {
            lengths.push(file.checksum.len() as u32 + 1);
            checksums.push_bytes(file.checksum);
        }
    }
    Some(columns::pack([sources, dropped, starts, lengths, checksums]))
}

pub(super) struct Files {
    pub paths: Strings,
    pub checksums: Strings,
    /// By the keyframe's number for a file, the delta's. 0 is no file in both.
    numbers: Vec<Option<u32>>,
}

impl Files {
    pub fn read(mut section: &[u8], keyframe: &Complete) -> Option<Self> {
        let [mut sources, mut dropped, mut starts, mut lengths, mut sums] =
            columns::unpack(&mut section, CODINGS, Limit::beside(keyframe))?;
        let (mut paths, mut checksums) = (Strings::default(), Strings::default());
        let mut numbers = vec![None; keyframe.file_count() as usize + 1];
        numbers[0] = Some(0);
        let mut path = Vec::new();
        while sources.has_more() {
            let source = sources.take()?;
            let mut checksum: &[u8] = &[];
            path.clear();
            if source != 0 {
                if numbers.get_mut(source as usize)?.replace(paths.count() + 1).is_some() {
                    return None;
                }
                keyframe.append_path(&keyframe.file, source, &mut path)?;
                checksum = keyframe.checksum(source)?;
            }
            if let Some(length) = lengths.take()?.checked_sub(1) {
                checksum = sums.take_bytes(length as usize)?;
            }
            paths.push(&[starts.take_text()?, path.get(dropped.take()? as usize..)?]);
            checksums.push(&[checksum]);
        }
        Some(Self { paths, checksums, numbers })
    }

    /// The delta's number for a file of the keyframe, if it has that file.
    #[inline]
    pub fn number_for(&self, keyframes: u32) -> Option<u32> {
        *self.numbers.get(keyframes as usize)?
    }
}
