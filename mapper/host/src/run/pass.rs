//! Binds a pass to the memory of a run, and distributes its strips among the threads.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ir::{Border, Literal, Storage};
use plan::Span;

use super::Run;
use super::borders::RowMargins;
use super::calls::longest_staged;
use crate::lower::RowPass;
use crate::memory::Pool;
use crate::routines::Vectors;
use crate::rows::{AxisMap, Channel, RowOperand, RowSet, Sampling, TABLE_PADDING};
use crate::{Error, threads};

/// With several strips each, threads that start late or run slowly still finish together.
const STRIPS_FOR_A_THREAD: usize = 8;

/// Rows in memory.
#[derive(Clone, Copy)]
pub struct Raster {
    /// The address of row 0, which may lie outside the memory.
    pub start: *mut u8,
    pub pitch: usize,
}

// SAFETY: threads write only the rows of their own strips, and nothing that a pass reads is written during it.
#[allow(unsafe_code)]
unsafe impl Sync for Raster {}

impl Raster {
    pub fn row(self, row: usize) -> *mut u8 {
        self.start.wrapping_add(row * self.pitch)
    }

    /// The same rows, of which the first has this number.
    pub fn numbered_from(self, first: usize) -> Self {
        Self { start: self.start.wrapping_sub(first * self.pitch), ..self }
    }
}

/// Where a kernel's operand lies. Offsets are into each thread's scratch memory.
pub struct Binding {
    /// Its memory, unless it is a line buffer or a target.
    pub view: Raster,
    pub margins: RowMargins,
    /// The position of its cache, if it has one.
    pub cache: Option<usize>,
    /// Column 0 of a spare row. It holds a constant border, or takes the writes outside the strip.
    pub spare_row: usize,
    /// Copies of both ends of its rows, for the calls that reach past the image.
    pub staging: usize,
    pub staging_pitch: usize,
}

/// A line buffer or a cache in the scratch memory.
pub struct Ring {
    /// Column 0 of its first row.
    pub offset: usize,
    pub pitch: usize,
    pub margins: RowMargins,
}

pub struct Bound<'a> {
    pub pass: &'a RowPass,
    pub size: [usize; 2],
    /// For each operand of each phase.
    pub bindings: Vec<Vec<Binding>>,
    pub rings: Vec<Ring>,
    /// With each, its source.
    pub caches: Vec<(Ring, (Raster, Storage))>,
    pub vectors: Vectors,
    pub scratch_bytes: usize,
    pub pool: &'a Pool,
    pub stop: &'a AtomicBool,
    /// The scalars and tables that the bindings point into.
    uniforms: Vec<Vec<u64>>,
}

impl<'a> Bound<'a> {
    pub fn new(run: &Run<'a>, pass: &'a RowPass) -> Self {
        let kernels = || pass.phases.iter().map(|phase| &phase.kernel);
        let scratch_bytes =
            kernels().map(|kernel| kernel.scratch_bytes()).max().unwrap_or(0).next_multiple_of(64);
        let (bindings, rings, caches, uniforms) = Default::default();
        let mut bound = Self {
            pass,
            size: pass.size,
            bindings,
            rings,
            caches,
            vectors: run.program.vectors,
            scratch_bytes,
            pool: &run.program.pool,
            stop: run.stop,
            uniforms,
        };
        let lanes = kernels().map(|kernel| kernel.lanes()).max().unwrap_or(0);
        for line in &pass.lines {
            let (layout, margin) = (Channel::planar(line.storage), line.margin as i32);
            let (offset, pitch) = bound.reserve_rows(line.rows, layout, line.margin + lanes);
            let margins = bound.margins(run, layout, line.border, Span::of_halo(margin), None);
            bound.rings.push(Ring { offset, pitch, margins });
        }
        for cache in &pass.caches {
            let RowOperand { layout, border, reach, .. } = cache.operand;
            let room = reach.x.high.max(-cache.columns.start) as usize + lanes;
            let (offset, pitch) = bound.reserve_rows(cache.entries * cache.entry_rows, layout, room);
            let ring =
                Ring { offset, pitch, margins: bound.margins(run, layout, border, Span::default(), None) };
            bound.caches.push((ring, (run.raster(cache.source), run.storage(cache.source))));
        }
        for kernel in kernels() {
            let bindings = kernel
                .operands
                .iter()
                .map(|operand| bound.bind(run, operand, kernel.rows, kernel.lanes()))
                .collect();
            bound.bindings.push(bindings);
        }
        bound
    }

    fn bind(&mut self, run: &Run, operand: &RowOperand, rows: usize, lanes: usize) -> Binding {
        let RowOperand { layout, reach, border, sampling: Sampling { along, .. }, .. } = *operand;
        let view = match operand.rows {
            RowSet::Image(image) => {
                let Raster { start, pitch } = run.raster(image);
                Raster { start: start.wrapping_add(along.offset as usize * layout.pixel_bytes()), pitch }
            }
            RowSet::Whole(image) => run.raster(image),
            RowSet::X | RowSet::Y => {
                Raster { start: run.program.ramp.as_ptr().cast_mut().cast(), pitch: size_of::<u16>() }
            }
            RowSet::Uniform(value) => self.encode(layout, &[run.scalar(value)]),
            RowSet::Table(table) => self.encode(layout, run.table(table)),
            RowSet::Cached(_) | RowSet::Line(_) | RowSet::Target(_) | RowSet::Here(_) | RowSet::Before(_) => {
                Raster { start: std::ptr::null_mut(), pitch: 0 }
            }
        };
        let has_spare_row =
            border.constant().is_some() || matches!(operand.rows, RowSet::Target(_)) && rows > 1;
        let spare_row =
            if has_spare_row { self.reserve_rows(1, layout, reach.x.growth() as usize + lanes).0 } else { 0 };
        let (staging, mut staging_pitch) = (self.scratch_bytes, 0);
        if matches!(operand.rows, RowSet::Image(_) | RowSet::Target(_) | RowSet::Here(_) | RowSet::Before(_))
        {
            staging_pitch = ((longest_staged(lanes) + reach.x.growth() as usize) * layout.pixel_bytes())
                .next_multiple_of(64);
            self.scratch_bytes += 2 * staging_pitch * operand.pointers(rows).len();
        }
        Binding {
            view,
            margins: self.margins(run, layout, border, reach.x, Some(along)),
            cache: self.pass.caches.iter().position(|cache| cache.serves(operand)),
            spare_row,
            staging,
            staging_pitch,
        }
    }

    /// Copies a scalar or a table to where kernels can read it.
    fn encode(&mut self, layout: Channel, cells: &[Literal]) -> Raster {
        // A gather reads a whole word for the last element too.
        let mut words =
            vec![0_u64; (cells.len() * layout.element_bytes()).next_multiple_of(TABLE_PADDING) / 8 + 1];
        layout.storage.encode(cells, bytemuck::cast_slice_mut(&mut words));
        let start = words.as_mut_ptr().cast();
        self.uniforms.push(words);
        Raster { start, pitch: 0 }
    }

    /// Reserves rows with room on both sides. Returns the offset of column 0, and the pitch. A strip may shift them by
    /// less than 64 pixels, to align them with its target.
    fn reserve_rows(&mut self, rows: usize, layout: Channel, room: usize) -> (usize, usize) {
        let side = ((room + 64) * layout.pixel_bytes()).next_multiple_of(64);
        // An odd number of cache lines keeps the rows out of one another's cache sets.
        let pitch = (2 * side + self.size[0] * layout.pixel_bytes()).next_multiple_of(64) | 64;
        let offset = self.scratch_bytes + side;
        self.scratch_bytes += rows * pitch;
        (offset, pitch)
    }

    fn margins(
        &self,
        run: &Run,
        layout: Channel,
        border: Border,
        span: Span,
        map: Option<AxisMap>,
    ) -> RowMargins {
        let mut fill = vec![0; layout.pixel_bytes()];
        if let Some(constant) = border.constant() {
            layout.storage.encode(&vec![run.scalar(constant); layout.channels], &mut fill);
        }
        RowMargins::new(border, span, (self.size[0], map.unwrap_or(AxisMap::identity(self.size[0]))), fill)
    }

    pub fn run(&self, targets: &[Raster]) -> Result<(), Error> {
        let threads = threads::count(self.size, self.pass.cycles_per_pixel());
        for_each_strip(self.size[1], threads, [self.least_rows(), self.unit()], |rows| {
            self.strip(rows, targets)
        })
    }

    /// Each strip recomputes the rows that it shares with its neighbours, so it should have many more of its own.
    pub fn least_rows(&self) -> usize {
        (16 * self.pass.phases[0].lead.max(1)).max(2 * self.unit())
    }

    /// The rows that are computed or resampled together.
    fn unit(&self) -> usize {
        self.pass.caches.iter().map(|cache| cache.entry_rows).fold(self.pass.step(), usize::max)
    }
}

/// Runs `work` on strips, whose rows are a multiple of `unit`. Each thread takes the next when it has finished one.
pub fn for_each_strip(
    height: usize,
    threads: usize,
    [least_rows, unit]: [usize; 2],
    work: impl Fn(Range<usize>) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let turns =
        if threads == 1 { 1 } else { (height / (threads * least_rows)).clamp(1, STRIPS_FOR_A_THREAD) };
    let rows = height.div_ceil(threads * turns).next_multiple_of(unit);
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    threads::side_by_side(&mut vec![(); threads.min(height.div_ceil(rows))], |()| {
        let tops = std::iter::repeat_with(|| next.fetch_add(rows, Ordering::Relaxed))
            .take_while(|&top| top < height);
        let failed = tops.map(|top| work(top..height.min(top + rows))).find_map(Result::err);
        failed.into_iter().for_each(|error| _ = failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}
