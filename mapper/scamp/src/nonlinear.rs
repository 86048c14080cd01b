//! Says what keeps a program from being a set of linear filters.

use ir::{Combine, Elem, Filter, Inst, InstKind, Module, Op};

/// The first instruction whose result is no linear form.
pub fn culprit(module: &Module) -> Option<&Inst> {
    let value = ir::first_nonlinear(module);
    module.body.insts.iter().find(|inst| match inst.kind {
        InstKind::Eval { dest, .. } => Some(dest) == value,
        _ => true,
    })
}

/// Whether the instruction makes an array, whose elements may yet be linear.
pub fn makes_array(module: &Module, inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Eval { dest, .. } if !module.values[dest].ty.shape.is_empty())
}

/// The instruction, in the terms of the source.
pub fn describe(module: &Module, inst: &Inst) -> String {
    let op = match &inst.kind {
        InstKind::Eval { op, .. } => op,
        InstKind::If { .. } => return "`if`".into(),
        InstKind::Where { .. } => return "`where`".into(),
        InstKind::Loop(looped) if looped.is_recurrence() => return "`scan`".into(),
        InstKind::Loop(_) | InstKind::Break { .. } => return "a loop that cannot be written out".into(),
    };
    let name = match *op {
        Op::Param { index } => {
            return format!("the parameter `{}`, which is not a `const`,", module.params[index].name);
        }
        Op::Input { index, .. } => return format!("the array `{}`", module.inputs[index].name),
        Op::Side(_) => return "the size of the image".into(),
        Op::Coordinate(axis) => return format!("`{}`", axis.to_string().to_uppercase()),
        Op::Elem(elem, _) => return describe_element(elem),
        Op::Template { filter: Filter::Linear, .. } | Op::Shift { .. } => {
            return "a filter this large".into();
        }
        Op::Template { filter: Filter::Min, .. } => "erode",
        Op::Template { filter: Filter::Max, .. } => "dilate",
        Op::Template { filter: Filter::Median, .. } => "median",
        Op::Reduce { combine: Combine::Sum, .. } => "sum",
        Op::Reduce { combine: Combine::Min, .. } => "minimum",
        Op::Reduce { combine: Combine::Max, .. } => "maximum",
        Op::Scan { combine, .. } => &format!("prefix_{combine}"),
        Op::At { .. } => "at",
        Op::Scatter { .. } => "scatter",
        Op::Histogram { .. } => "histogram",
        Op::Grow { .. } => "grow",
        Op::Label { .. } => "label",
        Op::Const(_) if !makes_array(module, inst) => return "a constant that is not finite".into(),
        _ => return "an array or a table look-up".into(),
    };
    format!("`{name}`")
}

fn describe_element(elem: Elem) -> String {
    use Elem::*;
    let phrase = match elem {
        Mul => "a product (`*`) of two images",
        Div => "a division (`/`) of integers, by an image or by zero",
        Rem => "`%`",
        Shl => "`<<`",
        Shr => "`>>`",
        Not | And | Or | Xor => "a logical operation",
        Eq | Ne | Lt | Le => "a comparison",
        ReduceAngle | ToBits | FromBits => "a maths function",
        FloatToInt(storage) => &format!("the conversion to `{storage}`"),
        _ => &format!("`{elem}`"),
    };
    phrase.into()
}
