//! Live ranges: one interval of blocks for each register, extended over the loops that it enters or leaves.
//!
//! The ranges form an interval graph, which greedy colouring colours optimally. So allocation cannot fail once the
//! register pressure fits the files.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Cfg;
use crate::mir::{File, Op, Reg};

/// An interval in half blocks: `2b` is the start of block `b`, and `2b + 1` lies inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LiveRange {
    start: u32,
    end: u32,
}

impl LiveRange {
    /// The range of something that is first mentioned in one block and last in another.
    pub fn between(cfg: &Cfg, first: usize, last: usize) -> Self {
        let outermost =
            |from, other| cfg.loops_around(from).take_while(|around| !around.contains(other)).last();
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

    /// Whether the range starts at its first mention, and not at the start of an enclosing loop.
    pub fn starts_inside(self) -> bool {
        self.start % 2 == 1
    }

    pub fn ends_inside(self) -> bool {
        self.end % 2 == 1
    }
}

pub struct LiveRanges {
    pub of: SecondaryMap<Reg, LiveRange>,
    /// For each block and file, how many registers are live from its start to its end.
    crossing: Vec<i32>,
    files: usize,
}

impl LiveRanges {
    pub fn new(cfg: &Cfg) -> Self {
        let mut mentions: Vec<Option<(u32, u32)>> = vec![None; cfg.regs.len()];
        for (index, block) in (0..).zip(&cfg.blocks) {
            for op in &block.ops {
                op.regs().for_each(|reg| mentions[reg.index()].get_or_insert((index, index)).1 = index);
            }
        }
        let files = cfg.tables.files.len();
        let mut of = SecondaryMap::with_capacity(cfg.regs.len());
        let mut crossing = vec![0; (cfg.blocks.len() + 1) * files];
        for (reg, file) in &cfg.regs {
            let Some((first, last)) = mentions[reg.index()] else { continue };
            let range = LiveRange::between(cfg, first as usize, last as usize);
            let (from, to) = (range.start.div_ceil(2) as usize, range.end as usize / 2);
            if from < to {
                crossing[from * files + file.index()] += 1;
                crossing[to * files + file.index()] -= 1;
            }
            of[reg] = range;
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

/// The first and the last moment of a live range. Word `w` reads at `2w` and writes at `2w + 1`.
pub type LiveSpan = (u32, u32);

/// Calls `visit` with each operation, its block and the moment at which it reads. Returns when each block starts,
/// and when the last one ends.
pub fn moments(cfg: &Cfg, mut visit: impl FnMut(&Op, usize, u32)) -> Vec<u32> {
    let mut starts = vec![0];
    let mut moment = 0;
    for (index, block) in cfg.blocks.iter().enumerate() {
        for word in block.words() {
            block.ops[word].iter().for_each(|op| visit(op, index, moment));
            moment += 2;
        }
        starts.push(moment);
    }
    starts
}

pub fn include(span: &mut Option<LiveSpan>, moment: u32) {
    *span = Some(span.map_or((moment, moment), |(first, last)| (first.min(moment), last.max(moment))));
}

/// The span of the mentions, extended over the loops that `range` covers.
pub fn widen((first, last): LiveSpan, range: LiveRange, starts: &[u32]) -> LiveSpan {
    (
        if range.starts_inside() { first } else { starts[range.first_block()] },
        if range.ends_inside() { last } else { starts[range.last_block() + 1] - 1 },
    )
}
