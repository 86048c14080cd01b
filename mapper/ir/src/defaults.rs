//! What the scalars of a program are if its parameters have their defaults.

use cranelift_entity::SecondaryMap;

use crate::{Literal, Module, Op, Value};

/// Known for each single scalar that follows from constants and parameters alone.
pub type Defaults = SecondaryMap<Value, Option<Literal>>;

impl Module {
    pub fn defaults(&self) -> Defaults {
        let (mut defaults, mut tables) = (Defaults::new(), SecondaryMap::<Value, &[Literal]>::new());
        self.body.walk_ops(|dest, op| {
            let value = match *op {
                Op::Const(ref literals) => {
                    tables[dest] = literals;
                    literals.first().copied()
                }
                Op::Param { index } => {
                    tables[dest] = &self.params[index].default;
                    tables[dest].first().copied()
                }
                Op::Index { array, index } => defaults[index].and_then(Literal::integer).and_then(|index| {
                    let last = tables[array].len().checked_sub(1)?;
                    Some(tables[array][index.clamp(0, last as i64) as usize])
                }),
                Op::Elem(elem, ref operands) => {
                    let operands = operands.iter().map(|&operand| defaults[operand]);
                    operands.collect::<Option<smallvec::SmallVec<[_; 3]>>>().map(|known| elem.fold(&known))
                }
                _ => None,
            };
            let ty = &self.values[dest].ty;
            defaults[dest] = value.filter(|_| !ty.is_image() && ty.shape.is_empty());
        });
        defaults
    }
}
