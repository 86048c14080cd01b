//! Reads outputs as linear filters in real arithmetic.
//!
//! This ignores f32 rounding and the image's edges, so nothing is rewritten by it. It serves a target that
//! computes with real numbers.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::graph::Graph;
use crate::{Elem, Filter, InstKind, Kind, Module, Op, Tap, Value};

/// A weighted sum of input pixels, plus a constant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinearForm {
    /// The non-zero weights.
    pub weights: BTreeMap<InputPixel, f64>,
    pub constant: f64,
}

/// A pixel of an input with one element, relative to the pixel being computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputPixel {
    pub input: usize,
    pub dy: i64,
    pub dx: i64,
}

/// The form of each value that the module yields, where it has one.
pub fn linear_forms(module: &Module) -> Vec<Option<LinearForm>> {
    let graph = Graph::of(module);
    let mut forms = SecondaryMap::new();
    for inst in &module.body.insts {
        if let InstKind::Eval { dest, op } = &inst.kind
            && graph.ty(*dest).shape.is_empty()
        {
            forms[*dest] = form_of(&graph, &forms, op, graph.kind(*dest));
        }
    }
    module.body.yields.iter().map(|&value| forms[value].clone()).collect()
}

impl LinearForm {
    /// Adds `factor` times `other`, shifted.
    fn plus(mut self, factor: f64, other: &Self, dx: i64, dy: i64) -> Self {
        for (pixel, weight) in &other.weights {
            let pixel =
                InputPixel { dx: pixel.dx.saturating_add(dx), dy: pixel.dy.saturating_add(dy), ..*pixel };
            let total = self.weights.remove(&pixel).unwrap_or(0.0) + factor * weight;
            self.weights.extend((total != 0.0).then_some((pixel, total)));
        }
        Self { constant: self.constant + factor * other.constant, ..self }
    }

    fn as_constant(&self) -> Option<f64> {
        self.weights.is_empty().then_some(self.constant)
    }
}

fn form_of(
    graph: &Graph,
    forms: &SecondaryMap<Value, Option<LinearForm>>,
    op: &Op,
    kind: Kind,
) -> Option<LinearForm> {
    let form = |value: Value| forms[value].as_ref();
    let scaled = |value, factor| Some(LinearForm::default().plus(factor, form(value)?, 0, 0));
    match *op {
        Op::Const(ref literals) => Some(LinearForm { constant: literals[0].real(), ..LinearForm::default() }),
        Op::Input { index, element: None } => Some(LinearForm {
            weights: [(InputPixel { input: index, dx: 0, dy: 0 }, 1.0)].into(),
            constant: 0.0,
        }),
        Op::Splat(value) => scaled(value, 1.0),
        Op::Shift { source, dx, dy, .. } => {
            Some(LinearForm::default().plus(1.0, form(source)?, graph.integer(dx)?, graph.integer(dy)?))
        }
        Op::Template { filter: Filter::Linear, source, ref taps, .. } => {
            let source = form(source)?;
            let add = |sum: LinearForm, tap: &Tap| {
                sum.plus(tap.weight.real(), source, tap.dx.into(), tap.dy.into())
            };
            Some(taps.iter().fold(LinearForm::default(), add))
        }
        Op::Elem(elem, ref operands) => match (elem, &operands[..]) {
            (Elem::IntToFloat | Elem::BoolToInt, &[a]) => scaled(a, 1.0),
            (Elem::Neg, &[a]) => scaled(a, -1.0),
            (Elem::Add, &[a, b]) => Some(form(a)?.clone().plus(1.0, form(b)?, 0, 0)),
            (Elem::Sub, &[a, b]) => Some(form(a)?.clone().plus(-1.0, form(b)?, 0, 0)),
            (Elem::Mul, &[a, b]) => scaled(a, form(b)?.as_constant()?),
            (Elem::Div, &[a, b]) if kind == Kind::Float => {
                scaled(a, 1.0 / form(b)?.as_constant().filter(|&it| it != 0.0)?)
            }
            _ => None,
        },
        _ => None,
    }
}
