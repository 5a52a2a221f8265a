//! A comparison in the order in which it is told, and cut to length. Text, Markdown and the page all spell this.
//!
//! What comes from the user's files is only ever in the fields `name` and `names`, so a view knows what to quote.

mod growth;
mod lists;

use std::collections::HashMap;

use serde::Serialize;

pub(super) use growth::{Breakdown, Growth};
pub(super) use lists::{List, Tone};

use super::wording::diff::verdict;
use crate::diff::Comparison;
use crate::model::identity::Machine;

/// How much is told. What is cut is counted.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The modules of one list.
    pub modules: usize,
    /// The exports, imports or settings of one module.
    pub names: usize,
    /// The modules whose growth is broken down.
    pub breakdowns: usize,
    /// Of one breakdown.
    pub rows: usize,
    /// The characters of one name.
    pub name_length: usize,
}

impl Detail {
    pub const ALL: Self = Self {
        modules: usize::MAX,
        names: usize::MAX,
        breakdowns: usize::MAX,
        rows: usize::MAX,
        name_length: usize::MAX,
    };

    /// Keeps both ends, since a path is known by its end and a function by its start.
    pub fn shorten(&self, name: &str) -> String {
        let length = name.chars().count();
        if length <= self.name_length {
            return name.to_owned();
        }
        let half = self.name_length / 2;
        name.chars().take(half).chain(['…']).chain(name.chars().skip(length - half + 1)).collect()
    }
}

#[derive(Serialize)]
pub(super) struct Outline {
    pub old_name: String,
    pub new_name: String,
    pub verdict: String,
    /// What can break a user of the modules, and what is not known. It comes before the growth.
    pub leading: Vec<List>,
    pub growth: Growth,
    pub trailing: Vec<List>,
}

impl Outline {
    pub fn new(comparison: &Comparison, detail: Detail) -> Self {
        let names = ModuleNames::new(comparison, detail);
        Self {
            old_name: detail.shorten(&comparison.old.name),
            new_name: detail.shorten(&comparison.new.name),
            verdict: verdict(comparison),
            leading: lists::leading(comparison, &names, detail),
            growth: Growth::new(comparison, &names, detail),
            trailing: lists::trailing(comparison, &names, detail),
        }
    }
}

/// Adds the machine to a name that several modules have.
pub(super) struct ModuleNames {
    uses: HashMap<String, usize>,
    detail: Detail,
}

impl ModuleNames {
    pub fn new(comparison: &Comparison, detail: Detail) -> Self {
        let mut uses = HashMap::new();
        for module in &comparison.modules {
            *uses.entry(module.module.to_lowercase()).or_default() += 1;
        }
        Self { uses, detail }
    }

    pub fn of(&self, module: &str, machine: Option<Machine>) -> String {
        let name = self.detail.shorten(module);
        match (self.uses.get(&module.to_lowercase()), machine) {
            (Some(2..), Some(machine)) => format!("{name} ({machine})"),
            _ => name,
        }
    }
}

/// The first `most`, and the others. One alone is not left out, since saying so takes as much room.
fn cut<T>(items: &[T], most: usize) -> (&[T], &[T]) {
    items.split_at(if items.len() <= most.saturating_add(1) { items.len() } else { most })
}

#[cfg(test)]
pub(super) mod sample {
    use crate::diff::*;

    /// Changed modules, in each of which function `n` is new and has `n` bytes. Every name starts with `name`.
    pub fn comparison(name: &str, modules: usize, functions: u32) -> Comparison {
        let side = || SideName { name: name.to_owned(), kind: SideKind::Release };
        let modules = (0..modules).map(|number| module(&format!("{name}{number}"), functions)).collect();
        Comparison { old: side(), new: side(), modules, violations: Vec::new() }
    }

    fn module(name: &str, functions: u32) -> ModuleChange {
        let names = || Some((0..functions).map(|number| format!("{name}{number}")).collect());
        let function = |number| FunctionChange {
            function: format!("{name}{number}"),
            file: Some(format!("{name}{}/{}.c", number % 7, number % 50)),
            old_size: None,
            new_size: Some(number),
        };
        let growth = (1..=functions).sum::<u32>() + 5;
        let code = CodeChange {
            code: Sizes { old_size: 0, new_size: growth.into() },
            unattributed: Sizes { old_size: 0, new_size: 5 },
            functions: (1..=functions).rev().map(function).collect(),
            ..CodeChange::default()
        };
        ModuleChange {
            module: name.to_owned(),
            machine: None,
            third_party: false,
            change: Change::Changed,
            same_build: false,
            old_size: Some(4096),
            new_size: Some(4096 + growth),
            old_base: None,
            new_base: None,
            sections: None,
            exports_added: names(),
            exports_removed: names(),
            ordinals_changed: None,
            imports_added: names(),
            imports_removed: names(),
            settings: Some(vec![SettingChange { name: "ASLR", old: name.to_owned(), new: name.to_owned() }]),
            code: Some(code),
            unknown: Vec::new(),
        }
    }
}
