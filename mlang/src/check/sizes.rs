//! Gives each image a size, and ties together the sizes of images that meet.
//!
//! While the program is checked, a [`SizeId`] is a variable. Some have an origin: the main size, an input or a
//! formula. The others are free, as is the size of an image made from scalars, until they meet one that has.

use std::collections::HashMap;

use super::builtins::Arguments;
use super::{Atom, Checker, Operand};
use crate::diagnostic::{Checked, Fault, Site};
use crate::program::{Axis, Op, Origin, Requirement, SizeId, SizeSource, ValueId};
use crate::syntax::tree::Require;
use crate::{Kind, Span, Type};

/// Disjoint sets of sizes.
#[derive(Default)]
pub struct Classes(Vec<SizeId>);

impl Classes {
    fn add(&mut self) -> SizeId {
        let id = SizeId(self.0.len() as u32);
        self.0.push(id);
        id
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn root(&mut self, mut id: SizeId) -> SizeId {
        while self.0[id.index()] != id {
            self.0[id.index()] = self.0[self.0[id.index()].index()];
            id = self.0[id.index()];
        }
        id
    }

    /// Puts `id` in the class of `leader`, and tells whether that is news.
    fn join(&mut self, leader: SizeId, id: SizeId) -> bool {
        let (leader, id) = (self.root(leader), self.root(id));
        self.0[id.index()] = leader;
        leader != id
    }
}

/// What a value depends on, besides constants.
pub enum Dependence {
    /// Only on sizes, through this operation.
    Sizes(Op),
    /// On something that is known only when the program runs, as messages call it.
    Run(&'static str),
}

#[derive(Default)]
pub struct SizeVariables {
    /// A free size is joined to the first origin that it meets. Two origins stay apart, to be named in messages.
    pub sources: Classes,
    /// All the sizes that must be equal.
    pub classes: Classes,
    /// For each variable with an origin, its place in `origins`.
    pub numbers: HashMap<SizeId, SizeId>,
    pub origins: Vec<Origin>,
    /// These name sizes by their places in `origins`.
    pub requirements: Vec<Requirement>,
    /// By [`ValueId`].
    pub dependences: Vec<Dependence>,
}

impl SizeVariables {
    pub fn new() -> Self {
        let mut sizes = Self::default();
        sizes.originate(Origin { source: SizeSource::Main, name: String::new(), site: Site::default() });
        sizes
    }

    pub fn free(&mut self) -> SizeId {
        self.classes.add();
        self.sources.add()
    }

    pub fn originate(&mut self, origin: Origin) -> SizeId {
        let (id, number) = (self.free(), SizeId(self.origins.len() as u32));
        self.numbers.insert(id, number);
        self.origins.push(origin);
        self.requirements.push(Requirement::WithinLimits(number));
        id
    }

    /// The place in `origins` of the origin that `id` has by now.
    pub fn origin(&mut self, id: SizeId) -> Option<SizeId> {
        self.numbers.get(&self.sources.root(id)).copied()
    }

    pub fn dependence(&self, op: &Op, ty: &Type) -> Dependence {
        let on_run = |value: ValueId| match self.dependences[value.index()] {
            Dependence::Run(cause) => Some(cause),
            Dependence::Sizes(_) => None,
        };
        match *op {
            _ if ty.is_image() => Dependence::Run("pixels"),
            Op::Input(_) => Dependence::Run("an input"),
            Op::Param(_) => Dependence::Run("a `param`"),
            Op::Read(_) | Op::Kept(_) | Op::FirstFrame => Dependence::Run("a `var`"),
            _ => op
                .operands()
                .into_iter()
                .find_map(on_run)
                .map_or_else(|| Dependence::Sizes(op.clone()), Dependence::Run),
        }
    }
}

impl<'a> Checker<'a> {
    /// Makes two sizes one. `subject` is what a mismatch calls the two images.
    pub(super) fn meet(&mut self, first: SizeId, second: SizeId, subject: &'static str, span: Span) {
        let is_news = self.sizes.classes.join(first, second);
        match [first, second].map(|id| self.sizes.origin(id)) {
            [Some(first), Some(second)] if is_news => {
                let site = self.site(span);
                self.sizes.requirements.push(Requirement::Equal { sizes: [first, second], subject, site });
            }
            [Some(_), Some(_)] => {}
            [_, None] => drop(self.sizes.sources.join(first, second)),
            [None, Some(_)] => drop(self.sizes.sources.join(second, first)),
        }
    }

    /// Lets the images that `op` reads pixel for pixel meet, and gives their size.
    pub(super) fn operand_size(&mut self, op: &Op, span: Span) -> Option<SizeId> {
        let (operands, subject) = match *op {
            Op::X | Op::Y => return Some(SizeId::MAIN),
            Op::Read(variable) => return self.program.variable(variable).size,
            Op::At { x, y, .. } => (vec![x, y], "the coordinates"),
            _ => (op.operands(), "these images"),
        };
        let mut common = None;
        for operand in operands {
            if let Some(size) = self.program.value(operand).size {
                self.meet(*common.get_or_insert(size), size, subject, span);
            }
        }
        common
    }

    pub(super) fn size_of(&self, operand: &Operand) -> Option<SizeId> {
        match operand.atom {
            Atom::Value(value) => self.program.value(value).size,
            Atom::Constant(_) => None,
        }
    }

    fn image_size(&self, image: &Operand, call: &Arguments) -> Checked<SizeId> {
        self.size_of(image).ok_or_else(|| {
            image.mismatch(&call.role("argument"), "an image").remedy(match call.function {
                "grid" => "write `grid(width, height)`",
                _ => "the length of an array is `len(t)`, and the first input is `WIDTH` by `HEIGHT`",
            })
        })
    }

    pub(super) fn side(&mut self, size: SizeId, axis: Axis, span: Span) -> Checked<Operand> {
        self.define(Op::Side(size, axis), Type::scalar(Kind::Int), span)
    }

    /// `width` and `height`.
    pub(super) fn measure(&mut self, axis: Axis, call: &mut Arguments) -> Checked<Operand> {
        let size = self.image_size(&call.value()?, call)?;
        self.side(size, axis, call.span)
    }

    /// A value that is known as soon as the sizes are.
    fn known_when_mapped(&mut self, operand: &Operand, role: &str, remedy: &str) -> Checked<ValueId> {
        let value = self.value_of(operand)?;
        let Dependence::Run(cause) = self.sizes.dependences[value.index()] else { return Ok(value) };
        let message = format!("{role} must be known when the program is mapped, but depends on {cause}");
        Err(Fault::new(operand.span, message).remedy(remedy))
    }

    /// The size that the next two arguments give.
    pub(super) fn given_size(&mut self, call: &mut Arguments) -> Checked<SizeId> {
        const REMEDY: &str = "work a size out from constants, `WIDTH`, `HEIGHT`, `width(a)` and `height(a)`; \
                              set a `const` with `-D`, and change size from level to level by recursion";
        let mut side = |name| {
            let role = format!("an image's {name}");
            let side = self.scalar_integer(call.value()?, &role)?;
            if matches!(side.atom, Atom::Constant(_)) {
                side.count(&role, crate::limits::IMAGE_SIDE)?;
            }
            self.known_when_mapped(&side, &role, REMEDY)
        };
        let (width, height) = (side("width")?, side("height")?);
        if let [&Dependence::Sizes(Op::Side(first, Axis::X)), &Dependence::Sizes(Op::Side(second, Axis::Y))] =
            [width, height].map(|side| &self.sizes.dependences[side.index()])
            && self.sizes.classes.root(first) == self.sizes.classes.root(second)
        {
            return Ok(first);
        }
        Ok(self.size_from(width, height, call.function, call.span))
    }

    pub(super) fn size_from(&mut self, width: ValueId, height: ValueId, name: &str, span: Span) -> SizeId {
        let (source, site) = (SizeSource::Formula { width, height }, self.site(span));
        self.sizes.originate(Origin { source, name: name.into(), site })
    }

    pub(super) fn grid(&mut self, call: &mut Arguments) -> Checked<Operand> {
        let size = match call.terms.len() {
            1 => self.image_size(&call.value()?, call)?,
            _ => self.given_size(call)?,
        };
        let mut coordinate = |op| self.define_sized(op, Type::image(Kind::Int), Some(size), call.span);
        let coordinates = vec![coordinate(Op::X)?, coordinate(Op::Y)?];
        self.array(coordinates, call.span)
    }

    pub(super) fn require(&mut self, require: &'a Require) -> Checked<()> {
        const ROLE: &str = "the condition of `require`";
        let condition = self.operand(&require.condition)?;
        condition.require_bool(ROLE)?;
        condition.require(condition.ty == Type::scalar(Kind::Bool), ROLE, "one bool")?;
        let (message, remedy) = (require.message.clone(), require.remedy.clone());
        match condition.truth() {
            Some(true) => Ok(()),
            Some(false) => Err(Fault { remedy, ..Fault::new(condition.span, message) }),
            None => {
                let site = self.site(condition.span);
                let condition = self.known_when_mapped(&condition, ROLE, "pass constants and sizes only")?;
                self.sizes.requirements.push(Requirement::Holds { condition, message, remedy, site });
                Ok(())
            }
        }
    }
}
