//! Runs the steps for each frame of an input, and puts their results together as an answer.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::answer::Candidate;
use super::at_commit::{self, CommittedFiles};
use super::blame;
use super::budget::{Budget, Overrun};
use super::build::CachedBuild;
use super::by_name::NameIndex;
use super::choose::NameMatch;
use super::chosen;
use super::describe::{is_return_address, lookup_address};
use super::excerpt::SourceTree;
use super::place::{self, Interpretation, Placement, Placer};
use super::symbol_source::SymbolSource;
use super::target::Target;
use super::{Answer, AnswerStatus, Assumption, Findings, Input, Proof, ResolveOptions, Role, UnreadLine, Unresolved};
use crate::fetch::Fetcher;
use crate::formats::crash::{self, AddressKind, ModuleQuery, Process, Report, ReportFrame, ReportKind};
use crate::formats::listing::ListedFunction;
use crate::model::address::{Rva, Va};
use crate::model::error::{InFile, Result};
use crate::module::read_listing;

/// Candidates beyond this many are listed without a trial answer, which would open their databases.
const TRIED_CANDIDATES: usize = 20;
/// In characters. The rest is cut off.
const LONGEST_UNREAD_LINE: usize = 400;

/// One caller's options, and what was read because of them.
pub(crate) struct Request {
    pub(super) symbols: Arc<SymbolSource>,
    pub(super) fetcher: Option<Arc<Fetcher>>,
    pub(super) options: ResolveOptions,
    /// By the build's path. They depend on the request's encoding.
    pub(super) name_indexes: Mutex<FxHashMap<PathBuf, Result<Arc<NameIndex>>>>,
    source_tree: OnceLock<Arc<SourceTree>>,
    pub(super) committed_files: CommittedFiles,
    listings: OnceLock<Vec<ListedFunction>>,
    pub(super) budget: Budget,
}

impl Request {
    pub(super) fn new(symbols: Arc<SymbolSource>, fetcher: Option<Arc<Fetcher>>, options: ResolveOptions) -> Self {
        Self {
            symbols,
            fetcher,
            options,
            name_indexes: Mutex::default(),
            source_tree: OnceLock::new(),
            committed_files: CommittedFiles::default(),
            listings: OnceLock::new(),
            budget: Budget::default(),
        }
    }

    pub fn within(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// If there is one, the answers so far are worthless.
    pub fn overrun(&self) -> Option<Overrun> {
        self.budget.overrun()
    }

    pub(super) fn source_tree(&self) -> &SourceTree {
        self.source_tree.get_or_init(|| self.symbols.source_tree(&self.options.source_folders))
    }

    pub(super) fn listings(&self) -> &[ListedFunction] {
        let read = || self.options.listings.iter().filter_map(|path| read_listing(path).ok()).flatten().collect();
        self.listings.get_or_init(read)
    }

    /// `name` is what errors call the input. If it is a file, the answers name it too.
    pub fn answer_input(&self, input: &Input, name: &Path) -> Result<Findings> {
        let mut findings = self.answer_unnamed(input, name)?;
        if matches!(input, Input::Text(_) | Input::Dump(_)) && name.is_file() {
            findings.name_report(name);
        }
        Ok(findings)
    }

    /// Only errors have the `name`, which need not be a file's.
    pub(super) fn answer_unnamed(&self, input: &Input, name: &Path) -> Result<Findings> {
        let findings = match input {
            _ if self.overrun().is_some() => return Ok(Findings::default()),
            Input::Query(query) => return Ok(self.answer_report(query, &Process::default()).into()),
            Input::Text(text) => self.answer_text(text),
            Input::Dump(bytes) => self.answer_dump_with_blame(bytes).in_file(name)?.into(),
            Input::Zip(bytes, allowance) => {
                let folder = self.answer_zip(bytes, *allowance, name);
                return folder.errors.into_iter().next().map_or(Ok(folder.findings), Err);
            }
        };
        Ok(findings)
    }

    pub(super) fn answer_dump_with_blame(&self, bytes: &[u8]) -> Result<Vec<Answer>> {
        let mut answers = self.answer_dump(bytes)?;
        blame::mark(&mut answers, &self.options.skip_functions);
        Ok(answers)
    }

    /// `text` is clean.
    pub fn answer_text(&self, text: &str) -> Findings {
        let reading = crash::read(text);
        self.budget.spend(reading.unread.len());
        let unread = text.lines().enumerate().filter(|(number, _)| reading.unread.binary_search(number).is_ok());
        let unread = unread.map(|(number, line)| UnreadLine {
            report: None,
            line: number + 1,
            text: line.trim().chars().take(LONGEST_UNREAD_LINE).collect(),
        });
        Findings { unread: unread.collect(), answers: self.answer_reports(&reading) }
    }

    /// Answers the first lines of a clean text, as [`crash::read_list`] takes them, and returns the others.
    pub fn answer_list<'t>(&self, text: &'t str, enough: usize, name: &Path) -> (Findings, &'t str) {
        let (reading, rest) = crash::read_list(text, enough);
        let mut findings = Findings::from(self.answer_reports(&reading));
        if name.is_file() {
            findings.name_report(name);
        }
        (findings, rest)
    }

    /// A line that is no query has no answer.
    pub fn answer_line(&self, line: &str) -> Findings {
        let reports = crash::query(crash::clean(line).trim().trim_matches('"')).into_iter().collect();
        self.answer_reports(&crash::Reading { reports, ..Default::default() }).into()
    }

    pub(super) fn answer_reports(&self, reading: &crash::Reading) -> Vec<Answer> {
        self.fetch_ahead(reading);
        let mut answers: Vec<Answer> =
            reading.reports.iter().flat_map(|report| self.answer_report(report, &reading.process)).collect();
        blame::mark(&mut answers, &self.options.skip_functions);
        answers
    }

    /// The fault first, then its callers, and then the other stacks.
    fn answer_report(&self, report: &Report, process: &Process) -> Vec<Answer> {
        let mut answers = Vec::new();
        for (number, stack) in report.stacks.iter().enumerate() {
            for (depth, mut answer) in self.answer_frames(&stack.frames, process).into_iter().enumerate() {
                answer.list_at_most(self.options.listed_candidates);
                let role = match report.kind {
                    ReportKind::Question => Role::Address,
                    ReportKind::Crash if answers.is_empty() => Role::Fault,
                    ReportKind::Crash | ReportKind::StacksOnly => Role::Caller,
                };
                let starts_stack = depth == 0 && role != Role::Address;
                answers.push(Answer { role, stack: number, stack_title: stack.title.clone(), starts_stack, ..answer });
            }
        }
        if let Some(first) = answers.first_mut() {
            first.exception = report.exception.clone();
        }
        // A stack that is pasted after a message starts with the fault again, in another spelling.
        if let [fault, next, ..] = &answers[..]
            && fault.rva.is_some()
            && (&fault.module, fault.rva, fault.stack) == (&next.module, next.rva, next.stack)
            && fault.query != next.query
        {
            answers.remove(1);
        }
        answers
    }

    pub(super) fn answer_reading(&self, frame: &ReportFrame, process: &Process) -> Answer {
        if self.overrun().is_some() {
            return Answer::new(String::new());
        }
        let answer = self.take_steps(frame, process);
        self.budget.spend(1 + answer.candidates.len());
        answer
    }

    /// An answer keeps what the earlier steps found, so one that fails late still names its module.
    fn take_steps(&self, frame: &ReportFrame, process: &Process) -> Answer {
        let mut answer = Answer { line: frame.line, ..Answer::new(frame.text.clone()) };
        answer.assumptions.extend(frame.assumption.map(Assumption::Reading));

        let target = match Target::of(frame, process, &self.options) {
            Ok(target) => target,
            Err(why) => return answer.because(why),
        };
        answer.module = target.module.name.clone();
        answer.rva = target.rva();
        if target.is_from_module_list {
            answer.matched_by.push(Proof::ModuleList);
        }

        let query = match self.complete(&target.module) {
            Ok(query) => query,
            Err(error) => return answer.because(error.into()),
        };
        answer.module.clone_from(&query.name);
        let mut choice = match self.search(&query) {
            Ok(choice) => choice,
            Err(why @ Unresolved::NoSymbols { .. }) => return self.without_symbols(answer, why, &query, frame.kind),
            Err(
                why @ (Unresolved::BuildNotArchived(_) | Unresolved::NotInRelease { .. } | Unresolved::CannotRead(_)),
            ) => {
                answer.is_own = self.is_own_module(&query);
                return answer.because(why);
            }
            Err(why) => return answer.because(why),
        };
        let had_rivals = choice.builds.len() > 1;
        chosen::narrow_builds(&mut choice.builds, &self.options.chosen);
        answer.matched_by.extend(&choice.proofs);
        answer.is_own = query.name.is_some() && choice.builds.iter().any(|build| build.is_own());

        match self.place(&target, frame.kind, process, &choice.builds) {
            Placement::At { build, reading, base } => {
                if let (NameMatch::Renamed, Some(reported)) = (choice.names, query.name.clone()) {
                    answer.assumptions.push(Assumption::Renamed { reported, module: build.module().to_owned() });
                }
                answer.assumptions.extend(reading.assumption);
                answer.module = Some(place::module_name(build, query.name));
                answer.assumptions.extend(place::assumptions(&target, build, base, &choice.proofs));
                if had_rivals && self.options.chosen.iter().any(|chosen| chosen.is(build)) {
                    answer.assumptions.retain(|assumed| !matches!(assumed, Assumption::OnlyBuild { .. }));
                    answer.assumptions.push(Assumption::Chosen { module: build.module().to_owned() });
                }
                self.described(answer, build, reading.rva, frame.kind)
            }
            Placement::Doubtful { build, rva, base, why } => {
                answer.module = Some(place::module_name(build, query.name));
                answer.candidates = vec![self.candidate(build, Some(base), Some(rva), frame.kind)];
                answer.because(why)
            }
            Placement::Ambiguous { module, interpretations, why } => {
                answer.status = AnswerStatus::Ambiguous;
                answer.module = module.map(str::to_owned).or(query.name);
                answer.candidates = self.candidates(&interpretations, frame.kind);
                answer.because(why)
            }
            Placement::Failed { build, why } => {
                if let Some(build) = build {
                    answer.module = Some(place::module_name(build, query.name));
                }
                answer.because(why)
            }
        }
    }

    fn place<'b>(
        &self,
        target: &Target,
        kind: AddressKind,
        process: &Process,
        builds: &'b [Arc<CachedBuild>],
    ) -> Placement<'b> {
        let placer = Placer {
            process,
            release: self.options.release.as_deref(),
            chosen: &self.options.chosen,
            searched: self.symbols.searched(),
            from_symbol: &|build, name, offset| self.read_from_symbol(build, name, offset, kind),
        };
        placer.place(target, builds)
    }

    /// No build has the module's name. Those that it may have been renamed from are the candidates.
    fn without_symbols(&self, mut answer: Answer, why: Unresolved, query: &ModuleQuery, kind: AddressKind) -> Answer {
        let builds = self.maybe_renamed(query);
        if builds.is_empty() {
            return answer.because(why);
        }
        for build in &builds {
            answer.candidates.push(self.candidate(build, None, answer.rva, kind));
        }
        let mut others: Vec<String> = builds.iter().map(|build| build.module().to_owned()).collect();
        others.sort();
        others.dedup();
        answer.because(Unresolved::MaybeRenamed { module: query.name.clone().unwrap_or_default(), others })
    }

    fn described(&self, mut answer: Answer, build: &CachedBuild, rva: Rva, kind: AddressKind) -> Answer {
        answer.rva = Some(rva);
        answer.is_return = is_return_address(kind, &build.meta);
        answer.build = Some(build.name());
        if let Some(failure) = build.fetch_failure() {
            let (module, failure) = (build.module().to_owned(), failure.to_string());
            answer.assumptions.push(Assumption::PartlyFetched { module, failure });
        }
        answer.is_own = build.is_own();
        let description = match self.describe(build, rva, kind) {
            Ok(description) => description,
            Err(why) => return answer.because(why),
        };
        answer.assumptions.extend(description.assumptions);
        Answer {
            status: AnswerStatus::Resolved,
            symbol: description.symbol,
            offset: Some(description.offset),
            aliases: description.aliases,
            frames: description.frames,
            instruction: description.instruction,
            source: description.source,
            ..answer
        }
    }

    /// What the answer would be in each interpretation.
    fn candidates(&self, interpretations: &[Interpretation<'_>], kind: AddressKind) -> Vec<Candidate> {
        let mut candidates = Vec::with_capacity(interpretations.len());
        for Interpretation { build, base, reading } in interpretations {
            let rva = reading.as_ref().ok().map(|reading| reading.rva);
            if candidates.len() < TRIED_CANDIDATES {
                candidates.push(self.candidate(build, *base, rva, kind));
            } else {
                let is_return = is_return_address(kind, &build.meta);
                candidates.push(Candidate {
                    build: build.shared_name(),
                    base: *base,
                    rva,
                    frames: Vec::new(),
                    is_return,
                });
            }
        }
        candidates
    }

    fn candidate(&self, build: &CachedBuild, base: Option<Va>, rva: Option<Rva>, kind: AddressKind) -> Candidate {
        let mut frames = Vec::new();
        if let Some(rva) = rva
            && let Ok(database) = self.symbols.database(build)
        {
            frames = self.decoder(&database).frames_at(lookup_address(rva, kind, &build.meta)).unwrap_or_default();
            at_commit::add_links(build, &mut frames);
        }
        Candidate { build: build.shared_name(), base, rva, frames, is_return: is_return_address(kind, &build.meta) }
    }
}
