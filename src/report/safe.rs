//! Keeps names from files and users from acting on a terminal or a build log.

use std::borrow::Cow;

/// How far past a word its colon is sought. This keeps the work on a long line linear.
const LOOK_AHEAD: usize = 4096;

/// Control characters, line separators, and the marks that reverse the direction of text.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    // Without an early exit, this looks at many bytes at once.
    let is_plain_ascii = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if !is_plain_ascii && text.contains(is_active) {
        Cow::Owned(text.replace(is_active, "\u{fffd}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// A line that neither MSBuild nor GitHub Actions nor Azure Pipelines reads as a message or command.
pub(crate) fn escape_for_ci(line: &str) -> String {
    let line = printable(line).replace("##[", "## [").replace("##vso[", "## vso[");
    let line = quote_severities(&line);
    if line.trim_start().starts_with("::") { line.replacen("::", ".::", 1) } else { line }
}

/// Puts quotes around each `error` and `warning` that MSBuild would take for a diagnostic's severity.
fn quote_severities(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    let mut words: Vec<_> = lower.match_indices("error").chain(lower.match_indices("warning")).collect();
    words.sort_unstable();
    let mut quoted = String::with_capacity(line.len());
    let mut copied = 0;
    for (start, word) in words {
        let end = start + word.len();
        let after = &line[end..line.floor_char_boundary(end + LOOK_AHEAD)];
        if can_precede_a_severity(&line[..start]) && can_follow_a_severity(after) {
            quoted.extend([&line[copied..start], "'", &line[start..end], "'"]);
            copied = end;
        }
    }
    quoted + &line[copied..]
}

fn can_precede_a_severity(before: &str) -> bool {
    // `std::error::Error` has too many colons before the word for MSBuild's pattern. One letter
    // before them could be a drive.
    if let Some(path) = before.strip_suffix("::") {
        let name_length = path.bytes().rev().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        return name_length <= 1;
    }
    before.chars().next_back().is_none_or(|c| c == ':' || c.is_whitespace())
}

/// A colon, or a code and a colon.
fn can_follow_a_severity(after: &str) -> bool {
    let after_code = after.trim_start().trim_start_matches(|c| c != ':' && c != ' ');
    after.trim_start().starts_with(':') || (after.starts_with(' ') && after_code.trim_start().starts_with(':'))
}

/// JSON escapes only the controls of ASCII by itself.
pub(super) fn json(text: String) -> String {
    let needs_escape = |c| is_active(c) && c != '\n';
    if !text.contains(needs_escape) {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forged_lines_are_defused_and_ordinary_names_kept() {
        for (line, expected) in [
            ("a.dll : error PL1: x", "a.dll : 'error' PL1: x"),
            ("Warning: x", "'Warning': x"),
            ("a::error: x", "a::'error': x"),
            ("  ::error::x", "  .::'error'::x"),
            ("x\n##[error]y\u{1b}[2J", "x\u{fffd}## [error]y\u{fffd}[2J"),
            ("core::error::Error  c:/src/error.rs:12", "core::error::Error  c:/src/error.rs:12"),
            ("1 error, 2 warnings", "1 error, 2 warnings"),
        ] {
            assert_eq!(escape_for_ci(line), expected);
        }
    }
}
