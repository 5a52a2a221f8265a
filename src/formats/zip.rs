//! Zip files, read from memory and within limits.
//!
//! Opening one reads only its directory, and refuses it if that promises too much. Unpacking an entry
//! stops at the size that the directory gave, so a header that lies gains nothing.

use std::io::{self, Cursor, Read, Write};

use zip::result::ZipError as CrateError;
use zip::{CompressionMethod, ZipArchive};

use crate::model::error::{Cause, ErrorKind, Result, guarded};
use crate::model::limits;

/// What macOS adds to a zip: a file of attributes for each real one, under the same extension.
const MACOS_FOLDER: &str = "__MACOSX/";

#[derive(Debug, thiserror::Error)]
pub(crate) enum ZipError {
    #[error("not a zip file, or a damaged or truncated one ({0}); pack or copy it again")]
    Damaged(CrateError),
    #[error("its entry {name:?} is damaged ({cause}); pack or copy it again")]
    DamagedEntry { name: String, cause: io::Error },
    #[error("it is damaged: its entry {name:?} is not of the size that its header gives; pack or copy it again")]
    WrongSize { name: String },
    #[error("its entry {name:?} is encrypted; unpack it with its password, and name the folder")]
    Encrypted { name: String },
    #[error("its entry {name:?} is compressed by a method other than deflate; unpack it, and name the folder")]
    OtherMethod { name: String },
    #[error("it has two entries of one name, so what it unpacks to depends on the tool; pack it again")]
    DuplicateNames,
    #[error("its entry {name:?} leads out of the folder that it is unpacked into; pack it again without `..`")]
    LeadsOutside { name: String },
    #[error("it has more entries than the limit of {}; unpack it, and name the folder", limits::ZIP_ENTRIES)]
    TooManyEntries,
    #[error("it unpacks to more than the limit of {} MiB; unpack it, and name the folder", .limit >> 20)]
    TooLarge { limit: u64 },
    #[error(
        "it unpacks to more than the limit of {} times its size; if you trust it, unpack it and name the folder",
        limits::ZIP_RATIO
    )]
    TooDense,
    #[error("cannot unpack it: {0}; make room in the folder for temporary files")]
    CannotWrite(io::Error),
}

impl Cause for ZipError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Damaged(_)
            | Self::DamagedEntry { .. }
            | Self::WrongSize { .. }
            | Self::DuplicateNames
            | Self::LeadsOutside { .. } => ErrorKind::Damaged,
            Self::Encrypted { .. } | Self::OtherMethod { .. } => ErrorKind::Unsupported,
            Self::TooManyEntries | Self::TooLarge { .. } | Self::TooDense => ErrorKind::TooLarge,
            Self::CannotWrite(_) => ErrorKind::Unwritable,
        }
    }
}

/// How the names of entries are written.
#[derive(Clone, Copy)]
pub(crate) enum Names {
    Plain,
    /// With `%20` for a space, as in NuGet and VSIX packages.
    PercentEncoded,
}

/// A file or a symbolic link.
pub(crate) struct Entry {
    /// A relative path with single forward slashes, and without `.` or `..`. No other entry has it.
    pub name: String,
    /// When unpacked.
    pub size: u64,
    pub is_link: bool,
    index: usize,
}

/// An empty zip file has only the record that ends one.
pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Clones share the directory.
#[derive(Clone)]
pub(crate) struct Zip<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Zip<'a> {
    /// Also returns the entries, in name order. They may unpack to `max_bytes` in all.
    pub fn open(bytes: &'a [u8], names: Names, max_bytes: u64) -> Result<(Self, Vec<Entry>)> {
        let archive = guarded("zip file", || Ok(ZipArchive::new(Cursor::new(bytes)).map_err(ZipError::Damaged)?))?;
        if archive.len() > limits::ZIP_ENTRIES {
            return Err(ZipError::TooManyEntries.into());
        }
        let zip = Self(archive);
        let mut entries = Vec::new();
        for index in 0..zip.0.len() {
            entries.extend(zip.entry(index, names)?);
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        if zip.0.has_duplicate_names() || entries.windows(2).any(|pair| pair[0].name == pair[1].name) {
            return Err(ZipError::DuplicateNames.into());
        }

        let total = entries.iter().map(|entry| entry.size).fold(0, u64::saturating_add);
        if total > max_bytes {
            return Err(ZipError::TooLarge { limit: max_bytes }.into());
        }
        if total > limits::ZIP_BYTES_AT_ANY_RATIO && total / limits::ZIP_RATIO > bytes.len() as u64 {
            return Err(ZipError::TooDense.into());
        }
        Ok((zip, entries))
    }

    /// `None` for a folder.
    fn entry(&self, index: usize, names: Names) -> Result<Option<Entry>, ZipError> {
        let header = self.0.by_index_data(index).map_err(ZipError::Damaged)?;
        // Many tools write UTF-8 without setting the flag that says so.
        let mut written = match std::str::from_utf8(header.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => header.name().map_err(ZipError::Damaged)?.into_owned(),
        };
        if matches!(names, Names::PercentEncoded)
            && let Ok(decoded) = percent_encoding::percent_decode_str(&written).decode_utf8()
        {
            written = decoded.into_owned();
        }
        let Some(name) = relative_path(&written) else { return Err(ZipError::LeadsOutside { name: written }) };
        if name.is_empty() || written.ends_with(['/', '\\']) || name.starts_with(MACOS_FOLDER) {
            return Ok(None);
        }
        if header.encrypted() {
            return Err(ZipError::Encrypted { name });
        }
        if !matches!(header.compression(), CompressionMethod::Stored | CompressionMethod::Deflated) {
            return Err(ZipError::OtherMethod { name });
        }
        Ok(Some(Entry { name, size: header.size(), is_link: header.is_symlink(), index }))
    }

    /// Writes exactly `entry.size` bytes, and checks their CRC-32.
    pub fn unpack(&mut self, entry: &Entry, out: &mut impl Write) -> Result<()> {
        let name = || entry.name.clone();
        let damaged = |cause| ZipError::DamagedEntry { name: name(), cause };
        let mut reader = self.0.by_index(entry.index).map_err(|error| damaged(error.into()))?;
        let mut buffer = [0; 32 << 10];
        let mut left = entry.size;
        loop {
            let length = guarded("zip file", || Ok(reader.read(&mut buffer).map_err(damaged)?))?;
            if length == 0 && left == 0 {
                return Ok(());
            }
            if length == 0 || length as u64 > left {
                return Err(ZipError::WrongSize { name: name() }.into());
            }
            left -= length as u64;
            out.write_all(&buffer[..length]).map_err(ZipError::CannotWrite)?;
        }
    }
}

/// Drops a drive and a leading slash, as unpacking tools do. `None` if the name has a `..`.
fn relative_path(name: &str) -> Option<String> {
    let without_drive = match name.as_bytes() {
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => &name[2..],
        _ => name,
    };
    let parts: Vec<&str> = without_drive.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.contains(&"..")).then(|| parts.join("/"))
}
