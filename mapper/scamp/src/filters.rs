//! Reads a program's outputs as filters with binary fractions for weights, or says why they are not.

use std::collections::BTreeMap;

use ir::{InputPixel, Kind, LinearForm, Module, Origin, Passes, Port, Type};

use crate::offset::Offset;
use crate::polynomial::{Polynomial, Term};
use crate::{Error, nonlinear};

/// The weights, and the input's own weight of 1, are at most this many bits in units of the finest.
const MOST_BITS: i32 = 30;
/// A fraction with more binary digits than this is taken for a rounded one, as f32's 1/3 is.
const EXACT_DIGITS: i32 = 16;
/// The side of the chip's array.
const SIDE: i64 = 256;

const RULE: &str = "scamp5 takes linear filters of one `image<f32>`";

/// A program's outputs, as filters of its input.
pub struct Filters {
    pub module: Module,
    /// What approximation did to each output.
    pub rounding: Vec<Rounding>,
    pub(crate) weights: Weights,
}

/// How far one filter's weights were moved.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rounding {
    pub largest: f64,
    /// The sum over the weights: the most that an output pixel changes for inputs within ±1.
    pub total: f64,
}

/// Filters whose weights are whole numbers over `2^halvings`.
#[derive(Clone, Debug)]
pub struct Weights {
    pub outputs: Vec<Polynomial>,
    pub halvings: u32,
}

impl Weights {
    /// The weights of each filter, by `[x, y]`.
    pub fn real(&self) -> Vec<BTreeMap<[i32; 2], f64>> {
        let real = |&Term { at, weight }| {
            ([at.x, at.y].map(i32::from), f64::from(weight) / f64::from(1 << self.halvings))
        };
        self.outputs.iter().map(|output| output.terms().iter().map(real).collect()).collect()
    }
}

impl Filters {
    /// `module` is optimised. With `approximate`, weights are rounded to that many bits after the point.
    pub fn of(module: Module, approximate: Option<u32>) -> Result<Filters, Error> {
        let module = linear(module)?;
        let is_plain = |port: &&Port| port.ty == Type::image(Kind::Float, module.size);
        if let Some(port) = module.inputs.iter().chain(&module.outputs).find(|port| !is_plain(port)) {
            return Err(refusal(
                &module,
                port.origin,
                format!("`{}` is not an `image<f32>` of the input's size; {RULE}", port.name),
            ));
        }
        if let (true, Some(output)) = (module.inputs.is_empty(), module.outputs.first()) {
            return Err(refusal(&module, output.origin, format!("the program has no input; {RULE}")));
        }
        if let [_, second, ..] = &module.inputs[..] {
            return Err(refusal(
                &module,
                second.origin,
                format!("`{}` is a second input; {RULE}", second.name),
            ));
        }
        let (mut filters, mut rounding) = (Vec::new(), Vec::new());
        for (index, form) in ir::linear_forms(&module).into_iter().enumerate() {
            let refuse = |cause| refuse_output(&module, index, cause);
            let form = form.ok_or_else(|| refuse(format!("is not linear; {RULE}")))?;
            let (taps, moved) = binary_fractions(&form, approximate).map_err(refuse)?;
            filters.push(taps);
            rounding.push(moved);
        }
        let finest = filters.iter().flatten().map(|&(_, weight)| lowest_bit(weight)).min();
        let halvings = -finest.unwrap_or(0).min(0);
        let whole = |(index, taps): (usize, &Vec<(Offset, f64)>)| {
            let term = |&(at, weight): &(Offset, f64)| {
                let scaled = weight * 2_f64.powi(halvings);
                if halvings <= MOST_BITS && scaled.abs() <= 2_f64.powi(MOST_BITS) {
                    return Ok(Term { at, weight: scaled as i32 });
                }
                let remedy = if halvings > 0 { "; `--approximate BITS` rounds the weights" } else { "" };
                let cause = format!(
                    "has the weight {weight}, which in steps of 2^{} takes more than {MOST_BITS} bits{remedy}",
                    -halvings
                );
                Err(refuse_output(&module, index, cause))
            };
            taps.iter().map(term).collect()
        };
        let outputs = filters.iter().enumerate().map(whole).collect::<Result<_, _>>()?;
        Ok(Filters { module, rounding, weights: Weights { outputs, halvings: halvings as u32 } })
    }

    /// The line that last computes an output.
    pub fn origin(&self, output: usize) -> Origin {
        origin_of(&self.module, output)
    }

    /// One output's filter, in a few words.
    pub fn describe(&self, output: usize) -> String {
        let terms = self.weights.outputs[output].terms();
        let reach = terms.iter().map(|term| term.at.x.abs().max(term.at.y.abs())).max().unwrap_or(0);
        let (count, side) = (terms.len(), 2 * reach + 1);
        let steps = match self.weights.halvings {
            0 => "whole numbers".into(),
            halvings => format!("multiples of 1/{}", 1 << halvings),
        };
        format!("a filter within {side} x {side} with {count} of its weights non-zero, all {steps}")
    }
}

/// The module in a shape in which every operation is linear.
fn linear(mut module: Module) -> Result<Module, Error> {
    if nonlinear::culprit(&module).is_some_and(|inst| nonlinear::makes_array(&module, inst)) {
        ir::legalise(&mut module, &Passes::all().without(ir::Pass::Tabulate));
    }
    let Some(inst) = nonlinear::culprit(&module) else { return Ok(module) };
    let cause = format!("{} cannot be mapped; {RULE}", nonlinear::describe(&module, inst));
    Err(refusal(&module, inst.origin, cause))
}

fn refusal(module: &Module, origin: Origin, cause: String) -> Error {
    Error::Unsupported { line: module.origins[origin].clone(), cause }
}

fn refuse_output(module: &Module, output: usize, cause: String) -> Error {
    refusal(module, origin_of(module, output), format!("`{}` {cause}", module.outputs[output].name))
}

fn origin_of(module: &Module, output: usize) -> Origin {
    let value = module.body.yields[output];
    let defines = |inst: &&ir::Inst| matches!(inst.kind, ir::InstKind::Eval { dest, .. } if dest == value);
    module.body.insts.iter().find(defines).map_or(module.outputs[output].origin, |inst| inst.origin)
}

/// A form's non-zero weights in reading order. The error completes a sentence about the output.
fn binary_fractions(
    form: &LinearForm,
    approximate: Option<u32>,
) -> Result<(Vec<(Offset, f64)>, Rounding), String> {
    if form.constant != 0.0 {
        return Err(format!("adds the constant {}; {RULE}", form.constant as f32));
    }
    let (mut taps, mut rounding) = (Vec::new(), Rounding::default());
    for (&InputPixel { dx, dy, .. }, &exact) in &form.weights {
        if dx.unsigned_abs().max(dy.unsigned_abs()) >= SIDE.unsigned_abs() {
            return Err(format!("reads the pixel at ({dx}, {dy}), beyond the chip's {SIDE} x {SIDE} array"));
        }
        // A form divides by multiplying with a reciprocal, which leaves 49 / 49 an ulp short of 1.
        let exact = f64::from_bits((exact.to_bits() + 0x80) & !0xFF);
        let weight = approximate.map_or(exact, |bits| {
            let scale = 2_f64.powi(bits as i32);
            (exact * scale).round() / scale
        });
        let lowest = lowest_bit(weight);
        if approximate.is_none()
            && lowest < -EXACT_DIGITS
            && weight.abs() >= 2_f64.powi(lowest + EXACT_DIGITS)
        {
            return Err(format!(
                "has the weight {} at ({dx}, {dy}), which is not a short binary fraction, and the chip can only \
                 halve; `--approximate BITS` rounds the weights to multiples of 2^-BITS",
                weight as f32
            ));
        }
        let moved = (weight - exact).abs();
        rounding = Rounding { largest: rounding.largest.max(moved), total: rounding.total + moved };
        taps.extend((weight != 0.0).then_some((Offset { x: dx as i16, y: dy as i16 }, weight)));
    }
    Ok((taps, rounding))
}

/// The exponent of the greatest power of two of which `number` is a multiple.
fn lowest_bit(number: f64) -> i32 {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let bits = number.abs().to_bits();
    let zeros = bits.trailing_zeros().min(FRACTION_BITS);
    (bits >> FRACTION_BITS) as i32 - (f64::MAX_EXP - 1) - (FRACTION_BITS - zeros) as i32
}
