//! A comparison as Markdown, for a comment on a pull request.
//!
//! Each of the user's names is in a code span. Only there does GitHub leave `@name` and `#12` alone.

use super::{cell, code};
use crate::diff::Comparison;
use crate::report::outline::{Breakdown, Detail, Growth, List, Outline};
use crate::report::safe::escape_for_ci;

/// GitHub refuses a comment of more than 65,536 characters. This leaves room for a workflow's own lines.
const MOST_BYTES: usize = 60_000;

const FULL: Detail = Detail { modules: 30, names: 20, breakdowns: 5, rows: 10, name_length: 160 };
const SHORT: Detail = Detail { modules: 10, names: 5, breakdowns: 2, rows: 5, name_length: 100 };
/// Under 150 names of at most 250 bytes with their backticks, so it always fits.
const SHORTEST: Detail = Detail { modules: 2, names: 2, breakdowns: 0, rows: 0, name_length: 60 };

pub(crate) fn diff(comparison: &Comparison) -> String {
    let tell = |detail| document(&Outline::new(comparison, detail));
    [FULL, SHORT].into_iter().map(tell).find(|text| text.len() <= MOST_BYTES).unwrap_or_else(|| tell(SHORTEST))
}

fn document(outline: &Outline) -> String {
    let mut paragraphs = vec![
        format!("### Changes from {} to {}", code(&outline.old_name), code(&outline.new_name)),
        format!("**{}**", outline.verdict),
    ];
    paragraphs.extend(outline.leading.iter().map(list));
    paragraphs.extend(growth(&outline.growth));
    paragraphs.extend(outline.trailing.iter().map(list));
    // A workflow may print it before it posts it.
    paragraphs.join("\n\n").lines().map(|line| escape_for_ci(line) + "\n").collect()
}

fn list(list: &List) -> String {
    let mut text = format!("#### {}\n", list.title);
    for item in &list.items {
        let lead = format!("{} {}", item.name.as_deref().map(code).unwrap_or_default(), item.remark);
        text += &format!("\n- {}", lead.trim());
        if !item.names.is_empty() {
            text += &format!(": {}", item.names.iter().map(|name| code(name)).collect::<Vec<_>>().join(", "));
        }
        if item.more_names > 0 {
            text += &format!(" and {} more", item.more_names);
        }
    }
    if list.more_items > 0 {
        text += &format!("\n- and {} more", list.more_items);
    }
    text
}

fn growth(growth: &Growth) -> Vec<String> {
    if growth.modules.is_empty() {
        return Vec::new();
    }
    let mut paragraphs = vec!["#### Sizes".to_owned()];
    for module in &growth.modules {
        paragraphs.push(format!("{}: {}", code(&module.name), module.sizes));
        paragraphs.extend(module.breakdowns.iter().map(breakdown));
    }
    paragraphs.extend(growth.others.clone());
    paragraphs
}

fn breakdown(breakdown: &Breakdown) -> String {
    let mut text = format!("<details><summary>{}</summary>\n\n| bytes | from |\n|--:|---|\n", breakdown.title);
    for row in &breakdown.rows {
        let name = row.name.as_deref().map(cell).unwrap_or_default();
        let file = row.file_name.as_deref().map(|file| format!(" in {}", cell(file))).unwrap_or_default();
        let comma = if name.is_empty() || row.remark.is_empty() { "" } else { ", " };
        text += &format!("| {} | {name}{file}{comma}{} |\n", row.growth, row.remark);
    }
    text + "\n</details>"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::outline::sample;

    #[test]
    fn any_comparison_fits_a_comment() {
        for name in ["f".to_owned(), "`".repeat(300), "|".repeat(300), "\u{1f600}".repeat(300)] {
            let text = diff(&sample::comparison(&name, 40, 40));
            assert!(text.len() < 65_536 && text.contains("more modules"), "{}", text.len());
        }
    }

    #[test]
    fn names_stay_in_their_spans_and_cells() {
        let text = diff(&sample::comparison("@team #1 <b>|\n", 2, 3));
        let outside_spans: String = text.split('`').step_by(2).collect();
        assert!(!outside_spans.contains("@team") && !outside_spans.contains("<b>"), "{outside_spans}");
        let rows: Vec<_> = text.lines().filter(|line| line.starts_with("| +")).collect();
        assert_eq!(rows.len(), 8);
        assert!(rows.iter().all(|row| row.replace("\\|", "").matches('|').count() == 3), "{text}");
    }
}
