//! Whether the store can be read. A folder that has gone lists as empty, and must not be taken for that.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::State;

use super::Service;
use super::failure::Failure;
use super::service::Shared;
use crate::model::error::{Error, ErrorKind};

/// How long a look at a bucket holds. Anyone may ask for `/healthz`, and a bucket charges for each look.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Health(Mutex<LastLook>);

#[derive(Default)]
struct LastLook {
    ended: Option<Instant>,
    error: Option<Error>,
    has_seen_builds: bool,
}

impl Service {
    /// Call it before saying that the store lacks something. It blocks.
    pub(super) fn check_store(&self) -> Result<(), Failure> {
        self.store.check_settings().map_err(Failure::StoreUnreachable)?;
        let mut last = self.health.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.has_seen_builds |= self.store.has_given_build();
        if !self.store.is_remote() || last.ended.is_none_or(|ended| ended.elapsed() >= LIFETIME) {
            let had_failed = last.error.is_some();
            last.error = match self.store.must_have_builds() {
                Ok(()) => {
                    last.has_seen_builds = true;
                    None
                }
                // The first archive makes the store.
                Err(error) if error.kind() == ErrorKind::NotFound && !last.has_seen_builds => None,
                Err(error) => Some(error),
            };
            last.ended = Some(Instant::now());
            if had_failed || last.error.is_some() {
                self.resolver.forget_searches();
            }
        }
        last.error.clone().map_or(Ok(()), |error| Err(Failure::StoreUnreachable(error)))
    }
}

/// It waits for no other job, so a server that is busy does not pass for one that is down.
pub(super) async fn healthz(State(service): State<Shared>) -> Result<&'static str, Failure> {
    service.work_in(&service.health_jobs, Service::check_store).await?;
    Ok("ok\n")
}
