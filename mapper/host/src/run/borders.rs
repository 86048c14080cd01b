//! Border rules at run time: the pixels past the ends of a row, as a few runs that are copied from inside it.

#![allow(unsafe_code)]

use std::ops::Range;

use ir::Border;

use crate::rows::AxisMap;

/// An offset of at most twice `length` that reads the same pixels as this one does, within `reach` of it.
pub fn reduced(border: Border, offset: i64, length: usize, reach: i32) -> i64 {
    let (length, furthest) = (length as i64, length as i64 + i64::from(reach));
    border.folding(length).map_or(offset.clamp(-furthest, furthest), |folding| offset % folding.period)
}

/// How a row goes on past its ends.
#[derive(Clone)]
pub struct Continuation {
    pub border: Border,
    /// From the columns of a pass to those of the row. It only shifts them.
    pub map: AxisMap,
    /// The columns of a pixel, which are more than 1 in a long row.
    pub cells: usize,
    /// One pixel of the border's constant, or else any pixel.
    pub fill: Vec<u8>,
}

/// Some of those pixels.
pub struct Margins<'a> {
    fill: &'a [u8],
    runs: Vec<PixelRun>,
}

#[derive(Clone, Copy)]
struct PixelRun {
    to: isize,
    count: usize,
    /// The first pixel that it copies, unless it takes the constant, and the step to the next.
    from: Option<isize>,
    step: isize,
}

impl Continuation {
    /// The columns of the pass that lie in the row.
    pub fn inside(&self) -> Range<isize> {
        -self.map.offset as isize..self.map.length as isize - self.map.offset as isize
    }

    /// The whole pixels that hold those of `columns` which lie outside the row.
    pub fn margins(&self, columns: Range<isize>) -> Margins<'_> {
        let (cells, inside, mut runs) = (self.cells as isize, self.inside(), Vec::<PixelRun>::new());
        let map = AxisMap {
            offset: self.map.offset / cells as i64,
            length: self.map.length / self.cells,
            ..self.map
        };
        let sides =
            [columns.start..inside.start.min(columns.end), inside.end.max(columns.start)..columns.end];
        let pixels =
            |side: Range<isize>| side.start.div_euclid(cells)..(side.end + cells - 1).div_euclid(cells);
        for to in sides.into_iter().filter(|side| !side.is_empty()).flat_map(pixels) {
            let from = map.source(self.border, to as i32).map(|from| from as isize - map.offset as isize);
            if !runs.last_mut().is_some_and(|run| run.extend(to, from)) {
                runs.push(PixelRun { to, count: 1, from, step: 0 });
            }
        }
        Margins { fill: &self.fill, runs }
    }

    /// Writes the constant to the whole pixels that hold `columns`.
    ///
    /// # Safety
    ///
    /// The row must have room for them.
    pub unsafe fn fill_row(&self, row: *mut u8, columns: Range<isize>) {
        let [to, end] = [columns.start, columns.end + self.cells as isize - 1]
            .map(|it| it.div_euclid(self.cells as isize));
        let runs = vec![PixelRun { to, count: (end - to) as usize, from: None, step: 0 }];
        // SAFETY: the caller's promise.
        unsafe { Margins { fill: &self.fill, runs }.copy(row, row) }
    }
}

impl PixelRun {
    fn extend(&mut self, to: isize, from: Option<isize>) -> bool {
        let distance = from.zip(self.from).map_or(0, |(from, first)| from - first);
        let step = if self.count == 1 { distance } else { self.step };
        let fits =
            to == self.to + self.count as isize && step.abs() <= 1 && distance == step * self.count as isize;
        if fits {
            (self.count, self.step) = (self.count + 1, step);
        }
        fits
    }

    /// # Safety
    ///
    /// The pixels of `bytes` must be readable from `from` on, and writable from `to` on.
    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        let copy = |step: isize| {
            for at in 0..self.count {
                // SAFETY: the caller's promise.
                unsafe {
                    to.add(at * bytes)
                        .copy_from_nonoverlapping(from.offset(at as isize * step * bytes as isize), bytes)
                }
            }
        };
        match self.step {
            0 => copy(0),
            1 => copy(1),
            _ => copy(-1),
        }
    }
}

impl Margins<'_> {
    /// Writes them to the row whose column 0 is at `to`.
    ///
    /// # Safety
    ///
    /// `from` must be column 0 of a whole row, and `to` must have room for the margins.
    #[inline]
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8) {
        let bytes = self.fill.len();
        for run in &self.runs {
            let from =
                run.from.map_or(self.fill.as_ptr(), |source| from.wrapping_offset(source * bytes as isize));
            let to = to.wrapping_offset(run.to * bytes as isize);
            // SAFETY: the caller's promise. With a constant size, a pixel is copied without a call.
            unsafe {
                match bytes {
                    1 => run.copy(from, to, 1),
                    2 => run.copy(from, to, 2),
                    3 => run.copy(from, to, 3),
                    4 => run.copy(from, to, 4),
                    6 => run.copy(from, to, 6),
                    8 => run.copy(from, to, 8),
                    12 => run.copy(from, to, 12),
                    16 => run.copy(from, to, 16),
                    _ => run.copy(from, to, bytes),
                }
            }
        }
    }
}
