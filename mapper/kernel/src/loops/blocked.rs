//! Long sums, minima and maxima in about three operations a cell, whatever their length.
//!
//! A line is cut into short blocks. A window is then some whole blocks, the end of the block before them and the start
//! of the one after. The whole blocks are combined by doubling, once for all the windows that end in a block. Nothing
//! is subtracted, so an undefined cell reaches only the windows that cover it.
//!
//! ```text
//! cells       -10 -9 -8 | -7 -6 -5 -4 | -3 -2 -1  0 |  1  2  3
//! window 0      x  x  x | ----------- | ----------- |
//! window 2            x | ----------- | ----------- |  x  x
//! ```
//!
//! A sum of f32 must keep M's order, by pairs from each window's own start. Its blocks are single cells, and it takes
//! one or two additions for each bit of its length.

use ir::Elem;
use lir::{Builder, Val};

/// A line that goes past one block at a time.
pub trait BlockStream {
    fn lir(&mut self) -> &mut Builder;
    /// A cell, counted from the one at which the step's first window ends.
    fn cell(&mut self, position: i32) -> Val;
    /// What `value` was some steps ago. Every step asks for the same delays in the same order.
    fn delayed(&mut self, value: Val, steps: i32) -> Val;
}

#[derive(Clone, Copy, Debug)]
pub struct BlockedWindow {
    pub elem: Elem,
    pub length: i32,
    /// The cells in a block, and so the windows in a step. A window must be at least `2 * block - 1` long.
    /// With 1, the cells are added in M's order.
    pub block: i32,
}

impl BlockedWindow {
    /// The delays that a step asks for, in order.
    pub fn delays(self) -> Vec<i32> {
        if self.block == 1 {
            let twice = |size: i32| std::iter::repeat_n(size, if self.length & size == 0 { 1 } else { 2 });
            return self.halves().flat_map(twice).collect();
        }
        std::iter::once(1).chain(self.doublings().into_iter().map(|(distance, _)| distance)).collect()
    }

    /// How many values the delays hold. So many steps must go by before the first result is right.
    pub fn held(self) -> i32 {
        self.delays().into_iter().sum()
    }

    fn whole_blocks(self) -> i32 {
        (self.length - self.block + 1) / self.block
    }

    /// The operations for each window.
    pub fn operations(self) -> f64 {
        if self.block == 1 {
            return f64::from(self.length.ilog2() + self.length.count_ones() - 1);
        }
        let left_over = (self.length + 1) % self.block;
        f64::from(3 * (self.block - 1) + left_over + self.doublings().len() as i32) / f64::from(self.block)
    }

    /// The windows that end at the cells `0..block`.
    pub fn step(self, line: &mut dyn BlockStream) -> Vec<Val> {
        if self.block == 1 {
            return vec![self.by_halves(line)];
        }
        let extended = |line: &mut dyn BlockStream, run: Val, position: i32| {
            let cell = line.cell(position);
            line.lir().elem(self.elem, &[run, cell])
        };
        let mut starts = vec![line.cell(1)];
        for position in 2..self.block {
            starts.push(extended(line, starts[starts.len() - 1], position));
        }
        let unfinished = line.delayed(starts[starts.len() - 1], 1);
        let newest = extended(line, unfinished, 0);
        let mut run = newest;
        for (distance, is_doubled) in self.doublings() {
            let earlier = line.delayed(run, distance);
            run = line.lir().elem(self.elem, &[earlier, if is_doubled { run } else { newest }]);
        }
        let (mut covered, mut windows) = (self.whole_blocks() * self.block, Vec::new());
        for end in (0..self.block).rev() {
            while covered < self.length - end {
                (run, covered) = (extended(line, run, -covered), covered + 1);
            }
            let start = (end > 0).then(|| starts[end as usize - 1]);
            windows.push(start.map_or(run, |start| line.lir().elem(self.elem, &[run, start])));
        }
        windows.reverse();
        windows
    }

    /// The window has a part for each bit of its length, with the longest first. `run` ends where the parts so far begin.
    fn by_halves(self, line: &mut dyn BlockStream) -> Val {
        let (mut run, mut rest) = (line.cell(0), None);
        let joined = |line: &mut dyn BlockStream, part: Val, rest: Option<Val>| {
            rest.map_or(part, |rest| line.lir().elem(self.elem, &[part, rest]))
        };
        for size in self.halves() {
            if self.length & size != 0 {
                (rest, run) = (Some(joined(line, run, rest)), line.delayed(run, size));
            }
            let earlier = line.delayed(run, size);
            run = joined(line, earlier, Some(run));
        }
        joined(line, run, rest)
    }

    /// The powers of two that are at most half the length.
    fn halves(self) -> impl Iterator<Item = i32> {
        (0..self.length.ilog2()).map(|bit| 1 << bit)
    }

    /// The steps from one block to all the whole ones. Each delays the run so far, and joins it with itself or with the
    /// newest block. The two runs may overlap, except in a sum.
    fn doublings(self) -> Vec<(i32, bool)> {
        let (mut blocks, mut steps) = (self.whole_blocks(), Vec::new());
        while blocks > 1 {
            let is_doubled = blocks % 2 == 0 || self.elem != Elem::Add;
            let distance = if is_doubled { blocks / 2 } else { 1 };
            steps.push((distance, is_doubled));
            blocks -= distance;
        }
        steps.reverse();
        steps
    }
}
