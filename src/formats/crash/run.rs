//! Rows that follow one another, and which row goes on with them.
//!
//! A run ends at a heading, or where its index starts again. `items` then says whether it is a stack.

use super::heading::StackHeading;
use super::line::{Certainty, Oddity, Row};
use super::parts::Index;
use super::place::Likeness;
use crate::model::address::PAGE_BYTES;

/// How many other lines may stand between two rows: source lines, remarks, registers or variables.
const GAP_IN_COUNTED_STACK: usize = 40;
const GAP_IN_MARKED_STACK: usize = 8;
const GAP: usize = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    pub heading: Option<StackHeading>,
    /// There is at least one.
    pub rows: Vec<Row>,
    /// Its first rows are inlined calls, which are not kept.
    pub starts_with_inlined_call: bool,
    /// It starts just after a line about a crash.
    pub follows_crash: bool,
    pub is_under_data_heading: bool,
    /// Each of its frames has a line of registers.
    pub has_registers: bool,
}

/// Whether `next` is the number after `index`, in hexadecimal or in decimal.
fn is_next(index: Index, next: Index) -> bool {
    let decimal = |index: Index| format!("{:x}", index.value).parse::<u64>().ok();
    next.value == index.value + 1 || decimal(index).is_some_and(|value| decimal(next) == Some(value + 1))
}

pub(super) fn are_counted(row: &Row, next: &Row) -> bool {
    row.index.zip(next.index).is_some_and(|(index, next)| is_next(index, next) || is_next(next, index))
}

/// What stands between a run's last row and the line that is being read.
#[derive(Default)]
pub(super) struct Between {
    pub lines: usize,
    pub blanks: usize,
    pub has_heading: bool,
    pub has_statement: bool,
}

impl Run {
    pub fn of(row: Row) -> Self {
        Self { rows: vec![row], ..Self::default() }
    }

    pub fn line(&self) -> usize {
        self.rows.iter().map(|row| row.line).min().unwrap_or(0)
    }

    pub fn is_thread(&self) -> bool {
        self.heading.as_ref().is_some_and(|heading| heading.is_thread)
    }

    /// Whether its heading says that it is the stack that crashed.
    pub fn is_marked(&self) -> bool {
        self.heading.as_ref().is_some_and(|heading| heading.is_marked)
    }

    /// Whether the numbers at the start of its rows are indexes, and not ids or times.
    pub fn is_counted(&self) -> bool {
        matches!(&self.rows[..], [first, second, ..] | [.., first, second] if are_counted(first, second))
            || self.rows[0].index.is_some_and(|index| index.is_marked)
    }

    /// Whether the first row has an index, though no second one has confirmed it yet.
    fn may_be_counted(&self) -> bool {
        self.is_counted()
            || matches!(&self.rows[..], [only] if only.index.is_some_and(|index| index.starts_line && index.value <= 1))
    }

    pub fn counts_down(&self) -> bool {
        matches!(&self.rows[..], [first, second, ..] if first.index.zip(second.index).is_some_and(|(a, b)| is_next(b, a)))
    }

    pub fn goes_on_with(&self, row: &Row, between: &Between, is_double_spaced: bool) -> bool {
        let Some(last) =
            self.rows.last().filter(|last| last.oddity != Oddity::Summary && row.oddity != Oddity::Summary)
        else {
            return false;
        };
        let is_unbroken = !between.has_heading
            && !between.has_statement
            && between.blanks <= usize::from(is_double_spaced) * (between.lines + 1);
        if let (Some(index), Some(next)) = (last.index, row.index) {
            let is_like = index.is_marked == next.is_marked;
            if is_like && is_next(index, next) && !self.counts_down() {
                return between.lines <= GAP_IN_COUNTED_STACK && (self.may_be_counted() || is_unbroken);
            }
            if is_like && is_next(next, index) && (self.rows.len() == 1 || self.counts_down()) {
                return is_unbroken
                    && between.lines <= GAP_IN_MARKED_STACK
                    && last.lead.words.abs_diff(row.lead.words) <= 1;
            }
            if self.may_be_counted() && (self.is_counted() || next.value <= 1) || next.is_marked {
                return is_like && next.value > index.value && is_unbroken && between.lines <= GAP_IN_COUNTED_STACK;
            }
        } else if row.index.is_some_and(|index| (index.is_marked || index.starts_line) && index.value <= 1)
            && self.rows.iter().all(|row| row.index.is_none())
        {
            return false;
        }
        let is_marked = self.heading.is_some() || last.lead == row.lead && row.lead.words > 0;
        is_unbroken && between.lines <= if is_marked { GAP_IN_MARKED_STACK } else { GAP }
    }

    /// Some frames take several lines, of which only the first has an index. Gives the row back if it is no such line.
    pub fn absorb(&mut self, row: Row, between: &Between) -> Option<Row> {
        const LONGEST_CALL: u64 = 4;
        let is_close = between.blanks == 0
            && !between.has_heading
            && !between.has_statement
            && between.lines <= GAP_IN_MARKED_STACK;
        let has_own_index = row.index.is_some_and(|index| index.is_marked || index.starts_line);
        if !is_close
            || has_own_index
            || !self.may_be_counted()
            || self.rows.last().is_some_and(|last| are_counted(last, &row))
        {
            return Some(row);
        }
        // The registers after a stack are its top frame's, unless each frame has had its own.
        let is_register = row.states == Some(Certainty::Register);
        if is_register && !self.has_registers && self.rows.len() > 1 {
            return Some(row);
        }
        self.has_registers |= is_register;
        let Some(last) = self.rows.last_mut().filter(|last| last.index.is_some()) else { return Some(row) };
        if row.oddity == Oddity::HandlerEnd && row.place.is_none() {
            last.oddity = Oddity::HandlerEnd;
        }
        let Some(more) = &row.place else { return None };
        let Some(place) = &mut last.place else {
            if !row.is_strong && !is_register && (between.lines > 0 || row.lead.words > 1) {
                return Some(row);
            }
            let module = last.module.take().unwrap_or_default();
            last.is_strong |= row.is_strong;
            last.place.insert(more.clone()).module.learn_from(&module);
            return None;
        };
        match (place.likeness(more), more.address(), &place.offsets[..]) {
            (Likeness::Same, ..) | (Likeness::Unknown, Some(_), _) if row.is_strong || row.states.is_some() => {
                place.learn_from(more)
            }
            (_, Some(address), &[offset])
                if is_register && address.wrapping_sub(offset) % PAGE_BYTES <= LONGEST_CALL =>
            {
                last.oddity = Oddity::SteppedBack;
            }
            _ if row.is_strong => return Some(row),
            _ => {}
        }
        None
    }
}
