//! Interprets scalars and tables. They are small beside the images, so the optimiser's constant folding is fast enough.

use std::rc::Rc;

use ir::{Combine, Elem, Literal, Value};
use plan::{Buffer, Expr, Nest, Routine, ScalarStep, Sink};
use rustc_hash::FxHashMap;

use super::Run;
use crate::Error;

impl Run<'_> {
    pub(super) fn scalar(&self, value: Value) -> Literal {
        self.scalars[value].expect("a scalar is computed before it is read")
    }

    pub(super) fn integer(&self, value: Value) -> i64 {
        self.scalar(value).integer().expect("the value is no f32")
    }

    pub(super) fn table(&self, buffer: Buffer) -> &Rc<[Literal]> {
        self.tables[buffer].as_ref().expect("a table is written before it is read")
    }

    pub(super) fn scalar_step(&mut self, step: &ScalarStep) {
        match *step {
            ScalarStep::Side { .. } => unreachable!("the sizes are known"),
            ScalarStep::Elem { dest, elem, ref operands } => {
                self.scalars[dest] = Some(apply(elem, operands, |operand| self.scalar(operand)))
            }
            ScalarStep::Get { dest, buffer } => self.scalars[dest] = Some(self.table(buffer)[0]),
            ScalarStep::Set { buffer, value } => match (self.scalar(value), &mut self.tables[buffer]) {
                (scalar, Some(cell)) => Rc::make_mut(cell)[0] = scalar,
                (scalar, unset) => *unset = Some(Rc::new([scalar])),
            },
            ScalarStep::Extract { dest, buffer, index } => {
                let table = self.table(buffer);
                self.scalars[dest] =
                    Some(table[self.integer(index).clamp(0, table.len() as i64 - 1) as usize]);
            }
            ScalarStep::Insert { buffer, index, item } => {
                let (index, item) = (usize::try_from(self.integer(index)).ok(), self.scalar(item));
                let table = Rc::make_mut(self.tables[buffer].as_mut().expect("it is live"));
                index.and_then(|index| table.get_mut(index)).into_iter().for_each(|cell| *cell = item);
            }
            ScalarStep::List { buffer, ref items } => {
                self.tables[buffer] = Some(items.iter().map(|&item| self.scalar(item)).collect())
            }
            ScalarStep::Data { buffer, ref elements } => self.tables[buffer] = Some(elements[..].into()),
        }
    }

    pub(super) fn table_nest(&mut self, nest: &Nest) -> Result<(), Error> {
        let length = self.program.plan.extent(nest.domain).x as usize;
        let mut tables = FxHashMap::<Value, Rc<[Literal]>>::default();
        for stage in &nest.stages {
            let cell = |value: Value, place: usize| {
                tables.get(&value).map_or_else(|| self.scalar(value), |it| it[place])
            };
            let table = match stage.expr {
                Expr::Load(buffer) => self.table(buffer).clone(),
                Expr::Splat(source) => (0..length).map(|place| cell(source, place)).collect(),
                Expr::Elem(elem, ref operands) => {
                    (0..length).map(|place| apply(elem, operands, |operand| cell(operand, place))).collect()
                }
                Expr::Slice { table, start } => {
                    tables[&table][self.integer(start) as usize..][..length].into()
                }
                _ => unreachable!("no other stage makes a table"),
            };
            tables.insert(stage.value, table);
        }
        let combined = |combine: Combine, a: Literal, b: Literal| combine.elem(a.kind()).fold(&[a, b]);
        for sink in &nest.sinks {
            let mut cells = tables[&sink.values()[0]].clone();
            match *sink {
                Sink::Store { .. } => {}
                Sink::Reduce { combine, result, .. } => {
                    self.scalars[result] = cells.iter().copied().reduce(|a, b| combined(combine, a, b));
                }
                Sink::Call { routine: Routine::Scan(combine, way, _), .. } => {
                    let cells = Rc::make_mut(&mut cells);
                    for step in 1..length {
                        let (before, at) =
                            if way.backward { (length - step, length - step - 1) } else { (step - 1, step) };
                        cells[at] = combined(combine, cells[before], cells[at]);
                    }
                }
                Sink::Call { routine: Routine::Reshape, buffer: Some(image), .. } => {
                    return self.fill_image(image, &cells);
                }
                Sink::Call { .. } => unreachable!("no other routine takes a table"),
            }
            sink.buffer().into_iter().for_each(|buffer| self.tables[buffer] = Some(cells.clone()));
        }
        Ok(())
    }
}

fn apply(elem: Elem, operands: &[Value], cell: impl Fn(Value) -> Literal) -> Literal {
    let cells: [Literal; 3] = std::array::from_fn(|at| cell(operands[at.min(operands.len() - 1)]));
    elem.fold(&cells[..operands.len()])
}
