//! Plans the row caches of a pass.
//!
//! A kernel loads neighbouring pixels from neighbouring addresses. Where an image's pixels lie otherwise, its rows are
//! resampled into a cache as the pass comes to them. The map from row to row costs nothing, since it only chooses
//! pointers. So reads that differ only in it share a cache, and an enlargement resamples each row once.
//!
//! ```text
//! a[2x, 2y] + a[2x + 1, 2y] + a[2x, 2y + 1]    =>    even = cache(a[2x, _]); odd = cache(a[2x + 1, _])
//!                                                    even[x, 2y] + odd[x, 2y] + even[x, 2y + 1]
//! ```

use std::ops::Range;

use ir::{Border, Storage};
use plan::{Buffer, Program, Reach};
use routines::processor::CACHE_LINE;
use routines::{Picks, RowShuffle, Transposition, Vectors};

use crate::rows::{Channel, RowKernel, RowOperand, RowSet};

/// What a shuffle or a transposition stores at a time.
const VECTOR_BYTES: usize = 64;

pub struct RowCache {
    pub source: Buffer,
    pub source_storage: Storage,
    /// One of the operands that it serves, with the reach of all.
    pub operand: RowOperand,
    /// The columns of the pass that it holds, and those of them that do not take the border's constant.
    pub columns: Range<i32>,
    pub inside: Range<i32>,
    /// How many entries it has, and the rows that are filled together as one.
    pub entries: usize,
    pub entry_rows: usize,
    pub mover: Mover,
}

pub enum Mover {
    Shuffle(RowShuffle),
    /// The transposition has a column for each row of the pass from `top` on. `rows` has the byte offset of a row
    /// for each column that is inside.
    Transpose {
        columns: Transposition,
        top: i32,
        rows: Vec<usize>,
    },
}

/// The caches for the operands of some kernels.
pub fn plan<'k>(
    program: &Program,
    size: [usize; 2],
    kernels: impl Iterator<Item = &'k RowKernel>,
    vectors: Vectors,
) -> Vec<RowCache> {
    // With each, how many rows each of its readers needs at once.
    let mut groups: Vec<(Buffer, RowOperand, Vec<usize>)> = Vec::new();
    for (kernel, operand) in kernels.flat_map(|kernel| kernel.operands.iter().map(move |it| (kernel, it))) {
        let (RowSet::Cached(source), rows) = (operand.rows, operand.pointers(kernel.rows).len()) else {
            continue;
        };
        match groups.iter_mut().find(|(_, first, _)| share_rows(first, operand)) {
            Some((_, first, readers)) => {
                first.reach = first.reach.union(operand.reach);
                readers.push(rows);
            }
            None => groups.push((source, *operand, vec![rows])),
        }
    }
    let cache = |(source, operand, readers): (_, _, Vec<_>)| {
        RowCache::new(program, size, source, operand, &readers, vectors)
    };
    groups.into_iter().map(cache).collect()
}

/// One channel of some pixels, in a row of `width`.
pub(super) fn picks(layout: Channel, columns: impl Iterator<Item = usize>, width: usize) -> Picks {
    let offset = |column| column * layout.pixel_bytes() + layout.channel * layout.element_bytes();
    Picks {
        offsets: columns.map(offset).collect(),
        storage: layout.storage,
        row_bytes: width * layout.pixel_bytes(),
    }
}

fn share_rows(a: &RowOperand, b: &RowOperand) -> bool {
    let key = |&RowOperand { rows, border, sampling, .. }: &RowOperand| {
        (rows, border, sampling.along, sampling.swaps_axes.then_some(sampling.down))
    };
    key(a) == key(b)
}

impl RowCache {
    fn new(
        program: &Program,
        [width, height]: [usize; 2],
        source: Buffer,
        operand: RowOperand,
        readers: &[usize],
        vectors: Vectors,
    ) -> Self {
        let RowOperand { reach: Reach { x, y }, border, sampling, .. } = operand;
        let layout = Channel::of(&program.buffers[source]);
        let source_width = program.extent(program.buffers[source].domain).x as usize;
        // The columns start at a whole vector, and the entries of a transposition at a whole cache line.
        let (vector, line) = (VECTOR_BYTES / layout.element_bytes(), CACHE_LINE / layout.element_bytes());
        let aligned = |low: i32, unit: usize| low.div_euclid(unit as i32) * unit as i32;
        let columns = aligned(x.low, vector)..width as i32 + x.high;
        let sources = columns.clone().filter_map(|column| sampling.along.source(border, column));
        let first = columns.clone().find(|&column| sampling.along.source(border, column).is_some());
        let inside = first.map_or(0..0, |first| first..first + sources.clone().count() as i32);
        let (entry_rows, mover) = if sampling.swaps_axes {
            // No row that takes the constant is looked up.
            let rule = if border.constant().is_some() { Border::Nearest } else { border };
            let (top, rows) = (
                aligned(y.low, line),
                sources.map(|row| row * source_width * layout.pixel_bytes()).collect(),
            );
            let lines = (top..height as i32 + y.high).filter_map(|row| sampling.down.source(rule, row));
            (
                line,
                Mover::Transpose {
                    columns: Transposition::new(picks(layout, lines, source_width)),
                    top,
                    rows,
                },
            )
        } else {
            (1, Mover::Shuffle(RowShuffle::new(picks(layout, sources, source_width), vectors)))
        };
        let entries = readers.iter().map(|rows| (rows - 1).div_ceil(entry_rows) + 1).sum();
        Self { source, source_storage: layout.storage, operand, columns, inside, entries, entry_rows, mover }
    }

    pub fn serves(&self, operand: &RowOperand) -> bool {
        share_rows(&self.operand, operand)
    }

    /// It is wider than the source's if that cannot hold the border's constant.
    pub fn storage(&self) -> Storage {
        self.operand.layout.storage
    }

    pub fn description(&self) -> String {
        let how = match self.mover {
            Mover::Shuffle(_) => "resampled by shuffles",
            Mover::Transpose { .. } => "transposed in blocks",
        };
        format!(
            "rows are {how} into a cache of {} rows of {}",
            self.entries * self.entry_rows,
            self.storage()
        )
    }
}
