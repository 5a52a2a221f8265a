//! The page of a comparison.

mod squarify;
mod treemap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{make_printable, render};
use crate::diff::Comparison;
use crate::model::error::Result;
use crate::report::outline::{Detail, ModuleNames, Outline};

const DETAIL: Detail = Detail { modules: 200, names: 100, breakdowns: 30, rows: 12, name_length: 200 };

/// What the macros of `diff_parts.html` show.
pub(super) fn diff_view(comparison: &Comparison) -> Value {
    json!({
        "outline": Outline::new(comparison, DETAIL),
        "fails": !comparison.violations.is_empty(),
        "tiles": treemap::tiles(comparison, &ModuleNames::new(comparison, DETAIL), DETAIL),
    })
}

pub(crate) fn diff_page(comparison: &Comparison, now: Timestamp) -> Result<String> {
    let mut context = json!({ "diff": diff_view(comparison) });
    make_printable(&mut context);
    render(include_str!("../../../../templates/diff.html"), context, now)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::outline::sample;

    #[test]
    fn the_page_stays_small_and_names_stay_text() {
        let page = diff_page(&sample::comparison("<i>\"\u{202e}", 2, 20_000), Timestamp::UNIX_EPOCH).unwrap();
        assert!(page.len() < 1 << 20, "{}", page.len());
        assert!(page.contains("&lt;i&gt;") && !page.contains("<i>") && !page.contains('\u{202e}'));
    }
}
