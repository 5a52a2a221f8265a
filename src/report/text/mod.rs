//! Results for people. Colours are ANSI codes, which the console removes where they do not belong.

mod answers;
mod bases;
mod diff;
mod process;
mod step;
mod store;
mod vendors;

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

pub(crate) use answers::{SHOWN as SHOWN_CANDIDATES, TextList, annotated, answers, sites, symbols};
pub(super) use answers::{and_more, build, exception};
pub(crate) use bases::bases;
pub(crate) use diff::diff;
pub(crate) use step::{step, summary};
pub(crate) use store::{builds, pruned_originals};
pub(crate) use vendors::proposal;

use super::safe::escape_for_ci;

const STRONG: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const FAINT: Style = Style::new().dimmed();

/// A longer cell pushes the rest of its own row to the right.
const MAX_COLUMN_WIDTH: usize = 60;

/// Collects lines, and escapes each for terminals and build logs.
#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, text: impl AsRef<str>) {
        self.styled(Style::new(), text);
    }

    fn styled(&mut self, style: Style, text: impl AsRef<str>) {
        let text = escape_for_ci(text.as_ref().trim_end());
        // `{style:#}` ends the style.
        writeln!(self.0, "{style}{text}{style:#}").expect("a String takes any text");
    }

    /// Ends a paragraph, if one was begun.
    fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Rows in columns as wide as their longest cell, up to [`MAX_COLUMN_WIDTH`].
    fn table<const N: usize>(&mut self, rows: &[(Style, [String; N])]) {
        let mut widths = [0; N];
        for (_, cells) in rows {
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.chars().count().clamp(*width, MAX_COLUMN_WIDTH);
            }
        }
        for (style, cells) in rows {
            let line: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            self.styled(*style, line);
        }
    }
}
