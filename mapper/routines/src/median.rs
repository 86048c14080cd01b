//! Medians of large windows, a row at a time, from histograms that slide.
//!
//! | Window | Method | Work for a pixel |
//! |---|---|---|
//! | A rectangle of bytes | Perreault and Hébert's: a histogram for each column, and the window's is the sum of those | Constant |
//! | Any other, of up to 16 bits | Huang's: the pixels of the window's two edges leave and enter its histogram | The edges |

use std::sync::Arc;

use ir::taps::{is_rectangle, rows};
use ir::{Storage, Tap};
use plan::{Point, Reach};

use crate::Vectors;

/// A histogram has two levels, each for half of a pixel's bits. One of a byte has so many bins in each.
const BINS: usize = 16;
/// What one pixel in each bin adds to a cumulative histogram.
static STEPS: [[u8; BINS]; BINS] = {
    let (mut steps, mut at) = ([[0; BINS]; BINS], 0);
    while at < BINS * BINS {
        steps[at / BINS][at % BINS] = (at % BINS >= at / BINS) as u8;
        at += 1;
    }
    steps
};

#[derive(Clone)]
pub struct MedianWindow {
    /// It includes the offset 0.
    pub reach: Reach,
    /// Each unbroken run of taps: where it starts, from the lowest corner of the reach, and its length.
    runs: Arc<[(Point, usize)]>,
    storage: Storage,
    /// How many taps lie below the median.
    rank: usize,
    has_columns: bool,
}

/// The cumulative counts of one column's pixels. The coarse bins come last, after the fine bins of each.
type Column = [[u8; BINS]; BINS + 1];

/// What one strip keeps from row to row. It is empty before the first.
#[derive(Default)]
pub struct MedianState {
    columns: Vec<Column>,
    counts: Vec<u16>,
}

impl MedianWindow {
    pub const MOST_BYTES: u32 = 2;

    pub fn new(taps: &[Tap], storage: Storage) -> Self {
        let reach = Reach::of_taps(taps).union(Reach::default());
        let runs = rows(taps).flat_map(|row| row.chunk_by(|a, b| b.dx == a.dx + 1));
        let runs = runs.map(|run| (Point::new(run[0].dx, run[0].dy) - reach.low(), run.len())).collect();
        Self {
            reach,
            runs,
            storage,
            rank: taps.len() / 2,
            has_columns: storage.bytes() == 1 && is_rectangle(taps),
        }
    }

    pub fn description(&self) -> &'static str {
        if self.has_columns { "a histogram for each column" } else { "a histogram that slides along the row" }
    }

    /// Estimates, from a photograph.
    pub fn cycles_per_pixel(&self) -> f64 {
        if self.has_columns { 30.0 } else { 30.0 + 6.0 * self.runs.len() as f64 }
    }

    /// The bytes of state for each column.
    pub fn column_bytes(&self) -> usize {
        if self.has_columns { size_of::<Column>() } else { 0 }
    }

    /// Writes the row after the last. `rows` are those of the reach, and start at its lowest column.
    pub fn write(&self, vectors: Vectors, state: &mut MedianState, rows: &[&[u8]], out: &mut [u8]) {
        match self.storage {
            Storage::U8 | Storage::I8 if self.has_columns => vectors.run(
                #[inline(always)]
                || self.by_columns(&mut state.columns, rows, out),
            ),
            Storage::U8 | Storage::I8 => self.by_edges::<u8>(&mut state.counts, rows, out),
            _ => self.by_edges::<u16>(&mut state.counts, rows, out),
        }
    }

    /// The bit whose change puts the elements in unsigned order.
    fn sign_bit(&self) -> usize {
        -ir::Range::of(self.storage).min as usize
    }

    #[inline(always)]
    fn by_columns(&self, columns: &mut Vec<Column>, rows: &[&[u8]], out: &mut [u8]) {
        let ((corner, side), sign) = (self.runs[0], self.sign_bit() as u8);
        let row = |at: usize| &rows[corner.y as usize + at][corner.x as usize..][..out.len() + side - 1];
        // The columns hold all the rows but the last.
        if columns.is_empty() {
            columns.resize(out.len() + side - 1, Column::default());
            (1..self.runs.len()).for_each(|at| count(columns, row(at - 1), sign, u8::wrapping_add));
        }
        let (first, last) = (row(0), row(self.runs.len() - 1));
        count(columns, last, sign, u8::wrapping_add);
        let mut coarse = total(&columns[..side - 1], BINS);
        // The fine bins are brought up to date only where the median lies. Each has the column after its window's last.
        let mut fine = [([0; BINS], 0); BINS];
        for (x, pixel) in out.iter_mut().enumerate() {
            let end = x + side;
            slide(&mut coarse, &columns[end - 1][BINS], &[0; BINS]);
            let high = at_most(&coarse, self.rank as u16) % BINS;
            let below = if high == 0 { 0 } else { coarse[high - 1] };
            let (counts, known) = &mut fine[high];
            if 2 * (end - *known) > side {
                *counts = total(&columns[x..end], high);
            } else {
                (*known..end).for_each(|at| slide(counts, &columns[at][high], &columns[at - side][high]));
            }
            *known = end;
            *pixel = (BINS * high + at_most(counts, self.rank as u16 - below)) as u8 ^ sign;
            slide(&mut coarse, &[0; BINS], &columns[x][BINS]);
        }
        count(columns, first, sign, u8::wrapping_sub);
    }

    fn by_edges<T: bytemuck::Pod + Into<usize> + TryFrom<usize>>(
        &self,
        counts: &mut Vec<u16>,
        rows: &[&[u8]],
        out: &mut [u8],
    ) {
        let (bits, sign, out) = (4 * size_of::<T>(), self.sign_bit(), bytemuck::cast_slice_mut::<_, T>(out));
        counts.resize((1 << (2 * bits)) + (1 << bits), 0);
        let (fine, coarse) = counts.split_at_mut(1 << (2 * bits));
        let mut histogram = Histogram { fine, coarse, bits, median: 0, below: 0 };
        let run = |&(start, length): &(Point, usize)| {
            (&bytemuck::cast_slice::<_, T>(rows[start.y as usize])[start.x as usize..], length)
        };
        let runs = Vec::from_iter(self.runs.iter().map(run));
        let inner = |x: usize| runs.iter().flat_map(move |&(row, length)| &row[x..x + length - 1]);
        inner(0).for_each(|&pixel| histogram.change(pixel.into() ^ sign, 1));
        for (x, pixel) in out.iter_mut().enumerate() {
            runs.iter().for_each(|&(row, length)| histogram.change(row[x + length - 1].into() ^ sign, 1));
            *pixel = T::try_from(histogram.find(self.rank) ^ sign).unwrap_or(T::zeroed());
            runs.iter().for_each(|&(row, _)| histogram.change(row[x].into() ^ sign, -1));
        }
        // Emptying the window is faster than clearing all the bins.
        inner(out.len()).for_each(|&pixel| histogram.change(pixel.into() ^ sign, -1));
    }
}

#[inline(always)]
fn count(columns: &mut [Column], row: &[u8], sign: u8, change: impl Fn(u8, u8) -> u8) {
    for (column, &pixel) in columns.iter_mut().zip(row) {
        let [high, low] = [usize::from(pixel ^ sign) / BINS, usize::from(pixel) % BINS];
        for (level, bin) in [(BINS, high), (high, low)] {
            column[level] = std::array::from_fn(|at| change(column[level][at], STEPS[bin][at]));
        }
    }
}

#[inline(always)]
fn total(columns: &[Column], level: usize) -> [u16; BINS] {
    let mut counts = [0; BINS];
    columns.iter().for_each(|column| slide(&mut counts, &column[level], &[0; BINS]));
    counts
}

#[inline(always)]
fn slide(counts: &mut [u16; BINS], entering: &[u8; BINS], leaving: &[u8; BINS]) {
    *counts = std::array::from_fn(|at| {
        counts[at].wrapping_add(entering[at].into()).wrapping_sub(leaving[at].into())
    });
}

/// How many of some cumulative counts do not exceed `rank`. That is the bin of the pixel with that rank.
#[inline(always)]
fn at_most(counts: &[u16; BINS], rank: u16) -> usize {
    let flags: [u8; BINS] = std::array::from_fn(|at| u8::from(counts[at] as i16 <= rank as i16));
    let [low, high]: [u64; 2] = bytemuck::cast(flags);
    ((low + high).wrapping_mul(u64::MAX / 0xFF) >> 56) as usize
}

/// Plain counts, with the last median and how many pixels lie below it.
struct Histogram<'a> {
    fine: &'a mut [u16],
    coarse: &'a mut [u16],
    /// Those of a pixel that a coarse bin ignores.
    bits: usize,
    median: usize,
    below: usize,
}

impl Histogram<'_> {
    fn change(&mut self, pixel: usize, by: i16) {
        self.fine[pixel] = self.fine[pixel].wrapping_add_signed(by);
        self.coarse[pixel >> self.bits] = self.coarse[pixel >> self.bits].wrapping_add_signed(by);
        self.below = self.below.wrapping_add_signed(isize::from(by) * isize::from(pixel < self.median));
    }

    /// Walks from the last median to the new one, by whole coarse bins where it can.
    fn find(&mut self, rank: usize) -> usize {
        let (bits, is_at_seam) = (self.bits, |bin: usize| bin.trailing_zeros() as usize >= self.bits);
        while self.below > rank {
            let whole = usize::from(self.coarse[(self.median - 1) >> bits]);
            let leaps = is_at_seam(self.median) && self.below - whole > rank;
            self.median -= if leaps { 1 << bits } else { 1 };
            self.below -= if leaps { whole } else { self.fine[self.median].into() };
        }
        while self.below + usize::from(self.fine[self.median]) <= rank {
            let whole = usize::from(self.coarse[self.median >> bits]);
            let leaps = is_at_seam(self.median) && self.below + whole <= rank;
            self.below += if leaps { whole } else { self.fine[self.median].into() };
            self.median += if leaps { 1 << bits } else { 1 };
        }
        self.median
    }
}
