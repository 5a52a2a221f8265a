//! Gives the source files of two builds one numbering and one spelling, wherever each was built.
//!
//! Folders are paired, one to one: first those with the same path, then those that hold files of the
//! same names. Letter case and the kind of slash never matter.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::source_root::normalized;

/// How many of a path's last parts may be needed to tell it from the others.
const LONGEST_ENDING: usize = 12;

pub(super) struct Files {
    /// With forward slashes, and without the folder that the build was made in.
    pub paths: Vec<String>,
    /// For each of a build's paths, an index into `paths`.
    pub of_old: Vec<usize>,
    pub of_new: Vec<usize>,
}

/// From a folder of the old build to the same in the new. Each is empty, or ends with a slash.
type Moves<'a> = BTreeMap<&'a str, &'a str>;

pub(super) fn unite(old: &[String], new: &[String]) -> Files {
    let [old, new] = [old, new].map(|paths| paths.iter().map(|path| normalized(path)).collect::<Vec<_>>());
    // This keeps each path's length, so a place in a key is that place in the path.
    let [old_keys, new_keys] =
        [&old, &new].map(|paths| paths.iter().map(|path| path.to_ascii_lowercase()).collect::<Vec<_>>());
    let folders = pair_folders(&old_keys, &new_keys);
    let roots: Moves<'_> = folders.iter().map(|(old, new)| without_common_ending(old, new)).collect();

    let mut paths = Vec::new();
    let mut numbers = FxHashMap::default();
    let mut number = |path: String| {
        *numbers.entry(path.to_ascii_lowercase()).or_insert_with(|| {
            paths.push(path);
            paths.len() - 1
        })
    };
    let of_new = new.into_iter().map(&mut number).collect();
    let of_old = old.iter().zip(&old_keys).map(|(path, key)| number(moved(path, key, &folders, &roots))).collect();
    let new_roots = roots.into_values().filter(|root| !root.is_empty()).collect();
    Files { paths: without_roots(&paths, &new_roots), of_old, of_new }
}

fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// The folders that a path lies in, the outermost first.
fn ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..=slash])
}

/// The last `parts` parts, if there are as many.
fn ending(path: &str, parts: usize) -> Option<&str> {
    let starts = path.rmatch_indices('/').map(|(slash, _)| slash + 1);
    starts.chain([0]).nth(parts - 1).map(|start| &path[start..])
}

fn without_common_ending<'a>(mut old: &'a str, mut new: &'a str) -> (&'a str, &'a str) {
    while let (Some(old_last), Some(new_last)) = (ending(old, 2), ending(new, 2))
        && old_last == new_last
    {
        (old, new) = (&old[..old.len() - old_last.len()], &new[..new.len() - new_last.len()]);
    }
    (old, new)
}

fn pair_folders<'a>(old: &'a [String], new: &'a [String]) -> Moves<'a> {
    let new_folders: BTreeSet<&str> = new.iter().map(|path| folder_of(path)).collect();
    let same = old.iter().map(|path| folder_of(path)).filter(|folder| new_folders.contains(folder));
    let mut moves: Moves<'_> = same.map(|folder| (folder, folder)).collect();
    let elsewhere = |paths: &'a [String]| -> BTreeSet<&'a str> {
        paths.iter().map(String::as_str).filter(|path| !moves.contains_key(folder_of(path))).collect()
    };

    let mut votes: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (old, new, parts) in pair_by_ending(elsewhere(old), elsewhere(new)) {
        *votes.entry((folder_of(old), folder_of(new))).or_default() += parts;
    }
    let mut votes = Vec::from_iter(votes);
    votes.sort_by_key(|&(_, count)| Reverse(count));
    let mut taken = BTreeSet::new();
    for ((old, new), _) in votes {
        if !moves.contains_key(old) && taken.insert(new) {
            moves.insert(old, new);
        }
    }
    moves
}

/// Pairs the paths that alone have some ending, and says how many parts that has. Long endings go first.
fn pair_by_ending<'a>(mut old: BTreeSet<&'a str>, mut new: BTreeSet<&'a str>) -> Vec<(&'a str, &'a str, usize)> {
    let mut pairs = Vec::new();
    for parts in (1..=LONGEST_ENDING).rev() {
        let mut groups: FxHashMap<&str, [Vec<&str>; 2]> = FxHashMap::default();
        for (side, paths) in [&old, &new].into_iter().enumerate() {
            for &path in paths {
                if let Some(ending) = ending(path, parts) {
                    groups.entry(ending).or_default()[side].push(path);
                }
            }
        }
        for [in_old, in_new] in groups.into_values() {
            if let (&[old_path], &[new_path]) = (&in_old[..], &in_new[..]) {
                old.remove(old_path);
                new.remove(new_path);
                pairs.push((old_path, new_path, parts));
            }
        }
    }
    pairs
}

/// Where the new build would have this file of the old.
fn moved(path: &str, key: &str, folders: &Moves<'_>, roots: &Moves<'_>) -> String {
    let by_root = || ancestors(key).rev().chain([""]).find_map(|folder| roots.get_key_value(folder));
    match folders.get_key_value(folder_of(key)).or_else(by_root) {
        Some((from, to)) if from != to => format!("{to}{}", &path[from.len()..]),
        _ => path.to_owned(),
    }
}

/// Takes off the folder that most of the source lies in, or else a folder that differs between the builds.
fn without_roots(paths: &[String], moved_roots: &BTreeSet<&str>) -> Vec<String> {
    let keys: Vec<String> = paths.iter().map(|path| path.to_ascii_lowercase()).collect();
    let main_root = main_root(&keys);
    let short: Vec<&str> = (paths.iter().zip(&keys))
        .map(|(path, key)| {
            let root = ancestors(key).find(|&folder| folder == main_root);
            let root = root.or_else(|| ancestors(key).find(|folder| moved_roots.contains(folder)));
            &path[root.map_or(0, str::len)..]
        })
        .collect();
    let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
    for &path in &short {
        *uses.entry(path).or_default() += 1;
    }
    // Two files never get one spelling.
    short.iter().zip(paths).map(|(&short, whole)| if uses[short] == 1 { short } else { whole }.to_owned()).collect()
}

/// Groups the paths by their start, such as `c:/work/` or `/usr/`. Returns what the largest group has in common.
fn main_root(paths: &[String]) -> &str {
    let mut groups: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in paths {
        groups.entry(ancestors(path).take(2).last().unwrap_or_default()).or_default().push(path);
    }
    let Some(largest) = groups.into_values().max_by_key(Vec::len) else { return "" };
    let is_common = |folder: &&str| largest.iter().all(|path| path.starts_with(folder));
    ancestors(largest[0]).take_while(is_common).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_one_spelling_in_both_builds() {
        for (old, new, expected_old, expected_new) in [
            (r"C:\a\SRC\X.c C:\a\y.c", "/b/c/src/x.c /b/c/y.c", "src/x.c y.c", "src/x.c y.c"),
            ("/1/u.c /1/a/u.c /1/b/u.c", "/2/b/u.c /2/a/u.c /2/u.c", "u.c a/u.c b/u.c", "b/u.c a/u.c u.c"),
            ("/1/x.c /1/gone/g.c", "/2/x.c /2/come/c.c", "x.c gone/g.c", "x.c come/c.c"),
            ("/1/a/x.c /1/a/m.c /1/b/y.c", "/2/a/x.c /2/b/m.c /2/b/y.c", "a/x.c a/m.c b/y.c", "a/x.c b/m.c b/y.c"),
            ("/1/x.c /1/y.c /usr/s.h", "/2/x.c /2/y.c /usr/s.h", "x.c y.c /usr/s.h", "x.c y.c /usr/s.h"),
            ("/1/x.c /r/7/s.rs /r/7/t.rs", "/2/x.c /r/8/s.rs /r/8/t.rs", "x.c s.rs t.rs", "x.c s.rs t.rs"),
            ("x.c a/y.c", "d:/w/x.c d:/w/a/y.c", "x.c a/y.c", "x.c a/y.c"),
        ] {
            let [old, new] = [old, new].map(|paths| paths.split(' ').map(str::to_owned).collect::<Vec<_>>());
            let files = unite(&old, &new);
            let spelt = |numbers: &[usize]| numbers.iter().map(|&n| &*files.paths[n]).collect::<Vec<_>>().join(" ");
            assert_eq!([spelt(&files.of_old), spelt(&files.of_new)], [expected_old, expected_new]);
        }
    }
}
