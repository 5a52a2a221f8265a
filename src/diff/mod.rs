//! What changed between two releases.
//!
//! Each `side` is a list of `shipped` builds, from files or from the store. `pairs` says which go together,
//! `module` compares each pair, with `code` for its functions, and the `gate` judges the result.

pub(crate) mod code;
mod comparison;
mod error;
mod gate;
mod link_settings;
mod module;
mod pairs;
mod shipped;
mod side;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use code::{CodeChange, FunctionChange, PathChange, Sizes, TemplateChange};
pub(crate) use comparison::*;
pub(crate) use error::DiffError;
pub(crate) use gate::{FailOn, Gate, MaxGrowth};
use pairs::Pair;
pub(crate) use side::{LABEL_PREFIX, Shipment};

use crate::model::error::{Error, Result};
use crate::store::Store;

pub(crate) struct Outcome {
    pub comparison: Comparison,
    /// Why modules are missing from it.
    pub errors: Vec<Error>,
    /// Files that were held against a release, and are of a kind that is not archived.
    pub left_out: Vec<String>,
}

/// Compares two labels of a store. No file outside the store is read.
pub(crate) fn compare_releases(store: &Store, old: &str, new: &str) -> Result<Comparison> {
    let outcome = compare(Shipment::of_release(store, old)?, Shipment::of_release(store, new)?, &[], &Gate::default())?;
    outcome.errors.into_iter().next().map_or(Ok(outcome.comparison), Err)
}

/// Compares the modules that are `wanted`, or else all. A failure with one does not stop the others.
pub(crate) fn compare(mut old: Shipment, mut new: Shipment, wanted: &[String], gate: &Gate) -> Result<Outcome> {
    old.narrow_to(&new);
    new.narrow_to(&old);
    keep_only(wanted, &mut old, &mut new)?;

    let mut errors = Vec::new();
    let mut pairs = pairs::pair(&old, &new, &mut errors);
    let is_against_release = |pair: &Pair<'_>| match pair {
        Pair::Both(..) => false,
        Pair::OnlyOld(_) => new.name.kind == SideKind::Release,
        Pair::OnlyNew(_) => old.name.kind == SideKind::Release,
    };
    let left_out = pairs.extract_if(.., |pair| is_against_release(pair) && pair.latest().is_not_for_archiving());
    let left_out = left_out.map(|pair| pair.latest().identity.name.clone()).collect();

    let compare_pair = |pair: &Pair<'_>| {
        let may_be_unarchived = is_against_release(pair) && (pair.latest().third_party || !pair.latest().has_symbols());
        match *pair {
            Pair::Both(old, new) => module::compare(old, new),
            Pair::OnlyOld(build) => Ok(module::on_one_side(build, Side::Old, may_be_unarchived)),
            Pair::OnlyNew(build) => Ok(module::on_one_side(build, Side::New, may_be_unarchived)),
        }
    };
    let results: Vec<Result<ModuleChange>> = pairs.par_iter().map(compare_pair).collect();
    let mut modules = Vec::new();
    for (result, name) in results.into_iter().zip(distinct_names(&pairs)) {
        match result {
            Ok(module) => modules.push(ModuleChange { module: name, ..module }),
            Err(error) => errors.push(error),
        }
    }
    modules.sort_by_cached_key(|module| (module.module.to_lowercase(), module.machine));
    let violations = gate.violations(&modules);
    Ok(Outcome { comparison: Comparison { old: old.name, new: new.name, modules, violations }, errors, left_out })
}

fn keep_only(wanted: &[String], old: &mut Shipment, new: &mut Shipment) -> Result<()> {
    for name in wanted {
        if !old.builds.iter().chain(&new.builds).any(|build| build.identity.answers_to(name)) {
            return Err(DiffError::NoSuchModule(name.clone()).into());
        }
    }
    // Two files are one module, under either of their names.
    if wanted.is_empty() || (old.is_one_file && new.is_one_file) {
        return Ok(());
    }
    for side in [old, new] {
        side.builds.retain(|build| wanted.iter().any(|name| build.identity.answers_to(name)));
    }
    Ok(())
}

/// A module gets its folder before its name where the name and the machine type do not tell it from another.
fn distinct_names(pairs: &[Pair<'_>]) -> Vec<String> {
    let key = |pair: &Pair<'_>| (pair.latest().name_key(), pair.latest().identity.machine);
    let mut counts: FxHashMap<_, usize> = FxHashMap::default();
    for pair in pairs {
        *counts.entry(key(pair)).or_default() += 1;
    }
    let name = |pair: &Pair<'_>| {
        let build = pair.latest();
        let is_in_old = |folder: &&String| matches!(pair, Pair::Both(old, _) if old.folders.contains(folder));
        match build.folders.iter().find(is_in_old).or(build.folders.first()) {
            Some(folder) if counts[&key(pair)] > 1 && !folder.is_empty() => format!("{folder}/{}", build.identity.name),
            _ => build.identity.name.clone(),
        }
    };
    pairs.iter().map(name).collect()
}
