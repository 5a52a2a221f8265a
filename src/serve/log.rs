//! One line for each request. It has no query and no header, since a token may be in either.

use std::fmt::Write;
use std::net::SocketAddr;
use std::time::Instant;

use axum::extract::{Extension, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use jiff::Timestamp;

use super::failure::Failure;
use super::service::Shared;

/// In characters. The rest is cut off.
const LONGEST_PATH: usize = 300;

pub(super) async fn log(
    State(service): State<Shared>,
    Extension(client): Extension<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let mut line =
        format!("{:.0} {} {} {:.LONGEST_PATH$}", Timestamp::now(), client.ip(), request.method(), request.uri().path());
    let response = next.run(request).await;
    let _ = write!(line, " {} {}ms", response.status().as_u16(), started.elapsed().as_millis());
    if let Some(cause) = response.extensions().get::<Failure>().and_then(Failure::private_cause) {
        let _ = write!(line, " ({cause})");
    }
    (service.log)(&line);
    response
}
