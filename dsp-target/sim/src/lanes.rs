//! A vector register, and loops over its lanes that use the widest vector instructions that the host has.

use multiversion::multiversion;

pub const VECTOR_BYTES: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Vector(pub [u8; VECTOR_BYTES]);

/// A type that a vector can be cut into.
pub trait Lane: Copy {
    const LANES: usize = VECTOR_BYTES / size_of::<Self>();

    fn of(vector: &Vector, lane: usize) -> Self;
    fn put(self, vector: &mut Vector, lane: usize);
}

macro_rules! lanes {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn of(vector: &Vector, lane: usize) -> $ty {
                <$ty>::from_le_bytes(vector.0.as_chunks().0[lane])
            }

            #[inline(always)]
            fn put(self, vector: &mut Vector, lane: usize) {
                vector.0.as_chunks_mut().0[lane] = self.to_le_bytes();
            }
        }
    )*};
}

lanes!(u8, i8, u16, i16, u32, i32);

impl Vector {
    pub const ZERO: Vector = Vector([0; VECTOR_BYTES]);

    /// The low `width` bytes of `bits` in every lane.
    pub fn splat(bits: u32, width: usize) -> Vector {
        Vector(std::array::from_fn(|byte| bits.to_le_bytes()[byte % width]))
    }

    #[inline(always)]
    pub fn lane<T: Lane>(&self, lane: usize) -> T {
        T::of(self, lane)
    }

    /// Lanes of `width` bytes: those of `self` where `mask` is set, and the others from `other`.
    pub fn merged(&self, mask: u64, other: &Vector, width: usize) -> Vector {
        match width {
            1 => select::<u8>(mask, self, other),
            2 => select::<u16>(mask, self, other),
            _ => select::<u32>(mask, self, other),
        }
    }
}

/// A mask with its lowest `count` bits set.
pub fn first_lanes(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// The numbers of a mask's set bits, lowest first.
pub fn set_lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub fn select<T: Lane>(mask: u64, set: &Vector, clear: &Vector) -> Vector {
    tabulate(move |lane| {
        let (set, clear) = (set.lane::<T>(lane), clear.lane(lane));
        if mask & 1 << lane != 0 { set } else { clear }
    })
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn tabulate<T: Lane, F: Fn(usize) -> T>(value: F) -> Vector {
    let mut result = Vector::ZERO;
    for lane in 0..T::LANES {
        value(lane).put(&mut result, lane);
    }
    result
}

/// The mask of the lanes in which `holds` is true of `a` and `b`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn compare<T: Lane, F: Fn(T, T) -> bool>(a: &Vector, b: &Vector, holds: F) -> u64 {
    let mut flags = [0; VECTOR_BYTES];
    for (lane, flag) in flags.iter_mut().enumerate().take(T::LANES) {
        *flag = holds(a.lane(lane), b.lane(lane)).into();
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gathered = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gathered(eight))
}
