//! Makes requests of one bucket, tries again what may pass, and gives up when nothing moves.
//!
//! A server gives up sooner than a command. Its calls then fail at once, while one thread watches for the bucket's return.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path as Key;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use tokio::runtime::{Builder, Handle, Runtime};

use super::variables::Variables;
use crate::net;
use crate::storage::{Cloud, StorageError};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a server repeats a request that fails.
const SERVERS_PATIENCE: Duration = Duration::from_secs(2);
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// What makes one connection differ from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub cloud: Cloud,
    pub bucket: String,
    pub may_ask_machine: bool,
    /// How long nothing may move.
    pub timeout: Duration,
    /// The folder that a server lists to learn that an outage is over. `None` for a command.
    pub watched: Option<Key>,
}

pub(super) enum Failure {
    NotFound(StorageError),
    Other(StorageError),
}

impl Failure {
    pub fn into_cause(self) -> StorageError {
        let (Self::NotFound(cause) | Self::Other(cause)) = self;
        cause
    }
}

impl From<Failure> for std::io::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NotFound(_) => std::io::ErrorKind::NotFound.into(),
            Failure::Other(cause) => cause.into(),
        }
    }
}

pub(super) struct Connection {
    this: Weak<Self>,
    target: Target,
    variables: Variables,
    runtime: Runtime,
    /// Drops a request that stays silent, so that it can be made again.
    pub client: Box<dyn ObjectStore>,
    uploader: OnceLock<Result<Box<dyn ObjectStore>, StorageError>>,
    health: Mutex<Health>,
}

struct Health {
    last_progress: Instant,
    /// When it was given up, and why.
    outage: Option<(Instant, StorageError)>,
}

impl Connection {
    /// A process has one for each target, so that it waits out an outage once. None is ever dropped,
    /// which its runtime would not allow in async code.
    pub fn to(target: &Target) -> Result<Arc<Self>, StorageError> {
        static OPEN: Mutex<Vec<Arc<Connection>>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = open.iter().find(|connection| connection.target == *target) {
            return Ok(connection.clone());
        }
        let variables = Variables::of_process(target.cloud, target.may_ask_machine)?;
        net::choose_tls_provider();
        // A server's time-out is short already, and a third of it would not do for a slow listing.
        let silence = if target.watched.is_some() { target.timeout } else { target.timeout / 3 };
        let options = ClientOptions::new().with_read_timeout(silence);
        let client = client(target, &variables, options, 0)?;
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(|error| StorageError::Unreachable(error.to_string()))?;
        let connection = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            target: target.clone(),
            variables,
            runtime,
            client,
            uploader: OnceLock::new(),
            health: Mutex::new(Health { last_progress: Instant::now(), outage: None }),
        });
        open.push(connection.clone());
        Ok(connection)
    }

    /// A client for large uploads, during which a server is rightly silent. It repeats requests by
    /// itself, since a part of an upload cannot be sent again from outside.
    pub fn uploader(&self) -> Result<&dyn ObjectStore, StorageError> {
        let made =
            self.uploader.get_or_init(|| client(&self.target, &self.variables, ClientOptions::new(), usize::MAX));
        made.as_deref().map_err(Clone::clone)
    }

    /// Makes a request until it succeeds, fails for good, or the time is up.
    pub fn retry<T: Send, F>(&self, request: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut last_failure = None;
        let mut first_failure = None;
        let is_watched = self.target.watched.is_some();
        let patience = if is_watched { self.target.timeout.min(SERVERS_PATIENCE) } else { self.target.timeout };
        loop {
            match self.wait(request(), start, last_failure.take()) {
                Err(Failure::Other(cause)) if may_pass(&cause) => {
                    // A long listing that fails late still gets another try.
                    let since = if is_watched { *first_failure.get_or_insert_with(Instant::now) } else { start };
                    if since.elapsed() + pause >= patience {
                        return Err(self.give_up(patience, Some(cause)));
                    }
                    last_failure = Some(cause);
                }
                Err(Failure::Other(cause)) if is_watched && shuts_out(&cause) => return Err(self.begin_outage(cause)),
                settled => return settled,
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub fn once<T: Send>(&self, request: impl Future<Output = object_store::Result<T>> + Send) -> Result<T, Failure> {
        self.wait(request, Instant::now(), None)
    }

    /// A request may take longer than the time-out while others succeed, since they share the line.
    fn wait<T: Send>(
        &self,
        request: impl Future<Output = object_store::Result<T>> + Send,
        start: Instant,
        last_failure: Option<StorageError>,
    ) -> Result<T, Failure> {
        self.check_health().map_err(Failure::Other)?;
        let time_left = || {
            let last_progress = self.health().last_progress.max(start);
            self.target.timeout.checked_sub(last_progress.elapsed())
        };
        let answer = self.block_on(async {
            let mut request = std::pin::pin!(request);
            loop {
                if let Ok(answer) = tokio::time::timeout(time_left()?, &mut request).await {
                    return Some(answer);
                }
            }
        });
        match answer {
            Some(Ok(value)) => {
                self.note_progress();
                Ok(value)
            }
            Some(Err(error @ object_store::Error::NotFound { .. })) => Err(Failure::NotFound(self.cause_of(&error))),
            Some(Err(error)) => Err(Failure::Other(self.cause_of(&error))),
            None => Err(self.give_up(self.target.timeout, last_failure)),
        }
    }

    /// Once it has been given up, calls fail at once: for as long again, or until a watched bucket is back.
    pub fn check_health(&self) -> Result<(), StorageError> {
        match &self.health().outage {
            Some((since, cause)) if self.target.watched.is_some() || since.elapsed() < self.target.timeout => {
                Err(cause.clone())
            }
            _ => Ok(()),
        }
    }

    pub fn note_progress(&self) {
        self.health().last_progress = Instant::now();
    }

    fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        if Handle::try_current().is_err() {
            return self.runtime.block_on(work);
        }
        // The caller's thread belongs to another runtime, and tokio allows only one.
        let done = std::thread::scope(|scope| scope.spawn(|| self.runtime.block_on(work)).join());
        done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn give_up(&self, after: Duration, last_failure: Option<StorageError>) -> Failure {
        self.begin_outage(StorageError::NoProgress {
            seconds: after.as_secs(),
            last_failure: last_failure.map(Box::new),
        })
    }

    fn begin_outage(&self, cause: StorageError) -> Failure {
        let is_new = self.health().outage.replace((Instant::now(), cause.clone())).is_none();
        if is_new && let Some(folder) = self.target.watched.clone() {
            let this = self.this.clone();
            let watcher = std::thread::Builder::new().spawn(move || this.upgrade().map(|this| this.watch(&folder)));
            if watcher.is_err() {
                // Nothing would end the outage, so the next call must try for itself.
                self.health().outage = None;
            }
        }
        Failure::Other(cause)
    }

    /// Ends the outage as soon as the folder can be listed.
    fn watch(&self, folder: &Key) {
        loop {
            std::thread::sleep(PAUSE_BETWEEN_LOOKS);
            let look = async {
                tokio::time::timeout(self.target.timeout, self.client.list_with_delimiter(Some(folder))).await
            };
            if matches!(self.runtime.block_on(look), Ok(Ok(_))) {
                *self.health() = Health { last_progress: Instant::now(), outage: None };
                return;
            }
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The error's own text has the URL and the server's answer, and either may hold a secret.
    fn cause_of(&self, error: &object_store::Error) -> StorageError {
        let chain: Vec<&(dyn Error + 'static)> =
            std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source()).collect();
        let text = error.to_string();
        if let Some(status) = status_in(&text) {
            return status;
        }
        if text.contains("redirect without LOCATION") {
            return StorageError::WrongRegion;
        }
        let innermost = self.variables.without_secrets(&chain.last().map(ToString::to_string).unwrap_or_default());
        match chain.iter().find_map(|error| error.downcast_ref::<HttpError>()).map(HttpError::kind) {
            Some(HttpErrorKind::InvalidRequest) => StorageError::BadEndpoint(self.target.cloud),
            Some(_) if innermost.contains("certificate") => StorageError::Untrusted(innermost),
            Some(_) => StorageError::Unreachable(innermost),
            None => StorageError::BadAnswer(innermost),
        }
    }
}

/// `object_store` keeps the type that has the status to itself, so this reads its text.
fn status_in(text: &str) -> Option<StorageError> {
    let (status, answer) = match text.split_once("non-2xx status code: ") {
        Some((_, rest)) => (rest.get(..3)?.parse().ok()?, rest),
        None => (200, text.split_once("Server returned error response: ")?.1),
    };
    let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let code = code.filter(|code| code.len() < 64 && code.chars().all(|c| c.is_ascii_alphabetic()));
    Some(StorageError::Status { status, code: code.map(str::to_owned) })
}

/// Whether the whole bucket is out of reach, as when keys have expired or it was removed.
fn shuts_out(cause: &StorageError) -> bool {
    match cause {
        StorageError::Status { status: 400, code } => code.as_deref() == Some("ExpiredToken"),
        StorageError::Status { status, .. } => matches!(status, 401 | 403 | 404),
        StorageError::Untrusted(_) | StorageError::WrongRegion => true,
        _ => false,
    }
}

pub(super) fn may_pass(cause: &StorageError) -> bool {
    match cause {
        StorageError::Unreachable(_) => true,
        StorageError::Status { status, code } => {
            matches!(status, 408 | 409 | 429 | 500 | 502..=599) || code.as_deref() == Some("RequestTimeout")
        }
        _ => false,
    }
}

fn client(
    target: &Target,
    variables: &Variables,
    options: ClientOptions,
    max_retries: usize,
) -> Result<Box<dyn ObjectStore>, StorageError> {
    let options = options.with_timeout_disabled().with_connect_timeout(target.timeout / 3);
    let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: LONGEST_PAUSE, base: 2.0 };
    let retry = RetryConfig { backoff, max_retries, retry_timeout: target.timeout };
    // The three builders have the same methods, but share no trait.
    macro_rules! build {
        ($builder:expr) => {{
            let mut builder = $builder;
            builder = builder.with_client_options(options).with_retry(retry);
            for (name, value) in variables.iter().filter(|(name, _)| !names_a_bucket(name)) {
                if let Ok(key) = name.parse() {
                    builder = builder.with_config(key, value);
                }
            }
            builder.build().map(|client| Box::new(client) as Box<dyn ObjectStore>)
        }};
    }
    let built = match target.cloud {
        Cloud::S3 => build!(AmazonS3Builder::new().with_bucket_name(&target.bucket)),
        Cloud::Azure => build!(MicrosoftAzureBuilder::new().with_container_name(&target.bucket)),
        Cloud::Google => build!(GoogleCloudStorageBuilder::new().with_bucket_name(&target.bucket)),
    };
    built.map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        StorageError::Misconfigured(variables.without_secrets(&cause))
    })
}

/// Such a variable is meant for another program, and must not overrule the URL.
fn names_a_bucket(variable: &str) -> bool {
    ["_bucket", "_bucket_name", "_container_name"].iter().any(|end| variable.ends_with(end))
}
