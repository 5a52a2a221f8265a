//! Whether a map, PDB or debug file is a binary's own. Each function says why not.

use std::path::Path;

use super::belongs_by_layout;
use super::read::Read;
use crate::files;
use crate::formats::elf::ElfFacts;
use crate::formats::map::{Dialect, MapFacts};
use crate::formats::pdb::PdbFacts;
use crate::formats::pe::{Pe, PeFacts};
use crate::model::address::Section;
use crate::model::error::{Error, Result};
use crate::model::identity::{DebugId, file_name, stem};
use crate::model::limits;

/// Set in the address of Thumb code. A map and its binary need not agree on it.
const THUMB_BIT: u32 = 1;

/// How much of a code section a map may leave unaccounted for, where nothing else vouches for the map.
const MAX_UNLISTED_BYTES: u32 = 16;

/// Sections that move when a binary's resources are edited.
const MOVABLE_SECTIONS: [&str; 2] = [".rsrc", ".reloc"];

/// Why a symbol file is not a binary's own.
#[derive(Clone, Debug)]
pub(crate) enum Mismatch {
    Timestamp {
        found: u32,
        wanted: u32,
    },
    CodeSection {
        name: String,
    },
    DataSection {
        name: String,
    },
    EntryPoint,
    /// The map is of the module with this name.
    OtherModule {
        name: String,
    },
    /// The binary asks for no PDB.
    LinkedWithoutDebug,
    PdbId {
        found: DebugId,
        wanted: DebugId,
    },
    BuildId {
        found: Option<DebugId>,
        wanted: DebugId,
    },
    /// The CRC-32 is not the one in `.gnu_debuglink`.
    Checksum,
    /// The file could not be read for its CRC-32.
    Unreadable(Error),
    /// An unstripped binary has other code or data than the stripped one.
    OtherCode,
    /// The binary has neither a build id nor a `.gnu_debuglink`.
    NoProof,
}

/// How closely a map must fit its binary.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// Tools may have added code to the binary, or given it another entry point.
    Loose,
    Exact,
}

/// A parallel build links many modules in one second, so a timestamp alone vouches for no map.
/// `expected` says that the map lies where the binary's own should.
pub(super) fn map_file(map: &Read<MapFacts>, pe: &Read<PeFacts>, expected: bool) -> Result<(), Mismatch> {
    let name = &map.facts.name;
    let is_name = |path: &str| stem(file_name(path)).to_lowercase() == name.to_lowercase();
    let binary_name = files::name_of(&pe.path);
    let linked_name = pe.facts.linked_name.as_deref();
    let is_vouched_for = expected && map.facts.timestamp.is_some() && is_name(linked_name.unwrap_or(&binary_name));
    match map.facts.dialect {
        Dialect::Microsoft => layout(&map.facts, &pe.facts, if is_vouched_for { Fit::Loose } else { Fit::Exact })?,
        Dialect::Gnu | Dialect::Delphi => belongs_by_layout::map(&map.facts, pe, expected)?,
    }

    // A .def file can put any name into the export table, and /PDB any on the PDB. So one that agrees is enough.
    let a_name_agrees = is_name(&binary_name)
        || linked_name.is_some_and(is_name)
        || pe.facts.code_view.as_ref().is_some_and(|code_view| is_name(&code_view.path));
    let were_renamed_together = stem(&files::name_of(&map.path)).eq_ignore_ascii_case(stem(&binary_name));
    if name.is_empty() || a_name_agrees || were_renamed_together {
        return Ok(());
    }
    if linked_name.is_some() || has_another_binary(map, &pe.path) {
        return Err(Mismatch::OtherModule { name: name.clone() });
    }
    Ok(())
}

/// Whether the module that the map names lies beside either file, with other code than `binary`.
fn has_another_binary(map: &Read<MapFacts>, binary: &Path) -> bool {
    let code_hash = |path: &Path| {
        let bytes = files::map(path, limits::FILE_BYTES).ok()?;
        let pe = Pe::parse(&bytes).ok()?;
        layout(&map.facts, &pe.facts(), Fit::Exact).is_ok().then(|| pe.code_hash())
    };
    for neighbour in [&map.path, binary] {
        for extension in ["exe", "dll"] {
            let named = files::beside(neighbour, &format!("{}.{extension}", file_name(&map.facts.name)));
            if let Some(hash) = code_hash(&named) {
                return code_hash(binary) != Some(hash);
            }
        }
    }
    false
}

/// The base is left out of the comparison, since a rebase changes it.
fn layout(map: &MapFacts, pe: &PeFacts, fit: Fit) -> Result<(), Mismatch> {
    if let Some(found) = map.timestamp
        && found != pe.timestamp
    {
        return Err(Mismatch::Timestamp { found, wanted: pe.timestamp });
    }
    for listed in &map.sections {
        let actual = pe.sections.iter().find(|section| section.number == listed.number);
        if listed.code {
            if !actual.is_some_and(|actual| code_section_fits(map, listed, actual, fit)) {
                return Err(Mismatch::CodeSection { name: listed.name.clone() });
            }
        } else if !MOVABLE_SECTIONS.contains(&listed.name.as_str())
            && actual.is_none_or(|actual| actual.start != listed.start)
        {
            return Err(Mismatch::DataSection { name: listed.name.clone() });
        }
    }
    // In an incremental link, the binary's entry point is a thunk.
    if fit == Fit::Exact
        && !map.incremental
        && map.entry.is_some_and(|entry| entry.0 & !THUMB_BIT != pe.entry.0 & !THUMB_BIT)
    {
        return Err(Mismatch::EntryPoint);
    }
    Ok(())
}

/// Whether the code section that the map has `listed` can be the binary's `actual` one.
fn code_section_fits(map: &MapFacts, listed: &Section, actual: &Section, fit: Fit) -> bool {
    if listed.start != actual.start || listed.size > actual.size {
        return false;
    }
    // lld-link lists import thunks past the size that it gives for the section.
    let last_symbol_offset = match map.last_code_symbol {
        Some(last) if actual.contains(last) => last.0 - actual.start.0,
        _ => 0,
    };
    let unlisted = actual.size.saturating_sub(listed.size.max(last_symbol_offset));
    fit == Fit::Loose || unlisted <= MAX_UNLISTED_BYTES
}

pub(super) fn pdb(pdb: &PdbFacts, pe: &PeFacts) -> Result<(), Mismatch> {
    match &pe.code_view {
        None => Err(Mismatch::LinkedWithoutDebug),
        Some(wanted) if pdb.matches(&wanted.id) => Ok(()),
        Some(wanted) => Err(Mismatch::PdbId { found: pdb.id.clone(), wanted: wanted.id.clone() }),
    }
}

/// `crc32` reads the whole debug file, so it is called only when nothing else decides.
pub(super) fn debug_file(
    debug: &ElfFacts,
    elf: &ElfFacts,
    crc32: impl FnOnce() -> Result<u32>,
) -> Result<(), Mismatch> {
    if let Some(wanted) = &elf.build_id {
        if debug.build_id.as_ref() != Some(wanted) {
            return Err(Mismatch::BuildId { found: debug.build_id.clone(), wanted: wanted.clone() });
        }
        return Ok(());
    }
    let is_unstripped_copy = !debug.debug_only && debug.code_hash == elf.code_hash;
    if is_unstripped_copy {
        return Ok(());
    }
    let Some((_, wanted)) = &elf.debug_link else { return Err(Mismatch::NoProof) };
    match crc32() {
        Ok(found) if found == *wanted => Ok(()),
        Ok(_) => Err(Mismatch::Checksum),
        Err(error) => Err(Mismatch::Unreadable(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::address::Rva;
    use crate::module::sample;

    /// `Belongs`, or the name of the mismatch.
    fn outcome(result: Result<(), Mismatch>) -> String {
        match result {
            Ok(()) => "Belongs".to_owned(),
            Err(why) => format!("{why:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
        }
    }

    #[test]
    fn a_map_belongs_by_its_timestamp_and_sections() {
        type Change = fn(&mut MapFacts, &mut PeFacts);
        let with_timestamp: &[(&str, Change, &str)] = &[
            ("as linked", |_, _| {}, "Belongs"),
            ("rebased", |_, pe| pe.base.0 += 0x10000, "Belongs"),
            ("linked again", |_, pe| pe.timestamp += 1, "Timestamp"),
            ("code moved", |_, pe| pe.sections[0].start.0 += 0x1000, "CodeSection"),
            ("less code", |_, pe| pe.sections[0].size -= 1, "CodeSection"),
            ("more code", |_, pe| pe.sections[0].size += 17, "Belongs"),
            ("data moved", |map, _| map.sections[1].start.0 += 0x1000, "DataSection"),
            ("data gone", |_, pe| pe.sections.truncate(1), "DataSection"),
            (
                "resources moved",
                |map, _| {
                    map.sections[1].name = ".rsrc".to_owned();
                    map.sections[1].start.0 += 0x1000;
                },
                "Belongs",
            ),
        ];
        let without_timestamp: &[(&str, Change, &str)] = &[
            ("as linked", |_, _| {}, "Belongs"),
            ("padded", |_, pe| pe.sections[0].size += 16, "Belongs"),
            ("more code", |_, pe| pe.sections[0].size += 17, "CodeSection"),
            (
                "thunks past the section's row",
                |map, pe| {
                    pe.sections[0].size = 0x106;
                    map.last_code_symbol = Some(Rva(0x1100));
                },
                "Belongs",
            ),
            ("Thumb entry", |_, pe| pe.entry.0 |= 1, "Belongs"),
            ("another entry", |_, pe| pe.entry.0 += 2, "EntryPoint"),
        ];
        let codec = sample("examples/demo/bin/codec.dll");
        for (cases, timestamp) in [(with_timestamp, codec.map().unwrap().timestamp), (without_timestamp, None)] {
            for (case, change, expected) in cases {
                let mut facts = MapFacts { timestamp, ..codec.map().unwrap().clone() };
                let mut pe = codec.pe().unwrap().clone();
                change(&mut facts, &mut pe);
                let fit = if timestamp.is_some() { Fit::Loose } else { Fit::Exact };
                assert_eq!(outcome(layout(&facts, &pe, fit)), *expected, "{case}, with timestamp {timestamp:?}");
            }
        }
    }

    #[test]
    fn a_pdb_belongs_by_its_id() {
        let codec = sample("examples/demo/bin/codec.dll");
        let filter = sample("examples/demo/bin/filter.dll");
        let without_debug = PeFacts { code_view: None, ..codec.pe().unwrap().clone() };
        for (pe, expected) in
            [(codec.pe().unwrap(), "Belongs"), (filter.pe().unwrap(), "PdbId"), (&without_debug, "LinkedWithoutDebug")]
        {
            assert_eq!(outcome(pdb(codec.pdb().unwrap(), pe)), expected);
        }
    }

    #[test]
    fn a_debug_file_belongs_by_build_id_or_else_by_code_or_checksum() {
        const CRC: u32 = 7;
        let library = sample("tests/data/seeds/libcodec.so");
        // A file with no code of its own is a separate debug file.
        let facts = |id: Option<&str>, code: Option<&str>, linked_crc: Option<u32>| ElfFacts {
            build_id: id.map(DebugId::from_hex),
            code_hash: code.map(str::to_owned),
            is_hashed_whole: false,
            debug_only: code.is_none(),
            debug_link: linked_crc.map(|crc| ("a.debug".to_owned(), crc)),
            ..library.elf().unwrap().clone()
        };
        for (debug, binary, expected) in [
            (facts(Some("AA"), None, None), facts(Some("AA"), Some("x"), Some(0)), "Belongs"),
            (facts(Some("BB"), None, None), facts(Some("AA"), Some("x"), Some(CRC)), "BuildId"),
            (facts(None, Some("x"), None), facts(Some("AA"), Some("x"), Some(CRC)), "BuildId"),
            (facts(None, Some("x"), None), facts(None, Some("x"), None), "Belongs"),
            (facts(None, Some("y"), None), facts(None, Some("x"), None), "NoProof"),
            (facts(None, None, None), facts(None, Some("x"), Some(CRC)), "Belongs"),
            (facts(None, None, None), facts(None, Some("x"), Some(0)), "Checksum"),
        ] {
            assert_eq!(outcome(debug_file(&debug, &binary, || Ok(CRC))), expected, "{debug:?} for {binary:?}");
        }
    }
}
