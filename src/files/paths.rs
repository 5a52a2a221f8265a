//! The parts of a path, which may lead into an open package, and the names that Windows treats specially.

use std::path::{Path, PathBuf};

use super::packed::Place;
use crate::model::package_path;

/// The folder that holds `path`; `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    if let Some(place) = Place::of(path).filter(|place| !place.inside.contains('/')) {
        return Path::new(place.top);
    }
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path of `name` in the folder that holds `path`.
pub(crate) fn beside(path: &Path, name: &str) -> PathBuf {
    let Some(place) = Place::of(path) else { return path.with_file_name(name) };
    match place.inside.rsplit_once('/') {
        Some((folder, _)) => format!("{}{folder}/{name}", place.top).into(),
        None => format!("{}{name}", place.top).into(),
    }
}

pub(crate) fn name_of(path: &Path) -> String {
    package_path::without_package(&path.file_name().unwrap_or_default().to_string_lossy()).to_owned()
}

/// Whether the name ends in `.extension`, in any letter case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(crate) fn has_any_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| has_extension(path, extension))
}

/// Whether a path starts with a drive or a server, as only Windows has them.
pub(crate) fn is_windows_root(path: &[u8]) -> bool {
    matches!(path, [b'\\', b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':'] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
}

/// Whether a name is one ordinary file name on every system: no path, no device, and no
/// final dot or space, which Windows would drop.
pub(crate) fn is_plain_name(name: &str) -> bool {
    const MAX_BYTES: usize = 200;
    let is_forbidden = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    (1..=MAX_BYTES).contains(&name.len())
        && !name.contains(is_forbidden)
        && !name.ends_with(['.', ' '])
        && !is_windows_device(name)
}

/// Windows takes `NUL`, `COM1` and the like for devices, with any extension.
fn is_windows_device(name: &str) -> bool {
    let before_dot = name.split('.').next().unwrap_or_default().trim_end().to_ascii_lowercase();
    match before_dot.as_bytes() {
        b"con" | b"prn" | b"aux" | b"nul" => true,
        [b'c', b'o', b'm', digit] | [b'l', b'p', b't', digit] => digit.is_ascii_digit(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_is_a_file_on_every_system() {
        for name in ["a.dll", ".hidden", "console.exe", "com10", "comx.dll", "模块.dll"] {
            assert!(is_plain_name(name), "{name}");
        }
        for name in ["", "..", "a/b", r"a\b", "a:b", "a.", "a ", "a\n", "NUL", "con .txt", "COM1.dll", "lpt9"] {
            assert!(!is_plain_name(name), "{name:?}");
        }
    }
}
