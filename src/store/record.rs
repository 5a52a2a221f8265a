//! A record of one act of archiving. A further label or base for a build is a further record.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keyframe::Pin;
use super::{Store, StoreError, layout};
use crate::files;
use crate::model::address::Va;
use crate::model::error::{Error, Result};
use crate::model::limits;
use crate::model::provenance::Provenance;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ArchiveRecord {
    /// The file name of the database, in the same folder.
    pub database: String,
    pub release: Option<String>,
    /// The preferred base. A PDB on its own has none.
    pub base: Option<Va>,
    pub archived: Timestamp,
    /// A hash of all that the database was made from, to recognise work that is done already.
    pub inputs: String,
    /// The size of the maps, PDBs and other debug files.
    pub original_bytes: u64,
    /// The database that this record was of, before `database` replaced it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// What a later version wrote. A copy of the record keeps it.
    #[serde(flatten)]
    pub other_fields: serde_json::Map<String, serde_json::Value>,
}

/// What a `.json` file in a build's folder holds.
pub(super) enum Note {
    Record(Box<ArchiveRecord>),
    Pin(Pin),
}

impl Store {
    pub(super) fn read_note(&self, path: &Path) -> Result<Note> {
        let bytes = self.backend.read(path, limits::TEXT_BYTES).map_err(|error| files::unreadable(path, &error))?;
        parse(path, &bytes)
    }
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Note> {
    if layout::content_name(bytes, layout::RECORD) != files::name_of(path) {
        return Err(Error::in_file(path, StoreError::RecordDamaged));
    }
    serde_json::from_slice(bytes).map(Note::Record).or_else(|error| {
        serde_json::from_slice(bytes).map(Note::Pin).map_err(|_| Error::in_file(path, StoreError::RecordUnknown(error)))
    })
}

impl ArchiveRecord {
    /// Whether `other` would tell a reader nothing new.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.database == other.database
            && self.base == other.base
            && self.provenance.covers(&other.provenance)
            && (other.release.is_none() || self.release == other.release)
    }
}

#[test]
fn a_later_versions_field_outlives_a_copy() {
    let json = r#"{"database":"a","release":null,"base":null,"archived":"2026-01-01T00:00:00Z","inputs":"","original_bytes":0,"commit":"c","later":[1]}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<ArchiveRecord>(json).unwrap()).unwrap(), json);
}
