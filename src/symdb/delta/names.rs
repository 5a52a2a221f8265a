//! A delta's own names and unwind programs: those that its keyframe lacks. `None` means damage.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::FIRST_OWN_NAME;
use super::columns::{self, Coding, Column, Limit};
use crate::symdb::complete::Complete;
use crate::symdb::exports::NO_TEXT;
use crate::symdb::tables::Tables;

/// Gives a build's names their numbers in the delta. Equal names get one number.
pub(super) struct NameWriter<'a> {
    build: &'a Complete,
    /// By a hash, since the names of a large C++ module take far more memory than its database.
    numbers: FxHashMap<u128, u32>,
    own: Column,
    next_own: u32,
    name: Vec<u8>,
}

impl<'a> NameWriter<'a> {
    pub fn new(build: &'a Complete, keyframe: &Complete) -> Option<Self> {
        let mut starts = Vec::new();
        for origin in 0..keyframe.origin_count() as u32 {
            starts.push(keyframe.origin(&keyframe.file, origin)?.name.start);
        }
        for alias in keyframe.aliases() {
            starts.push(alias?[1]);
        }
        for [_, name, _, forwarder] in keyframe.exports().ok()?.unwrap_or_default() {
            starts.extend([name, forwarder].into_iter().filter(|&cell| cell != NO_TEXT).map(|cell| cell - 1));
        }
        starts.sort_unstable();
        starts.dedup();
        let (mut numbers, mut name) = (FxHashMap::default(), Vec::new());
        for start in starts.into_iter().filter(|&start| start < FIRST_OWN_NAME) {
            name.clear();
            keyframe.append_name(&keyframe.file, start, &mut name)?;
            numbers.entry(xxh3_128(&name)).or_insert(start);
        }
        Some(Self { build, numbers, own: Column::new(Coding::Plain), next_own: FIRST_OWN_NAME, name })
    }

    /// The number of the name that starts here in the build's text.
    pub fn number(&mut self, start: u32) -> Option<u32> {
        self.name.clear();
        self.build.append_name(&self.build.file, start, &mut self.name)?;
        let add = || {
            self.own.push_text(&self.name);
            self.next_own += 1;
            self.next_own - 1
        };
        Some(*self.numbers.entry(xxh3_128(&self.name)).or_insert_with(add))
    }

    pub fn pack(self) -> Vec<u8> {
        columns::pack([self.own])
    }
}

/// The number in the delta of each of the build's unwind programs, and the section with the own ones.
pub(super) fn pack_programs(build: &Complete, keyframe: &Complete) -> Option<(Vec<u32>, Vec<u8>)> {
    let known = (0..keyframe.program_count()).map(|number| Some((keyframe.program(number)?, number)));
    let known: FxHashMap<&[u8], u32> = known.collect::<Option<_>>()?;
    let [mut lengths, mut bytes] = [Coding::Plain; 2].map(Column::new);
    let (mut numbers, mut next_own) = (Vec::new(), keyframe.program_count());
    for number in 0..build.program_count() {
        let program = build.program(number)?;
        if let Some(&number) = known.get(program) {
            numbers.push(number);
        } else {
            lengths.push(program.len() as u32);
            bytes.push_bytes(program);
            numbers.push(next_own);
            next_own += 1;
        }
    }
    Some((numbers, columns::pack([lengths, bytes])))
}

/// Strings of bytes, by their index.
#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn read_names(mut section: &[u8], keyframe: &Complete) -> Option<Self> {
        let [mut texts] = columns::unpack(&mut section, [Coding::Plain], Limit::beside(keyframe))?;
        let mut names = Self::default();
        while texts.has_more() {
            names.push(&[texts.take_text()?]);
        }
        Some(names)
    }

    pub fn read_programs(mut section: &[u8], keyframe: &Complete) -> Option<Self> {
        let [mut lengths, mut bytes] = columns::unpack(&mut section, [Coding::Plain; 2], Limit::beside(keyframe))?;
        let mut programs = Self::default();
        while lengths.has_more() {
            programs.push(&[bytes.take_bytes(lengths.take()? as usize)?]);
        }
        Some(programs)
    }

    /// Adds one string that is made of these parts.
    pub fn push(&mut self, parts: &[&[u8]]) {
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&[u8]> {
        let end = *self.ends.get(index as usize)?;
        Some(&self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before as usize])..end])
    }

    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }
}
