//! The styles in which a program may be mapped onto a mesh.

use ir::Axis;
use kernel::Style;
use machine::MeshMachine;

use crate::costs;

const WIDE_HALOS: [Style; 3] = [Style::of_depth(2), Style::of_depth(4), Style::of_depth(8)];

/// The styles that are worth predicting after the default one.
pub(crate) fn promising(machine: &MeshMachine) -> Vec<Style> {
    let mut styles = vec![
        Style { first_axis: Axis::Y, ..Style::DEFAULT },
        Style { keeps_to_axis: true, ..Style::DEFAULT },
        Style { first_axis: Axis::Y, keeps_to_axis: true, lanes: false, ..Style::DEFAULT },
        Style { pools_bits: true, ..Style::DEFAULT },
    ];
    // Each step of a time tile adds four loops: two for the border rule, and two for the strips of a frame.
    if f64::from(machine.latency.hop) >= 4.0 * costs::model(machine).loop_overhead {
        styles.extend(WIDE_HALOS);
    }
    styles
}

/// Every style that tuning tries.
pub fn all() -> Vec<Style> {
    let combinations = Style::combinations(&[
        &[|style| Style { keeps_to_axis: true, ..style }],
        &[|style| Style { lanes: false, ..style }],
        &[|style| Style { first_axis: Axis::Y, ..style }],
    ]);
    combinations
        .into_iter()
        .chain(WIDE_HALOS)
        .chain([Style { pools_bits: true, ..Style::DEFAULT }, Style::COMPACT])
        .collect()
}
