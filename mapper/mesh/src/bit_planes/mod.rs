//! Packs bool images into bit planes, and unpacks them.

mod bit_tests;
pub mod pools;
mod quads;

use ir::{Elem, Kind, Range, Storage};
use kernel::graph::{Action, Derived, Grid, KernelBuilder, Node, NodeExpr, Shifted, View};
use kernel::lower::word_logic;
use plan::Point;

use self::bit_tests::BitTest;
use self::quads::Quads;

/// A bool image as a bit plane.
pub fn pack(builder: &mut KernelBuilder, pixels: Grid, words: Grid, image: Node) -> Node {
    if builder.as_uniform(image).is_some() {
        return builder.select(image, words.all_lanes(), 0);
    }
    builder.derive(image, Derived::Packed, |builder| {
        if let Some((elem, operands)) = separable_logic(builder, image) {
            store_for_packing(builder, pixels, words, &operands);
            let packed: Vec<Node> =
                operands.iter().map(|&bools| pack(builder, pixels, words, bools)).collect();
            let word = word_logic(builder, words, elem, &packed);
            return builder.store(words, word);
        }
        if is_one_line(builder, image) {
            return pack_boundary(builder, pixels, words, image)
                .unwrap_or_else(|| pack_by_lanes(builder, words, image));
        }
        if let Some((quads, test)) = tested_bytes(builder, words, image) {
            let bits = quads.pack(builder, Some(test.bit));
            return if test.is_inverted { word_logic(builder, words, Elem::Not, &[bits]) } else { bits };
        }
        let stored = builder.store(pixels, image);
        let view = builder.graph[stored].expr.view().expect("a stored node is a load");
        match Quads::of(builder, words, view) {
            Some(quads) => quads.pack(builder, None),
            None => pack_by_lanes(builder, words, stored),
        }
    })
}

/// Stores the images that `pack` would store one by one, so that they share a kernel.
pub fn store_for_packing(builder: &mut KernelBuilder, pixels: Grid, words: Grid, images: &[Node]) {
    for &image in images {
        if !is_cheap(builder, image)
            && separable_logic(builder, image).is_none()
            && tested_bytes(builder, words, image).is_none()
        {
            builder.store(pixels, image);
        }
    }
}

/// The bytes of which an image is one bit, if they can be read four at a time.
fn tested_bytes(builder: &mut KernelBuilder, words: Grid, image: Node) -> Option<(Quads, BitTest)> {
    let test = bit_tests::find(builder, image)?;
    Some((Quads::of(builder, words, test.bytes)?, test))
}

/// Whether an image's rows or columns are all equal, and can be computed without communication.
fn is_one_line(builder: &KernelBuilder, image: Node) -> bool {
    let varies = builder.graph[builder.resolve(image)].varies;
    !(varies.x && varies.y || builder.has_template(image))
}

/// Whether an image can be packed without work on each pixel.
fn is_cheap(builder: &KernelBuilder, image: Node) -> bool {
    builder.derived(image, Derived::Packed).is_some() || is_one_line(builder, image)
}

/// The operation that makes an image from others, if it is best done on words.
fn separable_logic(builder: &KernelBuilder, image: Node) -> Option<(Elem, Vec<Node>)> {
    let (elem, operands) = operation(builder, image)?;
    let costly = operands.iter().filter(|&&operand| !is_cheap(builder, operand)).count();
    let is_logic = operands.iter().all(|&operand| builder.graph[operand].kind == Kind::Bool);
    (is_logic && costly <= 1).then_some((elem, operands))
}

fn operation(builder: &KernelBuilder, image: Node) -> Option<(Elem, Vec<Node>)> {
    let NodeExpr::Elem(elem, reads) = &builder.graph[builder.resolve(image)].expr else { return None };
    let operands = reads.iter().map(|read| (read.offset == Point::ZERO).then_some(read.node));
    Some((*elem, operands.collect::<Option<_>>()?))
}

/// A bit plane as a bool image, which is written to `view` if one is given.
pub fn unpack(
    builder: &mut KernelBuilder,
    pixels: Grid,
    words: Grid,
    bits: Node,
    view: Option<View>,
) -> Node {
    if view.is_none() && builder.as_uniform(bits).is_some() {
        return builder.ne(bits, 0);
    }
    if let (None, Some(known)) = (view, builder.derived(bits, Derived::Unpacked)) {
        return known;
    }
    let view = view.unwrap_or_else(|| builder.allocate(pixels, Storage::Bool));
    match Quads::of(builder, words, view) {
        Some(quads) => quads.unpack(builder, bits),
        None => unpack_by_lanes(builder, words, bits, view),
    }
    let image = builder.load(pixels, view, Range::BOOL);
    builder.remember(bits, Derived::Unpacked, image);
    image
}

/// The offset of each lane's pixel from that of lane zero, in the order of the bits.
fn lanes(words: Grid) -> impl Iterator<Item = Point> {
    words.lanes.points().map(move |lane| Point::from_fn(|axis| lane[axis] * words.extent[axis]))
}

/// Lanes that must be equal, because the image does not vary along an axis, are set together.
fn pack_by_lanes(builder: &mut KernelBuilder, words: Grid, image: Node) -> Node {
    let mut bits = builder.elem(Elem::BoolToInt, &[image]);
    if builder.has_undefined_cells(words) {
        // Outside the image a byte is undefined, and must not spill into other lanes.
        bits = builder.confine(bits, 1);
    }
    let (varies, mut terms) = (builder.graph[image].varies, Vec::<(i64, Shifted)>::new());
    for (bit, offset) in lanes(words).enumerate() {
        let read = Shifted {
            node: bits,
            offset: Point::from_fn(|axis| if varies[axis] { offset[axis] } else { 0 }),
        };
        match terms.iter_mut().find(|(_, known)| *known == read) {
            Some((weight, _)) => *weight += 1 << bit,
            None => terms.push((1 << bit, read)),
        }
    }
    let word = builder.weighted_sum(&terms);
    let view = builder.allocate(words, Storage::holding(Kind::Int, Range::new(0, words.all_lanes())));
    builder.submit(words, &[Action::store(view, word)]);
    builder.load(words, view, Range::new(0, words.all_lanes()))
}

fn unpack_by_lanes(builder: &mut KernelBuilder, words: Grid, bits: Node, view: View) {
    let in_memory = builder.views[view].layout().is_some();
    let store = |(bit, offset)| {
        let shifted = builder.shr(bits, bit);
        let lane = builder.and(shifted, 1);
        let value = if in_memory { lane } else { builder.ne(lane, 0) };
        Action::Store { view, offset, value: value.into(), guard: None }
    };
    let actions: Vec<Action> = (0..).zip(lanes(words)).map(store).collect();
    builder.submit(words, &actions);
}

/// Packs a comparison of a coordinate with a constant. It changes only within one row or column of blocks, whose words
/// are constants. In any other block it equals its value at the corner.
fn pack_boundary(builder: &mut KernelBuilder, pixels: Grid, words: Grid, image: Node) -> Option<Node> {
    let (elem, operands) = operation(builder, image)?;
    let (Elem::Eq | Elem::Ne | Elem::Lt | Elem::Le, &[a, b]) = (elem, &operands[..]) else { return None };
    let constant = |node: Node| builder.lir.function().integer(builder.as_uniform(node)?);
    let (coordinate, limit) = constant(b).map(|limit| (a, limit)).or_else(|| Some((b, constant(a)?)))?;
    let (corner, position, length) = split_coordinate(builder, coordinate)?;
    let compare = |builder: &mut KernelBuilder, value: Node, limit: i64| {
        let limit = builder.term(limit);
        let bools = builder.elem(elem, &if coordinate == a { [value, limit] } else { [limit, value] });
        pack(builder, pixels, words, bools)
    };
    let within = limit.rem_euclid(length);
    let elsewhere = match elem {
        Elem::Eq => builder.term(0),
        _ => compare(builder, corner, limit),
    };
    let (is_there, there) =
        (builder.eq(corner, limit.wrapping_sub(within)), compare(builder, position, within));
    Some(builder.select(is_there, there, elsewhere))
}

/// A node as a block's corner, which is a multiple of the block's length, plus a position in the block.
fn split_coordinate(builder: &KernelBuilder, node: Node) -> Option<(Node, Node, i64)> {
    let (corner, position) = match &builder.graph[node].expr {
        NodeExpr::Crop(source, _) if source.offset == Point::ZERO => {
            return split_coordinate(builder, source.node);
        }
        NodeExpr::Elem(Elem::Add, reads) if reads[1].offset == Point::ZERO => (reads[0].node, reads[1].node),
        _ => return None,
    };
    let NodeExpr::Position(grid, axis) = builder.graph[position].expr else { return None };
    let (function, value, length) =
        (builder.lir.function(), builder.as_uniform(corner)?, grid.extent[axis].into());
    let shifted = || Some(1i64 << function.with_constant(Elem::Shl, value)?.1.clamp(0, 62));
    let factor = function.with_constant(Elem::Mul, value).map(|(_, factor)| factor).or_else(shifted)?;
    (factor % length == 0).then_some((corner, position, length))
}
