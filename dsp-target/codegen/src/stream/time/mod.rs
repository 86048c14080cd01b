//! Time skewing: several steps of a loop over templates share one trip through the chip's memory.
//!
//! A tile of rows comes in, goes through the steps between two buffers, and goes out. Each step lags behind the one
//! before by the rows that it reads below a pixel, so all that it needs is there, and no row is computed twice. The
//! last rows of each step are kept for the next tile.
//!
//! ```text
//!   rows →   tile 0     tile 1     tile 2
//!   in       ########## ########## ######
//!   step 1   ######## ########## ########
//!   step 2   ###### ########## ##########
//! ```
//!
//! The steps are a loop whose count is known only at run time, so one piece of code serves every count.
//!
//! | Step | Module |
//! |---|---|
//! | Find how the image may be cut, by dependence analysis | `cuts` |
//! | Choose the depth, the bands and the tile by cost | `tiles`, `costs` |
//! | Move tiles in and out, and keep each step's last rows | `moves` |

mod costs;
mod cuts;
mod moves;
mod setup;
mod tiles;

use kernel::graph::{Action, Counted, Grid, Kernel, KernelBuilder, Node, Region, View, when};
use kernel::lower::TimeLoop;
use lir::{Builder, Object, Role, Unit, Val, Var};
use plan::PerAxis;

use self::tiles::TimeTiles;
use super::buffers::{Content, TileBuffer, TileBuffers};
use super::shape::Band;
use super::{Tile, TilePass};

/// A counted loop that carries images.
pub struct Steps {
    pub grid: Grid,
    /// How many steps there are, and how many are likely.
    pub count: Val,
    pub likely_count: i64,
    /// Where each image ends. A step reads loads of these views, whose pixels lie side by side.
    pub homes: Vec<View>,
    /// The carried scalars. Every tile takes them through the steps again.
    pub scalars: Vec<Var>,
    /// The bytes for each pixel that time tiles save before and after the loop. It is negative if they cost more.
    pub bytes_saved: f64,
}

impl Steps {
    fn kernel(&self, next: &[Node]) -> Kernel {
        let actions = self.homes.iter().zip(next).map(|(&home, &node)| Action::store(home, node)).collect();
        Kernel { grid: self.grid, domain: Region::of(self.grid.extent), actions }
    }
}

/// Which of a loop's images a buffer takes in or sends out.
fn carried_by(builder: &KernelBuilder, looped: &Steps, buffer: &TileBuffer) -> Option<usize> {
    let object = buffer.is_transferred().then(|| buffer.external().object)?;
    looped.homes.iter().position(|&home| builder.layout(home).object == object)
}

/// Where one image of the loop lies.
struct CarriedImage {
    first: View,
    home: View,
    /// Alternates with `home` from trip to trip, unless it is the same view.
    spare: View,
    /// Its buffer after an even number of steps, and after an odd one.
    sides: [TileBuffer; 2],
    /// The last rows that each step read.
    history: Option<Object>,
}

/// Some steps over the whole image.
#[derive(Clone, Copy)]
struct Trip {
    first_step: Val,
    steps: Val,
    is_first: Val,
    ends_at_home: Val,
}

/// The rows that come in together, in one band.
#[derive(Clone, Copy)]
struct Slab {
    trip: Trip,
    top: Val,
    slot: Val,
    /// The first column that goes out, and the first that comes in.
    start: Val,
    left: Val,
}

struct Tiler<'t, 'l, 'a> {
    body: &'t mut TimeLoop<'l, 'a>,
    looped: &'t Steps,
    plan: &'t TimeTiles,
    carried: Vec<CarriedImage>,
    /// The images that no step changes. Their buffers have the rows for every step.
    invariants: Vec<TileBuffer>,
    /// The buffers of a step's earlier stages, which both copies of the step use.
    stages: Vec<Object>,
}

impl AsMut<Builder> for Tiler<'_, '_, '_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.body.builder().lir
    }
}

impl TimeTiles {
    /// Runs the loop, from images that lie in `firsts` as they will in their homes.
    pub fn run(&self, looped: &Steps, firsts: &[View], body: &mut TimeLoop) {
        let builder = body.builder();
        let carried = (self.carried.iter().zip(firsts).zip(&looped.homes))
            .map(|((buffer, &first), &home)| CarriedImage {
                first,
                home,
                spare: if self.in_place { home } else { builder.allocate(looped.grid, buffer.storage) },
                sides: [(); 2].map(|()| self.placed(builder, buffer, false)),
                history: Some(self.history_bytes(buffer) * self.depth as u64)
                    .filter(|&bytes| bytes > 0)
                    .map(|bytes| builder.lir.object(Unit::Vector, bytes, Role::Scratch)),
            })
            .collect();
        let invariants = self.invariants.iter().map(|buffer| self.placed(builder, buffer, true)).collect();
        let mut tiler = Tiler { body, looped, plan: self, carried, invariants, stages: Vec::new() };
        tiler.keep_memory();
        tiler.trips();
        tiler.as_mut().await_transfers(0);
        tiler.keep_memory();
    }

    fn placed(&self, builder: &mut KernelBuilder, buffer: &TileBuffer, is_invariant: bool) -> TileBuffer {
        let bytes = self.slot_bytes(buffer, is_invariant) * self.slots();
        TileBuffer { object: Some(builder.lir.object(Unit::Vector, bytes, Role::Scratch)), ..buffer.clone() }
    }
}

impl Tiler<'_, '_, '_> {
    /// Marks as live the objects that last from one iteration of the loops to the next.
    fn keep_memory(&mut self) {
        let builder = self.body.builder();
        for image in &self.carried {
            let views = [image.home, image.spare].map(|view| builder.layout(view).object);
            let objects = image.sides.iter().map(TileBuffer::object).chain(image.history).chain(views);
            objects.for_each(|object| builder.lir.keep(object));
        }
        self.invariants.iter().for_each(|buffer| builder.lir.keep(buffer.object()));
    }

    /// A loop with no steps makes one trip too, which copies the images.
    fn trips(&mut self) {
        let (count, depth, lir) = (self.looped.count, i64::from(self.plan.depth), self.as_mut());
        let before_last = lir.max(count, 1);
        let before_last = lir.sub(before_last, 1);
        let last = lir.div(before_last, depth);
        let trips = lir.add(last, 1);
        Counted::new(trips).each(self, |tiler, number| {
            let lir = tiler.as_mut();
            let first_step = lir.mul(number, depth);
            let steps = lir.sub(count, first_step);
            let steps = lir.min(steps, depth);
            let steps = lir.assume(steps, ir::Range::new(0, depth));
            let later = lir.sub(last, number);
            let later = lir.and(later, 1);
            let (is_first, ends_at_home) = (lir.eq(number, 0), lir.eq(later, 0));
            tiler.bands(Trip { first_step, steps, is_first, ends_at_home });
        });
    }

    /// The last band is moved back into the image, so that all are as wide and share their code.
    fn bands(&mut self, trip: Trip) {
        let (plan, looped, lir) = (self.plan, self.looped, self.as_mut());
        let scalars: Vec<(Var, Val)> =
            looped.scalars.iter().map(|&scalar| (scalar, lir.get(scalar))).collect();
        let count = lir.int(plan.bands().into());
        Counted::new(count).from(0, plan.useful).each(self, |tiler, start| {
            let lir = tiler.as_mut();
            let start = lir.min(start, i64::from(plan.image.x - plan.useful));
            let mut left = lir.sub(start, i64::from(plan.overlap));
            if !plan.periodic.x {
                left = lir.max(left, 0);
                left = lir.min(left, i64::from(plan.image.x - plan.shape.tile.x));
            }
            let zero = lir.int(0);
            tiler.tiles(Slab { trip, top: zero, slot: zero, start, left }, &scalars);
        });
    }

    /// While one tile is computed, the one before goes out and then the next comes into its place.
    fn tiles(&mut self, first: Slab, scalars: &[(Var, Val)]) {
        if self.plan.slots() == 1 {
            self.fetch(first);
            self.as_mut().await_transfers(0);
            self.steps(first, scalars);
            return self.send(first);
        }
        let (plan, height) = (self.plan, i64::from(self.plan.shape.tile.y));
        let (beyond, lir) = (self.beyond(first.trip.steps), self.as_mut());
        let lag = lir.mul(first.trip.steps, i64::from(plan.skew));
        let rows = lir.add(lag, beyond);
        let rows = lir.add(rows, i64::from(plan.image.y) + height - 1);
        let count = lir.div(rows, height);
        let rounds = lir.add(count, 1);
        Counted::new(rounds).each(self, |tiler, round| {
            let lir = tiler.as_mut();
            let [current, next] = [-1, 0].map(|further| {
                let number = lir.add(round, further);
                let top = lir.mul(number, height);
                Slab { top: lir.sub(top, beyond), slot: lir.and(number, 1), ..first }
            });
            let (has_current, has_next) = (lir.ne(round, 0), lir.ne(round, count));
            when(tiler, has_next, |tiler| tiler.fetch(next));
            when(tiler, has_current, |tiler| tiler.steps(current, scalars));
            tiler.as_mut().await_transfers(0);
            when(tiler, has_current, |tiler| tiler.send(current));
        });
    }

    /// How many rows past each end of a periodically extended image the remaining `steps` need.
    fn beyond(&mut self, steps: Val) -> Val {
        let rows = if self.plan.periodic.y { self.plan.skew } else { 0 };
        self.as_mut().mul(steps, i64::from(rows))
    }

    /// The step is emitted twice, so that the scheduler can tell the buffer that is read from the one written.
    fn steps(&mut self, rows: Slab, scalars: &[(Var, Val)]) {
        let lir = self.as_mut();
        scalars.iter().for_each(|&(scalar, value)| lir.set(scalar, value));
        let rounded_up = lir.add(rows.trip.steps, 1);
        let pairs = lir.shr(rounded_up, 1);
        Counted::new(pairs).from(0, 2).each(self, |tiler, even| {
            tiler.one_step(rows, even, 0);
            let noted = tiler.body.builder().notes.len();
            let odd = tiler.as_mut().add(even, 1);
            let is_wanted = tiler.as_mut().lt(odd, rows.trip.steps);
            when(tiler, is_wanted, |tiler| tiler.one_step(rows, odd, 1));
            tiler.body.builder().notes.truncate(noted);
        });
    }

    fn one_step(&mut self, rows: Slab, done: Val, side: usize) {
        let (plan, looped) = (self.plan, self.looped);
        self.exchange_history(rows, done, side);
        let number = self.as_mut().add(rows.trip.first_step, done);
        let scope = self.body.builder().enter_scope();
        let kernel = looped.kernel(&self.body.step(Some(number), &[]));

        let lir = self.as_mut();
        let made = lir.add(done, 1);
        let lag = lir.mul(made, i64::from(plan.skew));
        let (top, later) = (lir.sub(rows.top, lag), lir.sub(rows.trip.steps, made));
        let (beyond, lir) = (self.beyond(later), self.as_mut());
        let (lowest, highest) = (lir.add(top, beyond), lir.sub(top, beyond));
        let (ends_inside, starts_inside) =
            (lir.lt(-i64::from(plan.shape.tile.y), lowest), lir.lt(highest, i64::from(plan.image.y)));
        let is_needed = lir.and(ends_inside, starts_inside);
        when(self, is_needed, |tiler| {
            let buffers = tiler.buffers(&kernel, rows, made, side);
            let band = Band { start: 0, width: plan.shape.tile.x, count: 1 };
            let tile =
                Tile { corner: PerAxis::new(rows.left, top), band, slot: rows.slot, number: rows.slot };
            let builder = tiler.body.builder();
            TilePass {
                builder,
                kernel: &kernel,
                work: None,
                buffers,
                shape: plan.shape,
                total: None,
                slides: Default::default(),
            }
            .compute(tile);
        });
        self.body.builder().leave_scope(scope);
    }

    /// The buffers of a step, as parts of those that last through the tile.
    fn buffers(&mut self, kernel: &Kernel, rows: Slab, made: Val, side: usize) -> TileBuffers {
        let (plan, builder) = (self.plan, self.body.builder());
        let mut buffers = TileBuffers { branch: None, ..super::buffers::of(builder, kernel, None) };
        let mut free = self.stages.clone();
        for buffer in &mut buffers.all {
            let (object, start) = match (carried_by(builder, self.looped, buffer), &buffer.content) {
                (Some(image), Content::Input(_)) => {
                    let source = &self.carried[image].sides[side];
                    buffer.halo.y = source.halo.y;
                    (source.object(), plan.start(&mut builder.lir, source, rows.slot, false))
                }
                (Some(image), _) => {
                    let target = &self.carried[image].sides[1 - side];
                    let start = plan.start(&mut builder.lir, target, rows.slot, false);
                    let newest = (target.halo.y + plan.skew) * plan.row_bytes(target);
                    (target.object(), builder.lir.add(start, i64::from(newest)))
                }
                (None, Content::Input(_)) => {
                    let object = buffer.external().object;
                    let whole = self.invariants.iter().find(|whole| whole.external().object == object);
                    let whole = whole.expect("every step reads the same images");
                    let lir = &mut builder.lir;
                    let (start, later) =
                        (plan.start(lir, whole, rows.slot, true), lir.sub(i64::from(plan.depth), made));
                    let further = lir.mul(later, i64::from(plan.skew * plan.row_bytes(whole)));
                    (whole.object(), lir.add(start, further))
                }
                (None, _) => {
                    let bytes = plan.shape.bytes(buffer);
                    let known =
                        free.iter().position(|&known| builder.lir.function().objects[known].bytes == bytes);
                    let object = known.map(|place| free.swap_remove(place)).unwrap_or_else(|| {
                        self.stages.push(builder.lir.object(Unit::Vector, bytes, Role::Scratch));
                        self.stages[self.stages.len() - 1]
                    });
                    (object, builder.lir.int(0))
                }
            };
            (buffer.object, buffer.start) = (Some(object), Some(start));
        }
        buffers
    }
}
