//! Histograms: counts, sums of weights, and maxima of weights that are not negative. Each thread fills tables of its
//! own, which are combined at the end.

use ir::{Combine, Storage};

use crate::element::{Total, load, store, with_combine};
use crate::strips::{Worker, for_each_strip};
use crate::{Plane, PlaneMut, RoutineSource, Routines, Stopped, Vectors};

/// Neighbours are often equal, and an addition to a count waits for the previous one. So they take turns
/// among this many counts for each bin.
const TURNS: usize = 4;
/// With more bins than this, the turns would cost more in cache misses than they save.
const MOST_BINS_WITH_TURNS: usize = 4096;
const BYTE_VALUES: usize = 256;
/// A smaller image does not repay the tables of pairs.
const LEAST_PIXELS_FOR_PAIRS: usize = 1 << 14;
/// So many pixels are widened at a time.
const PIECE: usize = 512;

impl Routines<'_> {
    /// The operands are the values and, if there is a second, their weights. `table` is one row of `bins`.
    pub fn histogram(
        &mut self,
        combine: Combine,
        source: RoutineSource,
        bins: usize,
        table: PlaneMut,
    ) -> Result<(), Stopped> {
        let strips = self.prepare(source);
        let Self { width, height, vectors, .. } = *self;
        let counts_bytes = combine == Combine::Sum
            && matches!(source.storages()[..], [Storage::Bool | Storage::U8])
            && width * height >= LEAST_PIXELS_FOR_PAIRS;
        let turns = if counts_bytes || bins > MOST_BINS_WITH_TURNS { 1 } else { TURNS };
        for_each_strip(
            &mut self.scratch.workers,
            self.must_stop,
            strips,
            |Worker { reader, words, .. }, rows| {
                let operands = reader.read(source, width, rows.clone());
                if counts_bytes {
                    count_bytes(vectors, &mut (0..rows.len()).map(|y| operands[0].row(y, 0..width)), words);
                } else {
                    words.resize((bins + 1) * turns, 0);
                    add_weights(vectors, combine, &operands, [width, rows.len()], turns, words);
                }
            },
        )?;
        let mut totals = vec![0i64; bins];
        for worker in &mut self.scratch.workers {
            if counts_bytes {
                vectors.run(
                    #[inline(always)]
                    || add_pairs(&mut worker.words),
                );
            }
            for (total, counts) in totals.iter_mut().zip(worker.words.chunks(turns)) {
                *total = counts.iter().fold(*total, |total, &count| total.combine(count as i64, combine));
            }
        }
        store(&totals, table.storage, &mut table.bytes[..bins * table.storage.bytes() as usize]);
        Ok(())
    }
}

/// For each pair of bytes, the low 8 bits of its count. Two tables take turns, and lie in different cache sets.
type PairCounts = [[u8; BYTE_VALUES * BYTE_VALUES + 64]; 2];

/// `words` has the count of each byte, and then what is still counted in pairs, which halves the increments.
fn count_bytes(vectors: Vectors, rows: &mut dyn Iterator<Item = &[u8]>, words: &mut Vec<u64>) {
    words.resize(words.len().max(BYTE_VALUES), 0);
    vectors.count_bytes(rows, words.first_chunk_mut().expect("each byte has a count"));
    for row in rows {
        words.resize(BYTE_VALUES + size_of::<PairCounts>() / size_of::<u64>(), 0);
        let (counts, pairs) = words.split_first_chunk_mut::<BYTE_VALUES>().expect("each byte has a count");
        let tables: &mut PairCounts = tables_in(pairs);
        let (pieces, rest) = row.as_chunks::<16>();
        for piece in pieces {
            for (turn, &pair) in piece.as_chunks::<2>().0.iter().enumerate() {
                let pair = u16::from_le_bytes(pair);
                let count = &mut tables[turn % 2][usize::from(pair)];
                *count = count.wrapping_add(1);
                if *count == 0 {
                    carry(pair, counts);
                }
            }
        }
        rest.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    }
}

#[cold]
fn carry(pair: u16, counts: &mut [u64; BYTE_VALUES]) {
    pair.to_le_bytes().into_iter().for_each(|byte| counts[usize::from(byte)] += 1 << u8::BITS);
}

fn tables_in(words: &mut [u64]) -> &mut PairCounts {
    bytemuck::cast_slice_mut(words).as_chunks_mut().0.first_chunk_mut().expect("the words are the two tables")
}

/// Leaves only the count of each byte.
#[inline(always)]
fn add_pairs(words: &mut Vec<u64>) {
    let Some((counts, pairs @ [_, ..])) = words.split_first_chunk_mut::<BYTE_VALUES>() else { return };
    for table in tables_in(pairs) {
        let mut columns = [0_u16; BYTE_VALUES];
        for (count, row) in counts.iter_mut().zip(table.as_chunks::<BYTE_VALUES>().0) {
            *count += u64::from(row.iter().map(|&pairs| u16::from(pairs)).sum::<u16>());
            columns.iter_mut().zip(row).for_each(|(sum, &pairs)| *sum += u16::from(pairs));
        }
        counts.iter_mut().zip(columns).for_each(|(count, sum)| *count += u64::from(sum));
    }
    words.truncate(BYTE_VALUES);
}

/// The last bin of `sums` takes the values that are out of range.
fn add_weights(
    vectors: Vectors,
    combine: Combine,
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
            with_combine!(combine, C => for (x, (&value, &weight)) in values[..columns.len()].iter().zip(weights).enumerate() {
                let sum = &mut sums[(value as u64).min(outside) as usize * turns + (x & (turns - 1))];
                *sum = (*sum as i64).combine(weight, C) as u64;
            });
        }
    }
}
