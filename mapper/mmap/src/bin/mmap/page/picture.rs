//! An image, or the frames of a film, as exact values that a page can show. `assets/picture.js` reads them.

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use mmap_compiler::{Element, Number};
use serde_json::{Value, json};

/// Further elements of a pixel are left out.
const MOST_CHANNELS: usize = 64;

/// Where a picture's elements lie, in the order of frames, rows, columns and channels.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Of the whole image.
    pub size: [usize; 2],
    /// Only the pixels whose x and y are multiples of this are kept.
    pub step: usize,
    pub channels: usize,
}

impl Sampling {
    pub fn columns(self) -> usize {
        self.size[0].div_ceil(self.step)
    }

    pub fn rows(self) -> usize {
        self.size[1].div_ceil(self.step)
    }
}

pub struct PackedImage {
    sampling: Sampling,
    element: Element,
    /// The bits of each f32, or how far each integer is above `least`.
    codes: Vec<u64>,
    least: i64,
    /// Whether a pixel is the greatest of those that it stands for. Otherwise it is the first.
    keeps_peaks: bool,
    /// How much of the page it deserves, relative to others.
    pub importance: usize,
    /// `codes`, compressed.
    pub packed: String,
    /// Windows at full resolution, each with the x and y of its top left pixel.
    pub details: Vec<([usize; 2], PackedImage)>,
}

impl PackedImage {
    pub fn new(sampling: Sampling, element: Element, numbers: impl Iterator<Item = Number>) -> PackedImage {
        let code = |number: Number| match element {
            Element::F32 => i64::from((number.to_f64() as f32).to_bits()),
            _ => number.to_i64(),
        };
        let numbers =
            numbers.zip((0..sampling.channels).cycle()).filter(|&(_, channel)| channel < MOST_CHANNELS);
        let values: Vec<i64> = numbers.map(|(number, _)| code(number)).collect();
        let sampling = Sampling { channels: sampling.channels.min(MOST_CHANNELS), ..sampling };
        let least = values.iter().copied().min().filter(|_| element != Element::F32).unwrap_or(0);
        let codes = values.into_iter().map(|value| value.abs_diff(least)).collect();
        let mut picture = PackedImage {
            sampling,
            element,
            codes,
            least,
            keeps_peaks: false,
            importance: 1,
            packed: String::new(),
            details: Vec::new(),
        };
        picture.pack();
        picture
    }

    /// For values that are not negative, of which no large one may be lost.
    pub fn keeping_peaks(self) -> PackedImage {
        PackedImage { keeps_peaks: true, ..self }
    }

    pub fn can_halve(&self) -> bool {
        self.sampling.columns() * self.sampling.rows() > 1
    }

    /// Halves the resolution.
    pub fn halve(&mut self) {
        let (old, new) = (self.sampling, Sampling { step: 2 * self.sampling.step, ..self.sampling });
        let frames = self.codes.len() / (old.rows() * old.columns() * old.channels);
        let mut codes = vec![0; frames * new.rows() * new.columns() * new.channels];
        for (line, pixels) in self.codes.chunks(old.columns() * old.channels).enumerate() {
            let (frame, y) = (line / old.rows(), line % old.rows());
            for (x, pixel) in
                pixels.chunks(old.channels).enumerate().filter(|(x, _)| self.keeps_peaks || (x | y) & 1 == 0)
            {
                let first = ((frame * new.rows() + y / 2) * new.columns() + x / 2) * new.channels;
                codes[first..].iter_mut().zip(pixel).for_each(|(kept, &code)| *kept = code.max(*kept));
            }
        }
        (self.sampling, self.codes) = (new, codes);
        self.pack();
    }

    fn bytes(&self) -> u32 {
        self.codes.iter().max().and_then(|most| most.checked_ilog2()).map_or(1, |bit| bit / 8 + 1)
    }

    /// A plane for each byte of the codes, in which a byte is stored as its difference from that of the pixel before.
    fn pack(&mut self) {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(4));
        for byte in 0..self.bytes() {
            let plane = || self.codes.iter().map(|code| (code >> (8 * byte)) as u8);
            let before = std::iter::repeat_n(0, self.sampling.channels).chain(plane());
            let differences: Vec<u8> =
                plane().zip(before).map(|(byte, before)| byte.wrapping_sub(before)).collect();
            encoder.write_all(&differences).expect("memory takes the bytes");
        }
        self.packed =
            base64::prelude::BASE64_STANDARD.encode(encoder.finish().expect("memory takes the bytes"));
    }

    pub fn json(&self) -> Value {
        let Sampling { size, step, channels } = self.sampling;
        let details = self.details.iter().filter(|_| step > 1).map(|(origin, window)| {
            let mut window = window.json();
            window["origin"] = json!(origin);
            window
        });
        json!({
            "details": details.collect::<Value>(),
            "size": size, "step": step, "channels": channels, "element": self.element.to_string(),
            // JavaScript's numbers do not hold every i64.
            "least": self.least.to_string(), "bytes": self.bytes(), "packed": self.packed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halving_keeps_the_first_pixel_or_the_peak() {
        let sampling = Sampling { size: [3, 2], step: 1, channels: 1 };
        let picture = || {
            PackedImage::new(
                sampling,
                Element::U8,
                [1, 0, 2, 0, 9, 0, 4, 5, 6, 7, 8, 9].map(Number::Integer).into_iter(),
            )
        };
        let (mut sampled, mut peaks) = (picture(), picture().keeping_peaks());
        sampled.halve();
        peaks.halve();
        assert_eq!((sampled.codes, peaks.codes), (vec![1, 2, 4, 6], vec![9, 2, 8, 9]));
    }
}
