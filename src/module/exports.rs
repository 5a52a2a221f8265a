//! Adds the binary's export table to its symbols.

use super::Module;
use super::parts::Image;
use crate::files;
use crate::formats::elf;
use crate::formats::pe::Pe;
use crate::model::address::{Rva, Section};
use crate::model::error::{InFile, Result};
use crate::model::exports::{Export, ExportTarget};
use crate::model::identity::Machine;
use crate::model::limits;
use crate::model::symbols::{PublicSymbol, Symbols};

/// On 32-bit ARM the lowest bit says that the code is Thumb, and is no part of the address.
const THUMB_BIT: u32 = 1;

impl Module {
    /// `None` without the binary, or if its table is damaged.
    pub fn export_table(&self) -> Result<Option<Vec<Export>>> {
        Ok(match self.image() {
            Some(Image::Pe(pe)) => {
                Pe::parse(&files::map(&pe.path, limits::FILE_BYTES)?).in_file(&pe.path)?.export_table()
            }
            Some(Image::Elf(file)) if !file.facts.debug_only => {
                elf::exports(&files::map(&file.path, limits::DEBUG_FILE_BYTES)?)
            }
            Some(Image::Elf(_)) | None => None,
        })
    }
}

/// A damaged table is left out: that is no reason to lose the symbols.
pub(super) fn add(pe: &Pe<'_>, symbols: &mut Symbols) {
    symbols.exports = pe.export_table();
}

/// Names functions by their exports, for a binary that has no symbols. Most functions are not
/// exported, so `witness` must then find where they start.
pub(super) fn add_as_names(pe: &Pe<'_>, sections: &[Section], symbols: &mut Symbols) -> Result<()> {
    symbols.may_lack_functions = true;
    for export in pe.export_table().unwrap_or_default() {
        let (Some(name), ExportTarget::Address(address)) = (export.name, export.target) else { continue };
        let address = if pe.machine() == Machine::Arm { address & !THUMB_BIT } else { address };
        if sections.iter().any(|section| section.code && section.contains(Rva(address))) {
            let name = if is_decorated(&name) { symbols.linker_name(&name)? } else { symbols.plain_name(&name)? };
            symbols.publics.push(PublicSymbol { address, name, size: 0 });
        }
    }
    Ok(())
}

/// The linker has already taken the underscore off a plain C name, so that of `_exit` is its own.
fn is_decorated(name: &[u8]) -> bool {
    name.contains(&b'@') || name.starts_with(b"_Z") || name.starts_with(b"_RN")
}
