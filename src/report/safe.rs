//! Keeps names from files and users from acting on a terminal or a build log.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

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
    let line = without_commands(&printable(line));
    let line = respell(&line, severities(&line), quoted);
    if line.trim_start().starts_with("::") { line.replacen("::", ".::", 1) } else { line }
}

pub(super) fn without_commands(text: &str) -> String {
    text.replace("##[", "## [").replace("##vso[", "## vso[")
}

fn quoted(word: &str) -> String {
    format!("'{word}'")
}

/// Where a line has an `error` or `warning` that MSBuild would take for a diagnostic's severity.
fn severities(line: &str) -> Vec<Range<usize>> {
    let lower = line.to_ascii_lowercase();
    let words = lower.match_indices("error").chain(lower.match_indices("warning"));
    let mut words: Vec<Range<usize>> = words.map(|(start, word)| start..start + word.len()).collect();
    words.retain(|word| {
        let after = &line[word.end..line.floor_char_boundary(word.end + LOOK_AHEAD)];
        can_precede_a_severity(&line[..word.start]) && can_follow_a_severity(after)
    });
    words.sort_unstable_by_key(|word| word.start);
    words
}

fn respell(line: &str, words: Vec<Range<usize>>, spelling: impl Fn(&str) -> String) -> String {
    let mut respelt = String::with_capacity(line.len());
    let mut copied = 0;
    for word in words {
        respelt.extend([&line[copied..word.start], &spelling(&line[word.clone()])]);
        copied = word.end;
    }
    respelt + &line[copied..]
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

/// A quick test that spares nearly all text the closer look.
static SIGNS_FOR_CI: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)##|error|warning").expect("this pattern is valid"));

/// The same for a field that a program reads, so names like `<T as error::Error>::source` stay as they are.
pub(super) fn escape_field_for_ci(field: &str) -> Cow<'_, str> {
    let field = printable(field);
    if !SIGNS_FOR_CI.is_match(&field) {
        return field;
    }
    let field = without_commands(&field);
    let mut words = severities(&field);
    words.retain(|word| !field[word.end..].starts_with("::"));
    respell(&field, words, quoted).into()
}

fn json_escape(c: char) -> String {
    format!("\\u{:04x}", u32::from(c))
}

/// The same JSON, with escapes for what would act on a terminal or a build log. All that is inside strings.
pub(super) fn json(text: String) -> String {
    // Without an early exit, this looks at many bytes at once.
    let is_ascii = text.bytes().fold(true, |is_ascii, byte| is_ascii & (byte <= b'~'));
    let mut escaped = String::with_capacity(text.len());
    let mut rest = &text[..];
    while let Some(sign) = SIGNS_FOR_CI.find(rest) {
        let start = rest[..sign.start()].rfind('\n').unwrap_or(0);
        let end = rest[sign.end()..].find('\n').map_or(rest.len(), |length| sign.end() + length);
        let line = rest[start..end].replace("##[", r"#\u0023[").replace("##vso[", r"#\u0023vso[");
        escaped += &rest[..start];
        escaped += &respell(&line, severities(&line), |word| json_escape(word.as_bytes()[0].into()) + &word[1..]);
        rest = &rest[end..];
    }
    escaped += rest;
    // JSON has escaped ASCII's control characters already.
    if is_ascii { escaped } else { escaped.chars().fold(String::new(), push_for_json) }
}

fn push_for_json(mut text: String, c: char) -> String {
    if is_active(c) && c != '\n' {
        text += &json_escape(c);
    } else {
        text.push(c);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_value_and_forges_nothing() {
        let value = serde_json::json!({"a": "x : error PL1: y ###vso[z] ##[w] WARNING: \u{202e}", "severity": "error"});
        let text = crate::report::json(&value);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
        assert!(text.lines().all(|line| escape_for_ci(line) == line), "{text}");
        assert!(text.contains(r#""severity": "error""#));
    }

    #[test]
    fn a_field_forges_nothing_and_keeps_paths_of_names() {
        for (field, expected) in [
            ("a : error X: ##vso[y]", "a : 'error' X: ## vso[y]"),
            ("<T as error::Error>::source", "<T as error::Error>::source"),
        ] {
            assert_eq!(escape_field_for_ci(field), expected);
        }
    }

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
