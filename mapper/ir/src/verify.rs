//! Checks that a module is well formed.

use cranelift_entity::SecondaryMap;

use crate::{
    Axis, Block, Border, Combine, Elem, Filter, InstKind, Kind, Loop, LoopKind, Module, Op, Port, Spread,
    Type, Value,
};

/// A rule of the IR that a module breaks. It is always the compiler's fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {rule}")]
pub struct Malformed {
    pub place: String,
    pub rule: &'static str,
}

type Check = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

/// Checks that:
/// - each value is defined once, and is visible at each use;
/// - each operation has operands that it accepts, and a result of the type that follows from them;
/// - a template has non-zero taps in reading order;
/// - conditions, masks and bounds have their types, and `Break` stands in a loop with no `Where` between;
/// - what a block yields, a loop carries and a `Break` gives has exactly the type of what receives it;
/// - each instruction has a source line.
pub fn verify(module: &Module) -> Result<(), Malformed> {
    Verifier::run(module, false)
}

/// Checks what [`verify`] does, and that the module has the form that [`legalise`](crate::legalise) promises.
pub fn verify_legal(module: &Module) -> Result<(), Malformed> {
    Verifier::run(module, true)
}

struct Verifier<'a> {
    module: &'a Module,
    legal: bool,
    defined: SecondaryMap<Value, bool>,
    visible: SecondaryMap<Value, bool>,
    in_scope: Vec<Value>,
}

impl<'a> Verifier<'a> {
    fn run(module: &'a Module, legal: bool) -> Result<(), Malformed> {
        let (defined, visible) = (SecondaryMap::new(), SecondaryMap::new());
        let mut verifier = Self { module, legal, defined, visible, in_scope: Vec::new() };
        verifier.insts(&module.body, None)?;
        let mut expected = Vec::new();
        for port in &module.outputs {
            let (next, long) = (module.body.yields.get(expected.len()), port.ty.in_long_rows());
            let is_long = port.ty.is_image() && next.is_some_and(|&value| *verifier.ty(value) == long);
            expected.extend(if is_long { vec![long] } else { verifier.output_types(port) });
        }
        verifier
            .given(&module.body.yields, &expected)
            .map_err(|rule| Malformed { place: "outputs".into(), rule })
    }

    fn output_types(&self, port: &Port) -> Vec<Type> {
        match (self.module.is_split && !port.ty.shape.is_empty(), port.ty.spread) {
            (true, Spread::Image(size)) => vec![Type::image(port.ty.kind, size); port.ty.elements()],
            (true, Spread::Scalar) => vec![Type::table(port.ty.kind, port.ty.elements())],
            (false, _) => vec![port.ty.clone()],
        }
    }

    fn ty(&self, value: Value) -> &'a Type {
        &self.module.values[value].ty
    }

    /// Whether a value is an image of single elements.
    fn is_plane(&self, value: Value, kind: Kind) -> bool {
        self.ty(value).size().is_some_and(|size| *self.ty(value) == Type::image(kind, size))
    }

    fn types(&self, values: impl IntoIterator<Item = Value>) -> Vec<Type> {
        values.into_iter().map(|value| self.ty(value).clone()).collect()
    }

    fn define(&mut self, value: Value) -> Check {
        require(!std::mem::replace(&mut self.defined[value], true), "a value is defined once")?;
        self.visible[value] = true;
        self.in_scope.push(value);
        let ty = self.ty(value);
        require(!self.legal || ty.shape.len() <= 1, "legal arrays are flat")
    }

    fn given(&self, values: &[Value], expected: &[Type]) -> Check {
        require(values.iter().all(|&value| self.visible[value]), "a value is visible at its uses")?;
        require(
            values.iter().map(|&value| self.ty(value)).eq(expected),
            "values have the types that receive them",
        )
    }

    /// Checks a block that is a scope, defines `arguments` and yields `expected`.
    fn scope(
        &mut self,
        block: &Block,
        arguments: &[Value],
        expected: &[Type],
        exit: Option<&[Type]>,
    ) -> Result<Check, Malformed> {
        let outer = self.in_scope.len();
        let defined = arguments.iter().try_for_each(|&value| self.define(value));
        self.insts(block, exit)?;
        let yielded = self.given(&block.yields, expected);
        self.in_scope.drain(outer..).for_each(|value| self.visible[value] = false);
        Ok(defined.and(yielded))
    }

    /// `exit` is what a `Break` must give, where one is allowed.
    fn insts(&mut self, block: &Block, exit: Option<&[Type]>) -> Result<(), Malformed> {
        for inst in &block.insts {
            let source = self.module.origins.get(inst.origin);
            let check = self
                .inst(&inst.kind, exit)?
                .and(require(source.is_some(), "an instruction has a source line"));
            check.map_err(|rule| {
                let line = source.map_or(0, |source| source.line);
                let place = match &inst.kind {
                    InstKind::Eval { dest, op } => format!("line {line}, {dest}: {} = {op}", self.ty(*dest)),
                    _ => format!("line {line}"),
                };
                Malformed { place, rule }
            })?;
        }
        Ok(())
    }

    /// The outer error is from an instruction inside this one.
    fn inst(&mut self, inst: &InstKind, exit: Option<&[Type]>) -> Result<Check, Malformed> {
        let flag = [Type::scalar(Kind::Bool)];
        Ok(match inst {
            InstKind::Eval { dest, op } => self.op(op, self.ty(*dest)).and_then(|()| self.define(*dest)),
            InstKind::If { condition, then, otherwise, results } => {
                let types = self.types(results.iter().copied());
                self.given(&[*condition], &flag)
                    .and(self.scope(then, &[], &types, exit)?)
                    .and(self.scope(otherwise, &[], &types, exit)?)
                    .and(results.iter().try_for_each(|&result| self.define(result)))
            }
            InstKind::Where { mask, body } => {
                let masked = self
                    .given(&[*mask], &self.types([*mask]))
                    .and(require(self.is_plane(*mask, Kind::Bool), "a mask is a bool image"));
                self.insts(body, None)?;
                masked
                    .and(self.given(&body.yields, &[]))
                    .and(require(!self.legal, "a legal module has no `Where`"))
            }
            InstKind::Loop(looped) => self.looped(looped)?,
            InstKind::Break { condition, values } => exit
                .ok_or("`Break` stands in a loop")
                .and_then(|types| self.given(values, types))
                .and(self.given(&[*condition], &flag)),
        })
    }

    fn looped(&mut self, Loop { kind, carried, body }: &Loop) -> Result<Check, Malformed> {
        let mut arguments: Vec<_> = carried.iter().map(|carried| carried.current).collect();
        let types = self.types(arguments.iter().copied());
        let header = match *kind {
            LoopKind::Counted { index, start, end } => {
                arguments.push(index);
                self.given(&[start, end], &self.types([index, index]))
                    .and(require(*self.ty(index) == Type::scalar(Kind::Int), "an index is a scalar integer"))
            }
            LoopKind::Open => Ok(()),
            LoopKind::PerPixel { active } => require(
                arguments.contains(&active) && self.is_plane(active, Kind::Bool),
                "a per-pixel loop carries its mask",
            ),
            LoopKind::Recurrence { .. } => require(
                types.iter().all(|ty| ty.is_image() && ty.spread == types[0].spread) && !body.breaks(),
                "a recurrence carries images of one size to the end of each line",
            ),
        };
        let (inits, results): (Vec<_>, Vec<_>) =
            carried.iter().map(|carried| (carried.init, carried.result)).unzip();
        Ok(header
            .and(self.given(&inits, &types))
            .and(self.scope(body, &arguments, &types, Some(&types))?)
            .and(results.iter().try_for_each(|&result| self.define(result)))
            .and(self.given(&results, &types)))
    }

    fn op(&self, op: &Op, ty: &Type) -> Check {
        require(op.operands().iter().all(|&value| self.visible[value]), "a value is visible at its uses")?;
        require(self.accepts(op, ty), "an operation accepts its operands")?;
        let follows = op.result_type(&self.module.values).is_none_or(|result| result == *ty);
        require(follows, "a result has the type that follows from the operands")?;
        require(!self.legal || self.is_legal(op, ty), "the operation may remain in a legal module")
    }

    fn accepts(&self, op: &Op, ty: &Type) -> bool {
        let is = |value: Value, expected: Type| *self.ty(value) == expected;
        let is_offset = |value| is(value, Type::scalar(Kind::Int));
        let is_position = |value| self.ty(value).spreads_to(&Type::scalar(Kind::Int).with_spread(ty.spread));
        let are_alike =
            || op.operands().iter().all(|&it| self.ty(it).spread == self.ty(op.operands()[0]).spread);
        let is_array = |value| !self.ty(value).shape.is_empty();
        let is_line = |value| self.ty(value).is_image() || self.ty(value).shape.len() == 1;
        let borders = |source: Value, border: Border| {
            self.ty(source).is_image()
                && border.constant().is_none_or(|value| is(value, ty.with_spread(Spread::Scalar)))
        };
        let reads = |port: Option<&Port>| {
            port.is_some_and(|port| {
                (port.ty.kind, port.ty.spread, port.ty.elements()) == (ty.kind, ty.spread, ty.elements())
                    || port.ty.in_long_rows() == *ty
            })
        };
        match *op {
            Op::Const(ref literals) => {
                !ty.is_image()
                    && literals.len() == ty.elements()
                    && literals.iter().all(|it| it.kind() == ty.kind)
            }
            Op::Input { index, element: None } => reads(self.module.inputs.get(index)),
            Op::Input { index, element: Some(element) } => {
                self.module.inputs.get(index).is_some_and(|port| {
                    (element as usize) < port.ty.elements()
                        && port.ty.size().is_some_and(|size| *ty == Type::image(port.ty.kind, size))
                })
            }
            Op::Param { index } => reads(self.module.params.get(index)),
            Op::Side(_) => true,
            Op::Coordinate(_) => ty.size().is_some_and(|size| *ty == Type::image(Kind::Int, size)),
            Op::Elem(elem, ref operands) => {
                operands.len() == elem.arity() && self.accepts_elem(elem, operands, ty)
            }
            Op::Splat(value) => self.ty(value).spreads_to(ty) && self.ty(value) != ty,
            Op::Array(ref items) => {
                let item = ty.item();
                !items.is_empty()
                    && items
                        .iter()
                        .all(|&value| self.ty(value).shape == item.shape && self.ty(value).spreads_to(&item))
            }
            Op::Index { array, index } => {
                is_array(array) && is_position(index) && self.ty(array).item().spreads_to(ty)
            }
            Op::Insert { array, index, item } => is_array(array) && is_offset(index) && is(item, ty.item()),
            Op::Slice { table, start } => {
                let whole = self.ty(table).elements();
                is(table, Type::table(ty.kind, whole)) && is_offset(start) && ty.elements() <= whole
            }
            Op::Reshape(source) => {
                let elements = |ty: &Type| ty.size().map_or(1, |size| size.pixels()) * ty.elements() as u64;
                let source = self.ty(source);
                source.kind == ty.kind
                    && if ty.is_image() { !source.is_image() } else { elements(ty) <= elements(source) }
            }
            Op::Swizzle { array, ref items } => {
                is_array(array) && items.iter().all(|&it| it < self.ty(array).shape[0])
            }
            Op::Matmul { left, right } => {
                let (left, right) = (self.ty(left), self.ty(right));
                left.kind == right.kind && !left.shape.is_empty() && left.shape.last() == right.shape.first()
            }
            Op::Transpose(matrix) => self.ty(matrix).shape.len() == 2,
            Op::Shift { source, dx, dy, border } => is_offset(dx) && is_offset(dy) && borders(source, border),
            Op::Template { filter, source, ref taps, border } => {
                let weighs = taps.iter().all(|tap| tap.weight.kind() == ty.kind && tap.weight.real() != 0.0);
                let ordered = taps.is_sorted_by(|a, b| (a.dy, a.dx) < (b.dy, b.dx));
                let suits = match filter {
                    Filter::Linear => weighs && ty.kind != Kind::Bool,
                    Filter::Median => ty.kind != Kind::Float,
                    Filter::Min | Filter::Max => true,
                };
                suits && ordered && !taps.is_empty() && borders(source, border)
            }
            Op::At { source, x, y, border } => is_position(x) && is_position(y) && borders(source, border),
            Op::Sample { source, u, v } => {
                let (texels, place) = (self.ty(source), Type::scalar(Kind::Float).with_spread(ty.spread));
                texels.is_image()
                    && texels.kind == Kind::Int
                    && ty.is_image()
                    && [u, v].iter().all(|&it| *self.ty(it) == place)
            }
            Op::Reduce { combine, source } => is_line(source) && combine.elem(ty.kind).accepts(ty.kind),
            Op::Scan { combine, source, axis, .. } => {
                is_line(source)
                    && combine.elem(ty.kind).accepts(ty.kind)
                    && (ty.is_image() || axis == Axis::X)
            }
            Op::Scatter { combine, value, x, y } => {
                let is_sent = self.is_plane(x, Kind::Int) && self.is_plane(y, Kind::Int) && are_alike();
                let is_combined = combine.elem(ty.kind).accepts(ty.kind);
                is_sent && is_combined && ty.is_image() && self.ty(value).with_spread(ty.spread) == *ty
            }
            Op::Histogram { combine, source, weight, .. } => {
                let is_combined = combine.elem(ty.kind).accepts(ty.kind);
                self.is_plane(source, Kind::Int)
                    && are_alike()
                    && is_combined
                    && (weight.is_some() || combine == Combine::Sum)
            }
            Op::Layer { ref layer, ref operands } => {
                let (sources, scalars) = operands.split_at(layer.sources().min(operands.len()));
                let is_source = |&it: &Value| self.ty(it).shape.is_empty() && self.ty(it).spread == ty.spread;
                sources.iter().all(is_source)
                    && scalars.first().is_some_and(|&weights| is_array(weights))
                    && scalars.iter().all(|&it| !self.ty(it).is_image())
                    && ty.elements() == layer.results()
            }
            Op::Channel { layer, channel, .. } => (channel as usize) < self.ty(layer).elements(),
            Op::Grow { .. } | Op::Label { .. } => {
                op.operands().iter().all(|&value| self.is_plane(value, Kind::Bool)) && are_alike()
            }
        }
    }

    fn accepts_elem(&self, elem: Elem, operands: &[Value], ty: &Type) -> bool {
        let (conditions, data) = operands.split_at(usize::from(elem == Elem::Select));
        let kind = self.ty(data[0]).kind;
        let spread_to = |values: &[Value], kind| {
            values.iter().all(|&it| self.ty(it).spreads_to(&Type { kind, ..ty.clone() }))
        };
        elem.accepts(kind) && spread_to(conditions, Kind::Bool) && spread_to(data, kind)
    }

    fn is_legal(&self, op: &Op, ty: &Type) -> bool {
        match op {
            Op::Layer { .. } => true,
            _ if ty.is_image() && !ty.shape.is_empty() => false,
            Op::Swizzle { .. } | Op::Matmul { .. } | Op::Transpose(_) | Op::Elem(Elem::ReduceAngle, _) => {
                false
            }
            &Op::Reduce { source, .. } if self.module.costs.sums_floats && self.ty(source).is_image() => true,
            Op::Reduce { combine: Combine::Sum, .. }
            | Op::Scan { combine: Combine::Sum, .. }
            | Op::Template { filter: Filter::Median, .. } => ty.kind == Kind::Int,
            Op::Scatter { combine, .. } | Op::Histogram { combine, .. } => {
                ty.kind == Kind::Int && *combine != Combine::Min
            }
            _ => true,
        }
    }
}
