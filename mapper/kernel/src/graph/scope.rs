//! Caches the forms derived from each node. An entry lasts while the code that made it dominates the current point.

use plan::Reach;

use super::{BorderRule, Grid, KernelBuilder, Node};

/// Another form of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derived {
    /// A load of its cells.
    Stored,
    /// A uniform node can be padded on several grids.
    Padded(Grid, BorderRule, Reach),
    /// A bool image as a bit plane.
    Packed,
    /// A bit plane as a bool image.
    Unpacked,
}

pub type Scopes = ir::Scoped<(Node, Derived), Node>;

impl KernelBuilder<'_> {
    pub fn derived(&self, node: Node, form: Derived) -> Option<Node> {
        self.derived.get(&(node, form)).copied()
    }

    /// The given form of `node`. Calls `make` if it is not cached.
    pub fn derive(&mut self, node: Node, form: Derived, make: impl FnOnce(&mut Self) -> Node) -> Node {
        self.derived(node, form).unwrap_or_else(|| {
            let made = make(self);
            self.remember(node, form, made);
            made
        })
    }

    pub fn remember(&mut self, node: Node, form: Derived, made: Node) {
        self.derived.insert((node, form), made);
    }

    /// The load of a node's cells if they are stored, or else the node itself.
    pub fn resolve(&self, node: Node) -> Node {
        self.derived(node, Derived::Stored).map_or(node, |load| self.resolve(load))
    }

    /// Opens a scope for code that may not run, such as a branch or a loop's body.
    pub fn enter_scope(&mut self) -> usize {
        debug_assert!(self.queue.is_empty(), "stores from outside would be made inside");
        self.derived.enter()
    }

    pub fn leave_scope(&mut self, scope: usize) {
        self.flush();
        self.derived.leave(scope);
    }
}
