//! Images and tables that change from one iteration of a program's loop to the next.

use ir::{Kind, Range, Storage};
use lir::Var;

use super::{Action, Grid, KernelBuilder, Node, NodeExpr, View};

#[derive(Clone, Debug)]
pub struct Variable {
    pub grid: Grid,
    range: Range,
    home: VariableHome,
}

#[derive(Clone, Debug)]
enum VariableHome {
    View(View),
    /// One for each cell.
    Registers(Kind, Vec<Var>),
}

impl Variable {
    pub fn in_view(grid: Grid, view: View, range: Range) -> Self {
        Self { grid, range, home: VariableHome::View(view) }
    }

    pub fn view(&self) -> Option<View> {
        match self.home {
            VariableHome::View(view) => Some(view),
            VariableHome::Registers(..) => None,
        }
    }
}

impl KernelBuilder<'_> {
    pub fn variable(&mut self, grid: Grid, kind: Kind, range: Range) -> Variable {
        if !grid.fits_registers() {
            return Variable::in_view(grid, self.allocate(grid, Storage::holding(kind, range)), range);
        }
        let cells = grid.extent.points().map(|_| self.lir.variable(kind, grid.unit, range)).collect();
        Variable { grid, range, home: VariableHome::Registers(kind, cells) }
    }

    /// The variable's cells. Nodes made from them must not be read after the next `set`.
    pub fn get(&mut self, variable: &Variable) -> Node {
        self.get_within(variable, variable.range)
    }

    /// Like `get`, where the cells are known to lie in `range`.
    pub fn get_within(&mut self, variable: &Variable, range: Range) -> Node {
        let view = match &variable.home {
            VariableHome::View(view) => *view,
            VariableHome::Registers(kind, cells) => {
                let cells = cells.iter().map(|&cell| Some(self.lir.get(cell))).collect();
                self.view_of_values(variable.grid, Storage::holding(*kind, variable.range), cells)
            }
        };
        self.load(variable.grid, view, range)
    }

    /// Sets several variables of one grid at once: each node is computed from the old values.
    pub fn set(&mut self, assignments: &[(&Variable, Node)]) {
        let mut assignments = assignments.to_vec();
        assignments
            .retain(|&(variable, node)| variable.view().is_none_or(|view| !self.is_load_of(node, view)));
        if let Some((first, _)) = assignments.first() {
            let (grid, group) = (first.grid, &assignments[..]);
            let mut target = |variable: &Variable| match &variable.home {
                VariableHome::View(view) => *view,
                VariableHome::Registers(kind, _) => {
                    self.allocate(grid, Storage::holding(*kind, variable.range))
                }
            };
            let views: Vec<View> = group.iter().map(|(variable, _)| target(variable)).collect();
            let actions: Vec<Action> =
                views.iter().zip(group).map(|(&view, &(_, node))| Action::store(view, node)).collect();
            self.overwrite(grid, &actions);
            for (&view, (variable, _)) in views.iter().zip(group) {
                let VariableHome::Registers(_, cells) = &variable.home else { continue };
                for (cell, &register) in grid.extent.points().zip(cells) {
                    let value = self.read_cell(view, cell, None);
                    self.lir.set(register, value);
                }
            }
        }
        self.flush();
    }

    /// Whether `node` is what `view` holds, with at most a narrower range.
    pub fn is_load_of(&self, node: Node, view: View) -> bool {
        match self.graph[node].expr {
            NodeExpr::Crop(source, _) if source == source.node.into() => self.is_load_of(source.node, view),
            ref expr => *expr == NodeExpr::Load(view),
        }
    }
}
