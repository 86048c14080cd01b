//! The three memories, and which bytes of them belong to the DMA.

use std::collections::TryReserveError;
use std::ops::Range;

use crate::isa::Element;
use crate::lanes::first_lanes;
use crate::undefined::fill_undefined;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Why an element cannot be accessed.
#[derive(Clone, Copy)]
pub enum Obstacle {
    Misaligned,
    OutOfRange,
    /// This byte belongs to a transfer that has not been awaited.
    Locked(usize),
}

/// A unit's own memory.
pub struct LocalMemory {
    pub bytes: Vec<u8>,
    /// By [`Access`]: a bit for each byte, set if the unit must not access it in that way.
    locks: [Vec<u64>; 2],
}

pub fn undefined_memory(size: u64, seed: u8) -> Result<Vec<u8>, TryReserveError> {
    let mut bytes = filled(size as usize, 0)?;
    fill_undefined(&mut bytes, seed);
    Ok(bytes)
}

fn filled<T: Clone>(length: usize, value: T) -> Result<Vec<T>, TryReserveError> {
    let mut items = Vec::new();
    items.try_reserve_exact(length)?;
    items.resize(length, value);
    Ok(items)
}

impl LocalMemory {
    pub fn new(size: u32, seed: u8) -> Result<LocalMemory, TryReserveError> {
        let words = size.div_ceil(64) as usize;
        Ok(LocalMemory {
            bytes: undefined_memory(size.into(), seed)?,
            locks: [filled(words, 0)?, filled(words, 0)?],
        })
    }

    pub fn lock(&mut self, bytes: Range<usize>, access: Access) {
        bit_words(bytes).for_each(|(word, bits)| self.locks[access as usize][word] |= bits);
    }

    pub fn unlock(&mut self, bytes: Range<usize>) {
        for (word, bits) in bit_words(bytes) {
            self.locks.iter_mut().for_each(|locks| locks[word] &= !bits);
        }
    }

    /// Checks `length` bytes, whatever their alignment.
    #[inline(always)]
    pub fn check(&self, address: u32, length: usize, access: Access) -> Result<usize, Obstacle> {
        let start = address as usize;
        if start + length > self.bytes.len() {
            return Err(Obstacle::OutOfRange);
        }
        for (word, bits) in bit_words(start..start + length) {
            let locked = self.locks[access as usize][word] & bits;
            if locked != 0 {
                return Err(Obstacle::Locked(64 * word + locked.trailing_zeros() as usize));
            }
        }
        Ok(start)
    }

    pub fn load(&self, address: u32, element: Element) -> Result<u32, Obstacle> {
        let start = self.check_aligned(address, element, Access::Read)?;
        Ok(match (&self.bytes[start..][..element.bytes.into()], element.signed) {
            (&[byte], false) => byte.into(),
            (&[byte], true) => byte as i8 as u32,
            (&[low, high], false) => u16::from_le_bytes([low, high]).into(),
            (&[low, high], true) => i16::from_le_bytes([low, high]) as u32,
            (word, _) => u32::from_le_bytes([word[0], word[1], word[2], word[3]]),
        })
    }

    pub fn store(&mut self, address: u32, element: Element, value: u32) -> Result<(), Obstacle> {
        let start = self.check_aligned(address, element, Access::Write)?;
        copy_element(&mut self.bytes[start..], &value.to_le_bytes(), element.bytes.into());
        Ok(())
    }

    #[inline(always)]
    fn check_aligned(&self, address: u32, element: Element, access: Access) -> Result<usize, Obstacle> {
        if address & u32::from(element.bytes - 1) != 0 {
            return Err(Obstacle::Misaligned);
        }
        self.check(address, element.bytes.into(), access)
    }
}

/// Fixed lengths let the host move the bytes without a call.
#[inline(always)]
pub fn copy_element(to: &mut [u8], from: &[u8], width: usize) {
    match width {
        1 => to[0] = from[0],
        2 => to[..2].copy_from_slice(&from[..2]),
        _ => to[..4].copy_from_slice(&from[..4]),
    }
}

/// The words of a bit set that a range of bits touches, each with the bits in it.
#[inline(always)]
fn bit_words(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (start / 64..end.div_ceil(64)).map(move |word| {
        (word, first_lanes((end - 64 * word).min(64)) & !first_lanes(start.saturating_sub(64 * word)))
    })
}
