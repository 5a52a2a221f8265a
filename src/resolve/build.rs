//! All that is known of a build before its symbols are read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::BuildName;
use crate::model::address::Va;
use crate::model::error::{Error, Result, shown_path};
use crate::model::identity::{Platform, is_debugger_spelling};
use crate::model::provenance::Provenance;
use crate::model::system::is_system_module;
use crate::module::Module;
use crate::symdb::{Database, Meta};

pub(super) struct CachedBuild {
    pub meta: Meta,
    /// One for each time that it was archived, or for each copy that was given.
    pub sightings: Vec<Sighting>,
    pub origin: Origin,
    pub provenance: Provenance,
    shared_name: OnceLock<Arc<BuildName>>,
}

/// The preferred base that a build had at one time, and its release label then.
pub(super) struct Sighting {
    pub base: Option<Va>,
    pub release: Option<String>,
}

pub(super) enum Origin {
    /// Its best database. If that is damaged, a poorer one is not used: it would answer less
    /// without saying why.
    Stored(PathBuf),
    /// Its database is made in memory when it is first needed, and then kept: that is slow.
    Given { module: Box<Module>, database: OnceLock<Result<Arc<Database>>> },
    /// From a server. `failure` says why one of its files is lacking, if that is not for want of one.
    Fetched { path: PathBuf, database: Arc<Database>, failure: Option<Error> },
}

/// At least the builds that fit a query.
#[derive(Clone)]
pub(super) struct Candidates {
    pub builds: Vec<Arc<CachedBuild>>,
    /// Files that could not be read. Each may hide a further build.
    pub damage: Vec<Error>,
}

impl CachedBuild {
    pub fn new(meta: Meta, sightings: Vec<Sighting>, origin: Origin, provenance: Provenance) -> Self {
        Self { meta, sightings, origin, provenance, shared_name: OnceLock::new() }
    }

    pub fn module(&self) -> &str {
        &self.meta.identity.name
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.meta.identity.answers_to(name)
    }

    pub fn is_respelt_as(&self, name: &str) -> bool {
        self.meta.identity.platform == Platform::Windows && is_debugger_spelling(name, self.module())
    }

    pub fn is_given(&self) -> bool {
        matches!(self.origin, Origin::Given { .. })
    }

    pub fn is_own(&self) -> bool {
        !self.is_third_party() && !is_system_module(self.module())
    }

    /// Whether it is someone else's: archived as such, fetched from a server, or given without symbols.
    pub fn is_third_party(&self) -> bool {
        self.meta.third_party
    }

    pub fn has_only_exports(&self) -> bool {
        match &self.origin {
            Origin::Given { module, .. } => !module.has_symbols(),
            Origin::Stored(_) | Origin::Fetched { .. } => self.meta.has_only_exports(),
        }
    }

    pub fn fetch_failure(&self) -> Option<&Error> {
        match &self.origin {
            Origin::Fetched { failure, .. } => failure.as_ref(),
            Origin::Stored(_) | Origin::Given { .. } => None,
        }
    }

    pub fn uses_aslr(&self) -> bool {
        self.meta.aslr == Some(true)
    }

    /// The database in the store, or the given file. No two builds have the same.
    pub fn path(&self) -> &Path {
        match &self.origin {
            Origin::Stored(path) | Origin::Fetched { path, .. } => path,
            Origin::Given { module, .. } => &module.path,
        }
    }

    pub fn releases(&self) -> BTreeSet<&str> {
        self.sightings.iter().filter_map(|sighting| sighting.release.as_deref()).collect()
    }

    /// Its preferred bases in rising order: those of one release, if one is chosen.
    pub fn bases(&self, release: Option<&str>) -> Vec<Va> {
        let mut bases = Vec::new();
        for sighting in &self.sightings {
            if self.is_given() || release.is_none() || sighting.release.as_deref() == release {
                bases.extend(sighting.base);
            }
        }
        bases.sort_unstable();
        bases.dedup();
        bases
    }

    /// Many ambiguous answers list the same builds.
    pub fn shared_name(&self) -> Arc<BuildName> {
        self.shared_name.get_or_init(|| Arc::new(self.name())).clone()
    }

    pub fn name(&self) -> BuildName {
        let identity = &self.meta.identity;
        BuildName {
            module: identity.name.clone(),
            machine: identity.machine,
            timestamp: identity.timestamp,
            debug_id: identity.debug_id.clone(),
            version: self.meta.version.clone(),
            releases: self.releases().into_iter().map(str::to_owned).collect(),
            third_party: self.is_third_party(),
            symbols: shown_path(self.path()),
            provenance: self.provenance.shown(),
        }
    }
}

#[cfg(test)]
impl CachedBuild {
    /// A stored x86 build of 0x5000 bytes, with code from 0x1000 to 0x3000, at base 0x10000000.
    pub fn sample(name: &str, timestamp: u32, release: &str) -> Self {
        use crate::model::address::{Rva, Section};

        let mut meta = Meta::default();
        meta.identity.name = name.to_owned();
        meta.identity.machine = Some(crate::model::identity::Machine::X86);
        meta.identity.timestamp = Some(timestamp);
        meta.identity.image_size = Some(0x5000);
        meta.sections.push(Section { number: 1, name: ".text".into(), start: Rva(0x1000), size: 0x2000, code: true });
        let sighting = Sighting { base: Some(Va(0x1000_0000)), release: Some(release.to_owned()) };
        Self::new(meta, vec![sighting], Origin::Stored(format!("{name}-{timestamp}").into()), Provenance::default())
    }
}
