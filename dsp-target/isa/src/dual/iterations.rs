//! Pipelines a loop across the two units. One unit's part of the body runs an iteration late, and so overlaps the other
//! unit's part, on which it depends.
//!
//! ```text
//! repeat { head; tail }   becomes   repeat { if started { tail }; head; copy what tail reads }; if started { tail }
//! ```

use codegen::mir::{Guard, Node, Operand, Reg, Repeat, Unit};
use codegen::target::TargetIsa;
use rustc_hash::FxHashMap;

use super::Uncoupling;
use super::pieces::Piece;
use super::uses::{Location, Mentions, Uses};
use crate::isa::SCALARS;

/// Finding the tail compares every two pieces.
const MOST_PIECES: usize = 512;

/// A loop whose tail runs an iteration late.
#[derive(Clone)]
pub struct Staggered {
    pub before: Vec<Node>,
    pub repeat: Repeat,
    pub after: Vec<Node>,
}

impl Uncoupling<'_> {
    /// Which pieces can run an iteration late on `unit`. No other piece may depend on them in any iteration, and they
    /// may read only registers from the others.
    fn tail(&self, pieces: &[Piece], unit: Unit) -> Vec<bool> {
        let mut is_tail: Vec<bool> = pieces.iter().map(|piece| self.can_run(unit, piece)).collect();
        let mut heads: Vec<usize> = (0..pieces.len()).filter(|&index| !is_tail[index]).collect();
        while let Some(head) = heads.pop() {
            for (index, Piece { uses, .. }) in pieces.iter().enumerate() {
                let can_be_copied = |place| {
                    matches!(place, Location::Reg(_)) && head < index && !uses.writes.contains(&place)
                };
                if is_tail[index] && !uses.conflicts(&pieces[head].uses).all(can_be_copied) {
                    is_tail[index] = false;
                    heads.push(index);
                }
            }
        }
        is_tail
    }

    /// `None` unless a task of `unit` can run late, beside one that is not of that unit.
    pub(super) fn stagger(&mut self, repeat: &Repeat, pieces: &[Piece], unit: Unit) -> Option<Staggered> {
        if pieces.len() > MOST_PIECES || repeat.body.iter().any(Node::breaks) {
            return None;
        }
        let is_tail = self.tail(pieces, unit);
        let part = |wanted: bool| {
            pieces
                .iter()
                .zip(&is_tail)
                .filter(move |(_, is_tail)| **is_tail == wanted)
                .map(|(piece, _)| piece)
        };
        let is_rival = |piece: &Piece| piece.is_task() && piece.is_serial == (unit == Unit::Vector);
        if !part(true).any(Piece::is_task) || !part(false).any(is_rival) {
            return None;
        }
        let [mut body, mut tail] = [false, true]
            .map(|is_tail| part(is_tail).flat_map(|piece| piece.nodes.clone()).collect::<Vec<_>>());

        let (isa, origin, own) = (self.isa, repeat.origin, Mentions::of(&tail));
        let head = Uses::of(isa, &self.function, &body);
        let is_handed = |reg: Reg| {
            head.writes.contains(&Location::Reg(reg))
                || repeat.steps.iter().any(|&(stepped, _)| stepped == reg)
        };
        let (regs, mut handed, mut names) = (&mut self.function.regs, Vec::new(), FxHashMap::default());
        let mut late_name = |reg: Reg| match is_handed(reg) {
            true => *names
                .entry(reg)
                .or_insert_with(|| handed.push_mut((regs.push(regs[reg]), Operand::Reg(reg))).0),
            false => reg,
        };
        tail.iter_mut().for_each(|node| node.rename(&mut late_name));
        let started = regs.push(SCALARS);
        handed.push((started, Operand::Int(1)));
        let copy = |dest: Reg, source| Node::Op(isa.copy(dest, regs[dest], source, origin));
        let before: Vec<Node> = handed.iter().map(|&(dest, _)| copy(dest, Operand::Int(0))).collect();
        let copies: Vec<Node> = handed.iter().map(|&(dest, source)| copy(dest, source)).collect();
        let origin = part(true).find(|piece| piece.is_task())?.origin();
        let late = Node::If {
            condition: Guard { reg: started, negated: false },
            then: tail,
            otherwise: Vec::new(),
            origin,
        };

        // The final tail gets its own registers, so that the loop's need not outlive the loop.
        let (mut last, mut names) = (late.clone(), FxHashMap::default());
        let is_local = |reg: Reg| self.mentions.is_local(&own, reg);
        last.rename(&mut |reg| {
            if is_local(reg) { *names.entry(reg).or_insert_with(|| regs.push(regs[reg])) } else { reg }
        });
        self.mentions.add(before.iter().chain(&copies).chain([&last]));
        body.insert(0, late);
        body.extend(copies);
        Some(Staggered {
            before,
            repeat: Repeat { body, independent: false, ..repeat.clone() },
            after: vec![last],
        })
    }
}
