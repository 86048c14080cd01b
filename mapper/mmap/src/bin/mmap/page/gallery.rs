//! All the pictures of a page, within one limit on their bytes.

use mmap_compiler::inspection::{Preview, sampling_step};
use mmap_compiler::{Array, Difference, Element, Number, Port, Size};
use serde_json::Value;

use super::picture::{PackedImage, Sampling};
use crate::check::Check;
use crate::job::size_of;

const MOST_BYTES: usize = 2_800_000;
/// For the inputs and outputs together, and for any one.
const MOST_ELEMENTS: [usize; 2] = [8 << 20, 2 << 20];
/// Inputs, outputs and differences lose their resolution last.
const PORT_IMPORTANCE: usize = 16;
/// For the windows round the first wrong pixels: their elements together, their side, and how many a picture has.
const MOST_DETAIL_ELEMENTS: usize = 1 << 15;
const MOST_DETAIL_SIDE: usize = 33;
const MOST_DETAILS: usize = 4;

pub struct Gallery {
    port_elements: usize,
    detail_elements: usize,
    /// For each image that differs, its name, its size and the x and y of its first wrong pixel.
    first_wrong: Vec<(String, Size, [usize; 2])>,
    pictures: Vec<PackedImage>,
}

/// Each method that adds a picture gives its index in the page's list.
impl Gallery {
    pub fn new(ports: usize, failures: &[&Check]) -> Gallery {
        let first_wrong = |check: &&Check| {
            let (Difference { port, first, .. }, size) =
                (check.difference.as_ref()?, size_of(check.port, check.expected)?);
            Some((port.name.clone(), size, [first[1], first[0]]))
        };
        let first_wrong: Vec<_> = failures.iter().filter_map(first_wrong).collect();
        Gallery {
            detail_elements: MOST_DETAIL_ELEMENTS / (ports * first_wrong.len().min(MOST_DETAILS)).max(1),
            first_wrong,
            port_elements: (MOST_ELEMENTS[0] / ports.max(1)).min(MOST_ELEMENTS[1]),
            pictures: Vec::new(),
        }
    }

    pub fn add(&mut self, picture: PackedImage) -> usize {
        self.pictures.push(picture);
        self.pictures.len() - 1
    }

    pub fn add_whole(&mut self, port: &Port, image: &Array) -> usize {
        let size = size_of(port, image).expect("it is an image");
        let sampling =
            sampling(size, sampling_step(port, size, self.port_elements), port.shape.iter().product());
        let kept = image.numbers().zip(positions(size, sampling.channels));
        let kept = kept.filter(|(_, [x, y])| x % sampling.step == 0 && y % sampling.step == 0);
        let mut picture = PackedImage::new(sampling, image.element(), kept.map(|(number, _)| number));
        picture.details =
            self.details(port, size, sampling.channels, image.element(), |pixel| elements(image, pixel));
        picture.importance = PORT_IMPORTANCE;
        self.add(picture)
    }

    /// One frame for each of `frames`, of which there is at least one.
    pub fn add_previews(&mut self, frames: &[&Preview]) -> usize {
        let Preview { array, step, size } = frames[0];
        let sampling = sampling(size.expect("it is an image"), *step, array.shape()[2..].iter().product());
        self.add(PackedImage::new(
            sampling,
            array.element(),
            frames.iter().flat_map(|frame| frame.array.numbers()),
        ))
    }

    /// Each pixel is the greatest difference among those that it stands for, so that a single one shows in any image.
    pub fn add_difference(&mut self, check: &Check) -> usize {
        let size = size_of(check.port, check.expected).expect("it is an image");
        let sampling = sampling(size, sampling_step(check.port, size, self.port_elements), 1);
        // The two zeros differ in their bits, and by no distance.
        let error = |(found, expected): (Number, Number)| match check.tolerance.accepts(found, expected) {
            true => 0.0,
            false => found.distance(expected).max(f32::MIN_POSITIVE.into()),
        };
        let mut peaks = vec![0.0_f64; sampling.columns() * sampling.rows()];
        let errors = check.found.numbers().zip(check.expected.numbers()).map(error);
        for (error, [x, y]) in errors.zip(positions(size, check.port.shape.iter().product())) {
            let peak = &mut peaks[y / sampling.step * sampling.columns() + x / sampling.step];
            *peak = peak.max(error);
        }
        let mut picture =
            PackedImage::new(sampling, Element::F32, peaks.into_iter().map(Number::Float)).keeping_peaks();
        picture.details = self.details(check.port, size, 1, Element::F32, |pixel| {
            let pairs = elements(&check.found, pixel).zip(elements(check.expected, pixel));
            [Number::Float(pairs.map(error).fold(0.0, f64::max))]
        });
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
        self.pictures.iter().map(PackedImage::json).collect()
    }

    /// Windows round the first wrong pixels, those of `port` first, which no sampling takes away.
    fn details<I: IntoIterator<Item = Number>>(
        &self,
        port: &Port,
        image: Size,
        channels: usize,
        element: Element,
        pixel: impl Fn([usize; 2]) -> I,
    ) -> Vec<([usize; 2], PackedImage)> {
        let side = (self.detail_elements / channels).isqrt().clamp(1, MOST_DETAIL_SIDE);
        let whole = [image.width(), image.height()];
        let size = whole.map(|length| length.min(side));
        let (own, others): (Vec<_>, Vec<_>) = self
            .first_wrong
            .iter()
            .filter(|(_, size, _)| *size == image)
            .partition(|(name, ..)| *name == port.name);
        let window = |(.., centre): &(String, Size, [usize; 2])| {
            let [left, top] =
                [0, 1].map(|axis| centre[axis].saturating_sub(side / 2).min(whole[axis] - size[axis]));
            let pixels = (top..top + size[1]).flat_map(|y| (left..left + size[0]).map(move |x| [x, y]));
            (
                [left, top],
                PackedImage::new(Sampling { size, step: 1, channels }, element, pixels.flat_map(&pixel)),
            )
        };
        own.into_iter().chain(others).take(MOST_DETAILS).map(window).collect()
    }
}

fn sampling(size: Size, step: usize, channels: usize) -> Sampling {
    Sampling { size: [size.width(), size.height()], step, channels }
}

/// The x and y of each element of an image.
fn positions(size: Size, channels: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..size.height())
        .flat_map(move |y| (0..size.width()).flat_map(move |x| std::iter::repeat_n([x, y], channels)))
}

/// Those of the pixel at x and y.
fn elements(image: &Array, [x, y]: [usize; 2]) -> impl Iterator<Item = Number> {
    let (channels, width) = (image.shape()[2..].iter().product::<usize>(), image.shape()[1]);
    let first = (y * width + x) * channels;
    (first..first + channels).map(|index| image.number(index))
}
