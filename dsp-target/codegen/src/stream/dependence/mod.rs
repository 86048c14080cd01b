//! Dependence analysis in the polyhedral model: which orders of a loop nest's iterations preserve its meaning.
//!
//! An iteration is a step, a row and a column. A border rule folds a read back into the image, which makes the read
//! piecewise affine. Each piece that meets a write is a *dependence*: a polyhedron of pairs of iterations. A schedule
//! is legal if it keeps every such pair in program order.

mod polyhedron;
mod schedule;
#[cfg(test)]
mod tests;

use ir::{Axis, Folding};

use self::polyhedron::{AffineForm, Polyhedron};
use self::schedule::Level;
pub use self::schedule::{LoopIndex, Schedule};
use kernel::graph::BorderRule;
use plan::{Point, Reach, Span};

/// The variables of one iteration come first, then those of the other, and then the numbers of their tiles.
const FIRST_TILE: usize = 2 * LoopIndex::ALL.len();

/// Statements that each run over the whole image, one after the other, for some steps.
#[derive(Clone, Debug)]
pub struct Model {
    pub steps: i64,
    pub extent: Point,
    /// What each statement reads. It writes the current cell of an image of its own.
    pub statements: Vec<Vec<ImageAccess>>,
}

/// Reads of the image that a statement writes, at every offset within a reach.
#[derive(Clone, Copy, Debug)]
pub struct ImageAccess {
    pub writer: usize,
    pub version: ImageVersion,
    pub reach: Reach,
    /// `None` if cells outside the image do not depend on cells inside it.
    pub border: Option<BorderRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageVersion {
    /// The image as written this many steps ago. It is kept for as long as it is read.
    StepsAgo(i64),
    /// The current contents of the single view that every step writes.
    InPlace,
}

/// The iteration of a statement that is at one end of a dependence.
#[derive(Clone, Copy)]
struct End {
    statement: usize,
    first_variable: usize,
}

impl End {
    fn index(self, index: LoopIndex) -> AffineForm {
        AffineForm::variable(self.first_variable + index.place())
    }

    fn position(self, level: &Level) -> AffineForm {
        let delay = AffineForm::from(level.delay * self.statement as i64);
        LoopIndex::ALL
            .into_iter()
            .fold(delay, |sum, index| sum + self.index(index) * level.weights[index.place()])
    }
}

impl Model {
    /// Whether the statements give the same results in this order.
    pub fn allows(&self, schedule: &Schedule) -> bool {
        let written = Schedule::as_written();
        self.dependences().all(|(pairs, [a, b])| {
            [[a, b], [b, a]].into_iter().all(|[first, second]| {
                let in_order = ordered(pairs.clone(), &written, [first, second]).into_iter();
                !in_order
                    .flat_map(|pairs| ordered(pairs, schedule, [second, first]))
                    .any(|pairs| pairs.may_have_point())
            })
        })
    }

    /// Whether a pass that goes down one band after another may overwrite the image that it reads. That fuses the loop
    /// that reads each `halo` with the loop that writes, which lags behind it.
    pub fn streams_in_place(extent: Point, halo: Point, border: Option<BorderRule>, band: i32) -> bool {
        let read =
            ImageAccess { writer: 1, version: ImageVersion::InPlace, reach: Reach::of_halo(halo), border };
        let model = Self { steps: 1, extent, statements: vec![vec![read], vec![]] };
        // The cells of a row are all read before any is written.
        let by_rows = Schedule::as_written().fused(Axis::Y, halo.y);
        model.allows(&by_rows.tiled(Axis::X, band))
    }

    /// The pairs of iterations that touch one cell, of which one writes it.
    fn dependences(&self) -> impl Iterator<Item = (Polyhedron, [End; 2])> {
        let reads = self.statements.iter().enumerate();
        let reads = reads.flat_map(|(statement, reads)| reads.iter().map(move |&read| (statement, read)));
        let overwrites = reads.clone().filter(|(_, read)| read.version == ImageVersion::InPlace);
        let overwrites =
            overwrites.map(|(_, read)| (read.writer, ImageAccess { reach: Reach::default(), ..read }));
        reads.chain(overwrites).flat_map(|(statement, access)| {
            let writer = End { statement: access.writer, first_variable: 0 };
            let reader = End { statement, first_variable: LoopIndex::ALL.len() };
            let mut pairs = self.domain(writer).and(&self.domain(reader));
            if let ImageVersion::StepsAgo(steps) = access.version {
                pairs = pairs.equal(writer.index(LoopIndex::Step) + steps, reader.index(LoopIndex::Step));
            }
            let [across, down] = Axis::BOTH.map(|axis| {
                let [cell, position] = [writer, reader].map(|end| end.index(LoopIndex::Along(axis)));
                pieces(cell, position, access.reach[axis], access.border, self.extent[axis].into())
            });
            let both = across.iter().flat_map(|x| down.iter().map(|y| pairs.clone().and(x).and(y)));
            both.map(|pairs| (pairs, [writer, reader])).collect::<Vec<_>>()
        })
    }

    fn domain(&self, end: End) -> Polyhedron {
        let counts = [self.steps, self.extent.y.into(), self.extent.x.into()];
        let bounded = |domain: Polyhedron, (index, count): (LoopIndex, i64)| {
            domain.within(end.index(index), 0, count - 1)
        };
        LoopIndex::ALL.into_iter().zip(counts).fold(Polyhedron::default(), bounded)
    }
}

/// The ways in which a read from `position` reaches `cell`, in a line of `length`.
fn pieces(
    cell: AffineForm,
    position: AffineForm,
    span: Span,
    border: Option<BorderRule>,
    length: i64,
) -> Vec<Polyhedron> {
    let (low, high) = (i64::from(span.low), i64::from(span.high));
    let reaches = |image: AffineForm| Polyhedron::default().within(image - position, low, high);
    let (period, turn) = match (border, border.and_then(|border| border.folding(length))) {
        (Some(BorderRule::Nearest), _) => {
            let edge = |at: i64| Polyhedron::default().within(cell, at, at);
            let (before, after) =
                (edge(0).at_most(position + low, -1), edge(length - 1).at_most(length, position + high));
            return vec![reaches(cell), before, after];
        }
        (_, None) => return vec![reaches(cell)],
        (_, Some(Folding { period, turn })) => {
            (period, (border != Some(BorderRule::Wrap)).then_some(turn - period))
        }
    };
    if high - low + 1 >= period {
        return vec![Polyhedron::default()];
    }
    let periods = low.div_euclid(period)..=(length - 1 + high).div_euclid(period) + 1;
    let images = periods.flat_map(|count| {
        let turned = turn.map(|turn| AffineForm::from(count * period + turn) - cell);
        turned.into_iter().chain([cell + count * period])
    });
    let inside = |piece: Polyhedron| piece.within(cell, 0, length - 1).within(position, 0, length - 1);
    images.map(reaches).filter(|piece| !inside(piece.clone()).is_plainly_empty()).collect()
}

/// The pairs whose first end a schedule runs first, as one polyhedron for each loop that may decide the order.
fn ordered(mut tied: Polyhedron, schedule: &Schedule, ends: [End; 2]) -> Vec<Polyhedron> {
    let (mut decided, mut next_variable) = (Vec::new(), FIRST_TILE);
    for level in &schedule.0 {
        let mut counts = ends.map(|end| end.position(level));
        for count in counts.iter_mut().filter(|_| level.tile > 1) {
            let tile = AffineForm::variable(next_variable);
            tied = tied.within(*count - tile * level.tile, 0, level.tile - 1);
            (*count, next_variable) = (tile, next_variable + 1);
        }
        decided.extend(
            Some(tied.clone().at_most(counts[0] + 1, counts[1])).filter(|pairs| !pairs.is_plainly_empty()),
        );
        tied = tied.equal(counts[0], counts[1]);
        if tied.is_plainly_empty() {
            break;
        }
    }
    decided
}
