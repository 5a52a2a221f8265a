//! Reads the facts of each kind of file, with one function for each. Symbols are read later.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::known_maps::{self, KnownMap, SMALLEST_KNOWN_MAP};
use super::{Depth, sniff, unpack};
use crate::files::{self, Stamp};
use crate::formats::elf::{self, ElfFacts};
use crate::formats::map::{self, MapFacts};
use crate::formats::pdb::{Pdb, PdbFacts};
use crate::formats::pe::{self, Pe, PeFacts};
use crate::model::error::{Error, InFile, Result};
use crate::model::limits;
use crate::model::symbols::Symbols;

/// Maps of up to this size in all keep their symbols, which spares reading them a second time.
const KEPT_MAP_BYTES: u64 = 256 << 20;

/// The size of `IMAGE_DOS_HEADER`, with which every PE file starts.
const DOS_HEADER_BYTES: usize = 64;

/// A file, and what was read from it.
pub(crate) struct Read<T> {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub facts: T,
}

/// `None` for a file met in a folder that only starts like a PE file.
pub(super) fn pe(path: &Path, named: bool) -> Result<Option<Read<PeFacts>>> {
    sniff::refuse_placeholder(path)?;
    let stamp = Stamp::of(path)?;
    let bytes = files::map(path, limits::FILE_BYTES)?;
    match Pe::parse(&bytes) {
        Ok(pe) => Ok(Some(Read { path: path.to_owned(), stamp, facts: pe.facts() })),
        Err(error) => {
            let starts_so_by_chance = bytes.len() < DOS_HEADER_BYTES && !sniff::named_like_binary(path);
            if !named && (pe::is_other_format(&bytes) || starts_so_by_chance) {
                return Ok(None);
            }
            Err(Error::in_file(path, error))
        }
    }
}

/// `None` for an object file or a core dump.
pub(super) fn elf(path: &Path) -> Result<Option<Read<ElfFacts>>> {
    sniff::refuse_placeholder(path)?;
    let stamp = Stamp::of(path)?;
    let facts = elf::facts(&files::map(path, limits::DEBUG_FILE_BYTES)?).in_file(path)?;
    Ok(facts.map(|facts| Read { path: path.to_owned(), stamp, facts }))
}

/// `None` for a compiler's PDB, which describes no binary.
pub(super) fn pdb(path: &Path) -> Result<Option<Read<PdbFacts>>> {
    sniff::refuse_placeholder(path)?;
    let stamp = Stamp::of(path)?;
    let bytes = Arc::new(unpack::pdb_bytes(path)?);
    let Some(pdb) = Pdb::open(bytes).in_file(path)? else { return Ok(None) };
    Ok(Some(Read { path: path.to_owned(), stamp, facts: pdb.facts().in_file(path)? }))
}

/// A map's facts take a pass over the whole file, so its symbols may be kept from the same pass.
pub(super) struct KeptSymbols(Mutex<Option<Box<Symbols>>>);

impl KeptSymbols {
    /// Gives them away. Whoever asks next must read the map again.
    pub fn take(&self) -> Option<Symbols> {
        let symbols = self.0.lock().ok()?.take()?;
        Some(*symbols)
    }
}

/// Reads maps, and keeps their symbols if they will be needed and memory allows.
pub(super) struct MapReader {
    depth: Depth,
    /// Where the facts of large maps are remembered.
    cache: Option<PathBuf>,
    bytes_read: AtomicU64,
}

impl MapReader {
    pub fn new(depth: Depth, cache: Option<PathBuf>) -> Self {
        Self { depth, cache, bytes_read: AtomicU64::new(0) }
    }

    pub fn read(&self, path: &Path) -> Result<(Read<MapFacts>, KeptSymbols)> {
        sniff::refuse_placeholder(path)?;
        let stamp = Stamp::of(path)?;
        let (facts, symbols) = match &self.cache {
            Some(cache) if stamp.size >= SMALLEST_KNOWN_MAP => self.recall_or_parse(path, &stamp, cache)?,
            _ => self.parse(path, &stamp)?,
        };
        Ok((Read { path: path.to_owned(), stamp, facts }, KeptSymbols(Mutex::new(symbols))))
    }

    fn recall_or_parse(&self, path: &Path, stamp: &Stamp, cache: &Path) -> Result<(MapFacts, Option<Box<Symbols>>)> {
        let file_hash = known_maps::file_hash(path, stamp)?;
        let known = KnownMap::new(cache, file_hash);
        if let Some(facts) = known.facts() {
            return Ok((MapFacts { file_hash: Some(file_hash), ..facts }, None));
        }
        let (facts, symbols) = self.parse(path, stamp)?;
        // The hash and the facts must be of the same bytes.
        stamp.still_holds(path)?;
        known.remember(&facts);
        Ok((MapFacts { file_hash: Some(file_hash), ..facts }, symbols))
    }

    fn parse(&self, path: &Path, stamp: &Stamp) -> Result<(MapFacts, Option<Box<Symbols>>)> {
        let total = self.bytes_read.fetch_add(stamp.size, Ordering::Relaxed) + stamp.size;
        let keep = self.depth == Depth::Symbols && total <= KEPT_MAP_BYTES;
        let mut symbols: Option<Box<Symbols>> = keep.then(Box::default);
        let facts = map::read(files::open(path, limits::FILE_BYTES)?, symbols.as_deref_mut()).in_file(path)?;
        Ok((facts, symbols))
    }
}
