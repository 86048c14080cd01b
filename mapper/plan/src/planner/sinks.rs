//! Plans the operations that need a whole image: reductions, and calls of the target's routines.

use ir::{Combine, Definitions, Elem, Op, Pass, Value};
use smallvec::SmallVec;

use super::Planner;
use crate::facts::Site;
use crate::nest::{Direction, Expr, Routine, Sink};
use crate::target::support;

impl Planner<'_> {
    pub(super) fn reduce(&mut self, result: Value, combine: Combine, source: Value) {
        let value = Some(self.reduced(combine, source)).filter(|bools| self.bit_planes.contains(bools));
        self.consume(Sink::Reduce { combine, value: value.unwrap_or(source), result });
    }

    /// Whether an operation makes integers of a bit plane only so that they can be added, which needs no integers.
    pub(super) fn is_only_counted(&self, dest: Value, op: &Op) -> bool {
        let is_sum = |site: Option<Site>| {
            matches!(site.map(|site| site.op), Some(Op::Reduce { combine: Combine::Sum, .. }))
        };
        matches!(op, Op::Elem(Elem::BoolToInt, bools) if self.bit_planes.contains(&bools[0]))
            && self.facts.users(dest).all(is_sum)
    }

    pub(super) fn call(&mut self, dest: Value, op: &Op, mut routine: Routine) {
        let layout = self.layout(dest);
        let images = op.operands().into_iter().filter(|&operand| !self.program.is_scalar(operand));
        let mut operands: SmallVec<[Value; 2]> = images.collect();
        if let Routine::Rectangle(..) = routine {
            // The coordinates of an `at` are not read.
            operands.truncate(1);
        }
        if let Routine::Scan(combine, way, _) = routine {
            if let Some((first, source)) = self.deferred_scans.remove(&operands[0]) {
                self.computed.insert(operands[0]);
                (routine, operands[0]) = (Routine::Scan(combine, first, Some(way)), source);
            } else if self.is_scanned_across(dest, routine) {
                self.readers[operands[0]].push(dest);
                self.deferred_scans.insert(dest, (way, operands[0]));
                return;
            } else if self.is_read_at_end(dest, combine, way) {
                routine = Routine::Totals(combine, way.axis);
            }
        }
        operands.iter_mut().for_each(|operand| *operand = self.in_layout(*operand, layout));
        if self.program.is_scalar(dest) {
            return self.consume(Sink::Call { routine, operands, buffer: None, result: Some(dest) });
        }
        // Every target scans tables.
        let is_table_scan = matches!(routine, Routine::Scan(..)) && self.facts.is_table(dest);
        let support = support(self.target, routine, &self.passes).unwrap_or_default();
        let range = self.program.ranges[dest];
        let channel = || self.channel_for(dest, range).filter(|_| matches!(routine, Routine::Rectangle(..)));
        let output =
            self.output_for(dest, range).or_else(channel).filter(|_| support.fills_outputs || is_table_scan);
        let buffer = output.unwrap_or_else(|| self.temporary(dest, range, layout));
        let result = self.by_product(dest, routine).filter(|_| support.has_by_product);
        self.consume(Sink::Call { routine, operands, buffer: Some(buffer), result });
        self.stored.insert(dest, buffer);
        if let Some(result) = result {
            self.finish(result);
        }
    }

    /// The image that a reduction is about: for a count, the bools.
    fn reduced(&self, combine: Combine, source: Value) -> Value {
        match self.facts.op(source) {
            Some(Op::Elem(Elem::BoolToInt, bools)) if combine == Combine::Sum => bools[0],
            _ => source,
        }
    }

    /// Whether the one use of a scan's result is the same scan along the other axis, and the target joins the two.
    fn is_scanned_across(&self, result: Value, scan: Routine) -> bool {
        let (Routine::Scan(own, first, _), &[_]) = (scan, self.facts.uses(result)) else { return false };
        let joins = |site: Site| match *site.op {
            Op::Scan { combine, axis, backward, .. } if combine == own && axis != first.axis => {
                let both = Routine::Scan(own, first, Some(Direction { axis, backward }));
                support(self.target, both, &self.passes).is_some()
            }
            _ => false,
        };
        self.passes.enabled(Pass::Fuse) && self.facts.users(result).flatten().any(joins)
    }

    /// Whether the one use of a scan's result reads its last column or row, and the target can give only that.
    fn is_read_at_end(
        &self,
        result: Value,
        combine: Combine,
        Direction { axis, backward }: Direction,
    ) -> bool {
        let reads_end = |site: Site| match self.accesses.read(site.op) {
            Some(Expr::Resample(_, map)) => {
                let last = self.facts.size(result)[axis].greatest() - 1;
                map[axis].over(self.facts.size(site.dest)).single() == Some(last)
            }
            _ => false,
        };
        !backward
            && self.facts.is_image(result)
            && self.facts.uses(result).len() == 1
            && self.facts.users(result).flatten().any(reads_end)
            && support(self.target, Routine::Totals(combine, axis), &self.passes).is_some()
    }

    /// The later reduction of a routine's result that the routine can give on the way.
    fn by_product(&self, image: Value, routine: Routine) -> Option<Value> {
        let wanted = routine.by_product().filter(|_| self.passes.enabled(Pass::Fuse))?;
        let users = self.facts.users(image).flatten();
        let mut near = users.flat_map(|site| [site].into_iter().chain(self.facts.users(site.dest).flatten()));
        let is_wanted = |site: &Site| matches!(*site.op, Op::Reduce { combine, source } if combine == wanted && self.reduced(combine, source) == image);
        near.find(is_wanted).map(|site| site.dest)
    }
}
