//! Loads of vectors whose lanes lie a constant stride apart.
//!
//! ```text
//! stride -2  →  reverse(load with stride 2)
//! stride 8   →  even lanes of (two loads with stride 4)
//! stride 9   →  every third lane of (three loads with stride 3)
//! ```

use ir::Storage;
use lir::{Builder, Place, Unit, Val};

/// The strides that halving brings to that of a modulo access. A gather would wait for its banks.
pub const HALVED_STRIDES: [i32; 4] = [6, 8, 12, 16];

pub fn load(lir: &mut Builder, place: Place, storage: Storage, stride: i32, has_modulo: bool) -> Val {
    let (lanes, bytes) = (lir.lanes() as i32, storage.bytes() as i32);
    let moved = |elements: i32| Place { offset: place.offset.wrapping_add(elements * bytes), ..place };
    if stride < 0 {
        let reversed = load(lir, moved((lanes - 1) * stride), storage, -stride, has_modulo);
        return lir.shuffle([reversed; 2], |lane| i64::from(lanes) - 1 - lane);
    }
    let is_gather = place.index.is_some_and(|index| lir.unit(index) == Unit::Vector);
    if has_modulo && !is_gather && bytes <= 4 && HALVED_STRIDES.contains(&stride) {
        let halves = [0, lanes * stride / 2].map(|start| load(lir, moved(start), storage, stride / 2, true));
        return lir.shuffle(halves, |lane| 2 * lane);
    }
    if has_modulo && !is_gather && bytes <= 4 && stride == 9 {
        let [a, b, c] = [0, 1, 2].map(|third| lir.load_strided(moved(3 * lanes * third), storage, 3));
        let lanes = i64::from(lanes);
        let early = lir.shuffle([a, b], |lane| (3 * lane).min(2 * lanes - 1));
        return lir.shuffle([early, c], |lane| if 3 * lane < 2 * lanes { lane } else { 3 * lane - lanes });
    }
    lir.load_strided(place, storage, stride as u32)
}
