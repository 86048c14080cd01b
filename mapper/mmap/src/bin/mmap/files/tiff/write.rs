//! Writes one uncompressed page.

use std::io::Cursor;

use tiff_reader::{ExtraSample, PhotometricInterpretation};
use tiff_writer::{ImageBuilder, TiffWriteSample, TiffWriter, WriteOptions};

use crate::files::Fallible;
use crate::files::picture::Colours;

const STRIP_BYTES: usize = 1 << 18;

/// Up to four channels have the meaning that they have in PNG. More are plain bands.
pub fn write<T: TiffWriteSample>(
    (width, height, channels): (u32, u32, usize),
    samples: &[T],
) -> Fallible<Vec<u8>> {
    let Colours { count, has_alpha } =
        Colours::of(channels).unwrap_or(Colours { count: 1, has_alpha: false });
    let extra = if has_alpha { ExtraSample::UnassociatedAlpha } else { ExtraSample::Unspecified };
    let row = width as usize * channels;
    let rows = (STRIP_BYTES / (row * size_of::<T>())).clamp(1, height as usize);
    let page = ImageBuilder::new(width, height)
        .sample_type::<T>()
        .samples_per_pixel(channels.try_into()?)
        .photometric(if count == 3 {
            PhotometricInterpretation::Rgb
        } else {
            PhotometricInterpretation::MinIsBlack
        })
        .extra_samples(vec![extra; channels - count])
        .strips(rows as u32);
    let mut writer = TiffWriter::new(Cursor::new(Vec::new()), WriteOptions::auto())?;
    let page = writer.add_image(page)?;
    for (index, strip) in samples.chunks(rows * row).enumerate() {
        writer.write_block(&page, index, strip)?;
    }
    Ok(writer.finish()?.into_inner())
}
