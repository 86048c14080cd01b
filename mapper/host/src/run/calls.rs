//! Splits a row into calls of a kernel: one for the aligned middle, and an overlapping one for each end.
//!
//! The few vectors that would read past an image's row work on a *staged* copy of its end. Whatever is the same for
//! every row is computed once.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use routines::processor::CACHE_LINE;

use super::borders::Margins;
use super::pass::Binding;
use crate::rows::{RowCall, RowKernel, RowOperand, RowPart, RowSet};

pub struct Calls<'a> {
    kernel: &'a RowKernel,
    scratch: *mut u8,
    prefetches: usize,
    /// The pointers of the rows that it writes, if they may bypass the caches.
    streamed: Option<Vec<usize>>,
    segments: Vec<Segment<'a>>,
}

/// Some vectors of a row.
struct Segment<'a> {
    vectors: usize,
    is_middle: bool,
    /// For each pointer, the bytes from column 0 to the first vector.
    offsets: Vec<isize>,
    /// The last two are the start and the stride of its prefetches.
    pointers: Vec<*mut u8>,
    staged: Vec<Staged<'a>>,
}

/// Copies of the end of an operand's rows.
struct Staged<'a> {
    operand: &'a RowOperand,
    pointers: Range<usize>,
    /// Column 0 of each copy, which may lie outside it, and the row that it holds. They take the rows in turn, so that a
    /// row is copied once for all the calls that read it.
    copies: Vec<(*mut u8, *const u8)>,
    /// The bytes of the columns that the call reaches inside the image, and the pixels that it reaches outside.
    inside: Range<isize>,
    margins: Margins<'a>,
}

/// The columns at which a kernel reads and writes only inside the images. There may be none.
pub fn interior(
    kernel: &RowKernel,
    insides: impl Iterator<Item = Range<isize>>,
    width: usize,
) -> Range<isize> {
    let images = kernel.operands.iter().zip(insides).filter(|(operand, _)| operand.rows.is_bounded());
    images.fold(0..width as isize, |all, (operand, inside)| {
        let reach = operand.reach.x;
        all.start.max(inside.start - reach.low as isize)..all.end.min(inside.end - reach.high as isize)
    })
}

impl<'a> Calls<'a> {
    /// Computes `columns` of rows of `width`. `alignment` is the first column at which the first target is aligned.
    /// Columns too few for a middle are a single call, as are any that lie only in line buffers. Only such a call may
    /// pass their ends.
    pub fn new(
        kernel: &'a RowKernel,
        bindings: &'a [Binding],
        columns: Range<isize>,
        [width, alignment]: [usize; 2],
        scratch: *mut u8,
    ) -> Self {
        let (lanes, interior) =
            (kernel.lanes() as isize, interior(kernel, bindings.iter().map(|it| it.row.inside()), width));
        // For longer vectors, alignment gains less than the extra vector costs.
        let alignment = if lanes <= 64 { alignment as isize % lanes } else { 0 };
        let aligned = |column: isize| alignment + (column - alignment).div_euclid(lanes) * lanes;
        let start = aligned(interior.start.max(columns.start) + lanes - 1);
        let end = aligned(interior.end.min(columns.end));
        let whole = |columns: Range<isize>| columns.len().next_multiple_of(lanes as usize) as isize;
        let written = kernel.operands.iter().filter(|operand| operand.is_written);
        let streamed = Some(written.flat_map(|operand| operand.pointers(kernel.rows)).collect());
        let mut calls =
            Self { kernel, scratch, prefetches: kernel.prefetches(), streamed, segments: Vec::new() };
        let has_room = |operand: &RowOperand| !operand.rows.is_bounded() && operand.rows != RowSet::X;
        if !kernel.has_loop && kernel.operands.iter().all(has_room) {
            calls.add(bindings, aligned(columns.start)..aligned(columns.end + lanes - 1), None);
        } else if start >= end {
            calls.add(bindings, columns.start..columns.start + whole(columns), Some(0));
        } else {
            calls.add(bindings, start..end, None);
            calls.add(bindings, columns.start..columns.start + whole(columns.start..start), Some(0));
            calls.add(bindings, columns.end - whole(end..columns.end)..columns.end, Some(1));
        }
        calls
    }

    /// For rows that are about to be read again.
    pub fn keep_in_cache(&mut self) {
        self.streamed = None;
    }

    /// Has the next row's middle prefetch so many bytes, or as many of them as it has time for.
    pub fn prefetch(&mut self, start: *mut u8, bytes: usize) {
        if let Some(Segment { vectors, pointers, .. }) = self.segments.first_mut()
            && let [.., cursor, stride] = &mut pointers[..]
        {
            let apart = bytes.div_ceil((*vectors * self.prefetches).max(1)).min(CACHE_LINE);
            (*cursor, *stride) = (start, std::ptr::without_provenance_mut(apart));
        }
    }

    /// Adds a call. Each `end` has its own staging memory.
    fn add(&mut self, bindings: &'a [Binding], columns: Range<isize>, end: Option<usize>) {
        if columns.is_empty() {
            return;
        }
        let (mut offsets, mut staged) = (Vec::new(), Vec::new());
        for (operand, binding) in self.kernel.operands.iter().zip(bindings) {
            let (reach, pointers) = (operand.reach.x, operand.pointers(self.kernel.rows));
            let bytes = if operand.rows.is_walked() { operand.layout.pixel_bytes() as isize } else { 0 };
            offsets.resize(pointers.end, columns.start * bytes);
            let (reached, row) =
                (columns.start + reach.low as isize..columns.end + reach.high as isize, binding.row.inside());
            let inside = reached.start.max(row.start)..reached.end.min(row.end);
            let Some(end) = end.filter(|_| operand.rows.is_bounded() && inside != reached) else { continue };
            let copy = |count: usize| {
                let copy =
                    self.scratch.wrapping_add(binding.staging + (2 * count + end) * binding.staging_pitch);
                (
                    copy.wrapping_offset((binding.row.cells as isize - 1 - reached.start) * bytes),
                    std::ptr::null(),
                )
            };
            staged.push(Staged {
                operand,
                copies: (0..pointers.len()).map(copy).collect(),
                pointers,
                inside: inside.start * bytes..inside.end * bytes,
                // What lies beyond the reach of the image's pixels only fills lanes that are not kept.
                margins: binding
                    .row
                    .margins(reached.start..reached.end.min(binding.width as isize + reach.high as isize)),
            });
        }
        let (vectors, mut pointers) =
            (columns.len() / self.kernel.lanes(), vec![self.scratch; offsets.len() + 2]);
        pointers[offsets.len() + 1] = std::ptr::null_mut();
        self.segments.push(Segment { vectors, is_middle: end.is_none(), offsets, pointers, staged });
    }

    /// Computes the rows from `first` on.
    ///
    /// # Safety
    ///
    /// `rows` must point to column 0 of the kernel's rows. Those of images need no more than their pixels, and all
    /// others room for the kernel's reach and for a vector more at each end.
    pub unsafe fn run(&mut self, first: i32, rows: &[*mut u8], stop: &AtomicBool) {
        // The copies are made first, since a load that spans several recent stores has to wait for them.
        for segment in &mut self.segments {
            // SAFETY: the caller's promise.
            unsafe { segment.aim(first, rows) }
        }
        for Segment { vectors, is_middle, offsets, pointers, staged } in &self.segments {
            let is_aligned =
                |written: &Vec<usize>| written.iter().all(|&row| pointers[row].addr().is_multiple_of(64));
            let part = match is_middle {
                true if self.streamed.as_ref().is_some_and(is_aligned) => RowPart::AlignedMiddle,
                true => RowPart::Middle,
                false => RowPart::End,
            };
            // SAFETY: the rows of images were staged if the call passes their ends.
            unsafe {
                self.kernel.call(&RowCall { pointers, vectors: *vectors, scratch: self.scratch, part, stop })
            };
            for staged in staged.iter().filter(|it| it.operand.is_written && !stop.load(Ordering::Relaxed)) {
                for pointer in staged.pointers.clone() {
                    // SAFETY: the caller's promise.
                    unsafe {
                        staged
                            .copy_inside(pointers[pointer].wrapping_offset(-offsets[pointer]), rows[pointer])
                    }
                }
            }
        }
    }
}

impl Segment<'_> {
    /// # Safety
    ///
    /// As for [`Calls::run`].
    unsafe fn aim(&mut self, first: i32, rows: &[*mut u8]) {
        for ((pointer, row), &offset) in self.pointers.iter_mut().zip(rows).zip(&self.offsets) {
            *pointer = row.wrapping_offset(offset);
        }
        for staged in &mut self.staged {
            let (count, is_constant) = (staged.copies.len(), matches!(staged.operand.rows, RowSet::Image(_)));
            let mut turn = first.rem_euclid(count as i32) as usize;
            for pointer in staged.pointers.clone() {
                let (row, (copy, held)) = (rows[pointer], staged.copies[turn]);
                if !(staged.operand.is_written || is_constant && held == row) {
                    // SAFETY: the copy has room for the longest call that is staged.
                    unsafe {
                        staged.copy_inside(row, copy);
                        staged.margins.copy(row, copy);
                    }
                }
                (self.pointers[pointer], staged.copies[turn].1) =
                    (copy.wrapping_offset(self.offsets[pointer]), row);
                turn = if turn + 1 == count { 0 } else { turn + 1 };
            }
        }
    }
}

impl Staged<'_> {
    /// # Safety
    ///
    /// One must be column 0 of a row, and the other that of its copy.
    unsafe fn copy_inside(&self, from: *const u8, to: *mut u8) {
        let (start, length) = (self.inside.start, self.inside.len());
        // SAFETY: both have the pixels that are inside the image.
        unsafe { to.wrapping_offset(start).copy_from_nonoverlapping(from.wrapping_offset(start), length) }
    }
}
