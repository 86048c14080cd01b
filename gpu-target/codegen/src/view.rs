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
    pub storage: Storage,
    pub extent: Point,
    /// Which of the elements of each pixel it is, and of how many.
    pub channel: u32,
    pub channels: u32,
    /// The bytes from row to row.
    pub pitch: u32,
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
        Self { object, base: None, storage, extent, channel, channels, pitch }
    }

    /// The bytes from one point to the next.
    pub fn stride(&self, axis: Axis) -> u32 {
        if axis == Axis::X { self.channels * self.storage.bytes() } else { self.pitch }
    }

    /// How many of a texel's channels an element takes.
    pub fn words(&self) -> u32 {
        self.storage.bytes().div_ceil(4)
    }

    /// Whether neighbours in a row can be the channels of one texel.
    pub fn is_grey(&self) -> bool {
        self.channels * self.words() == 1
    }

    /// `count` words of each pixel, from the word `first` on.
    pub fn binding(&self, first: u32, count: u32) -> Binding {
        let format = match self.storage {
            Storage::Bool | Storage::U8 => "u8",
            Storage::I8 => "i8",
            Storage::U16 => "u16",
            Storage::I16 => "i16",
            Storage::U32 => "u32",
            Storage::I32 | Storage::I64 => "i32",
            Storage::F32 => "f32",
        };
        let Self { object, base, extent, pitch, .. } = *self;
        let offset = first * self.storage.bytes().min(4);
        Binding { object, base, offset, format, channels: count, extent, step: self.stride(Axis::X), pitch }
    }

    /// The image that has one word of its elements, and the channel that this word is.
    pub fn texel_of(&self, word: u32) -> (Binding, u8) {
        let word = self.channel * self.words() + word;
        let first = word / 4 * 4;
        (self.binding(first, (self.channels * self.words() - first).min(4)), (word % 4) as u8)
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
