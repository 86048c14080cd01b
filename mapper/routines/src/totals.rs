//! A scan of which only a few lines are read, as for the sums of rows or of large cells. The pixels between two such
//! lines are reduced, and no other line is written.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ir::{Axis, Combine};

use crate::element::{Total, store};
use crate::reduce::reduce_row;
use crate::scan::{accumulate, needs_wide_keys};
use crate::strips::{Worker, share};
use crate::{PlaneMut, RoutineSource, Routines, Stopped, Way};

/// Each kept line, after the lines that it adds to the one before.
type Segments = Vec<(Range<usize>, usize)>;

impl Routines<'_> {
    /// Writes the `kept` columns or rows of a scan along `axis`. They are in ascending order.
    pub fn totals(
        &mut self,
        (combine, axis, way): (Combine, Axis, Way),
        kept: &[usize],
        source: RoutineSource,
        out: PlaneMut,
    ) -> Result<(), Stopped> {
        let segments = segments(kept, way, if axis == Axis::X { self.width } else { self.height });
        match axis {
            Axis::X => self.along_rows(combine, &segments, source, out),
            Axis::Y if needs_wide_keys(combine, source, &out) => {
                self.down_columns::<i64>(combine, &segments, source, out)
            }
            Axis::Y => self.down_columns::<i32>(combine, &segments, source, out),
        }
    }

    fn along_rows(
        &mut self,
        combine: Combine,
        segments: &Segments,
        source: RoutineSource,
        out: PlaneMut,
    ) -> Result<(), Stopped> {
        let strips = self.prepare(source).of(out);
        let Self { width, vectors, .. } = *self;
        share(&mut self.scratch.workers, self.must_stop, strips, |worker, (rows, out)| {
            let (plane, bytes) =
                (worker.reader.read(source, width, rows.clone())[0], out.storage.bytes() as usize);
            for y in 0..rows.len() {
                let mut total = i64::identity(combine);
                for (columns, x) in segments {
                    total = total.combine(reduce_row(vectors, &plane, y, columns.clone(), combine), combine);
                    store(&[total], out.storage, &mut out.bytes[y * out.stride + x * bytes..][..bytes]);
                }
            }
        })
    }

    fn down_columns<K: Total>(
        &mut self,
        combine: Combine,
        segments: &Segments,
        source: RoutineSource,
        out: PlaneMut,
    ) -> Result<(), Stopped> {
        let strips = self.prepare(source);
        let Self { width, vectors, .. } = *self;
        let nothing = || vec![K::identity(combine); width];
        let add = |totals: &mut [K], more: &[K]| {
            totals.iter_mut().zip(more).for_each(|(total, &more)| *total = total.combine(more, combine))
        };
        let of_segments: Vec<_> = segments.iter().map(|_| Mutex::new(nothing())).collect();
        share(&mut self.scratch.workers, self.must_stop, strips.iter(), |Worker { reader, .. }, strip| {
            let plane = reader.read(source, width, strip.clone())[0];
            for ((rows, _), totals) in segments.iter().zip(&of_segments) {
                let rows = rows.start.max(strip.start)..rows.end.min(strip.end);
                if !rows.is_empty() {
                    let mut own = nothing();
                    rows.for_each(|y| {
                        accumulate(vectors, combine, (&plane, y - strip.start, 0..width), &mut own)
                    });
                    add(&mut totals.lock().unwrap_or_else(PoisonError::into_inner), &own);
                }
            }
        })?;
        let mut so_far = nothing();
        for ((_, y), totals) in segments.iter().zip(of_segments) {
            add(&mut so_far, &totals.into_inner().unwrap_or_else(PoisonError::into_inner));
            store(
                &so_far,
                out.storage,
                &mut out.bytes[y * out.stride..][..width * out.storage.bytes() as usize],
            );
        }
        Ok(())
    }
}

/// In the order of the scan.
fn segments(kept: &[usize], way: Way, length: usize) -> Segments {
    let (mut start, mut end) = (0, length);
    match way {
        Way::Forward => {
            kept.iter().map(|&line| (std::mem::replace(&mut start, line + 1)..line + 1, line)).collect()
        }
        Way::Backward => {
            kept.iter().rev().map(|&line| (line..std::mem::replace(&mut end, line), line)).collect()
        }
    }
}
