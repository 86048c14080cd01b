//! Operations that read other pixels: shifts, gathers, and the patches that templates see.

use super::tensor::Element;
use super::{Grid, RunError, Tensor};
use crate::program::Border;
use crate::{Data, Type};

/// An image, and how it continues past its edges.
pub struct Surroundings<'a> {
    pub image: Tensor<'a>,
    pub border: Border,
    /// The value of a [`Border::Value`].
    pub fill: Option<Tensor<'a>>,
    /// Of the result.
    pub grid: Grid<'a>,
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

/// What a template sees from a rectangle of pixels: one element of each pixel, in reading order.
pub struct Patch<T> {
    pub pixels: Vec<T>,
    /// The length of a row.
    pub stride: usize,
    /// The rows and the columns of the template.
    window: (usize, usize),
}

impl<T> Patch<T> {
    /// How many places there are for the template's top left corner. This counts those from which the template runs
    /// on into the next row, whose results are not used.
    pub fn corners(&self) -> usize {
        self.pixels.len() - (self.window.0 - 1) * self.stride - (self.window.1 - 1)
    }
}

impl Surroundings<'_> {
    /// The places that stand for `count` positions from `start` on, along a side of `length`.
    fn places(&self, start: i128, count: usize, length: usize) -> Vec<Option<usize>> {
        (0..count).map(|step| resolve(start + step as i128, length, self.border)).collect()
    }

    /// Reads `(row, column, position within the pixel)`.
    fn reader<T: Element>(&self) -> impl Fn(Option<usize>, Option<usize>, usize) -> T {
        let (image, per_pixel) = (self.image.elements::<T>(), self.image.ty.elements());
        let (fill, width) = (self.fill.map_or(&[][..], Tensor::elements), self.grid.width);
        move |row, column, position| match (row, column) {
            (Some(row), Some(column)) => image[(row * width + column) * per_pixel + position],
            _ => fill[position],
        }
    }

    /// Applies a template of `window` rows and columns. `filter` gives a result for each of a patch's corners.
    pub fn in_patches<T: Element>(
        &self,
        window: (usize, usize),
        filter: impl Fn(&Patch<T>) -> Vec<T>,
    ) -> Result<Data, RunError> {
        /// The rows and the columns of results that one patch gives, which bound the memory to work in.
        const TILE: (usize, usize) = (64, 256);
        let (Grid { width, height, .. }, per_pixel) = (self.grid, self.image.ty.elements());
        let seen = |start: usize, count: usize, window: usize, length: usize| {
            self.places(start as i128 - (window / 2) as i128, count + window - 1, length)
        };
        let (read, mut result) = (self.reader::<T>(), vec![T::default(); width * height * per_pixel]);
        for top in (0..height).step_by(TILE.0) {
            for left in (0..width).step_by(TILE.1) {
                let (high, wide) = (TILE.0.min(height - top), TILE.1.min(width - left));
                let (rows, columns) = (seen(top, high, window.0, height), seen(left, wide, window.1, width));
                for position in 0..per_pixel {
                    self.grid.check_deadline()?;
                    let mut pixels = Vec::with_capacity(rows.len() * columns.len());
                    for &row in &rows {
                        pixels.extend(columns.iter().map(|&column| read(row, column, position)));
                    }
                    let filtered = filter(&Patch { pixels, stride: columns.len(), window });
                    for (y, line) in filtered.chunks(columns.len()).enumerate() {
                        for (x, &value) in line[..wide].iter().enumerate() {
                            result[((top + y) * width + left + x) * per_pixel + position] = value;
                        }
                    }
                }
            }
        }
        Ok(self.grid.data(self.image.ty, result))
    }
}

pub fn shift<T: Element>(around: Surroundings, dx: i64, dy: i64) -> Data {
    let (Grid { width, height, .. }, read) = (around.grid, around.reader::<T>());
    let (rows, columns) = (around.places(dy.into(), height, height), around.places(dx.into(), width, width));
    around.grid.tabulate(around.image.ty, |pixel, position| {
        read(rows[pixel / width], columns[pixel % width], position)
    })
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
