//! Unrolls short counted loops, so that their indices become constants: run-time shifts turn into taps, and
//! the pixel operations of all iterations fuse.
//!
//! ```text
//! for i in 0..3 { s += a@(i, 0) }  →  s += a@(0, 0); s += a@(1, 0); s += a@(2, 0)
//! ```

use rustc_hash::FxHashMap;

use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::{Graph, Term};
use crate::{Block, Costs, Elem, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Range, Value};

const MOST_TRIPS: u64 = 64;
/// Sizes are in pixel operations, about one instruction each. One loop may take this part of the machine's room.
const LOOPS_IN_ROOM: u64 = 4;
/// A loop on scalars alone gains only its constant index.
const MOST_SCALAR_SIZE: u64 = 96;
/// The size of an operation that needs pixel loops of its own.
const WHOLE_IMAGE_SIZE: u64 = 150;
/// How many steps may lie between constants and a bound or a position that is made from them.
const INDEX_DEPTH: u32 = 6;

struct LoopUnroller {
    graph: Graph,
    costs: Costs,
    /// The start and the end of each loop's index.
    bounds: FxHashMap<Value, [Value; 2]>,
    /// For each scalar that follows from constants and loops' indices alone, the outermost of those indices.
    folding: FxHashMap<Value, Option<Value>>,
    growth_left: u64,
    /// Whether the size of the loop at hand was counted with a loop around it.
    is_paid_for: bool,
}

pub(crate) fn expand_loops(module: &mut Module, passes: &Passes) -> bool {
    if !module.body.any(&|inst| matches!(inst, InstKind::Loop(_))) {
        return false;
    }
    let graph = Graph::of(module);
    let is_short = |inst: &InstKind| match *inst {
        InstKind::Loop(Loop { kind: LoopKind::Counted { start, end, .. }, .. }) => {
            trips(&graph, start, end).is_some_and(|(_, trips)| trips <= MOST_TRIPS)
        }
        _ => false,
    };
    let (mut bounds, mut folding) = (FxHashMap::default(), FxHashMap::default());
    module.body.walk(&mut |inst| match inst.kind {
        InstKind::Loop(Loop { kind: LoopKind::Counted { index, start, end }, .. }) => {
            bounds.insert(index, [start, end]);
            folding.insert(index, Some(index));
        }
        InstKind::Eval { dest, op: ref op @ (Op::Const(_) | Op::Elem(..)) } => {
            let indices: Option<Vec<_>> = op.operands().iter().map(|it| folding.get(it).copied()).collect();
            folding.extend(indices.map(|indices| (dest, indices.into_iter().flatten().min())));
        }
        _ => {}
    });
    let costs = module.costs;
    module.body.any(&is_short)
        && rebuild(
            module,
            passes,
            &mut LoopUnroller { graph, costs, bounds, folding, growth_left: costs.room, is_paid_for: false },
        )
}

/// The first index and the number of iterations, if the bounds are constants.
fn trips(graph: &Graph, start: Value, end: Value) -> Option<(i64, u64)> {
    let (start, end) = (graph.integer(start)?, graph.integer(end)?);
    Some((start, if end > start { end.abs_diff(start) } else { 0 }))
}

impl LoopUnroller {
    fn most_size(&self) -> u64 {
        self.costs.room / LOOPS_IN_ROOM
    }

    /// Whether a loop of plain pixel operations is faster as it is. Its state then goes through memory beside the
    /// arithmetic, and where lanes are words, a narrow store takes the place of a mask.
    fn gains_by_storing(&self, looped: &Loop, trips: u64) -> bool {
        let (mut arithmetic, mut keeping, mut saved) = (0.0, 0.0, 0.0);
        for inst in &looped.body.insts {
            match inst.kind {
                InstKind::Eval { op: Op::Const(_), .. } => {}
                InstKind::Eval { dest, op: Op::Elem(..) } if self.graph.ty(dest).is_image() => {
                    arithmetic += self.costs.operation;
                }
                _ => return false,
            }
        }
        for (carried, &next) in looped.carried.iter().zip(&looped.body.yields) {
            keeping += self.costs.of_keeping(self.graph.kind(next), carried.range);
            if let Term::Binary(Elem::And, _, mask) = self.graph.term(next)
                && let Some(mask @ (0xFF | 0xFFFF)) = self.graph.integer(mask)
                && Range::exactly(mask).storage().bytes() < self.costs.narrowest_bytes
            {
                saved += self.costs.operation;
            }
        }
        keeping > 0.0 && keeping <= arithmetic - saved && trips as f64 * saved > 2.0 * keeping
    }

    /// The size of a body with all its loops unrolled, if they can be. `first` is the loop's first own value.
    fn size(&self, body: &Block, first: Value) -> Option<u64> {
        body.insts.iter().try_fold(0, |so_far, inst| {
            let size = match &inst.kind {
                InstKind::Eval { dest, op } => self.size_of_op(*dest, op, first),
                InstKind::Loop(Loop { kind: LoopKind::Counted { start, end, .. }, body, .. }) => {
                    let [start, end] = [*start, *end].map(|bound| self.constants(bound, first, INDEX_DEPTH));
                    let trips = end?.max.saturating_sub(start?.min).max(0) as u64;
                    (trips <= MOST_TRIPS).then_some(trips)? * self.size(body, first)?.max(1)
                }
                InstKind::Loop(_) | InstKind::Break { .. } => return None,
                other => other.blocks().map(|block| self.size(block, first)).sum::<Option<u64>>()?,
            };
            Some(so_far + size).filter(|&size| size <= self.most_size())
        })
    }

    /// The constants that an integer becomes when the loops are unrolled, if it does.
    fn constants(&self, value: Value, first: Value, depth: u32) -> Option<Range> {
        let of = |operand: Value| self.constants(operand, first, depth.checked_sub(1)?);
        match self.graph.op(value) {
            _ if self.graph.kind(value) != Kind::Int => None,
            Some(Op::Elem(elem, operands)) => {
                Some(elem.range(&operands.iter().copied().map(of).collect::<Option<Vec<_>>>()?))
            }
            Some(_) => self.graph.integer(value).map(Range::exactly),
            None => {
                let [start, end] = self.bounds.get(&value).filter(|_| value >= first)?.map(of);
                Some(Range::new(start?.min, end?.max.saturating_sub(1).max(start?.min)))
            }
        }
    }

    fn size_of_op(&self, dest: Value, op: &Op, first: Value) -> u64 {
        let ty = self.graph.ty(dest);
        let each = match *op {
            _ if self.folding.get(&dest).is_some_and(|index| index.is_none_or(|index| index >= first)) => 0,
            Op::Const(_)
            | Op::Splat(_)
            | Op::Input { .. }
            | Op::Param { .. }
            | Op::Side(_)
            | Op::Coordinate(_) => 0,
            Op::Shift { source, .. }
                if source < first || matches!(self.graph.op(source), Some(Op::Input { .. })) =>
            {
                1
            }
            Op::Insert { index, item, .. } if self.constants(index, first, INDEX_DEPTH).is_some() => {
                return self.graph.ty(item).elements() as u64;
            }
            Op::Matmul { left, .. } => self.graph.ty(left).elements() as u64,
            Op::Sample { .. } => 1,
            _ if op.is_pointwise() => 1,
            _ => WHOLE_IMAGE_SIZE,
        };
        each * if ty.is_image() { ty.elements() as u64 } else { 1 }
    }

    fn can_afford(&mut self, looped: &Loop, index: Value, trips: u64) -> Option<()> {
        let first = looped.carried.first().map_or(index, |carried| carried.current);
        let on_images = looped.carried.iter().any(|carried| self.graph.ty(carried.current).is_image());
        let size = self.size(&looped.body, first).filter(|_| trips <= MOST_TRIPS)?.max(1) * trips;
        let is_short = size <= if on_images { self.most_size() } else { MOST_SCALAR_SIZE };
        self.growth_left = self
            .growth_left
            .checked_sub(size)
            .filter(|_| is_short && !self.gains_by_storing(looped, trips))?;
        Some(())
    }
}

impl Rewrite for LoopUnroller {
    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        let LoopKind::Counted { index, start, end } = looped.kind else { return None };
        let (start, trips) = trips(&rebuild.new.graph, rebuild.get(start), rebuild.get(end))?;
        let was_paid_for = self.is_paid_for;
        if trips > 1 && !was_paid_for {
            self.can_afford(looped, index, trips)?;
            self.is_paid_for = true;
        } else if trips == 1 && looped.body.breaks() {
            return None;
        }
        let mut state = rebuild.initial_state(looped);
        for trip in 0..trips {
            let index = rebuild.new.int(start + trip as i64);
            state = rebuild.iteration(self, looped, &state, Some(index));
        }
        self.is_paid_for = was_paid_for;
        Some(state)
    }
}
