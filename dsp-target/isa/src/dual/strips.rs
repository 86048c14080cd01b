//! Producer and consumer pipelining: a serial task reads an image while a pass is still writing it.
//!
//! The VU signals once it has started to send a strip out. Before each transfer from that image, the SU waits for the
//! signal that covers the last byte that it needs. Transfers are served in order, so it then sees the whole strip.

use codegen::mir::Operand::{self, Int};
use codegen::mir::{Address, Guard, Node, Object, Op, Reg, Repeat};

use super::Uncoupling;
use super::dma::DmaRole;
use super::pieces::Piece;
use super::uses::Location;
use crate::isa::{Isa, SCALARS};

/// The sources of a transfer: its two ends and the bytes of a row; then, unless there is one row, their number and
/// the pitch at each end.
const TO: usize = 0;
const FROM: usize = 1;
const BYTES: usize = 2;
const ROWS: usize = 3;
const TO_PITCH: usize = 4;

/// How a pass fills some objects, from their start to their end.
#[derive(Clone)]
pub struct FillPattern {
    /// The position of its loop among its nodes.
    position: usize,
    count: i32,
    images: Vec<Image>,
}

/// No strip writes a byte below its own start.
#[derive(Clone, Copy)]
struct Image {
    object: Object,
    first_start: i32,
    /// The bytes from one strip's start to the next one's.
    stride: i32,
}

/// The operation at a position, if it starts a transfer in this direction, and its external object.
pub fn start_at<'n>(
    isa: &Isa,
    nodes: &'n [Node],
    position: usize,
    direction: DmaRole,
) -> Option<(&'n Op, Object)> {
    let Node::Op(start) = &nodes[position] else { return None };
    let is_mark = |node: &&Node| isa.dma_of(node) == Some(DmaRole::Mark);
    let later = (isa.dma(start) == Some(direction)).then_some(&nodes[position..])?;
    let Node::Op(mark) = later.iter().find(is_mark)? else { return None };
    Some((start, mark.address?.object))
}

/// The transfers in one direction that some nodes start, not counting nested nodes.
fn starts<'n>(isa: &Isa, nodes: &'n [Node], direction: DmaRole) -> Vec<(&'n Op, Object)> {
    (0..nodes.len()).filter_map(|position| start_at(isa, nodes, position, direction)).collect()
}

/// The same, including nested nodes.
fn all_starts<'n>(isa: &Isa, nodes: &'n [Node], direction: DmaRole) -> Vec<(&'n Op, Object)> {
    let inner = nodes.iter().flat_map(Node::bodies).flat_map(|body| all_starts(isa, body, direction));
    inner.chain(starts(isa, nodes, direction)).collect()
}

impl Uncoupling<'_> {
    /// The objects that some nodes fill in one loop, each strip a constant distance after the one before.
    pub(super) fn strips(&self, nodes: &[Node]) -> Option<FillPattern> {
        let (position, repeat) = nodes.iter().enumerate().rev().find_map(|(position, node)| match node {
            Node::Repeat(repeat) if !starts(self.isa, &repeat.body, DmaRole::Put).is_empty() => {
                Some((position, repeat))
            }
            _ => None,
        })?;
        let count = self.values.constant(repeat.count).filter(|_| !repeat.body.iter().any(Node::breaks))?;
        let constant = |put: &Op, source: usize| self.values.constant(*put.sources.get(source)?);
        let mut puts = all_starts(self.isa, nodes, DmaRole::Put);
        puts.retain(|(put, _)| constant(put, ROWS) != Some(0));
        let image = |(put, object): (&Op, Object)| {
            let (_, offsets) = self.values.address(put.sources[TO])?;
            let (first_start, stride) =
                (offsets.values[0], offsets.values.get(1)?.wrapping_sub(offsets.values[0]));
            let is_even = offsets.counter == repeat.steps.first().map(|&(counter, _)| counter)
                && offsets.values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == stride);
            let descends = put.sources.len() <= ROWS || constant(put, TO_PITCH)? >= 0;
            let is_only_put = puts.iter().filter(|&&(_, other)| other == object).count() == 1;
            (stride > 0 && is_even && descends && is_only_put).then_some(Image {
                object,
                first_start,
                stride,
            })
        };
        let images = starts(self.isa, &repeat.body, DmaRole::Put).into_iter().filter_map(image).collect();
        Some(FillPattern { position, count, images })
    }

    /// Whether a serial piece depends on a pass only by reading `strips`, a row at a time.
    pub(super) fn can_follow(&self, consumer: &Piece, producer: &Piece, strips: &FillPattern) -> bool {
        let is_filled = |object| strips.images.iter().any(|image| image.object == object);
        let is_read = |place| {
            matches!(place, Location::Object(object) if is_filled(object))
                && !consumer.uses.writes.contains(&place)
        };
        let is_one_row = |(get, object): (&Op, Object)| get.sources.len() <= ROWS || !is_filled(object);
        consumer.is_serial
            && consumer.uses.conflicts(&producer.uses).all(is_read)
            && all_starts(self.isa, &consumer.nodes, DmaRole::Get).into_iter().all(is_one_row)
    }

    /// The nodes that fill `strips`, with a signal for each stride of the objects.
    pub(super) fn with_signals(&self, nodes: &[Node], strips: &FillPattern) -> Vec<Node> {
        let (mut nodes, origin) = (nodes.to_vec(), nodes[strips.position].origin());
        let signal = Node::Op(self.isa.op("signal", &[], &[], origin));
        for body in nodes[strips.position].bodies_mut() {
            let last = body.iter().rposition(|node| self.isa.dma_of(node) == Some(DmaRole::Put));
            body.insert(last.expect("the loop puts strips out") + 1, signal.clone());
        }
        let strides = |image: &Image| {
            let bytes =
                self.function.objects[image.object].bytes.saturating_add_signed((-image.first_start).into());
            bytes.div_ceil(image.stride as u64) as i32
        };
        let count = Int(strips.images.iter().map(strides).fold(strips.count, i32::max) - strips.count);
        let rest = Repeat {
            count,
            steps: Vec::new(),
            independent: false,
            expected: None,
            body: vec![signal],
            origin,
        };
        nodes.insert(strips.position + 1, Node::Repeat(rest));
        nodes
    }

    /// A stream in which each transfer from `strips` waits for them.
    pub(super) fn with_waits(&mut self, mut nodes: Vec<Node>, strips: &FillPattern) -> Vec<Node> {
        let gets = all_starts(self.isa, &nodes, DmaRole::Get);
        let read =
            strips.images.iter().filter(|image| gets.iter().any(|&(_, object)| object == image.object));
        let limits: Vec<(Image, Reg)> =
            read.map(|&image| (image, self.function.regs.push(SCALARS))).collect();
        self.add_waits(&mut nodes, &limits);
        let start = |&(Image { object, first_start, .. }, limit): &(Image, Reg)| {
            let address = Some(Address { object, base: None, offset: first_start });
            Node::Op(Op { address, ..self.isa.op("add:address", &[limit], &[], nodes[0].origin()) })
        };
        [limits.iter().map(start).collect(), nodes].concat()
    }

    /// Each of `limits` holds the address below which its image is ready.
    fn add_waits(&mut self, nodes: &mut Vec<Node>, limits: &[(Image, Reg)]) {
        for position in (0..nodes.len()).rev() {
            nodes[position].bodies_mut().for_each(|body| self.add_waits(body, limits));
            let Some((get, far)) = start_at(self.isa, nodes, position, DmaRole::Get) else { continue };
            let Some(&(_, limit)) = limits.iter().find(|(image, _)| image.object == far) else { continue };
            let (isa, origin) = (self.isa, get.origin);
            let [ready, is_late] = [(); 2].map(|()| self.function.regs.push(SCALARS));
            let guard = Guard { reg: is_late, negated: false };
            let measure = [
                isa.op("sub", &[ready], &[Operand::Reg(limit), get.sources[FROM]], origin),
                isa.op("lt", &[is_late], &[Operand::Reg(ready), get.sources[BYTES]], origin),
            ];
            let advance = |&(image, limit): &(Image, Reg)| {
                isa.op("add", &[limit], &[Operand::Reg(limit), Int(image.stride)], origin)
            };
            let if_late = [isa.op("wait", &[], &[], origin)].into_iter().chain(limits.iter().map(advance));
            let ops = measure.into_iter().chain(if_late.map(|op| Op { guard: Some(guard), ..op }));
            let body = ops
                .map(Node::Op)
                .chain([Node::Break { condition: Some(guard.inverted()), origin }])
                .collect();
            nodes.insert(position, Node::Loop { body, origin });
        }
    }
}
