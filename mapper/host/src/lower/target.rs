//! The host as the planner sees it.

use ir::taps::{NEAR, has_row_runs, is_rectangle, is_too_large};
use ir::{Filter, Op, Size, Storage, Tap};
use plan::{
    Affine, Capabilities, Facts, FusionCosts, PerAxis, Placement, Routine, SlidingWindow, Support,
    TableCosts, Target,
};
use routines::MedianWindow;

/// A look-up costs about as much as one operation on this many pixels.
const PIXELS_OF_A_VECTOR: u64 = 16;

/// The operations that unrolling may add. Code costs no memory here, but it takes time to compile.
const ROOM: u64 = 10_000;
/// The offsets of long rows must fit a kernel's addresses.
const MOST_CHANNELS: u32 = 256;
/// Larger templates that have no simple shape become loops over shifts, which work on planes.
const MOST_TAPS_IN_LONG_ROWS: usize = 400;

pub struct Host;

impl Host {
    /// What the image optimiser assumes.
    pub fn image_costs([width, height]: [u32; 2]) -> ir::Costs {
        let pixels = u64::from(width) * u64::from(height) / PIXELS_OF_A_VECTOR;
        ir::Costs { pixels: pixels as f64, room: ROOM, sums_floats: true, ..ir::Costs::default() }
    }
}

/// Whether a median comes from histograms, and not from a sorting network or from loops.
pub(super) fn slides_median(taps: &[Tap], storage: Storage) -> bool {
    is_too_large(Filter::Median, taps, storage.kind()) && storage.bytes() <= MedianWindow::MOST_BYTES
}

impl Target for Host {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: 0,
            gathers: Placement::Fused,
            // A routine asks for its operands strip by strip, perhaps more than once.
            mixes_sinks: false,
            // Other threads are reading the rows around a strip while it is written.
            updates_in_place: false,
        }
    }

    fn costs(&self) -> FusionCosts {
        FusionCosts {
            // A core does about 12 vector operations while memory moves one vector, and a reload moves it twice.
            reload: 24,
            shares_lines: false,
            stores_per_nest: usize::MAX,
            // A strip is at least eight times as high as its halo, and two must fit an image of a few thousand rows.
            fused_halo_rows: Some(128),
        }
    }

    fn resamples(&self, _: Size, _: Size, _: PerAxis<Affine>) -> bool {
        true
    }

    /// A kernel with a loop computes one row at a time, which would slow the stencils that followed it there.
    fn pixel_loop(&self, _: &Facts, _: &ir::Loop) -> Option<Placement> {
        Some(Placement::Stored)
    }

    fn moves_reads(&self) -> bool {
        true
    }

    fn chains_nests(&self) -> bool {
        true
    }

    fn takes_long_rows(&self, size: Size, op: &Op) -> bool {
        let has_no_loops = match op {
            Op::Template { filter, taps, .. } if taps.len() > MOST_TAPS_IN_LONG_ROWS => {
                let is_flat = taps.iter().all(|tap| tap.weight == taps[0].weight);
                if *filter == Filter::Linear { is_flat && is_rectangle(taps) } else { has_row_runs(taps) }
            }
            _ => true,
        };
        size.channels() <= MOST_CHANNELS && has_no_loops
    }

    fn reach_in_long_rows(&self) -> i32 {
        NEAR.max as i32
    }

    fn slides(&self, _: Size, window: &SlidingWindow) -> bool {
        window.filter == Filter::Median && slides_median(&window.taps, window.storage())
    }

    fn splits_templates(&self) -> bool {
        true
    }

    fn interleaves_results(&self) -> bool {
        true
    }

    fn runs_recurrence(&self, _: &Facts, _: &ir::Loop) -> bool {
        true
    }

    /// Tables are interpreted, so it is compiling a kernel that takes long.
    fn table_costs(&self) -> Option<TableCosts> {
        Some(TableCosts {
            start: 2000.0,
            entry: 0.5,
            lanes: 100.0,
            longest: u64::MAX,
            indexed_bytes: u64::MAX,
        })
    }

    fn routine(&self, routine: Routine) -> Option<Support> {
        (!matches!(routine, Routine::Totals(..) | Routine::Shift(..)))
            .then_some(Support { fills_outputs: true, has_by_product: true })
    }
}
