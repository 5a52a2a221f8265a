//! Finds builds. A timestamp or a debug id leads to its folders without a scan.
//!
//! The index may be incomplete, so it never chooses among builds: it leads only to those that a debug
//! id proves, and which builds are in a release is read from their records.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cached::Purpose;
use super::folder::{BuildFolder, StoredDatabase};
use super::{Build, Store, StoreError, build, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::model::identity::{DebugId, Identity};
use crate::storage::Entry;

/// Enough to have a database among them, and few enough for any server to list in one request.
const FILES_SAMPLED: usize = 100;

#[derive(Default)]
pub(crate) struct Listing {
    pub builds: Vec<Build>,
    /// Files that could not be read. Each may hide a build.
    pub damage: Vec<Error>,
}

impl Listing {
    fn is_empty(&self) -> bool {
        self.builds.is_empty() && self.damage.is_empty()
    }
}

impl Store {
    pub(crate) fn all(&self) -> Result<Listing> {
        self.scan(None)
    }

    /// At least the builds that fit all that is given. The caller compares their identities.
    pub(crate) fn find(
        &self,
        name: Option<&str>,
        timestamp: Option<u32>,
        id: Option<&DebugId>,
        release: Option<&str>,
    ) -> Result<Listing> {
        self.find_in(name.map(|name| layout::module_folder(&self.root, name)).as_deref(), timestamp, id, release)
    }

    /// The same, but `None` where that would read every build of the module.
    pub(crate) fn find_by_shortcut(
        &self,
        name: Option<&str>,
        timestamp: Option<u32>,
        id: Option<&DebugId>,
        release: Option<&str>,
    ) -> Result<Option<Listing>> {
        self.shortcut(name.map(|name| layout::module_folder(&self.root, name)).as_deref(), timestamp, id, release)
    }

    /// The same for a name that a debugger has respelt. This lists the names of all modules.
    pub(crate) fn find_respelt(&self, spelt: &str, timestamp: Option<u32>, release: Option<&str>) -> Result<Listing> {
        let mut all = Listing::default();
        for module_folder in layout::respelt_module_folders(self.entries(&self.root.join(layout::BUILDS))?, spelt) {
            let listing = self.find_in(Some(&module_folder), timestamp, None, release)?;
            for build in listing.builds {
                // A debug id can lead to one build from two modules' folders.
                if all.builds.iter().all(|known| known.databases[0].0 != build.databases[0].0) {
                    all.builds.push(build);
                }
            }
            all.damage.extend(listing.damage);
        }
        Ok(all)
    }

    /// The builds that a name with a timestamp, or a debug id, leads to. A miss costs no scan.
    pub(crate) fn find_exactly(
        &self,
        name: Option<&str>,
        timestamp: Option<u32>,
        id: Option<&DebugId>,
    ) -> Result<Listing> {
        let module_folder = name.map(|name| layout::module_folder(&self.root, name));
        self.for_purpose(Purpose::Listing).exactly(module_folder.as_deref(), timestamp, id)
    }

    /// The same for an id that may be what Breakpad keeps of a build id. The index has only the whole
    /// of that, so this lists the names of one module's builds.
    pub(crate) fn find_by_breakpad_id(&self, name: &str, id: &DebugId) -> Result<Listing> {
        let module_folder = layout::module_folder(&self.root, name);
        let mut search = Search::new(self);
        search.follow(id)?;
        let mut folders = vec![module_folder.join(layout::id_key(id))];
        if id.may_be_elf_module_id() {
            let has_id = |folder: &PathBuf| layout::id_of(folder).is_some_and(|whole| whole.elf_module_id() == *id);
            folders.extend(self.entries(&module_folder)?.into_iter().filter(has_id));
        }
        search.read(folders)?;
        search.follow_ids_found()?;
        Ok(search.finish())
    }

    /// The builds of any module that have this timestamp, for a hint that a file was renamed. A bucket
    /// gives none, since that would take a request for each module.
    pub(crate) fn find_by_timestamp(&self, timestamp: u32) -> Result<Listing> {
        if self.is_remote() { Ok(Listing::default()) } else { self.of_any_module(timestamp) }
    }

    /// Enough of a module's builds to tell that it is known, and whose it is. `None` if that takes all.
    pub(crate) fn find_some(&self, name: &str) -> Result<Option<Listing>> {
        self.some_builds(Some(&layout::module_folder(&self.root, name)), None)
    }

    fn find_in(
        &self,
        module_folder: Option<&Path>,
        timestamp: Option<u32>,
        id: Option<&DebugId>,
        release: Option<&str>,
    ) -> Result<Listing> {
        match self.shortcut(module_folder, timestamp, id, release)? {
            Some(listing) => Ok(listing),
            None => self.scan(module_folder),
        }
    }

    fn shortcut(
        &self,
        module_folder: Option<&Path>,
        timestamp: Option<u32>,
        id: Option<&DebugId>,
        release: Option<&str>,
    ) -> Result<Option<Listing>> {
        let is_exact = id.is_some() || module_folder.and(timestamp).is_some();
        let listing = match (release, timestamp) {
            _ if is_exact => self.exactly(module_folder, timestamp, id)?,
            (None, Some(timestamp)) if self.is_remote() => self.of_any_module(timestamp)?,
            (Some(label), _) => {
                // The index adds those whose records are damaged.
                let mut folders = self.folders_in_release_index(module_folder, label)?;
                folders.extend(self.folders_labelled(module_folder, label)?);
                self.for_purpose(Purpose::Listing).read(folders)?
            }
            (None, _) => return Ok(None),
        };
        if listing.is_empty() { self.some_builds(module_folder, id) } else { Ok(Some(listing)) }
    }

    /// A build that was archived once costs two listings, its database and its record.
    fn exactly(&self, module_folder: Option<&Path>, timestamp: Option<u32>, id: Option<&DebugId>) -> Result<Listing> {
        let mut search = Search::new(self);
        if let (Some(module_folder), Some(timestamp)) = (module_folder, timestamp) {
            search.read(vec![module_folder.join(layout::timestamp_key(timestamp))])?;
        }
        if let Some(id) = id {
            let is_listed = search.follow(id)?;
            // These find what the index has lost, and what Breakpad has cut the id of.
            if !is_listed || !self.is_remote() {
                search.follow(&id.elf_module_id())?;
                search.read(module_folder.map(|folder| folder.join(layout::id_key(id))).into_iter().collect())?;
            }
        }
        search.follow_ids_found()?;
        Ok(search.finish())
    }

    fn of_any_module(&self, timestamp: u32) -> Result<Listing> {
        let module_folders = self.entries(&self.root.join(layout::BUILDS))?;
        let mut search = Search::new(self);
        search.read(module_folders.iter().map(|folder| folder.join(layout::timestamp_key(timestamp))).collect())?;
        search.follow_ids_found()?;
        Ok(search.finish())
    }

    /// For when no shortcut led anywhere. `None` for a folder, which is to be scanned: that also finds what its index has lost.
    /// Of a bucket one database is read, so that a miss costs the same however many there are.
    fn some_builds(&self, module_folder: Option<&Path>, id: Option<&DebugId>) -> Result<Option<Listing>> {
        if self.is_remote() { self.sample(module_folder, id).map(Some) } else { Ok(None) }
    }

    fn sample(&self, module_folder: Option<&Path>, id: Option<&DebugId>) -> Result<Listing> {
        let builds = self.root.join(layout::BUILDS);
        let first = self.files_below(module_folder.unwrap_or(&builds), FILES_SAMPLED)?;
        let Some(Entry { path, bytes }) =
            first.into_iter().find(|file| files::has_extension(&file.path, layout::DATABASE))
        else {
            return Ok(Listing::default());
        };
        let bytes = bytes.unwrap_or(0);
        let Ok(meta) = self.for_purpose(Purpose::Listing).peek(&path, bytes) else { return Ok(Listing::default()) };
        // Its records matter only if it is the very build, which the index has lost.
        if id.zip(meta.identity.debug_id.as_ref()).is_some_and(|(sought, found)| sought.is_same_build(found)) {
            return self.read(vec![files::folder_of(&path).to_owned()]);
        }
        let sample = StoredDatabase { path, bytes, meta, records: Vec::new() };
        Ok(Listing { builds: build::merge(vec![sample]), damage: Vec::new() })
    }

    /// Whether a build has this label, as far as the index says.
    pub(crate) fn has_release(&self, label: &str) -> Result<bool> {
        let listing = self.for_purpose(Purpose::Listing).read(self.folders_in_release_index(None, label)?)?;
        Ok(!listing.damage.is_empty() || listing.builds.iter().any(|build| build.is_in_release(label)))
    }

    /// The builds that have a label. It is an error if damage may hide one.
    pub(crate) fn whole_release(&self, label: &str) -> Result<Vec<Build>> {
        let indexed = self.folders_in_release_index(None, label)?;
        let store = self.for_purpose(Purpose::Listing);
        let mut search = Search::new(&store);
        search.read([indexed.clone(), self.folders_labelled(None, label)?].concat())?;
        search.follow_ids_found()?;
        let Listing { mut builds, damage } = search.finish();
        if let Some(error) = damage.into_iter().next() {
            return Err(error);
        }
        // Labels that differ only in letter case share an index.
        let index = layout::release_index(&self.root, label);
        builds.retain(|build| build.releases().iter().any(|label| layout::release_index(&self.root, label) == index));
        // An archive that was interrupted leaves an entry too, and a later build of its module makes up for that.
        let modules: FxHashSet<&Path> = builds.iter().flat_map(Build::folders).map(files::folder_of).collect();
        if let Some(lost) = indexed.iter().find(|folder| !modules.contains(files::folder_of(folder))) {
            return Err(Error::in_file(lost, StoreError::RecordMissing { index: Some(files::name_of(&index)) }));
        }
        builds.retain(|build| build.is_in_release(label));
        Ok(builds)
    }

    /// For each build, whether the release has another of its module for the same machine type, as far as the
    /// index says. The index, and each module's part of it, is read once.
    pub(crate) fn have_rivals_in_release(&self, label: &str, builds: &[&Identity]) -> Vec<bool> {
        let mut by_module: FxHashMap<PathBuf, Vec<PathBuf>> = FxHashMap::default();
        for folder in self.folders_in_release_index(None, label).unwrap_or_default() {
            by_module.entry(files::folder_of(&folder).to_owned()).or_default().push(folder);
        }
        let module_folder = |build: &Identity| layout::module_folder(&self.root, &build.name);
        let wanted: FxHashSet<PathBuf> = builds.iter().map(|build| module_folder(build)).collect();
        by_module.retain(|folder, _| wanted.contains(folder));
        let store = self.for_purpose(Purpose::Listing);
        let listings: FxHashMap<PathBuf, Listing> = by_module
            .into_par_iter()
            .map(|(module, folders)| (module, store.read(folders).unwrap_or_default()))
            .collect();
        let has_rival = |identity: &&Identity| {
            let in_release = listings.get(&module_folder(identity)).map_or(&[][..], |listing| &listing.builds);
            in_release.iter().any(|build| {
                let other = &build.meta.identity;
                let is_same_module = other.answers_to(&identity.name) && other.machine == identity.machine;
                is_same_module && !other.same_build(identity) && build.is_in_release(label)
            })
        };
        builds.iter().map(has_rival).collect()
    }

    fn folders_in_release_index(&self, module_folder: Option<&Path>, label: &str) -> Result<Vec<PathBuf>> {
        let mut folders = self.folders_in_index(&layout::release_index(&self.root, label))?;
        folders.retain(|folder| module_folder.is_none_or(|module_folder| folder.starts_with(module_folder)));
        Ok(folders)
    }

    fn folders_in_index(&self, index: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.entries(index)?.iter().filter_map(|entry| layout::follow(&self.root, entry)).collect())
    }

    fn read(&self, folders: Vec<PathBuf>) -> Result<Listing> {
        let mut search = Search::new(self);
        search.read(folders)?;
        if search.folders.len() == 1 {
            search.follow_ids_found()?;
        }
        Ok(search.finish())
    }
}

/// Gathers build folders, and reads no folder or index twice.
struct Search<'a> {
    store: &'a Store,
    folders: FxHashSet<PathBuf>,
    ids: FxHashSet<DebugId>,
    found: BuildFolder,
}

impl<'a> Search<'a> {
    fn new(store: &'a Store) -> Self {
        Self { store, folders: FxHashSet::default(), ids: FxHashSet::default(), found: BuildFolder::default() }
    }

    fn read(&mut self, mut folders: Vec<PathBuf>) -> Result<()> {
        folders.retain(|folder| self.folders.insert(folder.clone()));
        for contents in self.store.side_by_side(&folders, |folder| self.store.read_folder(folder))? {
            self.found.databases.extend(contents.databases);
            self.found.damage.extend(contents.damage);
        }
        Ok(())
    }

    /// Reads the folders that the index has for an id, and returns whether that was any.
    fn follow(&mut self, id: &DebugId) -> Result<bool> {
        if !self.ids.insert(id.clone()) {
            return Ok(false);
        }
        let folders = self.store.folders_in_index(&layout::id_index(&self.store.root, id))?;
        let is_listed = !folders.is_empty();
        self.read(folders)?;
        Ok(is_listed)
    }

    /// A PDB that was archived on its own lies under its id, apart from the rest of its build.
    fn follow_ids_found(&mut self) -> Result<()> {
        let identities = self.found.databases.iter().map(|database| &database.meta.identity);
        for id in identities.filter_map(|identity| identity.debug_id.clone()).collect::<Vec<_>>() {
            self.follow(&id)?;
        }
        Ok(())
    }

    fn finish(self) -> Listing {
        Listing { builds: build::merge(self.found.databases), damage: self.found.damage }
    }
}
