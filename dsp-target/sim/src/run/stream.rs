//! A stream of words: where it is in the program, and in time.

use std::collections::VecDeque;

use machine::assembly::{OpenLoops, Position};

use crate::isa::Unit;

#[derive(Default)]
pub struct Stream {
    /// The unit that follows it alone, if any.
    pub unit: Option<Unit>,
    pub position: Position,
    /// The first cycle in which the next word can issue.
    pub cycle: u64,
    /// The same without the penalty of a branch, which counts as the next word's time.
    pub busy_until: u64,
    /// When each unused token from the other unit arrives.
    pub tokens: VecDeque<u64>,
    loops: OpenLoops,
}

impl Stream {
    pub fn forked(unit: Unit, position: Position, cycle: u64) -> Stream {
        Stream { unit: Some(unit), position, cycle, busy_until: cycle, ..Stream::default() }
    }

    /// Goes to a place that `depth` of the stream's loops lie around.
    pub fn jump(&mut self, target: Position, depth: usize) {
        self.loops.keep(depth);
        self.position = target;
    }

    /// Starts a loop whose body is next.
    pub fn enter_loop(&mut self, iterations: u32) {
        self.loops.enter(self.position, iterations);
    }

    /// Follows the `endloop`s, if any, that stand before the next word.
    pub fn pass_loop_ends(&mut self, loop_ends: &[usize]) {
        self.position = self.loops.pass_ends(self.position, loop_ends);
    }
}
