//! Scalars and tables. They are few beside the pixels, so the optimiser's arithmetic on constants serves.

use std::rc::Rc;

use ir::{Combine, Literal, Op, Value};

use super::Run;

#[derive(Clone)]
pub enum Cells {
    One(Literal),
    Many(Rc<[Literal]>),
}

impl From<Literal> for Cells {
    fn from(literal: Literal) -> Self {
        Self::One(literal)
    }
}

impl FromIterator<Literal> for Cells {
    fn from_iter<I: IntoIterator<Item = Literal>>(literals: I) -> Self {
        Self::Many(literals.into_iter().collect())
    }
}

impl Run<'_> {
    pub(super) fn cells(&self, value: Value) -> &[Literal] {
        match self.scalars[value].as_ref().expect("a scalar is computed before it is read") {
            Cells::One(literal) => std::slice::from_ref(literal),
            Cells::Many(literals) => literals,
        }
    }

    pub(super) fn integer(&self, value: Value) -> i64 {
        self.cells(value)[0].integer().expect("the value is no f32")
    }

    /// A single element stands for every cell.
    fn cell(&self, value: Value, position: usize) -> Literal {
        let cells = self.cells(value);
        cells[position.min(cells.len() - 1)]
    }

    pub(super) fn reduce_counted(&self, dest: Value, combine: Combine, counts: Value) -> Literal {
        let bins = (0..).zip(self.cells(counts)).filter_map(|(bin, count)| Some((bin, count.integer()?)));
        let terms = bins.filter(|&(_, count)| count > 0);
        let result = match combine {
            Combine::Sum => Some(terms.map(|(bin, count)| bin * count).sum()),
            Combine::Min => terms.map(|(bin, _)| bin).min(),
            Combine::Max => terms.map(|(bin, _)| bin).max(),
        };
        Literal::of_kind(self.program.module.values[dest].ty.kind, result.expect("an image has a pixel"))
    }

    pub(super) fn scalar(&mut self, dest: Value, op: &Op, consumes: bool) -> Cells {
        let module = &self.program.module;
        let length = module.values[dest].ty.elements();
        let combined = |combine: Combine, a: Literal, b: Literal| combine.elem(a.kind()).fold(&[a, b]);
        let each = |cell: &dyn Fn(usize) -> Literal| {
            if length == 1 { cell(0).into() } else { (0..length).map(cell).collect() }
        };
        match *op {
            Op::Const(ref literals) => each(&|position| literals[position]),
            Op::Input { index, .. } => self.inputs[index].literals().collect(),
            Op::Param { index } => match &self.params[index] {
                Some(given) => given.literals().collect(),
                None => each(&|position| module.params[index].default[position]),
            },
            Op::Elem(elem, ref operands) => each(&|position| {
                let cells: [Literal; 3] =
                    std::array::from_fn(|at| self.cell(operands[at.min(operands.len() - 1)], position));
                elem.fold(&cells[..operands.len()])
            }),
            Op::Splat(source) => each(&|position| self.cell(source, position)),
            Op::Array(ref items) => each(&|position| self.cell(items[position], 0)),
            Op::Index { array, index } => each(&|position| {
                self.cell(
                    array,
                    self.cell(index, position)
                        .integer()
                        .map_or(0, |index| index.clamp(0, i32::MAX.into()) as usize),
                )
            }),
            Op::Slice { table, start } => {
                each(&|position| self.cell(table, self.integer(start) as usize + position))
            }
            Op::Insert { array, index, item } => {
                let (index, item) = (usize::try_from(self.integer(index)), self.cell(item, 0));
                let mut table =
                    if consumes { self.scalars[array].take() } else { self.scalars[array].clone() }
                        .expect("it is live");
                let cells = match &mut table {
                    Cells::One(literal) => std::slice::from_mut(literal),
                    Cells::Many(literals) => Rc::make_mut(literals),
                };
                index.ok().and_then(|index| cells.get_mut(index)).into_iter().for_each(|cell| *cell = item);
                table
            }
            Op::Reduce { combine, source } => self
                .cells(source)
                .iter()
                .copied()
                .reduce(|a, b| combined(combine, a, b))
                .expect("a table has a cell")
                .into(),
            Op::Scan { combine, source, backward, .. } => {
                let mut cells = self.cells(source).to_vec();
                for step in 1..length {
                    let (before, at) =
                        if backward { (length - step, length - step - 1) } else { (step - 1, step) };
                    cells[at] = combined(combine, cells[before], cells[at]);
                }
                cells.into_iter().collect()
            }
            _ => unreachable!("`{op}` gives no scalar"),
        }
    }
}
