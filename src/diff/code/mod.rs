//! Where the change in a module's code comes from.
//!
//! Each byte of code belongs to one function, or to none. So each of `functions`, `files` and `folders`
//! adds up, with `unattributed`, to the change in `code`.

mod functions;
mod matching;
mod paths;
mod spelling;
mod sums;
#[cfg(test)]
mod tests;

use serde::{Serialize, Serializer};

use crate::model::error::Result;
use crate::symdb::Database;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Sizes {
    pub old_size: u64,
    pub new_size: u64,
}

impl Sizes {
    pub fn growth(self) -> i64 {
        self.new_size as i64 - self.old_size as i64
    }
}

/// The lists have only what changed in size, the largest change first.
#[derive(Debug, Default, Serialize)]
pub(crate) struct CodeChange {
    /// Of the executable sections.
    pub code: Sizes,
    /// Padding, and code that the symbols do not name.
    pub unattributed: Sizes,
    pub functions: Vec<FunctionChange>,
    pub files: Vec<PathChange>,
    /// Each has the files that lie directly in it.
    pub folders: Vec<PathChange>,
    pub templates: Vec<TemplateChange>,
}

#[derive(Debug, Serialize)]
pub(crate) struct FunctionChange {
    pub function: String,
    /// Spelt as in `files`.
    pub file: Option<String>,
    /// `None` where the side has no such function, and 0 where it is folded into another.
    pub old_size: Option<u32>,
    pub new_size: Option<u32>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PathChange {
    /// `None` for the functions whose source file is not known.
    pub path: Option<String>,
    #[serde(flatten)]
    pub sizes: Sizes,
}

/// A template or generic function, with all its instances.
#[derive(Debug, Serialize)]
pub(crate) struct TemplateChange {
    pub template: String,
    pub old_instances: usize,
    pub new_instances: usize,
    #[serde(flatten)]
    pub sizes: Sizes,
}

pub(super) fn fields_or_nulls<S: Serializer>(code: &Option<CodeChange>, serializer: S) -> Result<S::Ok, S::Error> {
    const FIELDS: [&str; 6] = ["code", "unattributed", "functions", "files", "folders", "templates"];
    match code {
        Some(code) => code.serialize(serializer),
        None => serializer.collect_map(FIELDS.map(|field| (field, ()))),
    }
}

pub(crate) fn compare(old: &Database, new: &Database) -> Result<CodeChange> {
    let (old, new) = rayon::join(|| functions::read(old), || functions::read(new));
    let (mut old, mut new) = (old?, new?);
    let files = paths::unite(&old.paths, &new.paths);
    old.renumber_files(&files.of_old);
    new.renumber_files(&files.of_new);
    let pairs = matching::pair(&old, &new);
    let change = sums::add_up(&pairs, Sizes { old_size: old.size, new_size: new.size }, &files.paths);
    drop(pairs);
    // Freeing all the names takes a tenth of the time, and nobody needs to wait for it.
    rayon::spawn(move || drop((old, new)));
    Ok(change)
}
