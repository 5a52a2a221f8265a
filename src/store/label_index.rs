//! What the index says about labels. It is the only witness of a label whose record is lost.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{LabelPattern, Store, layout};
use crate::files;
use crate::model::error::Result;
use crate::model::identity::Identity;

/// The entries of every release's index, by the build folder that they lead to.
pub(crate) struct LabelIndex(FxHashMap<PathBuf, Vec<PathBuf>>);

impl LabelIndex {
    pub fn entries_for(&self, build_folder: &Path) -> &[PathBuf] {
        self.0.get(build_folder).map_or(&[], Vec::as_slice)
    }
}

/// An entry's label as the index spells it: in lower case, and with a hash if it has unusual characters.
pub(super) fn indexed_label(entry: &Path) -> String {
    let index = files::name_of(files::folder_of(entry));
    index.strip_prefix(layout::RELEASE_PREFIX).unwrap_or(&index).to_owned()
}

impl Store {
    pub(crate) fn is_in_label_index(&self, identity: &Identity, index: &LabelIndex) -> bool {
        !index.entries_for(&layout::build_folder(&self.root, identity)).is_empty()
    }

    /// Fails if an index cannot be listed, since it may hold a label.
    pub(crate) fn label_index(&self) -> Result<LabelIndex> {
        let mut entries = Vec::new();
        for index in self.entries(&self.root.join(layout::INDEX))? {
            if files::name_of(&index).starts_with(layout::RELEASE_PREFIX) {
                entries.extend(self.entries(&index)?);
            }
        }
        Ok(LabelIndex(self.by_build_folder(entries)))
    }

    /// Groups index entries by the build folder that they lead to. Those that lead to none are left out.
    pub(super) fn by_build_folder(
        &self,
        entries: impl IntoIterator<Item = PathBuf>,
    ) -> FxHashMap<PathBuf, Vec<PathBuf>> {
        let mut by_folder: FxHashMap<PathBuf, Vec<PathBuf>> = FxHashMap::default();
        for entry in entries {
            if let Some(folder) = layout::follow(&self.root, &entry) {
                by_folder.entry(folder).or_default().push(entry);
            }
        }
        by_folder
    }

    pub(super) fn is_entry_of(&self, entry: &Path, label: &str) -> bool {
        files::folder_of(entry) == layout::release_index(&self.root, label)
    }

    /// Whether the user means this entry, by its label or by the index's spelling of it.
    pub(super) fn is_entry_named(&self, entry: &Path, pattern: &LabelPattern) -> bool {
        self.is_entry_of(entry, pattern.as_str())
            || LabelPattern::from(pattern.as_str().to_lowercase()).matches(&indexed_label(entry))
    }
}
