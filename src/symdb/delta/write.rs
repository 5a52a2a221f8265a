//! Makes a delta from two complete databases.

use serde_json::{Map, Value};

use super::files::{self, Files};
use super::lists::{self, List};
use super::names::{self, NameWriter};
use super::pieces::Pieces;
use super::{ALIASES, EXPORTS, FILES, FUNCTIONS, LINE_SHIFTS, NAMES, ORIGINS, PIECES, PROGRAMS, SCOPES, UNWIND};
use super::{KEYFRAME_HASH, hash_of_keyframe, is_keyframe_path, scopes};
use crate::model::error::Result;
use crate::symdb::complete::{self, Complete};
use crate::symdb::container::{self, DELTA, Directory, Tag};
use crate::symdb::error::{Damage, DatabaseError, Inconsistent};
use crate::symdb::exports::NO_TEXT;
use crate::symdb::read::Body;
use crate::symdb::salt::SALT;
use crate::symdb::series::Row;
use crate::symdb::tables::{Rows, Tables};
use crate::symdb::{Database, line_code};

pub(super) const KEYFRAME_FIELD: &str = "keyframe";

/// All fields of `META`, even those that this version does not know.
pub(super) fn meta_fields(database: &Database) -> Result<Map<String, Value>> {
    let json = &database.bytes()[Directory::read(database.bytes())?.range(b"META")];
    Ok(serde_json::from_slice(json).map_err(Damage::MalformedMeta)?)
}

/// The rows, with the delta's numbers in one column.
fn renumbered(rows: Rows<'_>, column: usize, mut number: impl FnMut(u32) -> Option<u32>) -> Option<Vec<Row>> {
    let renumber = |row: Option<Row>| {
        let mut row = row?;
        row[column] = number(row[column])?;
        Some(row)
    };
    rows.map(renumber).collect()
}

fn find_pieces(build: &Complete, keyframe: &Complete, scopes: &[u32]) -> Option<Pieces> {
    let mut ours = Vec::new();
    for row in build.rows() {
        let [address, scope, code] = row?;
        ours.push([address, if code == line_code::GAP { 0 } else { *scopes.get(scope as usize)? }, code]);
    }
    Pieces::find(&ours, &keyframe.rows().collect::<Option<Vec<_>>>()?)
}

/// `None` means damage, in either database.
fn symbol_sections(build: &Complete, keyframe: &Complete) -> Option<Vec<(Tag, Vec<u8>)>> {
    let files = files::pack(build, keyframe)?;
    let mut names = NameWriter::new(build, keyframe)?;
    let origins = scopes::pack_origins(build, keyframe, &Files::read(&files, keyframe)?, &mut names)?;
    let (scope_numbers, scopes) = scopes::pack_scopes(build, keyframe, &origins.numbers)?;
    let (program_numbers, programs) = names::pack_programs(build, keyframe)?;
    let pieces = find_pieces(build, keyframe, &scope_numbers)?;
    let moves = pieces.moves();
    let functions = renumbered(build.functions(), 1, |scope| scope_numbers.get(scope as usize).copied())?;
    let aliases = renumbered(build.aliases(), 1, |start| names.number(start))?;
    let unwind = renumbered(build.unwind_rows(), 2, |program| program_numbers.get(program as usize).copied())?;
    let mut sections = vec![
        (FILES, files),
        (LINE_SHIFTS, origins.line_shifts),
        (ORIGINS, origins.own),
        (SCOPES, scopes),
        (PIECES, pieces.pack(keyframe)),
        (FUNCTIONS, List::functions(keyframe, &moves)?.pack(&functions)),
        (ALIASES, List::aliases(keyframe, &moves)?.pack(&aliases)),
        (UNWIND, List::unwind(keyframe, &moves)?.pack(&unwind)),
        (PROGRAMS, programs),
    ];
    if let Some(mut exports) = build.exports().ok()? {
        for [_, name, _, forwarder] in &mut exports {
            for cell in [name, forwarder].into_iter().filter(|cell| **cell != NO_TEXT) {
                *cell = names.number(*cell - 1)? + 1;
            }
        }
        sections.push((EXPORTS, List::exports(keyframe, &moves)?.pack(&lists::to_export_list(&exports))));
    }
    sections.push((NAMES, names.pack()));
    Some(sections)
}

impl Database {
    /// The file of a delta that answers as this database. Both databases must be complete.
    ///
    /// Check it with [`Database::answers_as`] before this one is removed.
    pub(crate) fn delta_against(&self, keyframe: &Self, keyframe_path: &str) -> Result<Vec<u8>> {
        let (Body::Complete(build), Body::Complete(keyframe)) = (&self.body, &keyframe.body) else {
            return Err(DatabaseError::NotComplete.into());
        };
        if !is_keyframe_path(keyframe_path) {
            return Err(DatabaseError::BadKeyframePath(keyframe_path.to_owned()).into());
        }
        let is_known = |tag: &Tag| tag == b"META" || *tag == SALT || complete::SECTIONS.contains(&tag);
        if let Some(tag) = Directory::read(&build.file)?.tags().find(|tag| !is_known(tag)) {
            return Err(DatabaseError::WouldLose(tag).into());
        }
        let mut meta = meta_fields(self)?;
        meta.insert(KEYFRAME_FIELD.to_owned(), keyframe_path.into());
        let mut sections = vec![
            (*b"META", serde_json::to_vec(&meta).map_err(DatabaseError::UnwritableMeta)?),
            (KEYFRAME_HASH, hash_of_keyframe(keyframe)?.to_vec()),
        ];
        sections.extend(symbol_sections(build, keyframe).ok_or(Inconsistent)?);
        Ok(container::join_as(DELTA, &sections))
    }
}
