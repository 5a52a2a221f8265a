//! What a caller knows beyond what the report says.

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::ChosenBuild;
use crate::formats::proc_maps::MappedFile;
use crate::model::identity::{Machine, file_name, is_debugger_spelling, stem};
use crate::patterns::FunctionPatterns;

/// What you know beyond what a report says. Start from the default, which assumes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResolveOptions {
    /// Use only the builds that were archived with this label.
    pub release: Option<String>,
    /// The module of the addresses for which the report names none.
    pub module: Option<String>,
    /// Where that module was loaded.
    pub load_base: Option<u64>,
    /// Bare numbers count from the start of the module.
    pub rva: bool,
    /// Walk every thread of a minidump, not only the one that crashed.
    pub all_threads: bool,
    /// Add the system, registers and modules of a minidump.
    pub(crate) describe_process: bool,
    pub(crate) machine: Option<Machine>,
    /// Of the module that `module` names, or of any if it names none.
    pub(crate) timestamp: Option<u32>,
    /// Among the candidates of an earlier answer to the same report.
    pub(crate) chosen: Vec<ChosenBuild>,
    /// An ambiguous answer lists so many, and counts the rest.
    pub(crate) listed_candidates: usize,
    pub(crate) maps: Vec<MappedFile>,
    /// Of reports, source paths and source files.
    pub(crate) encoding: &'static Encoding,
    pub(crate) source_folders: Vec<PathBuf>,
    pub(crate) listings: Vec<PathBuf>,
    /// They are never blamed.
    pub(crate) skip_functions: FunctionPatterns,
}

impl Default for ResolveOptions {
    fn default() -> Self {
        Self {
            release: None,
            module: None,
            load_base: None,
            rva: false,
            all_threads: false,
            describe_process: false,
            machine: None,
            timestamp: None,
            chosen: Vec::new(),
            listed_candidates: usize::MAX,
            maps: Vec::new(),
            encoding: encoding_rs::UTF_8,
            source_folders: Vec::new(),
            listings: Vec::new(),
            skip_functions: FunctionPatterns::default(),
        }
    }
}

impl ResolveOptions {
    /// Whether `load_base` and `timestamp` are about the module that a report names.
    pub(super) fn are_about(&self, name: Option<&str>) -> bool {
        match (name, &self.module) {
            (Some(name), Some(chosen)) => same_module(name, chosen),
            _ => true,
        }
    }
}

/// Ignores folders and letter case, and lets one of the names lack its extension or be respelt by a debugger.
pub(super) fn same_module(a: &str, b: &str) -> bool {
    let (a, b) = (file_name(a).to_lowercase(), file_name(b).to_lowercase());
    a == b || stem(&a) == b || a == stem(&b) || is_debugger_spelling(&a, &b) || is_debugger_spelling(&b, &a)
}
