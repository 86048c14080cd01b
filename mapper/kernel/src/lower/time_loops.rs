//! Finds the counted loops whose steps read only the neighbours of each pixel, and runs them in time tiles.

use ir::{Costs, Definitions, InstKind, Kind, Loop, LoopKind, Op, Pass, Value};

use super::Lowering;
use super::control::Slot;
use crate::lir::Unit;
use crate::lir::{Builder, Val};
use crate::nest::{Nests, Node, Plane, Refusal, Step, TimeLoop, Variable};

/// The body of a loop, which is lowered once for the plan and once for each copy of the step.
pub(super) struct Body<'l, 'm, 'a> {
    pub lowering: &'l mut Lowering<'m, 'a>,
    pub looped: &'m Loop,
    pub index: Value,
    pub start: Val,
    pub slots: &'l [Slot],
}

impl AsMut<Builder> for Body<'_, '_, '_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.lowering.nests.lir
    }
}

impl<'a> Step<'a> for Body<'_, '_, 'a> {
    fn nests(&mut self) -> &mut Nests<'a> {
        self.lowering.nests
    }

    fn lower(&mut self, number: Val) -> Vec<Node> {
        self.walk(Some(number), &[])
    }
}

impl Body<'_, '_, '_> {
    /// Lowers steps that never run, to see what they read and cost.
    pub fn trial<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let (scope, remarks) = (self.nests().enter_scope(), self.nests().remarks());
        let seen = look(self);
        self.nests().leave_scope(scope);
        self.nests().forget(remarks);
        seen
    }

    /// Gives the images after a step, which has no number in a trial. It starts from `images`, or else from the slots.
    pub fn walk(&mut self, number: Option<Val>, images: &[Node]) -> Vec<Node> {
        let (this, Loop { carried, body, .. }) = (&mut *self.lowering, self.looped);
        let (now, origin) = (this.now, this.nests.lir.origin());
        this.nests.stays_on_chip = true;
        // A variable hides what is known of the index, so that every copy has the ranges that were planned for.
        let (range, lir) = (this.range(self.index), &mut this.nests.lir);
        let variable = lir.variable(Kind::Int, Unit::Scalar, range);
        if let Some(number) = number {
            let index = lir.add(self.start, number);
            let index = lir.assume(index, range);
            lir.set(variable, index);
        }
        let index = lir.get(variable);
        let index = this.nests.uniform(index);
        this.define(self.index, index);
        this.define_from(carried.iter().map(|carried| carried.current), self.slots);
        let holders = carried.iter().zip(self.slots).filter(|(_, slot)| matches!(slot, Slot::Cells(_)));
        holders.zip(images).for_each(|((carried, _), &image)| this.define(carried.current, image));
        this.block(body);
        this.nests.lir.set_origin(origin);
        let mut next = Vec::new();
        for (slot, &value) in self.slots.iter().zip(&body.yields) {
            match slot {
                Slot::Scalar(_) if number.is_none() => {}
                Slot::Scalar(variable) => {
                    let scalar = this.scalar(value);
                    this.nests.lir.set(*variable, scalar);
                }
                Slot::Cells(_) => next.push(this.node(value)),
            }
        }
        // What follows must find the program as it was before the loop.
        let mut forget = |value: Value| this.nodes[value] = None;
        body.walk_ops(|dest, _| forget(dest));
        carried.iter().map(|carried| carried.current).chain([self.index]).for_each(forget);
        (this.now, this.nests.stays_on_chip) = (now, false);
        this.nests.advance(now);
        next
    }
}

impl<'m> Lowering<'m, '_> {
    /// Runs a loop in time tiles and gives where its results are, or else notes why not.
    pub(super) fn repeat_in_time_tiles(&mut self, looped: &'m Loop) -> Option<Vec<Slot>> {
        let is_wanted = self.nests.costs.streaming.is_some() && self.wants_time_tiles(looped);
        let outcome = is_wanted.then(|| self.try_time_tiles(looped))?;
        outcome.inspect_err(|refusal| self.nests.note(refusal.to_string())).ok()
    }

    pub(super) fn wants_time_tiles(&self, looped: &Loop) -> bool {
        let reads_neighbours = |inst: &InstKind| {
            matches!(inst, InstKind::Eval { op: Op::Template { .. } | Op::Shift { .. }, .. })
        };
        self.nests.passes.enabled(Pass::TimeTile)
            && !self.nests.style.compact
            && looped.carried.iter().any(|carried| self.is_image(carried.current))
            && looped.body.any(&reads_neighbours)
    }

    /// The index and the bounds of a loop whose steps read only the neighbours of each pixel.
    pub(super) fn check_time_loop(&self, looped: &Loop) -> Result<(Value, [Value; 2]), &'static str> {
        let LoopKind::Counted { index, start, end } = looped.kind else {
            return Err("the number of steps is not known when the loop starts");
        };
        self.check_body(looped).map(|()| (index, [start, end]))
    }

    fn try_time_tiles(&mut self, looped: &'m Loop) -> Result<Vec<Slot>, Refusal> {
        let (index, [start, end]) = self.check_time_loop(looped).map_err(Refusal::Step)?;
        self.prepare_invariants(false);
        self.nests.flush();
        let (slots, time_loop) = self.time_loop(looped, [start, end]);
        let start = self.scalar(start);
        let (plan, note) = Body { lowering: self, looped, index, start, slots: &slots }.trial(|body| {
            let next = body.walk(None, &[]);
            body.nests().time_tiles(&time_loop, &next)
        })?;
        self.nests.note(note);

        // What is stored on the way is forgotten, so that each step reads the planes that were planned for.
        let (mut firsts, scope) = (Vec::new(), self.nests.enter_scope());
        for (slot, carried) in slots.iter().zip(&looped.carried) {
            match slot {
                Slot::Scalar(_) => self.assign(std::slice::from_ref(slot), &[carried.init]),
                Slot::Cells(variable) => firsts.push(self.first_plane(carried.init, variable)),
            }
        }
        self.nests.leave_scope(scope);
        plan.run(&time_loop, &firsts, &mut Body { lowering: self, looped, index, start, slots: &slots });
        self.now = self.uses.ends(self.now)[1] - 1;
        Ok(slots)
    }

    fn check_body(&self, looped: &Loop) -> Result<(), &'static str> {
        if !self.nests.passes.enabled(Pass::Fuse) {
            return Err("they need `fuse`");
        }
        if looped.carried.iter().any(|carried| self.is_table(carried.current)) {
            return Err("a step changes a table");
        }
        looped.body.insts.iter().try_for_each(|inst| match &inst.kind {
            InstKind::Eval { dest, .. } if self.is_table(*dest) => Err("a step makes a table"),
            InstKind::Eval { op, .. } => match op {
                Op::Elem(..) | Op::Splat(_) | Op::Index { .. } | Op::Template { .. } => Ok(()),
                Op::Shift { .. } if self.is_always_near(op) => Ok(()),
                _ if op.operands().is_empty() => Ok(()),
                _ => Err("a pixel can depend on any other of the step before"),
            },
            InstKind::Break { .. } => Err("the loop can end early"),
            _ => Err("a step has a branch or a loop"),
        })
    }

    fn time_loop(&mut self, looped: &Loop, [start, end]: [Value; 2]) -> (Vec<Slot>, TimeLoop) {
        let defaults = self.defaults.get_or_init(|| self.module.defaults());
        let likely = defaults[start].zip(defaults[end]);
        let likely = likely.and_then(|(start, end)| end.integer()?.checked_sub(start.integer()?));
        let (start, end, grid) = (self.scalar(start), self.scalar(end), self.mapping.pixels());
        let lir = &mut self.nests.lir;
        let end = lir.max(end, start);
        let count = lir.sub(end, start);
        let count = lir.assume(count, ir::Range::NATURAL);
        let likely_count = likely
            .unwrap_or(Costs::ASSUMED_ITERATIONS as i64)
            .clamp(lir.range(count).min, lir.range(count).max);
        let (homes, scalars) = Default::default();
        let mut time_loop = TimeLoop { grid, count, likely_count, homes, scalars, bytes_saved: 0.0 };
        let mut slots = Vec::new();
        for carried in &looped.carried {
            let range = self.range(carried.current).union(self.range(carried.result));
            let mut slot = self.slot(carried.result, range, None);
            match &mut slot {
                Slot::Scalar(variable) => time_loop.scalars.push(*variable),
                Slot::Cells(variable) => {
                    let mut home = variable.plane().expect("a streamed image is in memory");
                    let storage = self.nests.planes[home].storage;
                    let copy = 2.0 * f64::from(storage.bytes());
                    if !self.is_dense(home) {
                        home = self.nests.plane(grid, storage);
                        *variable = Variable::in_plane(grid, home, range);
                        time_loop.bytes_saved -= copy;
                    }
                    if self.stored_like(carried.init, home).is_some() {
                        time_loop.bytes_saved += copy;
                    }
                    time_loop.homes.push(home);
                }
            }
            slots.push(slot);
        }
        (slots, time_loop)
    }

    fn is_dense(&self, plane: Plane) -> bool {
        self.nests.layout(plane).strides.x == self.nests.planes[plane].storage.bytes() as i32
    }

    /// The plane that holds an image with pixels like those of `home`.
    fn stored_like(&mut self, image: Value, home: Plane) -> Option<Plane> {
        let node = self.node(image);
        let plane = self.nests.plane_of(node)?;
        (self.is_dense(plane) && self.nests.planes[plane].storage == self.nests.planes[home].storage)
            .then_some(plane)
    }

    /// The first trip reads an image where it lies, if it can.
    fn first_plane(&mut self, image: Value, variable: &Variable) -> Plane {
        let home = variable.plane().expect("a streamed image is in memory");
        self.stored_like(image, home).unwrap_or_else(|| {
            let (plane, node) =
                (self.nests.plane(variable.grid, self.nests.planes[home].storage), self.node(image));
            self.nests.copy(variable.grid, node, plane);
            plane
        })
    }
}
