//! How far a linear program, run by M's rules, can drift from its filters: by its borders, and by f32 rounding.

use cranelift_entity::SecondaryMap;
use ir::{Elem, Literal, Module, Op, Value};

const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// What a product can lose by underflow.
const TINY: f64 = f32::MIN_POSITIVE as f64 * f32::EPSILON as f64;

/// Bounds that hold for every pixel of a value.
#[derive(Clone, Copy, Default)]
struct Bounds {
    magnitude: f64,
    error: f64,
    /// How far from the edge a border rule can be felt, along each axis.
    reach: [u64; 2],
}

impl Bounds {
    fn scaled(self, factor: f64) -> Bounds {
        Bounds { magnitude: self.magnitude * factor, error: self.error * factor, ..self }
    }

    fn plus(self, other: Bounds) -> Bounds {
        let reach = [0, 1].map(|axis| self.reach[axis].max(other.reach[axis]));
        Bounds { magnitude: self.magnitude + other.magnitude, error: self.error + other.error, reach }
    }

    fn shifted(self, by: [u64; 2]) -> Bounds {
        Bounds { reach: [0, 1].map(|axis| self.reach[axis].saturating_add(by[axis])), ..self }
    }

    fn rounded(self) -> Bounds {
        Bounds { error: self.error + (self.magnitude + self.error) * UNIT_ROUNDOFF + TINY, ..self }
    }
}

/// The distance from the edge at which no output feels a border rule.
pub fn reach(module: &Module) -> usize {
    outputs(module, 0.0).flat_map(|bounds| bounds.reach).max().unwrap_or(0) as usize
}

/// The most that each output differs from its exact value rounded to f32, if no input pixel is beyond ±`peak`.
pub fn errors(module: &Module, peak: f64) -> Vec<f64> {
    outputs(module, peak).map(|bounds| bounds.rounded().error).collect()
}

fn outputs(module: &Module, peak: f64) -> impl Iterator<Item = Bounds> {
    let mut known = SecondaryMap::<Value, Bounds>::new();
    module.body.walk_ops(|dest, op| {
        let size = |literal: Literal| literal.real().abs();
        known[dest] = match op {
            Op::Const(literals) => Bounds { magnitude: size(literals[0]), ..Bounds::default() },
            Op::Input { .. } => Bounds { magnitude: peak, ..Bounds::default() },
            Op::Shift { source, dx, dy, .. } => {
                known[*source].shifted([*dx, *dy].map(|by| known[by].magnitude as u64))
            }
            Op::Template { source, taps, .. } => taps.iter().fold(Bounds::default(), |sum, tap| {
                let pixel = known[*source].shifted([tap.dx, tap.dy].map(|by| by.unsigned_abs().into()));
                sum.plus(pixel.scaled(size(tap.weight)).rounded()).rounded()
            }),
            Op::Elem(elem, operands) if operands.len() == 2 => {
                let (a, b) = (known[operands[0]], known[operands[1]]);
                // Of a product's two operands one is a constant, which has neither error nor reach.
                let exact = match elem {
                    Elem::Mul => Bounds {
                        magnitude: a.magnitude * b.magnitude,
                        ..a.scaled(b.magnitude).plus(b.scaled(a.magnitude))
                    },
                    Elem::Div => a.scaled(b.magnitude.recip()),
                    _ => a.plus(b),
                };
                exact.rounded()
            }
            _ => op.operands().first().map_or_else(Bounds::default, |&operand| known[operand]),
        };
    });
    module.body.yields.iter().map(move |&value| known[value])
}
