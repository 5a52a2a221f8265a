//! The changes that are not sizes, each kind as a list of modules.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Detail, ModuleNames, cut};
use crate::diff::{Aspect, Change, Comparison, ModuleChange};
use crate::report::wording::diff as wording;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::report) enum Tone {
    Error,
    Warning,
    Plain,
}

#[derive(Serialize)]
pub(in crate::report) struct List {
    pub title: &'static str,
    pub tone: Tone,
    pub items: Vec<Item>,
    pub more_items: usize,
}

#[derive(Default, Serialize)]
pub(in crate::report) struct Item {
    /// The module's, if the item is about one.
    pub name: Option<String>,
    pub remark: String,
    pub names: Vec<String>,
    pub more_names: usize,
}

struct Lister<'a> {
    comparison: &'a Comparison,
    names: &'a ModuleNames,
    detail: Detail,
}

pub(super) fn leading(comparison: &Comparison, names: &ModuleNames, detail: Detail) -> Vec<List> {
    let lister = Lister { comparison, names, detail };
    let lists = [
        lister.violations(),
        lister.modules("Removed modules", Tone::Error, Change::Removed),
        lister.of("Removed exports", Tone::Error, |module| module.exports_removed.clone().unwrap_or_default()),
        lister.of("New imports", Tone::Warning, |module| module.imports_added.clone().unwrap_or_default()),
        lister.of("Changed settings", Tone::Warning, settings),
        lister.unknowns(),
        lister.modules("Added modules", Tone::Plain, Change::Added),
    ];
    lists.into_iter().flatten().collect()
}

pub(super) fn trailing(comparison: &Comparison, names: &ModuleNames, detail: Detail) -> Vec<List> {
    let lister = Lister { comparison, names, detail };
    let lists = [
        lister.of("Added exports", Tone::Plain, |module| module.exports_added.clone().unwrap_or_default()),
        lister.of("Changed ordinals", Tone::Plain, ordinals),
        lister.of("Dropped imports", Tone::Plain, |module| module.imports_removed.clone().unwrap_or_default()),
        lister.of("Changed bases", Tone::Plain, base),
    ];
    lists.into_iter().flatten().collect()
}

fn settings(module: &ModuleChange) -> Vec<String> {
    module
        .settings
        .iter()
        .flatten()
        .map(|setting| format!("{}: {} to {}", setting.name, setting.old, setting.new))
        .collect()
}

fn ordinals(module: &ModuleChange) -> Vec<String> {
    module
        .ordinals_changed
        .iter()
        .flatten()
        .map(|export| format!("{}: {} to {}", export.name, export.old, export.new))
        .collect()
}

fn base(module: &ModuleChange) -> Vec<String> {
    match (module.old_base, module.new_base) {
        (Some(old), Some(new)) if old != new => vec![format!("{old} to {new}")],
        _ => Vec::new(),
    }
}

impl Lister<'_> {
    fn list(&self, title: &'static str, tone: Tone, mut items: Vec<Item>) -> Option<List> {
        let more_items = cut(&items, self.detail.modules).1.len();
        items.truncate(items.len() - more_items);
        (!items.is_empty()).then_some(List { title, tone, items, more_items })
    }

    fn item(&self, name: Option<String>, remark: String, names: &[String]) -> Item {
        let (shown, others) = cut(names, self.detail.names);
        let names = shown.iter().map(|name| self.detail.shorten(name)).collect();
        Item { name, remark, names, more_names: others.len() }
    }

    fn name(&self, module: &ModuleChange) -> String {
        self.names.of(&module.module, module.machine)
    }

    /// The modules of which `names_in` gives any.
    fn of(&self, title: &'static str, tone: Tone, names_in: fn(&ModuleChange) -> Vec<String>) -> Option<List> {
        let mut items = Vec::new();
        for module in &self.comparison.modules {
            let names = names_in(module);
            if !names.is_empty() {
                items.push(self.item(Some(self.name(module)), String::new(), &names));
            }
        }
        self.list(title, tone, items)
    }

    fn modules(&self, title: &'static str, tone: Tone, change: Change) -> Option<List> {
        let item = |module: &ModuleChange| {
            let size = module.old_size.or(module.new_size);
            let remark = size.map(|size| format!("({} bytes)", wording::grouped(size.into()))).unwrap_or_default();
            let is_sure = module.unknown.iter().all(|unknown| unknown.what != Aspect::Presence);
            let doubt = if is_sure { "" } else { " or only not archived" };
            self.item(Some(self.name(module)), remark + doubt, &[])
        };
        self.list(
            title,
            tone,
            self.comparison.modules.iter().filter(|module| module.change == change).map(item).collect(),
        )
    }

    fn violations(&self) -> Option<List> {
        let items = self.comparison.violations.iter().map(|violation| {
            let name = self.names.of(&violation.module, violation.machine);
            self.item(Some(name), wording::violation(violation).to_owned(), &[])
        });
        self.list("Fails the gate", Tone::Error, items.collect())
    }

    /// By cause, since one cause mostly holds for a whole release.
    fn unknowns(&self) -> Option<List> {
        let mut by_cause: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for module in &self.comparison.modules {
            for cause in wording::unknowns(&module.unknown) {
                by_cause.entry(cause).or_default().push(self.name(module));
            }
        }
        let items = by_cause.into_iter().map(|(cause, modules)| self.item(None, cause, &modules));
        self.list("Not compared", Tone::Warning, items.collect())
    }
}
