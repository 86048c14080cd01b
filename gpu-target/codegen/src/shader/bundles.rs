//! The sets of values that must lie in one register, because an instruction reads or writes them together.
//!
//! Any swizzle and any write mask is free, so it does not matter which component each gets. A vector that is built
//! from parts therefore needs no move: its parts are a bundle, and are computed in their places.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::code::{Source, Temp};

const COMPONENTS: u8 = 4;

/// Disjoint sets, whose unions can be undone.
#[derive(Clone, Default)]
pub struct Bundles {
    parents: SecondaryMap<Temp, Option<Temp>>,
    /// For a root, how many others its set has.
    others: SecondaryMap<Temp, u8>,
    /// The temps that have been given a parent, oldest first.
    log: Vec<Temp>,
}

impl Bundles {
    pub fn root(&self, mut temp: Temp) -> Temp {
        while let Some(parent) = self.parents[temp] {
            temp = parent;
        }
        temp
    }

    pub fn has_room(&self, temp: Temp) -> bool {
        self.others[self.root(temp)] + 1 < COMPONENTS
    }

    /// Fails if the two bundles do not fit one register.
    pub fn join(&mut self, a: Temp, b: Temp) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        let (root, child) = if a.index() <= b.index() { (a, b) } else { (b, a) };
        let others = self.others[root] + self.others[child] + 1;
        if root != child && others < COMPONENTS {
            (self.parents[child], self.others[root]) = (Some(root), others);
            self.log.push(child);
        }
        root == child || others < COMPONENTS
    }

    /// Makes two sources components of one operand, if they can be.
    pub fn join_sources(&mut self, a: Source, b: Source) -> bool {
        a.goes_with(b) && a.temp().zip(b.temp()).is_none_or(|(a, b)| self.join(a, b))
    }

    /// How many unions have been made.
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// The pairs that have been joined since a mark.
    pub fn unions_since(&self, mark: usize) -> Vec<(Temp, Temp)> {
        self.log[mark..].iter().map(|&child| (child, self.root(child))).collect()
    }

    pub fn undo(&mut self, mark: usize) {
        for child in self.log.drain(mark..).rev() {
            let root = self.parents[child].take().expect("it has been joined");
            self.others[root] -= self.others[child] + 1;
        }
    }

    /// Keeps the unions that `joins` makes only if it succeeds.
    pub fn attempt(&mut self, joins: impl FnOnce(&mut Self) -> bool) -> bool {
        let (mark, succeeds) = (self.mark(), joins(self));
        if !succeeds {
            self.undo(mark);
        }
        succeeds
    }
}
