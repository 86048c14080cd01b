//! The texture slot: reads and scattered writes, for all the pixels of a batch.

use super::image::{Image, around, inside, load, store};
use super::masks::Mask;
use super::trace::{Access, NOWHERE, Plane, Trace};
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
        let mut texels = [0; super::trace::PIXELS];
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
        let (image, [us, vs]) = (self.image, self.coordinates);
        let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
        self.record(trace, 2, image.step.min(image.texel_bytes()) + image.texel_bytes());
        for pixel in 0..self.pixels {
            let ([left, right], across) = around(f32::from_bits(us[pixel]), image.width, wraps);
            let ([top, bottom], down) = around(f32::from_bits(vs[pixel]), image.height, wraps);
            for (&channel, result) in channels.iter().zip(&mut *results) {
                let offset = channel as usize * image.format.bytes();
                let texel = |x, y| f32::from_bits(load(memory, image.at(x, y) + offset, image.format));
                let row = |y| mix(texel(left, y), texel(right, y), across);
                result[pixel] = mix(row(top), row(bottom), down).to_bits();
            }
            trace.addresses.extend([top, bottom].map(|y| self.if_active(pixel, image.at(left, y))));
        }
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
