//! PL3001: the module's symbols are in the store.

use crate::check::evidence::{ArchiveEvidence, StoredBuild};
use crate::check::verdict::Verdict;
use crate::model::error::shown_path;

pub(super) fn archived(evidence: &ArchiveEvidence<'_>) -> Verdict {
    let archive_it = if evidence.is_read_only {
        "run `postlink archive` on it, with the --store that the server reads".to_owned()
    } else {
        format!("run `postlink archive` on it, with --store {}", evidence.store.display())
    };
    let (database, records) = match evidence.build {
        StoredBuild::Found { database, records, .. } => (shown_path(database), records),
        StoredBuild::Missing => {
            let fix = if evidence.has_symbols {
                archive_it
            } else {
                format!("{archive_it} and its symbols; or list it under `third-party`")
            };
            return Verdict::fail("its symbols are not in the store", "the store has no such build", fix);
        }
        StoredBuild::Unreadable(error) => {
            return Verdict::fail("its symbols cannot be read from the store", error.to_string(), archive_it);
        }
    };
    let of_this_release: Vec<_> = records
        .iter()
        .filter(|record| evidence.release.is_none() || record.release.as_deref() == evidence.release)
        .collect();
    if of_this_release.is_empty() {
        let fix = format!("{archive_it} and --release");
        return Verdict::fail("its symbols are not archived under this release", database, fix);
    }
    if let Some(base) = evidence.base
        && !of_this_release.iter().any(|record| record.base == Some(base))
    {
        return Verdict::fail(format!("it was moved to {base} after it was archived"), database, archive_it);
    }
    Verdict::pass("its symbols are in the store", database)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::check::CheckError;
    use crate::check::evidence::Record;
    use crate::model::address::Va;

    #[test]
    fn cases() {
        let record = |release: &str, base| Record { release: Some(release.to_owned()), base: Some(Va(base)) };
        let found = || StoredBuild::Found {
            database: "a.pldb".into(),
            records: vec![record("1", 0x1000), record("2", 0x2000)],
            databases: Vec::new(),
        };
        for (build, release, base, kind, words) in [
            (found(), None, Some(0x2000), "pass", "a.pldb"),
            (found(), Some("1"), Some(0x1000), "pass", "a.pldb"),
            (found(), Some("1"), None, "pass", "a.pldb"),
            (found(), Some("1"), Some(0x2000), "fail", "moved to 0x2000"),
            (found(), Some("3"), Some(0x1000), "fail", "--store symbols and --release"),
            (StoredBuild::Missing, None, None, "fail", "third-party"),
            (StoredBuild::Unreadable(CheckError::NotALinkLog.into()), None, None, "fail", "cannot be read"),
        ] {
            let store = Path::new("symbols");
            let evidence = ArchiveEvidence {
                store,
                is_read_only: false,
                release,
                base: base.map(Va),
                has_symbols: false,
                build: &build,
            };
            archived(&evidence).assert_is(kind, words);
        }
    }
}
