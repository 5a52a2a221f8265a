//! The answer on the server's page: the view that `templates/serve/answer.html` takes.

use serde::Serialize;
use serde_json::{Value, json};

use super::crashes::{self, Reader};
use super::offers::link_of;
use crate::model::error::Error;
use crate::report::wording::page;
use crate::report::{count, markdown, text};
use crate::resolve::{Answer, AnswerStatus, CrashSite, Findings, Role, SourceFrame, group};

/// Of sites, of a list's addresses, of errors and of lines that were not understood.
const SHOWN: usize = 200;

/// The frame that a report is blamed on, or the one address that was asked about.
#[derive(Serialize)]
struct Lead<'a> {
    frame: Option<&'a SourceFrame>,
    /// The line itself, unless the file is known to have changed.
    code: Option<&'a str>,
    address: String,
    releases: &'a [String],
    is_guess: bool,
    reason: Option<String>,
    link: Option<String>,
}

fn code(answer: &Answer) -> Option<&str> {
    let source = answer.source.as_ref().filter(|source| source.changed != Some(true) && answer.blamed_depth == 0)?;
    let index = answer.frames.first()?.line?.checked_sub(source.first_line)?;
    Some(source.lines.get(index as usize)?.trim())
}

fn lead(answer: &Answer) -> Lead<'_> {
    Lead {
        frame: answer.blamed_frame(),
        code: code(answer),
        address: answer.address(),
        releases: answer.build.as_ref().map_or(&[], |build| &build.releases),
        is_guess: answer.is_guess(),
        reason: answer.reason.as_ref().map(|reason| page::reason(&reason.0)),
        link: link_of(answer),
    }
}

/// Such as `Access violation in weigh`.
fn headline(report: &[Answer], blamed: &Answer) -> String {
    let place = blamed.blamed_frame().map(|frame| frame.function.as_str()).or(blamed.module.as_deref());
    let what = match (&report[0].exception, report[0].role) {
        (Some(exception), _) => exception.name.clone().unwrap_or_else(|| format!("exception {}", exception.code)),
        (None, Role::Address) => return blamed.blamed_frame().map_or(&blamed.query, |frame| &frame.function).clone(),
        (None, Role::Fault) => "crash".to_owned(),
        (None, Role::Caller) => "stopped".to_owned(),
    };
    let mut letters = what.chars();
    let what: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    place.map_or(what.clone(), |place| format!("{what} in {place}"))
}

fn builds(answers: &[Answer]) -> Vec<Value> {
    let mut seen = Vec::new();
    let mut builds = Vec::new();
    for answer in answers.iter().filter(|answer| answer.is_own) {
        if let Some(build) = answer.build.as_ref().filter(|build| !seen.contains(build)) {
            seen.push(build);
            builds.push(json!({ "name": text::build(build), "matched_by": answer.matched_by }));
        }
    }
    builds
}

fn of_one_report(answers: &[Answer], title: &str, blamed: Option<&Answer>) -> Value {
    json!({
        "title": title,
        "lead": blamed.map(lead),
        "is_list": answers[0].role == Role::Address,
        "report": crashes::report(answers, Reader::Visitor),
        "builds": builds(answers),
        "markdown": markdown::answers::report(title, answers),
    })
}

fn of_sites(answers: &[Answer], sites: &[CrashSite]) -> Value {
    let total: usize = sites.iter().map(|site| site.count).sum();
    let title = format!("{} at {}", count(total, "report"), count(sites.len(), "site"));
    let shown = &sites[..sites.len().min(SHOWN)];
    json!({
        "title": title,
        "sites": crashes::sites(shown, answers, Reader::Visitor),
        "releases": crashes::releases(sites),
        "left_out": sites.len() - shown.len(),
        "markdown": markdown::answers::sites(&title, shown),
    })
}

/// `errors` are of what the visitor sent.
pub(crate) fn answer_view(findings: &Findings, errors: &[Error]) -> Value {
    let answers = &findings.answers[..];
    let mut view = match answers {
        [] => json!({ "title": "No crash was found" }),
        [only] => of_one_report(answers, &headline(answers, only), Some(only)),
        _ if answers.iter().all(|answer| answer.role == Role::Address) => {
            let shown = &answers[..answers.len().min(SHOWN)];
            let mut view = of_one_report(shown, &format!("{} addresses", answers.len()), None);
            view["left_out"] = (answers.len() - shown.len()).into();
            view
        }
        [first, rest @ ..] if !rest.iter().any(Answer::starts_report) => {
            let blamed = answers.iter().find(|answer| answer.blamed).unwrap_or(first);
            of_one_report(answers, &headline(answers, blamed), Some(blamed))
        }
        _ => of_sites(answers, &group(answers)),
    };
    view["is_resolved"] = answers.iter().any(|answer| answer.status == AnswerStatus::Resolved).into();
    view["errors"] = errors.iter().take(SHOWN).map(page::input_error).collect();
    view["unread"] = json!(findings.unread[..findings.unread.len().min(SHOWN)]);
    view
}
