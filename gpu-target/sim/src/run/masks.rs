//! Which pixels of a batch are active, as structured control flow parts and joins them.

use std::ops::{BitAnd, BitOr, Not};

use super::trace::{PIXELS, Plane};
use crate::code::Control;

/// A bit for each pixel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mask([u64; PIXELS / 64]);

impl Mask {
    pub fn from_fn(pixels: usize, holds: impl Fn(usize) -> bool) -> Mask {
        let mut mask = Mask::default();
        (0..pixels).for_each(|pixel| mask.0[pixel / 64] |= u64::from(holds(pixel)) << (pixel % 64));
        mask
    }

    #[inline]
    pub fn has(&self, pixel: usize) -> bool {
        self.0[pixel / 64] >> (pixel % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        *self == Mask::default()
    }

    /// The groups that have any of its pixels.
    pub fn groups(&self) -> u64 {
        (0..PIXELS / 4)
            .map(|group| u64::from(self.0[group / 16] >> (group % 16 * 4) & 15 != 0) << group)
            .sum()
    }

    /// All ones for each of its pixels.
    pub fn spread(&self) -> Plane {
        std::array::from_fn(|pixel| u32::from(self.has(pixel)).wrapping_neg())
    }
}

impl BitAnd for Mask {
    type Output = Mask;
    fn bitand(self, other: Mask) -> Mask {
        Mask(std::array::from_fn(|place| self.0[place] & other.0[place]))
    }
}

impl BitOr for Mask {
    type Output = Mask;
    fn bitor(self, other: Mask) -> Mask {
        !(!self & !other)
    }
}

impl Not for Mask {
    type Output = Mask;
    fn not(self) -> Mask {
        Mask(self.0.map(|bits| !bits))
    }
}

#[derive(Default)]
pub struct Masks {
    pub active: Mask,
    /// For each open `if`, the pixels of the arm that is not running.
    parked: Vec<Mask>,
    /// For each open loop, the pixels that have left it, and those that wait for its next iteration.
    loops: Vec<[Mask; 2]>,
}

impl Masks {
    pub fn new(active: Mask) -> Masks {
        Masks { active, ..Masks::default() }
    }

    /// Gives the word to go back to, if a loop goes round again. `holds` is the condition of an `if`.
    pub fn apply(&mut self, control: &Control, holds: Mask) -> Option<usize> {
        const OPEN: &str = "the blocks have been paired";
        match *control {
            Control::If { .. } => {
                self.parked.push(self.active & !holds);
                self.active = self.active & holds;
            }
            Control::Else => std::mem::swap(&mut self.active, self.parked.last_mut().expect(OPEN)),
            Control::EndIf => self.active = self.active | self.parked.pop().expect(OPEN),
            Control::Loop => self.loops.push(Default::default()),
            Control::Break | Control::Continue => {
                let waiting = &mut self.loops.last_mut().expect(OPEN)
                    [usize::from(matches!(control, Control::Continue))];
                *waiting = *waiting | std::mem::take(&mut self.active);
            }
            Control::Discard => self.active = Mask::default(),
            Control::Repeat(body) => {
                self.active = self.active | std::mem::take(&mut self.loops.last_mut().expect(OPEN)[1]);
                if !self.active.is_empty() {
                    return Some(body);
                }
                self.active = self.loops.pop().expect(OPEN)[0];
            }
        }
        None
    }
}
