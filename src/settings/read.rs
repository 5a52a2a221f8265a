//! Finds and reads the files that hold settings.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use super::{Settings, SettingsError};
use crate::files;
use crate::model::error::{InFile, Result};
use crate::net::Url;
use crate::storage;

const FILE_NAME: &str = "postlink.toml";

impl Settings {
    /// Reads the nearest `postlink.toml` at or above `folder`. Without one, all is at its default,
    /// and the store and the base file lie in `folder`.
    pub fn find(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let absolute = std::path::absolute(folder.join(".")).map_err(SettingsError::NoWorkingFolder)?;
        // The folder comes first as it was given, so that messages show a short path.
        for candidate in std::iter::once(folder).chain(absolute.ancestors()) {
            let path = candidate.join(FILE_NAME);
            if path.is_file() {
                return Self::read(path);
            }
        }
        Ok(Self { root: folder.to_owned(), ..Self::default() })
    }

    /// Reads a settings file. The paths in it start from its folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = files::read_text(path, encoding_rs::UTF_8)?;
        let settings: Self = toml::from_str(&text).map_err(|error| invalid_toml(&error, &text)).in_file(path)?;
        settings.anchored_at(path.parent().unwrap_or(Path::new(""))).in_file(path)
    }

    /// Reads the `postlink` table, if there is one, from the metadata of a Cargo manifest.
    pub(crate) fn from_cargo_metadata(metadata: &serde_json::Value, manifest: &Path) -> Result<Self> {
        let Some(keys) = metadata.get("postlink") else { return Ok(Self::default()) };
        let settings: Self =
            serde_json::from_value(keys.clone()).map_err(SettingsError::InvalidCargoMetadata).in_file(manifest)?;
        settings.anchored_at(files::folder_of(manifest)).in_file(manifest)
    }

    /// Makes the paths start from `root`, and checks what serde cannot.
    fn anchored_at(mut self, root: &Path) -> Result<Self> {
        let single_paths =
            [&mut self.store, &mut self.base_file, &mut self.symstore, &mut self.baseline, &mut self.cache];
        for path in single_paths.into_iter().flatten().chain(&mut self.symbols) {
            *path = anchor(&path.to_string_lossy(), root)?;
        }
        for server in self.symbol_servers.iter_mut().chain(&mut self.debuginfod_servers) {
            if !Url::is_meant_by(server) && !server.trim().is_empty() {
                *server = anchor(server, root)?.to_string_lossy().into_owned();
            }
        }
        self.fetch_options()?;
        self.root = root.to_owned();
        self.is_from_file = true;
        if let Some(waiver) = self.waivers.iter().find(|waiver| waiver.reason.trim().is_empty()) {
            return Err(SettingsError::WaiverWithoutReason { rule: waiver.rule.0 }.into());
        }
        self.scheme()?;
        Ok(self)
    }
}

/// Settings are shared between systems, so either kind of slash is taken.
pub(super) fn anchor(path: &str, root: &Path) -> Result<PathBuf> {
    if storage::is_url(Path::new(path)) {
        return Ok(PathBuf::from(path));
    }
    if path.contains(char::is_control) {
        return Err(SettingsError::ControlCharacterInPath(path.to_owned()).into());
    }
    if files::is_windows_root(path.as_bytes()) {
        return Ok(PathBuf::from(path));
    }
    Ok(root.join(path.replace(['\\', '/'], MAIN_SEPARATOR_STR)))
}

fn invalid_toml(error: &toml::de::Error, text: &str) -> SettingsError {
    let line_at = |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let line = error.span().map(|span| line_at(span.start));
    let mut message = error.message().to_owned();
    if line.and_then(|line| text.lines().nth(line - 1)).is_some_and(|row| row.contains(crate::formats::NO_BREAK_SPACES))
    {
        message += "; the line has a no-break space, so type its spaces again";
    }
    SettingsError::InvalidToml { line, message }
}
