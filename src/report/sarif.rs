//! Findings as SARIF 2.1.0.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::worth_telling;
use crate::check::{Finding, RULES, Status};

fn uri(file: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let path = if cfg!(windows) { file.replace('\\', "/") } else { file.to_owned() };
    let encoded = utf8_percent_encode(&path, RESERVED).to_string();
    match path.as_bytes() {
        _ if !Path::new(file).is_absolute() => encoded,
        [_, b':', ..] => format!("file:///{}", encoded.replacen("%3A", ":", 1)),
        [b'/', b'/', ..] => format!("file:{encoded}"),
        _ => format!("file://{encoded}"),
    }
}

fn result(finding: &Finding) -> Value {
    let evidence = finding.evidence.iter().map(|evidence| format!("Evidence: {evidence}"));
    let parts: Vec<String> = [finding.message.clone()]
        .into_iter()
        .chain(evidence)
        .chain(finding.fix.iter().map(|fix| format!("Fix: {fix}")))
        .collect();
    let mut result = json!({
        "ruleId": finding.code,
        "ruleIndex": RULES.iter().position(|rule| rule.code == finding.code),
        // SARIF allows a level only on a failure.
        "kind": if finding.status == Status::Unknown && finding.severity.is_none() { "open" } else { "fail" },
        "level": finding.severity.map_or("none", |severity| severity.word()),
        "message": { "text": parts.join(". ").replace('{', "{{").replace('}', "}}") },
        "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri(&finding.file) } } }],
    });
    if let Some(reason) = &finding.waiver {
        result["suppressions"] = json!([{ "kind": "external", "justification": reason }]);
    }
    result
}

pub(crate) fn sarif(findings: &[Finding]) -> String {
    let rules = RULES.iter().map(|rule| {
        json!({
            "id": rule.code,
            "name": rule.name,
            "shortDescription": { "text": rule.summary() },
            "help": { "text": rule.explanation(), "markdown": rule.explanation() },
            "defaultConfiguration": { "level": rule.severity.word() },
        })
    });
    let told = worth_telling(findings);
    let waived = findings.iter().filter(|finding| finding.status == Status::Waived);
    super::json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "postlink", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>() } },
            "results": told.iter().map(|finding| &**finding).chain(waived).map(result).collect::<Vec<_>>(),
        }],
    }))
}
