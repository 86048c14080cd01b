//! Cuts a list of nodes into pieces that can be reordered. No transfer is in flight at either end of a piece.
//!
//! A piece with a loop is a task. The others are glue, which goes wherever the tasks need it.

use codegen::mir::{Node, Op, Operand, Unit};
use codegen::target::{Effect, TargetIsa};
use ir::Origin;

use super::Uncoupling;
use super::dma::DmaRole;
use super::uses::{Location, Mentions, Uses};
use super::vector_stream::Thrift;
use crate::isa::SCALARS;

#[derive(Clone)]
pub struct Piece {
    pub nodes: Vec<Node>,
    pub uses: Uses,
    /// Whether the SU can run it alone.
    pub is_serial: bool,
}

pub fn has_loop(node: &Node) -> bool {
    matches!(node, Node::Repeat(_) | Node::Loop { .. }) || node.bodies().flatten().any(has_loop)
}

impl Piece {
    pub fn is_task(&self) -> bool {
        self.nodes.iter().any(has_loop)
    }

    /// The origin of its last loop.
    pub fn origin(&self) -> Origin {
        self.nodes.iter().rfind(|node| has_loop(node)).unwrap_or(&self.nodes[0]).origin()
    }
}

impl Uncoupling<'_> {
    /// No transfer may be in flight before the first node.
    pub(super) fn pieces(&self, nodes: &[Node]) -> Vec<Piece> {
        let (mut groups, mut is_idle): (Vec<Vec<Node>>, _) = (Vec::new(), true);
        for node in self.with_whole_waits(nodes) {
            // The marks after a wait keep alive the buffers of the transfers that it waits for.
            let is_mark = self.isa.dma_of(&node) == Some(DmaRole::Mark);
            let is_open = |group: &&mut Vec<Node>| !is_idle || (is_mark && group.len() > 1);
            let was_open = groups.last_mut().filter(is_open);
            is_idle = self.isa.is_idle_after(&node, is_idle);
            match was_open {
                Some(group) => group.push(node),
                None => groups.push(vec![node]),
            }
        }
        // A run ends only when its transfers have, so a program's last wait is left out.
        if let Some(last) = groups.last_mut().filter(|_| !is_idle) {
            let first_mark = last
                .iter()
                .rposition(|node| self.isa.dma_of(node) != Some(DmaRole::Mark))
                .map_or(0, |at| at + 1);
            let (marks, origin) = (last[first_mark..].to_vec(), last[0].origin());
            last.push(self.wait_for_all(origin));
            last.extend(marks);
        }
        groups
            .into_iter()
            .flat_map(|group| self.with_shared_work_apart(group))
            .map(|nodes| self.piece(nodes))
            .collect()
    }

    fn piece(&self, nodes: Vec<Node>) -> Piece {
        let uses = Uses::of(self.isa, &self.function, &nodes);
        let is_serial = uses.all().all(|place| match place {
            Location::Reg(reg) => self.function.regs[reg] == SCALARS,
            Location::Object(object) => self.function.objects[object].unit != Unit::Vector,
        });
        Piece { nodes, uses, is_serial }
    }

    pub(super) fn can_run(&self, unit: Unit, piece: &Piece) -> bool {
        match unit {
            Unit::Scalar => piece.is_serial,
            // An address has one reader, which it follows into either stream.
            _ if matches!(&piece.nodes[..], [Node::Op(op)] if self.isa.tables().effect(op) == Effect::Address) => {
                true
            }
            _ => {
                !(piece.is_serial && piece.is_task()) && self.translate(&piece.nodes, Thrift::Cycles).is_ok()
            }
        }
    }

    fn wait_for_all(&self, origin: Origin) -> Node {
        Node::Op(self.isa.op("dma.wait", &[], &[Operand::Int(0)], origin))
    }

    /// Moves each partial wait, with its marks, above the transfers that it excludes, so that it waits for all.
    fn with_whole_waits(&self, nodes: &[Node]) -> Vec<Node> {
        let (mut nodes, mut starts) = (nodes.to_vec(), Vec::new());
        for position in 0..nodes.len() {
            match self.isa.dma_of(&nodes[position]) {
                Some(DmaRole::Get | DmaRole::Put) => starts.push(position),
                Some(DmaRole::Await(spared)) => {
                    if let Some(&first) =
                        starts.len().checked_sub(spared as usize).and_then(|at| starts.get(at))
                    {
                        let is_mark = |node: &&Node| self.isa.dma_of(node) == Some(DmaRole::Mark);
                        let marks = nodes[position + 1..].iter().take_while(is_mark).count();
                        nodes[position] = self.wait_for_all(nodes[position].origin());
                        nodes[first..=position + marks].rotate_right(marks + 1);
                    }
                    starts.clear();
                }
                None if !matches!(nodes[position], Node::Op(_)) => starts.clear(),
                _ => {}
            }
        }
        nodes
    }

    /// Hoists out of a group its scalar loads and the values that other code uses too, where dependences allow.
    fn with_shared_work_apart(&self, group: Vec<Node>) -> Vec<Vec<Node>> {
        if group.len() == 1 {
            return vec![group];
        }
        let (part, mut wanted) = (Mentions::of(&group), Uses::default());
        let mut is_wanted = |op: &Op| {
            let is_scalar_access =
                op.address.is_some_and(|at| self.function.objects[at.object].unit == Unit::Scalar)
                    && matches!(self.isa.tables().effect(op), Effect::Load { .. } | Effect::Store { .. });
            let is_shared = |&dest| {
                self.mentions.is_mentioned_outside(&part, dest) || wanted.reads.contains(&Location::Reg(dest))
            };
            let found = is_scalar_access || op.dests.iter().any(is_shared);
            wanted.reads.extend(op.reads().filter(|_| found).map(Location::Reg));
            found
        };
        let mut verdicts: Vec<bool> =
            group.iter().rev().map(|node| matches!(node, Node::Op(op) if is_wanted(op))).collect();
        let (mut apart, mut staying, mut passed) = (Vec::new(), Vec::new(), Uses::default());
        for node in group {
            let uses = Uses::of(self.isa, &self.function, [&node]);
            if verdicts.pop() == Some(true) && uses.conflicts(&passed).next().is_none() {
                apart.push(vec![node]);
            } else {
                passed.extend(&uses);
                staying.push(node);
            }
        }
        apart.push(staying);
        apart
    }
}
