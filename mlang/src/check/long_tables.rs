//! Computes a long table as an image with a pixel for each item, so that the code does not grow with its length, and a
//! target can share the work among its lanes. The item is checked once, with images for its indices.

use std::collections::HashMap;

use super::arrays::array_of;
use super::emit::check_size;
use super::names::{Binding, Role};
use super::sizes::Dependence;
use super::{Atom, Checker, Operand, Term};
use crate::diagnostic::Checked;
use crate::interpreter::{Grid, Tensor, evaluate};
use crate::program::{BinaryOp, Block, Op, StatementKind, ValueId, VariableId};
use crate::syntax::tree::IndexRange;
use crate::{Data, Kind, Span, Type, limits};

/// The width of a table's image.
const ROW: usize = 256;
/// An array of up to so many elements is written out, and may be the item of a table.
const SHORT: usize = 16;
/// So is a table that takes up to so many operations, or steps of evaluation if it is constant.
const MOST_WRITTEN_OUT: usize = 400;
const MOST_STEPS: usize = limits::EVALUATION_STEPS / 50;
/// An operation on this many pixels of a constant table takes about as long as a step of inlining.
const PIXELS_PER_STEP: usize = 32;

/// The range of one index.
#[derive(Clone, Copy)]
pub struct Axis<'a> {
    pub range: &'a IndexRange,
    pub start: i64,
    pub length: usize,
}

/// The items of a table.
pub struct Items<'a, 'i> {
    pub axes: Vec<Axis<'a>>,
    /// Checks an item, once the indices are bound.
    pub item: &'i dyn Fn(&mut Checker<'a>) -> Checked<Operand>,
    /// The variable that a loop stores them to, which no item may read.
    pub filled: Option<VariableId>,
}

/// What the first item of a table shows of the others.
struct Sample {
    item: Operand,
    /// The steps that checking it took, and the operations that it left.
    steps: usize,
    operations: usize,
}

impl<'a> Checker<'a> {
    pub(super) fn axis(&mut self, range: &'a IndexRange) -> Checked<Axis<'a>> {
        let start = self.operand(&range.start)?.constant_integer("a bound of a comprehension")?;
        let end = self.operand(&range.end)?.constant_integer("a bound of a comprehension")?;
        let length = end.saturating_sub(start).saturating_add(range.inclusive.into());
        let length = Operand::constant(length, range.start.span.to(range.end.span))
            .count("an array's length", limits::ARRAY_ELEMENTS)?;
        Ok(Axis { range, start, length })
    }

    pub(super) fn bind_index(&mut self, range: &'a IndexRange, index: Operand) {
        self.bind(&range.index, Binding::Fixed(Term::Operand(index), Role::Index));
    }

    /// The table by way of an image, if it is long and its items can be computed side by side. Whatever is wrong with
    /// it is reported when it is written out.
    pub(super) fn long_table(&mut self, items: Items<'a, '_>, span: Span) -> Option<Operand> {
        if self.step_size.is_some() {
            return None;
        }
        let axes = &items.axes;
        let count = axes.iter().try_fold(1_usize, |count, axis| count.checked_mul(axis.length))?;
        let sample = (SHORT < count && count <= limits::ARRAY_ELEMENTS).then(|| self.sample(&items))??;
        let is_long = match sample.item.atom {
            _ if items.filled.is_some() => count * (sample.operations + 2) > MOST_WRITTEN_OUT,
            Atom::Constant(_) => count * sample.steps > MOST_STEPS,
            Atom::Value(value) => match self.sizes.dependences[value.index()] {
                // Written out, it is folded to a constant, and can give the size of an image.
                Dependence::Sizes(_) => count * sample.operations > limits::OPERATIONS / 4,
                Dependence::Run(_) => count * (sample.operations + 2) > MOST_WRITTEN_OUT,
            },
        };
        let ty = axes.iter().rfold(sample.item.ty.clone(), |item, axis| array_of(axis.length, &item));
        if !is_long || check_size(&ty, span).is_err() {
            return None;
        }
        let extent = [count.min(ROW), count.div_ceil(ROW)];
        let (block, image) = self.on_trial(|checker| checker.image_of_items(&items, extent, span));
        let image =
            image.ok().filter(|image| image.ty.kind == ty.kind && image.ty.shape == sample.item.ty.shape)?;
        let image = self.value_of(&image).ok()?;
        let Atom::Value(first) = sample.item.atom else {
            return self.evaluate_table(&block, image, ty, extent, span);
        };
        self.operations += operations(&block);
        self.block.extend(block);
        let cause = match self.sizes.dependences[first.index()] {
            Dependence::Run(cause) => cause,
            Dependence::Sizes(_) => "a long table",
        };
        let result = self.new_value(ty.clone(), None, Dependence::Run(cause));
        self.emit(StatementKind::Define { result, op: Op::Reshape(image) }, span).ok()?;
        Some(Operand { ty, atom: Atom::Value(result), span })
    }

    /// Runs `inner` in a scope of its own, and keeps its statements and names out of the program.
    pub(super) fn on_trial<T>(&mut self, inner: impl FnOnce(&mut Self) -> Checked<T>) -> (Block, Checked<T>) {
        let (outer, operations, names) =
            (std::mem::take(&mut self.block), self.operations, self.program.names.len());
        let result = self.scoped(inner);
        self.operations = operations;
        self.program.names.truncate(names);
        (std::mem::replace(&mut self.block, outer), result)
    }

    /// The first item, if it is small and involves no image.
    fn sample(&mut self, Items { axes, item, filled }: &Items<'a, '_>) -> Option<Sample> {
        let (steps, values) = (self.steps, self.program.values.len());
        let (block, item) = self.on_trial(|checker| {
            axes.iter().for_each(|it| {
                checker.bind_index(it.range, Operand::constant(it.start, it.range.index.span))
            });
            item(checker)
        });
        let (item, steps) = (item.ok()?, std::mem::replace(&mut self.steps, steps) - steps);
        let is_barred = |op: &Op| match *op {
            Op::Read(variable) => *filled == Some(variable),
            _ => op.operands().iter().any(|&value| self.program.value(value).ty.is_image()),
        };
        let is_scalar = !item.ty.is_image()
            && self.program.values[values..].iter().all(|value| !value.ty.is_image())
            && !any_op(&block, &is_barred);
        (is_scalar && item.ty.elements() <= SHORT).then(|| Sample {
            item,
            steps,
            operations: operations(&block),
        })
    }

    /// Checks the item once, with images for its indices. The pixels past the last item repeat it.
    fn image_of_items(
        &mut self,
        Items { axes, item, .. }: &Items<'a, '_>,
        extent: [usize; 2],
        span: Span,
    ) -> Checked<Operand> {
        let number = |number: usize| Operand::constant(number as i64, span);
        let (width, height) = (self.value_of(&number(extent[0]))?, self.value_of(&number(extent[1]))?);
        let size = Some(self.size_from(width, height, "table", span));
        let mut coordinate = |op| self.define_sized(op, Type::image(Kind::Int), size, span);
        let (x, y) = (coordinate(Op::X)?, coordinate(Op::Y)?);
        let mut stride: usize = axes.iter().map(|axis| axis.length).product();
        let row_start = self.binary(BinaryOp::Multiply, y, number(extent[0]), span)?;
        let place = self.binary(BinaryOp::Add, row_start, x, span)?;
        let place = self.binary(BinaryOp::Min, place, number(stride - 1), span)?;
        for axis in axes {
            // This fails if the bounds depend on an outer index.
            self.axis(axis.range)?;
            stride /= axis.length;
            let passed = self.binary(BinaryOp::Divide, place.clone(), number(stride), span)?;
            let offset = self.binary(BinaryOp::Remainder, passed, number(axis.length), span)?;
            let index = self.binary(BinaryOp::Add, offset, Operand::constant(axis.start, span), span)?;
            self.bind_index(axis.range, index);
        }
        self.step_size = size;
        let image = item(self).and_then(|item| self.spread_to_image(item));
        self.step_size = None;
        image
    }

    /// Runs the block that computes the `image` of a constant table.
    fn evaluate_table(
        &mut self,
        block: &Block,
        image: ValueId,
        ty: Type,
        extent: [usize; 2],
        span: Span,
    ) -> Option<Operand> {
        let pixels =
            self.evaluate_block(block, Grid { width: extent[0], height: extent[1], ..Grid::NONE }, image)?;
        let image = Tensor { data: &pixels, ty: &self.program.value(image).ty };
        let data = evaluate(&Op::Reshape(ValueId(0)), &ty, &|_| image, Grid::NONE).ok()?;
        Some(Operand { ty, atom: Atom::Constant(data), span })
    }

    /// Each result is dropped after its last use.
    fn evaluate_block(&mut self, block: &Block, grid: Grid, result: ValueId) -> Option<Data> {
        let mut steps = Vec::new();
        definitions(block, &mut steps)?;
        let uses = steps
            .iter()
            .enumerate()
            .flat_map(|(step, (_, op))| op.operands().into_iter().map(move |it| (it, step)));
        let (last_uses, mut known): (HashMap<_, _>, HashMap<ValueId, Data>) =
            (uses.collect(), HashMap::new());
        for (step, &(value, op)) in steps.iter().enumerate() {
            let ty = self.program.value(value).ty.clone();
            self.spend(grid.pixels(&ty) * ty.elements() / PIXELS_PER_STEP, Span::default()).ok()?;
            op.operands().iter().all(|operand| known.contains_key(operand)).then_some(())?;
            let operand = |value: ValueId| Tensor { data: &known[&value], ty: &self.program.value(value).ty };
            known.insert(value, evaluate(op, &ty, &operand, grid).ok()?);
            known
                .retain(|value, _| *value == result || last_uses.get(value).is_some_and(|&last| last > step));
        }
        known.remove(&result)
    }
}

/// Lists the operations of a block, unless it has a variable or needs a size.
fn definitions<'b>(block: &'b Block, steps: &mut Vec<(ValueId, &'b Op)>) -> Option<()> {
    block.iter().try_for_each(|statement| match &statement.kind {
        StatementKind::Call { body, .. } => definitions(body, steps),
        StatementKind::Define { op: Op::Read(_) | Op::Side(..), .. } => None,
        StatementKind::Define { result, op } => {
            steps.push((*result, op));
            Some(())
        }
        _ => None,
    })
}

fn operations(block: &Block) -> usize {
    let own = |kind: &StatementKind| match kind {
        StatementKind::Define { op: Op::Constant(_), .. } => 0,
        other => 1 + other.blocks().into_iter().map(operations).sum::<usize>(),
    };
    block.iter().map(|statement| own(&statement.kind)).sum()
}

fn any_op(block: &Block, test: &dyn Fn(&Op) -> bool) -> bool {
    block.iter().any(|statement| match &statement.kind {
        StatementKind::Define { op, .. } => test(op),
        other => other.blocks().into_iter().any(|inner| any_op(inner, test)),
    })
}
