//! What a binary shows of its link. A database records it, so that builds can be compared once their files are gone.
//!
//! Rebasing and signing change none of it. `None` is what this kind of binary does not have, or does not show.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ImageFacts {
    /// The libraries that it loads, at once or delayed, in order and each once. DLLs are in lower case.
    pub imports: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pe: Option<PeSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elf: Option<ElfSettings>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PeSettings {
    pub linker: (u8, u8),
    pub subsystem: u16,
    /// In bytes. Only an EXE's counts.
    pub stack_reserve: Option<u64>,
    pub fixed: bool,
    pub nx: bool,
    pub cfg: bool,
    pub cet: bool,
    pub large_address_aware: bool,
    pub high_entropy_va: Option<bool>,
    pub safe_seh: Option<bool>,
    pub incremental: Option<bool>,
    pub debug_runtime: bool,
    /// The length of the PDB's path, which takes up room in a data section.
    pub pdb_path_bytes: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ElfSettings {
    /// `None` if it leaves that to the system.
    pub executable_stack: Option<bool>,
    pub relro: bool,
}
