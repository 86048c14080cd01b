//! Border rules at run time: maps positions outside the image to pixels inside it, and copies those.

#![allow(unsafe_code)]

use ir::Border;
use plan::Span;

use crate::rows::AxisMap;

/// The position that `position` maps to in a line of `length`, or `None` if it takes the border's constant.
#[inline]
pub fn source(border: Border, position: i32, length: usize) -> Option<usize> {
    border.source(position, length as i32).ok().map(|source| source as usize)
}

/// An offset of at most twice `length` that reads the same pixels.
pub fn reduced(border: Border, offset: i64, length: usize) -> i32 {
    let length = length as i64;
    border.folding(length).map_or(offset.clamp(-length, length), |folding| offset % folding.period) as i32
}

/// The pixels beside a row that are read, and what each holds.
#[derive(Default)]
pub struct RowMargins {
    /// Each as a column, and the column that it copies.
    columns: Vec<(isize, Option<isize>)>,
    /// One pixel of the border's constant.
    pub fill: Vec<u8>,
}

impl RowMargins {
    /// The row of `width` is the piece of an image's row that `map` selects.
    pub fn new(border: Border, span: Span, (width, map): (usize, AxisMap), fill: Vec<u8>) -> Self {
        let outside = (span.low..0).chain(width as i32..width as i32 + span.high);
        let source = |column| map.source(border, column).map(|source| source as isize - map.offset as isize);
        Self { columns: outside.map(|column| (column as isize, source(column))).collect(), fill }
    }

    /// Writes the margin pixels within `columns` into the row whose column 0 is at `to`.
    ///
    /// # Safety
    ///
    /// `from` must be a whole row, and `to` must have room for `columns`.
    #[inline]
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, columns: std::ops::Range<isize>) {
        let bytes = self.fill.len();
        for &(column, source) in self.columns.iter().filter(|(column, _)| columns.contains(column)) {
            let from =
                source.map_or(self.fill.as_ptr(), |source| from.wrapping_offset(source * bytes as isize));
            // SAFETY: the caller's promise.
            unsafe { copy_pixel(from, to.wrapping_offset(column * bytes as isize), bytes) }
        }
    }

    /// # Safety
    ///
    /// `to` must have room for `count` pixels.
    pub unsafe fn fill_row(&self, to: *mut u8, count: usize) {
        // SAFETY: the caller's promise.
        let row = unsafe { std::slice::from_raw_parts_mut(to, count * self.fill.len()) };
        row[..self.fill.len()].copy_from_slice(&self.fill);
        let mut done = self.fill.len();
        while done < row.len() {
            row.copy_within(..done.min(row.len() - done), done);
            done *= 2;
        }
    }
}

/// A call of `memcpy` would take longer than the copy of a common pixel.
///
/// # Safety
///
/// As for `copy_nonoverlapping`.
#[inline]
pub unsafe fn copy_pixel(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => to.write(from.read()),
            2 => to.cast::<u16>().write_unaligned(from.cast::<u16>().read_unaligned()),
            4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
            _ => to.copy_from_nonoverlapping(from, bytes),
        }
    }
}
