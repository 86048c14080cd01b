//! Counted loops for the mesh's own routines. A short one is unrolled, so that the scheduler can overlap it with the
//! code around it.

use ir::{Pass, Range};
use kernel::graph::{Counted, KernelBuilder};
use lir::{Unit, Val};

/// A loop is unrolled if all its iterations together have at most this many operations. It bounds the code size.
const LONGEST_UNROLLED: i64 = 800;
/// The same for the routines that a program is likely to call many times, as a pyramid does.
const LONGEST_BRIEF: i64 = 100;

#[derive(Clone, Copy)]
pub struct Repetition {
    count: i32,
    step: i32,
    /// The approximate operations in one iteration.
    operations: i32,
    independent: bool,
    longest_unrolled: i64,
}

impl Repetition {
    pub fn new(count: i32, operations: i32) -> Self {
        Self { count, step: 1, operations, independent: true, longest_unrolled: LONGEST_UNROLLED }
    }

    /// Unrolls only a very short loop.
    pub fn brief(self) -> Self {
        Self { longest_unrolled: LONGEST_BRIEF, ..self }
    }

    /// The index, which starts at zero, goes up by this much.
    pub fn step(self, step: i32) -> Self {
        Self { step, ..self }
    }

    /// Declares that an iteration may access memory that another one writes.
    pub fn in_order(self) -> Self {
        Self { independent: false, ..self }
    }

    pub fn is_unrolled(self, builder: &KernelBuilder) -> bool {
        let is_short = i64::from(self.count) * i64::from(self.operations) <= self.longest_unrolled;
        self.count <= 1 || is_short && !builder.style.compact && builder.passes.enabled(Pass::Unroll)
    }

    pub fn each(self, builder: &mut KernelBuilder, mut body: impl FnMut(&mut KernelBuilder, Val)) {
        self.fold(builder, Vec::new(), Range::FULL, |builder, index, _| body(builder, index));
    }

    /// Runs `body` with each index. It updates `state`, whose values always lie in `range`.
    pub fn fold<State: AsMut<[Val]>>(
        self,
        builder: &mut KernelBuilder,
        mut state: State,
        range: Range,
        mut body: impl FnMut(&mut KernelBuilder, Val, &mut State),
    ) -> State {
        if self.is_unrolled(builder) {
            for iteration in 0..self.count {
                let index = builder.lir.int(i64::from(iteration) * i64::from(self.step));
                body(builder, index, &mut state);
                state.as_mut().iter_mut().for_each(|value| *value = builder.lir.assume(*value, range));
            }
            return state;
        }
        let lir = &mut builder.lir;
        let variables: Vec<_> =
            state.as_mut().iter().map(|&value| lir.variable(lir.kind(value), Unit::Vector, range)).collect();
        let get = |builder: &mut KernelBuilder, state: &mut State| {
            std::iter::zip(state.as_mut(), &variables)
                .for_each(|(value, &from)| *value = builder.lir.get(from));
        };
        let set = |builder: &mut KernelBuilder, state: &mut State| {
            std::iter::zip(state.as_mut(), &variables).for_each(|(value, &to)| builder.lir.set(to, *value));
        };
        set(builder, &mut state);
        let count = builder.lir.int(self.count.into());
        Counted::new(count).from(0, self.step).independent(self.independent).each(
            builder,
            |builder, index| {
                get(builder, &mut state);
                body(builder, index, &mut state);
                set(builder, &mut state);
            },
        );
        get(builder, &mut state);
        state
    }
}
