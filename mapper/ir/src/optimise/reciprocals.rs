//! Divides an image by a scalar that is set at run time without a division for each pixel.
//!
//! With `m = (2ᵏ - 1) / d`, the quotient `a / d` is `(a + 1) * m >> k` wherever `0 <= a` and `(a + 1) * d <= 2ᵏ`.
//! A zero divisor gives a zero `m`, and so the quotient that M asks for.
//!
//! ```text
//! img / d  →  m = (2ᵏ - 1) / d; (img + 1) * m >> k
//! ```

use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::{Costs, Elem, Kind, Module, Op, Passes, Value};

/// The high half of a product of halves or of words is one operation.
const SHIFTS: [i64; 2] = [16, 32];

struct Reciprocals;

pub(crate) fn divide_by_reciprocals(module: &mut Module, passes: &Passes) -> bool {
    let Costs { pixels, operation, division, .. } = module.costs;
    let pays = pixels * (division - operation * Costs::OPERATIONS_TO_DIVIDE_BY_CONSTANT) > 2.0 * division;
    let mut divides = false;
    module.body.walk_ops(|_, op| divides |= operands(module, op).is_some());
    pays && divides && rebuild(module, passes, &mut Reciprocals)
}

/// The operation and its operands, if it divides an image of integers by a scalar.
fn operands(module: &Module, op: &Op) -> Option<(Elem, Value, Value)> {
    let Op::Elem(elem @ (Elem::Div | Elem::Rem), operands) = op else { return None };
    let [dividend, divisor] = [0, 1].map(|place| &module.values[operands[place]].ty);
    (dividend.kind == Kind::Int && dividend.is_image() && !divisor.is_image())
        .then(|| (*elem, operands[0], operands[1]))
}

impl Rewrite for Reciprocals {
    fn op(&mut self, rebuild: &mut Rebuild, _: Value, op: &Op) -> Option<Value> {
        let (elem, dividend, divisor) = operands(rebuild.old, op)?;
        let (dividend, divisor, new) = (rebuild.get(dividend), rebuild.get(divisor), &mut rebuild.new);
        let quotient = quotient(new, dividend, divisor)?;
        Some(if elem == Elem::Div { quotient } else { remainder(new, dividend, divisor, quotient) })
    }
}

/// A multiple of the divisor lifts negative dividends.
fn quotient(new: &mut Builder, dividend: Value, divisor: Value) -> Option<Value> {
    let (dividends, divisors) = (new.ranges[dividend], new.ranges[divisor]);
    if divisors.min < 0 || divisors.single().is_some() {
        return None;
    }
    let (least, most) = (dividends.min.min(0), i128::from(divisors.max));
    let highest = i128::from(dividends.max) + if least < 0 { most - 1 - i128::from(least) } else { 0 };
    // The product must also stay clear of the sign bit.
    let fits = |shift: i64| (highest + 1).saturating_mul(most) <= 1 << shift && highest < 1 << (63 - shift);
    let shift = SHIFTS.into_iter().find(|&shift| fits(shift))?;

    let (lowest, ones) = (new.int(least), new.int((1 << shift) - 1));
    let factor = new.binary(Elem::Div, ones, divisor);
    let [base, rest] = [Elem::Div, Elem::Rem].map(|elem| new.binary(elem, lowest, divisor));
    let lift = new.with_int(Elem::Add, rest, 1 - least);
    let lifted = new.binary(Elem::Add, dividend, lift);
    let product = new.binary(Elem::Mul, lifted, factor);
    let above_base = new.with_int(Elem::Shr, product, shift);
    Some(new.binary(Elem::Add, above_base, base))
}

/// A mask tells range analysis how small the remainder is, and clears it if the divisor is zero.
fn remainder(new: &mut Builder, dividend: Value, divisor: Value, quotient: Value) -> Value {
    let bits = Elem::Rem.range(&[new.ranges[dividend], new.ranges[divisor]]).bits();
    let (is_zero, none, all) = (new.with_int(Elem::Eq, divisor, 0), new.int(0), new.int((1 << bits) - 1));
    let mask = new.select(is_zero, none, all);
    let multiple = new.binary(Elem::Mul, quotient, divisor);
    let rest = new.binary(Elem::Sub, dividend, multiple);
    new.binary(Elem::And, rest, mask)
}
