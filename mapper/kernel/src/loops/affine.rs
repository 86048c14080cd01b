//! Merges a template's last sum with the constant factors and offsets that are applied to it afterwards.
//!
//! ```text
//! (a + 2 * b + c) * 3 + 8  →  3 * a + 6 * b + 3 * c + 8
//! ```

use ir::{Elem, Kind, Origin};
use plan::Point;
use smallvec::{SmallVec, smallvec};

use crate::graph::{KernelBuilder, Node, NodeExpr, Pick, Shifted};

/// Up to this length a window is summed term by term. Longer ones gain more by sharing between neighbours.
const LONGEST_LISTED_WINDOW: i32 = 4;

pub type Terms = SmallVec<[(i64, Shifted); 4]>;

/// `bias` plus a weighted sum, in wrapping arithmetic.
#[derive(Clone, Debug)]
pub struct LinearSum {
    pub terms: Terms,
    pub bias: i64,
    pub origin: Origin,
}

impl LinearSum {
    /// Substitutes `inner` for the single term of this sum.
    pub fn after(&self, inner: &LinearSum) -> LinearSum {
        let scale = self.terms[0].0;
        LinearSum {
            terms: inner.terms.iter().map(|&(weight, read)| (weight.wrapping_mul(scale), read)).collect(),
            bias: inner.bias.wrapping_mul(scale).wrapping_add(self.bias),
            origin: inner.origin,
        }
    }

    pub fn is_one_row(&self) -> bool {
        let (_, first) = self.terms[0];
        self.terms.iter().all(|(_, read)| read.node == first.node && read.offset.y == first.offset.y)
    }

    /// A sum with no term of weight one needs an extra operation for its *seed*: one term scaled, plus the bias. Finds
    /// the nearest two terms that differ only in offset, so that one seed serves two cells.
    pub fn seeds(&self) -> Option<[usize; 2]> {
        if self.bias == 0 && self.terms.iter().any(|&(weight, _)| weight == 1) {
            return None;
        }
        let distance = |[a, b]: [usize; 2]| {
            let ((weight, first), (other, second)) = (self.terms[a], self.terms[b]);
            let step = second.offset - first.offset;
            let alike = weight == other && first.node == second.node;
            (alike && step.x.min(step.y) == 0 && step != Point::ZERO).then_some(step.x + step.y)
        };
        let count = self.terms.len().min(Self::MOST_SEARCHED);
        let pairs = (0..count).flat_map(|a| (0..count).map(move |b| [a, b]));
        pairs.filter_map(|pair| Some((distance(pair)?, pair))).min().map(|(_, pair)| pair)
    }

    /// How far apart the two terms of `seeds` lie.
    pub fn seed_step(&self) -> Option<Point> {
        self.seeds().map(|[a, b]| self.terms[b].1.offset - self.terms[a].1.offset)
    }

    /// A seed saves half an operation for each cell, which in a longer sum is not worth the search.
    const MOST_SEARCHED: usize = 16;
}

/// A node as a sum of its own operands, if it is one.
pub fn of(builder: &KernelBuilder, node: Node) -> Option<LinearSum> {
    let info = &builder.graph[node];
    let constant = |read: &Shifted| builder.lir.function().integer(builder.as_uniform(read.node)?);
    let terms: Terms = match &info.expr {
        _ if info.kind != Kind::Int => return None,
        NodeExpr::Sum(terms) => terms[..].into(),
        NodeExpr::Crop(source, _) => smallvec![(1, *source)],
        NodeExpr::Window(window, source)
            if window.pick == Pick::Sum && window.length <= LONGEST_LISTED_WINDOW =>
        {
            let term = |step| (1, Shifted { node: *source, offset: Point::along(window.axis, step) });
            (0..window.length).map(term).collect()
        }
        NodeExpr::Elem(elem, reads) => match (elem, &reads[..]) {
            (Elem::Add, &[a, b]) => smallvec![(1, a), (1, b)],
            (Elem::Sub, &[a, b]) => smallvec![(1, a), (-1, b)],
            (Elem::Mul, [a, b]) => {
                smallvec![constant(b).zip(Some(*a)).or_else(|| constant(a).zip(Some(*b)))?]
            }
            (Elem::Shl, [a, b]) => {
                smallvec![(1 << constant(b).filter(|count| (0..32).contains(count))?, *a)]
            }
            _ => return None,
        },
        _ => return None,
    };
    let mut sum = LinearSum { terms: Terms::new(), bias: 0, origin: info.origin };
    for (weight, read) in terms {
        match constant(&read) {
            Some(value) => sum.bias = sum.bias.wrapping_add(weight.wrapping_mul(value)),
            None => sum.terms.push((weight, read)),
        }
    }
    (!sum.terms.is_empty()).then_some(sum)
}
