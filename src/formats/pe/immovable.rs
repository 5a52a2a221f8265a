//! Whether the headers of an image forbid a rebase.

use std::mem::offset_of;

use object::LittleEndian as LE;
use object::pe;

use super::{Pe, Role};
use crate::formats::cursor::Cursor;
use crate::model::identity::Machine;

/// Why the headers of an image forbid a rebase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Immovable {
    Exe,
    Driver,
    Managed,
    Signed,
    StrongNamed,
    /// Linked with /FIXED.
    Fixed,
    NoRelocations,
    /// ARM64X, ARM64EC or CHPE.
    Hybrid,
    UnknownMachine,
}

impl Immovable {
    /// Whether linking again with /BASE is the way to give it another base.
    pub fn needs_relink(self) -> bool {
        matches!(self, Self::Fixed | Self::NoRelocations | Self::Hybrid | Self::UnknownMachine)
    }
}

impl Pe<'_> {
    /// Why the headers forbid a rebase, if they do.
    pub(super) fn immovable(&self) -> Option<Immovable> {
        let has = |index| self.directories.get(index).is_some_and(|directory| directory.size.get(LE) > 0);
        let has_code = self.sections().iter().any(|section| section.code);
        let reason = match self.role() {
            Role::Exe => Immovable::Exe,
            Role::Driver => Immovable::Driver,
            Role::Managed => Immovable::Managed,
            Role::Dll if has(pe::IMAGE_DIRECTORY_ENTRY_SECURITY) => Immovable::Signed,
            Role::Dll if self.has_clr_flag(pe::COMIMAGE_FLAGS_STRONGNAMESIGNED) => Immovable::StrongNamed,
            Role::Dll if self.is_fixed() => Immovable::Fixed,
            Role::Dll if has_code && !has(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) => Immovable::NoRelocations,
            Role::Dll if self.is_hybrid() => Immovable::Hybrid,
            Role::Dll if self.machine() == Machine::Other => Immovable::UnknownMachine,
            Role::Dll => return None,
        };
        Some(reason)
    }

    /// Whether it holds code for two instruction sets.
    pub(super) fn is_hybrid(&self) -> bool {
        matches!(self.machine_code, pe::IMAGE_FILE_MACHINE_ARM64EC | pe::IMAGE_FILE_MACHINE_ARM64X)
            || self.chpe_metadata_pointer().is_some_and(|pointer| pointer != 0)
    }

    /// `None` if there is no load configuration, or one too old to have this field.
    fn chpe_metadata_pointer(&self) -> Option<u64> {
        let directory = self.directories.get(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG)?;
        let config = self.bytes_at(directory.virtual_address.get(LE))?;
        let size = Cursor(config).u32().ok()?;
        let config = config.get(..size as usize)?;
        if self.is_64_bit {
            Cursor::at(config, offset_of!(pe::ImageLoadConfigDirectory64, chpe_metadata_pointer)).ok()?.u64().ok()
        } else {
            let offset = offset_of!(pe::ImageLoadConfigDirectory32, chpe_metadata_pointer);
            Cursor::at(config, offset).ok()?.u32().ok().map(u64::from)
        }
    }
}
