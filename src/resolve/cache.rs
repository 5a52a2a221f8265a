//! The two kinds of memory that a resolver has. Threads share both.
//!
//! Neither runs its caller's code, so no lock is held while a file is read. Two threads that miss
//! at the same moment both do the work, and the later result is kept.

use std::ffi::{OsStr, OsString};
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

/// A panic cannot leave a cache wrong, only less full.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Remembers for a short while what may change, such as that a build is not in the store.
pub(super) struct Recent<K, V> {
    generation: Mutex<Generation<K, V>>,
}

/// Entries that are all forgotten together.
struct Generation<K, V> {
    started: Option<Instant>,
    entries: FxHashMap<K, V>,
    weight: usize,
    heaviest: usize,
}

impl<K, V> Generation<K, V> {
    /// Short enough that a change is seen within ten seconds, with the time to read it.
    const LIFETIME: Duration = Duration::from_secs(8);
    /// A weight of 1 stands for one build's description, about 2 KB.
    const MOST_WEIGHT: usize = 5000;

    fn new(started: Option<Instant>) -> Self {
        Self { started, entries: FxHashMap::default(), weight: 0, heaviest: 0 }
    }

    fn is_current(&self, now: Instant) -> bool {
        self.started.is_some_and(|started| now < started + Self::LIFETIME)
    }

    /// The bound grows with the store, or else the lists of a large one would push each other out.
    fn is_full(&self) -> bool {
        self.weight > Self::MOST_WEIGHT + 2 * self.heaviest
    }
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { generation: Mutex::new(Generation::new(None)) }
    }
}

impl<K: Eq + Hash, V: Clone> Recent<K, V> {
    pub fn get(&self, key: &K, now: Instant) -> Option<V> {
        let generation = lock(&self.generation);
        generation.entries.get(key).filter(|_| generation.is_current(now)).cloned()
    }

    pub fn clear(&self) {
        *lock(&self.generation) = Generation::new(None);
    }

    pub fn insert(&self, key: K, value: V, now: Instant) {
        self.insert_weighing(key, value, 1, now);
    }

    pub fn insert_weighing(&self, key: K, value: V, weight: usize, now: Instant) {
        let mut generation = lock(&self.generation);
        if !generation.is_current(now) || generation.is_full() {
            *generation = Generation::new(Some(now));
        }
        if generation.entries.insert(key, value).is_none() {
            generation.weight += weight;
            generation.heaviest = generation.heaviest.max(weight);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub bytes: u64,
    pub mappings: usize,
}

/// Mapped files by their path. Past a limit, those that were not used for longest are let go.
pub(super) struct OpenFiles<V> {
    limits: Limits,
    state: Mutex<State<V>>,
}

struct State<V> {
    files: FxHashMap<OsString, OpenFile<V>>,
    /// Counts the uses, to order them.
    uses: u64,
}

struct OpenFile<V> {
    value: V,
    bytes: u64,
    last_use: u64,
}

impl<V: Clone> OpenFiles<V> {
    pub fn new(limits: Limits) -> Self {
        Self { limits, state: Mutex::new(State { files: FxHashMap::default(), uses: 0 }) }
    }

    pub fn get(&self, path: &OsStr) -> Option<V> {
        let state = &mut *lock(&self.state);
        let file = state.files.get_mut(path)?;
        state.uses += 1;
        file.last_use = state.uses;
        Some(file.value.clone())
    }

    /// The new file is kept even if it alone is past the limit.
    pub fn insert(&self, path: &OsStr, value: V, bytes: u64) {
        // Declared before the lock is taken, so that the files are unmapped after it is released.
        let mut evicted = Vec::new();
        let mut state = lock(&self.state);
        state.uses += 1;
        let file = OpenFile { value, bytes, last_use: state.uses };
        evicted.extend(state.files.insert(path.to_owned(), file));
        while state.files.len() > 1 && state.exceeds(self.limits) {
            evicted.extend(state.remove_least_recent());
        }
    }
}

impl<V> State<V> {
    fn exceeds(&self, limits: Limits) -> bool {
        self.files.len() > limits.mappings || self.files.values().map(|file| file.bytes).sum::<u64>() > limits.bytes
    }

    fn remove_least_recent(&mut self) -> Option<OpenFile<V>> {
        let (path, _) = self.files.iter().min_by_key(|(_, file)| file.last_use)?;
        self.files.remove(&path.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_is_forgotten_within_ten_seconds() {
        let (recent, start) = (Recent::default(), Instant::now());
        recent.insert("a.dll", "missing", start);
        assert_eq!(recent.get(&"a.dll", start + Duration::from_secs(7)), Some("missing"));
        assert_eq!(recent.get(&"a.dll", start + Duration::from_secs(8)), None);
    }

    #[test]
    fn what_is_remembered_has_a_bound_that_two_large_lists_fit() {
        let (recent, now) = (Recent::default(), Instant::now());
        for key in 0..3 {
            recent.insert_weighing(key, (), 100_000, now);
        }
        assert!(recent.get(&0, now).is_some());
        recent.insert(3, (), now);
        assert!(recent.get(&0, now).is_none() && recent.get(&3, now).is_some());
    }

    #[test]
    fn the_least_recently_used_files_go_first() {
        for (bytes, mappings, size_of_c, kept) in
            [(100, 3, 10, "abc"), (100, 2, 10, "ac"), (29, 3, 10, "ac"), (30, 3, 10, "abc"), (100, 3, 500, "c")]
        {
            let files = OpenFiles::new(Limits { bytes, mappings });
            files.insert("a".as_ref(), 'a', 10);
            files.insert("b".as_ref(), 'b', 10);
            assert_eq!(files.get("a".as_ref()), Some('a'));
            files.insert("c".as_ref(), 'c', size_of_c);
            let found: String = ["a", "b", "c"].iter().filter_map(|name| files.get(name.as_ref())).collect();
            assert_eq!(found, kept, "{bytes} bytes, {mappings} mappings");
        }
    }
}
