//! Looks addresses up in a database. Every index is checked: damage is an error, never an answer.

use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::OnceLock;

use super::container::Directory;
use super::error::{Damage, Inconsistent};
use super::series::{Functions, Lines, Series, Unwinding};
use super::table::Table;
use super::text::Text;
use super::{Meta, exports, line_code};
use crate::files::{self, Mapped};
use crate::model::address::Rva;
use crate::model::error::{Error, InFile, Result};
use crate::model::exports::Export;
use crate::model::identity::Platform;
use crate::model::{limits, names};

enum Bytes {
    Mapped(Mapped),
    Owned(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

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
    file: Bytes,
    pub(crate) meta: Meta,
    rows: Series<Lines>,
    /// Origin, distance back to the caller's scope, line code of the call.
    scopes: Table<3>,
    /// Name, decorated, file, first line.
    origins: Table<4>,
    functions: Series<Functions>,
    /// Address, name, decorated.
    aliases: Table<3>,
    /// Name, start and length of the checksum.
    files: Table<3>,
    checksums: Range<usize>,
    text: Text,
    exports: Range<usize>,
    unwind: Series<Unwinding>,
    program_ends: Table<1>,
    packed_programs: Range<usize>,
    /// Inflated for the first stack walk.
    programs: OnceLock<Option<Vec<u8>>>,
    /// In the order of their entries. Listed when the first unnamed function is described.
    named_functions: OnceLock<Option<Vec<NamedEntry>>>,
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
    start: u32,
    pub decorated: bool,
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredFunction {
    pub number: usize,
    pub entry: Rva,
    pub end_known: bool,
}

#[cold]
fn inconsistent() -> Error {
    Inconsistent.into()
}

fn meta_of(file: &[u8], directory: &Directory) -> Result<Meta> {
    Meta::from_json(&file[directory.range(b"META")]).map_err(|error| {
        if error.is_data() {
            super::error::DatabaseError::LaterValue(error).into()
        } else {
            Damage::MalformedMeta(error).into()
        }
    })
}

impl Database {
    /// Maps the file into memory and verifies its checksums.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::new(Bytes::Mapped(files::map(path, limits::DEBUG_FILE_BYTES)?)).in_file(path)
    }

    /// Replaces the contents of `frames` by those at `rva`, a distance from the module's start.
    #[inline]
    pub fn lookup(&self, rva: u32, frames: &mut Frames) -> Result<(), Error> {
        let file = &*self.file;
        let Frames { text, frames } = frames;
        text.clear();
        frames.clear();
        let found = self.walk(rva, |frame| {
            self.text.append(file, frame.name.start, text)?;
            let start = text.len();
            if let Some(number) = frame.file {
                self.text.append(file, self.files.get(file, number as usize - 1)?[0], text)?;
            }
            frames.push(DecodedFrame {
                path: start..text.len(),
                has_path: frame.file.is_some(),
                decorated: frame.name.decorated,
                line: frame.line,
            });
            Some(())
        });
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

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::new(Bytes::Owned(bytes))
    }

    /// The same symbols, as those of another build.
    pub(crate) fn with_meta(&self, meta: &Meta) -> Result<Self> {
        let directory = Directory::read(&self.file)?;
        let mut sections = Vec::new();
        for tag in directory.tags() {
            let bytes = match &tag {
                b"META" => serde_json::to_vec(meta).map_err(super::error::DatabaseError::UnwritableMeta)?,
                _ => self.file[directory.range(&tag)].to_vec(),
            };
            sections.push((tag, bytes));
        }
        Self::from_bytes(super::container::join(&sections))
    }

    /// Reads only which build this is.
    pub(crate) fn peek(path: &Path) -> Result<Meta> {
        let file = files::map(path, limits::DEBUG_FILE_BYTES)?;
        let directory = Directory::read(&file).in_file(path)?;
        directory.verify(&file, Some(b"META")).and_then(|()| meta_of(&file, &directory)).in_file(path)
    }

    /// The same from the first bytes of a file of this length. `None` if they do not tell, or are damaged.
    pub(crate) fn peek_at_start(start: &[u8], length: u64) -> Option<Meta> {
        let directory = Directory::at_start(start, length.try_into().ok()?).ok()?;
        let mut sections = directory.tags().filter(|tag| tag == b"META");
        if sections.nth(1).is_some() || directory.range(b"META").end > start.len() {
            return None;
        }
        directory.verify(start, Some(b"META")).and_then(|()| meta_of(start, &directory)).ok()
    }

    fn new(file: Bytes) -> Result<Self> {
        let directory = Directory::read(&file)?;
        directory.verify(&file, None)?;
        let meta = meta_of(&file, &directory)?;
        let tables = || {
            Some(Self {
                meta,
                rows: Series::new(&file, directory.range(b"ROWS"))?,
                scopes: Table::new(&file, directory.range(b"SCOP"))?,
                origins: Table::new(&file, directory.range(b"ORIG"))?,
                functions: Series::new(&file, directory.range(b"FUNC"))?,
                aliases: Table::new(&file, directory.range(b"ALIA"))?,
                files: Table::new(&file, directory.range(b"FILE"))?,
                checksums: directory.range(b"SUMS"),
                text: Text::new(&file, directory.range(b"TEXT"))?,
                exports: directory.range(b"EXPT"),
                unwind: Series::new(&file, directory.range(b"UNWR"))?,
                program_ends: Table::new(&file, directory.range(b"UNWE"))?,
                packed_programs: directory.range(b"UNWP"),
                programs: OnceLock::new(),
                named_functions: OnceLock::new(),
                file,
            })
        };
        tables().ok_or_else(inconsistent)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.file
    }

    /// The part of the file that serves stack walks.
    pub(crate) fn unwind_bytes(&self) -> usize {
        let sizes = |directory: Directory| [b"UNWR", b"UNWE", b"UNWP"].map(|tag| directory.range(tag).len());
        Directory::read(&self.file).map_or(0, |directory| sizes(directory).iter().sum())
    }

    /// Visits the frames at `rva`, innermost first. `None` means damage, here and from `visit`.
    #[inline]
    fn walk(&self, rva: u32, visit: impl FnMut(RawFrame) -> Option<()>) -> Option<()> {
        match self.rows.find(&self.file, rva).ok()? {
            Some((_, row)) => self.walk_from(row, visit),
            None => Some(()),
        }
    }

    #[inline]
    fn walk_from(
        &self,
        [_, mut scope, mut code]: [u32; 3],
        mut visit: impl FnMut(RawFrame) -> Option<()>,
    ) -> Option<()> {
        let file = &*self.file;
        if code == line_code::GAP {
            return Some(());
        }
        for _ in 0..=limits::INLINE_DEPTH {
            let [origin, to_caller, call_code] = self.scopes.get(file, scope as usize)?;
            let [start, decorated, source, first_line] = self.origins.get(file, origin as usize)?;
            visit(RawFrame {
                scope,
                origin,
                name: StoredName { start, decorated: decorated != 0 },
                file: (source != 0).then_some(source),
                line: code.checked_sub(line_code::FIRST).map(|offset| first_line.wrapping_add(offset)),
                hidden: code == line_code::HIDDEN,
                is_inlined: to_caller != 0,
            })?;
            if to_caller == 0 {
                return Some(());
            }
            (scope, code) = (scope.checked_sub(to_caller)?, call_code);
        }
        None
    }

    /// Replaces the contents of `frames` by those at `rva`, innermost first.
    pub(crate) fn raw_frames(&self, rva: Rva, frames: &mut Vec<RawFrame>) -> Result<()> {
        frames.clear();
        let found = self.walk(rva.0, |frame| {
            frames.push(frame);
            Some(())
        });
        found.ok_or_else(inconsistent)
    }

    pub(crate) fn name(&self, name: StoredName) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.text.append(&self.file, name.start, &mut bytes).ok_or_else(inconsistent)?;
        Ok(bytes)
    }

    pub(crate) fn origin_count(&self) -> usize {
        self.origins.len()
    }

    pub(crate) fn file_count(&self) -> u32 {
        self.files.len() as u32
    }

    /// A source file's path and checksum.
    pub(crate) fn file(&self, number: u32) -> Result<(Vec<u8>, &[u8])> {
        let [start, at, length] = self.files.get(&self.file, number as usize - 1).ok_or_else(inconsistent)?;
        let checksum = self.file[self.checksums.clone()].get(at as usize..at as usize + length as usize);
        Ok((self.name(StoredName { start, decorated: false })?, checksum.ok_or_else(inconsistent)?))
    }

    /// The function that a frame lies in.
    pub(crate) fn function(&self, frame: &RawFrame) -> Result<StoredFunction> {
        let (number, [_, entry, end_known]) = self.functions.find(&self.file, frame.scope)?.ok_or_else(inconsistent)?;
        Ok(StoredFunction { number, entry: Rva(entry), end_known: end_known != 0 })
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
        let mut named = Vec::new();
        let mut text = Vec::new();
        for row in self.functions.rows_from(&self.file, 0) {
            let [first_scope, entry, _] = row?;
            let [origin, ..] = self.scopes.get(&self.file, first_scope as usize)?;
            let [start, decorated, ..] = self.origins.get(&self.file, origin as usize)?;
            text.clear();
            self.text.append(&self.file, start, &mut text)?;
            if !text.is_empty() {
                named.push(NamedEntry { entry: Rva(entry), name: StoredName { start, decorated: decorated != 0 } });
            }
        }
        named.sort_by_key(|function| function.entry);
        Some(named)
    }

    /// The other names of the function at `entry`.
    pub(crate) fn aliases(&self, entry: Rva) -> Result<Vec<StoredName>> {
        let after = self.aliases.find(&self.file, entry.0)?.map_or(0, |(index, _)| index + 1);
        let rows =
            (0..after).rev().map_while(|index| self.aliases.get(&self.file, index).filter(|row| row[0] == entry.0));
        let mut names: Vec<_> =
            rows.map(|[_, start, decorated]| StoredName { start, decorated: decorated != 0 }).collect();
        names.reverse();
        Ok(names)
    }

    /// In the order of their ordinals. `None` if the database does not know them: it is of an ELF
    /// file, or was made without the binary or by the first release.
    pub(crate) fn exports(&self) -> Result<Option<Vec<Export>>> {
        if self.meta.identity.platform == Platform::Linux { Ok(None) } else { self.exports_of_any_platform() }
    }

    /// Those of an ELF file have only their names.
    pub(crate) fn exports_of_any_platform(&self) -> Result<Option<Vec<Export>>> {
        if self.exports.is_empty() {
            return Ok(None);
        }
        exports::read(&self.file, self.exports.clone(), &self.text).map(Some).ok_or_else(inconsistent)
    }

    /// Visits all code in address order, cut wherever the frames change.
    pub(crate) fn each_span(&self, mut visit: impl FnMut(Range<u32>, &[RawFrame]) -> Result<()>) -> Result<()> {
        let (mut frames, mut start) = (Vec::new(), 0);
        for row in self.rows.rows_from(&self.file, 0) {
            let row = row.filter(|row| frames.is_empty() || start < row[0]).ok_or_else(inconsistent)?;
            if !frames.is_empty() {
                visit(start..row[0], &frames)?;
            }
            frames.clear();
            let keep = |frame| {
                frames.push(frame);
                Some(())
            };
            self.walk_from(row, keep).ok_or_else(inconsistent)?;
            start = row[0];
        }
        Ok(())
    }

    fn unwind_entry(&self, [start, length, program]: [u32; 3]) -> Option<(Range<u32>, &[u8])> {
        let end_of = |number: u32| Some(self.program_ends.get(&self.file, number as usize)?[0] as usize);
        let bytes = program.checked_sub(1).map_or(Some(0), end_of)?..end_of(program)?;
        let inflate = || miniz_oxide::inflate::decompress_to_vec(&self.file[self.packed_programs.clone()]).ok();
        Some((start..start.checked_add(length)?, self.programs.get_or_init(inflate).as_ref()?.get(bytes)?))
    }

    /// The unwind program that covers `rva`, and all that it covers.
    pub(crate) fn unwind_at(&self, rva: Rva) -> Option<(Range<u32>, &[u8])> {
        // x86 frame data nests, so the entry that starts last may have ended already.
        const NESTING: usize = 32;
        let (last, _) = self.unwind.find(&self.file, rva.0).ok().flatten()?;
        let first = last.saturating_sub(NESTING);
        let rows = self.unwind.rows_from(&self.file, first).take(last + 1 - first).flatten();
        self.unwind_entry(rows.filter(|&[start, length, _]| rva.0.wrapping_sub(start) < length).last()?)
    }

    pub(crate) fn unwind_entries(&self) -> impl Iterator<Item = Result<(Range<u32>, &[u8])>> {
        self.unwind
            .rows_from(&self.file, 0)
            .map(|row| row.and_then(|row| self.unwind_entry(row)).ok_or_else(inconsistent))
    }
}

#[cfg(test)]
mod tests {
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
