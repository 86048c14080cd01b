//! All the pictures of a page, within one limit on their bytes.

use mmap_compiler::inspection::{Preview, sampling_step};
use mmap_compiler::{Array, Element, Number, Port, Size};
use serde_json::Value;

use super::picture::{Layout, Picture};
use crate::check::Check;

const MOST_BYTES: usize = 2_800_000;
/// For the inputs and outputs together, and for any one.
const MOST_ELEMENTS: [usize; 2] = [8 << 20, 2 << 20];
/// Inputs, outputs and differences lose their resolution last.
const PORT_IMPORTANCE: usize = 16;

pub struct Gallery {
    size: Size,
    port_elements: usize,
    pictures: Vec<Picture>,
}

/// Each method that adds a picture gives its index in the page's list.
impl Gallery {
    pub fn new(size: Size, ports: usize) -> Gallery {
        Gallery {
            size,
            port_elements: (MOST_ELEMENTS[0] / ports.max(1)).min(MOST_ELEMENTS[1]),
            pictures: Vec::new(),
        }
    }

    pub fn add(&mut self, picture: Picture) -> usize {
        self.pictures.push(picture);
        self.pictures.len() - 1
    }

    pub fn add_whole(&mut self, port: &Port, image: &Array) -> usize {
        let layout =
            self.layout(sampling_step(port, self.size, self.port_elements), port.shape.iter().product());
        let kept = image.numbers().zip(self.positions(layout.channels));
        let kept = kept.filter(|(_, [x, y])| x % layout.step == 0 && y % layout.step == 0);
        let mut picture = Picture::new(layout, image.element(), kept.map(|(number, _)| number));
        picture.importance = PORT_IMPORTANCE;
        self.add(picture)
    }

    /// One frame for each of `frames`, of which there is at least one.
    pub fn add_previews(&mut self, frames: &[&Preview]) -> usize {
        let Preview { array, step } = frames[0];
        let layout = self.layout(*step, array.shape()[2..].iter().product());
        self.add(Picture::new(layout, array.element(), frames.iter().flat_map(|frame| frame.array.numbers())))
    }

    /// Each pixel is the greatest difference among those that it stands for, so that a single one shows in any image.
    pub fn add_difference(&mut self, check: &Check) -> usize {
        let layout = self.layout(sampling_step(check.port, self.size, self.port_elements), 1);
        let mut peaks = vec![0.0_f64; layout.columns() * layout.rows()];
        let pairs = check.found.numbers().zip(check.expected.numbers());
        for ((found, expected), [x, y]) in pairs.zip(self.positions(check.port.shape.iter().product())) {
            if !check.tolerance.accepts(found, expected) {
                // The two zeros differ in their bits, and by no distance.
                let peak = &mut peaks[y / layout.step * layout.columns() + x / layout.step];
                *peak = peak.max(found.distance(expected)).max(f32::MIN_POSITIVE.into());
            }
        }
        let mut picture =
            Picture::new(layout, Element::F32, peaks.into_iter().map(Number::Float)).keeping_peaks();
        picture.importance = PORT_IMPORTANCE;
        self.add(picture)
    }

    pub fn into_json(mut self) -> Value {
        while self.pictures.iter().map(|picture| picture.packed.len()).sum::<usize>() > MOST_BYTES {
            let halvable = self.pictures.iter_mut().filter(|picture| picture.can_halve());
            let Some(largest) = halvable.max_by_key(|picture| picture.packed.len() / picture.importance)
            else {
                break;
            };
            largest.halve();
        }
        self.pictures.iter().map(Picture::json).collect()
    }

    fn layout(&self, step: usize, channels: usize) -> Layout {
        Layout { size: [self.size.width(), self.size.height()], step, channels }
    }

    /// The x and y of each element of an image.
    fn positions(&self, channels: usize) -> impl Iterator<Item = [usize; 2]> + use<> {
        let width = self.size.width();
        (0..self.size.height())
            .flat_map(move |y| (0..width).flat_map(move |x| std::iter::repeat_n([x, y], channels)))
    }
}
