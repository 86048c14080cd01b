//! What overlapping a loop would give, for the cost model. The loop is left as it is.

use super::body::Body;
use super::bounds::Dependences;
use super::modulo;
use crate::finish::lives::Lives;
use crate::finish::program::Program;
use crate::finish::schedule::Direction;
use crate::mir::{Op, Reg};

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// From the start of one iteration to that of the next.
    pub interval: u32,
    /// How many iterations are under way at once.
    pub stages: u32,
    /// How many the kernel holds.
    pub unroll: u32,
}

impl Pace {
    /// With registers to spare: as many iterations as one lasts, and in the kernel as many as its slowest result takes.
    pub(super) fn unhindered(dependences: &Dependences, interval: u32) -> Self {
        let (graph, interval) = (&dependences.graph, interval.max(1));
        let length = graph.longest_paths(Direction::Backward).into_iter().max().unwrap_or(1);
        let results = (0..graph.len()).flat_map(|node| graph.after(node, Direction::Forward));
        let slowest = results.map(|&(_, latency)| latency).fold(1, u32::max);
        Self { interval, stages: length.div_ceil(interval), unroll: slowest.div_ceil(interval) }
    }
}

pub struct Outlook<'t> {
    ops: Vec<Op>,
    body: Body,
    dependences: Dependences<'t>,
    least: u32,
    unrolls: bool,
}

impl<'t> Outlook<'t> {
    /// For a counted loop of one block.
    pub fn new(program: &mut Program<'t>, lives: &Lives, index: usize, unrolls: bool) -> Self {
        let (block, independent) = (program.loops[index].first, program.loops[index].facts.independent);
        let ops = program.blocks[block].ops.clone();
        let is_read_later = |reg: Reg| lives.of[reg].last_block() > block;
        let body = Body::new(program, &ops, &is_read_later, false, unrolls);
        let dependences = Dependences::new(program, &body, independent);
        let least = dependences.bound(&body, unrolls).cycles.max(1);
        Self { ops, body, dependences, least, unrolls }
    }

    /// What its resources and recurrences allow.
    pub fn unhindered(&self, has_constant_count: bool) -> Pace {
        let pace = Pace::unhindered(&self.dependences, self.least);
        if has_constant_count { pace } else { Pace { unroll: pace.unroll.next_power_of_two(), ..pace } }
    }

    /// What its registers allow as well, if they allow any overlap.
    pub fn trial(&self, program: &mut Program, has_constant_count: bool) -> Option<Pace> {
        let goal =
            modulo::Goal { least: self.least, unrolls: self.unrolls, power_of_two: !has_constant_count };
        let kernel = modulo::schedule(program, &self.ops, &self.body, &self.dependences, goal)?;
        Some(Pace { interval: kernel.interval, stages: kernel.stages, unroll: kernel.unroll })
    }
}
