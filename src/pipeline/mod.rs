//! The step after the link: rebase, archive and check, in that order.
//!
//! The rebase comes first so that the store records the base that ships, and the check last so that
//! it judges the result. A part that fails does not stop the later ones: the build may ship all the same.

mod audit;
mod coverage;
mod job;
mod outcome;

use std::path::{Path, PathBuf};

pub(crate) use audit::{Audit, AuditedModule};
pub(crate) use outcome::{AddressSpace, CannotRebasePackage, NoModule, Notice};
pub use outcome::{Event, Outcome};

use crate::bases::{Mode, OtherModules};
use crate::check::Profile;
use crate::model::address::Va;
use crate::model::error::{Error, Result};
use crate::module::{self, Depth, Found};
use crate::settings::Settings;
use coverage::EmptyCheck;
use job::Job;

/// Checks, rebases and archives, as the commands of the same names do.
///
/// Each method takes binaries, folders, packages, maps, PDBs, or patterns with `*`. It returns an error if it
/// could not start. What goes wrong with single files is in [`Outcome::errors`].
///
/// ```
/// let outcome = postlink::Pipeline::new(postlink::Settings::default()).check(&["examples/demo/bin"])?;
/// let failed = outcome.findings().iter().filter(|finding| finding.severity.is_some());
/// assert!(failed.map(|finding| finding.rule).eq(["base-collision"; 3]));
/// # Ok::<(), postlink::Error>(())
/// ```
pub struct Pipeline<'a> {
    settings: Settings,
    options: Options,
    on_event: Box<dyn Fn(Event<'_>) + Send + Sync + 'a>,
}

/// The choices that belong to one run, and so are not settings.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub dry_run: bool,
    /// Move the one DLL here, and leave the base file alone.
    pub base: Option<Va>,
    /// The linker's command line, as evidence.
    pub link_arguments: Option<String>,
    /// Project files, as evidence.
    pub projects: Vec<PathBuf>,
    pub configuration: Option<String>,
    /// Each module's symbols must be in the store.
    pub require_archived: bool,
    /// Fill in `Outcome::address_space` and `Outcome::audit`, for a page.
    pub draw_address_space: bool,
    /// Every module is someone else's.
    pub all_third_party: bool,
    /// Look for the symbol files of other people's modules too.
    pub pairs_third_party: bool,
    /// Folders to stay out of, beside those that the settings name.
    pub skip: Vec<PathBuf>,
}

impl<'a> Pipeline<'a> {
    /// A pipeline that tells nothing while it works.
    pub fn new(settings: Settings) -> Self {
        Self { settings, options: Options::default(), on_event: Box::new(|_| {}) }
    }

    /// Has `on_event` called with progress, notes, warnings and errors as they come.
    pub fn on_event(self, on_event: impl Fn(Event<'_>) + Send + Sync + 'a) -> Self {
        Self { on_event: Box::new(on_event), ..self }
    }

    pub(crate) fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The whole step: rebases if the settings say so, archives, and checks.
    pub fn run(&self, paths: &[impl AsRef<Path>]) -> Result<Outcome> {
        let mut job = Job::new(self)?;
        if !self.options.dry_run {
            job.check_destinations()?;
        }
        let policy = job.policy()?;
        let mut found = job.find_to_archive(paths)?;
        job.draw_if_asked(&found.modules);

        // All the lists are there after a run, even those of parts that had nothing to do.
        job.outcome.rebased = Some(Vec::new());
        job.outcome.archived = Some(Vec::new());
        job.outcome.skipped = Some(Vec::new());
        if (self.settings.rebase == Some(true) || self.options.base.is_some())
            && let Err(error) =
                refuse_packages(paths).and_then(|()| job.rebase(&mut found.modules, OtherModules::PassOver))
        {
            job.fail(error);
        }
        if !self.options.dry_run {
            job.archive(&mut found.modules);
        }
        job.check(&found, &policy);
        // A build hook runs this on each module, also on one that is someone else's.
        let empty_check = if self.options.require_archived { EmptyCheck::Fails } else { EmptyCheck::Passes };
        job.count_judged(&found.modules, empty_check);
        Ok(job.outcome)
    }

    /// Judges link settings and base collisions. It writes nothing.
    pub fn check(&self, paths: &[impl AsRef<Path>]) -> Result<Outcome> {
        let mut job = Job::new(self)?;
        let policy = job.policy()?;
        // The default base file is often absent, but one that was asked for is probably misspelt.
        if self.settings.base_file.is_some() {
            job.warn_if_no_base_file();
        }
        let found = job.find(paths, Depth::Facts)?;
        job.check(&found, &policy);
        let is_gate = self.options.require_archived || policy.strict || policy.profile != Profile::None;
        job.count_judged(&found.modules, if is_gate { EmptyCheck::Fails } else { EmptyCheck::Passes });
        job.propose_third_party(&found.modules, paths);
        job.draw_if_asked(&found.modules);
        Ok(job.outcome)
    }

    /// Moves DLLs to their planned bases, in place, and keeps the base file up to date.
    pub fn rebase(&self, paths: &[impl AsRef<Path>]) -> Result<Outcome> {
        let mut job = Job::new(self)?;
        refuse_packages(paths)?;
        let mut found = job.find(paths, Depth::Binaries)?;
        job.rebase(&mut found.modules, OtherModules::Refuse)?;
        Ok(job.outcome)
    }

    /// Puts one symbol database for each build into the store.
    pub fn archive(&self, paths: &[impl AsRef<Path>]) -> Result<Outcome> {
        let mut job = Job::new(self)?;
        job.check_destinations()?;
        let mut found = job.find_to_archive(paths)?;
        job.archive(&mut found.modules);
        Ok(job.outcome)
    }

    /// Plans bases, and moves nothing. Unreadable inputs are told only as events.
    pub(crate) fn address_space(&self, paths: &[PathBuf], mode: Mode) -> Result<AddressSpace> {
        let mut job = Job::new(self)?;
        let found = job.find(paths, Depth::Binaries)?;
        job.draw(&found.modules, mode)
    }

    /// Only finds the modules. Unreadable inputs are told as events.
    pub(crate) fn find(&self, paths: &[PathBuf], depth: Depth) -> Result<Found> {
        Job::new(self)?.find(paths, depth)
    }
}

/// A package is only ever read, so no DLL in it can be moved.
fn refuse_packages(paths: &[impl AsRef<Path>]) -> Result<()> {
    match paths.iter().find(|path| module::opens_packages(path.as_ref())) {
        Some(package) => Err(Error::in_file(package.as_ref(), CannotRebasePackage)),
        None => Ok(()),
    }
}
