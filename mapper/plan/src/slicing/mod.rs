//! Bit slicing: turns arithmetic on small integers into logic on their bits, so that a program which counts neighbours
//! stays in bit planes, where one operation serves a word of pixels.
//!
//! ```text
//! correlate(m, [1, 1, 1]) >= 2  →  l = m@(-1, 0); r = m@(1, 0); l && r || (l != r) && m
//! ```
//!
//! | Step | Module |
//! |---|---|
//! | Which integers to slice | `choice` |
//! | Loops that carry them | `state` |
//! | Adders and comparators | `sums` |
//! | Look-ups | `tables` |
//! | Fewer gates for what they give | `logic` |

mod choice;
mod logic;
mod state;
mod sums;
mod tables;

use cranelift_entity::EntitySet;
use ir::build::{Builder, Rebuild, Rewrite};
use ir::{Border, Definitions, Elem, Module, Op, Pass, Passes, Range, Size, Tap, Value};
use rustc_hash::FxHashMap;

use self::sums::{BitSum, width};
use crate::facts::Facts;
use crate::target::Target;

/// Gives no module if there is nothing to slice.
pub(crate) fn slice(facts: &Facts, target: &dyn Target, passes: &Passes) -> Option<Module> {
    let has_planes = || {
        facts
            .sites()
            .iter()
            .any(|it| facts.is_image(it.dest) && target.bits_in_a_word(facts.size(it.dest)) > 0)
    };
    let chosen = (passes.enabled(Pass::BitPlanes) && has_planes()).then(|| choice::choose(facts, target))?;
    let mut module = (!chosen.is_empty()).then(|| facts.module.clone())?;
    if state::carry_bits(&mut module, &chosen, &facts.ranges) {
        ir::rewrite(&mut module, passes, &mut ());
        return slice(&Facts::of(&module, passes), target, passes);
    }
    ir::rewrite(&mut module, passes, &mut Slicer { facts, chosen, sums: FxHashMap::default() });
    logic::minimise(&mut module, passes);
    Some(module)
}

struct Slicer<'a> {
    facts: &'a Facts<'a>,
    chosen: EntitySet<Value>,
    sums: FxHashMap<Value, BitSum>,
}

impl Rewrite for Slicer<'_> {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        if self.chosen.contains(dest) {
            let sum = self.circuit(rebuild, dest, op);
            self.sums.insert(dest, sum);
            // The integer is copied too, as dead code.
            return None;
        }
        if let Op::Index { array, index } = *op
            && self.chosen.contains(index)
        {
            let bit = self.look_up(rebuild, array, index, 1)[0];
            return Some(rebuild.new.image(bit, self.facts.size(dest)));
        }
        let Op::Elem(relation @ (Elem::Eq | Elem::Ne | Elem::Lt | Elem::Le), operands) = op else {
            return None;
        };
        let is_sliced =
            operands.iter().filter(|&&it| self.facts.is_image(it)).all(|&it| self.chosen.contains(it));
        (is_sliced && self.facts.is_image(dest))
            .then(|| self.compare(rebuild, *relation, [operands[0], operands[1]]))
    }
}

impl Slicer<'_> {
    fn circuit(&self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> BitSum {
        let (range, size) = (self.facts.ranges[dest], self.facts.size(dest));
        let constant = |value: Value| self.facts.ranges[value].min;
        let (elem, operands) = match *op {
            Op::Splat(scalar) => return self.weighted(rebuild, &[(scalar, 1)]),
            Op::Shift { source, dx, dy, border } => {
                let tap = Tap::unit(constant(dx) as i32, constant(dy) as i32);
                return self.template(rebuild, source, &[tap], border, size);
            }
            Op::Template { source, ref taps, border, .. } => {
                return self.template(rebuild, source, taps, border, size);
            }
            Op::Index { array, index } => {
                return BitSum::of_bits(self.look_up(rebuild, array, index, width(range.max)));
            }
            Op::Elem(elem, ref operands) => (elem, operands),
            _ => unreachable!("`{op}` has no circuit"),
        };
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let bit_by_bit =
            |rebuild: &mut Rebuild, pair: [Value; 2], gate: &dyn Fn(&mut Builder, Value, Value) -> Value| {
                let most = Range::new(
                    0,
                    range.max.max(self.facts.ranges[pair[0]].union(self.facts.ranges[pair[1]]).max),
                );
                let [a, b] = pair.map(|it| self.weighted(rebuild, &[(it, 1)]).bits(&mut rebuild.new, most));
                BitSum::of_bits(
                    a.into_iter().zip(b).take(width(range.max)).map(|(a, b)| gate(&mut rebuild.new, a, b)),
                )
            };
        let choose = |rebuild: &mut Rebuild, condition: Value, pair| {
            bit_by_bit(rebuild, pair, &|builder, a, b| builder.select(condition, a, b))
        };
        match elem {
            Elem::BoolToInt => BitSum::of_bits([rebuild.get(a)]),
            Elem::Neg => self.weighted(rebuild, &[(a, -1)]),
            Elem::Add => self.weighted(rebuild, &[(a, 1), (b, 1)]),
            Elem::Sub => self.weighted(rebuild, &[(a, 1), (b, -1)]),
            Elem::Mul => self.weighted(rebuild, &[(a, constant(b))]),
            Elem::Shl => self.weighted(rebuild, &[(a, 1 << constant(b).min(7))]),
            Elem::Shr => {
                let bits = self.weighted(rebuild, &[(a, 1)]).bits(&mut rebuild.new, self.facts.ranges[a]);
                BitSum::of_bits(bits.into_iter().skip(constant(b).max(0) as usize))
            }
            Elem::Select => choose(rebuild, rebuild.get(a), [operands[1], b]),
            Elem::Min | Elem::Max => {
                let is_less = self.compare(rebuild, Elem::Lt, [a, b]);
                choose(rebuild, is_less, if elem == Elem::Min { [a, b] } else { [b, a] })
            }
            _ => bit_by_bit(rebuild, [a, b], &|builder, a, b| builder.binary(elem, a, b)),
        }
    }

    /// So many bits of a table's entry.
    fn look_up(&self, rebuild: &mut Rebuild, table: Value, index: Value, count: usize) -> Vec<Value> {
        let index = self.weighted(rebuild, &[(index, 1)]).bits(&mut rebuild.new, self.facts.ranges[index]);
        let table = rebuild.get(table);
        (0..count).map(|place| tables::look_up(&mut rebuild.new, table, &index, place)).collect()
    }

    /// A weighted sum of old values, each of which is sliced or is a small scalar.
    fn weighted(&self, rebuild: &mut Rebuild, terms: &[(Value, i64)]) -> BitSum {
        let mut total = BitSum::default();
        for &(value, weight) in terms {
            let term = self.term(rebuild, value, self.facts.ranges[value]);
            total.add(&mut rebuild.new, &term, weight);
        }
        total
    }

    /// A scalar is first clamped to `range`.
    fn term(&self, rebuild: &mut Rebuild, value: Value, range: Range) -> BitSum {
        if let Some(sum) = self.sums.get(&value) {
            return sum.clone();
        }
        let (scalar, builder) = (rebuild.get(value), &mut rebuild.new);
        let scalar = builder.clamp(scalar, range);
        let (mut sum, above) = (BitSum::constant(range.min), builder.with_int(Elem::Sub, scalar, range.min));
        let bit = |place: usize| {
            let masked = builder.with_int(Elem::And, above, 1i64 << place);
            builder.with_int(Elem::Ne, masked, 0)
        };
        let bits = BitSum::of_bits((0..width(range.max - range.min)).map(bit));
        sum.add(builder, &bits, 1);
        sum
    }

    /// A scalar that lies beyond all the values of an image compares with them as the nearest such one does.
    fn compare(&self, rebuild: &mut Rebuild, relation: Elem, pair: [Value; 2]) -> Value {
        let images = pair.into_iter().filter(|&it| self.facts.is_image(it)).map(|it| self.facts.ranges[it]);
        let Range { min, max } = images.reduce(Range::union).expect("one is an image");
        let clamped = |Range { min: low, max: high }| {
            Range::new(low.clamp(min - 1, max + 1), high.clamp(min - 1, max + 1))
        };
        let (ranges, mut difference) = (pair.map(|it| clamped(self.facts.ranges[it])), BitSum::default());
        for ((value, range), sign) in pair.into_iter().zip(ranges).zip([1, -1]) {
            let term = self.term(rebuild, value, range);
            difference.add(&mut rebuild.new, &term, sign);
        }
        difference.compare(&mut rebuild.new, relation, Elem::Sub.range(&ranges))
    }

    /// Adds up each row, and then the rows. Equal rows are one sum at several heights.
    fn template(
        &self,
        rebuild: &mut Rebuild,
        source: Value,
        taps: &[Tap],
        border: Border,
        size: Size,
    ) -> BitSum {
        let most =
            self.facts.ranges[source].union(self.facts.ranges[border.constant().unwrap_or(source)]).max;
        let bits_of = |rebuild: &mut Rebuild, value| {
            self.weighted(rebuild, &[(value, 1)]).bits(&mut rebuild.new, Range::new(0, most))
        };
        let pixel = Planes {
            bits: bits_of(rebuild, source),
            outside: border.map(|fill| bits_of(rebuild, fill)),
            size,
        };
        let (builder, mut total) = (&mut rebuild.new, BitSum::default());
        for row in taps.chunk_by(|a, b| a.dy == b.dy) {
            let weight = |tap: &Tap| tap.weight.integer().expect("the template is of integers");
            let (mut inside, mut outside, weights) =
                (BitSum::default(), BitSum::default(), row.iter().map(weight).sum());
            // The centre comes first, so that rows with and without it share the adder of the others.
            for tap in row.iter().filter(|tap| tap.dx == 0).chain(row.iter().filter(|tap| tap.dx != 0)) {
                let shifted = pixel.shifted(builder, tap.dx, 0);
                inside.add(builder, &shifted, weight(tap));
            }
            let range = Range::new(0, most * weights);
            let outside = pixel.outside.clone().map(|fill| {
                outside.add(builder, &BitSum::of_bits(fill), weights);
                outside.bits(builder, range)
            });
            let shifted =
                Planes { bits: inside.bits(builder, range), outside, size }.shifted(builder, 0, row[0].dy);
            total.add(builder, &shifted, 1);
        }
        total
    }
}

/// The bits of an image, and of what lies outside it.
struct Planes {
    bits: Vec<Value>,
    outside: Border<Vec<Value>>,
    size: Size,
}

impl Planes {
    fn shifted(&self, builder: &mut Builder, dx: i32, dy: i32) -> BitSum {
        let [dx, dy] = [dx, dy].map(|offset| builder.int(offset.into()));
        BitSum::of_bits(self.bits.iter().enumerate().map(|(place, &bit)| {
            let (source, border) =
                (builder.image(bit, self.size), self.outside.clone().map(|fill| fill[place]));
            builder.op(Op::Shift { source, dx, dy, border })
        }))
    }
}
