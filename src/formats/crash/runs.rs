//! Goes through the lines, and joins their rows into runs, each with the heading that is for it.

use super::heading::Heading;
use super::items::Item;
use super::line::{Content, Line, Row};
use super::run::{Between, Run};

/// How many lines a heading or a crash may be before the first row.
const HEADING_REACH: usize = 12;
const CRASH_REACH: usize = 3;

#[derive(Default)]
struct Joiner {
    items: Vec<Item>,
    run: Option<Run>,
    between: Between,
    /// The last heading that no run has taken, and how many lines ago it was.
    heading: Option<(Heading, usize)>,
    /// How many lines ago a crash was last spoken of, blank ones aside.
    crash_age: Option<usize>,
    is_double_spaced: bool,
}

impl Joiner {
    fn add_row(&mut self, mut row: Row) {
        if let Some(run) = &mut self.run {
            let Some(back) = run.absorb(row, &self.between) else {
                self.between.lines += 1;
                return;
            };
            row = back;
            if run.goes_on_with(&row, &self.between, self.is_double_spaced) {
                run.rows.push(row);
                (self.between, self.heading) = (Between::default(), None);
                return;
            }
        }
        let last = self.run.take();
        // Registers and the like stand between a thread's heading and its stack.
        let keeps_heading =
            |run: &Run| run.rows.iter().all(|row| row.states.is_some() || row.place.is_none()) && run.rows.len() <= 2;
        let kept = last
            .as_ref()
            .filter(|run| keeps_heading(run) && self.between.lines <= HEADING_REACH)
            .and_then(|run| run.heading.clone());
        if let Some(run) = last {
            run.finish(&mut self.items);
        }
        let heading = self.heading.take().filter(|(_, age)| *age <= HEADING_REACH).map(|(heading, _)| heading);
        self.run = Some(Run {
            is_under_data_heading: matches!(heading, Some(Heading::Data | Heading::Modules)),
            heading: match (kept, heading) {
                (Some(kept), Some(Heading::Stack(next))) => Some(kept.followed_by(next)),
                (_, Some(Heading::Stack(next))) => Some(next),
                (kept, None) => kept,
                _ => None,
            },
            follows_crash: self.crash_age.is_some_and(|age| age <= CRASH_REACH),
            ..Run::of(row)
        });
        self.between = Between::default();
    }

    fn add_heading(&mut self, heading: Heading) {
        self.between.has_heading = true;
        let earlier = self.heading.take().filter(|(_, age)| *age <= HEADING_REACH);
        self.heading = Some(match (earlier, heading) {
            (Some((Heading::Stack(earlier), _)), Heading::Stack(next)) => {
                (Heading::Stack(earlier.followed_by(next)), 0)
            }
            (Some((Heading::Stack(thread), age)), Heading::Other) if thread.is_thread => (Heading::Stack(thread), age),
            (_, heading) => (heading, 0),
        });
    }

    fn add(&mut self, line: Line) {
        if matches!(line.content, Content::Blank) {
            self.between.blanks += 1;
            if self.between.lines > 0 && matches!(self.heading, Some((Heading::Data | Heading::Modules, 1..))) {
                self.heading = None;
            }
            return;
        }
        let names_exception =
            line.mention.as_ref().is_some_and(|mention| mention.names_exception() || mention.is_deliberate);
        self.items.extend(line.mention.map(|mention| Item::Mention(line.number, *mention)));
        self.crash_age = self.crash_age.map(|age| age + 1);
        if let Some((_, age)) = &mut self.heading {
            *age += 1;
        }
        let mut speaks_of_crash = names_exception;
        match line.content {
            Content::Row(row) => self.add_row(*row),
            Content::Heading(heading) => self.add_heading(heading),
            Content::Statement(statement) => {
                self.between.has_statement = true;
                speaks_of_crash = !statement.has_no_callers;
                self.items.push(Item::Statement(*statement));
            }
            Content::Module(_) => self.between.has_heading = true,
            _ => {
                self.between.lines += 1;
                self.between.has_statement |= names_exception;
            }
        }
        if speaks_of_crash {
            self.crash_age = Some(0);
        }
    }
}

/// In the order of their first lines.
pub(super) fn join(lines: Vec<Line>) -> Vec<Item> {
    let is_blank = |line: &Line| matches!(line.content, Content::Blank);
    let is_double_spaced = lines.windows(2).all(|pair| is_blank(&pair[0]) || is_blank(&pair[1]));
    let mut joiner = Joiner { is_double_spaced, ..Joiner::default() };
    for line in lines {
        joiner.add(line);
    }
    if let Some(run) = joiner.run {
        run.finish(&mut joiner.items);
    }
    joiner.items.sort_by_cached_key(Item::line);
    joiner.items
}
