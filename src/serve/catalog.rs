//! The list of all builds, for browsing. It is read again when it is a few seconds old.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Service;
use super::failure::Failure;
use crate::store::Listing;

const LIFETIME: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct CatalogCache(Mutex<Option<(Instant, Arc<Listing>)>>);

impl Service {
    /// In the order of `store list`. It blocks.
    pub(super) fn catalog(&self) -> Result<Arc<Listing>, Failure> {
        let asked = Instant::now();
        // The lock is held while the store is read, so that requests share one reading.
        let mut cached = self.catalog.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((started, listing)) = &*cached
            && asked < *started + LIFETIME
        {
            return Ok(listing.clone());
        }
        *cached = None;
        self.check_store()?;
        let started = Instant::now();
        let listing = Arc::new(self.store.all()?);
        *cached = Some((started, listing.clone()));
        Ok(listing)
    }
}
