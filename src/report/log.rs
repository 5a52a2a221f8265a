//! The lines that MSBuild and GitHub Actions pick out of a build's output.

use super::safe::{escape_for_ci, printable, without_commands};
use super::{text, worth_telling};
use crate::bases::Action;
use crate::check::{Finding, Severity};
use crate::pipeline::Outcome;

/// Codes for what is no rule's finding.
const REFUSED: &str = "PL9001";
const NOT_ARCHIVED: &str = "PL9002";

/// One line of the log, in neither tool's form yet.
struct Diagnostic {
    file: String,
    severity: Severity,
    code: &'static str,
    text: String,
}

pub(crate) fn msbuild(step: &Outcome) -> String {
    diagnostics(step).iter().map(msbuild_line).collect::<String>() + &text::summary(step)
}

pub(crate) fn github(step: &Outcome) -> String {
    diagnostics(step).iter().map(github_line).collect::<String>() + &text::summary(step)
}

fn diagnostics(step: &Outcome) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for dll in step.rebased.iter().flatten().filter(|dll| dll.action == Action::Refused) {
        let reason = dll.reason.as_ref().map(ToString::to_string).unwrap_or_default();
        let text = format!("not rebased, because {reason}");
        diagnostics.push(Diagnostic { file: dll.file.clone(), severity: Severity::Error, code: REFUSED, text });
    }
    if let Some(findings) = &step.findings {
        diagnostics.extend(worth_telling(findings).iter().map(|finding| of_finding(finding)));
    } else {
        // After a check, a finding has said why a module has no symbols.
        for module in step.skipped.iter().flatten() {
            diagnostics.push(Diagnostic {
                file: module.file.clone(),
                severity: match (module.lacks_symbols(), module.named) {
                    (true, true) => Severity::Error,
                    (true, false) => Severity::Warning,
                    (false, _) => Severity::Note,
                },
                code: NOT_ARCHIVED,
                text: format!("not archived, because {}", module.reason),
            });
        }
    }
    diagnostics
}

fn of_finding(finding: &Finding) -> Diagnostic {
    let mut text = finding.message.clone();
    if let Some(evidence) = &finding.evidence {
        text += &format!(" ({evidence})");
    }
    if let Some(fix) = &finding.fix {
        text += &format!(". Fix: {fix}");
    }
    let severity = finding.severity.unwrap_or(Severity::Note);
    Diagnostic { file: finding.file.clone(), severity, code: finding.code, text }
}

/// `FILE : error CODE: TEXT`. MSBuild has no form for a note, and shows it as plain output.
fn msbuild_line(Diagnostic { file, severity, code, text }: &Diagnostic) -> String {
    // Only a drive letter's colon may stand before the severity.
    let file: String =
        printable(file).char_indices().map(|(at, c)| if c == ':' && at != 1 { '_' } else { c }).collect();
    if *severity == Severity::Note {
        return escape_for_ci(&format!("{file} : note {code}: {text}")) + "\n";
    }
    // The name is escaped with the colon after it, which would make a name that ends in `error` a severity.
    let file = escape_for_ci(&format!("{file} :"));
    format!("{} : {} {code}: {}\n", file.trim_end_matches(" :"), severity.word(), escape_for_ci(text))
}

/// `::error file=FILE,title=CODE::TEXT`, with the percent escapes of a workflow command.
fn github_line(Diagnostic { file, severity, code, text }: &Diagnostic) -> String {
    let level = if *severity == Severity::Note { "notice" } else { severity.word() };
    let property = without_commands(&printable(file)).replace('%', "%25").replace(':', "%3A").replace(',', "%2C");
    let message = escape_for_ci(&format!("{file}: {text}")).replace('%', "%25");
    format!("::{level} file={property},title={code}::{message}\n")
}
