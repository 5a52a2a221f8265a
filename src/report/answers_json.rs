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
    let mut list = JsonList::default();
    list.more(&findings.answers) + &list.end(&findings.unread, sites, remarks)
}

/// Spells the document of [`answers`] piece by piece.
#[derive(Default)]
pub(crate) struct JsonList {
    has_begun: bool,
}

const LIST_START: &str = "{\n  \"results\": [";

impl JsonList {
    pub fn more(&mut self, answers: &[Answer]) -> String {
        let mut out = String::new();
        for answer in answers {
            out += if self.has_begun { "," } else { LIST_START };
            self.has_begun = true;
            for line in json(answer).lines() {
                out.extend(["\n    ", line]);
            }
        }
        out
    }

    pub fn end(self, unread: &[UnreadLine], sites: Option<&[CrashSite]>, remarks: Remarks) -> String {
        #[derive(Serialize)]
        struct OtherFields<'a> {
            unread: &'a [UnreadLine],
            #[serde(skip_serializing_if = "Option::is_none")]
            sites: Option<&'a [CrashSite]>,
            #[serde(flatten)]
            remarks: Remarks,
        }
        let other_fields = json(&OtherFields { unread, sites, remarks });
        [if self.has_begun { "\n  " } else { LIST_START }, "],", other_fields.trim_start_matches('{')].concat()
    }
}

/// The fields of each symbol come in alphabetical order.
pub(crate) fn symbols(symbols: &[Symbol]) -> String {
    json(&serde_json::json!({ "symbols": symbols }))
}
