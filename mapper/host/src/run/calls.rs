//! Splits a row into calls of a kernel: one for the aligned middle, and an overlapping one for each end.
//!
//! The few vectors that would read past an image's row work on a *staged* copy of its end. Whatever is the same for
//! every row is computed once.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use plan::Span;

use super::borders::RowMargins;
use super::pass::Binding;
use crate::rows::{RowCall, RowKernel, RowPart, RowSet};

/// No operand is read further than this to either side.
const WIDEST_REACH: usize = ir::taps::NEAR.max as usize;

/// The most pixels of a call that reaches past the image.
pub fn longest_staged(lanes: usize) -> usize {
    2 * WIDEST_REACH + 3 * lanes
}

pub struct Calls<'a> {
    kernel: &'a RowKernel,
    width: usize,
    scratch: *mut u8,
    /// The pointers of the rows that it writes.
    written: Vec<usize>,
    segments: Vec<Segment<'a>>,
}

/// Some vectors of a row.
struct Segment<'a> {
    vectors: usize,
    is_middle: bool,
    /// For each pointer, the bytes from column 0 to the first vector.
    offsets: Vec<usize>,
    pointers: Vec<*mut u8>,
    reads: Vec<Staged<'a>>,
    writes: Vec<Staged<'a>>,
}

/// A copy of the end of a row.
struct Staged<'a> {
    pointer: usize,
    /// The address of its column 0, which may lie outside the copy.
    row: *mut u8,
    /// The columns that the call reaches, and the bytes of those that are inside the image.
    columns: Range<isize>,
    inside: Range<usize>,
    margins: &'a RowMargins,
}

impl<'a> Calls<'a> {
    /// Computes `columns` of rows of `width`. `alignment` is the first column at which the first target is aligned.
    /// Columns too few for a middle that reads only inside the images are a single call. Only such a call may pass
    /// their end.
    pub fn new(
        kernel: &'a RowKernel,
        bindings: &'a [Binding],
        columns: Range<usize>,
        [width, alignment]: [usize; 2],
        scratch: *mut u8,
    ) -> Self {
        let images = kernel.operands.iter().filter(|operand| matches!(operand.rows, RowSet::Image(_)));
        let reach = images.map(|operand| operand.reach.x).fold(Span::default(), Span::union);
        let (lanes, left, right) = (kernel.lanes(), -reach.low as usize, reach.high as usize);
        // For longer vectors, alignment gains less than the extra vector costs.
        let alignment = if lanes <= 64 { alignment % lanes } else { 0 };
        let start = alignment + left.max(columns.start).saturating_sub(alignment).next_multiple_of(lanes);
        let end = start + columns.end.min(width.saturating_sub(right)).saturating_sub(start) / lanes * lanes;
        let whole = |columns: Range<usize>| columns.len().next_multiple_of(lanes);

        let written = kernel.operands.iter().filter(|operand| operand.is_written);
        let written = written.flat_map(|operand| operand.pointers(kernel.rows)).collect();
        let mut calls = Self { kernel, width, scratch, written, segments: Vec::new() };
        if start == end {
            calls.add(bindings, columns.start..columns.start + whole(columns), Some(0));
        } else {
            calls.add(bindings, start..end, None);
            calls.add(bindings, columns.start..columns.start + whole(columns.start..start), Some(0));
            calls.add(bindings, columns.end - whole(end..columns.end)..columns.end, Some(1));
        }
        calls
    }

    /// Adds a call. Each `end` has its own staging memory.
    fn add(&mut self, bindings: &'a [Binding], columns: Range<usize>, end: Option<usize>) {
        if columns.is_empty() {
            return;
        }
        let (mut offsets, mut reads, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        for (operand, binding) in self.kernel.operands.iter().zip(bindings) {
            let (layout, reach, pointers) =
                (operand.layout, operand.reach.x, operand.pointers(self.kernel.rows));
            let bytes = if operand.rows.is_walked() { layout.pixel_bytes() } else { 0 };
            offsets.resize(pointers.end, columns.start * bytes);
            let reached =
                columns.start as isize + reach.low as isize..columns.end as isize + reach.high as isize;
            let inside = reached.start.max(0) as usize..self.width.min(reached.end as usize);
            let Some(end) = end.filter(|_| binding.staging_pitch > 0 && inside.len() < reached.len()) else {
                continue;
            };
            let staged = pointers.enumerate().map(|(count, pointer)| {
                let copy =
                    self.scratch.wrapping_add(binding.staging + (2 * count + end) * binding.staging_pitch);
                Staged {
                    pointer,
                    row: copy.wrapping_offset(-reached.start * bytes as isize),
                    columns: reached.clone(),
                    inside: inside.start * bytes..inside.end * bytes,
                    margins: &binding.margins,
                }
            });
            if operand.is_written { writes.extend(staged) } else { reads.extend(staged) }
        }
        let (vectors, pointers) =
            (columns.len() / self.kernel.lanes(), vec![std::ptr::null_mut(); offsets.len()]);
        self.segments.push(Segment { vectors, is_middle: end.is_none(), offsets, pointers, reads, writes });
    }

    /// # Safety
    ///
    /// `rows` must point to column 0 of the kernel's rows. Those of images need no more than their pixels, and all
    /// others room for the kernel's reach and for a vector more.
    pub unsafe fn run(&mut self, rows: &[*mut u8], stop: &AtomicBool) {
        // The copies are made first, since a load that spans several recent stores has to wait for them.
        for segment in &mut self.segments {
            // SAFETY: the caller's promise.
            unsafe { segment.aim(rows) }
        }
        for Segment { vectors, is_middle, pointers, writes, .. } in &self.segments {
            let part = match is_middle {
                true if self.written.iter().all(|&row| pointers[row].addr().is_multiple_of(64)) => {
                    RowPart::AlignedMiddle
                }
                true => RowPart::Middle,
                false => RowPart::End,
            };
            // SAFETY: the rows of images were staged if the call passes their ends.
            unsafe {
                self.kernel.call(&RowCall { pointers, vectors: *vectors, scratch: self.scratch, part, stop })
            };
            for staged in writes.iter().filter(|_| !stop.load(Ordering::Relaxed)) {
                // SAFETY: the caller's promise.
                unsafe { staged.write_back(rows[staged.pointer]) }
            }
        }
    }
}

impl Segment<'_> {
    /// # Safety
    ///
    /// As for [`Calls::run`].
    unsafe fn aim(&mut self, rows: &[*mut u8]) {
        for ((pointer, row), &offset) in self.pointers.iter_mut().zip(rows).zip(&self.offsets) {
            *pointer = row.wrapping_add(offset);
        }
        for staged in self.reads.iter().chain(&self.writes) {
            self.pointers[staged.pointer] = staged.row.wrapping_add(self.offsets[staged.pointer]);
        }
        for Staged { pointer, row, columns, inside, margins, .. } in &self.reads {
            // SAFETY: `inside` lies in the image's row, and the copy has room for the longest call that is staged.
            unsafe {
                row.wrapping_add(inside.start)
                    .copy_from_nonoverlapping(rows[*pointer].add(inside.start), inside.len());
                margins.copy(rows[*pointer], *row, columns.clone());
            }
        }
    }
}

impl Staged<'_> {
    /// # Safety
    ///
    /// `to` must be the row that this is a copy of.
    unsafe fn write_back(&self, to: *mut u8) {
        let Self { row, ref inside, .. } = *self;
        // SAFETY: both rows have the pixels that are inside the image.
        unsafe { to.add(inside.start).copy_from_nonoverlapping(row.wrapping_add(inside.start), inside.len()) }
    }
}
