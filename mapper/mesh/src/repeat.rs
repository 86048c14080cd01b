//! Counted loops for the mesh's own routines. A short one is written out, so that the scheduler can overlap
//! it with the code around it.

use ir::{Pass, Range};
use kernel::lir::Unit;
use kernel::lir::Val;
use kernel::nest::{Counted, Nests};

/// The most operations that a loop may have, in all its iterations, and be written out.
const LONGEST_WRITTEN_OUT: i64 = 800;

#[derive(Clone, Copy)]
pub struct Repeat {
    count: i32,
    step: i32,
    /// In one iteration, roughly.
    operations: i32,
    independent: bool,
}

impl Repeat {
    pub fn new(count: i32, operations: i32) -> Self {
        Self { count, step: 1, operations, independent: true }
    }

    /// The index, which starts at zero, goes up by this much.
    pub fn step(self, step: i32) -> Self {
        Self { step, ..self }
    }

    /// An iteration may touch memory that another one writes.
    pub fn in_order(self) -> Self {
        Self { independent: false, ..self }
    }

    pub fn is_written_out(self, nests: &Nests) -> bool {
        let is_short = i64::from(self.count) * i64::from(self.operations) <= LONGEST_WRITTEN_OUT;
        self.count <= 1 || is_short && !nests.style.compact && nests.passes.enabled(Pass::Unroll)
    }

    pub fn each(self, nests: &mut Nests, mut body: impl FnMut(&mut Nests, Val)) {
        self.fold(nests, Vec::new(), Range::FULL, |nests, index, _| body(nests, index));
    }

    /// Runs `body` with each index. It updates `state`, whose values always lie in `range`.
    pub fn fold<State: AsMut<[Val]>>(
        self,
        nests: &mut Nests,
        mut state: State,
        range: Range,
        mut body: impl FnMut(&mut Nests, Val, &mut State),
    ) -> State {
        if self.is_written_out(nests) {
            for iteration in 0..self.count {
                let index = nests.lir.int(i64::from(iteration) * i64::from(self.step));
                body(nests, index, &mut state);
                state.as_mut().iter_mut().for_each(|value| *value = nests.lir.assume(*value, range));
            }
            return state;
        }
        let lir = &mut nests.lir;
        let variables: Vec<_> =
            state.as_mut().iter().map(|&value| lir.variable(lir.kind(value), Unit::Vector, range)).collect();
        let get = |nests: &mut Nests, state: &mut State| {
            std::iter::zip(state.as_mut(), &variables)
                .for_each(|(value, &from)| *value = nests.lir.get(from));
        };
        let set = |nests: &mut Nests, state: &mut State| {
            std::iter::zip(state.as_mut(), &variables).for_each(|(value, &to)| nests.lir.set(to, *value));
        };
        set(nests, &mut state);
        let count = nests.lir.int(self.count.into());
        Counted::new(count).from(0, self.step).independent(self.independent).each(nests, |nests, index| {
            get(nests, &mut state);
            body(nests, index, &mut state);
            set(nests, &mut state);
        });
        get(nests, &mut state);
        state
    }
}
