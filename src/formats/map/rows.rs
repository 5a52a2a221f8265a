//! The shapes of a map's rows.

use std::ops::Range;

use crate::model::address::{SectionOffset, hex_digits};

/// A row of the section table: the part of a section that came from input sections of one name.
pub(super) struct Group {
    pub place: SectionOffset,
    pub size: u32,
    pub name: String,
    pub code: bool,
    /// Whether a symbol in it has been read.
    pub has_symbol: bool,
}

/// A row of the public or the static symbols.
pub(super) struct SymbolRow<'a> {
    pub place: SectionOffset,
    pub name: &'a [u8],
    /// The `Rva+Base` column.
    pub address: u64,
    /// Has the `f` mark, which lld-link never writes.
    pub function: bool,
    pub object: &'a [u8],
}

/// A [`SymbolRow`] that does not borrow its text, so that one thread can find it for another.
pub(super) struct SymbolColumns {
    place: SectionOffset,
    name: Range<u32>,
    address: u64,
    function: bool,
    object: Range<u32>,
}

impl SymbolColumns {
    /// `0001:00048b20 name 00449b20 f i object`. Both the name and the object can hold spaces.
    #[inline]
    pub fn of(row: &[u8]) -> Option<Self> {
        let row = row.trim_ascii_end();
        let start_of = |rest: &[u8]| (row.len() - rest.len()) as u32;
        let (place, from_name) = place(row.trim_ascii_start())?;
        let mut rest = word(from_name).1;
        while !rest.is_empty() {
            if let Some((address, mut object)) = address_column(rest) {
                let name_end = row[..row.len() - rest.len()].trim_ascii_end().len() as u32;
                let mut function = false;
                while let Some((mark @ (b"f" | b"i"), after)) = word_of_length(object, 1) {
                    function |= mark == b"f";
                    object = after;
                }
                let (name, object) = (start_of(from_name)..name_end, start_of(object)..row.len() as u32);
                return Some(Self { place, name, address, function, object });
            }
            rest = word(rest).1;
        }
        None
    }

    #[inline]
    pub fn in_row<'a>(&self, row: &'a [u8]) -> SymbolRow<'a> {
        let text = |range: &Range<u32>| &row[range.start as usize..range.end as usize];
        let Self { place, address, function, .. } = *self;
        SymbolRow { place, name: text(&self.name), address, function, object: text(&self.object) }
    }
}

/// Groups that take class CODE when they are merged into a code section, but hold no code.
const DATA_GROUPS: [&str; 18] = [
    ".rdata", ".idata", ".edata", ".xdata", ".pdata", ".data", ".bss", ".textbss", ".crt", ".rsrc", ".tls", ".sxdata",
    ".didat", ".gfids", ".giats", ".00cfg", ".rtc", ".xedata",
];

/// Splits off the first word.
pub(super) fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(memchr::memchr2(b' ', b'\t', text).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// Splits off `length` bytes, if a word ends there. This is quicker than looking for the end.
#[inline]
fn word_of_length(text: &[u8], length: usize) -> Option<(&[u8], &[u8])> {
    let (word, rest) = text.split_at_checked(length)?;
    matches!(rest, [] | [b' ' | b'\t', ..]).then(|| (word, rest.trim_ascii_start()))
}

/// A leading address of 32 or 64 bits, and the rest of the row.
#[inline]
fn address_column(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = word_of_length(text, 8).or_else(|| word_of_length(text, 16))?;
    Some((hex_digits(digits)?, rest))
}

/// What follows `heading`, in any letter case, at the start of the row.
pub(super) fn after<'a>(row: &'a [u8], heading: &str) -> Option<&'a [u8]> {
    let (start, rest) = row.split_at_checked(heading.len())?;
    start.eq_ignore_ascii_case(heading.as_bytes()).then(|| rest.trim_ascii_start())
}

pub(super) fn first_number(text: &[u8]) -> Option<u64> {
    hex_digits(word(text).0)
}

/// A leading `0001:00048b20`, and the rest of the row.
#[inline]
pub(super) fn place(row: &[u8]) -> Option<(SectionOffset, &[u8])> {
    let (first, rest) = word_of_length(row, 13)?;
    if first[4] != b':' {
        return None;
    }
    Some((SectionOffset { section: hex_digits(&first[..4])? as u16, offset: hex_digits(&first[5..])? as u32 }, rest))
}

/// Whether the row starts like `0001:0a3c `.
pub(super) fn starts_with_16_bit_address(row: &[u8]) -> bool {
    matches!(row, [_, _, _, _, b':', _, _, _, _, b' ', ..])
}

/// `001840feH .text CODE`
pub(super) fn group(place: SectionOffset, rest: &[u8]) -> Option<Group> {
    let (length, rest) = word(rest);
    let size = hex_digits(length.strip_suffix(b"H").or(length.strip_suffix(b"h"))?)?.try_into().ok()?;
    let (name, class) = rest.split_at(rest.iter().rposition(u8::is_ascii_whitespace)?);
    let name = String::from_utf8_lossy(name.trim_ascii()).into_owned();
    let section_name = name.split('$').next().unwrap_or_default().to_ascii_lowercase();
    let code = class.trim_ascii().eq_ignore_ascii_case(b"CODE") && !DATA_GROUPS.contains(&section_name.as_str());
    Some(Group { place, size, name, code, has_symbol: false })
}

/// The source in `object(source) segment .text`. Either path can hold brackets, as in
/// `Program Files (x86)`, so the source's opening bracket is found by counting from the end.
pub(super) fn source_of_block(heading: &[u8]) -> &[u8] {
    let Some(close) = memchr::memrchr(b')', heading) else { return heading };
    let mut depth = 0;
    let open = heading[..=close].iter().rposition(|&byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    &heading[open.map_or(0, |open| open + 1)..close]
}

/// The `536 0001:0004907d` pairs of a row.
pub(super) fn line_records(mut row: &[u8]) -> impl Iterator<Item = (u32, SectionOffset)> {
    std::iter::from_fn(move || {
        let (number, rest) = word(row);
        let line = std::str::from_utf8(number).ok()?.parse().ok()?;
        let (place, rest) = place(rest)?;
        row = rest;
        Some((line, place))
    })
}

/// Whether only an x86 compiler or linker would write this name: `_f@8` or `@f@8`, with the size
/// of its parameters. Constants and the linker's own marks look like that on every machine.
pub(super) fn has_x86_decoration(name: &[u8]) -> bool {
    match name {
        [b'_' | b'@', .., last] if last.is_ascii_digit() => {
            !name.starts_with(b"__real@")
                && !name[1..].starts_with(b"_xmm@")
                && !name[1..].starts_with(b"_ymm@")
                && !name.starts_with(b"@feat")
                && !name.starts_with(b"@comp")
                && name.iter().rev().take(4).find(|byte| !byte.is_ascii_digit()) == Some(&b'@')
        }
        _ => name == b"___ImageBase",
    }
}

/// The kind of module that has this start-up function.
pub(super) fn extension_for_entry(name: &[u8]) -> Option<&'static str> {
    if name.len() > 32 {
        return None;
    }
    let name = String::from_utf8_lossy(name);
    match name.trim_start_matches('_').split('@').next()? {
        "DllMainCRTStartup" | "DllMain" => Some("dll"),
        "mainCRTStartup" | "wmainCRTStartup" | "WinMainCRTStartup" | "wWinMainCRTStartup" => Some("exe"),
        _ => None,
    }
}
