//! Runs a pass down one strip of rows.
//!
//! A kernel knows nothing of borders. Vertically, its row pointers follow the border rule. Horizontally, line buffers
//! have margins, and `calls` handles the ends of images' rows.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::cache::CachedRows;
use super::calls::Calls;
use super::pass::{Bound, Raster};
use crate::Error;
use crate::rows::{AxisMap, Channel, RowKernel, RowOperand, RowSet, finish_streaming};

/// Rows that are joined make a call of at most this many pixels, so that its offsets fit a word.
const LONGEST_CALL: usize = 1 << 19;

struct StripRun<'a> {
    bound: &'a Bound<'a>,
    targets: &'a [Raster],
    rows: Range<usize>,
    columns: Range<usize>,
    scratch: *mut u8,
    /// The first column at which the first target is aligned. The line buffers are aligned there too.
    alignment: usize,
    /// Column 0 of each row of the current phase.
    pointers: Vec<*mut u8>,
    caches: Vec<CachedRows<'a>>,
}

impl Bound<'_> {
    /// Writes some rows of the targets.
    pub fn strip(&self, rows: Range<usize>, targets: &[Raster]) -> Result<(), Error> {
        self.tile(rows, 0..self.size[0], targets)
    }

    /// Writes some columns of those rows, and perhaps up to a vector of the columns after them.
    pub fn tile(&self, rows: Range<usize>, columns: Range<usize>, targets: &[Raster]) -> Result<(), Error> {
        let (scratch, phases) = (self.pool.take(self.scratch_bytes)?, &self.pass.phases);
        let pointers = vec![
            std::ptr::null_mut();
            phases.iter().map(|phase| phase.kernel.pointer_count()).max().unwrap_or(0)
        ];
        let (scratch_start, caches) = (scratch.start(), Vec::new());
        let mut strip = StripRun {
            bound: self,
            targets,
            rows,
            columns,
            scratch: scratch_start,
            alignment: 0,
            pointers,
            caches,
        };
        let is_dense =
            |(view, layout): (&Raster, &Channel)| view.pitch == self.size[0] * layout.pixel_bytes();
        let is_local = |operand: &RowOperand| {
            operand.reach == Default::default()
                && !matches!(operand.rows, RowSet::X | RowSet::Y | RowSet::Cached(_))
                && [operand.sampling.along, operand.sampling.down] == self.size.map(AxisMap::identity)
        };
        match &phases[..] {
            [only]
                if only.kernel.operands.iter().all(is_local)
                    && only.kernel.rows == 1
                    && strip.columns.len() == self.size[0]
                    && targets.iter().zip(&self.pass.targets).all(is_dense) =>
            {
                strip.as_one_row();
            }
            _ => strip.row_by_row(),
        }
        finish_streaming();
        if self.stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }
}

impl<'a> StripRun<'a> {
    /// If no pixel depends on its position, contiguous rows run as one long row.
    fn as_one_row(&mut self) {
        let (width, rows) = (self.bound.size[0], self.rows.clone());
        for top in rows.clone().step_by(LONGEST_CALL / width) {
            let pixels = width * (rows.end - top).min(LONGEST_CALL / width);
            self.point_at(0, top as i32);
            self.run(&mut self.calls(0, 0..pixels, [pixels, self.alignment_at(top)]));
        }
    }

    fn row_by_row(&mut self) {
        let (pass, [width, height]) = (self.bound.pass, self.bound.size);
        self.alignment =
            if self.targets[0].pitch.is_multiple_of(64) { self.alignment_at(self.rows.start) } else { 0 };
        self.fill_constant_rows();
        self.open_caches();
        let calls = pass.phases.iter().enumerate().map(|(position, phase)| {
            let columns =
                self.columns.start.saturating_sub(phase.margin)..width.min(self.columns.end + phase.margin);
            self.calls(position, columns, [width, self.alignment])
        });
        let mut calls: Vec<_> = calls.collect();
        let (top, bottom, step) = (self.rows.start as i32, self.rows.end as i32, pass.step());
        let longest_lead = pass.phases.iter().map(|phase| phase.lead).max().unwrap_or(0);
        for turn in (top - (2 * longest_lead).next_multiple_of(step) as i32..bottom).step_by(step) {
            for (position, phase) in pass.phases.iter().enumerate() {
                let (lead, rows) = (phase.lead as i32, phase.kernel.rows);
                let wanted = (top - lead).max(0)..(bottom + lead).min(height as i32);
                for first in (turn + lead..turn + lead + step as i32).step_by(rows) {
                    if first < wanted.end && first + rows as i32 > wanted.start {
                        self.point_at(position, first);
                        self.run(&mut calls[position]);
                        self.fill_margins(&phase.kernel);
                    }
                }
            }
            if self.bound.stop.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    fn alignment_at(&self, row: usize) -> usize {
        let (to_boundary, bytes) =
            (self.targets[0].row(row).addr().wrapping_neg() % 64, self.bound.pass.targets[0].pixel_bytes());
        if bytes.is_power_of_two() { to_boundary / bytes } else { 0 }
    }

    /// Column 0 of a row in the scratch memory.
    fn in_scratch(&self, offset: usize, operand: &RowOperand) -> *mut u8 {
        self.scratch.wrapping_add(offset).wrapping_sub(self.alignment * operand.layout.pixel_bytes())
    }

    fn fill_constant_rows(&self) {
        for (phase, bindings) in self.bound.pass.phases.iter().zip(&self.bound.bindings) {
            let operands = phase.kernel.operands.iter().zip(bindings);
            for (operand, binding) in operands.filter(|(operand, _)| operand.border.constant().is_some()) {
                let left = operand.reach.x.low as isize * operand.layout.pixel_bytes() as isize;
                let start = self.in_scratch(binding.spare_row, operand).wrapping_offset(left);
                // SAFETY: the spare row has room for the operand's reach.
                unsafe {
                    binding.margins.fill_row(start, self.bound.size[0] + operand.reach.x.growth() as usize)
                }
            }
        }
    }

    fn open_caches(&mut self) {
        for (cache, (ring, source)) in self.bound.pass.caches.iter().zip(&self.bound.caches) {
            let rows = Raster { start: self.in_scratch(ring.offset, &cache.operand), pitch: ring.pitch };
            let left = cache.columns.start as isize * cache.operand.layout.pixel_bytes() as isize;
            // SAFETY: the source and the rows were bound for this cache, with room for its columns.
            unsafe {
                for row in (0..cache.entries * cache.entry_rows).filter(|_| cache.inside != cache.columns) {
                    ring.margins.fill_row(rows.row(row).wrapping_offset(left), cache.columns.len());
                }
                self.caches.push(CachedRows::new(cache, *source, rows, self.bound.vectors));
            }
        }
    }

    /// Sets the row pointers for a call that computes the rows from `first` on. Some may lie outside the image.
    fn point_at(&mut self, phase: usize, first: i32) {
        let (pass, height) = (self.bound.pass, self.bound.size[1]);
        let kernel = &pass.phases[phase].kernel;
        for (operand, binding) in kernel.operands.iter().zip(&self.bound.bindings[phase]) {
            let (top, pointers) = (first + operand.reach.y.low, operand.pointers(kernel.rows));
            let spare = self.in_scratch(binding.spare_row, operand);
            // A line buffer wraps round after `period` rows.
            let (view, period) = match operand.rows {
                RowSet::Line(line) => {
                    let ring = &self.bound.rings[line];
                    (
                        Raster { start: self.in_scratch(ring.offset, operand), pitch: ring.pitch },
                        pass.lines[line].rows,
                    )
                }
                RowSet::Target(target) => (self.targets[target], usize::MAX),
                _ => (binding.view, usize::MAX),
            };
            let pointers = self.pointers[pointers].iter_mut().zip(top..);
            match operand.rows {
                RowSet::X | RowSet::Uniform(_) | RowSet::Table(_) | RowSet::Whole(_) => {
                    pointers.for_each(|(pointer, _)| *pointer = view.start)
                }
                RowSet::Here(_) | RowSet::Before(_) => unreachable!("a recurrence finds its own rows"),
                RowSet::Cached(_) => {
                    let cache = &mut self.caches[binding.cache.expect("the pass has a cache for it")];
                    pointers.for_each(|(pointer, row)| *pointer = cache.row(operand, row).unwrap_or(spare));
                }
                RowSet::Target(_) => pointers.for_each(|(pointer, row)| {
                    *pointer =
                        if self.rows.contains(&(row as usize)) { view.row(row as usize) } else { spare }
                }),
                RowSet::Line(_)
                    if operand.is_written
                        || top >= 0
                            && top as usize + kernel.rows + operand.reach.y.growth() as usize <= height =>
                {
                    let mut place = top.rem_euclid(period as i32) as usize;
                    for (pointer, _) in pointers {
                        *pointer = view.row(place);
                        place = if place + 1 == period { 0 } else { place + 1 };
                    }
                }
                RowSet::Line(_) | RowSet::Image(_) | RowSet::Y => pointers.for_each(|(pointer, row)| {
                    let place = |source| if source < period { source } else { source % period };
                    *pointer = (operand.sampling.down.source(operand.border, row))
                        .map_or(spare, |source| view.row(place(source)));
                }),
            }
        }
    }

    fn calls(&self, phase: usize, columns: Range<usize>, [width, alignment]: [usize; 2]) -> Calls<'a> {
        Calls::new(
            &self.bound.pass.phases[phase].kernel,
            &self.bound.bindings[phase],
            columns,
            [width, alignment],
            self.scratch,
        )
    }

    fn run(&self, calls: &mut Calls) {
        // SAFETY: `point_at` has found the rows, and those in the scratch memory have room on both sides.
        unsafe { calls.run(&self.pointers, self.bound.stop) }
    }

    fn fill_margins(&self, kernel: &RowKernel) {
        for operand in kernel.operands.iter().filter(|operand| operand.is_written) {
            let RowSet::Line(line) = operand.rows else { continue };
            for &row in &self.pointers[operand.pointers(kernel.rows)] {
                // SAFETY: a line buffer's rows have room for their margins.
                unsafe { self.bound.rings[line].margins.copy(row, row, isize::MIN..isize::MAX) }
            }
        }
    }
}
