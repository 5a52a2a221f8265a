//! The served pages that show what a store holds, and how to use it.
//!
//! No error's text goes into them, because it may name a path of the server's.

mod build;
mod diff;
mod functions;
mod lists;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub(crate) use build::build_page;
pub(crate) use diff::diff_page;
pub(crate) use functions::{FunctionQuery, FunctionResults, functions_page};
pub(crate) use lists::{ListQuery, builds_page, releases_page};

use super::{ServedPage, served};
use crate::repository;
use crate::store::{Build, Listing};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// How many characters of a commit's id a list shows.
const SHORT_COMMIT: usize = 10;

/// `scheme` and `host` are the server's as the visitor knows them.
pub(crate) fn help_page(scheme: &str, host: &str, needs_token: bool) -> ServedPage {
    let address = format!("{scheme}://{host}");
    let context = json!({ "address": address, "scheme": scheme, "host": host, "needs_token": needs_token });
    served(include_str!("../../../../templates/serve/help.html"), context)
}

/// Parameters without a value are left out.
fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query: Vec<_> = given.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))).collect();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) }
}

fn build_link(build: &Build) -> String {
    let key = build.key();
    format!("/builds/{}/{}", utf8_percent_encode(&key.module, ESCAPED), utf8_percent_encode(&key.id, ESCAPED))
}

fn release_view(label: &str) -> Value {
    json!({ "label": label, "link": link("/builds", &[("release", label)]) })
}

fn time(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn commit_view(build: &Build) -> Option<Value> {
    let provenance = build.provenance();
    let id = provenance.commit.as_ref()?;
    let short: String = id.chars().take(SHORT_COMMIT).collect();
    Some(json!({ "id": id, "short": short, "url": repository::commit_url(&provenance), "is_dirty": provenance.dirty }))
}

/// What tells a build from others in a list.
fn build_view(build: &Build) -> Value {
    let identity = &build.meta.identity;
    json!({
        "module": identity.name,
        "link": build_link(build),
        "machine": identity.machine,
        "version": build.meta.version,
        "timestamp": identity.timestamp.map(|timestamp| format!("{timestamp:#010x}")),
        "debug_id": identity.debug_id,
        "is_third_party": build.meta.third_party,
        "releases": build.latest_releases().into_iter().map(release_view).collect::<Vec<_>>(),
        "commit": commit_view(build),
        "archived": build.last_archived().map(time),
        "image_size": identity.image_size,
    })
}

fn store_view(listing: &Listing) -> Value {
    json!({ "is_empty": listing.builds.is_empty() && listing.damage.is_empty(), "damaged": listing.damage.len() })
}
