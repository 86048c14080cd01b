//! Counted loops and branches that are folded away if their counts and conditions are constant.

use ir::{Elem, Range};
use lir::{Builder, Expected, Val};

use super::KernelBuilder;

/// The range of a byte offset into a memory.
pub const OFFSETS: Range = Range::new(0, i32::MAX as i64);

impl AsMut<Builder> for KernelBuilder<'_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.lir
    }
}

/// A loop over `count` numbers.
#[derive(Clone, Copy)]
pub struct Counted {
    count: Val,
    first: i32,
    step: i32,
    independent: bool,
    expected: Option<Expected>,
}

impl Counted {
    /// Counts up from zero.
    pub fn new(count: Val) -> Self {
        Self { count, first: 0, step: 1, independent: false, expected: None }
    }

    #[must_use]
    pub fn from(self, first: i32, step: i32) -> Self {
        Self { first, step, ..self }
    }

    /// Declares whether the iterations are independent: none accesses memory that another writes.
    #[must_use]
    pub fn independent(self, independent: bool) -> Self {
        Self { independent, ..self }
    }

    #[must_use]
    pub fn expected(self, expected: Option<Expected>) -> Self {
        Self { expected, ..self }
    }

    /// Runs `body` for each index. No loop is emitted for a count of at most one.
    pub fn each<C: AsMut<Builder>>(self, context: &mut C, body: impl FnOnce(&mut C, Val)) {
        let lir = context.as_mut();
        let (start, most) = (lir.int(self.first.into()), lir.range(self.count).max);
        if most <= 1 {
            let is_wanted = lir.ne(self.count, 0);
            return when(context, is_wanted, |context| body(context, start));
        }
        let last = i64::from(self.first) + i64::from(self.step) * (most - 1);
        lir.begin_expected_repeat(self.count, self.independent, self.expected);
        let number = lir.induction(start, self.step, lir.range(start).union(Range::exactly(last)));
        body(context, number);
        context.as_mut().end();
    }
}

/// Runs `body` if the scalar `condition` is true.
pub fn when<C: AsMut<Builder>>(context: &mut C, condition: Val, body: impl FnOnce(&mut C)) {
    match context.as_mut().function().integer(condition) {
        Some(0) => {}
        Some(_) => body(context),
        None => {
            context.as_mut().begin_if(condition);
            body(context);
            context.as_mut().end();
        }
    }
}

/// The same, given how often the condition is `expected` to hold. Only a loop can carry that, so this is one of no turn
/// or one.
pub fn when_expected<C: AsMut<Builder>>(
    context: &mut C,
    condition: Val,
    expected: Option<Expected>,
    body: impl FnOnce(&mut C),
) {
    let lir = context.as_mut();
    if expected.is_none() || lir.function().integer(condition).is_some() {
        return when(context, condition, body);
    }
    let turns = lir.elem(Elem::BoolToInt, &[condition]);
    lir.begin_expected_repeat(turns, false, expected);
    body(context);
    context.as_mut().end();
}

/// Branches on `condition`, and emits one copy of `body` for each value that it can have.
pub fn either<C: AsMut<Builder>>(context: &mut C, condition: Val, mut body: impl FnMut(&mut C, bool)) {
    if let Some(truth) = context.as_mut().function().integer(condition) {
        return body(context, truth != 0);
    }
    context.as_mut().begin_if(condition);
    body(context, true);
    context.as_mut().begin_else();
    body(context, false);
    context.as_mut().end();
}
