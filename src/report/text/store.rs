//! The results of the `store` commands.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use anstyle::Style;

use super::{Page, STRONG};
use crate::archive::{Exported, PrunedFiles};
use crate::report::safe::escape_for_ci;
use crate::report::{count, size};
use crate::store::{Compacted, Copied, KeepReason, Kept, Pruned, Relabelled, Summary, Verified};

const HEADINGS: [&str; 8] =
    ["module", "machine", "build", "version", "releases", "archived (UTC)", "size", "made from"];

/// How much of a debug id is shown for a build that has no timestamp.
const ID_DIGITS: usize = 10;

pub(crate) fn builds(builds: &[Summary]) -> String {
    table_and_total(builds, "Listed")
}

impl Display for Pruned {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verb = if self.dry_run { "With --yes, this would remove" } else { "Removed" };
        f.write_str(&table_and_total(&self.builds, verb))?;
        f.write_str(&kept_by_reason(&self.kept, ""))
    }
}

impl Display for Compacted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let with_sizes = |mut row: [String; HEADINGS.len()], before: String, after: String| {
            let [.., second_last, last] = &mut row;
            (*second_last, *last) = (before, after);
            row
        };
        let mut rows =
            vec![(STRONG, with_sizes(HEADINGS.map(str::to_owned), "size".to_owned(), "as a delta".to_owned()))];
        for done in &self.builds {
            rows.push((Style::new(), with_sizes(row(&done.build), size(done.bytes_before), size(done.build.bytes))));
        }
        let mut page = Page::default();
        if !self.builds.is_empty() {
            page.table(&rows);
        }
        page.gap();
        let verb = if self.dry_run { "With --yes, this would compact" } else { "Compacted" };
        let before = size(self.builds.iter().map(|done| done.bytes_before).sum());
        let after = size(self.builds.iter().map(|done| done.build.bytes).sum());
        page.line(format!("{verb} {}: from {before} to {after}.", count(self.builds.len(), "build")));
        if self.already_compacted > 0 {
            page.line(format!("Found {} compacted already.", count(self.already_compacted, "build")));
        }
        write!(f, "{}{}", page.0, kept_by_reason(&self.kept, " complete"))
    }
}

/// A line for each reason. `how` follows the number of builds.
fn kept_by_reason(all: &[Kept], how: &str) -> String {
    let mut page = Page::default();
    for reason in all.iter().map(|kept| kept.reason).collect::<BTreeSet<_>>() {
        let kept: Vec<&Kept> = all.iter().filter(|kept| kept.reason == reason).collect();
        let labels = if reason == KeepReason::Labelled { labels_of(&kept) } else { String::new() };
        page.line(format!("Kept {}{how}: {reason}{labels}.", count(kept.len(), "build")));
    }
    page.0
}

/// The first few, in brackets.
fn labels_of(kept: &[&Kept]) -> String {
    const SHOWN: usize = 5;
    let labels: BTreeSet<&str> = kept.iter().flat_map(|kept| &kept.protecting_labels).map(String::as_str).collect();
    let shown: Vec<&str> = labels.iter().copied().take(SHOWN).collect();
    match labels.len() - shown.len() {
        0 => format!(" ({})", shown.join(", ")),
        more => format!(" ({} and {more} more)", shown.join(", ")),
    }
}

impl Display for Relabelled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&table_and_total(&self.builds, "Changed the labels of"))
    }
}

impl Display for PrunedFiles {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verb = if self.dry_run { "With --yes, this would remove" } else { "Removed" };
        if !self.originals.is_empty() {
            writeln!(f, "{verb} {}: {}.", count(self.originals.len(), "kept file"), size(self.originals_bytes))?;
        }
        if !self.published.is_empty() {
            writeln!(f, "{verb} {} from the symstore.", count(self.published.len(), "file"))?;
        }
        Ok(())
    }
}

/// What `store prune --originals` did to these builds.
pub(crate) fn pruned_originals(builds: &[Summary], files: &PrunedFiles) -> String {
    let mut rows = vec![(STRONG, HEADINGS.map(str::to_owned))];
    rows.extend(builds.iter().map(|build| (Style::new(), row(build))));
    let mut page = Page::default();
    if !builds.is_empty() {
        page.table(&rows);
    }
    page.gap();
    let verb = if files.dry_run { "With --yes, this would remove" } else { "Removed" };
    let (kept, bytes) = (count(files.originals.len(), "kept file"), size(files.originals_bytes));
    page.line(format!("{verb} {kept}: {bytes}. The databases stay."));
    page.0
}

impl Display for Copied {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Copied {}", count(self.builds.len(), "build"))?;
        match self.already_there {
            0 => writeln!(f, "."),
            1 => writeln!(f, "; 1 was there already."),
            more => writeln!(f, "; {more} were there already."),
        }
    }
}

impl Display for Verified {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for error in &self.damage {
            writeln!(f, "{}", escape_for_ci(&error.to_string()))?;
        }
        let verdict =
            if self.damage.is_empty() { "no damage".to_owned() } else { count(self.damage.len(), "damaged file") };
        writeln!(f, "Verified {}: {verdict}.", count(self.databases, "database"))
    }
}

impl Display for Exported {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let line = format!("Exported {} to {}.", count(self.builds, "build"), self.folder.display());
        writeln!(f, "{}", escape_for_ci(&line))
    }
}

/// `verb` starts the last line.
fn table_and_total(builds: &[Summary], verb: &str) -> String {
    let mut rows = vec![(STRONG, HEADINGS.map(str::to_owned))];
    let mut bytes: u64 = 0;
    let mut original_bytes: u64 = 0;
    for build in builds {
        rows.push((Style::new(), row(build)));
        bytes = bytes.saturating_add(build.bytes);
        original_bytes = original_bytes.saturating_add(build.original_bytes);
    }
    let mut page = Page::default();
    if !builds.is_empty() {
        page.table(&rows);
    }
    page.gap();
    let builds = count(builds.len(), "build");
    page.line(format!("{verb} {builds}: {}, made from {} of symbol files.", size(bytes), size(original_bytes)));
    page.0
}

fn row(build: &Summary) -> [String; HEADINGS.len()] {
    let timestamp_or_id = match (&build.timestamp, &build.debug_id) {
        (Some(timestamp), _) => timestamp.clone(),
        (None, Some(id)) => id.as_str().chars().take(ID_DIGITS).collect(),
        (None, None) => String::new(),
    };
    [
        if build.third_party { format!("{} (third party)", build.module) } else { build.module.clone() },
        build.machine.map(|machine| machine.to_string()).unwrap_or_default(),
        timestamp_or_id,
        build.version.clone().unwrap_or_default(),
        build.releases.join(", "),
        build.archived.map(|time| time.strftime("%Y-%m-%d %H:%M").to_string()).unwrap_or_default(),
        size(build.bytes),
        size(build.original_bytes),
    ]
}
