//! Computes the cells of nodes, each once.

use ir::{Axis, Elem, Range, Storage};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::key::{BEYOND, Form, Key, Part};
use super::survey::Survey;
use super::tiling::Tiling;
use super::{
    Border, Expr, Grid, Nest, Nests, Node, Padding, PerAxis, Plane, Point, Read, Region, Span, Sweep, confine,
};
use crate::lir::{Object, Unit};
use crate::lir::{Val, Var};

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
    pub survey: &'n Survey,
    pub grid: Grid,
    pub tiling: Tiling,
    pub strip: Region,
    /// Whether the code in hand is dead, and so must have no effects.
    pub is_trial: bool,
    /// Where the pairs that are parted in memory lie.
    pub parted: FxHashMap<Val, Object>,
    values: FxHashMap<Key, Val>,
    earlier: Earlier,
    /// Where the pattern of sharing starts, for the windows over a node along an axis.
    phases: FxHashMap<(Node, Axis), i32>,
    /// The lines at the start of the strip that come before that pattern.
    remainder: i32,
}

impl<'n, 'a> Cells<'n, 'a> {
    pub fn new(
        nests: &'n mut Nests<'a>,
        nest: &Nest,
        survey: &'n Survey,
        cursor: Cursor,
        tiling: Tiling,
    ) -> Self {
        let (is_trial, parted, values, earlier, phases) = Default::default();
        let (grid, strip) = (nest.grid, nest.domain);
        Self {
            nests,
            cursor,
            survey,
            grid,
            tiling,
            strip,
            is_trial,
            parted,
            values,
            earlier,
            phases,
            remainder: 0,
        }
    }

    pub fn start_strip(&mut self, strip: Region, remainder: i32) {
        (self.parted, self.values, self.earlier, self.phases) = Default::default();
        (self.strip, self.remainder) = (strip, remainder);
    }

    /// From here on, a value of the lines so far is one that the previous iteration left.
    pub fn start_trial(&mut self) {
        (self.earlier.values, self.is_trial) = (std::mem::take(&mut self.values), true);
    }

    /// Gives each carried value a variable, set for the first iteration.
    pub fn end_trial(&mut self) {
        (self.parted, self.values, self.is_trial) = Default::default();
        for &key in &self.earlier.carried {
            let (kind, range) = (self.nests.graph[key.node].kind, self.range(key));
            let variable = self.nests.lir.variable(kind, self.grid.unit, range);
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
        self.value(self.key(read, cell))
    }

    pub fn key(&self, read: Read, cell: Point) -> Key {
        // No plane holds the cells that are beyond every block.
        let node = if cell.is_beyond() { read.node } else { self.nests.resolve(read.node) };
        // One cell stands for all that are alike, but not in a pass: its buffers are filled only where they are read.
        let is_in_pass = self.nests.lir.lanes() > 0;
        let varies = PerAxis::from_fn(|axis| self.nests.graph[node].varies[axis] || is_in_pass);
        let cell = Point::from_fn(|axis| if varies[axis] { cell[axis] + read.offset[axis] } else { 0 });
        Key { node, part: Part::Whole, form: Form::Single, cell }
    }

    pub fn pointer(&self, plane: Plane) -> Option<Val> {
        self.cursor.pointer(self.nests.planes[plane].walk()?)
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
            if info.depth > 0 && !matches!(key.part, Part::Seed { .. }) {
                let sum = self.survey.find(key.node).and_then(|used| used.sum.as_ref());
                self.nests.lir.set_origin(sum.map_or(info.origin, |sum| sum.origin));
            }
            let (value, range) = (self.compute(key), self.range(key));
            let lir = &mut self.nests.lir;
            let value = if key.form == Form::Single { lir.assume(value, range) } else { lir.forget(value) };
            lir.set_origin(outer);
            value
        });
        self.values.insert(key, value);
        value
    }

    fn range(&self, key: Key) -> Range {
        let range = self.nests.graph[key.node].range;
        match (key.form, key.part) {
            (Form::Single, Part::Seed { weight, bias }) => {
                Elem::Add.range(&[Elem::Mul.range(&[range, Range::exactly(weight)]), Range::exactly(bias)])
            }
            (Form::Single, _) => range,
            _ => Range::of(Storage::I32),
        }
    }

    fn inherited(&mut self, key: Key) -> Option<Val> {
        let &value = self.earlier.values.get(&key)?;
        let info = &self.nests.graph[key.node];
        if !info.varies[self.tiling.along] {
            return Some(value);
        }
        // Loading again takes no register, and the memory slot is seldom the busiest.
        if info.depth == 0 && key.form != Form::Pair && key.part == Part::Whole {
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
        if let Part::Seed { weight, bias } = key.part {
            let (value, lir) = (self.value(Key { part: Part::Whole, ..key }), &mut self.nests.lir);
            let scaled = lir.mul(value, weight);
            return lir.add(scaled, key.form.spread(bias));
        }
        if let Some(padding) = self.fetched(key) {
            return self.continue_line(key, node, padding);
        }
        match (key.form, key.part) {
            (Form::Quad, _) => return self.quad(key),
            (Form::Pair, Part::Whole) if !self.is_computed_as_pair(key) => return self.pack(key),
            (Form::Single, _) if let Some((pair, is_high)) = self.pair_of(key) => {
                return self.lane(pair, is_high, false);
            }
            _ => {}
        }
        let slides = self.nests.slides(node) && (key.form == Form::Single || self.slides_down(node));
        if let Some(sum) = self.survey.find(node).and_then(|used| used.sum.as_ref()).filter(|_| !slides) {
            let borrowed = (!cell.is_beyond()).then(|| self.borrowed(key, sum));
            return borrowed.flatten().unwrap_or_else(|| self.sum(sum, key.form, cell));
        }
        match self.nests.graph[node].expr.clone() {
            Expr::Uniform(value) => value,
            Expr::Position(_, axis) => {
                let (is_shared, lir) = (self.nests.shares_along(axis), &mut self.nests.lir);
                let first = lir.add(self.cursor.position[axis], i64::from(cell[axis]));
                let lane = if is_shared { lir.int(0) } else { lir.each_lane(|lane| lane) };
                lir.add(first, lane)
            }
            Expr::Nearby { source, offsets, reach } => self.nearby(source, offsets, cell, reach.low()),
            Expr::Permuted(source, order) => self.permuted(source, &order, cell),
            Expr::Load(plane) => self.nests.read_cell(plane, cell, self.pointer(plane)),
            Expr::Lookup { plane, bytes } => {
                let bytes = self.read(bytes.into(), cell);
                let index = self.pointer(plane).map_or(bytes, |pointer| self.nests.lir.add(pointer, bytes));
                self.nests.read_cell(plane, cell, Some(index))
            }
            // In a loop, the trial iteration must read what every other one does.
            Expr::Elem(Elem::Select, operands)
                if self.tiling.unrolled
                    && let condition = self.read(operands[0], cell)
                    && let Some(holds) = self.nests.lir.function().integer(condition) =>
            {
                self.read(operands[if holds != 0 { 1 } else { 2 }], cell)
            }
            Expr::Elem(elem, operands) => {
                let operands: SmallVec<[Val; 3]> =
                    operands.iter().map(|&read| self.read(read, cell)).collect();
                self.nests.lir.elem(elem, &operands)
            }
            Expr::Sum(terms) => {
                let operands = terms.iter().map(|&(weight, read)| (weight, self.key(read, cell))).collect();
                let zero = self.nests.lir.int(0);
                self.add_up(zero, operands)
            }
            Expr::Window(window, source) => self.window(key, window, source),
            Expr::Pad(Padding { axis, border: Border::Constant(fill), .. }, _) if cell[axis] == BEYOND => {
                fill
            }
            Expr::Pad(padding, source) => self.continue_line(key, source, padding),
            Expr::Crop(source, _) => self.read(source, cell),
            Expr::Confine(index, last) => {
                let index = self.read(index.into(), cell);
                confine(&mut self.nests.lir, index, last)
            }
            Expr::Loop(..) | Expr::Outcome(..) => unreachable!("a loop is a stage of its own"),
            Expr::Sweep(sweep, source) => self.sweep(node, sweep, source, cell),
        }
    }

    /// A buffer's cells, each at its own offsets from `low`.
    fn nearby(&mut self, source: Node, offsets: PerAxis<Node>, cell: Point, low: Point) -> Val {
        let plane =
            self.nests.graph[self.nests.resolve(source)].expr.plane().expect("the source is in a buffer");
        let (strides, pointer) =
            (self.nests.layout(plane).strides, self.pointer(plane).expect("it is in memory"));
        let [x, y] = Axis::BOTH.map(|axis| {
            let offset = self.read(offsets[axis].into(), cell);
            self.nests.lir.mul(offset, i64::from(strides[axis]))
        });
        let lir = &mut self.nests.lir;
        let mut bytes = lir.add(x, y);
        if lir.unit(bytes) == Unit::Vector {
            let lanes = lir.each_lane(|lane| lane * i64::from(strides.x));
            bytes = lir.add(bytes, lanes);
        }
        let index = lir.add(pointer, bytes);
        self.nests.read_cell(plane, cell + low, Some(index))
    }

    fn slides_down(&self, node: Node) -> bool {
        matches!(self.nests.graph[node].expr, Expr::Window(window, _) if window.axis == Axis::Y)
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
        let key = Key { node: source, part: Part::Whole, form: Form::Single, cell };
        let value = self.continue_line(
            key,
            source,
            Padding { axis: sweep.axis, border: Border::Constant(fill), span },
        );
        self.values = known;
        value
    }
}
