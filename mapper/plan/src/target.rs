//! All that the planner knows of a target: what it can do, and what that costs.

use ir::{Affine, Border, Loop, Op, Size, Storage};

use crate::facts::Facts;
use crate::nest::{Domain, Routine};
use crate::sliding::SlidingWindow;
use crate::space::{PerAxis, Reach};

/// The defaults are those of the simplest target, which lowers one nest at a time and has no routines.
pub trait Target {
    fn capabilities(&self) -> Capabilities;

    fn costs(&self) -> FusionCosts;

    /// Whether each lane has so few points of a domain that its buffers are registers, and so cost nothing.
    fn fits_registers(&self, _: Domain, _is_bitwise: bool) -> bool {
        false
    }

    /// How many pixels of an image of this size a word of [`Layout::Bits`](crate::Layout::Bits) holds. 0 if it has no
    /// such layout.
    fn bits_in_a_word(&self, _: Size) -> u32 {
        0
    }

    /// Whether it takes an affine read as an [`Expr::Resample`](crate::Expr::Resample). If not, that is a gather.
    fn resamples(&self, _from: Size, _to: Size, _map: PerAxis<Affine>) -> bool {
        false
    }

    /// Whether a stage can read a stored image at any scalar offsets, as an [`Index::Moved`](crate::Index::Moved).
    fn moves_reads(&self) -> bool {
        false
    }

    /// Whether a buffer costs little if only the next nests read it, because they run together a tile at a time.
    fn chains_nests(&self) -> bool {
        false
    }

    /// Whether a gather that is a stage can read an input or an output where it lies, with no room after it.
    fn gathers_from_ports(&self) -> bool {
        false
    }

    /// Whether gathers that are stored gain from sharing a nest. None then reads the result of another.
    fn shares_gathers(&self) -> bool {
        false
    }

    /// Whether it can run a recurrence whose body is pointwise. If not, that gets its generic form.
    fn runs_recurrence(&self, _: &Facts, _: &Loop) -> bool {
        false
    }

    /// Whether a recurrence can write its results straight to the channels of an output.
    fn interleaves_results(&self) -> bool {
        false
    }

    /// Whether it can read such an image at offsets within `reach` that are only known at run time.
    fn indexes_halo(&self, _: Size, _: Reach, _: Storage) -> bool {
        false
    }

    /// Whether it reads such an image at all the offsets of `reach` faster by [`Routine::Rectangle`] than in a stage.
    fn takes_rectangle(&self, _: Size, _reach: Reach, _: Storage, _: Border) -> bool {
        false
    }

    /// Whether a wide template is faster as two stages: filters down its columns, and filters along a row of those.
    fn splits_templates(&self) -> bool {
        false
    }

    /// Whether it can slide such a window over an image of this size, and that pays.
    fn slides(&self, _: Size, _: &SlidingWindow) -> bool {
        false
    }

    /// How it would run a loop in which no pixel depends on another on registers, if it can and that pays.
    fn pixel_loop(&self, _: &Facts, _: &Loop) -> Option<Placement> {
        None
    }

    /// Whether it has a use for [`Program::samples`](crate::Program::samples).
    fn predicts_cycles(&self) -> bool {
        false
    }

    /// What it costs to work on tables as images. It must have [`Routine::Reshape`] to answer.
    fn table_costs(&self) -> Option<TableCosts> {
        None
    }

    /// Whether an operation that treats all channels alike is faster on an image of this size, which has long rows.
    fn takes_long_rows(&self, _: Size, _: &Op) -> bool {
        false
    }

    /// The furthest offset in long rows. Wider windows may have methods of their own, which work on planes.
    fn reach_in_long_rows(&self) -> i32 {
        8
    }

    /// Whether all the channels of an output must share a nest to be written once, however many they are.
    fn stores_channels_together(&self) -> bool {
        false
    }

    /// Whether it runs a [`LayerStep`](crate::LayerStep).
    fn has_layers(&self) -> bool {
        false
    }

    /// What its own form of a routine can do. Where it has none, the planner uses the generic one.
    fn routine(&self, _: Routine) -> Option<Support> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The longest run of a row that it can reorder by a shuffle, or 0.
    pub shuffle_lanes: u32,
    /// A gather that is a stage like any other reads a source with an indexed layout.
    pub gathers: Placement,
    /// Whether a nest that ends in a reduction or a routine can have stores too.
    pub mixes_sinks: bool,
    /// Whether a nest can overwrite an image that it reads without another buffer, as it must in an output.
    pub updates_in_place: bool,
}

/// Where work that is more than one step for each point goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Into the nests that use its results.
    Fused,
    /// Into a nest that stores its results.
    Stored,
}

#[derive(Clone, Copy, Debug)]
pub struct FusionCosts {
    /// How many operations on a point take as long as storing it and loading it again.
    pub reload: u32,
    /// Whether a stage that varies along one axis only is computed once for each line, and so is nearly free.
    pub shares_lines: bool,
    /// The most stores that gain from sharing a nest.
    pub stores_per_nest: usize,
    /// The most rows of halo that a stage may need and still be computed in the nest that reads its neighbours.
    /// `None` where that never pays, because fetching a neighbour's result is cheaper than computing it again.
    pub fused_halo_rows: Option<u32>,
}

/// Times are in operations of the scalar unit.
#[derive(Clone, Copy, Debug)]
pub struct TableCosts {
    /// To start a pass over an image, or a move between an image and a table.
    pub start: f64,
    /// To move one entry.
    pub entry: f64,
    /// How many entries take as long as one, in an image.
    pub lanes: f64,
    /// The most entries that the scalar unit's memory is sure to hold.
    pub longest: u64,
    /// The room for the tables that pixels index.
    pub indexed_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Support {
    /// Whether it can write its result straight to an output. If not, the result is a temporary, and the target may
    /// leave the last few operations on each point to the nests that read it.
    pub fills_outputs: bool,
    /// Whether it gives the [by-product](Routine::by_product) at no cost.
    pub has_by_product: bool,
}

/// The target's routine, unless the generic ones are being tested.
pub(crate) fn support(target: &dyn Target, routine: Routine, passes: &ir::Passes) -> Option<Support> {
    target.routine(routine).filter(|_| !passes.uses_generic_routines())
}
