//! Runs a pass down one strip of rows.
//!
//! A kernel knows nothing of borders. Up and down, its rows' pointers follow the border rule. Sideways, line buffers
//! have margins, and the few vectors that would reach past an image's row work on a copy of its end.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::borders::{self, copy_pixel};
use super::pass::{Binding, Bound, View};
use crate::Error;
use crate::kernel::{Call, Kernel, Operand, Part, Rows, finish_streaming};

/// No operand is read further than this to either side.
const WIDEST_REACH: usize = 64;
/// Rows that join into one make a call of at most so many pixels, so that its offsets fit a word.
const LONGEST_CALL: usize = 1 << 19;

/// The most pixels of a call that reaches past the image.
pub fn longest_staged(lanes: usize) -> usize {
    2 * WIDEST_REACH + 3 * lanes
}

/// Some vectors of a row.
#[derive(Clone, Copy, Default)]
struct Segment {
    start: usize,
    vectors: usize,
}

struct Strip<'a> {
    bound: &'a Bound<'a>,
    targets: &'a [View],
    rows: Range<usize>,
    scratch: *mut u8,
    /// The first column at which the first target is aligned. The line buffers are aligned there too.
    phase: usize,
    /// Column 0 of each row of the stage in hand, and the same moved on to the segment in hand.
    row_pointers: Vec<*mut u8>,
    pointers: Vec<*mut u8>,
}

impl Bound<'_> {
    /// Writes some rows of the targets.
    pub fn strip(&self, rows: Range<usize>, targets: &[View]) -> Result<(), Error> {
        let (scratch, stages) = (self.pool.take(self.scratch_bytes)?, &self.pass.stages);
        let pointers = vec![
            std::ptr::null_mut();
            stages.iter().map(|stage| stage.kernel.pointer_count()).max().unwrap_or(0)
        ];
        let mut strip = Strip {
            bound: self,
            targets,
            rows,
            scratch: scratch.start(),
            phase: 0,
            row_pointers: pointers.clone(),
            pointers,
        };
        let is_dense = |(view, layout): (&View, &crate::kernel::Layout)| {
            view.pitch == self.size[0] * layout.pixel_bytes()
        };
        let is_local = |operand: &Operand| {
            operand.reach == Default::default() && !matches!(operand.rows, Rows::X | Rows::Y)
        };
        match &stages[..] {
            [only]
                if only.kernel.operands.iter().all(is_local)
                    && only.kernel.rows == 1
                    && targets.iter().zip(&self.pass.targets).all(is_dense) =>
            {
                strip.as_one_row(&only.kernel);
            }
            _ => strip.row_by_row(),
        }
        finish_streaming();
        if self.stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }
}

impl Strip<'_> {
    /// Where no pixel cares for its place, the rows run on into one another.
    fn as_one_row(&mut self, kernel: &Kernel) {
        let (width, rows) = (self.bound.size[0], self.rows.clone());
        for top in rows.clone().step_by(LONGEST_CALL / width) {
            let pixels = width * (rows.end - top).min(LONGEST_CALL / width);
            self.point_at(0, top as i32);
            self.run_row(0, &segments(kernel, pixels, self.phase_at(top)), pixels);
        }
    }

    fn row_by_row(&mut self) {
        let (pass, [width, height]) = (self.bound.pass, self.bound.size);
        self.phase =
            if self.targets[0].pitch.is_multiple_of(64) { self.phase_at(self.rows.start) } else { 0 };
        self.fill_constant_rows();
        let segments: Vec<_> =
            pass.stages.iter().map(|stage| segments(&stage.kernel, width, self.phase)).collect();
        let (top, bottom, step) = (self.rows.start as i32, self.rows.end as i32, pass.step());
        let longest_lead = pass.stages.iter().map(|stage| stage.lead).max().unwrap_or(0);
        for turn in (top - (2 * longest_lead).next_multiple_of(step) as i32..bottom).step_by(step) {
            for (position, stage) in pass.stages.iter().enumerate() {
                let (lead, rows) = (stage.lead as i32, stage.kernel.rows);
                let wanted = (top - lead).max(0)..(bottom + lead).min(height as i32);
                for first in (turn + lead..turn + lead + step as i32).step_by(rows) {
                    if first < wanted.end && first + rows as i32 > wanted.start {
                        self.point_at(position, first);
                        self.run_row(position, &segments[position], width);
                        self.fill_margins(&stage.kernel);
                    }
                }
            }
            if self.bound.stop.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    fn phase_at(&self, row: usize) -> usize {
        let (to_boundary, bytes) =
            (self.targets[0].row(row).addr().wrapping_neg() % 64, self.bound.pass.targets[0].pixel_bytes());
        if bytes.is_power_of_two() { to_boundary / bytes } else { 0 }
    }

    /// Column 0 of a row in the scratch memory.
    fn in_scratch(&self, offset: usize, operand: &Operand) -> *mut u8 {
        self.scratch.wrapping_add(offset).wrapping_sub(self.phase * operand.layout.pixel_bytes())
    }

    fn fill_constant_rows(&self) {
        for (stage, bindings) in self.bound.pass.stages.iter().zip(&self.bound.bindings) {
            let operands = stage.kernel.operands.iter().zip(bindings);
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

    /// Finds the rows of a call that computes those from `first` on. Some of them may lie outside the image.
    fn point_at(&mut self, stage: usize, first: i32) {
        let (pass, height) = (self.bound.pass, self.bound.size[1]);
        let kernel = &pass.stages[stage].kernel;
        for (operand, binding) in kernel.operands.iter().zip(&self.bound.bindings[stage]) {
            for (pointer, row) in operand.pointers(kernel.rows).zip(first + operand.reach.y.low..) {
                let source = borders::source(operand.border, row, height);
                let in_ring = |line: usize, row: i32| {
                    let (ring, rows) = (&self.bound.rings[line], pass.lines[line].rows as i32);
                    self.in_scratch(ring.offset + row.rem_euclid(rows) as usize * ring.pitch, operand)
                };
                self.row_pointers[pointer] = match (operand.rows, source) {
                    (Rows::X | Rows::Uniform(_) | Rows::Whole(_), _) => binding.view.start,
                    (Rows::Line(line), _) if operand.is_written => in_ring(line, row),
                    (Rows::Line(line), Some(source)) => in_ring(line, source as i32),
                    (Rows::Target(target), _) if self.rows.contains(&(row as usize)) => {
                        self.targets[target].row(row as usize)
                    }
                    (Rows::Target(_), _) | (_, None) => self.in_scratch(binding.spare_row, operand),
                    (Rows::Image(_) | Rows::Y, Some(source)) => binding.view.row(source),
                };
            }
        }
    }

    fn run_row(&mut self, stage: usize, segments: &[Segment; 3], width: usize) {
        let (kernel, bindings) = (&self.bound.pass.stages[stage].kernel, &self.bound.bindings[stage]);
        for (position, &Segment { start, vectors }) in
            segments.iter().enumerate().filter(|(_, segment)| segment.vectors > 0)
        {
            let columns = start as isize..(start + vectors * kernel.lanes()) as isize;
            let (mut is_aligned, is_ragged) = (true, columns.end > width as isize);
            for (operand, binding) in kernel.operands.iter().zip(bindings) {
                self.move_pointers(operand, binding, kernel.rows, columns.clone(), width);
                let is_off = |pointer: usize| !self.pointers[pointer].addr().is_multiple_of(64);
                is_aligned &= !operand.is_written || !operand.pointers(kernel.rows).any(is_off);
            }
            let part = match position {
                0 if is_aligned => Part::AlignedMiddle,
                0 => Part::Middle,
                _ => Part::End,
            };
            let call = Call {
                pointers: &self.pointers,
                vectors,
                scratch: self.scratch,
                part,
                stop: self.bound.stop,
            };
            // SAFETY: the rows of images were staged if the call passes their ends, and all others have room for that.
            unsafe { kernel.call(&call) };
            if is_ragged && !self.bound.stop.load(Ordering::Relaxed) {
                self.write_back(kernel, width);
            }
        }
    }

    /// Points to the first of `columns` in each of an operand's rows, or in a copy if they reach past an image's.
    #[inline]
    fn move_pointers(
        &mut self,
        operand: &Operand,
        binding: &Binding,
        rows: usize,
        columns: Range<isize>,
        width: usize,
    ) {
        let bytes = if operand.rows.is_walked() { operand.layout.pixel_bytes() as isize } else { 0 };
        let reached =
            columns.start + operand.reach.x.low as isize..columns.end + operand.reach.x.high as isize;
        let inside = reached.start.max(0)..reached.end.min(width as isize);
        let is_staged = binding.staging_pitch > 0 && inside != reached;
        for (count, pointer) in operand.pointers(rows).enumerate() {
            let mut row = self.row_pointers[pointer];
            if is_staged {
                let copy = self
                    .scratch
                    .wrapping_add(binding.staging + count * binding.staging_pitch)
                    .wrapping_offset(-reached.start * bytes);
                if !operand.is_written {
                    // SAFETY: `inside` lies in the row, and the copy has room for the longest call that is staged.
                    unsafe {
                        let (offset, length) = (inside.start * bytes, inside.len() * bytes as usize);
                        copy.wrapping_offset(offset).copy_from_nonoverlapping(row.offset(offset), length);
                        binding.margins.copy(row, copy, reached.clone());
                    }
                }
                row = copy;
            }
            self.pointers[pointer] = row.wrapping_offset(columns.start * bytes);
        }
    }

    /// Copies the staged targets of a call that was longer than their rows.
    fn write_back(&self, kernel: &Kernel, width: usize) {
        for operand in kernel.operands.iter().filter(|operand| matches!(operand.rows, Rows::Target(_))) {
            let (layout, bytes) = (operand.layout, operand.layout.element_bytes());
            for (from, to) in operand
                .pointers(kernel.rows)
                .map(|pointer| (self.pointers[pointer], self.row_pointers[pointer]))
            {
                let elements = (0..width).map(|column| (column * layout.channels + layout.channel) * bytes);
                // SAFETY: such a call starts at column 0, so both rows have these elements.
                unsafe {
                    match layout.channels {
                        1 => to.copy_from_nonoverlapping(from, width * bytes),
                        _ => elements.for_each(|offset| copy_pixel(from.add(offset), to.add(offset), bytes)),
                    }
                }
            }
        }
    }

    fn fill_margins(&self, kernel: &Kernel) {
        for operand in kernel.operands.iter().filter(|operand| operand.is_written) {
            let Rows::Line(line) = operand.rows else { continue };
            for &row in &self.row_pointers[operand.pointers(kernel.rows)] {
                // SAFETY: a line buffer's rows have room for their margins.
                unsafe { self.bound.rings[line].margins.copy(row, row, isize::MIN..isize::MAX) }
            }
        }
    }
}

/// The aligned middle of a row, which reads inside the images, and its two ends, which overlap that. A row with no
/// such middle is one segment, which alone may pass its end.
fn segments(kernel: &Kernel, width: usize, phase: usize) -> [Segment; 3] {
    let images = kernel.operands.iter().filter(|operand| matches!(operand.rows, Rows::Image(_)));
    let reach = images.map(|operand| operand.reach.x).fold(Default::default(), backend::nest::Span::union);
    let (lanes, left, right) = (kernel.lanes(), -reach.low as usize, reach.high as usize);
    // Longer vectors gain less from alignment than one more of them costs.
    let phase = if lanes <= 64 { phase % lanes } else { 0 };
    let start = phase + left.saturating_sub(phase).next_multiple_of(lanes);
    let vectors = width.saturating_sub(start + right) / lanes;
    if vectors == 0 {
        return [
            Segment::default(),
            Segment { start: 0, vectors: width.div_ceil(lanes) },
            Segment::default(),
        ];
    }
    let (head, tail) = (start.div_ceil(lanes), (width - start - vectors * lanes).div_ceil(lanes));
    [
        Segment { start, vectors },
        Segment { start: 0, vectors: head },
        Segment { start: width - tail * lanes, vectors: tail },
    ]
}
