//! The sum, the least or the greatest of all pixels, for several operands at once.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ir::{Combine, Literal, Storage};

use crate::element::{Combinable, Total, with_element};
use crate::exact_sum::ExactSum;
use crate::strips::{Worker, for_each_strip};
use crate::{Plane, RoutineSource, Routines, Stopped, Vectors};

/// So many pixels of each operand are reduced in turn, so that operands which are one image come from the cache.
const PIECE: usize = 4096;
/// Independent extremes, which keep the vector units busy.
const LANES: usize = 64;

/// What is known of one reduction: the key of its total, or a sum of f32.
#[derive(Clone, Copy)]
struct Partial {
    combine: Combine,
    key: i64,
    sum: ExactSum,
}

impl Routines<'_> {
    /// Each operand has its own way to combine. Bools count as the integers 0 and 1.
    pub fn reduce(&mut self, combines: &[Combine], source: RoutineSource) -> Result<Vec<Literal>, Stopped> {
        let (strips, Self { width, vectors, .. }) = (self.prepare(source), &*self);
        let (width, vectors) = (*width, *vectors);
        let start =
            |&combine: &Combine| Partial { combine, key: i64::identity(combine), sum: ExactSum::default() };
        let totals = Mutex::new(Vec::from_iter(combines.iter().map(start)));
        for_each_strip(&mut self.scratch.workers, self.must_stop, strips, |Worker { reader, .. }, rows| {
            let (planes, mut own) =
                (reader.read(source, width, rows.clone()), Vec::from_iter(combines.iter().map(start)));
            let is_dense = planes.iter().all(|plane| plane.stride == width * plane.storage.bytes() as usize);
            let (lines, length) = if is_dense { (1, width * rows.len()) } else { (rows.len(), width) };
            for (y, first) in (0..lines).flat_map(|y| (0..length).step_by(PIECE).map(move |first| (y, first)))
            {
                for (partial, plane) in own.iter_mut().zip(&planes) {
                    partial.add(vectors, plane, y, first..length.min(first + PIECE));
                }
            }
            for (total, own) in totals.lock().unwrap_or_else(PoisonError::into_inner).iter_mut().zip(&own) {
                total.key = total.key.combine(own.key, own.combine);
                total.sum.merge(&own.sum);
            }
        })?;
        let result = |(total, storage): (Partial, Storage)| match (storage, total.combine) {
            (Storage::F32, Combine::Sum) => Literal::float(total.sum.rounded()),
            (Storage::F32, _) => Literal::float(f32::from_key(total.key)),
            _ => Literal::Int(total.key),
        };
        let totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(totals.into_iter().zip(source.storages()).map(result).collect())
    }
}

impl Partial {
    fn add(&mut self, vectors: Vectors, plane: &Plane, y: usize, columns: Range<usize>) {
        if (plane.storage, self.combine) == (Storage::F32, Combine::Sum) {
            return vectors.run_widest(
                #[inline(always)]
                || self.sum.add(vectors, plane.row(y, columns)),
            );
        }
        self.key = self.key.combine(reduce_row(vectors, plane, y, columns, self.combine), self.combine);
    }
}

/// The key of the total of some columns of a row. There must be one.
pub(crate) fn reduce_row(
    vectors: Vectors,
    plane: &Plane,
    y: usize,
    columns: Range<usize>,
    combine: Combine,
) -> i64 {
    let quick = vectors.run_widest(
        #[inline(always)]
        || match (plane.storage, combine) {
            (Storage::F32, _) => {
                plain_extreme(plane.row(y, columns.clone()), combine).map(|it| it.key(combine).into())
            }
            (Storage::Bool | Storage::U8, Combine::Sum) => Some(sum_of_bytes(plane.row(y, columns.clone()))),
            _ => None,
        },
    );
    quick.unwrap_or_else(|| {
        with_element!(plane.storage, T => vectors.run_widest(
            #[inline(always)]
            || reduce_elements(plane.row::<T>(y, columns), combine)
        ))
    })
}

/// The bits of f32s of one sign are in the order of their sizes. So three extremes of integers decide, unless one is a NaN.
#[inline(always)]
fn plain_extreme(row: &[f32], combine: Combine) -> Option<f32> {
    let (mut least, mut greatest, mut most_negative) = (i32::MAX, i32::MIN, 0);
    for bits in row.iter().map(|pixel| pixel.to_bits()) {
        (least, greatest) = (least.min(bits.cast_signed()), greatest.max(bits.cast_signed()));
        most_negative = most_negative.max(bits);
    }
    let [nearest_zero, highest, lowest] =
        [least.cast_unsigned(), greatest.cast_unsigned(), most_negative].map(f32::from_bits);
    let extreme = match combine {
        Combine::Min if lowest.is_sign_negative() => lowest,
        Combine::Max if highest.is_sign_positive() => highest,
        _ => nearest_zero,
    };
    (!highest.is_nan() && !lowest.is_nan()).then_some(extreme)
}

/// Adds the two bytes of each 16-bit lane, so that nothing is widened.
#[inline(always)]
fn sum_of_bytes(row: &[u8]) -> i64 {
    /// So many pairs of bytes add up within 16 bits.
    const MOST_PAIRS: usize = 128;
    let (whole, rest) = row.as_chunks::<LANES>();
    let mut total = sum_in::<i32>(rest).into();
    for block in whole.chunks(MOST_PAIRS) {
        let mut sums = [0_u16; LANES / 2];
        for &bytes in block {
            let pairs: [u16; LANES / 2] = bytemuck::cast(bytes);
            sums.iter_mut().zip(pairs).for_each(|(sum, pair)| *sum += (pair & 0xFF) + (pair >> 8));
        }
        total += i64::from(sum_in::<i32>(&sums));
    }
    total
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
