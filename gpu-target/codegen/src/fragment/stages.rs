//! Computes the stages of a nest, each where and when it is first needed.

use cranelift_entity::SecondaryMap;
use ir::{Affine, Axis, Border, Range, Storage, Value};
use lir::Val;
use plan::{Buffer, Domain, Expr, Index, Nest, PerAxis, Point, Program, Source, Stage};
use rustc_hash::FxHashMap;

use super::{Fragment, Position, borders, stencils};
use crate::view::View;

/// What a nest reads from the rest of the program.
pub struct Scope<'a> {
    pub program: &'a Program,
    pub nest: &'a Nest,
    /// Values of the controller.
    pub scalars: &'a SecondaryMap<Value, Option<Val>>,
    pub views: &'a FxHashMap<Buffer, View>,
}

pub struct Stages<'a> {
    pub fragment: Fragment<'a>,
    pub(super) scope: Scope<'a>,
    stages: FxHashMap<Value, &'a Stage>,
    pub(super) known: FxHashMap<(Value, Position), Val>,
}

impl<'a> Stages<'a> {
    pub fn new(fragment: Fragment<'a>, scope: Scope<'a>) -> Self {
        let stages = scope.nest.stages.iter().map(|stage| (stage.value, stage)).collect();
        Self { fragment, scope, stages, known: FxHashMap::default() }
    }

    /// Turns to one of the columns that the pixel does the work of, and gives its position. Lanes share no values, so
    /// that each instruction finds those of all four in one register.
    pub fn lane(&mut self, lane: u32) -> Position {
        self.known.clear();
        self.fragment.start_lane(lane)
    }

    /// A scalar, or a stage at a position inside its domain.
    pub fn value(&mut self, value: Value, at: Position) -> Val {
        if let Some(&known) = self.known.get(&(value, at)) {
            return known;
        }
        let result = match (self.stages.get(&value), self.scope.program.constants[value]) {
            (Some(&stage), _) => {
                let outer = self.fragment.lir.origin();
                self.fragment.lir.set_origin(stage.origin);
                let result = self.compute(stage, at);
                let result = self.fragment.lir.assume(result, self.scope.program.ranges[value]);
                self.fragment.lir.set_origin(outer);
                result
            }
            (None, Some(literal)) => self.fragment.lir.constant(literal),
            (None, None) => {
                let scalar = self.scalar(value);
                self.fragment.uniform(scalar)
            }
        };
        self.known.insert((value, at), result);
        result
    }

    /// A value of the controller.
    fn scalar(&mut self, value: Value) -> Val {
        match self.scope.program.constants[value] {
            Some(literal) => self.fragment.controller.constant(literal),
            None => self.scope.scalars[value].expect("a scalar is defined before it is used"),
        }
    }

    /// Where a stage lies, if it is a load.
    pub(super) fn view(&self, value: Value) -> Option<View> {
        if let Expr::Load(buffer) = self.stages.get(&value)?.expr {
            Some(self.scope.views[&buffer])
        } else {
            None
        }
    }

    fn extent(&self, value: Value) -> Point {
        let program = self.scope.program;
        program.extent(Domain::of(&program.module.values[value].ty))
    }

    fn compute(&mut self, stage: &Stage, at: Position) -> Val {
        match stage.expr {
            Expr::Load(buffer) => self.fragment.fetch(
                self.scope.views[&buffer],
                at,
                false,
                self.scope.program.ranges[stage.value],
            ),
            Expr::Coordinate(axis) => at[axis],
            Expr::Splat(source) => self.value(source, at),
            Expr::Elem(elem, ref operands) => {
                let operands = Vec::from_iter(operands.iter().map(|&operand| self.value(operand, at)));
                self.fragment.elem(elem, &operands)
            }
            Expr::Lookup { table, index } => {
                let index = self.value(index, at);
                self.look_up(table, index)
            }
            Expr::Slice { table, start } => {
                let start = self.value(start, at);
                let index = self.fragment.lir.add(start, at.x);
                self.look_up(table, index)
            }
            Expr::Read(source, PerAxis { x: Index::Sampled(u), y: Index::Sampled(v) }) => {
                let coordinates = PerAxis::new(u, v).map(|coordinate| self.value(coordinate, at));
                self.sample(source.value, coordinates)
            }
            Expr::Read(source, ref indices) => {
                let position = PerAxis::from_fn(|axis| self.position(source, &indices[axis], axis, at));
                self.read(source, position)
            }
            Expr::Resample(source, map) => {
                let position = map.map(|map| self.mapped(map, at));
                self.read(source, position)
            }
            Expr::Stencil(source, filter, ref taps) => {
                let values = taps.iter().map(|tap| {
                    let position = self.fragment.moved(at, Point::new(tap.dx, tap.dy));
                    self.read(source, position)
                });
                let values = values.collect();
                stencils::combine(&mut self.fragment.lir, filter, taps, values)
            }
            Expr::Loop(ref looped) => {
                self.run_loop(looped, at);
                self.known[&(stage.value, at)]
            }
        }
    }

    pub(super) fn sample(&mut self, source: Value, at: Position) -> Val {
        let view = self.view(source).filter(|view| view.storage == Storage::U8);
        self.fragment.sample(view.expect("only an input of bytes is sampled"), at)
    }

    pub(super) fn look_up(&mut self, table: Value, index: Val) -> Val {
        let at = PerAxis::new(index, self.fragment.lir.int(0));
        self.read(Source { value: table, border: Border::Nearest, halo: None }, at)
    }

    fn position(&mut self, source: Source, index: &Index, axis: Axis, at: Position) -> Val {
        match *index {
            Index::Shifted(offset) => self.mapped(Affine::shifted(axis, offset), at),
            Index::Affine(map) => self.mapped(map, at),
            Index::Displaced(offset, _) | Index::Moved(offset) => {
                let (offset, length) = (self.scalar(offset), self.extent(source.value)[axis]);
                let offset =
                    borders::shortened(self.fragment.controller, offset, length.into(), source.border);
                let offset = self.fragment.uniform(offset);
                self.fragment.lir.add(at[axis], offset)
            }
            Index::Near(position, _) | Index::Computed(position) => self.value(position, at),
            Index::Shuffled(_) | Index::Sampled(_) => unreachable!("it is no index of a plain read"),
        }
    }

    fn mapped(&mut self, map: Affine, at: Position) -> Val {
        if let Some(offset) = map.shift_along(map.axis) {
            return self.fragment.moved(at, Point::along(map.axis, offset))[map.axis];
        }
        let lir = &mut self.fragment.lir;
        let scaled = lir.mul(at[map.axis], i64::from(map.scale));
        let sum = lir.add(scaled, i64::from(map.offset));
        lir.div(sum, i64::from(map.divisor))
    }

    /// A source at any position, under its border rule.
    fn read(&mut self, Source { value, border, .. }: Source, wanted: Position) -> Val {
        let (extent, view, lir) =
            (self.extent(value).map(i64::from), self.view(value), &mut self.fragment.lir);
        let fits = |axis| Storage::I32.holds(lir.range(wanted[axis]));
        let wraps = border == Border::Wrap && view.is_some() && Axis::BOTH.into_iter().all(fits);
        let at = PerAxis::from_fn(|axis| match border.folding(extent[axis]) {
            Some(folding) if !wraps => borders::folded(lir, wanted[axis], extent[axis], border, folding),
            _ if view.is_some() => borders::in_a_word(lir, wanted[axis]),
            _ => borders::clamp(lir, wanted[axis], Range::new(0, extent[axis] - 1)),
        });
        let pixel = match view.filter(|_| wraps) {
            Some(view) => self.fragment.fetch(view, at, true, self.scope.program.ranges[value]),
            None => self.value(value, at),
        };
        let Some(fill) = border.constant() else { return pixel };
        let (fill, lir) = (self.value(fill, at), &mut self.fragment.lir);
        let [x, y] = Axis::BOTH.map(|axis| borders::is_inside(lir, wanted[axis], extent[axis]));
        let is_inside = lir.and(x, y);
        lir.select(is_inside, pixel, fill)
    }
}
