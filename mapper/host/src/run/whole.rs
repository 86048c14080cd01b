//! The steps that need the whole image: calls of the routines, single pixels, and shifts by any offset.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use ir::{Axis, Border, Literal, Storage, Value};
use plan::{Buffer, Direction, Domain, PerAxis, Routine, Sink};

use super::Run;
use super::borders::{self, copy_pixel};
use super::pass::{Bound, Raster, for_each_strip};
use crate::lower::{Feed, RowPass, sides};
use crate::memory::Lease;
use crate::routines::{self, Plane, PlaneMut, Routines, ScanSpec, Way};
use crate::{Error, threads};

/// A call of a routine.
#[derive(Clone, Copy)]
struct Call<'c> {
    sink: &'c Sink,
    /// That of its operands.
    size: [usize; 2],
    kept: Option<&'c [usize]>,
    target: Option<Raster>,
}

/// What a routine returns besides an image.
#[derive(Default)]
struct Found {
    scalar: Option<Literal>,
    table: Option<Vec<Literal>>,
}

impl<'a> Run<'a> {
    pub(super) fn whole(
        &mut self,
        sink: &Sink,
        feed: &Feed,
        size: [usize; 2],
        kept: Option<&[usize]>,
    ) -> Result<(), Error> {
        let image =
            sink.buffer().filter(|&it| matches!(self.program.plan.buffers[it].domain, Domain::Image(_)));
        let (target, memory) = image.map(|image| self.allocate(image)).transpose()?.unzip();
        let call = Call { sink, size, kept, target };
        let found = match (sink, feed) {
            (&Sink::Call { routine: Routine::Pixel(at), .. }, _) => {
                let [x, y] = Axis::BOTH
                    .map(|axis| self.integer(at[axis]).clamp(0, size[axis as usize] as i64 - 1) as usize);
                let (source, storage, _memory) = self.rows_of(feed, y..y + 1)?;
                let bytes = storage.bytes() as usize;
                // SAFETY: the pixel lies in the row.
                let pixel = storage.decode(unsafe { from_raw_parts(source.row(y).add(x * bytes), bytes) });
                Found { scalar: Some(pixel), table: None }
            }
            (&Sink::Call { routine: Routine::Shift(offsets, border), .. }, _) => {
                let (source, storage, _memory) = self.rows_of(feed, 0..size[1])?;
                self.shift(
                    (source, size),
                    offsets,
                    border,
                    (target.expect("a shift gives an image"), storage),
                )?;
                Found::default()
            }
            (&Sink::Call { routine: Routine::Reshape, buffer: Some(table), .. }, _) => {
                let (source, storage, _memory) = self.rows_of(feed, 0..size[1])?;
                // SAFETY: the image has this many rows, with no gaps between them.
                let bytes = unsafe { from_raw_parts(source.row(0), source.pitch * size[1]) };
                let cells = bytes.chunks(storage.bytes() as usize).map(|cell| storage.decode(cell));
                Found { scalar: None, table: Some(cells.take(self.size(table)[0]).collect()) }
            }
            (_, Feed::Stored(images)) => {
                let plane = |&image: &Buffer| {
                    let Raster { start, pitch } = self.raster(image);
                    // SAFETY: the image has this many rows, and is not the one that is written.
                    let bytes = unsafe { from_raw_parts(start, pitch * size[1]) };
                    Plane { bytes, stride: pitch, storage: self.storage(image) }
                };
                self.call(
                    call,
                    routines::RoutineSource::Planes(&images.iter().map(plane).collect::<Vec<_>>()),
                )?
            }
            (_, Feed::Computed(pass)) => self.call_on_strips(call, pass)?,
        };
        sink.result().into_iter().for_each(|result| self.scalars[result] = found.scalar);
        if let Some(buffer) = sink.buffer() {
            (self.tables[buffer], self.images[buffer]) = (found.table.map(Into::into), memory.flatten());
        }
        Ok(())
    }

    /// Starts an image with the entries of a table, and ends it with zeros.
    pub(super) fn fill_image(&mut self, image: Buffer, cells: &[Literal]) -> Result<(), Error> {
        let (Raster { start, pitch }, memory) = self.allocate(image)?;
        // SAFETY: the image has this many rows, nothing else touches it now, and a bool is encoded as 0 or 1.
        let bytes = unsafe { from_raw_parts_mut(start, pitch * self.size(image)[1]) };
        bytes.fill(0);
        self.storage(image).encode(cells, bytes);
        self.images[image] = memory;
        Ok(())
    }

    pub(super) fn storage(&self, buffer: Buffer) -> Storage {
        self.program.plan.buffers[buffer].storage
    }

    /// Some rows of a routine's one operand. If it is not stored, only those are computed, into the memory given.
    fn rows_of(
        &self,
        feed: &Feed,
        rows: Range<usize>,
    ) -> Result<(Raster, Storage, Option<Lease<'a>>), Error> {
        let pass = match feed {
            Feed::Stored(images) => return Ok((self.raster(images[0]), self.storage(images[0]), None)),
            Feed::Computed(pass) => pass,
        };
        let pitch = pass.size[0] * pass.targets[0].pixel_bytes();
        let memory = self.program.pool.take(pitch * rows.len())?;
        let (raster, bound) =
            (Raster { start: memory.start(), pitch }.numbered_from(rows.start), Bound::new(self, pass));
        if rows.len() == 1 { bound.strip(rows, &[raster]) } else { bound.run(&[raster]) }?;
        Ok((raster, pass.targets[0].storage, Some(memory)))
    }

    fn call_on_strips(&self, call: Call, pass: &RowPass) -> Result<Found, Error> {
        let (bound, failure) = (Bound::new(self, pass), OnceLock::new());
        let fill = |rows: Range<usize>, planes: &mut [PlaneMut]| {
            let raster = |plane: &mut PlaneMut| {
                Raster { start: plane.bytes.as_mut_ptr(), pitch: plane.stride }.numbered_from(rows.start)
            };
            let targets: Vec<Raster> = planes.iter_mut().map(raster).collect();
            bound.strip(rows, &targets).unwrap_or_else(|error| _ = failure.set(error));
        };
        let storages: Vec<Storage> = pass.targets.iter().map(|layout| layout.storage).collect();
        let found = self.call(call, routines::RoutineSource::Producer { storages: &storages, fill: &fill });
        failure.into_inner().map_or(found, Err)
    }

    fn call(
        &self,
        Call { sink, size, kept, target }: Call,
        source: routines::RoutineSource,
    ) -> Result<Found, Error> {
        let ([width, height], stop, plan) = (size, self.stop, &self.program.plan);
        // Another run of the same program may be using the cached memory.
        let (mut cached, mut own) = (self.program.scratch.try_lock().ok(), Default::default());
        let scratch = cached.as_deref_mut().unwrap_or(&mut own);
        let must_stop = || stop.load(Ordering::Relaxed);
        let mut routines =
            Routines { width, height, vectors: self.program.vectors, scratch, must_stop: &must_stop };
        let info = || plan.buffers[sink.buffer().expect("the routine fills a buffer")];
        let out = || {
            let Raster { start, pitch } = target.expect("the routine gives an image");
            // SAFETY: the image has this many rows, nothing else touches it now, and a routine writes a bool as 0 or 1.
            PlaneMut {
                bytes: unsafe { from_raw_parts_mut(start, pitch * sides(plan, info().domain)[1]) },
                stride: pitch,
                storage: info().storage,
            }
        };
        let way = |direction: Direction| if direction.backward { Way::Backward } else { Way::Forward };
        let scalar = |scalar: Literal| Found { scalar: Some(scalar), table: None };
        let found = match *sink {
            Sink::Reduce { combine, result, .. } => routines.reduce(combine, source).map(|total| {
                scalar(total.integer().map_or(total, |it| Literal::of_kind(plan.kind(result), it)))
            }),
            Sink::Call { routine: Routine::Scan(combine, direction, None), .. } if let Some(kept) = kept => {
                routines
                    .totals((combine, direction.axis, way(direction)), kept, source, out())
                    .map(|()| Found::default())
            }
            Sink::Call { routine: Routine::Scan(combine, first, second), .. } => {
                let along = |axis| [first].into_iter().chain(second).find(|it| it.axis == axis).map(way);
                let [x, y] = Axis::BOTH.map(along);
                routines.scan(ScanSpec { combine, x, y }, source, out()).map(|()| Found::default())
            }
            Sink::Call { routine: Routine::Histogram(combine), .. } => {
                let (bins, storage) = (plan.extent(info().domain).x as usize, info().storage);
                let (mut words, bytes) = (vec![0_u64; bins], storage.bytes() as usize);
                let table = &mut bytemuck::cast_slice_mut(&mut words)[..bins * bytes];
                let counted = routines.histogram(
                    combine,
                    source,
                    bins,
                    PlaneMut { bytes: table, stride: bins * bytes, storage },
                );
                counted.map(|()| Found {
                    scalar: None,
                    table: Some(table.chunks(bytes).map(|it| storage.decode(it)).collect()),
                })
            }
            Sink::Call { routine: Routine::Scatter(combine), .. } => {
                routines.scatter(combine, source, out()).map(|()| Found::default())
            }
            Sink::Call { routine: Routine::Grow { diagonal }, .. } => {
                routines.grow(source, diagonal, out()).map(|area| scalar(Literal::Int(area as i64)))
            }
            Sink::Call { routine: Routine::Label { diagonal }, .. } => {
                routines.label(source, diagonal, out()).map(|count| scalar(Literal::Int(count.into())))
            }
            _ => unreachable!("it needs no precompiled routine"),
        };
        found.map_err(|_| Error::Timeout)
    }

    fn shift(
        &self,
        (source, size): (Raster, [usize; 2]),
        offsets: PerAxis<Value>,
        border: Border,
        (target, storage): (Raster, Storage),
    ) -> Result<(), Error> {
        let ([width, height], bytes, mut fill) = (size, storage.bytes() as usize, [0; 8]);
        let [dx, dy] =
            Axis::BOTH.map(|axis| borders::reduced(border, self.integer(offsets[axis]), size[axis as usize]));
        border
            .constant()
            .into_iter()
            .for_each(|constant| storage.encode(&[self.scalar(constant)], &mut fill));
        let column = |x: i32| x.clamp(0, width as i32) as usize;
        let moved = column(-dx)..column(width as i32 - dx);
        let outside: Vec<_> = (0..moved.start)
            .chain(moved.end..width)
            .map(|x| (x, borders::source(border, x as i32 + dx, width)))
            .collect();
        let (source, target) = (&source, &target);
        for_each_strip(height, threads::count(size, 1.0), [16, 1], |rows| {
            for y in rows {
                let (from, to) = (
                    borders::source(border, y as i32 + dy, height).map(|row| source.row(row)),
                    target.row(y),
                );
                // SAFETY: both images have this size and this storage, and each column lies inside them.
                unsafe {
                    let Some(from) = from else {
                        (0..width).for_each(|x| copy_pixel(fill.as_ptr(), to.add(x * bytes), bytes));
                        continue;
                    };
                    to.add(moved.start * bytes)
                        .copy_from_nonoverlapping(from.add(column(dx) * bytes), moved.len() * bytes);
                    for &(x, column) in &outside {
                        copy_pixel(
                            column.map_or(fill.as_ptr(), |column| from.add(column * bytes)),
                            to.add(x * bytes),
                            bytes,
                        );
                    }
                }
            }
            Ok(())
        })
    }
}
