//! Shifts, templates and borders.

use ndarray::Array2;

use super::builtins::Arguments;
use super::calls::check_arity;
use super::emit::ELEMENTS_PER_STEP;
use super::{Atom, Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, Border, Op, Template, TemplateOp, ValueId};
use crate::{Array, Data, Kind, Span, Spread, Type, limits};

/// A template that is known only at run time is written out up to so many entries, and is a loop beyond.
const MOST_WRITTEN_OUT: usize = 128;

/// An image and its border, of one kind.
pub struct Bordered {
    pub image: ValueId,
    pub ty: Type,
    pub border: Border,
}

/// The entries of a one- or two-dimensional template, as rows by columns.
fn rows_and_columns<T: Copy>(entries: &Array<T>) -> Array2<T> {
    let columns = entries.shape()[entries.ndim() - 1];
    Array2::from_shape_vec((entries.len() / columns, columns), entries.iter().copied().collect())
        .expect("the rows of an array have one length")
}

fn check_shape(template: &Operand) -> Checked<()> {
    template.require(matches!(template.ty.shape.len(), 1 | 2), "a template", "a row or a matrix")?;
    let limit = limits::TEMPLATE_SIDE;
    if template.ty.shape.iter().any(|&side| side > limit) {
        let message = format!("the template `{}` is past the limit of {limit} x {limit}", template.ty);
        return Err(Fault::new(template.span, message));
    }
    Ok(())
}

fn footprint(template: &Operand) -> Checked<Array2<bool>> {
    let data = template.data("a template")?;
    check_shape(template)?;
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
    pub(super) fn bordered(
        &mut self,
        image: Operand,
        border: Option<Term>,
        least: Kind,
    ) -> Checked<Bordered> {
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
        let (image, weights, border) = (call.value()?, call.value()?, call.terms.next());
        let is_f32 = |operand: &Operand| operand.ty.kind == Kind::F32;
        let has_f32 = is_f32(&image) || matches!(&border, Some(Term::Operand(fill)) if is_f32(fill));
        match op {
            TemplateOp::Correlate if matches!(weights.atom, Atom::Value(_)) => {
                self.correlate_at_run_time(image, weights, border, call.span)
            }
            TemplateOp::Median if has_f32 => self.median_of_f32(image, weights, border, call.span),
            _ => self.constant_template(op, image, weights, border, call.span),
        }
    }

    /// The median of integers that are ordered as the f32s are.
    fn median_of_f32(
        &mut self,
        image: Operand,
        weights: Operand,
        border: Option<Term>,
        span: Span,
    ) -> Checked<Operand> {
        let mut key = |operand: Operand| {
            let span = operand.span;
            self.call_prelude("order_key", vec![Term::Operand(operand)], span)
        };
        let border = match border {
            Some(Term::Operand(fill)) => Some(Term::Operand(key(fill)?)),
            rule => rule,
        };
        let keys = key(image)?;
        let middle = self.constant_template(TemplateOp::Median, keys, weights, border, span)?;
        self.call_prelude("from_order_key", vec![Term::Operand(middle)], span)
    }

    /// Adds every entry's product, in reading order.
    fn correlate_at_run_time(
        &mut self,
        image: Operand,
        weights: Operand,
        border: Option<Term>,
        span: Span,
    ) -> Checked<Operand> {
        let Bordered { image, ty, border: rule } =
            self.bordered(image, border.clone(), weights.ty.kind.max(Kind::Int))?;
        let weights = self.widen(weights, ty.kind)?;
        // Adding to -0 changes no f32, while adding to +0 would change -0.
        let zero =
            if ty.kind == Kind::F32 { Operand::constant(-0.0, span) } else { Operand::constant(0, span) };
        let in_loops = |checker: &mut Self, function, weights, limit: Option<Operand>| {
            let zero = Term::Operand(checker.broadcast(zero, ty.clone())?);
            let image = Term::Operand(Operand { ty: ty.clone(), atom: Atom::Value(image), span });
            let arguments = [image, Term::Operand(weights), border.unwrap_or(Term::Border(rule, span)), zero];
            checker.call_prelude(
                function,
                arguments.into_iter().chain(limit.map(Term::Operand)).collect(),
                span,
            )
        };
        if weights.ty.is_image() {
            weights.require(
                weights.ty.shape.is_empty(),
                "a template that is an image",
                "of single elements",
            )?;
            let limit = Operand::constant(limits::TEMPLATE_SIDE as i64, span);
            return in_loops(self, "correlate_image", weights, Some(limit));
        }
        check_shape(&weights)?;
        let weights = if weights.ty.shape.len() == 1 { self.array(vec![weights], span)? } else { weights };
        let (rows, columns) = (weights.ty.shape[0], weights.ty.shape[1]);
        if rows * columns > MOST_WRITTEN_OUT {
            return in_loops(self, "correlate_matrix", weights, None);
        }
        let mut total = None;
        for y in 0..rows {
            let row = self.item_at(&weights, y)?;
            for x in 0..columns {
                let offset =
                    |place: usize, length: usize| Operand::constant(place as i64 - length as i64 / 2, span);
                let (dx, dy) = (self.value_of(&offset(x, columns))?, self.value_of(&offset(y, rows))?);
                let seen = self.define(Op::Shift { image, dx, dy, border: rule }, ty.clone(), span)?;
                let weight = self.item_at(&row, x)?;
                let product = self.binary(BinaryOp::Multiply, weight, seen, span)?;
                total = Some(match total {
                    Some(total) => self.binary(BinaryOp::Add, total, product, span)?,
                    None => product,
                });
            }
        }
        Ok(total.expect("no array is empty"))
    }

    fn constant_template(
        &mut self,
        op: TemplateOp,
        image: Operand,
        weights: Operand,
        border: Option<Term>,
        span: Span,
    ) -> Checked<Operand> {
        let footprint = footprint(&weights)?;
        self.spend(footprint.len() / ELEMENTS_PER_STEP, span)?;
        let least = if op == TemplateOp::Correlate { weights.ty.kind.max(Kind::Int) } else { Kind::Bool };
        let Bordered { image, ty, border } = self.bordered(image, border, least)?;
        let template = match (op, self.widen(weights, ty.kind)?.data("a template")?) {
            (TemplateOp::Correlate, Data::Int(weights)) => Template::Int(rows_and_columns(weights)),
            (TemplateOp::Correlate, Data::F32(weights)) => Template::F32(rows_and_columns(weights)),
            _ => Template::Int(footprint.mapv(i64::from)),
        };
        self.define(Op::Template { op, image, template: Box::new(template), border }, ty, span)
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
