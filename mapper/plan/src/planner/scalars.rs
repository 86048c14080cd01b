//! Plans scalars, and the operations on tables that are no stages. A table is changed in place wherever nothing needs
//! its old contents, so that filling one in a loop takes linear time.

use cranelift_entity::SecondaryMap;
use ir::{Definitions, Elem, Op, Range, Value};
use smallvec::{SmallVec, smallvec};

use super::Planner;
use crate::nest::{Buffer, Direction, Expr, Routine};
use crate::program::{Layout, ScalarStep, Step};

/// What it takes to change a table in place.
#[derive(Default)]
pub(super) struct Tables {
    /// The tables that may still be used.
    live: Vec<Value>,
    /// The variable buffers that each table lies in, or may be computed from.
    sources: SecondaryMap<Value, SmallVec<[Buffer; 2]>>,
    /// The points of the branches that cannot follow the current one.
    pub skipped: Vec<std::ops::Range<u32>>,
}

impl Planner<'_> {
    pub(super) fn push_scalar(&mut self, step: ScalarStep) {
        self.steps.push(Step::Scalar(step, self.at.origin));
    }

    fn copy_scalar(&mut self, dest: Value, source: Value) {
        let always = self.program.add_constant(ir::Literal::Bool(true));
        self.push_scalar(ScalarStep::Elem {
            dest,
            elem: Elem::Select,
            operands: smallvec![always, source, source],
        });
    }

    pub(super) fn scalar_or_table(&mut self, dest: Value, op: &Op) {
        let is_scalar = self.program.is_scalar(dest);
        match *op {
            Op::Const(ref elements) if is_scalar => self.program.constants[dest] = Some(elements[0]),
            Op::Const(ref elements) if elements.iter().all(|&element| element == elements[0]) => {
                let element = self.program.add_constant(elements[0]);
                self.add_stage(dest, Expr::Splat(element));
            }
            Op::Const(ref elements) => {
                let buffer = self.temporary(dest, self.program.ranges[dest], Layout::Planar);
                self.push_scalar(ScalarStep::Data { buffer, elements: elements.clone() });
                self.stored.insert(dest, buffer);
            }
            Op::Elem(elem, ref operands) => {
                self.push_scalar(ScalarStep::Elem { dest, elem, operands: operands.clone() })
            }
            Op::Splat(source) => self.copy_scalar(dest, source),
            Op::Side(side) => self.push_scalar(ScalarStep::Side { dest, side }),
            Op::Array(ref items) => {
                let buffer = self.table_for(dest, self.program.ranges[dest]);
                self.push_scalar(ScalarStep::List { buffer, items: items.clone() });
                self.stored.insert(dest, buffer);
            }
            Op::Index { array, index } | Op::Slice { table: array, start: index } if is_scalar => {
                let buffer = self.in_memory(array);
                self.push_scalar(ScalarStep::Extract { dest, buffer, index });
            }
            Op::Slice { table, start } => {
                self.add_stage(dest, Expr::Slice { table, start });
                // It is stored now, so that its table need not stay as it is.
                self.in_memory(dest);
                self.pending[dest] = None;
            }
            Op::Insert { array, index, item } => self.insert(dest, array, index, item),
            Op::Scan { combine, axis, backward, .. } => {
                self.call(dest, op, Routine::Scan(combine, Direction { axis, backward }, None))
            }
            _ => unreachable!("legalisation splits `{op}`"),
        }
    }

    fn table_for(&mut self, table: Value, range: Range) -> Buffer {
        self.output_for(table, range).unwrap_or_else(|| self.temporary(table, range, Layout::Planar))
    }

    fn insert(&mut self, dest: Value, array: Value, index: Value, item: Value) {
        let range = self.program.ranges[dest];
        let buffer = self.reuse(array, self.at.now, range, &[]).unwrap_or_else(|| {
            let buffer = self.table_for(dest, range);
            self.program.buffers[buffer].is_variable = true;
            self.overwrite(&[(array, buffer)]);
            buffer
        });
        self.flush_for(array);
        self.push_scalar(ScalarStep::Insert { buffer, index, item });
        self.stored.insert(dest, buffer);
    }

    pub(super) fn track_table(&mut self, value: Value) {
        if !self.facts.is_table(value) {
            return;
        }
        let mut sources: SmallVec<[Buffer; 2]> = match &self.pending[value] {
            Some(pending) => {
                pending.expr.operands().iter().flat_map(|&it| &self.tables.sources[it]).copied().collect()
            }
            None => self.stored.get(&value).copied().into_iter().collect(),
        };
        sources.retain(|buffer| self.program.buffers[*buffer].is_variable);
        sources.sort_unstable();
        sources.dedup();
        self.tables.live.extend((!sources.is_empty()).then_some(value));
        self.tables.sources[value] = sources;
    }

    /// The variable buffer of `table`, if it can hold `range`, nothing reads it after `point` and it is not `taken`.
    pub(super) fn reuse(
        &mut self,
        table: Value,
        point: u32,
        range: Range,
        taken: &[Buffer],
    ) -> Option<Buffer> {
        let buffer = self.stored.get(&table).copied().filter(|_| self.facts.is_table(table))?;
        let (info, facts, now) = (&mut self.program.buffers[buffer], self.facts, self.at.now);
        if !info.is_variable || !info.storage.holds(range) || taken.contains(&buffer) {
            return None;
        }
        let Tables { live, sources, skipped } = &mut self.tables;
        live.retain(|&other| facts.uses(other).last().is_some_and(|&last| last >= now));
        let is_needed = |other: Value| {
            let mut later = facts.uses(other).iter().rev().take_while(|&&used| used > point);
            later.any(|used| !skipped.iter().any(|branch| branch.contains(used)))
        };
        if live.iter().any(|&other| sources[other].contains(&buffer) && is_needed(other)) {
            return None;
        }
        info.range = info.range.union(range);
        Some(buffer)
    }

    /// The table, defined already, that `value` will be made from by changing elements.
    pub(super) fn changed_table(&self, mut value: Value) -> Option<Value> {
        while self.facts.is_table(value) && !self.defined.contains(value) {
            value = match self.facts.op(value) {
                Some(&Op::Insert { array, .. }) => array,
                _ => self.facts.merges(value)?,
            };
        }
        Some(value)
    }
}
