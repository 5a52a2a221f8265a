//! Reads the size, names and source file of each function in a database.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::spelling::Spelling;
use crate::model::address::{Rva, Section};
use crate::model::error::Result;
use crate::symdb::{Database, StoredName};

/// The code of one build.
pub(super) struct Code {
    /// Of the executable sections.
    pub size: u64,
    /// In address order.
    pub functions: Vec<Function>,
    /// The files that functions start in, as the compiler spelt them.
    pub paths: Vec<String>,
    pub may_lack_functions: bool,
}

pub(super) struct Function {
    /// Several if the linker folded functions. The file and line are those of the first.
    pub names: Vec<Name>,
    pub size: u32,
    /// An index into [`Code::paths`], and after [`Code::renumber_files`] into the files of both builds.
    pub file: Option<usize>,
    pub line: Option<u32>,
}

pub(super) struct Name {
    /// Empty if the function has none.
    pub text: String,
    /// It is the linker's name, and not that of the debug information.
    pub decorated: bool,
    x86: bool,
    spelling: OnceLock<Box<Spelling>>,
}

impl Name {
    fn read(database: &Database, name: StoredName) -> Result<Self> {
        let text = String::from_utf8(database.name(name)?)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Self { text, decorated: name.decorated, x86: database.meta.x86_names, spelling: OnceLock::new() })
    }

    /// The first call demangles the name.
    pub fn spelling(&self) -> &Spelling {
        self.spelling.get_or_init(|| Box::new(Spelling::new(&self.text, self.decorated, self.x86)))
    }
}

impl Code {
    pub fn renumber_files(&mut self, numbers: &[usize]) {
        for function in &mut self.functions {
            function.file = function.file.map(|file| numbers[file]);
        }
    }
}

/// A function whose text has not been decoded.
struct Measured {
    entry: Rva,
    name: StoredName,
    size: u32,
    file: Option<u32>,
    line: Option<u32>,
}

pub(super) fn read(database: &Database) -> Result<Code> {
    let executable = executable_ranges(&database.meta.sections);
    let measured = measure(database, &executable)?;
    // A Breakpad file lists no sections.
    let size = if executable.is_empty() {
        measured.iter().map(|function| u64::from(function.size)).sum()
    } else {
        executable.iter().map(|range| range.len() as u64).sum()
    };

    let mut functions = Vec::with_capacity(measured.len());
    let mut paths = Vec::new();
    let mut path_indexes = vec![None; database.file_count() as usize + 1];
    for function in measured {
        let mut names = vec![Name::read(database, function.name)?];
        for alias in database.aliases(function.entry)? {
            names.push(Name::read(database, alias)?);
        }
        let mut file = None;
        if let Some(number) = function.file {
            file = path_indexes.get(number as usize).copied().flatten();
            if file.is_none() {
                file = Some(paths.len());
                paths.push(String::from_utf8_lossy(&database.file(number)?.0).into_owned());
                path_indexes[number as usize] = file;
            }
        }
        if file.is_some() || !names[0].text.is_empty() {
            functions.push(Function { names, size: function.size, file, line: function.line });
        }
    }
    join_cold_parts(&mut functions);
    functions.retain(|function| function.size > 0);
    Ok(Code { size, functions, paths, may_lack_functions: database.meta.may_lack_functions })
}

/// Sorted and without overlaps.
fn executable_ranges(sections: &[Section]) -> Vec<Range<u32>> {
    let executable = sections.iter().filter(|section| section.code);
    let mut ranges: Vec<Range<u32>> = executable.map(|section| section.start.0..section.end().0).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    ranges
}

fn bytes_within(span: &Range<u32>, executable: &[Range<u32>]) -> u32 {
    if executable.is_empty() {
        return span.end - span.start;
    }
    let later = &executable[executable.partition_point(|range| range.end <= span.start)..];
    let touched = later.iter().take_while(|range| range.start < span.end);
    touched.map(|range| range.end.min(span.end) - range.start.max(span.start)).sum()
}

/// Inlined calls and separated parts count to the function that they belong to.
fn measure(database: &Database, executable: &[Range<u32>]) -> Result<Vec<Measured>> {
    let mut by_number: Vec<Option<Measured>> = Vec::new();
    database.each_function_part(|part, frame, stored| {
        if by_number.len() <= stored.number {
            by_number.resize_with(stored.number + 1, || None);
        }
        let new = Measured { entry: stored.entry, name: frame.name, size: 0, file: None, line: None };
        let function = by_number[stored.number].get_or_insert(new);
        function.size += bytes_within(&part, executable);
        if frame.file.is_some() && (function.file.is_none() || part.start == function.entry.0) {
            (function.file, function.line) = (frame.file, frame.line);
        }
    })?;
    let mut functions: Vec<Measured> = by_number.into_iter().flatten().collect();
    functions.sort_by_key(|function| function.entry);
    Ok(functions)
}

/// `draw` for `draw.cold` and `draw.cold.1`, as GCC and Clang name the part that seldom runs.
fn owner_of_cold_part(name: &str) -> Option<&str> {
    let (owner, last) = name.rsplit_once('.')?;
    match last {
        "cold" => Some(owner),
        _ if last.bytes().all(|byte| byte.is_ascii_digit()) => owner.strip_suffix(".cold"),
        _ => None,
    }
}

/// Moves the bytes of each cold part to its function. A part that several could own stays apart.
fn join_cold_parts(functions: &mut [Function]) {
    let mut parts: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    for (index, function) in functions.iter().enumerate() {
        if let Some(owner) = owner_of_cold_part(&function.names[0].text) {
            parts.entry(owner).or_default().push(index);
        }
    }
    if parts.is_empty() {
        return;
    }
    // Each owner is listed under no file, and under its own.
    let mut owners: FxHashMap<(&str, Option<usize>), Vec<usize>> = FxHashMap::default();
    for (index, function) in functions.iter().enumerate() {
        for name in function.names.iter().filter(|name| parts.contains_key(&*name.text)) {
            owners.entry((&name.text, None)).or_default().push(index);
            if function.file.is_some() {
                owners.entry((&name.text, function.file)).or_default().push(index);
            }
        }
    }
    let mut moves = Vec::new();
    for (name, parts) in parts {
        for part in parts {
            let candidates = owners.get(&(name, functions[part].file)).or(owners.get(&(name, None)));
            if let Some(&[owner]) = candidates.map(Vec::as_slice) {
                moves.push((part, owner));
            }
        }
    }
    for (part, owner) in moves {
        let size = std::mem::take(&mut functions[part].size);
        functions[owner].size += size;
    }
}
