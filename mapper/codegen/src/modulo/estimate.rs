//! Estimates a loop's pipelined form for the predictor, without changing the loop.

use super::body::LoopBody;
use super::dependences::Dependences;
use super::search;
use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Op, Reg};
use crate::schedule::Traversal;

#[derive(Clone, Copy, Debug)]
pub struct PipelineShape {
    /// The initiation interval.
    pub interval: u32,
    /// How many iterations are under way at once.
    pub stages: u32,
    /// How many iterations the kernel holds.
    pub unroll: u32,
}

impl PipelineShape {
    /// With unlimited registers: the stages cover the critical path, and the unroll factor the longest latency.
    pub(super) fn ideal(dependences: &Dependences, interval: u32) -> Self {
        let (graph, interval) = (&dependences.graph, interval.max(1));
        let length = graph.longest_paths(Traversal::Backward).into_iter().max().unwrap_or(1);
        let results = (0..graph.len()).flat_map(|node| graph.after(node, Traversal::Forward));
        let slowest = results.map(|&(_, latency)| latency).fold(1, u32::max);
        Self { interval, stages: length.div_ceil(interval), unroll: slowest.div_ceil(interval) }
    }
}

pub struct LoopEstimator<'t> {
    ops: Vec<Op>,
    body: LoopBody,
    dependences: Dependences<'t>,
    least: u32,
    unrolls: bool,
}

impl<'t> LoopEstimator<'t> {
    /// For a counted loop of one block.
    pub fn new(cfg: &mut Cfg<'t>, ranges: &LiveRanges, index: usize, unrolls: bool) -> Self {
        let (block, independent) = (cfg.loops[index].first, cfg.loops[index].facts.independent);
        let ops = cfg.blocks[block].ops.clone();
        let is_read_later = |reg: Reg| ranges.of[reg].last_block() > block;
        let body = LoopBody::new(cfg, &ops, &is_read_later, false, unrolls);
        let dependences = Dependences::new(cfg, &body, independent);
        let least = dependences.bound(&body, unrolls).cycles.max(1);
        Self { ops, body, dependences, least, unrolls }
    }

    /// The shape that resources and recurrences allow.
    pub fn ideal(&self, has_constant_count: bool) -> PipelineShape {
        let shape = PipelineShape::ideal(&self.dependences, self.least);
        if has_constant_count {
            shape
        } else {
            PipelineShape { unroll: shape.unroll.next_power_of_two(), ..shape }
        }
    }

    /// The shape that a real modulo schedule reaches within the registers, if there is one.
    pub fn trial(&self, cfg: &mut Cfg, has_constant_count: bool) -> Option<PipelineShape> {
        let goal = search::IntervalGoal {
            least: self.least,
            unrolls: self.unrolls,
            power_of_two: !has_constant_count,
        };
        let kernel = search::schedule(cfg, &self.ops, &self.body, &self.dependences, goal)?;
        Some(PipelineShape { interval: kernel.interval, stages: kernel.stages, unroll: kernel.unroll })
    }
}
