//! Keyframes: finding the one that a delta needs, pinning it, and telling which are needed.
//!
//! A pin is a note in the keyframe's folder. The first release cannot read it, and so prunes nothing
//! there. A writer stores the pin and the keyframe before the delta, and checks them with its other
//! files. Whoever removes a pin looks again at all of the module's folders, for a delta that needs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::add::UnannouncedCopy;
use super::folder::BuildFolder;
use super::{Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::identity::Identity;
use crate::symdb::{Database, Meta};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pin {
    /// The file name of the database, in the same folder.
    pub keyframe: String,
    /// Gives the pin another name, when its own is announced.
    pub salt: u32,
}

impl Pin {
    /// The database that the pin at `path` is for.
    pub fn target(&self, path: &Path) -> PathBuf {
        files::folder_of(path).join(&self.keyframe)
    }
}

/// Where the keyframe of the database at `path` lies. `None` for a complete one.
pub(super) fn keyframe_of(path: &Path, meta: &Meta) -> Option<PathBuf> {
    layout::keyframe_path(path, meta.keyframe.as_deref()?)
}

impl Store {
    /// Opens the keyframe at `path`, or else a copy of it that has another salt.
    pub(super) fn open_keyframe(&self, path: &Path) -> Result<Database> {
        let refuse_delta = |_: &str| Err(Error::in_file(path, StoreError::KeyframeIsDelta));
        let open = |path: &Path| self.open_with(path, refuse_delta);
        open(path).or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                self.salted_copy_of(path, open).ok_or_else(|| Error::in_file(path, StoreError::DatabaseMissing))
            }
            ErrorKind::Damaged => self.salted_copy_of(path, open).ok_or(error),
            _ => Err(error),
        })
    }

    /// Stores the keyframe of a delta that is to lie in `folder`, and its pin, under names that nobody has
    /// announced. Returns their paths, which are none for a complete database.
    pub(super) fn put_keyframe_of(&self, delta: &Database, folder: &Path) -> Result<Vec<PathBuf>> {
        let Some(keyframe) = delta.keyframe() else { return Ok(Vec::new()) };
        let folder = files::folder_of(folder).join(layout::build_key(&keyframe.meta.identity));
        let announced = self.announced(&self.entries(&folder)?)?;
        let copy = UnannouncedCopy::of(keyframe, &folder, &announced)?;
        let path = folder.join(&copy.name);
        let mut pin = Pin { keyframe: copy.name, salt: 0 };
        let pin_path = loop {
            let text = serde_json::to_vec(&pin).map_err(StoreError::CannotEncodeRecord)?;
            let pin_path = folder.join(layout::content_name(&text, layout::RECORD));
            if !announced.has(&pin_path) {
                self.put(&pin_path, &text)?;
                break pin_path;
            }
            pin.salt += 1;
        };
        self.put(&path, &copy.bytes)?;
        Ok(vec![pin_path, path])
    }
}

/// Which databases the deltas of a listing depend on.
#[derive(Default)]
pub(super) struct Keyframes {
    /// The deltas that name each keyframe, by that one's folder.
    named: FxHashMap<PathBuf, BTreeMap<PathBuf, Vec<PathBuf>>>,
    /// The complete databases in those folders.
    identities: FxHashMap<PathBuf, Identity>,
    /// The pins of each database.
    pins: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// A database there could not be read, and may be a delta.
    damaged_modules: FxHashSet<PathBuf>,
}

impl Keyframes {
    pub fn among(root: &Path, contents: &BuildFolder) -> Self {
        let mut keyframes = Self::default();
        for delta in &contents.databases {
            if let Some(keyframe) = keyframe_of(&delta.path, &delta.meta) {
                let in_folder = keyframes.named.entry(files::folder_of(&keyframe).to_owned()).or_default();
                in_folder.entry(keyframe).or_default().push(delta.path.clone());
            }
        }
        for database in &contents.databases {
            if database.meta.keyframe.is_none() && keyframes.named.contains_key(files::folder_of(&database.path)) {
                keyframes.identities.insert(database.path.clone(), database.meta.identity.clone());
            }
        }
        for (path, pin) in &contents.pins {
            keyframes.pins.entry(pin.target(path)).or_default().push(path.clone());
        }
        let builds = root.join(layout::BUILDS);
        for path in contents.damage.iter().filter_map(Error::path) {
            if !files::has_extension(path, layout::RECORD) {
                let module_folder = path.ancestors().find(|folder| folder.parent() == Some(&builds));
                keyframes.damaged_modules.extend(module_folder.map(Path::to_owned));
            }
        }
        keyframes
    }

    pub fn is_pinned(&self, database: &Path) -> bool {
        self.pins.contains_key(database)
    }

    /// Each pinned database, with its pins.
    pub fn pins(&self) -> impl Iterator<Item = (&PathBuf, &Vec<PathBuf>)> {
        self.pins.iter()
    }

    /// The deltas that name this database, or one that it may be a salted copy of.
    pub fn deltas_of(&self, database: &Path) -> Vec<&PathBuf> {
        let may_serve_for = |named: &Path| match (self.identities.get(database), self.identities.get(named)) {
            (Some(ours), Some(theirs)) => ours == theirs,
            (Some(_), None) => true,
            (None, _) => named == database,
        };
        let in_folder = self.named.get(files::folder_of(database)).into_iter().flatten();
        in_folder.filter(|(named, _)| may_serve_for(named)).flat_map(|(_, deltas)| deltas).collect()
    }

    /// Whether a delta may need this database, other than those that `go`.
    pub fn is_needed(&self, database: &Path, goes: impl Fn(&Path) -> bool) -> bool {
        let module_folder = files::folder_of(files::folder_of(database));
        self.deltas_of(database).into_iter().any(|delta| !goes(delta))
            || (self.is_pinned(database) && self.damaged_modules.contains(module_folder))
    }
}
