//! The frames of a GIF, an APNG or an animated WebP file, each as a viewer shows it.

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, Limits};

use super::bytes::Bytes;
use super::container::{Container, Frames, in_turn};
use super::picture::{Picture, check_room};
use super::{Fallible, Reading, indices};

pub struct Animation {
    bytes: Bytes,
    format: ImageFormat,
    reading: Reading,
    count: usize,
}

impl Animation {
    /// `None` for a still picture.
    pub fn open(bytes: &Bytes, format: ImageFormat, reading: Reading) -> Option<Animation> {
        // What is wrong with a header is for the decoder of still pictures to say.
        let count = match format {
            ImageFormat::Gif => gif_frames(bytes),
            ImageFormat::Png => png_frames(bytes),
            ImageFormat::WebP => image_webp::WebPDecoder::new(bytes.buffered())
                .ok()
                .map(|decoder| decoder.num_frames() as usize)
                .filter(|&count| count > 1),
            _ => None,
        }?;
        Some(Animation { bytes: bytes.clone(), format, reading, count })
    }

    fn in_colour(&self) -> Fallible<impl Iterator<Item = Fallible<Picture>> + use<>> {
        fn admit<D: ImageDecoder>(mut decoder: D) -> Fallible<(Orientation, D)> {
            check_room(decoder.dimensions(), size_of::<image::Rgba<u8>>())?;
            decoder.set_limits(Limits::no_limits())?;
            Ok((decoder.orientation()?, decoder))
        }
        let file = self.bytes.buffered();
        let (orientation, frames) = match self.format {
            ImageFormat::Gif => admit(GifDecoder::new(file)?).map(|(turn, gif)| (turn, gif.into_frames()))?,
            _ if self.reading == Reading::Stored => {
                return Err(
                    "its frames are blended as colours, which it does not store; leave out --stored".into()
                );
            }
            ImageFormat::WebP => {
                admit(WebPDecoder::new(file)?).map(|(turn, webp)| (turn, webp.into_frames()))?
            }
            _ => {
                let (orientation, png) = admit(PngDecoder::new(file)?)?;
                if png.color_type().bytes_per_pixel() > png.color_type().channel_count() {
                    return Err(
                        "an animated PNG of 16 bits is not supported; save its frames as a TIFF".into()
                    );
                }
                (orientation, png.apng()?.into_frames())
            }
        };
        Ok(frames.map(move |frame| {
            Ok(Picture { orientation, ..Picture::new(DynamicImage::from(frame?.into_buffer()).into()) })
        }))
    }
}

impl Container for Animation {
    fn count(&self) -> usize {
        self.count
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        match (self.format, self.reading) {
            (ImageFormat::Gif, Reading::Stored) => {
                let frames = indices::of_gif(self.bytes.buffered());
                in_turn(frames.map(|frames| frames.map(|indices| indices.map(Picture::new))), first)
            }
            _ => in_turn(self.in_colour(), first),
        }
    }
}

/// Counts each frame that starts. One that is cut short fails when it is decoded, and a missing trailer does not.
fn gif_frames(bytes: &Bytes) -> Option<usize> {
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(bytes.buffered()).ok()?;
    let count = std::iter::from_fn(|| decoder.next_frame_info().ok()?.map(drop)).count();
    (count > 1).then_some(count)
}

/// The picture that a viewer without animation shows may be a thumbnail, and no frame.
fn png_frames(bytes: &Bytes) -> Option<usize> {
    let reader = png::Decoder::new(bytes.buffered()).read_info().ok()?;
    let count = reader.info().animation_control()?.num_frames as usize;
    (count > usize::from(reader.info().frame_control().is_some())).then_some(count)
}
