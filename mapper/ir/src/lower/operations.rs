//! The IR's spelling of each of the typed program's operations, types and constants.

use mlang::Data;
use mlang::program::{
    self, Approximation, BinaryOp, Connectivity, Direction, Intrinsic, Op as Source, Reduction, SizeId,
    Template, TemplateOp, UnaryOp, ValueId,
};

use super::Lowering;
use crate::{
    Axis, Border, Combine, Elem, Filter, Kind, Literal, Op, Range, Spread, Storage, Tap, Type, Value,
};

pub(super) fn storage(storage: mlang::Storage) -> Storage {
    match storage {
        mlang::Storage::Bool => Storage::Bool,
        mlang::Storage::U8 => Storage::U8,
        mlang::Storage::I8 => Storage::I8,
        mlang::Storage::U16 => Storage::U16,
        mlang::Storage::I16 => Storage::I16,
        mlang::Storage::U32 => Storage::U32,
        mlang::Storage::I32 => Storage::I32,
        mlang::Storage::I64 => Storage::I64,
        mlang::Storage::F32 => Storage::F32,
    }
}

/// The axis of a scan, and whether it travels backward. An array's has no direction.
pub(super) fn way(direction: Option<Direction>) -> (Axis, bool) {
    let axis = if matches!(direction, Some(Direction::South | Direction::North)) { Axis::Y } else { Axis::X };
    (axis, matches!(direction, Some(Direction::West | Direction::North)))
}

/// The elements of `data` in reading order.
pub fn literals(data: &Data) -> Vec<Literal> {
    match data {
        Data::Bool(array) => array.iter().copied().map(Literal::Bool).collect(),
        Data::Int(array) => array.iter().copied().map(Literal::Int).collect(),
        Data::F32(array) => array.iter().copied().map(Literal::float).collect(),
    }
}

/// The entries that are not zero, in reading order, by their offsets from the centre.
fn taps(template: &Template) -> Vec<Tap> {
    let ((rows, columns), weights): (_, Vec<_>) = match template {
        Template::Int(all) => {
            (all.dim(), all.iter().map(|&it| (it != 0).then_some(Literal::Int(it))).collect())
        }
        Template::F32(all) => {
            (all.dim(), all.iter().map(|&it| (it != 0.0).then(|| Literal::float(it))).collect())
        }
    };
    let offsets = |length: usize| (0..length as i32).map(move |place| place - length as i32 / 2);
    let places = offsets(rows).flat_map(|dy| offsets(columns).map(move |dx| (dx, dy)));
    places.zip(weights).filter_map(|((dx, dy), weight)| Some(Tap { dx, dy, weight: weight? })).collect()
}

fn combine(reduction: Reduction) -> Combine {
    match reduction {
        Reduction::Sum => Combine::Sum,
        Reduction::Min => Combine::Min,
        Reduction::Max => Combine::Max,
    }
}

fn filter(op: TemplateOp) -> Filter {
    match op {
        TemplateOp::Correlate => Filter::Linear,
        TemplateOp::Erode => Filter::Min,
        TemplateOp::Dilate => Filter::Max,
        TemplateOp::Median => Filter::Median,
    }
}

impl Lowering<'_> {
    pub(super) fn ty(&self, id: ValueId) -> Type {
        self.sized(&self.program.value(id).ty, self.program.value(id).size)
    }

    pub(super) fn sized(&self, ty: &mlang::Type, size: Option<SizeId>) -> Type {
        Type {
            kind: storage(mlang::Storage::widest(ty.kind)).kind(),
            shape: ty.shape.iter().map(|&length| length as u32).collect(),
            spread: size.map_or(Spread::Scalar, |id| Spread::Image((self.sizes)(id))),
        }
    }

    /// Something that spreads to the operation's value, whose type is `ty`.
    pub(super) fn operation(&mut self, op: &Source, ty: &Type) -> Value {
        let value = |id| self.value(id);
        let op = match *op {
            Source::Read(variable) => return self.variable(variable),
            Source::Unary(op, operand) => return self.unary(op, value(operand)),
            Source::Binary(op, left, right) => return self.binary(op, value(left), value(right)),
            Source::Constant(ref data) => match self.tables.get(data) {
                Some(table) => return table,
                None => Op::Const(literals(data).into()),
            },
            Source::Input(index) => Op::Input { index, element: None },
            Source::Param(index) => Op::Param { index },
            Source::Kept(state) => Op::Input { index: self.program.inputs.len() + state, element: None },
            Source::FirstFrame => Op::Param { index: self.program.params.len() },
            Source::Side(id, axis) => return self.builder.side((self.sizes)(id).0[axis as usize], 1, 0),
            Source::X => Op::Coordinate(Axis::X),
            Source::Y => Op::Coordinate(Axis::Y),
            Source::Broadcast(operand) => Op::Splat(value(operand)),
            Source::Select { condition, then, otherwise } => {
                Op::Elem(Elem::Select, [condition, then, otherwise].map(value).into())
            }
            Source::Array(ref items) => Op::Array(items.iter().copied().map(value).collect()),
            Source::Index { array, index } => Op::Index { array: value(array), index: value(index) },
            Source::Swizzle { array, ref items } => {
                Op::Swizzle { array: value(array), items: items.iter().map(|&item| item as u32).collect() }
            }
            Source::Dot(left, right) | Source::Matmul(left, right) => {
                Op::Matmul { left: value(left), right: value(right) }
            }
            Source::Reshape(source) => Op::Reshape(value(source)),
            Source::Transpose(matrix) => Op::Transpose(value(matrix)),
            Source::Shift { image, dx, dy, border } => {
                Op::Shift { source: value(image), dx: value(dx), dy: value(dy), border: self.border(border) }
            }
            Source::Template { op, image, ref template, border } => Op::Template {
                filter: filter(op),
                source: value(image),
                taps: taps(template).into(),
                border: self.border(border),
            },
            Source::At { image, x, y, border } => {
                Op::At { source: value(image), x: value(x), y: value(y), border: self.border(border) }
            }
            Source::Scatter { value: sent, x, y, combine: op } => {
                Op::Scatter { combine: combine(op), value: value(sent), x: value(x), y: value(y) }
            }
            Source::Reduce(op, operand) => Op::Reduce { combine: combine(op), source: value(operand) },
            Source::Scan { op, operand, direction } => {
                let (axis, backward) = way(direction);
                Op::Scan { combine: combine(op), source: value(operand), axis, backward }
            }
            Source::Histogram { image, bins, weights, combine: op } => Op::Histogram {
                combine: combine(op),
                source: value(image),
                bins: bins as u32,
                weight: weights.map(value),
            },
            Source::Grow { seed, allowed, connectivity } => Op::Grow {
                seed: value(seed),
                allowed: value(allowed),
                diagonal: connectivity == Connectivity::Eight,
            },
            Source::Label { mask, connectivity } => {
                Op::Label { mask: value(mask), diagonal: connectivity == Connectivity::Eight }
            }
        };
        self.builder.typed(op, ty)
    }

    pub(super) fn approximation(&mut self, Intrinsic { function, arguments, result }: &Intrinsic) -> Value {
        let (arguments, ty) = (Vec::from_iter(arguments.iter().map(|&id| self.value(id))), self.ty(*result));
        let builder = &mut self.builder;
        let elem = match function {
            Approximation::Exp2 => Elem::Exp2,
            Approximation::Log2 => Elem::Log2,
            Approximation::Pow => Elem::Pow,
            Approximation::Sin => Elem::Sin,
            Approximation::Cos => Elem::Cos,
            Approximation::InverseSqrt => Elem::InverseSqrt,
            Approximation::Sample => {
                let [u, v] = [0, 1].map(|axis| {
                    let index = builder.int(axis);
                    builder.typed(Op::Index { array: arguments[1], index }, &ty.item())
                });
                return builder.typed(Op::Sample { source: arguments[0], u, v }, &ty);
            }
        };
        builder.typed(Op::Elem(elem, arguments.into()), &ty)
    }

    fn border(&self, border: program::Border) -> Border {
        match border {
            program::Border::Nearest => Border::Nearest,
            program::Border::Mirror => Border::Mirror,
            program::Border::Reflect => Border::Reflect,
            program::Border::Wrap => Border::Wrap,
            program::Border::Value(value) => Border::Constant(self.value(value)),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        let builder = &mut self.builder;
        let elem = match op {
            UnaryOp::Negate => Elem::Neg,
            UnaryOp::Abs => Elem::Abs,
            UnaryOp::Not => Elem::Not,
            UnaryOp::Sqrt => Elem::Sqrt,
            UnaryOp::Floor => Elem::Floor,
            UnaryOp::Ceil => Elem::Ceil,
            UnaryOp::Round => Elem::Round,
            UnaryOp::ReduceAngle => Elem::ReduceAngle,
            UnaryOp::BoolToInt => Elem::BoolToInt,
            UnaryOp::IntToF32 => Elem::IntToFloat,
            UnaryOp::BitsToF32 => Elem::FromBits,
            UnaryOp::Saturate(to) if builder.graph.kind(operand) == Kind::Float => {
                Elem::FloatToInt(storage(to))
            }
            UnaryOp::Saturate(to) => return builder.clamp(operand, Range::of(storage(to))),
            UnaryOp::F32ToBits => {
                let unsigned = builder.unary(Elem::ToBits, operand);
                let flipped = builder.with_int(Elem::Xor, unsigned, 1 << 31);
                return builder.with_int(Elem::Add, flipped, -(1 << 31));
            }
        };
        builder.unary(elem, operand)
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let elem = match op {
            BinaryOp::Add => Elem::Add,
            BinaryOp::Subtract => Elem::Sub,
            BinaryOp::Multiply => Elem::Mul,
            BinaryOp::Divide => Elem::Div,
            BinaryOp::Min => Elem::Min,
            BinaryOp::Max => Elem::Max,
            BinaryOp::Remainder => Elem::Rem,
            BinaryOp::ShiftLeft => Elem::Shl,
            BinaryOp::ShiftRight => Elem::Shr,
            BinaryOp::And => Elem::And,
            BinaryOp::Or => Elem::Or,
            BinaryOp::Xor => Elem::Xor,
            BinaryOp::Equal => Elem::Eq,
            BinaryOp::NotEqual => Elem::Ne,
            BinaryOp::Less => Elem::Lt,
            BinaryOp::LessEqual => Elem::Le,
            BinaryOp::Greater => return self.builder.binary(Elem::Lt, right, left),
            BinaryOp::GreaterEqual => return self.builder.binary(Elem::Le, right, left),
        };
        self.builder.binary(elem, left, right)
    }
}
