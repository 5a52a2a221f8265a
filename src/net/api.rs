//! A client for requests that carry a token. It follows no redirect, so only the named host sees one.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::RANGE;
use reqwest::redirect::Policy;

use super::NetError;
use super::client::{broke_off, innermost_cause, no_response, start};

/// Threads share one. It starts nothing before its first request.
pub(crate) struct ApiClient {
    timeout: Duration,
    started: OnceLock<Result<reqwest::blocking::Client, String>>,
}

/// An answer of any status. Reading it gives the body.
pub(crate) struct Response {
    inner: reqwest::blocking::Response,
    timeout: Duration,
}

impl ApiClient {
    /// `timeout` is how long a server may stay silent.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, started: OnceLock::new() }
    }

    /// `first_bytes` asks for only so much of a file.
    pub fn get(&self, url: &str, token: Option<&str>, first_bytes: Option<u64>) -> Result<Response, NetError> {
        let client = self.started.get_or_init(|| start(self.timeout, Policy::none()).map_err(innermost_cause));
        let mut request = client.as_ref().map_err(|cause| NetError::Unreachable(cause.clone()))?.get(url);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(bytes) = first_bytes {
            request = request.header(RANGE, format!("bytes=0-{}", bytes.saturating_sub(1)));
        }
        let again = request.try_clone();
        let sent = match (request.send(), again) {
            // The server may have closed an idle connection just as it was used.
            (Err(error), Some(again)) if !error.is_timeout() && !error.is_connect() => again.send(),
            (sent, _) => sent,
        };
        Ok(Response { inner: sent.map_err(|error| no_response(error, self.timeout))?, timeout: self.timeout })
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| io::Error::other(broke_off(error, self.timeout)))
    }
}
