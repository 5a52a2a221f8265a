//! Why a bucket or a server's store cannot be used. No text in here holds a secret.

use std::io;

use super::Cloud;
use crate::model::error::{Cause, ErrorKind};

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "network"), allow(dead_code, reason = "only a bucket gives most of them"))]
pub(crate) enum StorageError {
    UnknownScheme,
    MalformedUrl,
    #[cfg_attr(feature = "network", allow(dead_code, reason = "only a build without buckets gives it"))]
    NotBuiltIn,
    NoCredentials(Cloud),
    NoAzureAccount,
    /// The cloud's variables are wrong.
    Misconfigured(String),
    /// No request can be made of the endpoint.
    BadEndpoint(Cloud),
    WrongRegion,
    /// `code` is the server's own word for it, such as `NoSuchBucket`.
    Status {
        status: u16,
        code: Option<String>,
    },
    /// The text is the innermost cause, such as a refused connection.
    Unreachable(String),
    /// The server's certificate is not one that this system trusts.
    Untrusted(String),
    /// Its answer is not what the protocol says.
    BadAnswer(String),
    NoProgress {
        seconds: u64,
        last_failure: Option<Box<Self>>,
    },
    /// This and the rest are about the store of a `postlink serve`.
    ReadOnly,
    NoToken,
    WrongToken,
    MalformedToken,
    Forbidden,
    /// The text is the innermost cause.
    ServerDown(String),
    /// It stayed busy, or cannot reach its own store.
    ServerUnavailable {
        status: u16,
    },
    /// It failed to read one file or folder.
    ServerCannotRead {
        status: u16,
    },
    Redirected,
    NotPostlink {
        status: u16,
    },
    BadListing,
}

impl std::error::Error for StorageError {}

impl Cause for StorageError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotBuiltIn => ErrorKind::Unsupported,
            Self::UnknownScheme
            | Self::MalformedUrl
            | Self::NoCredentials(_)
            | Self::NoAzureAccount
            | Self::ReadOnly
            | Self::MalformedToken
            | Self::Misconfigured(_)
            | Self::BadEndpoint(_) => ErrorKind::Invalid,
            _ => ErrorKind::Unreadable,
        }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        Self::other(error)
    }
}
