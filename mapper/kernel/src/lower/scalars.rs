//! Scalars, and the elements of tables in the scalar unit's memory.

use ir::Value;
use lir::{Role, TransferInfo, TransferRows, Unit, Val};
use plan::{Buffer, Point, ScalarStep};

use super::ProgramLowering;
use super::buffers::Slot;
use crate::graph::{Addressing, Grid, KernelBuilder, View, confine, when};

/// A view and an offset at which the scalar unit can load `count` cells that start `bytes` into a table.
pub(super) fn within_reach(builder: &mut KernelBuilder, table: View, bytes: Val, count: i32) -> (View, Val) {
    if builder.lir.function().objects[builder.layout(table).object].unit != Unit::External {
        return (table, bytes);
    }
    let (copy, zero) =
        (builder.allocate(Grid::table(count as usize), builder.views[table].storage), builder.lir.int(0));
    transfer(builder, (table, bytes), (copy, zero), count);
    (copy, zero)
}

/// Copies cells between places in two memories, and waits for them.
fn transfer(builder: &mut KernelBuilder, source: (View, Val), target: (View, Val), count: i32) {
    let row_bytes = count * builder.views[source.0].storage.bytes() as i32;
    let [from, to] = [source.0, target.0].map(|view| builder.layout(view)).map(|it| TransferRows {
        object: it.object,
        offset: it.offset,
        pitch: 0,
    });
    let one = builder.lir.int(1);
    builder.lir.transfer(TransferInfo { from, to, row_bytes }, source.1, target.1, one);
    builder.lir.await_transfers(0);
    [from, to].iter().for_each(|rows| builder.lir.keep(rows.object));
}

impl ProgramLowering<'_> {
    pub(super) fn scalar(&mut self, value: Value) -> Val {
        match self.program.constants[value] {
            Some(literal) => self.builder.lir.constant(literal),
            None => self.scalars[value].expect("a scalar is defined before it is used"),
        }
    }

    pub(super) fn define(&mut self, value: Value, scalar: Val) {
        self.scalars[value] = Some(self.builder.lir.assume(scalar, self.program.ranges[value]));
    }

    pub(super) fn scalar_step(&mut self, step: &ScalarStep) {
        match *step {
            ScalarStep::Elem { dest, elem, ref operands } => {
                let operands: Vec<Val> = operands.iter().map(|&operand| self.scalar(operand)).collect();
                let result = self.builder.lir.elem(elem, &operands);
                self.define(dest, result);
            }
            ScalarStep::Side { .. } => unreachable!("the sizes are known"),
            ScalarStep::Get { dest, buffer } => {
                let scalar = match self.slots[buffer].port {
                    Some(port) => self.builder.read_cell(port, Point::ZERO, None),
                    None => {
                        let variable = self.scalar_variable(buffer);
                        self.in_range.insert(dest);
                        self.builder.lir.get(variable)
                    }
                };
                self.define(dest, scalar);
            }
            ScalarStep::Set { .. } if self.forwarded.as_ref().is_some_and(|forwarded| forwarded.is_trial) => {
            }
            ScalarStep::Set { buffer, value } => match (self.slots[buffer].port, self.scalar(value)) {
                (Some(port), scalar) => self.builder.write_cell(port, Point::ZERO, None, scalar, None),
                (None, scalar) => {
                    let variable = self.scalar_variable(buffer);
                    self.builder.lir.set(variable, scalar);
                }
            },
            ScalarStep::Extract { dest, buffer, index } => self.extract(dest, buffer, index),
            ScalarStep::Insert { buffer, index, item } => self.insert(buffer, index, item),
            ScalarStep::List { buffer, ref items } => {
                let (info, grid) = (self.program.buffers[buffer], self.grid(buffer));
                let view =
                    self.slots[buffer].port.unwrap_or_else(|| self.builder.allocate(grid, info.storage));
                for (&item, place) in items.iter().zip(0..) {
                    let item = self.scalar(item);
                    self.builder.write_cell(view, Point::new(place, 0), None, item, None);
                }
                self.slots[buffer].contents = Some(self.builder.load(grid, view, info.range));
            }
            ScalarStep::Data { buffer, ref elements } => {
                let (info, grid) = (self.program.buffers[buffer], self.grid(buffer));
                let bytes = info.storage.encoded(elements);
                let object = self.builder.lir.object(grid.unit, bytes.len() as u64, Role::Data(bytes));
                if grid.unit == Unit::Scalar {
                    self.mapping.fetch_scalars(&mut self.builder, vec![object]);
                }
                let addressing = Addressing::dense(object, grid.extent.x, info.storage.bytes() as i32);
                let view = self.builder.view_of(addressing, info.storage);
                self.slots[buffer].contents = Some(self.builder.load(grid, view, info.range));
            }
        }
    }

    fn extract(&mut self, dest: Value, buffer: Buffer, index: Value) {
        let (view, last) = (self.table(buffer), i64::from(self.grid(buffer).extent.x) - 1);
        let (position, lir) = (self.scalar(index), &mut self.builder.lir);
        let raised = lir.max(position, 0);
        let clamped = lir.min(raised, last);
        // The range of a computed index may hold only under a mask.
        let position = if self.in_range.contains(index) { clamped } else { confine(lir, clamped, last) };
        let bytes = self.builder.bytes_into(view, position);
        let (view, bytes) = within_reach(&mut self.builder, view, bytes, 1);
        let element = self.builder.read_cell(view, Point::ZERO, Some(bytes));
        self.define(dest, element);
    }

    fn insert(&mut self, buffer: Buffer, index: Value, item: Value) {
        let (view, length) = (self.table(buffer), i64::from(self.grid(buffer).extent.x));
        let (index, item, lir) = (self.scalar(index), self.scalar(item), &mut self.builder.lir);
        let (after_start, before_end) = (lir.le(0, index), lir.lt(index, length));
        let inside = lir.and(after_start, before_end);
        let bytes = self.builder.bytes_into(view, index);
        if self.grid(buffer).unit == Unit::Scalar {
            return self.builder.write_cell(view, Point::ZERO, Some(bytes), item, Some(inside));
        }
        when(&mut self.builder, inside, |builder| {
            let (cell, zero) =
                (builder.allocate(Grid::table(1), builder.views[view].storage), builder.lir.int(0));
            builder.write_cell(cell, Point::ZERO, None, item, None);
            transfer(builder, (cell, zero), (view, bytes), 1);
        });
    }

    /// Where a table lies.
    pub(super) fn table(&mut self, buffer: Buffer) -> View {
        match self.slots[buffer] {
            _ if self.program.buffers[buffer].is_variable => {
                self.variable(buffer).view().expect("a table is in memory")
            }
            Slot { contents: Some(contents), .. } => self.builder.in_memory(self.grid(buffer), contents),
            Slot { port, .. } => port.expect("only a port is read unwritten"),
        }
    }
}
