//! Turns a failure into a page, where a person asked.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::sign_in;
use crate::report::wording::page::input_error;
use crate::report::{self, html};
use crate::serve::failure::Failure;
use crate::serve::service::Shared;

/// The first parts of the paths that programs ask for. Some of those accept HTML too.
const FOR_PROGRAMS: [&str; 4] = ["api", "buildid", "healthz", "symbols"];

fn is_from_person(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let first_part = request.uri().path().split('/').nth(1).unwrap_or_default();
    accepted.contains("text/html") && !FOR_PROGRAMS.contains(&first_part)
}

/// A heading, and what to do.
fn words(failure: &Failure) -> (&'static str, String) {
    let own_words = format!("{failure}.");
    match failure {
        Failure::NotFound(_) => ("Not found", own_words),
        Failure::BadReport(error) => ("That could not be read", input_error(error)),
        Failure::OtherHost => ("Not under this name", "Open this server as localhost, on its own machine.".to_owned()),
        Failure::UploadTooLarge { limit } => (
            "That is too large",
            format!("The limit is {}. Zip the files, or send less at a time.", report::size(*limit)),
        ),
        Failure::TooManyFiles | Failure::AnswerTooLarge => ("That is too much at once", own_words),
        Failure::TooSlow { .. } | Failure::TookTooLong { .. } => ("That took too long", own_words),
        Failure::Busy => ("The server is busy", "Try again in a moment.".to_owned()),
        Failure::StoreUnreachable(_) => (
            "The symbols are out of reach",
            "The server cannot read its store now. Try again in a moment, or tell whoever runs it.".to_owned(),
        ),
        Failure::Internal(_) => ("Something went wrong", own_words),
        _ => ("That did not work", own_words),
    }
}

pub(in crate::serve) async fn show_failures(State(service): State<Shared>, request: Request, next: Next) -> Response {
    if !is_from_person(&request) {
        return next.run(request).await;
    }
    let is_signed_in = service.token().is_some_and(|token| token.is_shown_by(request.headers()));
    let wanted = request.uri().path_and_query().filter(|_| request.method() == Method::GET).cloned();
    let mut response = next.run(request).await;
    let (title, advice) = match response.extensions().get() {
        None => return response,
        Some(Failure::NeedsToken) => {
            return sign_in::detour(wanted.as_ref().map_or("/", |wanted| wanted.as_str())).into_response();
        }
        Some(failure) => words(failure),
    };
    let view = json!({ "title": title, "advice": advice, "status": response.status().as_u16() });
    if let Ok(page) = html::served(include_str!("../../../templates/serve/failure.html"), view).render(is_signed_in) {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
        response.headers_mut().remove(header::CONTENT_LENGTH);
        *response.body_mut() = Body::from(page);
    }
    response
}
