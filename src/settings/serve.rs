//! The `[serve]` table.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ServeKeys {
    pub listen: Option<SocketAddr>,
    pub allow_anonymous: Option<bool>,
    /// In MiB.
    pub max_upload: Option<NonZeroU32>,
    pub max_requests: Option<NonZeroU32>,
    /// In seconds.
    pub request_timeout: Option<NonZeroU32>,
    /// In MiB.
    pub memory_cache: Option<NonZeroU32>,
}
