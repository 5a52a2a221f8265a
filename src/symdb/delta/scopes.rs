//! Finds a build's origins, functions and scopes in the keyframe, and stores those that are not there.
//! `None` means damage.
//!
//! Nothing of the keyframe's stands for two things of the build, and a function's scopes all come from
//! one function of the keyframe. So their numbers tell apart just what the complete database's do.

use std::ops::Range;

use super::FIRST_OWN_NAME;
use super::columns::{self, Coding, Column, Limit};
use super::files::Files;
use super::names::NameWriter;
use super::pool::Pool;
use crate::symdb::complete::Complete;
use crate::symdb::series::Row;
use crate::symdb::tables::{StoredOrigin, StoredScope, Tables};
use crate::symdb::{StoredName, line_code};

/// Name, decorated, file, first line.
const ORIGIN_CODINGS: [Coding; 4] = [Coding::StepsApart(FIRST_OWN_NAME), Coding::Plain, Coding::Steps, Coding::Steps];
/// An origin of the keyframe, and what is added to its first line.
const SHIFT_CODINGS: [Coding; 2] = [Coding::Steps; 2];

/// Origin, link, line code of the call.
fn scope_codings(keyframe: &Complete) -> [Coding; 3] {
    [Coding::OwnSteps(keyframe.origin_count() as u32), Coding::StepsApart(keyframe.scope_count()), Coding::Plain]
}

pub(super) struct PackedOrigins {
    /// By the build's number for an origin, the delta's.
    pub numbers: Vec<u32>,
    pub own: Vec<u8>,
    pub line_shifts: Vec<u8>,
}

fn origins_of(database: &Complete) -> Option<Vec<StoredOrigin>> {
    (0..database.origin_count() as u32).map(|number| database.origin(&database.file, number)).collect()
}

/// Line codes count from an origin's first line, so a function that moved in its file keeps its rows.
pub(super) fn pack_origins(
    build: &Complete,
    keyframe: &Complete,
    files: &Files,
    names: &mut NameWriter<'_>,
) -> Option<PackedOrigins> {
    let theirs = origins_of(keyframe)?;
    let mut pool = Pool::new(theirs.iter().map(|origin| (origin.name, files.number_for(origin.file))));
    let (mut numbers, mut shifts) = (Vec::new(), vec![0; theirs.len()]);
    let (mut own, mut next_own) = (ORIGIN_CODINGS.map(Column::new), theirs.len() as u32);
    for StoredOrigin { name, file, first_line } in origins_of(build)? {
        let name = StoredName { start: names.number(name.start)?, ..name };
        if let Some(number) = pool.take(&(name, Some(file))) {
            shifts[number] = first_line.wrapping_sub(theirs[number].first_line);
            numbers.push(number as u32);
        } else {
            for (column, cell) in own.iter_mut().zip([name.start, u32::from(name.decorated), file, first_line]) {
                column.push(cell);
            }
            numbers.push(next_own);
            next_own += 1;
        }
    }
    let [mut shifted, mut amounts] = SHIFT_CODINGS.map(Column::new);
    for (number, shift) in shifts.into_iter().enumerate().filter(|&(_, shift)| shift != 0) {
        shifted.push(number as u32);
        amounts.push(shift);
    }
    Some(PackedOrigins { numbers, own: columns::pack(own), line_shifts: columns::pack([shifted, amounts]) })
}

pub(super) fn read_origins(mut section: &[u8], keyframe: &Complete) -> Option<Vec<StoredOrigin>> {
    let [mut names, mut decorated, mut files, mut lines] =
        columns::unpack(&mut section, ORIGIN_CODINGS, Limit::beside(keyframe))?;
    let mut origins = Vec::new();
    while names.has_more() {
        let name = StoredName::new(names.take()?, decorated.take()?);
        origins.push(StoredOrigin { name, file: files.take()?, first_line: lines.take()? });
    }
    Some(origins)
}

/// What is added to the first line of each of the keyframe's origins.
pub(super) fn read_line_shifts(mut section: &[u8], keyframe: &Complete) -> Option<Vec<u32>> {
    let [mut shifted, mut amounts] = columns::unpack(&mut section, SHIFT_CODINGS, Limit::beside(keyframe))?;
    let mut shifts = vec![0; keyframe.origin_count()];
    while shifted.has_more() {
        *shifts.get_mut(shifted.take()? as usize)? = amounts.take()?;
    }
    Some(shifts)
}

#[derive(Clone, Copy)]
pub(super) struct OwnScope {
    pub origin: u32,
    /// The caller. For a scope that has none, the first scope of its function.
    pub link: u32,
    /// [`line_code::GAP`] for a scope that has no caller.
    pub call_code: u32,
}

impl OwnScope {
    #[inline]
    pub fn caller(self) -> Option<u32> {
        (self.call_code != line_code::GAP).then_some(self.link)
    }
}

pub(super) fn read_scopes(mut section: &[u8], keyframe: &Complete) -> Option<Vec<OwnScope>> {
    let [mut origins, mut links, mut codes] =
        columns::unpack(&mut section, scope_codings(keyframe), Limit::beside(keyframe))?;
    let mut scopes = Vec::new();
    while origins.has_more() {
        scopes.push(OwnScope { origin: origins.take()?, link: links.take()?, call_code: codes.take()? });
    }
    Some(scopes)
}

struct Function {
    /// That of its first scope.
    origin: u32,
    scopes: Range<u32>,
}

fn functions_of(database: &Complete) -> Option<Vec<Function>> {
    let rows: Vec<Row> = database.functions().collect::<Option<_>>()?;
    let mut functions = Vec::with_capacity(rows.len());
    for (index, &[_, first, _]) in rows.iter().enumerate() {
        let end = rows.get(index + 1).map_or(database.scope_count(), |next| next[1]);
        let origin = database.scope(&database.file, first).filter(|_| first < end)?.origin;
        functions.push(Function { origin, scopes: first..end });
    }
    Some(functions)
}

/// For each of `ours`, the scopes of the function that it stands for, or none.
fn pair_functions(ours: &[Function], theirs: &[Function], origins: &[u32]) -> Option<Vec<Range<u32>>> {
    let mut pool = Pool::new(theirs.iter().map(|function| function.origin));
    let (mut pairs, mut is_taken, mut next) = (Vec::new(), vec![false; theirs.len()], 0);
    for function in ours {
        let origin = *origins.get(function.origin as usize)?;
        // Functions can share an origin, as unnamed ones do. The one after the last match is then the likeliest.
        let found = match theirs.get(next) {
            Some(other) if other.origin == origin && !is_taken[next] => Some(next),
            _ => std::iter::from_fn(|| pool.take(&origin)).find(|&index| !is_taken[index]),
        };
        if let Some(index) = found {
            is_taken[index] = true;
            next = index + 1;
        }
        pairs.push(found.map_or(0..0, |index| theirs[index].scopes.clone()));
    }
    Some(pairs)
}

/// The number in the delta of each of the build's scopes, and the section with the own ones.
pub(super) fn pack_scopes(build: &Complete, keyframe: &Complete, origins: &[u32]) -> Option<(Vec<u32>, Vec<u8>)> {
    let functions = functions_of(build)?;
    let pairs = pair_functions(&functions, &functions_of(keyframe)?, origins)?;
    let mut numbers: Vec<u32> = Vec::with_capacity(build.scope_count() as usize);
    let (mut own, mut next_own) = (scope_codings(keyframe).map(Column::new), keyframe.scope_count());
    for (function, theirs) in functions.into_iter().zip(pairs) {
        let candidates: Vec<StoredScope> =
            theirs.clone().map(|number| keyframe.scope(&keyframe.file, number)).collect::<Option<_>>()?;
        let mut pool = Pool::new(candidates.iter().map(|scope| (scope.origin, scope.caller, scope.call_code)));
        let first = numbers.len();
        for number in function.scopes {
            let scope = build.scope(&build.file, number)?;
            let origin = *origins.get(scope.origin as usize)?;
            let caller = match scope.caller {
                Some(caller) => Some(*numbers.get(caller as usize)?),
                None => None,
            };
            if let Some(place) = pool.take(&(origin, caller, scope.call_code)) {
                numbers.push(theirs.start + place as u32);
                continue;
            }
            numbers.push(next_own);
            next_own += 1;
            for (column, cell) in own.iter_mut().zip([origin, caller.unwrap_or(numbers[first]), scope.call_code]) {
                column.push(cell);
            }
        }
    }
    Some((numbers, columns::pack(own)))
}
