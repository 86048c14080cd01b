//! Frames that are plain samples at known places, as in a `.npy` or a raw file.

use std::io::{self, Read, Write};

use mmap_compiler::{Array, Data, Element};

use super::Fallible;
use super::bytes::Bytes;
use super::container::{Container, Frame, Frames};
use super::picture::Picture;
use super::samples::{Encoding, Samples};

/// A pass over a file whose frames are interleaved collects about so many bytes of them.
const BYTES_OF_A_PASS: usize = 32 << 20;

/// The file is known to be long enough.
pub struct Packed {
    pub bytes: Bytes,
    /// Where the first sample lies.
    pub start: u64,
    pub count: usize,
    /// Of one frame.
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    pub order: Order,
}

#[derive(Clone, Copy)]
pub enum Order {
    /// Row-major, for an array of this element type.
    Rows(Element),
    /// Row-major, with the meaning of a picture.
    Picture,
    /// The first axis varies fastest, so the frames are interleaved.
    Fortran,
}

impl Container for Packed {
    fn count(&self) -> usize {
        self.count
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        let indices = first..self.count;
        match self.order {
            Order::Rows(element) if self.encoding.spells(element) => {
                Box::new(indices.map(move |index| self.array(index, element).map(Frame::Array)))
            }
            Order::Rows(_) => Box::new(indices.map(|index| self.samples(index).map(Frame::Samples))),
            Order::Picture => Box::new(
                indices.map(|index| Ok(Frame::Picture(Picture::new(self.samples(index)?.in_native_order())))),
            ),
            Order::Fortran => {
                let group = (BYTES_OF_A_PASS / self.frame_bytes()).max(1);
                Box::new(indices.step_by(group).flat_map(move |first| {
                    match self.interleaved(first, group.min(self.count - first)) {
                        Ok(frames) => frames.into_iter().map(|frame| Ok(Frame::Samples(frame))).collect(),
                        Err(cause) => vec![Err(cause.into())],
                    }
                }))
            }
        }
    }
}

impl Packed {
    fn frame_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.encoding.bytes
    }

    fn place(&self, index: usize) -> u64 {
        self.start + index as u64 * self.frame_bytes() as u64
    }

    fn samples(&self, index: usize) -> Fallible<Samples> {
        let bytes = self.bytes.part(self.place(index), self.frame_bytes() as u64)?;
        Ok(Samples { shape: self.shape.clone(), encoding: self.encoding, bytes })
    }

    /// Reads straight into the array, so that a large image is in memory only once.
    fn array(&self, index: usize, element: Element) -> Fallible<Array> {
        let mut data = Array::zeroed(self.shape.as_slice(), element)?.into_data();
        let file = &mut self.bytes.at(self.place(index));
        match &mut data {
            Data::Bool(values) => fill_bools(file, values),
            Data::U8(values) => fill(file, values),
            Data::I8(values) => fill(file, values),
            Data::U16(values) => fill(file, values),
            Data::I16(values) => fill(file, values),
            Data::U32(values) => fill(file, values),
            Data::I32(values) => fill(file, values),
            Data::I64(values) => fill(file, values),
            Data::F32(values) => fill(file, values),
            _ => Err(no_encoding_for(element)),
        }?;
        Ok(Array::new(self.shape.as_slice(), data)?)
    }

    /// So many frames from `first`, in one pass over the file.
    fn interleaved(&self, first: usize, count: usize) -> io::Result<Vec<Samples>> {
        let (width, axes) = (self.encoding.bytes, self.shape.len());
        let mut frames: Vec<_> = (0..count).map(|_| Vec::with_capacity(self.frame_bytes())).collect();
        let (mut file, mut run) =
            (self.bytes.at(self.start + (first * width) as u64).buffered(), vec![0; count * width]);
        for _ in 0..self.frame_bytes() / width {
            file.read_exact(&mut run)?;
            frames.iter_mut().zip(run.chunks(width)).for_each(|(frame, sample)| frame.extend(sample));
            file.seek_relative(((self.count - count) * width) as i64)?;
        }
        let in_row_order = |bytes| {
            let shape = self.shape.iter().rev().copied().collect();
            let mut samples = Samples { shape, encoding: self.encoding, bytes };
            samples.rearrange(|view| (0..axes / 2).for_each(|axis| view.swap_axes(axis, axes - 1 - axis)));
            samples
        };
        Ok(frames.into_iter().map(in_row_order).collect())
    }
}

fn fill<T: bytemuck::Pod>(file: &mut impl Read, values: &mut [T]) -> io::Result<()> {
    file.read_exact(bytemuck::cast_slice_mut(values))
}

/// A file may spell `true` with any byte but 0, and memory may not.
fn fill_bools(file: &mut impl Read, values: &mut [bool]) -> io::Result<()> {
    let mut bytes = [0_u8; 1 << 14];
    for values in values.chunks_mut(bytes.len()) {
        file.read_exact(&mut bytes[..values.len()])?;
        values.iter_mut().zip(&bytes).for_each(|(value, &byte)| *value = byte != 0);
    }
    Ok(())
}

/// Writes the elements in row-major order, little-endian, and a bool as one byte.
pub fn write(array: &Array, file: &mut impl Write) -> io::Result<()> {
    fn write<T: bytemuck::NoUninit>(values: &[T], file: &mut impl Write) -> io::Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        match cfg!(target_endian = "little") {
            true => file.write_all(bytes),
            false => file.write_all(
                &bytes.chunks(size_of::<T>()).flat_map(|it| it.iter().rev()).copied().collect::<Vec<_>>(),
            ),
        }
    }
    match array.data() {
        Data::Bool(values) => write(values, file),
        Data::U8(values) => write(values, file),
        Data::I8(values) => write(values, file),
        Data::U16(values) => write(values, file),
        Data::I16(values) => write(values, file),
        Data::U32(values) => write(values, file),
        Data::I32(values) => write(values, file),
        Data::I64(values) => write(values, file),
        Data::F32(values) => write(values, file),
        _ => Err(no_encoding_for(array.element())),
    }
}

fn no_encoding_for(element: Element) -> io::Error {
    io::Error::other(format!("no file holds {element}"))
}
