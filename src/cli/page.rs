//! The file that `--html` names.

use std::path::{Path, PathBuf};

use crate::model::error::{Error, Result};
use crate::pipeline::{AddressSpace, Outcome};
use crate::resolve::{self, Findings};
use crate::{files, report};

/// With its name forgotten, `--html *.dll` would take the first DLL for the page.
pub(super) fn path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if path.exists() && !files::has_extension(&path, "html") && !files::has_extension(&path, "htm") {
        return Err("this exists and is no .html file, so it is not overwritten; name the page");
    }
    Ok(path)
}

pub(super) fn write(path: &Path, outcome: &Outcome, address_space: &AddressSpace) -> Result<()> {
    let page = report::html::page(outcome, &address_space.areas, address_space.is_rebased, jiff::Timestamp::now())?;
    save(path, &page)
}

pub(super) fn write_crashes(path: &Path, findings: &Findings, errors: &[Error]) -> Result<()> {
    let sites = resolve::group(&findings.answers);
    save(path, &report::html::crash_page(findings, &sites, errors, jiff::Timestamp::now())?)
}

pub(super) fn save(path: &Path, page: &str) -> Result<()> {
    files::replace(path, page.as_bytes()).map_err(|error| files::unwritable(path, error))
}
