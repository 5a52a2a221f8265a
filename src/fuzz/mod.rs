//! An entry point for each reader of outside bytes, for fuzz/run.sh and the mutation test.
//! An error is a fine outcome; a panic or a hang is a finding. So is a panic in our own code that a
//! guard has turned into an error.

mod base_file;
#[cfg(test)]
mod mutations;
mod panics;
mod pe;
mod reports;
mod routes;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use xxhash_rust::xxh3::xxh3_64;

use crate::formats::link::{Options, build_log, project, tlog};
use crate::formats::pdb::Pdb;
use crate::formats::unwind::{self, UnwindTable};
use crate::formats::zip::{Names, Zip};
use crate::formats::{breakpad, dwarf, elf, listing, map, proc_maps};
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::model::names;
use crate::model::symbols::Symbols;
use crate::module::{self, Module, Search};
use crate::symdb::{self, Database, Frames, Meta};

/// Feeds `bytes` to the reader that fuzz/seeds.txt calls `target`.
pub fn feed(target: &str, bytes: &[u8]) {
    panics::fail_on_our_panic(|| {
        // Refusing the input is as good as reading it.
        read(target, bytes).ok();
    });
}

fn read(target: &str, bytes: &[u8]) -> Result<()> {
    let text = || String::from_utf8_lossy(bytes);
    match target {
        "map" => read_map(bytes),
        "listing" => read_listing(&text()),
        "crash" => reports::read_crash(&text()),
        "link" => read_link(&text()),
        "base-file" => base_file::read_base_file(bytes),
        "pe" => pe::read_pe(bytes),
        "database" => Database::from_bytes(resealed(bytes)).and_then(|database| read_all_of(&database)),
        "delta" => read_delta(bytes),
        "proc-maps" => read_proc_maps(&text()),
        "pdb" => read_pdb(bytes),
        "elf" => read_elf(bytes),
        "breakpad" => read_breakpad(bytes),
        "zip" => read_zip(bytes),
        "minidump" | "core" => reports::read_minidump(bytes),
        "routes" => {
            routes::ask(bytes);
            Ok(())
        }
        _ => panic!("there is no target {target}"),
    }
}

/// Whatever a reader accepts must make a database that can be read in full.
fn archive(mut symbols: Symbols, table: Option<UnwindTable>) -> Result<()> {
    symbols.finish();
    let database = Database::from_bytes(symdb::write(Meta::default(), symbols, table)?);
    database.and_then(|database| read_all_of(&database)).expect("a fresh database is sound");
    Ok(())
}

fn read_all_of(database: &Database) -> Result<()> {
    let (mut frames, mut budget) = (Frames::default(), 64_usize);
    database.each_span(|code, raw_frames| {
        let outermost = &raw_frames[raw_frames.len() - 1];
        database.aliases(database.function(outermost)?.entry)?;
        if let Some(left) = budget.checked_sub(1) {
            budget = left;
            database.lookup(code.start, &mut frames)?;
            database.unwind_at(Rva(code.start));
            outermost.file.map(|number| database.file(number)).transpose()?;
            names::undecorate(&String::from_utf8_lossy(&database.name(outermost.name)?), true);
        }
        Ok(())
    })?;
    for entry in database.unwind_entries().take(64) {
        let (code, program) = entry?;
        database.meta.unwind.map(|scheme| unwind::records(scheme, &code, program));
    }
    Ok(())
}

/// `bytes` are a delta against [`KEYFRAME`]. If they are a complete database, such a delta is made of it.
fn read_delta(bytes: &[u8]) -> Result<()> {
    let file = resealed(bytes);
    let Ok(complete) = Database::from_bytes(file.clone()) else {
        return read_all_of_delta(&Database::from_delta(file, Arc::clone(&KEYFRAME))?);
    };
    let delta = Database::from_delta(complete.delta_against(&KEYFRAME, "key/hash.pldb")?, Arc::clone(&KEYFRAME))?;
    delta.answers_as(&complete).map(drop)
}

pub(crate) fn read_all_of_delta(delta: &Database) -> Result<()> {
    read_all_of(delta)?;
    delta.name_before(Rva(u32::MAX))?;
    // This reads every table, to make a complete database.
    delta.with_meta(&delta.meta).map(drop)
}

static KEYFRAME: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let path = "tests/data/format-2/store/builds/paint/69570a80/934b16c3b1271129fec5ca18.pldb";
    Arc::new(Database::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect("the keyframe is sound"))
});

/// Mends the checksums, or no changed database would get past them.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let mut file = bytes.to_vec();
    mend_checksums(&mut file);
    file
}

/// Stops with `None` where the file is too short for what its directory says.
fn mend_checksums(file: &mut [u8]) -> Option<()> {
    const SECTION_COUNT_AT: usize = 12;
    const DIRECTORY_AT: usize = 16;
    // An entry has a tag of 4 bytes, a size of 8 and a checksum of 8.
    const ENTRY_BYTES: usize = 20;

    let directory_end = DIRECTORY_AT + ENTRY_BYTES * usize::from(*file.get(SECTION_COUNT_AT)?);
    let mut start = directory_end + 8;
    for entry in (DIRECTORY_AT..directory_end).step_by(ENTRY_BYTES) {
        let size = u32::from_le_bytes(*file.get(entry + 4..)?.first_chunk()?) as usize;
        let checksum = xxh3_64(file.get(start..start + size)?);
        file[entry + 12..entry + ENTRY_BYTES].copy_from_slice(&checksum.to_le_bytes());
        start += size;
    }
    let checksum = xxh3_64(file.get(..directory_end)?);
    file.get_mut(directory_end..directory_end + 8)?.copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

fn read_map(bytes: &[u8]) -> Result<()> {
    let mut symbols = Symbols::default();
    map::read(bytes, Some(&mut symbols))?;
    archive(symbols, None)
}

fn read_breakpad(bytes: &[u8]) -> Result<()> {
    let contents = breakpad::contents(bytes, &breakpad::facts(bytes)?)?;
    archive(contents.symbols, Some(contents.unwind))
}

fn read_zip(bytes: &[u8]) -> Result<()> {
    let (mut zip, entries) = Zip::open(bytes, Names::PercentEncoded, 1 << 24)?;
    entries.iter().try_for_each(|entry| zip.unpack(entry, &mut std::io::sink()))
}

fn read_listing(text: &str) -> Result<()> {
    for function in listing::read(text)? {
        function.instruction_at(9);
    }
    Ok(())
}

/// For a project that is read on its own.
struct NoFiles;

impl project::Loader for NoFiles {
    fn find(&self, _: &std::path::Path, _: &str) -> project::Lookup {
        project::Lookup::Missing
    }

    fn read(&self, _: &std::path::Path) -> Option<String> {
        None
    }
}

fn read_link(text: &str) -> Result<()> {
    Options::parse(text).opt_ref();
    tlog::read(text);
    build_log::read(text);
    project::read(text, std::path::Path::new("/a.vcxproj"), Some("Release"), &NoFiles).map(drop)
}

fn read_proc_maps(text: &str) -> Result<()> {
    let code = elf::Segment { start: Rva(0x1000), file: 0x400..0x2000, code: true };
    for file in proc_maps::read(text)? {
        file.load_address(&[]);
        file.load_address(std::slice::from_ref(&code));
    }
    Ok(())
}

fn read_pdb(bytes: &[u8]) -> Result<()> {
    let Some(pdb) = Pdb::open(Arc::new(bytes.to_vec()))? else { return Ok(()) };
    // The symbols are read even if these fail.
    pdb.facts().ok();
    pdb.compile_commands().ok();
    let omap = pdb.omap()?;
    archive(pdb.symbols(&[], &omap)?, pdb.frame_data(&omap).ok())
}

fn read_elf(bytes: &[u8]) -> Result<()> {
    elf::build_id_in_head(bytes);
    dwarf::shared_link(bytes);
    dwarf::split_links(bytes).ok();
    let Some(facts) = elf::facts(bytes)? else { return Ok(()) };
    let table = dwarf::unwind_table(&[bytes], &facts);
    archive(elf::symbols(bytes, &facts, &dwarf::OtherFiles::default())?, table)
}

static DEMO: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let folders = ["examples/demo/bin", "tests/data/worked-example"];
    module::find(&folders.map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)), &Search::default()).modules
});
