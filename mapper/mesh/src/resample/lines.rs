//! Fills each PE's window along one axis, wherever its pixels lie.
//!
//! Every line is moved alike, so narrow cells of neighbouring lines share a word. The cells that anyone needs go on
//! the conveyor, and each PE stores all that passes in an *inbox*, which takes no decisions. It then copies its window
//! from there, at addresses that follow from the map and the border rule.

use ir::{Axis, Border, Elem, Folding, Kind, Range};
use kernel::graph::{BorderRule, KernelBuilder, confine};
use lir::{Builder, Place, Role, Unit, Val};

use super::conveyor::{Conveyor, Ring, Trip};
use super::planes::{Planes, Sheet};
use super::window::{Side, Window};
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// An inbox for more than one word of lines takes at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: u64 = 6;
/// About how many operations it takes to find a cell in the inbox.
const OPERATIONS_TO_FIND: i32 = 16;
/// A border rule can add the pixel at each end to a strided read.
const MOST_STRAYS: usize = 2;

/// What is to be moved along one axis.
#[derive(Clone, Copy)]
pub struct Route {
    pub axis: Axis,
    pub source: Side,
    pub window: Window,
    pub border: BorderRule,
}

impl Route {
    /// Each PE and each pixel that it needs.
    fn needs(self) -> Vec<(i32, i32)> {
        let (Self { window, border, .. }, size) = (self, i64::from(self.source.size));
        let pixel = |position: i64| match (border, border.folding(size)) {
            _ if !window.needed.contains(Range::exactly(position)) => None,
            (Border::Constant(_), _) => Some(position).filter(|position| (0..size).contains(position)),
            (_, Some(Folding { period, turn })) => {
                Some(position.rem_euclid(period)).map(|it| it.min(turn - it))
            }
            (_, None) => Some(position.clamp(0, size - 1)),
        };
        let of_holder = |holder| {
            (0..window.cells)
                .filter_map(move |cell| Some((holder, pixel(window.position(holder, cell))? as i32)))
        };
        let needs: Vec<(i32, i32)> = (0..window.holders).flat_map(of_holder).collect();
        if needs.is_empty() { vec![(0, 0)] } else { needs }
    }

    /// The pixel for a cell of a PE's window, and whether that is not to be filled with a constant.
    fn pixel(self, lir: &mut Builder, holder: Val, cell: Val) -> (Val, Val) {
        let (Window { pitch, step, start, divisor, .. }, size) = (self.window, i64::from(self.source.size));
        let (corner, further) = (lir.mul(holder, pitch), lir.mul(cell, step));
        let further = lir.add(further, start);
        let numerator = lir.add(corner, further);
        let (position, always) = (lir.div(numerator, divisor), lir.bool(true));
        if self.window.is_inside(self.source) {
            return (lir.assume(position, Range::new(0, size - 1)), always);
        }
        if let Some(Folding { period, turn }) = self.border.folding(size) {
            let within = lir.rem(position, period);
            let returning = lir.sub(turn, within);
            let pixel = lir.min(within, returning);
            return (lir.assume(pixel, Range::new(0, size - 1)), always);
        }
        let raised = lir.max(position, 0);
        let pixel = lir.min(raised, size - 1);
        (pixel, if self.border == Border::Nearest { always } else { lir.eq(pixel, position) })
    }
}

/// The cells of a line that each PE sends. They are those from `first` on that hold every `gap`th pixel of the image,
/// and then the cells of a few other pixels.
struct Cargo {
    block: i32,
    first: i32,
    gap: i32,
    /// One of the pixels that are `gap` apart.
    origin: i32,
    regular: i32,
    strays: Vec<i32>,
}

impl Cargo {
    fn of(Route { source, window, .. }: Route, needs: &[(i32, i32)]) -> Self {
        let with_gap = |gap: i64| {
            let (gap, origin) = (i32::try_from(gap).ok()?, window.position(0, 0).rem_euclid(gap) as i32);
            let pixels = needs.iter().map(|&(_, pixel)| pixel);
            let (regular, mut strays): (Vec<i32>, Vec<i32>) = pixels.partition(|pixel| pixel % gap == origin);
            strays.sort_unstable();
            strays.dedup();
            let cells = regular.iter().map(|pixel| pixel % source.block);
            let (first, last) = (cells.clone().min()?, cells.max()?);
            let cargo =
                Self { block: source.block, first, gap, origin, regular: (last - first) / gap + 1, strays };
            (cargo.strays.len() <= MOST_STRAYS).then_some(cargo)
        };
        let gaps = [1, (window.step / window.divisor).abs().max(1)];
        gaps.into_iter().filter_map(with_gap).min_by_key(Self::items).expect("any pixels are 1 apart")
    }

    fn items(&self) -> i32 {
        self.regular + self.strays.len() as i32
    }

    /// The cell that a PE sends as an item.
    fn cell(&self, lir: &mut Builder, sender: Val, item: Val) -> Val {
        let gap = i64::from(self.gap);
        let lost = lir.mul(sender, i64::from(-self.block).rem_euclid(gap));
        let phase = lir.add(lost, i64::from(self.origin - self.first).rem_euclid(gap));
        let (phase, further) = (lir.rem(phase, gap), lir.mul(item, gap));
        let cell = lir.add(phase, further);
        let cell = lir.add(cell, i64::from(self.first));
        let cell = lir.min(cell, i64::from(self.block) - 1);
        (self.regular..).zip(&self.strays).fold(cell, |cell, (number, stray)| {
            let is_stray = lir.eq(item, i64::from(number));
            lir.select(is_stray, i64::from(stray % self.block), cell)
        })
    }

    /// The item that holds a pixel.
    fn item(&self, lir: &mut Builder, pixel: Val) -> Val {
        let cell = lir.rem(pixel, i64::from(self.block));
        let further = lir.sub(cell, i64::from(self.first));
        let further = lir.assume(further, Range::new(0, self.block.into()));
        let item = if self.regular == 1 { lir.int(0) } else { lir.div(further, i64::from(self.gap)) };
        (self.regular..).zip(&self.strays).fold(item, |item, (number, &stray)| {
            let is_stray = lir.eq(pixel, i64::from(stray));
            lir.select(is_stray, i64::from(number), item)
        })
    }
}

impl Geometry {
    pub(super) fn move_lines(
        &self,
        builder: &mut KernelBuilder,
        planes: Planes,
        route: Route,
        home: Option<&Planes>,
    ) -> Planes {
        let (Route { axis, source, window, border }, planes) = (route, planes.joined(builder));
        let moved = match home.filter(|home| home.layouts.len() == 1) {
            Some(home) => home.clone(),
            None => planes.allocate(&mut builder.lir, planes.extent.with(axis, window.cells as i32), 0),
        };
        let (from, to, across) = (planes.sheet(axis), moved.sheet(axis), axis.other());
        let (needs, stations) = (route.needs(), self.array[axis]);
        let cargo = Cargo::of(route, &needs);
        let trip =
            |&(to, pixel): &(i32, i32)| Trip { to, ahead: (pixel / source.block - to).rem_euclid(stations) };
        let mut trips: Vec<Trip> = needs.iter().map(trip).collect();
        trips.sort_unstable();
        trips.dedup();

        let (lines, items, bytes) = (from.words(across), cargo.items(), from.word().bytes() as i32);
        let plan = |lines: i32| Conveyor::new(Ring::Line(axis, stations), &trips, lines * items);
        let whole = plan(lines);
        let for_a_line = (whole.steps() + 1) as u64 * items as u64 * bytes as u64;
        let most = (builder.costs.memory / SHARE_OF_MEMORY / for_a_line).clamp(1, lines as u64) as i32;
        let batches = (lines + most - 1) / most;
        let batch = (lines + batches - 1) / batches;
        let conveyor = if batches == 1 { whole } else { plan(batch) };
        builder.note(format!(
            "lines move along {axis}: {items} of {} cells are sent, one every {} hops",
            source.block,
            conveyor.steps()
        ));

        let slot_bytes = (batch * items + conveyor.most_lag()) * bytes;
        let size = (conveyor.steps() + 1) as u64 * slot_bytes as u64;
        let object = builder.lir.object(Unit::Vector, size, Role::Scratch);
        let inbox = |index: Val| Place { object, index: Some(index), offset: 0 };
        let station = self.index(&mut builder.lir, axis);
        let fill = border.constant().map(|fill| in_each_lane(&mut builder.lir, fill, to));
        Repetition::new(batches, i32::MAX).step(batch).in_order().each(builder, |builder, first| {
            // The last batch may overlap the one before.
            let first = builder.lir.min(first, i64::from(lines - batch));
            conveyor.run(
                builder,
                station,
                (batch * items, from.word()),
                |lir, number| {
                    let (line, item) = (lir.div(number, i64::from(items)), lir.rem(number, i64::from(items)));
                    let (line, cell) = (lir.add(first, line), cargo.cell(lir, station, item));
                    let start = lir.mul(cell, i64::from(from.layout.strides[axis]));
                    from.load(lir, across, start, line)
                },
                |lir, period, slot, word| {
                    let (slot, further) =
                        (lir.mul(slot, i64::from(slot_bytes)), lir.mul(period, i64::from(bytes)));
                    let index = lir.add(further, slot);
                    lir.store(inbox(index), from.word(), word, None);
                },
                None,
            );
            let copies = Repetition::new(batch, 1 + to.lanes()).brief();
            let cells =
                Repetition::new(window.cells as i32, OPERATIONS_TO_FIND + batch * (1 + to.lanes())).brief();
            cells.each(builder, |builder, cell| {
                let lir = &mut builder.lir;
                let (pixel, is_inside) = route.pixel(lir, station, cell);
                let (sender, back) =
                    (lir.div(pixel, i64::from(source.block)), lir.sub(i64::from(stations), station));
                let ahead = lir.add(sender, back);
                let ahead = lir.rem(ahead, i64::from(stations));
                let (arrival, item) =
                    (conveyor.arrival(lir, ahead, slot_bytes, bytes), cargo.item(lir, pixel));
                let further = lir.mul(item, i64::from(bytes));
                let found = lir.add(arrival, further);
                let found = confine(lir, found, size as i64 - i64::from(((batch - 1) * items + 1) * bytes));
                let start = lir.mul(cell, i64::from(to.layout.strides[axis]));
                copies.each(builder, |builder, line| {
                    let lir = &mut builder.lir;
                    let further = lir.mul(line, i64::from(items * bytes));
                    let (index, line) = (lir.add(found, further), lir.add(first, line));
                    let word = lir.load(inbox(index), from.word());
                    let word = fill.map_or(word, |fill| lir.select(is_inside, word, fill));
                    to.store(lir, across, start, line, word);
                });
            });
        });
        moved
    }
}

/// A word of a sheet, all of whose cells have this value.
fn in_each_lane(lir: &mut Builder, value: Val, sheet: Sheet) -> Val {
    let bits = match lir.kind(value) {
        Kind::Bool => lir.elem(Elem::BoolToInt, &[value]),
        Kind::Float => lir.elem(Elem::ToBits, &[value]),
        Kind::Int if sheet.word().bytes() > 4 => return value,
        Kind::Int => value,
    };
    let lane = (1 << (32 / sheet.lanes())) - 1;
    let low = lir.and(bits, lane);
    lir.mul(low, i64::from(u32::MAX) / lane)
}
