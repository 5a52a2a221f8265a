//! Finds builds and opens their databases: in the store, or among the modules given with `--in`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::Searched;
use super::build::{CachedBuild, Candidates, Origin, Sighting};
use super::cache::{Limits, OpenFiles, Recent, lock};
use super::choose::NameMatch;
use super::excerpt::SourceTree;
use crate::formats::crash::ModuleQuery;
use crate::model::error::{Error, Result};
use crate::model::identity::DebugId;
use crate::module::Module;
use crate::store::{Build, Listing, Store};
use crate::symdb::Database;

/// Mapped files take address space, which a 32-bit process is short of.
const OPEN_DATABASES: Limits = Limits { bytes: if usize::BITS > 32 { 8 << 30 } else { 1 << 30 }, mappings: 1024 };
/// What an open database takes beside its file: its decoding tables, and the rest of its last page.
const OPEN_DATABASE_BYTES: u64 = 32 << 10;

pub(super) struct SymbolSource {
    catalog: Catalog,
    searched: Searched,
    /// A stored database is named after its contents, so one that is open never goes stale.
    databases: OpenFiles<Arc<Database>>,
    failures: Recent<PathBuf, Error>,
    source_trees: Recent<Vec<PathBuf>, Arc<SourceTree>>,
    /// Has a server's requests wait for one list of a module's builds, where each would read its own.
    /// Other callers may be rayon's threads, which could wait for themselves.
    listing_turn: Option<Mutex<()>>,
}

enum Catalog {
    Store { store: Store, searches: Box<Searches> },
    Given(Arc<Candidates>),
}

#[derive(Default)]
struct Searches {
    /// They can overlap without end, so each weighs as much as it has found.
    narrow: Recent<Search, Arc<Candidates>>,
    /// Together they are no larger than the store's list of builds.
    whole_modules: Recent<Search, Arc<Candidates>>,
}

/// The parts of a query that the store finds builds by.
#[derive(PartialEq, Eq, Hash)]
struct Search {
    name: Option<String>,
    names: NameMatch,
    timestamp: Option<u32>,
    debug_id: Option<DebugId>,
    release: Option<String>,
    /// Whether any few of the module's builds will do.
    is_sample: bool,
}

impl Search {
    fn for_all_builds_of(name: Option<String>) -> Self {
        Self { name, names: NameMatch::Exact, timestamp: None, debug_id: None, release: None, is_sample: false }
    }

    fn is_for_all_builds(&self) -> bool {
        *self == Self::for_all_builds_of(self.name.clone())
    }
}

impl SymbolSource {
    fn new(catalog: Catalog, searched: Searched) -> Self {
        let databases = OpenFiles::new(OPEN_DATABASES);
        Self {
            catalog,
            searched,
            databases,
            failures: Recent::default(),
            source_trees: Recent::default(),
            listing_turn: None,
        }
    }

    pub fn for_other_people(&self, cache_bytes: u64) -> Self {
        let catalog = match &self.catalog {
            Catalog::Store { store, .. } => Catalog::Store { store: store.clone(), searches: Box::default() },
            Catalog::Given(all) => Catalog::Given(all.clone()),
        };
        let databases = OpenFiles::new(Limits { bytes: cache_bytes, ..OPEN_DATABASES });
        Self { databases, listing_turn: Some(Mutex::new(())), ..Self::new(catalog, Searched::Server) }
    }

    pub fn forget_searches(&self) {
        if let Catalog::Store { searches, .. } = &self.catalog {
            searches.narrow.clear();
            searches.whole_modules.clear();
        }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.catalog, Catalog::Store { .. })
    }

    pub fn source_tree(&self, folders: &Vec<PathBuf>) -> Arc<SourceTree> {
        self.source_trees.get(folders, Instant::now()).unwrap_or_else(|| {
            let tree = Arc::new(SourceTree::under(folders));
            self.source_trees.insert(folders.clone(), tree.clone(), Instant::now());
            tree
        })
    }

    pub fn store(store: Store) -> Self {
        let searched = Searched::Store(store.root().to_owned());
        Self::new(Catalog::Store { store, searches: Box::default() }, searched)
    }

    pub fn given(mut modules: Vec<Module>) -> Result<Self> {
        modules.retain(|module| module.has_symbols() || module.has_native_code());
        // Of several copies of one build, the one with the best symbols answers.
        modules.sort_by_key(|module| (module.pdb().is_none(), module.map().is_none(), !module.has_symbols()));
        let mut builds: Vec<CachedBuild> = Vec::new();
        let mut by_family: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for module in modules {
            let meta = module.meta()?;
            let sighting = Sighting { base: module.base(), release: None };
            let identity = &meta.identity;
            let family = identity.name.split('.').next().unwrap_or_default().to_lowercase();
            let namesakes = by_family.entry(family).or_default();
            let is_original =
                |build: &CachedBuild| build.meta.identity.same_build(identity) && build.answers_to(&identity.name);
            let original = namesakes.iter().copied().find(|&index| is_original(&builds[index]));
            match original {
                Some(index) => builds[index].sightings.push(sighting),
                None => {
                    let origin = Origin::Given { module: Box::new(module), database: OnceLock::new() };
                    namesakes.push(builds.len());
                    builds.push(CachedBuild::new(meta, vec![sighting], origin, Default::default()));
                }
            }
        }
        let all = Candidates { builds: builds.into_iter().map(Arc::new).collect(), damage: Vec::new() };
        Ok(Self::new(Catalog::Given(Arc::new(all)), Searched::GivenFiles))
    }

    pub fn searched(&self) -> &Searched {
        &self.searched
    }

    pub fn candidates(&self, query: &ModuleQuery, names: NameMatch, release: Option<&str>) -> Result<Arc<Candidates>> {
        self.search(Search {
            name: query.name.clone(),
            names,
            timestamp: query.timestamp,
            debug_id: query.debug_id.clone(),
            release: release.map(str::to_owned),
            is_sample: false,
        })
    }

    /// At least one build of the module, if there is any. A bucket is not asked for all.
    pub fn some_builds_of(&self, name: &str) -> Result<Arc<Candidates>> {
        self.search(Search { is_sample: true, ..Search::for_all_builds_of(Some(name.to_owned())) })
    }

    fn search(&self, search: Search) -> Result<Arc<Candidates>> {
        let (store, searches) = match &self.catalog {
            Catalog::Given(all) => return Ok(all.clone()),
            Catalog::Store { store, searches } => (store, searches),
        };
        let is_whole = search.is_for_all_builds();
        let searches = if is_whole { &searches.whole_modules } else { &searches.narrow };
        if let Some(candidates) = searches.get(&search, Instant::now()) {
            return Ok(candidates);
        }
        let turn = self.listing_turn.as_ref().filter(|_| is_whole).map(lock);
        if let Some(candidates) = turn.as_ref().and_then(|_| searches.get(&search, Instant::now())) {
            return Ok(candidates);
        }
        let Some(listing) = find_by_shortcut(store, &search)? else {
            // Every build that is missing leads here, so they all share one list of the module's builds.
            let all = self.search(Search::for_all_builds_of(search.name.clone()))?;
            searches.insert(search, all.clone(), Instant::now());
            return Ok(all);
        };
        let weight = if is_whole { 1 } else { 1 + listing.builds.len() + listing.damage.len() };
        let builds = listing.builds.into_iter().map(stored_build).map(Arc::new).collect();
        let candidates = Arc::new(Candidates { builds, damage: listing.damage });
        if !self.is_in_outage() {
            searches.insert_weighing(search, candidates.clone(), weight, Instant::now());
        }
        Ok(candidates)
    }

    pub fn database(&self, build: &CachedBuild) -> Result<Arc<Database>> {
        match &build.origin {
            Origin::Stored(path) => self.open(path),
            Origin::Fetched { database, .. } => Ok(database.clone()),
            Origin::Given { module, database } => {
                database.get_or_init(|| module.database_on_own_threads(build.meta.clone()).map(Arc::new)).clone()
            }
        }
    }

    pub fn open(&self, path: &Path) -> Result<Arc<Database>> {
        if let Some(database) = self.databases.get(path.as_os_str()) {
            return Ok(database);
        }
        if let Some(error) = self.failures.get(&path.to_owned(), Instant::now()) {
            return Err(error);
        }
        let opened = match &self.catalog {
            Catalog::Store { store, .. } => store.database(path),
            Catalog::Given(_) => Database::open(path),
        };
        let opened = opened.map(Arc::new);
        match &opened {
            Ok(database) => self.databases.insert(
                path.as_os_str(),
                database.clone(),
                database.bytes_in_memory() as u64 + OPEN_DATABASE_BYTES,
            ),
            Err(_) if self.is_in_outage() => {}
            Err(error) => self.failures.insert(path.to_owned(), error.clone(), Instant::now()),
        }
        opened
    }

    /// What fails in an outage is not remembered, so that it ends with the outage.
    fn is_in_outage(&self) -> bool {
        matches!(&self.catalog, Catalog::Store { store, .. } if store.check_settings().is_err())
    }

    /// The errors of given modules whose symbols were needed and could not be read.
    pub fn errors(&self) -> Vec<Error> {
        let Catalog::Given(all) = &self.catalog else { return Vec::new() };
        let mut errors = Vec::new();
        for build in &all.builds {
            if let Origin::Given { database, .. } = &build.origin
                && let Some(Err(error)) = database.get()
            {
                errors.push(error.clone());
            }
        }
        errors
    }
}

/// `None` if it takes the list of all the module's builds, and that is not what is searched for.
fn find_by_shortcut(store: &Store, search: &Search) -> Result<Option<Listing>> {
    let release = search.release.as_deref();
    match (search.names, search.name.as_deref(), search.timestamp) {
        (_, Some(name), _) if search.is_sample => store.find_some(name),
        (NameMatch::Respelt, Some(spelt), timestamp) => store.find_respelt(spelt, timestamp, release).map(Some),
        (NameMatch::Renamed, _, Some(timestamp)) => store.find_by_timestamp(timestamp).map(Some),
        (_, name, _) if search.is_for_all_builds() => store.find(name, None, None, None).map(Some),
        (_, name, timestamp) => store.find_by_shortcut(name, timestamp, search.debug_id.as_ref(), release),
    }
}

fn stored_build(build: Build) -> CachedBuild {
    let (best, _) = &build.databases[0];
    let origin = Origin::Stored(best.clone());
    let provenance = build.provenance();
    let sightings =
        build.records.into_iter().map(|(_, record)| Sighting { base: record.base, release: record.release });
    CachedBuild::new(build.meta, sightings.collect(), origin, provenance)
}
