//! Shifts and gathers. Whatever is known to stay near its pixel reads a halo; the rest is a true gather.

use ir::{Axis, Elem, Filter, Kind, Op, Range, Value};

use super::Lowering;
use crate::lir::Val;
use crate::nest::{Border, Grid, Node, PerAxis, Point, Reach, Read, Span};

/// The furthest that a halo reaches: half of the widest template.
const WIDEST_HALO: i64 = 64;
/// How many operations deep a coordinate is searched for `X` or `Y`.
const COORDINATE_DEPTH: u32 = 8;

impl Lowering<'_, '_> {
    pub(super) fn find_reaches(&mut self) {
        for (_, _, op) in self.uses.operations.clone() {
            if let Some((source, border, reach)) = self.halo_of(op) {
                self.reaches
                    .entry((source, border))
                    .and_modify(|known| *known = known.union(reach))
                    .or_insert(reach);
            }
        }
    }

    pub(super) fn padded(&mut self, source: Value, grid: Grid, border: ir::Border) -> Node {
        let reach = self.reaches[&(source, border)];
        let border = self.border(border, grid);
        let node = self.node_on(source, grid);
        self.nests.pad(grid, node, border, reach)
    }

    /// The sum of the absolute values of two linear templates of one image, if they are planned together.
    pub(super) fn magnitude(&mut self, dest: Value, absolutes: &[Value]) -> Option<Node> {
        let template = |absolute: Value| {
            let Op::Elem(Elem::Abs, operands) = self.uses.op(absolute)? else { return None };
            let Op::Template { filter: Filter::Linear, source, taps, border } = self.uses.op(operands[0])?
            else {
                return None;
            };
            let is_private = [absolute, operands[0]].iter().all(|&value| self.uses.points(value).len() == 1);
            (is_private && self.kind(*source) == Kind::Int).then_some(((*source, *border), &taps[..]))
        };
        let ((image, a), (other, b)) = (template(absolutes[0])?, template(absolutes[1])?);
        let padded = (image == other).then(|| self.padded(image.0, self.grid(dest), image.1))?;
        crate::plan::magnitude(self.nests, [a, b], padded)
    }

    /// Before a loop, exchanges the halo that `op` reads at run-time offsets, if the loop does not change it.
    pub(super) fn prepare_halo(&mut self, dest: Value, op: &Op) {
        let Some((source, border, reach)) = self.halo_of(op) else { return };
        let is_known = |value: Value| self.nodes[value].is_some();
        let fill_is_known = !matches!(border, ir::Border::Constant(fill) if !is_known(fill));
        if is_known(source) && fill_is_known {
            let padded = self.padded(source, self.grid(dest), border);
            if !matches!(op, Op::Template { .. }) && reach.growth() != Point::ZERO {
                self.nests.with_halo(padded);
            }
        }
    }

    pub(super) fn shift(&mut self, dest: Value, op: &Op, offsets: PerAxis<Value>) -> Node {
        let &Op::Shift { source, border, .. } = op else { unreachable!("the operation is a shift") };
        let Some((_, _, reach)) = self.halo_of(op) else { return self.far_shift(source, offsets, border) };
        let padded = self.padded(source, self.grid(dest), border);
        if reach.growth() == Point::ZERO {
            return self.nests.crop(Read { node: padded, offset: reach.low() }, Range::FULL);
        }
        let offsets = PerAxis::from_fn(|axis| self.node(offsets[axis]));
        self.near_gather(padded, offsets, reach)
    }

    pub(super) fn at(&mut self, dest: Value, op: &Op, at: PerAxis<Value>) -> Node {
        let &Op::At { source, .. } = op else { unreachable!("the operation is `at`") };
        let at = PerAxis::from_fn(|axis| self.node(at[axis]));
        if let Some((_, border, reach)) = self.halo_of(op) {
            let padded = self.padded(source, self.grid(dest), border);
            let offsets = PerAxis::from_fn(|axis| {
                let own = self.mapping.coordinate(self.nests, axis);
                self.nests.sub(at[axis], own)
            });
            return self.near_gather(padded, offsets, reach);
        }
        let (source, size) = (self.node(source), self.size());
        let at =
            PerAxis::from_fn(|axis| self.nests.clamp(at[axis], Range::new(0, i64::from(size[axis]) - 1)));
        match (self.as_scalar(at.x), self.as_scalar(at.y)) {
            _ if self.as_scalar(source).is_some() => source,
            (Some(x), Some(y)) => {
                let pixel = self.mapping.pixel(self.nests, source, PerAxis::new(x, y));
                self.nests.uniform(pixel)
            }
            _ => self.mapping.gather(self.nests, source, at),
        }
    }

    /// The image whose halo an operation reads, under which rule, and how far.
    fn halo_of(&self, op: &Op) -> Option<(Value, ir::Border, Reach)> {
        let (source, border, offsets) = match *op {
            Op::Template { source, ref taps, border, .. } => {
                return Some((source, border, crate::plan::reach(taps)));
            }
            Op::Shift { source, dx, dy, border } => {
                (source, border, PerAxis::new(self.range(dx), self.range(dy)))
            }
            Op::At { source, x, y } => {
                let (x, y) = (self.displacement(x, Axis::X, 0)?, self.displacement(y, Axis::Y, 0)?);
                (source, ir::Border::Nearest, PerAxis::new(x, y))
            }
            _ => return None,
        };
        if !Axis::BOTH.iter().all(|&axis| Range::new(-WIDEST_HALO, WIDEST_HALO).contains(offsets[axis])) {
            return None;
        }
        let reach =
            Reach::from_fn(|axis| Span { low: offsets[axis].min as i32, high: offsets[axis].max as i32 });
        let padded = self.mapping.pixels().extent + reach.union(Reach::default()).growth();
        let bytes = padded.area() as u64
            * u64::from(crate::nest::storage_for(self.kind(source), self.range(source)).bytes());
        let is_constant = matches!(op, Op::Shift { .. }) && reach.growth() == Point::ZERO;
        (is_constant || bytes <= self.nests.costs.memory / 2).then_some((source, border, reach))
    }

    /// How far a coordinate lies from the pixel's own.
    fn displacement(&self, coordinate: Value, axis: Axis, depth: u32) -> Option<Range> {
        let of =
            |value: Value| (depth < COORDINATE_DEPTH).then(|| self.displacement(value, axis, depth + 1))?;
        let moved = |elem: Elem, base: Value, by: Value| Some(elem.range(&[of(base)?, self.range(by)]));
        let flipped = |base: Value, bits: Value| {
            let most = Elem::Or.range(&[self.range(bits); 2]).max;
            let most = self.range(bits).single().unwrap_or(most);
            (self.range(bits).min >= 0)
                .then_some(Elem::Add.range(&[of(base)?, Range::new(-most.max(0), most.max(0))]))
        };
        match self.uses.op(coordinate)? {
            Op::Coordinate(own) => (*own == axis).then_some(Range::exactly(0)),
            Op::Elem(elem, operands) => match (*elem, &operands[..]) {
                (Elem::Add, &[a, b]) => moved(Elem::Add, a, b).or_else(|| moved(Elem::Add, b, a)),
                (Elem::Sub, &[a, b]) => moved(Elem::Sub, a, b),
                (Elem::Xor, &[a, b]) => flipped(a, b).or_else(|| flipped(b, a)),
                (Elem::Min | Elem::Max, &[a, b]) | (Elem::Select, &[_, a, b]) => Some(of(a)?.union(of(b)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Each pixel's own offset into a plane with a halo.
    fn near_gather(&mut self, padded: Node, offsets: PerAxis<Node>, reach: Reach) -> Node {
        let (nests, grid) = (&mut *self.nests, self.mapping.pixels());
        let plane = nests.with_halo(padded);
        let strides = nests.layout(plane).strides;
        let [x, y] = Axis::BOTH.map(|axis| {
            let Span { low, high } = reach[axis];
            if low == high {
                return nests.term(i64::from(low * strides[axis]));
            }
            let from_low = nests.sub(offsets[axis], i64::from(low));
            let from_low = nests.confine(from_low, i64::from(high - low));
            let bytes = nests.mul(from_low, i64::from(strides[axis]));
            nests.add(bytes, i64::from(low * strides[axis]))
        });
        let bytes = nests.add(x, y);
        nests.note("offsets that vary at run time are near enough to read a halo");
        nests.lookup(grid, plane, bytes, nests.graph[padded].range)
    }

    fn far_shift(&mut self, source: Value, offsets: PerAxis<Value>, border: ir::Border) -> Node {
        let (border, size) = (self.border(border, self.mapping.pixels()), self.size());
        let source = self.node(source);
        let mut inside = self.nests.constant(ir::Literal::Bool(true));
        let at = PerAxis::from_fn(|axis| {
            let offset = self.scalar(offsets[axis]);
            let (position, within) = self.shifted_coordinate(axis, offset, border, size[axis].into());
            inside = self.nests.and(inside, within);
            position
        });
        let gathered = self.mapping.gather(self.nests, source, at);
        let Border::Fill(fill) = border else { return gathered };
        let fill = self.nests.uniform(fill);
        self.nests.select(inside, gathered, fill)
    }

    /// The coordinate that stands for the pixel's own plus `offset`, and whether that sum is inside the image.
    fn shifted_coordinate(&mut self, axis: Axis, offset: Val, border: Border, length: i64) -> (Node, Node) {
        let own = self.mapping.coordinate(self.nests, axis);
        let nests = &mut *self.nests;
        let offset = nests.uniform(offset);
        let (period, turn) = match border {
            Border::Nearest | Border::Fill(_) => {
                let offset = nests.clamp(offset, Range::new(-length, length));
                let position = nests.add(own, offset);
                let clamped = nests.clamp(position, Range::new(0, length - 1));
                return (clamped, nests.eq(clamped, position));
            }
            Border::Wrap => (length, 2 * length),
            Border::Reflect => (2 * length, 2 * length - 1),
            Border::Mirror => ((2 * length - 2).max(1), 2 * length - 2),
        };
        let offset = nests.rem(offset, period);
        let position = nests.add(own, offset);
        let position = nests.rem(position, period);
        let returning = nests.sub(turn, position);
        (nests.min(position, returning), nests.constant(ir::Literal::Bool(true)))
    }

    fn border(&mut self, border: ir::Border, grid: Grid) -> Border {
        match border {
            ir::Border::Nearest => Border::Nearest,
            ir::Border::Mirror => Border::Mirror,
            ir::Border::Reflect => Border::Reflect,
            ir::Border::Wrap => Border::Wrap,
            ir::Border::Constant(fill) => {
                let fill = self.node_on(fill, grid);
                Border::Fill(self.as_scalar(fill).expect("a border is a scalar"))
            }
        }
    }
}
