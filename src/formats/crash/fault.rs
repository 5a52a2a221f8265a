//! Finds where one crash happened, and which of its stacks leads there.

use std::cmp::Reverse;

use super::crashes::Crash;
use super::handler::{self, DEEPEST_HANDLER, Event};
use super::line::{Certainty, Oddity, Row, Statement};
use super::place::{Likeness, Place};
use super::run::Run;

pub(super) fn is_same(row: &Row, place: &Place) -> bool {
    row.place.as_ref().is_some_and(|own| own.likeness(place) == Likeness::Same)
}

/// The row of a stack that is at this place, and what the two say of it together.
pub(super) fn find(run: &Run, place: &Place) -> Option<(usize, Place)> {
    run.rows.iter().take(DEEPEST_HANDLER).enumerate().find_map(|(at, row)| {
        let own = row.place.as_ref()?;
        // Some step back even from the faulting instruction.
        let stepped_back = (at == 0 || row.oddity == Oddity::SteppedBack).then(|| own.one_byte_on());
        let mut found = [Some(own.clone()), stepped_back]
            .into_iter()
            .flatten()
            .find(|own| own.likeness(place) == Likeness::Same)?;
        found.learn_from(place);
        Some((at, found))
    })
}

/// Whether a stack starts with frame 0, and gives its address.
fn is_counted_from_top(run: &Run) -> bool {
    let top = &run.rows[0];
    run.is_counted() && top.index.is_some_and(|index| index.value == 0) && top.place.is_some()
}

impl Crash {
    pub fn names_exception(&self) -> bool {
        self.mentions.iter().any(|(_, mention)| mention.names_exception())
    }

    pub fn event(&self) -> Event {
        if self.mentions.iter().any(|(_, mention)| mention.names_signal()) {
            Event::Signal
        } else if self.names_exception() {
            Event::WindowsException
        } else {
            Event::NotSaid
        }
    }

    /// The surest statement, with what the others add.
    pub fn fault(&self) -> Option<Statement> {
        let mut fault = self.surest_statement()?.clone();
        for other in &self.statements {
            let is_as_sure = other.certainty >= Certainty::Likely;
            match fault.place.likeness(&other.place) {
                Likeness::Same => fault.place.learn_from(&other.place),
                Likeness::Unknown if is_as_sure && fault.place.settled.is_none() => {
                    fault.place.learn_from(&other.place)
                }
                _ => continue,
            }
            fault.exception = fault.exception.take().or_else(|| other.exception.clone());
        }
        for place in self.lone_rows.iter().filter_map(|row| row.place.as_ref()) {
            if fault.place.likeness(place) == Likeness::Same {
                fault.place.learn_from(place);
            }
        }
        Some(fault)
    }

    /// The first of the surest. One that is in doubt needs a row to bear it out.
    fn surest_statement(&self) -> Option<&Statement> {
        let has_whole_stack = self.stacks.iter().any(is_counted_from_top);
        let is_one_thread = self.has_registers_of_one_thread();
        let is_register_enough = !has_whole_stack && (self.names_exception() || self.stacks.is_empty());
        let counts = |statement: &&Statement| match statement.certainty {
            Certainty::Sure => true,
            Certainty::Likely => !has_whole_stack || self.is_in_stack(&statement.place),
            Certainty::Register => is_one_thread && (is_register_enough || self.is_in_stack(&statement.place)),
            Certainty::Doubtful => !statement.place.is_null() && self.is_in_stack(&statement.place),
        };
        self.statements.iter().filter(counts).min_by_key(|statement| Reverse(statement.certainty))
    }

    /// Whether it gives an instruction pointer, and none that differs from the first.
    fn has_registers_of_one_thread(&self) -> bool {
        let mut registers = self.statements.iter().filter(|statement| statement.certainty == Certainty::Register);
        let Some(first) = registers.next() else { return false };
        registers.all(|other| other.place.likeness(&first.place) != Likeness::Different)
    }

    fn is_in_stack(&self, place: &Place) -> bool {
        self.stacks.iter().take(DEEPEST_HANDLER).any(|run| find(run, place).is_some())
    }

    /// The place in `stacks` of the stack that crashed. The best evidence is tried first.
    pub fn crashed_stack(&self, fault: Option<&Statement>) -> Option<usize> {
        let holds_fault = |run: &Run| fault.is_some_and(|fault| find(run, &fault.place).is_some());
        if fault.is_some_and(|fault| fault.has_no_callers) {
            return self.first_stack(holds_fault);
        }
        self.first_stack(|run| run.is_marked() && holds_fault(run))
            .or_else(|| self.longest_stack(holds_fault))
            .or_else(|| self.first_stack(Run::is_marked))
            .or_else(|| self.stack_where_debugger_stopped())
            .or_else(|| self.stack_with_handler())
            .or_else(|| self.stack_by_default())
    }

    /// Stacks without any address are passed over.
    fn first_stack(&self, test: impl Fn(&Run) -> bool) -> Option<usize> {
        self.stacks.iter().position(|run| run.rows.iter().any(|row| row.place.is_some()) && test(run))
    }

    fn longest_stack(&self, test: impl Fn(&Run) -> bool) -> Option<usize> {
        let passing = (0..self.stacks.len()).filter(|&at| test(&self.stacks[at]));
        passing.min_by_key(|&at| Reverse(self.stacks[at].rows.len()))
    }

    /// A debugger prints where it stopped, and then the threads in its own order.
    fn stack_where_debugger_stopped(&self) -> Option<usize> {
        let only_row = self.stacks.first().filter(|run| run.rows.len() == 1).map(|run| &run.rows[0]);
        let stopped_at = only_row.or(self.lone_rows.first())?.place.as_ref()?;
        self.first_stack(|run| run.rows.len() > 1 && is_same(&run.rows[0], stopped_at))
    }

    fn stack_with_handler(&self) -> Option<usize> {
        let event = self.event();
        self.first_stack(|run| handler::last_row(&run.rows, event).is_some())
    }

    /// The first stack, with a bare row as the last resort. `None` if that is only one of several threads.
    fn stack_by_default(&self) -> Option<usize> {
        let at = self
            .first_stack(|run| run.rows.len() > 1 || run.heading.is_some())
            .or_else(|| self.first_stack(|_| true))?;
        let is_one_of_many =
            self.stacks[at].is_thread() && self.stacks.iter().filter(|run| run.is_thread()).count() > 1;
        (!is_one_of_many).then_some(at)
    }
}
