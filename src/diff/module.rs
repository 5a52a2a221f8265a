//! Compares two builds of one module.

use std::collections::{BTreeMap, BTreeSet};

use super::link_settings::LinkSettings;
use super::shipped::Shipped;
use super::{Aspect, Change, CodeChange, Lack, ModuleChange, OrdinalChange, SectionChange, Side, Sizes, Unknown, code};
use crate::model::error::Result;
use crate::model::exports::Export;

/// Where link.exe and lld, and GNU ld, put the path of the PDB.
const SECTIONS_WITH_PDB_PATH: [&str; 2] = [".rdata", ".buildid"];
/// What follows that path is aligned, to at most this many bytes.
const ALIGNMENT_AFTER_PDB_PATH: u64 = 16;

/// A module that only `side` has. `may_be_unarchived` is whether the other may have shipped it all the same.
pub(super) fn on_one_side(build: &Shipped, side: Side, may_be_unarchived: bool) -> ModuleChange {
    let (mut module, other) = match side {
        Side::Old => (outline(build, Some(build), None, Change::Removed), Side::New),
        Side::New => (outline(build, None, Some(build), Change::Added), Side::Old),
    };
    if may_be_unarchived {
        module.unknown.push(Unknown { what: Aspect::Presence, side: other, why: Lack::NotArchived });
    }
    module
}

pub(super) fn compare(old: &Shipped, new: &Shipped) -> Result<ModuleChange> {
    let mut module = outline(new, Some(old), Some(new), Change::Same);
    module.same_build = old.identity.same_build(&new.identity);
    let unknown = &mut module.unknown;

    let has_sections = both(Aspect::Size, old.sections(), new.sections(), unknown).is_some();
    module.sections = has_sections.then(|| section_changes(old, new));

    let (old_exports, new_exports) = rayon::join(|| old.exports(), || new.exports());
    let exports = both(Aspect::Exports, old_exports?, new_exports?, unknown);
    if let Some((old, new)) = &exports {
        let (old, new) = rayon::join(|| IndexedExports::of(old), || IndexedExports::of(new));
        module.exports_added = Some(new.absent_from(&old));
        module.exports_removed = Some(old.absent_from(&new));
        module.ordinals_changed = Some(old.ordinal_changes(&new));
    } else {
        (module.exports_added, module.exports_removed, module.ordinals_changed) = (None, None, None);
    }

    let images = both(Aspect::Imports, old.image(), new.image(), unknown);
    module.imports_added = images.map(|(old, new)| only_in(&new.imports, &old.imports));
    module.imports_removed = images.map(|(old, new)| only_in(&old.imports, &new.imports));

    let (old_settings, new_settings) = (LinkSettings::of(old), LinkSettings::of(new));
    module.settings = old_settings.changes_to(&new_settings);
    let in_full = |build: &Shipped, ours: &LinkSettings, theirs: &LinkSettings| {
        build.image()?;
        if ours.lacks_options_of(theirs) { Err(Lack::NoLinkCommand) } else { Ok(()) }
    };
    let (old_in_full, new_in_full) =
        (in_full(old, &old_settings, &new_settings), in_full(new, &new_settings, &old_settings));
    both(Aspect::Settings, old_in_full, new_in_full, unknown);

    let symbols = |build: &Shipped| if build.has_symbols() { Ok(()) } else { Err(Lack::NoSymbols) };
    // A hash of the code says nothing of the functions' names, as a debug id does.
    let has_same_symbols = module.same_build && old.identity.debug_id.is_some() && new.identity.debug_id.is_some();
    if both(Aspect::Functions, symbols(old), symbols(new), unknown).is_none() {
        module.code = None;
    } else if !has_same_symbols {
        let (old, new) = rayon::join(|| old.database(), || new.database());
        module.code = Some(code::compare(&old?, &new?)?);
    }
    if differs(&module) {
        module.change = Change::Changed;
    }
    Ok(module)
}

/// With sizes and bases, and with empty lists.
fn outline(named: &Shipped, old: Option<&Shipped>, new: Option<&Shipped>, change: Change) -> ModuleChange {
    let code_size = |build: Option<&Shipped>| {
        let sections = build.and_then(|build| build.sections().ok()).unwrap_or_default();
        sections.iter().filter(|section| section.code).map(|section| u64::from(section.size)).sum()
    };
    let code = Sizes { old_size: code_size(old), new_size: code_size(new) };
    ModuleChange {
        module: named.identity.name.clone(),
        machine: named.identity.machine.or(old.and_then(|old| old.identity.machine)),
        third_party: old.iter().chain(&new).any(|build| build.third_party),
        change,
        same_build: false,
        old_size: old.and_then(|build| build.identity.image_size),
        new_size: new.and_then(|build| build.identity.image_size),
        old_base: old.and_then(|build| build.base),
        new_base: new.and_then(|build| build.base),
        sections: Some(Vec::new()),
        exports_added: Some(Vec::new()),
        exports_removed: Some(Vec::new()),
        ordinals_changed: Some(Vec::new()),
        imports_added: Some(Vec::new()),
        imports_removed: Some(Vec::new()),
        settings: Some(Vec::new()),
        code: Some(CodeChange { code, unattributed: code, ..CodeChange::default() }),
        unknown: Vec::new(),
    }
}

/// What the two sides know, or else `None` and the reasons in `unknown`.
fn both<T>(what: Aspect, old: Result<T, Lack>, new: Result<T, Lack>, unknown: &mut Vec<Unknown>) -> Option<(T, T)> {
    for (side, known) in [(Side::Old, &old), (Side::New, &new)] {
        if let Err(why) = known {
            unknown.push(Unknown { what, side, why: *why });
        }
    }
    old.ok().zip(new.ok())
}

fn differs(module: &ModuleChange) -> bool {
    fn has_any<T>(list: &Option<Vec<T>>) -> bool {
        list.as_ref().is_some_and(|list| !list.is_empty())
    }
    let names = [&module.exports_added, &module.exports_removed, &module.imports_added, &module.imports_removed];
    module.old_size.zip(module.new_size).is_some_and(|(old, new)| old != new)
        || module.old_base.zip(module.new_base).is_some_and(|(old, new)| old != new)
        || names.into_iter().any(has_any)
        || has_any(&module.sections)
        || has_any(&module.ordinals_changed)
        || has_any(&module.settings)
        || module.code.as_ref().is_some_and(|code| !code.functions.is_empty())
}

fn section_changes(old: &Shipped, new: &Shipped) -> Vec<SectionChange> {
    let mut sizes: BTreeMap<&str, Sizes> = BTreeMap::new();
    for section in old.sections().unwrap_or_default() {
        sizes.entry(&section.name).or_default().old_size += u64::from(section.size);
    }
    for section in new.sections().unwrap_or_default() {
        sizes.entry(&section.name).or_default().new_size += u64::from(section.size);
    }
    // Linking into a folder with a longer name is no change to the product.
    let pdb_path_bytes = |build: &Shipped| Some(i64::from(build.image().ok()?.pe.as_ref()?.pdb_path_bytes));
    let path_growth = pdb_path_bytes(new).zip(pdb_path_bytes(old)).map_or(0, |(new, old)| new - old);
    let is_only_pdb_path = |name: &str, sizes: Sizes| {
        path_growth != 0
            && SECTIONS_WITH_PDB_PATH.contains(&name)
            && sizes.growth().abs_diff(path_growth) < ALIGNMENT_AFTER_PDB_PATH
    };
    sizes.retain(|name, sizes| sizes.growth() != 0 && !is_only_pdb_path(name, *sizes));
    let change = |(name, Sizes { old_size, new_size }): (&str, Sizes)| SectionChange {
        name: name.to_owned(),
        old_size,
        new_size,
    };
    sizes.into_iter().map(change).collect()
}

/// `theirs` is sorted.
fn only_in(ours: &[String], theirs: &[String]) -> Vec<String> {
    ours.iter().filter(|name| theirs.binary_search(name).is_err()).cloned().collect()
}

struct IndexedExports<'a> {
    all: &'a [Export],
    ordinals_by_name: BTreeMap<&'a [u8], u32>,
    ordinals: BTreeSet<u32>,
}

impl<'a> IndexedExports<'a> {
    fn of(all: &'a [Export]) -> Self {
        let ordinals_by_name =
            all.iter().filter_map(|export| Some((export.name.as_deref()?, export.ordinal))).collect();
        Self { all, ordinals_by_name, ordinals: all.iter().map(|export| export.ordinal).collect() }
    }

    /// An export without a name is there as long as its ordinal is.
    fn absent_from(&self, other: &Self) -> Vec<String> {
        let names = self.ordinals_by_name.keys().filter(|name| !other.ordinals_by_name.contains_key(*name));
        let nameless =
            self.all.iter().filter(|export| export.name.is_none() && !other.ordinals.contains(&export.ordinal));
        let names = names.map(|name| String::from_utf8_lossy(name).into_owned());
        names.chain(nameless.map(|export| format!("#{}", export.ordinal))).collect()
    }

    fn ordinal_changes(&self, later: &Self) -> Vec<OrdinalChange> {
        let mut changes = Vec::new();
        for (&name, &old) in &self.ordinals_by_name {
            if let Some(&new) = later.ordinals_by_name.get(name).filter(|&&new| new != old) {
                changes.push(OrdinalChange { name: String::from_utf8_lossy(name).into_owned(), old, new });
            }
        }
        changes
    }
}
