//! Picks the builds that a key proves from those that it leads to.

use super::key::PeKey;
use super::miss::Miss;
use crate::serve::failure::Failure;
use crate::store::{Build, Listing, Store};
use crate::symdb::Meta;

/// There is at least one. If none fits, a file that cannot be read may hide it, and that is no miss.
pub(super) fn fitting(listing: Listing, fits: impl Fn(&Meta) -> bool) -> Result<Vec<Build>, Failure> {
    let Listing { mut builds, damage } = listing;
    builds.retain(|build| build.databases.iter().any(|(_, meta)| fits(meta)));
    if builds.is_empty() {
        return Err(damage.into_iter().next().map_or_else(|| Miss::NoBuild.into(), Failure::from));
    }
    Ok(builds)
}

/// Two links can have one timestamp and size, as when a linker is told to write 0 for the time.
pub(super) fn of_pe(store: &Store, key: &PeKey) -> Result<Build, Failure> {
    let listing = store.find_exactly(Some(&key.name), Some(key.timestamp), None)?;
    let mut builds = fitting(listing, |meta| key.is_of(&meta.identity))?;
    if builds.len() > 1 { Err(Miss::SeveralBuilds.into()) } else { Ok(builds.remove(0)) }
}

/// Whether debuggers know its symbols by this name, which is in lower case.
pub(super) fn has_debug_name(meta: &Meta, name: &str) -> bool {
    meta.debug_name.as_ref().unwrap_or(&meta.identity.name).to_lowercase() == name
}
