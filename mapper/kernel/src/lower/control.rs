//! Lowers branches and loops.

use ir::{Kind, Origin, Storage, Value};
use lir::{Unit, Val};
use plan::{Counter, Loop, Step};

use super::ProgramLowering;
use super::mapping::Tiled;

impl<'a> ProgramLowering<'a> {
    pub(super) fn branch(&mut self, condition: Value, [then, otherwise]: [&'a [Step]; 2], origin: Origin) {
        self.builder.lir.set_origin(origin);
        let condition = self.scalar(condition);
        self.builder.lir.begin_if(condition);
        self.scope(then, origin);
        if !otherwise.is_empty() {
            self.builder.lir.begin_else();
            self.scope(otherwise, origin);
        }
        self.builder.lir.end();
    }

    pub(super) fn repeat(&mut self, looped: &'a Loop) {
        let left = match self.enter_loop(looped) {
            Some(Tiled::All) => return,
            Some(Tiled::Some(left)) => Some(left),
            None => None,
        };
        self.builder.lir.set_origin(looped.origin);
        match looped.counter {
            Some(counter) => self.open_counted(counter, left),
            None => self.builder.lir.begin_loop(),
        }
        self.scope(&looped.body, looped.origin);
        self.builder.lir.end();
    }

    /// Lowers steps that may not run, and then drops the values that they cached.
    fn scope(&mut self, steps: &'a [Step], origin: Origin) {
        let (scope, loads) = (self.builder.enter_scope(), self.loads.enter());
        self.steps(steps);
        self.builder.lir.set_origin(origin);
        self.builder.leave_scope(scope);
        self.loads.leave(loads);
    }

    /// If some iterations have run already, `left` has the next index and the number that remain.
    fn open_counted(&mut self, Counter { index, start, end, .. }: Counter, left: Option<[Val; 2]>) {
        let (start, end, lir) = (self.scalar(start), self.scalar(end), &mut self.builder.lir);
        let bounds = lir.range(start).union(lir.range(end));
        let counter = if Storage::I32.holds(bounds) {
            let [start, count] = left.unwrap_or_else(|| {
                let distance = lir.sub(end, start);
                [start, lir.max(distance, 0)]
            });
            lir.begin_repeat(count, false);
            lir.induction(start, 1, self.program.ranges[index])
        } else {
            // The count may not fit a word, so the loop tests its own index.
            let next = lir.variable(Kind::Int, Unit::Scalar, bounds);
            lir.set(next, start);
            lir.begin_loop();
            let counter = lir.get(next);
            let is_over = lir.le(end, counter);
            lir.break_if(is_over);
            let following = lir.add(counter, 1);
            lir.set(next, following);
            counter
        };
        self.in_range.insert(index);
        self.define(index, counter);
    }
}
