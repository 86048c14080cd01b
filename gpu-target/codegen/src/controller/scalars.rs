//! Scalars, and single elements of tables and images, which the controller loads and stores itself.

use ir::{Axis, Value};
use kernel::graph::confine;
use lir::{Place, Role, Unit, Val};
use plan::{Buffer, PerAxis, ScalarStep};

use super::Lowering;
use crate::view::View;

impl Lowering<'_> {
    pub(super) fn scalar(&mut self, value: Value) -> Val {
        match self.program.constants[value] {
            Some(literal) => self.lir.constant(literal),
            None => self.scalars[value].expect("a scalar is defined before it is used"),
        }
    }

    pub(super) fn define(&mut self, value: Value, scalar: Val) {
        self.scalars[value] = Some(self.lir.assume(scalar, self.program.ranges[value]));
    }

    pub(super) fn view(&mut self, buffer: Buffer) -> View {
        self.buffers.view(buffer, &mut self.lir)
    }

    /// The element at a position that lies inside the view.
    pub(super) fn place(&mut self, view: View, at: PerAxis<Val>) -> Place {
        let start = view.base.unwrap_or_else(|| self.lir.int(0));
        let index = Axis::BOTH.into_iter().fold(start, |sum, axis| {
            let bytes = self.lir.mul(at[axis], i64::from(view.stride(axis)));
            self.lir.add(sum, bytes)
        });
        Place {
            object: view.object,
            index: Some(index),
            offset: (view.channel * view.storage.bytes()) as i32,
        }
    }

    pub(super) fn entry(&mut self, view: View, index: impl Into<lir::Arg>) -> Place {
        let at = PerAxis::new(self.lir.add(index, 0), self.lir.int(0));
        self.place(view, at)
    }

    /// A coordinate that is clamped into a line, even if its range holds only under a mask.
    pub(super) fn inside(&mut self, position: Value, length: i32) -> Val {
        let (position, last) = (self.scalar(position), i64::from(length) - 1);
        let raised = self.lir.max(position, 0);
        let clamped = self.lir.min(raised, last);
        confine(&mut self.lir, clamped, last)
    }

    pub(super) fn scalar_step(&mut self, step: &ScalarStep) {
        match *step {
            ScalarStep::Elem { dest, elem, ref operands } => {
                let operands = Vec::from_iter(operands.iter().map(|&operand| self.scalar(operand)));
                let result = self.lir.elem(elem, &operands);
                self.define(dest, result);
            }
            ScalarStep::Side { .. } => unreachable!("the sizes are known"),
            ScalarStep::Get { dest, buffer } => {
                let value = match self.buffers.variables.get(&buffer) {
                    Some(&variable) => self.lir.get(variable),
                    None => self.load(buffer, 0),
                };
                self.define(dest, value);
            }
            ScalarStep::Set { buffer, value } => {
                match (self.scalar(value), self.buffers.variables.get(&buffer)) {
                    (value, Some(&variable)) => self.lir.set(variable, value),
                    (value, None) => self.store(buffer, 0, value, None),
                }
            }
            ScalarStep::Extract { dest, buffer, index } => {
                let index = self.inside(index, self.length(buffer));
                let element = self.load(buffer, index);
                self.define(dest, element);
            }
            ScalarStep::Insert { buffer, index, item } => {
                let (index, item, length) = (self.scalar(index), self.scalar(item), self.length(buffer));
                let (after_start, before_end) =
                    (self.lir.le(0, index), self.lir.lt(index, i64::from(length)));
                let is_inside = self.lir.and(after_start, before_end);
                self.store(buffer, index, item, Some(is_inside));
            }
            ScalarStep::List { buffer, ref items } => {
                for (&item, index) in items.iter().zip(0..) {
                    let item = self.scalar(item);
                    self.store(buffer, index, item, None);
                }
            }
            ScalarStep::Data { buffer, ref elements } => {
                let view = self.view(buffer);
                let bytes = view.storage.encoded(elements);
                let object = self.lir.object(Unit::Scalar, bytes.len() as u64, Role::Data(bytes));
                self.buffers.alias(buffer, View { object, ..view });
            }
        }
    }

    fn length(&self, table: Buffer) -> i32 {
        self.program.extent(self.program.buffers[table].domain).x
    }

    fn load(&mut self, buffer: Buffer, index: impl Into<lir::Arg>) -> Val {
        let view = self.view(buffer);
        let place = self.entry(view, index);
        self.lir.load(place, view.storage)
    }

    fn store(&mut self, buffer: Buffer, index: impl Into<lir::Arg>, value: Val, guard: Option<Val>) {
        let view = self.view(buffer);
        let place = self.entry(view, index);
        self.lir.store(place, view.storage, value, guard);
    }
}
