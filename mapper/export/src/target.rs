//! C as the planner sees it.

use ir::taps::{NEAR, is_too_large};
use ir::{Filter, Op, Size, Storage, Tap};
use plan::{
    Affine, Capabilities, Facts, FusionCosts, PerAxis, Placement, Routine, SlidingWindow, Support, Target,
};

/// Larger templates may become loops over shifts, which work on planes.
const MOST_TAPS_IN_LONG_ROWS: usize = 400;

pub struct PortableC;

impl PortableC {
    /// What the image optimiser assumes: a megapixel, in vectors of eight words.
    pub fn image_costs() -> ir::Costs {
        ir::Costs {
            pixels: f64::from(1 << 17),
            // Compilers leave a look-up to the scalar unit, one lane at a time.
            look_up: 16.0,
            // Code costs little memory here, but it takes time to compile.
            room: 10_000,
            sums_floats: true,
            ..ir::Costs::default()
        }
    }
}

/// Whether a median comes from a histogram, and not from a sorting network or from loops.
pub fn slides_median(taps: &[Tap], storage: Storage) -> bool {
    is_too_large(Filter::Median, taps, storage.kind()) && storage.bytes() <= 2
}

impl Target for PortableC {
    fn capabilities(&self) -> Capabilities {
        // Other threads read the rows around a band while it is written, so nothing is updated in place.
        Capabilities {
            shuffle_lanes: 0,
            gathers: Placement::Fused,
            mixes_sinks: false,
            updates_in_place: false,
        }
    }

    fn costs(&self) -> FusionCosts {
        FusionCosts {
            reload: 24,
            shares_lines: false,
            stores_per_nest: usize::MAX,
            fused_halo_rows: Some(128),
        }
    }

    fn resamples(&self, _: Size, _: Size, _: PerAxis<Affine>) -> bool {
        true
    }

    fn moves_reads(&self) -> bool {
        true
    }

    fn gathers_from_ports(&self) -> bool {
        true
    }

    fn runs_recurrence(&self, _: &Facts, _: &ir::Loop) -> bool {
        true
    }

    fn interleaves_results(&self) -> bool {
        true
    }

    fn splits_templates(&self) -> bool {
        true
    }

    fn slides(&self, _: Size, window: &SlidingWindow) -> bool {
        window.filter == Filter::Median && slides_median(&window.taps, window.storage())
    }

    fn pixel_loop(&self, _: &Facts, _: &ir::Loop) -> Option<Placement> {
        Some(Placement::Stored)
    }

    fn takes_long_rows(&self, _: Size, op: &Op) -> bool {
        !matches!(op, Op::Template { taps, .. } if taps.len() > MOST_TAPS_IN_LONG_ROWS)
    }

    fn reach_in_long_rows(&self) -> i32 {
        NEAR.max as i32
    }

    fn routine(&self, routine: Routine) -> Option<Support> {
        let lacks = matches!(
            routine,
            Routine::Scan(.., Some(_)) | Routine::Totals(..) | Routine::Shift(..) | Routine::Rectangle(..)
        );
        (!lacks).then_some(Support { fills_outputs: true, has_by_product: true })
    }
}
