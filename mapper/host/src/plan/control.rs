//! Plans branches and loops. The images that they pass on lie in buffers, which change hands without a copy.

use ir::{Block, Border, Definitions, InstKind, Loop, LoopKind, Op, Value};

use super::{Home, Planner, Slot, Step, loop_inputs};
use crate::Error;
use crate::rows::Layout;

/// An image of more operations than this is stored before a loop that reads it.
const MOST_REPEATED_WORK: u32 = 2;

impl<'a> Planner<'a, '_> {
    pub(super) fn branch(
        &mut self,
        condition: Value,
        arms: [&'a Block; 2],
        results: &[Value],
    ) -> Result<(), Error> {
        let slot = |&result: &Value| {
            if self.facts.is_image(result) {
                Slot::Image(self.place_for(result))
            } else {
                Slot::Scalar(result)
            }
        };
        let slots: Vec<Slot> = results.iter().map(slot).collect();
        let [then, otherwise] = arms.map(|arm| {
            self.inside(None, |this| {
                this.block(arm)?;
                this.hand_over(&slots, &arm.yields)
            })
        });
        self.steps.push(Step::If { condition, then: then?, otherwise: otherwise? });
        self.bind(results.iter().copied(), &slots);
        Ok(())
    }

    pub(super) fn repeat(&mut self, looped: &'a Loop) -> Result<(), Error> {
        if self.passes.enabled(ir::Pass::FuseLoops) && self.facts.is_pointwise(looped) {
            return self.repeat_on_registers(looped);
        }
        let Loop { kind, carried, body } = looped;
        self.prepare_invariants(looped)?;
        let currents: Vec<Slot> = carried.iter().map(|carried| self.slot_for(carried.current)).collect();
        self.hand_over(&currents, &carried.iter().map(|carried| carried.init).collect::<Vec<_>>())?;
        let body = self.inside(Some(currents.clone()), |this| {
            this.bind(carried.iter().map(|carried| carried.current), &currents);
            this.block(body)?;
            this.hand_over(&currents, &body.yields)
        })?;
        let counted = if let LoopKind::Counted { index, start, end } = *kind {
            Some([index, start, end])
        } else {
            None
        };
        self.steps.push(Step::Loop { counted, body });
        let results: Vec<Slot> = carried
            .iter()
            .zip(&currents)
            .map(|(carried, current)| match *current {
                Slot::Image(image) => Slot::Image(self.temporary(self.images[image].layout)),
                Slot::Scalar(_) => Slot::Scalar(carried.result),
            })
            .collect();
        self.steps.push(Step::Move(results.iter().copied().zip(currents).collect()));
        self.bind(carried.iter().map(|carried| carried.result), &results);
        Ok(())
    }

    pub(super) fn leave(&mut self, condition: Value, values: &[Value]) -> Result<(), Error> {
        let currents = self.open.iter().rev().flatten().next().expect("a break is in a loop").clone();
        let mut then = self.inside(None, |this| this.hand_over(&currents, values))?;
        then.push(Step::Break);
        self.steps.push(Step::If { condition, then, otherwise: Vec::new() });
        Ok(())
    }

    fn repeat_on_registers(&mut self, looped: &'a Loop) -> Result<(), Error> {
        let mut inner = Vec::new();
        looped.body.walk(&mut |inst| inner.push(inst));
        for inst in inner {
            self.demanded_by(&inst.kind).into_iter().for_each(|value| self.demands[value] -= 1);
            match &inst.kind {
                InstKind::Eval { dest, op } if op.operands().is_empty() => self.eval(*dest, op)?,
                InstKind::Eval { dest, .. } => _ = self.computed.insert(*dest),
                _ => {}
            }
        }
        let results: Vec<Value> = looped
            .carried
            .iter()
            .map(|carried| carried.result)
            .filter(|&result| self.facts.uses[result] > 0)
            .collect();
        self.note(
            self.facts.origin(results[0]),
            "the loop runs for a few vectors at a time, on registers".into(),
        );
        self.store(&results)
    }

    /// Stores what each iteration would otherwise compute or copy again.
    fn prepare_invariants(&mut self, looped: &Loop) -> Result<(), Error> {
        let mut inside = Vec::new();
        let mut gathered = Vec::new();
        looped.body.walk_ops(|dest, op| match *op {
            Op::At { source, .. } if self.facts.is_image(dest) => gathered.push(source),
            _ if op.operands().is_empty() => inside.push(dest),
            _ => {}
        });
        let mut inputs = loop_inputs(looped);
        inputs.retain(|value| self.facts.is_image(*value) && !inside.contains(value));
        for source in gathered.into_iter().filter(|source| inputs.contains(source)) {
            self.make_gatherable(source)?;
        }
        let is_read_again = |value: &Value| {
            looped.body.yields.contains(value) || looped.body.any(&|inst| inst.operands().contains(value))
        };
        let work = self.work(&self.cone(&inputs));
        inputs.retain(|value| {
            work.get(value).is_some_and(|&work| work > MOST_REPEATED_WORK) && is_read_again(value)
        });
        self.store(&inputs)
    }

    /// Plans steps that may not run, and forgets what they store.
    fn inside(
        &mut self,
        carried: Option<Vec<Slot>>,
        plan: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Vec<Step>, Error> {
        let (outer, (stored, histograms)) =
            (std::mem::take(&mut self.steps), (self.stored.enter(), self.histograms.enter()));
        self.open.push(carried);
        plan(self)?;
        self.open.pop();
        self.stored.leave(stored);
        self.histograms.leave(histograms);
        Ok(std::mem::replace(&mut self.steps, outer))
    }

    fn slot_for(&mut self, value: Value) -> Slot {
        match self.facts.is_image(value) {
            true => Slot::Image(self.temporary(Layout::planar(self.facts.storage(value, Border::Nearest)))),
            false => Slot::Scalar(value),
        }
    }

    fn bind(&mut self, values: impl Iterator<Item = Value>, slots: &[Slot]) {
        for (value, slot) in values.zip(slots) {
            if let Slot::Image(image) = *slot {
                self.stored.insert(value, image);
            }
        }
    }

    fn hand_over(&mut self, slots: &[Slot], values: &[Value]) -> Result<(), Error> {
        let (mut moves, mut outputs, mut buffers, mut wanted) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&slot, &value) in slots.iter().zip(values) {
            match slot {
                Slot::Scalar(_) => moves.push((slot, Slot::Scalar(value))),
                Slot::Image(image) if self.images[image].home != Home::Temporary => {
                    outputs.push((value, image))
                }
                Slot::Image(image) => {
                    buffers.push(slot);
                    wanted.push((value, self.images[image].layout));
                }
            }
        }
        self.write(outputs)?;
        moves.extend(buffers.into_iter().zip(self.in_temporaries(&wanted)?.into_iter().map(Slot::Image)));
        self.steps.push(Step::Move(moves));
        Ok(())
    }
}
