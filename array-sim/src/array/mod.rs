//! The PEs, as tiles of whole rows that are small enough for a core's nearest caches.
//!
//! Operations are queued, and each tile then runs the whole queue while its registers stay in the cache. Hops east
//! and west stay within a tile. Only a hop north or south, or a global OR, makes the tiles catch up.

mod activity;
mod image;
mod step;
mod tile;

use machine::{MeshMachine, ieee};
use rayon::prelude::*;

pub use self::image::ImageLayout;
use self::step::{Batch, PlaneStep, Work};
use self::tile::{Geometry, Tile};
use crate::code::{Action, ArrayOperation, Code, Condition, Direction, Fault, MemoryAccess, Plane};
use crate::function::Function;

/// A batch ends at about this many operations of single PEs, or at `MAX_BATCH_STEPS`.
const BATCH_WORK: usize = 1 << 25;
const MAX_BATCH_STEPS: usize = 4096;
/// With fewer operations of single PEs, waking another thread costs more than it saves.
const LEAST_PARALLEL_WORK: usize = 1 << 20;

pub struct Array {
    geometry: Geometry,
    tiles: Vec<Tile>,
    batch: Batch,
    batch_steps: usize,
    /// If the activity of each PE is counted.
    tally: Option<activity::Tally>,
}

impl Array {
    pub fn host_bytes(machine: &MeshMachine, code: &Code, memory_bytes: u32) -> u64 {
        let geometry = Geometry::new(machine, code, memory_bytes);
        geometry.tiles() as u64 * geometry.tile_words() as u64 * 4
    }

    pub fn new(machine: &MeshMachine, code: &Code, memory_bytes: u32, counts_activity: bool) -> Array {
        let mut geometry = Geometry::new(machine, code, memory_bytes);
        geometry.planes += if counts_activity { activity::PLANES } else { 0 };
        let tiles =
            (0..geometry.tiles()).into_par_iter().with_min_len(geometry.tiles_for_a_thread(geometry.planes));
        let mut array = Array {
            geometry,
            tiles: tiles.map(|index| Tile::new(geometry, index, &code.predicates)).collect(),
            batch: Batch::default(),
            batch_steps: (BATCH_WORK / machine.elements()).min(MAX_BATCH_STEPS),
            tally: None,
        };
        if counts_activity {
            array.start_counting();
        }
        array
    }

    /// Queues an operation. A global OR only gets ready for [`Array::global_or`].
    #[inline]
    pub fn issue(&mut self, operation: &ArrayOperation, broadcast: u32) -> Result<(), Fault> {
        match self.tally {
            None => self.queue(operation, broadcast),
            Some(_) => self.queue_counted(operation, broadcast),
        }
    }

    /// What a PE, numbered in reading order, holds in a plane. The queue must be empty.
    pub fn read(&self, plane: Plane, element: usize) -> Option<u32> {
        let in_tile = self.geometry.tile_rows * self.geometry.columns;
        self.tiles.get(element / in_tile)?.plane(plane).get(element % in_tile).copied()
    }

    fn queue(&mut self, operation: &ArrayOperation, broadcast: u32) -> Result<(), Fault> {
        if self.batch.steps.len() >= self.batch_steps {
            self.flush()?;
        }
        let (mask, destination) = (operation.mask, operation.destination.unwrap_or(Plane::SCRATCH));
        let step = |work| PlaneStep { destination, broadcast, work };
        match operation.action {
            Action::Compute(function, sources) => self.push(step(Work::Compute(function, sources)), mask),
            Action::Hop(hop) => {
                if matches!(hop.from, Direction::North | Direction::South) {
                    self.flush()?;
                    self.batch.collect_crossing_rows(&self.tiles, hop);
                }
                self.push(step(Work::Hop(hop)), mask);
            }
            Action::Memory(memory) => match self.common_access(&memory, destination, broadcast) {
                Some(step) => self.push(step, mask),
                None => {
                    let index = self.batch.accesses.len() as u32;
                    self.batch.accesses.push((memory, mask));
                    self.push(step(Work::EachAddress(index)), None);
                }
            },
            Action::GlobalOr { source, .. } => {
                let work = mask.map_or(Work::Compute(Function::Move, [source; 3]), |mask| {
                    select(mask, source, Plane::BROADCAST)
                });
                self.push(PlaneStep { destination: Plane::SCRATCH, broadcast: 0, work }, None);
            }
        }
        Ok(())
    }

    /// The result of the global OR just issued.
    pub fn global_or(&mut self) -> Result<u32, Fault> {
        self.flush()?;
        Ok(self.tiles.iter().flat_map(|tile| tile.plane(Plane::SCRATCH)).fold(0, |all, value| all | value))
    }

    /// Runs everything that is queued. Of several faults, reports the first step's first PE.
    pub fn flush(&mut self) -> Result<(), Fault> {
        let batch = &self.batch;
        if batch.steps.is_empty() {
            return Ok(());
        }
        let share = self.geometry.tiles_for_a_thread(batch.steps.len());
        let run = |tile: &mut Tile| ieee::strictly(|| step::run(tile, batch)).err();
        let fault = match 2 * share <= self.tiles.len() {
            true => self.tiles.par_iter_mut().with_min_len(share).filter_map(run).min(),
            false => self.tiles.iter_mut().filter_map(run).min(),
        };
        let fault = fault.map(|fault| batch.describe(fault, self.geometry));
        self.batch.steps.clear();
        self.batch.accesses.clear();
        fault.map_or(Ok(()), Err)
    }

    /// An access at one legal address is arithmetic on the plane of that memory word.
    fn common_access(&self, memory: &MemoryAccess, destination: Plane, base: u32) -> Option<PlaneStep> {
        let address = (memory.base == Plane::BROADCAST).then_some(base.wrapping_add(memory.offset))?;
        let (word, shift) = memory.access.locate(address, self.geometry.memory_bytes)?;
        let word = self.geometry.memory_plane(word);
        Some(PlaneStep {
            destination: if memory.access.is_store { word } else { destination },
            broadcast: shift,
            work: Work::Compute(memory.access.function, [word, Plane::BROADCAST, memory.value]),
        })
    }

    /// Queues a step that writes only where `mask` holds.
    fn push(&mut self, step: PlaneStep, mask: Option<Condition<Plane>>) {
        let steps = &mut self.batch.steps;
        let Some(mask) = mask else { return steps.push(step) };
        let result = match step.work {
            Work::Compute(Function::Move, [source, ..]) | Work::Compute(Function::Insert32, [.., source]) => {
                source
            }
            _ => {
                steps.push(PlaneStep { destination: Plane::SCRATCH, ..step });
                Plane::SCRATCH
            }
        };
        steps.push(PlaneStep { work: select(mask, result, step.destination), ..step });
    }
}

fn select(mask: Condition<Plane>, enabled: Plane, disabled: Plane) -> Work {
    let (set, clear) = if mask.negated { (disabled, enabled) } else { (enabled, disabled) };
    Work::Compute(Function::Select, [mask.on, set, clear])
}
