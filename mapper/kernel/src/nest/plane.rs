//! Planes: where computed images and tables are kept.

use cranelift_entity::entity_impl;
use ir::{Axis, Kind, Range, Storage};

use super::{Border, Grid, Nests, Point, Reach};
use crate::lir::{Object, Role};
use crate::lir::{Place, Val};

pub const WORD_BYTES: i32 = 4;
/// A word with 1 in each byte.
pub const EACH_BYTE: i64 = 0x0101_0101;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Plane(u32);
entity_impl!(Plane, "plane");

#[derive(Clone, Debug)]
pub struct PlaneInfo {
    pub storage: Storage,
    pub home: Home,
    /// Bytes that are added to every address, and known only at run time.
    pub base: Option<Val>,
    /// The border that the plane has margins for, and their size.
    pub(super) margins: Option<(Border, Reach)>,
    /// The batch of stores that fills it.
    pub(super) batch: u32,
}

#[derive(Clone, Debug)]
pub enum Home {
    Memory(Layout),
    /// A value for each cell, in reading order.
    Registers {
        width: i32,
        cells: Vec<Option<Val>>,
    },
}

/// Cell `(x, y)` lies `offset + x * strides.x + y * strides.y` bytes into the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub object: Object,
    pub offset: i32,
    pub strides: Point,
}

impl Layout {
    /// Row by row with no gaps. A plane too big for any machine gets wrong strides, but then it is refused.
    pub fn dense(object: Object, width: i32, pixel_bytes: i32) -> Self {
        Self { object, offset: 0, strides: Point::new(pixel_bytes, pixel_bytes.wrapping_mul(width)) }
    }

    pub fn place(self, cell: Point, index: Option<Val>) -> Place {
        let step = |axis| cell[axis].wrapping_mul(self.strides[axis]);
        let offset = self.offset.wrapping_add(step(Axis::X)).wrapping_add(step(Axis::Y));
        Place { object: self.object, index, offset }
    }
}

/// Planes that are walked alike share a pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Walk {
    pub strides: Point,
    pub base: Option<Val>,
}

impl PlaneInfo {
    pub(super) fn walk(&self) -> Option<Walk> {
        Some(Walk { strides: self.layout()?.strides, base: self.base })
    }

    /// How many elements apart neighbouring lanes lie, where they share a memory.
    fn lane_stride(&self, lanes: u32, axis: Axis) -> u32 {
        self.layout()
            .filter(|_| lanes > 0)
            .map_or(1, |layout| layout.strides[axis] as u32 / self.storage.bytes())
    }

    pub fn layout(&self) -> Option<Layout> {
        match self.home {
            Home::Memory(layout) => Some(layout),
            Home::Registers { .. } => None,
        }
    }

    pub fn holds(&self, kind: Kind, range: Range) -> bool {
        self.storage.kind() == kind && (kind != Kind::Int || Range::of(self.storage).contains(range))
    }

    pub(super) fn varies(&self, axis: Axis) -> bool {
        self.layout().is_none_or(|layout| layout.strides[axis] != 0)
    }

    /// Whether its rows are runs of narrower cells that start words.
    pub(super) fn fills_words(&self) -> bool {
        let bytes = self.storage.bytes() as i32;
        self.layout().is_some_and(|Layout { offset, strides, .. }| {
            offset % WORD_BYTES == 0
                && strides.y % WORD_BYTES == 0
                && bytes < WORD_BYTES
                && strides.x == bytes
        })
    }

    /// What even a cell of junk lies in.
    pub(super) fn certain_range(&self) -> Range {
        if self.layout().is_some() { Range::of(self.storage) } else { Range::FULL }
    }
}

/// The narrowest storage for such values.
pub fn storage_for(kind: Kind, range: Range) -> Storage {
    match kind {
        Kind::Bool => Storage::Bool,
        Kind::Int => range.storage(),
        Kind::Float => Storage::F32,
    }
}

impl Nests<'_> {
    /// A plane over memory that exists already.
    pub fn view(&mut self, layout: Layout, storage: Storage) -> Plane {
        self.add_plane(storage, Home::Memory(layout))
    }

    /// A new plane, in registers if the grid is small enough.
    pub fn plane(&mut self, grid: Grid, storage: Storage) -> Plane {
        if grid.fits_registers() {
            self.plane_of_values(grid, storage, vec![None; grid.extent.area() as usize])
        } else {
            self.plane_in_memory(grid, storage, Reach::default())
        }
    }

    pub fn plane_of_values(&mut self, grid: Grid, storage: Storage, cells: Vec<Option<Val>>) -> Plane {
        self.add_plane(storage, Home::Registers { width: grid.extent.x, cells })
    }

    /// A new plane with room for the cells within `reach` of the grid's. Where there are margins, each row's
    /// own cells start a word, so that rows can be moved in words.
    pub fn plane_in_memory(&mut self, grid: Grid, storage: Storage, reach: Reach) -> Plane {
        let reach = reach.union(Reach::default());
        let bytes = u64::from(storage.bytes());
        let alignment = if reach == Reach::default() { 1 } else { WORD_BYTES as u64 };
        let cells = |count: i32| (count as u64 * bytes).next_multiple_of(alignment);
        let before = cells(-reach.x.low);
        let row = before + cells(grid.extent.x + reach.x.high);
        let size = row * (grid.extent.y + reach.y.growth()) as u64;
        let object = self.lir.object(grid.unit, size.next_multiple_of(WORD_BYTES as u64), Role::Scratch);
        let offset = (before + row * -reach.y.low as u64) as i32;
        self.view(Layout { object, offset, strides: Point::new(bytes as i32, row as i32) }, storage)
    }

    /// Where a plane in memory lies.
    pub fn layout(&self, plane: Plane) -> Layout {
        self.planes[plane].layout().expect("the plane is in memory")
    }

    /// The same memory as whole words, if the plane fills them.
    pub fn as_words(&mut self, plane: Plane) -> Option<Plane> {
        let layout = self.planes[plane].layout().filter(|_| self.planes[plane].fills_words())?;
        Some(self.view(Layout { strides: layout.strides.with(Axis::X, WORD_BYTES), ..layout }, Storage::U32))
    }

    /// One cell of a plane that is filled. `index` moves it on by so many bytes.
    pub fn read_cell(&mut self, plane: Plane, cell: Point, index: Option<Val>) -> Val {
        let info = &self.planes[plane];
        match &info.home {
            Home::Memory(layout) => self.lir.load_strided(
                layout.place(cell, index),
                info.storage,
                info.lane_stride(self.lir.lanes(), self.direction.axis),
            ),
            Home::Registers { width, cells } => {
                cells[(cell.y * width + cell.x) as usize].expect("the cell is written before it is read")
            }
        }
    }

    pub fn write_cell(
        &mut self,
        plane: Plane,
        cell: Point,
        index: Option<Val>,
        value: Val,
        guard: Option<Val>,
    ) {
        let info = &mut self.planes[plane];
        let stride = info.lane_stride(self.lir.lanes(), self.direction.axis);
        match &mut info.home {
            Home::Memory(layout) => {
                self.lir.store_strided(layout.place(cell, index), info.storage, stride, value, guard)
            }
            Home::Registers { width, cells } => {
                assert!(guard.is_none(), "a guarded store needs a plane in memory");
                cells[(cell.y * *width + cell.x) as usize] = Some(value);
            }
        }
    }

    fn add_plane(&mut self, storage: Storage, home: Home) -> Plane {
        self.planes.push(PlaneInfo { storage, home, base: None, margins: None, batch: 0 })
    }
}
