//! Names and paths, each a run of fixed-width codes for the tokens of a [`Dictionary`].

use std::ops::Range;

use rayon::prelude::*;

use super::dictionary::{Cutter, Dictionary, Token};
use super::table::{BitWriter, SLACK, bits, width_of};
use crate::model::limits;

/// A token up to this long is copied with one fixed-size move.
const MOVE: usize = 64;

// A token's entry is 32 bits: where its text starts, whether a name ends with it, and its length.
const ENTRY_PLACE_SHIFT: u32 = 9;
const ENTRY_ENDS_NAME: u32 = 0x100;
const ENTRY_LENGTH_MASK: u32 = 0xff;

/// How many names a thread encodes at a time.
const CHUNK: usize = 1024;

/// The section, and where each name starts in its codes.
pub(super) fn pack(names: Vec<&[u8]>) -> (Vec<u8>, Vec<u32>) {
    let dictionary = Dictionary::train(&names);
    let (chunks, starts) = encode(names, &dictionary);
    let tokens = &dictionary.tokens;
    let mut used = vec![false; tokens.len()];
    for chunk in &chunks {
        for &token in chunk {
            used[usize::from(token)] = true;
        }
    }
    let (text, places) = lay_out_text(tokens, &used);

    // Only the tokens that are used get an entry, and a code.
    let mut entries = Vec::new();
    let mut code_of_token = vec![0; tokens.len()];
    for (number, token) in tokens.iter().enumerate().filter(|&(number, _)| used[number]) {
        code_of_token[number] = entries.len() as u32 / 4;
        let place = places[number].unwrap_or_default() as u32;
        let ends_name = if token.last { ENTRY_ENDS_NAME } else { 0 };
        entries.extend((place << ENTRY_PLACE_SHIFT | ends_name | token.bytes.len() as u32).to_le_bytes());
    }
    let count = entries.len() as u32 / 4;
    let width = width_of(count.saturating_sub(1));
    let mut section = [[count, text.len() as u32].map(u32::to_le_bytes).as_flattened(), &entries, &text].concat();
    append_codes(chunks, &starts, &code_of_token, width, &mut section);
    (section, starts)
}

/// Each chunk is packed on its own, behind as many bits as the chunk before it has in the byte that they share.
fn append_codes(chunks: Vec<Box<[u16]>>, starts: &[u32], code_of_token: &[u32], width: u32, section: &mut Vec<u8>) {
    let pack_chunk = |(number, tokens): (usize, Box<[u16]>)| {
        let shared_bits = starts[number * CHUNK].wrapping_mul(width) % 8;
        let mut codes = BitWriter::default();
        codes.push(0, shared_bits);
        for token in tokens {
            codes.push(code_of_token[usize::from(token)], width);
        }
        (shared_bits > 0, codes.finish())
    };
    let packed: Vec<_> = chunks.into_par_iter().enumerate().map(pack_chunk).collect();
    section.reserve(packed.iter().map(|(_, bytes)| bytes.len()).sum());
    for (shares_a_byte, mut bytes) in packed {
        if shares_a_byte {
            bytes[0] |= section.pop().unwrap_or_default();
        }
        section.extend_from_slice(&bytes[..bytes.len() - SLACK]);
    }
    section.extend([0; SLACK]);
}

/// The tokens of all names, in chunks, and how many tokens come before each name.
fn encode(names: Vec<&[u8]>, dictionary: &Dictionary<'_>) -> (Vec<Box<[u16]>>, Vec<u32>) {
    let encode_chunk = |(names, lengths): (&[&[u8]], &mut [u32])| {
        let (mut tokens, mut cutter) = (Vec::new(), Cutter::new(dictionary));
        for (name, length) in names.iter().zip(lengths) {
            let of_name = cutter.cut(name);
            *length = of_name.len() as u32;
            tokens.extend_from_slice(of_name);
        }
        Box::from(&tokens[..])
    };
    // This holds each name's length at first, and then the sum of the lengths before it.
    let mut starts = vec![0; names.len()];
    let chunks = names.par_chunks(CHUNK).zip(starts.par_chunks_mut(CHUNK)).map(encode_chunk).collect();
    let mut total = 0;
    for start in &mut starts {
        let length = *start;
        *start = total;
        total += length;
    }
    (chunks, starts)
}

/// The text of the used tokens, and where each starts in it.
fn lay_out_text(tokens: &[Token<'_>], used: &[bool]) -> (Vec<u8>, Vec<Option<usize>>) {
    let mut text = Vec::new();
    let mut places = vec![None; tokens.len()];
    // A token's text also serves the tokens it was made of, which are older than it.
    for (number, token) in tokens.iter().enumerate().rev() {
        if used[number] && places[number].is_none() {
            places[number] = Some(text.len());
            text.extend(token.bytes);
        }
        if let (Some(place), Some((left, right))) = (places[number], token.halves) {
            places[usize::from(left)].get_or_insert(place);
            places[usize::from(right)].get_or_insert(place + tokens[usize::from(left)].bytes.len());
        }
    }
    (text, places)
}

/// Where the section's parts lie in the file.
pub(super) struct Text {
    entries: Range<usize>,
    text: Range<usize>,
    codes: Range<usize>,
    width: usize,
}

impl Text {
    pub fn new(file: &[u8], section: Range<usize>) -> Option<Self> {
        let [count, size] = file[section.clone()].as_chunks::<4>().0.first_chunk()?.map(u32::from_le_bytes);
        let entries = section.start + 8..section.start + 8 + count as usize * 4;
        let text = entries.end..entries.end + size as usize;
        let width = width_of(count.saturating_sub(1)) as usize;
        (text.end <= section.end).then_some(Self { codes: text.end..section.end, entries, text, width })
    }

    /// Appends the name whose first code is number `start`. `None` means damage.
    #[inline(always)]
    pub fn append(&self, file: &[u8], start: u32, out: &mut Vec<u8>) -> Option<()> {
        let entries = file[self.entries.clone()].as_chunks::<4>().0;
        let (text, codes) = (&file[self.text.clone()], &file[self.codes.clone()]);
        let (mut at, limit) = (start as usize * self.width, out.len() + limits::NAME_BYTES);
        loop {
            let entry = u32::from_le_bytes(*entries.get(bits(codes, at, self.width)? as usize)?);
            let token = text.get((entry >> ENTRY_PLACE_SHIFT) as usize..)?;
            let length = (entry & ENTRY_LENGTH_MASK) as usize;
            let end = out.len() + length;
            match token.first_chunk::<MOVE>().filter(|_| length <= MOVE) {
                Some(with_more) => out.extend_from_slice(with_more),
                None => out.extend_from_slice(token.get(..length)?),
            }
            out.truncate(end);
            if entry & ENTRY_ENDS_NAME != 0 {
                return Some(());
            }
            if length == 0 || end > limit {
                return None;
            }
            at += self.width;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for count in [0, 1, 2, 50, 3000] {
            let words: Vec<Vec<u8>> =
                (0..20).map(|_| (0..random.usize(0..40)).map(|_| random.u8(1..)).collect()).collect();
            let mut name = || (0..random.usize(0..12)).flat_map(|_| words[random.usize(0..20)].clone()).collect();
            let names: Vec<Vec<u8>> = (0..count).map(|_| name()).collect();
            let (file, starts) = pack(names.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let text = Text::new(&file, 0..file.len()).unwrap();
            for (name, &start) in names.iter().zip(&starts) {
                let mut found = Vec::new();
                text.append(&file, start, &mut found).unwrap();
                assert_eq!(&found, name);
            }
        }
    }

    #[test]
    fn a_name_ends_at_its_first_zero() {
        let (file, starts) =
            pack(vec![b"sixteen letters.\0one", b"sixteen letters.\0two", b"\0", b"sixteen letters.."]);
        let text = Text::new(&file, 0..file.len()).unwrap();
        for (start, expected) in
            starts.into_iter().zip(["sixteen letters.", "sixteen letters.", "", "sixteen letters.."])
        {
            let mut found = Vec::new();
            text.append(&file, start, &mut found).unwrap();
            assert_eq!(found, expected.as_bytes());
        }
    }
}
