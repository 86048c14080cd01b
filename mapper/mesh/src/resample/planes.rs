//! The channels of an image that is being moved, as they lie in each PE's memory.
//!
//! Channels move together if their rows lie side by side, since they then look like more lines of one image.

use ir::{Axis, Range, Storage};
use kernel::graph::{Addressing, Grid, KernelBuilder, Node, WORD_BYTES};
use lir::{Builder, Role, Unit, Val};
use plan::Point;

#[derive(Clone)]
pub struct Planes {
    pub layouts: Vec<Addressing>,
    pub storage: Storage,
    pub extent: Point,
    /// A grid for copies, but for its extent.
    grid: Grid,
}

impl Planes {
    /// Stores images of one grid, unless they lie in memory already.
    pub fn of(builder: &mut KernelBuilder, grid: Grid, images: &[Node], storage: Storage) -> Self {
        let layout = |&image: &Node| {
            let view = &builder.views[builder.stored_view(image)?];
            view.layout().filter(|_| view.storage == storage)
        };
        let layouts: Option<Vec<Addressing>> = images.iter().map(layout).collect();
        let planes = match layouts {
            Some(layouts) => Self::over(grid, layouts, storage),
            None => Self::over(grid, Vec::new(), storage).filled(builder, images),
        };
        builder.flush();
        planes
    }

    pub fn over(grid: Grid, layouts: Vec<Addressing>, storage: Storage) -> Self {
        Self { layouts, storage, extent: grid.extent, grid }
    }

    /// New planes for as many channels, side by side. They have `slack` bytes free before and after them.
    pub fn allocate(&self, lir: &mut Builder, extent: Point, slack: i32) -> Self {
        Self { extent, ..self.clone() }.with_channels(lir, self.layouts.len(), slack)
    }

    fn with_channels(self, lir: &mut Builder, channels: usize, slack: i32) -> Self {
        let (run, row) = (self.run_bytes(), self.run_bytes() * channels as u64);
        let object = lir.object(Unit::Vector, row * self.extent.y as u64 + 2 * slack as u64, Role::Scratch);
        let strides = Point::new(self.storage.bytes() as i32, row as i32);
        let layout =
            |channel| Addressing { object, offset: slack.wrapping_add((channel * run) as i32), strides };
        Self { layouts: (0..channels as u64).map(layout).collect(), ..self }
    }

    /// The bytes of one channel's row, in whole words.
    fn run_bytes(&self) -> u64 {
        (self.extent.x as u64 * u64::from(self.storage.bytes())).next_multiple_of(WORD_BYTES as u64)
    }

    fn filled(self, builder: &mut KernelBuilder, images: &[Node]) -> Self {
        let planes = self.with_channels(&mut builder.lir, images.len(), 0);
        for (&image, &layout) in images.iter().zip(&planes.layouts) {
            let view = builder.view_of(layout, planes.storage);
            builder.copy(Grid { extent: planes.extent, ..planes.grid }, image, view);
        }
        builder.flush();
        planes
    }

    /// The same cells with their channels side by side. They are copied, unless they are so already.
    pub fn joined(self, builder: &mut KernelBuilder) -> Self {
        let (first, run, channels) = (self.layouts[0], self.run_bytes() as i32, self.layouts.len() as i32);
        let strides = Point::new(self.storage.bytes() as i32, run.wrapping_mul(channels));
        let joined = (0..channels).map(|channel| Addressing {
            offset: first.offset + channel * run,
            strides,
            ..first
        });
        if channels == 1 || joined.eq(self.layouts.iter().copied()) { self } else { self.copied(builder) }
    }

    /// The same cells with their channels equally far apart, as interleaved ones are, and the first channel.
    pub fn evenly_spaced(self, builder: &mut KernelBuilder) -> (Self, Sheet) {
        match self.first_channel() {
            Some(sheet) => (self, sheet),
            None => self.copied(builder).evenly_spaced(builder),
        }
    }

    /// Given if the channels are equally far apart.
    pub fn first_channel(&self) -> Option<Sheet> {
        let (layout, storage, extent) = (self.layouts[0], self.storage, self.extent);
        let next_channel = self.layouts.get(1).map_or(0, |second| second.offset - layout.offset);
        let spaced = |channel: i32| Addressing { offset: layout.offset + channel * next_channel, ..layout };
        let is_even = (0..).zip(&self.layouts).all(|(channel, &own)| own == spaced(channel));
        is_even.then_some(Sheet { layout, storage, extent, next_channel })
    }

    pub fn copied(self, builder: &mut KernelBuilder) -> Self {
        let load = |&layout: &Addressing| {
            let view = builder.view_of(layout, self.storage);
            builder.load(Grid { extent: self.extent, ..self.grid }, view, Range::FULL)
        };
        let images: Vec<Node> = self.layouts.iter().map(load).collect();
        self.filled(builder, &images)
    }

    /// So many cells along an axis, from `first` on and `stride` apart.
    pub fn sliced(mut self, axis: Axis, first: i64, stride: i64, cells: i64) -> Self {
        for layout in &mut self.layouts {
            layout.offset = layout.place(Point::along(axis, first as i32), None).offset;
            layout.strides[axis] = layout.strides[axis].wrapping_mul(stride as i32);
        }
        Self { extent: self.extent.with(axis, cells as i32), ..self }
    }

    pub fn with_axes_swapped(mut self) -> Self {
        self.layouts.iter_mut().for_each(|layout| layout.strides = swapped(layout.strides));
        Self { extent: swapped(self.extent), ..self }
    }

    /// Joined planes as one image, in which each line along `axis` belongs to one channel.
    pub fn sheet(&self, axis: Axis) -> Sheet {
        let (layout, channels, storage) = (self.layouts[0], self.layouts.len() as i32, self.storage);
        let (extent, strides) = match axis {
            _ if channels == 1 => (self.extent, layout.strides),
            Axis::X => (
                self.extent.with(Axis::Y, self.extent.y * channels),
                layout.strides.with(Axis::Y, self.run_bytes() as i32),
            ),
            Axis::Y => (self.extent.with(Axis::X, layout.strides.y / layout.strides.x), layout.strides),
        };
        Sheet { layout: Addressing { strides, ..layout }, storage, extent, next_channel: 0 }
    }
}

pub fn swapped<T>(pair: plan::PerAxis<T>) -> plan::PerAxis<T> {
    plan::PerAxis::new(pair.y, pair.x)
}

/// Cells that are read and written as words, each of which holds some neighbours along one axis.
#[derive(Clone, Copy)]
pub struct Sheet {
    pub layout: Addressing,
    storage: Storage,
    pub extent: Point,
    /// The bytes from a line to the same one of the next channel, if channels are not lines of their own.
    pub next_channel: i32,
}

impl Sheet {
    /// The storage in which cells travel.
    pub fn word(self) -> Storage {
        if self.storage == Storage::I64 { Storage::I64 } else { Storage::U32 }
    }

    /// How many cells a word holds.
    pub fn lanes(self) -> i32 {
        (self.word().bytes() / self.storage.bytes()) as i32
    }

    /// How many words a line along `axis` takes.
    pub fn words(self, axis: Axis) -> i32 {
        (self.extent[axis] + self.lanes() - 1) / self.lanes()
    }

    /// Word `number` of the line along `axis` that starts `start` bytes in.
    pub fn load(self, lir: &mut Builder, axis: Axis, start: Val, number: Val) -> Val {
        let zero = lir.int(0);
        self.parts(lir, axis, start, number).into_iter().fold(zero, |word, (index, storage, shift)| {
            let part = lir.load(self.layout.place(Point::ZERO, Some(index)), storage);
            let part = lir.mul(part, 1 << shift);
            lir.add(word, part)
        })
    }

    pub fn store(self, lir: &mut Builder, axis: Axis, start: Val, number: Val, word: Val) {
        // Lanes past the line's end go first, so that its last cell overwrites them.
        for (index, storage, shift) in self.parts(lir, axis, start, number).into_iter().rev() {
            let part = lir.shr(word, shift);
            lir.store(self.layout.place(Point::ZERO, Some(index)), storage, part, None);
        }
    }

    /// The accesses that make up a word, each with its index and its lowest bit. Lanes past the line's end repeat its
    /// last cell.
    fn parts(self, lir: &mut Builder, axis: Axis, start: Val, number: Val) -> Vec<(Val, Storage, i64)> {
        let (Addressing { object, offset, strides }, bytes) = (self.layout, self.storage.bytes() as i32);
        let is_whole = strides[axis] == bytes
            && (offset | strides[axis.other()] | self.next_channel) % WORD_BYTES == 0
            && lir.function().objects[object].bytes.is_multiple_of(WORD_BYTES as u64);
        let (parts, storage) = match self.lanes() {
            2 if !is_whole => (2, Storage::U16),
            4 if !is_whole => (4, Storage::U8),
            _ => (1, self.word()),
        };
        let number = lir.assume(number, Range::new(0, i64::from(self.words(axis)) - 1));
        let first = lir.mul(number, i64::from(self.lanes()));
        let part = |lane: i32| {
            let cell = lir.add(first, i64::from(lane));
            let cell = lir.min(cell, i64::from(self.extent[axis]) - 1);
            let further = lir.mul(cell, i64::from(strides[axis]));
            (lir.add(start, further), storage, i64::from(8 * bytes * lane))
        };
        (0..self.extent[axis].min(parts)).map(part).collect()
    }
}
