//! Turns away a request that may not ask, says that it is too large, or finds the server full.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

use super::Access;
use super::failure::Failure;
use super::service::Shared;

/// These need no token.
const OPEN_PATHS: [&str; 2] = ["/healthz", "/sign-in"];

pub(super) async fn admit(State(service): State<Shared>, request: Request, next: Next) -> Result<Response, Failure> {
    let headers = request.headers();
    let is_open = OPEN_PATHS.contains(&request.uri().path());
    match &service.access {
        Access::WithToken(token) if !is_open && !token.is_shown_by(headers) => return Err(Failure::NeedsToken),
        Access::ThisMachine if !is_open && !names_this_machine(headers) => return Err(Failure::OtherHost),
        _ => {}
    }
    let limit = service.limits.upload_bytes;
    if declared_length(headers).is_some_and(|length| length > limit) {
        return Err(Failure::UploadTooLarge { limit });
    }
    // Those who have no token must not be able to take the places of those who have it.
    let _place = if is_open { None } else { Some(service.requests.try_acquire().map_err(|_| Failure::Busy)?) };
    Ok(next.run(request).await)
}

fn declared_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// A web site can point a name of its own at 127.0.0.1, and its scripts could then read the symbols.
fn names_this_machine(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST) else { return true };
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
    name == "localhost" || name.ends_with(".localhost") || name.parse::<IpAddr>().is_ok()
}

/// Has browsers take nothing for a page that is not one, and tell other sites nothing of our addresses.
pub(super) async fn add_safe_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    response
}
