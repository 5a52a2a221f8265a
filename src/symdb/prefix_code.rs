//! A Huffman code for 32-bit numbers, most of which are small.
//!
//! A number below 32 is a symbol of its own. A larger one's symbol gives its length and its top
//! three bits, and its other bits follow the code as they are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::table::{BitWriter, width_of};
use crate::formats::cursor::Cursor;

const SYMBOLS: usize = 140;
const LONGEST_CODE: u32 = 10;

/// The symbol, and how many bits follow it.
#[inline]
fn symbol_of(number: u32) -> (usize, u32) {
    if number < 32 {
        return (number as usize, 0);
    }
    let extra = width_of(number) - 3;
    ((16 + extra * 4 + (number >> extra)) as usize, extra)
}

/// Each used symbol with its code, lowest bit first, and the code's length. Codes are assigned as
/// in Deflate. `None` if there are too many short ones.
fn codes(lengths: &[u8]) -> Option<Vec<(usize, u32, u32)>> {
    let mut used: Vec<(u32, usize)> = lengths.iter().map(|&length| length.into()).zip(0..).collect();
    used.retain(|&(length, _)| length > 0);
    used.sort_unstable();
    let mut next = 0_u32;
    let assign = |(length, symbol): (u32, usize)| {
        let code = next.reverse_bits() >> (32 - LONGEST_CODE);
        next += 1 << LONGEST_CODE.checked_sub(length)?;
        (next <= 1 << LONGEST_CODE).then_some((symbol, code, length))
    };
    used.into_iter().map(assign).collect()
}

fn huffman_lengths(counts: &[u64; SYMBOLS]) -> [u8; SYMBOLS] {
    let leaves = (0..SYMBOLS).filter(|&symbol| counts[symbol] > 0);
    let mut trees: BinaryHeap<_> = leaves.map(|symbol| Reverse((counts[symbol], vec![symbol]))).collect();
    let mut lengths = counts.map(|count| u8::from(count > 0 && trees.len() == 1));
    while let (Some(Reverse(a)), Some(Reverse(b))) = (trees.pop(), trees.pop()) {
        let symbols = [a.1, b.1].concat();
        symbols.iter().for_each(|&symbol| lengths[symbol] += 1);
        trees.push(Reverse((a.0 + b.0, symbols)));
    }
    lengths
}

/// Code and length, by symbol.
pub(super) struct Encoder([(u32, u32); SYMBOLS]);

impl Encoder {
    /// Makes the best code for these numbers, and appends its description.
    pub fn new(numbers: impl Iterator<Item = u32>, description: &mut Vec<u8>) -> Self {
        let mut counts = [0_u64; SYMBOLS];
        numbers.for_each(|number| counts[symbol_of(number).0] += 1);
        // Making rare symbols less rare shortens the longest codes, until they fit.
        for floor in (0..).map(|round| 1 << round) {
            let lengths = huffman_lengths(&counts.map(|count| if count == 0 { 0 } else { count.max(floor) }));
            let Some(codes) = codes(&lengths) else { continue };
            let pairs = lengths.iter().rposition(|&length| length > 0).map_or(0, |last| last / 2 + 1);
            description.push(pairs as u8);
            description.extend(lengths.chunks(2).take(pairs).map(|pair| pair[0] | pair[1] << 4));
            let mut table = [(0, 0); SYMBOLS];
            codes.into_iter().for_each(|(symbol, code, length)| table[symbol] = (code, length));
            return Self(table);
        }
        unreachable!("equal counts give codes of at most eight bits")
    }

    #[inline]
    pub fn push(&self, number: u32, bits: &mut BitWriter) {
        let (symbol, extra) = symbol_of(number);
        bits.push(self.0[symbol].0, self.0[symbol].1);
        bits.push(number & ((1 << extra) - 1), extra);
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(4))]
struct Entry {
    all_bits: u8,
    code_bits: u8,
    extra_bits: u8,
    top: u8,
}

/// What the next bits mean, for every value that they can have.
pub(super) struct Decoder(Box<[Entry; 1 << LONGEST_CODE]>);

impl Decoder {
    pub fn read(description: &mut Cursor<'_>) -> Option<Self> {
        let pairs = description.counted_string().ok().filter(|pairs| pairs.len() <= SYMBOLS / 2)?;
        let lengths: Vec<u8> = pairs.iter().flat_map(|pair| [pair & 0xf, pair >> 4]).collect();
        let mut entries = Box::new([Entry::default(); 1 << LONGEST_CODE]);
        for (symbol, code, length) in codes(&lengths)? {
            let (symbol, code_bits) = (symbol as u8, length as u8);
            let (extra_bits, top) = if symbol < 32 { (0, symbol) } else { (symbol / 4 - 5, 4 + symbol % 4) };
            let entry = Entry { all_bits: code_bits + extra_bits, code_bits, extra_bits, top };
            entries[code as usize..].iter_mut().step_by(1 << length).for_each(|slot| *slot = entry);
        }
        Some(Self(entries))
    }

    /// The number in the lowest bits of `word`, and how many bits it takes.
    #[inline]
    pub fn decode(&self, word: u64) -> (u32, u32) {
        let Entry { all_bits, code_bits, extra_bits, top } = self.0[word as usize % (1 << LONGEST_CODE)];
        let extra = (word >> code_bits) as u32 & ((1 << extra_bits) - 1);
        (u32::from(top) << extra_bits | extra, all_bits.into())
    }
}
