//! Joins terms that depend only on the position, so that a cell pays for one of them.
//!
//! ```text
//! (a - X) - Y    =>    a + (-corner.x - corner.y + (-x - y))
//! ```

use ir::{Axis, Elem, Kind, Pass};
use lir::Val;
use plan::{PerAxis, Point};

use super::{Grid, KernelBuilder, Node, NodeExpr, Shifted};

/// Bounds the search of a term, which can visit both operands at each level.
const DEEPEST_RAMP: u32 = 8;

/// Multiples of values that are the same in all of a block, and of a cell's position in it.
#[derive(Default)]
struct Ramp {
    uniforms: Vec<(i64, Val)>,
    slopes: PerAxis<i64>,
}

impl KernelBuilder<'_> {
    /// A sum or a difference as one addition, if it and an operand each add a ramp.
    pub fn joined_ramps(&mut self, grid: Grid, elem: Elem, operands: &[Node]) -> Option<Node> {
        // The lanes of a vector have positions of their own, so there a ramp in both axes costs what it saves.
        (self.costs.vector_bytes.is_none() && self.passes.enabled(Pass::Algebra)).then_some(())?;
        let mut ramp = Ramp::default();
        let inner = self.without_ramp(elem, [operands[0], *operands.get(1)?], &mut ramp)?;
        let (elem, terms) = self.operation(inner).filter(|_| self.stored(inner).is_none())?;
        let rest = self.without_ramp(elem, terms, &mut ramp)?;

        let mut corner = self.lir.int(0);
        for (weight, value) in ramp.uniforms {
            let term = self.lir.mul(value, weight);
            corner = self.lir.add(corner, term);
        }
        let mut within = self.term(0);
        for axis in Axis::BOTH.into_iter().filter(|&axis| ramp.slopes[axis] != 0) {
            let position = self.position(grid, axis);
            let term = self.mul(position, ramp.slopes[axis]);
            within = self.add(within, term);
        }
        let corner = self.uniform(corner);
        let ramp = self.add(corner, within);
        Some(self.add(rest, ramp))
    }

    /// If one operand is a ramp that slopes, moves it into `ramp` and gives the other.
    fn without_ramp(&self, elem: Elem, [a, b]: [Node; 2], ramp: &mut Ramp) -> Option<Node> {
        let slopes = |node: Node| {
            let mut own = Ramp::default();
            self.graph[node].kind == Kind::Int
                && self.collect(node, 1, &mut own).is_some()
                && own.slopes != PerAxis::default()
        };
        let (rest, term, sign) = match (elem, slopes(a), slopes(b)) {
            (Elem::Add, false, true) => (a, b, 1),
            (Elem::Add, true, false) => (b, a, 1),
            (Elem::Sub, false, true) => (a, b, -1),
            _ => return None,
        };
        self.collect(term, sign, ramp).map(|()| rest)
    }

    fn collect(&self, node: Node, weight: i64, ramp: &mut Ramp) -> Option<()> {
        let constant = |node: Node| self.lir.function().integer(self.as_uniform(node)?);
        match self.graph[self.uncropped(node)].expr {
            _ if self.graph[node].depth > DEEPEST_RAMP => return None,
            NodeExpr::Uniform(value) => ramp.uniforms.push((weight, value)),
            NodeExpr::Position(_, axis) => ramp.slopes[axis] = ramp.slopes[axis].checked_add(weight)?,
            _ => match self.operation(node)? {
                (Elem::Add, [a, b]) => {
                    self.collect(a, weight, ramp).and_then(|()| self.collect(b, weight, ramp))?
                }
                (Elem::Mul, [a, b]) => self.collect(a, weight.checked_mul(constant(b)?)?, ramp)?,
                _ => return None,
            },
        }
        Some(())
    }

    fn operation(&self, node: Node) -> Option<(Elem, [Node; 2])> {
        let NodeExpr::Elem(elem, ref reads) = self.graph[self.uncropped(node)].expr else { return None };
        let [Shifted { node: a, offset: Point::ZERO }, Shifted { node: b, offset: Point::ZERO }] = reads[..]
        else {
            return None;
        };
        (!self.graph[self.uncropped(node)].padded).then_some((elem, [a, b]))
    }

    fn uncropped(&self, node: Node) -> Node {
        match self.graph[node].expr {
            NodeExpr::Crop(Shifted { node, offset: Point::ZERO }, _) => self.uncropped(node),
            _ => node,
        }
    }
}
