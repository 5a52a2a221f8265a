//! Breakpad symbol files, the `.sym` texts that dump_syms writes.
//!
//! The format is described in Breakpad's `docs/symbol_files.md`. Its addresses are RVAs.

mod error;
mod header;
mod records;
mod symbols;

pub(crate) use header::{Header, has_magic};
pub(crate) use symbols::Contents;

use crate::model::address::{PAGE_BYTES, Rva, Section};
use crate::model::error::Result;
use records::Record;

/// Stands for the further names of an address, which the file says there are but does not give.
const FOLDED_ALIAS: &str = "[other functions with the same code]";

#[derive(Clone, Debug)]
pub(crate) struct BreakpadFacts {
    pub header: Header,
    /// The file names no sections. This is one that spans all of its records, if it has any.
    pub sections: Vec<Section>,
}

/// Needs only the start of the file.
pub(crate) fn header(bytes: &[u8]) -> Result<Header> {
    header::read(&records::plain_text(bytes))
}

pub(crate) fn facts(bytes: &[u8]) -> Result<BreakpadFacts> {
    let text = records::plain_text(bytes);
    let header = header::read(&text)?;
    let (mut start, mut end) = (u32::MAX, 0);
    records::each(&text, |record| {
        let code = match record {
            Record::Function { code, .. } | Record::StackWin { code, .. } | Record::StackCfiInit { code } => code,
            // A PUBLIC record has no size. The last one is taken to reach no further than its page.
            Record::Public { address, .. } => address..(address | (PAGE_BYTES as u32 - 1)).saturating_add(1),
            _ => return Ok(()),
        };
        if !code.is_empty() {
            start = start.min(code.start);
            end = end.max(code.end);
        }
        Ok(())
    })?;
    let mut sections = Vec::new();
    if start < end {
        // Sections count from 1, so no report's `section:offset` is taken to mean this one.
        sections.push(Section { number: 0, name: "code".to_owned(), start: Rva(start), size: end - start, code: true });
    }
    Ok(BreakpadFacts { header, sections })
}

pub(crate) fn contents(bytes: &[u8], facts: &BreakpadFacts) -> Result<Contents> {
    let mut contents = symbols::read(&records::plain_text(bytes))?;
    contents.symbols.boundaries.extend(facts.sections.iter().map(|section| section.end().0));
    Ok(contents)
}
