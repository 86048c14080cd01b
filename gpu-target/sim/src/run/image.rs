//! An image in external memory, as a texture or a target is bound to it.

use crate::code::Format;
use crate::function::{floor, nearest};

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub address: usize,
    pub format: Format,
    pub channels: usize,
    pub width: usize,
    pub height: usize,
    /// The bytes from one pixel to the next, and from one row to the next.
    pub step: usize,
    pub pitch: usize,
}

impl Image {
    /// `shape` has the channels, the width and the height, and perhaps the step and the pitch.
    pub fn new(address: u32, format: Format, shape: &[u32], memory_bytes: usize) -> Result<Image, String> {
        let [channels, width, height] = [0, 1, 2].map(|place| shape[place] as usize);
        if !(1..=4).contains(&channels) || width == 0 || height == 0 {
            return Err(format!(
                "an image has 1 to 4 channels and at least one pixel, not {channels} and {width}x{height}"
            ));
        }
        let texel = channels * format.bytes();
        let [step, pitch] = if let [.., step, pitch] = shape[3..] {
            [step as usize, pitch as usize]
        } else {
            [texel, texel * width]
        };
        let end = u128::from(address)
            + (height as u128 - 1) * pitch as u128
            + (width as u128 - 1) * step as u128
            + texel as u128;
        if end > memory_bytes as u128 {
            return Err(format!(
                "the image ends at {end}, but the header declares `.external_memory {memory_bytes}`"
            ));
        }
        Ok(Image { address: address as usize, format, channels, width, height, step, pitch })
    }

    pub fn texel_bytes(&self) -> usize {
        self.channels * self.format.bytes()
    }

    pub fn at(&self, x: usize, y: usize) -> usize {
        self.address + y * self.pitch + x * self.step
    }

    /// Whether they may share a byte. Two that lie side by side in the rows of a larger one do not.
    pub fn overlaps(&self, other: &Image) -> bool {
        let row = |image: &Image| (image.width - 1) * image.step + image.texel_bytes();
        let end = |image: &Image| image.at(0, image.height - 1) + row(image);
        let (first, second) = if self.address <= other.address { (self, other) } else { (other, self) };
        let column =
            (second.address - first.address).checked_rem(first.pitch).filter(|_| first.pitch == second.pitch);
        let are_side_by_side =
            column.is_some_and(|column| column >= row(first) && column + row(second) <= first.pitch);
        second.address < end(first) && !are_side_by_side
    }
}

/// The texel that stands for a position in a line of `length`.
#[inline]
pub fn inside(position: i32, length: usize, wraps: bool) -> usize {
    let (position, length) = (i64::from(position), length as i64);
    (if wraps { position.rem_euclid(length) } else { position.max(0).min(length - 1) }) as usize
}

/// The filter works in fixed point, so a read at a texel's centre gives that texel whatever its coordinate's last bits.
const WEIGHT_STEPS: f32 = 1024.0;

/// For each coordinate that goes from 0 to 1 along a line: the texel before it, and the weight of the one after it.
/// The first texel is -1 only where a line wraps.
pub fn before(coordinates: &[u32], length: usize, wraps: bool, texels: &mut [i32], weights: &mut [f32]) {
    let (length, least) = (length as f32, if wraps { -1.0 } else { 0.0 });
    for ((&coordinate, texel), weight) in coordinates.iter().zip(texels).zip(weights) {
        let coordinate = f32::from_bits(coordinate);
        let position = (coordinate - if wraps { floor(coordinate) } else { 0.0 }) * length - 0.5;
        let position = if position > least { position } else { least };
        let position = nearest(
            WEIGHT_STEPS * if position < length - 1.0 - least { position } else { length - 1.0 - least },
        ) / WEIGHT_STEPS;
        let first = floor(position);
        (*texel, *weight) = (first as i32, position - first);
    }
}

#[inline(always)]
pub fn load(memory: &[u8], address: usize, format: Format) -> u32 {
    fn bytes<const N: usize>(memory: &[u8], address: usize) -> [u8; N] {
        *memory[address..].first_chunk().expect("the address has been checked")
    }
    match format {
        Format::U8 => memory[address].into(),
        Format::I8 => memory[address] as i8 as u32,
        Format::U16 => u16::from_le_bytes(bytes(memory, address)).into(),
        Format::I16 => i16::from_le_bytes(bytes(memory, address)) as u32,
        Format::Word | Format::Float => u32::from_le_bytes(bytes(memory, address)),
        Format::Unorm8 => SCALED[usize::from(memory[address])].to_bits(),
    }
}

static SCALED: [f32; 256] = {
    let (mut scaled, mut byte) = ([0.0; 256], 0);
    while byte < 256 {
        scaled[byte] = byte as f32 / 255.0;
        byte += 1;
    }
    scaled
};

#[inline(always)]
pub fn store(memory: &mut [u8], address: usize, format: Format, bits: u32) {
    match format {
        Format::U8 | Format::I8 => memory[address] = bits as u8,
        Format::U16 | Format::I16 => {
            memory[address..address + 2].copy_from_slice(&(bits as u16).to_le_bytes())
        }
        Format::Word | Format::Float => memory[address..address + 4].copy_from_slice(&bits.to_le_bytes()),
        Format::Unorm8 => memory[address] = nearest(f32::from_bits(bits) * 255.0) as u8,
    }
}
