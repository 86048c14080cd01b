//! Removes the definitions that nothing uses. A front end that rewrites as it goes leaves many, and the interpreter
//! would compute each for every pixel.

use crate::Holder;
use crate::program::{Block, Op, Program, StatementKind, ValueId};

pub fn remove(program: &mut Program) {
    let mut used = Used(vec![false; program.values.len()]);
    used.sweep(&mut program.body);
    program.names.retain(|named| !matches!(named.holder, Holder::Value(value) if !used.0[value.index()]));
}

/// By [`ValueId`]. Uses follow definitions, so one backward pass finds them all.
struct Used(Vec<bool>);

impl Used {
    fn mark(&mut self, values: &[ValueId]) {
        values.iter().for_each(|value| self.0[value.index()] = true);
    }

    fn sweep(&mut self, block: &mut Block) {
        block.reverse();
        block.retain_mut(|statement| self.keeps(&mut statement.kind));
        block.reverse();
    }

    fn keeps(&mut self, statement: &mut StatementKind) -> bool {
        match statement {
            StatementKind::Define { result, op: Op::Input(_) | Op::Param(_) } => self.mark(&[*result]),
            StatementKind::Define { result, .. } if !self.0[result.index()] => return false,
            StatementKind::Define { op, .. } => self.mark(&op.operands()),
            StatementKind::Call { intrinsic: Some(call), .. } if !self.0[call.result.index()] => {
                return false;
            }
            StatementKind::Call { intrinsic: Some(call), .. } => self.mark(&call.arguments),
            StatementKind::Declare { value, .. } => self.mark(&[*value]),
            StatementKind::Store { indices, value, .. } => self.mark(&[indices, &[*value][..]].concat()),
            StatementKind::If { condition, .. }
            | StatementKind::Where { condition, .. }
            | StatementKind::While { condition, .. } => self.mark(&[*condition]),
            StatementKind::For { start, end, .. } => self.mark(&[*start, *end]),
            StatementKind::Recurrence(recurrence) => self.mark(&[recurrence.source, recurrence.next]),
            StatementKind::Break | StatementKind::Call { .. } => {}
        }
        statement.blocks_mut().into_iter().for_each(|block| self.sweep(block));
        true
    }
}
