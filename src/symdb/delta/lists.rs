//! A delta's functions, aliases, unwind ranges and exports. `None` means damage.
//!
//! Each is a list of rows that start with an address. The keyframe's list, with its addresses moved
//! as the code moved, is a good guess at the build's. The delta copies runs of that guess, and has its
//! own rows between them.

use super::FIRST_OWN_NAME;
use super::columns::{self, Coding, Column, Limit};
use super::pieces::Moves;
use super::pool::Pool;
use crate::symdb::complete::Complete;
use crate::symdb::exports;
use crate::symdb::tables::{Rows, Tables};

/// How many own rows come first; how many rows are then copied; how many of the guess have been passed
/// over in all before those; what is added to their addresses.
const STEP_CODINGS: [Coding; 4] = [Coding::Plain, Coding::Plain, Coding::Steps, Coding::Steps];
const SHORTEST_COPY: usize = 2;
/// How many rows with the same cells are tried as the start of a copy.
const MOST_CANDIDATES: usize = 4;
const NAME: Coding = Coding::StepsApart(FIRST_OWN_NAME);

pub(super) struct List<const N: usize> {
    guess: Vec<[u32; N]>,
    /// Of own rows.
    codings: [Coding; N],
}

impl List<3> {
    fn sorted(rows: Rows<'_>, moves: &Moves, [second, third]: [Coding; 2]) -> Option<Self> {
        let moved = rows.map(|row| row.map(|[address, second, third]| [moves.moved(address), second, third]));
        let mut guess: Vec<_> = moved.collect::<Option<_>>()?;
        guess.sort_by_key(|row| row[0]);
        Some(Self { guess, codings: [Coding::Steps, second, third] })
    }

    pub fn functions(keyframe: &Complete, moves: &Moves) -> Option<Self> {
        Self::sorted(keyframe.functions(), moves, [Coding::StepsApart(keyframe.scope_count()), Coding::Plain])
    }

    pub fn aliases(keyframe: &Complete, moves: &Moves) -> Option<Self> {
        Self::sorted(keyframe.aliases(), moves, [NAME, Coding::Plain])
    }

    pub fn unwind(keyframe: &Complete, moves: &Moves) -> Option<Self> {
        Self::sorted(keyframe.unwind_rows(), moves, [Coding::Plain, Coding::OwnSteps(keyframe.program_count())])
    }
}

impl List<4> {
    pub fn exports(keyframe: &Complete, moves: &Moves) -> Option<Self> {
        let mut guess = to_export_list(&keyframe.exports().ok()?.unwrap_or_default());
        for [address, ..] in &mut guess {
            *address = moves.moved(*address);
        }
        Some(Self { guess, codings: [Coding::Steps, Coding::Plain, NAME, NAME] })
    }
}

/// Address, step in the ordinal, name, forwarder. With steps, a new export leaves the later rows as they were.
pub(super) fn to_export_list(rows: &[exports::Row]) -> Vec<[u32; 4]> {
    let mut last = 0;
    let with_step = |&[ordinal, name, address, forwarder]: &exports::Row| {
        [address, ordinal.wrapping_sub(std::mem::replace(&mut last, ordinal)), name, forwarder]
    };
    rows.iter().map(with_step).collect()
}

pub(super) fn from_export_list(list: &[[u32; 4]]) -> Vec<exports::Row> {
    let mut ordinal = 0_u32;
    let with_ordinal = |&[address, step, name, forwarder]: &[u32; 4]| {
        ordinal = ordinal.wrapping_add(step);
        [ordinal, name, address, forwarder]
    };
    list.iter().map(with_ordinal).collect()
}

fn shifted<const N: usize>(mut row: [u32; N], shift: u32) -> [u32; N] {
    row[0] = row[0].wrapping_add(shift);
    row
}

#[derive(Clone, Copy, Default)]
struct Run {
    from: usize,
    count: usize,
    shift: u32,
}

impl<const N: usize> List<N> {
    /// The longest run at the start of `rows` that is the guess from `from` on, but for a shift.
    fn run(&self, rows: &[[u32; N]], from: usize) -> Option<Run> {
        let shift = rows[0][0].wrapping_sub(self.guess.get(from)?[0]);
        let pairs = rows.iter().zip(&self.guess[from..]);
        Some(Run { from, count: pairs.take_while(|&(&row, &guess)| row == shifted(guess, shift)).count(), shift })
    }

    pub fn pack(&self, rows: &[[u32; N]]) -> Vec<u8> {
        let by_row = Pool::new(self.guess.iter().copied());
        let by_cells = Pool::new(self.guess.iter().map(|row| &row[1..]));
        let (mut steps, mut own) = (STEP_CODINGS.map(Column::new), self.codings.map(Column::new));
        let (mut index, mut own_count, mut copied) = (0, 0, 0);
        let (mut last, mut passed_over) = (Run::default(), 0_u32);
        let mut add_step = |own_count: usize, run: Run, end_of_last: usize| {
            passed_over = passed_over.wrapping_add((run.from as u32).wrapping_sub(end_of_last as u32));
            for (column, cell) in steps.iter_mut().zip([own_count as u32, run.count as u32, passed_over, run.shift]) {
                column.push(cell);
            }
        };
        while let Some(row) = rows.get(index) {
            let next = last.from + last.count;
            // Of equal runs the last counts, so the cheapest places come last.
            let places = by_cells.find(&&row[1..]).take(MOST_CANDIDATES).chain(by_row.find(row).take(1));
            let runs = places.chain([next + own_count, next]).filter_map(|from| self.run(&rows[index..], from));
            let longest = runs.max_by_key(|run| run.count).unwrap_or_default();
            if longest.count >= SHORTEST_COPY && copied + longest.count <= self.guess.len() {
                add_step(own_count, longest, next);
                (last, own_count) = (longest, 0);
                copied += longest.count;
                index += longest.count;
            } else {
                for (column, &cell) in own.iter_mut().zip(row) {
                    column.push(cell);
                }
                own_count += 1;
                index += 1;
            }
        }
        if own_count > 0 {
            let next = last.from + last.count;
            add_step(own_count, Run { from: next, count: 0, ..last }, next);
        }
        columns::pack(steps.into_iter().chain(own))
    }

    pub fn read(&self, mut section: &[u8], limit: Limit) -> Option<Vec<[u32; N]>> {
        let [mut own_counts, mut counts, mut passed_over, mut shifts] =
            columns::unpack(&mut section, STEP_CODINGS, limit)?;
        let mut own = columns::unpack(&mut section, self.codings, limit)?;
        let (mut rows, mut copied) = (Vec::new(), 0_u32);
        while own_counts.has_more() {
            for _ in 0..own_counts.take()? {
                let mut row = [0; N];
                for (cell, column) in row.iter_mut().zip(&mut own) {
                    *cell = column.take()?;
                }
                rows.push(row);
            }
            let (from, count, shift) = (copied.wrapping_add(passed_over.take()?), counts.take()?, shifts.take()?);
            // This limit keeps a few bytes from standing for a huge list.
            copied = copied.checked_add(count).filter(|&copied| copied as usize <= self.guess.len())?;
            let run = self.guess.get(from as usize..)?.get(..count as usize)?;
            rows.extend(run.iter().map(|&row| shifted(row, shift)));
        }
        Some(rows)
    }
}
