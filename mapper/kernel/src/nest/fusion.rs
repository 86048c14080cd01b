//! Decides what shares a nest. Stores wait in a batch until something reads them, and a nest also stores
//! the costly nodes that later code would otherwise compute again.

use ir::{Combine, Pass, Storage};
use rustc_hash::FxHashSet;

use super::{
    Derived, Expr, Grid, Layout, Nest, Nests, Node, Plane, Point, Region, Sink, WORD_BYTES, storage_for,
};
use crate::lir::Unit;
use crate::lir::Val;

/// More stores than this in one nest gain nothing, and crowd the registers.
const LARGEST_BATCH: usize = 8;
/// Bounds the size of a nest's body, and the recursion that computes it.
pub(super) const DEEPEST_NODE: u32 = 160;
/// Bounds the work of looking for shared nodes at each nest.
const MOST_HELD: usize = 96;
/// The most operations between a confined index and the address that is made from it.
const ADDRESS_DEPTH: u32 = 3;

#[derive(Default)]
pub(super) struct Waiting {
    grid: Option<Grid>,
    sinks: Vec<Sink>,
    /// Nodes, and the loads that stand for them once the batch has run.
    stored: Vec<(Node, Node)>,
    /// How many batches have run.
    done: u32,
    /// Nodes that later code reads, and when it last does.
    held: Vec<(Node, u32)>,
    now: u32,
}

impl Waiting {
    pub(super) fn is_empty(&self) -> bool {
        self.sinks.is_empty()
    }

    fn load_of(&self, node: Node) -> Option<Node> {
        self.stored.iter().find(|&&(stored, _)| stored == node).map(|&(_, load)| load)
    }
}

impl Nests<'_> {
    /// Moves on to a later point of the program. Nodes that were held until then are let go.
    pub fn advance(&mut self, now: u32) {
        self.waiting.now = now;
    }

    /// Says that `node` is read until the given point, and gives the node to read.
    pub fn hold(&mut self, node: Node, until: u32) -> Node {
        let info = &self.graph[node];
        let Some(grid) = info.grid.filter(|_| info.depth > 0 && !self.stays_on_chip) else { return node };
        let too_deep = info.depth > DEEPEST_NODE;
        let now = self.waiting.now;
        self.waiting.held.retain(|&(_, until)| until >= now);
        if too_deep || self.waiting.held.len() >= MOST_HELD {
            return self.store(grid, node);
        }
        self.waiting.held.push((node, until));
        node
    }

    /// A load of `node`'s cells, from a new plane unless they are stored already.
    pub fn store(&mut self, grid: Grid, node: Node) -> Node {
        self.stored(node).unwrap_or_else(|| {
            let info = &self.graph[node];
            let plane = self.plane(grid, storage_for(info.kind, info.range));
            self.store_in(grid, node, plane)
        })
    }

    /// The plane that holds `node`'s cells, if they are stored or about to be.
    pub fn plane_of(&self, node: Node) -> Option<Plane> {
        match (self.stored(node), &self.graph[node].expr) {
            (Some(load), _) => self.graph[load].expr.plane(),
            (None, &Expr::Crop(source, _)) if source.offset == Point::ZERO => self.plane_of(source.node),
            _ => None,
        }
    }

    /// The plane in memory that holds `node`'s cells, ready to be read.
    pub fn in_memory(&mut self, grid: Grid, node: Node) -> Plane {
        let stored = self.stored(node).and_then(|load| self.graph[load].expr.plane());
        let plane = stored.filter(|&plane| self.planes[plane].layout().is_some()).unwrap_or_else(|| {
            let info = &self.graph[node];
            let plane = self.plane_in_memory(grid, storage_for(info.kind, info.range), Default::default());
            self.store_in(grid, node, plane);
            plane
        });
        self.flush();
        plane
    }

    /// Where `node` lies, ready to be read in wider pieces, if it is stored as bytes in one run from a word.
    pub fn run_of_bytes(&mut self, grid: Grid, node: Node) -> Option<Layout> {
        let plane = &self.planes[self.graph[self.stored(node)?].expr.plane()?];
        let layout = plane.layout().filter(|layout| {
            layout.strides == Point::new(1, grid.extent.x) && layout.offset % WORD_BYTES == 0
        })?;
        let is_wanted = plane.storage == Storage::U8 && self.passes.enabled(Pass::PackLanes);
        is_wanted.then(|| self.flush()).map(|()| layout)
    }

    /// Stores `node` in a plane that never changes afterwards, so that later reads of it can come from there.
    pub fn store_in(&mut self, grid: Grid, node: Node, plane: Plane) -> Node {
        let load = self.copy(grid, node, plane);
        let in_registers = grid.fits_registers() && self.planes[plane].layout().is_some();
        if self.graph[node].grid.is_some() && self.stored(node).is_none() && !in_registers {
            self.waiting.stored.push((node, load));
        }
        load
    }

    /// Writes `node` to `plane`, and gives a load of it.
    pub fn copy(&mut self, grid: Grid, node: Node, plane: Plane) -> Node {
        self.submit(grid, &[Sink::store(plane, node)]);
        self.load(grid, plane, self.graph[node].range)
    }

    /// Adds stores to the batch. They fill planes that nothing reads yet.
    pub fn submit(&mut self, grid: Grid, sinks: &[Sink]) {
        self.make_room(grid, sinks);
        for plane in sinks.iter().filter_map(Sink::plane) {
            self.planes[plane].batch = self.waiting.done + 1;
        }
        self.waiting.sinks.extend(sinks);
    }

    /// Runs sinks now, after everything that waits. They may overwrite planes that they read.
    pub fn overwrite(&mut self, grid: Grid, sinks: &[Sink]) {
        self.flush_before(sinks);
        self.waiting.grid = Some(grid);
        self.waiting.sinks.extend(sinks);
        self.flush();
    }

    /// Combines the cells of a block, in one nest with the stores that wait if it can.
    pub fn fold(&mut self, grid: Grid, combine: Combine, value: Node) -> Val {
        let sink = Sink::Fold { combine, value };
        self.make_room(grid, &[sink]);
        self.waiting.sinks.push(sink);
        self.flush_before(&[]).expect("a fold has a result")
    }

    pub fn flush(&mut self) {
        self.flush_before(&[]);
    }

    /// Whether computing a node again takes more than loading it.
    pub fn is_costly(&self, node: Node) -> bool {
        let (mut pending, mut operations) = (vec![node], 0);
        while let Some(node) = pending.pop() {
            let info = &self.graph[self.resolve(node)];
            if info.varies.x && info.varies.y {
                operations += match info.expr {
                    Expr::Load(_) | Expr::Crop(..) => 0,
                    Expr::Elem(..) | Expr::Confine(..) => 1,
                    _ => 2,
                };
                if operations > 1 {
                    return true;
                }
                pending.extend(info.expr.operands().iter().map(|&(operand, _)| operand));
            }
        }
        false
    }

    /// Whether computing `node` involves a template.
    pub fn has_template(&self, node: Node) -> bool {
        self.cone([node], |_| true).iter().any(|&node| self.graph[node].padded)
    }

    /// Whether computing `node` would read `plane`.
    pub fn reads(&self, node: Node, plane: Plane) -> bool {
        self.cone([node], |_| true).iter().any(|&node| self.graph[node].expr.plane() == Some(plane))
    }

    /// The nodes that `roots` are computed from, as far down as `descend` allows. Users come first.
    pub(super) fn cone(
        &self,
        roots: impl IntoIterator<Item = Node>,
        descend: impl Fn(Node) -> bool,
    ) -> Vec<Node> {
        let mut pending: Vec<Node> = roots.into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            let node = self.resolve(node);
            if seen.insert(node) && descend(node) {
                pending.extend(self.graph[node].expr.operands().iter().map(|&(operand, _)| operand));
            }
        }
        // A load that stands for a node is newer than the node's users.
        let mut cone: Vec<Node> = seen.into_iter().collect();
        cone.sort_unstable_by_key(|&node| (self.graph[node].depth == 0, std::cmp::Reverse(node)));
        cone
    }

    /// The load of a node's cells, if they are stored or about to be.
    pub(super) fn stored(&self, node: Node) -> Option<Node> {
        let node = self.resolve(node);
        matches!(self.graph[node].expr, Expr::Load(_)).then_some(node).or_else(|| self.waiting.load_of(node))
    }

    fn make_room(&mut self, grid: Grid, sinks: &[Sink]) {
        let waiting = &self.waiting;
        let reads_batch =
            sinks.iter().flat_map(Sink::reads).any(|read| self.graph[read.node].batch > waiting.done);
        let full = waiting.sinks.len() >= LARGEST_BATCH || !self.passes.enabled(Pass::Fuse);
        if reads_batch || full || waiting.grid != Some(grid) {
            self.flush_before(sinks);
        }
        self.waiting.grid = Some(grid);
    }

    /// Runs the batch, knowing that `next` follows it.
    fn flush_before(&mut self, next: &[Sink]) -> Option<Val> {
        let grid = self.waiting.grid.filter(|_| !self.waiting.is_empty())?;
        self.run_batch(grid, next, Self::run)
    }

    /// Has `run` do the waiting stores together with other work, which reads `sources`.
    pub(super) fn join_batch(&mut self, grid: Grid, sources: &[Node], run: impl FnOnce(&mut Self, Nest)) {
        let reads: Vec<Sink> =
            sources.iter().map(|&value| Sink::Fold { combine: Combine::Max, value }).collect();
        self.make_room(grid, &reads);
        self.run_batch(grid, &[], run);
    }

    fn run_batch<T>(&mut self, grid: Grid, next: &[Sink], run: impl FnOnce(&mut Self, Nest) -> T) -> T {
        for node in self.shared_with_later_code(grid, next) {
            let info = &self.graph[node];
            let (storage, range) = (storage_for(info.kind, info.range), info.range);
            let plane = self.plane(grid, storage);
            let load = self.load(grid, plane, range);
            self.waiting.sinks.push(Sink::store(plane, node));
            self.waiting.stored.push((node, load));
        }
        let sinks = std::mem::take(&mut self.waiting.sinks);
        let stored = std::mem::take(&mut self.waiting.stored);
        self.waiting.done += 1;
        let result = run(self, Nest { grid, domain: Region::of(grid.extent), sinks });
        for (node, load) in stored {
            self.remember(node, Derived::Stored, load);
        }
        result
    }

    /// Whether a node is made from a confined index. External memory keeps no lanes outside the image, so those
    /// would come back unconfined.
    fn is_address(&self, node: Node, depth: u32) -> bool {
        match &self.graph[node].expr {
            Expr::Confine(..) => true,
            expr @ (Expr::Elem(..) | Expr::Sum(_)) if depth > 0 => {
                expr.operands().iter().any(|&(operand, _)| self.is_address(operand, depth - 1))
            }
            _ => false,
        }
    }

    /// The nodes of the batch that are worth keeping for the code after it.
    fn shared_with_later_code(&self, grid: Grid, next: &[Sink]) -> Vec<Node> {
        let roots =
            |sinks: &[Sink]| sinks.iter().flat_map(Sink::reads).map(|read| read.node).collect::<Vec<_>>();
        let computed: FxHashSet<Node> = self.cone(roots(&self.waiting.sinks), |_| true).into_iter().collect();
        let storable = |node: Node| match self.graph[node].expr {
            Expr::Outcome(looped, _) => computed.contains(&looped),
            _ if grid.unit == Unit::External && self.is_address(node, ADDRESS_DEPTH) => false,
            _ => computed.contains(&node) && !self.graph[node].padded,
        };
        let held = self.waiting.held.iter().filter(|&&(_, until)| until > self.waiting.now);
        let mut shared = self.cone(held.map(|&(node, _)| node).chain(roots(next)), |node| !storable(node));
        shared.retain(|&node| {
            let worthwhile = || grid.fits_registers() || self.is_costly(node);
            storable(node)
                && self.graph[node].grid == Some(grid)
                && self.stored(node).is_none()
                && worthwhile()
        });
        shared
    }
}
