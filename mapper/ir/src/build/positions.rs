//! Writes sizes, coordinates, and reads at positions that follow from those.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use crate::{Affine, Axis, Border, Elem, Kind, Op, Side, Size, Type, Value};

impl Builder {
    /// The size of a value that is an image.
    pub fn size(&self, image: Value) -> Size {
        self.graph.size(image)
    }

    /// `scale * side + offset`.
    pub fn side(&mut self, side: Side, scale: i64, offset: i64) -> Value {
        if let Some(length) = side.length() {
            return self.int(scale * length + offset);
        }
        let side = self.op(Op::Side(side));
        let scaled = self.with_int(Elem::Mul, side, scale);
        self.with_int(Elem::Add, scaled, offset)
    }

    /// The number of pixels.
    pub fn area(&mut self, size: Size) -> Value {
        let [width, height] = size.0.map(|side| self.side(side, 1, 0));
        self.binary(Elem::Mul, width, height)
    }

    /// Something that spreads to `X` or `Y` of this size.
    pub fn coordinate(&mut self, axis: Axis, size: Size) -> Value {
        self.append(Op::Coordinate(axis), Type::image(Kind::Int, size))
    }

    /// Each pixel's place in reading order, in an image whose width is known.
    pub fn pixel_number(&mut self, size: Size) -> Value {
        let [x, y] = Axis::BOTH.map(|axis| self.coordinate(axis, size));
        let row_start = self.with_int(Elem::Mul, y, size[Axis::X].greatest());
        self.binary(Elem::Add, row_start, x)
    }

    pub fn position(&mut self, Affine { axis, scale, offset, divisor }: Affine, size: Size) -> Value {
        let own = self.coordinate(axis, size);
        let steps = [(Elem::Mul, scale, 1), (Elem::Add, offset, 0), (Elem::Div, divisor, 1)];
        let needed = steps.into_iter().filter(|&(_, term, neutral)| term != neutral);
        needed.fold(own, |so_far, (elem, term, _)| self.with_int(elem, so_far, term.into()))
    }

    /// Something that spreads to an image of `size`, whose pixels are those of `source` at the positions that `map` gives.
    pub fn resample(&mut self, source: Value, size: Size, map: [Affine; 2], border: Border) -> Value {
        if self.size(source) == size && map == Axis::BOTH.map(|axis| Affine::shifted(axis, 0)) {
            return source;
        }
        let [x, y] = map.map(|map| self.position(map, size));
        self.op(Op::At { source, x, y, border })
    }

    /// The nearest position that lies inside a side.
    pub fn inside(&mut self, position: Value, side: Side) -> Value {
        let (position, last) = (self.with_int(Elem::Max, position, 0), self.side(side, 1, -1));
        self.binary(Elem::Min, position, last)
    }

    /// The nearest position inside an image, and whether that is the same one.
    pub fn confined(&mut self, at: [Value; 2], size: Size) -> ([Value; 2], Value) {
        let inside = [0, 1].map(|axis| self.inside(at[axis], size.0[axis]));
        let [x, y] = [0, 1].map(|axis| self.binary(Elem::Eq, inside[axis], at[axis]));
        (inside, self.binary(Elem::And, x, y))
    }

    /// The period and the turn of [`Border::folding`].
    pub fn folding(&mut self, side: Side, border: Border) -> Option<[Value; 2]> {
        // Both are affine in the length, but a period is never 0.
        let [two, three] = [border.folding(2)?, border.folding(3)?].map(|it| [it.period, it.turn]);
        let [period, turn] =
            [0, 1].map(|it| self.side(side, three[it] - two[it], 3 * two[it] - 2 * three[it]));
        Some([self.with_int(Elem::Max, period, 1), turn])
    }

    /// The position inside a side that stands for any other, given the side's `folding`.
    pub fn folded(&mut self, position: Value, [period, turn]: [Value; 2]) -> Value {
        let position = self.binary(Elem::Rem, position, period);
        let returning = self.binary(Elem::Sub, turn, position);
        self.binary(Elem::Min, position, returning)
    }

    /// The same function of the coordinates and of scalars, over another size.
    pub fn resized(&mut self, function: Value, size: Size) -> Value {
        let (mut pending, mut seen) = (vec![function], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if self.ty(value).size().is_some_and(|own| own != size) && seen.insert(value) {
                pending.extend(self.graph.op(value).into_iter().flat_map(Op::operands));
            }
        }
        let (mut steps, mut copies) = (Vec::from_iter(seen), FxHashMap::default());
        steps.sort_unstable();
        for step in steps {
            let mut op = self.graph.op(step).expect("it is a function of the coordinates").clone();
            op.map_operands(|operand| copies.get(&operand).copied().unwrap_or(operand));
            copies.insert(step, self.typed(op, &Type::image(self.graph.kind(step), size)));
        }
        copies.get(&function).copied().unwrap_or(function)
    }
}
