//! Which registers and objects some code reads and writes, and whether it leaves transfers under way.

use backend::mir::{Function, Node, Object, Op, Operand, Reg, Unit};
use backend::target::{Effect, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::isa::Isa;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Reg(Reg),
    Object(Object),
}

#[derive(Clone, Default)]
pub struct Uses {
    pub reads: FxHashSet<Place>,
    pub writes: FxHashSet<Place>,
}

/// What an operation does with the DMA. A start names its near object, and the mark after it names the far one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dma {
    Get,
    Put,
    /// For all transfers but so many of the latest.
    Await(i32),
    Mark,
}

impl Isa {
    pub(super) fn dma(&self, op: &Op) -> Option<Dma> {
        match (self.mnemonic(op), &op.sources[..]) {
            ("dma.get.v" | "dma.get.s", _) => Some(Dma::Get),
            ("dma.put.v" | "dma.put.s", _) => Some(Dma::Put),
            ("dma.wait", &[Operand::Int(spared)]) => Some(Dma::Await(spared)),
            ("nop:keep", _) => Some(Dma::Mark),
            _ => None,
        }
    }

    pub(super) fn dma_of(&self, node: &Node) -> Option<Dma> {
        if let Node::Op(op) = node { self.dma(op) } else { None }
    }

    /// Whether no transfer can be under way after `node`, given whether none is before it.
    pub(super) fn is_idle_after(&self, node: &Node, was_idle: bool) -> bool {
        let through =
            |body: &Vec<Node>| body.iter().fold(was_idle, |idle, node| self.is_idle_after(node, idle));
        match node {
            Node::Op(op) => match self.dma(op) {
                Some(Dma::Get | Dma::Put) => false,
                dma => was_idle || dma == Some(Dma::Await(0)),
            },
            Node::If { .. } => node.bodies().all(through),
            Node::Break { .. } | Node::Fork(_) => was_idle,
            Node::Repeat(_) | Node::Loop { .. } => {
                was_idle && node.bodies().all(|body| through(body) && self.breaks_when_idle(body, true))
            }
        }
    }

    fn breaks_when_idle(&self, nodes: &[Node], mut idle: bool) -> bool {
        nodes.iter().all(|node| {
            let is_safe = match node {
                Node::Break { .. } => idle,
                Node::If { .. } => node.bodies().all(|arm| self.breaks_when_idle(arm, idle)),
                _ => true,
            };
            idle = self.is_idle_after(node, idle);
            is_safe
        })
    }
}

/// Whether a node may leave the loop around it.
pub fn breaks(node: &Node) -> bool {
    matches!(node, Node::Break { .. })
        || matches!(node, Node::If { .. }) && node.bodies().flatten().any(breaks)
}

/// Calls `visit` with each register that a node itself mentions, and whether it writes it there.
pub fn registers(node: &Node, mut visit: impl FnMut(Reg, bool)) {
    match node {
        Node::Op(op) => {
            op.reads().for_each(|reg| visit(reg, false));
            op.dests.iter().for_each(|&reg| visit(reg, true));
        }
        Node::Repeat(repeat) => {
            repeat.count.reg().into_iter().for_each(|reg| visit(reg, false));
            repeat.steps.iter().for_each(|&(reg, _)| visit(reg, true));
        }
        Node::Break { condition: Some(condition), .. } | Node::If { condition, .. } => {
            visit(condition.reg, false)
        }
        _ => {}
    }
}

/// Renames every register in a node and in those that it holds.
pub fn rename(node: &mut Node, name: &mut impl FnMut(Reg) -> Reg) {
    match node {
        Node::Op(op) => op.rename(&mut *name),
        Node::Repeat(repeat) => {
            if let Operand::Reg(count) = &mut repeat.count {
                *count = name(*count);
            }
            repeat.steps.iter_mut().for_each(|(reg, _)| *reg = name(*reg));
        }
        Node::Break { condition: Some(condition), .. } | Node::If { condition, .. } => {
            condition.reg = name(condition.reg);
        }
        _ => {}
    }
    node.bodies_mut().flatten().for_each(|inner| rename(inner, name));
}

impl Uses {
    pub fn of<'a>(isa: &Isa, function: &Function, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let (mut uses, mut is_putting) = (Self::default(), false);
        let mut visit = |node: &Node| {
            registers(node, |reg, is_written| uses.add(Place::Reg(reg), is_written));
            let Node::Op(op) = node else { return };
            let effect = isa.tables().effect(op);
            let Some(object) = op.address.map(|address| address.object).filter(|_| effect != Effect::Address)
            else {
                return;
            };
            let is_written = match isa.dma(op) {
                Some(Dma::Mark) => {
                    function.objects[object].unit == Unit::External && std::mem::take(&mut is_putting)
                }
                Some(start) => {
                    is_putting = start == Dma::Put;
                    !is_putting
                }
                None => effect.is_store(),
            };
            uses.add(Place::Object(object), is_written);
        };
        nodes.into_iter().for_each(|node| node.walk(&mut visit));
        uses
    }

    fn add(&mut self, place: Place, is_written: bool) {
        if is_written { &mut self.writes } else { &mut self.reads }.insert(place);
    }

    pub fn extend(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }

    pub fn all(&self) -> impl Iterator<Item = Place> {
        self.reads.iter().chain(&self.writes).copied()
    }

    /// The places that keep this code and `other` in their order.
    pub fn conflicts<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Place> + 'a {
        let overwritten = self.writes.iter().copied().filter(|place| other.reads.contains(place));
        self.all().filter(|place| other.writes.contains(place)).chain(overwritten)
    }
}

/// How often some code reads and writes each register.
#[derive(Default)]
pub struct Mentions(FxHashMap<(Reg, bool), u32>);

impl Mentions {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut mentions = Self::default();
        mentions.add(nodes);
        mentions
    }

    pub fn add<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) {
        for node in nodes {
            node.walk(&mut |node| {
                registers(node, |reg, is_written| *self.0.entry((reg, is_written)).or_default() += 1)
            });
        }
    }

    pub fn writes(&self, reg: Reg) -> u32 {
        self.0.get(&(reg, true)).copied().unwrap_or(0)
    }

    pub fn written(&self) -> impl Iterator<Item = Reg> {
        self.0.keys().filter(|&&(_, is_written)| is_written).map(|&(reg, _)| reg)
    }

    /// Whether the code mentions a register anywhere but in `part` of it.
    pub fn is_mentioned_outside(&self, part: &Self, reg: Reg) -> bool {
        [false, true]
            .into_iter()
            .any(|is_written| self.0.get(&(reg, is_written)) > part.0.get(&(reg, is_written)))
    }

    /// Whether `part` of the code writes a register, and nothing else mentions it.
    pub fn is_local(&self, part: &Self, reg: Reg) -> bool {
        part.writes(reg) > 0 && !self.is_mentioned_outside(part, reg)
    }
}
