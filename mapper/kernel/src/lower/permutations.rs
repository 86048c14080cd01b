//! Gathers that only reorder short runs of a row, all in the same way. They become shuffles.

use ir::{Axis, Literal, Op, Pass, Value};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::nest::Node;

/// How many operations a column's expression may have.
const MOST_OPERATIONS: usize = 32;

/// From where in its run each pixel comes.
pub(super) struct Permutation {
    order: Vec<u8>,
    /// The same for what is left at the end of a row, where `at` clamps.
    last: Vec<u8>,
}

impl Permutation {
    /// The shortest runs, of up to `longest` pixels, that give each column its source.
    fn of(sources: &[usize], longest: usize) -> Option<Self> {
        (0..=longest.ilog2()).map(|bits| 1 << bits).find_map(|run: usize| {
            let within = |(column, &source): (usize, &usize)| {
                (source / run == column / run).then_some((source % run) as u8)
            };
            let places: Vec<u8> = sources.iter().enumerate().map(within).collect::<Option<_>>()?;
            let (whole, last) = places.split_at(places.len() / run * run);
            let mut order = places[..run.min(places.len())].to_vec();
            order.resize(run, 0);
            let last = [last, &order[last.len()..]].concat();
            whole.chunks(run).all(|chunk| chunk == order).then_some(Self { order, last })
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn permutation(&self, op: &Op) -> Option<Permutation> {
        let &Op::At { x, y, .. } = op else { return None };
        let lanes =
            self.nests.costs.streaming.filter(|_| self.nests.passes.enabled(Pass::ModuloAccess))?.lanes;
        // In an image of one row, two scalars could pass for coordinates, but they read a single pixel.
        if self.is_single(x) && self.is_single(y) {
            return None;
        }
        if self.size().y > 1 && self.uses.op(y) != Some(&Op::Coordinate(Axis::Y)) {
            return None;
        }
        let mut steps = Vec::new();
        self.find_steps(x, &mut steps, 0)?;
        let (width, mut values) = (i64::from(self.size().x), FxHashMap::default());
        let mut source = |column: i64| {
            for &step in &steps {
                let value = match (self.constant_of(step), self.uses.op(step)) {
                    (Some(constant), _) => constant,
                    (None, Some(Op::Elem(elem, operands))) => {
                        elem.fold(&operands.iter().map(|operand| values[operand]).collect::<Vec<_>>())
                    }
                    _ => Literal::Int(column),
                };
                values.insert(step, value);
            }
            let source = values[&x].integer()?.clamp(0, width - 1);
            (source / i64::from(lanes) == column / i64::from(lanes)).then_some(source as usize)
        };
        Permutation::of(&(0..width).map(&mut source).collect::<Option<Vec<_>>>()?, lanes as usize)
    }

    pub(super) fn permute(&mut self, source: Value, Permutation { order, last }: Permutation) -> Node {
        let (source, run, width) = (self.node(source), order.len() as i32, self.size().x);
        self.nests.note(format!("runs of {run} pixels are reordered by a shuffle"));
        let [whole, last] = [order, last].map(|order| self.nests.permuted(source, order));
        if whole == last {
            return whole;
        }
        let column = self.mapping.coordinate(self.nests, Axis::X);
        let is_whole = self.nests.lt(column, i64::from(width / run * run));
        self.nests.select(is_whole, whole, last)
    }

    /// Lists a value after its operands, if it depends on nothing but `X`.
    fn find_steps(&self, value: Value, steps: &mut Vec<Value>, depth: usize) -> Option<()> {
        if steps.contains(&value) {
            return Some(());
        }
        if self.constant_of(value).is_none() {
            match self.uses.op(value).filter(|_| depth + steps.len() < MOST_OPERATIONS)? {
                Op::Coordinate(Axis::X) => {}
                Op::Elem(_, operands) => {
                    operands.iter().try_for_each(|&operand| self.find_steps(operand, steps, depth + 1))?;
                }
                _ => return None,
            }
        }
        steps.push(value);
        Some(())
    }

    fn constant_of(&self, value: Value) -> Option<Literal> {
        let kind = self.kind(value);
        let only = self.range(value).single().filter(|_| kind != ir::Kind::Float)?;
        Some(Literal::of_kind(kind, only))
    }
}
