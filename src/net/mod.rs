//! HTTP: the one place that sets up TLS, proxies, redirects and time-outs.
//!
//! A URL may hold a password or a token in any part but its host, so no error here shows more of one.

#[cfg(feature = "network")]
mod api;
#[cfg(feature = "network")]
mod client;
#[cfg(not(feature = "network"))]
#[path = "no_client.rs"]
mod client;
mod url;

#[cfg(feature = "network")]
pub(crate) use api::{ApiClient, Response};
pub(crate) use client::Client;
#[cfg(feature = "network")]
pub(crate) use client::choose_tls_provider;
pub(crate) use url::Url;

use crate::model::error::{Cause, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(crate) enum NetError {
    #[error("a server's URL starts with http:// or https:// and a host's name")]
    NotHttp,
    #[error("this program was built without postlink's `network` feature")]
    #[cfg_attr(feature = "network", allow(dead_code, reason = "only the stand-in for the client gives it"))]
    NotBuiltIn,
    /// The text is the innermost cause, such as a refused connection or an unknown certificate.
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it sent nothing for {seconds} s")]
    TimedOut { seconds: u64 },
    #[error("its answer took longer than the limit of {minutes} minutes")]
    TooSlow { minutes: u64 },
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("it redirects in a circle, or from https to http")]
    BadRedirect,
    #[error("its answer broke off ({0})")]
    BrokeOff(String),
    #[error("its answer is larger than the limit of {limit} bytes")]
    TooLarge { limit: u64 },
    #[error("its answer cannot be saved ({0})")]
    CannotSave(std::io::Error),
}

impl NetError {
    /// Whether the next request would fare no better, whatever it asked for.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::NotBuiltIn | Self::Unreachable(_) | Self::TimedOut { .. })
    }
}

impl Cause for NetError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotHttp => ErrorKind::Invalid,
            Self::NotBuiltIn => ErrorKind::Unsupported,
            Self::TooLarge { .. } => ErrorKind::TooLarge,
            Self::CannotSave(_) => ErrorKind::Unwritable,
            _ => ErrorKind::Unreadable,
        }
    }
}

/// What became of a request that the server understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Download {
    Complete,
    NotFound,
}
