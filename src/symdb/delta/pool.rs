//! Finds a keyframe's rows by their contents.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The numbers of rows, by a key that several may share.
pub(super) struct Pool<K> {
    firsts: FxHashMap<K, u32>,
    /// By row, the next with its key.
    next: Vec<Option<u32>>,
}

impl<K: Hash + Eq> Pool<K> {
    /// The rows are numbered from 0.
    pub fn new(keys: impl DoubleEndedIterator<Item = K> + ExactSizeIterator) -> Self {
        let mut firsts = FxHashMap::with_capacity_and_hasher(keys.len(), Default::default());
        let mut next = vec![None; keys.len()];
        for (row, key) in keys.enumerate().rev() {
            next[row] = firsts.insert(key, row as u32);
        }
        Self { firsts, next }
    }

    /// The rows with this key, in their order.
    pub fn find(&self, key: &K) -> impl Iterator<Item = usize> + use<'_, K> {
        std::iter::successors(self.firsts.get(key).copied(), |&row| self.next[row as usize]).map(|row| row as usize)
    }

    /// Removes the first row with this key.
    pub fn take(&mut self, key: &K) -> Option<usize> {
        let first = self.firsts.get_mut(key)?;
        let row = *first as usize;
        match self.next[row] {
            Some(next) => *first = next,
            None => _ = self.firsts.remove(key),
        }
        Some(row)
    }
}
