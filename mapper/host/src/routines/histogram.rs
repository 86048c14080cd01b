//! Histograms. Each thread counts into tables of its own, which are added at the end.

use ir::{Combine, Storage};

use super::element::{load, store};
use super::strips::{Worker, share};
use super::{Plane, PlaneMut, Routines, Source, Stopped, Vectors};

/// Neighbours are often equal, and an addition to a count waits for the previous one. So they take turns
/// among this many counts for each bin.
const TURNS: usize = 4;
/// With more bins than this, the turns would cost more in cache misses than they save.
const MOST_BINS_WITH_TURNS: usize = 4096;
const BYTE_VALUES: usize = 256;
/// So many pixels are widened at a time.
const PIECE: usize = 512;

impl Routines<'_> {
    /// The operands are the values and, if there is a second, their weights. `table` is one row of `bins`.
    pub fn histogram(&mut self, source: Source, bins: usize, table: PlaneMut) -> Result<(), Stopped> {
        let strips = self.prepare(source);
        let Self { width, vectors, .. } = *self;
        let counts_bytes = matches!(source.storages()[..], [Storage::Bool | Storage::U8]);
        let turns = if counts_bytes || bins > MOST_BINS_WITH_TURNS { 1 } else { TURNS };
        share(&mut self.scratch.workers, self.must_stop, strips.iter(), |Worker { reader, words }, rows| {
            let operands = reader.read(source, width, rows.clone());
            words.resize(if counts_bytes { BYTE_VALUES } else { (bins + 1) * turns }, 0);
            if counts_bytes {
                vectors.count_bytes(
                    (0..rows.len()).map(|y| operands[0].row(y, 0..width)),
                    words.first_chunk_mut().expect("each byte has a count"),
                );
            } else {
                add_weights(vectors, &operands, [width, rows.len()], turns, words);
            }
        })?;
        let mut totals = vec![0i64; bins];
        for worker in &self.scratch.workers {
            for (total, counts) in totals.iter_mut().zip(worker.words.chunks(turns)) {
                *total = counts.iter().fold(*total, |total, &count| total.wrapping_add_unsigned(count));
            }
        }
        store(&totals, table.storage, &mut table.bytes[..bins * table.storage.bytes() as usize]);
        Ok(())
    }
}

/// The last bin of `sums` takes the values that are out of range.
fn add_weights(
    vectors: Vectors,
    operands: &[Plane],
    [width, rows]: [usize; 2],
    turns: usize,
    sums: &mut [u64],
) {
    let outside = (sums.len() / turns - 1) as u64;
    let mut pieces = [[1i64; PIECE]; 2];
    for y in 0..rows {
        for start in (0..width).step_by(PIECE) {
            let columns = start..width.min(start + PIECE);
            for (plane, piece) in operands.iter().zip(&mut pieces) {
                vectors.run(
                    #[inline(always)]
                    || load(plane, y, columns.clone(), Combine::Sum, piece),
                );
            }
            let [values, weights] = &pieces;
            for (x, (&value, &weight)) in values[..columns.len()].iter().zip(weights).enumerate() {
                let sum = &mut sums[(value as u64).min(outside) as usize * turns + (x & (turns - 1))];
                *sum = sum.wrapping_add_signed(weight);
            }
        }
    }
}
