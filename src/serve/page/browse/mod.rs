//! The pages that show what the store holds: its releases, its builds, and their functions.

mod functions;
mod help;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Html;
use axum::routing::get;

use crate::report::html::browse::{self, ListQuery};
use crate::serve::compare::ReleasePair;
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::store::{BuildFilter, BuildKey};

type Page = Result<Html<String>, Failure>;

pub(super) fn routes() -> Router<Shared> {
    Router::new()
        .route("/releases", get(releases))
        .route("/diff", get(diff))
        .route("/builds", get(builds))
        .route("/builds/{module}/{id}", get(build))
        .route("/functions", get(functions::functions))
        .route("/help", get(help::help))
}

/// A field that was left blank asks for nothing.
fn given(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

async fn releases(State(service): State<Shared>, Query(query): Query<ListQuery>) -> Page {
    let page = service.work(move |service| {
        let catalog = service.catalog()?;
        service.show(browse::releases_page(&catalog, &catalog.releases_with(&query.q), &query))
    });
    page.await
}

async fn builds(State(service): State<Shared>, Query(query): Query<ListQuery>) -> Page {
    let page = service.work(move |service| {
        let catalog = service.catalog()?;
        let filter = BuildFilter { release: given(&query.release), module: given(&query.module), words: &query.q };
        service.show(browse::builds_page(&catalog, &catalog.builds_with(&filter), &query))
    });
    page.await
}

async fn build(State(service): State<Shared>, Path((module, id)): Path<(String, String)>) -> Page {
    let page = service.work(move |service| {
        let catalog = service.catalog()?;
        let gone = || Failure::NotFound("the store does not have this build; it may have been pruned".to_owned());
        let build = catalog.build_with_key(&BuildKey { module, id }).ok_or_else(gone)?;
        service.show(browse::build_page(build, service.store.originals(build).ok().as_ref()))
    });
    page.await
}

async fn diff(State(service): State<Shared>, Query(pair): Query<ReleasePair>) -> Page {
    let page = service.work(move |service| {
        let [old, new] = pair.labels();
        let comparison = old.zip(new).map(|(old, new)| service.compare(old, new)).transpose()?;
        let catalog = service.catalog()?;
        service.show(browse::diff_page(&catalog, old, new, comparison.as_ref()))
    });
    page.await
}
