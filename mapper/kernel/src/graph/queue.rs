//! Queues stores, so that those of one nest, or of one step of a routine, share a kernel.
//!
//! The queue runs when something reads what it writes, when the grid changes, and when a fold joins it.

use ir::{Combine, Storage};
use lir::Val;
use plan::Point;
use rustc_hash::FxHashSet;

use super::{Action, Derived, Grid, Kernel, KernelBuilder, Node, NodeExpr, Region, View};

#[derive(Default)]
pub struct StoreQueue {
    grid: Option<Grid>,
    actions: Vec<Action>,
    /// Each queued node, and the load that replaces it once the batch has run.
    stored: Vec<(Node, Node)>,
    /// How many batches have run.
    done: u32,
}

impl StoreQueue {
    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    fn load_of(&self, node: Node) -> Option<Node> {
        self.stored.iter().find(|&&(stored, _)| stored == node).map(|&(_, load)| load)
    }
}

impl KernelBuilder<'_> {
    /// A load of `node`'s cells, from a new view unless they are stored already.
    pub fn store(&mut self, grid: Grid, node: Node) -> Node {
        self.stored(node).unwrap_or_else(|| {
            let info = &self.graph[node];
            let view = self.allocate(grid, Storage::holding(info.kind, info.range));
            self.store_in(grid, node, view)
        })
    }

    /// The view that holds `node`'s cells, if they are stored or about to be.
    pub fn stored_view(&self, node: Node) -> Option<View> {
        match (self.stored(node), &self.graph[node].expr) {
            (Some(load), _) => self.graph[load].expr.view(),
            (None, &NodeExpr::Crop(source, _)) if source.offset == Point::ZERO => {
                self.stored_view(source.node)
            }
            _ => None,
        }
    }

    /// The view in memory that holds `node`'s cells, ready to be read.
    pub fn in_memory(&mut self, grid: Grid, node: Node) -> View {
        let stored = self.stored(node).and_then(|load| self.graph[load].expr.view());
        let view = stored.filter(|&view| self.views[view].layout().is_some()).unwrap_or_else(|| {
            let info = &self.graph[node];
            let view =
                self.allocate_in_memory(grid, Storage::holding(info.kind, info.range), Default::default());
            self.store_in(grid, node, view);
            view
        });
        self.flush();
        view
    }

    /// Stores `node` in a view that never changes afterwards, so that later reads of it can come from there.
    pub fn store_in(&mut self, grid: Grid, node: Node, view: View) -> Node {
        let load = self.copy(grid, node, view);
        let stays_in_registers = grid.fits_registers() && self.views[view].layout().is_some();
        if self.graph[node].grid.is_some() && self.stored(node).is_none() && !stays_in_registers {
            self.queue.stored.push((node, load));
        }
        load
    }

    /// Writes `node` to `view`, and gives a load of it.
    pub fn copy(&mut self, grid: Grid, node: Node, view: View) -> Node {
        self.submit(grid, &[Action::store(view, node)]);
        self.load(grid, view, self.graph[node].range)
    }

    /// Adds stores to the batch. They must fill views that nothing reads yet.
    pub fn submit(&mut self, grid: Grid, actions: &[Action]) {
        self.make_room(grid, actions.iter().flat_map(Action::reads).map(|read| read.node));
        for view in actions.iter().filter_map(Action::view) {
            self.views[view].batch = self.queue.done + 1;
        }
        self.queue.actions.extend(actions);
    }

    /// Runs actions now, together with the queued stores. They may overwrite views that they read.
    pub fn overwrite(&mut self, grid: Grid, actions: &[Action]) {
        self.submit(grid, actions);
        self.flush();
    }

    /// Reduces the cells of a block, in the same kernel as the queued stores if possible.
    pub fn fold(&mut self, grid: Grid, combine: Combine, value: Node) -> Val {
        let action = Action::Fold { combine, value };
        self.make_room(grid, [value]);
        self.queue.actions.push(action);
        self.run_queue().expect("a fold has a result")
    }

    pub fn flush(&mut self) {
        self.run_queue();
    }

    /// Whether computing `node` involves a template.
    pub fn has_template(&self, node: Node) -> bool {
        self.cone([node], |_| true).iter().any(|&node| self.graph[node].padded)
    }

    /// The nodes that `roots` are computed from, as far down as `descend` allows. Users come first.
    pub fn cone(&self, roots: impl IntoIterator<Item = Node>, descend: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut pending: Vec<Node> = roots.into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            let node = self.resolve(node);
            if seen.insert(node) && descend(node) {
                pending.extend(self.graph[node].expr.operands().iter().map(|&(operand, _)| operand));
            }
        }
        // A load that replaces a node is newer than the node's users.
        let mut cone: Vec<Node> = seen.into_iter().collect();
        cone.sort_unstable_by_key(|&node| (self.graph[node].depth == 0, std::cmp::Reverse(node)));
        cone
    }

    /// The load of a node's cells, if they are stored or about to be.
    pub fn stored(&self, node: Node) -> Option<Node> {
        let node = self.resolve(node);
        matches!(self.graph[node].expr, NodeExpr::Load(_))
            .then_some(node)
            .or_else(|| self.queue.load_of(node))
    }

    /// Calls `run` to do the queued stores together with other work, which reads `sources`.
    pub fn join_queue<T>(
        &mut self,
        grid: Grid,
        sources: &[Node],
        run: impl FnOnce(&mut Self, Kernel) -> T,
    ) -> T {
        self.make_room(grid, sources.iter().copied());
        let (actions, stored) =
            (std::mem::take(&mut self.queue.actions), std::mem::take(&mut self.queue.stored));
        self.queue.done += 1;
        let result = run(self, Kernel { grid, domain: Region::of(grid.extent), actions });
        for (node, load) in stored {
            self.remember(node, Derived::Stored, load);
        }
        result
    }

    /// Runs the queue, unless a kernel over `grid` that computes these nodes can share it.
    fn make_room(&mut self, grid: Grid, nodes: impl IntoIterator<Item = Node>) {
        if self.queue.grid != Some(grid)
            || nodes.into_iter().any(|node| self.graph[node].batch > self.queue.done)
        {
            self.flush();
        }
        self.queue.grid = Some(grid);
    }

    fn run_queue(&mut self) -> Option<Val> {
        let grid = self.queue.grid.filter(|_| !self.queue.is_empty())?;
        self.join_queue(grid, &[], Self::run)
    }
}
