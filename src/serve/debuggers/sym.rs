//! Breakpad symbol files, which are made from databases and so need no originals.

use std::cmp::Reverse;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::key::PeKey;
use super::miss::Miss;
use super::{builds, send};
use crate::archive::BreakpadFile;
use crate::model::identity::{DebugId, Platform};
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::store::{Build, Store};
use crate::symdb::Meta;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn sym(service: &Shared, name: &str, id: &DebugId, code: Option<&PeKey>) -> Result<Response, Failure> {
    let store = &service.store;
    let build = match (by_id(store, name, id), code) {
        (Err(Failure::NotFound(_)), Some(code)) => builds::of_pe(store, code)?,
        (found, _) => found?,
    };
    let file = BreakpadFile::of(&build).ok_or(Miss::NoDebugId)?;
    if !file.id.eq_ignore_ascii_case(id.as_str()) {
        return Ok(redirect_to(&file));
    }
    let mut response = send::text(service, &file.text(store)?)?;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    Ok(response)
}

fn by_id(store: &Store, name: &str, id: &DebugId) -> Result<Build, Failure> {
    let fits = |meta: &Meta| match (&meta.identity.debug_id, meta.identity.platform) {
        (None, _) => false,
        (Some(own), Platform::Windows) => own == id && builds::has_debug_name(meta, name),
        // A dump may have the name of a link to the library, and the id is proof enough.
        (Some(own), Platform::Linux) => own.is_same_build(id),
    };
    let mut builds = builds::fitting(store.find_by_breakpad_id(name, id)?, fits)?;
    // Breakpad keeps only the start of a build id.
    if builds.iter().any(|build| build.meta.identity.debug_id != builds[0].meta.identity.debug_id) {
        return Err(Miss::SeveralBuilds.into());
    }
    builds.sort_by_key(|build| Reverse(build.meta.worth()));
    Ok(builds.remove(0))
}

/// Answers a request by code id: minidump-stackwalk reads the debug name and id from the address.
/// That is relative, so it holds behind a proxy too.
fn redirect_to(file: &BreakpadFile<'_>) -> Response {
    let path = file.path().map(|part| utf8_percent_encode(&part, ESCAPED).to_string()).join("/");
    (StatusCode::FOUND, [(header::LOCATION, format!("../../{path}"))]).into_response()
}
