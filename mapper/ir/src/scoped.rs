//! A map that forgets what was put into it in a stretch of code, once that stretch has ended.

use std::hash::Hash;
use std::ops::Deref;

use rustc_hash::FxHashMap;

pub struct Scoped<Key, Item> {
    known: FxHashMap<Key, Item>,
    /// Each change to `known`, with what it replaced.
    changes: Vec<(Key, Option<Item>)>,
}

impl<Key, Item> Default for Scoped<Key, Item> {
    fn default() -> Self {
        Self { known: FxHashMap::default(), changes: Vec::new() }
    }
}

impl<Key, Item> Deref for Scoped<Key, Item> {
    type Target = FxHashMap<Key, Item>;

    fn deref(&self) -> &Self::Target {
        &self.known
    }
}

impl<Key: Copy + Eq + Hash, Item> Scoped<Key, Item> {
    pub fn insert(&mut self, key: Key, item: Item) {
        self.changes.push((key, self.known.insert(key, item)));
    }

    /// Gives what [`leave`](Self::leave) takes.
    pub fn enter(&self) -> usize {
        self.changes.len()
    }

    /// The keys that have been inserted in an open stretch.
    pub fn changed_since(&self, scope: usize) -> impl Iterator<Item = Key> {
        self.changes[scope..].iter().map(|&(key, _)| key)
    }

    pub fn leave(&mut self, scope: usize) {
        for (key, replaced) in self.changes.drain(scope..).rev() {
            match replaced {
                Some(item) => self.known.insert(key, item),
                None => self.known.remove(&key),
            };
        }
    }
}
