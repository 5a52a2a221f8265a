//! Chooses the kept file that answers a key.
//!
//! A build may have several of a kind. Of binaries the latest answers, since that is the signed one.
//! Of symbol files the largest does, since a stripped PDB has the id of the full one.

use axum::response::Response;

use super::key::{ElfPart, PeKey};
use super::miss::Miss;
use super::{builds, send};
use crate::model::error::Error;
use crate::model::identity::{DebugId, Identity, Platform};
use crate::model::original::OriginalKind;
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::store::{Build, Listing, Original, Store};
use crate::symdb::Source;

pub(super) fn pe(service: &Shared, key: &PeKey) -> Result<Response, Failure> {
    let build = builds::of_pe(&service.store, key)?;
    let kept = Kept::of(&service.store, vec![build], |identity| key.is_of(identity))?;
    send::original(service, kept.latest(OriginalKind::Binary).ok_or_else(|| kept.lacks("its binary"))?)
}

pub(super) fn pdb(service: &Shared, name: &str, id: &DebugId) -> Result<Response, Failure> {
    let has_id = |identity: &Identity| identity.debug_id.as_ref() == Some(id);
    let listing = service.store.find_exactly(Some(name), None, Some(id))?;
    let builds = builds::fitting(listing, |meta| has_id(&meta.identity) && builds::has_debug_name(meta, name))?;
    let kept = Kept::of(&service.store, builds, has_id)?;
    send::original(service, kept.largest(OriginalKind::Pdb).ok_or_else(|| kept.lacks("its PDB"))?)
}

pub(super) fn elf(service: &Shared, ids: &[DebugId], part: ElfPart) -> Result<Response, Failure> {
    let has_id = |identity: &Identity| {
        identity.platform == Platform::Linux && identity.debug_id.as_ref().is_some_and(|id| ids.contains(id))
    };
    let mut listing = Listing::default();
    for id in ids {
        let found = service.store.find_exactly(None, None, Some(id))?;
        listing.builds.extend(found.builds);
        listing.damage.extend(found.damage);
    }
    let kept = Kept::of(&service.store, builds::fitting(listing, |meta| has_id(&meta.identity))?, has_id)?;
    let original = match part {
        ElfPart::Executable => kept.latest(OriginalKind::Binary).ok_or_else(|| kept.lacks("its binary"))?,
        ElfPart::DebugInfo => kept.debug_info().ok_or_else(|| kept.lacks("a file with its DWARF"))?,
    };
    send::original(service, original)
}

/// What the store keeps under one key.
#[derive(Default)]
struct Kept {
    /// The latest of a build come first.
    files: Vec<Original>,
    damage: Vec<Error>,
    has_dwarf: bool,
    third_party: bool,
}

impl Kept {
    /// Only files that were archived with an identity that `fits`. A binary whose resources were
    /// edited is still its build, but may have another size, and so another key.
    fn of(store: &Store, builds: Vec<Build>, fits: impl Fn(&Identity) -> bool) -> Result<Self, Failure> {
        let mut kept = Self { third_party: builds.iter().all(|build| build.meta.third_party), ..Self::default() };
        for mut build in builds {
            build.databases.retain(|(_, meta)| fits(&meta.identity));
            kept.has_dwarf |= build.databases.iter().any(|(_, meta)| meta.sources.contains(&Source::Dwarf));
            let originals = store.originals(&build)?;
            kept.files.extend(originals.files);
            kept.damage.extend(originals.damage);
        }
        Ok(kept)
    }

    fn latest(&self, kind: OriginalKind) -> Option<&Original> {
        self.files.iter().find(|original| original.file.kind == kind)
    }

    fn largest(&self, kind: OriginalKind) -> Option<&Original> {
        // Of equals this takes the last, which is then the latest.
        self.files.iter().rev().filter(|original| original.file.kind == kind).max_by_key(|original| original.file.bytes)
    }

    /// A stripped binary is no answer: the client would keep it, and ask no other server.
    fn debug_info(&self) -> Option<&Original> {
        // The DWARF may have been in a debug file that is now lost.
        let is_in_binary = self.has_dwarf && self.damage.is_empty();
        self.largest(OriginalKind::DebugFile).or(self.largest(OriginalKind::Binary).filter(|_| is_in_binary))
    }

    fn lacks(&self, what: &'static str) -> Failure {
        match self.damage.first() {
            Some(error) => error.clone().into(),
            None if !self.files.is_empty() => Miss::NotKept(what).into(),
            None if self.third_party => Miss::ThirdParty.into(),
            None => Miss::NoOriginals.into(),
        }
    }
}
