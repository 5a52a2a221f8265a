//! Writes one crash as a report: its stacks without a handler's frames, and which addresses follow a call.

use rustc_hash::FxHashSet;

use super::crashes::Crash;
use super::exception::{self, Access, Exception, Mention};
use super::fault::{find, is_same};
use super::handler;
use super::line::{Certainty, Oddity, Row, Statement};
use super::place::{Likeness, Place};
use super::run::Run;
use super::{
    AddressKind, AddressSpec, NoAddress, Reading, ReadingAssumption, Report, ReportFrame, ReportKind, Stack, module_key,
};

/// How many lines after the statement of a fault its callers may start.
const CALLERS_REACH: usize = 100;

/// How far from the fault an assertion may stand. A log can have earlier ones that the program survived.
const ASSERTION_REACH: usize = 12;

struct Assembly<'a> {
    crash: &'a Crash,
    reading: &'a mut Reading,
    names_exception: bool,
}

impl Assembly<'_> {
    fn caller_kind(&self, row: &Row) -> AddressKind {
        match row.oddity {
            Oddity::SteppedBack => AddressKind::Exact,
            Oddity::MaybeSteppedBack if !self.names_exception => AddressKind::MaybeReturn,
            _ => AddressKind::Return,
        }
    }

    /// Whether the stack's first row is where its thread stopped, or the first that the text has lost.
    fn has_top(run: &Run) -> bool {
        let first = &run.rows[0];
        let is_later = first.index.is_some_and(|index| match first.oddity {
            Oddity::Summary | Oddity::SteppedBack => index.value > 0,
            _ => run.is_counted() && index.value > 1 && !run.starts_with_inlined_call && !run.counts_down(),
        });
        first.place.is_some() && !is_later
    }

    fn top_kind(&self, run: &Run) -> AddressKind {
        let is_deliberate =
            !self.names_exception && self.crash.mentions.iter().any(|(_, mention)| mention.is_deliberate);
        let is_recorded = run.heading.as_ref().is_some_and(|heading| heading.title.is_some() && !heading.is_thread);
        let first = &run.rows[0];
        match first.oddity {
            Oddity::SteppedBack => AddressKind::Exact,
            Oddity::Return => AddressKind::Return,
            _ if !Self::has_top(run) || is_recorded || is_deliberate => self.caller_kind(first),
            Oddity::Backtrace => AddressKind::BacktraceTop,
            _ => AddressKind::Exact,
        }
    }

    /// `top` is the frame above the rows. Rows that repeat it are its inlined calls.
    fn frames(&mut self, top: Option<(&Place, ReportFrame)>, rows: &[Row]) -> Vec<ReportFrame> {
        let is_exact_top = |row: &&Row| {
            top.as_ref().is_some_and(|(place, frame)| {
                frame.kind != AddressKind::Return && row.oddity != Oddity::SteppedBack && is_same(row, place)
            })
        };
        let repeats = rows.iter().take_while(is_exact_top).count();
        let mut frames: Vec<ReportFrame> = top.map(|(_, frame)| frame).into_iter().collect();
        for (at, row) in rows.iter().enumerate().skip(repeats) {
            let is_interrupted = at > 0 && rows[at - 1].oddity == Oddity::HandlerEnd;
            let kind = if is_interrupted { AddressKind::Exact } else { self.caller_kind(row) };
            match row.place.as_ref() {
                // A thread's root returns nowhere.
                Some(place) if place.is_null() => {}
                Some(place) => frames.extend(place.frame().map(|frame| ReportFrame { kind, ..frame })),
                None if row.oddity == Oddity::HandlerEnd => {}
                None => self.reading.unread.push(row.line),
            }
        }
        frames
    }

    fn whole(&mut self, run: &Run) -> Vec<ReportFrame> {
        let top = run.rows[0]
            .place
            .as_ref()
            .and_then(|place| Some((place, ReportFrame { kind: self.top_kind(run), ..place.frame()? })));
        let rows = &run.rows[usize::from(top.is_some())..];
        self.frames(top, rows)
    }

    /// The stack that crashed, without the handler's frames. The flag says whether it starts at the fault.
    fn crashed_frames(&mut self, run: &Run, fault: Option<&Statement>) -> (Vec<ReportFrame>, bool) {
        let below_handler = handler::last_row(&run.rows, self.crash.event()).map(|at| at + 1);
        let start = below_handler.unwrap_or(0);
        let left_out = |start: usize| {
            (start > 0 && run.rows[..start].iter().any(|row| row.place.is_some()))
                .then_some(ReadingAssumption::SignalHandlerLeftOut)
        };
        let first = run.rows[start].place.as_ref();
        let (place, skipped, rest) = match (fault, first) {
            (Some(fault), _) => match (find(run, &fault.place), first) {
                (Some((at, place)), _) => (place, at, at + 1),
                (None, Some(first)) if first.likeness(&fault.place) == Likeness::Unknown && !fault.place.is_null() => {
                    let mut place = first.clone();
                    place.learn_from(&fault.place);
                    (place, start, start + 1)
                }
                (None, _) => (fault.place.clone(), start, start),
            },
            (None, Some(first)) if below_handler.is_some() => (first.clone(), start, start + 1),
            (None, None) if below_handler.is_some() => return (self.frames(None, &run.rows[start..]), false),
            (None, _) => {
                let mut frames = self.whole(run);
                let is_own_report = self.crash.event() == handler::Event::Signal
                    && !matches!(run.rows[0].oddity, Oddity::Debugger | Oddity::SteppedBack);
                if let Some(top) = frames.first_mut().filter(|_| is_own_report && Self::has_top(run)) {
                    top.assumption = Some(ReadingAssumption::TopIsFault);
                }
                return (frames, Self::has_top(run));
            }
        };
        let kind = fault.map_or(AddressKind::Exact, |fault| fault.kind);
        let assumption = fault.and_then(|fault| fault.assumption).or(left_out(skipped));
        let mut top = place.frame().map(|frame| (&place, ReportFrame { kind, assumption, ..frame }));
        if let Some((_, frame)) =
            top.as_mut().filter(|_| fault.is_none() && handler::is_stepped_back(&run.rows[start - 1]))
        {
            frame.other_readings.extend(place.one_byte_on().frame().map(|next| next.address));
        }
        (self.frames(top, &run.rows[rest..]), true)
    }

    /// Whether a stack that lacks the fault can hold its callers.
    fn may_follow(run: &Run, fault: &Statement) -> bool {
        let distance = run.line().checked_sub(fault.place.line);
        find(run, &fault.place).is_some()
            || distance.is_some_and(|distance| distance <= CALLERS_REACH)
            || run.is_marked()
    }

    fn stacks(&mut self, fault: Option<&Statement>) -> (Vec<Stack>, ReportKind) {
        let title = |run: &Run| run.heading.as_ref().and_then(|heading| heading.title.clone());
        let runs = &self.crash.stacks;
        let crashed =
            self.crash.crashed_stack(fault).filter(|&at| fault.is_none_or(|fault| Self::may_follow(&runs[at], fault)));
        let mut stacks = Vec::new();
        let mut kind = if fault.is_some() { ReportKind::Crash } else { ReportKind::StacksOnly };
        if let Some(run) = crashed.map(|at| &runs[at]) {
            let (frames, starts_at_fault) = self.crashed_frames(run, fault);
            kind = if starts_at_fault { ReportKind::Crash } else { kind };
            stacks.push(Stack { title: title(run), frames });
        } else if let Some(fault) = fault {
            let frame = fault.place.frame().map(|frame| ReportFrame {
                kind: fault.kind,
                assumption: fault.assumption,
                ..frame
            });
            stacks.push(Stack { title: None, frames: frame.into_iter().collect() });
        }
        for (at, run) in runs.iter().enumerate() {
            let is_told_again = crashed.is_some_and(|crashed| at == crashed || repeats(run, &runs[crashed]));
            let is_fault_again = matches!((&run.rows[..], fault), ([only], Some(fault)) if is_same(only, &fault.place));
            if !is_told_again && !is_fault_again {
                stacks.push(Stack { title: title(run), frames: self.whole(run) });
            }
        }
        stacks.retain(|stack| !stack.frames.is_empty());
        (stacks, kind)
    }

    fn exception(&self, fault: Option<&Statement>, top: &ReportFrame) -> Option<Exception> {
        let mut mentions: Vec<&(usize, Mention)> = self.crash.mentions.iter().collect();
        let line = fault.map_or(top.line, |fault| fault.place.line);
        mentions.sort_by_key(|(at, _)| at.abs_diff(line));
        let mut close = mentions.iter().filter(|(at, _)| at.abs_diff(line) <= ASSERTION_REACH);
        let last_words = close.find_map(|(_, mention)| mention.detail.clone());
        // A signature names its exception itself, and one that stands near it is of something else.
        let is_near = |at: usize| !fault.is_some_and(|fault| fault.has_no_callers) || at == line;
        let mentions: Vec<&Mention> =
            mentions.into_iter().filter(|(at, _)| is_near(*at)).map(|(_, mention)| mention).collect();
        let mut exception = exception::combined(fault.and_then(|fault| fault.exception.clone()), &mentions)?;
        if exception.may_be_deliberate() {
            exception.detail = exception.detail.or(last_words);
        }
        if let AddressSpec::Nowhere(NoAddress::NullCall(address)) = top.address {
            (exception.access, exception.data_address) = (Some(Access::Execute), Some(address));
        }
        Some(exception)
    }

    /// Rows that are in no stack: the fault if there is no other, repeats of a frame, or not understood.
    fn add_lone_rows(&mut self, stacks: &[Stack]) {
        let places = || self.crash.stacks.iter().flat_map(|run| &run.rows).filter_map(|row| row.place.as_ref());
        let known: FxHashSet<Key> =
            places().chain(self.crash.statements.iter().map(|statement| &statement.place)).flat_map(keys).collect();
        for row in &self.crash.lone_rows {
            let Some(place) = row.place.as_ref().filter(|place| !keys(place).any(|key| known.contains(&key))) else {
                continue;
            };
            if stacks.is_empty() {
                self.reading.reports.extend(place.frame().map(Report::question));
            } else if row.oddity != Oddity::Summary {
                self.reading.unread.push(row.line);
                self.reading.other_addresses.extend(place.frame());
            }
        }
    }
}

/// A name, which is empty for an absolute address, and a distance from it.
type Key = (String, u64);

fn keys(place: &Place) -> impl Iterator<Item = Key> {
    let module = module_key(place.module.name.as_deref().unwrap_or_default());
    let from_module = place.offsets.iter().map(move |&offset| (module.clone(), offset));
    let from_symbol =
        place.symbol.iter().flat_map(|(name, distances)| distances.iter().map(|&distance| (name.clone(), distance)));
    place.addresses.iter().map(|&address| (String::new(), address)).chain(from_module).chain(from_symbol)
}

/// Reports often give the stack that crashed twice, once in short. Two threads may wait at one place, though.
fn repeats(run: &Run, crashed: &Run) -> bool {
    let has_own_title = run.heading.as_ref().is_some_and(|heading| heading.title.is_some()) && !run.is_marked();
    let is_other_thread = has_own_title
        && (crashed.is_thread() || !run.is_thread())
        && (!crashed.is_marked() || run.rows.len() != crashed.rows.len());
    let mut pairs = run.rows.iter().zip(&crashed.rows);
    !is_other_thread
        && run.rows.len() <= crashed.rows.len()
        && pairs.all(|(row, other)| row.place.as_ref().is_none_or(|place| is_same(other, place)))
        && run.rows.iter().any(|row| row.place.is_some())
}

/// Where a crash has no statement and no stack, a row that stands alone is all that it says of the fault.
fn promote_lone_row(crash: &mut Crash) {
    let has_stack = crash.stacks.iter().flat_map(|run| &run.rows).any(|row| row.place.is_some());
    let has_statement = crash.statements.iter().any(|statement| statement.certainty >= Certainty::Likely);
    if has_stack || has_statement {
        return;
    }
    let names_exception = crash.names_exception();
    let summary = || crash.lone_rows.iter().position(|row| row.oddity == Oddity::Summary);
    let first = crash.lone_rows.iter().position(|row| names_exception && row.oddity != Oddity::Summary);
    if let Some(at) = first.or_else(summary) {
        crash.stacks.push(Run::of(crash.lone_rows.remove(at)));
    }
}

pub(super) fn add(mut crash: Crash, reading: &mut Reading) {
    promote_lone_row(&mut crash);
    let mut assembly = Assembly { crash: &crash, reading, names_exception: crash.names_exception() };
    let fault = crash.fault();
    let (stacks, kind) = assembly.stacks(fault.as_ref());
    assembly.add_lone_rows(&stacks);
    if let Some(first) = stacks.first() {
        let exception = assembly.exception(fault.as_ref(), &first.frames[0]);
        reading.reports.push(Report { kind, exception, stacks });
    } else {
        let places = crash.statements.iter().map(|statement| &statement.place).filter(|place| !place.is_null());
        reading.other_addresses.extend(places.filter_map(Place::frame));
    }
}
