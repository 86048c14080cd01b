//! Scatters: sums of integers, and maxima of integers that are not negative. Both start from 0.
//!
//! Each thread has its own copy of a small result, and those are combined at the end. A large result exists once. A
//! strip then claims the part that it sends to, so strips run side by side as far as those parts are disjoint.

use std::ops::Range;

use ir::Combine;

use crate::claims::Claims;
use crate::element::{Combinable, Total, load, with_combine, with_element};
use crate::strips::{Worker, share};
use crate::{Plane, PlaneMut, RoutineSource, Routines, Stopped, Vectors};

/// A larger copy for each thread would leave its cache.
const LARGEST_COPY: usize = 1 << 20;
/// So many pixels are widened at a time.
const PIECE: usize = 512;
/// So many terms are skipped together if all are 0, as most are under a sparse mask.
const SKIPPED: usize = 16;

impl Routines<'_> {
    /// The operands are the terms, `x` and `y`. The rows of `out` have no gaps.
    pub fn scatter(&mut self, combine: Combine, source: RoutineSource, out: PlaneMut) -> Result<(), Stopped> {
        let columns = out.stride / out.storage.bytes() as usize;
        out.bytes.fill(0);
        with_element!(out.storage, T => self.scatter_into::<T>(combine, source, bytemuck::cast_slice_mut(out.bytes), columns))
    }

    fn scatter_into<T: Combinable + Send>(
        &mut self,
        combine: Combine,
        source: RoutineSource,
        cells: &mut [T],
        columns: usize,
    ) -> Result<(), Stopped> {
        let strips: Vec<_> = self.prepare(source).iter().collect();
        let Self { width, height, vectors, .. } = *self;
        let (threads, length, bytes) = (self.scratch.workers.len(), cells.len(), size_of_val(cells));
        let is_copied = threads > 1 && bytes <= LARGEST_COPY && length * threads <= width * height;
        // Neighbouring strips tend to send to the same cells, so those that run together lie far apart.
        let apart = strips.len().div_ceil(threads);
        let order = (0..apart).flat_map(|first| strips[first..].iter().step_by(apart));
        let claims = Claims::new(cells);
        share(&mut self.scratch.workers, self.must_stop, order, |Worker { reader, words, places }, rows| {
            let operands = reader.read(source, width, rows.clone());
            places.resize(width * rows.len(), 0);
            let part = find_places(vectors, &operands[1..], [width, columns, length], places);
            let send = |cells: &mut [T], first| match (size_of::<T>(), combine) {
                (..=4, Combine::Sum) => {
                    send::<T, i32>(vectors, combine, &operands[0], (places, width), cells, first)
                }
                _ => send::<T, i64>(vectors, combine, &operands[0], (places, width), cells, first),
            };
            if is_copied {
                words.resize(bytes.div_ceil(size_of::<u64>()), 0);
                send(bytemuck::cast_slice_mut(words), 0);
            } else {
                claims.with(part.clone(), |cells| send(cells, part.start));
            }
        })?;
        for Worker { words, .. } in &self.scratch.workers {
            for (cell, &own) in cells.iter_mut().zip(bytemuck::cast_slice::<_, T>(words)) {
                *cell = combined(*cell, i64::of(own, combine), combine);
            }
        }
        Ok(())
    }
}

/// Finds the cell of each pixel, and returns a range that holds them all.
fn find_places(
    vectors: Vectors,
    coordinates: &[Plane],
    [width, columns, length]: [usize; 3],
    places: &mut [u32],
) -> Range<usize> {
    let (mut ys, mut least, mut greatest) = ([0_i32; PIECE], u32::MAX, 0);
    for (y, row) in places.chunks_mut(width).enumerate() {
        for (places, start) in row.chunks_mut(PIECE).zip((0..).step_by(PIECE)) {
            let piece = start..start + places.len();
            [least, greatest] = vectors.run(
                #[inline(always)]
                || {
                    load::<i32>(
                        &coordinates[0],
                        y,
                        piece.clone(),
                        Combine::Sum,
                        bytemuck::cast_slice_mut(places),
                    );
                    load(&coordinates[1], y, piece, Combine::Sum, &mut ys);
                    let (columns, last, [mut least, mut greatest]) =
                        (columns as u32, length as u32 - 1, [least, greatest]);
                    for (place, &y) in places.iter_mut().zip(&ys) {
                        *place = place.wrapping_add((y as u32).wrapping_mul(columns)).min(last);
                        (least, greatest) = (least.min(*place), greatest.max(*place));
                    }
                    [least, greatest]
                },
            );
        }
    }
    least as usize..greatest as usize + 1
}

/// `cells` starts at the place `first`. The terms are combined as `K`.
fn send<T: Combinable, K: Total>(
    vectors: Vectors,
    combine: Combine,
    terms: &Plane,
    (places, width): (&[u32], usize),
    cells: &mut [T],
    first: usize,
) {
    let mut widened = [K::zeroed(); PIECE];
    for (y, row) in places.chunks(width).enumerate() {
        for (places, start) in row.chunks(PIECE).zip((0..).step_by(PIECE)) {
            vectors.run(
                #[inline(always)]
                || load(terms, y, start..start + places.len(), Combine::Sum, &mut widened),
            );
            let mut add = |places: &[u32], terms: &[K]| {
                with_combine!(combine, C => for (&place, &term) in places.iter().zip(terms) {
                    let cell = &mut cells[place as usize - first];
                    *cell = combined(*cell, term, C);
                })
            };
            let (whole, rest) = places.as_chunks::<SKIPPED>();
            for (places, terms) in whole.iter().zip(widened.as_chunks::<SKIPPED>().0) {
                if terms.iter().fold(false, |any, &term| any | (term.into() != 0)) {
                    add(places, terms);
                }
            }
            add(rest, &widened[whole.len() * SKIPPED..]);
        }
    }
}

#[inline(always)]
fn combined<T: Combinable, K: Total>(cell: T, term: K, combine: Combine) -> T {
    T::from_key(K::of(cell, combine).combine(term, combine).into())
}
