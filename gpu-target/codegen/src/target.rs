//! The GPU as the optimiser and the planner see it.

use ir::Size;
use machine::GpuMachine;
use plan::{
    Affine, Capabilities, Facts, FusionCosts, PerAxis, Placement, Routine, Support, TableCosts, Target,
};

/// The operations that unrolling may add. The cores hide latency with other pixels, so they gain little from more.
const ROOM: u64 = 4000;

pub struct Gpu<'a>(pub &'a GpuMachine);

/// What the image optimiser assumes.
pub fn image_costs(machine: &GpuMachine, [width, height]: [u32; 2]) -> ir::Costs {
    let lanes = f64::from(4 * machine.group_pixels * machine.cores);
    ir::Costs {
        pixels: f64::from(width) * f64::from(height) / lanes,
        narrowest_bytes: 4,
        // The special unit and the texture unit serve one component at a time, beside the vector unit.
        division: 4.0,
        look_up: 8.0,
        shared_entry: 1.0,
        kept_byte: 2.0 * lanes / f64::from(machine.bytes_per_cycle),
        test: machine.controller.draw.into(),
        has_divergence: true,
        room: ROOM.min(u64::from(machine.instruction_words) / 4),
        approximates: true,
        ..ir::Costs::default()
    }
}

impl Target for Gpu<'_> {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: 0,
            gathers: Placement::Fused,
            mixes_sinks: false,
            updates_in_place: true,
        }
    }

    fn costs(&self) -> FusionCosts {
        let GpuMachine { cores, group_pixels, bytes_per_cycle, .. } = *self.0;
        FusionCosts {
            // Two bytes go out and come back, while each pixel of each core could have had so many words.
            reload: (4 * 4 * cores * group_pixels / bytes_per_cycle).clamp(2, 64),
            shares_lines: false,
            stores_per_nest: usize::MAX,
            // Pixels share no results, so each would compute all its neighbours again.
            fused_halo_rows: None,
        }
    }

    fn resamples(&self, _: Size, _: Size, _: PerAxis<Affine>) -> bool {
        true
    }

    fn moves_reads(&self) -> bool {
        true
    }

    fn runs_recurrence(&self, _: &Facts, _: &ir::Loop) -> bool {
        true
    }

    fn splits_templates(&self) -> bool {
        true
    }

    fn pixel_loop(&self, _: &Facts, _: &ir::Loop) -> Option<Placement> {
        Some(Placement::Fused)
    }

    fn table_costs(&self) -> Option<TableCosts> {
        let (start, lanes) = (self.0.controller.draw.into(), (self.0.cores * self.0.group_pixels).into());
        Some(TableCosts { start, entry: 0.5, lanes, longest: u64::MAX, indexed_bytes: u64::MAX })
    }

    fn stores_channels_together(&self) -> bool {
        true
    }

    fn routine(&self, routine: Routine) -> Option<Support> {
        (!matches!(
            routine,
            Routine::Scan(.., Some(_)) | Routine::Totals(..) | Routine::Shift(..) | Routine::Rectangle(..)
        ))
        .then_some(Support { fills_outputs: true, has_by_product: false })
    }
}
