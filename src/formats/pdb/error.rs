//! Why a PDB cannot be read.

use crate::model::error::{Cause, Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum PdbError {
    #[error(
        "this PDB is damaged, truncated or too old to read ({0}); link or copy it again, or use the map (/MAP) instead"
    )]
    Malformed(pdb2::Error),
    #[error(
        "this PDB is damaged or truncated: it lacks a stream or pages that it lists; link or copy it again, or use the map (/MAP) instead"
    )]
    DamagedDirectory,
    #[error(
        "this PDB is damaged: a table is larger than the stream that holds it; link or copy it again, or use the map (/MAP) instead"
    )]
    PastEndOfStream,
    #[error("this PDB is too old to read: it is from before Visual C++ 6; use the map (/MAP) instead")]
    TooOld,
    #[error("this PDB is damaged or too old to read: its DBI stream has an unknown header; use the map (/MAP) instead")]
    UnknownDbiHeader,
    #[error("not a native PDB: it is a .NET portable PDB, which describes no machine code")]
    Portable,
    #[error("this PDB does not say where its sections lie; name the binary instead, or use the map (/MAP)")]
    NoSections,
    #[error("this PDB is damaged: its address map is out of order; copy it again")]
    UnsortedAddressMap,
    #[error("this PDB is damaged: its line blocks overlap")]
    OverlappingLineBlocks,
}

impl Cause for PdbError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Malformed(pdb2::Error::UnimplementedFeature(_))
            | Self::TooOld
            | Self::UnknownDbiHeader
            | Self::Portable
            | Self::NoSections => ErrorKind::Unsupported,
            Self::Malformed(_)
            | Self::DamagedDirectory
            | Self::PastEndOfStream
            | Self::UnsortedAddressMap
            | Self::OverlappingLineBlocks => ErrorKind::Damaged,
        }
    }
}

impl From<pdb2::Error> for Error {
    fn from(error: pdb2::Error) -> Self {
        PdbError::Malformed(error).into()
    }
}
