//! Chooses the builds in which a function is sought, and searches as many as one request may.

use axum::extract::{Query, State};

use super::{Page, given};
use crate::report::html::browse::{self, FunctionQuery, FunctionResults};
use crate::serve::Service;
use crate::serve::service::Shared;
use crate::store::{Build, BuildFilter, BuildKey, Listing};

/// In bytes. The time to match a name grows with it.
const LONGEST_PATTERN: usize = 1000;

pub(super) async fn functions(State(service): State<Shared>, Query(query): Query<FunctionQuery>) -> Page {
    let page = service.work(move |service| {
        let catalog = service.catalog()?;
        let chosen = chosen_builds(&catalog, &query);
        service.show(browse::functions_page(&catalog, &query, &chosen, &search(service, &chosen, &query)))
    });
    page.await
}

fn chosen_builds<'a>(catalog: &'a Listing, query: &FunctionQuery) -> Vec<&'a Build> {
    if !query.build.is_empty() {
        let key = BuildKey { module: query.module.clone(), id: query.build.clone() };
        return Vec::from_iter(catalog.build_with_key(&key));
    }
    match (given(&query.release), given(&query.module)) {
        (None, None) => catalog.newest_builds(),
        (release, module) => catalog.builds_with(&BuildFilter { release, module, words: "" }),
    }
}

fn search<'a>(service: &Service, chosen: &[&'a Build], query: &FunctionQuery) -> FunctionResults<'a> {
    let Some(pattern) = given(&query.q) else { return FunctionResults::NotAsked };
    if pattern.len() > LONGEST_PATTERN {
        return FunctionResults::InvalidPattern;
    }
    let skipped = query.after.parse().ok().filter(|&count| count < chosen.len()).unwrap_or(0);
    match service.resolver.request(service.options.clone()).search_functions(pattern, &chosen[skipped..]) {
        Ok(searched) => FunctionResults::Searched { skipped, searched },
        Err(_) => FunctionResults::InvalidPattern,
    }
}
