//! The interface that a target implements so that whole programs can be lowered for it.

use ir::{Affine, Axis, Combine, Passes, Range, Storage};
use lir::{Function, Object, Val};
use plan::{Direction, Layout, Margins, PerAxis, Point, Reach, Routine, SlidingWindow, Target};

use super::time_loops::TimeLoop;
use crate::graph::{BorderRule, Grid, KernelBuilder, KernelTarget, Node, TypedLoop, View};
use crate::layer::LayerCall;
use crate::{CostModel, Style};

/// How a target lays an image out, and how it reaches distant pixels.
///
/// Its answers as a [`Target`] decide which of the optional methods are ever called.
pub trait Mapping: Target + KernelTarget {
    fn cost_model(&self) -> CostModel;

    /// The grid of pixels that one unit iterates over, in an image of this size.
    fn pixels(&self, size: Point) -> Grid;

    fn coordinate(&self, builder: &mut KernelBuilder, grid: Grid, axis: Axis) -> Node;

    /// Combines all the cells of an image, or counts the pixels of a bit plane.
    fn reduce(&self, builder: &mut KernelBuilder, grid: Grid, combine: Combine, source: Node) -> Val;

    /// Does the gathers of a nest, and returns each result. There is only one, unless the target shares gathers.
    fn gather(&self, builder: &mut KernelBuilder, grid: Grid, gathers: &[Gather]) -> Vec<Node>;

    /// Reads a padded image at computed offsets, which count from the lowest corner of `reach`.
    fn displaced(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        padded: Node,
        offsets: PerAxis<Node>,
        reach: Reach,
    ) -> Node;

    /// Does the stores of one nest that change a layout, and returns each result.
    fn convert(&self, builder: &mut KernelBuilder, conversions: &[Conversion]) -> Vec<Node>;

    /// Whether an image that is stored should get these margins.
    fn wants_margins(&self, grid: Grid, margins: Margins) -> bool;

    /// The grid of a bit plane.
    fn words(&self, _size: Point, _: Style) -> Option<Grid> {
        None
    }

    /// Fills the margins of a padded image now, if they are filled once for all its readers.
    fn fill_halo(&self, _: &mut KernelBuilder, _padded: Node) {}

    /// For each resampling of a nest, an image that can be read at the offsets of its reach. The map holds there too.
    fn resample(&self, _: &mut KernelBuilder, _: &[Resampled]) -> Vec<Node> {
        unreachable!("the target resamples nothing")
    }

    /// Applies a large template to a padded image.
    fn slide(&self, _: &mut KernelBuilder, _: Grid, _: SlidingWindow, _padded: Node) -> Node {
        unreachable!("the target slides no window")
    }

    /// Runs a recurrence. Returns a load of each of the results that are wanted.
    fn recur(&self, _: &mut KernelBuilder, _: Recurrence) -> Vec<Node> {
        unreachable!("the target runs no recurrence")
    }

    /// Runs one of the target's routines. Returns its image or table, or its scalar as a uniform node.
    fn call(&self, _: &mut KernelBuilder, call: Call) -> Node {
        unreachable!("the target has no {:?}", call.routine)
    }

    /// Runs a layer, and returns the view of each result.
    fn layer(&self, _: &mut KernelBuilder, _: &LayerCall) -> Vec<View> {
        unreachable!("the target has no layers")
    }

    /// Whether, in this style, it runs several steps of a loop for each transfer or halo exchange.
    fn tiles_time(&self, _: Style) -> bool {
        false
    }

    /// Runs some steps of a loop in time tiles, or says why it cannot.
    fn run_time_tiles(&self, _: &mut TimeLoop) -> Result<Tiled, String> {
        unreachable!("the target has no time tiles")
    }

    /// The bytes of the scalar unit's memory, if tables can also lie in external memory.
    fn scalar_memory(&self) -> Option<u64> {
        None
    }

    /// Fills the scalar unit's input objects before their first use. Returns the objects that the listing names for
    /// them.
    fn fetch_scalars(&self, _: &mut KernelBuilder, objects: Vec<Object>) -> Vec<Object> {
        objects
    }

    /// The same for the results in the scalar unit, at the end of the program.
    fn send_scalars(&self, _: &mut KernelBuilder, objects: Vec<Object>) -> Vec<Object> {
        objects
    }

    /// Prepares the builder, before anything is lowered.
    fn start(&self, _: &mut KernelBuilder) {}

    /// A last rewrite of the whole function.
    fn finish(&self, function: Function, _: &Passes) -> Function {
        function
    }
}

/// Cells that are to be stored in another layout.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub source: Node,
    pub grid: Grid,
    pub layout: Layout,
    /// Where the result must go, if it is an output.
    pub output: Option<View>,
}

/// A read of `source` at computed coordinates, which lie inside it.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    pub source: Node,
    /// The source's grid.
    pub from: Grid,
    pub at: PerAxis<Node>,
}

/// A [`plan::Resampling`] whose source is a node.
#[derive(Clone, Copy, Debug)]
pub struct Resampled {
    pub grid: Grid,
    /// The contents of a buffer. A routine may have left some operations on them.
    pub source: Node,
    /// Whether the buffer may be overwritten while the result is still read.
    pub is_variable: bool,
    /// The source's grid.
    pub from: Grid,
    pub map: PerAxis<Affine>,
    pub border: BorderRule,
    pub reach: Reach,
    /// An output that is to hold the result as it is. The target may fill it, and give a load of it.
    pub output: Option<View>,
}

/// A loop along each line of a grid. The first results are the initial values of its carried ones, which are among
/// its inputs. [`LoopEmitter::iteration`](crate::loops::LoopEmitter::iteration) gives each next.
pub struct Recurrence<'r> {
    pub grid: Grid,
    pub direction: Direction,
    pub step: &'r TypedLoop,
    /// One for each of the step's inputs.
    pub inputs: &'r [Node],
    /// The position of each wanted result among the carried values, and the output that it is bound for.
    pub results: &'r [(usize, Option<View>)],
}

/// A call of a routine.
pub struct Call<'c> {
    pub routine: Routine,
    /// The operands' grid, which is that of bit planes if they are.
    pub grid: Grid,
    pub operands: &'c [Node],
    /// The position of a single pixel has been clamped to the image.
    pub scalars: &'c [Val],
    pub(super) result: Option<(Grid, Storage, Option<View>)>,
    /// The range of the result.
    pub range: Range,
}

impl Call<'_> {
    /// A view for the result: the output that it goes to, or else a new one.
    pub fn home(&self, builder: &mut KernelBuilder) -> View {
        let (grid, storage, output) = self.result.expect("the routine fills a buffer");
        output.unwrap_or_else(|| builder.allocate(grid, storage))
    }

    /// How the result is stored.
    pub fn storage(&self) -> Storage {
        self.result.expect("the routine fills a buffer").1
    }

    /// The output that the result goes to, if it goes to one.
    pub fn output(&self) -> Option<View> {
        self.result?.2
    }

    /// The grid of the result.
    pub fn result_grid(&self) -> Grid {
        self.result.expect("the routine fills a buffer").0
    }

    /// The one or two scans that the call performs.
    pub fn scans(&self) -> Vec<Scan> {
        let Routine::Scan(combine, first, second) = self.routine else { unreachable!("it is a scan") };
        [first]
            .into_iter()
            .chain(second)
            .map(|way| Scan { combine, axis: way.axis, backward: way.backward })
            .collect()
    }

    /// Calls `count` to fill the table of a histogram, and returns a load of that table.
    pub fn histogram(
        &self,
        builder: &mut KernelBuilder,
        count: impl FnOnce(&mut KernelBuilder, Histogram),
    ) -> Node {
        let Routine::Histogram(combine) = self.routine else { unreachable!("it is a histogram") };
        let (table, grid) = (self.home(builder), self.result_grid());
        let (source, weight) = (self.operands[0], self.operands.get(1).copied());
        count(builder, Histogram { combine, source, weight, bins: grid.extent.x as u32, table });
        builder.load(grid, table, self.range)
    }
}

/// A prefix scan over an image.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub combine: Combine,
    pub axis: Axis,
    pub backward: bool,
}

/// A histogram, and the table that it goes to.
#[derive(Clone, Copy, Debug)]
pub struct Histogram {
    pub combine: Combine,
    pub source: Node,
    pub weight: Option<Node>,
    pub bins: u32,
    pub table: View,
}

/// How many steps of a loop have run in time tiles.
pub enum Tiled {
    All,
    /// The index of the next step, and the number of those that are left.
    Some([Val; 2]),
}
