//! Evaluates the indices of gathers, scatters, histograms and look-ups at a few thousand pixels. How long those take
//! depends on where they reach, and the prediction of cycles needs to know.
//!
//! An index that follows from coordinates, constants and the parameters' defaults is exact. For the data there stands a
//! model of a photograph.

use std::sync::Arc;

use ir::{Axis, Defaults, Definitions, Elem, Filter, Kind, Literal, Op, Range, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::facts::Facts;
use crate::space::Point;

/// The sampled pixels are runs of neighbours, evenly spread from edge to edge.
const ROWS: i32 = 17;
const RUNS: i32 = 7;
const RUN: i32 = 16;
/// Bounds the work, in operations that are evaluated. What lies further back counts as data.
const MOST_OPERATIONS: u32 = 400;
const MOST_TAPS: usize = 9;

/// The values of an integer image at the sampled pixels.
#[derive(Clone, Debug)]
pub struct Samples {
    size: Point,
    values: Arc<[i64]>,
    /// Whether they come from the model, and so are only typical.
    pub depend_on_data: bool,
}

impl Samples {
    pub fn of_coordinate(size: Point, axis: Axis) -> Self {
        Self { size, values: pixels(size).map(|pixel| pixel[axis].into()).collect(), depend_on_data: false }
    }

    /// Each pixel's own column or row.
    #[must_use]
    pub fn coordinate(&self, axis: Axis) -> Self {
        Self::of_coordinate(self.size, axis)
    }

    #[must_use]
    pub fn map(&self, function: impl Fn(i64) -> i64) -> Self {
        Self { values: self.values.iter().map(|&value| function(value)).collect(), ..*self }
    }

    #[must_use]
    pub fn zip(&self, other: &Self, function: impl Fn(i64, i64) -> i64) -> Self {
        let values = self.values.iter().zip(&*other.values).map(|(&a, &b)| function(a, b)).collect();
        Self { size: self.size, values, depend_on_data: self.depend_on_data || other.depend_on_data }
    }

    pub fn range(&self) -> Range {
        self.values
            .iter()
            .map(|&value| Range::exactly(value))
            .reduce(Range::union)
            .expect("there are samples")
    }

    /// The values down each of a few columns, at `count` even steps from the top to the bottom.
    pub fn columns(&self, count: i32) -> impl Iterator<Item = Vec<f64>> {
        (0..RUNS).map(move |run| {
            let at = |row: i32| self.values[((row.min(ROWS - 1) * RUNS + run) * RUN) as usize] as f64;
            let rows = (0..count).map(|step| f64::from(step * (ROWS - 1)) / f64::from((count - 1).max(1)));
            rows.map(|row| at(row as i32) * (1.0 - row.fract()) + at(row as i32 + 1) * row.fract()).collect()
        })
    }

    /// How many values lie from the least to the greatest in a tile, for tiles all over the image.
    pub fn spans(&self, tile: Point) -> Vec<f64> {
        self.over_tiles(tile, |values| {
            values.iter().max().zip(values.iter().min()).map_or(1, |(last, first)| last - first + 1) as f64
        })
    }

    /// The mean of a measure of each run of neighbouring pixels.
    pub fn over_runs(&self, measure: impl Fn(&[i64]) -> f64) -> f64 {
        self.values.chunks(RUN as usize).map(measure).sum::<f64>() / f64::from(ROWS * RUNS)
    }

    /// A measure of the values in a tile, for tiles all over the image. It must grow about evenly with the tile's
    /// sides, as a span does.
    pub fn over_tiles(&self, tile: Point, measure: impl Fn(&[i64]) -> f64) -> Vec<f64> {
        // How many further runs or rows a tile reaches into, and how far it goes toward the last of those.
        let reach = |side: i32, whole: i32, own: i32, count: i32| {
            let reach = f64::from((side - own).max(0) * (count - 1)) / f64::from((whole - own).max(1));
            let further = reach.ceil().clamp(1.0, f64::from(count - 1));
            (further as i32, (reach / further).min(1.0))
        };
        let ((runs, across), (rows, down)) =
            (reach(tile.x, self.size.x, RUN, RUNS), reach(tile.y, self.size.y, 1, ROWS));
        let of_tile = |first: Point| {
            let [one, wide, whole] = [Point::ONE, Point::new(1 + runs, 1), Point::new(1 + runs, 1 + rows)]
                .map(|extent| {
                    let starts = extent.points().map(|it| ((first.y + it.y) * RUNS + first.x + it.x) * RUN);
                    measure(&Vec::from_iter(
                        starts
                            .flat_map(|start| &self.values[start as usize..][..RUN.min(tile.x) as usize])
                            .copied(),
                    ))
                });
            one + (wide - one) * across + (whole - wide) * down
        };
        Point::new(RUNS - runs, ROWS - rows).points().map(of_tile).collect()
    }
}

fn pixels(size: Point) -> impl Iterator<Item = Point> {
    (0..ROWS).flat_map(move |row| {
        // Evenly spaced rows would all look alike to an index that repeats.
        let jitter = if row % (ROWS - 1) == 0 { 0 } else { row * 5 % 7 - 3 };
        let y = (row * (size.y - 1) / (ROWS - 1) + jitter).clamp(0, size.y - 1);
        let starts = (0..RUNS).map(move |run| run * (size.x - 1) / (RUNS - 1) / RUN * RUN);
        starts.flat_map(move |start| (start..start + RUN).map(move |x| Point::new(x.min(size.x - 1), y)))
    })
}

/// The samples of each index in a module.
pub(crate) fn of_indices(facts: &Facts) -> FxHashMap<Value, Samples> {
    let indices = facts.sites().iter().flat_map(|site| match *site.op {
        Op::Index { index, .. } | Op::Histogram { source: index, .. } => vec![index],
        Op::At { .. } if facts.coordinates().read(site.op).is_some() => vec![],
        Op::At { x, y, .. } | Op::Scatter { x, y, .. } => vec![x, y],
        _ => vec![],
    });
    let indices = Vec::from_iter(indices.filter(|&index| facts.is_image(index)));
    let defaults = if indices.is_empty() { Defaults::new() } else { facts.module.defaults() };
    let mut sampler = Sampler { facts, defaults, known: FxHashMap::default(), budget: MOST_OPERATIONS };
    let sample = |index: Value| {
        let size = Point::of(facts.size(index));
        let (cells, depend_on_data) = sampler.evaluate(index, size, Point::ZERO);
        let values = cells.iter().map(|cell| cell.integer().unwrap_or(0)).collect();
        (index, Samples { size, values, depend_on_data })
    };
    indices.into_iter().map(sample).collect()
}

/// A value at each sampled pixel, and whether it depends on the data.
type Cells = (Arc<[Literal]>, bool);

struct Sampler<'a> {
    facts: &'a Facts<'a>,
    defaults: Defaults,
    known: FxHashMap<(Value, Point), Cells>,
    budget: u32,
}

impl Sampler<'_> {
    /// At `offset` from the sampled pixels of an image of `size`.
    fn evaluate(&mut self, value: Value, size: Point, offset: Point) -> Cells {
        if let Some(cells) = self.known.get(&(value, offset)) {
            return cells.clone();
        }
        let cells =
            self.compute(value, size, offset).unwrap_or_else(|| (self.model(value, size, offset), true));
        self.known.insert((value, offset), cells.clone());
        cells
    }

    /// Stands for a value that the data decide.
    fn model(&self, value: Value, size: Point, offset: Point) -> Arc<[Literal]> {
        let (ty, range) = (&self.facts.module.values[value].ty, self.facts.ranges[value]);
        let is_flat = matches!(self.facts.op(value), Some(Op::Label { .. }));
        let cell = |(pixel, number): (Point, i32)| {
            let level =
                if ty.is_image() { photograph(value, number / RUN, pixel + offset, is_flat) } else { 0.5 };
            match ty.kind {
                Kind::Float => Literal::float(level as f32),
                kind => Literal::of_kind(kind, within(range, level)),
            }
        };
        pixels(size).zip(0..).map(cell).collect()
    }

    fn compute(&mut self, value: Value, size: Point, offset: Point) -> Option<Cells> {
        if !self.facts.is_image(value) {
            return self.defaults[value].map(|scalar| (pixels(size).map(|_| scalar).collect(), false));
        }
        let op = self.facts.op(value)?;
        self.budget = self.budget.checked_sub(if let Op::Template { taps, .. } = op {
            taps.len().min(MOST_TAPS) as u32
        } else {
            1
        })?;
        match *op {
            Op::Coordinate(axis) => {
                Some((pixels(size).map(|pixel| Literal::Int((pixel + offset)[axis].into())).collect(), false))
            }
            Op::Splat(source) => Some(self.evaluate(source, size, offset)),
            Op::Shift { source, dx, dy, .. } => {
                let [dx, dy] = [dx, dy].map(|it| i16::try_from(self.defaults[it]?.integer()?).ok());
                Some(self.evaluate(source, size, offset + Point::new(dx?.into(), dy?.into())))
            }
            Op::Elem(elem, ref operands) => {
                let operands =
                    Vec::from_iter(operands.iter().map(|&operand| self.evaluate(operand, size, offset)));
                let cell =
                    |at: usize| elem.fold(&SmallVec::<[_; 3]>::from_iter(operands.iter().map(|it| it.0[at])));
                Some(((0..operands[0].0.len()).map(cell).collect(), operands.iter().any(|it| it.1)))
            }
            Op::Template { filter: Filter::Linear, source, ref taps, .. } if taps.len() <= MOST_TAPS => {
                let terms = taps.iter().map(|tap| {
                    let (cells, depend_on_data) =
                        self.evaluate(source, size, offset + Point::new(tap.dx, tap.dy));
                    (cells.iter().map(|&cell| Elem::Mul.fold(&[cell, tap.weight])).collect(), depend_on_data)
                });
                terms.reduce(|a: Cells, b| {
                    (a.0.iter().zip(&*b.0).map(|(&a, &b)| Elem::Add.fold(&[a, b])).collect(), a.1)
                })
            }
            Op::Index { array, index } => {
                let Op::Const(entries) = self.facts.op(array)? else { return None };
                let (indices, depend_on_data) = self.evaluate(index, size, offset);
                let entry = |index: &Literal| {
                    entries[index.integer().unwrap_or(0).clamp(0, entries.len() as i64 - 1) as usize]
                };
                Some((indices.iter().map(entry).collect(), depend_on_data))
            }
            _ => None,
        }
    }
}

/// A brightness in `0..1`. Each run has its own level and roughness, which are the same in all images.
fn photograph(image: Value, run: i32, Point { x, y }: Point, is_flat: bool) -> f64 {
    /// How far the pixels of a run stray, in 256ths. Half of most photographs is nearly flat.
    const ROUGHNESS: [f64; 8] = [1.0, 2.0, 3.0, 4.0, 8.0, 16.0, 32.0, 64.0];
    let roughness = if is_flat { 0.0 } else { ROUGHNESS[run as usize % ROUGHNESS.len()] / 256.0 };
    let own = image.as_u32() as i32;
    let noise = random([own, x, y]) + random([!own, x >> 2, y]) - 1.0;
    (random([run; 3]) + roughness * noise).clamp(0.0, 0.999)
}

/// A number in `0..1` that looks unrelated to its key.
fn random(key: [i32; 3]) -> f64 {
    let mix = |state: u64, part: &i32| {
        let product = (state ^ *part as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (product ^ product >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9).rotate_left(32)
    };
    f64::from(key.iter().fold(0, mix) as u32) / 2_f64.powi(32)
}

/// A level as a number in a range. Signed and very wide numbers are taken to be small.
fn within(range: Range, level: f64) -> i64 {
    let used = match range {
        Range { min: ..0, .. } => Range::new(range.min.max(-8), range.max.min(8).max(range.min)),
        Range { min, max } if max - min > 1 << 17 => Range::new(min, min + 255),
        _ => range,
    };
    used.min + (level * (used.max - used.min + 1) as f64) as i64
}
