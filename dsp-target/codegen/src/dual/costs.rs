//! The one place where dual-mode scheduling asks what code costs. A rough count stands in for the cost model.

use backend::mir::{Node, Op, Operand};

use super::Planner;
use crate::isa::Isa;

#[derive(Clone, Copy)]
pub struct Cost {
    pub cycles: f64,
    pub transfers: f64,
}

pub fn evaluate(isa: &Isa, op: &Op, s: &[i32]) -> Option<i32> {
    Some(match isa.mnemonic(op) {
        "mov" => s[0],
        "add" => s[0].wrapping_add(s[1]),
        "sub" => s[0].wrapping_sub(s[1]),
        "mul" => s[0].wrapping_mul(s[1]),
        "mad" => s[0].wrapping_mul(s[1]).wrapping_add(s[2]),
        "shl" => s[0] << s[1],
        "and" => s[0] & s[1],
        "min" => s[0].min(s[1]),
        "max" => s[0].max(s[1]),
        _ => return None,
    })
}

impl Planner<'_> {
    pub(super) fn cost(&self, nodes: &[Node]) -> Cost {
        let c = |n: &[Node]| self.cost(n).cycles;
        let cycles = nodes
            .iter()
            .map(|node| match node {
                Node::Op(op) => {
                    if self.isa.mnemonic(op).starts_with(['v', 'a']) {
                        0.2
                    } else {
                        1.5
                    }
                }
                Node::Repeat(r) => c(&r.body) * if let Operand::Int(n) = r.count { n as f64 } else { 16.0 },
                Node::Loop { body, .. } => 16.0 * c(body),
                Node::Fork(f) => 20.0 + (c(&f.scalar) + f.waiting).max(c(&f.vector)),
                other => other.bodies().map(|b| c(b)).sum(),
            })
            .sum();
        Cost { cycles, transfers: 0.0 }
    }
}
