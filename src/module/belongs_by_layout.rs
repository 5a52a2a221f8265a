//! Whether a GNU ld, Delphi or C++Builder map is a binary's own.
//!
//! These maps have no timestamp. The code sections must have the same places and sizes, the entry
//! point must agree, and no code may start in the middle of a function of the binary's unwind table.

use super::belongs::Mismatch;
use super::read::Read;
use crate::files;
use crate::formats::map::{Dialect, MapFacts};
use crate::formats::pe::{Pe, PeFacts};
use crate::model::address::Section;
use crate::model::error::{InFile, Result};
use crate::model::limits;
use crate::model::symbols::Extent;

/// What linkers round a section's size up to: nothing, a word, a paragraph, a sector or a page.
const ROUNDINGS: [u32; 6] = [1, 4, 8, 16, 0x200, 0x1000];

/// Sections that move when a binary's resources are edited.
const MOVABLE_SECTIONS: [&str; 2] = [".rsrc", ".reloc"];

/// `expected` says that the map lies where the binary's own should.
pub(super) fn map(map: &MapFacts, pe: &Read<PeFacts>, expected: bool) -> Result<(), Mismatch> {
    // Many programs have the same size in pages, so a map that names no module needs more.
    let roundings = if expected || !map.name.is_empty() { &ROUNDINGS[..] } else { &[1] };
    sections_agree(map, &pe.facts, roundings)?;
    let entry = pe.facts.entry;
    let entry_agrees = match map.entry {
        Some(listed) => listed == entry,
        // GNU ld does not say which symbol it is. A DLL need not have one.
        None if map.dialect == Dialect::Gnu => entry.0 == 0 || map.code_starts.iter().any(|start| start.rva == entry),
        None => true,
    };
    if !entry_agrees {
        return Err(Mismatch::EntryPoint);
    }
    let mut extents = unwind_extents(pe).map_err(Mismatch::Unreadable)?;
    extents.sort_unstable_by_key(|extent| extent.start);
    for start in map.code_starts.iter().filter(|start| !start.may_be_label) {
        let before = &extents[..extents.partition_point(|extent| extent.start < start.rva.0)];
        if before.last().is_some_and(|extent| start.rva.0 < extent.end) {
            let section = map.sections.iter().find(|section| section.contains(start.rva));
            return Err(Mismatch::CodeSection {
                name: section.map(|section| section.name.clone()).unwrap_or_default(),
            });
        }
    }
    Ok(())
}

/// Sections are matched by address, since these maps name and number them in their own ways.
fn sections_agree(map: &MapFacts, pe: &PeFacts, roundings: &[u32]) -> Result<(), Mismatch> {
    if !map.sections.iter().any(|section| section.code) && pe.has_code() {
        return Err(Mismatch::CodeSection { name: ".text".to_owned() });
    }
    for listed in &map.sections {
        let actual = pe.sections.iter().find(|section| section.start == listed.start);
        if listed.code {
            if !actual.is_some_and(|actual| has_same_size(listed, actual, roundings)) {
                return Err(Mismatch::CodeSection { name: listed.name.clone() });
            }
        } else if map.dialect == Dialect::Gnu && actual.is_none() && !MOVABLE_SECTIONS.contains(&listed.name.as_str()) {
            // Only here is each listed section one of the binary's: Borland's linkers join data segments.
            return Err(Mismatch::DataSection { name: listed.name.clone() });
        }
    }
    Ok(())
}

fn has_same_size(listed: &Section, actual: &Section, roundings: &[u32]) -> bool {
    roundings.iter().any(|&unit| listed.size.checked_next_multiple_of(unit) == Some(actual.size))
}

fn unwind_extents(pe: &Read<PeFacts>) -> Result<Vec<Extent>> {
    let bytes = files::map(&pe.path, limits::FILE_BYTES)?;
    Ok(Pe::parse(&bytes).in_file(&pe.path)?.extents())
}
