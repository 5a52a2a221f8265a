//! The open findings of an earlier check, which a later check waives.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::finding::Judgement;
use super::{CheckError, Finding, Severity, Status};
use crate::files;
use crate::model::error::{InFile, Result};
use crate::model::identity::{Machine, file_name};

/// The reason of a finding that the baseline waives. It is part of the baseline's format: a check
/// that used a baseline prints the next one.
pub(super) const IN_BASELINE: &str = "it is in the baseline";

#[derive(Default)]
pub(crate) struct Baseline(FxHashMap<Key, Known>);

/// What makes a finding the same in two checks. The module's folder may differ.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    code: String,
    /// In lower case.
    file_name: String,
    machine: Option<Machine>,
}

/// The worst that the baseline holds for one rule and module.
#[derive(Default)]
struct Known {
    unknown: bool,
    /// The severity that the rule gave a failure.
    judged: Option<Severity>,
    /// The severity after the settings, which is all that version 0.2 recorded.
    reported: Option<Severity>,
}

#[derive(Deserialize)]
struct Output {
    findings: Vec<Old>,
}

/// A finding of the earlier check.
#[derive(Deserialize)]
struct Old {
    code: String,
    file: String,
    machine: Option<Machine>,
    status: Status,
    severity: Option<Severity>,
    judged_as: Option<Judgement>,
    waiver: Option<String>,
}

impl Baseline {
    /// Reads the JSON that `check` or `run` printed.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, encoding_rs::UTF_8).map_err(CheckError::BaselineUnreadable)?;
        Self::parse(&text.replace(crate::formats::NO_BREAK_SPACES, " ")).in_file(path)
    }

    pub(super) fn parse(json: &str) -> Result<Self, CheckError> {
        let output: Output = serde_json::from_str(json).map_err(CheckError::NotABaseline)?;
        let mut known: FxHashMap<Key, Known> = FxHashMap::default();
        for old in output.findings {
            if old.status.is_open() || old.waiver.as_deref() == Some(IN_BASELINE) {
                let file_name = file_name(&old.file).to_lowercase();
                known.entry(Key { code: old.code.clone(), file_name, machine: old.machine }).or_default().add(&old);
            }
        }
        Ok(Self(known))
    }

    /// Whether the finding is known, and has not become graver. `--strict` must not have raised it yet.
    pub(super) fn covers(&self, finding: &Finding, module: &Path) -> bool {
        let Some(judgement) = finding.judged_as else { return false };
        let file_name = files::name_of(module).to_lowercase();
        let key = Key { code: finding.code.to_owned(), file_name, machine: finding.machine };
        let Some(known) = self.0.get(&key) else { return false };
        match judgement {
            Judgement::Unknown => known.unknown,
            Judgement::Fail(severity) => {
                Some(severity) <= known.judged.max(known.reported) || finding.severity <= known.reported
            }
        }
    }
}

impl Known {
    fn add(&mut self, old: &Old) {
        match (old.judged_as, old.status) {
            (Some(Judgement::Fail(severity)), _) => self.judged = self.judged.max(Some(severity)),
            (Some(Judgement::Unknown), _) | (None, Status::Unknown) => self.unknown = true,
            (None, Status::Fail) => self.reported = self.reported.max(old.severity.or(Some(Severity::Error))),
            // Version 0.2 did not say what a finding had been before its baseline waived it.
            (None, _) => {
                self.unknown = true;
                self.reported = Some(Severity::Error);
            }
        }
    }
}
