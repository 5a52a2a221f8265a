//! The lines of a log or project, however it was saved.

/// The lines that are not blank, trimmed, with plain spaces. A line may end in CR, LF or both.
pub(super) fn lines(text: &str) -> impl Iterator<Item = String> {
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| line.replace(crate::formats::NO_BREAK_SPACES, " "))
}
