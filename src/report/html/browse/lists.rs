//! The lists of releases and of builds, a page at a time.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{ServedPage, build_view, link, release_view, served, store_view, time};
use crate::store::{Build, Listing, Release};

const ROWS_IN_A_PAGE: usize = 50;
/// How many of a release's modules its row names.
const MODULES_NAMED: usize = 4;

/// The parameters of a list. One that is empty asks for nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ListQuery {
    pub q: String,
    pub release: String,
    pub module: String,
    /// Counted from 1. Anything else means the nearest page that there is.
    page: String,
}

/// The rows that the query asks for, and the way to the others.
fn page_of<'a, T>(rows: &'a [T], path: &str, query: &ListQuery) -> (&'a [T], Value) {
    let count = rows.len().div_ceil(ROWS_IN_A_PAGE).max(1);
    let number = query.page.parse::<usize>().unwrap_or(1).clamp(1, count);
    let link_to = |number: usize| {
        let page = number.to_string();
        link(path, &[("q", &query.q), ("release", &query.release), ("module", &query.module), ("page", &page)])
    };
    let pager = json!({
        "number": number,
        "count": count,
        "rows": rows.len(),
        "first": (number > 1).then(|| link_to(1)),
        "previous": (number > 1).then(|| link_to(number - 1)),
        "next": (number < count).then(|| link_to(number + 1)),
        "last": (number < count).then(|| link_to(count)),
    });
    (rows.chunks(ROWS_IN_A_PAGE).nth(number - 1).unwrap_or_default(), pager)
}

fn release_row(release: &Release<'_>, before: Option<&str>) -> Value {
    let modules = release.modules();
    json!({
        "release": release_view(release.label),
        "compare": before.map(|before| link("/diff", &[("old", before), ("new", release.label)])),
        "archived": time(release.archived),
        "builds": release.builds.len(),
        "modules": modules.iter().take(MODULES_NAMED).collect::<Vec<_>>(),
        "more_modules": modules.len().saturating_sub(MODULES_NAMED),
        "bytes": release.builds.iter().map(|build| build.bytes).sum::<u64>(),
    })
}

/// `all` come newest first. A nightly that was shipped has two labels, so one with the same builds is passed over.
fn release_before<'a>(release: &Release<'_>, all: &[Release<'a>]) -> Option<&'a str> {
    let databases =
        |release: &Release<'_>| release.builds.iter().map(|build| build.best_database().to_owned()).collect::<Vec<_>>();
    let (ours, mut earlier) = (databases(release), all.iter().skip_while(|other| other.label != release.label));
    earlier.find(|other| databases(other) != ours).map(|other| other.label)
}

pub(crate) fn releases_page(listing: &Listing, releases: &[Release<'_>], query: &ListQuery) -> ServedPage {
    let (shown, pager) = page_of(releases, "/releases", query);
    let all = listing.releases_with("");
    let has_no_label = |build: &&Build| build.archive_records().all(|record| record.release.is_none());
    let context = json!({
        "store": store_view(listing),
        "q": query.q,
        "rows": shown.iter().map(|release| release_row(release, release_before(release, &all))).collect::<Vec<_>>(),
        "pager": pager,
        "unlabelled": listing.builds.iter().filter(has_no_label).count(),
    });
    served(include_str!("../../../../templates/serve/releases.html"), context)
}

pub(crate) fn builds_page(listing: &Listing, builds: &[&Build], query: &ListQuery) -> ServedPage {
    let (shown, pager) = page_of(builds, "/builds", query);
    let context = json!({
        "store": store_view(listing),
        "q": query.q,
        "release": query.release,
        "module": query.module,
        "rows": shown.iter().map(|build| build_view(build)).collect::<Vec<_>>(),
        "pager": pager,
        "functions_link": link("/functions", &[("release", &query.release), ("module", &query.module)]),
    });
    served(include_str!("../../../../templates/serve/builds.html"), context)
}
