//! Moves a loop in which no pixel depends on another inside the loops over the pixels (loop interchange), so that its
//! state stays in registers and each vector leaves it when its own pixels are done.
//!
//! ```text
//! while any(m) { for each pixel { … } }  →  for each vector { while any(m) { … } }
//! ```
//!
//! A recurrence is such a loop too, but needs a nest of its own.

use std::sync::Arc;

use ir::{Block, Carried, Definitions, Elem, Inst, InstKind, Loop, LoopKind, Op, Origin, Pass, Value};

use super::Planner;
use super::idle_lanes::drop_needless_selections;
use crate::nest::{Expr, PixelLoop, Sink};
use crate::program::Layout;
use crate::target::Placement;

/// Bounds the search for the mask under which a result is read.
const MOST_FOLLOWED: u32 = 32;

impl Planner<'_> {
    pub(super) fn placement_on_registers(&self, looped: &Loop) -> Option<Placement> {
        let gives_images =
            self.results(looped).next().is_some() && self.results(looped).all(|it| self.facts.is_image(it));
        let is_wanted =
            self.passes.enabled(Pass::FuseLoops) && gives_images && looped.is_pointwise(self.facts);
        let placement = is_wanted.then(|| self.target.pixel_loop(self.facts, looped))??;
        let mut values = looped.inputs().into_iter().chain(looped.defined());
        values.all(|value| !self.bit_planes.contains(&value)).then_some(placement)
    }

    pub(super) fn repeat_on_registers(&mut self, looped: &Loop, mut placement: Placement) {
        let (origin, [_, end], gate) = (self.at.origin, self.facts.ends(self.at.now), self.gate_of(looped));
        let body = as_block(looped, origin, |whole| {
            self.close_over_inputs(whole, &mut placement);
            drop_needless_selections(whole, &|value| self.facts.use_count(value) > 0);
        });

        self.at.now = end;
        let (stage, results) =
            (Expr::Loop(Arc::new(PixelLoop::new(body, gate))), Vec::from_iter(self.results(looped)));
        // All are pending before any is stored, so that one run of the loop gives them all.
        results.iter().for_each(|&result| self.add_stage(result, stage.clone()));
        results.iter().for_each(|&result| self.finish(result));
        if placement == Placement::Stored {
            results.iter().for_each(|&result| _ = self.store(result));
            self.flush();
        }
    }

    pub(super) fn recur(&mut self, looped: &Loop) {
        let (origin, [_, end]) = (self.at.origin, self.facts.ends(self.at.now));
        let body = as_block(looped, origin, |whole| {
            self.close_over_inputs(whole, &mut Placement::Stored);
            whole.map_operands(&mut |value| match self.bit_planes.contains(&value) {
                true => self.in_layout(value, Layout::Planar),
                false => value,
            });
        });
        self.at.now = end;
        let (looped, results) = (Arc::new(PixelLoop::new(body, None)), Vec::from_iter(self.results(looped)));
        let is_image = |value: &Value| self.program.module.values[*value].ty.is_image();
        self.prepare_own_nest(&Vec::from_iter(looped.inputs.iter().copied().filter(is_image)));
        let channels = self.channels_for(&results).filter(|_| self.target.interleaves_results());
        let store = |(place, &value): (usize, &Value)| {
            self.add_last_stage(value, Expr::Loop(looped.clone()));
            let range = self.program.ranges[value];
            let output = channels.as_ref().map(|buffers| buffers[place]).or(self.output_for(value, range));
            (value, output.unwrap_or_else(|| self.temporary(value, range, Layout::Planar)))
        };
        let stores: Vec<_> = results.iter().enumerate().map(store).collect();
        if !stores.is_empty() {
            self.push_nest(stores.iter().map(|&(value, buffer)| Sink::Store { buffer, value }).collect());
        }
        stores.into_iter().for_each(|(value, buffer)| self.stored.insert(value, buffer));
        results.into_iter().for_each(|result| self.finish(result));
    }

    fn results(&self, looped: &Loop) -> impl Iterator<Item = Value> {
        looped.carried.iter().map(|carried| carried.result).filter(|&result| self.facts.use_count(result) > 0)
    }

    /// Takes out the operations that read nothing, and puts each table where the unit that indexes it can.
    fn close_over_inputs(&mut self, block: &mut Block, placement: &mut Placement) {
        block.insts.retain_mut(|Inst { kind, .. }| {
            match kind {
                InstKind::Eval { dest, op } if op.operands().is_empty() => {
                    self.eval(*dest, op);
                    return false;
                }
                InstKind::Eval { dest, op: Op::Index { array, .. } } if self.facts.is_image(*dest) => {
                    *array = self.in_layout(*array, Layout::Indexed);
                }
                // This one may be changed in place after the loop.
                InstKind::Eval { op: Op::Index { array, .. }, .. } => {
                    self.in_memory(*array);
                    *placement = Placement::Stored;
                }
                InstKind::Loop(looped) => {
                    looped
                        .carried
                        .iter_mut()
                        .for_each(|carried| carried.range = self.facts.ranges[carried.current]);
                }
                _ => {}
            }
            kind.blocks_mut().for_each(|inner| self.close_over_inputs(inner, placement));
            true
        });
    }

    /// A mask from before a loop that all pixels go through, outside which its images stay as they are or are not read.
    fn gate_of(&self, looped: &Loop) -> Option<Value> {
        let used = looped
            .carried
            .iter()
            .zip(&looped.body.yields)
            .filter(|(it, _)| self.facts.use_count(it.result) > 0);
        let gate = |(carried, &next): (&Carried, &Value)| match self.facts.op(next) {
            Some(Op::Elem(Elem::Select, operands))
                if operands[2] == carried.current
                    && self.is_known_mask(operands[0])
                    && !looped.body.breaks() =>
            {
                Some(operands[0])
            }
            _ => self.only_read_under(carried.result, &mut { MOST_FOLLOWED }),
        };
        common(used.map(gate)).filter(|_| !matches!(looped.kind, LoopKind::PerPixel { .. }))
    }

    /// The mask of the selections that `value` reaches through element-wise operations, if it reaches nothing else.
    fn only_read_under(&self, value: Value, steps_left: &mut u32) -> Option<Value> {
        *steps_left = steps_left.checked_sub(1)?;
        common(self.facts.users(value).map(|site| match site?.op {
            Op::Elem(Elem::Select, operands) if operands[2] != value && self.is_known_mask(operands[0]) => {
                Some(operands[0])
            }
            Op::Elem(..) => self.only_read_under(site?.dest, steps_left),
            _ => None,
        }))
    }

    fn is_known_mask(&self, value: Value) -> bool {
        self.facts.is_image(value) && self.defined.contains(value) && !self.bit_planes.contains(&value)
    }
}

/// A copy of a loop, changed as the one instruction of a block.
fn as_block(looped: &Loop, origin: Origin, change: impl FnOnce(&mut Block)) -> Loop {
    let mut whole =
        Block { insts: vec![Inst { kind: InstKind::Loop(looped.clone()), origin }], yields: Vec::new() };
    change(&mut whole);
    let Some(Inst { kind: InstKind::Loop(changed), .. }) = whole.insts.pop() else {
        unreachable!("it is kept")
    };
    changed
}

/// The value that all of them are.
fn common(mut values: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let first = values.next()??;
    values.all(|value| value == Some(first)).then_some(first)
}
