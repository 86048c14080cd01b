//! Keeps memory busy during the later phases of a pass, which prefetch the rows that the first reads next.

use super::pass::{Bound, Raster};
use super::region::Region;
use crate::lower::Body;
use crate::rows::{AxisMap, RowSet};

/// The source that the first phase reads most of.
pub struct Stream {
    source: usize,
    down: AxisMap,
    /// How far below a step's first row lies the first that it is the first to read, and the rows of a step.
    lead: i64,
    step: i64,
    /// For each call of a step, the part of the prefetches that it makes.
    parts: Vec<f32>,
}

impl Stream {
    /// Only whole rows follow one another.
    pub fn of(Bound { pass, bindings, .. }: &Bound, region: &Region) -> Option<Self> {
        let cycles = |&(phase, _): &(usize, usize)| match &pass.phases[phase].body {
            Body::Kernel(kernel) if kernel.prefetches() > 0 => {
                kernel.cycles_per_pixel as f32 * kernel.rows as f32
            }
            _ => 0.0,
        };
        let (first, total) = (&pass.phases[0], pass.order.iter().map(cycles).sum::<f32>());
        (total > 0.0 && region.columns.len() == pass.size[0]).then_some(())?;
        let read = first.operands().iter().zip(&bindings[0]).filter_map(|(operand, binding)| {
            let (RowSet::Image(image) | RowSet::Cached(image)) = operand.rows else { return None };
            let (source, lead) = (pass.place_of(image), first.lead as i64 + i64::from(operand.reach.y.high));
            (binding.down.scale > 0 && !operand.sampling.swaps_axes).then_some((source, binding.down, lead))
        });
        let (source, down, lead) =
            read.max_by_key(|&(source, ..)| pass.sources[source].layout.pixel_bytes())?;
        let parts = pass.order.iter().map(|call| cycles(call) / total).collect();
        Some(Self { source, down, lead, step: pass.step() as i64, parts })
    }

    /// The start and the length of what each call prefetches, for the step that starts at `row`.
    pub fn shares(&self, sources: &[Raster], row: i32) -> impl Iterator<Item = (*mut u8, usize)> + use<'_> {
        let last = self.down.length as i64 - 1;
        let [start, end] =
            [0, self.step].map(|further| self.down.at(i64::from(row) + self.lead + further).clamp(0, last));
        let [start, end] = [start, end].map(|row| sources[self.source].row(row as usize));
        let bytes = (end.addr() - start.addr()) as f32;
        self.parts.iter().scan(start, move |next, part| {
            let length = (part * bytes) as usize;
            Some((std::mem::replace(next, next.wrapping_add(length)), length))
        })
    }
}
