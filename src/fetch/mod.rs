//! Fetches other people's modules from the symbol servers and debuginfod servers that the user has named.
//!
//! A [`Wanted`] build has files, which `server` gets and `unpack`s. `assemble` proves each to be of
//! that build, and makes one database of them. The `cache` keeps that, and what servers did not
//! have; the files themselves are deleted.
//!
//! Nothing here fails a request. What went wrong is in the [`Outcome`], and is told as an [`Event`].

mod assemble;
mod cache;
mod server;
mod unpack;
mod wanted;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

pub(crate) use server::{Location, Protocol};
pub(crate) use wanted::Wanted;

use self::cache::Cache;
use self::server::Server;
use crate::model::error::{Cause, Error, ErrorKind};
use crate::net::Client;
use crate::storage::Lifetime;
use crate::symdb::Database;

/// After this long, a build is looked up anew.
const OUTCOME_LIFETIME: Duration = Duration::from_mins(5);
/// For this long, a server that did not answer is not waited for again.
const OUTAGE: Duration = Duration::from_mins(2);
/// The same in `postlink serve`, which should see a server come back.
const SHORT_OUTAGE: Duration = Duration::from_secs(10);

pub(crate) struct FetchOptions {
    /// In the order in which they are asked.
    pub servers: Vec<(Protocol, Location)>,
    /// `None` for the user's cache folder.
    pub cache: Option<PathBuf>,
    /// How long a server may stay silent.
    pub timeout: Duration,
    /// The size of the largest file, packed or unpacked.
    pub max_bytes: u64,
    pub lifetime: Lifetime,
}

/// What a [`Fetcher`] tells while it works, from any thread.
pub(crate) enum Event<'a> {
    Asking {
        file: &'a str,
    },
    /// This much more of a file has come.
    Received {
        file: &'a str,
        bytes: usize,
    },
    /// A build's downloads are over.
    Finished,
    Warning(&'a Error),
    /// Every server was asked, now or lately, and none has any file of this module.
    Missing(NotOnServers<'a>),
}

pub(crate) struct NotOnServers<'a>(pub &'a str);

#[derive(Debug)]
pub(crate) enum FetchError {
    /// A server failed to give a file, or gave a wrong one.
    NotFetched {
        file: String,
        server: String,
        cause: Error,
    },
    /// A server is not asked again for a while.
    Outage {
        server: String,
        cause: Error,
    },
    OtherBuild,
    /// Such as a sign-in page.
    OtherKindOfFile,
    TooLarge {
        limit: u64,
    },
    NoSuchFolder,
    /// The files are of the right build, and their symbols cannot be read.
    Unreadable {
        module: String,
        cause: Error,
    },
    CacheUnwritable {
        folder: PathBuf,
        cause: std::io::Error,
    },
}

impl Cause for FetchError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFetched { cause, .. } | Self::Outage { cause, .. } | Self::Unreadable { cause, .. } => {
                cause.kind()
            }
            Self::OtherBuild | Self::OtherKindOfFile => ErrorKind::Unsupported,
            Self::TooLarge { .. } => ErrorKind::TooLarge,
            Self::NoSuchFolder => ErrorKind::NotFound,
            Self::CacheUnwritable { .. } => ErrorKind::Unwritable,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Outcome {
    pub fetched: Option<Fetched>,
    /// Why a file is lacking that a server may have.
    pub failure: Option<Error>,
}

#[derive(Clone)]
pub(crate) struct Fetched {
    /// Its place in the cache.
    pub path: PathBuf,
    pub database: Arc<Database>,
}

/// The outcome for one build, and when it was reached.
type Slot = OnceLock<(Instant, Outcome)>;

/// Threads share one. Those that want the same build wait for one download.
pub(crate) struct Fetcher {
    servers: Vec<Server>,
    client: Client,
    cache: Cache,
    max_bytes: u64,
    /// How long a server is left alone that could not be read.
    outage: Duration,
    outcomes: Mutex<FxHashMap<Wanted, Arc<Slot>>>,
    tell: Box<dyn Fn(Event<'_>) + Send + Sync>,
}

impl Fetcher {
    pub fn new(options: FetchOptions, tell: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self {
            servers: options.servers.into_iter().map(|(protocol, at)| Server::new(protocol, at)).collect(),
            client: Client::new(options.timeout),
            cache: Cache::new(options.cache),
            max_bytes: options.max_bytes,
            outage: if options.lifetime == Lifetime::Server { SHORT_OUTAGE } else { OUTAGE },
            outcomes: Mutex::default(),
            tell: Box::new(tell),
        }
    }

    /// Whether a server is named that speaks of such modules.
    pub fn serves(&self, wanted: &Wanted) -> bool {
        self.servers.iter().any(|server| server.protocol == wanted.protocol())
    }

    pub fn fetch(&self, wanted: &Wanted) -> Outcome {
        let slot = self.slot(wanted);
        let (_, outcome) = slot.get_or_init(|| {
            let outcome = assemble::fetch(self, wanted);
            (self.tell)(Event::Finished);
            if outcome.fetched.is_none() && outcome.failure.is_none() {
                (self.tell)(Event::Missing(NotOnServers(&wanted.name)));
            }
            (Instant::now(), outcome)
        });
        outcome.clone()
    }

    fn slot(&self, wanted: &Wanted) -> Arc<Slot> {
        let is_current =
            |slot: &Slot| slot.get().is_none_or(|(reached, outcome)| reached.elapsed() < self.lifetime_of(outcome));
        let mut outcomes = lock(&self.outcomes);
        if let Some(slot) = outcomes.get(wanted).filter(|slot| is_current(slot)) {
            return slot.clone();
        }
        outcomes.retain(|_, slot| is_current(slot));
        outcomes.entry(wanted.clone()).or_default().clone()
    }

    fn lifetime_of(&self, outcome: &Outcome) -> Duration {
        match &outcome.failure {
            Some(failure) if matches!(failure.kind(), ErrorKind::Unreadable | ErrorKind::NotFound) => self.outage,
            _ => OUTCOME_LIFETIME,
        }
    }

    /// Tells of an error, and gives it back.
    fn warn(&self, error: FetchError) -> Error {
        let error = error.into();
        (self.tell)(Event::Warning(&error));
        error
    }
}

/// A panic cannot leave what these locks guard half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
