//! The styles in which a program may be mapped onto a DSP.

use ir::Axis;
use kernel::Style;

/// The styles that are worth predicting after the default one.
pub(crate) const PROMISING: &[Style] =
    &[lanes::<1>(Style::DEFAULT), lanes::<2>(Style::DEFAULT), lines(Style::DEFAULT)];

/// Every style that tuning tries.
pub fn all() -> Vec<Style> {
    let combinations = Style::combinations(&[
        &[lanes::<1>, lanes::<2>, lanes::<4>],
        &[tiles::<-1>, tiles::<1>, tiles::<-2>, tiles::<2>],
        &[lines],
        &[|style| Style { first_axis: Axis::Y, ..style }],
    ]);
    combinations.into_iter().chain([4, 16, 64].map(Style::of_depth)).chain([Style::COMPACT]).collect()
}

const fn lanes<const BYTES: u32>(style: Style) -> Style {
    Style { lane_bytes: Some(BYTES), ..style }
}

const fn lines(style: Style) -> Style {
    Style { always_lines: true, ..style }
}

fn tiles<const SCALE: i32>(style: Style) -> Style {
    Style { tile_scale: SCALE, ..style }
}
