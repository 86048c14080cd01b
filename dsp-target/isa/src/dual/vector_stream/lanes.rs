//! Translates the SU's arithmetic to the VU, on vectors whose 32-bit lanes are all equal.

use codegen::mir::Operand::{self, Int};
use codegen::mir::{File, Op, Reg};

use super::{Translator, VectorRole};
use crate::isa::{MASKS, VECTORS};

const LANES: i32 = 16;

/// Each scalar operation, and the one that does the same in every lane.
const ARITHMETIC: &str = "mov=vmov.32 add=vadd.32 sub=vsub.32 mul=vmul.32 mad=vmad.32 mulh=vmulh.i32 mulhu=vmulh.u32 \
    divu=vdiv.u32 abs=vabs.32 min=vmin.i32 max=vmax.i32 minu=vmin.u32 maxu=vmax.u32 and=vand.32 or=vor.32 xor=vxor.32 \
    andn=vandn.32 orn=vorn.32 not=vnot.32 shl=vshl.32 shr=vshr.u32 sar=vshr.i32 fadd=vadd.f32 fsub=vsub.f32 \
    fmul=vmul.f32 fdiv=vdiv.f32 fmin=vmin.f32 fmax=vmax.f32 fabs=vabs.f32 fneg=vneg.f32 fsqrt=vsqrt.f32 \
    ffloor=vfloor.f32 fceil=vceil.f32 fround=vround.f32 itof=vitof.32 utof=vutof.32 ftoi=vftoi.32 ftou=vftou.32";

/// The same where the vector operation gives a mask.
const COMPARISONS: &str = "eq=veq.32 ne=vne.32 lt=vlt.i32 le=vle.i32 gt=vgt.i32 ge=vge.i32 ltu=vlt.u32 leu=vle.u32 \
    gtu=vgt.u32 geu=vge.u32 feq=veq.f32 fne=vne.f32 flt=vlt.f32 fle=vle.f32";

/// The other operations whose results represent scalars: on address registers, masks and lanes.
const OTHERS: &str = "mov=amov add=aadd sub=asub mov=amov:scalar mov=vsplat.32 mov=vmov.32:guarded sel=vsel.32 \
    mov=mmov or=mor or=mconcat.16 or=mconcat.32";

/// Each scalar operation, with a VU operation that can replace it.
pub fn stand_ins() -> impl Iterator<Item = (&'static str, &'static str)> {
    [ARITHMETIC, COMPARISONS, OTHERS]
        .into_iter()
        .flat_map(|table| table.split(' '))
        .filter_map(|row| row.split_once('='))
}

fn look_up(table: &'static str, scalar: &str) -> Option<&'static str> {
    table.split(' ').find_map(|row| row.strip_prefix(scalar)?.strip_prefix('='))
}

pub(super) fn comparison(scalar: &str) -> Option<&'static str> {
    look_up(COMPARISONS, scalar)
}

/// A new vector with the result of `op`, its guard aside, in every lane. `None` if the VU cannot compute that.
pub(super) fn in_lanes(translator: &mut Translator, op: &Op) -> Option<Reg> {
    let mnemonic = translator.isa.mnemonic(op);
    let form =
        |position| if (mnemonic, position) == ("sel", 0) { VectorRole::Enable } else { VectorRole::Lanes };
    let sources: Vec<Operand> = op
        .sources
        .iter()
        .enumerate()
        .map(|(position, &source)| translator.operand(source, form(position)))
        .collect();
    let mut compute =
        |mnemonic: &str, file, sources: &[Operand]| Operand::Reg(translator.compute(mnemonic, file, sources));
    let result = match (mnemonic, &sources[..]) {
        _ if let Some(vector) = look_up(ARITHMETIC, mnemonic) => compute(vector, VECTORS, &sources),
        _ if let Some(compare) = comparison(mnemonic) => {
            let (mask, one) = (compute(compare, MASKS, &sources), compute("vmov.32", VECTORS, &[Int(1)]));
            compute("vsel.32", VECTORS, &[mask, one, Int(0)])
        }
        ("sel", _) => compute("vsel.32", VECTORS, &sources),
        ("mread.16", &[mask, Int(field)]) => mask_bits(&mut compute, mask, field..field + 1),
        ("mread.32", &[mask, Int(field)]) => mask_bits(&mut compute, mask, 2 * field..2 * field + 2),
        _ => {
            let (sign, bits) = mnemonic.strip_prefix("vextract.")?.split_at(1);
            let repeated = compute(&format!("vdup.{bits}"), VECTORS, &sources);
            compute(&format!("vshr.{sign}32"), VECTORS, &[repeated, Int(32 - bits.parse::<i32>().ok()?)])
        }
    };
    result.reg()
}

/// Some 16-bit fields of a mask, as a number. Each lane takes its bit of each field, and rotations combine them.
fn mask_bits(
    compute: &mut impl FnMut(&str, File, &[Operand]) -> Operand,
    mask: Operand,
    fields: std::ops::Range<i32>,
) -> Operand {
    let (lane, mut bits) = (compute("vindex.32", VECTORS, &[]), Int(0));
    for (place, field) in (0..).zip(fields) {
        let part = compute("mextract.16", MASKS, &[mask, Int(field)]);
        let weight = compute("vshl.32", VECTORS, &[Int(1 << (LANES * place)), lane]);
        let own = compute("vsel.32", VECTORS, &[part, weight, Int(0)]);
        bits = if place == 0 { own } else { compute("vor.32", VECTORS, &[bits, own]) };
    }
    (0..LANES.ilog2()).fold(bits, |bits, level| {
        let further = compute("vslide.32", VECTORS, &[bits, bits, Int(1 << level)]);
        compute("vor.32", VECTORS, &[bits, further])
    })
}
