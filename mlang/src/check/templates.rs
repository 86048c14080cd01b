//! Shifts, templates and borders.

use ndarray::Array2;

use super::builtins::Arguments;
use super::calls::check_arity;
use super::emit::ELEMENTS_PER_STEP;
use super::{Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{Border, Op, Template, TemplateOp, ValueId};
use crate::{Array, Data, Kind, Span, Spread, Type, limits};

/// An image and its border, of one kind.
struct Bordered {
    image: ValueId,
    ty: Type,
    border: Border,
}

/// The entries of a one- or two-dimensional template, as rows by columns.
fn rows_and_columns<T: Copy>(entries: &Array<T>) -> Array2<T> {
    let columns = entries.shape()[entries.ndim() - 1];
    Array2::from_shape_vec((entries.len() / columns, columns), entries.iter().copied().collect())
        .expect("the rows of an array have one length")
}

fn footprint(template: &Operand) -> Checked<Array2<bool>> {
    let data = template.data("a template")?;
    template.require(matches!(data.axes().len(), 1 | 2), "a template", "a row or a matrix")?;
    let limit = limits::TEMPLATE_SIDE;
    if data.axes().iter().any(|&side| side > limit) {
        let message = format!("the template `{}` is past the limit of {limit} x {limit}", template.ty);
        return Err(Fault::new(template.span, message));
    }
    let footprint = match data {
        Data::Bool(entries) => rows_and_columns(entries),
        Data::Int(entries) => rows_and_columns(entries).mapv(|entry| entry != 0),
        Data::F32(entries) => rows_and_columns(entries).mapv(|entry| entry != 0.0),
    };
    if !footprint.iter().any(|&is_used| is_used) {
        return Err(Fault::new(template.span, "this template has no non-zero entry"));
    }
    Ok(footprint)
}

impl Checker<'_> {
    /// Gives `image` and its `border` argument one kind, which is at least `least`.
    fn bordered(&mut self, image: Operand, border: Option<Term>, least: Kind) -> Checked<Bordered> {
        let (image, border) = match border {
            None => (self.widen(image, least)?, Border::Nearest),
            Some(Term::Border(rule, _)) => (self.widen(image, least)?, rule),
            Some(fill) => {
                let fill = fill.operand()?;
                let suits =
                    !fill.ty.is_image() && (fill.ty.shape.is_empty() || fill.ty.shape == image.ty.shape);
                fill.require(
                    suits,
                    "a border",
                    "`nearest`, `mirror`, `reflect`, `wrap` or the scalar value of a pixel",
                )?;
                let (image, fill) = self.unify(image, fill, least)?;
                let fill = self.broadcast(fill, Type { spread: Spread::Scalar, ..image.ty.clone() })?;
                (image, Border::Value(self.value_of(&fill)?))
            }
        };
        let image = self.spread_to_image(image)?;
        Ok(Bordered { image: self.value_of(&image)?, ty: image.ty, border })
    }

    pub(super) fn shift(&mut self, image: Operand, arguments: Vec<Term>, span: Span) -> Checked<Operand> {
        check_arity(arguments.len(), 2..=3, || "image@(dx, dy[, border])".into(), span)?;
        let mut call = Arguments { function: "@", span, terms: arguments.into_iter() };
        let (dx, dy) = (self.offset(call.value()?)?, self.offset(call.value()?)?);
        let Bordered { image, ty, border } = self.bordered(image, call.terms.next(), Kind::Bool)?;
        self.define(Op::Shift { image, dx, dy, border }, ty, span)
    }

    fn offset(&mut self, offset: Operand) -> Checked<ValueId> {
        offset
            .require(!offset.ty.is_image(), "an offset", "a scalar")
            .map_err(|fault| fault.remedy("for an offset per pixel, write `at(image, X + dx, Y + dy)`"))?;
        let offset = self.one_integer(offset, "an offset")?;
        self.value_of(&offset)
    }

    pub(super) fn template(&mut self, op: TemplateOp, call: &mut Arguments) -> Checked<Operand> {
        let (image, weights) = (call.value()?, call.value()?);
        let footprint = footprint(&weights)?;
        self.spend(footprint.len() / ELEMENTS_PER_STEP, call.span)?;
        let least = if op == TemplateOp::Correlate { weights.ty.kind.max(Kind::Int) } else { Kind::Bool };
        let Bordered { image, ty, border } = self.bordered(image, call.terms.next(), least)?;
        if op == TemplateOp::Median && ty.kind == Kind::F32 {
            return Err(
                Fault::new(call.span, "`median` takes no f32").remedy("convert to an integer type first")
            );
        }
        let template = match (op, self.widen(weights, ty.kind)?.data("a template")?) {
            (TemplateOp::Correlate, Data::Int(weights)) => Template::Int(rows_and_columns(weights)),
            (TemplateOp::Correlate, Data::F32(weights)) => Template::F32(rows_and_columns(weights)),
            _ => Template::Int(footprint.mapv(i64::from)),
        };
        self.define(Op::Template { op, image, template: Box::new(template), border }, ty, call.span)
    }

    pub(super) fn box_template(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let width = call.value()?.count("a template's width", limits::TEMPLATE_SIDE)?;
        let height = call.value()?.count("a template's height", limits::TEMPLATE_SIDE)?;
        self.template_constant(Array2::ones((height, width)), call.span)
    }

    pub(super) fn disk_template(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let radius = call.value()?;
        let reach = radius.constant_integer(&call.role("radius"))?;
        let side = Operand::constant(reach.saturating_mul(2).saturating_add(1), radius.span)
            .count("this template's width", limits::TEMPLATE_SIDE)?;
        let squared = |position: usize| (position as i64 - reach).pow(2);
        let inside = |(row, column)| i64::from(squared(row) + squared(column) <= reach * reach);
        self.template_constant(Array2::from_shape_fn((side, side), inside), call.span)
    }

    fn template_constant(&mut self, entries: Array2<i64>, span: Span) -> Checked<Operand> {
        self.spend(entries.len() / ELEMENTS_PER_STEP, span)?;
        Ok(Operand::constant(Data::Int(entries.into_dyn().into_shared()), span))
    }
}
