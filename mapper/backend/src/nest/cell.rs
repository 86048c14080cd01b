//! Computes the cells of nodes, each once.

use ir::{Axis, Elem, Range};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tiling::Tiling;
use super::{
    Border, Expr, Grid, Line, Nests, Node, Padding, PerAxis, Plane, Point, Read, Span, Sweep, confine,
};
use crate::lir::{Builder, Val, Var};

/// A position that is outside the image in every block.
const BEYOND: i32 = i32::MIN / 2;

fn is_beyond(cell: Point) -> bool {
    cell.x == BEYOND || cell.y == BEYOND
}

/// A value that a nest computes. Positions are those of the first strip and the first iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub node: Node,
    pub part: Part,
    pub cell: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    /// So many of a window's source cells, combined from the first to the last.
    Prefix(i32),
    /// The same, combined from the last to the first.
    Suffix(i32),
}

/// How far the open loops have come.
#[derive(Clone)]
pub(super) struct Cursor {
    position: PerAxis<Val>,
    /// The same distance in bytes, for each pair of strides.
    pointers: Vec<(Point, Val)>,
}

impl Cursor {
    pub fn new(lir: &mut Builder, mut strides: Vec<Point>) -> Self {
        strides.sort_unstable();
        strides.dedup();
        let zero = lir.int(0);
        Self {
            position: PerAxis::new(zero, zero),
            pointers: strides.into_iter().map(|strides| (strides, zero)).collect(),
        }
    }

    /// The cursor inside the loop that has just been opened.
    pub fn advancing(&self, lir: &mut Builder, axis: Axis, step: i32, count: i32) -> Self {
        let mut advance = |start: Val, step: i32| {
            let last = i64::from(step) * i64::from(count - 1);
            let range = Elem::Add.range(&[lir.range(start), Range::new(last.min(0), last.max(0))]);
            lir.induction(start, step, range)
        };
        let position = self.position.with(axis, advance(self.position[axis], step));
        let pointers = self
            .pointers
            .iter()
            .map(|&(strides, at)| (strides, advance(at, strides[axis].wrapping_mul(step))));
        Self { position, pointers: pointers.collect() }
    }
}

/// The values of the lines before a strip's loop.
#[derive(Default)]
struct Earlier {
    values: FxHashMap<Key, Val>,
    /// Those that the loop goes on from, in the order found.
    carried: Vec<Key>,
    /// Their variables, once the trial iteration is over.
    variables: FxHashMap<Key, Var>,
}

pub(super) struct Cells<'n, 'a> {
    pub nests: &'n mut Nests<'a>,
    pub cursor: Cursor,
    grid: Grid,
    tiling: Tiling,
    values: FxHashMap<Key, Val>,
    earlier: Earlier,
    /// Where the pattern of sharing starts, for the windows over a node along an axis.
    phases: FxHashMap<(Node, Axis), i32>,
    /// The lines at the start of the strip that come before that pattern.
    remainder: i32,
}

impl<'n, 'a> Cells<'n, 'a> {
    pub fn new(nests: &'n mut Nests<'a>, grid: Grid, cursor: Cursor, tiling: Tiling) -> Self {
        let (values, earlier, phases) = Default::default();
        Self { nests, cursor, grid, tiling, values, earlier, phases, remainder: 0 }
    }

    pub fn start_strip(&mut self, remainder: i32) {
        (self.values, self.earlier, self.phases) = Default::default();
        self.remainder = remainder;
    }

    /// From here on, a value of the lines so far is one that the previous iteration left.
    pub fn start_trial(&mut self) {
        self.earlier.values = std::mem::take(&mut self.values);
    }

    /// Gives each carried value a variable, set for the first iteration.
    pub fn end_trial(&mut self) {
        self.values.clear();
        for &key in &self.earlier.carried {
            let info = &self.nests.graph[key.node];
            let variable = self.nests.lir.variable(info.kind, self.grid.unit, info.range);
            self.nests.lir.set(variable, self.earlier.values[&key]);
            self.earlier.variables.insert(key, variable);
        }
    }

    /// Ends an iteration: each carried value becomes the one `stride` further on.
    pub fn pass_on(&mut self, stride: Point) {
        let mut next = Vec::new();
        while let Some(&key) = self.earlier.carried.get(next.len()) {
            next.push((key, self.value(Key { cell: key.cell + stride, ..key })));
        }
        for (key, value) in next {
            if let Some(&variable) = self.earlier.variables.get(&key) {
                self.nests.lir.set(variable, value);
            }
        }
    }

    pub fn read(&mut self, read: Read, cell: Point) -> Val {
        // No plane holds the cells that are beyond every block.
        let node = if is_beyond(cell) { read.node } else { self.nests.resolve(read.node) };
        let varies = self.nests.graph[node].varies;
        let cell = Point::from_fn(|axis| if varies[axis] { cell[axis] + read.offset[axis] } else { 0 });
        self.value(Key { node, part: Part::Whole, cell })
    }

    pub fn pointer(&self, plane: Plane) -> Option<Val> {
        let strides = self.nests.planes[plane].layout()?.strides;
        self.cursor.pointers.iter().find(|&&(known, _)| known == strides).map(|&(_, pointer)| pointer)
    }

    pub fn is_known(&self, key: Key) -> bool {
        self.values.contains_key(&key) || self.earlier.values.contains_key(&key)
    }

    /// How far `cell` is into the pattern in which windows over `source` share partial results.
    pub fn phase(&mut self, source: Node, axis: Axis, cell: Point, period: i32) -> i32 {
        let skipped = if axis == self.tiling.along { self.remainder } else { 0 };
        (cell[axis] - *self.phases.entry((source, axis)).or_insert(cell[axis] + skipped)).rem_euclid(period)
    }

    pub fn value(&mut self, key: Key) -> Val {
        if let Some(&value) = self.values.get(&key) {
            return value;
        }
        let value = self.inherited(key).unwrap_or_else(|| {
            let (outer, info) = (self.nests.lir.origin(), &self.nests.graph[key.node]);
            let range = info.range;
            if info.depth > 0 {
                self.nests.lir.set_origin(info.origin);
            }
            let value = self.compute(key);
            self.nests.lir.set_origin(outer);
            self.nests.lir.assume(value, range)
        });
        self.values.insert(key, value);
        value
    }

    fn inherited(&mut self, key: Key) -> Option<Val> {
        let &value = self.earlier.values.get(&key)?;
        let info = &self.nests.graph[key.node];
        if !info.varies[self.tiling.along] {
            return Some(value);
        }
        // Loading again takes no register, and the memory slot is seldom the busiest.
        if info.depth == 0 {
            return None;
        }
        Some(match self.earlier.variables.get(&key) {
            Some(&variable) => self.nests.lir.get(variable),
            None => {
                self.earlier.carried.push(key);
                value
            }
        })
    }

    fn compute(&mut self, key: Key) -> Val {
        let Key { node, cell, .. } = key;
        if let Some(padding) = self.fetched(key) {
            return self.continued(node, cell, padding);
        }
        match self.nests.graph[node].expr.clone() {
            Expr::Uniform(value) => value,
            Expr::Position(_, axis) => self.nests.lir.add(self.cursor.position[axis], i64::from(cell[axis])),
            Expr::Load(plane) => self.nests.read_cell(plane, cell, self.pointer(plane)),
            Expr::Lookup { plane, bytes } => {
                let bytes = self.read(bytes.into(), cell);
                let index = self.pointer(plane).map_or(bytes, |pointer| self.nests.lir.add(pointer, bytes));
                self.nests.read_cell(plane, cell, Some(index))
            }
            Expr::Elem(elem, operands) => {
                let operands: SmallVec<[Val; 3]> =
                    operands.iter().map(|&read| self.read(read, cell)).collect();
                self.nests.lir.elem(elem, &operands)
            }
            Expr::Sum(terms) => self.weighted_sum(&terms, cell),
            Expr::Window(window, source) => self.window(key, window, source),
            Expr::Pad(Padding { axis, border: Border::Fill(fill), .. }, _) if cell[axis] == BEYOND => fill,
            Expr::Pad(padding, source) => self.continue_line(node, source, cell, padding),
            Expr::Crop(source, _) => self.read(source, cell),
            Expr::Confine(index, last) => {
                let index = self.read(index.into(), cell);
                confine(&mut self.nests.lir, index, last)
            }
            Expr::Sweep(sweep, source) => self.sweep(node, sweep, source, cell),
        }
    }

    /// The padding by which a cell comes from the block that has computed it anyway.
    fn fetched(&self, Key { node, part, cell }: Key) -> Option<Padding> {
        let info = &self.nests.graph[node];
        if !self.tiling.unrolled || part != Part::Whole || matches!(info.expr, Expr::Pad(..)) {
            return None;
        }
        let outside = |axis: Axis| !(0..self.grid.extent[axis]).contains(&cell[axis]);
        Axis::BOTH
            .into_iter()
            .filter(|&axis| outside(axis) && !is_beyond(cell))
            .find_map(|axis| info.continues[axis])
    }

    fn continued(&mut self, node: Node, cell: Point, padding: Padding) -> Val {
        self.continue_line(node, node, cell, padding)
    }

    /// A cell of `node`, whose cells in the block are those of `own`.
    fn continue_line(&mut self, node: Node, own: Node, cell: Point, padding: Padding) -> Val {
        let (links, grid) = (self.nests.links, self.grid);
        let mut line = NodeLine { cells: self, node, own, axis: padding.axis, cell };
        links.continue_line(&mut line, grid, padding, cell[padding.axis])
    }

    /// Terms of one magnitude are added before they are scaled.
    fn weighted_sum(&mut self, terms: &[(i64, Read)], cell: Point) -> Val {
        let mut terms = SmallVec::<[(i64, Read); 8]>::from_slice(terms);
        terms.sort_by_key(|&(weight, _)| (weight.unsigned_abs(), weight < 0));
        let mut total = self.nests.lir.int(0);
        for group in terms.chunk_by(|a, b| a.0.unsigned_abs() == b.0.unsigned_abs()) {
            let (scale, first) = group[0];
            let mut sum = self.read(first, cell);
            for &(weight, term) in &group[1..] {
                let term = self.read(term, cell);
                sum = self.nests.lir.elem(if weight == scale { Elem::Add } else { Elem::Sub }, &[sum, term]);
            }
            let product = self.nests.lir.mul(sum, scale);
            total = self.nests.lir.add(total, product);
        }
        total
    }

    fn sweep(&mut self, node: Node, sweep: Sweep, source: Node, cell: Point) -> Val {
        let before = cell + Point::along(sweep.axis, if sweep.backward { 1 } else { -1 });
        let previous = if (0..self.grid.extent[sweep.axis]).contains(&before[sweep.axis]) {
            Some(self.read(node.into(), before))
        } else {
            sweep.inflow.map(|fill| self.inflow(sweep, source, before, fill))
        };
        let mut value = self.read(source.into(), cell);
        if let Some(previous) = previous {
            value = self.nests.lir.elem(self.nests.combiner(sweep.combine, node), &[previous, value]);
        }
        let Some(gate) = sweep.gate else { return value };
        let gate = self.read(gate.into(), cell);
        self.nests.lir.elem(self.nests.combiner(sweep.combine.opposite(), node), &[value, gate])
    }

    /// The source's cell just outside the block. What this reads is forgotten, for no iteration hands it on.
    fn inflow(&mut self, sweep: Sweep, source: Node, cell: Point, fill: Val) -> Val {
        let span = Span::at(0).union(Span::at(if sweep.backward { 1 } else { -1 }));
        let known = std::mem::take(&mut self.values);
        let value =
            self.continued(source, cell, Padding { axis: sweep.axis, border: Border::Fill(fill), span });
        self.values = known;
        value
    }
}

struct NodeLine<'c, 'n, 'a> {
    cells: &'c mut Cells<'n, 'a>,
    node: Node,
    own: Node,
    axis: Axis,
    cell: Point,
}

impl Line for NodeLine<'_, '_, '_> {
    fn lir(&mut self) -> &mut Builder {
        &mut self.cells.nests.lir
    }

    fn own(&mut self, position: i32) -> Val {
        self.cells.read(self.own.into(), self.cell.with(self.axis, position))
    }

    fn continued(&mut self, position: i32) -> Val {
        self.cells.read(self.node.into(), self.cell.with(self.axis, position))
    }

    fn filled(&mut self, fill: Val) -> Val {
        let info = &self.cells.nests.graph[self.node];
        if info.padded && self.node == self.own { self.continued(BEYOND) } else { fill }
    }
}
