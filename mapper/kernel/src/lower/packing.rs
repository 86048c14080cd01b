//! Turns bool images into bit planes and back.

use ir::{Elem, Kind, Range, Storage};

use super::quads::Quads;
use crate::nest::{Derived, Expr, Grid, Nests, Node, Plane, Point, Read, Sink, storage_for};

/// A bool image as a bit plane.
pub fn pack(nests: &mut Nests, pixels: Grid, words: Grid, image: Node) -> Node {
    if nests.as_uniform(image).is_some() {
        return nests.select(image, words.all_lanes(), 0);
    }
    nests.derive(image, Derived::Packed, |nests| {
        if let Some((elem, operands)) = separable_logic(nests, image) {
            store_for_packing(nests, pixels, &operands);
            let packed: Vec<Node> = operands.iter().map(|&bools| pack(nests, pixels, words, bools)).collect();
            let word = word_logic(nests, words, elem, &packed);
            return nests.store(words, word);
        }
        if is_one_line(nests, image) {
            return pack_boundary(nests, pixels, words, image)
                .unwrap_or_else(|| pack_by_lanes(nests, words, image));
        }
        let stored = nests.store(pixels, image);
        let plane = nests.graph[stored].expr.plane().expect("a stored node is a load");
        match Quads::of(nests, words, plane) {
            Some(quads) => quads.pack(nests),
            None => pack_by_lanes(nests, words, stored),
        }
    })
}

/// Stores the images that `pack` would store one by one, so that they share a nest.
pub(super) fn store_for_packing(nests: &mut Nests, pixels: Grid, images: &[Node]) {
    for &image in images {
        if !is_cheap(nests, image) && separable_logic(nests, image).is_none() {
            nests.store(pixels, image);
        }
    }
}

/// Whether an image's rows or columns are all alike, and can be computed without its neighbours'.
fn is_one_line(nests: &Nests, image: Node) -> bool {
    let varies = nests.graph[nests.resolve(image)].varies;
    !(varies.x && varies.y || nests.has_template(image))
}

/// Whether an image can be packed without work on each pixel.
fn is_cheap(nests: &Nests, image: Node) -> bool {
    nests.derived(image, Derived::Packed).is_some() || is_one_line(nests, image)
}

/// The operation that makes an image from others, if it is best done on words.
fn separable_logic(nests: &Nests, image: Node) -> Option<(Elem, Vec<Node>)> {
    let (elem, operands) = operation(nests, image)?;
    let costly = operands.iter().filter(|&&operand| !is_cheap(nests, operand)).count();
    let is_logic = operands.iter().all(|&operand| nests.graph[operand].kind == Kind::Bool);
    (is_logic && costly <= 1).then_some((elem, operands))
}

fn operation(nests: &Nests, image: Node) -> Option<(Elem, Vec<Node>)> {
    let Expr::Elem(elem, reads) = &nests.graph[nests.resolve(image)].expr else { return None };
    let operands = reads.iter().map(|read| (read.offset == Point::ZERO).then_some(read.node));
    Some((*elem, operands.collect::<Option<_>>()?))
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
    match Quads::of(nests, words, plane) {
        Some(quads) => quads.unpack(nests, bits),
        None => unpack_by_lanes(nests, words, bits, plane),
    }
    let image = nests.load(pixels, plane, Range::BOOL);
    nests.remember(bits, Derived::Unpacked, image);
    image
}

/// An operation that gives a bool from bools, on all the lanes of words.
pub(super) fn word_logic(nests: &mut Nests, words: Grid, elem: Elem, operands: &[Node]) -> Node {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let not_a = nests.xor(a, words.all_lanes());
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

/// The offset of each lane's pixel from that of lane zero, in the order of the bits.
pub(super) fn lanes(words: Grid) -> impl Iterator<Item = Point> {
    words.lanes.points().map(move |lane| Point::from_fn(|axis| lane[axis] * words.extent[axis]))
}

/// Lanes that must be equal, because the image does not vary along an axis, are set together.
fn pack_by_lanes(nests: &mut Nests, words: Grid, image: Node) -> Node {
    let mut bits = nests.elem(Elem::BoolToInt, &[image]);
    if nests.has_junk() {
        // Outside the image a byte may be junk, which must not spill into other lanes.
        bits = nests.confine(bits, 1);
    }
    let (varies, mut terms) = (nests.graph[image].varies, Vec::<(i64, Read)>::new());
    for (bit, offset) in lanes(words).enumerate() {
        let read =
            Read { node: bits, offset: Point::from_fn(|axis| if varies[axis] { offset[axis] } else { 0 }) };
        match terms.iter_mut().find(|(_, known)| *known == read) {
            Some((weight, _)) => *weight += 1 << bit,
            None => terms.push((1 << bit, read)),
        }
    }
    let word = nests.weighted_sum(&terms);
    let plane = nests.plane(words, storage_for(Kind::Int, Range::new(0, words.all_lanes())));
    nests.submit(words, &[Sink::store(plane, word)]);
    nests.load(words, plane, Range::new(0, words.all_lanes()))
}

fn unpack_by_lanes(nests: &mut Nests, words: Grid, bits: Node, plane: Plane) {
    let in_memory = nests.planes[plane].layout().is_some();
    let store = |(bit, offset)| {
        let shifted = nests.shr(bits, bit);
        let lane = nests.and(shifted, 1);
        let value = if in_memory { lane } else { nests.ne(lane, 0) };
        Sink::Store { plane, offset, value: value.into(), guard: None }
    };
    let sinks: Vec<Sink> = (0..).zip(lanes(words)).map(store).collect();
    nests.submit(words, &sinks);
}

/// A comparison of a coordinate with a constant. It changes within one row or column of blocks, whose words
/// are constants, and in each other block it is the same as at the corner.
fn pack_boundary(nests: &mut Nests, pixels: Grid, words: Grid, image: Node) -> Option<Node> {
    let (elem, operands) = operation(nests, image)?;
    let (Elem::Eq | Elem::Ne | Elem::Lt | Elem::Le, &[a, b]) = (elem, &operands[..]) else { return None };
    let constant = |node: Node| nests.lir.function().integer(nests.as_uniform(node)?);
    let (coordinate, limit) = constant(b).map(|limit| (a, limit)).or_else(|| Some((b, constant(a)?)))?;
    let (corner, position, length) = split_coordinate(nests, coordinate)?;
    let compare = |nests: &mut Nests, value: Node, limit: i64| {
        let limit = nests.term(limit);
        let bools = nests.elem(elem, &if coordinate == a { [value, limit] } else { [limit, value] });
        pack(nests, pixels, words, bools)
    };
    let within = limit.rem_euclid(length);
    let elsewhere = match elem {
        Elem::Eq => nests.term(0),
        _ => compare(nests, corner, limit),
    };
    let (is_there, there) = (nests.eq(corner, limit.wrapping_sub(within)), compare(nests, position, within));
    Some(nests.select(is_there, there, elsewhere))
}

/// A node as a block's corner, which is a multiple of the block's length, plus a position in the block.
fn split_coordinate(nests: &Nests, node: Node) -> Option<(Node, Node, i64)> {
    let (corner, position) = match &nests.graph[node].expr {
        Expr::Crop(source, _) if source.offset == Point::ZERO => return split_coordinate(nests, source.node),
        Expr::Elem(Elem::Add, reads) if reads[1].offset == Point::ZERO => (reads[0].node, reads[1].node),
        _ => return None,
    };
    let Expr::Position(grid, axis) = nests.graph[position].expr else { return None };
    let (function, value, length) =
        (nests.lir.function(), nests.as_uniform(corner)?, grid.extent[axis].into());
    let shifted = || Some(1i64 << function.with_constant(Elem::Shl, value)?.1.clamp(0, 62));
    let factor = function.with_constant(Elem::Mul, value).map(|(_, factor)| factor).or_else(shifted)?;
    (factor % length == 0).then_some((corner, position, length))
}
