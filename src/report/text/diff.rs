//! What changed between two releases.

use anstyle::Style;

use super::{BAD, DOUBTFUL, FAINT, Page, STRONG};
use crate::diff::Comparison;
use crate::report::outline::{Breakdown, Detail, List, Outline, Tone};

const BRIEF: Detail = Detail { modules: 15, names: 8, breakdowns: 3, rows: 8, name_length: 120 };

/// `verbose` cuts no list and no name.
pub(crate) fn diff(comparison: &Comparison, verbose: bool) -> String {
    let outline = Outline::new(comparison, if verbose { Detail::ALL } else { BRIEF });
    let mut page = Page::default();
    page.styled(STRONG, format!("{} to {}: {}", outline.old_name, outline.new_name, outline.verdict));
    for one in &outline.leading {
        list(&mut page, one);
    }
    for module in &outline.growth.modules {
        if !module.breakdowns.is_empty() || outline.growth.modules[0].name == module.name {
            page.gap();
        }
        page.styled(STRONG, format!("{}: {}", module.name, module.sizes));
        for one in &module.breakdowns {
            breakdown(&mut page, one);
        }
        if !module.breakdowns.is_empty() {
            page.gap();
        }
    }
    if let Some(others) = &outline.growth.others {
        page.line(others);
    }
    for one in &outline.trailing {
        list(&mut page, one);
    }
    page.0.trim_end().to_owned() + "\n"
}

fn list(page: &mut Page, list: &List) {
    let style = match list.tone {
        Tone::Error => BAD,
        Tone::Warning => DOUBTFUL,
        Tone::Plain => STRONG,
    };
    page.gap();
    page.styled(style, list.title);
    for item in &list.items {
        let lead = format!("{} {}", item.name.as_deref().unwrap_or_default(), item.remark);
        if let [only] = &item.names[..] {
            page.line(format!("  {}: {only}", lead.trim()));
            continue;
        }
        page.line(format!("  {}", lead.trim()));
        for name in &item.names {
            page.line(format!("    {name}"));
        }
        if item.more_names > 0 {
            page.styled(FAINT, format!("    and {} more", item.more_names));
        }
    }
    if list.more_items > 0 {
        page.styled(FAINT, format!("  and {} more", list.more_items));
    }
}

fn breakdown(page: &mut Page, breakdown: &Breakdown) {
    page.line(format!("  {}", breakdown.title));
    for row in &breakdown.rows {
        let remark =
            if row.name.is_some() && !row.remark.is_empty() { format!("({})", row.remark) } else { row.remark.clone() };
        let words: Vec<&str> = row.name.iter().chain(&row.file_name).chain([&remark]).map(String::as_str).collect();
        let style = if row.name.is_some() { Style::new() } else { FAINT };
        page.styled(style, format!("  {:>11}  {}", row.growth, words.join("  ")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::outline::sample;

    #[test]
    fn cut_lists_still_add_up() {
        let text = diff(&sample::comparison("f", 20, 100), false);
        // 1 + … + 100 is 5,050, and 1 + … + 92 is 4,278.
        for line in
            ["(+5,055 bytes)", "+93  f093", "+4,278  and 92 more", "+5  not attributed", "5 more modules (+25,275"]
        {
            assert!(text.contains(line), "{line} is not in {text}");
        }
        assert!(!diff(&sample::comparison("f", 20, 100), true).contains(" more"));
    }
}
