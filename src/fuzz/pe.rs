//! Windows binaries: their facts, their unwind data and a rebase.

use super::archive;
use crate::formats::dwarf;
use crate::formats::pe::Pe;
use crate::model::address::Va;
use crate::model::error::Result;
use crate::model::symbols::Symbols;

pub(super) fn read_pe(bytes: &[u8]) -> Result<()> {
    let pe = Pe::parse(bytes)?;
    let facts = pe.facts();
    let (extents, table) = (pe.extents(), pe.unwind_table());
    pe.export_names();
    if let Ok(moved) = pe.rebased(Va(0x6123_0000)) {
        let moved = Pe::parse(&moved).expect("a rebased image has its headers");
        let there_and_back = moved.rebased(facts.base);
        // A rebase corrects a wrong checksum, so the original goes through one too.
        assert!(there_and_back.ok() == pe.rebased(facts.base).ok(), "a rebase can be undone");
    }
    pe.code_hash();
    pe.stripped_hash();
    let mut symbols =
        if facts.has_dwarf { dwarf::mingw_symbols(bytes, facts.base, &facts.sections)? } else { Symbols::default() };
    pe.add_coff_functions(&mut symbols)?;
    symbols.extents = extents;
    archive(symbols, table)
}
