//! Learns the pieces that a build's names are made of.
//!
//! One pass over a sample cuts each name into the longest known tokens, and a pair of tokens that
//! is met often enough becomes a token itself.
//!
//! Finding the longest token is most of the work. A small filter holds each token, and each of its
//! beginnings that is a whole number of eight-byte words. The search goes word by word while the filter
//! knows the beginning, and then asks it about all shorter tails at once, without a branch. Only the
//! longest candidate is looked up in the table, and compared byte for byte.

const LONGEST_TOKEN: usize = 128;
const MOST_TOKENS: usize = 1 << 16;
/// Training on more costs time and gains little, since the dictionary fills up.
const SAMPLE_BYTES: usize = 2 << 20;
/// How often a pair is met before it becomes a token.
const THRESHOLD: u16 = 3;

const WORD: usize = 8;
const FILTER_BYTES: usize = 1 << 19;
/// The table is never more than half full.
const MOST_SLOTS: usize = 2 * MOST_TOKENS;
/// 2⁶⁴ divided by the golden ratio. Multiplying by it mixes a number into the top bits.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct Token<'a> {
    pub bytes: &'a [u8],
    /// Whether the name ends with this token.
    pub last: bool,
    /// The two tokens that it was made of.
    pub halves: Option<(u16, u16)>,
}

pub(super) struct Dictionary<'a> {
    pub tokens: Vec<Token<'a>>,
    filter: Filter,
    /// A hash table with linear probing.
    slots: Vec<Slot>,
    /// The tokens' bytes, close together for the processor's cache. A zero follows a name's last.
    text: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// In [`Dictionary::text`].
    start: u32,
    token: u16,
    /// With any terminator. It is 0 in an empty slot.
    length: u8,
    /// Some bits of the hash, which spare most comparisons that would fail.
    tag: u8,
}

/// The hash of some whole words.
#[derive(Clone, Copy, Default)]
struct Beginning(u64);

/// The hash of a beginning or of a token. Its top bits are the best.
#[derive(Clone, Copy)]
struct Key(u64);

impl Beginning {
    #[inline]
    fn and_word(self, word: u64) -> Self {
        let product = u128::from(self.0 ^ word ^ MIXER) * u128::from(MIXER);
        Self(product as u64 ^ (product >> 64) as u64)
    }

    #[inline]
    fn key(self) -> Key {
        Key(self.0)
    }

    /// Of the token that goes on with the first `length` bytes of `word`, which are fewer than eight.
    #[inline]
    fn key_with_tail(self, word: u64, length: usize) -> Key {
        let tail = word & ((1 << (length * 8)) - 1);
        // Without the 1, an empty tail would give the beginning's own key.
        Key((tail + 1).wrapping_mul(MIXER).wrapping_add(self.0))
    }
}

impl Key {
    #[inline]
    fn place_among(self, count: usize) -> usize {
        (self.0 >> (64 - count.ilog2())) as usize
    }

    #[inline]
    fn tag(self) -> u8 {
        (self.0 >> 39) as u8
    }
}

/// Knows which keys cannot be in the dictionary. A key's place has a bit for each length of tail.
struct Filter(Box<[u8; FILTER_BYTES]>);

impl Filter {
    fn new() -> Self {
        Self(vec![0; FILTER_BYTES].try_into().expect("it has that length"))
    }

    fn insert(&mut self, key: Key, tail: usize) {
        self.0[key.place_among(FILTER_BYTES)] |= 1 << tail;
    }

    /// `1 << tail` if the key may have been inserted, and else 0.
    #[inline]
    fn bit(&self, key: Key, tail: usize) -> u8 {
        self.0[key.place_among(FILTER_BYTES)] & 1 << tail
    }
}

/// How often each pair of tokens has been met. A pair whose place another takes starts again.
struct PairCounts(Vec<u16>);

impl PairCounts {
    /// A cell has the count in these bits, and a part of the pair's hash in the others.
    const COUNT_MASK: u16 = 0b11;

    fn for_sample(bytes: usize) -> Self {
        Self(vec![0; (bytes / 2).next_power_of_two().max(1 << 14)])
    }

    /// Counts the pair, and says whether it has now reached the threshold.
    #[inline]
    fn meet(&mut self, left: u16, right: u16) -> bool {
        let key = Beginning::default().and_word(u64::from(left) << 16 | u64::from(right)).key();
        let (place, unmet) = (key.place_among(self.0.len()), (key.0 >> 24) as u16 & !Self::COUNT_MASK);
        let cell = &mut self.0[place];
        let count = if *cell & !Self::COUNT_MASK == unmet { (*cell & Self::COUNT_MASK) + 1 } else { 1 };
        *cell = unmet | count & Self::COUNT_MASK;
        count == THRESHOLD
    }
}

/// Every byte, for the one-byte tokens to borrow.
static BYTES: [u8; 256] = {
    let (mut bytes, mut next) = ([0; 256], 0);
    while next < 256 {
        bytes[next] = next as u8;
        next += 1;
    }
    bytes
};

/// A name with its terminator, and with zeros enough after that for any token to be tried anywhere in it.
#[derive(Default)]
struct Padded(Vec<u8>);

/// What a search may look at: the longest token, and the word after it.
type Window = [u8; LONGEST_TOKEN + WORD];

impl Padded {
    /// Takes `name` up to its first zero byte, and returns that part.
    #[inline]
    fn set<'a>(&mut self, name: &'a [u8]) -> &'a [u8] {
        let name = &name[..memchr::memchr(0, name).unwrap_or(name.len())];
        self.0.clear();
        self.0.extend_from_slice(name);
        self.0.extend_from_slice(&[0; size_of::<Window>()]);
        name
    }

    #[inline]
    fn window(&self, at: usize) -> &Window {
        self.0[at..].first_chunk().expect("a window's worth of zeros follows the name")
    }
}

/// Word `number` of a window.
#[inline]
fn word_of(window: &Window, number: usize) -> u64 {
    u64::from_le_bytes(window.as_chunks().0[number])
}

/// The names, in an order that is spread out at any length: that of counting with reversed bits.
fn spread_out<'a>(names: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
    let places = names.len().next_power_of_two().max(2);
    let order = (0..places).map(move |count| count.reverse_bits() >> (places.leading_zeros() + 1));
    order.filter_map(|index| names.get(index).copied())
}

impl<'a> Dictionary<'a> {
    /// A name ends at its first zero byte, here and in [`Cutter::cut`].
    pub fn train(names: &[&'a [u8]]) -> Self {
        let mut sample_bytes = 0;
        let fits = |name: &&[u8]| {
            sample_bytes += name.len();
            sample_bytes <= SAMPLE_BYTES
        };
        let sample: Vec<_> = spread_out(names).take_while(fits).collect();
        let sample_bytes = sample_bytes.min(SAMPLE_BYTES);

        // Each byte of the sample makes at most one token.
        let slots = (2 * (BYTES.len() + sample_bytes)).next_power_of_two().min(MOST_SLOTS);
        let mut dictionary =
            Self { tokens: Vec::new(), filter: Filter::new(), slots: vec![Slot::default(); slots], text: Vec::new() };
        dictionary.add(Token { bytes: &[], last: true, halves: None });
        for byte in 1..256 {
            dictionary.add(Token { bytes: &BYTES[byte..=byte], last: false, halves: None });
        }
        dictionary.learn(&sample, PairCounts::for_sample(sample_bytes));
        dictionary
    }

    fn learn(&mut self, sample: &[&'a [u8]], mut pairs: PairCounts) {
        let mut padded = Padded::default();
        for name in sample {
            let name = padded.set(name);
            let (mut previous, mut at) = self.longest(padded.window(0));
            let mut start = 0;
            while at <= name.len() {
                let (token, length) = self.longest(padded.window(at));
                let end = at + length;
                if end - start <= LONGEST_TOKEN && pairs.meet(previous, token) {
                    if self.tokens.len() == self.slots.len() / 2 {
                        return;
                    }
                    let bytes = &name[start..end.min(name.len())];
                    self.add(Token { bytes, last: end > name.len(), halves: Some((previous, token)) });
                    previous = (self.tokens.len() - 1) as u16;
                } else {
                    (previous, start) = (token, at);
                }
                at = end;
            }
        }
    }

    fn add(&mut self, token: Token<'a>) {
        let length = token.bytes.len() + usize::from(token.last);
        let mut window: Window = [0; _];
        window[..token.bytes.len()].copy_from_slice(token.bytes);
        let mut beginning = Beginning::default();
        for number in 0..length / WORD {
            beginning = beginning.and_word(word_of(&window, number));
            self.filter.insert(beginning.key(), 0);
        }
        let key = beginning.key_with_tail(word_of(&window, length / WORD), length % WORD);
        self.filter.insert(key, length % WORD);

        let mut place = key.place_among(self.slots.len());
        while self.slots[place].length != 0 {
            place = (place + 1) & (self.slots.len() - 1);
        }
        let (start, number) = (self.text.len() as u32, self.tokens.len() as u16);
        self.slots[place] = Slot { start, token: number, length: length as u8, tag: key.tag() };
        self.text.extend_from_slice(&window[..length]);
        self.tokens.push(token);
    }

    /// The token that is exactly these bytes.
    #[inline]
    fn find(&self, key: Key, bytes: &[u8]) -> Option<u16> {
        let mut place = key.place_among(self.slots.len());
        loop {
            let Slot { start, token, length, tag } = self.slots[place];
            if length == 0 {
                return None;
            }
            let is_likely = tag == key.tag() && usize::from(length) == bytes.len();
            if is_likely && self.text[start as usize..][..bytes.len()] == *bytes {
                return Some(token);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    /// The longest token that `window` starts with, and its length with any terminator.
    #[inline(always)]
    fn longest(&self, window: &Window) -> (u16, usize) {
        let mut beginnings = [Beginning::default(); LONGEST_TOKEN / WORD + 1];
        let mut words = 0;
        while words < LONGEST_TOKEN / WORD
            && let longer = beginnings[words].and_word(word_of(window, words))
            && self.filter.bit(longer.key(), 0) != 0
        {
            words += 1;
            beginnings[words] = longer;
        }
        loop {
            let (beginning, word) = (beginnings[words], word_of(window, words));
            // A bit for each length of tail.
            let mut tails = 0;
            for tail in 0..WORD {
                tails |= self.filter.bit(beginning.key_with_tail(word, tail), tail);
            }
            while tails != 0 {
                let tail = tails.ilog2() as usize;
                let length = words * WORD + tail;
                if let Some(token) = self.find(beginning.key_with_tail(word, tail), &window[..length]) {
                    return (token, length);
                }
                tails ^= 1 << tail;
            }
            // Every single byte is a token, so this never passes the first word.
            words -= 1;
        }
    }
}

/// Cuts names into tokens. Neighbours often start alike, so it goes on from the last name's first tokens.
pub(super) struct Cutter<'a> {
    dictionary: &'a Dictionary<'a>,
    padded: Padded,
    name: &'a [u8],
    tokens: Vec<u16>,
    /// Where in `name` each of `tokens` ends.
    ends: Vec<usize>,
}

/// How many whole words two names start with alike, in bytes.
fn shared_start(a: &[u8], b: &[u8]) -> usize {
    a.as_chunks::<WORD>().0.iter().zip(b.as_chunks::<WORD>().0).take_while(|(a, b)| a == b).count() * WORD
}

impl<'a> Cutter<'a> {
    pub fn new(dictionary: &'a Dictionary<'a>) -> Self {
        Self { dictionary, padded: Padded::default(), name: &[], tokens: Vec::new(), ends: Vec::new() }
    }

    pub fn cut(&mut self, name: &'a [u8]) -> &[u16] {
        let name = self.padded.set(name);
        let shared = shared_start(name, self.name);
        // The last token within the shared part may be longer in this name.
        let kept = self.ends.iter().take_while(|&&end| end <= shared).count().saturating_sub(1);
        self.tokens.truncate(kept);
        self.ends.truncate(kept);
        self.name = name;
        let mut at = self.ends.last().copied().unwrap_or(0);
        while at <= name.len() {
            let (token, length) = self.dictionary.longest(self.padded.window(at));
            at += length;
            self.tokens.push(token);
            self.ends.push(at);
        }
        &self.tokens
    }
}
