//! Binds a pass to the scalars and tables of a run, and lays out the scratch memory of a thread that runs it.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use ir::{Axis, Border, Literal};
use plan::PerAxis;
use routines::Vectors;
use routines::processor::CACHE_LINE;

use super::Run;
use super::borders::{Continuation, reduced};
use super::calls::interior;
use crate::lower::{Body, RowPass};
use crate::memory::Pool;
use crate::rows::{AxisMap, Channel, RowKernel, RowOperand, RowSet, TABLE_PADDING};

/// Rows in memory.
#[derive(Clone, Copy)]
pub struct Raster {
    /// The address of row 0, which may lie outside the memory.
    pub start: *mut u8,
    pub pitch: usize,
    /// The first and the last row that the memory holds. A kernel of several rows may ask for others, for results that
    /// are not kept.
    held: [usize; 2],
}

// SAFETY: threads write only the rows of their own tiles, and nothing that a pass reads is written during it.
#[allow(unsafe_code)]
unsafe impl Sync for Raster {}

impl Raster {
    pub fn new(start: *mut u8, pitch: usize) -> Self {
        Self { start, pitch, held: [0, usize::MAX] }
    }

    pub fn row(self, row: usize) -> *mut u8 {
        self.start.wrapping_add(row.max(self.held[0]).min(self.held[1]) * self.pitch)
    }

    /// The same memory, as these rows.
    pub fn holding(self, rows: &Range<usize>) -> Self {
        Self {
            start: self.start.wrapping_sub(rows.start * self.pitch),
            pitch: self.pitch,
            held: [rows.start, rows.end - 1],
        }
    }
}

/// The pitch of rows that are kept in a cache. An odd number of cache lines keeps them out of one another's sets.
pub fn odd_pitch(bytes: usize) -> usize {
    bytes.next_multiple_of(CACHE_LINE) | CACHE_LINE
}

/// Where a kernel's operand lies. Offsets are into each thread's scratch memory.
pub struct Binding {
    /// Its memory, if that is a scalar, a table or a coordinate.
    pub fixed: Raster,
    /// Its position among the sources of the pass or, if it has one, that of its cache.
    pub place: usize,
    pub row: Continuation,
    pub down: AxisMap,
    /// That of the pass.
    pub width: usize,
    /// Column 0 of a spare row. It holds a constant border, or takes the writes outside the tile.
    pub spare_row: usize,
    /// Copies of both ends of its rows, for the calls that reach past the image.
    pub staging: usize,
    pub staging_pitch: usize,
}

impl Binding {
    /// The same, for rows that are joined into one of so many pixels.
    pub fn in_row_of(&self, width: usize) -> Self {
        Self { row: Continuation { map: AxisMap::identity(width), ..self.row.clone() }, width, ..*self }
    }
}

/// A line buffer or a cache in the scratch memory.
pub struct Ring {
    /// Column 0 of its first row.
    pub offset: usize,
    pub pitch: usize,
    pub row: Continuation,
}

pub struct Bound<'a> {
    pub pass: &'a RowPass,
    /// For each operand of each phase.
    pub bindings: Vec<Vec<Binding>>,
    pub rings: Vec<Ring>,
    pub caches: Vec<Ring>,
    pub vectors: Vectors,
    pub scratch_bytes: usize,
    pub pool: &'a Pool,
    pub stop: &'a AtomicBool,
    /// The scalars and tables that the bindings point into.
    uniforms: Vec<Vec<u64>>,
}

impl<'a> Bound<'a> {
    pub fn new(run: &Run<'a>, pass: &'a RowPass) -> Self {
        let scratch_bytes =
            pass.kernels().map(RowKernel::scratch_bytes).max().unwrap_or(0).next_multiple_of(CACHE_LINE);
        let ((bindings, rings, caches, uniforms), program) = (Default::default(), run.program);
        let (vectors, pool, stop) = (program.vectors, &program.pool, run.stop);
        let mut bound = Self { pass, bindings, rings, caches, vectors, scratch_bytes, pool, stop, uniforms };
        let (lanes, own) = (pass.lanes(), AxisMap::identity(pass.size[0]));
        for line in &pass.lines {
            let layout = Channel::planar(line.storage);
            let (offset, pitch) = bound.reserve_rows(line.rows, layout, line.margin + lanes);
            bound.rings.push(Ring { offset, pitch, row: bound.continuation(run, layout, line.border, own) });
        }
        for cache in &pass.caches {
            let RowOperand { layout, border, reach, .. } = cache.operand;
            let room = reach.x.high.max(-cache.columns.start) as usize + lanes;
            let (offset, pitch) = bound.reserve_rows(cache.entries * cache.entry_rows, layout, room);
            bound.caches.push(Ring { offset, pitch, row: bound.continuation(run, layout, border, own) });
        }
        for phase in &pass.phases {
            let bind = |operand| bound.bind(run, operand, phase.rows(), lanes + phase.outside);
            let mut bindings = Vec::from_iter(phase.operands().iter().map(bind));
            if let Body::Kernel(kernel) = &phase.body {
                bound.reserve_staging(kernel, &mut bindings);
            }
            bound.bindings.push(bindings);
        }
        bound
    }

    fn bind(&mut self, run: &Run, operand: &RowOperand, rows: usize, lanes: usize) -> Binding {
        let RowOperand { layout, reach, border, sampling, .. } = *operand;
        let fixed = match operand.rows {
            // Each channel of a long row has its pixel's coordinate.
            RowSet::X if self.pass.cells > 1 => {
                let coordinate =
                    |cell: usize| Literal::Int((cell / self.pass.cells).min(u16::MAX.into()) as i64);
                self.encode(layout, &Vec::from_iter((0..self.pass.size[0] + lanes).map(coordinate)))
            }
            RowSet::X | RowSet::Y => {
                Raster::new(run.program.ramp.as_ptr().cast_mut().cast(), size_of::<u16>())
            }
            RowSet::Uniform(value) => self.encode(layout, &[run.scalar(value)]),
            RowSet::Table(table) => self.encode(layout, run.table(table)),
            _ => Raster::new(std::ptr::null_mut(), 0),
        };
        let place = match operand.rows {
            RowSet::Image(image) | RowSet::Whole(image) => self.pass.place_of(image),
            _ => self.pass.caches.iter().position(|cache| cache.serves(operand)).unwrap_or(0),
        };
        let maps = PerAxis::new(sampling.along, sampling.down);
        let PerAxis { x: along, y: down } = PerAxis::from_fn(|axis: Axis| {
            let moved = |by| reduced(border, run.integer(by), maps[axis].length, reach[axis].furthest());
            AxisMap { offset: sampling.moved[axis].map_or(maps[axis].offset, moved), ..maps[axis] }
        });
        let has_spare_row =
            border.constant().is_some() || matches!(operand.rows, RowSet::Target(_)) && rows > 1;
        let room = reach.x.growth() as usize + lanes;
        let spare_row = if has_spare_row { self.reserve_rows(1, layout, room).0 } else { 0 };
        let (row, width) = (self.continuation(run, layout, border, along), self.pass.size[0]);
        Binding { fixed, place, row, down, width, spare_row, staging: 0, staging_pitch: 0 }
    }

    /// A call that is staged has the columns outside the interior, and less than three vectors more.
    fn reserve_staging(&mut self, kernel: &RowKernel, bindings: &mut [Binding]) {
        let width = self.pass.size[0];
        let outside = width - interior(kernel, bindings.iter().map(|it| it.row.inside()), width).len();
        for (operand, binding) in kernel.operands.iter().zip(bindings).filter(|(it, _)| it.rows.is_bounded())
        {
            let columns =
                outside + 3 * kernel.lanes() + operand.reach.x.growth() as usize + 2 * self.pass.cells;
            (binding.staging, binding.staging_pitch) =
                (self.scratch_bytes, odd_pitch(columns * operand.layout.pixel_bytes()));
            self.scratch_bytes += 2 * binding.staging_pitch * operand.pointers(kernel.rows).len();
        }
    }

    /// Copies a scalar or a table to where kernels can read it.
    fn encode(&mut self, layout: Channel, cells: &[Literal]) -> Raster {
        // A gather reads two whole words for the last element too.
        let mut words =
            vec![0_u64; (cells.len() * layout.element_bytes()).next_multiple_of(TABLE_PADDING) / 8 + 1];
        layout.storage.encode(cells, bytemuck::cast_slice_mut(&mut words));
        let start = words.as_mut_ptr().cast();
        self.uniforms.push(words);
        Raster::new(start, 0)
    }

    /// Reserves rows with room on both sides. Returns the offset of column 0, and the pitch. A tile may shift them by
    /// less than 64 pixels, to align them with its target.
    fn reserve_rows(&mut self, rows: usize, layout: Channel, room: usize) -> (usize, usize) {
        let side = ((room + 64 + self.pass.cells) * layout.pixel_bytes()).next_multiple_of(CACHE_LINE);
        let (offset, pitch) =
            (self.scratch_bytes + side, odd_pitch(2 * side + self.pass.size[0] * layout.pixel_bytes()));
        self.scratch_bytes += rows * pitch;
        (offset, pitch)
    }

    fn continuation(&self, run: &Run, layout: Channel, border: Border, map: AxisMap) -> Continuation {
        let cells = self.pass.cells;
        let mut fill = vec![0; cells * layout.pixel_bytes()];
        if let Some(constant) = border.constant() {
            layout.storage.encode(&vec![run.scalar(constant); cells * layout.channels], &mut fill);
        }
        Continuation { border, map, cells, fill }
    }
}
