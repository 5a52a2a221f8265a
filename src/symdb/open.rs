//! Opens a database of either kind, and joins a delta to its keyframe.

use std::path::Path;
use std::sync::Arc;

use super::complete::Complete;
use super::container::{Bytes, DELTA, Directory};
use super::delta::{self, Delta};
use super::error::{Damage, DatabaseError, Inconsistent};
use super::read::Body;
use super::{Database, Meta};
use crate::files;
use crate::model::error::{Error, InFile, Result};
use crate::model::limits;

/// A file whose checksums hold.
struct Verified {
    file: Bytes,
    directory: Directory,
    meta: Meta,
}

impl Verified {
    fn new(file: Bytes) -> Result<Self> {
        let directory = Directory::read(&file)?;
        directory.verify(&file, None)?;
        Ok(Self { meta: meta_of(&file, &directory)?, file, directory })
    }

    fn open(path: &Path) -> Result<Self> {
        Self::new(Bytes::Mapped(files::map(path, limits::DEBUG_FILE_BYTES)?)).in_file(path)
    }

    fn into_complete(self) -> Result<Database> {
        if self.meta.keyframe.is_some() {
            return Err(DatabaseError::NotComplete.into());
        }
        let complete = Complete::new(self.file, &self.directory).ok_or(Inconsistent)?;
        Ok(Database::new(self.meta, Body::Complete(Arc::new(complete))))
    }

    fn into_delta(self, keyframe: Arc<Database>) -> Result<Database> {
        let path = self.meta.keyframe.clone().ok_or(Damage::KeyframePath)?;
        let wanted = &self.file[self.directory.range(&delta::KEYFRAME_HASH)];
        let tables = match &keyframe.body {
            Body::Complete(complete) if wanted == delta::hash_of_keyframe(complete)? => Arc::clone(complete),
            _ => return Err(DatabaseError::WrongKeyframe(path).into()),
        };
        let delta = Delta::new(self.file, self.directory, tables).ok_or(Inconsistent)?;
        Ok(Database::new(self.meta, Body::Delta { delta: Box::new(delta), keyframe }))
    }
}

fn meta_of(file: &[u8], directory: &Directory) -> Result<Meta> {
    let meta = match Meta::from_json(&file[directory.range(b"META")]) {
        Ok(meta) => meta,
        Err(error) if error.is_data() => return Err(DatabaseError::LaterValue(error).into()),
        Err(error) => return Err(Damage::MalformedMeta(error).into()),
    };
    let is_sound = match &meta.keyframe {
        Some(path) => directory.version == DELTA && delta::is_keyframe_path(path),
        None => directory.version != DELTA,
    };
    if is_sound { Ok(meta) } else { Err(Damage::KeyframePath.into()) }
}

/// Opens a delta's keyframe where a store has it.
fn keyframe_beside(delta: &Path, keyframe: &str) -> Result<Arc<Database>> {
    let path = delta.with_file_name("..").join(keyframe);
    if !files::is_file(&path) {
        return Err(DatabaseError::MissingKeyframe(format!("../{keyframe}"))).in_file(delta);
    }
    Verified::open(&path)?.into_complete().map(Arc::new).in_file(&path)
}

impl Database {
    /// Maps the file into memory and verifies its checksums.
    ///
    /// `postlink store compact` replaces some databases by deltas. A delta also needs its keyframe,
    /// which is looked for where the store has it: in a folder beside the delta's.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::open_with(path, |keyframe| keyframe_beside(path, keyframe))
    }

    /// `find_keyframe` is called only for a delta, with its [`Meta::keyframe`].
    pub(crate) fn open_with(path: &Path, find_keyframe: impl FnOnce(&str) -> Result<Arc<Self>>) -> Result<Self> {
        let file = Verified::open(path)?;
        match file.meta.keyframe.as_deref().map(find_keyframe).transpose()? {
            Some(keyframe) => file.into_delta(keyframe).in_file(path),
            None => file.into_complete().in_file(path),
        }
    }

    /// Refuses a delta.
    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Verified::new(Bytes::Owned(bytes))?.into_complete()
    }

    pub(crate) fn from_delta(bytes: Vec<u8>, keyframe: Arc<Self>) -> Result<Self> {
        Verified::new(Bytes::Owned(bytes))?.into_delta(keyframe)
    }

    /// Reads only which build this is.
    pub(crate) fn peek(path: &Path) -> Result<Meta> {
        let file = files::map(path, limits::DEBUG_FILE_BYTES)?;
        let directory = Directory::read(&file).in_file(path)?;
        directory.verify(&file, Some(b"META")).and_then(|()| meta_of(&file, &directory)).in_file(path)
    }

    /// The same from the first bytes of a file of this length. `None` if they do not tell, or are damaged.
    pub(crate) fn peek_at_start(start: &[u8], length: u64) -> Option<Meta> {
        let directory = Directory::at_start(start, length.try_into().ok()?).ok()?;
        let mut sections = directory.tags().filter(|tag| tag == b"META");
        if sections.nth(1).is_some() || directory.range(b"META").end > start.len() {
            return None;
        }
        directory.verify(start, Some(b"META")).and_then(|()| meta_of(start, &directory)).ok()
    }
}
