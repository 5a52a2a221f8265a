//! Gets one file from one server, which is a URL or a folder.

use std::fmt::{self, Display, Formatter};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use super::wanted::ServerFile;
use super::{Event, FetchError, Fetcher, lock};
use crate::files;
use crate::model::error::{Error, Result};
use crate::net::{Download, NetError, Url};

/// Says that a folder has a further level, named by each file's first two characters.
const TWO_TIER_MARKER: &str = "index2.txt";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    SymbolServer,
    Debuginfod,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Url(Url),
    Folder(PathBuf),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(if Url::is_meant_by(text) { Self::Url(Url::parse(text)?) } else { Self::Folder(text.into()) })
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => url.fmt(f),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

pub(super) struct Server {
    pub protocol: Protocol,
    location: Location,
    outage: Mutex<Option<(Instant, Error)>>,
}

impl Server {
    pub fn new(protocol: Protocol, location: Location) -> Self {
        Self { protocol, location, outage: Mutex::new(None) }
    }

    /// Where the file now lies: in the server's folder, or at `target`. `None` if the server has none.
    /// An error has been told.
    pub fn get(&self, fetcher: &Fetcher, file: &ServerFile, target: &Path) -> Result<Option<PathBuf>> {
        match &self.location {
            Location::Url(url) => Ok(self.download(fetcher, url, file, target)?.then(|| target.to_owned())),
            Location::Folder(folder) if folder.is_dir() => {
                find_in_folder(folder, file).map_err(|cause| self.failed(fetcher, file, cause))
            }
            Location::Folder(_) => Err(self.went_down(fetcher, FetchError::NoSuchFolder.into())),
        }
    }

    /// Tells that this server did not give the right file.
    pub fn failed(&self, fetcher: &Fetcher, file: &ServerFile, cause: Error) -> Error {
        fetcher.warn(FetchError::NotFetched { file: file.title.clone(), server: self.location.to_string(), cause })
    }

    fn download(&self, fetcher: &Fetcher, root: &Url, file: &ServerFile, target: &Path) -> Result<bool> {
        let first_url = root.join(&file.path);
        if fetcher.cache.remembers_miss(&first_url) {
            return Ok(false);
        }
        if let Some((_, error)) = lock(&self.outage).as_ref().filter(|(since, _)| since.elapsed() < fetcher.outage) {
            return Err(error.clone());
        }
        let mut refusal = None;
        for path in file.spellings() {
            match save(fetcher, &root.join(&path), &file.title, target) {
                Ok(Download::Complete) => return Ok(true),
                Ok(Download::NotFound) => {}
                Err(error) if error.is_outage() => return Err(self.went_down(fetcher, error.into())),
                // A bucket that may not be listed refuses what it does not have, and may have another spelling.
                Err(error @ NetError::Status(_)) => refusal = refusal.or(Some(error)),
                Err(NetError::TooLarge { limit }) => {
                    return Err(self.failed(fetcher, file, FetchError::TooLarge { limit }.into()));
                }
                Err(error) => return Err(self.failed(fetcher, file, error.into())),
            }
        }
        if let Some(error) = refusal {
            return Err(self.failed(fetcher, file, error.into()));
        }
        fetcher.cache.remember_miss(&first_url);
        Ok(false)
    }

    /// An outage is told once, however many files it holds back.
    fn went_down(&self, fetcher: &Fetcher, cause: Error) -> Error {
        let mut outage = lock(&self.outage);
        if let Some((_, error)) = outage.as_ref().filter(|(since, _)| since.elapsed() < fetcher.outage) {
            return error.clone();
        }
        let error = fetcher.warn(FetchError::Outage { server: self.location.to_string(), cause });
        *outage = Some((Instant::now(), error.clone()));
        error
    }
}

fn save(fetcher: &Fetcher, url: &Url, title: &str, target: &Path) -> Result<Download, NetError> {
    (fetcher.tell)(Event::Asking { file: title });
    let file = File::create(target).map_err(NetError::CannotSave)?;
    fetcher.client.download(url, fetcher.max_bytes, &mut WithProgress { file, title, fetcher })
}

struct WithProgress<'a> {
    file: File,
    title: &'a str,
    fetcher: &'a Fetcher,
}

impl Write for WithProgress<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let bytes = self.file.write(buffer)?;
        (self.fetcher.tell)(Event::Received { file: self.title, bytes });
        Ok(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn find_in_folder(root: &Path, file: &ServerFile) -> Result<Option<PathBuf>> {
    let has_two_tiers = root.join(TWO_TIER_MARKER).is_file();
    for path in file.spellings() {
        let tier = has_two_tiers.then(|| path[0].chars().take(2).collect::<String>());
        let mut found = Some(root.to_owned());
        for name in tier.iter().chain(&path) {
            let Some(folder) = found else { break };
            found = entry_in_any_case(&folder, name).map_err(|error| files::unreadable(&folder, &error))?;
        }
        if let Some(found) = found.filter(|path| path.is_file()) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn entry_in_any_case(folder: &Path, name: &str) -> io::Result<Option<PathBuf>> {
    let as_spelt = folder.join(name);
    if as_spelt.try_exists()? {
        return Ok(Some(as_spelt));
    }
    if cfg!(windows) {
        return Ok(None);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().eq_ignore_ascii_case(name) {
            return Ok(Some(entry.path()));
        }
    }
    Ok(None)
}
