//! Bool images as bit planes: which ones are worth packing, the conversions, and logic on whole words.

use ir::{Block, Combine, Elem, Filter, InstKind, Kind, Module, Op, Range, Storage, Value};
use rustc_hash::FxHashSet;

use super::Lowering;
use super::uses::Uses;
use crate::nest::{Derived, Grid, Nests, Node, Plane, Point, Read, Sink};

/// The bool images that are bit planes. Converting costs about as much as two operations on every pixel, so
/// packing starts at regions, morphology and shifts that a loop repeats, and spreads to the logic on those.
pub(super) fn packed_values(module: &Module, uses: &Uses) -> FxHashSet<Value> {
    let mut choice = Choice { module, uses, packed: FxHashSet::default(), changed: true };
    // Each round carries the choice once more round the loops. Any choice is correct, so a few are enough.
    for _ in 0..4 {
        if std::mem::take(&mut choice.changed) {
            choice.block(&module.body, false);
        }
    }
    choice.packed
}

struct Choice<'m> {
    module: &'m Module,
    uses: &'m Uses<'m>,
    packed: FxHashSet<Value>,
    changed: bool,
}

impl Choice<'_> {
    fn block(&mut self, block: &Block, in_loop: bool) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } if self.is_bool_image(*dest) && self.suits(op, in_loop) => {
                    self.choose(*dest)
                }
                InstKind::If { then, otherwise, results, .. } => {
                    self.block(then, in_loop);
                    self.block(otherwise, in_loop);
                    for (index, &result) in results.iter().enumerate() {
                        if [then, otherwise].iter().any(|arm| self.packed.contains(&arm.yields[index])) {
                            self.choose(result);
                        }
                    }
                }
                InstKind::Loop(body) => {
                    self.block(&body.body, true);
                    for (carried, next) in body.carried.iter().zip(&body.body.yields) {
                        if self.packed.contains(next) {
                            self.choose(carried.current);
                            self.choose(carried.result);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn suits(&self, op: &Op, in_loop: bool) -> bool {
        const NEAR: Range = Range::new(-64, 64);
        let is_near = |offset: Value| matches!(self.uses.op(offset), Some(Op::Const(value)) if NEAR.contains(Range::of_literal(value[0])));
        match op {
            Op::Grow { .. } => true,
            Op::Template { filter: Filter::Min | Filter::Max, taps, source, .. } => {
                in_loop || taps.len() > 3 || self.packed.contains(source)
            }
            Op::Shift { source, dx, dy, .. } => {
                is_near(*dx) && is_near(*dy) && (in_loop || self.packed.contains(source))
            }
            Op::Elem(_, operands) => {
                operands.iter().all(|&operand| self.module.values[operand].ty.kind == Kind::Bool)
                    && operands.iter().any(|operand| self.packed.contains(operand))
            }
            _ => false,
        }
    }

    fn is_bool_image(&self, value: Value) -> bool {
        let ty = &self.module.values[value].ty;
        ty.kind == Kind::Bool && ty.is_image()
    }

    fn choose(&mut self, value: Value) {
        self.changed |= self.packed.insert(value);
    }
}

/// Each lane of a word, as its bit and the offset of its pixel from that of lane zero.
fn lanes(words: Grid) -> impl Iterator<Item = (i64, Point)> {
    (0..).zip(words.lanes.points().map(move |lane| Point::from_fn(|axis| lane[axis] * words.extent[axis])))
}

/// A bool image as a bit plane.
pub fn pack(nests: &mut Nests, pixels: Grid, words: Grid, image: Node) -> Node {
    if nests.as_uniform(image).is_some() {
        return nests.select(image, words.all_lanes(), 0);
    }
    nests.derive(image, Derived::Packed, |nests| {
        let stored = nests.store(pixels, image);
        let plane = nests.graph[stored].expr.plane().expect("a stored node is a load");
        let bools = nests.load(words, plane, Range::BOOL);
        let mut bits = nests.elem(Elem::BoolToInt, &[bools]);
        if nests.has_junk() {
            // Outside the image a byte may be junk, which must not spill into other lanes.
            bits = nests.confine(bits, 1);
        }
        let terms: Vec<(i64, Read)> =
            lanes(words).map(|(bit, offset)| (1 << bit, Read { node: bits, offset })).collect();
        let word = nests.weighted_sum(&terms);
        let word = nests.crop(word, Range::FULL);
        nests.store(words, word)
    })
}

/// A bit plane as a bool image, which is written to `plane` if one is given.
pub fn unpack(nests: &mut Nests, pixels: Grid, words: Grid, bits: Node, plane: Option<Plane>) -> Node {
    if plane.is_none() && nests.as_uniform(bits).is_some() {
        return nests.ne(bits, 0);
    }
    if let (None, Some(known)) = (plane, nests.derived(bits, Derived::Unpacked)) {
        return known;
    }
    let plane = plane.unwrap_or_else(|| nests.plane(pixels, Storage::Bool));
    let in_memory = nests.planes[plane].layout().is_some();
    let store = |(bit, offset)| {
        let shifted = nests.shr(bits, bit);
        let lane = nests.and(shifted, 1);
        let value = if in_memory { lane } else { nests.ne(lane, 0) };
        Sink::Store { plane, offset, value: value.into(), guard: None }
    };
    let sinks: Vec<Sink> = lanes(words).map(store).collect();
    nests.submit(words, &sinks);
    let image = nests.load(pixels, plane, Range::BOOL);
    nests.remember(bits, Derived::Unpacked, image);
    image
}

impl Lowering<'_, '_> {
    pub(super) fn packed_logic(&mut self, elem: Elem, operands: &[Value]) -> Node {
        let words = self.words.expect("a value is packed");
        let operands: Vec<Node> = operands.iter().map(|&operand| self.node_on(operand, words)).collect();
        let (nests, all) = (&mut *self.nests, words.all_lanes());
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let not_a = nests.xor(a, all);
        match elem {
            Elem::Not => not_a,
            Elem::And | Elem::Min => nests.and(a, b),
            Elem::Or | Elem::Max => nests.or(a, b),
            Elem::Xor | Elem::Ne => nests.xor(a, b),
            Elem::Eq => nests.xor(not_a, b),
            Elem::Lt => nests.and(not_a, b),
            Elem::Le => nests.or(not_a, b),
            Elem::Select => {
                let (chosen, rest) = (nests.and(a, operands[1]), nests.and(not_a, b));
                nests.or(chosen, rest)
            }
            _ => unreachable!("{elem} does not give a bool from bools"),
        }
    }

    /// The bit plane whose set pixels a sum counts, if that is what it does.
    pub(super) fn counted_bits(&self, combine: Combine, source: Value) -> Option<Value> {
        match self.uses.op(source)? {
            Op::Elem(Elem::BoolToInt, bools) if combine == Combine::Sum => {
                Some(bools[0]).filter(|bools| self.packed.contains(bools))
            }
            _ => None,
        }
    }
}
