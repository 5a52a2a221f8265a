//! Lists of addresses whose end has yet to come.

use super::text::plain;
use super::{Reading, Report, bare_number, clean, query};

/// Whether the text would be read as a list of addresses, if it ended here.
pub(crate) fn is_short_list(text: &str) -> bool {
    query::only_queries(&plain(text)).is_some_and(|queries| !queries.is_empty())
}

/// Whether a text that is too long for a stack has addresses, and nothing else.
pub(crate) fn is_long_list(text: &str) -> bool {
    let has_only_queries = |line: &str| bare_number(line).is_some() || query::in_line(0, &plain(line)).is_some();
    // Cleaning parts the lines that end in CR.
    let is_of_list = |line: &str| bare_number(line).is_some() || clean(line).lines().all(has_only_queries);
    !text.trim().is_empty() && text.lines().all(is_of_list)
}

/// Reads the first lines of a clean text, until it has `enough` addresses or meets a line that holds
/// anything else. It also returns the lines that are left.
pub(crate) fn read_list(text: &str, enough: usize) -> (Reading, &str) {
    let (mut reports, mut rest) = (Vec::new(), text);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let frames = match bare_number(line.trim_end()) {
            Some(_) => query::in_line(number, line),
            None => query::in_line(number, &plain(line)),
        };
        let Some(frames) = frames else { break };
        reports.extend(frames.into_iter().map(Report::question));
        rest = &rest[line.len()..];
        if reports.len() >= enough {
            break;
        }
    }
    (Reading { reports, ..Reading::default() }, rest)
}
