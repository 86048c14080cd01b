//! The control-flow graph: basic blocks in layout order, with the loop tree kept beside them.
//!
//! Loops stay structured, so each is a contiguous range of blocks and none has to be rediscovered.

mod build;
pub mod keep_alive;
mod live_ranges;
pub mod streams;
#[cfg(test)]
pub mod testing;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::Origin;

pub use self::build::flatten;
pub use self::live_ranges::{LiveRange, LiveRanges, LiveSpan, include, moments, widen};
use crate::code::{Code, LoopReport};
use crate::mir::{File, Guard, Object, ObjectInfo, Op, Operand, Reg, Unit};
use crate::target::{Effect, Tables, TargetIsa};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockLabel(u32);
entity_impl!(BlockLabel, "label");

#[derive(Clone)]
pub struct Cfg<'t> {
    pub target: &'t dyn TargetIsa,
    pub tables: &'t Tables,
    pub regs: PrimaryMap<Reg, File>,
    pub groups: Vec<Vec<Reg>>,
    pub objects: PrimaryMap<Object, ObjectInfo>,
    /// Objects from this index on are spill slots.
    pub first_spill_slot: usize,
    pub blocks: Vec<BasicBlock>,
    /// In the order of their first blocks.
    pub loops: Vec<CfgLoop>,
    /// The block that each label stands before.
    pub labels: PrimaryMap<BlockLabel, usize>,
}

#[derive(Clone, Default)]
pub struct BasicBlock {
    pub label: Option<BlockLabel>,
    /// A jump or the start of a counted loop can only come last.
    pub ops: Vec<Op>,
    /// Once the block is scheduled, when each operation issues, in rising order. Operations of one cycle
    /// then read before any of them writes.
    pub issues: Vec<IssuePoint>,
    /// Where the last operation jumps.
    pub jump: Option<BlockLabel>,
    /// The innermost loop around the block.
    pub within: Option<usize>,
}

/// The cycle and the slot in which an operation issues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IssuePoint {
    pub cycle: u32,
    pub slot: usize,
}

/// The blocks `first..=last`. The block before and the block after lie in the parent loop.
#[derive(Clone)]
pub struct CfgLoop {
    pub first: usize,
    pub last: usize,
    pub parent: Option<usize>,
    pub facts: LoopFacts,
}

#[derive(Clone)]
pub struct LoopFacts {
    pub origin: Origin,
    /// Whether it is a hardware loop, which the preceding block starts with its count. Otherwise it ends in a back
    /// jump.
    pub counted: bool,
    /// No iteration touches memory that another one writes.
    pub independent: bool,
    /// Its likely count, if that is known only at run time.
    pub expected: Option<lir::Expected>,
    pub report: Option<LoopReport>,
    /// It runs the iterations that are left over after the pipelined form of the same loop.
    pub is_remainder: bool,
    /// Its body holds several iterations of the original loop.
    pub is_unrolled: bool,
}

impl LoopFacts {
    pub fn new(origin: Origin, counted: bool, independent: bool) -> Self {
        Self {
            origin,
            counted,
            independent,
            expected: None,
            report: None,
            is_remainder: false,
            is_unrolled: false,
        }
    }

    /// Whether the pipeliner has yet to see it.
    pub fn is_new(&self) -> bool {
        self.report.is_none() && !self.is_remainder
    }
}

impl BasicBlock {
    pub fn is_scheduled(&self) -> bool {
        !self.issues.is_empty()
    }

    /// The positions of each word's operations. An empty cycle needs no word, because the hardware interlocks.
    pub fn words(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.issues.chunk_by(|a, b| a.cycle == b.cycle).scan(0, |end, word| {
            *end += word.len();
            Some(*end - word.len()..*end)
        })
    }

    /// The words of a scheduled block, or each single operation of an unscheduled one.
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.words().chain((self.issues.len()..self.ops.len()).map(|position| position..position + 1))
    }

    pub fn always_jumps(&self) -> bool {
        self.jump.is_some() && self.ops.last().is_some_and(|jump| jump.guard.is_none())
    }

    pub fn set_schedule(&mut self, mut timed: Vec<(IssuePoint, Op)>) {
        timed.sort_by_cached_key(|(issue, _)| issue.cycle);
        (self.issues, self.ops) = timed.into_iter().unzip();
    }
}

impl CfgLoop {
    pub fn contains(&self, block: usize) -> bool {
        (self.first..=self.last).contains(&block)
    }
}

/// Queries.
impl Cfg<'_> {
    /// The loops around a block, from the inside out.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = &CfgLoop> {
        let innermost = self.blocks[block].within.map(|index| &self.loops[index]);
        std::iter::successors(innermost, |inner| inner.parent.map(|index| &self.loops[index]))
    }

    /// The loop that starts with this block.
    pub fn loop_starting(&self, block: usize) -> Option<usize> {
        self.blocks[block].within.filter(|&index| self.loops[index].first == block)
    }

    pub fn is_innermost(&self, index: usize) -> bool {
        self.loops.get(index + 1).is_none_or(|next| next.parent != Some(index))
    }

    /// The loop's count, if it is a constant.
    pub fn trips(&self, of: &CfgLoop) -> Option<u64> {
        match self.blocks[of.first - 1].ops.last().filter(|_| of.facts.counted)?.sources[0] {
            Operand::Int(count) => Some((count as u32).into()),
            _ => None,
        }
    }

    /// About how often a block runs.
    pub fn frequency(&self, block: usize) -> u64 {
        let trips = |around| self.trips(around).unwrap_or(Code::ASSUMED_ITERATIONS);
        self.loops_around(block).map(trips).fold(1, u64::saturating_mul)
    }

    /// Whether `op` is a partial write, which may preserve some of its destinations' old contents.
    pub fn keeps_dests(&self, op: &Op) -> bool {
        let unit = |reg| self.tables.files[self.regs[reg]].unit;
        op.guard
            .is_some_and(|guard| self.tables.effect(op) != Effect::Reduce || unit(guard.reg) == Unit::Scalar)
    }

    /// The destination and the source of an unguarded copy within one file.
    pub fn plain_copy(&self, op: &Op) -> Option<(Reg, Reg)> {
        if self.tables.effect(op) != Effect::Copy || op.guard.is_some() {
            return None;
        }
        let (dest, source) = (op.dests[0], op.sources[0].reg()?);
        (self.regs[dest] == self.regs[source]).then_some((dest, source))
    }

    pub fn copy(&self, dest: Reg, source: Operand, origin: Origin) -> Op {
        self.target.copy(dest, self.regs[dest], source, origin)
    }

    /// A new register in the same file.
    pub fn new_like(&mut self, like: Reg) -> Reg {
        self.regs.push(self.regs[like])
    }
}

/// Building a program, from its start to its end.
impl Cfg<'_> {
    pub fn current(&mut self) -> &mut BasicBlock {
        self.blocks.last_mut().expect("a program has a block")
    }

    pub fn push(&mut self, op: Op) {
        self.current().ops.push(op);
    }

    /// Adds `op` at the end of a block, before its terminator.
    pub fn append(&mut self, block: usize, op: Op) {
        let ops = &mut self.blocks[block].ops;
        let leaves = ops.last().is_some_and(|last| self.tables.effect(last) == Effect::Control);
        ops.insert(ops.len() - usize::from(leaves), op);
    }

    fn start_block(&mut self, within: Option<usize>) {
        self.blocks.push(BasicBlock { within, ..BasicBlock::default() });
    }

    pub fn continue_in_new_block(&mut self) {
        let within = self.current().within;
        self.start_block(within);
    }

    pub fn new_label(&mut self) -> BlockLabel {
        self.labels.push(0)
    }

    pub fn place(&mut self, label: BlockLabel) {
        self.continue_in_new_block();
        self.name_current(label);
    }

    pub fn name_current(&mut self, label: BlockLabel) {
        self.labels[label] = self.blocks.len() - 1;
        self.current().label = Some(label);
    }

    pub fn push_jump(&mut self, label: BlockLabel, guard: Option<Guard>, origin: Origin) {
        self.push(Op { guard, ..Op::new(self.tables.jump, &[], &[], origin) });
        self.current().jump = Some(label);
    }

    pub fn jump(&mut self, label: BlockLabel, guard: Option<Guard>, origin: Origin) {
        self.push_jump(label, guard, origin);
        self.continue_in_new_block();
    }

    pub fn enter(&mut self, count: Option<Operand>, facts: LoopFacts) {
        if let Some(count) = count {
            self.push(Op::new(self.tables.repeat, &[], &[count], facts.origin));
        }
        let (first, parent) = (self.blocks.len(), self.current().within);
        self.loops.push(CfgLoop { first, last: first, parent, facts });
        self.start_block(Some(self.loops.len() - 1));
    }

    pub fn leave(&mut self) {
        let index = self.current().within.expect("a loop is open");
        self.loops[index].last = self.blocks.len() - 1;
        self.start_block(self.loops[index].parent);
    }
}
