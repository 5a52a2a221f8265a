//! Visits every state that some programs can bring a store into, one call of the backend at a time.
//!
//! A program's next call depends only on the replies that it has had, so it needs no thread: it is run
//! again from the start for each new sequence of replies. Promises are checked in every state, and so
//! also wherever any of the programs stops for good.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use super::memory::{self, Announcements, Call, Direct, Files, Replay, Reply};

const MAX_PROGRAMS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fate {
    Succeeds,
    Fails,
    /// The write is done, but its reply is lost.
    FailsAfterwards,
}

/// How much may go wrong in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub failures: u8,
    /// How often another program gets a turn before the running one has ended. `None` is any number.
    pub interruptions: Option<u8>,
}

/// Where a program is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Position {
    /// An index into `Explorer::stops`.
    Before(usize),
    Promised,
    GaveUp,
}

/// A program that has had certain replies, and is about to make a call.
struct Stop {
    /// The stop before this one, and the reply that led here.
    previous: Option<(usize, Arc<Reply>)>,
    call: Arc<Call>,
    successors: Vec<(Arc<Reply>, Position)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    /// An index into `Explorer::versions`.
    files: usize,
    positions: [Position; MAX_PROGRAMS],
    left: Limits,
    /// The program that made the last call, if interruptions are counted.
    running: Option<usize>,
}

impl State {
    /// `None` if that would be one interruption too many.
    fn with_turn_for(mut self, program: usize) -> Option<Self> {
        if let Some(left) = self.left.interruptions {
            let is_interrupted =
                |other: usize| other != program && matches!(self.positions[other], Position::Before(_));
            self.left.interruptions = Some(left.checked_sub(self.running.is_some_and(is_interrupted).into())?);
            self.running = Some(program);
        }
        Some(self)
    }
}

pub struct Explorer<'a> {
    programs: &'a [Program],
    announcements: Announcements,
    copies: &'a Path,
    stops: Vec<Stop>,
    versions: Vec<Arc<Files>>,
    version_numbers: FxHashMap<Arc<Files>, usize>,
    steps: FxHashMap<(usize, usize, Fate), (Position, usize)>,
    /// Pairs of a program and a version that keeps its promise.
    checked: FxHashSet<(usize, usize)>,
    visited: FxHashSet<State>,
    /// The program, stop and fate of each step that led to the present state.
    trail: Vec<(usize, usize, Fate)>,
}

impl<'a> Explorer<'a> {
    pub fn new(programs: &'a [Program], announcements: Announcements, copies: &'a Path) -> Self {
        Self {
            programs,
            announcements,
            copies,
            stops: Vec::new(),
            versions: Vec::new(),
            version_numbers: FxHashMap::default(),
            steps: FxHashMap::default(),
            checked: FxHashSet::default(),
            visited: FxHashSet::default(),
            trail: Vec::new(),
        }
    }

    /// The error has the steps that break a promise.
    pub fn explore(mut self, files: Files, limits: Limits) -> Result<(), String> {
        let files = self.version_number(files);
        let mut positions = [Position::GaveUp; MAX_PROGRAMS];
        for (program, position) in positions.iter_mut().enumerate().take(self.programs.len()) {
            *position = self.replay(program, None, files);
        }
        self.visit(State { files, positions, left: limits, running: None })?;
        for program in 0..self.programs.len() {
            assert!(self.checked.iter().any(|&(checked, _)| checked == program), "program {program} never succeeds");
        }
        Ok(())
    }

    fn visit(&mut self, state: State) -> Result<(), String> {
        let may_promise =
            |(program, position): (&Program, Position)| program.promises() && position != Position::GaveUp;
        if !self.programs.iter().zip(state.positions).any(may_promise) || !self.visited.insert(state) {
            return Ok(());
        }
        for program in 0..self.programs.len() {
            match state.positions[program] {
                Position::GaveUp => {}
                Position::Promised => self.check_promise(program, state.files)?,
                Position::Before(stop) => {
                    let Some(mut state) = state.with_turn_for(program) else { continue };
                    self.visit_after(state, program, stop, Fate::Succeeds)?;
                    if state.left.failures > 0 {
                        state.left.failures -= 1;
                        self.visit_after(state, program, stop, Fate::Fails)?;
                        if self.stops[stop].call.is_write() {
                            self.visit_after(state, program, stop, Fate::FailsAfterwards)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn visit_after(&mut self, mut state: State, program: usize, stop: usize, fate: Fate) -> Result<(), String> {
        let key = (stop, state.files, fate);
        let known = self.steps.get(&key).copied();
        (state.positions[program], state.files) = known.unwrap_or_else(|| {
            let step = self.step(program, stop, state.files, fate);
            self.steps.insert(key, step);
            step
        });
        self.trail.push((program, stop, fate));
        self.visit(state)?;
        self.trail.pop();
        Ok(())
    }

    fn step(&mut self, program: usize, stop: usize, mut version: usize, fate: Fate) -> (Position, usize) {
        let call = self.stops[stop].call.clone();
        let reply = if fate == Fate::Succeeds { call.reply(&self.versions[version]) } else { Reply::Failed };
        if call.is_write() && fate != Fate::Fails {
            let mut files = Files::clone(&self.versions[version]);
            call.apply(&mut files);
            version = self.version_number(files);
        }
        let known = self.stops[stop].successors.iter().find(|(known, _)| **known == reply).map(|&(_, next)| next);
        (known.unwrap_or_else(|| self.replay(program, Some((stop, Arc::new(reply))), version)), version)
    }

    /// Where the program is after a reply that it has not had before. It runs on to its end, which
    /// gives the further stops of that run too.
    fn replay(&mut self, program: usize, mut previous: Option<(usize, Arc<Reply>)>, version: usize) -> Position {
        let earlier = std::iter::successors(previous.as_ref(), |(stop, _)| self.stops[*stop].previous.as_ref());
        let history = earlier.map(|(stop, reply)| (self.stops[*stop].call.clone(), reply.clone())).collect();
        let files = self.versions[version].clone();
        let replay = Replay { history, files, rest: Vec::new(), program, announcements: self.announcements };
        let (replay, has_promised) = memory::run(replay, self.copies, |store| self.programs[program].run(store));

        let end = if has_promised { Position::Promised } else { Position::GaveUp };
        let first = if replay.rest.is_empty() { end } else { Position::Before(self.stops.len()) };
        for (call, reply) in replay.rest {
            let stop = self.stops.len();
            self.link(previous.as_ref(), Position::Before(stop));
            self.stops.push(Stop { previous, call: Arc::new(call), successors: Vec::new() });
            previous = Some((stop, Arc::new(reply)));
        }
        self.link(previous.as_ref(), end);
        first
    }

    fn link(&mut self, previous: Option<&(usize, Arc<Reply>)>, next: Position) {
        if let Some((stop, reply)) = previous {
            self.stops[*stop].successors.push((reply.clone(), next));
        }
    }

    fn version_number(&mut self, files: Files) -> usize {
        *self.version_numbers.entry(Arc::new(files)).or_insert_with_key(|files| {
            self.versions.push(files.clone());
            self.versions.len() - 1
        })
    }

    fn check_promise(&mut self, program: usize, version: usize) -> Result<(), String> {
        if !self.checked.insert((program, version)) {
            return Ok(());
        }
        let direct = Direct { files: Files::clone(&self.versions[version]), calls: Vec::new() };
        let (_, is_kept) = memory::run(direct, self.copies, |store| self.programs[program].is_promise_kept(store));
        if is_kept {
            return Ok(());
        }
        let mut steps = format!("{:?} was promised, and is lost after:\n", self.programs[program]);
        for &(program, stop, fate) in &self.trail {
            let call = match &*self.stops[stop].call {
                Call::Put(path, _) => format!("Put({path:?})"),
                call => format!("{call:?}"),
            };
            steps += &format!("{:?}: {call} {fate:?}\n", self.programs[program]);
        }
        Err(steps)
    }
}
