//! Styles: choices that hold for a whole program. Each style is lowered, and the one with the best prediction wins.

use std::fmt;

use ir::Axis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    /// Prefer short code to fast code.
    pub compact: bool,
    /// The axis along which a separable template is applied first.
    pub first_axis: Axis,
    /// Whether every template starts along that axis regardless of cost, so that the templates of one image share their
    /// hops. Unrolled kernels advance along it too, so that few results of first stages are live.
    pub keeps_to_axis: bool,
    /// Whether narrow values may share a word.
    pub lanes: bool,
    /// Whether neighbouring units hold their bit planes in common, so that a word is part of one row.
    pub pools_bits: bool,
    /// On a SIMD target: the element size that fills one register, in every loop.
    pub lane_bytes: Option<u32>,
    /// On a tiled target: tiles are `2^tile_scale` times as high as the cost model would choose.
    pub tile_scale: i32,
    /// On a tiled target: whether low halos get line buffers too.
    pub always_lines: bool,
    /// Loops are chosen as if the machine had only so many registers.
    pub registers: Option<u32>,
    /// The most steps of a time loop that share a trip or a halo exchange. A target may choose by cost
    /// if it is not given.
    pub time_depth: Option<u32>,
}

type StyleChange = fn(Style) -> Style;

impl Style {
    pub const DEFAULT: Self = Self {
        compact: false,
        first_axis: Axis::X,
        keeps_to_axis: false,
        lanes: true,
        pools_bits: false,
        lane_bytes: None,
        tile_scale: 0,
        always_lines: false,
        registers: None,
        time_depth: None,
    };
    pub const COMPACT: Self = Self { compact: true, lanes: false, ..Self::DEFAULT };

    pub const fn of_depth(steps: u32) -> Self {
        Self { time_depth: Some(steps), ..Self::DEFAULT }
    }

    /// Every combination of one change or none from each group, those nearest the default first.
    pub fn combinations(groups: &[&[StyleChange]]) -> Vec<Self> {
        groups.iter().fold(vec![Self::DEFAULT], |styles, changes| {
            let changed = changes.iter().flat_map(|change| styles.iter().copied().map(change));
            styles.iter().copied().chain(changed).collect()
        })
    }
}

/// How it differs from the default style.
impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let height = if self.tile_scale < 0 { "1/" } else { "" };
        let traits = [
            self.compact.then(|| "short code".into()),
            (self.first_axis == Axis::Y).then(|| "columns first".into()),
            self.keeps_to_axis.then(|| "one axis for all templates".into()),
            (!self.lanes).then(|| "one pixel in each word".into()),
            self.pools_bits.then(|| "pooled bit planes".into()),
            self.lane_bytes.map(|bytes| format!("{}-bit lanes", 8 * bytes)),
            (self.tile_scale != 0).then(|| format!("tile height x {height}{}", 1 << self.tile_scale.abs())),
            self.always_lines.then(|| "line buffers for low halos".into()),
            self.registers.map(|count| format!("loops for {count} registers")),
            self.time_depth.map(|steps| format!("time tiles of {steps} steps")),
        ];
        let traits: Vec<String> = traits.into_iter().flatten().collect();
        f.write_str(&if traits.is_empty() { "the plain style".into() } else { traits.join(", ") })
    }
}
