//! Computes a long run of taps along a row by doubling, two levels at a time.
//!
//! The lanes of a vector share no partial results, so each level is a stage with a line buffer of its own. It is
//! *extended*: computed past the sides of the image, where no border rule would give its values.
//!
//! ```text
//! sum of a[0..22]  →  p = a + a@1 + a@2 + a@3;  p + p@4 + p@8 + p@12 + p@16 + a@20 + a@21
//! ```
//!
//! The terms are added in pairs from the start, which is M's order for f32.

use ir::taps::is_one_run;
use ir::{Border, Combine, Elem, Filter, Kind, Literal, Origin, Range, Tap, Value};
use plan::{Expr, Index, Nest, PerAxis, Program, Source, Stage};
use rustc_hash::FxHashSet;

/// Each level combines so many cells of the one before.
const RADIX: i32 = 4;
/// What a level is worth in taps, with its store.
const LEVEL_TAPS: i32 = RADIX + 3;

pub type Extended = FxHashSet<Value>;

/// Rewrites the runs of a nest, and gives the extended stages.
pub fn double(program: &mut Program, nest: &mut Nest) -> Extended {
    let mut extended = FxHashSet::default();
    for stage in std::mem::take(&mut nest.stages) {
        match &stage.expr {
            Expr::Stencil(source, filter, taps) if let Some((combine, levels)) = plan(*filter, taps) => {
                let (stages, like, origin) = (&mut nest.stages, stage.value, stage.origin);
                let mut doubler = Doubler { program, stages, like, origin, combine, levels: vec![*source] };
                extended.extend((0..levels).map(|_| doubler.add_level()));
                let expr = doubler.whole(taps);
                nest.stages.push(Stage { expr, ..stage });
            }
            _ => nest.stages.push(stage),
        }
    }
    extended
}

/// How the taps combine, and the number of levels that takes the least work, if any does.
fn plan(filter: Filter, taps: &[Tap]) -> Option<(Combine, u32)> {
    let combine = match filter {
        Filter::Linear => Combine::Sum,
        Filter::Min => Combine::Min,
        Filter::Max => Combine::Max,
        Filter::Median => return None,
    };
    let is_plain = taps[0].weight.kind() != Kind::Float || taps[0].weight == Literal::float(1.0);
    let length =
        (is_plain && is_one_run(taps) && taps.iter().all(|tap| tap.dy == 0)).then_some(taps.len() as i32)?;
    let work = |levels: u32| {
        let longest = RADIX.pow(levels);
        let rest = match combine {
            Combine::Sum => (0..levels).map(|level| length / RADIX.pow(level) % RADIX).sum(),
            _ => i32::from(length % longest > 0),
        };
        LEVEL_TAPS * levels as i32 + length / longest + rest
    };
    (0..=length.ilog(RADIX))
        .min_by_key(|&levels| work(levels))
        .filter(|&levels| levels > 0)
        .map(|it| (combine, it))
}

struct Doubler<'a> {
    program: &'a mut Program,
    stages: &'a mut Vec<Stage>,
    /// The stage that is being rewritten.
    like: Value,
    origin: Origin,
    combine: Combine,
    /// The source, and then the runs of each power of the radix that start at each pixel.
    levels: Vec<Source>,
}

impl Doubler<'_> {
    fn add_level(&mut self) -> Value {
        let value = self.run(0, RADIX.pow(self.levels.len() as u32));
        self.levels.push(Source { value, border: Border::Nearest, halo: None });
        value
    }

    fn whole(&mut self, taps: &[Tap]) -> Expr {
        let (first, length) = (taps[0].dx, taps.len() as i32);
        let total = if self.combine == Combine::Sum {
            self.run(first, length)
        } else {
            // A cell may count twice, so the last piece overlaps the one before.
            let piece = RADIX.pow(self.levels.len() as u32 - 1);
            let starts = (0..length).step_by(piece as usize).map(|start| first + start.min(length - piece));
            let pieces = Vec::from_iter(starts.map(|start| self.run(start, piece)));
            pieces.into_iter().reduce(|a, b| self.combined([a, b], length)).expect("a run has a piece")
        };
        match taps[0].weight {
            weight @ Literal::Int(..=0 | 2..) if self.combine == Combine::Sum => {
                Expr::Elem(Elem::Mul, [total, self.program.add_constant(weight)][..].into())
            }
            _ => Expr::Splat(total),
        }
    }

    fn run(&mut self, start: i32, length: i32) -> Value {
        let level = (0..).zip(&self.levels).find(|&(level, _)| RADIX.pow(level) == length);
        if let Some((_, &source)) = level {
            return self.stage(Expr::Read(source, PerAxis::new(start, 0).map(Index::Shifted)), length);
        }
        let first = (length as u32).next_power_of_two() as i32 / 2;
        let parts = [self.run(start, first), self.run(start + first, length - first)];
        self.combined(parts, length)
    }

    fn combined(&mut self, parts: [Value; 2], length: i32) -> Value {
        self.stage(Expr::Elem(self.combine.elem(self.program.kind(self.like)), parts[..].into()), length)
    }

    /// A stage that combines so many pixels.
    fn stage(&mut self, expr: Expr, length: i32) -> Value {
        let (Source { value, border, .. }, ranges) = (self.levels[0], &self.program.ranges);
        let pixels = ranges[value].union(ranges[border.constant().unwrap_or(value)]);
        let range = match (self.combine, self.program.kind(self.like)) {
            (_, Kind::Float) => Range::FULL,
            (Combine::Sum, _) => pixels.sum_of(length as u64, length as u64),
            _ => pixels,
        };
        let value = self.program.add_value(self.program.module.values[self.like].ty.clone(), range);
        self.stages.push(Stage { value, expr, origin: self.origin });
        value
    }
}
