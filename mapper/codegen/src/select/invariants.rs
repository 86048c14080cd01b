//! Loop-invariant code motion for innermost loops, within a share of the registers.
//!
//! ```text
//! repeat: t = a * b; x = x + t    =>    t = a * b; repeat: x = x + t
//! ```

use cranelift_entity::SecondaryMap;
use lir::Val;
use rustc_hash::FxHashMap;

use super::cover::InstTile;
use crate::mir::{File, Operand, Reg};

/// How many of a file's registers the loop's invariants may take. The rest are the scheduler's.
pub(super) fn share_of(registers: u64) -> usize {
    // Small files are predicate files. They give up half, since edge tests alone can need four invariant flags.
    (registers * 3 / 8).max(registers.min(8) / 2) as usize
}

/// What has been hoisted out of one loop.
#[derive(Default)]
pub(super) struct Invariants {
    /// For each moved value, its file and the reads of it that are still in the loop.
    moved: FxHashMap<Val, (File, u32)>,
    /// The registers that are live through the loop for the sake of moved values.
    held: SecondaryMap<File, usize>,
    /// Constants and scalars in registers.
    pub copies: Vec<(Operand, File, Reg)>,
}

impl Invariants {
    pub fn contains(&self, value: Val) -> bool {
        self.moved.contains_key(&value)
    }

    /// Takes a register of `file`, if fewer than `share` are held.
    pub fn hold(&mut self, file: File, share: usize) -> bool {
        let has_room = self.held[file] < share;
        self.held[file] += usize::from(has_room);
        has_room
    }

    /// Moves a value that is read `reads` times, if there is room. Operands that only it reads free theirs.
    pub fn admit(&mut self, value: Val, tile: &InstTile, file: File, reads: u32, share: usize) -> bool {
        let frees_one = tile.leaves().any(|leaf| self.moved.get(&leaf) == Some(&(file, 1)));
        if !self.hold(file, share + usize::from(frees_one)) {
            return false;
        }
        for leaf in tile.leaves() {
            if let Some((file, reads)) = self.moved.get_mut(&leaf) {
                *reads -= 1;
                self.held[*file] -= usize::from(*reads == 0);
            }
        }
        self.moved.insert(value, (file, reads));
        true
    }
}
