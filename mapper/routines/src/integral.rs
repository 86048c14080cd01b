//! The summed-area table of bytes. It is the commonest scan by far, and worth loops of its own.

use std::ops::Range;

use crate::strips::to_cache_line;
use crate::{Plane, PlaneMut, Vectors};

/// So many bytes add up within 16 bits.
const SHORT_ROWS: usize = 256;

/// Adds the first `rows` rows to the totals of the columns.
pub(crate) fn add_rows(vectors: Vectors, bytes: &Plane, rows: usize, columns: &mut [i32]) {
    let width = columns.len();
    let mut sums = vec![0u16; width];
    vectors.run(
        #[inline(always)]
        || {
            for y in 0..rows {
                for (sum, &byte) in sums.iter_mut().zip(bytes.row::<u8>(y, 0..width)) {
                    *sum += u16::from(byte);
                }
                if (y + 1) % SHORT_ROWS == 0 || y + 1 == rows {
                    for (total, sum) in columns.iter_mut().zip(&mut sums) {
                        *total = total.wrapping_add(std::mem::take(sum).into());
                    }
                }
            }
        },
    );
}

/// Writes a strip of 32-bit sums, given the totals of the columns above it.
pub(crate) fn write(
    vectors: Vectors,
    streams: bool,
    bytes: &Plane,
    rows: usize,
    columns: &mut [i32],
    out: PlaneMut,
) {
    let (width, mut streamer) = (columns.len(), vectors.streamer());
    // From here on each holds the result above it, to which a row adds only its own running sum.
    for x in 1..width {
        columns[x] = columns[x].wrapping_add(columns[x - 1]);
    }
    for y in 0..rows {
        let terms: &[u8] = bytes.row(y, 0..width);
        let sums: &mut [i32] = bytemuck::cast_slice_mut(&mut out.bytes[y * out.stride..][..4 * width]);
        let one_by_one = |part: Range<usize>, mut carry: i32, above: &mut [i32], sums: &mut [i32]| {
            for ((sum, above), &term) in
                sums[part.clone()].iter_mut().zip(&mut above[part.clone()]).zip(&terms[part])
            {
                carry += i32::from(term);
                *above = above.wrapping_add(carry);
                *sum = *above;
            }
            carry
        };
        let head = to_cache_line(sums);
        let mut carry = one_by_one(0..head, 0, columns, sums);
        let done =
            streamer.integrate(streams, &terms[head..], &mut carry, &mut columns[head..], &mut sums[head..]);
        one_by_one(head + done..width, carry, columns, sums);
    }
    // The next strip may start from these.
    for x in (1..width).rev() {
        columns[x] = columns[x].wrapping_sub(columns[x - 1]);
    }
}
