//! Crash texts as people paste them.
//!
//! There are hundreds of crash handlers, but their lines have few parts. So a text is read by its
//! shape, in steps that each know only the one before:
//!
//! 1. `text` and `log_prefix` normalise it, and `structured` writes JSON and XML as lines.
//! 2. `lines` says what each line is: by `signature` and `layouts` where shape cannot tell, and
//!    otherwise by its `tokens`, their `labels`, and the `parts` and the `place` that they make.
//! 3. `runs` joins rows into a `run`, `items` tells which runs are stacks, and `columns` lets a
//!    stack's rows explain each other.
//! 4. `crashes` parts one crash from the next, `fault` and `handler` find where each happened, and
//!    `report` writes it down.
//!
//! What is said of modules goes to `loaded`. A list of plain addresses is read by `query` alone,
//! and by `list` if its end has yet to come.

mod columns;
mod crashes;
mod exception;
mod fault;
mod fields;
mod handler;
mod heading;
mod items;
mod labels;
mod layouts;
mod line;
mod lines;
mod list;
mod loaded;
mod log_prefix;
mod parts;
mod place;
mod query;
mod report;
mod run;
mod runs;
mod signature;
mod structured;
mod text;
mod tokens;

pub(crate) use exception::{Access, Exception, fast_fail_name};
pub(crate) use list::{is_long_list, is_short_list, read_list};
#[cfg(test)]
pub(crate) use loaded::LoadedModule;
pub(crate) use loaded::{Anchor, Process, Relocation};
pub(crate) use query::{bare_number, query};
pub(crate) use text::{clean, is_binary};

use self::layouts::Tier;
use self::structured::Rewritten;
use crate::model::address::{SectionOffset, Va};
use crate::model::identity::{DebugId, Machine, file_name};

/// Letter case is ignored, `^` and `$` match at each line, and `HEX` stands for a hexadecimal digit.
fn compile(pattern: &str) -> regex::Regex {
    let pattern = pattern.replace("HEX", "[0-9a-f]").replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]");
    let pattern = pattern.replace(r"\w", "[0-9a-z_]");
    regex::Regex::new(&format!("(?im){pattern}")).expect("the tests compile every pattern")
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::formats::crash::compile($text));
        &*PATTERN
    }};
}
use pattern;

/// An address, in one of the ways that reports give it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AddressSpec {
    Absolute(Va),
    /// A number on its own, which options may make relative.
    Bare(u64),
    /// From the start of the module.
    Relative(u64),
    /// The address that it would have if its module were at the preferred base, as sanitizers give it.
    Linked(u64),
    Section(SectionOffset),
    Symbol {
        name: String,
        offset: u32,
    },
    /// The `pc` of a tombstone's frame, and the major version of Android if the text has it.
    TombstonePc {
        pc: u64,
        android: Option<u32>,
    },
    /// From the start of an ELF file.
    FileOffset(u64),
    /// From the start of the mapping that holds an ELF module's code.
    InCodeMapping(u64),
    Nowhere(NoAddress),
}

/// Why a report gives no address that could be looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoAddress {
    /// Windows Error Reporting gave a hash of the stack in place of a module.
    StackHash,
    /// Windows Error Reporting called the module "unknown".
    UnknownModule(Va),
    /// No module of a minidump holds the address.
    OutsideModules(Va),
    /// The program ran on at 0, or just above it.
    NullCall(Va),
}

/// What had to be assumed to read a frame out of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadingAssumption {
    /// Of two addresses in a sentence, the first is the instruction and the second the data.
    InstructionComesFirst,
    /// The frames above this one were a signal handler's.
    SignalHandlerLeftOut,
    /// A program caught a signal and took its own stack, and nothing shows where its handler's frames end.
    TopIsFault,
    /// The address is in a module that had been unloaded.
    UnloadedModule,
}

/// What a report says about a module's build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModuleQuery {
    pub name: Option<String>,
    /// Longer readings of a name that may hold spaces, longest first.
    pub longer_names: Vec<String>,
    pub timestamp: Option<u32>,
    pub image_size: Option<u32>,
    pub debug_id: Option<DebugId>,
    pub version: Option<String>,
    /// Whether the module is certainly 64-bit, or certainly not.
    pub is_64_bit: Option<bool>,
    /// The processor that the report was made on, which may have emulated the module's.
    pub machine: Option<Machine>,
}

impl ModuleQuery {
    pub fn named(path: &str) -> Self {
        Self { name: Some(file_name(path.trim()).to_owned()), ..Self::default() }
    }

    /// Whether it has what tells one build of a module from the others.
    pub fn identifies_build(&self) -> bool {
        self.debug_id.is_some() || self.timestamp.is_some()
    }

    /// Takes in what another line says of the same module.
    pub fn learn_from(&mut self, other: &Self) {
        let has_extension = |name: &Option<String>| name.as_ref().is_some_and(|name| name.contains('.'));
        if self.name.is_none() || !has_extension(&self.name) && has_extension(&other.name) {
            self.name.clone_from(&other.name);
            self.longer_names.clone_from(&other.longer_names);
        }
        self.timestamp = self.timestamp.or(other.timestamp);
        self.image_size = self.image_size.or(other.image_size);
        self.debug_id = self.debug_id.take().or_else(|| other.debug_id.clone());
        self.version = self.version.take().or_else(|| other.version.clone());
        self.is_64_bit = self.is_64_bit.or(other.is_64_bit);
    }
}

/// What the spellings of a module's name have in common. Debuggers drop the extension, and write `_` for marks.
fn module_key(name: &str) -> String {
    let name = name.to_lowercase();
    let stem = match name.split_once(".so.") {
        Some((stem, _version)) => stem,
        None => tokens::without_module_extension(&name),
    };
    stem.replace(|c: char| !c.is_alphanumeric(), "_")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressKind {
    /// The instruction itself.
    Exact,
    /// The instruction after a call. The line is that of the call.
    Return,
    /// The first line of glibc's backtrace: a return address, unless a crash handler cut off its own frames.
    BacktraceTop,
    /// A return address that may have been stepped back already.
    MaybeReturn,
}

/// One code address in a report.
#[derive(Clone, Debug)]
pub(crate) struct ReportFrame {
    /// The address as the report spells it.
    pub text: String,
    /// The line that it is on, counted from 0.
    pub line: usize,
    pub address: AddressSpec,
    /// What else its numbers can mean. Only the build can tell.
    pub other_readings: Vec<AddressSpec>,
    /// The absolute address, where the text gives it beside an offset.
    pub loaded_at: Option<Va>,
    pub module: ModuleQuery,
    pub kind: AddressKind,
    pub assumption: Option<ReadingAssumption>,
}

impl ReportFrame {
    pub fn new(text: &str, line: usize, address: AddressSpec, module: ModuleQuery) -> Self {
        Self {
            text: text.to_owned(),
            line,
            address,
            other_readings: Vec::new(),
            loaded_at: None,
            module,
            kind: AddressKind::Exact,
            assumption: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stack {
    /// What the text calls it: a thread, or "freed by thread T0".
    pub title: Option<String>,
    /// Innermost first. There is at least one.
    pub frames: Vec<ReportFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReportKind {
    /// An address that was simply asked about.
    Question,
    /// The first stack starts at the fault.
    Crash,
    /// The text has no address for the fault, or does not say in which thread it was.
    StacksOnly,
}

#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub kind: ReportKind,
    pub exception: Option<Exception>,
    /// There is at least one.
    pub stacks: Vec<Stack>,
}

impl Report {
    pub fn question(frame: ReportFrame) -> Self {
        Self { kind: ReportKind::Question, exception: None, stacks: vec![Stack { title: None, frames: vec![frame] }] }
    }
}

/// All that was understood of one text.
#[derive(Default)]
pub(crate) struct Reading {
    pub reports: Vec<Report>,
    pub process: Process,
    /// The numbers of the lines that look like frames and are in no report, in rising order.
    pub unread: Vec<usize>,
    /// Numbers outside the reports that may be addresses of code.
    pub other_addresses: Vec<ReportFrame>,
}

impl Reading {
    fn frames_mut(&mut self) -> impl Iterator<Item = &mut ReportFrame> {
        let stacks = self.reports.iter_mut().flat_map(|report| &mut report.stacks);
        stacks.flat_map(|stack| &mut stack.frames).chain(&mut self.other_addresses)
    }

    /// For a text that was rewritten. `original` keeps the order of the lines.
    fn renumber(&mut self, original: impl Fn(usize) -> usize) {
        for frame in self.frames_mut() {
            frame.line = original(frame.line);
        }
        self.process.renumber(&original);
        self.unread = self.unread.iter().map(|&line| original(line)).collect();
        self.unread.sort_unstable();
        self.unread.dedup();
    }

    fn has_stack(&self) -> bool {
        self.reports.iter().any(|report| report.kind != ReportKind::Question)
    }

    /// A debugger tells a crash in short when it stops, and in full when it is asked.
    fn drop_short_tellings(&mut self) {
        self.reports.reverse();
        self.reports.dedup_by(|short, full| {
            let ([short], full) = (&short.stacks[..], &full.stacks[0]) else { return false };
            let mut pairs = short.frames.iter().zip(&full.frames);
            short.title.is_some()
                && short.frames.len() < full.frames.len()
                && pairs.all(|(a, b)| a.text == b.text && a.module == b.module)
        });
        self.reports.reverse();
    }

    /// Adds to each frame what the text says elsewhere of its module's build.
    fn identify_builds(&mut self) {
        let process = std::mem::take(&mut self.process);
        for frame in self.frames_mut().filter(|frame| !frame.module.identifies_build()) {
            if let Some(listed) = frame.module.name.as_deref().and_then(|name| process.named(name, frame.line)) {
                frame.module.learn_from(&listed.module);
            }
        }
        self.process = process;
    }
}

/// A text of no more lines than this may just have paragraphs of one line.
const DOUBLE_SPACED_LINES: usize = 3;

/// `text` is clean.
pub(crate) fn read(text: &str) -> Reading {
    // Mail programs and terminals that take CR and LF for a line end each leave an empty line after every line.
    let is_double_spaced =
        text.lines().nth(DOUBLE_SPACED_LINES).is_some() && text.lines().skip(1).step_by(2).all(str::is_empty);
    if !is_double_spaced {
        return read_single_spaced(text);
    }
    let mut reading = read_single_spaced(&text.lines().step_by(2).flat_map(|line| [line, "\n"]).collect::<String>());
    reading.renumber(|line| 2 * line);
    reading
}

fn read_single_spaced(text: &str) -> Reading {
    let text = log_prefix::strip(&text::plain(text));
    if let Some(reports) = query::only_queries(&text) {
        return Reading { reports, ..Reading::default() };
    }
    // An event's XML is a crash signature, which is read by the order of its values.
    let rewritten = structured::rewrite(&text).filter(|_| signature::read(&text).is_empty());
    let (text, line_map) = match rewritten {
        Some(Rewritten { text, lines }) => (text, lines),
        None => (text, structured::LineMap::default()),
    };
    let mut reading = crashes::read(lines::read(&text, Tier::Named));
    if !reading.has_stack() && layouts::any_fits(&text, Tier::LastResort) {
        reading = crashes::read(lines::read(&text, Tier::LastResort));
    }
    if reading.reports.is_empty() {
        reading.reports = query::lines(&text, std::mem::take(&mut reading.other_addresses), &reading.unread);
    }
    reading.process = reading.process.with_remarks_in(&text);
    reading.drop_short_tellings();
    reading.identify_builds();
    reading.renumber(|line| line_map.original(line));
    reading
}
