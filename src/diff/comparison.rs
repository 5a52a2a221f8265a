//! What a comparison finds. It serializes as the JSON of `diff`, in which `null` is what a side cannot tell.

use serde::Serialize;

use super::code::CodeChange;
use crate::model::address::Va;
use crate::model::identity::Machine;

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub old: SideName,
    pub new: SideName,
    /// In the order of their names.
    pub modules: Vec<ModuleChange>,
    /// Where the limits that the user set are not kept, or cannot be checked.
    pub violations: Vec<Violation>,
}

#[derive(Debug, Serialize)]
pub(crate) struct SideName {
    pub name: String,
    pub kind: SideKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SideKind {
    Release,
    /// A folder, a package or a binary.
    Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    Old,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Added,
    Removed,
    Changed,
    /// Nothing that is compared differs. It may be another link, with other instructions of the same sizes.
    Same,
}

/// The lists of a module that was added or removed are empty.
#[derive(Debug, Serialize)]
pub(crate) struct ModuleChange {
    pub module: String,
    pub machine: Option<Machine>,
    /// Someone else's, which no limit applies to.
    pub third_party: bool,
    pub change: Change,
    /// Whether both sides have one and the same link of it.
    pub same_build: bool,
    /// Of the image in memory.
    pub old_size: Option<u32>,
    pub new_size: Option<u32>,
    pub old_base: Option<Va>,
    pub new_base: Option<Va>,
    /// Those whose size changed.
    pub sections: Option<Vec<SectionChange>>,
    /// Names as they are exported, and `#12` for an ordinal without a name.
    pub exports_added: Option<Vec<String>>,
    pub exports_removed: Option<Vec<String>>,
    pub ordinals_changed: Option<Vec<OrdinalChange>>,
    /// Names of DLLs.
    pub imports_added: Option<Vec<String>>,
    pub imports_removed: Option<Vec<String>>,
    /// Those that both sides know, and that differ.
    pub settings: Option<Vec<SettingChange>>,
    /// JSON has its fields beside these, as `null` where a side has no symbols.
    #[serde(flatten, serialize_with = "super::code::fields_or_nulls")]
    pub code: Option<CodeChange>,
    /// Why any of the above is `None`, or is known only in part.
    pub unknown: Vec<Unknown>,
}

#[derive(Debug, Serialize)]
pub(crate) struct SectionChange {
    pub name: String,
    /// 0 where the side has no such section.
    pub old_size: u64,
    pub new_size: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct OrdinalChange {
    pub name: String,
    pub old: u32,
    pub new: u32,
}

#[derive(Debug, Serialize)]
pub(crate) struct SettingChange {
    /// Such as `/OPT:REF`, `ASLR` or `linker version`.
    pub name: &'static str,
    pub old: String,
    pub new: String,
}

/// Something that could not be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Unknown {
    pub what: Aspect,
    pub side: Side,
    pub why: Lack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Aspect {
    /// Whether the side shipped the module at all.
    Presence,
    Size,
    Exports,
    Imports,
    Settings,
    Functions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Lack {
    /// It was archived by a version that did not record this.
    NotRecorded,
    NoBinary,
    NoSymbols,
    /// Nothing shows the linker's options, as the other side's PDB does.
    NoLinkCommand,
    /// A release has modules without symbols, and other people's, only if they were archived as third-party.
    NotArchived,
    /// The binary's table cannot be read.
    Damaged,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Violation {
    pub module: String,
    pub machine: Option<Machine>,
    pub kind: ViolationKind,
    /// A side lacks what it takes to tell.
    pub unknown: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ViolationKind {
    Growth,
    RemovedExport,
    RemovedModule,
    NewImport,
    Setting,
}
