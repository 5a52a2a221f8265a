//! Rows that follow one another: which row goes on with them, and whether they are a stack.
//!
//! A run ends at a heading, or where its index starts again. A row that only has a number like an
//! address needs more to count as a frame: an index, a heading, a better row beside it, or a crash just before.

use super::exception::Mention;
use super::heading::StackHeading;
use super::line::{Certainty, Oddity, Row, Statement};
use super::parts::Index;
use super::place::{LOWEST_ADDRESS, Likeness, Place};
use crate::model::address::PAGE_BYTES;

/// How many other lines may stand between two rows: source lines, remarks, registers or variables.
const GAP_IN_COUNTED_STACK: usize = 40;
const GAP_IN_MARKED_STACK: usize = 8;
const GAP: usize = 2;
/// With more words before its number, a line is a sentence.
const LONGEST_LEAD: usize = 3;
/// The functions that threads start in.
const ROOTS: &[&str] = &["libc_start", "start_thread", "BaseThreadInitThunk", "RtlUserThreadStart", "CRTStartup"];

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

pub(super) enum Item {
    Mention(usize, Mention),
    Statement(Statement),
    Stack(Run),
    /// A row that ties a number to a name, and stands alone.
    Lone(Row),
    /// A row that has only a number like an address.
    Loose(Row),
}

impl Item {
    pub fn line(&self) -> usize {
        match self {
            Self::Mention(line, _) => *line,
            Self::Statement(statement) => statement.place.line,
            Self::Stack(run) => run.line(),
            Self::Lone(row) | Self::Loose(row) => row.line,
        }
    }
}

/// Whether `next` is the number after `index`, in hexadecimal or in decimal.
fn is_next(index: Index, next: Index) -> bool {
    let decimal = |index: Index| format!("{:x}", index.value).parse::<u64>().ok();
    next.value == index.value + 1 || decimal(index).is_some_and(|value| decimal(next) == Some(value + 1))
}

fn are_counted(row: &Row, next: &Row) -> bool {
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

    /// Whether the row at one end speaks of the fault, and is not simply one of the rows.
    fn stands_apart(&self, row: &Row, neighbour: Option<&Row>) -> bool {
        let Some(certainty) = row.states else { return false };
        let Some(neighbour) = neighbour else { return self.heading.is_none() || row.lead.words > 0 };
        let both_state_faults =
            certainty >= Certainty::Likely && neighbour.states >= Some(Certainty::Likely) && row.lead.words > 0;
        let is_like = row.lead == neighbour.lead
            || row.lead.words == neighbour.lead.words && self.heading.is_some() && row.is_strong;
        !are_counted(row, neighbour) && (both_state_faults || !is_like)
    }

    fn take_statements(&mut self, items: &mut Vec<Item>) {
        let mut first = 0;
        while first < self.rows.len() && self.stands_apart(&self.rows[first], self.rows.get(first + 1)) {
            first += 1;
        }
        let mut taken: Vec<Row> = self.rows.drain(..first).collect();
        self.follows_crash |= taken.iter().any(|row| row.states >= Some(Certainty::Likely));
        while let [.., neighbour, last] = &self.rows[..]
            && self.stands_apart(last, Some(neighbour))
        {
            taken.extend(self.rows.pop());
        }
        for row in taken {
            if let (Some(place), Some(certainty)) = (row.place, row.states) {
                items.push(Item::Statement(Statement::new(place, certainty, row.lead.wording)));
            }
        }
    }

    /// Takes out the rows that have only a number, and are worded unlike their neighbours.
    fn take_strays(&mut self, items: &mut Vec<Item>) {
        const MOST_COLUMNS: usize = 7;
        let is_counted = self.is_counted();
        let is_stray = |at: usize| {
            let row = &self.rows[at];
            let has_name = row.function.is_some() || row.module.is_some() || row.oddity != Oddity::None;
            if row.place.is_none() && !row.is_strong && !has_name && !is_counted {
                return true;
            }
            let Some(place) = row.place.as_ref().filter(|_| !row.is_strong) else { return false };
            let neighbours = [at.checked_sub(1), Some(at + 1)].into_iter().filter_map(|at| self.rows.get(at?));
            let is_like = |other: &Row| {
                other.lead == row.lead
                    || other.lead.words.abs_diff(row.lead.words) <= 1
                        && row.lead.words <= LONGEST_LEAD
                        && other.is_strong
            };
            let is_brief =
                row.lead.words <= 1 || self.heading.is_some() && self.rows.len() == 1 && row.lead.words <= LONGEST_LEAD;
            let belongs = if is_counted { row.index.is_some() } else { is_brief || neighbours.clone().any(is_like) };
            let is_dump = place.addresses.len() > if self.rows.len() == 1 { 2 } else { MOST_COLUMNS };
            !belongs || is_dump
        };
        let strays: Vec<bool> = (0..self.rows.len()).map(is_stray).collect();
        for (row, is_stray) in std::mem::take(&mut self.rows).into_iter().zip(strays) {
            if is_stray { items.push(Item::Loose(row)) } else { self.rows.push(row) }
        }
    }

    /// The words of a stack are often small numbers. Of its frames only the top and the root can be.
    fn is_data(&self) -> bool {
        let is_small =
            |row: &Row| row.place.as_ref().and_then(Place::address).is_some_and(|address| address < LOWEST_ADDRESS);
        let has_small_values = self.rows.iter().skip(1).rev().skip_while(|row| is_small(row)).any(is_small);
        let has_only_numbers = !self.rows.iter().any(|row| row.is_strong);
        has_small_values && has_only_numbers || self.is_under_data_heading && !self.is_counted()
    }

    fn is_stack(&self) -> bool {
        let placed = || self.rows.iter().filter(|row| row.place.is_some());
        if self.rows[0].oddity == Oddity::Summary || self.is_data() {
            return false;
        }
        if placed().next().is_none() {
            let is_frame = |row: &Row| {
                row.is_strong
                    || row.function.is_some()
                    || row.index.is_some_and(|index| index.is_marked && index.value == 0)
            };
            return self.heading.is_some() || self.rows.iter().any(is_frame);
        }
        let is_announced = self.heading.is_some() || self.follows_crash;
        let is_even = |pair: &[Row]| {
            pair[0].lead.words.abs_diff(pair[1].lead.words) <= 1 && pair[0].lead.words <= 1
                || pair[0].lead == pair[1].lead
        };
        let has_strong_rows = placed().any(|row| row.is_strong) && self.rows.windows(2).any(is_even);
        match &self.rows[..] {
            [only] if !only.is_strong => {
                only.index.is_some_and(|index| index.value <= 1) && (self.is_counted() || is_announced)
                    || is_announced && only.lead.words == 0
            }
            _ => is_announced || self.is_counted() || has_strong_rows,
        }
    }

    /// By its heading, by where the thread's root is, or else by an index that falls to 0.
    fn is_oldest_first(&self) -> bool {
        let is_root =
            |row: &Row| row.function.as_deref().is_some_and(|name| ROOTS.iter().any(|root| name.contains(root)));
        let (upper, lower) = self.rows.split_at(self.rows.len() / 2);
        let falls_to_0 =
            self.counts_down() && self.rows.last().and_then(|row| row.index).is_some_and(|index| index.value == 0);
        let is_said = self.heading.as_ref().is_some_and(|heading| heading.is_oldest_first);
        is_said || !lower.iter().any(is_root) && (falls_to_0 || upper.iter().take(2).any(is_root))
    }

    pub fn finish(mut self, items: &mut Vec<Item>) {
        self.take_statements(items);
        if !self.rows.is_empty() {
            self.take_strays(items);
        }
        if self.rows.is_empty() {
            return;
        }
        if !self.is_stack() {
            let is_data = self.is_data();
            let placed = self.rows.into_iter().filter(|row| row.place.is_some() && !is_data);
            items.extend(placed.map(|row| if row.is_strong { Item::Lone(row) } else { Item::Loose(row) }));
            return;
        }
        if self.is_oldest_first() {
            self.rows.reverse();
        }
        self.starts_with_inlined_call = self.rows[0].oddity == Oddity::Inlined;
        items.push(Item::Stack(self));
    }
}
