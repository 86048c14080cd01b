//! Exactly when registers hold a value that is still needed, through branches and loops.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::finish::assign::widen;
use crate::finish::lives::{Life, Lives};
use crate::finish::program::Program;
use crate::mir::Reg;

/// A register that spans more blocks than this for each mention counts as live all along, which keeps the work linear.
const BLOCKS_PER_MENTION: usize = 24;

/// Word `w` reads at moment `2w` and writes at `2w + 1`. An operation that is not scheduled is a word.
#[derive(Clone, Default)]
pub struct Liveness {
    /// The first and the last moment of each stretch. They do not overlap.
    stretches: BTreeMap<u32, u32>,
    /// When it is written, and from which register if by a plain copy.
    writes: BTreeMap<u32, Option<Reg>>,
}

impl Liveness {
    pub fn size(&self) -> usize {
        self.stretches.len() + self.writes.len()
    }

    fn holds_at(&self, moment: u32) -> bool {
        self.stretches.range(..=moment).next_back().is_some_and(|(_, &last)| moment <= last)
    }

    fn cover(&mut self, mut first: u32, mut last: u32) {
        while let Some((&start, &end)) =
            self.stretches.range(..=last).next_back().filter(|(_, end)| **end >= first)
        {
            self.stretches.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.stretches.insert(first, last);
    }

    /// Whether one is written while the other is live, unless by a copy of a register that `is_either`.
    /// The work grows with the size of `smaller` alone.
    pub fn clashes_with(&self, smaller: &Self, is_either: impl Fn(Reg) -> bool) -> bool {
        let differs = |source: &Option<Reg>| !source.is_some_and(&is_either);
        let is_spoilt = |(&first, &last): (&u32, &u32)| {
            self.writes.range(first..=last).any(|(_, source)| differs(source))
        };
        smaller.writes.iter().any(|(&moment, source)| differs(source) && self.holds_at(moment))
            || smaller.stretches.iter().any(is_spoilt)
    }

    pub fn absorb(&mut self, smaller: Self) {
        smaller.stretches.into_iter().for_each(|(first, last)| self.cover(first, last));
        self.writes.extend(smaller.writes);
    }
}

#[derive(Clone, Copy)]
struct Mention {
    block: usize,
    moment: u32,
}

impl Mention {
    fn writes(self) -> bool {
        self.moment % 2 == 1
    }
}

/// The liveness of the `wanted` registers.
pub fn liveness(program: &Program, lives: &Lives, wanted: &EntitySet<Reg>) -> SecondaryMap<Reg, Liveness> {
    let mut all: SecondaryMap<Reg, Liveness> = SecondaryMap::new();
    let mut mentions: SecondaryMap<Reg, SmallVec<[Mention; 2]>> = SecondaryMap::new();
    let (mut starts, mut moment) = (vec![0], 0);
    for (index, block) in program.blocks.iter().enumerate() {
        for word in block.steps().map(|word| &block.ops[word]) {
            for op in word {
                let kept = op.dests.iter().copied().filter(|_| program.keeps_dests(op));
                for reg in op.reads().chain(kept).filter(|&reg| wanted.contains(reg)) {
                    mentions[reg].push(Mention { block: index, moment });
                }
            }
            for op in word {
                let source = program.plain_copy(op).map(|(_, source)| source).filter(|_| word.len() == 1);
                for &dest in op.dests.iter().filter(|&&dest| wanted.contains(dest)) {
                    mentions[dest].push(Mention { block: index, moment: moment + 1 });
                    all[dest].writes.insert(moment + 1, source);
                }
            }
            moment += 2;
        }
        starts.push(moment);
    }
    let mut flow =
        Flow { predecessors: predecessors(program), starts, live_out: vec![None; program.blocks.len()] };
    for (reg, mentions) in mentions.iter().filter(|(_, mentions)| !mentions.is_empty()) {
        let life = lives.of[reg];
        if life.last_block() - life.first_block() > BLOCKS_PER_MENTION * mentions.len() {
            let (first, last) =
                widen((mentions[0].moment, mentions[mentions.len() - 1].moment), life, &flow.starts);
            all[reg].cover(first, last);
        } else {
            flow.trace(reg, life, mentions, &mut all[reg]);
        }
    }
    all
}

struct Flow {
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// Each block's first moment.
    starts: Vec<u32>,
    /// The latest register that was found live at each block's end.
    live_out: Vec<Option<Reg>>,
}

impl Flow {
    fn trace(&mut self, reg: Reg, life: Life, mentions: &[Mention], liveness: &mut Liveness) {
        let by_block = || mentions.chunk_by(|a, b| a.block == b.block);
        let mut live_in: Vec<usize> =
            by_block().filter(|own| !own[0].writes()).map(|own| own[0].block).collect();
        while let Some(block) = live_in.pop() {
            for &before in &self.predecessors[block] {
                let is_new = life.leaves(before) && self.live_out[before].replace(reg) != Some(reg);
                if is_new && mentions.binary_search_by_key(&before, |mention| mention.block).is_err() {
                    live_in.push(before);
                    if self.starts[before] < self.starts[before + 1] {
                        liveness.cover(self.starts[before], self.starts[before + 1] - 1);
                    }
                }
            }
        }
        for own in by_block() {
            let block = own[0].block;
            let mut until = (self.live_out[block] == Some(reg)).then(|| self.starts[block + 1] - 1);
            for mention in own.iter().rev() {
                let last = until.take().unwrap_or(mention.moment);
                if mention.writes() { liveness.cover(mention.moment, last) } else { until = Some(last) }
            }
            until.into_iter().for_each(|last| liveness.cover(self.starts[block], last));
        }
    }
}

fn predecessors(program: &Program) -> Vec<SmallVec<[usize; 2]>> {
    let mut predecessors = vec![SmallVec::new(); program.blocks.len() + 1];
    for (index, block) in program.blocks.iter().enumerate() {
        block.jump.into_iter().for_each(|label| predecessors[program.labels[label]].push(index));
        if !block.always_jumps() {
            predecessors[index + 1].push(index);
        }
    }
    for each in program.loops.iter().filter(|each| each.facts.counted) {
        predecessors[each.first].push(each.last);
        if program.trips(each).is_none_or(|trips| trips == 0) {
            predecessors[each.last + 1].push(each.first - 1);
        }
    }
    predecessors
}
