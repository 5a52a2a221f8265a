//! Cuts the text into records, one to a line. Addresses and sizes are hexadecimal, other numbers decimal.

use std::borrow::Cow;
use std::ops::Range;

use super::error::BreakpadError;
use crate::formats::saved_text::without_bom;
use crate::model::address::hex_digits;
use crate::model::error::Result;
use crate::model::symbols::{HIDDEN_LINE, NO_LINE};

const NO_BREAK_SPACE: &str = "\u{a0}";
/// The line numbers with which Visual C++ marks code of its own making.
const HIDDEN_LINES: [i64; 2] = [0xf0_0f00, 0xfe_efee];
/// What dump_syms writes for a function that has no name.
const OMITTED_NAMES: [&[u8]; 2] = [b"<name omitted>", b"<unknown>"];

pub(super) enum Record<'a> {
    Module,
    File {
        number: i64,
        path: &'a [u8],
    },
    /// Only the older layout has the `file`.
    InlineOrigin {
        number: i64,
        file: Option<i64>,
        name: &'a [u8],
    },
    Function {
        code: Range<u32>,
        symbol: Symbol<'a>,
    },
    Inline(Inline),
    Line(Line),
    Public {
        address: u32,
        symbol: Symbol<'a>,
    },
    /// `rest` is all that follows the size.
    StackWin {
        kind: u64,
        code: Range<u32>,
        rest: &'a [u8],
    },
    StackCfiInit {
        code: Range<u32>,
    },
    /// A blank line, or a record that we have no use for.
    Other,
}

pub(super) struct Symbol<'a> {
    pub name: &'a [u8],
    /// The `m` flag: other functions have this address too, and the file does not name them.
    pub is_folded: bool,
}

pub(super) struct Inline {
    /// 0 for a call in the function itself.
    pub depth: u32,
    pub call_line: u32,
    /// Only the newer layout has it.
    pub call_file: Option<i64>,
    pub origin: i64,
    pub code: Vec<Range<u32>>,
}

pub(super) struct Line {
    pub code: Range<u32>,
    pub line: u32,
    pub file: i64,
}

/// Undoes what an editor or a shell's redirection may have done: a BOM, UTF-16, no-break spaces.
pub(super) fn plain_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let text = without_bom(bytes);
    if memchr::memmem::find(&text, NO_BREAK_SPACE.as_bytes()).is_some()
        && let Ok(text) = str::from_utf8(&text)
    {
        return Cow::Owned(text.replace(NO_BREAK_SPACE, " ").into_bytes());
    }
    text
}

/// The lines of a text, whether they end in LF, CRLF or CR.
pub(super) fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (line, rest) = text.split_at(memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
        text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
        Some(line)
    })
}

/// Gives `take` every record but the first MODULE.
pub(super) fn each<'a>(text: &'a [u8], mut take: impl FnMut(Record<'a>) -> Result<()>) -> Result<()> {
    let mut has_module = false;
    for (row, line) in lines(text).zip(1..) {
        match parse(row).ok_or(BreakpadError::Malformed { line })? {
            Record::Module if has_module => return Err(BreakpadError::SecondModule { line }.into()),
            Record::Module => has_module = true,
            record => take(record)?,
        }
    }
    Ok(())
}

/// The part of a line that is still to be read.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn word(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
        self.0 = rest;
        (!word.is_empty()).then_some(word)
    }

    /// Steps over `word` if it comes next.
    pub fn skip(&mut self, word: &[u8]) -> bool {
        let mut ahead = *self;
        let is_next = ahead.word() == Some(word);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// A name or a path, which may have spaces in it.
    pub fn rest(self) -> &'a [u8] {
        self.0.trim_ascii()
    }

    fn hex(&mut self) -> Option<u64> {
        hex_digits(self.word()?)
    }

    fn decimal(&mut self) -> Option<i64> {
        str::from_utf8(self.word()?).ok()?.parse().ok()
    }

    fn line_number(&mut self) -> Option<u32> {
        let line = self.decimal()?;
        Some(if HIDDEN_LINES.contains(&line) { HIDDEN_LINE } else { line.try_into().unwrap_or(NO_LINE) })
    }

    /// An address and a size. The range is empty past 4 GiB, where linkers put what they discarded.
    fn code(&mut self) -> Option<Range<u32>> {
        let (start, size) = (self.hex()?, self.hex()?);
        match u32::try_from(start.saturating_add(size)) {
            Ok(end) => Some(start as u32..end),
            Err(_) => Some(0..0),
        }
    }

    /// The size of the parameters, which is dropped, and the name.
    fn symbol(mut self, is_folded: bool) -> Option<Symbol<'a>> {
        self.hex()?;
        let name = if OMITTED_NAMES.contains(&self.rest()) { &[] } else { self.rest() };
        Some(Symbol { name, is_folded })
    }
}

/// `None` for a malformed line.
fn parse(row: &[u8]) -> Option<Record<'_>> {
    let mut fields = Fields(row);
    let Some(keyword) = fields.word() else { return Some(Record::Other) };
    Some(match keyword {
        b"MODULE" => Record::Module,
        b"FILE" => Record::File { number: fields.decimal()?, path: fields.rest() },
        b"INLINE_ORIGIN" => inline_origin(fields)?,
        b"INLINE" => Record::Inline(inline(fields)?),
        b"FUNC" => {
            let is_folded = fields.skip(b"m");
            Record::Function { code: fields.code()?, symbol: fields.symbol(is_folded)? }
        }
        b"PUBLIC" => {
            let is_folded = fields.skip(b"m");
            match u32::try_from(fields.hex()?) {
                Ok(address) => Record::Public { address, symbol: fields.symbol(is_folded)? },
                Err(_) => Record::Other,
            }
        }
        b"STACK" => stack(fields).unwrap_or(Record::Other),
        _ if hex_digits(keyword).is_some() => {
            let mut fields = Fields(row);
            Record::Line(Line { code: fields.code()?, line: fields.line_number()?, file: fields.decimal()? })
        }
        // INFO, and records that the format may gain.
        _ if keyword.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_') => Record::Other,
        _ => return None,
    })
}

/// `number name`, or in the older layout `number file name`. No name starts with a number.
fn inline_origin(mut fields: Fields<'_>) -> Option<Record<'_>> {
    let number = fields.decimal()?;
    let mut after_file = fields;
    let file = after_file.decimal();
    let name = if file.is_some() { after_file.rest() } else { fields.rest() };
    Some(Record::InlineOrigin { number, file, name })
}

/// `depth line file origin` and pairs of address and size. The older layout has no `file`, and so an odd count.
fn inline(mut fields: Fields<'_>) -> Option<Inline> {
    let count = fields.0.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count();
    let depth = fields.decimal()?.try_into().ok()?;
    let call_line = fields.line_number()?;
    let call_file = if count.is_multiple_of(2) { Some(fields.decimal()?) } else { None };
    let origin = fields.decimal()?;
    let mut code = vec![fields.code()?];
    while !fields.rest().is_empty() {
        code.push(fields.code()?);
    }
    Some(Inline { depth, call_line, call_file, origin, code })
}

/// Breakpad itself passes over a STACK record that it cannot read.
fn stack(mut fields: Fields<'_>) -> Option<Record<'_>> {
    if fields.skip(b"WIN") {
        Some(Record::StackWin { kind: fields.hex()?, code: fields.code()?, rest: fields.rest() })
    } else if fields.skip(b"CFI") && fields.skip(b"INIT") {
        Some(Record::StackCfiInit { code: fields.code()? })
    } else {
        None
    }
}
