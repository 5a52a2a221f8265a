//! The pages for people. They work without their script, and `report::html` has their views.

mod ask;
mod browse;
mod failures;
mod form;
mod place;
mod sign_in;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::Html;
use axum::routing::{get, post};

pub(super) use failures::show_failures;

use super::Service;
use super::failure::Failure;
use super::service::Shared;
use crate::report::html::ServedPage;

const SCRIPT: &str = include_str!("../../../templates/serve/page.js");

impl Service {
    /// For a visitor whom the guard has let in.
    fn show(&self, page: ServedPage) -> Result<Html<String>, Failure> {
        Ok(Html(page.render(self.token().is_some())?))
    }
}

pub(super) fn routes() -> Router<Shared> {
    Router::new()
        // `form` bounds each part of the body.
        .route("/", get(ask::home).post(ask::answer).layer(DefaultBodyLimit::disable()))
        .route("/place", get(place::place))
        .route("/sign-in", get(sign_in::form).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/page.js", get(async || ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT)))
        .merge(browse::routes())
}
