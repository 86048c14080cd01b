//! The DSP as the planner and the lowering see it.

use ir::{Affine, Axis, Combine, Filter, Op, Pass, Passes, Size, Storage};
use kernel::graph::{
    BorderRule, Derived, Grid, Kernel, KernelBuilder, KernelTarget, Node, NodeExpr, Resampling, View, confine,
};
use kernel::layer::LayerCall;
use kernel::loops::tiling;
use kernel::lower::{
    Call, Conversion, Gather, Mapping, RESERVED_BYTES, Recurrence, Resampled, Tiled, TimeLoop,
};
use kernel::{CostModel, Style, sliding};
use lir::{Function, Object, Place, Unit, Val};
use plan::{
    Capabilities, Facts, FusionCosts, Margins, PerAxis, Placement, Point, Reach, Routine, SlidingWindow,
    Summary, Support, TableCosts, Target,
};

use crate::dsp::Dsp;
use crate::stream::{copies, overlap, runs};
use crate::{lanes, pixel_loops};

/// The most rows by which the earlier stages of one pass may run ahead. A pass that is short of memory is cut in two.
const MOST_LEADING_ROWS: u32 = 1024;
/// A map whose steps are not whole brings in every pixel between those that it reads. Past this ratio it is a gather.
const SPARSEST_RATIO: i32 = 16;
/// Up to so many taps, the partial sums that a kernel shares save as much as a sliding sum does.
const MOST_SUMMED_TAPS: usize = 64;
/// A network sorts four times as many lanes as a histogram counts, so it wins until its values spill.
const MOST_SORTED_TAPS: usize = 42;

impl Target for Dsp {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: self.costs.lanes(),
            gathers: Placement::Stored,
            mixes_sinks: true,
            updates_in_place: true,
        }
    }

    fn costs(&self) -> FusionCosts {
        // Transfers overlap the computation, so a reload costs about one operation. Each store takes one of the few
        // transfers that can be in flight.
        FusionCosts {
            reload: 1,
            shares_lines: true,
            stores_per_nest: 8,
            fused_halo_rows: Some(MOST_LEADING_ROWS),
        }
    }

    fn resamples(&self, _: Size, _: Size, map: PerAxis<Affine>) -> bool {
        let is_dense =
            |Affine { scale, divisor, .. }| divisor == 1 || scale.abs() / divisor <= SPARSEST_RATIO;
        is_dense(map.x) && is_dense(map.y)
    }

    fn runs_recurrence(&self, facts: &Facts, looped: &ir::Loop) -> bool {
        pixel_loops::fits_registers(facts, &looped.body)
    }

    fn interleaves_results(&self) -> bool {
        true
    }

    fn indexes_halo(&self, _: Size, _: Reach, _: Storage) -> bool {
        true
    }

    fn slides(&self, _: Size, window: &SlidingWindow) -> bool {
        let most_in_a_kernel =
            if window.summary == Summary::Sum { MOST_SUMMED_TAPS } else { MOST_SORTED_TAPS };
        window.taps.len() > most_in_a_kernel
            && sliding::summary_bytes(&self.costs, window) <= self.costs.memory / 4
            && sliding::table_bytes(window) <= self.scalar_memory / 2
    }

    fn pixel_loop(&self, facts: &Facts, looped: &ir::Loop) -> Option<Placement> {
        pixel_loops::pays_on_registers(*self, facts, looped).then_some(Placement::Fused)
    }

    fn predicts_cycles(&self) -> bool {
        true
    }

    fn table_costs(&self) -> Option<TableCosts> {
        Some(TableCosts {
            // A pass waits for a transfer in and for one out, and a table's move for two more.
            start: 3.0 * self.dma.latency,
            entry: 8.0 / self.dma.bytes_per_cycle,
            lanes: self.costs.word_lanes().into(),
            longest: self.scalar_memory.saturating_sub(RESERVED_BYTES).max(RESERVED_BYTES) / 8,
            indexed_bytes: self.costs.memory * 5 / 8,
        })
    }

    /// A long row is combined tap by tap, so a wide window is faster as a run over each plane, unless it takes more than
    /// a modulo access to reach a plane. Three slots add, so a sum gains from a run only some taps later.
    fn takes_long_rows(&self, size: Size, op: &Op) -> bool {
        let Op::Template { filter, taps, .. } = op else { return true };
        let (width, is_flat) =
            (Reach::of_taps(taps).x.growth() + 1, taps.iter().all(|it| it.weight == taps[0].weight));
        match filter {
            _ if size.channels() > 4 => true,
            Filter::Min | Filter::Max => width < runs::shortest(Combine::Max),
            Filter::Linear if is_flat => width < runs::shortest(Combine::Sum) + 3,
            Filter::Linear | Filter::Median => true,
        }
    }

    fn stores_channels_together(&self) -> bool {
        true
    }

    fn has_layers(&self) -> bool {
        true
    }

    fn routine(&self, routine: Routine) -> Option<Support> {
        let fills_outputs = match routine {
            Routine::Histogram(_) | Routine::Scatter(_) | Routine::Scan(..) | Routine::Grow { .. } => true,
            Routine::Reshape | Routine::Totals(..) | Routine::Label { .. } | Routine::Pixel(_) => false,
            _ => return None,
        };
        Some(Support { fills_outputs, has_by_product: false })
    }
}

impl KernelTarget for Dsp {
    fn run(&self, builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
        match kernel.grid.unit {
            Unit::External => self.stream(builder, &kernel, None),
            _ => tiling::run_locally(builder, kernel),
        }
    }

    fn shortest_run(&self, combine: Combine) -> Option<i32> {
        Some(runs::shortest(combine))
    }

    fn banks(&self) -> u32 {
        self.banks
    }

    fn load_lanes(&self, builder: &mut KernelBuilder, place: Place, storage: Storage, stride: i32) -> Val {
        lanes::load(&mut builder.lir, place, storage, stride, builder.passes.enabled(Pass::ModuloAccess))
    }

    /// A tile computes its own halo. But no tile holds the opposite edge, so an image that wraps round gets its margins
    /// in external memory.
    fn pad(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        source: Node,
        border: BorderRule,
        reach: Reach,
    ) -> Node {
        if border != BorderRule::Wrap {
            let source =
                if builder.graph[source].grid.is_some() { source } else { builder.store(grid, source) };
            return builder.padded(source, border, reach);
        }
        let stored = builder.with_margins(grid, source, border, reach);
        let (padded, view) = (builder.padded(stored, border, reach), builder.in_memory(grid, stored));
        copies::wrap_margins(builder, view, grid.extent, reach);
        let load = builder.load(grid, view, builder.graph[padded].range);
        builder.remember(padded, Derived::Stored, load);
        padded
    }
}

impl Mapping for Dsp {
    fn cost_model(&self) -> CostModel {
        self.costs
    }

    fn pixels(&self, size: Point) -> Grid {
        self.sized(size).grid()
    }

    fn coordinate(&self, builder: &mut KernelBuilder, grid: Grid, axis: Axis) -> Node {
        builder.position(grid, axis)
    }

    fn reduce(&self, builder: &mut KernelBuilder, grid: Grid, combine: Combine, source: Node) -> Val {
        builder.fold(grid, combine, source)
    }

    fn gather(&self, builder: &mut KernelBuilder, grid: Grid, gathers: &[Gather]) -> Vec<Node> {
        let gather = |&Gather { source, from, at }: &Gather| {
            self.sized(grid.image).gather_pixels(builder, source, from.image, at)
        };
        gathers.iter().map(gather).collect()
    }

    fn resample(&self, builder: &mut KernelBuilder, all: &[Resampled]) -> Vec<Node> {
        let resample = |&Resampled { grid, source, from, map, border, reach, .. }: &Resampled| {
            let (view, reach) = (copies::external_view(builder, from, source), reach.union(Reach::default()));
            let resampling = Resampling { size: from.image, map, border, reach };
            builder.resampled(grid, view, resampling, builder.graph[source].range)
        };
        all.iter().map(resample).collect()
    }

    fn recur(&self, builder: &mut KernelBuilder, recurrence: Recurrence) -> Vec<Node> {
        self.sized(recurrence.grid.image).recurrence(builder, recurrence)
    }

    fn slide(&self, builder: &mut KernelBuilder, _: Grid, window: SlidingWindow, padded: Node) -> Node {
        let (kind, range) = (window.kind, window.results());
        builder.node(NodeExpr::Slid(window.into(), padded), kind, range)
    }

    fn displaced(
        &self,
        builder: &mut KernelBuilder,
        _: Grid,
        padded: Node,
        offsets: PerAxis<Node>,
        reach: Reach,
    ) -> Node {
        builder.nearby(padded, offsets, reach)
    }

    fn convert(&self, builder: &mut KernelBuilder, tables: &[Conversion]) -> Vec<Node> {
        let send = |&Conversion { source, grid, .. }: &Conversion| {
            builder.note(format!("a table of {} elements is copied to the vector unit", grid.extent.x));
            copies::send_to_vector_unit(builder, grid, source)
        };
        tables.iter().map(send).collect()
    }

    fn wants_margins(&self, _: Grid, margins: Margins) -> bool {
        margins.wraps
    }

    fn call(&self, builder: &mut KernelBuilder, call: Call) -> Node {
        let (dsp, source) = (self.sized(call.grid.image), call.operands[0]);
        match call.routine {
            Routine::Scan(..) => {
                let home = call.home(builder);
                dsp.scan(builder, &call.scans(), source, Some(home))
            }
            Routine::Totals(combine, axis) => dsp.totals(builder, combine, axis, source),
            Routine::Histogram(_) => {
                call.histogram(builder, |builder, histogram| dsp.histogram(builder, histogram))
            }
            Routine::Scatter(combine) => {
                let (grid, home) = (call.result_grid(), call.home(builder));
                let at = PerAxis::new(call.operands[1], call.operands[2]);
                let bins = dsp.scatter(builder, combine, source, at, grid.image, home);
                builder.load(grid, bins, call.range)
            }
            Routine::Grow { diagonal } => {
                let home = call.home(builder);
                dsp.grow_region(builder, [source, call.operands[1]], diagonal, home)
            }
            Routine::Reshape => copies::reshape(builder, &call),
            Routine::Label { diagonal } => dsp.label_regions(builder, source, diagonal),
            Routine::Pixel(_) => {
                let (view, lir) = (builder.in_memory(dsp.grid(), source), &mut builder.lir);
                let at = PerAxis::from_fn(|axis| {
                    confine(lir, call.scalars[axis as usize], i64::from(dsp.size[axis]) - 1)
                });
                let pixel = copies::fetch_pixel(builder, view, at);
                builder.uniform(pixel)
            }
            other => unreachable!("the planner expands {other:?}"),
        }
    }

    fn layer(&self, builder: &mut KernelBuilder, call: &LayerCall) -> Vec<View> {
        self.sized(call.grid.image).run_layer(builder, call)
    }

    fn tiles_time(&self, _: Style) -> bool {
        true
    }

    fn run_time_tiles(&self, steps: &mut TimeLoop) -> Result<Tiled, String> {
        self.sized(steps.grid().image)
            .run_in_time_tiles(steps)
            .map(|()| Tiled::All)
            .map_err(|refusal| refusal.to_string())
    }

    fn scalar_memory(&self) -> Option<u64> {
        Some(self.scalar_memory)
    }

    fn fetch_scalars(&self, builder: &mut KernelBuilder, objects: Vec<Object>) -> Vec<Object> {
        let external: Vec<Object> =
            objects.iter().map(|&object| builder.lir.move_to_external_memory(object)).collect();
        copies::copy_objects(builder, external.iter().zip(objects).map(|(&from, to)| [from, to]));
        external
    }

    fn send_scalars(&self, builder: &mut KernelBuilder, objects: Vec<Object>) -> Vec<Object> {
        let external: Vec<Object> =
            objects.iter().map(|&object| builder.lir.move_to_external_memory(object)).collect();
        copies::copy_objects(builder, objects.into_iter().zip(&external).map(|(from, &to)| [from, to]));
        external
    }

    fn start(&self, builder: &mut KernelBuilder) {
        // Shorter rows leave bandwidth unused.
        builder.lir.join_rows_below((self.dma.bytes_per_cycle * self.dma.row_cycles) as i32);
    }

    fn finish(&self, mut function: Function, passes: &Passes) -> Function {
        if passes.enabled(Pass::Schedule) {
            overlap::overlap_transfers(&mut function);
        }
        function
    }
}
