//! Markdown for trackers and pull requests, and the quoting that keeps names as they are.

#[cfg(feature = "serve")]
pub(super) mod answers;
mod diff;

pub(crate) use diff::diff;

use super::safe::printable;

/// One more backtick than any run of them in `text`, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let (fence, space) = (fence(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{space}{}{space}{fence}", printable(text))
}

fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}
