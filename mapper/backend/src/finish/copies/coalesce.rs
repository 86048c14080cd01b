//! Removes `variable = temporary` by computing the temporary in the variable's register.

use cranelift_entity::SecondaryMap;

use super::{Mentions, mentions};
use crate::finish::lives::Lives;
use crate::finish::program::Program;
use crate::mir::Reg;

/// What the walk has passed so far of one register, and of those merged into it.
#[derive(Clone, Copy, Default)]
struct Passed {
    merged_into: Option<Reg>,
    /// The register that its first write copies.
    copied_from: Option<Reg>,
    first_block: usize,
    write: u32,
    mention: u32,
    mention_block: usize,
}

struct Coalescer {
    mentions: SecondaryMap<Reg, Mentions>,
    passed: SecondaryMap<Reg, Passed>,
    conditions: Vec<Condition>,
}

/// Equal for two blocks if each runs exactly when the other does: their loop, and the number and the sum of the
/// origins of the jumps that pass over them.
type Condition = (Option<usize>, usize, usize);

pub fn coalesce(program: &mut Program) {
    let next_writes = next_writes(program);
    let lives = Lives::new(program);
    let mut coalescer = Coalescer {
        mentions: mentions(program),
        passed: SecondaryMap::new(),
        conditions: conditions(program),
    };
    let mut position = 0;
    for (index, block) in program.blocks.iter().enumerate() {
        for op in &block.ops {
            position += 1;
            let copy = program.plain_copy(op).filter(|_| !block.is_scheduled());
            if let Some((variable, source)) = copy {
                let temporary = coalescer.resolve(source);
                if coalescer.mentions[variable].first_write == position {
                    coalescer.passed[variable].copied_from = Some(temporary);
                }
                let ends_in_time = !lives.of[temporary].leaves(index)
                    && coalescer.mentions[temporary].last_write < position
                    && coalescer.mentions[temporary].last <= next_writes[position as usize];
                if ends_in_time && temporary != variable && coalescer.is_free(variable, temporary, index) {
                    coalescer.merge(temporary, variable, position);
                }
            }
            for reg in op.regs() {
                let reg = coalescer.resolve(reg);
                (coalescer.passed[reg].mention, coalescer.passed[reg].mention_block) = (position, index);
            }
            for &dest in &op.dests {
                coalescer.passed[dest].write = position;
                if coalescer.mentions[dest].first_write == position {
                    coalescer.passed[dest].first_block = index;
                }
            }
        }
    }
    program.groups.iter_mut().flatten().for_each(|member| *member = coalescer.resolve(*member));
    for index in 0..program.blocks.len() {
        let mut ops = std::mem::take(&mut program.blocks[index].ops);
        ops.iter_mut().for_each(|op| op.rename(|reg| coalescer.resolve(reg)));
        if !program.blocks[index].is_scheduled() {
            ops.retain(|op| program.plain_copy(op).is_none_or(|(dest, source)| dest != source));
        }
        program.blocks[index].ops = ops;
    }
}

impl Coalescer {
    fn resolve(&mut self, reg: Reg) -> Reg {
        let mut root = reg;
        while let Some(next) = self.passed[root].merged_into {
            root = next;
        }
        let mut step = reg;
        while step != root {
            step = self.passed[step].merged_into.replace(root).unwrap_or(root);
        }
        root
    }

    /// Whether nothing needs the variable's old value once the temporary differs from it.
    fn is_free(&self, variable: Reg, temporary: Reg, block: usize) -> bool {
        let Mentions { first_write, second_write, .. } = self.mentions[temporary];
        let (old, new) = (self.passed[variable], self.passed[temporary]);
        let still_equal = new.copied_from == Some(variable)
            && old.mention_block == new.first_block
            && (second_write == 0 || old.mention <= second_write);
        self.conditions[new.first_block] == self.conditions[block]
            && old.write < first_write
            && (old.mention <= first_write || still_equal)
    }

    fn merge(&mut self, temporary: Reg, variable: Reg, position: u32) {
        let (from, into) = (self.mentions[temporary], self.mentions[variable]);
        self.mentions[variable].last = into.last.max(from.last);
        if into.first_write == position {
            self.mentions[variable].first_write = from.first_write;
            self.mentions[variable].second_write =
                if from.second_write == 0 { into.second_write } else { from.second_write };
            self.passed[variable] = self.passed[temporary];
        } else if into.second_write == position {
            self.mentions[variable].second_write = from.first_write;
        }
        self.passed[temporary].merged_into = Some(variable);
    }
}

/// For each operation's position, where its first destination is written next.
fn next_writes(program: &Program) -> Vec<u32> {
    let count: usize = program.blocks.iter().map(|block| block.ops.len()).sum();
    let mut next: SecondaryMap<Reg, u32> = SecondaryMap::with_default(u32::MAX);
    let mut result = vec![u32::MAX; count + 1];
    for (position, op) in (1..=count).rev().zip(program.blocks.iter().flat_map(|block| &block.ops).rev()) {
        for &dest in op.dests.iter().rev() {
            result[position] = std::mem::replace(&mut next[dest], position as u32);
        }
    }
    result
}

fn conditions(program: &Program) -> Vec<Condition> {
    let mut landing = vec![(0, 0); program.blocks.len()];
    let (mut count, mut sum) = (0, 0);
    let condition = |(index, block): (usize, &crate::finish::program::Block)| {
        (count, sum) = (count - landing[index].0, sum - landing[index].1);
        let condition = (block.within, count, sum);
        if let Some(label) = block.jump {
            // Not to jump back is to jump out of the loop.
            let target = program.labels[label];
            let target =
                if target > index { target } else { program.loops[block.within.unwrap_or(0)].last + 1 };
            landing[target] = (landing[target].0 + 1, landing[target].1 + index);
            (count, sum) = (count + 1, sum + index);
        }
        condition
    };
    program.blocks.iter().enumerate().map(condition).collect()
}
