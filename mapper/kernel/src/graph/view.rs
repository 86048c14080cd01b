//! Views: where computed images and tables are kept.

use cranelift_entity::entity_impl;
use ir::{Axis, Kind, Range, Storage};
use lir::{Object, Place, Role, Val};
use plan::{Point, Reach};

use super::{BorderRule, Grid, KernelBuilder};

pub const WORD_BYTES: i32 = 4;
/// A word with 1 in each byte.
pub const EACH_BYTE: i64 = 0x0101_0101;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct View(u32);
entity_impl!(View, "plane");

#[derive(Clone, Debug)]
pub struct ViewInfo {
    pub storage: Storage,
    pub home: Backing,
    /// Bytes that are added to every address, and known only at run time.
    pub base: Option<Val>,
    /// The free space around its cells, until a border rule claims it.
    room: Option<Reach>,
    /// The border that the view has margins for, and their size.
    pub margins: Option<(BorderRule, Reach)>,
    /// The batch of stores that fills it.
    pub batch: u32,
}

#[derive(Clone, Debug)]
pub enum Backing {
    Memory(Addressing),
    /// A value for each cell, in reading order.
    Registers {
        width: i32,
        cells: Vec<Option<Val>>,
    },
}

/// Cell `(x, y)` lies `offset + x * strides.x + y * strides.y` bytes into the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addressing {
    pub object: Object,
    pub offset: i32,
    pub strides: Point,
}

impl Addressing {
    /// Row by row with no gaps. A view too big for any machine gets wrong strides, but then it is refused.
    pub fn dense(object: Object, width: i32, pixel_bytes: i32) -> Self {
        Self { object, offset: 0, strides: Point::new(pixel_bytes, pixel_bytes.wrapping_mul(width)) }
    }

    pub fn place(self, cell: Point, index: Option<Val>) -> Place {
        let step = |axis| cell[axis].wrapping_mul(self.strides[axis]);
        let offset = self.offset.wrapping_add(step(Axis::X)).wrapping_add(step(Axis::Y));
        Place { object: self.object, index, offset }
    }
}

/// The key by which views with equal strides share a pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Walk {
    pub strides: Point,
    pub base: Option<Val>,
}

impl ViewInfo {
    pub fn walk(&self) -> Option<Walk> {
        Some(Walk { strides: self.layout()?.strides, base: self.base })
    }

    /// How many elements apart neighbouring lanes lie, where they share a memory.
    fn lane_stride(&self, lanes: u32, axis: Axis) -> i32 {
        self.layout()
            .filter(|_| lanes > 0)
            .map_or(1, |layout| layout.strides[axis] / self.storage.bytes() as i32)
    }

    pub fn layout(&self) -> Option<Addressing> {
        match self.home {
            Backing::Memory(layout) => Some(layout),
            Backing::Registers { .. } => None,
        }
    }

    pub fn holds(&self, kind: Kind, range: Range) -> bool {
        self.storage.kind() == kind && self.storage.holds(range)
    }

    pub fn varies(&self, axis: Axis) -> bool {
        self.layout().is_none_or(|layout| layout.strides[axis] != 0)
    }

    /// Whether its cells are narrower than a word, and each row is a run of whole aligned words.
    pub fn fills_words(&self) -> bool {
        let bytes = self.storage.bytes() as i32;
        self.layout().is_some_and(|Addressing { offset, strides, .. }| {
            offset % WORD_BYTES == 0
                && strides.y % WORD_BYTES == 0
                && bytes < WORD_BYTES
                && strides.x == bytes
        })
    }

    /// The range that even an undefined cell lies in.
    pub fn certain_range(&self) -> Range {
        if self.layout().is_some() { Range::of(self.storage) } else { Range::FULL }
    }
}

impl KernelBuilder<'_> {
    /// A view over memory that exists already.
    pub fn view_of(&mut self, layout: Addressing, storage: Storage) -> View {
        self.add_view(storage, Backing::Memory(layout))
    }

    /// A new view, in registers if the grid is small enough.
    pub fn allocate(&mut self, grid: Grid, storage: Storage) -> View {
        if grid.fits_registers() {
            self.view_of_values(grid, storage, vec![None; grid.extent.area() as usize])
        } else {
            self.allocate_in_memory(grid, storage, Reach::default())
        }
    }

    pub fn view_of_values(&mut self, grid: Grid, storage: Storage, cells: Vec<Option<Val>>) -> View {
        self.add_view(storage, Backing::Registers { width: grid.extent.x, cells })
    }

    /// A new view with room for the cells within `reach` of the grid's. Where there are margins, each row's
    /// own cells start a word, so that rows can be moved in words.
    pub fn allocate_in_memory(&mut self, grid: Grid, storage: Storage, reach: Reach) -> View {
        let reach = reach.union(Reach::default());
        let bytes = u64::from(storage.bytes());
        let alignment = if reach == Reach::default() { 1 } else { WORD_BYTES as u64 };
        let cells = |count: i32| (count as u64 * bytes).next_multiple_of(alignment);
        let before = cells(-reach.x.low);
        let row = before + cells(grid.extent.x + reach.x.high);
        let size = row * (grid.extent.y + reach.y.growth()) as u64;
        let object = self.lir.object(grid.unit, size.next_multiple_of(WORD_BYTES as u64), Role::Scratch);
        let offset = (before + row * -reach.y.low as u64) as i32;
        self.view_of(Addressing { object, offset, strides: Point::new(bytes as i32, row as i32) }, storage)
    }

    /// A new view with margins, which the first border rule that asks for them gets.
    pub fn allocate_with_room(&mut self, grid: Grid, storage: Storage, reach: Reach) -> View {
        let view = self.allocate_in_memory(grid, storage, reach);
        self.views[view].room = Some(reach);
        view
    }

    /// Whether a view has these margins for this border rule, or can be given them. The fill value lies in `range`.
    pub fn claim_margins(&mut self, view: View, border: BorderRule, reach: Reach, range: Range) -> bool {
        let info = &mut self.views[view];
        if info.storage.holds(range) && info.room.take_if(|room| *room == reach).is_some() {
            info.margins = Some((border, reach));
        }
        info.margins == Some((border, reach))
    }

    /// Where a view in memory lies.
    pub fn layout(&self, view: View) -> Addressing {
        self.views[view].layout().expect("the plane is in memory")
    }

    /// The same memory as whole words, if the view fills them.
    pub fn as_words(&mut self, view: View) -> Option<View> {
        let layout = self.views[view].layout().filter(|_| self.views[view].fills_words())?;
        let strides = layout.strides.with(Axis::X, WORD_BYTES);
        let words = self.view_of(Addressing { strides, ..layout }, Storage::U32);
        self.views[words].base = self.views[view].base;
        Some(words)
    }

    /// The byte offset of a table's element.
    pub fn bytes_into(&mut self, view: View, index: Val) -> Val {
        self.lir.mul(index, i64::from(self.views[view].storage.bytes()))
    }

    /// Loads one cell of a view that has been filled. `index` is an extra byte offset.
    pub fn read_cell(&mut self, view: View, cell: Point, index: Option<Val>) -> Val {
        let info = &self.views[view];
        match &info.home {
            Backing::Memory(layout) => {
                let (place, axis, target) = (layout.place(cell, index), self.direction.axis, self.target);
                let (storage, stride) = (info.storage, info.lane_stride(self.lir.lanes(), axis));
                match axis {
                    Axis::X => target.load_lanes(self, place, storage, stride),
                    Axis::Y => self.lir.load_strided(place, storage, stride as u32),
                }
            }
            Backing::Registers { width, cells } => {
                cells[(cell.y * width + cell.x) as usize].expect("the cell is written before it is read")
            }
        }
    }

    pub fn write_cell(
        &mut self,
        view: View,
        cell: Point,
        index: Option<Val>,
        value: Val,
        guard: Option<Val>,
    ) {
        let info = &mut self.views[view];
        let stride = info.lane_stride(self.lir.lanes(), self.direction.axis) as u32;
        match &mut info.home {
            Backing::Memory(layout) => {
                self.lir.store_strided(layout.place(cell, index), info.storage, stride, value, guard)
            }
            Backing::Registers { width, cells } => {
                assert!(guard.is_none(), "a guarded store needs a plane in memory");
                cells[(cell.y * *width + cell.x) as usize] = Some(value);
            }
        }
    }

    fn add_view(&mut self, storage: Storage, home: Backing) -> View {
        self.views.push(ViewInfo { storage, home, base: None, room: None, margins: None, batch: 0 })
    }
}
