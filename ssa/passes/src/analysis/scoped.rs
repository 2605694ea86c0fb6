//! A scoped map for walking the dominator tree. An entry that a block sets is visible only in the
//! blocks that it dominates.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(crate) struct Scoped<K, V> {
    current: FxHashMap<K, V>,
    shadowed: Vec<(K, Option<V>)>,
    /// Where each open scope starts in `shadowed`.
    starts: Vec<usize>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped { current: FxHashMap::default(), shadowed: Vec::new(), starts: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Scoped<K, V> {
    /// Opens a scope inside `depth` others, and forgets what any deeper ones set.
    pub(crate) fn enter(&mut self, depth: usize) {
        let start = self.starts.get(depth).copied().unwrap_or(self.shadowed.len());
        for (key, earlier) in self.shadowed.drain(start..).rev() {
            match earlier {
                Some(value) => self.current.insert(key, value),
                None => self.current.remove(&key),
            };
        }
        self.starts.truncate(depth);
        self.starts.push(start);
    }

    pub(crate) fn get(&self, key: K) -> Option<V> {
        self.current.get(&key).copied()
    }

    pub(crate) fn set(&mut self, key: K, value: V) {
        self.shadowed.push((key, self.current.insert(key, value)));
    }
}
