//! Sums up what a module's symbol files show about how it was built.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Module, pdb_bytes};
use crate::formats::link::{is_runtime, warning_level};
use crate::formats::pdb::Pdb;
use crate::model::identity::file_name;
use crate::model::link_facts::{LinkFacts, MapSummary, PdbSummary, WarningLevels};

impl Module {
    pub fn link_facts(&self) -> LinkFacts {
        LinkFacts {
            toolchain: self.toolchain(),
            map: self.map().map(|map| MapSummary {
                has_timestamp: map.timestamp.is_some(),
                has_exports_table: map.has_exports_table,
                incremental: map.incremental,
            }),
            pdb: self.pdb().map(|pdb| PdbSummary {
                fastlink: pdb.fastlink,
                stripped: pdb.stripped,
                incremental: pdb.incremental,
                warning_levels: self.warning_levels(),
            }),
            lines: self.line_coverage(),
            debug_runtime: self.debug_runtime().map(str::to_owned),
        }
    }

    pub fn warning_levels(&self) -> WarningLevels {
        let read = || {
            let pdb = Pdb::open(Arc::new(pdb_bytes(&self.pdb_file()?.path).ok()?)).ok()??;
            Some(self.warning_levels_in(&pdb))
        };
        self.known_warning_levels.get().cloned().or_else(read).unwrap_or_default()
    }

    /// Command lines that cannot be read count as not recorded.
    pub(super) fn warning_levels_in(&self, open_pdb: &Pdb) -> WarningLevels {
        let mut levels = WarningLevels::default();
        let Some(pdb) = self.pdb_file() else { return levels };
        let commands = open_pdb.compile_commands().unwrap_or_default();
        // Most objects are compiled alike, and with long commands.
        let mut known_levels = FxHashMap::default();
        for (object, command) in pdb.facts.objects.iter().zip(commands) {
            // The linker's own entries have names such as `* Linker *`.
            let is_own = !object.library.as_deref().is_some_and(is_runtime) && !object.name.starts_with('*');
            let command = command.unwrap_or_default();
            if is_own && !command.is_empty() {
                levels.object_count += 1;
                if *known_levels.entry(command).or_insert_with_key(|command| warning_level(command)) < 4 {
                    levels.below_level_4.push(file_name(&object.name));
                }
            }
        }
        levels
    }
}
