//! Looks addresses up in a database. Every index is checked: damage is an error, never an answer.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::complete::Complete;
use super::container::{self, Directory};
use super::delta::{self, Delta};
use super::error::{DatabaseError, Inconsistent};
use super::series::Row;
use super::tables::{self, StoredFunction, Tables};
use super::{Meta, exports, line_code};
use crate::model::address::Rva;
use crate::model::error::{Error, Result};
use crate::model::exports::Export;
use crate::model::identity::Platform;
use crate::model::names;

/// The symbols of one build, as `postlink archive` stores them in a `.pldb` file.
///
/// ```no_run
/// let database = postlink::Database::open("alpha.pldb")?;
/// let mut frames = postlink::Frames::default();
/// database.lookup(0x1020, &mut frames)?;
/// for frame in frames.iter() {
///     println!("{} {:?}", String::from_utf8_lossy(frame.function), frame.line);
/// }
/// # Ok::<(), postlink::Error>(())
/// ```
pub struct Database {
    pub(crate) meta: Meta,
    pub(super) body: Body,
    /// In the order of their entries. Listed when the first unnamed function is described.
    named_functions: OnceLock<Option<Vec<NamedEntry>>>,
}

pub(super) enum Body {
    /// Shared with the deltas that it is the keyframe of.
    Complete(Arc<Complete>),
    Delta {
        delta: Box<Delta>,
        keyframe: Arc<Database>,
    },
}

struct NamedEntry {
    entry: Rva,
    name: StoredName,
}

/// The result of a lookup. One value can serve many lookups, and keeps its memory between them.
#[derive(Debug, Default)]
pub struct Frames {
    text: Vec<u8>,
    frames: Vec<DecodedFrame>,
}

/// A frame's function name and then its path follow the last frame's in [`Frames::text`].
#[derive(Debug)]
struct DecodedFrame {
    path: Range<usize>,
    has_path: bool,
    decorated: bool,
    line: Option<u32>,
}

/// A function, or a call inlined into one, and the place in its source.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Frame<'a> {
    /// The name as the linker or the debug information has it, so possibly decorated.
    /// [`Database::demangle`] makes it readable. It is empty if the symbols have no name for the function.
    pub function: &'a [u8],
    /// The path as the compiler wrote it, in whatever encoding that was.
    pub file: Option<&'a [u8]>,
    /// Counted from 1.
    pub line: Option<u32>,
    decorated: bool,
}

impl Frames {
    /// Replaces the contents by the frames at `rva`. `None` means damage.
    #[inline]
    fn fill(&mut self, tables: &impl Tables, rva: u32) -> Option<()> {
        let file = tables.complete_file();
        let Self { text, frames } = self;
        text.clear();
        frames.clear();
        tables::walk(tables, file, tables.code_at(file, rva)?, |frame| {
            tables.append_name(file, frame.name.start, text)?;
            let start = text.len();
            if let Some(number) = frame.file {
                tables.append_path(file, number, text)?;
            }
            frames.push(DecodedFrame {
                path: start..text.len(),
                has_path: frame.file.is_some(),
                decorated: frame.name.decorated,
                line: frame.line,
            });
            Some(())
        })
    }

    /// The innermost inlined function comes first. There is none for an address in no function.
    pub fn iter(&self) -> impl Iterator<Item = Frame<'_>> {
        let mut start = 0;
        self.frames.iter().map(move |frame| {
            let function = &self.text[start..frame.path.start];
            start = frame.path.end;
            let file = frame.has_path.then(|| &self.text[frame.path.clone()]);
            Frame { function, file, line: frame.line, decorated: frame.decorated }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StoredName {
    pub(super) start: u32,
    pub decorated: bool,
}

impl StoredName {
    /// From two cells of a table.
    #[inline]
    pub(super) fn new(start: u32, decorated: u32) -> Self {
        Self { start, decorated: decorated != 0 }
    }
}

/// A frame whose text has not been decoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawFrame {
    pub scope: u32,
    /// Frames with one origin have one name and file.
    pub origin: u32,
    pub name: StoredName,
    /// Counted from 1.
    pub file: Option<u32>,
    pub line: Option<u32>,
    /// The compiler generated this code, and marked it as having no line.
    pub hidden: bool,
    /// It is a call that was inlined into the next frame.
    pub is_inlined: bool,
}

#[cold]
fn inconsistent() -> Error {
    Inconsistent.into()
}

#[inline]
fn frames_at(tables: &impl Tables, rva: Rva, frames: &mut Vec<RawFrame>) -> Option<()> {
    tables::list_frames(tables, tables.code_at(tables.complete_file(), rva.0)?, frames)
}

fn each_span_of(tables: &impl Tables, mut visit: impl FnMut(Range<u32>, &[RawFrame]) -> Result<()>) -> Result<()> {
    let (mut frames, mut start) = (Vec::new(), 0);
    for row in tables.rows() {
        let [address, scope, code] = row.filter(|row| frames.is_empty() || start < row[0]).ok_or_else(inconsistent)?;
        if !frames.is_empty() {
            visit(start..address, &frames)?;
        }
        tables::list_frames(tables, [scope, code], &mut frames).ok_or_else(inconsistent)?;
        start = address;
    }
    Ok(())
}

impl Database {
    pub(super) fn new(meta: Meta, body: Body) -> Self {
        Self { meta, body, named_functions: OnceLock::new() }
    }

    /// For all but lookups, which are compiled once for each kind of database.
    pub(super) fn tables(&self) -> &dyn Tables {
        match &self.body {
            Body::Complete(complete) => &**complete,
            Body::Delta { delta, .. } => &**delta,
        }
    }

    /// Replaces the contents of `frames` by those at `rva`, a distance from the module's start.
    #[inline]
    pub fn lookup(&self, rva: u32, frames: &mut Frames) -> Result<(), Error> {
        let found = match &self.body {
            Body::Complete(complete) => frames.fill(&**complete, rva),
            Body::Delta { delta, .. } => frames.fill(&**delta, rva),
        };
        found.ok_or_else(inconsistent)
    }

    /// The name of a frame's function as the source has it, which is what `postlink resolve` shows.
    ///
    /// `frame` must come from a lookup in this database. Microsoft's, Itanium's and Rust's schemes are
    /// understood, and C names on x86. Any other name is returned as it is. Bytes that are not UTF-8
    /// become U+FFFD.
    ///
    /// ```no_run
    /// let database = postlink::Database::open("alpha.pldb")?;
    /// let mut frames = postlink::Frames::default();
    /// database.lookup(0x1020, &mut frames)?;
    /// for frame in frames.iter() {
    ///     // `?square@@YAHH@Z` is printed as `square(int)`.
    ///     println!("{}", database.demangle(&frame));
    /// }
    /// # Ok::<(), postlink::Error>(())
    /// ```
    pub fn demangle(&self, frame: &Frame<'_>) -> String {
        let name = String::from_utf8_lossy(frame.function);
        if frame.decorated { names::undecorate(&name, self.meta.x86_names).into_owned() } else { name.into_owned() }
    }

    /// The same symbols, as those of another build. The result is complete, even if this is a delta.
    pub(crate) fn with_meta(&self, meta: &Meta) -> Result<Self> {
        let Body::Complete(complete) = &self.body else { return delta::expand(self)?.with_meta(meta) };
        let meta = Meta { keyframe: None, ..meta.clone() };
        let directory = Directory::read(&complete.file)?;
        let mut sections = Vec::new();
        for tag in directory.tags() {
            let bytes = match &tag {
                b"META" => serde_json::to_vec(&meta).map_err(DatabaseError::UnwritableMeta)?,
                _ => complete.file[directory.range(&tag)].to_vec(),
            };
            sections.push((tag, bytes));
        }
        Self::from_bytes(container::join(&sections))
    }

    /// Its own file, which for a delta leaves the keyframe out.
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.body {
            Body::Complete(complete) => &complete.file,
            Body::Delta { delta, .. } => &delta.file,
        }
    }

    /// `None` for a complete database.
    pub(crate) fn keyframe(&self) -> Option<&Self> {
        match &self.body {
            Body::Complete(_) => None,
            Body::Delta { keyframe, .. } => Some(keyframe),
        }
    }

    /// About how many bytes it keeps in memory, with those of its keyframe.
    pub(crate) fn bytes_in_memory(&self) -> usize {
        match &self.body {
            Body::Complete(complete) => complete.file.len(),
            Body::Delta { delta, .. } => delta.bytes_in_memory(),
        }
    }

    /// The part of its own file that serves stack walks.
    pub(crate) fn unwind_bytes(&self) -> usize {
        let tags = [b"UNWR", b"UNWE", b"UNWP", &delta::UNWIND, &delta::PROGRAMS];
        Directory::read(self.bytes()).map_or(0, |directory| tags.iter().map(|tag| directory.range(tag).len()).sum())
    }

    /// Replaces the contents of `frames` by those at `rva`, innermost first.
    pub(crate) fn raw_frames(&self, rva: Rva, frames: &mut Vec<RawFrame>) -> Result<()> {
        let found = match &self.body {
            Body::Complete(complete) => frames_at(&**complete, rva, frames),
            Body::Delta { delta, .. } => frames_at(&**delta, rva, frames),
        };
        found.ok_or_else(inconsistent)
    }

    pub(crate) fn name(&self, name: StoredName) -> Result<Vec<u8>> {
        let (tables, mut bytes) = (self.tables(), Vec::new());
        tables.append_name(tables.complete_file(), name.start, &mut bytes).ok_or_else(inconsistent)?;
        Ok(bytes)
    }

    /// Every frame's origin is below this.
    pub(crate) fn origin_count(&self) -> usize {
        self.tables().origin_count()
    }

    pub(crate) fn file_count(&self) -> u32 {
        self.tables().file_count()
    }

    /// A source file's path and checksum.
    pub(crate) fn file(&self, number: u32) -> Result<(Vec<u8>, &[u8])> {
        let (tables, mut path) = (self.tables(), Vec::new());
        tables.append_path(tables.complete_file(), number, &mut path).ok_or_else(inconsistent)?;
        Ok((path, tables.checksum(number).ok_or_else(inconsistent)?))
    }

    /// The function that a frame lies in.
    pub(crate) fn function(&self, frame: &RawFrame) -> Result<StoredFunction> {
        self.tables().function_of(frame.scope).ok_or_else(inconsistent)
    }

    /// The name of the nearest function that starts before `entry` and has a name.
    pub(crate) fn name_before(&self, entry: Rva) -> Result<Option<StoredName>> {
        let named = self.named_functions.get_or_init(|| self.list_named_functions());
        let named = named.as_ref().ok_or_else(inconsistent)?;
        let before = &named[..named.partition_point(|function| function.entry < entry)];
        Ok(before.last().map(|function| function.name))
    }

    /// `None` means damage.
    fn list_named_functions(&self) -> Option<Vec<NamedEntry>> {
        let (tables, file) = (self.tables(), self.tables().complete_file());
        let mut named = Vec::new();
        let mut text = Vec::new();
        for row in tables.functions() {
            let [entry, first_scope, _] = row?;
            let name = tables.origin(file, tables.scope(file, first_scope)?.origin)?.name;
            text.clear();
            tables.append_name(file, name.start, &mut text)?;
            if !text.is_empty() {
                named.push(NamedEntry { entry: Rva(entry), name });
            }
        }
        named.sort_by_key(|function| function.entry);
        Some(named)
    }

    /// The other names of the function at `entry`.
    pub(crate) fn aliases(&self, entry: Rva) -> Result<Vec<StoredName>> {
        self.tables().aliases_at(entry.0).ok_or_else(inconsistent)
    }

    /// In the order of their ordinals. `None` if the database does not know them: it is of an ELF
    /// file, or was made without the binary or by the first release.
    pub(crate) fn exports(&self) -> Result<Option<Vec<Export>>> {
        if self.meta.identity.platform == Platform::Linux { Ok(None) } else { self.exports_of_any_platform() }
    }

    /// Those of an ELF file have only their names.
    pub(crate) fn exports_of_any_platform(&self) -> Result<Option<Vec<Export>>> {
        let Some(rows) = self.tables().exports()? else { return Ok(None) };
        let name = |start| self.name(StoredName { start, decorated: false });
        rows.into_iter().map(|row| exports::read(row, name)).collect::<Result<_>>().map(Some)
    }

    /// Visits all code in address order, cut wherever the frames change.
    pub(crate) fn each_span(&self, visit: impl FnMut(Range<u32>, &[RawFrame]) -> Result<()>) -> Result<()> {
        match &self.body {
            Body::Complete(complete) => each_span_of(&**complete, visit),
            Body::Delta { delta, .. } => each_span_of(&**delta, visit),
        }
    }

    /// Visits all code in address order, with the function that it lies in. It is cut at least wherever that
    /// changes. The frame is the function's own at the first address. This is much quicker than [`Self::each_span`].
    pub(crate) fn each_function_part(
        &self,
        mut visit: impl FnMut(Range<u32>, &RawFrame, StoredFunction),
    ) -> Result<()> {
        let tables = self.tables();
        let mut by_first_scope = FxHashMap::default();
        for (number, row) in tables.functions().enumerate() {
            let [entry, first_scope, end_known] = row.ok_or_else(inconsistent)?;
            by_first_scope.insert(first_scope, StoredFunction { number, entry: Rva(entry), end_known: end_known != 0 });
        }
        let mut frames = Vec::new();
        let mut first_row: Option<Row> = None;
        for row in tables.rows() {
            let row @ [address, scope, code] = row.ok_or_else(inconsistent)?;
            if let Some([start, first_scope, first_code]) = first_row {
                if scope == first_scope && code != line_code::GAP {
                    continue;
                }
                tables::list_frames(tables, [first_scope, first_code], &mut frames).ok_or_else(inconsistent)?;
                let frame = frames.last().filter(|_| start < address).ok_or_else(inconsistent)?;
                let function =
                    by_first_scope.get(&frame.scope).map_or_else(|| self.function(frame), |&found| Ok(found))?;
                visit(start..address, frame, function);
            }
            first_row = (code != line_code::GAP).then_some(row);
        }
        Ok(())
    }

    fn unwind_entry(&self, [start, length, program]: Row) -> Option<(Range<u32>, &[u8])> {
        Some((start..start.checked_add(length)?, self.tables().program(program)?))
    }

    /// The unwind program that covers `rva`, and all that it covers.
    pub(crate) fn unwind_at(&self, rva: Rva) -> Option<(Range<u32>, &[u8])> {
        self.unwind_entry(self.tables().unwind_row_at(rva.0)?)
    }

    pub(crate) fn unwind_entries(&self) -> impl Iterator<Item = Result<(Range<u32>, &[u8])>> {
        self.tables().unwind_rows().map(|row| row.and_then(|row| self.unwind_entry(row)).ok_or_else(inconsistent))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::error::ErrorKind;
    use crate::model::symbols::{PublicSymbol, Symbols};

    #[test]
    fn only_the_linkers_names_are_demangled() {
        for (symbol, from_linker, x86_names, expected) in [
            ("?square@@YAHH@Z", true, false, "square(int)"),
            ("_onexit", true, true, "onexit"),
            ("_onexit", true, false, "_onexit"),
            ("_onexit", false, true, "_onexit"),
        ] {
            let mut symbols = Symbols::default();
            let bytes = symbol.as_bytes();
            let name = if from_linker { symbols.linker_name(bytes) } else { symbols.plain_name(bytes) };
            symbols.publics.push(PublicSymbol { address: 0x1000, name: name.unwrap(), size: 0 });
            symbols.boundaries.push(0x1010);
            symbols.finish();
            let file = crate::symdb::write(Meta { x86_names, ..Meta::default() }, symbols, None).unwrap();
            let database = Database::from_bytes(file).unwrap();
            let mut frames = Frames::default();
            database.lookup(0x1008, &mut frames).unwrap();
            let names: Vec<String> = frames.iter().map(|frame| database.demangle(&frame)).collect();
            assert_eq!(names, [expected]);
        }
    }

    #[test]
    fn an_error_keeps_its_kind_and_names_the_file() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        let error = Database::open(&path).err().unwrap();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Damaged, Some(&*path)));
    }
}
