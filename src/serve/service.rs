//! What all requests share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::catalog::CatalogCache;
use super::failure::Failure;
use super::health::Health;
use super::{Limits, Token, limits};
use crate::resolve::{ResolveOptions, Resolver};
use crate::store::Store;

/// Jobs often wait for a bucket, so there are more of them than processors.
const JOBS_PER_THREAD: usize = 4;

pub(super) type Shared = Arc<Service>;

/// Who may ask.
pub(crate) enum Access {
    /// Programs on this machine, which call it by its address or as localhost.
    ThisMachine,
    WithToken(Token),
    Anyone,
}

pub(crate) struct Setup {
    pub store: Store,
    pub resolver: Resolver,
    /// What each request's own options are added to.
    pub options: ResolveOptions,
    pub access: Access,
    pub limits: Limits,
    /// Is given a line for each request.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

pub(crate) struct Service {
    pub(super) store: Store,
    pub(super) resolver: Resolver,
    pub(super) options: ResolveOptions,
    pub(super) access: Access,
    pub(super) limits: Limits,
    pub(super) log: Box<dyn Fn(&str) + Send + Sync>,
    pub(super) catalog: CatalogCache,
    pub(super) health: Health,
    pub(super) requests: Semaphore,
    pub(super) downloads: Arc<Semaphore>,
    jobs: Arc<Semaphore>,
    pub(super) health_jobs: Arc<Semaphore>,
}

impl Service {
    pub fn new(Setup { store, resolver, options, access, limits, log }: Setup) -> Self {
        Self {
            store,
            resolver: resolver.for_other_people(limits.database_bytes()),
            options,
            access,
            limits,
            log,
            catalog: CatalogCache::default(),
            health: Health::default(),
            requests: Semaphore::new(limits.requests),
            downloads: Arc::new(Semaphore::new(limits::DOWNLOADS)),
            health_jobs: Arc::new(Semaphore::new(1)),
            jobs: Arc::new(Semaphore::new(JOBS_PER_THREAD * rayon::current_num_threads())),
        }
    }

    /// Runs a job that blocks, when its turn comes. One that outlasts its request keeps its place until
    /// it ends, so clients that give up cannot pile work up.
    pub(super) async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.work_in(&self.jobs, job).await
    }

    pub(super) async fn work_in<T: Send + 'static>(
        self: &Arc<Self>,
        places: &Arc<Semaphore>,
        job: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let service = self.clone();
        let in_turn = async {
            let place = places.clone().acquire_owned().await.map_err(|_| Failure::Busy)?;
            let running = tokio::task::spawn_blocking(move || {
                let _place = place;
                job(&service)
            });
            running.await.map_err(|panic| Failure::Internal(panic.to_string()))?
        };
        tokio::time::timeout(self.limits.time, in_turn).await.unwrap_or_else(|_| Err(self.took_too_long()))
    }

    pub(super) fn took_too_long(&self) -> Failure {
        Failure::TookTooLong { seconds: self.limits.time.as_secs() }
    }

    /// Bounds the time that `receiving` takes to read a request's body.
    pub(super) async fn receive<T>(&self, receiving: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let too_slow = Failure::TooSlow { seconds: self.limits.time.as_secs() };
        tokio::time::timeout(self.limits.time, receiving).await.unwrap_or(Err(too_slow))
    }

    pub(super) fn token(&self) -> Option<&Token> {
        match &self.access {
            Access::WithToken(token) => Some(token),
            Access::ThisMachine | Access::Anyone => None,
        }
    }
}
