//! Runs a recurrence, with the lanes of its kernels across the lines.
//!
//! Down the columns, each thread takes a band of them, and each row follows from the row of the result before it.
//! Along the rows, each thread takes a few at a time and transposes a block of them. One call then runs through the
//! whole block, each vector following from the one that it has just stored, and the block is transposed back.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering;

use routines::processor::CACHE_LINE;
use routines::threads;
use routines::{Transposed, Transposition};

use super::Run;
use super::calls::Calls;
use super::pass::{Bound, Raster, odd_pitch};
use super::producer::Producer;
use super::region::Region;
use super::tiling::strip_length;
use crate::Error;
use crate::lower::{Blocks, Feed, Recurrence};
use crate::memory::{Lease, Pool};
use crate::rows::{Channel, RowCall, RowKernel, RowPart, RowSet};

/// The sources that are computed at a time take about this much, so that they stay in the second-level cache.
const STRIP_BYTES: usize = 128 << 10;

struct BoundRecurrence<'r> {
    recurrence: &'r Recurrence,
    kernels: [Bound<'r>; 2],
    sources: Sources<'r>,
    results: Vec<Option<(Raster, Channel)>>,
}

enum Sources<'r> {
    Stored(Vec<Raster>),
    Computed(Box<Producer<'r>>),
}

/// One of the kernels, with one thread's memory.
struct Stepper<'r> {
    bound: &'r Bound<'r>,
    kernel: &'r RowKernel,
    scratch: Lease<'r>,
    pointers: Vec<*mut u8>,
}

/// Some rows of each of a few images, in the memory of one thread.
struct Room<'r> {
    rows: Vec<Raster>,
    _memory: Lease<'r>,
}

impl<'a> Run<'a> {
    pub(super) fn recurrence(&mut self, recurrence: &'a Recurrence) -> Result<(), Error> {
        let (mut results, mut written) = (Vec::new(), Vec::new());
        for &target in &recurrence.targets {
            let (raster, memory) = target.map(|target| self.allocate(target)).transpose()?.unzip();
            results.push(raster.zip(target.map(|it| Channel::of(&self.program.plan.buffers[it]))));
            written.extend(target.zip(memory));
        }
        let sources = match &recurrence.feed {
            Feed::Stored(images) => Sources::Stored(images.iter().map(|&image| self.raster(image)).collect()),
            Feed::Computed(pass) => Sources::Computed(Box::new(Producer::new(self, pass))),
        };
        let kernels = recurrence.kernels.each_ref().map(|pass| Bound::new(self, pass));
        let bound = BoundRecurrence { recurrence, kernels, sources, results };
        let [width, height] = recurrence.size;
        let threads =
            threads::count((width * height) as f64 * (1.0 + recurrence.kernels[1].cycles_per_pixel()));
        if let Some(blocks) = &recurrence.blocks {
            for_each_strip(height, threads, [blocks.rows; 2], |rows| bound.along_rows(blocks, rows))?;
        } else {
            // A band is whole vectors and whole cache lines, and as wide as it can be.
            let unit = recurrence.kernels.iter().map(|pass| pass.lanes()).fold(CACHE_LINE, usize::max);
            for_each_strip(width, threads, [width, unit], |columns| bound.down_columns(columns))?;
        }
        written.into_iter().for_each(|(target, memory)| self.images[target] = Some(memory));
        Ok(())
    }
}

fn for_each_strip(
    side: usize,
    threads: usize,
    least_and_unit: [usize; 2],
    work: impl Fn(Range<usize>) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let length = strip_length(side, threads, least_and_unit);
    threads::for_each_part(side.div_ceil(length), &mut vec![(); threads], |(), strip| {
        work(strip * length..side.min((strip + 1) * length))
    })
}

impl<'r> BoundRecurrence<'r> {
    fn down_columns(&self, columns: Range<usize>) -> Result<(), Error> {
        let &Recurrence { size: [width, height], direction, ref sources, .. } = self.recurrence;
        let (mut steppers, Bound { stop, pool, pass, .. }) = (self.steppers()?, &self.kernels[0]);
        let mut calls = steppers.each_ref().map(|it| {
            Calls::new(
                it.kernel,
                &it.bound.bindings[0],
                columns.start as isize..columns.end as isize,
                [width, 0],
                it.scratch.start(),
            )
        });
        let pixel_bytes = sources.iter().map(|layout| layout.pixel_bytes()).sum::<usize>().max(1);
        let least_rows = if let Sources::Computed(it) = &self.sources { it.bound.least_rows() } else { 1 };
        let rows = (STRIP_BYTES / (columns.len() * pixel_bytes)).max(least_rows).min(height);
        let memory = self.room_for_sources(rows)?;
        // A result that is not stored needs only its last two rows.
        let latest = Room::new(pool, pass.targets.iter().map(|layout| width * layout.pixel_bytes()), 2)?;
        let result =
            |at: usize, y: usize| self.results[at].map_or(latest.rows[at].row(y % 2), |(it, _)| it.row(y));
        let row = |step: usize| if direction.backward { height - 1 - step } else { step };
        for first in (0..height).step_by(rows) {
            let steps = first..height.min(first + rows);
            let top = row(steps.start).min(row(steps.end - 1));
            let here = self.sources(top..top + steps.len(), columns.clone(), &memory)?;
            for step in steps {
                let (which, y, before) = (step.min(1), row(step), row(step.saturating_sub(1)));
                steppers[which].aim(|at| here[at].row(y), |at| result(at, before), |at| result(at, y));
                // SAFETY: these are whole rows. The calls stay in the band, which no other thread writes.
                unsafe { calls[which].run(0, &steppers[which].pointers, stop) }
                self.check_time()?;
            }
        }
        Ok(())
    }

    fn along_rows(&self, blocks: &Blocks, strip: Range<usize>) -> Result<(), Error> {
        let (width, Bound { vectors, pool, pass, .. }) = (self.recurrence.size[0], &self.kernels[0]);
        let (mut steppers, memory) = (self.steppers()?, self.room_for_sources(blocks.rows)?);
        // Each step has a line of a block, from line 1 on. Line 0 has the last results of the block before.
        let room = |layouts: &[Channel]| {
            Room::new(pool, layouts.iter().map(|it| blocks.rows * it.element_bytes()), blocks.columns + 1)
        };
        let (heres, results, mut offsets) =
            (room(&self.recurrence.sources)?, room(&pass.targets)?, Vec::new());
        for top in strip.clone().step_by(blocks.rows) {
            let rows = top..strip.end.min(top + blocks.rows);
            let sources = self.sources(rows.clone(), 0..width, &memory)?;
            for first in (0..width).step_by(blocks.columns) {
                let steps = first..width.min(first + blocks.columns);
                for ((inward, source), block) in blocks.inward.iter().zip(&sources).zip(&heres.rows) {
                    // The lanes past the last row repeat it.
                    offsets.clear();
                    offsets.extend((0..blocks.rows).map(|lane| lane.min(rows.len() - 1) * source.pitch));
                    let to = Transposed { start: block.row(1), pitch: block.pitch };
                    // SAFETY: the rows lie in the source, and the block has room for these steps.
                    unsafe { inward.copy(*vectors, (source.row(top), &offsets), steps.clone(), to) }
                }
                let later = if first == 0 { 2 } else { 1 };
                for (stepper, lines) in steppers.iter_mut().zip([1..later, later..steps.len() + 1]) {
                    let (line, result) = (lines.start, |at: usize, line| results.rows[at].row(line));
                    stepper.aim(
                        |at| heres.rows[at].row(line),
                        |at| result(at, line - 1),
                        |at| result(at, line),
                    );
                    // SAFETY: the lines lie in the blocks, and have no gaps between them.
                    unsafe { stepper.run_in_order(lines.len() * blocks.rows) }
                    self.check_time()?;
                }
                for (at, block) in results.rows.iter().enumerate() {
                    // SAFETY: the blocks have had these steps, of which there is at least one.
                    unsafe {
                        self.turn_back(
                            at,
                            (&blocks.outward[at], &results.rows[at..]),
                            [&steps, &rows],
                            &mut offsets,
                        );
                        block.row(0).copy_from_nonoverlapping(block.row(steps.len()), block.pitch);
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes the first of some blocks to its result, if that is stored. The first channel of an output takes the
    /// others with it, whose lines alternate with its own.
    ///
    /// # Safety
    ///
    /// Each block must have a line for each step, and no other thread may write these rows.
    unsafe fn turn_back(
        &self,
        result: usize,
        (outward, blocks): (&Transposition, &[Raster]),
        [steps, rows]: [&Range<usize>; 2],
        offsets: &mut Vec<usize>,
    ) {
        let Some((to, layout @ Channel { channel: 0, .. })) = self.results[result] else { return };
        let (backward, from) = (self.recurrence.direction.backward, blocks[0].start);
        let left = if backward { self.recurrence.size[0] - steps.end } else { steps.start };
        offsets.clear();
        for line in (0..steps.len()).map(|x| if backward { steps.len() - x } else { x + 1 }) {
            offsets
                .extend(blocks[..layout.channels].iter().map(|block| block.row(line).addr() - from.addr()));
        }
        // A few rows at a time are written from end to end, since all at once would evict one another.
        for lane in (0..rows.len()).step_by(outward.group()) {
            let lanes = lane..rows.len().min(lane + outward.group());
            let start = to.row(rows.start + lane).wrapping_add(left * layout.pixel_bytes());
            // SAFETY: the caller's promise, and these pixels lie in the result.
            unsafe {
                outward.copy(
                    self.kernels[0].vectors,
                    (from, offsets),
                    lanes,
                    Transposed { start, pitch: to.pitch },
                )
            }
        }
    }

    fn steppers(&self) -> Result<[Stepper<'_>; 2], Error> {
        Ok([Stepper::new(&self.kernels[0])?, Stepper::new(&self.kernels[1])?])
    }

    /// Memory for so many rows of the sources, if they are computed.
    fn room_for_sources(&self, rows: usize) -> Result<Room<'r>, Error> {
        let computed =
            if let Sources::Computed(it) = &self.sources { &it.bound.pass.targets[..] } else { &[] };
        let pitch = |it: &Channel| odd_pitch(self.recurrence.size[0] * it.pixel_bytes());
        Room::new(self.kernels[0].pool, computed.iter().map(pitch), rows)
    }

    /// The sources, of which at least these rows and columns are there.
    fn sources(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        memory: &Room,
    ) -> Result<Vec<Raster>, Error> {
        match &self.sources {
            Sources::Stored(rasters) => Ok(rasters.clone()),
            Sources::Computed(producer) => {
                let rasters: Vec<_> = memory.rows.iter().map(|it| it.holding(&rows)).collect();
                producer.fill(Region { columns, rows }, &rasters).map(|()| rasters)
            }
        }
    }

    fn check_time(&self) -> Result<(), Error> {
        if self.kernels[0].stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }
}

impl<'r> Room<'r> {
    fn new(pool: &'r Pool, pitches: impl Iterator<Item = usize> + Clone, rows: usize) -> Result<Self, Error> {
        let bytes = |pitch: usize| (pitch * rows).next_multiple_of(CACHE_LINE);
        let memory = pool.take(pitches.clone().map(bytes).sum())?;
        let next = |free: &mut *mut u8, pitch| {
            Some(Raster::new(std::mem::replace(free, free.wrapping_add(bytes(pitch))), pitch))
        };
        Ok(Self { rows: pitches.scan(memory.start(), next).collect(), _memory: memory })
    }
}

impl<'r> Stepper<'r> {
    fn new(bound: &'r Bound<'r>) -> Result<Self, Error> {
        let pointers = bound.bindings[0].iter().map(|binding| binding.fixed.start).collect();
        Ok(Self {
            bound,
            kernel: bound.pass.kernels().next().expect("it has one"),
            scratch: bound.pool.take(bound.scratch_bytes)?,
            pointers,
        })
    }

    /// Takes the row of each channel: of the source, of the result before, and of the result.
    fn aim(
        &mut self,
        here: impl Fn(usize) -> *mut u8,
        before: impl Fn(usize) -> *mut u8,
        result: impl Fn(usize) -> *mut u8,
    ) {
        for (pointer, operand) in self.pointers.iter_mut().zip(&self.kernel.operands) {
            match operand.rows {
                RowSet::Before(channel) => *pointer = before(channel),
                RowSet::Here(channel) => *pointer = here(channel),
                RowSet::Target(channel) => *pointer = result(channel),
                _ => {}
            }
        }
    }

    /// Computes whole vectors from left to right, so each can read the results of those before it.
    ///
    /// # Safety
    ///
    /// Each row must have so many pixels.
    unsafe fn run_in_order(&self, pixels: usize) {
        let (vectors, scratch) = (pixels / self.kernel.lanes(), self.scratch.start());
        let call =
            RowCall { pointers: &self.pointers, vectors, scratch, part: RowPart::End, stop: self.bound.stop };
        if vectors > 0 {
            // SAFETY: the caller's promise.
            unsafe { self.kernel.call(&call) }
        }
    }
}
