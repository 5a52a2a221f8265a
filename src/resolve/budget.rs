//! Bounds what one request may cost, for a resolver that answers other people.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use crate::model::limits;

/// The default has no bounds.
#[derive(Default)]
pub(crate) struct Budget {
    bounds: Option<Bounds>,
    entries: AtomicUsize,
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// Of one crash text, once it is unpacked.
    pub text_bytes: u64,
    /// Answers, the builds that are listed as their candidates, and unread lines.
    pub entries: usize,
    pub deadline: Instant,
}

/// Why a request's answers are incomplete, and must not be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overrun {
    Entries,
    Time,
}

impl Budget {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds: Some(bounds), entries: AtomicUsize::new(0) }
    }

    pub(super) fn spend(&self, entries: usize) {
        if self.bounds.is_some() {
            self.entries.fetch_add(entries, Ordering::Relaxed);
        }
    }

    pub(super) fn text_bytes(&self) -> u64 {
        self.bounds.map_or(limits::TEXT_BYTES, |bounds| bounds.text_bytes)
    }

    pub fn overrun(&self) -> Option<Overrun> {
        let bounds = self.bounds?;
        if self.entries.load(Ordering::Relaxed) > bounds.entries {
            return Some(Overrun::Entries);
        }
        (Instant::now() > bounds.deadline).then_some(Overrun::Time)
    }
}
