//! Emits a recipe for one line of every block.

use ir::{Axis, Combine, Elem, Kind, Range};
use kernel::graph::{BorderRule, Grid, Line, Padding};
use lir::{Builder, Val};
use rustc_hash::FxHashMap;

use super::lanes::{Bundle, Cells, Lanes};
use super::recipe::{Recipe, Step};
use crate::geometry::Geometry;
use crate::links::next_station;

/// A run along one axis, from one array of cells to another.
pub struct Sweep<'s> {
    pub geometry: &'s Geometry,
    pub grid: Grid,
    pub combine: Combine,
    pub elem: Elem,
    /// A constant is in every lane.
    pub padding: Padding,
    pub lanes: Lanes,
    pub from: Cells,
    pub to: Cells,
    /// Whether `from` has margins that hold the cells outside the block.
    pub has_margins: bool,
    /// Whether lanes change places by a load, where a shift would do.
    pub swaps_in_memory: bool,
    /// The ranges of a cell and of a run.
    pub ranges: [Range; 2],
}

struct LoadedLine<'l> {
    sweep: &'l Sweep<'l>,
    lir: &'l mut Builder,
    bundle: Bundle,
    own: FxHashMap<i32, Val>,
    continued: FxHashMap<i32, Val>,
}

impl Sweep<'_> {
    pub fn emit(&self, lir: &mut Builder, recipe: &Recipe, bundle: Bundle, makes_squares: bool) {
        let (own, continued) = Default::default();
        let mut line = LoadedLine { sweep: self, lir, bundle, own, continued };
        let (mut values, mut waiting) = (Vec::<Val>::new(), FxHashMap::default());
        for &step in &recipe.steps {
            let value = match step {
                Step::Cell(position) => line.continued(position),
                Step::Hop { step, higher, cells } => {
                    let edge = line.past_the_edge(higher, cells);
                    next_station(line.lir, self.grid, values[step], self.padding.axis, higher, edge)
                }
                Step::HopOr { step, higher, edge } => {
                    next_station(line.lir, self.grid, values[step], self.axis(), higher, Some(values[edge]))
                }
                Step::Join(a, b) => line.lir.elem(self.elem, &[values[a], values[b]]),
                Step::Subtract(a, b) => line.lir.sub(values[a], values[b]),
                Step::Finish(cell, step) => {
                    let run = self.typed(line.lir, values[step], self.ranges[1]);
                    values[step] = run;
                    if !makes_squares {
                        self.lanes.store(line.lir, self.to, bundle, cell, run);
                    } else if let Some(other) = waiting.insert(cell & !1, run) {
                        let words = if cell % 2 == 0 { [run, other] } else { [other, run] };
                        self.lanes.store_square(
                            line.lir,
                            self.to,
                            bundle,
                            cell & !1,
                            words,
                            self.swaps_in_memory,
                        );
                    }
                    run
                }
            };
            values.push(if self.lanes.count > 1 { line.lir.forget(value) } else { value });
        }
    }

    pub fn emit_doubled(&self, lir: &mut Builder, bundle: Bundle) {
        let (own, continued) = Default::default();
        let mut line = LoadedLine { sweep: self, lir, bundle, own, continued };
        let words = (0..self.grid.extent[self.axis()]).map(|position| line.continued(position)).collect();
        for (cell, run) in (0..).zip(self.geometry.doubled(lir, self.grid, self.combine, self.padding, words))
        {
            self.lanes.store(lir, self.to, bundle, cell, run);
        }
    }

    fn typed(&self, lir: &mut Builder, value: Val, range: Range) -> Val {
        if self.lanes.count > 1 { value } else { lir.assume(value, range) }
    }

    fn axis(&self) -> Axis {
        self.padding.axis
    }
}

impl LoadedLine<'_> {
    /// The result for so many cells that all lie beyond the array, unless the links wrap round.
    fn past_the_edge(&mut self, higher: bool, cells: i32) -> Option<Val> {
        let sweep = self.sweep;
        let cell = match sweep.padding.border {
            BorderRule::Constant(fill) => fill,
            BorderRule::Nearest => {
                self.continued(if higher { sweep.grid.extent[sweep.axis()] - 1 } else { 0 })
            }
            _ => return None,
        };
        let all = match (sweep.combine, self.lir.kind(cell)) {
            // A power of two scales exactly, and those are added from the least up.
            (Combine::Sum, Kind::Float) => {
                let powers = (0..=cells.ilog2()).map(|bit| 1 << bit).filter(|power| cells & power != 0);
                let parts = Vec::from_iter(
                    powers.map(|power| if power == 1 { cell } else { self.lir.mul(cell, i64::from(power)) }),
                );
                parts.into_iter().reduce(|rest, part| self.lir.add(part, rest)).expect("a stretch has a cell")
            }
            (Combine::Sum, _) => self.lir.mul(cell, i64::from(cells)),
            _ => cell,
        };
        Some(if sweep.lanes.count > 1 { self.lir.forget(all) } else { all })
    }
}

impl Line for LoadedLine<'_> {
    fn lir(&mut self) -> &mut Builder {
        self.lir
    }

    fn own(&mut self, position: i32) -> Val {
        let sweep = self.sweep;
        *self.own.entry(position).or_insert_with(|| {
            let cell = sweep.lanes.load(self.lir, sweep.from, self.bundle, position);
            sweep.typed(self.lir, cell, sweep.ranges[0])
        })
    }

    fn continued(&mut self, position: i32) -> Val {
        let sweep = self.sweep;
        if sweep.has_margins {
            return self.own(position);
        }
        if let Some(&cell) = self.continued.get(&position) {
            return cell;
        }
        let cell = sweep.geometry.continue_line(self, sweep.grid, sweep.padding, position);
        self.continued.insert(position, cell);
        cell
    }

    fn filled(&mut self, fill: Val) -> Val {
        fill
    }
}
