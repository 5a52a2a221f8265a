//! What is at each address.

use anstyle::Style;

use super::{BAD, DOUBTFUL, FAINT, GOOD, Page, STRONG};
use crate::formats::crash::{Access, Exception};
use crate::model::system::is_system_module;
use crate::report::count;
use crate::report::safe::escape_for_ci;
use crate::resolve::{
    Answer, BuildName, CrashSite, Excerpt, Findings, Role, Shown, SourceFrame, Symbol, UnreadLine, collapsed,
};

/// Of candidates, places and builds.
pub(crate) const SHOWN: usize = 10;
const SHOWN_ALIASES: usize = 5;
const SHOWN_REPORTS: usize = 3;
const COMMIT_DIGITS: usize = 12;

/// Ends a list that was cut to `shown` items.
pub(crate) fn and_more(total: usize, shown: usize) -> String {
    if total > shown { format!(" and {} more", total - shown) } else { String::new() }
}

fn place(file: Option<&String>, line: Option<u32>) -> String {
    match (file, line) {
        (Some(file), Some(line)) => format!(" at {file}:{line}"),
        (Some(file), None) => format!(" in {file}"),
        (None, Some(line)) => format!(" at line {line}"),
        (None, None) => String::new(),
    }
}

fn frame(frame: &SourceFrame) -> String {
    format!("{}{}", frame.function, place(frame.file.as_ref(), frame.line))
}

pub(crate) fn build(build: &BuildName) -> String {
    let traits = [
        Some(build.module.clone()),
        build.machine.map(|machine| machine.to_string()),
        build.version.as_ref().map(|version| format!("version {version}")),
        (!build.releases.is_empty()).then(|| format!("release {}", build.releases.join(" and "))),
        build
            .timestamp
            .map(|timestamp| format!("timestamp {timestamp:#010x}"))
            .or(build.debug_id.as_ref().map(|id| format!("id {id}"))),
        build.provenance.commit.as_ref().map(|commit| {
            let state = if build.provenance.dirty == Some(true) { " (dirty)" } else { "" };
            format!("commit {commit:.COMMIT_DIGITS$}{state}")
        }),
    ];
    traits.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn excerpt(page: &mut Page, source: &Excerpt, line: Option<u32>) {
    if source.changed == Some(true) {
        let how = match source.commit {
            Some(_) => "at that commit is not what was compiled",
            None => "has changed since it was compiled",
        };
        page.styled(DOUBTFUL, format!("    {} {how}, so these may be other lines", source.path));
    }
    for (text, number) in source.lines.iter().zip(source.first_line..) {
        let (style, mark) = if Some(number) == line { (STRONG, '>') } else { (FAINT, ' ') };
        page.styled(style, format!("    {mark} {number:>5} | {}", text.replace('\t', "    ")));
    }
}

fn heading(answer: &Answer) -> String {
    let address = answer.address();
    match answer.role {
        Role::Address if address != answer.query => format!("{} is {address}", answer.query),
        Role::Caller if !answer.starts_stack => format!("called from {address}"),
        _ => address,
    }
}

fn frames(page: &mut Page, answer: &Answer) {
    for (depth, frame) in answer.frames.iter().enumerate() {
        let lead = if depth > 0 { "inlined into " } else { "" };
        let is_outermost = depth + 1 == answer.frames.len();
        let offset = match answer.offset {
            Some(offset) if is_outermost && offset.0 < 0 => format!(" {offset}"),
            Some(offset) if is_outermost => format!(" +{offset}"),
            _ => String::new(),
        };
        let style = if depth == answer.blamed_depth && (answer.blamed || answer.role == Role::Address) {
            GOOD
        } else {
            Style::new()
        };
        page.styled(style, format!("    {lead}{}{offset}{}", frame.function, place(frame.file.as_ref(), frame.line)));
        if let Some(url) = &frame.url {
            page.styled(FAINT, format!("      {url}"));
        }
    }
}

/// Why there is no function, or no line.
fn what_is_missing(page: &mut Page, answer: &Answer) {
    let is_caller = answer.role == Role::Caller;
    if let Some(reason) = &answer.reason {
        let has_symbols = answer.build.is_some() || !answer.candidates.is_empty();
        let is_expected = is_caller && !has_symbols && answer.module.as_deref().is_some_and(is_system_module);
        if !is_expected {
            page.styled(if is_caller { FAINT } else { BAD }, format!("    {}: {reason}", answer.status));
        }
    } else if !is_caller
        && !answer.build.as_ref().is_some_and(|build| build.third_party)
        && answer.frames.iter().all(|frame| frame.file.is_none() && frame.line.is_none())
    {
        page.styled(
            FAINT,
            "    these symbols have no line here; a PDB, a map with /MAPINFO:LINES or a /FAcs listing would give it",
        );
    }
}

fn candidates(page: &mut Page, answer: &Answer) {
    for candidate in answer.candidates.iter().take(SHOWN) {
        let base = candidate.base.map(|base| format!(", loaded at {base}")).unwrap_or_default();
        let function = candidate.frames.first().map(|first| format!(": {}", frame(first))).unwrap_or_default();
        page.line(format!("    if {}{base}{function}", build(&candidate.build)));
    }
    let count = answer.candidates.len() + answer.unlisted_candidates;
    if count > SHOWN {
        page.line(format!("    and {} more; --format json lists them", count - SHOWN));
    }
}

fn build_and_proofs(found: &BuildName, answer: &Answer) -> String {
    if answer.matched_by.is_empty() {
        return build(found);
    }
    let proofs: Vec<String> = answer.matched_by.iter().map(ToString::to_string).collect();
    format!("{}; matched by {}", build(found), proofs.join(", "))
}

fn answer(page: &mut Page, answer: &Answer, build_is_new: bool) {
    let is_caller = answer.role == Role::Caller;
    page.line(heading(answer));
    frames(page, answer);
    what_is_missing(page, answer);
    candidates(page, answer);
    if let Some(instruction) = &answer.instruction {
        page.line(format!("    instruction: {instruction}"));
    }
    if !answer.aliases.is_empty() {
        let names: Vec<_> = answer.aliases.iter().take(SHOWN_ALIASES).map(|alias| alias.function.as_str()).collect();
        let more = and_more(answer.aliases.len(), SHOWN_ALIASES);
        page.styled(DOUBTFUL, format!("    the same code is also {}{more}", names.join(", ")));
    }
    if build_is_new && let Some(found) = &answer.build {
        page.styled(FAINT, format!("    build: {}", build_and_proofs(found, answer)));
    }
    for assumption in &answer.assumptions {
        // What is assumed about a whole module is said once in a stack.
        let is_about_module = assumption.module().is_some_and(|module| Some(module) == answer.module.as_deref());
        let was_said = is_about_module && is_caller && !build_is_new;
        if !was_said {
            page.styled(DOUBTFUL, format!("    note: {assumption}"));
        }
    }
    if (!is_caller || answer.blamed)
        && let Some(source) = &answer.source
    {
        excerpt(page, source, answer.frames.first().and_then(|frame| frame.line));
    }
}

pub(crate) fn exception(exception: &Exception) -> String {
    let access = exception.access.map(|access| match access {
        Access::Read => " reading",
        Access::Write => " writing",
        Access::Execute => " executing",
    });
    let address =
        exception.data_address.map(|address| format!("{} {address}", access.unwrap_or(" at"))).unwrap_or_default();
    let meaning = exception.meaning.map(|meaning| format!(": {meaning}")).unwrap_or_default();
    let detail = exception.detail.as_ref().map(|detail| format!(" [{detail}]")).unwrap_or_default();
    format!("{} ({}){address}{detail}{meaning}", exception.name.as_deref().unwrap_or("exception"), exception.code)
}

fn unread(page: &mut Page, lines: &[UnreadLine]) {
    for of_report in lines.chunk_by(|a, b| a.report == b.report) {
        let file = of_report[0].report.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
        page.gap();
        page.styled(
            DOUBTFUL,
            format!("These lines{file} look like frames, and were not understood or have no address:"),
        );
        for unread in of_report.iter().take(SHOWN) {
            page.line(format!("{:>7}: {}", unread.line, unread.text));
        }
        if of_report.len() > SHOWN {
            page.line(format!("    and {} more; --format json lists them", of_report.len() - SHOWN));
        }
    }
}

/// Where the frame to open is not the top one, it is named before the stack.
fn blame(page: &mut Page, report: &[Answer]) {
    let Some((at, blamed)) = report.iter().enumerate().find(|(_, answer)| answer.blamed) else { return };
    if blamed.is_own && at + blamed.blamed_depth > 0 {
        let place = blamed.blamed_frame().map_or_else(|| format!("{}, which is unresolved", blamed.address()), frame);
        let doubt = if blamed.is_guess() { " (a guess: it was found by scanning the stack)" } else { "" };
        page.styled(GOOD, format!("look first at {place}{doubt}"));
    }
}

fn stack(page: &mut Page, stack: &[Answer], is_hang: bool) {
    if let Some(title) = stack[0].stack_title.clone().or(stack[0].thread.map(|id| format!("thread {id}"))) {
        page.styled(STRONG, title);
    }
    // What a waiting thread's top frame calls, and what started the thread, is much the same in each.
    let is_quiet = |answer: &Answer| {
        is_hang && !answer.is_own && !answer.starts_stack && answer.module.as_deref().is_some_and(is_system_module)
    };
    let mut builds = Vec::new();
    for shown in collapsed(stack) {
        match shown {
            Shown::Frame(this) if is_quiet(this) => {}
            Shown::Frame(this) => {
                let build_is_new = !builds.contains(&&this.build);
                builds.extend(build_is_new.then_some(&this.build));
                answer(page, this, build_is_new);
            }
            Shown::Guesses(_) if is_hang => {}
            Shown::Guesses(frames) => page.styled(
                FAINT,
                format!("then {frames} guesses in the system's modules, which --format json lists; with those modules, the stack need not be scanned"),
            ),
            Shown::Repeat { frames: 1, more_times } => {
                page.styled(STRONG, format!("the last frame comes {more_times} more times"))
            }
            Shown::Repeat { frames, more_times } => {
                page.styled(STRONG, format!("the last {frames} frames come {more_times} more times"))
            }
        }
    }
    let left_out = stack.iter().filter(|answer| is_quiet(answer)).count();
    if left_out > 0 {
        page.styled(FAINT, format!("and {} of the system, which --format json lists", count(left_out, "frame")));
    }
}

fn report(page: &mut Page, report: &[Answer]) {
    if let Some(found) = &report[0].exception {
        page.styled(STRONG, exception(found));
    }
    let is_hang = report[0].thread.is_some() && report[0].role != Role::Fault;
    if is_hang {
        page.styled(STRONG, "no exception: the dump was taken of a running or hung program");
    } else {
        blame(page, report);
    }
    for (number, answers) in report.chunk_by(|_, next| !next.starts_stack).enumerate() {
        if number > 0 {
            page.gap();
        }
        stack(page, answers, is_hang);
    }
    if let Some(process) = &report[0].process {
        super::process::process(page, process);
    }
}

pub(crate) fn answers(findings: &Findings) -> String {
    let mut page = Page::default();
    let has_several_files = findings.answers.iter().any(|answer| answer.report != findings.answers[0].report);
    for of_file in findings.answers.chunk_by(|a, b| a.report == b.report) {
        page.gap();
        if let Some(file) = of_file[0].report.as_ref().filter(|_| has_several_files) {
            page.styled(STRONG, file);
        }
        // Addresses that were simply asked about are told as one list, which names each build once.
        let is_list = |a: &Answer, b: &Answer| a.role == Role::Address && b.role == Role::Address;
        for (number, answers) in of_file.chunk_by(|a, b| is_list(a, b) || !b.starts_report()).enumerate() {
            if number > 0 {
                page.gap();
            }
            report(&mut page, answers);
        }
    }
    unread(&mut page, &findings.unread);
    page.0
}

/// Tells a list of addresses piece by piece, as [`answers`] tells it whole.
#[derive(Default)]
pub(crate) struct TextList {
    named_builds: Vec<Option<BuildName>>,
}

impl TextList {
    pub fn more(&mut self, answers: &[Answer]) -> String {
        let mut page = Page::default();
        for this in answers {
            let build_is_new = !self.named_builds.contains(&this.build);
            if build_is_new {
                self.named_builds.push(this.build.clone());
            }
            answer(&mut page, this, build_is_new);
        }
        page.0
    }

    /// `rest` is of any text after the list.
    pub fn end(self, rest: &Findings) -> String {
        let told = answers(rest);
        if told.is_empty() { told } else { format!("\n{told}") }
    }
}

fn site(page: &mut Page, site: &CrashSite) {
    let module = site.module.as_deref().unwrap_or("an unknown module");
    let function = site.function.as_deref().unwrap_or("not resolved");
    page.styled(STRONG, format!("{:>5}  {function} in {module}", site.count));
    let what = site.exception.as_ref().map_or("no exception", |found| found.name.as_deref().unwrap_or(&found.code));
    page.line(format!("       {what}; site {}", site.id));
    for place in site.places.iter().take(SHOWN) {
        page.line(format!("       {place}"));
    }
    if site.releases.iter().any(|release| release.label.is_some()) {
        let counts = site
            .releases
            .iter()
            .map(|release| format!("{} in {}", release.count, release.label.as_deref().unwrap_or("no known release")));
        page.line(format!("       {}", counts.collect::<Vec<_>>().join(", ")));
    }
    for found in site.builds.iter().take(SHOWN) {
        page.styled(FAINT, format!("       build: {}", build(found)));
    }
    let reports = site.reports[..site.reports.len().min(SHOWN_REPORTS)].join(", ");
    page.styled(FAINT, format!("       from {reports}{}", and_more(site.reports.len(), SHOWN_REPORTS)));
}

pub(crate) fn sites(sites: &[CrashSite]) -> String {
    let mut page = Page::default();
    for found in sites {
        site(&mut page, found);
    }
    page.gap();
    let crashes: usize = sites.iter().map(|site| site.count).sum();
    let noun = if crashes == 1 { "crash" } else { "crashes" };
    page.line(format!("{crashes} {noun} at {}.", count(sites.len(), "site")));
    page.0
}

pub(crate) fn symbols(symbols: &[Symbol]) -> String {
    let mut page = Page::default();
    for of_build in symbols.chunk_by(|a, b| a.build == b.build) {
        page.gap();
        page.styled(STRONG, build(&of_build[0].build));
        let row = |symbol: &Symbol| {
            let address = symbol.address.map(|address| address.to_string()).unwrap_or_default();
            [
                format!("  +{}", symbol.rva),
                address,
                format!("{} bytes", symbol.size),
                format!("{}{}", symbol.function, place(symbol.file.as_ref(), symbol.line)),
            ]
        };
        page.table(&of_build.iter().map(|symbol| (Style::new(), row(symbol))).collect::<Vec<_>>());
    }
    page.0
}

fn in_one_line(answer: &Answer) -> String {
    let mut line = match &answer.reason {
        Some(reason) => format!("{}: {reason}", answer.status),
        None => answer.frames.iter().map(frame).collect::<Vec<_>>().join(", inlined into "),
    };
    if !answer.aliases.is_empty() {
        line += &format!(" (or {} at this address)", count(answer.aliases.len(), "other name"));
    }
    for assumption in &answer.assumptions {
        line += &format!(" ({assumption})");
    }
    line
}

/// The text, with each answer at the end of the line that holds its address.
pub(crate) fn annotated(text: &str, answers: &[Answer]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut answers = answers.iter().peekable();
    for (number, line) in text.lines().enumerate() {
        out += &line.split('\t').map(escape_for_ci).collect::<Vec<_>>().join("\t");
        while let Some(answer) = answers.next_if(|answer| answer.line <= number) {
            out += &format!("  {GOOD}<- {}{GOOD:#}", escape_for_ci(&in_one_line(answer)));
        }
        out.push('\n');
    }
    out
}
