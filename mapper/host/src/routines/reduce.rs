//! The sum, the least or the greatest of all pixels.

use std::ops::Range;

use ir::{Combine, Literal, Storage};

use super::element::{Combinable, Total, with_element};
use super::strips::{Worker, share};
use super::{Plane, RoutineSource, Routines, Stopped, Vectors};

impl Routines<'_> {
    /// Bools count as the integers 0 and 1.
    pub fn reduce(&mut self, combine: Combine, source: RoutineSource) -> Result<Literal, Stopped> {
        let strips = self.prepare(source);
        let Self { width, vectors, .. } = *self;
        share(
            &mut self.scratch.workers,
            self.must_stop,
            strips.iter(),
            |Worker { reader, words, .. }, rows| {
                let plane = reader.read(source, width, rows.clone())[0];
                let mut total = i64::identity(combine);
                for y in 0..rows.len() {
                    total = total.combine(reduce_row(vectors, &plane, y, 0..width, combine), combine);
                }
                words.push(total as u64);
            },
        )?;
        let of_strips = self.scratch.workers.iter().flat_map(|worker| &worker.words);
        let total =
            of_strips.fold(i64::identity(combine), |total, &word| total.combine(word as i64, combine));
        Ok(match source.storages()[0] {
            Storage::F32 => Literal::float(f32::from_key(total)),
            _ => Literal::Int(total),
        })
    }
}

/// The key of the total of some columns of a row. There must be one.
pub(super) fn reduce_row(
    vectors: Vectors,
    plane: &Plane,
    y: usize,
    columns: Range<usize>,
    combine: Combine,
) -> i64 {
    with_element!(plane.storage, T => vectors.run(
        #[inline(always)]
        || reduce_elements(plane.row::<T>(y, columns), combine)
    ))
}

#[inline(always)]
fn reduce_elements<T: Combinable>(row: &[T], combine: Combine) -> i64 {
    /// So many 16-bit terms add up within 32 bits.
    const SHORT_TERMS: usize = 1 << 15;

    let mut extreme = row[0].key(combine);
    let mut sum = 0i64;
    match combine {
        Combine::Min => row.iter().for_each(|element| extreme = extreme.min(element.key(Combine::Min))),
        Combine::Max => row.iter().for_each(|element| extreme = extreme.max(element.key(Combine::Max))),
        Combine::Sum if size_of::<T>() <= 2 => {
            for terms in row.chunks(SHORT_TERMS) {
                sum += i64::from(sum_in::<i32>(terms));
            }
        }
        Combine::Sum => sum = sum_in(row),
    }
    if combine == Combine::Sum { sum } else { extreme.into() }
}

#[inline(always)]
fn sum_in<K: Total>(terms: &[impl Combinable]) -> K {
    let mut sum = K::zeroed();
    for &term in terms {
        sum = sum.combine(K::of(term, Combine::Sum), Combine::Sum);
    }
    sum
}
