//! Where things go in a store. Every name from a binary or a user passes through [`safe_name`].
//!
//! ```text
//! builds/<module key>/<build key>/<hash>.pldb       a database
//! builds/<module key>/<build key>/<hash>.json       a record, or a pin
//! builds/<module key>/<build key>/<random>.removing an announcement
//! index/id-<debug id>/<module key>@<build key>      an empty file that leads to that folder
//! index/release-<label>/<module key>@<build key>    the same
//! originals/<module key>/<build key>/               the files that `--originals` keeps
//! ```

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::files;
use crate::model::identity::{DebugId, Identity, file_name, stem};

pub(super) const BUILDS: &str = "builds";
pub(super) const INDEX: &str = "index";
pub(super) const ORIGINALS: &str = "originals";
/// The extension of a database.
pub(super) const DATABASE: &str = "pldb";
/// The extension of a record.
pub(super) const RECORD: &str = "json";

/// What the name of a label's index starts with.
pub(super) const RELEASE_PREFIX: &str = "release-";

/// How much of a text goes into a folder's name.
const MAX_NAME_CHARS: usize = 64;

/// A folder name that is the same, and harmless, on every file system. Different texts may share
/// one, so what is found there is still compared by its contents.
fn safe_name(text: &str) -> String {
    let lower = text.to_lowercase();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '+');
    let kept: String = lower.chars().map(|c| if is_plain(c) { c } else { '_' }).take(MAX_NAME_CHARS).collect();
    if kept == lower && files::is_plain_name(&kept) && !kept.starts_with('.') {
        return kept;
    }
    format!("{}~{:08x}", kept.replace('.', "_"), xxh3_64(lower.as_bytes()) as u32)
}

/// Names the folder for a module's builds: its name up to the first dot. `demo.exe`, a map's `demo`
/// and `libdemo.so.1` thus lead to the same place as any other spelling of their module.
fn module_key(name: &str) -> String {
    let name = file_name(name);
    match name.split_once('.') {
        Some((before_dot, _)) if !before_dot.is_empty() => safe_name(before_dot),
        _ => safe_name(stem(name)),
    }
}

pub(super) fn timestamp_key(timestamp: u32) -> String {
    format!("{timestamp:08x}")
}

pub(super) fn id_key(id: &DebugId) -> String {
    format!("id-{}", safe_name(id.as_str()))
}

/// The id that a build's folder is named after, or the start of a very long one.
pub(super) fn id_of(build_folder: &Path) -> Option<DebugId> {
    files::name_of(build_folder).strip_prefix("id-")?.split('~').next().map(DebugId::from_hex)
}

/// Names the folder for one build, by what a crash report is most likely to give.
pub(super) fn build_key(identity: &Identity) -> String {
    if let Some(timestamp) = identity.timestamp {
        return timestamp_key(timestamp);
    }
    if let Some(id) = &identity.debug_id {
        return id_key(id);
    }
    let hash = identity.code_hash.as_deref().or(identity.map_hash.as_deref());
    format!("hash-{}", safe_name(hash.unwrap_or("none")))
}

pub(super) fn module_folder(root: &Path, name: &str) -> PathBuf {
    root.join(BUILDS).join(module_key(name))
}

/// Those of the modules' folders that can hold a module whose name a debugger has respelt as `spelt`.
pub(super) fn respelt_module_folders(mut folders: Vec<PathBuf>, spelt: &str) -> Vec<PathBuf> {
    let with_underscores = |text: &str| text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let spelt = with_underscores(spelt);
    folders.retain(|folder| {
        let name = files::name_of(folder);
        let key = with_underscores(name.split_once('~').map_or(&name, |(key, _hash)| key));
        // A key is the name up to its first dot, unless it was cut.
        let Some(rest) = spelt.strip_prefix(&key) else { return false };
        rest.is_empty() || rest.starts_with('_') || key.len() == MAX_NAME_CHARS
    });
    folders
}

pub(super) fn build_folder(root: &Path, identity: &Identity) -> PathBuf {
    module_folder(root, &identity.name).join(build_key(identity))
}

/// How a delta names the keyframe at `path`: from their module's folder.
pub(super) fn keyframe_name(path: &Path) -> String {
    format!("{}/{}", files::name_of(files::folder_of(path)), files::name_of(path))
}

/// The keyframe that the delta at `delta` names so. `None` for a name that leads elsewhere.
pub(super) fn keyframe_path(delta: &Path, name: &str) -> Option<PathBuf> {
    let (build_key, file) = name.split_once('/')?;
    let module_folder = files::folder_of(files::folder_of(delta));
    (files::is_plain_name(build_key) && files::is_plain_name(file)).then(|| module_folder.join(build_key).join(file))
}

pub(super) fn originals_folder(root: &Path, identity: &Identity) -> PathBuf {
    root.join(ORIGINALS).join(module_key(&identity.name)).join(build_key(identity))
}

pub(super) fn release_index(root: &Path, label: &str) -> PathBuf {
    root.join(INDEX).join(format!("{RELEASE_PREFIX}{}", safe_name(label)))
}

pub(super) fn id_index(root: &Path, id: &DebugId) -> PathBuf {
    root.join(INDEX).join(id_key(id))
}

/// The empty files that lead to a build from its debug id and from each of its labels.
pub(super) fn index_entries<'a>(
    root: &Path,
    identity: &Identity,
    labels: impl IntoIterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let name = format!("{}@{}", module_key(&identity.name), build_key(identity));
    let mut entries = Vec::new();
    if let Some(id) = &identity.debug_id {
        entries.push(id_index(root, id).join(&name));
    }
    for label in labels {
        entries.push(release_index(root, label).join(&name));
    }
    entries
}

/// A further name for an index entry whose plain one is about to be removed.
pub(super) fn salted_entry(plain: &Path, salt: u32) -> PathBuf {
    plain.with_file_name(format!("{}@{salt}", files::name_of(plain)))
}

/// The build folder that an index entry leads to.
pub(super) fn follow(root: &Path, entry: &Path) -> Option<PathBuf> {
    let name = files::name_of(entry);
    let (module_key, build_key) = name.split_once('@')?;
    let build_key = build_key.split_once('@').map_or(build_key, |(build_key, _salt)| build_key);
    if !files::is_plain_name(module_key) || !files::is_plain_name(build_key) {
        return None;
    }
    Some(root.join(BUILDS).join(module_key).join(build_key))
}

/// A file's name: the top 96 bits of the hash of its contents.
pub(super) fn content_name(bytes: &[u8], extension: &str) -> String {
    format!("{:024x}.{extension}", xxh3_128(bytes) >> 32)
}

#[cfg(feature = "serve")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Folder,
    File,
}

/// What the layout has at the end of these names, which lead from the root. `None` if it has nothing there.
#[cfg(feature = "serve")]
pub(super) fn part(names: &[&str]) -> Option<Part> {
    const FEWEST_HASH_DIGITS: usize = 16;
    let is_ours = |name: &&str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.+~@".contains(c);
        files::is_plain_name(name) && !name.starts_with('.') && name.chars().all(is_allowed)
    };
    let is_index = |name: &str| name.starts_with("id-") || name.starts_with(RELEASE_PREFIX);
    let is_hash_with = |name: &str, extensions: [&str; 3]| {
        name.bytes().take_while(u8::is_ascii_hexdigit).count() >= FEWEST_HASH_DIGITS
            && name.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
    };
    match *names {
        _ if !names.iter().all(is_ours) => None,
        [] | [INDEX] | [BUILDS | ORIGINALS] | [BUILDS | ORIGINALS, _] | [BUILDS | ORIGINALS, _, _] => {
            Some(Part::Folder)
        }
        [INDEX, index] if is_index(index) => Some(Part::Folder),
        [INDEX, index, entry] if is_index(index) && entry.contains('@') => Some(Part::File),
        [BUILDS, _, _, file] if is_hash_with(file, [DATABASE, RECORD, "removing"]) => Some(Part::File),
        [ORIGINALS, _, _, file] if is_hash_with(file, ["gz", RECORD, "removing"]) => Some(Part::File),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(feature = "serve")]
    fn whatever_a_module_or_label_is_called_its_files_are_part_of_the_layout() {
        for name in ["a.dll", "con", "NUL.dll", ".hidden", "c++ x.dll", "a@b", "模块", "1.0.", &"x".repeat(999)] {
            let identity =
                Identity { name: name.to_owned(), debug_id: Some(DebugId::from_hex("1F")), ..Identity::default() };
            let mut paths = index_entries(Path::new(""), &identity, [name]);
            paths.push(salted_entry(&paths[0], 7));
            paths.push(build_folder(Path::new(""), &identity).join(content_name(b"", DATABASE)));
            for path in paths {
                let names: Vec<&str> = path.iter().map(|name| name.to_str().unwrap()).collect();
                assert_eq!(part(&names), Some(Part::File), "{names:?}");
            }
        }
    }

    #[test]
    fn no_name_leads_outside_or_to_a_device() {
        for name in
            ["..", "../..", "..\\x", "/", "", ".", "con", "NUL.dll", "a:b", "x ", "x.", "模块", &"x".repeat(999)]
        {
            for folder in [safe_name(name), module_key(name)] {
                assert!(files::is_plain_name(&folder) && folder.len() < 80, "{name:?} became {folder:?}");
            }
        }
    }

    #[test]
    fn every_spelling_of_a_module_has_one_key() {
        for name in ["demo", "Demo.EXE", r"C:\Program Files\demo.exe", "/usr/lib/demo.so.1.2"] {
            assert_eq!(module_key(name), "demo", "{name}");
        }
        assert_ne!(module_key("模块.dll"), module_key("插件.dll"));
    }

    #[test]
    fn a_build_lies_under_its_timestamp_or_else_its_id_or_else_a_hash() {
        for (timestamp, id, code_hash, map_hash, expected) in [
            (Some(0xabc), Some("1F"), None, None, "00000abc"),
            (None, Some("1F"), Some("c0de"), None, "id-1f"),
            (None, None, Some("c0de"), Some("3a9"), "hash-c0de"),
            (None, None, None, Some("3a9"), "hash-3a9"),
            (None, None, None, None, "hash-none"),
        ] {
            let identity = Identity {
                name: "Demo.dll".to_owned(),
                timestamp,
                debug_id: id.map(DebugId::from_hex),
                code_hash: code_hash.map(str::to_owned),
                map_hash: map_hash.map(str::to_owned),
                ..Identity::default()
            };
            assert_eq!(build_folder(Path::new("s"), &identity), Path::new("s/builds/demo").join(expected));
        }
    }

    #[test]
    fn an_index_entry_leads_to_its_build_and_never_outside() {
        let root = Path::new("s");
        let identity =
            Identity { name: "a@b.dll".to_owned(), debug_id: Some(DebugId::from_hex("1F")), ..Identity::default() };
        let entries = index_entries(root, &identity, ["1.0"]);
        let indexes: Vec<&Path> = entries.iter().map(|entry| files::folder_of(entry)).collect();
        assert_eq!(indexes, [Path::new("s/index/id-1f"), Path::new("s/index/release-1.0")]);
        for entry in &entries {
            assert_eq!(follow(root, entry), Some(build_folder(root, &identity)));
        }
        for name in ["..@x", "x@..", "@", "no-at-sign"] {
            assert_eq!(follow(root, Path::new(name)), None, "{name}");
        }
    }
}
