//! Images and tables that change from one iteration of a program's loop to the next.

use ir::{Kind, Range};

use super::{Expr, Grid, Nests, Node, Plane, Sink, storage_for};
use crate::lir::Var;

#[derive(Clone, Debug)]
pub struct Variable {
    pub grid: Grid,
    range: Range,
    home: VariableHome,
}

#[derive(Clone, Debug)]
enum VariableHome {
    Plane(Plane),
    /// One for each cell.
    Registers(Kind, Vec<Var>),
}

impl Variable {
    pub fn in_plane(grid: Grid, plane: Plane, range: Range) -> Self {
        Self { grid, range, home: VariableHome::Plane(plane) }
    }

    pub fn plane(&self) -> Option<Plane> {
        match self.home {
            VariableHome::Plane(plane) => Some(plane),
            VariableHome::Registers(..) => None,
        }
    }
}

impl Nests<'_> {
    pub fn variable(&mut self, grid: Grid, kind: Kind, range: Range) -> Variable {
        if !grid.fits_registers() {
            return Variable::in_plane(grid, self.plane(grid, storage_for(kind, range)), range);
        }
        let cells = grid.extent.points().map(|_| self.lir.variable(kind, grid.unit, range)).collect();
        Variable { grid, range, home: VariableHome::Registers(kind, cells) }
    }

    /// The variable's cells. Nodes made from them must not be read after the next `set`.
    pub fn get(&mut self, variable: &Variable) -> Node {
        let plane = match &variable.home {
            VariableHome::Plane(plane) => *plane,
            VariableHome::Registers(kind, cells) => {
                let cells = cells.iter().map(|&cell| Some(self.lir.get(cell))).collect();
                self.plane_of_values(variable.grid, storage_for(*kind, variable.range), cells)
            }
        };
        self.load(variable.grid, plane, variable.range)
    }

    /// Sets several variables at once: each node is computed from the old values.
    pub fn set(&mut self, assignments: &[(&Variable, Node)]) {
        let mut assignments = assignments.to_vec();
        assignments
            .retain(|&(variable, node)| variable.plane().is_none_or(|plane| !self.is_load_of(node, plane)));
        // Bit planes go first, because packing reads pixel planes and unpacking has run already.
        assignments.sort_by_key(|(variable, _)| {
            (!variable.grid.is_packed(), variable.grid.unit, variable.grid.extent)
        });
        for group in assignments.chunk_by(|a, b| a.0.grid == b.0.grid) {
            let grid = group[0].0.grid;
            let mut target = |variable: &Variable| match &variable.home {
                VariableHome::Plane(plane) => *plane,
                VariableHome::Registers(kind, _) => self.plane(grid, storage_for(*kind, variable.range)),
            };
            let planes: Vec<Plane> = group.iter().map(|(variable, _)| target(variable)).collect();
            let sinks: Vec<Sink> =
                planes.iter().zip(group).map(|(&plane, &(_, node))| Sink::store(plane, node)).collect();
            self.overwrite(grid, &sinks);
            for (&plane, (variable, _)) in planes.iter().zip(group) {
                let VariableHome::Registers(_, cells) = &variable.home else { continue };
                for (cell, &register) in grid.extent.points().zip(cells) {
                    let value = self.read_cell(plane, cell, None);
                    self.lir.set(register, value);
                }
            }
        }
        self.flush();
    }

    /// Whether `node` is what `plane` holds, with at most a narrower range.
    pub fn is_load_of(&self, node: Node, plane: Plane) -> bool {
        match self.graph[node].expr {
            Expr::Crop(source, _) if source == source.node.into() => self.is_load_of(source.node, plane),
            ref expr => *expr == Expr::Load(plane),
        }
    }
}
