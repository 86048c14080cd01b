//! Finds the nests that only move pixels within their rows, such as a flip or a swap of channels. One shuffle then takes
//! each row from the source to the target, with all its channels and no kernel.

use ir::{Axis, Border, Value};
use kernel::lower::stages::Stages;
use plan::{Affine, Buffer, Expr, PerAxis};
use routines::processor::gains_by_streaming;
use routines::{Picks, RowShuffle, Vectors};

use super::sides;
use crate::rows::{AxisMap, Channel, Sampling};

pub struct Movement {
    pub source: Buffer,
    pub border: Border,
    /// The source's row for each of the target's.
    pub down: AxisMap,
    pub shuffle: RowShuffle,
}

impl Movement {
    /// `targets` are all the stores of the nest, and have so many `bytes`.
    pub fn of(stages: &Stages, targets: &[(Value, Channel)], bytes: u64, vectors: Vectors) -> Option<Self> {
        let (program, [width, _]) = (stages.program, sides(stages.program, stages.nest.domain));
        let identity = PerAxis::from_fn(|axis: Axis| Affine::shifted(axis, 0));
        let read = |&(value, _): &(Value, Channel)| match stages.get(value)?.expr {
            Expr::Load(buffer) => Some((buffer, identity, Border::Nearest)),
            Expr::Resample(source, map) => Some((stages.buffer(source.value)?, map, source.border)),
            _ => None,
        };
        let reads = targets.iter().map(read).collect::<Option<Vec<_>>>()?;
        let ((source, map, border), to) = (reads[0], targets[0].1);
        let (info, sampling) =
            (program.buffers[source], Sampling::new(map, program.extent(program.buffers[source].domain)));
        let from = Channel::of(&info);
        let is_alike = |&(other, own_map, own_border): &(Buffer, _, _)| {
            let shares_memory =
                other == source || from.channels > 1 && program.buffers[other].home == info.home;
            shares_memory && (own_map, own_border) == (map, border)
        };
        // A kernel is as good at a copy of one channel. For a crop, it can bypass the caches and needs no shuffles.
        let prefers_kernel = map == identity || vectors == Vectors::BASELINE || gains_by_streaming(bytes);
        let is_plain = from.channels == 1 && to.channels == 1 && sampling.keeps_rows() && prefers_kernel;
        let suits =
            targets.len() == to.channels && from.storage == to.storage && !sampling.swaps_axes && !is_plain;
        (suits && reads.iter().all(is_alike)).then_some(())?;
        let channels = Vec::from_iter(reads.iter().map(|read| Channel::of(&program.buffers[read.0]).channel));
        let mut offsets = Vec::with_capacity(width * channels.len());
        for column in 0..width {
            let pixel = sampling.along.source(border, column as i32)? * from.pixel_bytes();
            offsets.extend(channels.iter().map(|channel| pixel + channel * from.element_bytes()));
        }
        let picks =
            Picks { offsets, storage: from.storage, row_bytes: sampling.along.length * from.pixel_bytes() };
        let movement =
            || Self { source, border, down: sampling.down, shuffle: RowShuffle::new(picks, vectors) };
        border.constant().is_none().then(movement)
    }
}
