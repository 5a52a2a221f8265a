//! The page of `resolve`. These views are what the macros of `templates/crash_parts.html` take.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::offers::{Offer, link_of, offers};
use crate::formats::crash::ReadingAssumption;
use crate::model::error::{Error, Result};
use crate::report::text;
use crate::report::wording::page;
use crate::resolve::{Answer, Assumption, CrashSite, DumpedProcess, Findings, Role, Shown, SourceFrame, collapsed};

/// Of a frame's other names, and of the builds that it may be in.
const SHOWN: usize = 10;

/// Who a page is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    /// Ran the command, and can run it again with other flags.
    User,
    /// Has only the server's page, which offers choices and links instead.
    Visitor,
}

#[derive(Serialize)]
pub(super) struct SiteView<'a> {
    #[serde(flatten)]
    site: &'a CrashSite,
    /// Against the most frequent site.
    percent: usize,
    /// In every report, the blamed frame was found by scanning.
    is_guess: bool,
    /// Each `file:line`, or why there is none.
    place_names: &'a [String],
    build_names: Vec<String>,
    sample: ReportView<'a>,
}

#[derive(Serialize)]
pub(super) struct ReportView<'a> {
    file: Option<&'a str>,
    exception: Option<String>,
    is_hang: bool,
    stacks: Vec<StackView<'a>>,
    process: Option<&'a DumpedProcess>,
    offers: Vec<Offer<'a>>,
    /// For a visitor, what is assumed of the whole text or of a whole module is here, and not at each frame.
    assumed: Vec<String>,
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
    Guesses { frames: usize },
}

#[derive(Serialize)]
struct FrameView<'a> {
    address: String,
    link: Option<String>,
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

fn is_general(assumption: &Assumption) -> bool {
    assumption.module().is_some() || matches!(assumption, Assumption::Reading(ReadingAssumption::InstructionComesFirst))
}

/// That other people's modules have no symbols is no news, and a scan has its own mark.
fn notes(answer: &Answer, reader: Reader) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(reason) = &answer.reason
        && (answer.is_own || answer.blamed || answer.role == Role::Address || !answer.candidates.is_empty())
    {
        notes.push(match reader {
            Reader::User => format!("{}: {reason}", answer.status),
            Reader::Visitor => page::reason(&reason.0),
        });
    }
    for candidate in answer.candidates.iter().take(SHOWN).filter(|_| reader == Reader::User) {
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
    let assumptions = answer.assumptions.iter().filter(|assumption| !is_about_scan(assumption));
    match reader {
        Reader::User => notes.extend(assumptions.map(ToString::to_string)),
        Reader::Visitor => notes.extend(assumptions.filter(|assumed| !is_general(assumed)).map(page::assumption)),
    }
    notes
}

fn row(shown: Shown<'_>, reader: Reader) -> Row<'_> {
    match shown {
        Shown::Repeat { frames, more_times } => Row::Repeat { frames, more_times },
        Shown::Guesses(frames) => Row::Guesses { frames },
        Shown::Frame(answer) => Row::Frame(FrameView {
            address: answer.address(),
            link: link_of(answer).filter(|_| reader == Reader::Visitor),
            functions: &answer.frames,
            blamed: answer.blamed.then_some(answer.blamed_depth),
            is_own: answer.is_own,
            is_guess: answer.is_guess(),
            notes: notes(answer, reader),
            source: source(answer),
        }),
    }
}

fn stack(answers: &[Answer], reader: Reader) -> StackView<'_> {
    StackView {
        title: answers[0].stack_title.clone().or(answers[0].thread.map(|id| format!("thread {id}"))),
        has_blame: answers.iter().any(|answer| answer.blamed),
        rows: collapsed(answers).into_iter().map(|shown| row(shown, reader)).collect(),
    }
}

fn assumed(answers: &[Answer]) -> Vec<String> {
    let general = answers.iter().flat_map(|answer| &answer.assumptions).filter(|assumed| is_general(assumed));
    let mut seen = BTreeSet::new();
    general.map(page::assumption).filter(|text| seen.insert(text.clone())).collect()
}

pub(super) fn report(answers: &[Answer], reader: Reader) -> ReportView<'_> {
    let first = &answers[0];
    ReportView {
        file: first.report.as_deref(),
        exception: first.exception.as_ref().map(text::exception),
        is_hang: first.thread.is_some() && first.role != Role::Fault,
        stacks: answers.chunk_by(|_, next| !next.starts_stack).map(|answers| stack(answers, reader)).collect(),
        process: first.process.as_deref(),
        offers: if reader == Reader::Visitor { offers(answers) } else { Vec::new() },
        assumed: if reader == Reader::Visitor { assumed(answers) } else { Vec::new() },
    }
}

/// Its sample is the report with most frames of the user's own that are no guesses.
fn site<'a>(site: &'a CrashSite, answers: &'a [Answer], highest_count: usize, reader: Reader) -> SiteView<'a> {
    let reports = || site.answers.iter().map(|range| &answers[range.clone()]);
    let sure_frames = |report: &&[Answer]| report.iter().filter(|answer| answer.is_own && !answer.is_guess()).count();
    SiteView {
        site,
        percent: site.count * 100 / highest_count,
        is_guess: reports().all(|report| report.iter().any(|answer| answer.blamed && answer.is_guess())),
        // The reasons among the places are worded for the command line.
        place_names: if reader == Reader::Visitor && site.function.is_none() { &[] } else { &site.places },
        build_names: site.builds.iter().map(text::build).collect(),
        sample: report(reports().rev().max_by_key(sure_frames).expect("a site has a report"), reader),
    }
}

pub(super) fn sites<'a>(sites: &'a [CrashSite], answers: &'a [Answer], reader: Reader) -> Vec<SiteView<'a>> {
    let highest_count = sites.iter().map(|site| site.count).max().unwrap_or(1);
    sites.iter().map(|found| site(found, answers, highest_count, reader)).collect()
}

/// How many reports each label has.
pub(super) fn releases(sites: &[CrashSite]) -> Vec<(Option<&str>, usize)> {
    let mut releases: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    for release in sites.iter().flat_map(|site| &site.releases) {
        *releases.entry(release.label.as_deref()).or_default() += release.count;
    }
    releases.into_iter().collect()
}

/// `errors` are of the files that could not be read.
pub(crate) fn crash_page(findings: &Findings, sites: &[CrashSite], errors: &[Error], now: Timestamp) -> Result<String> {
    let mut context = json!({
        "sites": self::sites(sites, &findings.answers, Reader::User),
        "total": sites.iter().map(|site| site.count).sum::<usize>(),
        "releases": releases(sites),
        "unread": findings.unread,
        "errors": errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
    });
    super::make_printable(&mut context);
    super::render(include_str!("../../../templates/crashes.html"), context, now)
}
