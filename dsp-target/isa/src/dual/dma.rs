//! How operations use the DMA engine, and whether code leaves transfers in flight.

use codegen::mir::{Node, Op, Operand};

use crate::isa::Isa;

/// An operation's role in DMA. A start names its on-chip object, and the mark after it names the external one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DmaRole {
    Get,
    Put,
    /// Waits for all transfers except this many of the latest.
    Await(i32),
    Mark,
}

impl Isa {
    pub(super) fn dma(&self, op: &Op) -> Option<DmaRole> {
        match (self.mnemonic(op), &op.sources[..]) {
            ("dma.get.v" | "dma.get.s", _) => Some(DmaRole::Get),
            ("dma.put.v" | "dma.put.s", _) => Some(DmaRole::Put),
            ("dma.wait", &[Operand::Int(spared)]) => Some(DmaRole::Await(spared)),
            ("nop:keep", _) => Some(DmaRole::Mark),
            _ => None,
        }
    }

    pub(super) fn dma_of(&self, node: &Node) -> Option<DmaRole> {
        if let Node::Op(op) = node { self.dma(op) } else { None }
    }

    /// Whether no transfer can be in flight after `node`, given whether none is before it.
    pub(super) fn is_idle_after(&self, node: &Node, was_idle: bool) -> bool {
        self.is_idle_through(node, was_idle, &mut false)
    }

    /// `breaks_early` is set if the enclosing loop may be left with a transfer in flight.
    fn is_idle_through(&self, node: &Node, was_idle: bool, breaks_early: &mut bool) -> bool {
        let through_all = |breaks_early: &mut bool| {
            let through = |body: &Vec<Node>| {
                body.iter().fold(was_idle, |idle, node| self.is_idle_through(node, idle, breaks_early))
            };
            node.bodies().map(through).fold(true, std::ops::BitAnd::bitand)
        };
        match node {
            Node::Op(op) => match self.dma(op) {
                Some(DmaRole::Get | DmaRole::Put) => false,
                dma => was_idle || dma == Some(DmaRole::Await(0)),
            },
            Node::If { .. } => through_all(breaks_early),
            Node::Fork(_) => was_idle,
            Node::Break { .. } => {
                *breaks_early |= !was_idle;
                was_idle
            }
            Node::Repeat(_) | Node::Loop { .. } => {
                let mut is_left_early = false;
                was_idle && through_all(&mut is_left_early) && !is_left_early
            }
        }
    }
}
