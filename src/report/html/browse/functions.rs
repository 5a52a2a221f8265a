//! The search for a function by its name.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{ServedPage, build_view, link, served, store_view};
use crate::report::html::offers::link_to_place;
use crate::resolve::{FunctionHit, SearchedBuild};
use crate::store::{Build, Listing};

/// How many of the newest releases the form suggests.
const RELEASES_SUGGESTED: usize = 30;

/// The parameters of a search. One that is empty asks for nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct FunctionQuery {
    pub q: String,
    pub release: String,
    pub module: String,
    /// With `module`, the key of one build.
    pub build: String,
    /// How many of the builds earlier pages have searched.
    pub after: String,
}

pub(crate) enum FunctionResults<'a> {
    NotAsked,
    InvalidPattern,
    /// `searched` follows the first `skipped` of the builds that the query chose.
    Searched {
        skipped: usize,
        searched: Vec<SearchedBuild<'a>>,
    },
}

fn hit_view(build: &Build, hit: &FunctionHit) -> Value {
    json!({
        "function": hit.function,
        "place": link_to_place(&build.meta.identity, hit.rva, false),
        "rva": hit.rva,
        "size": hit.size,
        "file": hit.file,
        "line": hit.line,
        "url": hit.url,
    })
}

/// `None` for a build that is known not to have the name.
fn group_view(searched: &SearchedBuild<'_>) -> Option<Value> {
    let build = searched.build;
    match &searched.hits {
        Ok(hits) if hits.given.is_empty() => None,
        Ok(hits) => {
            let given: Vec<_> = hits.given.iter().map(|hit| hit_view(build, hit)).collect();
            Some(json!({ "build": build_view(build), "hits": given, "left_out": hits.left_out }))
        }
        Err(_) => Some(json!({ "build": build_view(build), "hits": [], "is_unreadable": true })),
    }
}

fn search_view(query: &FunctionQuery, skipped: usize, searched: &[SearchedBuild<'_>], chosen: usize) -> Value {
    let reached = skipped + searched.len();
    let after = reached.to_string();
    let further = [("q", &*query.q), ("release", &query.release), ("module", &query.module), ("after", &after)];
    let read = searched.iter().filter_map(|searched| searched.hits.as_ref().ok());
    json!({
        "first": skipped + 1,
        "last": reached,
        "found": read.map(|hits| hits.given.len() + hits.left_out).sum::<usize>(),
        "groups": searched.iter().filter_map(group_view).collect::<Vec<_>>(),
        "further": (reached < chosen).then(|| link("/functions", &further)),
    })
}

/// `chosen` has all the builds that the query is about.
pub(crate) fn functions_page(
    listing: &Listing,
    query: &FunctionQuery,
    chosen: &[&Build],
    results: &FunctionResults<'_>,
) -> ServedPage {
    let search = match results {
        FunctionResults::Searched { skipped, searched } => Some(search_view(query, *skipped, searched, chosen.len())),
        FunctionResults::NotAsked | FunctionResults::InvalidPattern => None,
    };
    let releases = listing.releases_with("");
    let context = json!({
        "store": store_view(listing),
        "q": query.q,
        "release": query.release,
        "module": query.module,
        "build_id": query.build,
        "only_build": chosen.first().filter(|_| !query.build.is_empty()).map(|build| build_view(build)),
        "widened": link("/functions", &[("q", &query.q)]),
        "suggested": releases.iter().take(RELEASES_SUGGESTED).map(|release| release.label).collect::<Vec<_>>(),
        "chosen": chosen.len(),
        "is_invalid": matches!(results, FunctionResults::InvalidPattern),
        "search": search,
    });
    served(include_str!("../../../../templates/serve/functions.html"), context)
}
