//! The host as the planner sees it.

use plan::{
    Affine, Capabilities, Facts, FusionCosts, PerAxis, Placement, Routine, Support, TableCosts, Target,
};

/// A look-up costs about as much as one operation on this many pixels.
const PIXELS_OF_A_VECTOR: u64 = 16;

pub struct Host;

impl Host {
    /// What the image optimiser assumes.
    pub fn image_costs([width, height]: [u32; 2]) -> ir::Costs {
        let pixels = u64::from(width) * u64::from(height) / PIXELS_OF_A_VECTOR;
        ir::Costs { pixels: pixels as f64, ..ir::Costs::default() }
    }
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

    fn resamples(&self, _: ir::Size, _: ir::Size, _: PerAxis<Affine>) -> bool {
        true
    }

    /// A kernel with a loop computes one row at a time, which would slow the stencils that followed it there.
    fn pixel_loop(&self, _: &Facts, _: &ir::Loop) -> Option<Placement> {
        Some(Placement::Stored)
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
        (!matches!(routine, Routine::Totals(..)))
            .then_some(Support { fills_outputs: true, has_by_product: true })
    }
}
