//! Erodes and dilates bit planes. A shift of a word costs the same however many lanes it crosses, so runs double.
//!
//! ```text
//! any of a[0..8]  →  p = a | a@1;  q = p | p@2;  q | q@4
//! ```
//!
//! The run grows one way and then the other. That gives what one run does under a constant border, and under `wrap`.

use ir::{Combine, Kind, Range};
use kernel::graph::{BorderRule, Grid, Padding};
use lir::{Builder, Val};

use crate::geometry::Geometry;
use crate::links::station_after;

impl Geometry {
    pub(super) fn can_double(&self, grid: Grid, Padding { axis, border, .. }: Padding) -> bool {
        grid.is_packed()
            && (border.constant().is_some() || border == BorderRule::Wrap && !self.is_ragged(axis))
    }

    /// The runs of one line of words, which holds the border's constant wherever it lies outside the image.
    pub(super) fn doubled(
        &self,
        lir: &mut Builder,
        grid: Grid,
        combine: Combine,
        padding: Padding,
        mut line: Vec<Val>,
    ) -> Vec<Val> {
        let (Padding { axis, border, span }, length) = (padding, line.len() as i32);
        for (further, sign) in [(span.high, 1), (-span.low, -1)] {
            let mut run = 1;
            while run <= further {
                let step = run.min(further + 1 - run);
                let join = |(position, &own): (i32, &Val)| {
                    let other = position + sign * step;
                    let (word, stations) =
                        (line[other.rem_euclid(length) as usize], other.div_euclid(length));
                    let word = station_after(lir, grid, word, axis, stations, border.constant());
                    let both = lir.elem(combine.elem(Kind::Bool), &[own, word]);
                    lir.assume(both, Range::new(0, grid.all_lanes()))
                };
                (line, run) = ((0..).zip(&line).map(join).collect(), run + step);
            }
        }
        line
    }
}
