//! Gathers, reductions, scans, scatters, histograms and regions.

use super::builtins::Arguments;
use super::conversions::common_spread;
use super::templates::Bordered;
use super::{Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{Connectivity, Op, Reduction, ValueId};
use crate::{Kind, Spread, Type, limits};

fn connectivity(call: &mut Arguments) -> Checked<Connectivity> {
    let (argument, role) = (call.value()?, call.role("connectivity"));
    match argument.constant_integer(&role)? {
        4 => Ok(Connectivity::Four),
        8 => Ok(Connectivity::Eight),
        other => Err(Fault::new(argument.span, format!("{role} must be 4 or 8, but is {other}"))),
    }
}

impl Checker<'_> {
    fn image_value(&mut self, operand: Operand) -> Checked<ValueId> {
        let image = self.spread_to_image(operand)?;
        self.value_of(&image)
    }

    pub(super) fn gather(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let image = call.value()?;
        let mut coordinate = |coordinate: Operand| {
            let remedy = (coordinate.ty.kind == Kind::F32)
                .then_some("round it with `i32(v)`, or interpolate with `sample(a, x, y)`");
            self.one_integer(coordinate, "a coordinate").map_err(|fault| fault.prefer(remedy))
        };
        let (x, y) = (coordinate(call.value()?)?, coordinate(call.value()?)?);
        let Bordered { image, ty, border } = self.bordered(image, call.terms.next(), Kind::Bool)?;
        let ty = Type { spread: common_spread([&x, &y]), ..ty };
        let op = Op::At { image, x: self.value_of(&x)?, y: self.value_of(&y)?, border };
        self.define(op, ty, call.span)
    }

    /// The terms of a reduction or a scan.
    fn terms_to_combine(&mut self, op: Reduction, operand: Operand, call: &Arguments) -> Checked<Operand> {
        let suits = operand.ty.is_image() || operand.ty.shape.len() == 1;
        operand.require(suits, &call.role("argument"), "an image or a one-dimensional array")?;
        self.widen(operand, if op == Reduction::Sum { Kind::Int } else { Kind::Bool })
    }

    pub(super) fn reduce(&mut self, op: Reduction, operand: Operand, call: &Arguments) -> Checked<Operand> {
        let terms = self.terms_to_combine(op, operand, call)?;
        let shape = if terms.ty.is_image() { &terms.ty.shape[..] } else { &[] };
        let ty = Type::new(terms.ty.kind, shape, Spread::Scalar);
        self.apply(&[&terms], ty, call.span, |values| Op::Reduce(op, values[0]))
    }

    /// `any` and `all`.
    pub(super) fn quantify(&mut self, op: Reduction, call: &mut Arguments) -> Checked<Operand> {
        let truths = call.value()?;
        truths.require_bool(&call.role("argument"))?;
        self.reduce(op, truths, call)
    }

    pub(super) fn scan(&mut self, op: Reduction, call: &mut Arguments) -> Checked<Operand> {
        let terms = self.terms_to_combine(op, call.value()?, call)?;
        let direction = match (terms.ty.is_image(), call.terms.next()) {
            (true, Some(Term::Direction(direction, _))) => Some(direction),
            (false, None) => None,
            (true, other) => {
                let span = other.map_or(call.span, |term| term.span());
                return Err(Fault::new(span, "a scan of an image needs a direction")
                    .remedy("pass `east`, `west`, `south` or `north` as the second argument"));
            }
            (false, Some(other)) => {
                return Err(Fault::new(other.span(), "a scan along an array takes no direction"));
            }
        };
        self.apply(&[&terms], terms.ty.clone(), call.span, |values| Op::Scan {
            op,
            operand: values[0],
            direction,
        })
    }

    fn integer_image(&mut self, operand: Operand, role: &str) -> Checked<ValueId> {
        let integers = self.one_integer(operand, role)?;
        self.image_value(integers)
    }

    pub(super) fn histogram(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let image = self.integer_image(call.value()?, &call.role("image"))?;
        let bins = call.value()?.count("the number of bins", limits::ARRAY_ELEMENTS)?;
        let weights = call.optional_value()?;
        let combine = if call.terms.len() == 0 { Reduction::Sum } else { self.combination(call)? };
        let (weights, item) = match weights {
            Some(weights) => self.sent(weights, combine).map(|(weights, ty)| (Some(weights), ty))?,
            None => (None, Type::scalar(Kind::Int)),
        };
        let ty = Type::new(item.kind, &[&[bins], &item.shape[..]].concat(), Spread::Scalar);
        self.define(Op::Histogram { image, bins, weights, combine }, ty, call.span)
    }

    pub(super) fn scatter(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let values = call.value()?;
        let x = self.integer_image(call.value()?, "a coordinate")?;
        let y = self.integer_image(call.value()?, "a coordinate")?;
        let (size, combine) = (self.given_size(call)?, self.combination(call)?);
        let (value, ty) = self.sent(values, combine)?;
        self.define_sized(Op::Scatter { value, x, y, combine }, ty, Some(size), call.span)
    }

    /// What a scatter or a histogram combines, and its type.
    fn sent(&mut self, values: Operand, combine: Reduction) -> Checked<(ValueId, Type)> {
        let values = self.widen(values, if combine == Reduction::Sum { Kind::Int } else { Kind::Bool })?;
        let values = self.spread_to_image(values)?;
        Ok((self.value_of(&values)?, values.ty))
    }

    fn combination(&mut self, call: &mut Arguments) -> Checked<Reduction> {
        let (callee, span) = call.function()?;
        let is_own = self.globals.function(&callee, span)?.is_some();
        let refusal = |found: &str| {
            Fault::new(
                span,
                format!("`{}` combines with `sum`, `min` or `max`, but this is {found}", call.function),
            )
        };
        match callee.name.as_str() {
            name @ ("sum" | "min" | "max") if is_own => {
                Err(refusal(&format!("the program's own `{name}`")).remedy("rename that function"))
            }
            "sum" => Ok(Reduction::Sum),
            "min" => Ok(Reduction::Min),
            "max" => Ok(Reduction::Max),
            "mean" => Err(refusal("`mean`").remedy("sum both the values and 1, and divide")),
            name => Err(refusal(&format!("`{name}`"))),
        }
    }

    fn region(&mut self, call: &mut Arguments, argument: &str) -> Checked<ValueId> {
        let (region, role) = (call.value()?, call.role(argument));
        region.require_bool(&role)?;
        region.require(region.ty.shape.is_empty(), &role, "one bool per pixel")?;
        self.image_value(region)
    }

    pub(super) fn grow(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let (seed, allowed) = (self.region(call, "seed")?, self.region(call, "allowed region")?);
        self.define(
            Op::Grow { seed, allowed, connectivity: connectivity(call)? },
            Type::image(Kind::Bool),
            call.span,
        )
    }

    pub(super) fn label(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let mask = self.region(call, "mask")?;
        self.define(Op::Label { mask, connectivity: connectivity(call)? }, Type::image(Kind::Int), call.span)
    }
}
