//! Computes weighted sums, of single cells or of pairs.

use ir::{Axis, Elem};
use lir::Val;
use plan::Point;
use smallvec::SmallVec;

use super::affine::{LinearSum, Terms};
use super::cell::Cells;
use super::key::{Grouping, Key, Partial};
use crate::graph::{BorderRule, Shifted};

/// Bounds the work of expanding a sum at the image's edge.
const MOST_EXPANDED: usize = 64;

/// Values and their weights.
pub type WeightedKeys = SmallVec<[(i64, Key); 8]>;

impl Cells<'_, '_> {
    pub fn sum(&mut self, sum: &LinearSum, form: Grouping, cell: Point) -> Val {
        let mut terms = sum.terms.clone();
        let start = match self.seed(sum, form, cell) {
            Some((index, seed)) => {
                terms.remove(index);
                Some(self.value(seed))
            }
            None => None,
        };
        let start = start.unwrap_or_else(|| self.builder.lir.int(form.spread(sum.bias)));
        let operands = match form {
            Grouping::Single => terms.iter().map(|&(weight, read)| (weight, self.key(read, cell))).collect(),
            _ => self.pair_operands(&terms, cell),
        };
        self.add_up(start, operands)
    }

    /// Operands of one magnitude are added before they are scaled.
    pub fn add_up(&mut self, mut total: Val, mut operands: WeightedKeys) -> Val {
        operands.sort_by_key(|&(weight, _)| (weight.unsigned_abs(), weight < 0));
        for group in operands.chunk_by(|a, b| a.0.unsigned_abs() == b.0.unsigned_abs()) {
            let (scale, first) = group[0];
            let mut sum = self.value(first);
            for &(weight, operand) in &group[1..] {
                let operand = self.value(operand);
                sum = self
                    .builder
                    .lir
                    .elem(if weight == scale { Elem::Add } else { Elem::Sub }, &[sum, operand]);
            }
            let product = self.builder.lir.mul(sum, scale);
            total = self.builder.lir.add(total, product);
        }
        total
    }

    /// The seed that this cell's sum starts from. Cells one seed step apart use alternate terms, and so share it.
    fn seed(&self, sum: &LinearSum, form: Grouping, cell: Point) -> Option<(usize, Key)> {
        let (seeds, step) = (sum.seeds()?, sum.seed_step()?);
        let axis = if step.x == 0 { Axis::Y } else { Axis::X };
        let repeats =
            axis != self.tiling.along || self.tiling.unrolled || self.tiling.step % (2 * step[axis]) == 0;
        let has_partner =
            self.grid.extent[axis] > step[axis] && (form == Grouping::Single || !sum.is_one_row());
        if !repeats
            || !has_partner
            || !self.builder.costs.multiply_add
            || (form, axis) == (Grouping::Pair, Axis::X)
        {
            return None;
        }
        let index = seeds[usize::from(cell[axis].div_euclid(step[axis]) % 2 == 0)];
        let (weight, read) = sum.terms[index];
        Some((index, Key { form, part: Partial::Seed { weight, bias: sum.bias }, ..self.key(read, cell) }))
    }

    /// Fetches a sum outside the block from the next block, which computes it anyway. Only a block at the image's edge
    /// computes its own, which may be cheap because the border rule makes terms coincide.
    pub fn borrowed(&mut self, key: Key, sum: &LinearSum) -> Option<Val> {
        let (extent, reach) = (self.grid.extent, self.survey.find(key.node)?.reach);
        let axis = Axis::BOTH.into_iter().find(|&axis| !(0..extent[axis]).contains(&key.cell[axis]))?;
        let higher = key.cell[axis] >= 0;
        let far = key.cell[axis] + if higher { -extent[axis] } else { extent[axis] };
        let is_computed = (reach[axis].low.max(0)..extent[axis] + reach[axis].high.min(0)).contains(&far);
        let splits_pair = (key.form, axis) == (Grouping::Pair, Axis::X);
        if !self.tiling.unrolled
            || !is_computed
            || splits_pair
            || self.builder.target.is_ragged(self.grid, axis)
        {
            return None;
        }
        let edge = self.at_edge(sum, key.cell, axis).filter(|edge| edge.terms.len() <= sum.terms.len())?;
        let own = self.value(Key { cell: key.cell.with(axis, far), ..key });
        let edge = self.sum(&edge, key.form, key.cell);
        Some(self.builder.lir.neighbour(own, axis, higher, Some(edge)))
    }

    /// The sum as a block at the image's edge sees it, if some of its terms coincide there.
    fn at_edge(&self, sum: &LinearSum, cell: Point, axis: Axis) -> Option<LinearSum> {
        let (length, higher) = (self.grid.extent[axis], cell[axis] >= 0);
        let (mut pending, mut edge) = (sum.terms.to_vec(), LinearSum { terms: Terms::new(), ..sum.clone() });
        let (mut expanded, mut coincide) = (0, false);
        while let Some((weight, read)) = pending.pop() {
            let node = self.builder.resolve(read.node);
            let Some(padding) = self.builder.graph[node].continues[axis] else {
                let inner = self.survey.find(node)?.sum.as_ref()?;
                expanded += inner.terms.len();
                (expanded <= MOST_EXPANDED).then_some(())?;
                let scaled =
                    |&(factor, term): &(i64, Shifted)| (weight.wrapping_mul(factor), term.moved(read.offset));
                pending.extend(inner.terms.iter().map(scaled));
                edge.bias = edge.bias.wrapping_add(weight.wrapping_mul(inner.bias));
                continue;
            };
            let mut position = cell[axis] + read.offset[axis];
            if if higher { position >= length } else { position < 0 } {
                let stays_in_block = (1 - length..2 * length - 1).contains(&position);
                (stays_in_block && padding.border != BorderRule::Wrap).then_some(())?;
                position = self.grid.source(padding.border, axis, position, length).ok()?;
            }
            let read = Shifted { node, offset: read.offset.with(axis, position - cell[axis]) };
            match edge.terms.iter_mut().find(|(_, known)| *known == read) {
                Some((total, _)) => (*total, coincide) = (total.wrapping_add(weight), true),
                None => edge.terms.push((weight, read)),
            }
        }
        coincide.then_some(edge)
    }
}
