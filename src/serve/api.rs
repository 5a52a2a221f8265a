//! The JSON API. Its answers are those of `resolve`, `store list` and `diff`.

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::json;

use super::Service;
use super::compare::ReleasePair;
use super::failure::Failure;
use super::parameters::Parameters;
use super::service::Shared;
use super::upload::Uploads;
use crate::model::identity::file_name;
use crate::report::{self, answers_json};
use crate::store::{Selection, Summary, parse_time};

const BUILDS_IN_PAGE: usize = 100;
const MOST_BUILDS_IN_PAGE: usize = 1000;

type Pairs = Query<Vec<(String, String)>>;

pub(super) struct Json(pub String);

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

pub(super) fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/v1/resolve", post(resolve))
        .route("/api/v1/builds", get(builds))
        .route("/api/v1/diff", get(diff))
}

async fn diff(State(service): State<Shared>, Query(pair): Query<ReleasePair>) -> Result<Json, Failure> {
    let compared = move |service: &Service| match pair.labels() {
        [Some(old), Some(new)] => Ok(Json(report::json(&service.compare(old, new)?))),
        _ => Err(Failure::BadRequest("give two release labels, as old and new".to_owned())),
    };
    service.work(compared).await
}

async fn resolve(State(service): State<Shared>, Query(pairs): Pairs, body: Body) -> Result<Json, Failure> {
    let parameters = Parameters::read(&pairs, &service.options)?;
    let mut uploads = Uploads::new(&service);
    service.receive(uploads.add("", body.into_data_stream())).await?;
    service.work(move |service| resolved(service, uploads, &parameters)).await
}

fn resolved(service: &Service, uploads: Uploads, parameters: &Parameters) -> Result<Json, Failure> {
    if let Some(pattern) = &parameters.symbol {
        return Ok(Json(answers_json::symbols(&service.find_symbols(pattern, &parameters.options)?)));
    }
    let answered = service.answer(uploads, parameters)?;
    let remarks = answers_json::Remarks {
        errors: answered.errors.iter().map(ToString::to_string).collect(),
        of_other_releases: answered.of_other_releases.try_into().ok(),
    };
    Ok(Json(answers_json::answers(&answered.findings, answered.sites.as_deref(), remarks)))
}

/// Which builds are asked for.
struct PageOfBuilds {
    selection: Selection,
    /// Counted from 1.
    number: usize,
    size: usize,
}

impl PageOfBuilds {
    fn read(pairs: &[(String, String)]) -> Result<Self, Failure> {
        let mut page = Self { selection: Selection::default(), number: 1, size: BUILDS_IN_PAGE };
        for (name, value) in pairs.iter().filter(|(_, value)| !value.trim().is_empty()) {
            let value = value.trim();
            let wrong = |fix: &str| Failure::BadRequest(format!("{name}: {fix}"));
            let count = || value.parse().ok().filter(|&count| count > 0).ok_or_else(|| wrong("give a number from 1"));
            match name.to_ascii_lowercase().as_str() {
                "module" => page.selection.module = Some(value.to_owned()),
                "release" => page.selection.release = Some(value.to_owned().into()),
                "since" => page.selection.since = Some(parse_time(value).map_err(wrong)?),
                "before" => page.selection.before = Some(parse_time(value).map_err(wrong)?),
                "page" => page.number = count()?,
                "limit" => page.size = MOST_BUILDS_IN_PAGE.min(count()?),
                _ => return Err(wrong("the parameters are module, release, since, before, page and limit")),
            }
        }
        Ok(page)
    }
}

async fn builds(State(service): State<Shared>, Query(pairs): Pairs) -> Result<Json, Failure> {
    let page = PageOfBuilds::read(&pairs)?;
    service.work(move |service| listed(service, &page)).await
}

fn listed(service: &Service, page: &PageOfBuilds) -> Result<Json, Failure> {
    let catalog = service.catalog()?;
    let selected: Vec<_> = catalog.builds.iter().filter(|build| page.selection.includes(build)).collect();
    let mut builds = Vec::new();
    for build in selected.chunks(page.size).nth(page.number - 1).unwrap_or_default() {
        let summary = build.summary();
        builds.push(Summary { database: file_name(&summary.database).to_owned(), ..summary });
    }
    let has_more = page.number < selected.len().div_ceil(page.size);
    Ok(Json(report::json(&json!({
        "builds": builds,
        "total": selected.len(),
        "next_page": has_more.then(|| page.number + 1),
        "unreadable_files": catalog.damage.len(),
    }))))
}
