//! Loops. A short one is unrolled, so that its counter is a constant. Any other becomes a `While`.
//!
//! What a `While` carries is found optimistically. The body is written as if nothing changed, and then written again
//! with whatever did change as a variable, until that settles. A loop stays scalar unless pixels can leave it apart.

use std::collections::BTreeMap;

use mlang::program::{Block, StatementKind, VariableId};
use mlang::{Checked, Spread};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Exit, Outcome, Path};
use super::{Lowering, Variables};
use crate::checked::{Loop, Shader, Statement};
use crate::graph::Tensor;
use crate::limits;
use crate::value::Value;

const MOST_TRIPS: usize = 32;
/// In the units of [`Graph::size`](crate::graph::Graph::size). Reading 5 × 5 neighbours fits.
const MOST_UNROLLED_SIZE: usize = 400;
/// A loop within a loop is worth no copies.
const SIZE_OF_LOOP: usize = 150;

/// What earlier tries have found. Without it, the tries of nested loops would multiply.
#[derive(Default)]
pub struct LoopMemory {
    too_long: FxHashSet<*const Loop>,
    /// Also by the number of variables, which tells calls at different depths apart.
    carried: FxHashMap<(*const Loop, usize), Carried>,
    open: usize,
}

#[derive(Clone, Default, PartialEq)]
struct Carried {
    /// For each slot that changes, its members that do.
    members: BTreeMap<usize, BTreeMap<usize, Spread>>,
    is_per_pixel: bool,
}

/// The variables of the typed program for some members of some slots.
type Carriers = BTreeMap<usize, BTreeMap<usize, VariableId>>;

/// A loop that is not unrolled.
struct Rolled<'a> {
    looped: &'a Loop,
    /// The variables on entry. The last two say whether a pixel still runs, and whether it has returned.
    entry: Variables,
    /// The pixels that enter.
    mask: Tensor,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn repeat(&mut self, looped: &'a Loop) -> Checked<Outcome> {
        if self.loops.open >= limits::LEVELS {
            return Err(limits::too_deep(looped.span, limits::LEVELS));
        }
        self.loops.open += 1;
        let trips = self.tentatively(|it| it.count_trips(looped), |_| false)?;
        let short =
            trips.filter(|&trips| trips <= MOST_TRIPS && !self.loops.too_long.contains(&(looped as _)));
        let unrolled = short
            .map(|trips| self.tentatively(|it| it.unroll(looped, trips), Option::is_some))
            .transpose()?;
        let outcome = unrolled.flatten().map_or_else(|| self.roll(looped, trips.is_some()), Ok)?;
        self.forget_locals(looped);
        self.loops.open -= 1;
        Ok(outcome)
    }

    /// Runs `attempt`, and undoes it unless its result `is_kept`.
    fn tentatively<T>(
        &mut self,
        attempt: impl FnOnce(&mut Self) -> Checked<T>,
        is_kept: fn(&T) -> bool,
    ) -> Checked<T> {
        let (before, size, outer) = (self.snapshot()?, self.graph.size, self.graph.open());
        let result = attempt(self)?;
        let block = self.graph.close(outer);
        match is_kept(&result) {
            true => self.graph.builder.append(block),
            false => (self.variables, self.graph.size) = (before, size),
        }
        Ok(result)
    }

    fn forget_locals(&mut self, looped: &Loop) {
        self.variables[self.frame.0..][looped.locals.clone()].fill(Value::Void);
    }

    /// What the test and the step alone suggest, if they are constant; at most one more than is unrolled.
    fn count_trips(&mut self, looped: &'a Loop) -> Checked<Option<usize>> {
        let Some((test, going)) = looped.body.first().and_then(Statement::as_guard) else { return Ok(None) };
        for trips in 0..=MOST_TRIPS {
            let test = self.tensor(test)?;
            match self.graph.known(test) {
                Some(truth) if truth != going => return Ok(Some(trips)),
                Some(_) if !looped.step.is_empty() => _ = self.block(&looped.step)?,
                _ => return Ok(None),
            }
        }
        Ok(Some(MOST_TRIPS + 1))
    }

    fn round(&mut self, looped: &'a Loop, body: &'a [Statement]) -> Checked<Outcome> {
        self.forget_locals(looped);
        let mut outcome = self.block(body)?;
        self.resume(&mut outcome, Exit::Continue);
        self.then(&mut outcome, |lowering| lowering.block(&looped.step))?;
        Ok(outcome)
    }

    fn unroll(&mut self, looped: &'a Loop, trips: usize) -> Checked<Option<Outcome>> {
        let (mut outcome, start) = (self.straight(), self.graph.size);
        for done in 1..=trips + 1 {
            self.then(&mut outcome, |lowering| lowering.round(looped, &looped.body))?;
            if self.has_ended(&outcome) {
                self.resume(&mut outcome, Exit::Break);
                return Ok(Some(outcome));
            }
            if trips > 1 && (self.graph.size - start) * trips > MOST_UNROLLED_SIZE * done {
                break;
            }
        }
        self.loops.too_long.insert(looped);
        Ok(None)
    }

    fn roll(&mut self, looped: &'a Loop, is_counted: bool) -> Checked<Outcome> {
        let ((base, result), length) = (self.frame, self.variables.len());
        if self.variables[base] == Value::Void {
            self.variables[base] = Value::zero(self.graph, result);
        }
        self.variables.extend([true, false].map(|truth| Value::Tensor(self.graph.truth(truth))));
        let kept = self.graph.not(self.variables[Shader::DISCARDED].tensor());
        let rolled = Rolled { looped, entry: self.snapshot()?, mask: self.graph.and(self.mask, kept) };
        let mut carried = self.loops.carried.remove(&(looped as _, length)).unwrap_or_default();
        // A scalar loop runs even if no pixel enters it, so it must be sure to end.
        carried.is_per_pixel |= !is_counted && self.graph.is_image(rolled.mask);
        while !self.tentatively(|it| it.write_loop(&rolled, &mut carried), |&is_settled| is_settled)? {}
        self.loops.carried.insert((looped, length), carried);
        self.graph.size += SIZE_OF_LOOP;

        let has_returned = self.variables[length + 1].tensor();
        self.variables.truncate(length);
        let mut outcome = Outcome { goes_on: self.graph.not(has_returned), exits: [None, None, None] };
        if self.graph.known(has_returned).is_none() {
            outcome.exits[Exit::Return as usize] =
                Some(Path { when: has_returned, variables: self.snapshot()? });
        }
        Ok(outcome)
    }

    /// Tells whether `carried` was enough. If not, it has grown.
    fn write_loop(&mut self, rolled: &Rolled<'a>, carried: &mut Carried) -> Checked<bool> {
        let (assumed, carriers) = (carried.clone(), self.declare_carriers(rolled, carried)?);
        let body = &rolled.looped.body[..];
        let (guards, rest) = body.split_at(body.iter().map_while(Statement::as_guard).count());
        let outer_mask = self.mask;
        if carried.is_per_pixel {
            self.mask = self.graph.truth(true);
        }

        let outer = self.graph.open();
        self.read_carriers(rolled, &carriers)?;
        let test = self.test(rolled, guards)?;
        carried.is_per_pixel |= self.graph.is_image(test);
        let test = if carried.is_per_pixel { self.graph.image(test) } else { test };
        let condition = self.graph.value(test);
        let head = self.graph.close(outer);

        let outer = self.graph.open();
        self.read_carriers(rolled, &carriers)?;
        let start = self.snapshot()?;
        let outcome = self.round(rolled.looped, rest)?;
        self.record_exits(outcome);
        self.note_changes(rolled, &start, carried)?;
        self.mask = outer_mask;
        if *carried != assumed {
            self.graph.close(outer);
            return Ok(false);
        }
        for (&slot, variables) in &carriers {
            let members = self.variables[slot].members();
            variables.iter().for_each(|(&member, &variable)| self.graph.store(variable, members[member]));
        }
        let body = self.graph.close(outer);

        let outer = self.graph.open();
        self.graph.builder.emit(StatementKind::While { head, condition, body });
        let then = self.graph.close(outer);
        if carried.is_per_pixel && self.graph.is_image(rolled.mask) {
            let condition = self.graph.value(rolled.mask);
            self.graph.builder.emit(StatementKind::Where { condition, then, otherwise: Block::new() });
        } else {
            self.graph.builder.append(then);
        }
        self.read_carriers(rolled, &carriers).map(|()| true)
    }

    fn declare_carriers(&mut self, rolled: &Rolled, carried: &Carried) -> Checked<Carriers> {
        let mut carriers = Carriers::new();
        for (&slot, changing) in &carried.members {
            for (member, first) in rolled.entry[slot].members().into_iter().enumerate() {
                let Some(&spread) = changing.get(&member) else { continue };
                let mut ty = self.graph.ty(first).clone();
                ty.spread = if carried.is_per_pixel { Spread::Image } else { ty.spread.max(spread) };
                carriers.entry(slot).or_default().insert(member, self.graph.declare("carried", &ty, first)?);
            }
        }
        Ok(carriers)
    }

    fn read_carriers(&mut self, rolled: &Rolled, carriers: &Carriers) -> Checked<()> {
        self.variables.clone_from(&rolled.entry);
        for (&slot, variables) in carriers {
            let mut members = 0..;
            self.variables[slot] = rolled.entry[slot].map(&mut |first| {
                members
                    .next()
                    .and_then(|member| variables.get(&member))
                    .map_or(first, |&variable| self.graph.read(variable))
            });
            self.graph.spend(members.start / 16)?;
        }
        Ok(())
    }

    /// Whether a pixel starts another round. The guards that open the body cost no flag here.
    fn test(&mut self, rolled: &Rolled, guards: &'a [Statement]) -> Checked<Tensor> {
        let mut test = self.variables[rolled.entry.len() - 2].tensor();
        if !self.graph.is_image(rolled.mask) {
            test = self.graph.and(test, rolled.mask);
        }
        if self.variables[Shader::DISCARDED] != rolled.entry[Shader::DISCARDED] {
            let kept = self.graph.not(self.variables[Shader::DISCARDED].tensor());
            test = self.graph.and(test, kept);
        }
        for (guard, going) in guards.iter().filter_map(Statement::as_guard) {
            let guard = self.tensor(guard)?;
            let guard = if going { guard } else { self.graph.not(guard) };
            test = self.graph.and(test, guard);
        }
        Ok(test)
    }

    /// Brings the pixels that have left back to the end of the round, with flags that say so.
    fn record_exits(&mut self, mut outcome: Outcome) {
        for (exit, has_returned) in [(Exit::Break, false), (Exit::Return, true)] {
            if let Some(Path { variables, .. }) = &mut outcome.exits[exit as usize]
                && let [.., runs, returned] = &mut variables[..]
            {
                *runs = Value::Tensor(self.graph.truth(false));
                if has_returned {
                    *returned = Value::Tensor(self.graph.truth(true));
                }
            }
            self.resume(&mut outcome, exit);
        }
    }

    fn note_changes(&mut self, rolled: &Rolled, start: &Variables, carried: &mut Carried) -> Checked<()> {
        self.forget_locals(rolled.looped);
        for (slot, (before, after)) in start.iter().zip(&self.variables).enumerate() {
            let (before, after) =
                if before.is_same(after) { continue } else { (before.members(), after.members()) };
            self.graph.spend(before.len() / 16)?;
            for (member, (before, after)) in before.into_iter().zip(after).enumerate() {
                if before != after {
                    let spread =
                        carried.members.entry(slot).or_default().entry(member).or_insert(Spread::Scalar);
                    if !carried.is_per_pixel {
                        *spread = self.graph.ty(after).spread.max(*spread);
                    }
                }
            }
        }
        Ok(())
    }
}
