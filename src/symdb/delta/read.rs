//! The tables of a delta. The keyframe is read in place. Of the delta, what every lookup needs is
//! unpacked when it is opened, and each other section when it is first asked for.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::columns::Limit;
use super::files::Files;
use super::lists::{self, List};
use super::names::Strings;
use super::pieces::{Moves, Piece, Pieces};
use super::scopes::{self, OwnScope};
use super::{ALIASES, EXPORTS, FILES, FUNCTIONS, LINE_SHIFTS, NAMES, ORIGINS, PIECES, PROGRAMS, SCOPES, UNWIND};
use crate::model::address::Rva;
use crate::model::limits;
use crate::symdb::complete::Complete;
use crate::symdb::container::{Bytes, Directory, Tag};
use crate::symdb::error::Inconsistent;
use crate::symdb::series::Row;
use crate::symdb::tables::{Rows, StoredFunction, StoredOrigin, StoredScope, Tables, UNWIND_NESTING, last_covering};
use crate::symdb::{StoredName, exports};

/// Holds `None` if the section is damaged.
type Unpacked<T> = OnceLock<Option<T>>;

pub(in crate::symdb) struct Delta {
    pub file: Bytes,
    directory: Directory,
    keyframe: Arc<Complete>,
    files: Files,
    line_shifts: Vec<u32>,
    origins: Vec<StoredOrigin>,
    scopes: Vec<OwnScope>,
    pieces: Pieces,
    moves: OnceLock<Moves>,
    names: Unpacked<Strings>,
    programs: Unpacked<Strings>,
    functions: Unpacked<Vec<Row>>,
    /// The place in `functions` of each first scope.
    function_numbers: OnceLock<FxHashMap<u32, usize>>,
    aliases: Unpacked<Vec<Row>>,
    unwind: Unpacked<Vec<Row>>,
}

fn rows_of(list: Option<&[Row]>) -> Rows<'_> {
    match list {
        Some(rows) => Box::new(rows.iter().copied().map(Some)),
        None => Box::new(std::iter::once(None)),
    }
}

impl Delta {
    /// `None` means damage.
    pub fn new(file: Bytes, directory: Directory, keyframe: Arc<Complete>) -> Option<Self> {
        Some(Self {
            files: Files::read(&file[directory.range(&FILES)], &keyframe)?,
            line_shifts: scopes::read_line_shifts(&file[directory.range(&LINE_SHIFTS)], &keyframe)?,
            origins: scopes::read_origins(&file[directory.range(&ORIGINS)], &keyframe)?,
            scopes: scopes::read_scopes(&file[directory.range(&SCOPES)], &keyframe)?,
            pieces: Pieces::read(&file[directory.range(&PIECES)], &keyframe)?,
            moves: OnceLock::new(),
            names: OnceLock::new(),
            programs: OnceLock::new(),
            functions: OnceLock::new(),
            function_numbers: OnceLock::new(),
            aliases: OnceLock::new(),
            unwind: OnceLock::new(),
            file,
            directory,
            keyframe,
        })
    }

    /// Counts the functions, aliases and unwind ranges as if they had been asked for.
    pub fn bytes_in_memory(&self) -> usize {
        let files = self.file.len() + self.keyframe.file.len();
        let tables =
            size_of_val(&self.line_shifts[..]) + size_of_val(&self.origins[..]) + size_of_val(&self.scopes[..]);
        let paths = self.files.paths.bytes_in_memory() + self.files.checksums.bytes_in_memory();
        let lists = self.keyframe.listed_row_count() * size_of::<Row>();
        files + tables + paths + lists + self.pieces.bytes_in_memory()
    }

    fn section(&self, tag: &Tag) -> &[u8] {
        &self.file[self.directory.range(tag)]
    }

    fn moves(&self) -> &Moves {
        self.moves.get_or_init(|| self.pieces.moves())
    }

    fn function_list(&self) -> Option<&[Row]> {
        let read = || {
            List::functions(&self.keyframe, self.moves())?.read(self.section(&FUNCTIONS), Limit::beside(&self.keyframe))
        };
        self.functions.get_or_init(read).as_deref()
    }

    fn alias_list(&self) -> Option<&[Row]> {
        let read =
            || List::aliases(&self.keyframe, self.moves())?.read(self.section(&ALIASES), Limit::beside(&self.keyframe));
        self.aliases.get_or_init(read).as_deref()
    }

    fn unwind_list(&self) -> Option<&[Row]> {
        let read =
            || List::unwind(&self.keyframe, self.moves())?.read(self.section(&UNWIND), Limit::beside(&self.keyframe));
        self.unwind.get_or_init(read).as_deref()
    }

    /// The first scope of the function that a scope lies in.
    fn first_scope_of(&self, mut scope: u32) -> Option<u32> {
        for _ in 0..=limits::INLINE_DEPTH {
            let Some(index) = scope.checked_sub(self.keyframe.scope_count()) else {
                return self.keyframe.first_scope_of(scope);
            };
            let own = self.scopes.get(index as usize)?;
            match own.caller() {
                Some(caller) => scope = caller,
                None => return Some(own.link),
            }
        }
        None
    }
}

impl Tables for Delta {
    #[inline]
    fn complete_file(&self) -> &[u8] {
        &self.keyframe.file
    }

    #[inline]
    fn code_at(&self, file: &[u8], rva: u32) -> Option<[u32; 2]> {
        match self.pieces.at(rva) {
            Piece::Own { scope, code } => Some([scope, code]),
            Piece::Copy { shift } => self.keyframe.code_at(file, rva.wrapping_sub(shift)),
        }
    }

    #[inline]
    fn scope(&self, file: &[u8], number: u32) -> Option<StoredScope> {
        let Some(index) = number.checked_sub(self.keyframe.scope_count()) else {
            return self.keyframe.scope(file, number);
        };
        let own = self.scopes.get(index as usize)?;
        Some(StoredScope { origin: own.origin, caller: own.caller(), call_code: own.call_code })
    }

    #[inline]
    fn origin(&self, file: &[u8], number: u32) -> Option<StoredOrigin> {
        let Some(&shift) = self.line_shifts.get(number as usize) else {
            return self.origins.get(number as usize - self.line_shifts.len()).copied();
        };
        let StoredOrigin { name, file: source, first_line } = self.keyframe.origin(file, number)?;
        Some(StoredOrigin { name, file: self.files.number_for(source)?, first_line: first_line.wrapping_add(shift) })
    }

    #[inline]
    fn append_name(&self, file: &[u8], start: u32, out: &mut Vec<u8>) -> Option<()> {
        let Some(index) = start.checked_sub(super::FIRST_OWN_NAME) else {
            return self.keyframe.append_name(file, start, out);
        };
        let names = self.names.get_or_init(|| Strings::read_names(self.section(&NAMES), &self.keyframe)).as_ref()?;
        out.extend_from_slice(names.get(index).filter(|name| name.len() <= limits::NAME_BYTES)?);
        Some(())
    }

    #[inline]
    fn append_path(&self, _: &[u8], number: u32, out: &mut Vec<u8>) -> Option<()> {
        out.extend_from_slice(self.files.paths.get(number.checked_sub(1)?)?);
        Some(())
    }

    fn rows(&self) -> Rows<'_> {
        self.pieces.rows(&self.keyframe)
    }

    fn origin_count(&self) -> usize {
        self.line_shifts.len() + self.origins.len()
    }

    fn file_count(&self) -> u32 {
        self.files.paths.count()
    }

    fn checksum(&self, number: u32) -> Option<&[u8]> {
        self.files.checksums.get(number.checked_sub(1)?)
    }

    fn functions(&self) -> Rows<'_> {
        rows_of(self.function_list())
    }

    fn function_of(&self, scope: u32) -> Option<StoredFunction> {
        let functions = self.function_list()?;
        let numbers = self.function_numbers.get_or_init(|| functions.iter().map(|row| row[1]).zip(0..).collect());
        let number = *numbers.get(&self.first_scope_of(scope)?)?;
        let [entry, _, end_known] = functions[number];
        Some(StoredFunction { number, entry: Rva(entry), end_known: end_known != 0 })
    }

    fn aliases(&self) -> Rows<'_> {
        rows_of(self.alias_list())
    }

    fn aliases_at(&self, entry: u32) -> Option<Vec<StoredName>> {
        let aliases = self.alias_list()?;
        let rows = aliases[aliases.partition_point(|row| row[0] < entry)..].iter().take_while(|row| row[0] == entry);
        Some(rows.map(|&[_, start, decorated]| StoredName::new(start, decorated)).collect())
    }

    fn exports(&self) -> Result<Option<Vec<exports::Row>>, Inconsistent> {
        let section = self.section(&EXPORTS);
        if section.is_empty() {
            return Ok(None);
        }
        let list = List::exports(&self.keyframe, self.moves())
            .and_then(|list| list.read(section, Limit::beside(&self.keyframe)));
        Ok(Some(lists::from_export_list(&list.ok_or(Inconsistent)?)))
    }

    fn unwind_rows(&self) -> Rows<'_> {
        rows_of(self.unwind_list())
    }

    fn unwind_row_at(&self, rva: u32) -> Option<Row> {
        let rows = self.unwind_list()?;
        let last = rows.partition_point(|row| row[0] <= rva).checked_sub(1)?;
        last_covering(rows[last.saturating_sub(UNWIND_NESTING)..=last].iter().copied(), rva)
    }

    fn program(&self, number: u32) -> Option<&[u8]> {
        let Some(index) = number.checked_sub(self.keyframe.program_count()) else {
            return self.keyframe.program(number);
        };
        self.programs
            .get_or_init(|| Strings::read_programs(self.section(&PROGRAMS), &self.keyframe))
            .as_ref()?
            .get(index)
    }
}
