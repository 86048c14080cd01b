//! Builds variables, loops and branches.

use ir::{Kind, Range, Storage};

use super::{Builder, Expected, Object, Op, Traffic, Type, Unit, Val, Var, to_args};

impl AsMut<Builder> for Builder {
    fn as_mut(&mut self) -> &mut Builder {
        self
    }
}

impl Builder {
    /// A variable whose values all lie in `range`.
    pub fn variable(&mut self, kind: Kind, unit: Unit, range: Range) -> Var {
        let range = if kind == Kind::Int { range } else { Range::of_kind(kind) };
        let variable = self.function.variables.push(Type { kind, unit, range });
        self.function.variable_lanes[variable] = self.lanes;
        variable
    }

    /// The variable's value now. A later `set` does not change it.
    pub fn get(&mut self, variable: Var) -> Val {
        self.push(Op::Get(variable), [None; 3], self.function.variables[variable])
    }

    pub fn set(&mut self, variable: Var, value: Val) {
        let ty = self.function.variables[variable];
        assert!(self.kind(value) == ty.kind && self.unit(value) <= ty.unit, "{variable} cannot hold {value}");
        self.effect(Op::Set(variable), to_args(&[value]));
    }

    /// Opens a loop that runs `count` times, in `0..2³²`. It is `independent` if no iteration touches memory
    /// that another one writes.
    pub fn begin_repeat(&mut self, count: Val, independent: bool) {
        self.begin_expected_repeat(count, independent, None);
    }

    /// The same, with what a count that is known only at run time is likely to be.
    pub fn begin_expected_repeat(&mut self, count: Val, independent: bool, expected: Option<Expected>) {
        self.begin(Op::Repeat { independent, expected }, Some(count));
    }

    pub fn traffic(&mut self, object: Object) -> &mut Traffic {
        &mut self.function.objects[object].traffic
    }

    /// `start + step * iteration`, for the `Repeat` just opened. `start` is a scalar from outside it.
    pub fn induction(&mut self, start: Val, step: i32, range: Range) -> Val {
        assert_eq!(self.unit(start), Unit::Scalar, "an induction starts from a vector");
        if step == 0 {
            return self.assume(start, range);
        }
        let ty = Type { kind: Kind::Int, unit: Unit::Scalar, range };
        if !ty.is_wide() {
            return self.push(Op::Induction(step), to_args(&[start]), ty);
        }
        let zero = self.int(0);
        let iteration = self.induction(zero, 1, Range::of(Storage::U32));
        let distance = self.mul(iteration, i64::from(step));
        let position = self.add(start, distance);
        self.assume(position, range)
    }

    /// Opens a loop that runs until a `break_if`.
    pub fn begin_loop(&mut self) {
        self.begin(Op::Loop, None);
    }

    /// Leaves the innermost loop of either kind.
    pub fn break_if(&mut self, condition: Val) {
        assert_eq!(self.unit(condition), Unit::Scalar, "control depends on a vector");
        if self.open_guard(Some(condition)).is_some() {
            self.effect(Op::BreakIf, to_args(&[condition]));
        }
    }

    pub fn begin_if(&mut self, condition: Val) {
        self.begin(Op::If, Some(condition));
    }

    pub fn begin_else(&mut self) {
        self.close_scope();
        self.begin(Op::Else, None);
    }

    /// Closes the innermost construct.
    pub fn end(&mut self) {
        self.close_scope();
        self.effect(Op::End, [None; 3]);
    }

    fn begin(&mut self, op: Op, operand: Option<Val>) {
        assert!(operand.is_none_or(|value| self.unit(value) == Unit::Scalar), "control depends on a vector");
        self.effect(op, [operand, None, None]);
        self.open.push(self.scoped.len());
    }

    fn close_scope(&mut self) {
        let start = self.open.pop().expect("a construct is open");
        for key in self.scoped.drain(start..) {
            self.numbered.remove(&key);
        }
    }
}
