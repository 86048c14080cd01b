//! The mesh as the planner and the lowering see it.

use ir::{Affine, Axis, Border, Combine, Filter, Loop, Op, Size, Storage};
use kernel::graph::{
    BorderRule, Grid, Kernel, KernelBuilder, KernelTarget, Line, Node, Padding, Region, View,
};
use kernel::layer::LayerCall;
use kernel::loops::tiling::LARGEST_UNROLLED_BLOCK;
use kernel::lower::{Call, Conversion, Gather, Mapping, Recurrence, Resampled, Tiled, TimeLoop};
use kernel::sliding::{self, Slide};
use kernel::{CostModel, Style};
use lir::{Unit, Val};
use machine::MeshMachine;
use plan::{
    Capabilities, Domain, Facts, FusionCosts, Layout, Margins, PerAxis, Placement, Point, Reach, Routine,
    SlidingWindow, Summary, Support, TableCosts, Target,
};

use crate::bit_planes::pools::regrid;
use crate::bit_planes::{pack, store_for_packing, unpack};
use crate::blocks::{halo, wide_halos};
use crate::geometry::Geometry;
use crate::runs::Rectangle;
use crate::scatter::Terms;
use crate::tables::broadcast;
use crate::{blocks, costs};

/// A block of up to so many cells is likely to be unrolled, and then margins would be wasted.
const SMALL_BLOCK: i64 = 64;
/// Up to so many taps, the partial sums that a kernel shares save as much as a sliding sum does.
const MOST_SUMMED_TAPS: usize = 300;

pub struct Mesh {
    machine: MeshMachine,
    costs: CostModel,
}

impl Mesh {
    pub fn new(machine: &MeshMachine) -> Self {
        Self { machine: machine.clone(), costs: costs::model(machine) }
    }

    /// Each image has blocks of its own.
    fn geometry(&self, grid: Grid) -> Geometry {
        let pixels = Geometry::new(&self.machine, grid.image.with(Axis::X, grid.image.x / grid.channels));
        Geometry {
            size: grid.image,
            block: pixels.block.with(Axis::X, pixels.block.x * grid.channels),
            ..pixels
        }
    }
}

impl Target for Mesh {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: 0,
            gathers: Placement::Stored,
            mixes_sinks: true,
            updates_in_place: true,
        }
    }

    fn costs(&self) -> FusionCosts {
        // A store and a load have a slot of their own, so they take as long as one operation. A hop is cheaper than
        // any stage, so no halo is computed twice. Each store needs a pointer and a value, of about 16 free registers.
        FusionCosts { reload: 1, shares_lines: true, stores_per_nest: 8, fused_halo_rows: None }
    }

    fn fits_registers(&self, domain: Domain, is_bitwise: bool) -> bool {
        let Domain::Image(size) = domain else { return false };
        let size = Point::of(size);
        is_bitwise
            .then(|| self.words(size, Style::DEFAULT))
            .flatten()
            .unwrap_or(self.pixels(size))
            .fits_registers()
    }

    fn bits_in_a_word(&self, size: Size) -> u32 {
        self.words(Point::of(size), Style::DEFAULT)
            .filter(|_| size.channels() == 1)
            .map_or(0, |words| words.lanes.area() as u32)
    }

    fn resamples(&self, _: Size, _: Size, _: PerAxis<Affine>) -> bool {
        true
    }

    fn shares_gathers(&self) -> bool {
        true
    }

    fn interleaves_results(&self) -> bool {
        true
    }

    fn runs_recurrence(&self, _: &Facts, _: &Loop) -> bool {
        true
    }

    fn takes_rectangle(&self, size: Size, reach: Reach, storage: Storage, border: Border) -> bool {
        let turns_round = matches!(border, Border::Mirror | Border::Reflect);
        Geometry::new(&self.machine, Point::of(size)).suits_rectangle(reach, storage, turns_round)
    }

    fn indexes_halo(&self, size: Size, reach: Reach, storage: Storage) -> bool {
        let padded = self.pixels(Point::of(size)).extent + reach.union(Reach::default()).growth();
        padded.area() as u64 * u64::from(storage.bytes()) <= self.costs.memory / 2
    }

    fn slides(&self, size: Size, window: &SlidingWindow) -> bool {
        (window.summary != Summary::Sum || window.taps.len() > MOST_SUMMED_TAPS)
            && self.indexes_halo(size, window.reach(), window.storage())
            && sliding::summary_bytes(&self.costs, window) <= self.costs.memory / 3
            && sliding::table_bytes(window) <= u64::from(self.machine.controller.memory) / 2
    }

    fn predicts_cycles(&self) -> bool {
        true
    }

    fn table_costs(&self) -> Option<TableCosts> {
        Some(TableCosts {
            // A value crosses the array.
            start: f64::from(self.machine.columns + self.machine.rows) * f64::from(self.machine.latency.hop),
            entry: 1.5,
            lanes: self.machine.elements() as f64,
            longest: u64::MAX,
            indexed_bytes: self.costs.memory * 3 / 4,
        })
    }

    /// A block that is unrolled reads each channel where it lies, and so does the routine for rectangles.
    fn takes_long_rows(&self, size: Size, op: &Op) -> bool {
        let geometry = Geometry::new(&self.machine, Point::of(size));
        let is_rectangle = match op {
            Op::Template { filter, taps, .. }
                if *filter != Filter::Median && ir::taps::is_rectangle(taps) =>
            {
                let is_flat = taps.iter().all(|tap| tap.weight.real() == 1.0);
                (is_flat || *filter != Filter::Linear)
                    && geometry.suits_rectangle(Reach::of_taps(taps), Storage::U8, false)
            }
            _ => false,
        };
        geometry.block.area() > LARGEST_UNROLLED_BLOCK && !is_rectangle
    }

    fn has_layers(&self) -> bool {
        true
    }

    fn routine(&self, routine: Routine) -> Option<Support> {
        let fills_outputs = match routine {
            Routine::Histogram(_) | Routine::Reshape | Routine::Scan(..) | Routine::Rectangle(..) => true,
            Routine::Totals(..)
            | Routine::Scatter(_)
            | Routine::Grow { .. }
            | Routine::Label { .. }
            | Routine::Pixel(_) => false,
            _ => return None,
        };
        Some(Support { fills_outputs, has_by_product: false })
    }
}

impl KernelTarget for Mesh {
    fn run(&self, builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
        blocks::run(builder, kernel)
    }

    fn pad(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        source: Node,
        border: BorderRule,
        reach: Reach,
    ) -> Node {
        let stored = match builder.stored(source) {
            None if grid.extent.area() > SMALL_BLOCK => {
                let storage =
                    Storage::holding(builder.graph[source].kind, builder.range_with_border(source, border));
                let view = builder.allocate_with_room(grid, storage, reach);
                builder.store_in(grid, source, view)
            }
            _ => builder.store(grid, source),
        };
        builder.padded(stored, border, reach)
    }

    fn continue_line(&self, line: &mut dyn Line, grid: Grid, padding: Padding, position: i32) -> Val {
        self.geometry(grid).continue_line(line, grid, padding, position)
    }

    fn overhangs(&self, grid: Grid, padding: Padding, position: i32) -> bool {
        !self.geometry(grid).overhanging(grid, padding, position).is_empty()
    }

    fn is_ragged(&self, grid: Grid, axis: Axis) -> bool {
        self.geometry(grid).is_ragged(axis)
    }

    fn blocks(&self, axis: Axis) -> u32 {
        [self.machine.columns, self.machine.rows][axis as usize]
    }
}

impl Mapping for Mesh {
    fn cost_model(&self) -> CostModel {
        self.costs
    }

    fn pixels(&self, size: Point) -> Grid {
        Geometry::new(&self.machine, size).pixels()
    }

    fn words(&self, size: Point, style: Style) -> Option<Grid> {
        let mesh = Geometry::new(&self.machine, size);
        mesh.pooled_words().filter(|_| style.pools_bits).or(mesh.words())
    }

    fn coordinate(&self, builder: &mut KernelBuilder, grid: Grid, axis: Axis) -> Node {
        self.geometry(grid).coordinate(builder, grid, axis)
    }

    fn reduce(&self, builder: &mut KernelBuilder, grid: Grid, combine: Combine, source: Node) -> Val {
        self.geometry(grid).reduce(builder, grid, combine, source)
    }

    fn gather(&self, builder: &mut KernelBuilder, grid: Grid, gathers: &[Gather]) -> Vec<Node> {
        self.geometry(grid).gather(builder, gathers)
    }

    fn resample(&self, builder: &mut KernelBuilder, reads: &[Resampled]) -> Vec<Node> {
        self.geometry(reads[0].grid).resample(builder, reads)
    }

    fn recur(&self, builder: &mut KernelBuilder, recurrence: Recurrence) -> Vec<Node> {
        self.geometry(recurrence.grid).recur(builder, &recurrence)
    }

    fn slide(&self, builder: &mut KernelBuilder, grid: Grid, window: SlidingWindow, padded: Node) -> Node {
        let (from, range) = (halo::with_halo(builder, padded), window.results());
        let to = builder.allocate_in_memory(grid, Storage::holding(window.kind, range), Reach::default());
        let strides = builder.layout(from).strides;
        Slide::new(builder, window.into(), strides).run(builder, from, to, Region::of(grid.extent), None);
        builder.load(grid, to, range)
    }

    fn displaced(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        padded: Node,
        offsets: PerAxis<Node>,
        reach: Reach,
    ) -> Node {
        let view = halo::with_halo(builder, padded);
        let strides = builder.layout(view).strides;
        let [x, y] = Axis::BOTH.map(|axis| {
            let bytes = builder.mul(offsets[axis], i64::from(strides[axis]));
            builder.add(bytes, i64::from(reach[axis].low * strides[axis]))
        });
        let bytes = builder.add(x, y);
        builder.lookup(grid, view, bytes, builder.graph[padded].range)
    }

    fn convert(&self, builder: &mut KernelBuilder, conversions: &[Conversion]) -> Vec<Node> {
        let Some(size) = conversions.first().map(|it| it.grid.image) else { return Vec::new() };
        let (pixels, style) = (self.pixels(size), builder.style);
        let [words, stored] = [Style::DEFAULT, style]
            .map(|style| move || self.words(size, style).expect("the block can be a bit plane"));
        let packed = conversions.iter().filter(|conversion| conversion.layout == Layout::Bits);
        let packed = Vec::from_iter(packed.map(|conversion| conversion.source));
        if !packed.is_empty() {
            store_for_packing(builder, pixels, words(), &packed);
        }
        let convert = |&Conversion { source, grid, layout, output }: &Conversion| match layout {
            Layout::Indexed => broadcast(builder, grid, source),
            Layout::Bits => {
                let bits = pack(builder, pixels, words(), source);
                regrid(builder, bits, [words(), stored()])
            }
            _ => {
                let bits = regrid(builder, source, [stored(), words()]);
                unpack(builder, pixels, words(), bits, output)
            }
        };
        conversions.iter().map(convert).collect()
    }

    fn wants_margins(&self, grid: Grid, _: Margins) -> bool {
        grid.extent.area() > SMALL_BLOCK
    }

    fn fill_halo(&self, builder: &mut KernelBuilder, padded: Node) {
        halo::with_halo(builder, padded);
    }

    fn call(&self, builder: &mut KernelBuilder, call: Call) -> Node {
        let (mesh, source) = (&self.geometry(call.grid), call.operands[0]);
        match call.routine {
            Routine::Scan(.., None) => {
                let scan = call.scans()[0];
                let filled = call.output().and_then(|output| mesh.scan_into(builder, scan, source, output));
                filled.unwrap_or_else(|| mesh.scan(builder, scan, source))
            }
            Routine::Scan(..) => {
                let (scans, home) = (call.scans(), call.home(builder));
                mesh.scan_both_ways(builder, [scans[0], scans[1]], source, home)
            }
            Routine::Totals(combine, axis) => mesh.totals(builder, combine, axis, source),
            Routine::Rectangle(combine, reach, border) => {
                let (grid, home) = (call.grid, call.home(builder));
                let border = border.map(|_| match call.scalars[0] {
                    fill if grid.is_packed() => builder.lir.select(fill, grid.all_lanes(), 0),
                    fill => fill,
                });
                mesh.rectangle(builder, Rectangle { grid, combine, reach, border }, source, home)
            }
            Routine::Histogram(_) => {
                call.histogram(builder, |builder, histogram| mesh.histogram(builder, histogram))
            }
            Routine::Scatter(combine) => {
                let at = PerAxis::new(call.operands[1], call.operands[2]);
                let terms = Terms { combine, values: source, at, range: call.range };
                mesh.scatter(builder, &self.geometry(call.result_grid()), terms)
            }
            Routine::Grow { diagonal } => {
                let own = mesh.words().filter(|_| call.grid.is_packed()).unwrap_or(call.grid);
                let [seeds, allowed] =
                    [source, call.operands[1]].map(|it| regrid(builder, it, [call.grid, own]));
                let region = mesh.grow(builder, own, seeds, allowed, diagonal);
                regrid(builder, region, [own, call.grid])
            }
            Routine::Reshape if call.grid.unit == Unit::Scalar => {
                self.geometry(call.result_grid()).reshape(builder, &call)
            }
            Routine::Reshape => mesh.reshape(builder, &call),
            Routine::Label { diagonal } => mesh.label(builder, source, diagonal),
            Routine::Pixel(_) => {
                let pixel = mesh.pixel(builder, source, PerAxis::new(call.scalars[0], call.scalars[1]));
                builder.uniform(pixel)
            }
            other => unreachable!("the planner expands {other:?}"),
        }
    }

    fn layer(&self, builder: &mut KernelBuilder, call: &LayerCall) -> Vec<View> {
        crate::layer::run(builder, call)
    }

    fn tiles_time(&self, style: Style) -> bool {
        style.time_depth.is_some()
    }

    fn run_time_tiles(&self, steps: &mut TimeLoop) -> Result<Tiled, String> {
        let depth = steps.builder().style.time_depth.expect("the style has time tiles");
        let grid = steps.grid();
        Ok(Tiled::Some(wide_halos::run(steps, grid, grid.image, depth.into())?))
    }
}
