//! Runs the steps of a time loop several at a time, where each lane has a block and hops are slow.

use ir::{InstKind, Loop, LoopKind, Op};

use super::Lowering;
use super::control::Slot;
use super::time_loops::Body;
use crate::lir::Val;
use crate::nest::{Counted, Node, Plane, Refusal};

impl<'m> Lowering<'m, '_> {
    /// Runs as many steps as fill the style's time tiles, and gives the first index and the number of those left.
    pub(super) fn steps_in_wide_halos(&mut self, looped: &'m Loop, slots: &[Slot]) -> Option<[Val; 2]> {
        let depth = self.nests.style.time_depth.filter(|_| self.nests.costs.streaming.is_none())?;
        let outcome =
            self.wants_time_tiles(looped).then(|| self.try_wide_halos(looped, slots, depth.into()))?;
        outcome.inspect_err(|&reason| self.nests.note(Refusal::Step(reason).to_string())).ok()
    }

    fn try_wide_halos(
        &mut self,
        looped: &'m Loop,
        slots: &[Slot],
        depth: i64,
    ) -> Result<[Val; 2], &'static str> {
        let (index, [start, end]) = self.check_time_loop(looped)?;
        let homes = self.homes_for_wide_halos(looped, slots)?;
        let (start, end) = (self.scalar(start), self.scalar(end));
        let (grid, size) = (self.mapping.pixels(), self.size());
        let mut body = Body { lowering: self, looped, index, start, slots };
        let halo = body.trial(|body| {
            let last = body.steps(None, depth);
            body.lowering.nests.shared_halo(&last)
        })?;
        let nests = &mut *body.lowering.nests;
        nests.note(format!(
            "time tiles: {depth} steps share one exchange of a halo of {} x {}",
            halo.x, halo.y
        ));

        let distance = nests.lir.sub(end, start);
        let count = nests.lir.max(distance, 0);
        let (trips, remarks) = (nests.lir.div(count, depth), nests.remarks());
        Counted::new(trips).from(0, depth as i32).each(&mut body, |body, first| {
            let scope = body.lowering.nests.enter_scope();
            let last = body.steps(Some(first), depth);
            body.lowering.nests.forget(remarks);
            body.lowering.nests.run_in_shared_halo(grid, size, &last, &homes);
            body.lowering.nests.leave_scope(scope);
        });
        let lir = &mut self.nests.lir;
        let (done, most) = (lir.mul(trips, depth), lir.range(start).union(lir.range(end)));
        let next = lir.add(start, done);
        let left = lir.rem(count, depth);
        Ok([lir.assume(next, most), left])
    }

    fn homes_for_wide_halos(&self, looped: &Loop, slots: &[Slot]) -> Result<Vec<Plane>, &'static str> {
        let is_packed = |value| self.grid(value).is_packed();
        let has_bit_planes = looped.carried.iter().any(|carried| is_packed(carried.current))
            || looped.body.any(&|inst| inst.operands().into_iter().any(is_packed))
            || looped.body.yields.iter().copied().any(is_packed);
        let is_variable_shift = |inst: &InstKind| match *inst {
            InstKind::Eval { op: Op::Shift { dx, dy, .. }, .. } => {
                [dx, dy].iter().any(|&offset| self.range(offset).single().is_none())
            }
            _ => false,
        };
        if has_bit_planes || self.mapping.pixels().fits_registers() {
            return Err("an image is a bit plane, or stays in registers");
        }
        if looped.body.any(&is_variable_shift) {
            return Err("a shift's offsets are set at run time");
        }
        if !matches!(looped.kind, LoopKind::Counted { .. }) || !self.counts_in_a_word(looped) {
            return Err("the count may not fit 32 bits");
        }
        let plane = |slot: &Slot| if let Slot::Cells(variable) = slot { variable.plane() } else { None };
        Ok(slots.iter().filter_map(plane).collect())
    }
}

impl Body<'_, '_, '_> {
    /// The images after some steps, of which the first has the given number. No cell of them is computed yet.
    fn steps(&mut self, first: Option<Val>, count: i64) -> Vec<Node> {
        (0..count).fold(Vec::new(), |images, later| {
            let number = first.map(|first| self.lowering.nests.lir.add(first, later));
            self.walk(number, &images)
        })
    }
}
