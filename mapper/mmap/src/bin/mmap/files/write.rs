//! Writes a port's value to a file, frame by frame.

use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};

use image::ImageFormat;
use mmap_compiler::{Array, Data, Element, Port};

use super::encode::{self, Dimensions, Levels};
use super::format::picture_shape;
use super::{Fallible, Format, NewFile, csv, is_standard, npy, packed, tiff};
use crate::console;
use crate::failure::Failure;

/// What the flags and the run say of how files are written.
#[derive(Clone, Copy, Default)]
pub struct Style<'a> {
    /// The extension of the format of standard output.
    pub format: Option<&'a str>,
    /// Whether files are for several frames, so that a `.npy` file has an axis for them.
    pub is_stack: bool,
    /// Whether each picture is stretched over 0..=255.
    pub normalise: bool,
}

/// The file is made with the first frame, and goes away again if the writer is dropped.
pub struct Writer {
    path: PathBuf,
    format: Format,
    port: Port,
    is_stack: bool,
    normalise: bool,
    encoder: Option<Encoder>,
    /// Of each frame so far.
    shape: Vec<usize>,
    element: Element,
    frames: usize,
}

enum Encoder {
    Plain(BufWriter<NewFile>),
    Tiff(tiff::Pages<BufWriter<NewFile>>),
    Gif(gif::Encoder<BufWriter<NewFile>>),
}

impl Writer {
    /// Fails if the format, as [`Format::of`] finds it, does not hold what is to come.
    pub fn new(
        path: &Path,
        port: &Port,
        Style { format: chosen, is_stack, normalise }: Style,
    ) -> Result<Writer, Failure> {
        let usual = (port.is_image && normalise).then(|| Format::usual_extension(port, normalise, is_stack));
        let format = Format::of(path, chosen.or(usual), port, is_stack)?;
        if is_standard(path) && format != Format::Csv && io::stdout().is_terminal() {
            return Err(Failure::unwritable(path, "it is a terminal; send it to a file or a pipe"));
        }
        Ok(Writer {
            format,
            path: path.into(),
            element: port.element,
            port: port.clone(),
            is_stack,
            normalise,
            encoder: None,
            shape: Vec::new(),
            frames: 0,
        })
    }

    pub fn path(&self) -> &PathBuf {
        &self.path
    }

    pub fn push(&mut self, value: &Array) -> Result<(), Failure> {
        self.encode(value).map_err(|cause| {
            let frame = if self.is_stack { format!("in frame {}, ", self.frames) } else { String::new() };
            Failure::unwritable(&self.path, format!("{frame}{cause}"))
        })?;
        self.frames += 1;
        Ok(())
    }

    /// `None` if it has had no frame.
    pub fn finish(mut self) -> Result<Option<NewFile>, Failure> {
        let encoder = self.encoder.take();
        encoder
            .map(|encoder| self.close(encoder))
            .transpose()
            .map_err(|cause| Failure::unwritable(&self.path, cause))
    }

    fn encode(&mut self, value: &Array) -> Fallible<()> {
        let (dimensions, format, normalise) = (self.dimensions(value), self.format, self.normalise);
        if self.encoder.is_none() {
            (self.shape, self.element) = (value.shape().into(), value.element());
            self.encoder = Some(self.open(dimensions)?);
        }
        // Only the pages of a TIFF file say their own sizes.
        if (value.shape(), value.element()) != (&self.shape, self.element) && format != Format::Tiff {
            let (found, first) = (value.shape(), &self.shape);
            return Err(format!(
                "`{}` has the shape {found:?}, and had {first:?} before; write to a folder",
                self.port.name
            )
            .into());
        }
        let levels = || Levels::of(value, format, normalise);
        match (self.encoder.as_mut().expect("it has been opened"), value.data()) {
            (Encoder::Tiff(pages), Data::F32(values)) if !normalise => pages.push(dimensions, values),
            (Encoder::Tiff(pages), _) => match levels()? {
                Levels::Narrow(samples) => pages.push(dimensions, &samples),
                Levels::Wide(samples) => pages.push(dimensions, &samples),
            },
            (Encoder::Gif(gif), _) => {
                Ok(gif.write_frame(&encode::gif_frame(levels()?.into_picture(dimensions))?)?)
            }
            (Encoder::Plain(file), _) => match (format, value.shape()) {
                (Format::Npy | Format::Raw, _) => Ok(packed::write(value, file)?),
                // A list is a column, or one row for each frame.
                (Format::Csv, []) => Ok(csv::write(value, 1, file)?),
                (Format::Csv, &[length]) => {
                    Ok(csv::write(value, if self.is_stack { length } else { 1 }, file)?)
                }
                (Format::Csv, &[.., last]) => {
                    file.write_all(if self.frames > 0 { b"\n" } else { b"" })?;
                    Ok(csv::write(value, if self.port.is_image { self.shape[1] } else { last }, file)?)
                }
                _ => encode::still(levels()?.into_picture(dimensions), format, file),
            },
        }
    }

    fn dimensions(&self, value: &Array) -> Dimensions {
        let [rows, columns, channels] = picture_shape(&self.port).unwrap_or_default();
        match *value.shape() {
            [rows, columns, ..] if self.port.is_image => (columns as u32, rows as u32, channels),
            _ => (columns as u32, rows as u32, channels),
        }
    }

    fn open(&self, (width, height, _): Dimensions) -> Fallible<Encoder> {
        let mut file = BufWriter::new(NewFile::create(&self.path)?);
        match self.format {
            Format::Tiff => return Ok(Encoder::Tiff(tiff::Pages::new(file)?)),
            Format::Picture(ImageFormat::Gif) => {
                let mut gif = gif::Encoder::new(file, width.try_into()?, height.try_into()?, &[])?;
                if self.is_stack {
                    gif.set_repeat(gif::Repeat::Infinite)?;
                }
                return Ok(Encoder::Gif(gif));
            }
            Format::Picture(ImageFormat::Jpeg) => {
                console::note(format_args!(
                    "{}: this format may change values; PNG keeps them",
                    self.path.display()
                ));
            }
            Format::Npy => file.write_all(&self.npy_header())?,
            _ => {}
        }
        Ok(Encoder::Plain(file))
    }

    fn close(&self, encoder: Encoder) -> Fallible<NewFile> {
        let mut file = match encoder {
            Encoder::Plain(file) => file,
            Encoder::Tiff(pages) => pages.finish()?,
            Encoder::Gif(gif) => gif.into_inner()?,
        };
        if self.format == Format::Npy {
            file.rewind()?;
            file.write_all(&self.npy_header())?;
        }
        Ok(file.into_inner().map_err(|error| error.into_error())?)
    }

    fn npy_header(&self) -> Vec<u8> {
        npy::header(self.element, self.is_stack.then_some(self.frames), &self.shape)
    }
}
