//! The steps that need the whole image: calls of the routines, and single pixels.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use ir::{Axis, Literal, Storage};
use plan::{Buffer, Direction, Domain, Routine, Sink};
use routines::{Plane, PlaneMut, Routines, ScanSpec, Way};

use super::Run;
use super::pass::Raster;
use super::producer::Producer;
use super::region::Region;
use crate::Error;
use crate::lower::{Feed, RowPass, sides};
use crate::memory::Lease;

/// A call of a routine.
#[derive(Clone, Copy)]
struct Call<'c> {
    /// Only reductions come several at a time.
    sinks: &'c [Sink],
    /// That of its operands.
    size: [usize; 2],
    kept: Option<&'c [usize]>,
    target: Option<Raster>,
}

/// What a routine returns besides an image.
#[derive(Default)]
struct Found {
    /// One for each sink, or none.
    scalars: Vec<Literal>,
    table: Option<Vec<Literal>>,
}

impl<'a> Run<'a> {
    pub(super) fn whole(
        &mut self,
        sinks: &[Sink],
        feed: &'a Feed,
        size: [usize; 2],
        kept: Option<&[usize]>,
    ) -> Result<(), Error> {
        let sink = &sinks[0];
        let image =
            sink.buffer().filter(|&it| matches!(self.program.plan.buffers[it].domain, Domain::Image(_)));
        let (target, memory) = image.map(|image| self.allocate(image)).transpose()?.unzip();
        let call = Call { sinks, size, kept, target };
        let found = match (sink, feed) {
            (&Sink::Call { routine: Routine::Pixel(at), .. }, _) => {
                let [x, y] = Axis::BOTH
                    .map(|axis| self.integer(at[axis]).clamp(0, size[axis as usize] as i64 - 1) as usize);
                let (source, storage, _memory) = self.rows_of(feed, y..y + 1)?;
                let bytes = storage.bytes() as usize;
                // SAFETY: the pixel lies in the row.
                let pixel = storage.decode(unsafe { from_raw_parts(source.row(y).add(x * bytes), bytes) });
                Found { scalars: vec![pixel], table: None }
            }
            (&Sink::Call { routine: Routine::Reshape, buffer: Some(table), .. }, _) => {
                let (source, storage, _memory) = self.rows_of(feed, 0..size[1])?;
                // SAFETY: the image has this many rows, with no gaps between them.
                let bytes = unsafe { from_raw_parts(source.row(0), source.pitch * size[1]) };
                let cells = bytes.chunks(storage.bytes() as usize).map(|cell| storage.decode(cell));
                Found { scalars: Vec::new(), table: Some(cells.take(self.size(table)[0]).collect()) }
            }
            (_, Feed::Stored(images)) => {
                let plane = |&image: &Buffer| {
                    let Raster { start, pitch, .. } = self.raster(image);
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
        sinks
            .iter()
            .filter_map(Sink::result)
            .zip(found.scalars)
            .for_each(|(result, it)| self.scalars[result] = Some(it));
        if let Some(buffer) = sink.buffer() {
            (self.tables[buffer], self.images[buffer]) = (found.table.map(Into::into), memory);
        }
        Ok(())
    }

    /// Starts an image with the entries of a table, and ends it with zeros.
    pub(super) fn fill_image(&mut self, image: Buffer, cells: &[Literal]) -> Result<(), Error> {
        let (Raster { start, pitch, .. }, memory) = self.allocate(image)?;
        // SAFETY: the image has this many rows, nothing else touches it now, and a bool is encoded as 0 or 1.
        let bytes = unsafe { from_raw_parts_mut(start, pitch * self.size(image)[1]) };
        bytes.fill(0);
        self.storage(image).encode(cells, bytes);
        self.images[image] = Some(memory);
        Ok(())
    }

    pub(super) fn storage(&self, buffer: Buffer) -> Storage {
        self.program.plan.buffers[buffer].storage
    }

    /// Some rows of a routine's one operand. If it is not stored, only those are computed, into the memory given.
    fn rows_of(
        &self,
        feed: &'a Feed,
        rows: Range<usize>,
    ) -> Result<(Raster, Storage, Option<Lease<'a>>), Error> {
        let pass = match feed {
            Feed::Stored(images) => return Ok((self.raster(images[0]), self.storage(images[0]), None)),
            Feed::Computed(pass) => pass,
        };
        let pitch = pass.size[0] * pass.targets[0].pixel_bytes();
        let memory = self.program.pool.take(pitch * rows.len())?;
        let raster = Raster::new(memory.start(), pitch).holding(&rows);
        Producer::new(self, pass).fill(Region { columns: 0..pass.size[0], rows }, &[raster])?;
        Ok((raster, pass.targets[0].storage, Some(memory)))
    }

    fn call_on_strips(&self, call: Call, pass: &'a RowPass) -> Result<Found, Error> {
        let (producer, failure) = (Producer::new(self, pass), OnceLock::new());
        let fill = |rows: Range<usize>, planes: &mut [PlaneMut]| {
            let raster =
                |plane: &mut PlaneMut| Raster::new(plane.bytes.as_mut_ptr(), plane.stride).holding(&rows);
            let targets: Vec<Raster> = planes.iter_mut().map(raster).collect();
            let filled = producer.fill(Region { columns: 0..pass.size[0], rows }, &targets);
            filled.unwrap_or_else(|error| _ = failure.set(error));
        };
        let storages: Vec<Storage> = pass.targets.iter().map(|layout| layout.storage).collect();
        let found = self.call(call, routines::RoutineSource::Producer { storages: &storages, fill: &fill });
        failure.into_inner().map_or(found, Err)
    }

    fn call(
        &self,
        Call { sinks, size, kept, target }: Call,
        source: routines::RoutineSource,
    ) -> Result<Found, Error> {
        let ([width, height], sink, stop, plan) = (size, &sinks[0], self.stop, &self.program.plan);
        // Another run of the same program may be using the cached memory.
        let (mut cached, mut own) = (self.program.scratch.try_lock().ok(), Default::default());
        let scratch = cached.as_deref_mut().unwrap_or(&mut own);
        let must_stop = || stop.load(Ordering::Relaxed);
        let mut routines =
            Routines { width, height, vectors: self.program.vectors, scratch, must_stop: &must_stop };
        let info = || plan.buffers[sink.buffer().expect("the routine fills a buffer")];
        let out = || {
            let Raster { start, pitch, .. } = target.expect("the routine gives an image");
            // SAFETY: the image has this many rows, nothing else touches it now, and a routine writes a bool as 0 or 1.
            PlaneMut {
                bytes: unsafe { from_raw_parts_mut(start, pitch * sides(plan, info().domain)[1]) },
                stride: pitch,
                storage: info().storage,
            }
        };
        let way = |direction: Direction| if direction.backward { Way::Backward } else { Way::Forward };
        let scalar = |scalar: Literal| Found { scalars: vec![scalar], table: None };
        let found = match *sink {
            Sink::Reduce { .. } => {
                let parts = |sink: &Sink| match *sink {
                    Sink::Reduce { combine, result, .. } => (combine, plan.kind(result)),
                    _ => unreachable!("only reductions share a nest"),
                };
                let (combines, kinds): (Vec<_>, Vec<_>) = sinks.iter().map(parts).unzip();
                let typed = |(total, kind): (Literal, _)| {
                    total.integer().map_or(total, |it| Literal::of_kind(kind, it))
                };
                let found = |totals: Vec<_>| Found {
                    scalars: totals.into_iter().zip(kinds).map(typed).collect(),
                    table: None,
                };
                routines.reduce(&combines, source).map(found)
            }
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
                    scalars: Vec::new(),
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
}
