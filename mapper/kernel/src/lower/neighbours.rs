//! Shifts and gathers that stay near their pixel, and so can read a halo.

use ir::taps::NEAR;
use ir::{Axis, Elem, Filter, Kind, Op, Range, Value};

use super::Lowering;
use crate::lir::Unit;
use crate::nest::{Border, Grid, Node, PerAxis, Point, Reach, Read, Span};

/// The halo for an offset that could be anything, such as a radius that is set at run time.
const LIKELY_OFFSETS: Range = Range::new(-6, 6);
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
        crate::stencil::magnitude(self.nests, [a, b], padded)
    }

    /// Before a loop, exchanges the halo that `op` reads at run-time offsets, if the loop does not change it.
    pub(super) fn prepare_halo(&mut self, dest: Value, op: &Op) {
        let Some((source, border, reach)) = self.halo_of(op) else { return };
        let is_known = |value: Value| self.nodes[value].is_some();
        let fill_is_known = !matches!(border, ir::Border::Constant(fill) if !is_known(fill));
        if is_known(source) && fill_is_known {
            let padded = self.padded(source, self.grid(dest), border);
            if !matches!(op, Op::Template { .. })
                && reach.growth() != Point::ZERO
                && self.nests.costs.streaming.is_none()
            {
                self.nests.with_halo(padded);
            }
        }
    }

    pub(super) fn shift(&mut self, dest: Value, op: &Op, offsets: PerAxis<Value>) -> Node {
        let &Op::Shift { source, border, .. } = op else { unreachable!("the operation is a shift") };
        let grid = self.grid(dest);
        let beyond = self.border(border, grid);
        let Some((_, _, reach)) = self.halo_of(op) else { return self.far_shift(source, offsets, beyond) };
        let near = |this: &mut Self| {
            let padded = this.padded(source, grid, border);
            if reach.growth() == Point::ZERO {
                return this.nests.crop(Read { node: padded, offset: reach.low() }, Range::FULL);
            }
            let offsets = PerAxis::from_fn(|axis| this.node(offsets[axis]));
            this.near_gather(padded, offsets, reach)
        };
        let mut is_near = self.nests.lir.bool(true);
        for axis in Axis::BOTH {
            let Span { low, high } = reach[axis];
            if !self.serves(reach[axis], offsets[axis]) {
                let (offset, lir) = (self.scalar(offsets[axis]), &mut self.nests.lir);
                let (above, below) = (lir.le(i64::from(low), offset), lir.le(offset, i64::from(high)));
                let within = lir.and(above, below);
                is_near = lir.and(is_near, within);
            }
        }
        if self.nests.lir.function().integer(is_near) == Some(1) {
            return near(self);
        }
        self.nests.note("a shift reads a halo if its offsets turn out small, and else it gathers");
        self.either(dest, is_near, near, |this| this.far_shift(source, offsets, beyond))
    }

    /// Whether a shift's halo serves all the offsets that it can have.
    pub(super) fn is_always_near(&self, op: &Op) -> bool {
        let &Op::Shift { dx, dy, .. } = op else { unreachable!("the operation is a shift") };
        self.halo_of(op).is_some_and(|(_, _, reach)| self.serves(reach.x, dx) && self.serves(reach.y, dy))
    }

    fn serves(&self, Span { low, high }: Span, offset: Value) -> bool {
        Range::new(low.into(), high.into()).contains(self.range(offset))
    }

    pub(super) fn at(&mut self, dest: Value, op: &Op, at: PerAxis<Value>) -> Node {
        let &Op::At { source, .. } = op else { unreachable!("the operation is `at`") };
        if let Some(permutation) = self.permutation(op) {
            return self.permute(source, permutation);
        }
        let Some((_, border, reach)) = self.halo_of(op) else { return self.gather(source, at) };
        let padded = self.padded(source, self.grid(dest), border);
        let offsets = PerAxis::from_fn(|axis| {
            let (wanted, own) = (self.node(at[axis]), self.mapping.coordinate(self.nests, axis));
            self.nests.sub(wanted, own)
        });
        self.near_gather(padded, offsets, reach)
    }

    /// The image whose halo an operation reads, under which rule, and how far.
    fn halo_of(&self, op: &Op) -> Option<(Value, ir::Border, Reach)> {
        let (source, border, offsets) = match *op {
            Op::Template { source, ref taps, border, .. } => {
                return Some((source, border, Reach::of_taps(taps)));
            }
            Op::Shift { source, dx, dy, border } => {
                (source, border, PerAxis::new(likely(self.range(dx)), likely(self.range(dy))))
            }
            Op::At { source, x, y } if self.permutation(op).is_none() => {
                let (x, y) = (self.displacement(x, Axis::X, 0)?, self.displacement(y, Axis::Y, 0)?);
                (source, ir::Border::Nearest, PerAxis::new(x, y))
            }
            _ => return None,
        };
        if !Axis::BOTH.iter().all(|&axis| NEAR.contains(offsets[axis])) {
            return None;
        }
        let reach =
            Reach::from_fn(|axis| Span { low: offsets[axis].min as i32, high: offsets[axis].max as i32 });
        let padded = self.mapping.pixels().extent + reach.union(Reach::default()).growth();
        let bytes = padded.area() as u64
            * u64::from(crate::nest::storage_for(self.kind(source), self.range(source)).bytes());
        let is_constant = matches!(op, Op::Shift { .. }) && reach.growth() == Point::ZERO;
        (is_constant || self.nests.costs.streaming.is_some() || bytes <= self.nests.costs.memory / 2)
            .then_some((source, border, reach))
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
        let rounded = |base: Value, most: i64| {
            (most >= 0).then_some(Elem::Sub.range(&[of(base)?, Range::new(0, most.max(0))]))
        };
        match self.uses.op(coordinate)? {
            Op::Coordinate(own) => (*own == axis).then_some(Range::exactly(0)),
            Op::Elem(elem, operands) => match (*elem, &operands[..]) {
                (Elem::Add, &[a, b]) => moved(Elem::Add, a, b).or_else(|| moved(Elem::Add, b, a)),
                (Elem::Sub, &[a, b]) => moved(Elem::Sub, a, b),
                (Elem::Xor, &[a, b]) => flipped(a, b).or_else(|| flipped(b, a)),
                (Elem::And, &[a, mask]) => rounded(a, !self.range(mask).single()?),
                (Elem::Mul | Elem::Shl, &[quotient, _]) => {
                    let (scale, _) = self.scale(coordinate, [Elem::Mul, Elem::Shl])?;
                    let (divisor, a) = self.scale(quotient, [Elem::Div, Elem::Shr])?;
                    rounded(a, scale - 1).filter(|_| scale == divisor)
                }
                (Elem::Min | Elem::Max, &[a, b]) | (Elem::Select, &[_, a, b]) => Some(of(a)?.union(of(b)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The positive constant by which `value` scales an operand, by either operation, and that operand.
    fn scale(&self, value: Value, [plain, shift]: [Elem; 2]) -> Option<(i64, Value)> {
        let Op::Elem(elem, operands) = self.uses.op(value)? else { return None };
        let scale = match self.range(*operands.get(1)?).single()? {
            scale @ 1.. if *elem == plain => scale,
            bits @ 0..32 if *elem == shift => 1 << bits,
            _ => return None,
        };
        Some((scale, operands[0]))
    }

    /// Each pixel's own offset into a plane with a halo.
    fn near_gather(&mut self, padded: Node, offsets: PerAxis<Node>, reach: Reach) -> Node {
        let (nests, grid) = (&mut *self.nests, self.mapping.pixels());
        nests.note("offsets that vary at run time are near enough to read a halo");
        let from_low = PerAxis::from_fn(|axis| {
            let Span { low, high } = reach[axis];
            let from_low = if low == high { nests.term(0) } else { nests.sub(offsets[axis], i64::from(low)) };
            nests.confine(from_low, i64::from(high - low))
        });
        if grid.unit == Unit::External {
            return nests.nearby(padded, from_low, reach);
        }
        let plane = nests.with_halo(padded);
        let strides = nests.layout(plane).strides;
        let [x, y] = Axis::BOTH.map(|axis| {
            let bytes = nests.mul(from_low[axis], i64::from(strides[axis]));
            nests.add(bytes, i64::from(reach[axis].low * strides[axis]))
        });
        let bytes = nests.add(x, y);
        nests.lookup(grid, plane, bytes, nests.graph[padded].range)
    }

    fn border(&mut self, border: ir::Border, grid: Grid) -> Border {
        border.map(|fill| {
            let fill = self.node_on(fill, grid);
            self.as_scalar(fill).expect("a border is a scalar")
        })
    }
}

/// The offsets of a shift that a halo should serve.
fn likely(offsets: Range) -> Range {
    let is_open = !NEAR.contains(offsets) && offsets.overlaps(LIKELY_OFFSETS);
    let near = if is_open { offsets.intersect(LIKELY_OFFSETS) } else { offsets };
    if near.single().is_some() { offsets } else { near }
}
