//! What moves data without computing: shuffles, loads and stores, and the exchange between the units.

use super::Field::{Address, Constant, In, ReadsShared, WritesShared};
use super::Suffixes::{Any, Only};
use super::{
    Delay, Effect, Element, Field, Instruction, MASK, Meaning, SCALAR, SCALAR_OUT, Sources, Suffixes, Table,
    VECTOR, VECTOR_FILES, VECTOR_OUT,
};
use crate::lanes::{Lane, VECTOR_BYTES, Vector, first_lanes, set_lanes, tabulate};
use crate::slots::Slot;

const VECTOR_ADDRESS: Field = Address("sa");
const VECTOR_REGISTER: Field = In(VECTOR_FILES);

/// The types that a 32-bit value can be loaded from.
const EXTENDED: [(Suffixes, Element); 5] = [
    (Only("u8"), Element { bytes: 1, signed: false }),
    (Only("i8"), Element { bytes: 1, signed: true }),
    (Only("u16"), Element { bytes: 2, signed: false }),
    (Only("i16"), Element { bytes: 2, signed: true }),
    (Any, Element { bytes: 4, signed: false }),
];

pub(super) fn define(table: &mut Table) {
    define_shuffles::<u8>(table);
    define_shuffles::<u16>(table);
    define_shuffles::<u32>(table);
    for width in [1, 2, 4] {
        define_accesses(table, width);
    }
    let readers = [lane::<u8>, lane::<i8>, lane::<u16>, lane::<i16>, lane::<u32>];
    for ((suffixes, element), reader) in EXTENDED.into_iter().zip(readers) {
        define_extending(table, suffixes, element, reader);
    }
}

fn define_shuffles<T: Lane + Into<u32>>(table: &mut Table) {
    let (width, lanes) = (size_of::<T>(), T::LANES as u32);
    let mut shuffle = |stem, sources: &[Field], function| {
        let fields = [&[VECTOR_OUT], sources].concat();
        let instruction =
            Instruction::new(&fields, Slot::VectorMem, Delay::Shuffle, Effect::Vector(function));
        table.add_lanes(stem, Any, width, instruction);
    };
    shuffle("vshuffle", &[VECTOR; 3], |from| pick::<T>(from, |lane| from.c.lane::<T>(lane).into() as usize));
    shuffle("vslide", &[VECTOR, VECTOR, Constant(lanes)], slide::<T>);
    shuffle("vdup", &[VECTOR, Constant(lanes - 1)], |from| {
        let value = from.a.lane::<T>(from.k as usize);
        tabulate(move |_| value)
    });
    shuffle("veven", &[VECTOR; 2], |from| pick::<T>(from, |lane| 2 * lane));
    shuffle("vodd", &[VECTOR; 2], |from| pick::<T>(from, |lane| 2 * lane + 1));
    shuffle("vzip.lo", &[VECTOR; 2], |from| pick::<T>(from, |lane| lane / 2 + lane % 2 * T::LANES));
    shuffle("vzip.hi", &[VECTOR; 2], |from| {
        pick::<T>(from, |lane| (T::LANES + lane) / 2 + lane % 2 * T::LANES)
    });
    shuffle("vcompress", &[MASK, VECTOR], |from| regroup::<T>(from, |packed, spread| (packed, spread)));
    shuffle("vexpand", &[MASK, VECTOR], |from| regroup::<T>(from, |packed, spread| (spread, packed)));

    let splat = Effect::Vector(|from| Vector::splat(from.k as u32, size_of::<T>()));
    table.add_lanes("vsplat", Any, width, exchange(&[VECTOR_OUT, SCALAR], splat));
    table.add_typed(
        "xwrite",
        Any,
        width,
        exchange(&[WritesShared, SCALAR, SCALAR], Effect::Vector(insert::<T>)),
    );
}

/// Each lane takes the one of `a` followed by `b` that `source` names.
fn pick<T: Lane>(from: &Sources, source: impl Fn(usize) -> usize) -> Vector {
    let pair = [*from.a, *from.b];
    tabulate(move |lane| pair[source(lane) / T::LANES % 2].lane::<T>(source(lane) % T::LANES))
}

fn slide<T: Lane>(from: &Sources) -> Vector {
    let mut result = Vector::ZERO;
    result.0.copy_from_slice(
        &[from.a.0, from.b.0].as_flattened()[from.k as usize * size_of::<T>()..][..VECTOR_BYTES],
    );
    result
}

/// Moves lanes between the places of a mask's set bits and the lowest places. `route` gives (to, from).
fn regroup<T: Lane>(from: &Sources, route: impl Fn(usize, usize) -> (usize, usize)) -> Vector {
    let mut result = Vector::ZERO;
    for (packed, spread) in set_lanes(from.k & first_lanes(T::LANES)).enumerate() {
        let (to, source) = route(packed, spread);
        from.a.lane::<T>(source).put(&mut result, to);
    }
    result
}

fn insert<T: Lane>(from: &Sources) -> Vector {
    let (mut result, width) = (*from.a, size_of::<T>());
    result.0[from.k as usize % T::LANES * width..][..width].copy_from_slice(&from.l.to_le_bytes()[..width]);
    result
}

fn lane<T: Lane + Into<i64>>(from: &Sources) -> u64 {
    (from.a.lane::<T>(from.k as usize % T::LANES).into() as u32).into()
}

fn exchange(fields: &[Field], effect: Effect) -> Instruction {
    Instruction::new(fields, Slot::ScalarAlu, Delay::Broadcast, effect)
}

fn vector_access(fields: &[Field], effect: Effect) -> Instruction {
    Instruction::new(fields, Slot::VectorMem, Delay::VectorLoad, effect)
}

fn scalar_access(fields: &[Field], effect: Effect) -> Instruction {
    Instruction::new(fields, Slot::ScalarMem, Delay::ScalarLoad, effect)
}

fn define_accesses(table: &mut Table, width: usize) {
    for (modulo, stride) in [("", 1), (".mod2", 2), (".mod3", 3), (".mod4", 4)] {
        let load = vector_access(&[VECTOR_OUT, VECTOR_ADDRESS], Effect::VectorLoad { stride });
        table.add_lanes(&format!("vld{modulo}"), Any, width, load);
        for (part, divisor) in [("", 1), (".half", 2), (".quarter", 4)] {
            let effect = Effect::VectorStore { stride, lanes: (VECTOR_BYTES / width / divisor) as u8 };
            let store = vector_access(&[VECTOR_ADDRESS, VECTOR_REGISTER], effect);
            table.add_lanes(&format!("vst{modulo}{part}"), Any, width, store);
        }
    }
    let element = Element { bytes: width as u8, signed: false };
    let scatter =
        vector_access(&[VECTOR_ADDRESS, VECTOR_REGISTER, VECTOR_REGISTER], Effect::Scatter(element));
    table.add_typed("vscatter", Any, width, scatter.with_lanes(4));
    table.add_typed("st", Any, width, scalar_access(&[Address("s"), In("s")], Effect::Store(element)));
}

/// The instructions that extend an element to 32 bits.
fn define_extending(table: &mut Table, suffixes: Suffixes, element: Element, reader: fn(&Sources) -> u64) {
    let effects = Meaning::Effects(vec![Effect::Summary(reader), Effect::Vector(|from| *from.a)]);
    let fields = [SCALAR_OUT, VECTOR_REGISTER, SCALAR, WritesShared];
    let extract =
        Instruction { delay: Delay::Extract, ..Instruction::meaning(&fields, Slot::VectorAlu, effects) };
    let gather = vector_access(&[VECTOR_OUT, VECTOR_ADDRESS, VECTOR_REGISTER], Effect::Gather(element));
    for (stem, instruction) in [
        ("ld", scalar_access(&[SCALAR_OUT, Address("s")], Effect::Load(element))),
        ("vgather", gather.with_lanes(4)),
        ("xread", exchange(&[SCALAR_OUT, ReadsShared, SCALAR], Effect::Summary(reader))),
        ("vextract", extract),
    ] {
        table.add_typed(stem, suffixes, element.bytes.into(), instruction);
    }
}
