//! One frame of a picture file, with what the file says its samples mean.

use std::hint::black_box;

use image::DynamicImage;
use image::metadata::Orientation;
use mmap_compiler::Size;
use ndarray::Axis;

use super::Fallible;
use super::samples::{Encoding, Kind, Samples};

pub struct Picture {
    /// Shaped `[height, width, bands]`.
    pub samples: Samples,
    /// `None` if the bands are just numbers, as those of a spectrum are.
    pub colours: Option<Colours>,
    /// The value of white, where the file gives one.
    pub maximum: Option<u16>,
    pub orientation: Orientation,
}

/// The meaning of the first bands: grey or red, green and blue, and then perhaps alpha.
#[derive(Clone, Copy)]
pub struct Colours {
    pub count: usize,
    pub has_alpha: bool,
}

impl Colours {
    /// What so many channels usually mean.
    pub fn of(channels: usize) -> Option<Colours> {
        let has_alpha = channels.is_multiple_of(2);
        (1..=4).contains(&channels).then(|| Colours { count: channels - usize::from(has_alpha), has_alpha })
    }

    pub fn channels(self) -> usize {
        self.count + usize::from(self.has_alpha)
    }
}

impl Picture {
    /// An upright picture whose bands have their usual meaning.
    pub fn new(samples: Samples) -> Picture {
        let (colours, orientation) = (Colours::of(samples.shape[2]), Orientation::NoTransforms);
        Picture { samples, colours, maximum: None, orientation }
    }

    pub fn bands(&self) -> usize {
        self.samples.shape[2]
    }

    pub fn turn_upright(&mut self) {
        let (transpose, flip_rows, flip_columns) = match self.orientation {
            Orientation::NoTransforms => return,
            Orientation::FlipHorizontal => (false, false, true),
            Orientation::Rotate180 => (false, true, true),
            Orientation::FlipVertical => (false, true, false),
            Orientation::Rotate90FlipH => (true, false, false),
            Orientation::Rotate90 => (true, false, true),
            Orientation::Rotate270FlipH => (true, true, true),
            Orientation::Rotate270 => (true, true, false),
        };
        self.orientation = Orientation::NoTransforms;
        self.samples.rearrange(|view| {
            if transpose {
                view.swap_axes(0, 1);
            }
            for (axis, _) in [flip_rows, flip_columns].into_iter().enumerate().filter(|&(_, flip)| flip) {
                view.invert_axis(Axis(axis));
            }
        });
    }
}

impl From<DynamicImage> for Samples {
    fn from(image: DynamicImage) -> Samples {
        let channels = usize::from(image.color().channel_count());
        let bytes = usize::from(image.color().bytes_per_pixel()) / channels;
        Samples {
            shape: vec![image.height() as usize, image.width() as usize, channels],
            encoding: Encoding::native(if bytes == 4 { Kind::Float } else { Kind::Unsigned }, bytes),
            bytes: image.into_bytes(),
        }
    }
}

/// Refuses a picture from its header alone, before any memory is spent on it. Gives the bytes of its samples.
pub fn check_room((width, height): (u32, u32), pixel_bytes: usize) -> Fallible<usize> {
    Size::new(width as usize, height as usize)?;
    let bytes = (width as usize * height as usize).saturating_mul(pixel_bytes);
    let room = black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes);
    room.map_err(|_| format!("there is no memory for its {width}x{height} pixels"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use image::GrayImage;

    use super::*;

    #[test]
    fn every_orientation_agrees_with_the_image_crate() {
        let image = DynamicImage::from(GrayImage::from_fn(3, 2, |x, y| [(3 * y + x) as u8].into()));
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let mut ours = Picture { orientation, ..Picture::new(image.clone().into()) };
            let mut theirs = image.clone();
            ours.turn_upright();
            theirs.apply_orientation(orientation);
            let (ours, theirs) = (ours.samples, Samples::from(theirs));
            assert_eq!((ours.shape, ours.bytes), (theirs.shape, theirs.bytes), "{orientation:?}");
        }
    }
}
