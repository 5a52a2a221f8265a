//! Parts one crash of a text from the next.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exception::Mention;
use super::items::Item;
use super::line::{Certainty, Row, Statement};
use super::lines::Lines;
use super::loaded::{LoadedModule, Process};
use super::place::{LARGEST_MODULE, Likeness, Place};
use super::run::Run;
use super::{Reading, columns, module_key, report, runs};

/// How many lines before the statement of a fault its exception may be named.
const HEADLINE_REACH: usize = 6;
/// A new statement is held against so many earlier ones.
const COMPARED: usize = 16;

/// All that a text says of one crash.
#[derive(Default)]
pub(super) struct Crash {
    /// With their lines.
    pub mentions: Vec<(usize, Mention)>,
    pub statements: Vec<Statement>,
    pub stacks: Vec<Run>,
    pub lone_rows: Vec<Row>,
    /// The last line that gave a place.
    last_place: Option<usize>,
}

impl Crash {
    fn is_ended_by_statement(&self, next: &Statement) -> bool {
        // A handler that lets the instruction run again logs it again.
        let is_repeat = |last: &Statement| {
            last.place.line + 1 == next.place.line && last.place.likeness(&next.place) == Likeness::Same
        };
        if !next.has_no_callers && self.statements.last().is_some_and(is_repeat) {
            return false;
        }
        let differs = |earlier: &Statement| {
            let (a, b) = (&earlier.place, &next.place);
            [a.likeness(b), a.one_byte_on().likeness(b), b.one_byte_on().likeness(a)]
                .iter()
                .all(|&found| found == Likeness::Different)
        };
        let mut earlier =
            self.statements.iter().take(COMPARED).filter(|earlier| earlier.certainty >= Certainty::Likely);
        let is_settled = earlier.clone().any(|earlier| earlier.certainty == Certainty::Sure);
        let names_exception =
            self.mentions.last().is_some_and(|(line, mention)| *line == next.place.line && mention.names_exception());
        match next.certainty {
            Certainty::Sure => earlier.any(|earlier| {
                earlier.wording == next.wording
                    || earlier.has_no_callers && next.has_no_callers
                    || earlier.certainty == Certainty::Sure && differs(earlier)
            }),
            Certainty::Likely if is_settled => names_exception && earlier.all(differs),
            Certainty::Likely => earlier.any(|earlier| earlier.wording == next.wording),
            Certainty::Register | Certainty::Doubtful => false,
        }
    }

    /// After a stack, the same headline again or another exception starts the next crash.
    fn is_ended_by_mention(&self, next: &Mention) -> bool {
        let Some(exception) = next.exception.as_ref().filter(|_| !self.stacks.is_empty()) else { return false };
        let first_stack = self.stacks[0].rows[0].line;
        let headlines = self
            .mentions
            .iter()
            .take(COMPARED)
            .filter(|(line, mention)| *line <= first_stack && mention.names_exception());
        let is_same = |mention: &Mention| {
            mention
                .exception
                .as_ref()
                .is_some_and(|known| (&known.code, &known.name) == (&exception.code, &exception.name))
        };
        let mut headlines = headlines.map(|(_, mention)| mention).peekable();
        headlines.peek().is_some()
            && (headlines.clone().any(|mention| mention.wording == next.wording) || !headlines.any(is_same))
    }

    /// The mentions just before `line`, which belong to the crash that is stated there.
    fn take_headline(&mut self, line: usize) -> Vec<(usize, Mention)> {
        let first = line.saturating_sub(HEADLINE_REACH).max(self.last_place.map_or(0, |last| last + 1));
        let mut start = self.mentions.partition_point(|(at, _)| *at < first);
        // Where the fault's own line names the exception, the lines before it end the last crash.
        if self.mentions.last().is_some_and(|(at, mention)| *at == line && mention.names_exception()) {
            start = self.mentions.len() - 1;
        }
        self.mentions.split_off(start)
    }

    fn places(&self) -> impl Iterator<Item = &Place> {
        let rows = self.stacks.iter().flat_map(|stack| &stack.rows).chain(&self.lone_rows);
        self.statements.iter().map(|statement| &statement.place).chain(rows.filter_map(|row| row.place.as_ref()))
    }
}

fn part(items: Vec<Item>, listed: &Process, loose: &mut Vec<Row>) -> Vec<Crash> {
    let mut crashes = Vec::new();
    let mut crash = Crash::default();
    for item in items {
        match item {
            Item::Mention(line, mention) => {
                if crash.is_ended_by_mention(&mention) {
                    crashes.push(std::mem::take(&mut crash));
                }
                crash.mentions.push((line, mention));
            }
            Item::Statement(statement) => {
                if crash.is_ended_by_statement(&statement) {
                    let next = Crash { mentions: crash.take_headline(statement.place.line), ..Crash::default() };
                    crashes.push(std::mem::replace(&mut crash, next));
                }
                crash.last_place = Some(statement.place.line);
                crash.statements.push(statement);
            }
            Item::Stack(mut run) => {
                columns::reconcile(&mut run.rows, listed);
                crash.last_place = run.rows.iter().map(|row| row.line).max().or(crash.last_place);
                crash.stacks.extend(Some(run).filter(|run| !run.rows.is_empty()));
            }
            Item::Lone(row) => {
                let mut rows = vec![row];
                columns::reconcile(&mut rows, listed);
                crash.lone_rows.append(&mut rows);
            }
            Item::Loose(row) => loose.push(row),
        }
    }
    crashes.push(crash);
    crashes
}

/// A row with both an address and an offset shows where its module was, for the rows that have only an address.
fn shown_bases(crashes: &[Crash], listed: &Process) -> Vec<LoadedModule> {
    let mut modules = Vec::new();
    let mut last_bases = FxHashMap::default();
    for crash in crashes {
        let mut seen = FxHashSet::default();
        for place in crash
            .places()
            .filter(|place| place.settled.is_none() && place.offsets.iter().all(|&offset| offset < LARGEST_MODULE))
        {
            let (Some(name), Some(base)) = (&place.module.name, place.base()) else { continue };
            if !listed.places(name)
                && seen.insert(module_key(name))
                && last_bases.insert(module_key(name), base) != Some(base)
            {
                let first_line = crash.places().next().map_or(place.line, |first| first.line);
                modules.push(LoadedModule::new(first_line, place.module.clone(), Some(base)));
            }
        }
    }
    modules
}

pub(super) fn read(Lines { lines, mut modules }: Lines) -> Reading {
    let items = runs::join(lines);
    let has_place = |item: &&Item| matches!(item, Item::Statement(_) | Item::Stack(_) | Item::Lone(_));
    let first_frame = items.iter().find(has_place).map_or(usize::MAX, Item::line);
    let listed = Process::of(modules.clone(), first_frame);
    let mut loose = Vec::new();
    let crashes = part(items, &listed, &mut loose);
    modules.extend(shown_bases(&crashes, &listed));

    let mut reading = Reading { process: Process::of(modules, first_frame), ..Reading::default() };
    reading
        .other_addresses
        .extend(loose.iter().filter_map(|row| row.place.as_ref().filter(|place| !place.is_null())?.frame()));
    for crash in crashes {
        report::add(crash, &mut reading);
    }
    reading.other_addresses.sort_by_key(|frame| frame.line);
    reading
}
