//! A stored build, as `store list` and `store prune` describe it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::Build;
use super::keyframe::keyframe_of;
use crate::model::address::Va;
use crate::model::error::shown_path;
use crate::model::identity::{DebugId, Identity, Machine};
use crate::model::provenance::ShownProvenance;

#[derive(Serialize)]
pub(crate) struct Summary {
    pub module: String,
    pub machine: Option<Machine>,
    pub timestamp: Option<String>,
    pub debug_id: Option<DebugId>,
    pub version: Option<String>,
    pub third_party: bool,
    pub releases: Vec<String>,
    pub bases: BTreeSet<Va>,
    pub archived: Option<Timestamp>,
    /// The size of all its databases.
    pub bytes: u64,
    pub original_bytes: u64,
    /// The path of the best database.
    pub database: String,
    /// The path of the database that the best one needs, if that is a delta.
    pub keyframe: Option<String>,
    pub image_size: Option<u32>,
    pub link_command: Option<String>,
    #[serde(flatten)]
    pub provenance: ShownProvenance,
    #[serde(skip)]
    pub contents: Vec<DatabaseSummary>,
}

/// What leads from one of a build's databases to the files that were kept or published with it.
pub(crate) struct DatabaseSummary {
    pub path: PathBuf,
    pub identity: Identity,
    pub debug_name: Option<String>,
}

impl Build {
    pub fn summary(&self) -> Summary {
        let identity = &self.meta.identity;
        let contents = self.databases.iter().map(|(path, meta)| DatabaseSummary {
            path: path.clone(),
            identity: meta.identity.clone(),
            debug_name: meta.debug_name.clone(),
        });
        Summary {
            contents: contents.collect(),
            module: identity.name.clone(),
            machine: identity.machine,
            timestamp: identity.timestamp.map(|timestamp| format!("{timestamp:#010x}")),
            debug_id: identity.debug_id.clone(),
            version: self.meta.version.clone(),
            third_party: self.meta.third_party,
            releases: self.releases(),
            bases: self.archive_records().filter_map(|record| record.base).collect(),
            archived: self.last_archived(),
            bytes: self.bytes,
            original_bytes: self.archive_records().map(|record| record.original_bytes).max().unwrap_or(0),
            database: shown_path(self.best_database()),
            keyframe: keyframe_of(self.best_database(), &self.databases[0].1).map(|path| shown_path(&path)),
            image_size: identity.image_size,
            link_command: self.meta.link_command.clone(),
            provenance: self.provenance().shown(),
        }
    }
}
