//! The store of a `postlink serve`, which can only be read.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::copies::Copies;
use super::url::ServerUrl;
use super::{Backend, Entry, Lifetime, Options, StorageError, wire};
use crate::files;
use crate::model::limits;
use crate::net::{ApiClient, NetError, Response};

const TOKEN_VARIABLE: &str = "POSTLINK_TOKEN";
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How long a server that is busy, or has lost its store, is asked again.
const MOST_WAIT_WHILE_BUSY: Duration = Duration::from_secs(5);
/// How long a process that lasts leaves a server alone after giving it up.
const SHORT_OUTAGE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    url: ServerUrl,
    root: PathBuf,
    client: ApiClient,
    token: Option<String>,
    options: Options,
    copies: Copies,
    /// Until when calls fail at once, and why.
    outage: Mutex<Option<(Instant, StorageError)>>,
}

/// It leaves the token out.
impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Server").field(&self.root).finish()
    }
}

impl Server {
    pub fn new(url: ServerUrl, options: &Options) -> Self {
        let token = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        Self {
            root: url.to_string().into(),
            url,
            client: ApiClient::new(options.timeout),
            token: token.filter(|token| !token.is_empty()),
            options: options.clone(),
            copies: Copies::new(options),
            outage: Mutex::new(None),
        }
    }

    /// Asks one of the store's routes about a file or a folder. `query` is empty, or starts with `?`.
    fn get(&self, route: &str, path: &Path, query: &str, first_bytes: Option<u64>) -> io::Result<Response> {
        let below = path.strip_prefix(&self.root).map_err(io::Error::other)?;
        let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
        if !names.iter().all(|name| files::is_plain_name(name)) {
            return Err(ErrorKind::NotFound.into());
        }
        let url = self.url.base().join(&["api", "v1", "store", route]).join(&names).with_secrets() + query;
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            self.check_settings()?;
            let response = self.client.get(&url, self.token.as_deref(), first_bytes);
            let response = response.map_err(|error| self.give_up(no_answer(error)))?;
            let is_ours = response.header(wire::HEADER) == Some(wire::VERSION);
            let cause = match response.status() {
                200 | 206 if is_ours => return Ok(response),
                404 if is_ours => return Err(ErrorKind::NotFound.into()),
                status @ (408 | 429 | 502..=504) => {
                    if start.elapsed() + pause < self.options.timeout.min(MOST_WAIT_WHILE_BUSY) {
                        std::thread::sleep(pause);
                        pause = (pause * 2).min(LONGEST_PAUSE);
                        continue;
                    }
                    StorageError::ServerUnavailable { status }
                }
                // This is about one file, and the next may be read.
                status if is_ours => return Err(StorageError::ServerCannotRead { status }.into()),
                401 if self.token.is_some() => StorageError::WrongToken,
                401 => StorageError::NoToken,
                403 => StorageError::Forbidden,
                300..=399 => StorageError::Redirected,
                status => StorageError::NotPostlink { status },
            };
            return Err(self.give_up(cause).into());
        }
    }

    fn get_json<T: DeserializeOwned>(&self, route: &str, path: &Path, query: &str) -> io::Result<T> {
        let mut text = Vec::new();
        self.get(route, path, query, None)?.take(limits::TEXT_BYTES).read_to_end(&mut text)?;
        // The parser's own text would quote the answer.
        serde_json::from_slice(&text).map_err(|_| StorageError::BadListing.into())
    }

    /// A name that could lead out of `folder` fails the whole listing, since no postlink sends one.
    fn get_entries(&self, route: &str, folder: &Path, query: &str) -> io::Result<Vec<Entry>> {
        let listed = match self.get_json::<wire::Listing>(route, folder, query) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listing => listing?.entries,
        };
        let mut entries = Vec::new();
        for wire::Listed { path, bytes } in listed {
            if !path.split('/').all(files::is_plain_name) {
                return Err(StorageError::BadListing.into());
            }
            entries.push(Entry { path: path.split('/').fold(folder.to_owned(), |path, name| path.join(name)), bytes });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// A command then waits once, however many modules it asks about.
    fn give_up(&self, cause: StorageError) -> StorageError {
        let pause = match self.options.lifetime {
            Lifetime::Command => self.options.timeout,
            Lifetime::Server => SHORT_OUTAGE,
        };
        *self.outage() = Some((Instant::now() + pause, cause.clone()));
        cause
    }

    fn outage(&self) -> MutexGuard<'_, Option<(Instant, StorageError)>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn no_answer(error: NetError) -> StorageError {
    match error {
        NetError::TimedOut { seconds } => StorageError::NoProgress { seconds, last_failure: None },
        NetError::Unreachable(cause) if cause.contains("certificate") => StorageError::Untrusted(cause),
        NetError::Unreachable(cause) => StorageError::ServerDown(cause),
        other => StorageError::BadAnswer(other.to_string()),
    }
}

impl Backend for Server {
    fn check_settings(&self) -> Result<(), StorageError> {
        if self.token.as_ref().is_some_and(|token| token.contains(char::is_control)) {
            return Err(StorageError::MalformedToken);
        }
        match &*self.outage() {
            Some((until, cause)) if Instant::now() < *until => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    fn check_writable(&self) -> Result<(), StorageError> {
        Err(StorageError::ReadOnly)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.get_entries("list", folder, "")
    }

    fn files_below(&self, folder: &Path, most: usize) -> io::Result<Vec<Entry>> {
        let query = if most == usize::MAX { String::new() } else { format!("?most={most}") };
        self.get_entries("below", folder, &query)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.get("file", path, "", None)?.take(limits::DEBUG_FILE_BYTES)))
    }

    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        // A proxy may pass over the range, and send it all.
        self.get("file", path, "", Some(bytes))?.take(bytes).read_to_end(&mut start)?;
        Ok(start)
    }

    fn put(&self, _path: &Path, _contents: &mut dyn Read) -> io::Result<()> {
        Err(StorageError::ReadOnly.into())
    }

    fn delete(&self, _path: &Path) -> io::Result<()> {
        Err(StorageError::ReadOnly.into())
    }

    fn local_copy(&self, path: &Path) -> io::Result<PathBuf> {
        self.copies.get(self, path)
    }

    fn forget_copy(&self, path: &Path) {
        self.copies.forget(path);
    }

    fn size(&self, path: &Path) -> io::Result<Option<u64>> {
        match self.get_json::<wire::Size>("size", path, "") {
            Ok(size) => Ok(Some(size.bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A server that answers has a store, even if that is empty.
    fn exists(&self) -> io::Result<bool> {
        self.list(&self.root).map(|_| true)
    }
}
