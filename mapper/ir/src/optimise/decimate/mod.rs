//! Computes only the pixels that are read, by moving crops and strides back through the stages that they read.
//!
//! ```text
//! at(f(a), 2 * x, 2 * y)                  →  f(at(a, 2 * x, 2 * y))
//! at(correlate(a, [1, 2, 1]), 2 * x, y)   →  at(a, 2 * x - 1, y) + 2 * at(a, 2 * x, y) + at(a, 2 * x + 1, y)
//! at(at(a, WIDTH - 1 - x, y), y, x)       →  at(a, WIDTH - 1 - y, x)
//! ```
//!
//! A backward walk finds the lattice of pixels that the readers of each image need, as bounds inference does. An
//! image of which few enough are needed *shrinks* to just those, and its readers count in the lattice instead.

mod lattice;
mod taps;

use cranelift_entity::SecondaryMap;

use self::lattice::Lattice;
use super::window::WindowMatch;
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::graph::Graph;
use crate::taps::extent;
use crate::{
    Affine, Axis, Border, Filter, InstKind, Module, Op, Passes, Range, Ranges, Size, Tap, Type, Value,
};

/// An image shrinks along an axis if at most this part of it is needed, and at all if at most the second is. Less of a
/// gain would be lost in moving the pixels of more images.
const MOST_NEEDED: [f64; 2] = [0.75, 0.6];
/// The operations that storing a pixel for a strided read is worth.
const STORE_OPERATIONS: usize = 2;
/// Neighbouring results can share sums along rows, but not sums down columns, which lie in other lanes.
const MOST_UNSHARED_TAPS: usize = 16;

type Pixels = [Lattice; 2];

struct Decimator {
    graph: Graph,
    ranges: Ranges,
    uses: SecondaryMap<Value, u32>,
    /// What is needed of each image, and in the end what is computed of those that shrink.
    needed: SecondaryMap<Value, Option<Pixels>>,
    shrunk: SecondaryMap<Value, Option<Value>>,
}

pub(crate) fn decimate(module: &mut Module, passes: &Passes) -> bool {
    let has_gathers = module.body.any(&|inst| matches!(inst, InstKind::Eval { op: Op::At { .. }, .. }));
    if !has_gathers || module.values.values().any(|info| info.ty.size().is_some_and(|size| !size.is_known()))
    {
        return false;
    }
    let (graph, ranges, (needed, shrunk)) =
        (Graph::of(module), Ranges::of(module, passes), Default::default());
    let mut decimator = Decimator { graph, ranges, uses: module.use_counts(), needed, shrunk };
    let mut operations = Vec::new();
    module.body.yields.iter().for_each(|&value| decimator.need_whole(value));
    module.body.walk(&mut |inst| match &inst.kind {
        InstKind::Eval { dest, op } => operations.push((*dest, op)),
        control => {
            control.operands().into_iter().chain(control.defined()).for_each(|it| decimator.need_whole(it))
        }
    });
    operations.into_iter().rev().for_each(|(dest, op)| decimator.infer(dest, op));
    rebuild(module, passes, &mut decimator)
}

fn whole(size: Size) -> Pixels {
    size.0.map(|side| Lattice::whole(side.greatest()))
}

fn size_of(pixels: Pixels) -> Size {
    Size::known(pixels.map(|lattice| lattice.count() as u32))
}

const SAME_PLACE: [Affine; 2] = [Affine::shifted(Axis::X, 0), Affine::shifted(Axis::Y, 0)];

fn joined(a: &Tap, b: &Tap) -> [Affine; 2] {
    Axis::BOTH.map(|axis| Affine::shifted(axis, a.offset(axis) + b.offset(axis)))
}

/// `map` of the position that `first` gives.
fn composed(map: [Affine; 2], first: [Affine; 2]) -> Option<[Affine; 2]> {
    let [x, y] = map.map(|map| map.after(first[map.axis as usize]));
    Some([x?, y?])
}

impl Decimator {
    /// Decides whether an image shrinks, and hands its needs to its operands.
    fn infer(&mut self, dest: Value, op: &Op) {
        let Some(size) = self.graph.ty(dest).size() else {
            return op.operands().into_iter().for_each(|operand| self.need_whole(operand));
        };
        let Some(needed) = self.needed[dest] else { return };
        let part = Axis::BOTH.map(|axis| {
            let (needed, all) = (needed[axis as usize], whole(size)[axis as usize]);
            if needed.count() as f64 <= MOST_NEEDED[0] * all.count() as f64 { needed } else { all }
        });
        let pixels = if self.pays(op, part, size) { part } else { whole(size) };
        self.needed[dest] = Some(pixels);
        match (op, self.affine(op), WindowMatch::of(&self.graph, op)) {
            (&Op::At { source, .. }, Some((map, border)), _) => self.need(source, pixels, map, border),
            (&Op::At { source, x, y, border }, ..) if pixels != whole(size) => {
                self.need_whole(source);
                [x, y].into_iter().for_each(|position| self.need(position, pixels, SAME_PLACE, border));
            }
            _ if pixels == whole(size) => {
                op.operands().into_iter().for_each(|operand| self.need_whole(operand))
            }
            (.., Some(outer)) => {
                let inner = self.inner(&outer);
                for tap in outer.taps.iter().flat_map(|tap| inner.taps.iter().map(move |it| joined(tap, it)))
                {
                    self.need(inner.source, pixels, tap, outer.border);
                }
            }
            _ => op
                .operands()
                .into_iter()
                .for_each(|operand| self.need(operand, pixels, SAME_PLACE, Border::Nearest)),
        }
    }

    fn pays(&self, op: &Op, part: Pixels, size: Size) -> bool {
        let share = size_of(part).pixels() as f64 / size_of(whole(size)).pixels() as f64;
        share <= MOST_NEEDED[1]
            && match (op, WindowMatch::of(&self.graph, op)) {
                (_, Some(WindowMatch { filter: Some(filter), taps, .. })) => {
                    taps::operations(filter, &taps, part[Axis::Y as usize].step())
                        .is_some_and(|[all, some]| some as f64 * share < (all + STORE_OPERATIONS) as f64)
                }
                (Op::At { .. } | Op::Coordinate(_), _) | (_, Some(_)) => true,
                _ => op.is_pointwise(),
            }
    }

    /// The template that is worked out again under each tap of another, so that its results need no memory: a line at
    /// right angles to that one, with the same border rule. If there is none, this gives a plain read of the source.
    fn inner(&self, outer: &WindowMatch) -> WindowMatch {
        let is_along =
            |window: &WindowMatch, axis: Axis| extent(&window.taps, axis.other()) == Range::exactly(0);
        let suits = |inner: &WindowMatch| {
            let is_short = outer.taps.len() * inner.taps.len() <= MOST_UNSHARED_TAPS;
            let crosses = |axis: Axis| is_along(inner, axis) && is_along(outer, axis.other());
            self.uses[outer.source] == 1
                && inner.border == outer.border
                && inner.border.constant().is_none()
                && inner.filter.is_some_and(|filter| filter != Filter::Median)
                && outer.taps.len() * inner.taps.len() <= taps::MOST_TAPS
                && (crosses(Axis::X) || is_short && crosses(Axis::Y))
        };
        let plain = || WindowMatch { filter: None, taps: [Tap::unit(0, 0)].into(), ..*outer };
        WindowMatch::defining(&self.graph, outer.source).filter(suits).unwrap_or_else(plain)
    }

    fn affine(&self, op: &Op) -> Option<([Affine; 2], Border)> {
        self.graph.coordinates(&self.ranges).read(op)
    }

    fn need_whole(&mut self, value: Value) {
        self.needed[value] = self.graph.ty(value).size().map(whole);
    }

    /// Records that `pixels` of a reader read `source` through `map`.
    fn need(&mut self, source: Value, pixels: Pixels, map: [Affine; 2], border: Border) {
        let Some(size) = self.graph.ty(source).size() else { return };
        self.needed[source] = Some([0, 1].map(|axis| {
            let read = pixels[map[axis].axis as usize].read(map[axis], size.0[axis].greatest(), border);
            self.needed[source].map_or(read, |needed| needed[axis].union(read))
        }));
    }

    /// The same pixels of an old operand, which may be no image.
    fn operand(&self, rebuild: &mut Rebuild, operand: Value, pixels: Pixels) -> Value {
        match self.graph.ty(operand).is_image() {
            true => self.read(rebuild, operand, pixels, SAME_PLACE, Border::Nearest),
            false => rebuild.get(operand),
        }
    }

    /// What `pixels` of a reader read of the old `source` through `map`.
    fn read(
        &self,
        rebuild: &mut Rebuild,
        source: Value,
        pixels: Pixels,
        map: [Affine; 2],
        border: Border,
    ) -> Value {
        let (size, border) = (size_of(pixels), border.map(|fill| rebuild.get(fill)));
        let map = composed(map, Axis::BOTH.map(|axis| pixels[axis as usize].positions(axis)));
        let counted =
            self.shrunk[source].zip(self.needed[source]).zip(map).and_then(|((shrunk, kept), map)| {
                Some((shrunk, [kept[0].numbers(map[0])?, kept[1].numbers(map[1])?]))
            });
        let whole = || (rebuild.get(source), map.expect("the map suits the whole reader"));
        let (image, map) = counted.unwrap_or_else(whole);
        let builder = &mut rebuild.new;
        let direct = (self.uses[source] == 1).then(|| read_through(builder, image, size, map)).flatten();
        direct.unwrap_or_else(|| builder.resample(image, size, map, border))
    }
}

/// One read in place of a read of a read, if the outer one stays inside its source.
fn read_through(builder: &mut Builder, image: Value, size: Size, map: [Affine; 2]) -> Option<Value> {
    let op @ &Op::At { source, .. } = builder.graph.op(image)? else { return None };
    let (inner, border) = builder.graph.coordinates(&builder.ranges).read(op)?;
    let is_inside =
        builder.size(image).0.iter().zip(map).all(|(side, map)| side.inside().contains(map.over(size)));
    let both = composed(inner, map).filter(|both| is_inside && both.iter().all(|map| map.suits(size)))?;
    Some(builder.resample(source, size, both, border))
}

impl Rewrite for Decimator {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        // Nothing resamples an image with long rows.
        let pixels = self.needed[dest].filter(|_| self.graph.size(dest).channels() == 1)?;
        let affine = self.affine(op);
        let size = size_of(pixels);
        let part = match (op, affine, WindowMatch::of(&self.graph, op)) {
            (&Op::At { source, .. }, Some((map, border)), _) if size == self.graph.size(dest) => {
                let is_read = matches!(self.graph.op(source), Some(Op::At { .. }));
                let changes = is_read || self.shrunk[source].is_some();
                return changes.then(|| self.read(rebuild, source, pixels, map, border));
            }
            _ if size == self.graph.size(dest) => return None,
            (&Op::At { source, .. }, Some((map, border)), _) => {
                self.read(rebuild, source, pixels, map, border)
            }
            (&Op::At { source, x, y, border }, ..) => {
                let [x, y] = [x, y].map(|position| self.operand(rebuild, position, pixels));
                let (source, border) = (rebuild.get(source), border.map(|fill| rebuild.get(fill)));
                rebuild.new.op(Op::At { source, x, y, border })
            }
            (&Op::Coordinate(axis), ..) => rebuild.new.position(pixels[axis as usize].positions(axis), size),
            (.., Some(outer)) => {
                let inner = self.inner(&outer);
                let line = |tap| {
                    let read = |own| self.read(rebuild, inner.source, pixels, joined(tap, own), outer.border);
                    let under: Vec<Value> = inner.taps.iter().map(read).collect();
                    taps::apply(&mut rebuild.new, &inner, &under)
                };
                let lines: Vec<Value> = outer.taps.iter().map(line).collect();
                taps::apply(&mut rebuild.new, &outer, &lines)
            }
            _ => {
                let mut op = op.clone();
                op.map_operands(|operand| self.operand(rebuild, operand, pixels));
                rebuild.new.typed(op, &Type::image(self.graph.kind(dest), size))
            }
        };
        let part = rebuild.new.image(part, size);
        rebuild.new.name(part, self.graph.values[dest].name.as_ref());
        self.shrunk[dest] = Some(part);
        // The whole image is copied too, as dead code.
        None
    }
}
