//! Memory layout: gives each object an address. Objects whose live ranges are disjoint may share memory.
//!
//! It runs first fit in order of first use, and in order of decreasing size, and keeps the smaller result.
//!
//! ```text
//! a: live 0..5, b: live 3..9, c: live 6..9, 64 bytes each    =>    a at 0, b at 64, c at 0
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::cfg::{Cfg, LiveRange, LiveSpan, include, moments, widen};
use crate::error::{Error, Resource};
use crate::mir::{Object, ObjectInfo, Role, Unit};
use crate::target::Effect;

const ALIGNMENT: u64 = 8;
/// Up to this many objects, placing the largest first is tried too, which takes quadratic time.
const MOST_PLACED_BY_SIZE: usize = 256;

pub struct MemoryMap {
    pub addresses: SecondaryMap<Object, u64>,
    pub scalar_memory: u64,
    pub vector_memory: u64,
    pub external_memory: u64,
}

struct LiveObject {
    object: Object,
    span: LiveSpan,
    bytes: u64,
    alignment: u64,
}

pub fn lay_out(cfg: &Cfg, reuse: bool) -> Result<MemoryMap, Error> {
    let spans = spans(cfg, reuse);
    let mut addresses = SecondaryMap::new();
    let mut place = |unit| {
        let objects = cfg.objects.iter().filter(|(_, info)| info.unit == unit);
        let item = |(object, info): (Object, &ObjectInfo)| {
            let alignment = if object.index() < cfg.first_spill_slot { ALIGNMENT } else { info.bytes };
            Some(LiveObject { object, span: spans[object]?, bytes: info.bytes, alignment })
        };
        let mut items: Vec<LiveObject> = objects.filter_map(item).filter(|item| item.bytes > 0).collect();
        items.sort_by_key(|item| item.span.0);
        let top = |starts: &Vec<u64>| starts.iter().zip(&items).map(|(start, item)| start + item.bytes).max();
        let by_size = (items.len() <= MOST_PLACED_BY_SIZE).then(|| largest_first(&items));
        let starts =
            std::iter::once(earliest_first(&items)).chain(by_size).min_by_key(top).unwrap_or_default();
        items.iter().zip(&starts).for_each(|(item, &start)| addresses[item.object] = start);
        let used = top(&starts).unwrap_or(0);
        Error::check(Resource::Memory(unit), used, cfg.tables.memory(unit)).map(|()| used)
    };
    let (vector_memory, scalar_memory) = (place(Unit::Vector)?, place(Unit::Scalar)?);
    let external_memory = place(Unit::External)?;
    Ok(MemoryMap { addresses, scalar_memory, vector_memory, external_memory })
}

fn spans(cfg: &Cfg, reuse: bool) -> SecondaryMap<Object, Option<LiveSpan>> {
    let mut spans: SecondaryMap<Object, Option<LiveSpan>> = SecondaryMap::new();
    let mut blocks: SecondaryMap<Object, Option<LiveSpan>> = SecondaryMap::new();
    let starts = moments(cfg, |op, block, moment| {
        if let Some(address) = op.address.filter(|_| cfg.tables.effect(op) != Effect::Address) {
            include(&mut spans[address.object], moment + u32::from(op.dests.is_empty()));
            include(&mut blocks[address.object], block as u32);
        }
    });
    for (object, info) in &cfg.objects {
        let is_spill_slot = object.index() >= cfg.first_spill_slot;
        let mut span = spans[object].zip(blocks[object]).map(|(span, (first, last))| {
            let (first, last) = (first as usize, last as usize);
            let innermost = cfg.blocks[first].within.filter(|&index| cfg.is_innermost(index));
            let carrier = innermost.map(|index| &cfg.loops[index]).filter(|inner| inner.contains(last));
            match carrier.filter(|_| !is_spill_slot) {
                Some(inner) => (starts[inner.first], starts[inner.last + 1] - 1),
                None => widen(span, LiveRange::between(cfg, first, last), &starts),
            }
        });
        let outermost = |block: u32| cfg.loops_around(block as usize).last();
        // If images lie in external memory, the other memories hold only tile buffers, which always share memory.
        let is_buffer = info.unit != Unit::External && cfg.tables.external_memory.size > 0;
        match (&info.role, blocks[object]) {
            _ if !reuse && !is_spill_slot && !is_buffer && (span.is_some() || info.role != Role::Scratch) => {
                span = Some((0, u32::MAX))
            }
            (Role::Input | Role::Data(_), blocks) => {
                include(&mut span, 0);
                if let Some(around) = blocks.and_then(|(_, last)| outermost(last)) {
                    include(&mut span, starts[around.last + 1] - 1);
                }
            }
            (Role::Output, blocks) => {
                include(&mut span, u32::MAX);
                if let Some(around) = blocks.and_then(|(first, _)| outermost(first)) {
                    include(&mut span, starts[around.first]);
                }
            }
            (Role::State, _) => span = Some((0, u32::MAX)),
            (Role::Scratch, _) => {}
        }
        spans[object] = span;
    }
    spans
}

/// The lowest address at which `item` fits between the `taken` ranges, which come in rising order.
fn first_gap(item: &LiveObject, taken: impl Iterator<Item = (u64, u64)>) -> u64 {
    let mut address = 0;
    for (start, end) in taken {
        if address + item.bytes <= start {
            break;
        }
        address = address.max(end.next_multiple_of(item.alignment));
    }
    address
}

fn earliest_first(items: &[LiveObject]) -> Vec<u64> {
    // The free ranges, each as its end and its start.
    let mut free = BTreeMap::from([(u64::MAX, 0u64)]);
    let mut active: BinaryHeap<Reverse<(u32, u64, u64)>> = BinaryHeap::new();
    let place = |item: &LiveObject| {
        while let Some(&Reverse((_, start, end))) =
            active.peek().filter(|Reverse((last, ..))| *last < item.span.0)
        {
            active.pop();
            let start = free.remove(&start).unwrap_or(start);
            let end =
                free.range(end..).next().filter(|(_, above)| **above == end).map_or(end, |(&above, _)| above);
            free.insert(end, start);
        }
        // Padding is allocated with its object, so that small fragments do not pile up in the free list.
        let bytes = item.bytes.next_multiple_of(item.alignment);
        let fits = |(&end, &start): (&u64, &u64)| {
            let address = start.next_multiple_of(item.alignment);
            (address.saturating_add(bytes) <= end).then_some((start, address, end))
        };
        let (start, address, end) = free.iter().find_map(fits).expect("the last range has no end");
        free.remove(&end);
        free.extend((address + bytes < end).then_some((end, address + bytes)));
        active.push(Reverse((item.span.1, start, address + bytes)));
        address
    };
    items.iter().map(place).collect()
}

fn largest_first(items: &[LiveObject]) -> Vec<u64> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| Reverse(items[index].bytes));
    let mut starts = vec![0; items.len()];
    let mut placed: Vec<(u64, &LiveObject)> = Vec::new();
    for index in order {
        let item = &items[index];
        let overlapping =
            placed.iter().filter(|(_, other)| other.span.0 <= item.span.1 && item.span.0 <= other.span.1);
        starts[index] = first_gap(item, overlapping.map(|&(start, other)| (start, start + other.bytes)));
        placed.insert(placed.partition_point(|&(start, _)| start < starts[index]), (starts[index], item));
    }
    starts
}
