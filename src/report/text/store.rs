//! The builds in a store.

use anstyle::Style;

use super::{Page, STRONG};
use crate::report::{count, size};
use crate::store::Summary;

/// `verb` starts the last line.
pub(crate) fn builds(builds: &[Summary], verb: &str) -> String {
    let row = |build: &Summary| {
        let id = || build.debug_id.as_ref().map(|id| id.as_str().chars().take(10).collect());
        [
            build.module.clone(),
            build.machine.map(|machine| machine.to_string()).unwrap_or_default(),
            build.timestamp.clone().or_else(id).unwrap_or_default(),
            build.version.clone().unwrap_or_default(),
            build.releases.join(", "),
            build.archived.map(|time| time.strftime("%Y-%m-%d %H:%M").to_string()).unwrap_or_default(),
            size(build.bytes),
            size(build.original_bytes),
        ]
    };
    let heading =
        ["module", "machine", "build", "version", "releases", "archived (UTC)", "size", "originals"].map(str::to_owned);
    let mut page = Page::default();
    if !builds.is_empty() {
        page.table(
            &[(STRONG, heading)]
                .into_iter()
                .chain(builds.iter().map(|build| (Style::new(), row(build))))
                .collect::<Vec<_>>(),
        );
    }
    page.gap();
    let total = |bytes: fn(&Summary) -> u64| size(builds.iter().map(bytes).fold(0, u64::saturating_add));
    page.line(format!(
        "{verb} {}: {}, from {} of originals.",
        count(builds.len(), "build"),
        total(|build| build.bytes),
        total(|build| build.original_bytes)
    ));
    page.0
}
