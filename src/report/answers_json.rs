//! The JSON of `resolve`.

use std::num::NonZeroUsize;

use serde::Serialize;

use super::json;
use crate::resolve::{Answer, CrashSite, Findings, Symbol, UnreadLine};

/// What the command says on standard error, and the server has no other place for.
#[derive(Default, Serialize)]
pub(crate) struct Remarks {
    /// Of single files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of_other_releases: Option<NonZeroUsize>,
}

/// `sites` are there if a folder was resolved.
pub(crate) fn answers(findings: &Findings, sites: Option<&[CrashSite]>, remarks: Remarks) -> String {
    #[derive(Serialize)]
    struct Document<'a> {
        results: &'a [Answer],
        unread: &'a [UnreadLine],
        #[serde(skip_serializing_if = "Option::is_none")]
        sites: Option<&'a [CrashSite]>,
        #[serde(flatten)]
        remarks: Remarks,
    }
    json(&Document { results: &findings.answers, unread: &findings.unread, sites, remarks })
}

/// The fields of each symbol come in alphabetical order.
pub(crate) fn symbols(symbols: &[Symbol]) -> String {
    json(&serde_json::json!({ "symbols": symbols }))
}
