//! What is known of the values of indices, and the conflicts between banks of memory that follow.

use ir::Axis;
use lir::Expected;
use plan::{PerAxis, Samples};

use super::{KernelBuilder, Node, View, WORD_BYTES};

impl KernelBuilder<'_> {
    pub fn samples(&self, node: Node) -> Option<Samples> {
        self.samples.get(&node).cloned()
    }

    /// Gives the node back.
    pub fn sampled(&mut self, node: Node, samples: Option<Samples>) -> Node {
        self.samples.extend(samples.map(|samples| (node, samples)));
        node
    }

    /// Notes that each lane reads a view so many cells from its own.
    pub fn expect_displaced(&mut self, view: View, offsets: PerAxis<Node>) {
        if self.target.banks() == 0 {
            return;
        }
        let strides = self.layout(view).strides.map(i64::from);
        let parts = Axis::BOTH
            .into_iter()
            .filter_map(|axis| Some(self.samples(offsets[axis])?.map(|it| it * strides[axis])));
        if let Some(bytes) = parts.reduce(|x, y| x.zip(&y, |x, y| x + y)) {
            self.expect_accesses(
                view,
                &bytes.zip(&bytes.coordinate(Axis::X), |bytes, x| bytes + x * strides.x),
            );
        }
    }

    /// Notes that the lanes access a view at these offsets in bytes.
    pub fn expect_accesses(&mut self, view: View, offsets: &Samples) {
        if self.target.banks() > 0 {
            let (cycles, object) = (self.bank_cycles(offsets), self.layout(view).object);
            self.lir.traffic(object).bank_cycles = Some(Expected::new(cycles, offsets.depend_on_data));
        }
    }

    /// How long an access at such offsets takes, if a bank gives one word in a cycle.
    pub fn bank_cycles(&self, offsets: &Samples) -> f64 {
        let banks = i64::from(self.target.banks());
        offsets.over_runs(|offsets| {
            let words = offsets.iter().map(|offset| offset.div_euclid(WORD_BYTES.into()));
            let mut asked = Vec::from_iter(words.map(|word| (word.rem_euclid(banks), word)));
            asked.sort_unstable();
            asked.dedup();
            asked.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(1) as f64
        })
    }
}
