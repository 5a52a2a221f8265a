//! Answers a list of addresses piece by piece, so that its length does not add to memory, and a
//! program that waits for an answer gets it.

use super::console::Console;
use super::context::Format;
use super::feed::Feed;
use crate::formats::crash;
use crate::model::error::Result;
use crate::report::answers_json::JsonList;
use crate::report::text::TextList;
use crate::report::{self, tsv::TsvBatch};
use crate::resolve::{self, Answer, Findings, Input, Request};

/// An `Answer` is a hundred times the size of its address, so fewer of them are held at a time.
pub(super) const ANSWERS_AT_A_TIME: usize = 256;

enum Printer {
    Text(TextList),
    Json(JsonList),
    Tsv,
}

impl Printer {
    fn print(&mut self, answers: &[Answer], console: &Console) {
        match self {
            Self::Text(list) => console.print(&list.more(answers)),
            Self::Json(list) => console.raw(list.more(answers).as_bytes()),
            Self::Tsv => console.raw(report::tsv::answers(answers).as_bytes()),
        }
    }

    /// `rest` is what came of any text after the list.
    fn end(self, rest: &Findings, console: &Console) {
        match self {
            Self::Text(list) => console.print(&list.end(rest)),
            Self::Json(mut list) => {
                console.raw(list.more(&rest.answers).as_bytes());
                console.raw(list.end(&rest.unread, None, Default::default()).as_bytes());
            }
            Self::Tsv => console.raw(report::tsv::answers(&rest.answers).as_bytes()),
        }
    }
}

pub(super) fn answer(mut feed: Feed<'_>, request: &Request, format: Format, console: &Console) -> Result<()> {
    let mut printer = match format {
        Format::Json => Printer::Json(JsonList::default()),
        Format::Tsv => Printer::Tsv,
        _ => Printer::Text(TextList::default()),
    };
    let rest = answer_lines(&mut feed, request, &mut printer, console);
    // A JSON document is closed even if the input has failed.
    printer.end(rest.as_ref().unwrap_or(&Findings::default()), console);
    console.fail_if(rest?.is_failure());
    Ok(())
}

/// For a program that waits for each answer. Nothing is guessed of the input, and no line ends it.
pub(super) fn answer_each_line(mut feed: Feed<'_>, request: &Request, format: Format, console: &Console) -> Result<()> {
    while !console.is_output_closed()
        && let Some(text) = feed.lines()?
    {
        let mut out = String::new();
        for line in text.lines() {
            let findings = request.answer_line(line);
            console.fail_if(findings.is_failure());
            out += &match format {
                Format::Json => report::answers_json::answers(&findings, None, Default::default()),
                Format::Tsv => report::tsv::answers(&findings.answers),
                _ => TextList::default().more(&findings.answers),
            };
            out.push('\n');
        }
        console.print(&out);
    }
    Ok(())
}

/// Prints the answers of the list, and returns those of any text after it.
fn answer_lines(feed: &mut Feed<'_>, request: &Request, printer: &mut Printer, console: &Console) -> Result<Findings> {
    let batch = if matches!(printer, Printer::Tsv) { request.batch() } else { None };
    let mut quick_way = batch.as_ref().map(TsvBatch::new);
    let mut lines_before = 0;
    while !console.is_output_closed()
        && let Some(text) = feed.lines()?
    {
        if let Some(quick_way) = &mut quick_way
            && let Some(rvas) = resolve::offsets(&text)
        {
            let all_resolved = quick_way.print(&rvas, |piece| console.raw(piece))?;
            console.fail_if(!all_resolved);
            lines_before += memchr::memchr_iter(b'\n', text.as_bytes()).count();
            continue;
        }
        let text = crash::clean(&text);
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (findings, after) = request.answer_list(rest, ANSWERS_AT_A_TIME, feed.name);
            console.fail_if(findings.is_failure());
            printer.print(&findings.answers, console);
            let answered = &rest[..rest.len() - after.len()];
            if answered.is_empty() {
                return answer_rest(rest, lines_before, feed, request, console);
            }
            lines_before += answered.lines().count();
            rest = after;
        }
    }
    Ok(Findings::default())
}

/// `start` is the first line that is no address, and what came with it.
fn answer_rest(
    start: &str,
    lines_before: usize,
    feed: &mut Feed<'_>,
    request: &Request,
    console: &Console,
) -> Result<Findings> {
    let (name, line) = (feed.name.display(), lines_before + 1);
    console.warning(format_args!(
        "{name}: line {line} is no address, so the list ends there; the rest is read as a crash text of its own"
    ));
    let text = start.to_owned() + &crash::clean(&feed.rest()?);
    let mut findings = request.answer_input(&Input::Text(text), feed.name)?;
    for unread in &mut findings.unread {
        unread.line += lines_before;
    }
    Ok(findings)
}
