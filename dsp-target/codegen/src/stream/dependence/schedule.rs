//! Schedules of a loop nest, and the transformations on them: fusion, skewing and tiling.

use ir::Axis;

/// A loop of the program as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopIndex {
    Step,
    Along(Axis),
}

impl LoopIndex {
    pub const ALL: [Self; 3] = [Self::Step, Self::Along(Axis::Y), Self::Along(Axis::X)];

    pub(super) fn place(self) -> usize {
        Self::ALL.iter().position(|&index| index == self).expect("every index is listed")
    }
}

/// One loop of a schedule. It counts a weighted sum of the indices and the statement's number, in tiles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    /// The loop that it was made from. None for the order of the statements.
    pub index: Option<LoopIndex>,
    pub weights: [i64; 3],
    /// How much later each statement runs than the one before it.
    pub delay: i64,
    pub tile: i64,
}

/// Loops from the outermost in.
#[derive(Clone, Debug)]
pub struct Schedule(pub(super) Vec<Level>);

impl Schedule {
    /// Step by step, and each statement over the whole image before the next.
    pub fn as_written() -> Self {
        let of = |index: LoopIndex| {
            let weights = LoopIndex::ALL.map(|other| (other == index).into());
            Level { index: Some(index), weights, delay: 0, tile: 1 }
        };
        let [step, rows, columns] = LoopIndex::ALL.map(of);
        Self(vec![step, Level { index: None, weights: [0; 3], delay: 1, tile: 1 }, rows, columns])
    }

    /// Fuses the statements' loops down to the one along `axis`. Each statement lags `cells` behind the one before.
    #[must_use]
    pub fn fused(mut self, axis: Axis, cells: i32) -> Self {
        let statements = self.0.remove(self.position(None));
        self.0.insert(self.position(Some(LoopIndex::Along(axis))) + 1, statements);
        self.level(LoopIndex::Along(axis)).delay = cells.into();
        self
    }

    #[must_use]
    pub fn interchanged(mut self, a: LoopIndex, b: LoopIndex) -> Self {
        let [a, b] = [a, b].map(|index| self.position(Some(index)));
        self.0.swap(a, b);
        self
    }

    /// Each step lags `cells` cells behind the one before.
    #[must_use]
    pub fn skewed(mut self, axis: Axis, cells: i32) -> Self {
        self.level(LoopIndex::Along(axis)).weights[LoopIndex::Step.place()] += i64::from(cells);
        self
    }

    /// Adds an outermost loop over tiles of `cells` cells.
    #[must_use]
    pub fn tiled(mut self, axis: Axis, cells: i32) -> Self {
        let tiles = Level { tile: cells.into(), ..*self.level(LoopIndex::Along(axis)) };
        self.0.insert(0, tiles);
        self
    }

    fn level(&mut self, index: LoopIndex) -> &mut Level {
        let position = self.position(Some(index));
        &mut self.0[position]
    }

    fn position(&self, index: Option<LoopIndex>) -> usize {
        self.0.iter().rposition(|level| level.index == index).expect("no transformation drops a loop")
    }
}
