//! The store's own files, for `--store http://…`. `Store` decides which may be handed out.

use std::io::{self, ErrorKind, Read};

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use serde::{Deserialize, Serialize};

use super::api::Json;
use super::failure::Failure;
use super::service::Shared;
use super::{Service, stream};
use crate::files;
use crate::storage::wire::{self, Listed};

/// An answer up to this size is read at once, and takes no place among the downloads.
const SMALL_BYTES: u64 = 256 << 10;

/// From the store's root. There is none for the root itself.
type Name = Option<Path<String>>;

#[derive(Deserialize)]
struct HowMany {
    most: Option<usize>,
}

pub(super) fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/v1/store/list", get(list))
        .route("/api/v1/store/list/{*name}", get(list))
        .route("/api/v1/store/below", get(below))
        .route("/api/v1/store/below/{*name}", get(below))
        .route("/api/v1/store/size/{*name}", get(size))
        .route("/api/v1/store/file/{*name}", get(file))
        .route_layer(middleware::map_response(mark_as_ours))
}

async fn mark_as_ours(mut response: Response) -> Response {
    response.headers_mut().insert(wire::HEADER, HeaderValue::from_static(wire::VERSION));
    response
}

async fn list(State(service): State<Shared>, name: Name) -> Result<Json, Failure> {
    let name = name.map(|Path(name)| name).unwrap_or_default();
    service.work(move |service| listing(service, &name, service.store.shared_list(&name))).await
}

async fn below(State(service): State<Shared>, name: Name, Query(how_many): Query<HowMany>) -> Result<Json, Failure> {
    let name = name.map(|Path(name)| name).unwrap_or_default();
    let most = how_many.most.unwrap_or(usize::MAX);
    service.work(move |service| listing(service, &name, service.store.shared_files_below(&name, most))).await
}

async fn size(State(service): State<Shared>, Path(name): Path<String>) -> Result<Json, Failure> {
    let measure = move |service: &Service| {
        let file = service.store.shared_file(&name).map_err(|error| failure(service, &name, &error))?;
        json(&wire::Size { bytes: file.bytes })
    };
    service.work(measure).await
}

async fn file(
    State(service): State<Shared>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let first_bytes = first_bytes_asked(&headers);
    service.work(move |service| contents(service, &name, first_bytes)).await
}

/// Only a range from the start is understood. For any other, HTTP lets a server send the whole file.
fn first_bytes_asked(headers: &HeaderMap) -> Option<u64> {
    let last: u64 = headers.get(header::RANGE)?.to_str().ok()?.strip_prefix("bytes=0-")?.parse().ok()?;
    last.checked_add(1)
}

fn contents(service: &Service, name: &str, first_bytes: Option<u64>) -> Result<Response, Failure> {
    let (store, failed) = (&service.store, |error: io::Error| failure(service, name, &error));
    let file = store.shared_file(name).map_err(failed)?;
    let length = first_bytes.map_or(file.bytes, |bytes| bytes.min(file.bytes));
    let mut response = match length {
        0 => Vec::<u8>::new().into_response(),
        1..=SMALL_BYTES => store.read_shared_start(&file, length).map_err(failed)?.into_response(),
        _ => stream::reader(service, store.open_shared(&file).map_err(failed)?.take(length), length)?,
    };
    if length < file.bytes {
        let range = format!("bytes 0-{}/{}", length - 1, file.bytes);
        response = (StatusCode::PARTIAL_CONTENT, [(header::CONTENT_RANGE, range)], response).into_response();
    }
    Ok(response)
}

fn listing(service: &Service, name: &str, entries: io::Result<Vec<Listed>>) -> Result<Json, Failure> {
    let entries = match entries {
        Err(error) if is_absent(&error) => Vec::new(),
        listed => listed.map_err(|error| failure(service, name, &error))?,
    };
    if entries.is_empty() {
        service.check_store()?;
    }
    json(&wire::Listing { entries })
}

fn json(value: &impl Serialize) -> Result<Json, Failure> {
    serde_json::to_string(value).map(Json).map_err(|error| Failure::Internal(error.to_string()))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A store that has gone must not seem to lack one file.
fn failure(service: &Service, name: &str, error: &io::Error) -> Failure {
    match service.check_store() {
        Err(failure) => failure,
        Ok(()) if is_absent(error) => Failure::NotFound("the store has no such file".to_owned()),
        Ok(()) => Failure::Internal(files::unreadable(&service.store.root().join(name), error).to_string()),
    }
}
