//! What is said about one address. The fields are those of the JSON output, in its order.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Assumption, DumpedProcess, Excerpt, Proof, Reason, Trust, Unresolved};
use crate::formats::crash::Exception;
use crate::model::address::{Rva, Va};
use crate::model::identity::{DebugId, Machine};
use crate::model::provenance::ShownProvenance;

/// Whether an [`Answer`] names a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AnswerStatus {
    /// It does.
    Resolved,
    /// Several modules, builds or bases fit, and nothing says which is meant.
    Ambiguous,
    /// It does not, for some other reason.
    Unresolved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// It was simply asked about.
    Address,
    Fault,
    /// A caller of the fault, or a frame of another thread.
    Caller,
}

/// A function, or a call that was inlined into one, and the place in its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SourceFrame {
    /// The name as the source has it, not as the linker does. Where the symbols have no name, it is
    /// a description, such as "an unnamed function after main".
    pub function: String,
    /// The path as the compiler wrote it.
    pub file: Option<String>,
    /// Counted from 1.
    pub line: Option<u32>,
    /// The line in the repository's web view, at the commit that was built.
    pub url: Option<String>,
    #[serde(skip)]
    pub(crate) is_named: bool,
}

/// What stands in for a name that the symbols do not have.
#[derive(Clone, Debug)]
pub(crate) enum Unnamed {
    /// `after` is the nearest function before it that has a name.
    Function {
        after: Option<String>,
    },
    InlinedCall,
}

/// A further name for the same code. JSON has only the linker's spelling.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Alias {
    /// As the linker saw it.
    pub symbol: String,
    /// As the source has it.
    #[serde(skip)]
    pub function: String,
}

/// A distance from a function's entry. Code that was moved out of line can lie before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionOffset(pub i64);

/// A build, as people tell it from others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct BuildName {
    pub module: String,
    pub machine: Option<Machine>,
    #[serde(serialize_with = "in_hex")]
    pub timestamp: Option<u32>,
    pub debug_id: Option<DebugId>,
    pub version: Option<String>,
    pub releases: Vec<String>,
    pub third_party: bool,
    /// The database in the store, or the file given with `--in`.
    pub symbols: String,
    #[serde(flatten)]
    pub provenance: ShownProvenance,
}

pub(super) fn in_hex<S: Serializer>(timestamp: &Option<u32>, serializer: S) -> Result<S::Ok, S::Error> {
    timestamp.map(|timestamp| format!("{timestamp:#010x}")).serialize(serializer)
}

/// What the answer would be, if this were the build and the base.
#[derive(Debug, Serialize)]
pub(crate) struct Candidate {
    #[serde(flatten)]
    pub build: Arc<BuildName>,
    pub base: Option<Va>,
    pub rva: Option<Rva>,
    pub frames: Vec<SourceFrame>,
    #[serde(skip)]
    pub is_return: bool,
}

/// What is at one address, or why that cannot be told.
///
/// It serializes as one of the `results` of `postlink resolve --format json`, which has more detail.
#[derive(Debug, Serialize)]
pub struct Answer {
    pub(crate) query: String,
    pub(crate) status: AnswerStatus,
    pub(crate) reason: Option<Reason>,
    pub(crate) module: Option<String>,
    pub(crate) rva: Option<Rva>,
    pub(crate) symbol: Option<String>,
    pub(crate) offset: Option<FunctionOffset>,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) frames: Vec<SourceFrame>,
    pub(crate) role: Role,
    /// The file that the report came from.
    pub(crate) report: Option<String>,
    pub(crate) exception: Option<Exception>,
    pub(crate) build: Option<BuildName>,
    pub(crate) matched_by: Vec<Proof>,
    pub(crate) assumptions: Vec<Assumption>,
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) thread: Option<u32>,
    pub(crate) found_by: Option<Trust>,
    pub(crate) instruction: Option<String>,
    pub(crate) source: Option<Excerpt>,
    /// Counts the stacks of one report from 0.
    pub(crate) stack: usize,
    pub(crate) stack_title: Option<String>,
    pub(crate) blamed: bool,
    /// On the first answer of a dump, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) process: Option<Box<DumpedProcess>>,
    /// How many candidates are past [`ResolveOptions::listed_candidates`](super::ResolveOptions).
    #[serde(skip)]
    pub(crate) unlisted_candidates: usize,
    /// Which of `frames` is blamed.
    #[serde(skip)]
    pub(crate) blamed_depth: usize,
    /// It is in a module that the user has archived or given, though perhaps not in this build of it.
    #[serde(skip)]
    pub(crate) is_own: bool,
    /// The line of the text that has the address, counted from 0.
    #[serde(skip)]
    pub(crate) line: usize,
    #[serde(skip)]
    pub(crate) starts_stack: bool,
    /// `rva` is a return address, and was looked up one byte back.
    #[serde(skip)]
    pub(crate) is_return: bool,
}

/// A line that looks like a frame, and was not understood.
#[derive(Debug, Serialize)]
pub(crate) struct UnreadLine {
    /// The file that it is in.
    pub report: Option<String>,
    /// Counted from 1.
    pub line: usize,
    pub text: String,
}

/// All that comes of one or more inputs.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub answers: Vec<Answer>,
    pub unread: Vec<UnreadLine>,
}

impl Findings {
    pub fn append(&mut self, mut other: Self) {
        self.answers.append(&mut other.answers);
        self.unread.append(&mut other.unread);
    }

    /// Says which file all this came from.
    pub(super) fn name_report(&mut self, file: &std::path::Path) {
        let file = Some(file.display().to_string());
        self.answers.iter_mut().for_each(|answer| answer.report.clone_from(&file));
        self.unread.iter_mut().for_each(|line| line.report.clone_from(&file));
    }

    /// A fault or a plain query has no answer, or nothing has one.
    pub fn is_failure(&self) -> bool {
        let is_unresolved = |answer: &Answer| answer.status != AnswerStatus::Resolved;
        self.answers.iter().any(Answer::is_failure)
            || !self.answers.is_empty() && self.answers.iter().all(is_unresolved)
    }
}

impl From<Vec<Answer>> for Findings {
    fn from(answers: Vec<Answer>) -> Self {
        Self { answers, unread: Vec::new() }
    }
}

impl Answer {
    /// The address as the report spells it.
    pub fn query(&self) -> &str {
        &self.query
    }

    /// Whether it is resolved.
    pub fn status(&self) -> AnswerStatus {
        self.status
    }

    /// Why it is not resolved. `None` if it is.
    pub fn reason(&self) -> Option<&Reason> {
        self.reason.as_ref()
    }

    /// The module's file name, which is often known even if the address is not resolved.
    pub fn module(&self) -> Option<&str> {
        self.module.as_deref()
    }

    /// The distance from the start of the module.
    pub fn rva(&self) -> Option<u32> {
        self.rva.map(|rva| rva.0)
    }

    /// The innermost inlined function comes first. Empty unless the address is resolved.
    pub fn frames(&self) -> &[SourceFrame] {
        &self.frames
    }

    /// Whether a crash happened here, as opposed to a caller or an address that was only asked about.
    pub fn is_fault(&self) -> bool {
        self.role == Role::Fault
    }

    /// Whether this is the frame of its crash to open first: the first that is neither the system's,
    /// the runtime's nor a third party's.
    pub fn is_blamed(&self) -> bool {
        self.blamed
    }

    /// `module+offset`, or else the report's own spelling.
    pub(crate) fn address(&self) -> String {
        match (&self.module, self.rva) {
            (Some(module), Some(rva)) => format!("{module}+{rva}"),
            _ => self.query.clone(),
        }
    }

    /// Its innermost function that is no helper.
    pub(crate) fn blamed_frame(&self) -> Option<&SourceFrame> {
        self.frames.get(self.blamed_depth)
    }

    /// It was found by scanning the stack, or rests on a frame that was.
    pub(crate) fn is_guess(&self) -> bool {
        self.found_by == Some(Trust::Scan) || self.assumptions.contains(&Assumption::RestsOnScan)
    }

    pub(crate) fn starts_report(&self) -> bool {
        self.role != Role::Caller || self.starts_stack && self.stack == 0
    }

    /// A fault or a plain query without an answer. Callers often have none, being in other people's code.
    pub(crate) fn is_failure(&self) -> bool {
        self.role != Role::Caller && self.status != AnswerStatus::Resolved
    }

    pub(super) fn new(query: String) -> Self {
        Self {
            query,
            status: AnswerStatus::Unresolved,
            reason: None,
            module: None,
            rva: None,
            symbol: None,
            offset: None,
            aliases: Vec::new(),
            frames: Vec::new(),
            role: Role::Address,
            report: None,
            exception: None,
            build: None,
            matched_by: Vec::new(),
            assumptions: Vec::new(),
            candidates: Vec::new(),
            thread: None,
            found_by: None,
            instruction: None,
            source: None,
            stack: 0,
            stack_title: None,
            blamed: false,
            process: None,
            unlisted_candidates: 0,
            blamed_depth: 0,
            is_own: false,
            line: 0,
            starts_stack: false,
            is_return: false,
        }
    }

    pub(super) fn list_at_most(&mut self, candidates: usize) {
        self.unlisted_candidates = self.candidates.len().saturating_sub(candidates);
        self.candidates.truncate(candidates);
        self.candidates.shrink_to_fit();
    }

    pub(super) fn because(self, why: Unresolved) -> Self {
        Self { reason: Some(Reason(why)), ..self }
    }
}

#[cfg(test)]
impl Answer {
    /// From words such as `ntdll!` and `own!inlined/outer`. The module `own` is the user's.
    pub(crate) fn sample_stack(words: &str) -> Vec<Self> {
        let frame =
            |name: &str| SourceFrame { function: name.into(), file: None, line: None, url: None, is_named: true };
        let answer = |word: &str| {
            let (module, functions) = word.split_once('!').unwrap();
            let is_own = module == "own";
            Self {
                module: Some(module.into()),
                frames: functions.split_terminator('/').map(frame).collect(),
                role: Role::Caller,
                is_own,
                build: is_own.then(|| super::build::CachedBuild::sample(module, 1, "1.0").name()),
                ..Self::new(word.into())
            }
        };
        let mut answers: Vec<Self> = words.split_whitespace().map(answer).collect();
        answers[0].role = Role::Fault;
        answers
    }
}
