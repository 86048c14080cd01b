//! Known-bits folding of positions.
//!
//! Blocks, tiles and vectors start at multiples of their size. So a position modulo a power of two is often a
//! constant, or the same pattern in every vector. So is everything that is computed from such patterns.
//!
//! ```text
//! (16 * i + lane) & 1    =>    the constant vector [0, 1, 0, 1, ...]
//! ```

use ir::{Elem, Kind, Literal, Range};

use super::{Builder, Op, Type, Unit, Val, to_args};

/// The limits of the search: its depth in operations, and the number of low bits.
const DEPTH: u32 = 12;
const MOST_BITS: u32 = 16;

/// A value for each lane, or one for all.
struct PerLane<T>(Vec<T>);

impl<T: Copy> PerLane<T> {
    fn at(&self, lane: usize) -> T {
        self.0[lane % self.0.len()]
    }
}

impl Builder {
    pub(super) fn fold_periodic(&mut self, elem: Elem, operands: &[Val]) -> Option<Val> {
        let literals = self.fold_patterns(elem, operands).or_else(|| {
            let is_mask = elem == Elem::And && self.kind(operands[0]) == Kind::Int;
            let mask = self.function.integer(*operands.last()?).filter(|&mask| is_mask && mask > 0)?;
            let low = self.low_bits(operands[0], mask.ilog2() + 1, DEPTH)?;
            Some(PerLane(low.0.into_iter().map(|bits| Literal::Int(bits & mask)).collect()))
        })?;
        self.constant_lanes(&literals)
    }

    /// A bool that differs between lanes is a pattern's comparison with zero.
    fn constant_lanes(&mut self, literals: &PerLane<Literal>) -> Option<Val> {
        let first = literals.at(0);
        if literals.0.iter().all(|&literal| literal == first) {
            return Some(self.constant(first));
        }
        let integers: Vec<i64> = literals.0.iter().map(|literal| literal.integer()).collect::<Option<_>>()?;
        let pattern = self.each_lane(|lane| integers[lane as usize]);
        if first.kind() == Kind::Int {
            return Some(pattern);
        }
        let (zero, ty) = (self.int(0), Type { kind: Kind::Bool, unit: Unit::Vector, range: Range::BOOL });
        Some(self.pure(Op::Elem(Elem::Ne), to_args(&[pattern, zero]), ty))
    }

    /// Only patterns that repeat are folded, since a ramp costs less to compute than to load.
    fn fold_patterns(&self, elem: Elem, operands: &[Val]) -> Option<PerLane<Literal>> {
        let lanes = self.lanes as usize;
        let known: Vec<_> = operands.iter().map(|&operand| self.literals(operand)).collect::<Option<_>>()?;
        let repeats =
            |each: &PerLane<Literal>| each.0.len() > 1 && each.0[..lanes / 2] == each.0[lanes / 2..];
        let fold = |lane| elem.fold(&known.iter().map(|each| each.at(lane)).collect::<Vec<_>>());
        known.iter().any(repeats).then(|| PerLane((0..lanes).map(fold).collect()))
    }

    fn literals(&self, value: Val) -> Option<PerLane<Literal>> {
        if let Some(literal) = self.literal(value) {
            return Some(PerLane(vec![literal]));
        }
        let (pattern, kind) = match self.function.with_constant(Elem::Ne, value) {
            Some((pattern, 0)) => (pattern, Kind::Bool),
            _ => (value, Kind::Int),
        };
        let literal = |&value: &i64| match kind {
            Kind::Bool => Literal::Bool(value != 0),
            _ => Literal::Int(value),
        };
        Some(PerLane(self.pattern_of(pattern)?.iter().map(literal).collect()))
    }

    fn pattern_of(&self, value: Val) -> Option<&[i64]> {
        let inst = &self.function.insts[self.function.unassumed(value)];
        let Op::EachLane(pattern) = inst.op else { return None };
        (inst.lanes == self.lanes).then(|| &self.function.patterns[pattern][..])
    }

    /// Values for each lane that equal the integer in their lowest `bits` bits.
    fn low_bits(&self, value: Val, bits: u32, depth: u32) -> Option<PerLane<i64>> {
        if bits == 0 {
            return Some(PerLane(vec![0]));
        }
        if let Some(constant) = self.function.integer(value) {
            return Some(PerLane(vec![constant]));
        }
        let (inst, depth) =
            (&self.function.insts[value], depth.checked_sub(1).filter(|_| bits <= MOST_BITS)?);
        let elem = match inst.op {
            Op::EachLane(_) => return Some(PerLane(self.pattern_of(value)?.to_vec())),
            Op::Assume(_) => return self.low_bits(inst.arg(0), bits, depth),
            Op::Induction(step) if step.trailing_zeros() >= bits => {
                return self.low_bits(inst.arg(0), bits, depth);
            }
            Op::Elem(elem) => elem,
            _ => return None,
        };
        let needed = match (elem, self.function.integer(inst.args[1]?)) {
            (Elem::Mul, Some(factor)) => bits.saturating_sub(factor.trailing_zeros()),
            (Elem::Shl, Some(count @ 0..32)) => bits.saturating_sub(count as u32),
            (Elem::Shr, Some(count @ 0..32)) => bits + count as u32,
            (Elem::Add | Elem::Sub | Elem::Mul | Elem::And | Elem::Or | Elem::Xor, _) => bits,
            _ => return None,
        };
        let (a, b) = (self.low_bits(inst.arg(0), needed, depth)?, self.low_bits(inst.arg(1), bits, depth)?);
        let fold = |lane| elem.fold(&[Literal::Int(a.at(lane)), Literal::Int(b.at(lane))]).integer();
        (0..a.0.len().max(b.0.len())).map(fold).collect::<Option<_>>().map(PerLane)
    }
}
