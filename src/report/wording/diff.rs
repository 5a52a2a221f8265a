//! The words for what a comparison finds. They name no flag, so the server's page can use them too.

use crate::diff::{Aspect, Change, Comparison, Lack, ModuleChange, Side, Unknown, Violation, ViolationKind};
use crate::report::count;

/// `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `+1,024`, `-16` or `0`. It is exact, so that a reader's sums come out.
pub(crate) fn signed(growth: i64) -> String {
    let sign = match growth {
        ..0 => "-",
        0 => "",
        1.. => "+",
    };
    format!("{sign}{}", grouped(growth.unsigned_abs()))
}

/// `12,288 to 16,384 bytes (+4,096, +33.3%)`.
pub(crate) fn resized(old: u64, new: u64) -> String {
    let growth = new as i64 - old as i64;
    if growth == 0 {
        return format!("still {} bytes", grouped(new));
    }
    let share = if old == 0 { String::new() } else { format!(", {:+.1}%", 100.0 * growth as f64 / old as f64) };
    format!("{} to {} bytes ({}{share})", grouped(old), grouped(new), signed(growth))
}

/// By how much its image grew. `None` if a side that has the module does not know its size.
pub(crate) fn image_growth(module: &ModuleChange) -> Option<i64> {
    let old = if module.change == Change::Added { 0 } else { module.old_size? };
    let new = if module.change == Change::Removed { 0 } else { module.new_size? };
    Some(i64::from(new) - i64::from(old))
}

/// The whole comparison in a line, without a name from the user's files.
pub(crate) fn verdict(comparison: &Comparison) -> String {
    let modules = &comparison.modules;
    let those = |change| modules.iter().filter(|module| module.change == change).count();
    let partly = modules.iter().filter(|module| !module.unknown.is_empty()).count();
    let doubt =
        if partly == 0 { String::new() } else { format!("; {} compared only in part", count(partly, "module")) };
    if those(Change::Same) == modules.len() {
        let claim = if partly == 0 { "No change" } else { "No change found" };
        return format!("{claim} in {}{doubt}", count(modules.len(), "module"));
    }
    let kinds = [
        (Change::Changed, "changed"),
        (Change::Removed, "removed"),
        (Change::Added, "added"),
        (Change::Same, "unchanged"),
    ];
    let mut parts = Vec::new();
    for (change, word) in kinds.into_iter().filter(|(change, _)| those(*change) > 0) {
        let number = if parts.is_empty() { count(those(change), "module") } else { those(change).to_string() };
        parts.push(format!("{number} {word}"));
    }
    let mut line = parts.join(", ");
    let lost: usize = modules.iter().flat_map(|module| &module.exports_removed).map(Vec::len).sum();
    if lost > 0 {
        line += &format!("; {} removed", count(lost, "export"));
    }
    match modules.iter().filter(|module| module.change != Change::Same).map(image_growth).sum::<Option<i64>>() {
        Some(growth @ 1..) => line += &format!("; {} bytes larger", grouped(growth.unsigned_abs())),
        Some(growth @ ..0) => line += &format!("; {} bytes smaller", grouped(growth.unsigned_abs())),
        Some(0) | None => {}
    }
    line + &doubt
}

/// It follows the module's name.
pub(crate) fn violation(violation: &Violation) -> &'static str {
    match (violation.kind, violation.unknown) {
        (ViolationKind::Growth, false) => "grew by more than the limit",
        (ViolationKind::RemovedExport, false) => "lost an export",
        (ViolationKind::RemovedModule, false) => "was removed",
        (ViolationKind::NewImport, false) => "has a new import",
        (ViolationKind::Setting, false) => "has a changed setting",
        (ViolationKind::Growth, true) => "cannot be checked for growth",
        (ViolationKind::RemovedExport, true) => "cannot be checked for removed exports",
        (ViolationKind::RemovedModule, true) => "cannot be checked for removal",
        (ViolationKind::NewImport, true) => "cannot be checked for new imports",
        (ViolationKind::Setting, true) => "cannot be checked for changed settings",
    }
}

fn aspect(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Presence => "whether it was shipped",
        Aspect::Size => "sizes",
        Aspect::Exports => "exports",
        Aspect::Imports => "imports",
        Aspect::Settings => "settings",
        Aspect::Functions => "functions",
    }
}

fn lack(why: Lack, side: Side) -> String {
    let side = match side {
        Side::Old => "old",
        Side::New => "new",
    };
    match why {
        Lack::NotRecorded => format!(
            "the {side} build was archived by a postlink that did not record them, such as 0.1; \
             archive it again with its binary"
        ),
        Lack::NoLinkCommand => format!("nothing shows the {side} build's linker options; put its PDB beside it"),
        Lack::NotArchived => format!(
            "the {side} release has modules without symbols, and other people's, only if they are archived as third-party"
        ),
        Lack::Damaged => format!("the {side} binary's table cannot be read"),
        Lack::NoBinary => format!("the {side} build has only symbol files; put its binary beside them"),
        Lack::NoSymbols => format!("the {side} build has no symbols; put its PDB, map or debug file beside it"),
    }
}

/// What was not compared, why, and what would supply it: one sentence for each cause.
pub(crate) fn unknowns(unknown: &[Unknown]) -> Vec<String> {
    let mut sentences = Vec::new();
    for one in unknown {
        let alike = unknown.iter().filter(|other| (other.why, other.side) == (one.why, one.side));
        let aspects: Vec<_> = alike.map(|other| aspect(other.what)).collect();
        let sentence = format!("{} ({})", aspects.join(", "), lack(one.why, one.side));
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences
}
