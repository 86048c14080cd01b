//! `scan`, whose step is inlined as if it worked on whole images.

use super::builtins::Arguments;
use super::sizes::Dependence;
use super::{Atom, Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{Op, Recurrence, StatementKind};
use crate::{Kind, Span, Storage, StorageType};

impl Checker<'_> {
    pub(super) fn recurrence(&mut self, call: &mut Arguments) -> Checked<Operand> {
        self.refuse_in_step("run a scan", call.span)?;
        let image = call.value()?;
        image
            .require(
                image.ty.is_image() || image.ty.shape.is_empty(),
                &call.role("first argument"),
                "an image",
            )
            .map_err(|fault| fault.remedy("go along an array with a `for` loop"))?;
        let image = self.spread_to_image(image)?;
        let (direction, (step, step_span)) = (call.direction()?, call.function()?);
        if step.name == "sum" && self.globals.function(&step, step_span)?.is_none() {
            return Err(Fault::new(step_span, "`sum` is no step, as it does not take two values")
                .remedy("write `prefix_sum(a, direction)`"));
        }
        let (source, size) = (self.value_of(&image)?, self.size_of(&image));
        let previous = self.new_value(image.ty.clone(), size, Dependence::Run("pixels"));
        let mut arguments = vec![
            Term::Operand(Operand { atom: Atom::Value(previous), ..image.clone() }),
            Term::Operand(image.clone()),
        ];
        for extra in call.terms.by_ref() {
            if let Term::Operand(operand) = &extra {
                operand.require(!operand.ty.is_image(), "an extra argument of `scan`", "a scalar").map_err(
                    |fault| {
                        fault.remedy(
                            "to bring a second image along, scan an image of arrays, such as `[a, b]`",
                        )
                    },
                )?;
            }
            arguments.push(extra);
        }
        self.step_size = size;
        let inlined = self.capture(|checker| {
            let next = checker.invoke(&step, arguments, step_span)?.at(step_span).operand()?;
            checker.step_result(next, &image, &step.name)
        });
        self.step_size = None;
        let (body, next) = inlined?;
        let next = self.value_of(&next)?;
        let result = self.new_value(image.ty.clone(), size, Dependence::Run("pixels"));
        let recurrence = Recurrence { result, source, direction, previous, body, next };
        self.emit(StatementKind::Recurrence(Box::new(recurrence)), call.span)?;
        Ok(Operand { atom: Atom::Value(result), ..image })
    }

    /// Gives what `step` returns the type of `image`.
    fn step_result(&mut self, next: Operand, image: &Operand, step: &str) -> Checked<Operand> {
        let ty = &image.ty;
        if next.ty.kind > ty.kind || !next.ty.shape.is_empty() && next.ty.shape != ty.shape {
            let message = format!("`{step}` gives `{}`, but a scan of `{ty}` keeps that type", next.ty);
            return Err(Fault::new(next.span, message).remedy(match next.ty.kind {
                kind if kind <= ty.kind => "scan an image of the shape that the step gives",
                Kind::F32 => "scan `f32(a)`, or round the step's result with `i64(v)`",
                _ => "scan `i32(a)`, or have the step give a bool",
            }));
        }
        let ty =
            StorageType { storage: Storage::widest(ty.kind), shape: ty.shape.clone(), spread: ty.spread };
        self.convert_for_store(next, &ty, step)
    }

    /// In a step, refuses an operation that needs more than the pixel at hand.
    pub(super) fn check_element_wise(&self, op: &Op, span: Span) -> Checked<()> {
        let action = match *op {
            Op::X | Op::Y => "use coordinates",
            Op::Shift { .. } | Op::Template { .. } => "look at neighbours",
            Op::At { .. } => "read other pixels",
            Op::Reduce(_, operand) | Op::Scan { operand, .. }
                if !self.program.value(operand).ty.is_image() =>
            {
                return Ok(());
            }
            Op::Reduce(..)
            | Op::Scan { .. }
            | Op::Histogram { .. }
            | Op::Scatter { .. }
            | Op::Grow { .. }
            | Op::Label { .. } => "work on the whole image",
            _ => return Ok(()),
        };
        self.refuse_in_step(action, span)
    }

    fn refuse_in_step(&self, action: &str, span: Span) -> Checked<()> {
        if self.step_size.is_none() {
            return Ok(());
        }
        Err(Fault::new(span, format!("the step of a `scan` works on one pixel, and cannot {action}")).remedy(
            "work this out before the scan; pass a scalar as an extra argument, and an image as a channel, \
             as in `scan([a, a@(0, 1)], east, step)`",
        ))
    }
}
