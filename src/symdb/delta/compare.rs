//! Checks that two databases give the same answers. It reads both as any caller would, and knows
//! nothing of how a delta is made.

use rustc_hash::{FxHashMap, FxHashSet};

use super::write::{KEYFRAME_FIELD, meta_fields};
use crate::model::error::Result;
use crate::symdb::error::Inconsistent;
use crate::symdb::series::Row;
use crate::symdb::tables::{self, Rows};
use crate::symdb::{Database, RawFrame, StoredName, line_code};

/// Whether there are as many of both, and each two are the same.
fn all_same<T>(
    mut ours: impl Iterator<Item = Result<T>>,
    mut theirs: impl Iterator<Item = Result<T>>,
    mut is_same: impl FnMut(T, T) -> Result<bool>,
) -> Result<bool> {
    loop {
        match (ours.next().transpose()?, theirs.next().transpose()?) {
            (Some(our), Some(their)) => {
                if !is_same(our, their)? {
                    return Ok(false);
                }
            }
            (our, their) => return Ok(our.is_none() && their.is_none()),
        }
    }
}

fn checked(rows: Rows<'_>) -> impl Iterator<Item = Result<Row>> {
    rows.map(|row| Ok(row.ok_or(Inconsistent)?))
}

/// Whether a search for the address finds the row.
fn finds(database: &Database, address: u32, [_, scope, code]: Row) -> Result<bool> {
    let tables = database.tables();
    let [found_scope, found_code] = tables.code_at(tables.complete_file(), address).ok_or(Inconsistent)?;
    Ok(found_code == code && (found_scope == scope || code == line_code::GAP))
}

struct Comparison<'a> {
    ours: &'a Database,
    theirs: &'a Database,
    /// Pairs that were found to be the same.
    names: FxHashSet<(StoredName, StoredName)>,
    /// By their number for a scope, ours. Callers tell calls apart by these numbers.
    scopes: FxHashMap<u32, u32>,
    our_scopes: FxHashSet<u32>,
}

impl Comparison<'_> {
    fn same_name(&mut self, our: StoredName, their: StoredName) -> Result<bool> {
        if self.names.contains(&(our, their)) {
            return Ok(true);
        }
        let is_same = our.decorated == their.decorated && self.ours.name(our)? == self.theirs.name(their)?;
        if is_same {
            self.names.insert((our, their));
        }
        Ok(is_same)
    }

    fn same_frame(&mut self, our: &RawFrame, their: &RawFrame) -> Result<bool> {
        let place = |frame: &RawFrame| (frame.file, frame.line, frame.hidden, frame.is_inlined);
        if place(our) != place(their) {
            return Ok(false);
        }
        match self.scopes.insert(their.scope, our.scope) {
            // A scope has one name, and lies in one function.
            Some(known) => Ok(known == our.scope),
            None => Ok(self.our_scopes.insert(our.scope)
                && self.same_name(our.name, their.name)?
                && (our.is_inlined || self.ours.function(our)? == self.theirs.function(their)?)),
        }
    }

    fn same_rows(&mut self) -> Result<bool> {
        let (ours, theirs) = (self.ours, self.theirs);
        let (mut our_frames, mut their_frames, mut last) = (Vec::new(), Vec::new(), None::<Row>);
        all_same(checked(ours.tables().rows()), checked(theirs.tables().rows()), |our, their| {
            // A lookup searches where this goes from row to row, so both ends of each row are looked up.
            if let Some(last) = last.replace(our).filter(|last| last[0] < our[0])
                && !(finds(ours, last[0], last)? && finds(ours, our[0] - 1, last)?)
            {
                return Ok(false);
            }
            tables::list_frames(ours.tables(), [our[1], our[2]], &mut our_frames).ok_or(Inconsistent)?;
            tables::list_frames(theirs.tables(), [their[1], their[2]], &mut their_frames).ok_or(Inconsistent)?;
            let (our_frames, their_frames) = (our_frames.iter().map(Ok), their_frames.iter().map(Ok));
            Ok(our[0] == their[0] && all_same(our_frames, their_frames, |our, their| self.same_frame(our, their))?)
        })
    }

    /// Also those whose code all went to another function.
    fn same_functions(&mut self) -> Result<bool> {
        let (ours, theirs) = (self.ours, self.theirs);
        let name = |database: &Database, scope: u32| {
            let (tables, file) = (database.tables(), database.tables().complete_file());
            let origin = tables.scope(file, scope).and_then(|scope| tables.origin(file, scope.origin));
            origin.map(|origin| origin.name).ok_or(Inconsistent)
        };
        all_same(checked(ours.tables().functions()), checked(theirs.tables().functions()), |our, their| {
            Ok((our[0], our[2]) == (their[0], their[2])
                && self.same_name(name(ours, our[1])?, name(theirs, their[1])?)?)
        })
    }

    fn same_aliases(&mut self) -> Result<bool> {
        let (ours, theirs) = (self.ours, self.theirs);
        all_same(checked(ours.tables().aliases()), checked(theirs.tables().aliases()), |our, their| {
            Ok(our[0] == their[0]
                && self.same_name(StoredName::new(our[1], our[2]), StoredName::new(their[1], their[2]))?)
        })
    }
}

impl Database {
    /// Whether it has just the rows, frames, names, files, functions, aliases, exports and unwind rules of
    /// `complete`, and the same metadata but for the keyframe.
    pub(crate) fn answers_as(&self, complete: &Self) -> Result<bool> {
        let (mut our_meta, mut their_meta) = (meta_fields(self)?, meta_fields(complete)?);
        our_meta.remove(KEYFRAME_FIELD);
        their_meta.remove(KEYFRAME_FIELD);
        let our_files = (1..=self.file_count()).map(|number| self.file(number));
        let their_files = (1..=complete.file_count()).map(|number| complete.file(number));
        let mut comparison = Comparison {
            ours: self,
            theirs: complete,
            names: FxHashSet::default(),
            scopes: FxHashMap::default(),
            our_scopes: FxHashSet::default(),
        };
        Ok(our_meta == their_meta
            && all_same(our_files, their_files, |our, their| Ok(our == their))?
            && comparison.same_functions()?
            && comparison.same_rows()?
            && comparison.same_aliases()?
            && self.exports_of_any_platform()? == complete.exports_of_any_platform()?
            && all_same(self.unwind_entries(), complete.unwind_entries(), |our, their| Ok(our == their))?)
    }
}
