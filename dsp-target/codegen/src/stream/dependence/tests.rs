//! The model's verdicts against a list of every pair of iterations, on small domains.

use ir::Axis;

use super::{ImageAccess, ImageVersion, LoopIndex, Model, Schedule};
use kernel::graph::BorderRule;
use plan::{Point, Reach, Span};

const ROWS: LoopIndex = LoopIndex::Along(Axis::Y);
const COLUMNS: LoopIndex = LoopIndex::Along(Axis::X);

/// A statement, and its step, row and column.
type Iteration = (usize, [i64; 3]);

fn time(schedule: &Schedule, (statement, indices): Iteration) -> Vec<i64> {
    let count = |level: &super::Level| {
        let sum: i64 = level.weights.iter().zip(indices).map(|(weight, index)| weight * index).sum();
        (sum + level.delay * statement as i64).div_euclid(level.tile)
    };
    schedule.0.iter().map(count).collect()
}

/// Every read with each write of the cell that it reads, and the writes of one cell with each other.
fn conflicts(model: &Model) -> Vec<[Iteration; 2]> {
    let at = |statement, step, cell: Point| (statement, [step, cell.y.into(), cell.x.into()]);
    let mut pairs = Vec::new();
    for (step, cell) in (0..model.steps).flat_map(|step| model.extent.points().map(move |cell| (step, cell)))
    {
        for (statement, access) in (0..)
            .zip(&model.statements)
            .flat_map(|(number, reads)| reads.iter().map(move |read| (number, read)))
        {
            let steps = (0..model.steps).filter(|&other| match access.version {
                ImageVersion::StepsAgo(steps) => other == step - steps,
                ImageVersion::InPlace => true,
            });
            for offset in (access.reach.growth() + Point::ONE).points() {
                let wanted = cell + access.reach.low() + offset;
                let [x, y] = Axis::BOTH.map(|axis| match access.border {
                    Some(border) => border.source(wanted[axis], model.extent[axis]).ok(),
                    None => Some(wanted[axis]).filter(|at| (0..model.extent[axis]).contains(at)),
                });
                let Some(source) = x.zip(y).map(|(x, y)| Point::new(x, y)) else { continue };
                pairs.extend(
                    steps.clone().map(|other| [at(access.writer, other, source), at(statement, step, cell)]),
                );
            }
            if access.version == ImageVersion::InPlace {
                pairs.extend(steps.map(|other| [step, other].map(|step| at(access.writer, step, cell))));
            }
        }
    }
    pairs
}

fn allowed_by_enumeration(model: &Model, schedule: &Schedule) -> bool {
    let written = Schedule::as_written();
    let order = |schedule, [a, b]: [Iteration; 2]| time(schedule, a).cmp(&time(schedule, b));
    conflicts(model).into_iter().all(|pair| order(&written, pair) == order(schedule, pair))
}

struct Dice(u64);

impl Dice {
    fn between(&mut self, low: i32, high: i32) -> i32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        low + (self.0 >> 33) as i32 % (high - low + 1)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as i32 - 1) as usize]
    }

    fn model(&mut self) -> Model {
        let count = self.between(1, 2);
        let statements = (0..count).map(|_| (0..self.between(0, 2)).map(|_| self.access(count)).collect());
        let statements = statements.collect();
        Model { steps: self.between(1, 3).into(), extent: Point::from_fn(|_| self.between(1, 6)), statements }
    }

    fn access(&mut self, statements: i32) -> ImageAccess {
        let borders =
            [BorderRule::Nearest, BorderRule::Mirror, BorderRule::Reflect, BorderRule::Wrap].map(Some);
        ImageAccess {
            writer: self.between(0, statements - 1) as usize,
            version: self.pick(&[
                ImageVersion::StepsAgo(1),
                ImageVersion::StepsAgo(0),
                ImageVersion::InPlace,
            ]),
            reach: Reach::from_fn(|_| {
                let low = self.pick(&[-7, -2, -1, -1, 0, 0, 0, 0, 1, 3]);
                Span { low, high: low + self.pick(&[0, 0, 1, 2]) }
            }),
            border: self.pick(&[&borders[..], &[None, None]].concat()),
        }
    }

    fn schedule(&mut self) -> Schedule {
        (0..self.between(1, 3)).fold(Schedule::as_written(), |schedule, _| {
            let (axis, cells) = (self.pick(&Axis::BOTH), self.between(0, 3));
            match self.between(0, 4) {
                0 => schedule.fused(axis, cells),
                1 => schedule.interchanged(self.pick(&LoopIndex::ALL), LoopIndex::Along(axis)),
                2 => schedule.skewed(axis, cells),
                _ => schedule.skewed(axis, cells).tiled(axis, self.between(1, 4)),
            }
        })
    }
}

#[test]
fn verdicts_agree_with_enumeration() {
    let (mut dice, mut verdicts) = (Dice(1), [0; 2]);
    for _ in 0..1500 {
        let (model, schedule) = (dice.model(), dice.schedule());
        let expected = allowed_by_enumeration(&model, &schedule);
        assert_eq!(model.allows(&schedule), expected, "{model:?}\n{schedule:?}");
        verdicts[usize::from(expected)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count >= 300), "illegal and legal: {verdicts:?}");
}

fn stencil(radius: i32, border: BorderRule) -> Model {
    let reach = Reach::around([Point::new(-radius, -radius), Point::new(radius, radius)]);
    let read = ImageAccess { writer: 0, version: ImageVersion::StepsAgo(1), reach, border: Some(border) };
    Model { steps: 1000, extent: Point::new(65_535, 16_000), statements: vec![vec![read]] }
}

#[test]
fn tiles_through_time_need_a_skew_of_the_radius() {
    let tiled = |skew| Schedule::as_written().skewed(Axis::Y, skew).tiled(Axis::Y, 57);
    for border in [BorderRule::Nearest, BorderRule::Mirror, BorderRule::Reflect] {
        assert_eq!([2, 3].map(|skew| stencil(3, border).allows(&tiled(skew))), [false, true]);
    }
    assert!(!stencil(3, BorderRule::Wrap).allows(&tiled(100)));
}

#[test]
fn only_a_pointwise_loop_can_move_inside_the_pixels() {
    let inside =
        Schedule::as_written().interchanged(LoopIndex::Step, ROWS).interchanged(LoopIndex::Step, COLUMNS);
    assert_eq!([0, 1].map(|radius| stencil(radius, BorderRule::Nearest).allows(&inside)), [true, false]);
}

#[test]
fn a_pass_can_overwrite_its_image_unless_halos_cross_bands_or_wrap_round() {
    let allows = |halo, border, band| Model::streams_in_place(Point::new(7000, 3000), halo, border, band);
    assert!(allows(Point::new(2, 9), None, 7000) && allows(Point::new(0, 9), None, 64));
    assert!(!allows(Point::new(1, 0), None, 6999) && !allows(Point::new(0, 1), Some(BorderRule::Wrap), 7000));
}
