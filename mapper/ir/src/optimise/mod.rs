//! The optimiser's passes over whole modules.

mod compose;
mod dead_code;
mod decimate;
mod expand_loops;
mod gather;
mod hoist;
mod masks;
mod narrow;
mod reciprocals;
mod regions;
mod rotate;
mod sparse_tests;
mod tabulate;
mod template_loops;
mod truth_table;
mod window;

pub(crate) use compose::compose_templates;
pub use dead_code::remove_dead_code;
pub(crate) use decimate::decimate;
pub(crate) use expand_loops::expand_loops;
pub(crate) use gather::gather_templates;
pub(crate) use hoist::hoist;
pub(crate) use masks::propagate_under_masks;
pub(crate) use narrow::narrow_carried;
pub(crate) use reciprocals::divide_by_reciprocals;
pub(crate) use regions::recover_regions;
pub(crate) use rotate::rotate_loops;
pub(crate) use sparse_tests::test_sparsely;
pub(crate) use tabulate::tabulate_functions;
pub(crate) use template_loops::recover_template_loops;
