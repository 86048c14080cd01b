//! How hard a weight is to make. A power of two, which one macro can add, has the mass [`TERM`].

use crate::polynomial::Polynomial;

pub const TERM: i32 = 32;
/// Further signed digits count for less than a term, since other goals often supply them.
const DIGIT: u32 = 12;
/// In addition, for each digit after the second.
const LATE_DIGIT: u32 = 10;
/// For each bit from the lowest digit to the highest.
const SPAN: u32 = 5;

const SMALL: [u8; 1024] = {
    let (mut masses, mut size) = ([0; 1024], 1);
    while size < masses.len() {
        masses[size] = of_nonzero(size as u32) as u8;
        size += 1;
    }
    masses
};

#[inline]
pub fn mass(weight: i32) -> i32 {
    let size = weight.unsigned_abs();
    SMALL.get(size as usize).map_or_else(|| of_nonzero(size), |&mass| mass.into())
}

pub fn total_mass(value: &Polynomial) -> i32 {
    value.terms().iter().map(|term| mass(term.weight)).sum()
}

const fn of_nonzero(size: u32) -> i32 {
    let odd = (size >> size.trailing_zeros()) as u64;
    let digits = (odd ^ (3 * odd)).count_ones();
    TERM + ((digits - 1) * DIGIT + digits.saturating_sub(2) * LATE_DIGIT + odd.ilog2() * SPAN) as i32
}
