//! Puts a finished database into the store, so that no removal that runs meanwhile can take it.
//!
//! `announcement.rs` explains why the steps have this order.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use super::announcement::Announced;
use super::record::Note;
use super::{ArchiveRecord, Store, StoreError, layout};
use crate::files;
use crate::model::error::{Error, Result};
use crate::model::identity::Identity;
use crate::symdb::Database;

/// A write is repeated only when a further removal has met it.
pub(super) const ATTEMPTS: usize = 10;

/// A database gains a salt for each removal that it outlives. This bounds the search for the file that it came from.
const SALTS_SEARCHED: u32 = 64;
const HIGHER_SALTS_SEARCHED: u32 = 4;

/// Where a database now lies.
pub(crate) struct Stored {
    pub path: PathBuf,
    /// False if the store had both the database and all that the record says, apart from its time and its commit.
    pub is_new: bool,
}

/// Which of the store's records may stand in for the one that is being added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StandIns {
    Any,
    /// Those with a label may be about to go.
    Unlabelled,
}

/// The files that one attempt has written, or found in place.
struct Written {
    stored: Stored,
    records: Vec<PathBuf>,
    index_entries: Vec<PathBuf>,
    /// A delta's keyframe and its pin.
    keyframe_files: Vec<PathBuf>,
    /// Records that say no more than `records` do.
    superseded: Vec<PathBuf>,
    /// Databases that may be deltas of the same inputs.
    deltas: Vec<PathBuf>,
}

impl Store {
    /// The intact, complete database that was made from inputs with a hash that `are_inputs` accepts.
    pub(crate) fn made_from(&self, identity: &Identity, are_inputs: impl Fn(&str) -> bool) -> Option<Database> {
        let folder = layout::build_folder(&self.root, identity);
        for (_, record) in self.readable_records(&self.entries(&folder).ok()?) {
            if are_inputs(&record.inputs)
                && files::is_plain_name(&record.database)
                && let Ok(database) = self.open_keyframe(&folder.join(&record.database))
            {
                return Some(database);
            }
        }
        None
    }

    /// Writes the index entries, the database and the record, in that order. `record.database` is set here.
    ///
    /// Once this has succeeded, only a removal that has read the record can take the build. If just the
    /// record's time is news, a record without a label carries it, and replaces the last one that did.
    pub(crate) fn add(&self, database: &Database, record: ArchiveRecord) -> Result<Stored> {
        self.add_with(database, &record, StandIns::Any)
    }

    /// The same for a complete database that was made from `record.inputs`. It replaces any delta of them.
    pub(crate) fn add_whole(&self, database: &Database, record: ArchiveRecord) -> Result<Stored> {
        let written = self.write_safely(database, &record, StandIns::Any)?;
        self.remove_deltas_of(database, &written.deltas).ok();
        Ok(written.stored)
    }

    pub(super) fn add_with(&self, database: &Database, record: &ArchiveRecord, stand_ins: StandIns) -> Result<Stored> {
        Ok(self.write_safely(database, record, stand_ins)?.stored)
    }

    fn write_safely(&self, database: &Database, record: &ArchiveRecord, stand_ins: StandIns) -> Result<Written> {
        let identity = &database.meta.identity;
        let folder = layout::build_folder(&self.root, identity);
        let mut is_new = false;
        for _ in 0..ATTEMPTS {
            let mut written = self.write(database, record, stand_ins)?;
            is_new |= written.stored.is_new;
            if !self.is_safe(&folder, &written)? {
                continue;
            }
            // What is left only tidies up, so its failure changes nothing.
            for entry in layout::index_entries(&self.root, identity, record.release.as_deref()) {
                if !written.index_entries.contains(&entry) {
                    // The first release follows only the plain entry.
                    self.put(&entry, &[]).ok();
                }
            }
            for path in &written.superseded {
                self.backend.delete(path).ok();
            }
            written.stored.is_new = is_new;
            return Ok(written);
        }
        Err(Error::in_file(&folder, StoreError::KeepsChanging))
    }

    /// Stores everything under names that nobody has announced.
    fn write(&self, database: &Database, record: &ArchiveRecord, stand_ins: StandIns) -> Result<Written> {
        let identity = &database.meta.identity;
        let folder = layout::build_folder(&self.root, identity);
        let listed = self.entries(&folder)?;
        let announced = self.announced(&listed)?;
        let old_records = self.readable_records(&listed);

        let mut index_entries = Vec::new();
        for plain in layout::index_entries(&self.root, identity, record.release.as_deref()) {
            let entry = unannounced_entry(plain, &announced);
            self.put(&entry, &[])?;
            index_entries.push(entry);
        }

        let keyframe_files = self.put_keyframe_of(database, &folder)?;
        let copy = UnannouncedCopy::of(database, &folder, &announced)?;
        let path = folder.join(&copy.name);
        let is_new_database = self.put(&path, &copy.bytes)?;

        let record = ArchiveRecord { database: copy.name, ..record.clone() };
        let may_stand_in = |old: &ArchiveRecord| stand_ins == StandIns::Any || old.release.is_none();
        let usable: Vec<_> =
            old_records.iter().filter(|(path, old)| !announced.has(path) && may_stand_in(old)).collect();
        let latest_covering = |wanted: &ArchiveRecord| {
            usable.iter().filter(|(_, old)| old.covers(wanted)).max_by_key(|(_, old)| old.archived)
        };
        let time_only = ArchiveRecord { release: None, ..record.clone() };
        let stand_in = latest_covering(&record);
        let records = match (stand_in, latest_covering(&time_only)) {
            (Some((stand_in, _)), Some((latest, old))) if old.archived >= record.archived => {
                vec![stand_in.clone(), latest.clone()]
            }
            (Some((stand_in, _)), _) if record.release.is_some() => {
                vec![stand_in.clone(), self.put_record(&folder, &time_only, &announced)?]
            }
            _ => vec![self.put_record(&folder, &record, &announced)?],
        };

        let is_superseded = |old: &ArchiveRecord| {
            let is_older_time = old.archived < record.archived && time_only.covers(old) && stand_in.is_some();
            // An earlier attempt's record would be left naming a database that is gone.
            let is_abandoned = copy.passed_over.contains(&old.database)
                && old.release == record.release
                && old.archived <= record.archived
                && record.covers(&ArchiveRecord { database: record.database.clone(), ..old.clone() });
            is_older_time || is_abandoned
        };
        let superseded = old_records.iter().filter(|(path, old)| is_superseded(old) && !records.contains(path));
        let superseded = superseded.map(|(path, _)| path.clone()).collect();
        // A module that did not change is no new build at a new commit.
        let at_any_commit = ArchiveRecord { provenance: Default::default(), ..record.clone() };
        let stored = Stored { path, is_new: is_new_database || latest_covering(&at_any_commit).is_none() };
        let deltas = replacements_made_from(&record, &old_records).into_iter().map(|name| folder.join(name)).collect();
        Ok(Written { stored, records, index_entries, keyframe_files, superseded, deltas })
    }

    /// Whether the files are all there, and no remover that chose without seeing them can still delete one.
    fn is_safe(&self, folder: &Path, written: &Written) -> Result<bool> {
        let in_folder = || written.records.iter().chain([&written.stored.path]);
        let announced = self.announced(&self.entries(folder)?)?;
        if in_folder().chain(&written.index_entries).any(|path| announced.has(path)) {
            return Ok(false);
        }
        // The listing above does not tell: a remover may have finished and withdrawn while it was made or read.
        let listed = self.entries(folder)?;
        if !in_folder().all(|path| listed.contains(path)) {
            return Ok(false);
        }
        for entry in &written.index_entries {
            if !self.has(entry)? {
                return Ok(false);
            }
        }
        self.are_safe(&written.keyframe_files)
    }

    /// A record whose name is announced gets another by being a nanosecond later.
    pub(super) fn put_record(&self, folder: &Path, record: &ArchiveRecord, announced: &Announced) -> Result<PathBuf> {
        let mut record = record.clone();
        loop {
            let text = serde_json::to_vec(&record).map_err(StoreError::CannotEncodeRecord)?;
            let path = folder.join(layout::content_name(&text, layout::RECORD));
            if !announced.has(&path) {
                self.put(&path, &text)?;
                return Ok(path);
            }
            let later = record.archived.checked_add(SignedDuration::from_nanos(1));
            record.archived = later.map_err(|_| Error::in_file(folder, StoreError::KeepsChanging))?;
        }
    }

    pub(super) fn readable_records(&self, listed: &[PathBuf]) -> Vec<(PathBuf, ArchiveRecord)> {
        let paths = listed.iter().filter(|path| files::has_extension(path, layout::RECORD));
        let record_at = |path: &PathBuf| match self.read_note(path) {
            Ok(Note::Record(record)) => Some((path.clone(), *record)),
            _ => None,
        };
        paths.filter_map(record_at).collect()
    }

    /// The copy that a writer stored in place of a database that has been removed since it was listed.
    pub(super) fn salted_copy_of(&self, gone: &Path, open: impl Fn(&Path) -> Result<Database>) -> Option<Database> {
        let is_copy = |database: &Database| {
            // A keyframe that was lost and archived again has a lower salt than its deltas name.
            let mut salts = (0..database.salt().unwrap_or(0).saturating_add(HIGHER_SALTS_SEARCHED))
                .rev()
                .take(SALTS_SEARCHED as usize);
            let name_with = |salt| database.bytes_with_salt(salt).map(|b| layout::content_name(&b, layout::DATABASE));
            salts.any(|salt| name_with(salt).is_ok_and(|name| name == files::name_of(gone)))
        };
        let mut paths = self.entries(files::folder_of(gone)).ok()?;
        paths.retain(|path| files::has_extension(path, layout::DATABASE) && path != gone);
        paths.iter().filter_map(|path| open(path).ok()).find(is_copy)
    }

    /// Returns whether the file had to be written. One of this name with other bytes is damaged, and is replaced.
    pub(super) fn put(&self, path: &Path, bytes: &[u8]) -> Result<bool> {
        let is_there = || self.backend.read(path, bytes.len() as u64 + 1).is_ok_and(|found| found == bytes);
        if is_there() {
            return Ok(false);
        }
        match self.backend.put(path, &mut &*bytes) {
            Ok(()) => Ok(true),
            // On Windows, another process that has just stored the same file may be holding it open.
            Err(_) if is_there() => Ok(false),
            Err(error) => Err(cannot_add(path, error)),
        }
    }
}

/// A database with the lowest salt, from its own on, whose name is not announced.
pub(super) struct UnannouncedCopy<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
    /// The names that it has with the lower salts.
    passed_over: Vec<String>,
}

impl<'a> UnannouncedCopy<'a> {
    pub fn of(database: &'a Database, folder: &Path, announced: &Announced) -> Result<Self> {
        let mut bytes = Cow::Borrowed(database.bytes());
        let mut salt = database.salt()?;
        let mut passed_over = Vec::new();
        loop {
            let name = layout::content_name(&bytes, layout::DATABASE);
            if !announced.has(&folder.join(&name)) {
                return Ok(Self { name, bytes, passed_over });
            }
            passed_over.push(name);
            salt = salt.wrapping_add(1);
            bytes = Cow::Owned(database.bytes_with_salt(salt)?);
        }
    }
}

/// The other databases that were made from a record's inputs, and have replaced an earlier one.
fn replacements_made_from<'a>(record: &ArchiveRecord, others: &'a [(PathBuf, ArchiveRecord)]) -> BTreeSet<&'a str> {
    let fits = |other: &&ArchiveRecord| {
        other.replaces.is_some() && other.inputs == record.inputs && other.database != record.database
    };
    let names = others.iter().map(|(_, other)| other).filter(fits).map(|other| other.database.as_str());
    names.filter(|name| files::is_plain_name(name)).collect()
}

fn unannounced_entry(plain: PathBuf, announced: &Announced) -> PathBuf {
    let mut entry = plain.clone();
    let mut salt = 0;
    while announced.has(&entry) {
        salt += 1;
        entry = layout::salted_entry(&plain, salt);
    }
    entry
}

fn cannot_add(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, StoreError::CannotAdd(error))
}
