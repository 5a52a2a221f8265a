//! Writes stored builds as the files that were kept of them, or as Breakpad files for minidump-stackwalk.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{ArchiveError, BreakpadFile, export_originals};
use crate::files;
use crate::model::error::{Error, Result};
use crate::store::{Build, Store};

#[derive(Clone, Copy)]
pub(crate) enum ExportAs {
    Breakpad,
    Originals,
}

pub(crate) struct Exported {
    pub folder: PathBuf,
    /// How many builds gave a file.
    pub builds: usize,
    pub files: Vec<ExportedFile>,
    pub not_exported: Vec<NotExported>,
}

#[derive(Serialize)]
pub(crate) struct ExportedFile {
    module: String,
    file: String,
}

pub(crate) enum NotExported {
    /// Breakpad finds symbols by a debug id.
    NoDebugId {
        module: String,
    },
    NoOriginals {
        module: String,
    },
    Failed(Error),
}

/// A failure with one build does not stop the others. `tick` is called as each is done.
pub(crate) fn export(store: &Store, builds: &[Build], kind: ExportAs, folder: &Path, tick: impl Fn()) -> Exported {
    let mut exported = Exported { folder: folder.to_owned(), builds: 0, files: Vec::new(), not_exported: Vec::new() };
    for build in builds {
        let module = || build.meta.identity.name.clone();
        let results = match kind {
            ExportAs::Breakpad => export_breakpad(store, build, folder).transpose().into_iter().collect(),
            ExportAs::Originals => {
                export_originals::export(store, build, folder).unwrap_or_else(|error| vec![Err(error)])
            }
        };
        if results.is_empty() {
            exported.not_exported.push(match kind {
                ExportAs::Breakpad => NotExported::NoDebugId { module: module() },
                ExportAs::Originals => NotExported::NoOriginals { module: module() },
            });
        }
        exported.builds += usize::from(results.iter().any(Result::is_ok));
        for result in results {
            match result {
                Ok(path) => exported.files.push(ExportedFile { module: module(), file: path.display().to_string() }),
                Err(error) => exported.not_exported.push(NotExported::Failed(error)),
            }
        }
        tick();
    }
    exported
}

/// Returns the file's path, or `None` for a build with no debug id.
fn export_breakpad(store: &Store, build: &Build, folder: &Path) -> Result<Option<PathBuf>> {
    let Some(file) = BreakpadFile::of(build) else { return Ok(None) };
    if !files::is_plain_name(file.debug_name) || !files::is_plain_name(&file.id) {
        return Err(ArchiveError::UnexportableName { name: file.debug_name.to_owned() }.into());
    }
    let text = file.text(store)?;
    let path = folder.join(file.path().iter().collect::<PathBuf>());
    files::replace(&path, text.as_bytes()).map_err(|error| files::unwritable(&path, error))?;
    Ok(Some(path))
}
