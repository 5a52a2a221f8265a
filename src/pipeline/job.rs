//! The parts of one run. Each calls a layer below with the settings, and adds to the outcome.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use encoding_rs::Encoding;

use super::{AddressSpace, Audit, Event, NoModule, Notice, Options, Outcome, Pipeline};
use crate::bases::{self, Mode, OtherModules, Placement, Plan, RebaseOptions};
use crate::check::{self, Baseline, LinkSources, Policy, Rule, Severity};
use crate::model::error::{Error, Result};
use crate::module::{self, Depth, Found, Module, Search};
use crate::repository::Recorder;
use crate::settings::Settings;
use crate::storage::Place;
use crate::store::Store;
use crate::{archive, files};

pub(super) struct Job<'a> {
    pub settings: &'a Settings,
    pub options: &'a Options,
    pub tell: &'a (dyn Fn(Event<'_>) + Send + Sync),
    store: Store,
    base_file: PathBuf,
    encoding: &'static Encoding,
    pub outcome: Outcome,
}

impl<'a> Job<'a> {
    pub fn new(pipeline: &'a Pipeline<'_>) -> Result<Self> {
        let Pipeline { settings, options, on_event } = pipeline;
        Ok(Self {
            settings,
            options,
            tell: on_event.as_ref(),
            store: settings.symbol_store(),
            base_file: settings.base_file_path(),
            encoding: settings.text_encoding()?,
            outcome: Outcome { dry_run: options.dry_run, ..Outcome::default() },
        })
    }

    /// Records an error that the run goes on after.
    pub fn fail(&mut self, error: Error) {
        (self.tell)(Event::Error(&error));
        self.outcome.errors.push(error);
    }

    pub fn policy(&self) -> Result<Policy> {
        let mut policy = self.settings.policy()?;
        if let Some(path) = &self.settings.baseline {
            policy.baseline = Baseline::read(path)?;
        }
        if self.options.require_archived {
            policy.severities.insert(Rule::find("archived")?.code, Some(Severity::Error));
        }
        Ok(policy)
    }

    /// Tells of the inputs that cannot be read, and returns the others.
    pub fn find(&mut self, paths: &[impl AsRef<Path>], depth: Depth) -> Result<Found> {
        self.find_by(paths, self.settings.search(depth)?)
    }

    /// As [`Self::find`], for a command that archives. It may well find its work done, and then needs no symbols.
    pub fn find_to_archive(&mut self, paths: &[impl AsRef<Path>]) -> Result<Found> {
        let mut search = self.settings.search(Depth::Symbols)?;
        if !self.options.dry_run {
            search.cache = self.settings.cache.clone().or_else(crate::files::default_cache);
        }
        self.find_by(paths, search)
    }

    fn find_by(&mut self, paths: &[impl AsRef<Path>], mut search: Search) -> Result<Found> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        search.skip.extend_from_slice(&self.options.skip);
        search.pairs_third_party |= self.options.pairs_third_party;
        let mut found = module::find(&paths, &search);
        for module in &mut found.modules {
            module.third_party |= self.options.all_third_party;
        }
        self.outcome.third_party_modules = found.modules.iter().filter(|module| module.third_party).count();
        for note in &found.notes {
            (self.tell)(Event::Note(note));
        }
        for error in &found.errors {
            self.fail(error.clone());
        }
        if found.modules.is_empty() && found.errors.is_empty() {
            let mut why = NoModule::NothingChosen;
            if let Some(listing) = found.listings.first() {
                // If it is not even a listing, that is the better message.
                module::read_listing(listing)?;
                why = NoModule::OnlyListings;
            }
            self.fail(match paths.first() {
                Some(path) => Error::in_file(path, why),
                None => why.into(),
            });
        }
        Ok(found)
    }

    pub fn warn_if_no_base_file(&self) {
        if !self.base_file.exists() {
            (self.tell)(Event::Warning(&Notice::NoBaseFile(&self.base_file)));
        }
    }

    pub fn draw(&self, modules: &[Module], mode: Mode) -> Result<AddressSpace> {
        let scheme = self.settings.scheme()?;
        let overlaps = check::overlapping(modules, &self.settings.policy()?);
        let plan = self.plan(modules, mode)?;
        let areas = bases::picture(modules, &plan, &scheme, &overlaps);
        Ok(AddressSpace { areas, base_file: self.base_file.clone(), plan_changed: plan.changed, is_rebased: false })
    }

    pub fn draw_if_asked(&mut self, modules: &[Module]) {
        if self.options.draw_address_space {
            self.outcome.address_space = Some(self.draw(modules, Mode::Propose));
        }
    }

    fn placements(&self, modules: &[Module]) -> Result<Vec<Placement>> {
        if let Some(base) = self.options.base {
            return bases::place_at(modules, base);
        }
        let mode = if self.settings.locked == Some(true) {
            self.warn_if_no_base_file();
            Mode::Locked
        } else if self.options.dry_run {
            Mode::Propose
        } else {
            Mode::Write
        };
        Ok(self.plan(modules, mode)?.placements)
    }

    fn plan(&self, modules: &[Module], mode: Mode) -> Result<Plan> {
        let on_long_wait = |lock_file: &Path| (self.tell)(Event::Note(&Notice::WaitingForLock(lock_file)));
        bases::plan(modules, &self.base_file, &self.settings.scheme()?, mode, on_long_wait)
    }

    /// An error means that there is no plan, so that nothing was moved.
    pub fn rebase(&mut self, modules: &mut [Module], other_modules: OtherModules) -> Result<()> {
        let dry_run = self.options.dry_run;
        let moved = self
            .placements(modules)
            .map(|placements| bases::rebase(modules, &placements, RebaseOptions { dry_run, other_modules }));
        // The picture shows where the DLLs ended up, even if that is where they were.
        if !dry_run && let Some(Ok(address_space)) = &mut self.outcome.address_space {
            address_space.is_rebased = true;
            for area in &mut address_space.areas {
                area.take_bases_from(modules);
            }
        }
        let moved = moved?;
        for error in moved.errors {
            self.fail(error);
        }
        self.outcome.rebased = Some(moved.rebased);
        Ok(())
    }

    /// Fails before any work is done if its results could not be stored.
    pub fn check_destinations(&self) -> Result<()> {
        self.store.check_writable()?;
        self.store.check_settings()?;
        if let Some(symstore) = &self.settings.symstore {
            Place::open(symstore, &self.settings.storage_options())?;
        }
        Ok(())
    }

    pub fn archive(&mut self, modules: &mut [Module]) {
        let recorder = match Recorder::new(self.settings.stated_provenance()) {
            Ok(recorder) => recorder,
            // A misspelt repository must not cost a release its symbols.
            Err(error) => {
                self.fail(error);
                Recorder::without_commit()
            }
        };
        let (tell, total) = (self.tell, modules.len());
        let store_is_new = !self.store.is_remote() && !self.store.exists();
        let done = AtomicUsize::new(0);
        let one_more_done = || tell(Event::Progress { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
        tell(Event::Progress { done: 0, total });
        let symstore =
            self.settings.symstore.as_deref().map(|named| Place::new(named, &self.settings.storage_options()));
        let options = archive::ArchiveOptions {
            release: self.settings.release_label(),
            recorder: &recorder,
            encoding: self.encoding,
            symstore: symstore.as_ref(),
            keeps_originals: self.settings.originals == Some(true),
            takes_third_party: self.settings.archive_third_party == Some(true),
        };
        let stored = archive::archive(modules, &self.store, options, one_more_done);
        self.outcome.archives_third_party = options.takes_third_party;

        for warning in &stored.warnings {
            tell(Event::Warning(warning));
        }
        for note in &stored.notes {
            tell(Event::Note(note));
        }
        for error in stored.errors {
            self.fail(error);
        }
        if !stored.archived.is_empty() {
            self.remind_to_keep_store(store_is_new);
        }
        self.outcome.archived = Some(stored.archived);
        self.outcome.skipped = Some(stored.skipped);
    }

    fn remind_to_keep_store(&self, store_is_new: bool) {
        let store = &files::real_path(self.store.root());
        if self.settings.store.is_none()
            && let Some(label) = self.settings.release_label()
        {
            (self.tell)(Event::Warning(&Notice::ReleaseInDefaultStore { label, store }));
        } else if store_is_new {
            (self.tell)(Event::Note(&Notice::NewStore(store)));
        }
    }

    /// Evidence that cannot be read is an error, and the check goes on without it.
    fn link_sources(&mut self, found: &Found) -> LinkSources {
        let (options, encoding) = (self.options, self.encoding);
        let mut sources = LinkSources::default();
        let mut results = Vec::new();
        if let Some(command) = &options.link_arguments {
            results.push(sources.add_arguments(command, encoding));
        }
        for (path, named) in &found.link_logs {
            results.push(sources.add_log(path, *named, encoding));
        }
        for path in options.projects.iter().chain(&found.projects) {
            results.push(sources.add_project(path, options.configuration.as_deref(), encoding));
        }
        for error in results.into_iter().filter_map(Result::err) {
            self.fail(error);
        }
        sources
    }

    pub fn check(&mut self, found: &Found, policy: &Policy) {
        let links = self.link_sources(found);
        let reserved = bases::reserved(&found.modules, &self.base_file).unwrap_or_else(|error| {
            self.fail(error);
            None
        });
        let inputs = check::Inputs {
            links: &links,
            reserved: reserved.as_deref(),
            store: &self.store,
            release: self.settings.release_label(),
        };
        let checked = check::check(&found.modules, &inputs, policy);
        if let Some(note) = &checked.judged_from_store {
            (self.tell)(Event::Note(note));
        }
        for waiver in &checked.idle_waivers {
            (self.tell)(Event::Warning(waiver));
        }
        self.outcome.findings = Some(checked.findings);
        if self.options.draw_address_space {
            self.outcome.audit = Some(Audit::of(&found.modules, self.settings, policy, self.options.require_archived));
        }
    }
}
