//! Fits a picture's bands to the channels that the program declares.

use bytemuck::pod_collect_to_vec;
use image::{DynamicImage, ImageBuffer, Pixel};
use mmap_compiler::Port;

use super::picture::{Colours, Picture};
use super::samples::{Encoding, Kind, Samples};

/// How many channels `port` takes from a picture of this `shape`.
pub fn wanted(port: &Port, shape: &[usize]) -> usize {
    match (port.is_image, port.shape.as_slice()) {
        (true, sides) => sides.iter().product(),
        (false, &[.., _, _, channels @ 3..=4]) => channels,
        // A row or a column of colours, unless it is a grey picture of this very shape.
        (false, &[rows, channels @ 3..=4]) if shape[..2] != [rows, channels] => channels,
        (false, _) => 1,
    }
}

/// What the picture's bands and the declared channels mean. `None` if one cannot be fitted to the other.
pub fn meanings(picture: &Picture, port: &Port, channels: usize) -> Option<[Colours; 2]> {
    let found = picture.colours?;
    let wanted = Colours::of(channels).filter(|_| !port.is_image || port.shape.len() < 2)?;
    // A further band might be what the program takes for alpha.
    let is_ambiguous = picture.bands() > found.channels() && wanted.has_alpha && !found.has_alpha;
    (!is_ambiguous).then_some([found, wanted])
}

/// Whether the colours of some pixel differ. Grey that was stored as colour is grey.
pub fn has_true_colour(Picture { samples, colours, .. }: &Picture) -> bool {
    let width = samples.encoding.bytes;
    let is_grey = |pixel: &[u8]| pixel[..2 * width] == pixel[width..3 * width];
    colours.is_some_and(|colours| colours.count == 3)
        && !samples.bytes.chunks(samples.shape[2] * width).all(is_grey)
}

/// Repeats grey or takes the luma, adds or drops alpha, and drops further bands.
pub fn fit(picture: Picture, [mut found, wanted]: [Colours; 2], notes: &mut Vec<String>) -> Samples {
    let needs_luma = wanted.count == 1 && has_true_colour(&picture);
    let Picture { mut samples, maximum, .. } = picture;
    let mut opaque = opaque(samples.encoding, maximum);
    if samples.shape[2] > found.channels() {
        notes.push(format!("only the first {} of its {} bands are used", found.channels(), samples.shape[2]));
    }
    if needs_luma {
        notes.push("converted from colour to grey (luma)".into());
        let before = samples.encoding;
        let colours = select(&samples, found, Colours { count: 3, has_alpha: true }, &opaque).0;
        (samples, found) = (luma(colours), Colours { count: 1, has_alpha: true });
        if samples.encoding != before {
            opaque = (before.decode(&opaque).to_f64() as f32).to_ne_bytes().into();
        }
    }
    let (samples, lost_alpha) = select(&samples, found, wanted, &opaque);
    if lost_alpha {
        notes.push("its alpha channel is not opaque, and was dropped".into());
    }
    samples
}

/// Also says whether it dropped an alpha that was not opaque. Of several colours, one is the first.
fn select(samples: &Samples, found: Colours, wanted: Colours, opaque: &[u8]) -> (Samples, bool) {
    let (bands, width) = (samples.shape[2], samples.encoding.bytes);
    let mut bytes = Vec::with_capacity(samples.bytes.len() / bands * wanted.channels());
    let mut lost_alpha = false;
    for pixel in samples.bytes.chunks(bands * width) {
        let band = |band: usize| &pixel[band * width..][..width];
        (0..wanted.count).for_each(|colour| bytes.extend(band(colour % found.count)));
        let alpha = if found.has_alpha { band(found.count) } else { opaque };
        if wanted.has_alpha {
            bytes.extend(alpha);
        } else {
            lost_alpha |= alpha != opaque;
        }
    }
    let shape = vec![samples.shape[0], samples.shape[1], wanted.channels()];
    (Samples { shape, encoding: samples.encoding, bytes }, lost_alpha)
}

/// Grey and alpha from RGBA. Any type but the usual two of pictures gives f32.
fn luma(rgba: Samples) -> Samples {
    fn image<P: Pixel>(shape: &[usize], samples: Vec<P::Subpixel>) -> ImageBuffer<P, Vec<P::Subpixel>> {
        ImageBuffer::from_raw(shape[1] as u32, shape[0] as u32, samples).expect("the samples fill the shape")
    }
    let shape = &rgba.shape;
    match rgba.encoding {
        Encoding::BYTE => {
            DynamicImage::from(DynamicImage::ImageRgba8(image(shape, rgba.bytes)).to_luma_alpha8()).into()
        }
        Encoding::WORD => {
            let colours = DynamicImage::ImageRgba16(image(shape, pod_collect_to_vec(&rgba.bytes)));
            DynamicImage::from(colours.to_luma_alpha16()).into()
        }
        _ => {
            let floats = rgba.numbers().map(|number| number.to_f64() as f32).collect();
            let grey = DynamicImage::ImageRgba32F(image(shape, floats)).to_luma_alpha32f();
            let (shape, encoding) = (vec![shape[0], shape[1], 2], Encoding::native(Kind::Float, 4));
            Samples { shape, encoding, bytes: pod_collect_to_vec(&grey) }
        }
    }
}

/// The bytes of an alpha sample that hides nothing: 1.0, or the largest integer.
fn opaque(encoding: Encoding, maximum: Option<u16>) -> Vec<u8> {
    let bits = match (encoding.kind, encoding.bytes) {
        (Kind::Float, 2) => half::f16::ONE.to_bits().into(),
        (Kind::Float, 4) => 1_f32.to_bits().into(),
        (Kind::Float, _) => 1_f64.to_bits(),
        (Kind::Signed, bytes) => u64::MAX >> (65 - 8 * bytes),
        _ => maximum.map_or(u64::MAX, u64::from),
    };
    let mut bytes = Vec::new();
    encoding.push(bits, &mut bytes);
    bytes
}
