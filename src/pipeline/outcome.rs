//! What a run of the pipeline gives back, and what it tells on the way.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Audit;
use crate::archive::{Archived, Skipped};
use crate::bases::{Action, Area, Rebased};
use crate::check::{Finding, Severity};
use crate::model::error::{Cause, Error, ErrorKind, Result};
use crate::vendors::Proposal;

/// The results of a [`Pipeline`](crate::Pipeline). It serializes as the commands' JSON.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    // A part that was not run is `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rebased: Option<Vec<Rebased>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) archived: Option<Vec<Archived>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) skipped: Option<Vec<Skipped>>,
    /// How many modules a rule applied to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) judged: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proposed_third_party: Option<Proposal>,
    /// How many modules the settings list under `third-party`.
    #[serde(skip)]
    pub(crate) third_party_modules: usize,
    /// Whether those were archived, and not passed over.
    #[serde(skip)]
    pub(crate) archives_third_party: bool,
    /// A check that guards a release judged nothing.
    #[serde(skip)]
    pub(crate) is_empty_gate: bool,
    /// Only for a page.
    #[serde(skip)]
    pub(crate) audit: Option<Audit>,
    #[serde(skip)]
    pub(crate) errors: Vec<Error>,
    #[serde(skip)]
    pub(crate) dry_run: bool,
    /// Only if it was asked for.
    #[serde(skip)]
    pub(crate) address_space: Option<Result<AddressSpace>>,
}

#[derive(Debug)]
pub(crate) struct AddressSpace {
    pub areas: Vec<Area>,
    pub base_file: PathBuf,
    /// Whether the plan differs from the base file as it was found.
    pub plan_changed: bool,
    /// Whether the DLLs are at their planned bases by now.
    pub is_rebased: bool,
}

impl Outcome {
    /// What each rule says about each module, passes included.
    pub fn findings(&self) -> &[Finding] {
        self.findings.as_deref().unwrap_or_default()
    }

    /// What was done with each of the project's DLLs.
    pub fn rebased(&self) -> &[Rebased] {
        self.rebased.as_deref().unwrap_or_default()
    }

    /// The modules whose symbols are now in the store.
    pub fn archived(&self) -> &[Archived] {
        self.archived.as_deref().unwrap_or_default()
    }

    /// The modules that had nothing to archive.
    pub fn skipped(&self) -> &[Skipped] {
        self.skipped.as_deref().unwrap_or_default()
    }

    /// The files that could not be read or written. The others were still processed.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// Whether the command would exit with 0: no error, no error-level finding, no refused rebase
    /// and, when only archiving, no named module without symbols.
    pub fn is_success(&self) -> bool {
        self.errors.is_empty() && !self.has_failures()
    }

    /// Whether the job was done and its answer is no.
    pub(crate) fn has_failures(&self) -> bool {
        let has_refusal = self.rebased().iter().any(|dll| dll.action == Action::Refused);
        let has_error_finding = self.findings().iter().any(|finding| finding.severity == Some(Severity::Error));
        let archived_own = self.archived().iter().any(|module| !module.third_party);
        // After a check, the findings judge what lacks symbols.
        let is_missed = |module: &Skipped| module.lacks_symbols() && (module.named || !archived_own);
        let lacks_symbols = self.findings.is_none() && self.skipped().iter().any(is_missed);
        has_refusal || has_error_finding || lacks_symbols || self.is_empty_gate
    }

    /// Adds the results of another whole run.
    pub(crate) fn append(&mut self, other: Self) {
        // Each run numbers its clusters of overlaps from 0.
        let first_free = self.findings().iter().filter_map(|finding| finding.cluster).max().map_or(0, |last| last + 1);
        let findings = self.findings.get_or_insert_default();
        for mut finding in other.findings.unwrap_or_default() {
            finding.cluster = finding.cluster.map(|cluster| first_free + cluster);
            findings.push(finding);
        }
        self.rebased.get_or_insert_default().extend(other.rebased.unwrap_or_default());
        self.archived.get_or_insert_default().extend(other.archived.unwrap_or_default());
        self.skipped.get_or_insert_default().extend(other.skipped.unwrap_or_default());
        *self.judged.get_or_insert_default() += other.judged.unwrap_or_default();
        self.third_party_modules += other.third_party_modules;
        self.archives_third_party |= other.archives_third_party;
        self.is_empty_gate |= other.is_empty_gate;
        self.errors.extend(other.errors);
        self.dry_run = other.dry_run;
    }
}

/// What a [`Pipeline`](crate::Pipeline) tells while it works.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Archiving has begun, or has finished one more module. This may come from any thread.
    Progress {
        /// How many modules are finished.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// Something worth knowing, such as a file that was passed over.
    Note(&'a dyn Display),
    /// Something that is probably a mistake, such as a waiver that matches nothing.
    Warning(&'a dyn Display),
    /// A file could not be read or written. It will also be in [`Outcome::errors`].
    Error(&'a Error),
}

/// The pipeline's own notes and warnings.
pub(crate) enum Notice<'a> {
    NoBaseFile(&'a Path),
    ReleaseInDefaultStore { label: &'a str, store: &'a Path },
    NewStore(&'a Path),
    WaitingForLock(&'a Path),
    NothingJudged { modules: usize, third_party: usize, fails: bool },
}

/// A rebase was asked of a package.
#[derive(Debug)]
pub(crate) struct CannotRebasePackage;

impl Cause for CannotRebasePackage {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}

/// Why readable paths gave no module.
#[derive(Debug)]
pub(crate) enum NoModule {
    OnlyListings,
    NothingChosen,
}

impl Cause for NoModule {
    fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}
