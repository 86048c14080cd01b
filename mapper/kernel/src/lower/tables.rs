//! Tables: arrays in the scalar unit's memory. Element-wise work on them fuses like that on images.

use ir::{Combine, Definitions, Literal, Op, Range, Value};
use rustc_hash::FxHashSet;

use super::control::Slot;
use super::uses::Definition;
use super::{Lowering, Scan};
use crate::lir::Val;
use crate::lir::{Role, Unit};
use crate::nest::{Derived, Expr, Grid, Layout, Node, Plane, Point, Sweep, confine, storage_for};

/// What it takes to change a table in place.
#[derive(Default)]
pub(super) struct Tables {
    /// The tables that may still be used.
    live: Vec<Value>,
    /// The planes that belong to one table at a time.
    overwritable: FxHashSet<Plane>,
}

impl Tables {
    pub fn defined(&mut self, table: Value) {
        self.live.push(table);
    }

    pub fn allow_overwriting(&mut self, plane: Plane) {
        self.overwritable.insert(plane);
    }
}

/// The bytes of some elements as they lie in memory.
pub fn bytes_of(elements: &[Literal], storage: ir::Storage) -> Vec<u8> {
    let mut bytes = vec![0; elements.len() * storage.bytes() as usize];
    storage.encode(elements, &mut bytes);
    bytes
}

impl Lowering<'_, '_> {
    pub(super) fn constant(&mut self, dest: Value, elements: &[Literal]) -> Node {
        if elements.iter().all(|&element| element == elements[0]) {
            return self.nests.constant(elements[0]);
        }
        let range = elements.iter().map(|&element| Range::of_literal(element)).reduce(Range::union);
        let range = range.expect("a table has elements");
        let storage = storage_for(self.kind(dest), range);
        let bytes = bytes_of(elements, storage);
        let object = self.nests.lir.object(Unit::Scalar, bytes.len() as u64, Role::Data(bytes));
        if self.nests.costs.streaming.is_some() {
            let data = self.nests.lir.move_to_external_memory(object);
            self.nests.copy_objects([[data, object]]);
        }
        let plane =
            self.nests.view(Layout::dense(object, elements.len() as i32, storage.bytes() as i32), storage);
        self.nests.load(self.grid(dest), plane, range)
    }

    pub(super) fn table_of(&mut self, dest: Value, items: &[Value]) -> Node {
        let plane = self.home(dest, self.range(dest));
        for (&item, place) in items.iter().zip(0..) {
            let item = self.scalar(item);
            self.nests.write_cell(plane, Point::new(place, 0), None, item, None);
        }
        self.nests.load(self.grid(dest), plane, self.range(dest))
    }

    pub(super) fn index(&mut self, dest: Value, array: Value, index: Value) -> Node {
        let (grid, table) = (self.grid(array), self.node(array));
        if self.nests.as_uniform(table).is_some() {
            return table;
        }
        let last = i64::from(grid.extent.x) - 1;
        let position = self.node(index);
        let position = self.nests.clamp(position, Range::new(0, last));
        let Some(scalar) = self.as_scalar(position) else {
            let plane = self.broadcast(array);
            let position = self.nests.confine(position, last);
            let bytes = self.nests.mul(position, i64::from(self.nests.planes[plane].storage.bytes()));
            return self.nests.lookup(self.grid(dest), plane, bytes, self.range(array));
        };
        let plane = self.nests.in_memory(grid, table);
        // The range of a computed index may hold only under a mask.
        let scalar =
            if self.uses.op(index).is_some() { confine(&mut self.nests.lir, scalar, last) } else { scalar };
        let bytes = self.bytes_into(plane, scalar);
        let element = self.nests.read_cell(plane, Point::ZERO, Some(bytes));
        self.nests.uniform(element)
    }

    pub(super) fn insert(&mut self, dest: Value, array: Value, index: Value, item: Value) -> Node {
        let (grid, kind, range) = (self.grid(dest), self.kind(dest), self.range(dest));
        self.nests.flush();
        let reusable = self
            .overwritable(array, self.now, &[])
            .filter(|&plane| self.nests.planes[plane].holds(kind, range));
        let plane = reusable.unwrap_or_else(|| {
            let (plane, old) = (self.home(dest, range), self.node(array));
            self.nests.copy(grid, old, plane);
            self.nests.flush();
            self.tables.allow_overwriting(plane);
            plane
        });
        let (index, item) = (self.scalar(index), self.scalar(item));
        let lir = &mut self.nests.lir;
        let (after_start, before_end) = (lir.le(0, index), lir.lt(index, i64::from(grid.extent.x)));
        let inside = lir.and(after_start, before_end);
        let bytes = self.bytes_into(plane, index);
        self.nests.write_cell(plane, Point::ZERO, Some(bytes), item, Some(inside));
        self.nests.load(grid, plane, range)
    }

    pub(super) fn slice(&mut self, dest: Value, table: Value, start: Value) -> Node {
        let (grid, source, start) = (self.grid(dest), self.node(table), self.scalar(start));
        let plane = self.nests.in_memory(self.grid(table), source);
        let last = i64::from(self.grid(table).extent.x - grid.extent.x);
        let start = confine(&mut self.nests.lir, start, last);
        let bytes = self.bytes_into(plane, start);
        if self.is_single(dest) {
            let element = self.nests.read_cell(plane, Point::ZERO, Some(bytes));
            return self.nests.uniform(element);
        }
        let bytes = self.nests.uniform(bytes);
        let elements = self.nests.lookup(grid, plane, bytes, self.range(table));
        // Stored now, since the table may be changed in place before the slice is read.
        let home = self.home(dest, self.range(dest));
        let stored = self.nests.copy(grid, elements, home);
        self.nests.flush();
        stored
    }

    pub(super) fn scan_table(
        &mut self,
        dest: Value,
        Scan { combine, axis, backward }: Scan,
        source: Node,
    ) -> Node {
        let grid = self.grid(dest);
        let range = if combine == Combine::Sum { self.range(dest) } else { self.nests.graph[source].range };
        let plane = self.home(dest, range);
        self.nests.sweep_into(
            Sweep { combine, axis, backward, gate: None, inflow: None },
            grid,
            source,
            range,
            plane,
        )
    }

    /// Before a loop that does not change `table`, puts it where `op` reads it.
    pub(super) fn prepare_table(&mut self, dest: Value, op: &Op, table: Value) {
        if matches!(op, Op::Index { .. }) && self.module.values[dest].ty.is_image() {
            self.broadcast(table);
        } else {
            let node = self.node(table);
            self.nests.store(self.grid(table), node);
        }
    }

    /// The plane of `table`, if nothing reads it after `point` and none of `taken` has it.
    pub(super) fn overwritable(&mut self, table: Value, point: u32, taken: &[Slot]) -> Option<Plane> {
        let node = self.nodes[table].filter(|_| self.is_table(table))?;
        let Expr::Load(plane) = self.nests.graph[node].expr else { return None };
        let is_taken =
            taken.iter().any(|slot| matches!(slot, Slot::Cells(variable) if variable.plane() == Some(plane)));
        if is_taken || !self.tables.overwritable.contains(&plane) {
            return None;
        }
        self.tables.live.retain(|&other| self.uses.last(other) >= self.now);
        let is_needed = |other: Value| {
            let mut later = self.uses.points(other).iter().rev().take_while(|&&used| used > point);
            later.any(|used| !self.skipped.iter().any(|branch| branch.contains(used)))
        };
        let still_read = |&other: &Value| {
            is_needed(other) && self.nodes[other].is_some_and(|node| self.nests.reads(node, plane))
        };
        (!self.tables.live.iter().any(still_read)).then_some(plane)
    }

    /// The same for the table, defined already, that `value` will be made from by changing elements.
    pub(super) fn overwritable_source(
        &mut self,
        mut value: Value,
        point: u32,
        taken: &[Slot],
    ) -> Option<Plane> {
        while self.is_table(value) && self.nodes[value].is_none() {
            value = match self.uses.definition(value) {
                Definition::Op(&Op::Insert { array, .. }) | Definition::Merge(array) => array,
                _ => return None,
            };
        }
        self.overwritable(value, point, taken)
    }

    /// A copy of a table for every lane, as a plane whose cells all lie at its start.
    pub(super) fn broadcast(&mut self, table: Value) -> Plane {
        let (grid, node) = (self.grid(table), self.node(table));
        let storage = storage_for(self.kind(table), self.range(table));
        let copy = self.nests.derive(node, Derived::Broadcast, |nests| {
            nests.note(format!("a table of {} elements is copied to the vector unit", grid.extent.x));
            if nests.costs.streaming.is_some() {
                return nests.send_to_vector_unit(grid, node);
            }
            let plane =
                nests.plane_in_memory(Grid { unit: Unit::Vector, ..grid }, storage, Default::default());
            let copy = nests.copy(grid, node, plane);
            nests.flush();
            copy
        });
        let plane = self.nests.graph[copy].expr.plane().expect("the copy is a load");
        let (layout, storage) = (self.nests.layout(plane), self.nests.planes[plane].storage);
        self.nests.view(Layout { strides: Point::ZERO, ..layout }, storage)
    }

    fn bytes_into(&mut self, plane: Plane, index: Val) -> Val {
        self.nests.lir.mul(index, i64::from(self.nests.planes[plane].storage.bytes()))
    }
}
