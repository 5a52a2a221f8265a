//! Finds each function of the old build in the new one.
//!
//! Names are matched first, in [`ROUNDS`] that go from strict to loose. Each round sees only what the
//! earlier ones left, so an unchanged function is never demangled. Folded functions have several names
//! for one piece of code, so a last step pairs the code, one to one.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::{Code, Name};

/// One function in both builds, or in one.
pub(super) struct Pair<'a> {
    pub name: &'a Name,
    pub old: Option<Share>,
    pub new: Option<Share>,
}

/// The bytes that count to a function in one build. A function that is folded into another has none.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub size: u32,
    pub file: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    /// The stored name. Only functions of the same size are paired.
    Unchanged,
    /// The stored name, unless it is numbered.
    Exact,
    Stable,
    /// For a name with parameters and one without.
    Bare,
    /// For a name that hides its template arguments and one that shows them.
    Generic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    SameFile,
    AnyFile,
}

const ROUNDS: [(Key, Place); 9] = [
    (Key::Unchanged, Place::SameFile),
    (Key::Exact, Place::SameFile),
    (Key::Stable, Place::SameFile),
    (Key::Bare, Place::SameFile),
    (Key::Generic, Place::SameFile),
    (Key::Exact, Place::AnyFile),
    (Key::Stable, Place::AnyFile),
    (Key::Bare, Place::AnyFile),
    (Key::Generic, Place::AnyFile),
];

/// One name of a function.
#[derive(Clone, Copy)]
struct Symbol<'a> {
    name: &'a Name,
    function: usize,
    /// Its place among the function's names. Only the first has a file and a line.
    rank: usize,
    size: u32,
    file: Option<usize>,
    line: Option<u32>,
}

impl<'a> Symbol<'a> {
    fn id(&self) -> (usize, usize) {
        (self.function, self.rank)
    }

    fn key(&self, key: Key) -> Option<&'a str> {
        match key {
            Key::Unchanged => Some(&self.name.text),
            Key::Exact => (!self.name.spelling().is_numbered).then_some(&self.name.text),
            Key::Stable => Some(&self.name.spelling().stable),
            Key::Bare => Some(&self.name.spelling().bare),
            Key::Generic => Some(&self.name.spelling().generic),
        }
    }
}

type Match<'a> = (Symbol<'a>, Symbol<'a>);

/// One build, while it is matched.
struct Side<'a> {
    unmatched: Vec<Symbol<'a>>,
    files: FxHashSet<usize>,
    /// How many functions have each decorated name.
    uses: FxHashMap<&'a str, usize>,
}

impl<'a> Side<'a> {
    fn new(code: &'a Code) -> Self {
        let mut side = Self { unmatched: Vec::new(), files: FxHashSet::default(), uses: FxHashMap::default() };
        side.unmatched.reserve(code.functions.len());
        for (index, function) in code.functions.iter().enumerate() {
            side.files.extend(function.file);
            for (rank, name) in function.names.iter().enumerate() {
                let (file, line) = if rank == 0 { (function.file, function.line) } else { (None, None) };
                side.unmatched.push(Symbol { name, function: index, rank, size: function.size, file, line });
                if name.decorated {
                    *side.uses.entry(&name.text).or_default() += 1;
                }
            }
        }
        side
    }

    fn remove(&mut self, matched: impl Iterator<Item = Symbol<'a>>) {
        let ids: FxHashSet<_> = matched.map(|symbol| symbol.id()).collect();
        self.unmatched.retain(|symbol| !ids.contains(&symbol.id()));
    }

    /// Whether the name, as far as can be told, means one function in all source files.
    fn is_global(&self, symbol: &Symbol<'_>) -> bool {
        let (name, spelling) = (symbol.name, symbol.name.spelling());
        let is_local =
            spelling.is_numbered || name.text.starts_with("_ZL") || spelling.stable.contains("anonymous namespace");
        name.decorated && !is_local && self.uses[&*name.text] == 1
    }
}

pub(super) fn pair<'a>(old: &'a Code, new: &'a Code) -> Vec<Pair<'a>> {
    let (mut old_side, mut new_side) = rayon::join(|| Side::new(old), || Side::new(new));
    let mut matches = Vec::new();
    for (key, place) in ROUNDS {
        if key != Key::Unchanged {
            old_side.unmatched.par_iter().chain(&new_side.unmatched).for_each(|symbol| {
                symbol.name.spelling();
            });
        }
        let found = round(&old_side, &new_side, key, place);
        rayon::join(
            || old_side.remove(found.iter().map(|found| found.0)),
            || new_side.remove(found.iter().map(|found| found.1)),
        );
        matches.extend(found);
    }
    pair_code(old, new, matches)
}

/// A build's symbols with one key. Nearly all are alone, and need no list.
#[derive(Default)]
enum Namesakes<'s, 'a> {
    #[default]
    None,
    One(&'s Symbol<'a>),
    Several(Vec<&'s Symbol<'a>>),
}

impl<'s, 'a> Namesakes<'s, 'a> {
    fn push(&mut self, symbol: &'s Symbol<'a>) {
        match self {
            Self::None => *self = Self::One(symbol),
            Self::One(first) => *self = Self::Several(vec![first, symbol]),
            Self::Several(symbols) => symbols.push(symbol),
        }
    }

    fn into_vec(self) -> Vec<&'s Symbol<'a>> {
        match self {
            Self::None => Vec::new(),
            Self::One(symbol) => vec![symbol],
            Self::Several(symbols) => symbols,
        }
    }
}

fn round<'a>(old: &Side<'a>, new: &Side<'a>, key: Key, place: Place) -> Vec<Match<'a>> {
    let mut groups: FxHashMap<_, [Namesakes<'_, 'a>; 2]> = FxHashMap::default();
    groups.reserve(old.unmatched.len());
    for (index, side) in [old, new].into_iter().enumerate() {
        for symbol in &side.unmatched {
            if let Some(name) = symbol.key(key) {
                let file = symbol.file.filter(|_| place == Place::SameFile);
                groups.entry((name, file)).or_default()[index].push(symbol);
            }
        }
    }
    let mut matches = Vec::with_capacity(groups.len());
    for both in groups.into_values() {
        match both {
            [Namesakes::None, _] | [_, Namesakes::None] => {}
            [Namesakes::One(old), Namesakes::One(new)] => matches.push((*old, *new)),
            [in_old, in_new] => pair_namesakes(in_old.into_vec(), in_new.into_vec(), &mut matches),
        }
    }
    matches.retain(|(before, after)| {
        let names_fit = match key {
            Key::Unchanged => before.size == after.size,
            Key::Exact | Key::Stable => true,
            Key::Bare => !(before.name.spelling().has_parameters && after.name.spelling().has_parameters),
            Key::Generic => before.name.spelling().hides_arguments != after.name.spelling().hides_arguments,
        };
        names_fit && files_fit((old, before), (new, after))
    });
    matches
}

/// Static functions of one name in two files are two functions, unless the file was renamed.
fn files_fit((old, before): (&Side<'_>, &Symbol<'_>), (new, after): (&Side<'_>, &Symbol<'_>)) -> bool {
    let (Some(old_file), Some(new_file)) = (before.file, after.file) else { return true };
    let is_renamed = || !new.files.contains(&old_file) && !old.files.contains(&new_file);
    old_file == new_file || is_renamed() || (old.is_global(before) && new.is_global(after))
}

/// Pairs functions that no name tells apart: overloads, lambdas and instances. They come in address order.
fn pair_namesakes<'a>(mut old: Vec<&Symbol<'a>>, mut new: Vec<&Symbol<'a>>, matches: &mut Vec<Match<'a>>) {
    if old.iter().chain(&new).all(|symbol| symbol.line.is_some()) {
        old.sort_by_key(|symbol| (symbol.file, symbol.line));
        new.sort_by_key(|symbol| (symbol.file, symbol.line));
    }
    if !keep_source_order(&old, &new) {
        let mut by_size: FxHashMap<u32, VecDeque<&Symbol<'a>>> = FxHashMap::default();
        for &symbol in &new {
            by_size.entry(symbol.size).or_default().push_back(symbol);
        }
        let mut taken = FxHashSet::default();
        old.retain(|&before| {
            let Some(after) = by_size.get_mut(&before.size).and_then(VecDeque::pop_front) else { return true };
            taken.insert(after.id());
            matches.push((*before, *after));
            false
        });
        new.retain(|symbol| !taken.contains(&symbol.id()));
    }
    matches.extend(old.into_iter().copied().zip(new.into_iter().copied()));
}

/// Whether both builds have as many, each on a line of its own, and they were not merely reordered.
fn keep_source_order(old: &[&Symbol<'_>], new: &[&Symbol<'_>]) -> bool {
    let (Some(old_gaps), Some(new_gaps)) = (gaps_between_lines(old), gaps_between_lines(new)) else { return false };
    let [old_sizes, new_sizes] = [old, new].map(|symbols| {
        let mut sizes: Vec<u32> = symbols.iter().map(|symbol| symbol.size).collect();
        sizes.sort_unstable();
        sizes
    });
    old.len() == new.len() && (old_gaps == new_gaps || old_sizes != new_sizes)
}

fn gaps_between_lines(symbols: &[&Symbol<'_>]) -> Option<Vec<u32>> {
    let gap = |two: &[&Symbol<'_>]| two[1].line?.checked_sub(two[0].line?).filter(|&gap| gap > 0);
    symbols.windows(2).map(gap).collect()
}

/// Each function of either build is in one pair, with all its bytes.
fn pair_code<'a>(old: &'a Code, new: &'a Code, mut matches: Vec<Match<'a>>) -> Vec<Pair<'a>> {
    let mut shared_names: FxHashMap<(usize, usize), usize> = FxHashMap::default();
    shared_names.reserve(matches.len());
    for (before, after) in &matches {
        *shared_names.entry((before.function, after.function)).or_default() += 1;
    }
    matches.sort_by_cached_key(|(before, after)| {
        let shared = shared_names[&(before.function, after.function)];
        (before.size != after.size, Reverse(shared), before.rank + after.rank, after.id())
    });

    let mut pairs = Vec::with_capacity(new.functions.len());
    let mut old_left: Vec<_> = old.functions.iter().map(Some).collect();
    let mut new_left: Vec<_> = new.functions.iter().map(Some).collect();
    for (before, after) in &matches {
        if let (Some(was), Some(is)) = (old_left[before.function], new_left[after.function]) {
            (old_left[before.function], new_left[after.function]) = (None, None);
            // Which of the folded functions gives the code its file is the linker's whim.
            let file = after.file.or(before.file).or(is.file).or(was.file);
            let is_folded = was.names.len() > 1 || is.names.len() > 1;
            let old_file = if is_folded { file } else { was.file.or(file) };
            let (old, new) = (Share { size: was.size, file: old_file }, Share { size: is.size, file });
            pairs.push(Pair { name: after.name, old: Some(old), new: Some(new) });
        }
    }
    for (before, after) in &matches {
        let folded = Some(Share { size: 0, file: None });
        if let Some(was) = old_left[before.function].take() {
            pairs.push(Pair { name: before.name, old: Some(Share { size: was.size, file: was.file }), new: folded });
        }
        if let Some(is) = new_left[after.function].take() {
            pairs.push(Pair { name: after.name, old: folded, new: Some(Share { size: is.size, file: is.file }) });
        }
    }
    // Symbols that leave static functions out cannot tell whether one was added or removed.
    for was in old_left.into_iter().flatten().filter(|was| was.names[0].decorated || !new.may_lack_functions) {
        pairs.push(Pair { name: &was.names[0], old: Some(Share { size: was.size, file: was.file }), new: None });
    }
    for is in new_left.into_iter().flatten().filter(|is| is.names[0].decorated || !old.may_lack_functions) {
        pairs.push(Pair { name: &is.names[0], old: None, new: Some(Share { size: is.size, file: is.file }) });
    }
    pairs
}
