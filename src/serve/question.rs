//! Resolves what a request sent, for the API and the page alike. No answer has a path of the server's.

use std::time::Instant;

use super::failure::Failure;
use super::parameters::Parameters;
use super::upload::Uploads;
use super::{Service, limits};
use crate::model::error::{Error, ErrorKind};
use crate::resolve::{
    self, Answer, Bounds, Budget, CrashSite, Findings, Overrun, PassedOver, Reason, ReasonKind, Request, ResolveError,
    ResolveOptions, Symbol,
};

pub(super) struct Answered {
    pub findings: Findings,
    /// There are some if several files or a zip came.
    pub sites: Option<Vec<CrashSite>>,
    /// Of the files that could not be read, where others could.
    pub errors: Vec<Error>,
    pub passed_over: Option<PassedOver>,
    /// How many reports were left out because they are not from the release that was named.
    pub of_other_releases: usize,
}

impl Service {
    /// It blocks.
    pub(super) fn answer(&self, uploads: Uploads, parameters: &Parameters) -> Result<Answered, Failure> {
        let request = self.request(&parameters.options);
        let (found, is_several) = request.answer_named(uploads.into_reports()?);
        self.refuse_overrun(&request)?;
        let mut findings = found.findings;
        if findings.answers.is_empty() {
            let error = found.errors.into_iter().next();
            return Err(Failure::BadReport(error.unwrap_or_else(|| ResolveError::NoAddressFound.into())));
        }
        if findings.answers.iter().any(may_lack_the_store) {
            self.check_store()?;
        }
        let of_other_releases = if is_several { findings.drop_other_releases() } else { 0 };
        if let (true, Some(label)) = (findings.answers.is_empty(), &parameters.options.release) {
            return Err(no_report_from(label));
        }
        if let Some(label) = &parameters.new_in {
            if !findings.has_report_of(label) {
                return Err(no_report_from(label));
            }
            findings.keep_new_in(label);
        }
        findings.hide_local_paths();
        let sites = (is_several || parameters.new_in.is_some()).then(|| resolve::group(&findings.answers));
        Ok(Answered { findings, sites, errors: found.errors, passed_over: found.passed_over, of_other_releases })
    }

    /// The functions whose names fit `pattern`. It blocks.
    pub(super) fn find_symbols(&self, pattern: &str, options: &ResolveOptions) -> Result<Vec<Symbol>, Failure> {
        let request = self.request(options);
        let found = request.find_symbols(pattern);
        self.refuse_overrun(&request)?;
        self.check_store()?;
        let mut symbols = found.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::NotFound(error.without_folder().to_string()),
            ErrorKind::Invalid => Failure::BadRequest(error.without_folder().to_string()),
            _ => error.into(),
        })?;
        for symbol in &mut symbols {
            symbol.build.hide_local_path();
        }
        Ok(symbols)
    }

    fn refuse_overrun(&self, request: &Request) -> Result<(), Failure> {
        match request.overrun() {
            Some(Overrun::Entries) => Err(Failure::AnswerTooLarge),
            Some(Overrun::Time) => Err(self.took_too_long()),
            None => Ok(()),
        }
    }

    fn request(&self, options: &ResolveOptions) -> Request {
        let deadline = Instant::now() + self.limits.time;
        let bounds = Bounds { text_bytes: limits::TEXT_BYTES as u64, entries: limits::ANSWER_ENTRIES, deadline };
        self.resolver.request(options.clone()).within(Budget::new(bounds))
    }
}

/// An empty answer would read as "no crashes".
fn no_report_from(label: &str) -> Failure {
    Failure::BadRequest(format!("none of these reports is from release {label}"))
}

/// Whether a store that cannot be read would give this answer.
fn may_lack_the_store(answer: &Answer) -> bool {
    let kind = answer.reason().map(Reason::kind);
    matches!(kind, Some(ReasonKind::NotArchived | ReasonKind::Unreadable | ReasonKind::OutsideModule))
}
