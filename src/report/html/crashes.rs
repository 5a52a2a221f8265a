//! The page of `resolve`. These views are what the macros of `templates/crash_parts.html` take.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::model::error::{Error, Result};
use crate::report::text;
use crate::resolve::{Answer, Assumption, CrashSite, DumpedProcess, Findings, Role, Shown, SourceFrame, collapsed};

/// Of a frame's other names, and of the builds that it may be in.
const SHOWN: usize = 10;

#[derive(Serialize)]
struct SiteView<'a> {
    #[serde(flatten)]
    site: &'a CrashSite,
    /// Against the most frequent site.
    percent: usize,
    /// In every report, the blamed frame was found by scanning.
    is_guess: bool,
    build_names: Vec<String>,
    sample: ReportView<'a>,
}

#[derive(Serialize)]
struct ReportView<'a> {
    file: Option<&'a str>,
    exception: Option<String>,
    is_hang: bool,
    stacks: Vec<StackView<'a>>,
    process: Option<&'a DumpedProcess>,
}

#[derive(Serialize)]
struct StackView<'a> {
    title: Option<String>,
    has_blame: bool,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Row<'a> {
    Frame(FrameView<'a>),
    Repeat { frames: usize, more_times: usize },
}

#[derive(Serialize)]
struct FrameView<'a> {
    address: String,
    /// Innermost first.
    functions: &'a [SourceFrame],
    /// Which of `functions`.
    blamed: Option<usize>,
    is_own: bool,
    is_guess: bool,
    notes: Vec<String>,
    source: Option<SourceView>,
}

#[derive(Serialize)]
struct SourceView {
    has_changed: bool,
    is_from_commit: bool,
    lines: Vec<SourceLine>,
}

#[derive(Serialize)]
struct SourceLine {
    number: u32,
    text: String,
    is_here: bool,
}

fn source(answer: &Answer) -> Option<SourceView> {
    let (excerpt, here) = (answer.source.as_ref()?, answer.frames.first()?.line);
    let line = |(text, number): (&String, u32)| SourceLine {
        number,
        text: text.replace('\t', "    "),
        is_here: Some(number) == here,
    };
    Some(SourceView {
        has_changed: excerpt.changed == Some(true),
        is_from_commit: excerpt.commit.is_some(),
        lines: excerpt.lines.iter().zip(excerpt.first_line..).map(line).collect(),
    })
}

/// That other people's modules have no symbols is no news, and a scan has its own mark.
fn notes(answer: &Answer) -> Vec<String> {
    let mut notes = Vec::new();
    if answer.is_own || answer.blamed || answer.role == Role::Address || !answer.candidates.is_empty() {
        notes.extend(answer.reason.iter().map(|reason| format!("{}: {reason}", answer.status)));
    }
    for candidate in answer.candidates.iter().take(SHOWN) {
        let base = candidate.base.map(|base| format!(", loaded at {base}")).unwrap_or_default();
        let function = candidate.frames.first().map(|frame| format!(": {}", frame.function)).unwrap_or_default();
        notes.push(format!("if {}{base}{function}", text::build(&candidate.build)));
    }
    if !answer.aliases.is_empty() {
        let names: Vec<_> = answer.aliases.iter().take(SHOWN).map(|alias| alias.function.as_str()).collect();
        notes.push(format!(
            "the same code is also {}{}",
            names.join(", "),
            text::and_more(answer.aliases.len(), SHOWN)
        ));
    }
    let is_about_scan =
        |assumption: &&Assumption| matches!(assumption, Assumption::FoundByScan | Assumption::RestsOnScan);
    notes.extend(answer.assumptions.iter().filter(|assumption| !is_about_scan(assumption)).map(ToString::to_string));
    notes
}

fn row(shown: Shown<'_>) -> Row<'_> {
    match shown {
        Shown::Repeat { frames, more_times } => Row::Repeat { frames, more_times },
        Shown::Frame(answer) => Row::Frame(FrameView {
            address: match (&answer.module, answer.rva) {
                (Some(module), Some(rva)) => format!("{module}+{rva}"),
                _ => answer.query.clone(),
            },
            functions: &answer.frames,
            blamed: answer.blamed.then_some(answer.blamed_depth),
            is_own: answer.is_own,
            is_guess: answer.is_guess(),
            notes: notes(answer),
            source: source(answer),
        }),
    }
}

fn stack(answers: &[Answer]) -> StackView<'_> {
    StackView {
        title: answers[0].stack_title.clone().or(answers[0].thread.map(|id| format!("thread {id}"))),
        has_blame: answers.iter().any(|answer| answer.blamed),
        rows: collapsed(answers).into_iter().map(row).collect(),
    }
}

fn report(answers: &[Answer]) -> ReportView<'_> {
    let first = &answers[0];
    ReportView {
        file: first.report.as_deref(),
        exception: first.exception.as_ref().map(text::exception),
        is_hang: first.thread.is_some() && first.role != Role::Fault,
        stacks: answers.chunk_by(|_, next| !next.starts_stack).map(stack).collect(),
        process: first.process.as_deref(),
    }
}

/// Its sample is the report with most frames of the user's own that are no guesses.
fn site<'a>(site: &'a CrashSite, answers: &'a [Answer], highest_count: usize) -> SiteView<'a> {
    let reports = || site.answers.iter().map(|range| &answers[range.clone()]);
    let sure_frames = |report: &&[Answer]| report.iter().filter(|answer| answer.is_own && !answer.is_guess()).count();
    SiteView {
        site,
        percent: site.count * 100 / highest_count,
        is_guess: reports().all(|report| report.iter().any(|answer| answer.blamed && answer.is_guess())),
        build_names: site.builds.iter().map(text::build).collect(),
        sample: report(reports().rev().max_by_key(sure_frames).expect("a site has a report")),
    }
}

/// `errors` are of the files that could not be read.
pub(crate) fn crash_page(findings: &Findings, sites: &[CrashSite], errors: &[Error], now: Timestamp) -> Result<String> {
    let highest_count = sites.iter().map(|site| site.count).max().unwrap_or(1);
    let mut releases: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    for release in sites.iter().flat_map(|site| &site.releases) {
        *releases.entry(release.label.as_deref()).or_default() += release.count;
    }
    let mut context = json!({
        "sites": sites.iter().map(|found| site(found, &findings.answers, highest_count)).collect::<Vec<_>>(),
        "total": sites.iter().map(|site| site.count).sum::<usize>(),
        "releases": releases.into_iter().collect::<Vec<_>>(),
        "unread": findings.unread,
        "errors": errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
    });
    super::make_printable(&mut context);
    super::render(include_str!("../../../templates/crashes.html"), context, now)
}
