//! Where a buffer's elements lie in memory, and the images that a draw binds to reach them.

use ir::{Axis, Storage};
use lir::{Object, Val};
use plan::{Point, Span};

/// One element for each point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub object: Object,
    /// A value of the controller, in bytes.
    pub base: Option<Val>,
    pub offset: u32,
    pub storage: Storage,
    pub extent: Point,
    /// Which of the elements of each pixel it is, and of how many.
    pub channel: u32,
    pub channels: u32,
    /// The bytes from row to row.
    pub pitch: u32,
    /// If the high words of 64-bit elements lie in a plane of their own, how many bytes after the low ones.
    pub high_plane: Option<u32>,
}

/// The operands of a `bind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub object: Object,
    pub base: Option<Val>,
    pub offset: u32,
    pub format: &'static str,
    pub channels: u32,
    pub extent: Point,
    pub step: u32,
    pub pitch: u32,
}

impl View {
    pub fn dense(object: Object, storage: Storage, extent: Point, (channel, channels): (u32, u32)) -> Self {
        let pitch = (extent.x as u32).wrapping_mul(channels * storage.bytes());
        Self { object, base: None, offset: 0, storage, extent, channel, channels, pitch, high_plane: None }
    }

    /// An image of 64-bit elements as two grey images, so that their words can go in fours too. A table stays whole, for
    /// the controller to load.
    pub fn split(self) -> Self {
        if self.storage != Storage::I64 || self.extent.y == 1 {
            return self;
        }
        let pitch = self.pitch / 2;
        Self { pitch, high_plane: Some(pitch.wrapping_mul(self.extent.y as u32)), ..self }
    }

    /// The bytes from one point to the next.
    pub fn stride(&self, axis: Axis) -> u32 {
        if axis == Axis::X {
            (self.channels * self.storage.bytes()) >> u32::from(self.high_plane.is_some())
        } else {
            self.pitch
        }
    }

    /// The views of its elements' low and high words, or else itself.
    pub fn words(self) -> Vec<View> {
        let word = |word: u32| match self.high_plane {
            Some(bytes) => {
                Self { storage: Storage::I32, offset: self.offset + word * bytes, high_plane: None, ..self }
            }
            None => Self {
                storage: Storage::I32,
                channel: 2 * self.channel + word,
                channels: 2 * self.channels,
                ..self
            },
        };
        if self.storage == Storage::I64 { vec![word(0), word(1)] } else { vec![self] }
    }

    /// `count` channels of each pixel, from the channel `first` on. Its elements must be no wider than a word.
    pub fn binding(&self, first: u32, count: u32) -> Binding {
        let format = match self.storage {
            Storage::Bool | Storage::U8 => "u8",
            Storage::I8 => "i8",
            Storage::U16 => "u16",
            Storage::I16 => "i16",
            Storage::U32 => "u32",
            Storage::I32 => "i32",
            Storage::I64 => unreachable!("a texel has no such channels"),
            Storage::F32 => "f32",
        };
        let Self { object, base, extent, pitch, .. } = *self;
        let offset = self.offset + first * self.storage.bytes();
        Binding { object, base, offset, format, channels: count, extent, step: self.stride(Axis::X), pitch }
    }

    /// The image of up to four channels that has its elements, and the channel that they are.
    pub fn texel(&self) -> (Binding, u8) {
        let first = self.channel / 4 * 4;
        (self.binding(first, (self.channels - first).min(4)), (self.channel % 4) as u8)
    }

    /// Some columns of a grey image, moved by `shift`, as texels whose channels are up to four neighbours.
    pub fn in_texels(&self, columns: Columns, shift: i32) -> Binding {
        let (extent, step) =
            (Point::new(columns.texels, self.extent.y), columns.lanes * self.storage.bytes());
        Binding { extent, step, ..self.binding((columns.first + shift) as u32, columns.lanes.min(4)) }
    }
}

impl Binding {
    pub fn texel_bytes(&self) -> u32 {
        let element = match self.format {
            "u8" | "i8" | "unorm8" => 1,
            "u16" | "i16" => 2,
            _ => 4,
        };
        self.channels * element
    }
}

/// The columns of a nest that one draw covers. Each of the draw's pixels does the work of `lanes` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Columns {
    pub first: i32,
    pub texels: i32,
    pub lanes: u32,
}

impl Columns {
    pub fn one_by_one(width: i32) -> Self {
        Self { first: 0, texels: width, lanes: 1 }
    }

    /// Runs of `lanes`, a multiple of four, whose reads within `reach` all lie inside the row. The columns at both ends
    /// go one by one.
    pub fn in_runs(width: i32, lanes: u32, reach: Span) -> Vec<Self> {
        let first = (-reach.low).clamp(0, width);
        let runs = Self { first, texels: (width - first - reach.high.max(0)).max(0) / lanes as i32, lanes };
        let end = first + runs.texels * lanes as i32;
        let parts = [runs, Self::one_by_one(first), Self { first: end, texels: width - end, lanes: 1 }];
        parts.into_iter().filter(|part| part.texels > 0).collect()
    }
}
