//! Turns chosen columns of chosen rows into rows, in square blocks that are transposed in registers.

#![allow(unsafe_code)]

use std::ops::Range;

use crate::Vectors;
use crate::element::with_element;
use crate::plane::Transposed;
use crate::shuffle::{CHUNK, Picks, Window};

pub struct Transposition {
    columns: Picks,
    /// For each group of columns that fills a chunk, the windows that hold them.
    groups: Vec<Vec<Window>>,
}

impl Transposition {
    pub fn new(columns: Picks) -> Self {
        let groups = columns.offsets.chunks(CHUNK / columns.element_bytes());
        Self { groups: groups.map(|offsets| columns.windows(offsets)).collect(), columns }
    }

    pub fn length(&self) -> usize {
        self.columns.offsets.len()
    }

    /// How many columns are transposed together.
    pub fn group(&self) -> usize {
        CHUNK / self.columns.element_bytes()
    }

    /// Writes a row for each of `columns`, which start a group. It has an element from each of the `rows`, which are
    /// given in bytes after `from`.
    ///
    /// # Safety
    ///
    /// Each of the rows must be whole, and `to` must have room. All must be aligned to an element.
    pub unsafe fn copy(
        &self,
        vectors: Vectors,
        (from, rows): (*const u8, &[usize]),
        columns: Range<usize>,
        to: Transposed,
    ) {
        let Picks { ref offsets, storage, row_bytes } = self.columns;
        let groups = &self.groups[columns.start / self.group()..columns.end.div_ceil(self.group())];
        let fills_vectors = row_bytes >= CHUNK && rows.len() >= 2 * self.group();
        // SAFETY: the caller's promise. The windows lie in the rows.
        unsafe {
            if fills_vectors && vectors.transpose(self.group(), (from, rows), groups, columns.len(), to) {
                return;
            }
            with_element!(storage, T => for (place, &row) in rows.iter().enumerate() {
                for (line, &offset) in offsets[columns.clone()].iter().enumerate() {
                    let element = from.add(row + offset).cast::<T>().read();
                    to.start.add(line * to.pitch).cast::<T>().add(place).write(element);
                }
            });
        }
    }
}
