//! The choices that only the whole program's operations can settle. Each style is planned, and its cycles predicted.

use std::fmt;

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
    /// Where images are streamed: tiles are two to this power times as high as the cost model would have them.
    pub tile_scale: i32,
    /// The most steps of a time loop that share a trip or a halo exchange. Where images are streamed, the cost
    /// model chooses if it is not given.
    pub time_depth: Option<u32>,
}

impl Style {
    pub const DEFAULT: Self = Self {
        compact: false,
        first_axis: Axis::X,
        keeps_to_axis: false,
        lanes: true,
        lane_bytes: None,
        tile_scale: 0,
        time_depth: None,
    };
    pub const COMPACT: Self = Self { compact: true, lanes: false, ..Self::DEFAULT };

    /// The styles worth trying after the default one, where lanes are neighbouring pixels.
    pub const FOR_VECTORS: &[Self] =
        &[Self { lane_bytes: Some(1), ..Self::DEFAULT }, Self { lane_bytes: Some(2), ..Self::DEFAULT }];

    /// The same where each lane has a block.
    pub const FOR_BLOCKS: &[Self] = &[
        Self { first_axis: Axis::Y, ..Self::DEFAULT },
        Self { keeps_to_axis: true, ..Self::DEFAULT },
        Self { first_axis: Axis::Y, keeps_to_axis: true, lanes: false, ..Self::DEFAULT },
    ];

    /// Further ones for blocks, where hops are slow.
    pub const WIDE_HALOS: [Self; 3] = [Self::of_depth(2), Self::of_depth(4), Self::of_depth(8)];

    const fn of_depth(steps: u32) -> Self {
        Self { time_depth: Some(steps), ..Self::DEFAULT }
    }

    /// Every style that tuning tries, those nearest the default first.
    pub fn all(is_streamed: bool) -> Vec<Self> {
        let mut styles = vec![Self::DEFAULT];
        let mut vary = |changes: &[&dyn Fn(Self) -> Self]| {
            let changed: Vec<Self> =
                changes.iter().flat_map(|change| styles.iter().copied().map(change)).collect();
            styles.extend(changed);
        };
        if is_streamed {
            let [bytes, halves, words] =
                [1, 2, 4].map(|bytes| move |style| Self { lane_bytes: Some(bytes), ..style });
            vary(&[&bytes, &halves, &words]);
            let [half, twice, quarter, four_times] =
                [-1, 1, -2, 2].map(|tile_scale| move |style| Self { tile_scale, ..style });
            vary(&[&half, &twice, &quarter, &four_times]);
        } else {
            vary(&[&|style| Self { keeps_to_axis: true, ..style }]);
            vary(&[&|style| Self { lanes: false, ..style }]);
        }
        vary(&[&|style| Self { first_axis: Axis::Y, ..style }]);
        styles.extend(if is_streamed { [4, 16, 64].map(Self::of_depth) } else { Self::WIDE_HALOS });
        styles.push(Self::COMPACT);
        styles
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
            self.lane_bytes.map(|bytes| format!("{}-bit lanes", 8 * bytes)),
            (self.tile_scale != 0).then(|| format!("tile height x {height}{}", 1 << self.tile_scale.abs())),
            self.time_depth.map(|steps| format!("time tiles of {steps} steps")),
        ];
        let traits: Vec<String> = traits.into_iter().flatten().collect();
        f.write_str(&if traits.is_empty() { "the plain style".into() } else { traits.join(", ") })
    }
}
