//! Which registers and objects some code reads and writes.

use codegen::mir::{Function, Node, Object, Reg, Unit};
use codegen::target::{Effect, TargetIsa};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dma::DmaRole;
use crate::isa::Isa;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Reg(Reg),
    Object(Object),
}

#[derive(Clone, Default)]
pub struct Uses {
    pub reads: FxHashSet<Location>,
    pub writes: FxHashSet<Location>,
}

impl Uses {
    pub fn of<'a>(isa: &Isa, function: &Function, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let (mut uses, mut is_putting) = (Self::default(), false);
        let mut visit = |node: &Node| {
            node.registers(|reg, is_written| uses.add(Location::Reg(reg), is_written));
            let Node::Op(op) = node else { return };
            let effect = isa.tables().effect(op);
            let Some(object) = op.address.map(|address| address.object).filter(|_| effect != Effect::Address)
            else {
                return;
            };
            let is_written = match isa.dma(op) {
                Some(DmaRole::Mark) => {
                    function.objects[object].unit == Unit::External && std::mem::take(&mut is_putting)
                }
                Some(start) => {
                    is_putting = start == DmaRole::Put;
                    !is_putting
                }
                None => effect.is_store(),
            };
            uses.add(Location::Object(object), is_written);
        };
        nodes.into_iter().for_each(|node| node.walk(&mut visit));
        uses
    }

    fn add(&mut self, place: Location, is_written: bool) {
        if is_written { &mut self.writes } else { &mut self.reads }.insert(place);
    }

    pub fn extend(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }

    pub fn all(&self) -> impl Iterator<Item = Location> {
        self.reads.iter().chain(&self.writes).copied()
    }

    /// The locations through which this code and `other` depend on each other.
    pub fn conflicts<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Location> + 'a {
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
                node.registers(|reg, is_written| *self.0.entry((reg, is_written)).or_default() += 1)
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
