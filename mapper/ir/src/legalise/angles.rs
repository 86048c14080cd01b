//! Expands the reduction of large angles, which `sin` and `cos` start with.
//!
//! ```text
//! reduce_angle(x)  →  x                                            if x is known to be near 0
//!                     select(far, reduced, x)                      if that costs less than a test
//!                     if any(far) { select(far, reduced, x) } else { x }
//! ```

use cranelift_entity::EntitySet;

use crate::angles::{NEAR, PHASE_UNIT, TURNS};
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::{Combine, Elem, InstKind, Kind, Literal, LoopKind, Module, Op, Passes, Value};

fn angle_of(op: &Op) -> Option<Value> {
    if let Op::Elem(Elem::ReduceAngle, operands) = op { Some(operands[0]) } else { None }
}

fn has_reductions(module: &Module) -> bool {
    module.body.any(&|inst| matches!(inst, InstKind::Eval { op, .. } if angle_of(op).is_some()))
}

pub(crate) fn expand_reductions(module: &mut Module, passes: &Passes) -> bool {
    if !has_reductions(module) {
        return false;
    }
    // A loop that holds only pixel operations can run on registers, and a test of the whole image would end that.
    let mut in_pixel_loops = EntitySet::new();
    module.body.walk(&mut |inst| {
        if let InstKind::Loop(looped) = &inst.kind
            && (matches!(looped.kind, LoopKind::PerPixel { .. } | LoopKind::Recurrence { .. })
                || !looped.body.any(&reads_other_pixels))
        {
            looped.body.walk_ops(|dest, _| _ = in_pixel_loops.insert(dest));
        }
    });
    // Each lane first needs its copy of the table.
    let is_cheap = module.costs.has_idle_slots && module.costs.pixels >= TURNS.len() as f64;
    rebuild(module, passes, &mut ExpandAngles { in_pixel_loops, is_cheap })
}

fn reads_other_pixels(inst: &InstKind) -> bool {
    matches!(inst, InstKind::Eval { op, .. } if !op.is_pointwise() && !op.operands().is_empty())
}

struct ExpandAngles {
    in_pixel_loops: EntitySet<Value>,
    /// Whether reducing every pixel costs less than storing the image to test it.
    is_cheap: bool,
}

impl Rewrite for ExpandAngles {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let angle = rebuild.get(angle_of(op)?);
        let builder = &mut rebuild.new;
        let angle = builder.graph.unspread(angle);
        let ty = builder.ty(angle).clone();
        if ty.is_image() && (self.is_cheap || self.in_pixel_loops.contains(dest)) {
            return Some(reduce_if_far(builder, angle));
        }
        let mut far = is_far(builder, angle);
        if ty.is_image() || !ty.shape.is_empty() {
            let source = builder.spread(far, &ty.with_kind(Kind::Bool));
            far = builder.op(Op::Reduce { combine: Combine::Max, source });
        }
        Some(builder.choose(far, &ty, |builder| reduce_if_far(builder, angle), |_| angle))
    }
}

fn is_far(builder: &mut Builder, angle: Value) -> Value {
    let (near, size) = (builder.float(NEAR), builder.unary(Elem::Abs, angle));
    builder.binary(Elem::Lt, near, size)
}

fn reduce_if_far(builder: &mut Builder, angle: Value) -> Value {
    let ty = builder.ty(angle).clone();
    if !ty.shape.is_empty() {
        let table = builder.tabulate(&ty, |builder, position| {
            let angle = builder.index(angle, position);
            reduce_if_far(builder, angle)
        });
        return builder.table(&table);
    }
    let bits = builder.unary(Elem::ToBits, angle);
    let [fraction, shift, entry] = [(0, 0x7F_FFFF), (23, 7), (26, 15)].map(|(place, mask)| {
        let moved = builder.with_int(Elem::Shr, bits, place);
        builder.with_int(Elem::And, moved, mask)
    });
    let significand = builder.with_int(Elem::Add, fraction, 0x80_0000);
    let whole = builder.binary(Elem::Shl, significand, shift);
    let table = builder.literals(TURNS.map(|turns| Literal::Int(turns as i64)).into());
    let turns = builder.index(table, entry);
    let turns = builder.binary(Elem::Mul, whole, turns);
    let phase = builder.with_int(Elem::Shr, turns, 32);
    let phase = builder.unary(Elem::IntToFloat, phase);
    // This is a zero with the angle's sign, or NaN for an infinity. Either takes the unit's bits.
    let sign = builder.with_float(Elem::Mul, angle, 0.0);
    let sign = builder.unary(Elem::ToBits, sign);
    let unit = builder.with_int(Elem::Or, sign, PHASE_UNIT.to_bits().into());
    let unit = builder.unary(Elem::FromBits, unit);
    let (far, reduced) = (is_far(builder, angle), builder.binary(Elem::Mul, phase, unit));
    builder.select(far, reduced, angle)
}
