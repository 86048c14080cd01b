//! Prefix scans of images and tables, after Hillis and Steele. Each draw combines four partial results, so a line of
//! n pixels takes log4(n) draws.

use codegen::Error;
use ir::{Combine, Kind, Range, Storage};
use lir::Val;
use plan::{Direction, Point};

use super::Lowering;
use super::buffers::scratch;
use super::draws::Reads;
use crate::fragment::{Position, Stages};
use crate::view::View;

const RADIX: i32 = 4;

/// What is scanned.
pub struct Terms<'t> {
    pub kind: Kind,
    pub range: Range,
    /// Gives the term at a position, which it clamps into the image.
    pub at: &'t dyn Fn(&mut Stages, Position) -> Val,
}

impl Lowering<'_> {
    pub(super) fn scan(
        &mut self,
        reads: &Reads,
        combine: Combine,
        way: Direction,
        terms: Terms,
        into: View,
    ) -> Result<(), Error> {
        let (Direction { axis, backward }, length) = (way, into.extent[way.axis]);
        let (mut earlier, mut distance) = (None::<(View, Range)>, 1);
        loop {
            let covered = length.min(distance * RADIX);
            let range =
                if combine == Combine::Sum { terms.range.sum_of(1, covered as u64) } else { terms.range };
            let storage = Storage::holding(terms.kind, range);
            let next = if covered == length { into } else { scratch(&mut self.lir, storage, into.extent) };
            self.fill(reads, &[next], &|stages, own, _| {
                let mut total = None;
                for back in (0..covered).step_by(distance as usize) {
                    let wanted =
                        stages.fragment.moved(own, Point::along(axis, if backward { back } else { -back }));
                    let lir = &mut stages.fragment.lir;
                    let is_inside = if backward {
                        lir.lt(wanted[axis], i64::from(length))
                    } else {
                        lir.le(0, wanted[axis])
                    };
                    // The first pixel of a line changes no extreme by being counted twice.
                    let term = match earlier {
                        Some((view, range)) => {
                            let term = stages.fragment.fetch(view, wanted, false, range);
                            stages.fragment.lir.assume(term, range)
                        }
                        None => (terms.at)(stages, wanted),
                    };
                    let lir = &mut stages.fragment.lir;
                    let term = if combine == Combine::Sum { lir.select(is_inside, term, 0) } else { term };
                    total =
                        Some(total.map_or(term, |total| lir.elem(combine.elem(terms.kind), &[total, term])));
                }
                Vec::from_iter(total)
            })?;
            if covered == length {
                return Ok(());
            }
            (earlier, distance) = (Some((next, range)), covered);
        }
    }
}
