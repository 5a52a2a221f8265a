//! The form that chooses two releases, and their comparison.

use serde_json::json;

use super::{ServedPage, served, store_view};
use crate::diff::Comparison;
use crate::report::html::diff::diff_view;
use crate::store::Listing;

/// The form offers the latest so many releases, and those that were asked for.
const RELEASES_OFFERED: usize = 1000;

/// What was not chosen is preset to the latest release, and to the one before the new one.
pub(crate) fn diff_page(
    listing: &Listing,
    old: Option<&str>,
    new: Option<&str>,
    found: Option<&Comparison>,
) -> ServedPage {
    let labels: Vec<&str> = listing.releases_with("").iter().map(|release| release.label).collect();
    let new = new.or(labels.first().copied());
    let old = old.or(labels.iter().copied().skip_while(|&label| Some(label) != new).nth(1));
    let is_offered = |&(rank, label): &(usize, &str)| rank < RELEASES_OFFERED || [old, new].contains(&Some(label));
    let context = json!({
        "store": store_view(listing),
        "labels": labels.iter().copied().enumerate().filter(is_offered).map(|(_, label)| label).collect::<Vec<_>>(),
        "old": old,
        "new": new,
        "diff": found.map(diff_view),
    });
    served(include_str!("../../../../templates/serve/diff.html"), context)
}
