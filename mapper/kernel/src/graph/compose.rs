//! Creates the nodes of the graph, and infers their kinds and ranges.

use ir::{Axis, Combine, Elem, Kind, Literal, Range, Storage};
use lir::Val;
use plan::{PerAxis, Point};
use smallvec::SmallVec;

use super::{
    BorderRule, Grid, KernelBuilder, Node, NodeExpr, NodeInfo, Padding, Pick, Resampling, Shifted, Sweep,
    View, Window,
};

/// A node, or an integer constant.
#[derive(Clone, Copy, Debug)]
pub enum NodeArg {
    Node(Node),
    Int(i64),
}

impl From<Node> for NodeArg {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl From<i64> for NodeArg {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

macro_rules! binary_operations {
    ($($name:ident $elem:ident),*) => {$(
        pub fn $name(&mut self, a: impl Into<NodeArg>, b: impl Into<NodeArg>) -> Node {
            let operands = [self.term(a), self.term(b)];
            self.elem(Elem::$elem, &operands)
        }
    )*};
}

impl KernelBuilder<'_> {
    pub fn uniform(&mut self, value: Val) -> Node {
        self.node(NodeExpr::Uniform(value), self.lir.kind(value), self.lir.range(value))
    }

    pub fn constant(&mut self, literal: Literal) -> Node {
        let value = self.lir.constant(literal);
        self.uniform(value)
    }

    /// The value of a node that is the same in every cell.
    pub fn as_uniform(&self, node: Node) -> Option<Val> {
        match self.graph[node].expr {
            NodeExpr::Uniform(value) => Some(value),
            _ => None,
        }
    }

    pub fn position(&mut self, grid: Grid, axis: Axis) -> Node {
        match grid.extent[axis] {
            1 => self.term(0),
            extent => {
                self.node(NodeExpr::Position(grid, axis), Kind::Int, Range::new(0, i64::from(extent) - 1))
            }
        }
    }

    /// A load from `view`, whose values lie in `range`.
    pub fn load(&mut self, grid: Grid, view: View, range: Range) -> Node {
        self.access(NodeExpr::Load(view), grid, range)
    }

    /// An indexed load from `view`. `bytes` is the offset from the current cell's address.
    pub fn lookup(&mut self, grid: Grid, view: View, bytes: Node, range: Range) -> Node {
        self.access(NodeExpr::Lookup { view, bytes }, grid, range)
    }

    /// `view`, whose values lie in `range`, read through an affine map.
    pub fn resampled(&mut self, grid: Grid, view: View, resampling: Resampling, range: Range) -> Node {
        let range = resampling.border.constant().map_or(range, |fill| range.union(self.lir.range(fill)));
        let (expr, kind) = (NodeExpr::Resampled(view, Box::new(resampling)), self.views[view].storage.kind());
        let info = self.graph.describe(expr, kind, range, self.lir.origin());
        self.graph.insert(NodeInfo {
            grid: Some(grid),
            is_certain: false,
            batch: self.views[view].batch,
            ..info
        })
    }

    pub fn elem(&mut self, elem: Elem, operands: &[Node]) -> Node {
        let reads: SmallVec<[Shifted; 3]> = operands.iter().map(|&node| node.into()).collect();
        self.elem_at(elem, &reads).node
    }

    binary_operations!(add Add, sub Sub, mul Mul, div Div, rem Rem, min Min, max Max, and And, or Or, xor Xor);
    binary_operations!(shl Shl, shr Shr, eq Eq, ne Ne, lt Lt, le Le);

    pub fn select(&mut self, condition: Node, a: impl Into<NodeArg>, b: impl Into<NodeArg>) -> Node {
        let operands = [condition, self.term(a), self.term(b)];
        self.elem(Elem::Select, &operands)
    }

    pub fn clamp(&mut self, value: Node, range: Range) -> Node {
        let raised = self.max(value, range.min);
        self.min(raised, range.max)
    }

    /// An operation on shifted operands. Shifted copies of one operation are one node.
    pub fn elem_at(&mut self, elem: Elem, operands: &[Shifted]) -> Shifted {
        let values: Option<SmallVec<[Val; 3]>> =
            operands.iter().map(|read| self.as_uniform(read.node)).collect();
        if let Some(values) = values {
            let value = self.lir.elem(elem, &values);
            return self.uniform(value).into();
        }
        let kinds: SmallVec<[Kind; 3]> = operands.iter().map(|read| self.graph[read.node].kind).collect();
        let ranges: SmallVec<[Range; 3]> = operands.iter().map(|read| self.graph[read.node].range).collect();
        let kind = elem.result_kind(&kinds);
        let offset = self.first_offset(operands.iter().copied());
        let operands = operands.iter().map(|&read| self.relative(read, offset)).collect();
        Shifted {
            node: self.node(NodeExpr::Elem(elem, operands), kind, elem.range_of_kind(kind, &ranges)),
            offset,
        }
    }

    /// The operation that combines two cells. Packed bools combine bit by bit.
    pub fn combiner(&self, combine: Combine, node: Node) -> Elem {
        let info = &self.graph[node];
        let is_packed = combine != Combine::Sum && info.grid.is_some_and(Grid::is_packed);
        combine.elem(if is_packed { Kind::Bool } else { info.kind })
    }

    pub fn weighted_sum(&mut self, terms: &[(i64, Shifted)]) -> Shifted {
        if let [(1, only)] = *terms {
            return only;
        }
        let range = terms.iter().fold(Range::exactly(0), |total, &(weight, read)| {
            let product = Elem::Mul.range(&[self.graph[read.node].range, Range::exactly(weight)]);
            Elem::Add.range(&[total, product])
        });
        // The middle term is the origin, so that a block computes its own cells and fetches the others.
        let offset = terms[terms.len() / 2].1.offset;
        let terms = terms.iter().map(|&(weight, read)| (weight, self.relative(read, offset))).collect();
        Shifted { node: self.node(NodeExpr::Sum(terms), Kind::Int, range), offset }
    }

    pub fn window(&mut self, window: Window, source: Shifted) -> Shifted {
        if window.length == 1 {
            return source;
        }
        let NodeInfo { kind, range, .. } = self.graph[source.node];
        let length = window.length as u64;
        let range = if window.pick == Pick::Sum { range.sum_of(length, length) } else { range };
        Shifted { node: self.node(NodeExpr::Window(window, source.node), kind, range), ..source }
    }

    /// Whether the target computes such a window in a stage of its own.
    pub fn is_run(&self, window: Window, source: Node) -> bool {
        let shortest = window.combine().and_then(|combine| self.shortest_run(combine, source));
        shortest.is_some_and(|shortest| window.length >= shortest)
    }

    /// The length from which a window over `source` is a stage of its own. None is in long rows.
    pub fn shortest_run(&self, combine: Combine, source: Node) -> Option<i32> {
        self.target
            .shortest_run(combine)
            .filter(|_| self.graph[source].grid.is_none_or(|it| it.channels == 1))
    }

    /// Like `window`, but a long one becomes a run.
    pub fn window_or_run(&mut self, window: Window, source: Shifted) -> Shifted {
        let plain = self.window(window, source);
        if !self.is_run(window, source.node) {
            return plain;
        }
        let NodeInfo { kind, range, .. } = self.graph[plain.node];
        let node = self.node(NodeExpr::Run(window, source.node), kind, range);
        Shifted { node, ..source }.moved(Point::along(window.axis, -window.centred().low))
    }

    /// Ends a template, or narrows the range of any node.
    pub fn crop(&mut self, source: impl Into<Shifted>, range: Range) -> Node {
        let source = source.into();
        let info = &self.graph[source.node];
        let narrows = info.kind == Kind::Int && !range.contains(info.range);
        if let NodeExpr::Uniform(value) = info.expr {
            let value = self.lir.assume(value, range);
            return self.uniform(value);
        }
        if !narrows && !info.padded && source.offset == Point::ZERO {
            return source.node;
        }
        let range = if narrows { info.range.intersect(range) } else { info.range };
        self.node(NodeExpr::Crop(source, range), info.kind, range)
    }

    /// Clamps `index` to `0..=last`, even in cells outside the image or a mask. Inferred ranges do not hold there, and
    /// such cells must not fault.
    pub fn confine(&mut self, index: Node, last: i64) -> Node {
        let info = &self.graph[self.resolve(index)];
        let certain = match info.expr {
            NodeExpr::Load(view) => self.views[view].certain_range(),
            NodeExpr::Uniform(value) => {
                let confined = confine(&mut self.lir, value, last);
                return self.uniform(confined);
            }
            _ => Range::FULL,
        };
        let range = Range::new(0, last);
        if range.contains(certain) {
            index
        } else {
            self.node(NodeExpr::Confine(index, last), Kind::Int, range)
        }
    }

    /// Permutes each run of `order.len()` cells in a row. `order` gives each cell's source within its run. The length
    /// must be a power of two, and at most the number of lanes.
    pub fn permuted(&mut self, source: Node, order: Vec<u8>) -> Node {
        let info = &self.graph[source];
        if !info.varies.x || (0..).zip(&order).all(|(own, &from)| own == from) {
            return source;
        }
        self.node(NodeExpr::Permuted(source, order), info.kind, info.range)
    }

    /// Runs a sweep, whose results must lie in `range`, and gives a load of them.
    pub fn sweep(&mut self, sweep: Sweep, grid: Grid, source: Node, range: Range) -> Node {
        let view = self.allocate(grid, Storage::holding(self.graph[source].kind, range));
        self.sweep_into(sweep, grid, source, range, view)
    }

    /// A sweep fixes the direction of its kernel, so it runs at once and is not fused with another sweep.
    pub fn sweep_into(&mut self, sweep: Sweep, grid: Grid, source: Node, range: Range, view: View) -> Node {
        let info = self.graph.describe(
            NodeExpr::Sweep(sweep, source),
            self.graph[source].kind,
            range,
            self.lir.origin(),
        );
        let node = self.graph.insert(NodeInfo { grid: Some(grid), ..info });
        let load = self.copy(grid, node, view);
        self.flush();
        load
    }

    pub fn term(&mut self, term: impl Into<NodeArg>) -> Node {
        match term.into() {
            NodeArg::Node(node) => node,
            NodeArg::Int(value) => self.constant(Literal::Int(value)),
        }
    }

    pub fn node(&mut self, expr: NodeExpr, kind: Kind, range: Range) -> Node {
        let mut info = self.graph.describe(expr, kind, range, self.lir.origin());
        if let NodeExpr::Uniform(value)
        | NodeExpr::Pad(Padding { border: BorderRule::Constant(value), .. }, _) = info.expr
        {
            info.is_certain &= self.lir.literal(value).is_some();
        }
        self.graph.insert(info)
    }

    fn access(&mut self, expr: NodeExpr, grid: Grid, range: Range) -> Node {
        let view = &self.views[expr.view().expect("an access names a plane")];
        let range = Range::of(view.storage).intersect(range);
        let info = self.graph.describe(expr, view.storage.kind(), range, self.lir.origin());
        let varies = PerAxis::from_fn(|axis| info.varies[axis] || view.varies(axis));
        let is_certain = view.storage.kind() == Kind::Int && range.contains(view.certain_range());
        let batch = info.batch.max(view.batch);
        self.graph.insert(NodeInfo { grid: Some(grid), varies, is_certain, batch, ..info })
    }

    fn first_offset(&self, mut reads: impl Iterator<Item = Shifted>) -> Point {
        reads.find(|read| self.as_uniform(read.node).is_none()).map_or(Point::ZERO, |read| read.offset)
    }

    fn relative(&self, read: Shifted, to: Point) -> Shifted {
        if self.as_uniform(read.node).is_some() { read.node.into() } else { read.moved(-to) }
    }
}

/// The unsigned minimum of `last` and the low word of `index`. It ignores the inferred range of `index`.
pub fn confine(lir: &mut lir::Builder, index: Val, last: i64) -> Val {
    let word = lir.forget(index);
    let unsigned = lir.and(word, i64::from(u32::MAX));
    lir.min(unsigned, last)
}
