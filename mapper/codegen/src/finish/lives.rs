//! How long each register lives: one interval of blocks, widened over the loops that it enters or leaves.
//!
//! Intervals colour exactly, so a program whose pressure fits the files always gets its registers.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::program::Program;
use crate::mir::{File, Reg};

/// An interval in half blocks: `2b` is the start of block `b`, and `2b + 1` lies inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Life {
    start: u32,
    end: u32,
}

impl Life {
    /// The life of something that is first mentioned in one block and last in another.
    pub fn between(program: &Program, first: usize, last: usize) -> Self {
        let outermost =
            |from, other| program.loops_around(from).take_while(|around| !around.contains(other)).last();
        let start = outermost(first, last).map_or(2 * first + 1, |around| 2 * around.first);
        let end = outermost(last, first).map_or(2 * last + 1, |around| 2 * around.last + 2);
        Self { start: start as u32, end: end as u32 }
    }

    pub fn enters(self, block: usize) -> bool {
        (self.start..self.end).contains(&(2 * block as u32))
    }

    pub fn leaves(self, block: usize) -> bool {
        (self.start..self.end).contains(&(2 * block as u32 + 1))
    }

    pub fn crosses(self, block: usize) -> bool {
        self.enters(block) && self.leaves(block)
    }

    pub fn is_local(self) -> bool {
        self.start == self.end
    }

    pub fn first_block(self) -> usize {
        self.start as usize / 2
    }

    pub fn last_block(self) -> usize {
        (self.end as usize).saturating_sub(1) / 2
    }

    /// Whether the life starts at its first mention, and not with a loop around that.
    pub fn starts_inside(self) -> bool {
        self.start % 2 == 1
    }

    pub fn ends_inside(self) -> bool {
        self.end % 2 == 1
    }
}

pub struct Lives {
    pub of: SecondaryMap<Reg, Life>,
    /// For each block and file, how many registers are live from its start to its end.
    crossing: Vec<i32>,
    files: usize,
}

impl Lives {
    pub fn new(program: &Program) -> Self {
        let mut mentions: Vec<Option<(u32, u32)>> = vec![None; program.regs.len()];
        for (index, block) in (0..).zip(&program.blocks) {
            for op in &block.ops {
                op.regs().for_each(|reg| mentions[reg.index()].get_or_insert((index, index)).1 = index);
            }
        }
        let files = program.tables.files.len();
        let mut of = SecondaryMap::with_capacity(program.regs.len());
        let mut crossing = vec![0; (program.blocks.len() + 1) * files];
        for (reg, file) in &program.regs {
            let Some((first, last)) = mentions[reg.index()] else { continue };
            let life = Life::between(program, first as usize, last as usize);
            let (from, to) = (life.start.div_ceil(2) as usize, life.end as usize / 2);
            if from < to {
                crossing[from * files + file.index()] += 1;
                crossing[to * files + file.index()] -= 1;
            }
            of[reg] = life;
        }
        for index in files..crossing.len() {
            crossing[index] += crossing[index - files];
        }
        Self { of, crossing, files }
    }

    /// How many registers of each file are live all through the block.
    pub fn crossing(&self, block: usize) -> &[i32] {
        &self.crossing[block * self.files..][..self.files]
    }

    pub fn crossing_in(&self, block: usize, file: File) -> i32 {
        self.crossing(block)[file.index()]
    }
}
