//! Adds the pairs of functions up by file, folder and template.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::matching::{Pair, Share};
use super::spelling::may_be_template;
use super::{CodeChange, FunctionChange, PathChange, Sizes, TemplateChange};

const UNNAMED: &str = "[unnamed function]";

impl Sizes {
    fn include(&mut self, other: Self) {
        self.old_size += other.old_size;
        self.new_size += other.new_size;
    }

    fn largest_change_first(self) -> Reverse<u64> {
        Reverse(self.growth().unsigned_abs())
    }
}

fn sizes_of(pair: &Pair<'_>) -> Sizes {
    let size = |share: Option<Share>| share.map_or(0, |share| u64::from(share.size));
    Sizes { old_size: size(pair.old), new_size: size(pair.new) }
}

pub(super) fn add_up(pairs: &[Pair<'_>], code: Sizes, paths: &[String]) -> CodeChange {
    let mut unattributed = code;
    let mut by_file: FxHashMap<Option<usize>, Sizes> = FxHashMap::default();
    for pair in pairs {
        if let Some(old) = pair.old {
            by_file.entry(old.file).or_default().old_size += u64::from(old.size);
            unattributed.old_size -= u64::from(old.size);
        }
        if let Some(new) = pair.new {
            by_file.entry(new.file).or_default().new_size += u64::from(new.size);
            unattributed.new_size -= u64::from(new.size);
        }
    }
    let (mut files, mut folders) = (BTreeMap::new(), BTreeMap::<_, Sizes>::new());
    for (file, sizes) in by_file {
        let path = file.map(|file| &*paths[file]);
        files.insert(path, sizes);
        folders.entry(path.map(folder_of)).or_default().include(sizes);
    }

    let changed: Vec<&Pair<'_>> = pairs.iter().filter(|pair| sizes_of(pair).growth() != 0).collect();
    CodeChange {
        code,
        unattributed,
        functions: functions(&changed, paths),
        files: changed_paths(files),
        folders: changed_paths(folders),
        templates: templates(pairs, &changed),
    }
}

fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) => "/",
        Some((folder, _)) => folder,
        None => ".",
    }
}

fn changed_paths(sums: BTreeMap<Option<&str>, Sizes>) -> Vec<PathChange> {
    let changed = sums.into_iter().filter(|(_, sizes)| sizes.growth() != 0);
    let mut changes: Vec<_> =
        changed.map(|(path, sizes)| PathChange { path: path.map(str::to_owned), sizes }).collect();
    changes.sort_by_key(|change| change.sizes.largest_change_first());
    changes
}

fn functions(changed: &[&Pair<'_>], paths: &[String]) -> Vec<FunctionChange> {
    let mut changed = changed.to_vec();
    changed.sort_by_key(|pair| (sizes_of(pair).largest_change_first(), &pair.name.spelling().shown));
    let describe = |pair: &Pair<'_>| FunctionChange {
        function: if pair.name.text.is_empty() { UNNAMED } else { &pair.name.spelling().shown }.to_owned(),
        file: [pair.new, pair.old].into_iter().find_map(|share| share?.file).map(|file| paths[file].clone()),
        old_size: pair.old.map(|share| share.size),
        new_size: pair.new.map(|share| share.size),
    };
    changed.into_iter().map(describe).collect()
}

fn template_of<'a>(pair: &Pair<'a>) -> Option<&'a str> {
    let spelling = may_be_template(&pair.name.text).then(|| pair.name.spelling())?;
    spelling.template.as_deref().or(spelling.hides_arguments.then_some(&spelling.stable))
}

fn templates(pairs: &[Pair<'_>], changed: &[&Pair<'_>]) -> Vec<TemplateChange> {
    if !changed.iter().any(|pair| template_of(pair).is_some()) {
        return Vec::new();
    }
    let instances: Vec<_> = pairs.par_iter().filter_map(|pair| Some((template_of(pair)?, pair))).collect();
    let mut by_template: BTreeMap<&str, Vec<&Pair<'_>>> = BTreeMap::new();
    for (template, pair) in instances {
        by_template.entry(template).or_default().push(pair);
    }
    let mut changes = Vec::new();
    for (name, instances) in by_template {
        let mut sizes = Sizes::default();
        let (mut old_instances, mut new_instances) = (0, 0);
        for pair in &instances {
            let own = sizes_of(pair);
            sizes.include(own);
            old_instances += usize::from(own.old_size > 0);
            new_instances += usize::from(own.new_size > 0);
        }
        let is_generic = instances[0].name.spelling().template.is_some() || old_instances.max(new_instances) > 1;
        if is_generic && sizes.growth() != 0 {
            changes.push(TemplateChange { template: name.to_owned(), old_instances, new_instances, sizes });
        }
    }
    changes.sort_by_key(|change| change.sizes.largest_change_first());
    changes
}
