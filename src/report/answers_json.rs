//! The JSON of `resolve`.

use serde::Serialize;

use super::json;
use crate::model::error::Error;
use crate::resolve::{Answer, CrashSite, Findings, Symbol, UnreadLine};

/// `sites` are there if a folder was resolved.
pub(crate) fn answers(findings: &Findings, sites: Option<&[CrashSite]>) -> String {
    answers_and_errors(findings, sites, &[])
}

/// For the server, which has no other place for the errors of single files.
pub(crate) fn answers_and_errors(findings: &Findings, sites: Option<&[CrashSite]>, errors: &[Error]) -> String {
    #[derive(Serialize)]
    struct Document<'a> {
        results: &'a [Answer],
        unread: &'a [UnreadLine],
        #[serde(skip_serializing_if = "Option::is_none")]
        sites: Option<&'a [CrashSite]>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        errors: Vec<String>,
    }
    let errors = errors.iter().map(ToString::to_string).collect();
    json(&Document { results: &findings.answers, unread: &findings.unread, sites, errors })
}

/// The fields of each symbol come in alphabetical order.
pub(crate) fn symbols(symbols: &[Symbol]) -> String {
    json(&serde_json::json!({ "symbols": symbols }))
}
