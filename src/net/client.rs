//! The HTTP client. It trusts the system's certificates, and goes through the system's proxy.

use std::io::{ErrorKind, Read, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::redirect::{Action, Attempt, Policy};

use super::{Download, NetError, Url};

const MOST_REDIRECTS: usize = 10;
/// Ends a download that trickles, and so never times out.
const MOST_MINUTES: u64 = 60;
const BUFFER_BYTES: usize = 64 << 10;

/// Threads share one. It starts nothing before its first request.
pub(crate) struct Client {
    timeout: Duration,
    started: OnceLock<Result<reqwest::blocking::Client, String>>,
}

impl Client {
    /// `timeout` is how long a server may stay silent.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, started: OnceLock::new() }
    }

    /// Writes at most `limit` bytes. After an error, `out` may hold a part of the file.
    pub fn download(&self, url: &Url, limit: u64, out: &mut impl Write) -> Result<Download, NetError> {
        let client =
            self.started.get_or_init(|| start(self.timeout, Policy::custom(follow_if_safe)).map_err(innermost_cause));
        let client = client.as_ref().map_err(|cause| NetError::Unreachable(cause.clone()))?;
        let response = client.get(url.with_secrets()).send().map_err(|error| no_response(error, self.timeout))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(Download::NotFound),
            other => return Err(NetError::Status(other.as_u16())),
        }
        if response.content_length().is_some_and(|length| length > limit) {
            return Err(NetError::TooLarge { limit });
        }
        self.copy_body(response, limit, out)?;
        Ok(Download::Complete)
    }

    fn copy_body(&self, mut body: impl Read, limit: u64, out: &mut impl Write) -> Result<(), NetError> {
        let start = Instant::now();
        let mut buffer = vec![0; BUFFER_BYTES];
        let mut total = 0;
        loop {
            let count = match body.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(count) => count,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(broke_off(error, self.timeout)),
            };
            total += count as u64;
            if total > limit {
                return Err(NetError::TooLarge { limit });
            }
            if start.elapsed() > Duration::from_mins(MOST_MINUTES) {
                return Err(NetError::TooSlow { minutes: MOST_MINUTES });
            }
            out.write_all(&buffer[..count]).map_err(NetError::CannotSave)?;
        }
    }
}

pub(super) fn broke_off(error: std::io::Error, timeout: Duration) -> NetError {
    match error.downcast::<reqwest::Error>() {
        Ok(error) if error.is_timeout() => no_response(error, timeout),
        Ok(error) => NetError::BrokeOff(innermost_cause(error)),
        Err(other) => NetError::BrokeOff(other.to_string()),
    }
}

pub(super) fn no_response(error: reqwest::Error, timeout: Duration) -> NetError {
    if error.is_timeout() {
        NetError::TimedOut { seconds: timeout.as_secs() }
    } else if error.is_redirect() {
        NetError::BadRedirect
    } else {
        NetError::Unreachable(innermost_cause(error))
    }
}

/// Comes before any client is made.
pub(crate) fn choose_tls_provider() {
    // This fails if the program has chosen a provider already, which then serves as well.
    #[allow(deprecated, reason = "the other provider cannot be cross-built for Windows")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(super) fn start(timeout: Duration, redirects: Policy) -> reqwest::Result<reqwest::blocking::Client> {
    choose_tls_provider();
    reqwest::blocking::Client::builder()
        .user_agent(concat!("postlink/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout)
        .redirect(redirects)
        // It would tell the host that a redirect leads to the first URL, with any token in it.
        .referer(false)
        .build()
}

fn follow_if_safe(attempt: Attempt<'_>) -> Action {
    let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
    if attempt.previous().len() > MOST_REDIRECTS || was_secure && attempt.url().scheme() != "https" {
        attempt.error(NetError::BadRedirect)
    } else {
        attempt.follow()
    }
}

/// The outer errors say only that a request failed, and give its URL.
pub(super) fn innermost_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_gives_no_length_ends_at_the_limit() {
        let (client, mut out) = (Client::new(Duration::ZERO), Vec::new());
        assert!(client.copy_body(&[7; 100][..], 100, &mut out).is_ok());
        assert_eq!(out, [7; 100]);
        assert!(matches!(client.copy_body(std::io::repeat(7), 1 << 20, &mut out), Err(NetError::TooLarge { .. })));
    }
}
