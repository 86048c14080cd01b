//! Precise liveness for coalescing, by a backward search from each use. Unlike a `LiveRange`, it has holes.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::cfg::{Cfg, LiveRange, LiveRanges, widen};
use crate::mir::Reg;

/// A register that spans more blocks than this for each mention counts as live all along, which keeps the work linear.
const BLOCKS_PER_MENTION: usize = 24;

/// Word `w` reads at moment `2w` and writes at `2w + 1`. An operation that is not scheduled is a word.
#[derive(Clone, Default)]
pub struct Liveness {
    /// The first and the last moment of each live interval. They do not overlap.
    intervals: BTreeMap<u32, u32>,
    /// When it is written, and from which register if by a plain copy.
    writes: BTreeMap<u32, Option<Reg>>,
}

impl Liveness {
    pub fn size(&self) -> usize {
        self.intervals.len() + self.writes.len()
    }

    fn holds_at(&self, moment: u32) -> bool {
        self.intervals.range(..=moment).next_back().is_some_and(|(_, &last)| moment <= last)
    }

    fn cover(&mut self, mut first: u32, mut last: u32) {
        while let Some((&start, &end)) =
            self.intervals.range(..=last).next_back().filter(|(_, end)| **end >= first)
        {
            self.intervals.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.intervals.insert(first, last);
    }

    /// Whether one is written while the other is live, unless by a copy of a register that `is_either`.
    /// The work grows with the size of `smaller` alone.
    pub fn interferes_with(&self, smaller: &Self, is_either: impl Fn(Reg) -> bool) -> bool {
        let differs = |source: &Option<Reg>| !source.is_some_and(&is_either);
        let is_spoilt = |(&first, &last): (&u32, &u32)| {
            self.writes.range(first..=last).any(|(_, source)| differs(source))
        };
        smaller.writes.iter().any(|(&moment, source)| differs(source) && self.holds_at(moment))
            || smaller.intervals.iter().any(is_spoilt)
    }

    pub fn absorb(&mut self, smaller: Self) {
        smaller.intervals.into_iter().for_each(|(first, last)| self.cover(first, last));
        self.writes.extend(smaller.writes);
    }
}

#[derive(Clone, Copy)]
struct UseOrDef {
    block: usize,
    moment: u32,
}

impl UseOrDef {
    fn writes(self) -> bool {
        self.moment % 2 == 1
    }
}

/// The liveness of the `wanted` registers.
pub fn liveness(cfg: &Cfg, ranges: &LiveRanges, wanted: &EntitySet<Reg>) -> SecondaryMap<Reg, Liveness> {
    let mut all: SecondaryMap<Reg, Liveness> = SecondaryMap::new();
    let mut mentions: SecondaryMap<Reg, SmallVec<[UseOrDef; 2]>> = SecondaryMap::new();
    let (mut starts, mut moment) = (vec![0], 0);
    for (index, block) in cfg.blocks.iter().enumerate() {
        for word in block.steps().map(|word| &block.ops[word]) {
            for op in word {
                let kept = op.dests.iter().copied().filter(|_| cfg.keeps_dests(op));
                for reg in op.reads().chain(kept).filter(|&reg| wanted.contains(reg)) {
                    mentions[reg].push(UseOrDef { block: index, moment });
                }
            }
            for op in word {
                let source = cfg.plain_copy(op).map(|(_, source)| source).filter(|_| word.len() == 1);
                for &dest in op.dests.iter().filter(|&&dest| wanted.contains(dest)) {
                    mentions[dest].push(UseOrDef { block: index, moment: moment + 1 });
                    all[dest].writes.insert(moment + 1, source);
                }
            }
            moment += 2;
        }
        starts.push(moment);
    }
    let mut flow =
        Dataflow { predecessors: predecessors(cfg), starts, live_out: vec![None; cfg.blocks.len()] };
    for (reg, mentions) in mentions.iter().filter(|(_, mentions)| !mentions.is_empty()) {
        let range = ranges.of[reg];
        if range.last_block() - range.first_block() > BLOCKS_PER_MENTION * mentions.len() {
            let (first, last) =
                widen((mentions[0].moment, mentions[mentions.len() - 1].moment), range, &flow.starts);
            all[reg].cover(first, last);
        } else {
            flow.trace(reg, range, mentions, &mut all[reg]);
        }
    }
    all
}

struct Dataflow {
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// Each block's first moment.
    starts: Vec<u32>,
    /// The latest register that was found live at each block's end.
    live_out: Vec<Option<Reg>>,
}

impl Dataflow {
    fn trace(&mut self, reg: Reg, range: LiveRange, mentions: &[UseOrDef], liveness: &mut Liveness) {
        let by_block = || mentions.chunk_by(|a, b| a.block == b.block);
        let mut live_in: Vec<usize> =
            by_block().filter(|own| !own[0].writes()).map(|own| own[0].block).collect();
        while let Some(block) = live_in.pop() {
            for &before in &self.predecessors[block] {
                let is_new = range.leaves(before) && self.live_out[before].replace(reg) != Some(reg);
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

fn predecessors(cfg: &Cfg) -> Vec<SmallVec<[usize; 2]>> {
    let mut predecessors = vec![SmallVec::new(); cfg.blocks.len() + 1];
    for (index, block) in cfg.blocks.iter().enumerate() {
        block.jump.into_iter().for_each(|label| predecessors[cfg.labels[label]].push(index));
        if !block.always_jumps() {
            predecessors[index + 1].push(index);
        }
    }
    for each in cfg.loops.iter().filter(|each| each.facts.counted) {
        predecessors[each.first].push(each.last);
        if cfg.trips(each).is_none_or(|trips| trips == 0) {
            predecessors[each.last + 1].push(each.first - 1);
        }
    }
    predecessors
}
