//! What requests may cost. docs/serve.md states each limit.

use std::time::Duration;

/// Of one crash text, once it is unpacked.
pub(super) const TEXT_BYTES: usize = 4 << 20;
/// The frames, candidate builds and unread lines of one answer. A stack overflow has about 26,000 frames.
pub(super) const ANSWER_ENTRIES: usize = 50_000;
pub(super) const FILES_IN_UPLOAD: usize = 500;
/// Files that are being sent at once. Each has a thread.
pub(super) const DOWNLOADS: usize = 64;
/// Further connections wait to be accepted.
pub(super) const CONNECTIONS: usize = 512;

/// The limits that the user can set.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub upload_bytes: u64,
    /// Requests that are being received or answered at once.
    pub requests: usize,
    /// For a request to arrive, again for its answer, and for a client that has stopped reading.
    pub time: Duration,
    /// Of the databases that are kept open, and the lists of builds.
    pub cache_bytes: u64,
}

impl Limits {
    /// A third of the cache is left for the lists of builds.
    pub(super) fn database_bytes(&self) -> u64 {
        self.cache_bytes / 3 * 2
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { upload_bytes: 1 << 30, requests: 128, time: Duration::from_mins(1), cache_bytes: 256 << 20 }
    }
}
