//! The loops of a recurrence along the lines of an image. One pass can go both down and across.

use ir::{Axis, Storage};
use kernel::Work;
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, View, when};
use lir::{Type, Val, Var};
use plan::{PerAxis, Point};

use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork, copies};
use crate::walk::{Column, Order, Vector, for_each_column, row_of};

/// The fewest vectors that go down a strip side by side, which share the cost of starting a loop, and the most.
const FEWEST_VECTORS: f64 = 2.0;
const MOST_VECTORS: f64 = 8.0;
/// The share of the registers that the results so far may take.
const REGISTER_SHARE: f64 = 0.25;
/// The results that are carried along each axis take at most `1 / CARRIED_SHARE` of the memory.
const CARRIED_SHARE: u64 = 4;
/// A strip has each image twice, and about as much again for the stages before the scan.
const STRIP_COPIES: u64 = 4;
/// A loop gets no further vectors once it has this many operations.
const LONGEST_BODY: f64 = 200.0;

/// Gives the next results from the last ones and a pixel of each source. Its last argument masks the lanes that hold
/// pixels, if not all do.
type Step<'s> = dyn Fn(&mut KernelBuilder, &[Val], &[Val], Option<Val>) -> Vec<Val> + 's;

#[derive(Clone, Copy)]
pub(super) enum Start<'s> {
    /// The result before a line's first pixel.
    Before(Val),
    /// Gives the first results from the first pixel.
    First(&'s dyn Fn(&mut KernelBuilder, &[Val]) -> Vec<Val>),
}

pub(super) struct Lines<'s> {
    pub sources: &'s [Node],
    pub results: &'s [Type],
    /// The results that are stored, and where.
    pub targets: &'s [(usize, View)],
    /// Along each axis that it runs, whether it runs backward. Where there are two, the results of going down are the
    /// pixels for going across.
    pub backward: PerAxis<Option<bool>>,
    /// An image whose last column or row gets the last value of the first result.
    pub totals: Option<View>,
    pub start: Start<'s>,
    pub step: &'s Step<'s>,
    /// The work of a step on 32-bit lanes, and the cycles from its last results to its next.
    pub work: Work,
    pub latency: f64,
}

impl Lines<'_> {
    pub fn run(&self, builder: &mut KernelBuilder, dsp: Dsp) {
        let (resident, PerAxis { x: across, y: down }) = (builder.resident_bytes, self.backward);
        let scanner = Scanner::new(builder, dsp, self);
        let carries = down.map(|backward| (scanner.start_carries(builder), backward));
        let column = self.totals.filter(|_| across.is_some());
        let column = column.map(|totals| row_of(builder, dsp.size.y, builder.views[totals].storage, None));
        let seams = across.and_then(|_| scanner.seams(builder));
        let mut body = |builder: &mut KernelBuilder, strip: &Strip| {
            if let Some((carries, backward)) = &carries {
                scanner.down(builder, strip, carries, *backward);
            }
            if let Some(backward) = across {
                scanner.across(builder, strip, down.is_some(), backward, column, seams.as_deref());
            }
        };
        builder.note(match across {
            Some(_) => format!("a scan with a row in each of {} lanes", scanner.rows),
            None => format!("a scan with a column in each lane, {} vectors at a time", scanner.vectors),
        });
        let axes = Axis::BOTH.into_iter().filter(|&axis| self.backward[axis].is_some());
        let cycles: f64 = axes.map(|axis| scanner.cycles[axis]).sum();
        let columns = f64::from(dsp.size.x) / f64::from(scanner.lanes * scanner.vectors as u32);
        let work = StripWork {
            sources: self.sources,
            targets: &Vec::from_iter(self.targets.iter().map(|&(_, view)| view)),
            backward: self.backward.map(|backward| backward == Some(true)),
            widest: (across.is_none() || seams.is_some()).then_some(if down.is_some() {
                scanner.widest
            } else {
                dsp.size.x
            }),
            column_lanes: across.map(|_| scanner.rows),
            needs_planes: false,
            loops_per_strip: down.map_or(0.0, |_| columns.ceil()),
            cycles_per_pixel: cycles / f64::from(builder.costs.word_lanes()),
            body: &mut body,
        };
        dsp.for_each_strip(builder, dsp.grid(), work);
        for &seam in seams.iter().flatten() {
            builder.lir.keep(builder.layout(seam).object);
        }
        if let Some(totals) = self.totals {
            let down = || (carries.expect("it runs along an axis").0[0], Axis::X);
            let (line, along) = column.map_or_else(down, |column| (column, Axis::Y));
            copies::send_last_line(builder, line, totals, dsp.size, along);
        }
        builder.resident_bytes = resident;
    }
}

struct Scanner<'r> {
    lines: &'r Lines<'r>,
    size: Point,
    /// Down the image: the lanes of a vector, and how many vectors go side by side.
    lanes: u32,
    vectors: i32,
    /// Across it: how many rows go side by side.
    rows: u32,
    /// How many lines can have their results carried. Past that, the bands of a scan down the image share one row.
    widest: i32,
    /// For a register of 32-bit lanes, along each axis.
    cycles: PerAxis<f64>,
}

impl<'r> Scanner<'r> {
    /// Takes as many independent vectors as hide the step's latency.
    fn new(builder: &KernelBuilder, dsp: Dsp, lines: &'r Lines<'r>) -> Self {
        let (costs, Lines { results, work, latency, .. }) = (builder.costs, lines);
        let words: f64 = results.iter().map(|ty| costs.words(ty.kind, ty.range)).sum();
        let bytes =
            results.iter().map(|ty| Storage::holding(ty.kind, ty.range).bytes().min(4)).fold(1, u32::max);
        let moved = (lines.sources.len() + lines.targets.len()) as f64 * words / results.len() as f64;
        // An indexed access takes the memory for a whole cycle.
        let accesses = PerAxis::new(costs.slots.memory, 1.0).map(|each| Work::memory(moved * each));
        let cycles = accesses.map(|accesses| costs.interval(*work + accesses));
        let most =
            (REGISTER_SHARE * f64::from(costs.registers) / words).min(LONGEST_BODY / work.operations());
        let chains = |axis: Axis, fewest: f64| {
            (latency / cycles[axis]).ceil().max(fewest).min(most).clamp(1.0, MOST_VECTORS) as u32
        };
        let rows = (costs.word_lanes() * chains(Axis::X, 1.0).next_power_of_two()).min(costs.lanes());
        let vectors = chains(Axis::Y, FEWEST_VECTORS) as i32;
        let pixel_bytes: u64 =
            results.iter().map(|ty| u64::from(Storage::holding(ty.kind, ty.range).bytes())).sum();
        let vectors_carried = (costs.memory / CARRIED_SHARE / pixel_bytes / u64::from(costs.lanes())).max(1);
        let widest = (vectors_carried * u64::from(costs.lanes())).min(i32::MAX as u64) as i32;
        Self { lines, size: dsp.size, lanes: costs.lanes() / bytes, vectors, rows, widest, cycles }
    }

    /// A column of each result so far, which is carried from each band to the next. There are none if enough whole rows
    /// fit the memory, or if the columns do not.
    fn seams(&self, builder: &mut KernelBuilder) -> Option<Vec<View>> {
        let sources = self
            .lines
            .sources
            .iter()
            .map(|&node| Storage::holding(builder.graph[node].kind, builder.graph[node].range));
        let images = sources.chain(self.lines.targets.iter().map(|&(_, view)| builder.views[view].storage));
        let row = images.map(|storage| u64::from(storage.bytes())).sum::<u64>() * self.size.x as u64;
        let fits = STRIP_COPIES * u64::from(builder.costs.word_lanes()) * row <= builder.costs.memory;
        let needs_bands = !fits && self.size.x > builder.costs.lanes() as i32;
        let column = |ty: &Type| row_of(builder, self.size.y, Storage::holding(ty.kind, ty.range), None);
        (needs_bands && self.size.y <= self.widest).then(|| self.lines.results.iter().map(column).collect())
    }

    /// A row of each result so far, which is carried from each strip to the next.
    fn start_carries(&self, builder: &mut KernelBuilder) -> Vec<View> {
        builder.lir.set_lanes(self.lanes);
        let start = if let Start::Before(start) = self.lines.start { Some(start) } else { None };
        let row = |ty: &Type| {
            row_of(builder, self.size.x.min(self.widest), Storage::holding(ty.kind, ty.range), start)
        };
        let carries = self.lines.results.iter().map(row).collect();
        builder.lir.set_lanes(0);
        carries
    }

    fn down(&self, builder: &mut KernelBuilder, strip: &Strip, carries: &[View], backward: bool) {
        builder.lir.set_lanes(self.lanes);
        let is_shared = self.size.x > self.widest;
        let carries: &[View] = &Vec::from_iter(carries.iter().map(|&row| {
            let start =
                if is_shared { builder.lir.int(0) } else { builder.bytes_into(row, strip.first_column) };
            let mut info = builder.views[row].clone();
            info.base = Some(start);
            builder.views.push(info)
        }));
        if let Start::Before(start) = self.lines.start
            && is_shared
        {
            when(builder, strip.is_first, |builder| {
                for_each_column(builder, strip.width, 1, true, |builder, column| {
                    let starts = column.starts(builder, carries);
                    write(builder, carries, Point::ZERO, &starts, &vec![start; carries.len()]);
                });
            });
        }
        let mut views = [&strip.sources[..], &strip.targets].concat();
        let mut strip = Strip { sources: Vec::new(), targets: Vec::new(), ..*strip };
        if let Start::First(first) = self.lines.start {
            let copy = |builder: &mut KernelBuilder, column: &Column, views: &[View]| {
                let [at, in_carries] = [views, carries].map(|views| column.starts(builder, views));
                let pixel = self.pixel(builder, views, Point::ZERO, &at);
                let results = first(builder, &pixel);
                self.store(builder, views, Point::ZERO, &at, &results);
                write(builder, carries, Point::ZERO, &in_carries, &results);
            };
            self.peel_first_row(builder, &mut strip, &mut views, backward, copy);
        }
        let order = if backward { Order::Upward } else { Order::Downward };
        for_each_column(builder, strip.width, self.vectors, true, |builder, column| {
            let starts = column.starts(builder, carries);
            let first = |vector: &Vector| {
                let carried = read(builder, carries, vector.cell, &starts);
                self.variables(builder, &carried)
            };
            let results: Vec<Vec<Var>> = column.vectors.iter().map(first).collect();
            column.for_each_row(builder, &strip, &views, order, |builder, pointers| {
                for (vector, results) in column.vectors.iter().zip(&results) {
                    let pixel = self.pixel(builder, &views, vector.cell, pointers);
                    let next = self.step(builder, results, &pixel, vector.inside);
                    self.store(builder, &views, vector.cell, pointers, &next);
                }
            });
            for (vector, results) in column.vectors.iter().zip(results) {
                let last: Vec<Val> = results.into_iter().map(|result| builder.lir.get(result)).collect();
                write(builder, carries, vector.cell, &starts, &last);
            }
        });
        builder.lir.set_lanes(0);
    }

    /// If the strip has the row where the lines start, runs `visit` along it, and takes it off the strip and its views.
    fn peel_first_row(
        &self,
        builder: &mut KernelBuilder,
        strip: &mut Strip,
        views: &mut [View],
        backward: bool,
        visit: impl Fn(&mut KernelBuilder, &Column, &[View]),
    ) {
        let lir = &mut builder.lir;
        let row = if backward { lir.sub(strip.rows, 1) } else { lir.int(0) };
        let position = lir.add(strip.first_row, row);
        let is_first = lir.eq(position, if backward { i64::from(self.size.y) - 1 } else { 0 });
        let peeled = lir.select(is_first, 1, 0);
        strip.rows = lir.sub(strip.rows, peeled);
        when(builder, is_first, |builder| {
            let views: Vec<View> = views.iter().map(|&view| from_row(builder, view, row)).collect();
            for_each_column(builder, strip.width, 1, true, |builder, column| visit(builder, column, &views));
        });
        if !backward {
            views.iter_mut().for_each(|view| *view = from_row(builder, *view, peeled));
        }
    }

    /// Scans the rows of the sources, or those of the targets in place. Lanes that are left over repeat the last row.
    fn across(
        &self,
        builder: &mut KernelBuilder,
        strip: &Strip,
        is_in_place: bool,
        backward: bool,
        totals: Option<View>,
        seams: Option<&[View]>,
    ) {
        let fewest = builder.costs.word_lanes();
        let lanes = i64::from(self.rows.min((strip.height as u32).next_power_of_two()).max(fewest));
        let views = [if is_in_place { &strip.targets[..] } else { &strip.sources }, &strip.targets].concat();
        let (width, seams) = (strip.width, seams.unwrap_or_default());
        let [starts, ends] = [backward, !backward].map(|side| strip.at_sides[usize::from(side)]);
        // Lanes that all have one address must not be taken for a run of pixels.
        let mut indexed = |&view: &View| {
            builder.view_of(
                Addressing { strides: Point::ZERO, ..builder.layout(view) },
                builder.views[view].storage,
            )
        };
        let seams: Vec<View> = seams.iter().map(&mut indexed).collect();
        let indexed: Vec<View> = views.iter().map(indexed).collect();
        builder.lir.set_lanes(lanes as u32);
        let rows = builder.lir.add(strip.rows, lanes - 1);
        let groups = builder.lir.div(rows, lanes);
        Counted::new(groups).from(0, lanes as i32).each(builder, |builder, first| {
            let lir = &mut builder.lir;
            let (lane, last) = (lir.each_lane(|lane| lane), lir.sub(strip.rows, 1));
            let row = lir.add(lane, first);
            let row = lir.min(row, last);
            let down = |&view: &View| builder.lir.mul(row, i64::from(builder.layout(view).strides.y));
            let downs: Vec<Val> = views.iter().map(down).collect();
            let visit = |builder: &mut KernelBuilder,
                         x: Val,
                         next: &dyn Fn(&mut KernelBuilder, &[Val]) -> Vec<Val>| {
                let column = Column { x, vectors: Vec::new() };
                let pointer = |(&view, &down): (&View, &Val)| {
                    let start = column.start(builder, view);
                    Some(builder.lir.add(start, down))
                };
                let pointers: Vec<Option<Val>> = views.iter().zip(&downs).map(pointer).collect();
                let pixel = match is_in_place {
                    true => read(builder, &indexed[..strip.targets.len()], Point::ZERO, &pointers),
                    false => self.pixel(builder, &indexed, Point::ZERO, &pointers),
                };
                let next = next(builder, &pixel);
                self.store(builder, &indexed, Point::ZERO, &pointers, &next);
                next
            };
            let (x, step) = if backward { (width - 1, -1) } else { (0, 1) };
            let in_image = builder.lir.add(row, strip.first_row);
            let in_seams = Vec::from_iter(seams.iter().map(|&seam| Some(builder.bytes_into(seam, in_image))));
            let (before, peeled) = match self.lines.start {
                _ if !starts => (read(builder, &seams, Point::ZERO, &in_seams), 0),
                Start::Before(start) => (vec![start; self.lines.results.len()], 0),
                Start::First(first) => {
                    let x = builder.lir.int(x.into());
                    (visit(builder, x, first), 1)
                }
            };
            let (results, steps) =
                (self.variables(builder, &before), builder.lir.int((width - peeled).into()));
            let columns = Counted::new(steps).from(x + peeled * step, step).independent(true);
            let step = |builder: &mut KernelBuilder, pixel: &[Val]| self.step(builder, &results, pixel, None);
            columns.each(builder, |builder, x| _ = visit(builder, x, &step));
            if !ends {
                let last: Vec<Val> = results.iter().map(|&result| builder.lir.get(result)).collect();
                write(builder, &seams, Point::ZERO, &in_seams, &last);
            }
            if let Some(totals) = totals.filter(|_| ends) {
                // The lanes that are left over write to later rows, which get their own totals afterwards.
                let x = builder.lir.add(strip.first_row, first);
                let (at, total) =
                    (Column { x, vectors: Vec::new() }.start(builder, totals), builder.lir.get(results[0]));
                builder.write_cell(totals, Point::ZERO, Some(at), total, None);
            }
        });
        builder.lir.set_lanes(0);
    }

    /// Loads the sources, whose views and pointers come first.
    fn pixel(
        &self,
        builder: &mut KernelBuilder,
        views: &[View],
        cell: Point,
        at: &[Option<Val>],
    ) -> Vec<Val> {
        let values =
            read(builder, &views[..self.lines.sources.len()], cell, at).into_iter().zip(self.lines.sources);
        values.map(|(value, &source)| builder.lir.assume(value, builder.graph[source].range)).collect()
    }

    /// Stores the wanted results, whose views and pointers come last.
    fn store(
        &self,
        builder: &mut KernelBuilder,
        views: &[View],
        cell: Point,
        at: &[Option<Val>],
        results: &[Val],
    ) {
        let wanted = Vec::from_iter(self.lines.targets.iter().map(|&(place, _)| results[place]));
        let first = views.len() - wanted.len();
        write(builder, &views[first..], cell, &at[first..], &wanted);
    }

    /// Variables for the results so far.
    fn variables(&self, builder: &mut KernelBuilder, values: &[Val]) -> Vec<Var> {
        let variable = |(&value, ty): (&Val, &Type)| {
            let variable = builder.lir.variable(ty.kind, ty.unit, ty.range);
            builder.lir.set(variable, value);
            variable
        };
        values.iter().zip(self.lines.results).map(variable).collect()
    }

    fn step(
        &self,
        builder: &mut KernelBuilder,
        results: &[Var],
        pixel: &[Val],
        inside: Option<Val>,
    ) -> Vec<Val> {
        let before: Vec<Val> = results.iter().map(|&result| builder.lir.get(result)).collect();
        let mut next = (self.lines.step)(builder, &before, pixel, inside);
        for ((next, &result), ty) in next.iter_mut().zip(results).zip(self.lines.results) {
            *next = builder.lir.assume(*next, ty.range);
            builder.lir.set(result, *next);
        }
        next
    }
}

fn read(builder: &mut KernelBuilder, views: &[View], cell: Point, at: &[Option<Val>]) -> Vec<Val> {
    views.iter().zip(at).map(|(&view, &at)| builder.read_cell(view, cell, at)).collect()
}

fn write(builder: &mut KernelBuilder, views: &[View], cell: Point, at: &[Option<Val>], values: &[Val]) {
    for ((&view, &at), &value) in views.iter().zip(at).zip(values) {
        builder.write_cell(view, cell, at, value, None);
    }
}

/// The rows of a buffer from `row` on.
fn from_row(builder: &mut KernelBuilder, view: View, row: Val) -> View {
    let (mut info, down) =
        (builder.views[view].clone(), builder.lir.mul(row, i64::from(builder.layout(view).strides.y)));
    info.base = info.base.map(|base| builder.lir.add(base, down));
    builder.views.push(info)
}
