//! Writes branches, masks and loops. Each is opened, filled through the builder, and closed.

use std::mem;

use super::Builder;
use crate::{Axis, Block, Carried, Inst, InstKind, Kind, Loop, LoopKind, Origin, Range, Type, Value};

/// What to return to when a block is closed.
pub struct Scope {
    insts: Vec<Inst>,
    visible: usize,
    assumptions: usize,
    origin: Origin,
}

/// A closed block, with the ranges that its yields have at its end.
pub struct Arm(Block, Vec<Range>);

#[derive(Clone, Copy)]
pub enum Header {
    Counted {
        start: Value,
        end: Value,
    },
    Open,
    /// The position of the mask among the carried values.
    PerPixel {
        active: usize,
    },
    Recurrence {
        axis: Axis,
        backward: bool,
    },
}

pub struct OpenLoop {
    scope: Scope,
    kind: LoopKind,
    inits: Vec<(Value, Range)>,
    pub current: Vec<Value>,
}

impl OpenLoop {
    pub fn index(&self) -> Option<Value> {
        match self.kind {
            LoopKind::Counted { index, .. } => Some(index),
            _ => None,
        }
    }
}

impl Builder {
    fn open(&mut self) -> Scope {
        let insts = mem::take(&mut self.insts);
        Scope { insts, visible: self.visible.len(), assumptions: self.ranges.mark(), origin: self.origin }
    }

    fn close(&mut self, scope: Scope, yields: Vec<Value>) -> Block {
        for hash in self.visible.drain(scope.visible..) {
            self.numbered.remove(&hash);
        }
        self.ranges.restore(scope.assumptions);
        self.origin = scope.origin;
        Block { insts: mem::replace(&mut self.insts, scope.insts), yields }
    }

    pub fn open_where(&mut self) -> Scope {
        self.open()
    }

    pub fn close_where(&mut self, scope: Scope, mask: Value) {
        let body = Block { insts: mem::replace(&mut self.insts, scope.insts), yields: Vec::new() };
        self.origin = scope.origin;
        self.push(InstKind::Where { mask, body });
    }

    /// Opens the side of a branch that runs when `condition` is `truth`.
    pub fn open_arm(&mut self, condition: Value, truth: bool) -> Scope {
        let scope = self.open();
        self.ranges.assume(&self.graph, condition, truth);
        scope
    }

    pub fn close_arm(&mut self, scope: Scope, yields: Vec<Value>) -> Arm {
        let ranges = yields.iter().map(|&value| self.ranges[value]).collect();
        Arm(self.close(scope, yields), ranges)
    }

    /// Adds a branch whose arms yield the same types, and gives its results.
    pub fn branch(
        &mut self,
        condition: Value,
        Arm(then, first): Arm,
        Arm(otherwise, second): Arm,
    ) -> Vec<Value> {
        let merged = then.yields.iter().zip(first).zip(second);
        let results: Vec<_> =
            merged.map(|((&value, a), b)| self.declare(self.ty(value).clone(), a.union(b))).collect();
        self.push(InstKind::If { condition, then, otherwise, results: results.clone() });
        results
    }

    /// Each initial value has the type to be carried, and comes with a range that holds throughout the loop.
    pub fn open_loop(&mut self, header: Header, mut inits: Vec<(Value, Range)>) -> OpenLoop {
        for (init, range) in &mut inits {
            *range = range.intersect(Range::of_kind(self.graph.kind(*init)));
        }
        let current: Vec<_> =
            inits.iter().map(|&(init, range)| self.declare(self.ty(init).clone(), range)).collect();
        let kind = match header {
            Header::Counted { start, end } => {
                let index = self.declare(Type::scalar(Kind::Int), self.ranges.of_index(start, end));
                LoopKind::Counted { index, start, end }
            }
            Header::Open => LoopKind::Open,
            Header::PerPixel { active } => LoopKind::PerPixel { active: current[active] },
            Header::Recurrence { axis, backward } => LoopKind::Recurrence { axis, backward },
        };
        OpenLoop { scope: self.open(), kind, inits, current }
    }

    /// Gives the loop's results.
    pub fn close_loop(&mut self, open: OpenLoop, next: Vec<Value>) -> Vec<Value> {
        let yields =
            next.iter().zip(&open.current).map(|(&next, &current)| self.like(next, current)).collect();
        let body = self.close(open.scope, yields);
        let carry = |(&(init, range), &current)| Carried {
            init,
            current,
            result: self.declare(self.ty(current).clone(), range),
            range,
        };
        let carried: Vec<_> = open.inits.iter().zip(&open.current).map(carry).collect();
        let results = carried.iter().map(|carried| carried.result).collect();
        self.push(InstKind::Loop(Loop { kind: open.kind, carried, body }));
        results
    }

    /// The value with the type of `model`.
    pub fn like(&mut self, value: Value, model: Value) -> Value {
        self.spread(value, &self.ty(model).clone())
    }

    /// Leaves the innermost loop if `condition` holds. The values have the carried types.
    pub fn break_if(&mut self, condition: Value, values: Vec<Value>) {
        if self.graph.integer(condition) != Some(0) {
            self.push(InstKind::Break { condition, values });
            self.ranges.assume(&self.graph, condition, false);
        }
    }

    /// A loop over `start..end` that carries one value, which stays in `range`. `step` takes it and the index.
    pub fn fold(
        &mut self,
        indices: std::ops::Range<usize>,
        init: (Value, Range),
        step: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        let bounds = [indices.start, indices.end].map(|bound| self.int(bound as i64));
        self.repeat(bounds, [init], |builder, [current], index| [step(builder, current, index)])[0]
    }

    /// As [`Builder::fold`], between bounds that are values and with several carried ones.
    pub fn repeat<const N: usize>(
        &mut self,
        [start, end]: [Value; 2],
        inits: [(Value, Range); N],
        step: impl FnOnce(&mut Self, [Value; N], Value) -> [Value; N],
    ) -> [Value; N] {
        let open = self.open_loop(Header::Counted { start, end }, inits.into());
        let current = std::array::from_fn(|position| open.current[position]);
        let next = step(self, current, open.index().expect("the loop is counted"));
        let results = self.close_loop(open, next.into());
        std::array::from_fn(|position| results[position])
    }

    /// A branch that gives one value of type `ty`. On a constant condition, only one side is written.
    pub fn choose(
        &mut self,
        condition: Value,
        ty: &Type,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match self.graph.integer(condition) {
            Some(0) => otherwise(self),
            Some(_) => then(self),
            None => {
                let then = self.arm_giving(condition, true, ty, then);
                let otherwise = self.arm_giving(condition, false, ty, otherwise);
                self.branch(condition, then, otherwise)[0]
            }
        }
    }

    fn arm_giving(
        &mut self,
        condition: Value,
        truth: bool,
        ty: &Type,
        write: impl FnOnce(&mut Self) -> Value,
    ) -> Arm {
        let scope = self.open_arm(condition, truth);
        let value = write(self);
        let value = self.spread(value, ty);
        self.close_arm(scope, vec![value])
    }
}
