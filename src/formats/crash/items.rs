//! What a finished run turns out to be: a stack, statements of a fault, or rows on their own.
//!
//! A row that only has a number like an address needs more to count as a frame: an index, a heading,
//! a better row beside it, or a crash just before.

use super::exception::Mention;
use super::line::{Certainty, Oddity, Row, Statement};
use super::place::{LOWEST_ADDRESS, Place};
use super::run::{Run, are_counted};

/// With more words before its number, a line is a sentence.
const LONGEST_LEAD: usize = 3;
/// The functions that threads start in.
const ROOTS: &[&str] = &["libc_start", "start_thread", "BaseThreadInitThunk", "RtlUserThreadStart", "CRTStartup"];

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

impl Run {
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

    /// Whether the row at `at` has only a number, and is worded unlike its neighbours.
    fn is_loose(&self, at: usize, is_counted: bool) -> bool {
        const MOST_COLUMNS: usize = 7;
        let row = &self.rows[at];
        if row.is_strong {
            return false;
        }
        let Some(place) = &row.place else {
            let has_name = row.function.is_some() || row.module.is_some() || row.oddity != Oddity::None;
            return !has_name && !is_counted;
        };
        let is_alone = self.rows.len() == 1;
        let mut neighbours = [at.checked_sub(1), Some(at + 1)].into_iter().filter_map(|at| self.rows.get(at?));
        let is_like = |other: &Row| {
            other.lead == row.lead
                || other.lead.words.abs_diff(row.lead.words) <= 1 && row.lead.words <= LONGEST_LEAD && other.is_strong
        };
        let is_brief = row.lead.words <= 1 || self.heading.is_some() && is_alone && row.lead.words <= LONGEST_LEAD;
        let belongs = if is_counted { row.index.is_some() } else { is_brief || neighbours.any(is_like) };
        let is_dump = place.addresses.len() > if is_alone { 2 } else { MOST_COLUMNS };
        !belongs || is_dump
    }

    fn take_loose_rows(&mut self, items: &mut Vec<Item>) {
        let is_counted = self.is_counted();
        let loose: Vec<bool> = (0..self.rows.len()).map(|at| self.is_loose(at, is_counted)).collect();
        for (row, is_loose) in std::mem::take(&mut self.rows).into_iter().zip(loose) {
            if is_loose { items.push(Item::Loose(row)) } else { self.rows.push(row) }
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
            self.take_loose_rows(items);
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
