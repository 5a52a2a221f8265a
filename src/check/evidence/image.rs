//! Where a binary asks to be loaded, and whether the loader can move it.

use crate::formats::pe::{Immovable, Role};
use crate::model::address::Va;
use crate::model::identity::Machine;
use crate::module::Module;

/// An EXE or DLL that a process loads at its preferred base, if it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Image {
    pub machine: Machine,
    pub is_64_bit: bool,
    pub is_exe: bool,
    pub is_debug_build: bool,
    pub base: Va,
    pub size: u32,
    pub aslr: bool,
    /// Linked with /FIXED: the loader cannot move it.
    pub fixed: bool,
    /// Why `postlink rebase` would refuse it.
    pub immovable: Option<Immovable>,
}

/// Why a module has no preferred base that matters.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NoImage {
    Driver,
    Managed,
    Elf,
    /// Only a map or PDB was given.
    NoBinary,
}

impl Image {
    pub(super) fn of(module: &Module, is_debug_build: bool) -> Result<Self, NoImage> {
        match module.pe() {
            Some(pe) if pe.role == Role::Driver => Err(NoImage::Driver),
            Some(pe) if pe.role == Role::Managed => Err(NoImage::Managed),
            Some(pe) => Ok(Self {
                machine: pe.machine,
                is_64_bit: pe.is_64_bit,
                is_exe: pe.role == Role::Exe,
                is_debug_build,
                base: pe.base,
                size: pe.image_size,
                aslr: pe.aslr,
                fixed: pe.fixed,
                immovable: pe.immovable,
            }),
            None if module.elf().is_some() => Err(NoImage::Elf),
            None => Err(NoImage::NoBinary),
        }
    }

    /// The first address past it.
    pub fn end(&self) -> Va {
        Va(self.base.0.saturating_add(self.size.into()))
    }

    /// A release build of an x86 DLL of 64 KiB, without ASLR.
    #[cfg(test)]
    pub fn dll_at(base: u64) -> Self {
        Self {
            machine: Machine::X86,
            is_64_bit: false,
            is_exe: false,
            is_debug_build: false,
            base: Va(base),
            size: 0x10000,
            aslr: false,
            fixed: false,
            immovable: None,
        }
    }
}
