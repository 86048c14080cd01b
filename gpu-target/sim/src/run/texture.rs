//! The texture slot: reads and scattered writes, for all the pixels of a batch.

use super::image::{Image, before, inside, load, store};
use super::masks::Mask;
use super::trace::{Access, NOWHERE, PIXELS, Plane, Trace};
use crate::code::Format;

/// The pixels that an access is made for.
pub struct Request<'a> {
    pub image: Image,
    pub pixels: usize,
    pub active: Mask,
    pub coordinates: [&'a Plane; 2],
}

impl Request<'_> {
    fn record(&self, trace: &mut Trace, rows: usize, bytes: usize) {
        trace.accesses.push(Access { first_address: trace.addresses.len(), rows, bytes: bytes as u32 });
    }

    fn if_active(&self, pixel: usize, address: usize) -> u32 {
        if self.active.has(pixel) { address as u32 } else { NOWHERE }
    }

    pub fn fetch(
        &self,
        memory: &[u8],
        wraps: bool,
        channels: &[u32],
        results: &mut [Plane],
        trace: &mut Trace,
    ) {
        let (image, [xs, ys]) = (self.image, self.coordinates);
        let mut texels = [0; PIXELS];
        for ((texel, &x), &y) in texels[..self.pixels].iter_mut().zip(xs).zip(ys) {
            *texel = image.at(inside(x as i32, image.width, wraps), inside(y as i32, image.height, wraps));
        }
        for (&channel, result) in channels.iter().zip(results) {
            let memory = &memory[channel as usize * image.format.bytes()..];
            let pairs = result.iter_mut().zip(&texels[..self.pixels]);
            // The commonest formats get loops of their own.
            match image.format {
                Format::U8 => pairs.for_each(|(result, &texel)| *result = load(memory, texel, Format::U8)),
                Format::Word | Format::Float => {
                    pairs.for_each(|(result, &texel)| *result = load(memory, texel, Format::Word))
                }
                format => pairs.for_each(|(result, &texel)| *result = load(memory, texel, format)),
            }
        }
        self.record(trace, 1, image.texel_bytes());
        trace.addresses.extend((0..self.pixels).map(|pixel| self.if_active(pixel, texels[pixel])));
    }

    pub fn sample(
        &self,
        memory: &[u8],
        wraps: bool,
        channels: &[u32],
        results: &mut [Plane],
        trace: &mut Trace,
    ) {
        match self.image.format {
            Format::Unorm8 => self.filter(memory, wraps, channels, results, trace, Format::Unorm8),
            _ => self.filter(memory, wraps, channels, results, trace, Format::Float),
        }
    }

    #[inline(always)]
    fn filter(
        &self,
        memory: &[u8],
        wraps: bool,
        channels: &[u32],
        results: &mut [Plane],
        trace: &mut Trace,
        format: Format,
    ) {
        let (image, mut texels, mut weights) = (self.image, [[0; PIXELS]; 2], [[0.0; PIXELS]; 2]);
        for (axis, length) in [image.width, image.height].into_iter().enumerate() {
            before(
                &self.coordinates[axis][..self.pixels],
                length,
                wraps,
                &mut texels[axis],
                &mut weights[axis],
            );
        }
        let pair = |first: i32, length: usize| match usize::try_from(first) {
            Ok(first) if first + 1 < length => [first, first + 1],
            _ => [inside(first, length, wraps), inside(first + 1, length, wraps)],
        };
        let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
        self.record(trace, 2, image.step.min(image.texel_bytes()) + image.texel_bytes());
        let mut addresses = [[0; 2]; PIXELS];
        for (pixel, addresses) in addresses[..self.pixels].iter_mut().enumerate() {
            let ([left, right], [top, bottom]) =
                (pair(texels[0][pixel], image.width), pair(texels[1][pixel], image.height));
            let (across, down) = (weights[0][pixel], weights[1][pixel]);
            for (&channel, result) in channels.iter().zip(&mut *results) {
                let texel = |x, y| {
                    f32::from_bits(load(memory, image.at(x, y) + channel as usize * format.bytes(), format))
                };
                let row = |y| {
                    if across == 0.0 { texel(left, y) } else { mix(texel(left, y), texel(right, y), across) }
                };
                result[pixel] =
                    if down == 0.0 { row(top) } else { mix(row(top), row(bottom), down) }.to_bits();
            }
            *addresses =
                [self.if_active(pixel, image.at(left, top)), self.if_active(pixel, image.at(left, bottom))];
        }
        trace.addresses.extend_from_slice(addresses[..self.pixels].as_flattened());
    }

    /// A write outside the image is dropped.
    pub fn scatter(
        &self,
        memory: &mut [u8],
        combine: fn(u32, u32) -> u32,
        mask: &[usize],
        values: &[Plane],
        trace: &mut Trace,
    ) {
        let (image, [xs, ys]) = (self.image, self.coordinates);
        // Each word is read and then written.
        self.record(trace, 1, 2 * size_of::<u32>() * mask.len());
        for pixel in 0..self.pixels {
            let (x, y) = (xs[pixel] as usize, ys[pixel] as usize);
            if !self.active.has(pixel) || x >= image.width || y >= image.height {
                trace.addresses.push(NOWHERE);
                continue;
            }
            for (channel, values) in mask.iter().zip(values) {
                let address = image.at(x, y) + channel * size_of::<u32>();
                store(
                    memory,
                    address,
                    Format::Word,
                    combine(load(memory, address, Format::Word), values[pixel]),
                );
            }
            trace.addresses.push(image.at(x, y) as u32);
        }
    }
}
