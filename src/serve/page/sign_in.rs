//! Gives a browser the cookie that stands for the token, and takes it away.

use axum::Form;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use crate::report::html;
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::serve::token::COOKIE_NAME;

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    token: String,
    /// The page that was asked for.
    next: String,
}

/// Sends a browser to sign in, and from there to `next`.
pub(super) fn detour(next: &str) -> Redirect {
    Redirect::to(&format!("/sign-in?next={}", utf8_percent_encode(next, NON_ALPHANUMERIC)))
}

/// A browser reads `//host` and `/\host` as another site, and drops tabs and line ends first.
fn on_this_server(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

fn page(next: &str, is_wrong: bool) -> Result<Html<String>, Failure> {
    let view = json!({ "next": on_this_server(next), "is_wrong": is_wrong });
    Ok(Html(html::served(include_str!("../../../templates/serve/sign_in.html"), view).render(false)?))
}

/// It is `Lax`, so that a link in a ticket opens without signing in again.
fn cookie(value: &str, seconds: u32, headers: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_https { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{COOKIE_NAME}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

pub(super) async fn form(State(service): State<Shared>, Query(fields): Query<Fields>) -> Result<Response, Failure> {
    Ok(match service.token() {
        Some(_) => page(&fields.next, false)?.into_response(),
        None => Redirect::to("/").into_response(),
    })
}

pub(super) async fn sign_in(State(service): State<Shared>, request: Request) -> Result<Response, Failure> {
    let Some(token) = service.token() else { return Ok(Redirect::to("/").into_response()) };
    let cookie = cookie(token.cookie_value(), COOKIE_SECONDS, request.headers());
    let other_form = |_| Failure::BadRequest("this is not the sign-in form".to_owned());
    let receiving = async { Form::<Fields>::from_request(request, &()).await.map_err(other_form) };
    let Form(fields) = service.receive(receiving).await?;
    Ok(if token.is(fields.token.as_bytes()) {
        (cookie, Redirect::to(on_this_server(&fields.next))).into_response()
    } else {
        (StatusCode::FORBIDDEN, page(&fields.next, true)?).into_response()
    })
}

pub(super) async fn sign_out(headers: HeaderMap) -> Response {
    (cookie("", 0, &headers), Redirect::to("/sign-in")).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_to_no_other_site() {
        assert_eq!(on_this_server("/place?module=a.dll&rva=0x10"), "/place?module=a.dll&rva=0x10");
        for next in ["", "//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid", "/\r\nA: b"] {
            assert_eq!(on_this_server(next), "/");
        }
    }
}
