//! Identities of real numbers that save instructions. They change last bits, so only an approximate program gets them.
//!
//! ```text
//! a * t + b * (1 - t)    =>    b + (a - b) * t, which is one `fmix`
//! a - (a - b)            =>    b
//! ```

use ir::{Elem, Kind, Literal};
use lir::{Function, Op, Val};

use super::Fragment;
use crate::shader::Intrinsic;

impl Fragment<'_> {
    pub(super) fn reassociated(&mut self, elem: Elem, operands: &[Val]) -> Option<Val> {
        let (&[a, b], Kind::Float) = (operands, self.lir.kind(operands[0])) else { return None };
        let function = self.lir.function();
        match elem {
            Elem::Sub => {
                function.operands_of(Elem::Sub, b).filter(|&(first, _)| first == a).map(|(_, rest)| rest)
            }
            Elem::Add => {
                let orders = |product| {
                    function.operands_of(Elem::Mul, product).into_iter().flat_map(|(x, y)| [(x, y), (y, x)])
                };
                let mut pairs = [(a, b), (b, a)]
                    .into_iter()
                    .flat_map(|(a, b)| orders(a).flat_map(move |a| orders(b).map(move |b| (a, b))));
                let ((to, share), (from, _)) =
                    pairs.find(|&((_, share), (_, rest))| self.is_rest_of(rest, share))?;
                let distance = self.lir.sub(to, from);
                let part = self.lir.mul(distance, share);
                Some(self.lir.add(from, part))
            }
            _ => None,
        }
    }

    /// Whether `rest` is `1 - share`, here or in the controller.
    fn is_rest_of(&self, rest: Val, share: Val) -> bool {
        let is_in = |function: &Function, rest, share| {
            function
                .operands_of(Elem::Sub, rest)
                .is_some_and(|(one, it)| it == share && function.literal(one) == Some(Literal::float(1.0)))
        };
        let in_controller = |value: Val| match self.lir.function().insts[value].op {
            Op::Intrinsic(number)
                if let Intrinsic::Uniform(uniform) = self.interface.intrinsics[number as usize] =>
            {
                Some(self.interface.uniforms[uniform as usize])
            }
            _ => None,
        };
        is_in(self.lir.function(), rest, share)
            || in_controller(rest)
                .zip(in_controller(share))
                .is_some_and(|(rest, share)| is_in(self.controller.function(), rest, share))
    }
}
