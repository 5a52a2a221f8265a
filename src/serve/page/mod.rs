mod browse;

use axum::Router;

use super::service::Shared;

pub(super) fn routes() -> Router<Shared> {
    Router::new().merge(browse::routes())
}
