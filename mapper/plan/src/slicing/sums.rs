//! Small integers as bool images, and the circuits that work on them.

use ir::build::Builder;
use ir::{Elem, Range, Value};

/// A constant, plus 2ᵏ for each bool in the `k`th column that holds. Adding only fills the columns (carry-save), so a
/// long sum needs one tree of adders.
#[derive(Clone, Default)]
pub(super) struct BitSum {
    columns: Vec<Vec<Value>>,
    constant: i64,
}

impl BitSum {
    pub fn constant(constant: i64) -> Self {
        Self { columns: Vec::new(), constant }
    }

    /// The lowest bit comes first.
    pub fn of_bits(bits: impl IntoIterator<Item = Value>) -> Self {
        Self { columns: bits.into_iter().map(|bit| vec![bit]).collect(), constant: 0 }
    }

    /// Adds a multiple of another sum. Taking a bool away is adding its opposite, less one.
    pub fn add(&mut self, builder: &mut Builder, other: &Self, weight: i64) {
        self.constant += weight * other.constant;
        for (place, &bit) in
            (0..).zip(&other.columns).flat_map(|(place, bits)| bits.iter().map(move |bit| (place, bit)))
        {
            let (worth, bit) = (weight.abs() << place, if weight < 0 { builder.not(bit) } else { bit });
            self.constant -= if weight < 0 { worth } else { 0 };
            self.add_bit(bit, worth);
        }
    }

    /// The bits of a sum that lies in `range`, which has nothing negative.
    pub fn bits(mut self, builder: &mut Builder, range: Range) -> Vec<Value> {
        let (width, one) = (width(range.max), builder.bool(true));
        self.add_bit(one, self.constant.rem_euclid(1 << width));
        self.columns.resize(width, Vec::new());
        let mut carries = Vec::new();
        let add_up = |mut bits: Vec<Value>| {
            bits.append(&mut carries);
            while let Some(b) = bits.pop() {
                let Some(a) = bits.pop() else { return b };
                let (odd, both) = (builder.binary(Elem::Xor, a, b), builder.binary(Elem::And, a, b));
                let c = bits.pop().unwrap_or_else(|| builder.bool(false));
                let passed = builder.binary(Elem::And, odd, c);
                carries.push(builder.binary(Elem::Or, both, passed));
                bits.insert(0, builder.binary(Elem::Xor, odd, c));
            }
            builder.bool(false)
        };
        self.columns.into_iter().map(add_up).collect()
    }

    /// Compares a sum that lies in `range` with zero.
    pub fn compare(self, builder: &mut Builder, relation: Elem, range: Range) -> Value {
        let bound = -self.constant + i64::from(relation == Elem::Le);
        let most = range.max - self.constant;
        let bits = Self { constant: 0, ..self }.bits(builder, Range::new(0, most));
        let is_order = matches!(relation, Elem::Lt | Elem::Le);
        if !(0..=most).contains(&bound) {
            return builder.bool(if is_order { bound > 0 } else { relation == Elem::Ne });
        }
        // From the highest bit down for equality, so that tests for neighbouring numbers share all but the last.
        let mut steps = Vec::from_iter((0..).zip(bits).map(|(place, bit)| (bit, bound >> place & 1 == 1)));
        if !is_order {
            steps.reverse();
        }
        let start = builder.bool(!is_order);
        let holds = steps.into_iter().fold(start, |so_far, (bit, is_set)| {
            let bit = if is_set && !is_order { bit } else { builder.not(bit) };
            builder.binary(if is_set && is_order { Elem::Or } else { Elem::And }, so_far, bit)
        });
        if relation == Elem::Ne { builder.not(holds) } else { holds }
    }

    fn add_bit(&mut self, bit: Value, worth: i64) {
        self.columns.resize(self.columns.len().max(width(worth)), Vec::new());
        (0..width(worth))
            .filter(|place| worth >> place & 1 == 1)
            .for_each(|place| self.columns[place].push(bit));
    }
}

/// The bits of a number that is not negative.
pub(super) fn width(most: i64) -> usize {
    (i64::BITS - most.leading_zeros()) as usize
}
