//! Receives the reports of one request. A large one goes to a temporary file that has no name.

use std::fmt::Display;
use std::io::Write;

use axum::body::Bytes;
use futures_util::{Stream, StreamExt};
use tempfile::SpooledTempFile;

use super::failure::Failure;
use super::{Service, limits};
use crate::model::identity::file_name;
use crate::resolve::{Contents, NamedReport};

/// What one request may hold in memory while it waits for its turn.
const IN_MEMORY_BYTES: u64 = 256 << 10;

pub(super) struct Uploads {
    reports: Vec<(String, SpooledTempFile)>,
    bytes: u64,
    limit: u64,
}

impl Uploads {
    pub fn new(service: &Service) -> Self {
        Self { reports: Vec::new(), bytes: 0, limit: service.limits.upload_bytes }
    }

    /// Adds a body or a form's field, unless it is empty. `name` is only shown; a pasted text has none.
    pub async fn add<E: Display>(
        &mut self,
        name: &str,
        pieces: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<(), Failure> {
        let before = self.bytes;
        let mut file = SpooledTempFile::new(IN_MEMORY_BYTES.saturating_sub(before) as usize);
        let mut pieces = std::pin::pin!(pieces);
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|error| Failure::BadRequest(format!("the upload broke off: {error}")))?;
            self.bytes += piece.len() as u64;
            if self.bytes > self.limit {
                return Err(Failure::UploadTooLarge { limit: self.limit });
            }
            file.write_all(&piece).map_err(|error| Failure::Internal(format!("cannot keep an upload: {error}")))?;
        }
        if self.bytes > before {
            self.reports.push((file_name(name).to_owned(), file));
        }
        if self.reports.len() > limits::FILES_IN_UPLOAD { Err(Failure::TooManyFiles) } else { Ok(()) }
    }

    pub fn into_reports(self) -> Result<Vec<NamedReport>, Failure> {
        let mut reports = Vec::new();
        for (name, file) in self.reports {
            let contents = Contents::of(file).map_err(|error| Failure::Internal(error.to_string()))?;
            reports.push(NamedReport { name, contents });
        }
        Ok(reports)
    }
}
