//! Writes uncompressed pages.

use std::io::{Seek, Write};

use tiff_reader::{ExtraSample, PhotometricInterpretation};
use tiff_writer::{ImageBuilder, TiffWriteSample, TiffWriter, WriteOptions};

use crate::files::Fallible;
use crate::files::picture::Colours;

const STRIP_BYTES: usize = 1 << 18;

pub struct Pages<W: Write + Seek>(TiffWriter<W>);

impl<W: Write + Seek> Pages<W> {
    pub fn new(file: W) -> Fallible<Self> {
        Ok(Pages(TiffWriter::new(file, WriteOptions::auto())?))
    }

    /// Up to four channels have the meaning that they have in PNG. More are plain bands.
    pub fn push<T: TiffWriteSample>(
        &mut self,
        (width, height, channels): (u32, u32, usize),
        samples: &[T],
    ) -> Fallible<()> {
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
        let page = self.0.add_image(page)?;
        for (index, strip) in samples.chunks(rows * row).enumerate() {
            self.0.write_block(&page, index, strip)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Fallible<W> {
        Ok(self.0.finish()?)
    }
}
