//! Prefix scans along rows, along columns, or along both at once.
//!
//! Scans along the two axes commute, so the columns are accumulated first and each row of them is then scanned.
//! A strip hands the totals of its columns to the next before it writes anything. The threads therefore write side
//! by side, and the operand is still read from memory, or produced, only once.

use std::ops::Range;
use std::sync::mpsc;

use ir::{Combine, Storage};

use crate::element::{Total, load, store, with_combine, with_element};
use crate::processor::CACHE_LINE;
use crate::strips::{Worker, share, to_cache_line};
use crate::writer::{PIECE_BYTES, StreamingWriter};
use crate::{Plane, PlaneMut, RoutineSource, Routines, Stopped, Vectors, integral};

/// Forward is east or south.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Forward,
    Backward,
}

/// An inclusive scan along each axis that has a way.
#[derive(Clone, Copy, Debug)]
pub struct ScanSpec {
    pub combine: Combine,
    pub x: Option<Way>,
    pub y: Option<Way>,
}

impl Routines<'_> {
    pub fn scan(&mut self, scan: ScanSpec, source: RoutineSource, out: PlaneMut) -> Result<(), Stopped> {
        match needs_wide_keys(scan.combine, source, &out) {
            true => self.scan_in::<i64>(scan, source, out),
            false => self.scan_in::<i32>(scan, source, out),
        }
    }

    fn scan_in<K: Total>(
        &mut self,
        scan: ScanSpec,
        source: RoutineSource,
        out: PlaneMut,
    ) -> Result<(), Stopped> {
        let is_integral =
            matches!(scan, ScanSpec { combine: Combine::Sum, x: Some(Way::Forward), y: Some(Way::Forward) })
                && matches!(source.storages()[0], Storage::Bool | Storage::U8)
                && matches!(out.storage, Storage::U32 | Storage::I32);
        let scanner = Scanner {
            scan,
            is_integral,
            width: self.width,
            vectors: self.vectors,
            writer: self.writer(&out),
        };
        // The totals take the result's place in a cache line, so that one vector aligns with both.
        let phase = out.bytes.as_ptr().addr() % CACHE_LINE / size_of::<K>();
        let mut strips: Vec<_> = self.prepare(source).of(out).collect();
        if scan.y == Some(Way::Backward) {
            strips.reverse();
        }
        let is_alone = self.scratch.workers.len() == 1;
        let mut previous = None;
        let linked = strips.into_iter().map(|strip| {
            let (sender, receiver) = mpsc::sync_channel::<Vec<K>>(1);
            (strip, previous.replace(receiver), sender)
        });
        share(&mut self.scratch.workers, self.must_stop, linked, |worker, ((rows, out), previous, next)| {
            let Worker { reader, words, .. } = worker;
            let plane = reader.read(source, scanner.width, rows.clone())[0];
            let is_first_strip = words.is_empty();
            words.resize(scanner.width + CACHE_LINE, 0);
            let columns: &mut [K] = bytemuck::cast_slice_mut(words);
            let start = to_cache_line(columns) + phase;
            let columns = &mut columns[start..][..scanner.width];
            if is_first_strip || !is_alone {
                columns.fill(K::identity(scan.combine));
            }
            if scan.y.is_some() && !is_alone {
                scanner.add_rows(&plane, rows.len(), columns);
                let mut totals = match previous {
                    Some(previous) => previous.recv().expect("the previous strip has been started"),
                    None => vec![K::identity(scan.combine); scanner.width],
                };
                scanner.exchange(columns, &mut totals);
                // This fails only if there is no next strip.
                next.send(totals).ok();
            }
            scanner.write(&plane, rows.len(), columns, out);
        })
    }
}

struct Scanner {
    scan: ScanSpec,
    is_integral: bool,
    width: usize,
    vectors: Vectors,
    writer: StreamingWriter,
}

impl Scanner {
    fn add_rows<K: Total>(&self, plane: &Plane, rows: usize, columns: &mut [K]) {
        if self.is_integral {
            return integral::add_rows(self.vectors, plane, rows, bytemuck::cast_slice_mut(columns));
        }
        (0..rows)
            .for_each(|y| accumulate(self.vectors, self.scan.combine, (plane, y, 0..self.width), columns));
    }

    /// Takes the totals before a strip for its own, and leaves those after it.
    fn exchange<K: Total>(&self, own: &mut [K], totals: &mut [K]) {
        with_combine!(self.scan.combine, C => {
            for (own, total) in own.iter_mut().zip(totals) {
                (*own, *total) = (*total, total.combine(*own, C));
            }
        });
    }

    /// Writes a strip, given the totals of the columns before it.
    fn write<K: Total>(&self, plane: &Plane, rows: usize, columns: &mut [K], out: PlaneMut) {
        if self.is_integral {
            return integral::write(
                self.vectors,
                self.writer.streams,
                plane,
                rows,
                bytemuck::cast_slice_mut(columns),
                out,
            );
        }
        let ScanSpec { combine, x: along_row, y: along_column } = self.scan;
        let order = (0..rows).map(|y| if along_column == Some(Way::Backward) { rows - 1 - y } else { y });
        let storage = out.storage;
        let stores_keys = storage != Storage::F32 && storage.bytes() as usize == size_of::<K>();
        let mut scanned =
            vec![K::zeroed(); if along_row == Some(Way::Backward) { self.width } else { PIECE_BYTES }];
        let mut carry = K::zeroed();
        self.writer.write(out, order, |y, piece, bytes| {
            if along_row != Some(Way::Backward) {
                self.advance(plane, y, piece.clone(), &mut columns[piece.clone()]);
            } else if piece.start == 0 {
                self.advance(plane, y, 0..self.width, columns);
                let pairs = scanned.iter_mut().zip(&*columns).rev();
                with_combine!(combine, C => scan_pairs(pairs, K::identity(C), C));
            }
            let keys = match along_row {
                None => &columns[piece],
                Some(Way::Backward) => &scanned[piece],
                Some(Way::Forward) => {
                    let before = if piece.start == 0 { K::identity(combine) } else { carry };
                    let keys = if stores_keys {
                        bytemuck::cast_slice_mut(bytes)
                    } else {
                        &mut scanned[..piece.len()]
                    };
                    carry = self.scan_forward(&columns[piece.clone()], before, keys);
                    if stores_keys {
                        return;
                    }
                    &scanned[..piece.len()]
                }
            };
            self.vectors.run(
                #[inline(always)]
                || store(keys, storage, bytes),
            );
        });
    }

    /// Moves some columns on to row `y`.
    fn advance<K: Total>(&self, plane: &Plane, y: usize, piece: Range<usize>, columns: &mut [K]) {
        match self.scan.y {
            Some(_) => accumulate(self.vectors, self.scan.combine, (plane, y, piece), columns),
            None => self.vectors.run(
                #[inline(always)]
                || load(plane, y, piece, self.scan.combine, columns),
            ),
        }
    }

    /// Gives the last result.
    fn scan_forward<K: Total>(&self, terms: &[K], mut carry: K, out: &mut [K]) -> K {
        let mut done = 0;
        if size_of::<K>() == size_of::<i32>() {
            let (terms, words) = (bytemuck::cast_slice(terms), bytemuck::cast_slice_mut(out));
            done = self.vectors.scan_words(self.scan.combine, terms, carry.into() as i32, words);
            carry = out[..done].last().copied().unwrap_or(carry);
        }
        with_combine!(self.scan.combine, C => scan_pairs(out[done..].iter_mut().zip(&terms[done..]), carry, C))
    }
}

/// The low bits of a sum depend only on those of its terms, but a comparison needs them all.
pub(crate) fn needs_wide_keys(combine: Combine, source: RoutineSource, out: &PlaneMut) -> bool {
    let compares_wide =
        combine != Combine::Sum && matches!(source.storages()[0], Storage::U32 | Storage::I64);
    out.storage == Storage::I64 || compares_wide
}

/// Combines a piece of a row into the totals of its columns.
pub(crate) fn accumulate<K: Total>(
    vectors: Vectors,
    combine: Combine,
    (plane, y, piece): (&Plane, usize, Range<usize>),
    columns: &mut [K],
) {
    vectors.run(
        #[inline(always)]
        || {
            with_combine!(combine, C => with_element!(plane.storage, T => {
                for (total, &element) in columns.iter_mut().zip(plane.row::<T>(y, piece)) {
                    *total = total.combine(K::of(element, C), C);
                }
            }));
        },
    );
}

#[inline(always)]
fn scan_pairs<'a, K: Total>(
    pairs: impl Iterator<Item = (&'a mut K, &'a K)>,
    mut carry: K,
    combine: Combine,
) -> K {
    for (result, &term) in pairs {
        carry = carry.combine(term, combine);
        *result = carry;
    }
    carry
}
