//! Runs a pass down one tile.
//!
//! A kernel knows nothing of borders. Vertically, its row pointers follow the border rule. Horizontally, line buffers
//! have margins, and `calls` handles the ends of images' rows.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::atomic::Ordering;

use routines::{MedianState, MedianWindow};

use super::borders::Margins;
use super::cache::CachedRows;
use super::calls::Calls;
use super::pass::{Bound, Raster};
use super::region::Region;
use super::stream::Stream;
use crate::Error;
use crate::lower::{Body, Movement, Phase};
use crate::rows::{AxisMap, Channel, RowOperand, RowSet, finish_streaming};

/// Rows that are joined make a call of at most this many pixels, so that its offsets fit a word.
const LONGEST_CALL: usize = 1 << 19;

/// The images of a pass, in the order of its sources and of its targets.
#[derive(Clone, Copy)]
pub struct Images<'a> {
    pub sources: &'a [Raster],
    pub targets: &'a [Raster],
    /// Whether the targets are about to be read.
    pub stay_in_cache: bool,
}

struct TileRun<'a> {
    bound: &'a Bound<'a>,
    images: Images<'a>,
    region: Region,
    scratch: *mut u8,
    /// The first column at which the first target is aligned. The line buffers are aligned there too.
    alignment: usize,
    /// Column 0 of each row of the current phase.
    pointers: Vec<*mut u8>,
    caches: Vec<CachedRows<'a>>,
}

/// What a phase keeps from row to row.
struct PhaseRun<'a> {
    work: Work<'a>,
    /// The pointers into each line buffer that it fills, and the margins that it then adds.
    margins: Vec<(Range<usize>, Margins<'a>)>,
}

enum Work<'a> {
    Calls(Calls<'a>),
    Median(&'a MedianWindow, MedianState, Range<isize>),
}

impl Bound<'_> {
    /// Writes a region of the targets, and perhaps up to a vector of the columns after it.
    pub fn tile(&self, region: Region, images: Images) -> Result<(), Error> {
        if let Some(movement) = &self.pass.movement {
            self.shuffle(movement, region.rows, images);
        } else {
            let scratch = self.pool.take(self.scratch_bytes)?;
            let pointers = vec![
                std::ptr::null_mut();
                self.pass.phases.iter().map(Phase::pointer_count).max().unwrap_or(0)
            ];
            let mut tile = TileRun {
                bound: self,
                images,
                region,
                scratch: scratch.start(),
                alignment: 0,
                pointers,
                caches: Vec::new(),
            };
            if tile.has_one_long_row() {
                tile.as_one_row()
            } else {
                tile.row_by_row()
            }
            finish_streaming();
        }
        if self.stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }

    fn shuffle(&self, movement: &Movement, rows: Range<usize>, images: Images) {
        for row in rows {
            let from = movement.down.source(movement.border, row as i32).expect("the border is no constant");
            // SAFETY: the shuffle was planned for the whole rows of these images.
            unsafe { movement.shuffle.copy(images.sources[0].row(from), images.targets[0].row(row)) }
        }
    }
}

impl<'a> TileRun<'a> {
    /// Whether no pixel depends on its position, and the rows of each image follow one another.
    fn has_one_long_row(&self) -> bool {
        let (pass, [width, height]) = (self.bound.pass, self.bound.pass.size);
        let is_dense = |raster: Raster, layout: Channel| raster.pitch == width * layout.pixel_bytes();
        let [Phase { body: Body::Kernel(kernel), .. }] = &pass.phases[..] else { return false };
        let mut operands = kernel.operands.iter().zip(&self.bound.bindings[0]);
        kernel.rows == 1
            && self.region.columns.len() == width
            && operands.all(|(operand, binding)| match operand.rows {
                RowSet::X | RowSet::Y | RowSet::Cached(_) => false,
                RowSet::Target(target) => is_dense(self.images.targets[target], operand.layout),
                RowSet::Image(_) => {
                    operand.reach == Default::default()
                        && [binding.row.map, binding.down] == [width, height].map(AxisMap::identity)
                        && is_dense(self.images.sources[binding.place], operand.layout)
                }
                _ => true,
            })
    }

    fn as_one_row(&mut self) {
        let (bound, rows, width) = (self.bound, self.region.rows.clone(), self.bound.pass.size[0]);
        let kernel = bound.pass.kernels().next().expect("it has one");
        let together = (LONGEST_CALL / width).max(1);
        for top in rows.clone().step_by(together) {
            let pixels = width * (rows.end - top).min(together);
            let bindings = Vec::from_iter(bound.bindings[0].iter().map(|binding| binding.in_row_of(pixels)));
            let mut calls = Calls::new(
                kernel,
                &bindings,
                0..pixels as isize,
                [pixels, self.alignment_at(top)],
                self.scratch,
            );
            if self.images.stay_in_cache {
                calls.keep_in_cache();
            }
            self.point_at(0, top as i32);
            // SAFETY: `point_at` has found the first row, and the others follow it.
            unsafe { calls.run(0, &self.pointers, bound.stop) }
        }
    }

    fn row_by_row(&mut self) {
        let (pass, rows) = (self.bound.pass, self.region.rows.clone());
        self.alignment =
            if self.images.targets[0].pitch.is_multiple_of(64) { self.alignment_at(rows.start) } else { 0 };
        self.open_caches();
        let mut phases = Vec::from_iter((0..pass.phases.len()).map(|position| self.start(position)));
        let (top, bottom, step) = (rows.start as i32, rows.end as i32, pass.step());
        let stream = Stream::of(self.bound, &self.region);
        for turn in (top - (2 * pass.lead()).next_multiple_of(step) as i32..bottom).step_by(step) {
            let mut ahead = stream.as_ref().map(|it| it.shares(self.images.sources, turn + step as i32));
            for &(position, offset) in &pass.order {
                if let (Some((start, bytes)), Work::Calls(calls)) =
                    (ahead.as_mut().and_then(Iterator::next), &mut phases[position].work)
                {
                    calls.prefetch(start, bytes);
                }
                let (lead, rows) = (pass.phases[position].lead as i32, pass.phases[position].rows() as i32);
                let first = turn + lead + offset as i32;
                if first < (bottom + lead).min(pass.size[1] as i32) && first + rows > (top - lead).max(0) {
                    self.point_at(position, first);
                    // SAFETY: `point_at` has found the rows, and those in the scratch memory have room on both sides.
                    unsafe { self.advance(&pass.phases[position], &mut phases[position], first) }
                }
            }
            if self.bound.stop.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    fn start(&self, position: usize) -> PhaseRun<'a> {
        let (bound, width) = (self.bound, self.bound.pass.size[0]);
        let (phase, bindings) = (&bound.pass.phases[position], &bound.bindings[position]);
        let (columns, mut margins) = (phase.columns(&self.region.columns, width), Vec::new());
        for (operand, binding) in phase.operands().iter().zip(bindings) {
            match operand.rows {
                RowSet::Line(line) if operand.is_written && phase.outside == 0 => {
                    let margin = bound.pass.lines[line].margin as isize;
                    let left = if columns.start == 0 { -margin } else { 0 };
                    let right = width as isize + if columns.end == width as isize { margin } else { 0 };
                    margins
                        .push((operand.pointers(phase.rows()), bound.rings[line].row.margins(left..right)));
                }
                _ if operand.border.constant().is_some() && !operand.is_written => {
                    let reached = columns.start + operand.reach.x.low as isize
                        ..columns.end + operand.reach.x.high as isize;
                    // SAFETY: the spare row has room for the operand's reach.
                    unsafe { binding.row.fill_row(self.in_scratch(binding.spare_row, operand), reached) }
                }
                _ => {}
            }
        }
        let work = match &phase.body {
            Body::Median(window, _) => Work::Median(window, MedianState::default(), columns),
            Body::Kernel(kernel) => {
                let mut calls = Calls::new(kernel, bindings, columns, [width, self.alignment], self.scratch);
                if self.images.stay_in_cache {
                    calls.keep_in_cache();
                }
                Work::Calls(calls)
            }
        };
        PhaseRun { work, margins }
    }

    /// # Safety
    ///
    /// The pointers must be those of the phase's rows from `first` on.
    unsafe fn advance(&self, phase: &Phase, run: &mut PhaseRun, first: i32) {
        // SAFETY: the caller's promise. A line buffer's rows have room for their margins.
        unsafe {
            match &mut run.work {
                Work::Calls(calls) => calls.run(first, &self.pointers, self.bound.stop),
                Work::Median(window, state, columns) => {
                    let [source, target] = phase.operands() else { unreachable!("a median reads one line") };
                    let (bytes, reach) = (source.layout.element_bytes(), window.reach.x);
                    let at = |row: *mut u8, column: isize| row.offset(column * bytes as isize);
                    let length = (columns.len() + reach.growth() as usize) * bytes;
                    let read = |&row| {
                        from_raw_parts(at(row, columns.start + reach.low as isize).cast_const(), length)
                    };
                    let rows = Vec::from_iter(self.pointers[source.pointers(1)].iter().map(read));
                    let out = from_raw_parts_mut(
                        at(self.pointers[target.first_pointer], columns.start),
                        columns.len() * bytes,
                    );
                    window.write(self.bound.vectors, state, &rows, out);
                }
            }
            for (pointers, margins) in &run.margins {
                self.pointers[pointers.clone()].iter().for_each(|&row| margins.copy(row, row));
            }
        }
    }

    fn alignment_at(&self, row: usize) -> usize {
        let (start, bytes) =
            (self.images.targets[0].row(row).addr(), self.bound.pass.targets[0].pixel_bytes());
        (0..64).find(|column| (start + column * bytes).is_multiple_of(64)).unwrap_or(0)
    }

    /// Column 0 of a row in the scratch memory.
    fn in_scratch(&self, offset: usize, operand: &RowOperand) -> *mut u8 {
        self.scratch.wrapping_add(offset).wrapping_sub(self.alignment * operand.layout.pixel_bytes())
    }

    fn open_caches(&mut self) {
        let pass = self.bound.pass;
        let margin = pass.phases.iter().map(|phase| phase.margin).max().unwrap_or(0) as i32;
        let columns = self.region.columns.start as i32 - margin..self.region.columns.end as i32 + margin;
        for (cache, ring) in pass.caches.iter().zip(&self.bound.caches) {
            let rows = Raster::new(self.in_scratch(ring.offset, &cache.operand), ring.pitch);
            let source = self.images.sources[pass.place_of(cache.source)];
            // SAFETY: the source and the rows were bound for this cache, with room for its columns.
            unsafe {
                for row in (0..cache.entries * cache.entry_rows).filter(|_| cache.inside != cache.columns) {
                    ring.row
                        .fill_row(rows.row(row), cache.columns.start as isize..cache.columns.end as isize);
                }
                self.caches.push(CachedRows::new(cache, source, rows, columns.clone(), self.bound.vectors));
            }
        }
    }

    /// Sets the row pointers for a call that computes the rows from `first` on. Some may lie outside the image.
    fn point_at(&mut self, position: usize, first: i32) {
        let (pass, height) = (self.bound.pass, self.bound.pass.size[1]);
        let (phase, rows) = (&pass.phases[position], pass.phases[position].rows());
        for (operand, binding) in phase.operands().iter().zip(&self.bound.bindings[position]) {
            let (top, pointers) = (first + operand.reach.y.low, operand.pointers(rows));
            let (spare, bottom) = (self.in_scratch(binding.spare_row, operand), top + pointers.len() as i32);
            let lines = |line: usize| {
                let ring = &self.bound.rings[line];
                (Raster::new(self.in_scratch(ring.offset, operand), ring.pitch), pass.lines[line].rows)
            };
            let ring = if let RowSet::Line(line) = operand.rows { Some(lines(line)) } else { None };
            let source = |row: i32| binding.down.source(operand.border, row);
            let pointers = self.pointers[pointers].iter_mut().zip(top..);
            match (operand.rows, ring) {
                // A line buffer wraps round after `period` rows.
                (_, Some((ring, period))) if operand.is_written || top >= 0 && bottom as usize <= height => {
                    let mut place = top.rem_euclid(period as i32) as usize;
                    for (pointer, _) in pointers {
                        *pointer = ring.row(place);
                        place = if place + 1 == period { 0 } else { place + 1 };
                    }
                }
                (_, Some((ring, period))) => pointers.for_each(|(pointer, row)| {
                    *pointer = source(row).map_or(spare, |it| ring.row(it % period))
                }),
                (RowSet::Image(_), _) => {
                    let image = self.images.sources[binding.place];
                    let along = binding.row.map.offset as isize * operand.layout.pixel_bytes() as isize;
                    pointers.for_each(|(pointer, row)| {
                        *pointer = source(row).map_or(spare, |it| image.row(it).wrapping_offset(along))
                    });
                }
                (RowSet::Cached(_), _) => {
                    let cache = &mut self.caches[binding.place];
                    pointers.for_each(|(pointer, row)| {
                        *pointer = cache.row(binding.down, operand.border, row).unwrap_or(spare)
                    });
                }
                (RowSet::Target(target), _) => pointers.for_each(|(pointer, row)| {
                    let is_kept = self.region.rows.contains(&(row as usize));
                    *pointer = if is_kept { self.images.targets[target].row(row as usize) } else { spare }
                }),
                (RowSet::Y, _) => {
                    pointers.for_each(|(pointer, row)| *pointer = binding.fixed.row(source(row).unwrap_or(0)))
                }
                (RowSet::Whole(_), _) => {
                    pointers.for_each(|(pointer, _)| *pointer = self.images.sources[binding.place].start)
                }
                _ => pointers.for_each(|(pointer, _)| *pointer = binding.fixed.start),
            }
        }
    }
}
