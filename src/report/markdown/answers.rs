//! An answer as Markdown, for a ticket. Names are in code spans and blocks, where a tracker leaves them as they are.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{cell, code, fence};
use crate::report::safe::printable;
use crate::report::wording::page;
use crate::report::{count, text};
use crate::resolve::{Answer, CrashSite, Role, Shown, SourceFrame, collapsed};

const ENDS_A_LINK: &AsciiSet = &CONTROLS.add(b' ').add(b'<').add(b'>').add(b'(').add(b')').add(b'\\');

fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>&|~#!@$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn place(frame: &SourceFrame) -> Option<String> {
    let file = frame.file.as_ref()?;
    Some(frame.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
}

fn blamed_line(answer: &Answer) -> Option<String> {
    let frame = answer.blamed_frame()?;
    let place = match (place(frame), &frame.url) {
        (Some(place), Some(url)) => format!(" at [{}]({})", code(&place), utf8_percent_encode(url, ENDS_A_LINK)),
        (Some(place), None) => format!(" at {}", code(&place)),
        (None, _) => String::new(),
    };
    let doubt = if answer.is_guess() { " (a guess: it was found by scanning the stack)" } else { "" };
    Some(format!("Look first at {}{place}{doubt}.", code(&frame.function)))
}

fn frame_lines(answer: &Answer) -> Vec<String> {
    let mut lines = Vec::new();
    for frame in &answer.frames {
        let lead = if lines.is_empty() { format!("{} ", answer.address()) } else { "    inlined into".to_owned() };
        let place = place(frame).map(|place| format!(" at {place}")).unwrap_or_default();
        lines.push(format!("{lead} {}{place}", frame.function));
    }
    if lines.is_empty() {
        lines.push(answer.address());
    }
    if answer.is_guess() {
        lines[0] += " (a guess)";
    }
    if answer.is_own || answer.role != Role::Caller {
        lines.extend(answer.reason.iter().map(|reason| format!("    {}", page::reason(&reason.0))));
    }
    if !answer.aliases.is_empty() {
        lines.push(format!("    the same code has {}", count(answer.aliases.len(), "other name")));
    }
    lines
}

fn stacks(answers: &[Answer]) -> String {
    let mut lines = Vec::new();
    for stack in answers.chunk_by(|_, next| !next.starts_stack) {
        lines.extend(stack[0].stack_title.clone().or(stack[0].thread.map(|id| format!("thread {id}"))));
        for shown in collapsed(stack) {
            match shown {
                Shown::Frame(answer) => lines.extend(frame_lines(answer)),
                Shown::Guesses(frames) => lines.push(format!("({frames} guesses in the system's modules)")),
                Shown::Repeat { frames, more_times } => {
                    lines.push(format!("({} repeated {more_times} more times)", count(frames, "frame")));
                }
            }
        }
    }
    let block = lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let fence = fence(&block, 3);
    format!("{fence}text\n{block}\n{fence}")
}

/// One report, or a list of addresses.
pub(crate) fn report(title: &str, answers: &[Answer]) -> String {
    let mut paragraphs = vec![format!("### {}", prose(title))];
    paragraphs.extend(answers[0].exception.iter().map(|exception| prose(&text::exception(exception))));
    paragraphs.extend(answers.iter().find(|answer| answer.blamed).and_then(blamed_line));
    paragraphs.push(stacks(answers));
    let own = || answers.iter().filter(|answer| answer.is_own);
    let builds = own().flat_map(|answer| &answer.build).map(|build| format!("- Build: {}", code(&text::build(build))));
    let assumed = own().flat_map(|answer| &answer.assumptions);
    let mut notes = Vec::new();
    for note in builds.chain(assumed.map(|assumed| format!("- Note: {}", prose(&page::assumption(assumed))))) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    paragraphs.push(notes.join("\n"));
    paragraphs.join("\n\n").trim_end().to_owned() + "\n"
}

pub(crate) fn sites(title: &str, sites: &[CrashSite]) -> String {
    let mut table = format!("### {}\n\n", prose(title));
    table += "| reports | function | module | what happened | releases | site |\n|--:|---|---|---|---|---|\n";
    for site in sites {
        let releases = site.releases.iter().map(|release| {
            format!("{} in {}", release.count, release.label.as_deref().map_or("no known release".to_owned(), cell))
        });
        let cells = [
            site.count.to_string(),
            site.function.as_deref().map_or("not resolved".to_owned(), cell),
            site.module.as_deref().map_or("unknown".to_owned(), cell),
            prose(site.exception.as_ref().map_or("no exception", |found| found.name.as_ref().unwrap_or(&found.code))),
            releases.collect::<Vec<_>>().join(", "),
            cell(&site.id),
        ];
        table += &format!("| {} |\n", cells.join(" | "));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_end_a_span_a_cell_or_a_block() {
        assert_eq!(code("`vftable'"), "`` `vftable' ``");
        assert_eq!(cell("operator|\n"), "`operator\\|\u{fffd}`");
        assert_eq!(prose("<b>[a](b)"), "\\<b\\>\\[a\\](b)");
        let markdown = report("*", &Answer::sample_stack("own!```"));
        assert!(markdown.starts_with("### \\*\n\n````text\nown!```  ```\n````\n"), "{markdown}");
    }
}
