//! Recurrences, as a systolic pipeline. A PE takes a line's state from the PE before it, runs the line across its
//! block, hands the state on and starts its next line.
//!
//! ```text
//! stage:  0  1  2  3  4
//! PE 0:   a  b  c              Three lines cross three PEs in five stages, and not nine.
//! PE 1:      a  b  c
//! PE 2:         a  b  c
//! ```

use ir::{Axis, Carried, Literal, Range, Storage};
use kernel::graph::{KernelBuilder, Node, View, confine};
use kernel::loops::pointwise::{LoopEmitter, Vals, iteration_work};
use kernel::lower::Recurrence;
use lir::{Builder, Unit, Val, Var};
use plan::{Direction, PerAxis, Point};

use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// A step waits for the one before, so lines run side by side until they have about this many operations.
const OPERATIONS_TO_OVERLAP: i32 = 16;
/// A stage is charged this many times its operations, since pipelining copies it.
const GROWTH: i32 = 4;

/// Where the step finds one of its inputs.
#[derive(Clone, Copy)]
enum Input {
    Uniform(Val),
    Cells(View, Range),
}

/// A recurrence whose inputs and results are in memory.
struct Pipeline<'r> {
    mesh: &'r Geometry,
    recurrence: &'r Recurrence<'r>,
    inputs: Vec<Input>,
    results: Vec<View>,
    /// Whether this PE has the first pixels, and after how many of its cells they come.
    is_first: Val,
    skipped: i32,
}

impl Geometry {
    pub fn recur(&self, builder: &mut KernelBuilder, recurrence: &Recurrence) -> Vec<Node> {
        let Recurrence { grid, direction: Direction { axis, backward }, step, .. } = *recurrence;
        for &input in recurrence.inputs {
            if builder.as_uniform(input).is_none() {
                builder.store(grid, input);
            }
        }
        let input = |&node: &Node| match builder.as_uniform(node) {
            Some(value) => Input::Uniform(value),
            None => Input::Cells(builder.in_memory(grid, node), builder.graph[node].range),
        };
        let inputs: Vec<Input> = recurrence.inputs.iter().map(input).collect();
        let type_of = |place: usize| step.types[&step.body.carried[place].result];
        let result = |&(place, output): &(usize, Option<View>)| {
            let storage = Storage::holding(type_of(place).kind, type_of(place).range);
            output.unwrap_or_else(|| builder.allocate_in_memory(grid, storage, Default::default()))
        };
        let results: Vec<View> = recurrence.results.iter().map(result).collect();

        let (length, lines, used) = (self.block[axis], self.block[axis.other()], self.used(axis));
        let operations = iteration_work(builder, step, 0).operations() as i32 + 2 * results.len() as i32;
        // Each stage that fills the pipeline does idle work, so there must be enough groups.
        let abreast = if builder.style.compact { 1 } else { OPERATIONS_TO_OVERLAP / operations };
        let abreast = abreast.min(lines / used).max(1);
        let groups = (lines + abreast - 1) / abreast;
        builder.note(format!(
            "a recurrence is pipelined across {used} PEs, {abreast} of {lines} lines at a time"
        ));

        let lir = &mut builder.lir;
        let index = self.index(lir, axis);
        let position = if backward { lir.sub(i64::from(used - 1), index) } else { index };
        let skipped = if backward { used * length - self.size[axis] } else { 0 };
        let pipeline =
            Pipeline { mesh: self, recurrence, inputs, results, is_first: lir.eq(position, 0), skipped };
        let state = |carried: &Carried, lir: &mut Builder| {
            let ty = step.types[&carried.current];
            let (variable, any) =
                (lir.variable(ty.kind, Unit::Vector, ty.range), lir.constant(Literal::zero(ty.kind)));
            lir.set(variable, any);
            variable
        };
        let states: Vec<Vec<Var>> = (0..abreast)
            .map(|_| step.body.carried.iter().map(|carried| state(carried, lir)).collect())
            .collect();

        let cells = Repetition::new(length, GROWTH * abreast * operations);
        let stages = Repetition::new(groups + used - 1, length.saturating_mul(abreast * operations)).brief();
        // A PE that has no line yet, or none left, stores nothing.
        stages.each(builder, |builder, stage| {
            let lir = &mut builder.lir;
            let wanted = lir.sub(stage, position);
            let group = confine(lir, wanted, i64::from(groups) - 1);
            let (is_busy, first_line) = (lir.eq(group, wanted), lir.mul(group, i64::from(abreast)));
            // The last group may overlap the one before.
            let first_line = lir.min(first_line, i64::from(lines - abreast));
            for &variable in states.iter().flatten().filter(|_| used > 1) {
                let own = lir.get(variable);
                let arrived = lir.neighbour(own, axis, backward, None);
                lir.set(variable, arrived);
            }
            cells.each(builder, |builder, done| {
                for (state, further) in states.iter().zip(0..) {
                    let line = builder.lir.add(first_line, further);
                    pipeline.step(builder, state, line, done, is_busy);
                }
            });
        });
        let load =
            |(&view, &(place, _)): (&View, &(usize, _))| builder.load(grid, view, type_of(place).range);
        pipeline.results.iter().zip(recurrence.results).map(load).collect()
    }
}

impl Pipeline<'_> {
    /// Computes the cell of a line that comes after `done` others.
    fn step(&self, builder: &mut KernelBuilder, state: &[Var], line: Val, done: Val, is_busy: Val) {
        let Recurrence { direction: Direction { axis, backward }, step, results, .. } = *self.recurrence;
        let lir = &mut builder.lir;
        let cell = if backward { lir.sub(i64::from(self.mesh.block[axis] - 1), done) } else { done };
        let has_begun = lir.eq(done, i64::from(self.skipped));
        let (starts, cell) = (lir.and(self.is_first, has_begun), PerAxis::oriented(axis, cell, line));
        let index = |builder: &mut KernelBuilder, view: View| {
            let strides = builder.layout(view).strides;
            let [x, y] = Axis::BOTH.map(|axis| builder.lir.mul(cell[axis], i64::from(strides[axis])));
            Some(builder.lir.add(x, y))
        };
        let input = |&input: &Input| match input {
            Input::Uniform(value) => value,
            Input::Cells(view, range) => {
                let index = index(builder, view);
                let value = builder.read_cell(view, Point::ZERO, index);
                builder.lir.assume(value, range)
            }
        };
        let inputs: Vec<Val> = self.inputs.iter().map(input).collect();

        // A loop in the step must not wait for a PE whose values are undefined.
        let occupied = step.has_masks().then(|| {
            let lir = &mut builder.lir;
            let goes_on = lir.not(starts);
            Axis::BOTH.into_iter().fold(lir.and(is_busy, goes_on), |occupied, axis| {
                let own = self.mesh.index(lir, axis);
                let corner = lir.mul(own, i64::from(self.mesh.block[axis]));
                let coordinate = lir.add(corner, cell[axis]);
                let is_inside = lir.lt(coordinate, i64::from(self.mesh.size[axis]));
                lir.and(occupied, is_inside)
            })
        });
        let before: Vec<Val> = state.iter().map(|&variable| builder.lir.get(variable)).collect();
        let inputs = inputs.into_iter().map(|input| Vals::from_elem(input, 1)).collect();
        let mut emitter = LoopEmitter::new(builder, step, 1, inputs, occupied);
        let firsts: Vec<Val> =
            step.body.carried.iter().map(|carried| emitter.value(carried.init, 0)).collect();
        let nexts = emitter.iteration(&before);
        let after: Vec<Val> = firsts
            .into_iter()
            .zip(nexts)
            .map(|(first, next)| builder.lir.select(starts, first, next))
            .collect();
        state.iter().zip(&after).for_each(|(&variable, &value)| builder.lir.set(variable, value));
        for (&view, &(place, _)) in self.results.iter().zip(results) {
            let index = index(builder, view);
            builder.write_cell(view, Point::ZERO, index, after[place], Some(is_busy));
        }
    }
}
