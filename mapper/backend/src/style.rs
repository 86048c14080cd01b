//! The choices that the cost model cannot settle. A target maps with several styles and keeps the best code.

use ir::Axis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    /// Prefer short code to fast code.
    pub compact: bool,
    /// The axis along which a separable template is applied first.
    pub first_axis: Axis,
    /// Every template starts along that axis whatever it costs, so that the templates of one image share their
    /// hops. Nests that are written out advance along it too, so that few results of first stages are live.
    pub keeps_to_axis: bool,
    /// Whether narrow values may share a word.
    pub lanes: bool,
    /// Where each loop has its own number of lanes: the element size that fills a register in all of them.
    pub lane_bytes: Option<u32>,
}

impl Style {
    pub const DEFAULT: Self =
        Self { compact: false, first_axis: Axis::X, keeps_to_axis: false, lanes: true, lane_bytes: None };
    pub const COMPACT: Self = Self { compact: true, lanes: false, ..Self::DEFAULT };

    /// The styles worth trying after the default one, where lanes are neighbouring pixels.
    pub const FOR_VECTORS: &[Self] =
        &[Self { lane_bytes: Some(1), ..Self::DEFAULT }, Self { lane_bytes: Some(2), ..Self::DEFAULT }];

    /// The same for a program with templates, where each lane has a block.
    pub const ALTERNATIVES: &[Self] = &[
        Self { first_axis: Axis::Y, ..Self::DEFAULT },
        Self { keeps_to_axis: true, ..Self::DEFAULT },
        Self { first_axis: Axis::Y, keeps_to_axis: true, lanes: false, ..Self::DEFAULT },
    ];
}
