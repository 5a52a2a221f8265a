//! Cabinets, the archives in which symbol servers keep compressed files: `a.pd_` holds `a.pdb`.

use std::io::{self, Cursor, Read, Write};

use crate::model::error::{Cause, ErrorKind, Result, guarded};

/// A cabinet's folder has at most 65,535 blocks of 32 KiB.
const MOST_FILE_BYTES: usize = 0xffff * 0x8000;

/// Each block of 32 KiB has a header of 8 bytes, so a cabinet cannot unpack to more times its size than this.
const MOST_COMPRESSION: usize = 0x8000 / 8;

#[derive(Debug, thiserror::Error)]
enum CabinetError {
    #[error("it is a cabinet that cannot be unpacked ({0}); copy it again, or unpack it with `expand -r`")]
    Unreadable(io::Error),
    #[error("it is a cabinet of {0} files, and not one compressed PDB; unpack it with `expand -F:*`")]
    NotOneFile(usize),
    #[error("it is a damaged cabinet, which claims to unpack to {0} bytes; copy it again")]
    ImpossibleSize(usize),
}

impl Cause for CabinetError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unreadable(_) | Self::ImpossibleSize(_) => ErrorKind::Damaged,
            Self::NotOneFile(_) => ErrorKind::Unsupported,
        }
    }
}

pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(b"MSCF\0\0\0\0")
}

/// The one file in a cabinet.
pub(crate) struct CompressedFile<'a> {
    cabinet: cab::Cabinet<Cursor<&'a [u8]>>,
    name: String,
    /// Its size when unpacked.
    pub size: usize,
}

impl<'a> CompressedFile<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let cabinet =
            guarded("cabinet", || Ok(cab::Cabinet::new(Cursor::new(bytes)).map_err(CabinetError::Unreadable)?))?;
        let files: Vec<&cab::FileEntry> = cabinet.folder_entries().flat_map(cab::FolderEntry::file_entries).collect();
        let [file] = files[..] else { return Err(CabinetError::NotOneFile(files.len()).into()) };
        let (name, size) = (file.name().to_owned(), file.uncompressed_size() as usize);
        if size > MOST_FILE_BYTES.min(bytes.len().saturating_mul(MOST_COMPRESSION)) {
            return Err(CabinetError::ImpossibleSize(size).into());
        }
        Ok(Self { cabinet, name, size })
    }

    /// Writes all of the file, a block at a time.
    pub fn unpack_to(&mut self, target: &mut impl Write) -> Result<()> {
        guarded("cabinet", || {
            let mut file = self.cabinet.read_file(&self.name).map_err(CabinetError::Unreadable)?;
            if io::copy(&mut file, target).map_err(CabinetError::Unreadable)? != self.size as u64 {
                return Err(CabinetError::ImpossibleSize(self.size).into());
            }
            Ok(())
        })
    }

    /// Fills `buffer` with the file's first bytes, or with all of them if it has the file's `size`.
    pub fn unpack_into(&mut self, buffer: &mut [u8]) -> Result<()> {
        guarded("cabinet", || {
            let mut file = self.cabinet.read_file(&self.name).map_err(CabinetError::Unreadable)?;
            Ok(file.read_exact(buffer).map_err(CabinetError::Unreadable)?)
        })
    }
}
