//! Tells what was handed in: an address, a crash text, a minidump or a zip of reports. A gzip file is what it holds.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;

use super::ResolveError;
use super::dump::is_dump;
use super::unpack::{self, Allowance, Contents};
use crate::files::{self, FileError};
use crate::formats::crash::{self, Report};
use crate::formats::{gzip, zip};
use crate::model::error::{Error, InFile, Result};
use crate::model::limits;
use crate::module::is_binary_or_pdb;

/// Enough of a file to tell its kind.
const HEAD_BYTES: u64 = 64;

pub(crate) enum Input {
    Query(Report),
    /// It is clean.
    Text(String),
    Dump(Contents),
    Zip(Contents, Allowance),
}

impl Input {
    /// A file's name, an address, or a crash text itself.
    pub fn from_argument(argument: &OsStr, encoding: &'static Encoding) -> Result<Self> {
        let (path, text) = (Path::new(argument), argument.to_string_lossy());
        if path.exists() {
            return Self::from_file(path, encoding);
        }
        if let Some(query) = crash::query(&text) {
            return Ok(Self::Query(query));
        }
        let text = crash::clean(&text);
        if text.contains(char::is_whitespace) && !crash::read(&text).reports.is_empty() {
            return Ok(Self::Text(text));
        }
        Err(Error::in_file(path, ResolveError::NeitherFileNorAddress))
    }

    pub fn from_file(path: &Path, encoding: &'static Encoding) -> Result<Self> {
        Self::from_outermost(read_file(path)?, encoding).in_file(path)
    }

    pub fn from_bytes(bytes: Vec<u8>, encoding: &'static Encoding) -> Result<Self> {
        Self::from_outermost(Contents::InMemory(bytes), encoding)
    }

    pub(super) fn from_sent(
        contents: Contents,
        name: &Path,
        text_bytes: u64,
        encoding: &'static Encoding,
    ) -> Result<Self> {
        if is_not_a_report(&contents[..contents.len().min(HEAD_BYTES as usize)], name) {
            return Err(ResolveError::NotAReport.into());
        }
        let allowance = Allowance::for_file(contents.len()).with_text_bytes(text_bytes);
        Self::from_contents(contents, allowance, encoding)
    }

    pub(super) fn from_outermost(contents: Contents, encoding: &'static Encoding) -> Result<Self> {
        let allowance = Allowance::for_file(contents.len());
        Self::from_contents(contents, allowance, encoding)
    }

    pub(super) fn from_contents(contents: Contents, allowance: Allowance, encoding: &'static Encoding) -> Result<Self> {
        if gzip::has_magic(&contents) {
            let inner = unpack::gunzip(&contents, allowance)?;
            let left = allowance.after(inner.len() as u64);
            Self::from_contents(inner, left, encoding)
        } else if zip::has_magic(&contents) {
            Ok(Self::Zip(contents, allowance))
        } else if is_dump(&contents) {
            Ok(Self::Dump(contents))
        } else if contents.len() as u64 > allowance.text_bytes() {
            Err(FileError::TooLarge { limit: allowance.text_bytes() }.into())
        } else {
            Ok(Self::Text(text_of(&contents, encoding)?))
        }
    }
}

/// A map is full of what looks like addresses.
pub(crate) fn is_named_like_map(path: &Path) -> bool {
    let unpacked = if files::has_extension(path, "gz") { path.with_extension("") } else { path.to_owned() };
    files::has_extension(&unpacked, "map")
}

fn is_not_a_report(head: &[u8], name: &Path) -> bool {
    is_binary_or_pdb(head) && !is_dump(head) || is_named_like_map(name)
}

/// `path` may also be a pipe, which can be read only once. What can be gigabytes long is mapped.
pub(super) fn read_file(path: &Path) -> Result<Contents> {
    let mut file = files::open(path, u64::MAX)?;
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| files::unreadable(path, &error))?;
    if is_not_a_report(&head, path) {
        return Err(Error::in_file(path, ResolveError::NotAReport));
    }
    if (is_dump(&head) || unpack::is_packed(&head)) && path.is_file() {
        return files::map(path, limits::DEBUG_FILE_BYTES).map(Contents::Mapped);
    }
    files::read_all(head.chain(file), path).map(Contents::InMemory)
}

/// A tar file of texts would pass for one padded text, in which one report's modules count for another.
fn is_tar(bytes: &[u8]) -> bool {
    const MAGIC_OFFSET: usize = 257;
    bytes.get(MAGIC_OFFSET - 1..).is_some_and(|rest| rest.starts_with(b"\0ustar"))
}

/// A picture or an archive can hold what looks like an address, by chance or in a file's name.
pub(super) fn text_of(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let text = encoding.decode(bytes).0;
    if crash::is_binary(&text) || is_tar(bytes) {
        return Err(ResolveError::NotText.into());
    }
    Ok(crash::clean(&text))
}
