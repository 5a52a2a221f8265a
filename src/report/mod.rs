//! Spells results as text, JSON, build-log lines, SARIF, TSV, Markdown and HTML. Decides nothing, and prints nothing.

#[cfg(feature = "cli")]
pub(crate) mod answers_json;
#[cfg(feature = "cli")]
pub(crate) mod html;
#[cfg(feature = "cli")]
pub(crate) mod log;
#[cfg(feature = "cli")]
pub(crate) mod markdown;
mod open_findings;
#[cfg(feature = "cli")]
mod outline;
pub(crate) mod safe;
#[cfg(feature = "cli")]
pub(crate) mod sarif;
#[cfg(feature = "cli")]
pub(crate) mod text;
#[cfg(feature = "cli")]
pub(crate) mod tsv;
pub(crate) mod wording;

use serde::Serialize;

use open_findings::worth_telling;

pub(crate) fn json(value: &impl Serialize) -> String {
    safe::json(serde_json::to_string_pretty(value).unwrap_or_default()) + "\n"
}

/// `1 module`, `2 modules`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(feature = "cli")]
pub(crate) fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
