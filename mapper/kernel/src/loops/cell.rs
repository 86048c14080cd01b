//! Emits the code for the cells of nodes, and memoises it so that each cell is computed once.

use ir::{Axis, Elem, Range, Storage};
use lir::{Object, Unit, Val, Var};
use plan::{PerAxis, Point, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::key::{BEYOND, Grouping, Key, Partial, is_beyond};
use super::survey;
use super::survey::Survey;
use super::tiling::Tiling;
use crate::graph::{
    BorderRule, Grid, Kernel, KernelBuilder, Node, NodeExpr, Padding, Region, Shifted, Sweep, View, confine,
};

/// The values computed by the lines that are peeled off before a strip's loop.
#[derive(Default)]
struct Earlier {
    values: FxHashMap<Key, Val>,
    /// Those that the loop carries, in the order found.
    carried: Vec<Key>,
    /// Their variables, once the trial iteration is over.
    variables: FxHashMap<Key, Var>,
}

pub struct Cells<'n, 'a> {
    pub builder: &'n mut KernelBuilder<'a>,
    pub cursor: Cursor,
    pub survey: &'n Survey,
    pub grid: Grid,
    pub tiling: Tiling,
    pub strip: Region,
    /// Whether the current code is a dead trial, and so must have no side effects.
    pub is_trial: bool,
    /// The scratch word of each pair that is unpacked through memory.
    pub unpacked: FxHashMap<Val, Object>,
    values: FxHashMap<Key, Val>,
    earlier: Earlier,
    /// For the windows over a node along an axis, where their pattern of sharing starts.
    phases: FxHashMap<(Node, Axis), i32>,
    /// The number of lines at the start of the strip that come before that pattern.
    remainder: i32,
}

impl<'n, 'a> Cells<'n, 'a> {
    pub fn new(
        builder: &'n mut KernelBuilder<'a>,
        kernel: &Kernel,
        survey: &'n Survey,
        cursor: Cursor,
        tiling: Tiling,
    ) -> Self {
        let (is_trial, unpacked, values, earlier, phases) = Default::default();
        let (grid, strip) = (kernel.grid, kernel.domain);
        Self {
            builder,
            cursor,
            survey,
            grid,
            tiling,
            strip,
            is_trial,
            unpacked,
            values,
            earlier,
            phases,
            remainder: 0,
        }
    }

    pub fn start_strip(&mut self, strip: Region, remainder: i32) {
        (self.unpacked, self.values, self.earlier, self.phases) = Default::default();
        (self.strip, self.remainder) = (strip, remainder);
    }

    /// Starts the trial iteration. Any value of the peeled lines that it reads must be loop-carried.
    pub fn start_trial(&mut self) {
        (self.earlier.values, self.is_trial) = (std::mem::take(&mut self.values), true);
    }

    /// Gives each carried value a variable, set for the first iteration.
    pub fn end_trial(&mut self) {
        (self.unpacked, self.values, self.is_trial) = Default::default();
        for &key in &self.earlier.carried {
            let (kind, range) = (self.builder.graph[key.node].kind, self.range(key));
            let variable = self.builder.lir.variable(kind, self.grid.unit, range);
            self.builder.lir.set(variable, self.earlier.values[&key]);
            self.earlier.variables.insert(key, variable);
        }
    }

    /// Ends an iteration: each carried variable takes the value `stride` cells further on.
    pub fn pass_on(&mut self, stride: Point) {
        let mut next = Vec::new();
        while let Some(&key) = self.earlier.carried.get(next.len()) {
            next.push((key, self.value(Key { cell: key.cell + stride, ..key })));
        }
        for (key, value) in next {
            if let Some(&variable) = self.earlier.variables.get(&key) {
                self.builder.lir.set(variable, value);
            }
        }
    }

    pub fn read(&mut self, read: Shifted, cell: Point) -> Val {
        self.value(self.key(read, cell))
    }

    pub fn key(&self, read: Shifted, cell: Point) -> Key {
        // No view holds the cells that are beyond every block.
        let node = if is_beyond(cell) { read.node } else { self.builder.resolve(read.node) };
        // Equal cells share one value, but not in a streamed tile, whose buffers are filled only where read.
        let is_in_pass = self.builder.lir.lanes() > 0;
        let varies = PerAxis::from_fn(|axis| self.builder.graph[node].varies[axis] || is_in_pass);
        let cell = Point::from_fn(|axis| if varies[axis] { cell[axis] + read.offset[axis] } else { 0 });
        Key { node, part: Partial::Whole, form: Grouping::Single, cell }
    }

    pub fn pointer(&self, view: View) -> Option<Val> {
        self.cursor.pointer(self.builder.views[view].walk()?)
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
            let (outer, info) = (self.builder.lir.origin(), &self.builder.graph[key.node]);
            if info.depth > 0 && !matches!(key.part, Partial::Seed { .. }) {
                let sum = self.survey.find(key.node).and_then(|used| used.sum.as_ref());
                self.builder.lir.set_origin(sum.map_or(info.origin, |sum| sum.origin));
            }
            let (value, range) = (self.compute(key), self.range(key));
            let lir = &mut self.builder.lir;
            let value =
                if key.form == Grouping::Single { lir.assume(value, range) } else { lir.forget(value) };
            lir.set_origin(outer);
            value
        });
        self.values.insert(key, value);
        value
    }

    fn range(&self, key: Key) -> Range {
        let range = self.builder.graph[key.node].range;
        match (key.form, key.part) {
            (Grouping::Single, Partial::Seed { weight, bias }) => {
                Elem::Add.range(&[Elem::Mul.range(&[range, Range::exactly(weight)]), Range::exactly(bias)])
            }
            (Grouping::Single, _) => range,
            _ => Range::of(Storage::I32),
        }
    }

    fn inherited(&mut self, key: Key) -> Option<Val> {
        let &value = self.earlier.values.get(&key)?;
        let info = &self.builder.graph[key.node];
        if !info.varies[self.tiling.along] {
            return Some(value);
        }
        // Loading again takes no register, and the memory slot is seldom the busiest.
        if info.depth == 0 && key.form != Grouping::Pair && key.part == Partial::Whole {
            return None;
        }
        Some(match self.earlier.variables.get(&key) {
            Some(&variable) => self.builder.lir.get(variable),
            None => {
                self.earlier.carried.push(key);
                value
            }
        })
    }

    fn compute(&mut self, key: Key) -> Val {
        let Key { node, cell, .. } = key;
        if let Partial::Seed { weight, bias } = key.part {
            let (value, lir) = (self.value(Key { part: Partial::Whole, ..key }), &mut self.builder.lir);
            let scaled = lir.mul(value, weight);
            return lir.add(scaled, key.form.spread(bias));
        }
        if let Some(padding) = self.fetched(key) {
            return self.continue_line(key, node, padding);
        }
        match (key.form, key.part) {
            (Grouping::Quad, _) => return self.quad(key),
            (Grouping::Pair, Partial::Whole) if !self.is_computed_as_pair(key) => return self.pack(key),
            (Grouping::Single, _) if let Some((pair, is_high)) = self.pair_of(key) => {
                return self.lane(pair, is_high, false);
            }
            _ => {}
        }
        let slides =
            survey::slides(self.builder, node) && (key.form == Grouping::Single || self.slides_down(node));
        if let Some(sum) = self.survey.find(node).and_then(|used| used.sum.as_ref()).filter(|_| !slides) {
            let borrowed = (!is_beyond(cell)).then(|| self.borrowed(key, sum));
            return borrowed.flatten().unwrap_or_else(|| self.sum(sum, key.form, cell));
        }
        match self.builder.graph[node].expr.clone() {
            NodeExpr::Uniform(value) => value,
            NodeExpr::Position(_, axis) => {
                let (is_shared, lir) = (self.builder.shares_along(axis), &mut self.builder.lir);
                let first = lir.add(self.cursor.position[axis], i64::from(cell[axis]));
                let lane = if is_shared { lir.int(0) } else { lir.each_lane(|lane| lane) };
                lir.add(first, lane)
            }
            NodeExpr::Nearby { source, offsets, reach } => self.nearby(source, offsets, cell, reach.low()),
            NodeExpr::Strided(source, strides) => {
                let from = self.builder.graph[source].grid.expect("a pad's source is stored");
                let own = std::mem::replace(&mut self.grid, from);
                let value = self.read(source.into(), strides.source(cell));
                self.grid = own;
                value
            }
            NodeExpr::Permuted(source, order) => self.permuted(source, &order, cell),
            NodeExpr::Load(view) => self.builder.read_cell(view, cell, self.pointer(view)),
            NodeExpr::Lookup { view, bytes } => {
                let bytes = self.read(bytes.into(), cell);
                let index = self.pointer(view).map_or(bytes, |pointer| self.builder.lir.add(pointer, bytes));
                self.builder.read_cell(view, cell, Some(index))
            }
            // In a loop, the trial iteration must read the same values as every other.
            NodeExpr::Elem(Elem::Select, operands)
                if self.tiling.unrolled
                    && let condition = self.read(operands[0], cell)
                    && let Some(holds) = self.builder.lir.function().integer(condition) =>
            {
                self.read(operands[if holds != 0 { 1 } else { 2 }], cell)
            }
            NodeExpr::Elem(elem, operands) => {
                let operands: SmallVec<[Val; 3]> =
                    operands.iter().map(|&read| self.read(read, cell)).collect();
                self.builder.lir.elem(elem, &operands)
            }
            NodeExpr::Sum(terms) => {
                let operands = terms.iter().map(|&(weight, read)| (weight, self.key(read, cell))).collect();
                let zero = self.builder.lir.int(0);
                self.add_up(zero, operands)
            }
            NodeExpr::Window(window, source) => self.window(key, window, source),
            NodeExpr::Pad(Padding { axis, border: BorderRule::Constant(fill), .. }, _)
                if cell[axis] == BEYOND =>
            {
                fill
            }
            NodeExpr::Pad(padding, source) => self.continue_line(key, source, padding),
            NodeExpr::Crop(source, _) => self.read(source, cell),
            NodeExpr::Confine(index, last) => {
                let index = self.read(index.into(), cell);
                confine(&mut self.builder.lir, index, last)
            }
            NodeExpr::Loop(..) | NodeExpr::Outcome(..) | NodeExpr::Slid(..) | NodeExpr::Run(..) => {
                unreachable!("it is a stage of its own")
            }
            NodeExpr::Resampled(..) => unreachable!("the target has put a load in its place"),
            NodeExpr::Sweep(sweep, source) => self.sweep(node, sweep, source, cell),
        }
    }

    /// Loads from a buffer, each cell at its own offsets from `low`.
    fn nearby(&mut self, source: Node, offsets: PerAxis<Node>, cell: Point, low: Point) -> Val {
        let view =
            self.builder.graph[self.builder.resolve(source)].expr.view().expect("the source is in a buffer");
        let (strides, pointer) =
            (self.builder.layout(view).strides, self.pointer(view).expect("it is in memory"));
        self.builder.expect_displaced(view, offsets);
        let [x, y] = Axis::BOTH.map(|axis| {
            let offset = self.read(offsets[axis].into(), cell);
            self.builder.lir.mul(offset, i64::from(strides[axis]))
        });
        let lir = &mut self.builder.lir;
        let mut bytes = lir.add(x, y);
        if lir.unit(bytes) == Unit::Vector {
            let lanes = lir.each_lane(|lane| lane * i64::from(strides.x));
            bytes = lir.add(bytes, lanes);
        }
        let index = lir.add(pointer, bytes);
        self.builder.read_cell(view, cell + low, Some(index))
    }

    fn slides_down(&self, node: Node) -> bool {
        matches!(self.builder.graph[node].expr, NodeExpr::Window(window, _) if window.axis == Axis::Y)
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
            value = self.builder.lir.elem(self.builder.combiner(sweep.combine, node), &[previous, value]);
        }
        let Some(gate) = sweep.gate else { return value };
        let gate = self.read(gate.into(), cell);
        self.builder.lir.elem(self.builder.combiner(sweep.combine.opposite(), node), &[value, gate])
    }

    /// The source's cell just outside the block. Its operands are not memoised, since no iteration carries them.
    fn inflow(&mut self, sweep: Sweep, source: Node, cell: Point, fill: Val) -> Val {
        let span = Span::at(0).union(Span::at(if sweep.backward { 1 } else { -1 }));
        let known = std::mem::take(&mut self.values);
        let key = Key { node: source, part: Partial::Whole, form: Grouping::Single, cell };
        let value = self.continue_line(
            key,
            source,
            Padding { axis: sweep.axis, border: BorderRule::Constant(fill), span },
        );
        self.values = known;
        value
    }
}
