//! A Linux process's mappings, from /proc/PID/maps or gdb's `info proc mappings`, and the
//! arithmetic that turns them into load addresses.

use std::ops::Range;

use crate::formats::elf::Segment;
use crate::model::address::{Va, parse_hex};
use crate::model::error::{Cause, ErrorKind, Result};

#[derive(Debug, thiserror::Error)]
#[error("not a list of mappings; save /proc/PID/maps, or the output of gdb's `info proc mappings`")]
struct NoMappings;

impl Cause for NoMappings {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub range: Range<u64>,
    /// Where in the file it starts.
    pub offset: u64,
    /// gdb before version 12 does not say.
    pub executable: Option<bool>,
}

/// Consecutive mappings of one file: one loaded module, or a data file.
#[derive(Clone, Debug)]
pub(crate) struct MappedFile {
    pub path: String,
    /// The file was removed or replaced after it was mapped.
    pub deleted: bool,
    pub mappings: Vec<Mapping>,
}

/// One line of the list.
struct Row<'a> {
    mapping: Mapping,
    /// A path, a name such as `[stack]`, or nothing.
    name: &'a str,
}

fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    *rest = after.trim_start();
    word
}

/// `None` if the word is not permissions such as `r-xp`.
fn is_executable(permissions: &str) -> Option<bool> {
    let is_valid =
        permissions.len() == 4 && permissions.bytes().all(|byte| b"rwxps-".contains(&byte.to_ascii_lowercase()));
    is_valid.then(|| permissions.contains(['x', 'X']))
}

/// `start-end permissions offset device inode name`
fn kernel_row(mut line: &str) -> Option<Row<'_>> {
    let (start, end) = take_word(&mut line).split_once('-')?;
    let range = parse_hex(start)?..parse_hex(end)?;
    let executable = is_executable(take_word(&mut line))?;
    let offset = parse_hex(take_word(&mut line))?;
    let _device = take_word(&mut line);
    let _inode = take_word(&mut line);
    Some(Row { mapping: Mapping { range, offset, executable: Some(executable) }, name: line })
}

/// `start end size offset [permissions] name`
fn gdb_row(mut line: &str) -> Option<Row<'_>> {
    let start = parse_hex(take_word(&mut line))?;
    let end = parse_hex(take_word(&mut line))?;
    let _size = parse_hex(take_word(&mut line))?;
    let offset = parse_hex(take_word(&mut line))?;
    let after_offset = line;
    let executable = is_executable(take_word(&mut line));
    let name = if executable.is_some() { line } else { after_offset };
    Some(Row { mapping: Mapping { range: start..end, offset, executable }, name })
}

fn row(line: &str) -> Option<Row<'_>> {
    let line = line.trim();
    kernel_row(line).or_else(|| gdb_row(line)).filter(|row| !row.mapping.range.is_empty())
}

/// Lines that are no mapping, such as headings and prompts, are passed over.
pub(crate) fn read(text: &str) -> Result<Vec<MappedFile>> {
    let mut rows = text.split(['\n', '\r']).filter_map(row).peekable();
    if rows.peek().is_none() {
        return Err(NoMappings.into());
    }
    let mut files: Vec<MappedFile> = Vec::new();
    for Row { mapping, name } in rows.filter(|row| row.name.starts_with('/')) {
        let (path, deleted) = match name.strip_suffix(" (deleted)") {
            Some(path) => (path, true),
            None => (name, false),
        };
        match files.last_mut() {
            Some(last) if last.path == path && !last.starts_again_with(&mapping) => last.mappings.push(mapping),
            _ => files.push(MappedFile { path: path.to_owned(), deleted, mappings: vec![mapping] }),
        }
    }
    Ok(files)
}

impl MappedFile {
    /// A second copy of a library, as from dlmopen, can lie right behind the first.
    fn starts_again_with(&self, next: &Mapping) -> bool {
        next.offset == 0 && self.mappings.last().is_some_and(|last| last.offset > 0)
    }

    pub fn contains(&self, address: Va) -> bool {
        self.mappings.iter().any(|mapping| mapping.range.contains(&address.0))
    }

    pub fn may_hold_code(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.executable != Some(false))
    }

    /// Where the module's first page is, or `None` if these are not the mappings of such a file.
    ///
    /// A segment's place in the file and in memory differ by a constant, which the executable
    /// mapping reveals. Without permissions or without `segments`, which a separate debug file
    /// lacks, the first mapping serves.
    pub fn load_address(&self, segments: &[Segment]) -> Option<Va> {
        const LARGEST_PAGE: u64 = 0x10000;
        let code = self.mappings.iter().find(|mapping| mapping.executable == Some(true));
        let Some(mapping) = code.filter(|_| !segments.is_empty()) else {
            return self.mappings.first().filter(|first| first.offset == 0).map(|first| Va(first.range.start));
        };
        let end = mapping.offset.checked_add(mapping.range.end - mapping.range.start)?;
        let covers = |segment: &&Segment| segment.code && mapping.offset < segment.file.end && segment.file.start < end;
        let segment =
            segments.iter().find(covers).filter(|segment| end < segment.file.end.saturating_add(LARGEST_PAGE))?;
        let file_start = mapping.range.start.wrapping_sub(mapping.offset);
        Some(Va(file_start.wrapping_add(segment.file.start).wrapping_sub(segment.start.0.into())))
    }
}
