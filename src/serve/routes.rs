//! Every route, behind the log and the guards.

use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use axum::{Router, middleware};

use super::failure::Failure;
use super::service::Shared;
use super::{api, debuggers, guard, health, log, page, store_files};

/// For a body that is read whole, such as the sign-in form's. Uploads have their own limit.
const FORM_BYTES: usize = 16 << 10;

/// A request passes the last layer first.
pub(crate) fn router(service: Shared) -> Router {
    Router::new()
        .route("/healthz", get(health::healthz))
        .merge(api::routes())
        .merge(store_files::routes())
        .merge(debuggers::routes())
        .merge(page::routes())
        .fallback(async || Failure::not_found())
        .layer(DefaultBodyLimit::max(FORM_BYTES))
        .layer(middleware::from_fn_with_state(service.clone(), guard::admit))
        .layer(middleware::from_fn_with_state(service.clone(), page::show_failures))
        .layer(middleware::map_response(guard::add_safe_headers))
        .layer(middleware::from_fn_with_state(service.clone(), log::log))
        .with_state(service)
}
