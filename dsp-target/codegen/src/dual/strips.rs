//! Flow scheduling, strip by strip: a serial task reads an image while a pass is still making it.
//!
//! The VU signals once it has started to put a strip out. Before each transfer from that image, the SU waits for as
//! many signals as the transfer's last byte needs. Transfers are served in order, so it then sees the strips whole.

use backend::mir::{Address, Node, Object, Op, Operand, Reg, Repeat, Unit};
use backend::target::{Effect, Target};
use ir::Origin;
use rustc_hash::FxHashMap;

use super::Planner;
use super::uses::{Dma, registers};
use crate::isa::{Isa, SCALARS};

/// Bounds the work of following a pass: its strips, times the nodes in its loop.
const MOST_STEPS: usize = 1 << 20;

/// How a pass fills some objects, from their start to their end.
#[derive(Clone)]
pub struct Strips {
    pub count: u32,
    /// For each object, where its first strip starts and how many bytes apart its strips do.
    objects: Vec<(Object, [i32; 2])>,
}

/// A transfer, as far as it is known before the run.
struct Transfer {
    far: Object,
    /// Its first and its last byte in that object.
    bytes: Option<[i32; 2]>,
    is_empty: bool,
}

/// Follows the scalars that are known before the run. An address is its offset into its object.
struct Walk<'a> {
    isa: &'a Isa,
    known: FxHashMap<Reg, i32>,
}

/// The external end of a transfer: its address, the bytes of a row, and unless there is one row their number and pitch.
fn far_end(start: &Op, direction: Dma) -> (Operand, Operand, Option<[Operand; 2]>) {
    let side = usize::from(direction == Dma::Get);
    (start.sources[side], start.sources[2], start.sources.get(3).map(|&rows| [rows, start.sources[4 + side]]))
}

/// The operation at a position, if it starts a transfer in this direction, and the object at its far end.
fn start_at<'n>(isa: &Isa, nodes: &'n [Node], position: usize, direction: Dma) -> Option<(&'n Op, Object)> {
    let Node::Op(start) = &nodes[position] else { return None };
    let is_mark = |node: &&Node| isa.dma_of(node) == Some(Dma::Mark);
    let Node::Op(mark) =
        nodes[position..].iter().filter(|_| isa.dma(start) == Some(direction)).find(is_mark)?
    else {
        return None;
    };
    Some((start, mark.address?.object))
}

impl Walk<'_> {
    fn value(&self, operand: Operand) -> Option<i32> {
        match operand {
            Operand::Int(value) => Some(value),
            _ => self.known.get(&operand.reg()?).copied(),
        }
    }

    fn result(&self, op: &Op) -> Option<i32> {
        match (self.isa.tables().effect(op), op.address) {
            _ if op.guard.is_some() || op.dests.len() != 1 => None,
            (Effect::Address, Some(Address { base, offset, .. })) => {
                Some(offset.wrapping_add(base.map_or(Some(0), |base| self.value(Operand::Reg(base)))?))
            }
            _ => {
                let sources: Vec<i32> =
                    op.sources.iter().map(|&source| self.value(source)).collect::<Option<_>>()?;
                super::costs::evaluate(self.isa, op, &sources)
            }
        }
    }

    fn step(&mut self, node: &Node) {
        if let Node::Op(op) = node
            && let Some(result) = self.result(op)
        {
            self.known.insert(op.dests[0], result);
            return;
        }
        node.walk(&mut |node| {
            registers(node, |reg, is_written| _ = is_written.then(|| self.known.remove(&reg)))
        });
    }

    fn transfer(&self, nodes: &[Node], position: usize, direction: Dma) -> Option<Transfer> {
        let (start, far) = start_at(self.isa, nodes, position, direction)?;
        let (address, row_bytes, rows) = far_end(start, direction);
        let [rows, pitch] = rows.map_or([Some(1), Some(0)], |rows| rows.map(|operand| self.value(operand)));
        let bytes = || {
            let (first, down) =
                (self.value(address)?, (rows? - 1).checked_mul(pitch.filter(|&pitch| pitch >= 0)?)?);
            Some([first, first.checked_add(down)?.checked_add(self.value(row_bytes)? - 1)?])
        };
        Some(Transfer { far, bytes: bytes(), is_empty: rows == Some(0) })
    }

    /// The last byte of the first transfer from one of `strips`' objects, taking every loop and every branch.
    fn first_read(&mut self, nodes: &[Node], strips: &Strips) -> Option<Option<u32>> {
        for (position, node) in nodes.iter().enumerate() {
            if let Some(transfer) = self.transfer(nodes, position, Dma::Get)
                && let Some([first, stride]) = strips.of(transfer.far)
            {
                return Some(transfer.bytes.map(|[_, last]| ((last - first).max(0) / stride + 1) as u32));
            }
            if let Some(found) = node.bodies().find_map(|body| self.first_read(body, strips)) {
                return Some(found);
            }
            self.step(node);
        }
        None
    }
}

impl Strips {
    fn of(&self, object: Object) -> Option<[i32; 2]> {
        self.objects.iter().find(|&&(filled, _)| filled == object).map(|&(_, layout)| layout)
    }
}

impl Planner<'_> {
    /// How a task fills `objects`, if it does so in one loop, each strip a constant distance after the one before.
    pub(super) fn strips(&self, nodes: &[Node], objects: &[Object]) -> Option<Strips> {
        let is_put = |nodes: &[Node], at| {
            start_at(self.isa, nodes, at, Dma::Put).is_some_and(|(_, far)| objects.contains(&far))
        };
        let holds_put = |node: &Node| {
            let mut found = false;
            node.walk(&mut |node| {
                found |= node.bodies().any(|body| (0..body.len()).any(|at| is_put(body, at)))
            });
            found
        };
        let (mut walk, mut strips) = (Walk { isa: self.isa, known: FxHashMap::default() }, None);
        for (position, node) in nodes.iter().enumerate() {
            if is_put(nodes, position) && !walk.transfer(nodes, position, Dma::Put)?.is_empty {
                return None;
            }
            match node {
                _ if !holds_put(node) => {}
                Node::Repeat(repeat) if strips.is_none() && !repeat.body.iter().any(holds_put) => {
                    strips = Some(self.follow(&mut walk, repeat, objects)?);
                }
                _ => return None,
            }
            walk.step(node);
        }
        strips
    }

    fn follow(&self, walk: &mut Walk, repeat: &Repeat, objects: &[Object]) -> Option<Strips> {
        let count = walk.value(repeat.count).filter(|&count| count > 1)? as u32;
        if count as usize * repeat.body.len() > MOST_STEPS || repeat.body.iter().any(super::uses::breaks) {
            return None;
        }
        let mut starts: FxHashMap<Object, Vec<i32>> = FxHashMap::default();
        for iteration in 0..count as usize {
            for (position, node) in repeat.body.iter().enumerate() {
                if let Some(put) =
                    walk.transfer(&repeat.body, position, Dma::Put).filter(|put| objects.contains(&put.far))
                {
                    let starts = Some(starts.entry(put.far).or_default())
                        .filter(|starts| starts.len() == iteration)?;
                    starts.push(put.bytes?[0]);
                }
                walk.step(node);
            }
            for (reg, step) in &repeat.steps {
                walk.known.entry(*reg).and_modify(|value| *value = value.wrapping_add(*step));
            }
        }
        let layout = |&object: &Object| {
            let starts =
                starts.get(&object).filter(|_| self.function.objects[object].unit == Unit::External)?;
            let stride = starts.get(1)? - starts[0];
            let is_even = stride > 0 && starts.windows(2).all(|pair| pair[1] - pair[0] == stride);
            is_even.then_some((object, [starts[0], stride]))
        };
        Some(Strips { count, objects: objects.iter().map(layout).collect::<Option<_>>()? })
    }

    /// How many strips a serial task waits for before it can start, if that is known.
    pub(super) fn strips_needed_first(&self, nodes: &[Node], strips: &Strips) -> Option<u32> {
        let needed = Walk { isa: self.isa, known: FxHashMap::default() }.first_read(nodes, strips)??;
        Some(needed.min(strips.count))
    }

    /// Has the loop that fills `strips` signal after the last transfer that it starts in each iteration.
    pub(super) fn add_signals(&self, nodes: &mut [Node], strips: &Strips) {
        for body in nodes.iter_mut().flat_map(Node::bodies_mut) {
            let far = |at| start_at(self.isa, body, at, Dma::Put).map(|(_, far)| far);
            if (0..body.len()).filter_map(far).any(|far| strips.of(far).is_some())
                && let Some(last) = (0..body.len()).rfind(|&at| far(at).is_some())
            {
                let signal = self.isa.op("signal", &[], &[], body[last].origin());
                body.insert(last + 1, Node::Op(signal));
            }
        }
    }

    /// Has each transfer from `strips` wait for them. `arrived` counts the signals that have been taken.
    pub(super) fn add_waits(&mut self, nodes: &mut Vec<Node>, strips: &Strips, arrived: Reg) {
        for position in (0..nodes.len()).rev() {
            nodes[position].bodies_mut().for_each(|body| self.add_waits(body, strips, arrived));
            if let Some((start, far)) = start_at(self.isa, nodes, position, Dma::Get)
                && let Some([first, stride]) = strips.of(far)
            {
                let wait = self.wait_for(
                    start,
                    Address { object: far, base: None, offset: first },
                    stride,
                    strips.count,
                    arrived,
                );
                nodes.splice(position..position, wait);
            }
        }
    }

    fn wait_for(
        &mut self,
        start: &Op,
        first_strip: Address,
        stride: i32,
        count: u32,
        arrived: Reg,
    ) -> Vec<Node> {
        let (isa, origin): (_, Origin) = (self.isa, start.origin);
        let mut nodes = Vec::new();
        let mut compute = |mnemonic, sources: &[Operand], address| {
            let dest = self.function.regs.push(SCALARS);
            nodes.push(Node::Op(Op { address, ..isa.op(mnemonic, &[dest], sources, origin) }));
            Operand::Reg(dest)
        };
        let (mut end, row_bytes, rows) = far_end(start, Dma::Get);
        if let Some([rows, pitch]) = rows {
            let rows = compute("mov", &[rows], None);
            let further = compute("add", &[rows, Operand::Int(-1)], None);
            let down = compute("mul", &[further, pitch], None);
            let down = compute("max", &[down, Operand::Int(0)], None);
            end = compute("add", &[end, down], None);
        }
        // One stride less one byte before the first strip, so that the division rounds up.
        let before = Address { offset: first_strip.offset - (stride - 1), ..first_strip };
        let (end, before) =
            (compute("add", &[end, row_bytes], None), compute("add:address", &[], Some(before)));
        let distance = compute("sub", &[end, before], None);
        let needed = match stride.count_ones() {
            1 => compute("shr", &[distance, Operand::Int(stride.ilog2() as i32)], None),
            _ => compute("divu", &[distance, Operand::Int(stride)], None),
        };
        let needed = compute("minu", &[needed, Operand::Int(count as i32)], None);
        let needed = compute("max", &[needed, Operand::Reg(arrived)], None);
        let missing = compute("sub", &[needed, Operand::Reg(arrived)], None);
        let body = vec![Node::Op(isa.op("wait", &[], &[], origin))];
        nodes.push(Node::Op(isa.op("mov", &[arrived], &[needed], origin)));
        nodes.push(Node::Repeat(Repeat {
            count: missing,
            steps: Vec::new(),
            independent: false,
            body,
            origin,
        }));
        nodes
    }
}
