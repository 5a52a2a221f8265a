//! One side of a comparison: the builds of a release, or those among some files.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::shipped::Shipped;
use super::{DiffError, SideKind, SideName};
use crate::model::error::Result;
use crate::module::Module;
use crate::store::{Build, Store};

/// Says that an argument is a label, whatever files there are.
pub(crate) const LABEL_PREFIX: &str = "release:";
const NEAR_LABELS: usize = 3;

pub(crate) struct Shipment {
    pub(super) name: SideName,
    pub(super) builds: Vec<Shipped>,
    /// The user named one module's file.
    pub(super) is_one_file: bool,
}

impl Shipment {
    /// The release that an argument names, or `None` if it names files.
    pub fn release_named(store: &Store, argument: &Path) -> Result<Option<Self>> {
        let Some(text) = argument.to_str() else { return Ok(None) };
        if let Some(label) = text.strip_prefix(LABEL_PREFIX) {
            return Self::of_release(store, label).map(Some);
        }
        if argument.is_absolute() || argument.starts_with(".") || argument.starts_with("..") {
            return Ok(None);
        }
        if argument.exists() || text.contains('*') {
            let is_label = store.exists() && store.has_release(text)?;
            return if is_label { Err(DiffError::BothPathAndLabel(text.to_owned()).into()) } else { Ok(None) };
        }
        if !store.is_remote() && !store.exists() {
            return Err(DiffError::NoSuchRelease { label: text.to_owned(), near: Vec::new(), may_be_path: true }.into());
        }
        Self::read_release(store, text, true).map(Some)
    }

    pub fn of_release(store: &Store, label: &str) -> Result<Self> {
        Self::read_release(store, label, false)
    }

    fn read_release(store: &Store, label: &str, may_be_path: bool) -> Result<Self> {
        store.must_exist()?;
        let builds = without_unstripped(store.whole_release(label)?);
        if builds.is_empty() {
            let near = near_labels(store, label)?;
            return Err(DiffError::NoSuchRelease { label: label.to_owned(), near, may_be_path }.into());
        }
        Ok(Self {
            name: SideName { name: label.to_owned(), kind: SideKind::Release },
            builds: builds.into_iter().map(|build| Shipped::of_build(store, build, label)).collect(),
            is_one_file: false,
        })
    }

    /// Copies of one build count once, as they do in a release.
    pub fn of_files(given: &Path, mut modules: Vec<Module>) -> Result<Self> {
        let is_one_file = matches!(&modules[..], [only] if only.named);
        modules.sort_by_key(|module| !module.has_symbols());
        let mut builds: Vec<Shipped> = Vec::new();
        let mut with_name: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for module in modules {
            let build = Shipped::of_module(given, module)?;
            let namesakes = with_name.entry(build.name_key()).or_default();
            match namesakes.iter().find(|&&index| builds[index].identity.same_build(&build.identity)) {
                Some(&index) => builds[index].folders.extend(build.folders),
                None => {
                    namesakes.push(builds.len());
                    builds.push(build);
                }
            }
        }
        Ok(Self { name: SideName { name: given.display().to_string(), kind: SideKind::Files }, builds, is_one_file })
    }

    /// One file is compared with its own module, and not with all of a release or folder.
    pub(super) fn narrow_to(&mut self, other: &Self) {
        if let [file] = &other.builds[..]
            && other.is_one_file
            && !self.is_one_file
        {
            self.builds.retain(|build| build.is_version_of(file));
        }
    }
}

/// A MinGW binary that was archived before and after `strip` is two builds, of which the second was shipped.
fn without_unstripped(mut builds: Vec<Build>) -> Vec<Build> {
    // The stripped build's database is a copy of the other's, under another identity.
    let symbols = |build: &Build| {
        let meta = &build.meta;
        (meta.identity.name.to_lowercase(), meta.sections.clone(), meta.functions, meta.bytes_with_lines)
    };
    let stripped: Vec<_> = builds.iter().filter(|build| build.meta.stripped_hash.is_none()).map(symbols).collect();
    builds.retain(|build| build.meta.stripped_hash.is_none() || !stripped.contains(&symbols(build)));
    builds
}

fn near_labels(store: &Store, wanted: &str) -> Result<Vec<String>> {
    let mut labels: Vec<String> = store.all()?.builds.iter().flat_map(|build| build.releases()).collect();
    labels.sort();
    labels.dedup();
    labels.sort_by_cached_key(|label| strsim::damerau_levenshtein(&label.to_lowercase(), &wanted.to_lowercase()));
    labels.truncate(NEAR_LABELS);
    Ok(labels)
}
