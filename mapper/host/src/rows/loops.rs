//! Runs a loop in which no pixel depends on another for one vector at a time, with its state in registers.
//!
//! Its scalars are vectors too, whose lanes are all alike, so that a kernel needs no scalar arithmetic.

use ir::{Axis, InstKind, Loop, Op, Value};
use kernel::lir::Unit;
use kernel::lir::{Type, Val};
use kernel::nest::{Point, PointwiseLoop, Sink, Table, storage_for};
use rustc_hash::FxHashMap;

use super::build::Builder;
use crate::plan::loop_inputs;

impl Builder<'_> {
    /// Gives each result of the loop a node. The kernel has one row.
    pub fn loop_on_registers(&mut self, looped: &Loop) {
        let inputs = loop_inputs(looped);
        let is_table = |value: &&Value| !self.module.values[**value].ty.shape.is_empty();
        let (tables, inputs): (Vec<Value>, Vec<Value>) = inputs.iter().partition(is_table);
        tables.into_iter().for_each(|table| _ = self.uniform(table));
        let mut nodes: Vec<_> = inputs.iter().map(|&input| self.node(input)).collect();
        // The lanes past the end of a row must not keep a loop going.
        let width = self.module.size[0];
        if !width.is_multiple_of(self.nests.lir.lanes()) {
            let column = self.coordinate(Axis::X, u16::MAX.into());
            nodes.push(self.nests.lt(column, i64::from(width)));
        }
        let in_registers = |&node: &_| {
            let info = &self.nests.graph[node];
            self.nests.plane_of_values(self.grid, storage_for(info.kind, info.range), vec![None])
        };
        let planes: Vec<_> = nodes.iter().map(in_registers).collect();
        self.nests.run_rows(
            self.grid,
            1,
            planes.iter().zip(nodes).map(|(&plane, node)| Sink::store(plane, node)).collect(),
        );
        let loaded: Vec<Val> =
            planes.into_iter().map(|plane| self.nests.read_cell(plane, Point::ZERO, None)).collect();
        let occupied = loaded.get(inputs.len()).copied();
        let looped = self.describe(looped, inputs);
        let results = self.nests.loop_on_vector(&looped, &loaded, occupied);
        for (carried, result) in looped.body.carried.iter().zip(results) {
            self.nodes.insert(carried.result, self.nests.uniform(result));
        }
    }

    fn describe(&mut self, looped: &Loop, inputs: Vec<Value>) -> PointwiseLoop {
        let (mut defined, mut tables) = (looped.defined(), FxHashMap::default());
        looped.body.walk(&mut |inst| match &inst.kind {
            InstKind::Eval { op, .. } if op.operands().is_empty() => {}
            other => defined.extend(other.defined()),
        });
        looped.body.walk_ops(|dest, op| {
            if let Op::Index { array, .. } = *op {
                tables.insert(dest, Table { plane: self.uniform(array), last: self.length(array) - 1 });
            }
        });
        let in_lanes = |value: Value| {
            (
                value,
                Type {
                    kind: self.module.values[value].ty.kind,
                    unit: Unit::Vector,
                    range: self.ranges[value],
                },
            )
        };
        let types = defined.into_iter().map(in_lanes).collect();
        PointwiseLoop { body: looped.clone(), inputs, gate: None, types, tables }
    }
}
