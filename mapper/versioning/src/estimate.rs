//! A rough count of a legal module's cycles at the defaults. It only has to tell which assumptions matter.

use ir::Graph;
use ir::{Block, Costs, Defaults, Elem, InstKind, LoopKind, Module, Op, Passes, Ranges, Value};

/// The operations on each pixel of a scan, a histogram, a gather or a flood, which no assumption changes much.
const WHOLE_IMAGE_OPERATIONS: f64 = 8.0;

struct Estimate<'a> {
    module: &'a Module,
    graph: Graph,
    ranges: Ranges,
    defaults: Defaults,
    costs: Costs,
}

pub(super) fn cycles(module: &Module, passes: &Passes) -> f64 {
    let (graph, ranges) = (Graph::of(module), Ranges::of(module, passes));
    Estimate { module, graph, ranges, defaults: module.defaults(), costs: module.costs }.block(&module.body)
}

impl Estimate<'_> {
    fn block(&self, block: &Block) -> f64 {
        block.insts.iter().map(|inst| self.inst(&inst.kind)).sum()
    }

    fn inst(&self, inst: &InstKind) -> f64 {
        match inst {
            InstKind::Eval { dest, op } => self.op(*dest, op),
            InstKind::If { condition, then, otherwise, results } => {
                let arm = match self.integer(*condition) {
                    Some(truth) => self.block(if truth != 0 { then } else { otherwise }),
                    None => self.block(then).max(self.block(otherwise)),
                };
                arm + self.kept(results.iter().copied())
            }
            InstKind::Loop(looped) => {
                let count = match looped.kind {
                    LoopKind::Counted { start, end, .. } => self.integer(start).zip(self.integer(end)),
                    LoopKind::Recurrence { .. } => Some((0, 1)),
                    _ => None,
                };
                let count = count.map_or(Costs::ASSUMED_ITERATIONS, |(start, end)| end as f64 - start as f64);
                let state = looped.carried.iter().map(|carried| carried.current);
                count.max(0.0) * (self.block(&looped.body) + self.kept(state))
            }
            InstKind::Break { .. } | InstKind::Where { .. } => 0.0,
        }
    }

    fn integer(&self, value: Value) -> Option<i64> {
        self.defaults[value]?.integer()
    }

    /// The images that pass through a branch or a loop go through memory.
    fn kept(&self, values: impl Iterator<Item = Value>) -> f64 {
        let images = values.filter(|&value| self.graph.ty(value).is_image());
        let each = |image| self.costs.of_keeping(self.graph.kind(image), self.ranges[image]);
        images.map(|image| self.module.pixels_per_lane(self.graph.size(image)) * each(image)).sum()
    }

    fn op(&self, dest: Value, op: &Op) -> f64 {
        let operands = op.operands();
        let of = |elem: Elem| self.costs.of_elem(elem, &self.graph, &self.ranges, dest, &operands);
        let each = match op {
            Op::Elem(elem, _) => of(*elem),
            Op::Template { taps, .. } => of(Elem::Add) * taps.len() as f64,
            Op::Reduce { .. } => of(Elem::Add),
            Op::Shift { .. } => self.costs.operation,
            Op::Index { .. } | Op::Insert { .. } | Op::Sample { .. } => self.costs.look_up,
            Op::Scan { .. }
            | Op::Scatter { .. }
            | Op::Histogram { .. }
            | Op::At { .. }
            | Op::Grow { .. }
            | Op::Label { .. } => self.costs.operation * WHOLE_IMAGE_OPERATIONS,
            _ => 0.0,
        };
        // A gather works on the pixels of its result, and a scatter on those of its operands.
        let size = operands.iter().rev().chain([&dest]).find_map(|&value| self.graph.ty(value).size());
        each * size.map_or(self.graph.ty(dest).elements() as f64, |size| self.module.pixels_per_lane(size))
    }
}
