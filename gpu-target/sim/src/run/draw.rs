//! One draw: its shader, its images and its pixels.

use std::ops::Range;

use super::image::Image;
use crate::code::{Format, Kind, Shader};

/// Groups are numbered down the columns of strips of this many rows of them, so that neighbours run close in time.
const STRIP_ROWS: usize = 4;

/// What the controller has set for the draws to come.
pub struct Bindings {
    pub textures: Vec<Option<Image>>,
    pub targets: Vec<Option<Image>>,
    pub constants: Vec<u32>,
}

pub struct Draw<'a> {
    pub shader: &'a Shader,
    bindings: &'a Bindings,
    pub width: usize,
    pub height: usize,
}

impl<'a> Draw<'a> {
    /// Fails if the images do not suit the shader.
    pub fn new(
        shader: &'a Shader,
        bindings: &'a Bindings,
        [width, height]: [usize; 2],
    ) -> Result<Self, String> {
        let bound = |file: char, images: &[Option<Image>], unit: usize| {
            images[unit].ok_or_else(|| format!("the shader uses `{file}{unit}`, to which no image is bound"))
        };
        if width.saturating_mul(height) > 1 << 32 {
            return Err(format!("a draw has at most 2^32 pixels, not {width}x{height}"));
        }
        for &texture in &shader.textures {
            bound('t', &bindings.textures, texture)?;
        }
        for &unit in shader.targets.iter().chain(&shader.scattered) {
            let (target, is_scattered) =
                (bound('o', &bindings.targets, unit)?, shader.scattered.contains(&unit));
            if is_scattered && target.format != Format::Word {
                return Err(format!("the shader scatters into `o{unit}`, which must then be u32 or i32"));
            }
            if !is_scattered && (width > target.width || height > target.height) {
                return Err(format!(
                    "the draw is {width}x{height}, but `o{unit}` is {}x{}",
                    target.width, target.height
                ));
            }
            let is_written =
                |texture: &&usize| bindings.textures[**texture].is_some_and(|it| it.overlaps(&target));
            if let Some(texture) = shader.textures.iter().find(is_written) {
                return Err(format!(
                    "`t{texture}` overlaps `o{unit}`, and a draw cannot read what it writes"
                ));
            }
        }
        let draw = Draw { shader, bindings, width, height };
        draw.check_channels().map(|()| draw)
    }

    fn check_channels(&self) -> Result<(), String> {
        for operation in self.shader.words.iter().flat_map(|word| &word.operations) {
            let (unit, image, last) = match (operation.kind, operation.sources[0].register) {
                (Kind::Read { filters, .. }, Some(unit)) => {
                    let image = self.texture(unit.index as usize);
                    if filters && !matches!(image.format, Format::Unorm8 | Format::Float) {
                        return Err(format!("the shader filters `{unit}`, which must then be unorm8 or f32"));
                    }
                    (unit, image, operation.sources[0].components.iter().map(|&it| it as usize).max())
                }
                (Kind::Scatter(_), _) => (
                    operation.dest,
                    self.target(operation.dest.index as usize),
                    operation.mask.iter().copied().max(),
                ),
                _ => continue,
            };
            if last >= Some(image.channels) {
                return Err(format!(
                    "the shader uses a channel of `{unit}` beyond the {} that it has",
                    image.channels
                ));
            }
        }
        Ok(())
    }

    pub fn texture(&self, unit: usize) -> Image {
        self.bindings.textures[unit].expect("it has been checked")
    }

    pub fn target(&self, unit: usize) -> Image {
        self.bindings.targets[unit].expect("it has been checked")
    }

    pub fn constants(&self) -> &'a [u32] {
        &self.bindings.constants
    }

    pub fn groups(&self) -> usize {
        self.width.div_ceil(2) * self.height.div_ceil(2)
    }

    pub fn strip_groups(&self) -> usize {
        STRIP_ROWS * self.width.div_ceil(2)
    }

    /// The top left pixel of each of some groups.
    pub fn corners(&self, groups: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
        groups.map(|group| {
            let (top, within) = (group / self.strip_groups() * STRIP_ROWS, group % self.strip_groups());
            let rows = STRIP_ROWS.min(self.height.div_ceil(2) - top);
            [2 * (within / rows), 2 * (top + within % rows)]
        })
    }
}
