//! The text form of the machine IR, for `--emit mir`.

use std::fmt;

use crate::mir::{Function, Guard, Node, Op, Operand, Reg, Role};
use crate::target::TargetIsa;

struct Text<'a> {
    function: &'a Function,
    target: &'a dyn TargetIsa,
}

impl Function {
    pub fn display<'a>(&'a self, target: &'a dyn TargetIsa) -> impl fmt::Display + 'a {
        Text { function: self, target }
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (object, info) in &self.function.objects {
            let role = match info.role {
                Role::Input => "input",
                Role::Data(_) => "data",
                Role::Output => "output",
                Role::State => "state",
                Role::Scratch => "scratch",
            };
            writeln!(
                f,
                "{role} {object}: {} bytes, {}",
                info.bytes,
                format!("{:?}", info.unit).to_lowercase()
            )?;
        }
        for group in &self.function.groups {
            writeln!(f, "group {}", group.iter().map(|&reg| self.reg(reg)).collect::<Vec<_>>().join(", "))?;
        }
        self.nodes(f, &self.function.body, 0)
    }
}

impl Text<'_> {
    fn nodes(&self, f: &mut fmt::Formatter, nodes: &[Node], indent: usize) -> fmt::Result {
        let nest = |f: &mut fmt::Formatter, head: &str, body| {
            writeln!(f, "{:indent$}{head}:", "")?;
            self.nodes(f, body, indent + 4)
        };
        nodes.iter().try_for_each(|node| match node {
            Node::Op(op) => writeln!(f, "{:indent$}{}{}", "", self.guard(op.guard), self.op(op)),
            Node::Break { condition, .. } => writeln!(f, "{:indent$}{}break", "", self.guard(*condition)),
            Node::Loop { body, .. } => nest(f, "loop", body),
            Node::If { condition, then, otherwise, .. } => {
                nest(f, format!("if {}", self.guard(Some(*condition))).trim_end(), then)?;
                if otherwise.is_empty() { Ok(()) } else { nest(f, "else", otherwise) }
            }
            Node::Fork(fork) => {
                nest(f, "scalar stream", &fork.scalar)?;
                nest(f, "vector stream", &fork.vector)
            }
            Node::Repeat(repeat) => {
                let steps: String = repeat
                    .steps
                    .iter()
                    .map(|&(reg, step)| format!(", {} += {step}", self.reg(reg)))
                    .collect();
                let independent = if repeat.independent { ", independent" } else { "" };
                nest(f, &format!("repeat {}{steps}{independent}", self.operand(repeat.count)), &repeat.body)
            }
        })
    }

    fn op(&self, op: &Op) -> String {
        let dests: Vec<String> = op.dests.iter().map(|&dest| self.reg(dest)).collect();
        let sources: Vec<String> = op.sources.iter().map(|&source| self.operand(source)).collect();
        let address = op.address.map(|address| {
            let base = address.base.map_or(String::new(), |base| format!("{} + ", self.reg(base)));
            format!("{}[{base}{}]", address.object, address.offset)
        });
        self.target.print(op, &dests, &sources, address.as_deref())
    }

    fn guard(&self, guard: Option<Guard>) -> String {
        guard.map_or(String::new(), |guard| guard.text(&self.reg(guard.reg)))
    }

    fn reg(&self, reg: Reg) -> String {
        format!("%{}{}", self.target.tables().files[self.function.regs[reg]].prefix, reg.as_u32())
    }

    fn operand(&self, operand: Operand) -> String {
        operand.text(|reg| self.reg(reg))
    }
}
