//! Sums up what a module's binary shows of its link.

use super::Module;
use super::parts::Image;
use crate::formats::pe::{ControlFlowGuard, Handlers, LinkMode, PeFacts, Role};
use crate::model::identity::Machine;
use crate::model::image_facts::{ImageFacts, PeSettings};

impl Module {
    /// `None` without the binary.
    pub fn image_facts(&self) -> Option<ImageFacts> {
        let mut facts = match self.image()? {
            Image::Pe(pe) => {
                ImageFacts { imports: pe.facts.imports.clone(), pe: Some(pe_settings(&pe.facts)), elf: None }
            }
            Image::Elf(elf) if elf.facts.debug_only => return None,
            Image::Elf(elf) => {
                ImageFacts { imports: elf.facts.needed.clone(), pe: None, elf: Some(elf.facts.settings.clone()) }
            }
        };
        facts.imports.sort();
        facts.imports.dedup();
        Some(facts)
    }
}

fn pe_settings(pe: &PeFacts) -> PeSettings {
    let protections = &pe.protections;
    PeSettings {
        linker: pe.linker,
        subsystem: pe.subsystem,
        stack_reserve: (pe.role == Role::Exe).then_some(pe.stack_reserve),
        fixed: pe.fixed,
        nx: protections.nx_compatible,
        cfg: protections.control_flow_guard == ControlFlowGuard::On,
        cet: protections.cet_compatible,
        large_address_aware: pe.large_address_aware,
        high_entropy_va: pe.is_64_bit.then_some(protections.high_entropy_va),
        safe_seh: (pe.machine == Machine::X86).then_some(protections.handlers != Handlers::Unlisted),
        incremental: match pe.link_mode {
            LinkMode::Incremental => Some(true),
            LinkMode::Full => Some(false),
            LinkMode::Unknown => None,
        },
        debug_runtime: pe.debug_trace().is_some(),
        pdb_path_bytes: pe.code_view.as_ref().map_or(0, |code_view| code_view.path.len() as u32),
    }
}
