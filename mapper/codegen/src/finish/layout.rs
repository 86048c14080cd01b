//! Gives the objects of a scheduled program their addresses, reusing the memory of dead ones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};

use super::assign::{Span, include, moments, widen};
use super::lives::Life;
use super::program::Program;
use crate::mir::{Object, Role, Unit};
use crate::target::Effect;
use crate::{Error, Resource};

const ALIGNMENT: u64 = 8;
/// Up to this many objects, placing the largest first is tried too, which takes quadratic time.
const MOST_PLACED_BY_SIZE: usize = 256;

pub struct Layout {
    pub addresses: SecondaryMap<Object, u64>,
    pub scalar_memory: u64,
    pub vector_memory: u64,
    pub external_memory: u64,
}

struct Tenant {
    object: Object,
    span: Span,
    bytes: u64,
    alignment: u64,
}

pub fn lay_out(program: &Program, reuse: bool) -> Result<Layout, Error> {
    let spans = spans(program, reuse);
    let mut addresses = SecondaryMap::new();
    let mut place = |unit| {
        let objects = program.objects.iter().filter(|(_, info)| info.unit == unit);
        let tenant = |(object, info): (Object, &crate::mir::ObjectInfo)| {
            let alignment = if object.index() < program.first_spill_slot { ALIGNMENT } else { info.bytes };
            Some(Tenant { object, span: spans[object]?, bytes: info.bytes, alignment })
        };
        let mut tenants: Vec<Tenant> = objects.filter_map(tenant).filter(|tenant| tenant.bytes > 0).collect();
        tenants.sort_by_key(|tenant| tenant.span.0);
        let top =
            |starts: &Vec<u64>| starts.iter().zip(&tenants).map(|(start, tenant)| start + tenant.bytes).max();
        let by_size = (tenants.len() <= MOST_PLACED_BY_SIZE).then(|| largest_first(&tenants));
        let starts =
            std::iter::once(earliest_first(&tenants)).chain(by_size).min_by_key(top).unwrap_or_default();
        tenants.iter().zip(&starts).for_each(|(tenant, &start)| addresses[tenant.object] = start);
        let used = top(&starts).unwrap_or(0);
        Error::check(Resource::Memory(unit), used, program.tables.memory(unit)).map(|()| used)
    };
    let (vector_memory, scalar_memory) = (place(Unit::Vector)?, place(Unit::Scalar)?);
    let external_memory = place(Unit::External)?;
    Ok(Layout { addresses, scalar_memory, vector_memory, external_memory })
}

fn spans(program: &Program, reuse: bool) -> SecondaryMap<Object, Option<Span>> {
    let mut spans: SecondaryMap<Object, Option<Span>> = SecondaryMap::new();
    let mut blocks: SecondaryMap<Object, Option<Span>> = SecondaryMap::new();
    let starts = moments(program, |op, block, moment| {
        if let Some(address) = op.address.filter(|_| program.tables.effect(op) != Effect::Address) {
            include(&mut spans[address.object], moment + u32::from(op.dests.is_empty()));
            include(&mut blocks[address.object], block as u32);
        }
    });
    for (object, info) in &program.objects {
        let is_spill_slot = object.index() >= program.first_spill_slot;
        let mut span = spans[object].zip(blocks[object]).map(|(span, (first, last))| {
            let (first, last) = (first as usize, last as usize);
            let innermost = program.blocks[first].within.filter(|&index| program.is_innermost(index));
            let carrier = innermost.map(|index| &program.loops[index]).filter(|inner| inner.contains(last));
            match carrier.filter(|_| !is_spill_slot) {
                Some(inner) => (starts[inner.first], starts[inner.last + 1] - 1),
                None => widen(span, Life::between(program, first, last), &starts),
            }
        });
        let outermost = |block: u32| program.loops_around(block as usize).last();
        // Where images lie in external memory, the other memories hold only buffers, which take turns in any case.
        let is_buffer = info.unit != Unit::External && program.tables.external_memory.size > 0;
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
            (Role::Scratch, _) => {}
        }
        spans[object] = span;
    }
    spans
}

/// The lowest address at which `tenant` fits between the `taken` ranges, which come in rising order.
fn first_gap(tenant: &Tenant, taken: impl Iterator<Item = (u64, u64)>) -> u64 {
    let mut address = 0;
    for (start, end) in taken {
        if address + tenant.bytes <= start {
            break;
        }
        address = address.max(end.next_multiple_of(tenant.alignment));
    }
    address
}

fn earliest_first(tenants: &[Tenant]) -> Vec<u64> {
    // The free ranges, each as its end and its start.
    let mut free = BTreeMap::from([(u64::MAX, 0u64)]);
    let mut active: BinaryHeap<Reverse<(u32, u64, u64)>> = BinaryHeap::new();
    let place = |tenant: &Tenant| {
        while let Some(&Reverse((_, start, end))) =
            active.peek().filter(|Reverse((last, ..))| *last < tenant.span.0)
        {
            active.pop();
            let start = free.remove(&start).unwrap_or(start);
            let end =
                free.range(end..).next().filter(|(_, above)| **above == end).map_or(end, |(&above, _)| above);
            free.insert(end, start);
        }
        // Padding goes with its object, so that slivers do not pile up in the list.
        let bytes = tenant.bytes.next_multiple_of(tenant.alignment);
        let fits = |(&end, &start): (&u64, &u64)| {
            let address = start.next_multiple_of(tenant.alignment);
            (address.saturating_add(bytes) <= end).then_some((start, address, end))
        };
        let (start, address, end) = free.iter().find_map(fits).expect("the last range has no end");
        free.remove(&end);
        free.extend((address + bytes < end).then_some((end, address + bytes)));
        active.push(Reverse((tenant.span.1, start, address + bytes)));
        address
    };
    tenants.iter().map(place).collect()
}

fn largest_first(tenants: &[Tenant]) -> Vec<u64> {
    let mut order: Vec<usize> = (0..tenants.len()).collect();
    order.sort_by_key(|&index| Reverse(tenants[index].bytes));
    let mut starts = vec![0; tenants.len()];
    let mut placed: Vec<(u64, &Tenant)> = Vec::new();
    for index in order {
        let tenant = &tenants[index];
        let rivals =
            placed.iter().filter(|(_, other)| other.span.0 <= tenant.span.1 && tenant.span.0 <= other.span.1);
        starts[index] = first_gap(tenant, rivals.map(|&(start, other)| (start, start + other.bytes)));
        placed.insert(placed.partition_point(|&(start, _)| start < starts[index]), (starts[index], tenant));
    }
    starts
}
