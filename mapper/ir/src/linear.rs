//! Reads outputs as linear filters in real arithmetic.
//!
//! This ignores f32 rounding, wrapping at 64 bits and the image's edges, so nothing is rewritten by it. It serves a
//! target that computes with real numbers.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use mlang::limits::TEMPLATE_SIDE;

use crate::graph::Graph;
use crate::{Elem, Filter, Kind, Module, Op, Tap, Value};

/// Forms with more weights than M's largest template are given up, which bounds the work on each operation.
const MOST_WEIGHTS: usize = TEMPLATE_SIDE * TEMPLATE_SIDE;
const MOST_PRODUCTS: usize = 16 * MOST_WEIGHTS;

/// A weighted sum of input pixels, plus a constant. All its numbers are finite.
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

/// The form of each value that an optimised module yields, where it has one.
pub fn linear_forms(module: &Module) -> Vec<Option<LinearForm>> {
    read_forms(module).0
}

/// The result of the first operation that has no form.
pub fn first_nonlinear(module: &Module) -> Option<Value> {
    read_forms(module).1
}

fn read_forms(module: &Module) -> (Vec<Option<LinearForm>>, Option<Value>) {
    let (graph, mut uses_left, mut first) = (Graph::of(module), module.use_counts(), None);
    let mut forms = SecondaryMap::<Value, Option<Rc<LinearForm>>>::new();
    module.body.walk_ops(|dest, op| {
        // The last use takes the form over, so that a long sum grows in place.
        let operands = op.operands().into_iter().map(|value| {
            uses_left[value] -= 1;
            if uses_left[value] == 0 { forms[value].take() } else { forms[value].clone() }
        });
        let operands = operands.collect();
        if graph.ty(dest).shape.is_empty() {
            let form = form_of(&graph, op, graph.kind(dest), operands);
            forms[dest] = form.filter(|form| form.weights.len() <= MOST_WEIGHTS).map(Rc::new);
        }
        first = first.or(forms[dest].is_none().then_some(dest));
    });
    (module.body.yields.iter().map(|&value| forms[value].as_deref().cloned()).collect(), first)
}

impl LinearForm {
    /// Adds `factor` times `other`, shifted.
    fn plus(mut self, factor: f64, other: &Self, [dx, dy]: [i64; 2]) -> Option<Self> {
        let finite = |number: f64| number.is_finite().then_some(number);
        for (pixel, weight) in &other.weights {
            let pixel = InputPixel { dx: pixel.dx.checked_add(dx)?, dy: pixel.dy.checked_add(dy)?, ..*pixel };
            let total = finite(self.weights.remove(&pixel).unwrap_or(0.0) + factor * weight)?;
            self.weights.extend((total != 0.0).then_some((pixel, total)));
        }
        Some(Self { constant: finite(self.constant + factor * other.constant)?, ..self })
    }

    fn times(&self, factor: f64) -> Option<Self> {
        Self::default().plus(factor, self, [0, 0])
    }

    fn as_constant(&self) -> Option<f64> {
        self.weights.is_empty().then_some(self.constant)
    }
}

fn form_of(graph: &Graph, op: &Op, kind: Kind, operands: Vec<Option<Rc<LinearForm>>>) -> Option<LinearForm> {
    let mut operands = operands.into_iter();
    let mut operand = || operands.next().flatten();
    match *op {
        Op::Const(ref literals) => {
            LinearForm { constant: 1.0, ..LinearForm::default() }.times(literals[0].real())
        }
        Op::Input { index, element: None } => {
            let weights = [(InputPixel { input: index, dx: 0, dy: 0 }, 1.0)].into();
            Some(LinearForm { weights, constant: 0.0 })
        }
        Op::Splat(_) | Op::Elem(Elem::IntToFloat | Elem::BoolToInt, _) => operand().map(Rc::unwrap_or_clone),
        Op::Shift { dx, dy, .. } => {
            LinearForm::default().plus(1.0, &*operand()?, [graph.integer(dx)?, graph.integer(dy)?])
        }
        Op::Template { filter: Filter::Linear, ref taps, .. } => {
            let source = operand().filter(|form| form.weights.len() * taps.len() <= MOST_PRODUCTS)?;
            let add = |sum: LinearForm, tap: &Tap| {
                sum.plus(tap.weight.real(), &source, [tap.dx.into(), tap.dy.into()])
            };
            taps.iter().try_fold(LinearForm::default(), add)
        }
        Op::Elem(Elem::Neg, _) => operand()?.times(-1.0),
        Op::Elem(elem, _) => binary(elem, kind, operand()?, operand()?),
        _ => None,
    }
}

fn binary(elem: Elem, kind: Kind, a: Rc<LinearForm>, b: Rc<LinearForm>) -> Option<LinearForm> {
    match elem {
        Elem::Add | Elem::Mul if a.weights.len() < b.weights.len() => binary(elem, kind, b, a),
        Elem::Add => Rc::unwrap_or_clone(a).plus(1.0, &b, [0, 0]),
        Elem::Sub => Rc::unwrap_or_clone(a).plus(-1.0, &b, [0, 0]),
        Elem::Mul => a.times(b.as_constant()?),
        Elem::Shl => a.times(b.as_constant()?.clamp(0.0, 63.0).exp2()),
        Elem::Div if kind == Kind::Float => a.times(1.0 / b.as_constant()?),
        _ => None,
    }
}
