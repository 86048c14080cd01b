//! Operations that read other pixels: shifts, templates and gathers.

use ndarray::Array2;

use super::tensor::{Element, Number, by_kind};
use super::weighted_sum::additions;
use super::{Grid, RunError, Tensor};
use crate::program::{Border, Template, TemplateOp};
use crate::{Data, Kind, Type};

/// An image, and how it continues past its edges.
pub struct Surroundings<'a> {
    pub image: Tensor<'a>,
    pub border: Border,
    /// The value of a [`Border::Value`].
    pub fill: Option<Tensor<'a>>,
    /// Of the result.
    pub grid: Grid,
}

/// The place inside `0..length` that stands for `position`, or `None` where the fill does.
fn resolve(position: i128, length: usize, border: Border) -> Option<usize> {
    let length = length as i128;
    let inside = match border {
        Border::Nearest => position.clamp(0, length - 1),
        Border::Wrap => position.rem_euclid(length),
        Border::Mirror => {
            let period = (2 * length - 2).max(1);
            position.rem_euclid(period).min(period - position.rem_euclid(period))
        }
        Border::Reflect => position.rem_euclid(2 * length).min((-1 - position).rem_euclid(2 * length)),
        Border::Value(_) => position,
    };
    (0..length).contains(&inside).then_some(inside as usize)
}

/// One axis of a neighbourhood: position `p` under tap `t` reads `places[p + steps[t]]`.
struct Reach {
    places: Vec<Option<usize>>,
    steps: Vec<usize>,
}

impl Reach {
    fn new(offsets: Vec<i64>, length: usize, border: Border) -> Self {
        let lowest = offsets.iter().copied().min().unwrap_or(0);
        let steps: Vec<usize> = offsets.iter().map(|offset| (offset - lowest) as usize).collect();
        let count = length + steps.iter().max().unwrap_or(&0);
        let places =
            (0..count).map(|step| resolve(i128::from(lowest) + step as i128, length, border)).collect();
        Self { places, steps }
    }
}

impl Surroundings<'_> {
    /// Gives each element `combine` of the elements at `offsets` from it.
    fn gather<T: Element>(
        &self,
        offsets: &[(i64, i64)],
        combine: impl Fn(&mut [T]) -> T,
    ) -> Result<Data, RunError> {
        let Grid { width, height, .. } = self.grid;
        let across = Reach::new(offsets.iter().map(|offset| offset.0).collect(), width, self.border);
        let down = Reach::new(offsets.iter().map(|offset| offset.1).collect(), height, self.border);
        let (image, per_pixel) = (self.image.elements::<T>(), self.image.ty.elements());
        let fill = self.fill.map_or(&[][..], Tensor::elements);
        let mut result = Vec::with_capacity(image.len());
        let mut window = vec![T::default(); offsets.len()];
        for y in 0..height {
            self.grid.check_deadline()?;
            let rows: Vec<Option<usize>> = down.steps.iter().map(|step| down.places[y + step]).collect();
            for x in 0..width {
                for position in 0..per_pixel {
                    for ((seen, row), step) in window.iter_mut().zip(&rows).zip(&across.steps) {
                        *seen = match (row, across.places[x + step]) {
                            (Some(row), Some(column)) => image[(row * width + column) * per_pixel + position],
                            _ => fill[position],
                        };
                    }
                    result.push(combine(&mut window));
                }
            }
        }
        Ok(self.grid.data(self.image.ty, result))
    }
}

pub fn shift<T: Element>(around: Surroundings, dx: i64, dy: i64) -> Result<Data, RunError> {
    around.gather::<T>(&[(dx, dy)], |window| window[0])
}

pub fn template(op: TemplateOp, around: Surroundings, template: &Template) -> Result<Data, RunError> {
    let weights = match template {
        Template::F32(weights) => return correlate_floats(around, &taps(weights)),
        Template::Int(weights) => taps(weights),
    };
    match (op, around.image.ty.kind) {
        (TemplateOp::Correlate, _) => correlate(around, &weights),
        (TemplateOp::Erode, kind) => by_kind!(kind, erode(around, &offsets(&weights))),
        (TemplateOp::Dilate, kind) => by_kind!(kind, dilate(around, &offsets(&weights))),
        (TemplateOp::Median, Kind::Bool) => median::<bool>(around, &offsets(&weights)),
        (TemplateOp::Median, _) => median::<i64>(around, &offsets(&weights)),
    }
}

fn offsets<T>(taps: &[(i64, i64, T)]) -> Vec<(i64, i64)> {
    taps.iter().map(|tap| (tap.0, tap.1)).collect()
}

fn correlate(around: Surroundings, taps: &[(i64, i64, i64)]) -> Result<Data, RunError> {
    around.gather(&offsets(taps), |window| {
        i64::sum_of_products(window.iter().zip(taps).map(|(&seen, tap)| (seen, tap.2)))
    })
}

fn correlate_floats(around: Surroundings, taps: &[(i64, i64, f32)]) -> Result<Data, RunError> {
    let additions = additions(taps);
    around.gather::<f32>(&offsets(taps), |window| {
        window.iter_mut().zip(taps).for_each(|(seen, tap)| *seen *= tap.2);
        additions.iter().for_each(|&(to, from)| window[to] += window[from]);
        window[0]
    })
}

fn erode<T: Element>(around: Surroundings, offsets: &[(i64, i64)]) -> Result<Data, RunError> {
    around.gather(offsets, |window| window.iter().copied().fold(window[0], T::least))
}

fn dilate<T: Element>(around: Surroundings, offsets: &[(i64, i64)]) -> Result<Data, RunError> {
    around.gather(offsets, |window| window.iter().copied().fold(window[0], T::greatest))
}

fn median<T: Element + Ord>(around: Surroundings, offsets: &[(i64, i64)]) -> Result<Data, RunError> {
    around.gather::<T>(offsets, |window| *window.select_nth_unstable(window.len() / 2).1)
}

pub fn at<T: Element>(around: Surroundings, x: Tensor, y: Tensor, ty: &Type) -> Data {
    let (image, x, y) = (around.image.reader::<T>(), x.reader::<i64>(), y.reader::<i64>());
    let (height, width) = (around.image.data.axes()[0], around.image.data.axes()[1]);
    let fill = around.fill.map_or(&[][..], Tensor::elements);
    let inside = |coordinate: i64, length| resolve(coordinate.into(), length, around.border);
    around.grid.tabulate(ty, |pixel, position| {
        match (inside(x(pixel, 0), width), inside(y(pixel, 0), height)) {
            (Some(column), Some(row)) => image(row * width + column, position),
            _ => fill[position],
        }
    })
}

/// The non-zero entries of a template in reading order, as `(dx, dy, weight)` from its centre.
fn taps<T: Copy + Default + PartialEq>(weights: &Array2<T>) -> Vec<(i64, i64, T)> {
    let from_centre = |position: usize, length: usize| position as i64 - (length / 2) as i64;
    weights
        .indexed_iter()
        .filter(|(_, weight)| **weight != T::default())
        .map(|((row, column), &weight)| {
            (from_centre(column, weights.ncols()), from_centre(row, weights.nrows()), weight)
        })
        .collect()
}
