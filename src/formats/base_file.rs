//! The file that link.exe reads with `/BASE:@file,key`: lines of `key address [size] ; comment`.
//!
//! Lines are kept as bytes, so whatever postlink does not change is written back as it was.

use std::io::Read;

use crate::model::address::{ADDRESS_SPACE_64, ALLOCATION_GRANULARITY, Va, hex_digits};
use crate::model::error::{Cause, ErrorKind, Result};
use crate::model::identity::Machine;
use crate::model::limits;

/// How many brackets with a machine type a comment is tried at. Each try reads the rest of the line.
const MOST_READINGS: usize = 8;

#[derive(Debug, thiserror::Error)]
enum BaseFileError {
    #[error("it has more than the limit of {} lines; is it a base file?", limits::BASE_FILE_LINES)]
    TooManyLines,
    #[error("{0}")]
    Undecodable(std::io::Error),
    #[error("line {line}: {cause}")]
    OnLine { line: usize, cause: LineError },
}

#[derive(Debug, thiserror::Error)]
enum LineError {
    #[error("expected `key address size`; start a comment with `;`")]
    WrongFieldCount,
    #[error("{word:?} is not an address or size; write it as 0x60000000, or start a comment with `;`")]
    NotANumber { word: String },
    #[error("the key {key:?} is not made of letters and digits")]
    InvalidKey { key: String },
    #[error("{address} is not a non-zero multiple of 0x10000; hexadecimal needs its 0x")]
    UnusableBase { address: String },
    #[error("the key {key} is already on line {first_line}; delete one of the two")]
    DuplicateKey { key: String, first_line: usize },
}

impl Cause for BaseFileError {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::TooManyLines) { ErrorKind::TooLarge } else { ErrorKind::Invalid }
    }
}

/// An address space: the modules that can meet in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Space {
    pub machine: Machine,
    pub debug: bool,
}

/// The DLL that an entry is for, from a comment such as `; my-lib.dll (x64, debug, in bin/x64)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub name: String,
    pub space: Space,
    pub folder: String,
}

/// A line that gives a key its base.
#[derive(Clone, Debug)]
pub(crate) struct BaseEntry {
    /// Counted from 1.
    pub line: usize,
    pub key: String,
    pub base: Va,
    pub size: Option<u64>,
    pub comment: String,
    pub owner: Option<Owner>,
    /// Written or marked by hand, and so never moved.
    pub pinned: bool,
}

/// The room that an entry reserves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub name: String,
    pub base: Va,
    pub size: Option<u64>,
}

/// What the base file has to say about one module.
#[derive(Clone, Default)]
pub(crate) struct Reserved {
    pub own: Option<Slot>,
    /// The slots of the DLLs that it can meet, if it is the only module at hand.
    pub others: Vec<Slot>,
}

#[derive(Clone, Default)]
pub(crate) struct BaseFile {
    lines: Vec<Vec<u8>>,
    crlf: bool,
    pub entries: Vec<BaseEntry>,
}

const HEADING: [&str; 3] = [
    "; Base addresses for link.exe's /BASE:@file,key, kept by postlink. Commit this file.",
    "; Each line is: key, address, size. Put the word \"pinned\" at the end of a line to fix its place.",
    "",
];

/// Decimal, or C's hexadecimal and octal.
fn number(word: &str) -> Result<u64, LineError> {
    let value = match word.as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] => hex_digits(digits),
        [b'0', _, ..] => u64::from_str_radix(word, 8).ok(),
        _ => word.parse().ok(),
    };
    value.filter(|&value| value < ADDRESS_SPACE_64).ok_or_else(|| LineError::NotANumber { word: word.to_owned() })
}

/// A comment as postlink writes it: `name (machine[, debug][, in folder])`.
struct OwnerComment<'a> {
    owner: Owner,
    /// What someone has added after the bracket.
    remark: &'a str,
}

/// A name can hold brackets too, as in `codec (x86).dll`. Each is tried, and the first that
/// follows a whole file name wins.
fn owner_comment(comment: &str) -> Option<OwnerComment<'_>> {
    let brackets = || comment.match_indices(" (").map(|(name_end, _)| name_end);
    let with_machine = || brackets().filter_map(|name_end| Some((name_end, machine_after(&comment[name_end..])?)));
    let readings = || {
        with_machine()
            .take(MOST_READINGS)
            .filter_map(|(name_end, machine)| owner_comment_at(comment, name_end, machine))
    };
    readings().find(|reading| has_extension(&reading.owner.name)).or_else(|| readings().next())
}

/// The machine type in a text that starts like ` (x86)` or ` (x64, `.
fn machine_after(bracket: &str) -> Option<Machine> {
    let word = &bracket[" (".len()..];
    Machine::named(word[..word.find([',', '(', ')'])?].trim())
}

fn has_extension(name: &str) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return false };
    extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric)
}

/// The comment, read with ` (` at `name_end` as the start of its details.
fn owner_comment_at(comment: &str, name_end: usize, machine: Machine) -> Option<OwnerComment<'_>> {
    let after_bracket = &comment[name_end + " (".len()..];
    let (details, remark) = split_at_closing_bracket(after_bracket)?;
    let (details, folder) = details.split_once(", in ").unwrap_or((details, ""));
    let debug = details.split(',').nth(1).is_some_and(|word| word.trim().eq_ignore_ascii_case("debug"));
    let name = comment[..name_end].trim().to_owned();
    Some(OwnerComment { owner: Owner { name, space: Space { machine, debug }, folder: folder.to_owned() }, remark })
}

/// Splits at the bracket that closes one before `text`. Where a folder's own brackets do not pair
/// up, that is the last one.
fn split_at_closing_bracket(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    for (at, bracket) in text.match_indices(['(', ')']) {
        depth += if bracket == "(" { 1 } else { -1 };
        let rest = &text[at + 1..];
        if depth < 0 && (rest.is_empty() || rest.starts_with([' ', '\t', ','])) {
            return Some((&text[..at], rest));
        }
    }
    text.rsplit_once(')')
}

/// `None` for a line that is empty or only a comment.
fn parse_line(text: &str, line: usize) -> Result<Option<BaseEntry>, LineError> {
    let (fields, comment) = text.split_once(';').unwrap_or((text, ""));
    let (key, address, size) = match fields.split_whitespace().take(4).collect::<Vec<_>>()[..] {
        [] => return Ok(None),
        [key, address] => (key, address, None),
        [key, address, size] => (key, address, Some(size)),
        _ => return Err(LineError::WrongFieldCount),
    };
    let base = Va(number(address)?);
    let size = size.map(number).transpose()?;
    if !key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.')) {
        return Err(LineError::InvalidKey { key: key.to_owned() });
    }
    if !base.is_usable_base() {
        return Err(LineError::UnusableBase { address: address.to_owned() });
    }
    let parsed = owner_comment(comment);
    let pinned = match &parsed {
        Some(OwnerComment { remark, .. }) if size.is_some() => remark.to_lowercase().contains("pinned"),
        // postlink always writes a size and an owner, so this line was written by hand.
        _ => true,
    };
    let owner = parsed.map(|parsed| parsed.owner);
    Ok(Some(BaseEntry { line, key: key.to_owned(), base, size, comment: comment.trim().to_owned(), owner, pinned }))
}

impl BaseFile {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut text = Vec::new();
        let mut decoder =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        decoder.read_to_end(&mut text).map_err(BaseFileError::Undecodable)?;
        let mut file = Self { crlf: text.contains(&b'\r'), ..Self::default() };
        let mut keys = rustc_hash::FxHashMap::default();
        let separator = super::line_end(&text);
        if memchr::memchr_iter(separator, &text).count() > limits::BASE_FILE_LINES {
            return Err(BaseFileError::TooManyLines.into());
        }
        for (line, number) in text.split_inclusive(|&byte| byte == separator).zip(1..) {
            let line = line.strip_suffix(&[separator]).unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let on_this_line = |cause| BaseFileError::OnLine { line: number, cause };
            if let Some(entry) = parse_line(&String::from_utf8_lossy(line), number).map_err(on_this_line)? {
                if let Some(first_line) = keys.insert(entry.key.to_lowercase(), number) {
                    return Err(on_this_line(LineError::DuplicateKey { key: entry.key, first_line }).into());
                }
                file.entries.push(entry);
            }
            file.lines.push(line.to_vec());
        }
        Ok(file)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let end: &[u8] = if self.crlf { b"\r\n" } else { b"\n" };
        self.lines.iter().flat_map(|line| [line, end]).collect::<Vec<_>>().concat()
    }

    fn fields(key: &str, base: Va, size: u64) -> Vec<u8> {
        format!("{key:<24} {:#010x} {size:#010x} ", base.0).into_bytes()
    }

    /// Returns the new entry's index. The owner's name and folder must hold no line break.
    pub fn add(&mut self, key: String, base: Va, size: u64, owner: Owner) -> usize {
        if self.lines.is_empty() {
            self.lines.extend(HEADING.map(|line| line.as_bytes().to_vec()));
        }
        let debug = if owner.space.debug { ", debug" } else { "" };
        let place = if owner.folder.is_empty() { "" } else { ", in " };
        let comment = format!("{} ({}{debug}{place}{})", owner.name, owner.space.machine, owner.folder);
        self.lines.push([&Self::fields(&key, base, size), &b"; "[..], comment.as_bytes()].concat());
        self.entries.push(BaseEntry {
            line: self.lines.len(),
            key,
            base,
            size: Some(size),
            comment,
            owner: Some(owner),
            pinned: false,
        });
        self.entries.len() - 1
    }

    /// Changes an entry's numbers, and keeps its comment.
    pub fn set(&mut self, index: usize, base: Va, size: u64) {
        let entry = &mut self.entries[index];
        (entry.base, entry.size) = (base, Some(size));
        let line = &mut self.lines[entry.line - 1];
        let comment = line.split_off(memchr::memchr(b';', line).unwrap_or(line.len()));
        *line = [Self::fields(&entry.key, base, size), comment].concat();
    }
}

impl BaseEntry {
    pub fn slot(&self) -> Slot {
        Slot {
            name: self.owner.as_ref().map_or(&self.key, |owner| &owner.name).clone(),
            base: self.base,
            size: self.size,
        }
    }
}

impl Slot {
    /// Without a size, only the first 64 KiB are known to be taken.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.base.0..self.base.0 + self.size.unwrap_or(ALLOCATION_GRANULARITY)
    }
}
