//! Counts what each PE does, by extra steps on three planes of their own. A run that does not count pays nothing.

use machine::simulation::Activity;

use super::Array;
use super::step::{PlaneStep, Work};
use crate::code::{ArrayOperation, Fault, Plane};
use crate::function::Function;

/// The old value of a destination, and the counts of enabled operations and of changes.
pub const PLANES: usize = 3;

/// What is the same in every PE.
#[derive(Default)]
pub struct Tally {
    operations: u64,
    /// To be added to each PE's count of enabled operations.
    enabled: u32,
}

impl Array {
    pub(super) fn start_counting(&mut self) {
        self.tally = Some(Tally::default());
        let [_, enabled, changed] = self.counting_planes();
        for tile in &mut self.tiles {
            tile.plane_mut(enabled).fill(0);
            tile.plane_mut(changed).fill(0);
        }
    }

    #[inline(never)]
    pub(super) fn queue_counted(&mut self, operation: &ArrayOperation, broadcast: u32) -> Result<(), Fault> {
        let [old, enabled, changed] = self.counting_planes();
        let tally = self.tally.get_or_insert_default();
        tally.operations += 1;
        tally.enabled = tally.enabled.wrapping_add(operation.mask.is_none_or(|mask| mask.negated).into());
        if let Some(mask) = operation.mask {
            self.compute(enabled, if mask.negated { Function::Subtract } else { Function::Add }, mask.on);
        }
        let Some(destination) = operation.destination else { return self.queue(operation, broadcast) };
        let work = Work::Compute(Function::Move, [destination; 3]);
        self.push(PlaneStep { destination: old, broadcast: 0, work }, None);
        self.queue(operation, broadcast)?;
        self.compute(old, Function::NotEqual, destination);
        self.compute(changed, Function::Add, old);
        Ok(())
    }

    /// The counts since the last call, if the array keeps any. The queue must be empty.
    pub fn take_activity(&mut self) -> Option<Activity> {
        let Tally { operations, enabled: everywhere } = self.tally.take()?;
        let [_, enabled, changed] = self.counting_planes();
        let counts = |plane| self.tiles.iter().flat_map(move |tile| tile.plane(plane));
        let activity = Activity {
            operations,
            enabled: counts(enabled).map(|count| count.wrapping_add(everywhere)).collect(),
            changed: counts(changed).copied().collect(),
        };
        self.start_counting();
        Some(activity)
    }

    /// They come last, so that the undefined values in all the others are those of any run.
    fn counting_planes(&self) -> [Plane; PLANES] {
        std::array::from_fn(|index| Plane((self.geometry.planes - PLANES + index) as u32))
    }

    fn compute(&mut self, destination: Plane, function: Function, operand: Plane) {
        let work = Work::Compute(function, [destination, operand, operand]);
        self.push(PlaneStep { destination, broadcast: 0, work }, None);
    }
}
