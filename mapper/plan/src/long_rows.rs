//! Keeps channels interleaved where they do not mix, and treats each row of pixels as one long row of cells.
//!
//! ```text
//! abs(rgb - rgb@(1, 0))  →  abs(a - a@(3 cells, 0)), over a grey image that is three times as wide
//! ```
//!
//! Such an image is not split into channels. It keeps its width and its offsets in pixels, and its size says how many
//! channels a pixel has. So every later rewrite treats each channel as it would a grey image, and only lowering counts cells.

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Border, Filter, Inst, InstKind, Kind, Module, Op, Pass, Passes, Type, Value, ValueInfo};

use crate::space::{Point, Reach};
use crate::target::Target;

/// Larger medians keep histograms, which work on planes.
const MOST_RANKED_TAPS: usize = 25;

/// Takes an optimised module whose arrays are whole. Images that are computed from one another all get long rows, or
/// none does, so that nothing changes its layout on the way.
pub fn lengthen_rows(module: &mut Module, target: &dyn Target, passes: &Passes) {
    let has_channels =
        |value: Value| module.values[value].ty.is_image() && !module.values[value].ty.shape.is_empty();
    if !passes.enabled(Pass::LongRows) || !module.values.keys().any(has_channels) {
        return;
    }
    let mut definitions = SecondaryMap::new();
    module.body.walk_ops(|dest, op| definitions[dest] = Some(op));
    let chooser = Chooser { module, target, definitions };
    let (mut related, mut refused, mut fills) =
        (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new(), Vec::new());
    for (place, inst) in module.body.insts.iter().enumerate() {
        match &inst.kind {
            InstKind::Eval { dest, op } if has_channels(*dest) && chooser.suits(*dest, op) => {
                for operand in op.operands().into_iter().filter(|&operand| has_channels(operand)) {
                    related[*dest].push(operand);
                    related[operand].push(*dest);
                }
                if let Op::Shift { border, .. } | Op::Template { border, .. } = op {
                    fills.extend(
                        border.constant().and_then(|fill| chooser.single(fill)).map(|fill| (place, fill)),
                    );
                }
            }
            kind => {
                let mut refuse =
                    |kind: &InstKind| refused.extend(kind.operands().into_iter().chain(kind.defined()));
                refuse(kind);
                kind.blocks().for_each(|block| block.walk(&mut |inst| refuse(&inst.kind)));
            }
        }
    }
    refused.extend(module.body.yields.iter().rev().take(module.states().len()));
    let mut planar = EntitySet::new();
    while let Some(value) = refused.pop() {
        if planar.insert(value) {
            refused.extend(&related[value]);
        }
    }
    let long = Vec::from_iter(module.values.keys().filter(|&it| has_channels(it) && !planar.contains(it)));
    for value in long {
        module.values[value].ty = module.values[value].ty.in_long_rows();
    }
    for (place, op) in fills.into_iter().rev() {
        let inst = &mut module.body.insts[place];
        if let InstKind::Eval { dest, op: Op::Shift { border, .. } | Op::Template { border, .. } } =
            &mut inst.kind
            && !planar.contains(*dest)
        {
            let fill =
                module.values.push(ValueInfo { ty: Type::scalar(module.values[*dest].ty.kind), name: None });
            *border = Border::Constant(fill);
            let origin = inst.origin;
            module.body.insts.insert(place, Inst { kind: InstKind::Eval { dest: fill, op }, origin });
        }
    }
}

struct Chooser<'m> {
    module: &'m Module,
    target: &'m dyn Target,
    definitions: SecondaryMap<Value, Option<&'m Op>>,
}

impl Chooser<'_> {
    /// Whether an operation does the same to each channel, and the target gains from doing it to all at once.
    fn suits(&self, dest: Value, op: &Op) -> bool {
        let ty = &self.module.values[dest].ty;
        let is_alike = |&operand: &Value| {
            self.module.values[operand].ty.is_single()
                || self.module.values[operand].ty.with_kind(ty.kind) == *ty
        };
        let (reach, border) = match *op {
            Op::Input { index, .. } if index < self.module.inputs.len() - self.module.states().len() => {
                (Reach::default(), None)
            }
            Op::Elem(..) | Op::Splat(_) if op.operands().iter().all(is_alike) => (Reach::default(), None),
            Op::Shift { dx, dy, border, .. }
                if let [Some(x), Some(y)] = [dx, dy].map(|it| self.offset(it)) =>
            {
                (Reach::at(Point::new(x, y)), Some(border))
            }
            Op::Template { filter, ref taps, border, .. }
                if filter != Filter::Median || taps.len() <= MOST_RANKED_TAPS =>
            {
                (Reach::of_taps(taps), Some(border))
            }
            _ => return false,
        };
        // The neighbours of bools are better read from bit planes.
        let has_one_border = |border: Border| {
            ty.kind != Kind::Bool && border.constant().is_none_or(|fill| self.single(fill).is_some())
        };
        ty.elements() > 1
            && reach.x.furthest().max(reach.y.furthest()) <= self.target.reach_in_long_rows()
            && border.is_none_or(has_one_border)
            && self.target.takes_long_rows(ty.in_long_rows().size().expect("it is an image"), op)
    }

    fn offset(&self, value: Value) -> Option<i32> {
        let Op::Const(literals) = self.definitions[value]? else { return None };
        i8::try_from(literals[0].integer()?).ok().map(i32::from)
    }

    /// The operation that gives the scalar which every element of an array is.
    fn single(&self, array: Value) -> Option<Op> {
        match self.definitions[array]? {
            &Op::Splat(scalar) if self.module.values[scalar].ty.is_single() => {
                self.definitions[scalar].cloned()
            }
            Op::Const(all) if all.iter().all(|&literal| literal == all[0]) => {
                Some(Op::Const(all[..1].into()))
            }
            _ => None,
        }
    }
}
