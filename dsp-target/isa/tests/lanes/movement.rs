//! Strided and indexed accesses, and the operations across lanes.

use codegen::mir::{Role, Unit};
use ir::{Elem, Kind, Literal, Pass, Passes, Range, Storage};
use lir::{Place, TransferInfo, TransferRows};

use crate::bench::{Bench, Known, LANES};

const TYPES: [Storage; 7] =
    [Storage::Bool, Storage::U8, Storage::I8, Storage::I16, Storage::U32, Storage::F32, Storage::I64];

fn for_each_shape(passes: Passes, build: impl Fn(&mut Bench, Storage)) {
    for lanes in LANES {
        let mut bench = Bench::new(lanes, passes, lanes.into());
        TYPES.into_iter().for_each(|storage| build(&mut bench, storage));
        bench.run(&[]);
    }
}

/// A flag from a comparison, so that it starts as masks of lanes of that width.
fn flags(bench: &mut Bench) -> Known {
    let storage = bench.one_of(&[Storage::U8, Storage::I16, Storage::I32]);
    let (a, b) = (bench.vector(storage), bench.vector(storage));
    bench.elem(Elem::Lt, &[&a, &b])
}

fn is_set(flags: &Known, lane: usize) -> bool {
    flags.lanes[lane] == Literal::Bool(true)
}

#[test]
fn strided_accesses_with_and_without_modulo() {
    for passes in [Passes::all(), Passes::all().without(Pass::ModuloAccess)] {
        for_each_shape(passes, |bench, storage| {
            for stride in 0..6 {
                let (value, guard) = (bench.strided(storage, stride), flags(bench));
                bench.check(&value, &format!("a load of {storage} by {stride}"));
                let (value, guard) = (bench.vector(storage), Some(&guard).filter(|_| stride % 2 == 1));
                bench.store(&value, storage, stride, guard, &format!("a store of {storage} by {stride}"));
            }
        });
    }
}

#[test]
fn a_gather_sees_the_scatter_before_it() {
    for_each_shape(Passes::all(), |bench, storage| {
        let (size, low_bits) = (i64::from(storage.bytes()), bench.int(15));
        let at = bench.vectors.reserve(32 * size as usize, &format!("a table of {storage}"));
        let mut table: Vec<Literal> = (0..32).map(|_| bench.literal(storage)).collect();
        table
            .iter()
            .enumerate()
            .for_each(|(item, &value)| bench.vectors.preset(at + item * size as usize, storage, value));
        let [written, read] = [(); 2].map(|()| {
            let [own, common] = [bench.vector(Storage::U8), bench.scalar(Storage::U8)]
                .map(|any| bench.elem(Elem::And, &[&any, &low_bits]));
            let [own_bytes, common_bytes] = [&own, &common].map(|items| bench.builder.mul(items.val, size));
            let offsets = bench.builder.add(own_bytes, common_bytes);
            let items = bench.elem(Elem::Add, &[&own, &common]).lanes;
            (
                bench.vectors.place(at, Some(offsets)),
                items.iter().map(|item| item.integer().unwrap() as usize).collect::<Vec<_>>(),
            )
        });
        let (value, guard) = (bench.vector(storage), flags(bench));
        bench.builder.store(written.0, storage, value.val, Some(guard.val));
        for (lane, &item) in written.1.iter().enumerate().filter(|&(lane, _)| is_set(&guard, lane)) {
            table[item] = value.lanes[lane];
            bench.vectors.expect(at + item * size as usize, storage, table[item]);
        }
        let lanes = read.1.iter().map(|&item| table[item]).collect();
        let gathered = Known { val: bench.builder.load(read.0, storage), lanes };
        bench.check(&gathered, &format!("a gather of {storage}"));
    });
}

#[test]
fn short_tables_are_looked_up_by_shuffles() {
    for (storage, items) in [(Storage::U8, 256), (Storage::I8, 150), (Storage::I16, 100), (Storage::F32, 9)] {
        for lanes in LANES {
            let mut bench = Bench::new(lanes, Passes::all(), 6);
            let table = bench.builder.object(Unit::Vector, 512, Role::Scratch);
            let (size, mut values) = (storage.bytes() as usize, Vec::new());
            while values.len() < items {
                let part = bench.vector(storage);
                let place = Place { object: table, index: None, offset: (values.len() * size) as i32 };
                bench.builder.store(place, storage, part.val, None);
                values.extend(part.lanes);
            }
            let (any, last) = (bench.vector(Storage::U8), bench.int(items as i64 - 1));
            let chosen = bench.elem(Elem::Min, &[&any, &last]);
            let index = Some(bench.builder.mul(chosen.val, size as i64));
            let val = bench.builder.load(Place { object: table, index, offset: 0 }, storage);
            let lanes = chosen.lanes.iter().map(|item| values[item.integer().unwrap() as usize]).collect();
            bench.check(&Known { val, lanes }, &format!("a table of {storage}"));
            assert!(!bench.run(&[]).text.contains("vgather"));
        }
    }
}

#[test]
fn shuffles_by_simple_and_random_patterns() {
    for_each_shape(Passes::all(), |bench, storage| {
        let count = bench.lanes();
        let random: Vec<usize> = (0..count).map(|_| bench.below(2 * count)).collect();
        let patterns: [&dyn Fn(usize) -> usize; 7] = [
            &|lane| lane + 3,
            &|lane| if lane < 4 { count } else { lane - 4 },
            &|_| count - 1,
            &|lane| 2 * lane + 1,
            &|lane| lane / 2 + lane % 2 * count,
            &|lane| count - 1 - lane,
            &|lane| random[lane],
        ];
        let (a, constant) = (bench.vector(storage), bench.literal(storage));
        for b in [bench.vector(storage), bench.constant(constant)] {
            for (number, source) in patterns.iter().enumerate() {
                let both = [&a.lanes[..], &b.lanes[..]].concat();
                let val = bench.builder.shuffle([a.val, b.val], |lane| source(lane as usize) as i64);
                let lanes = (0..count).map(|lane| both[source(lane)]).collect();
                bench.check(&Known { val, lanes }, &format!("shuffle {number} of {storage}"));
            }
        }
    });
}

#[test]
fn constant_vectors() {
    for_each_shape(Passes::all(), |bench, storage| {
        if storage.kind() == Kind::Int {
            let lanes: Vec<Literal> = (0..bench.lanes()).map(|_| bench.literal(storage)).collect();
            let val = bench.builder.each_lane(|lane| lanes[lane as usize].integer().unwrap());
            bench.check(&Known { val, lanes }, &format!("constants of {storage}"));
        }
    });
}

#[test]
fn compress_and_expand() {
    for_each_shape(Passes::all(), |bench, storage| {
        let (value, chosen, count) = (bench.vector(storage), flags(bench), bench.lanes());
        let positions: Vec<usize> = (0..count).filter(|&lane| is_set(&chosen, lane)).collect();
        let (mut packed, mut spread) = (value.lanes.clone(), value.lanes.clone());
        for (rank, &lane) in positions.iter().enumerate() {
            (packed[rank], spread[lane]) = (value.lanes[lane], value.lanes[rank]);
        }
        let numbers = Known {
            val: bench.builder.each_lane(|lane| lane),
            lanes: (0..count as i64).map(Literal::Int).collect(),
        };
        let filled = bench.int(positions.len() as i64);
        let is_filled = bench.elem(Elem::Lt, &[&numbers, &filled]);
        let packed = Known { val: bench.builder.compress(value.val, chosen.val), lanes: packed };
        bench.store(&packed, storage, 1, Some(&is_filled), &format!("compress {storage}"));
        let spread = Known { val: bench.builder.expand(value.val, chosen.val), lanes: spread };
        bench.store(&spread, storage, 1, Some(&chosen), &format!("expand {storage}"));
    });
}

#[test]
fn lanes_and_masks_as_scalars() {
    for_each_shape(Passes::all(), |bench, storage| {
        let (value, guard, count) = (bench.vector(storage), flags(bench), bench.lanes());
        for lane in [0, count / 2 + 1, count - 1] {
            let scalar = bench.builder.lane(value.val, lane as u32);
            bench.check_scalar(scalar, value.lanes[lane], &format!("lane {lane} of {storage}"));
        }
        let set = (0..count).filter(|&lane| is_set(&guard, lane)).count();
        let scalar = bench.builder.count_lanes(guard.val);
        bench.check_scalar(scalar, Literal::Int(set as i64), "the count of a flag");
        for lane in [0, count - 1, count].into_iter().filter(|_| storage != Storage::F32) {
            let numbers = bench.builder.each_lane(|lane| lane);
            let only = bench.builder.eq(numbers, lane as i64);
            let any = bench.builder.any_lane(value.val, Some(only));
            let expected = value.lanes.get(lane).copied().unwrap_or(Literal::zero(storage.kind()));
            bench.check_scalar(any, expected, &format!("any of lane {lane} of {storage}"));
        }
    });
}

#[test]
fn variables_carry_their_lanes_round_a_loop() {
    const TRIPS: usize = 9;
    for_each_shape(Passes::all(), |bench, storage| {
        let pitch = bench.lanes() * storage.bytes() as usize;
        let at = bench.vectors.reserve(2 * TRIPS * pitch, &format!("rows of {storage}"));
        let first = bench.vector(storage);
        let mut previous = first.lanes;
        for row in 0..TRIPS {
            for (lane, previous) in previous.iter_mut().enumerate() {
                let (value, at) =
                    (bench.literal(storage), at + row * pitch + lane * storage.bytes() as usize);
                bench.vectors.preset(at, storage, value);
                bench.vectors.expect(
                    at + TRIPS * pitch,
                    storage,
                    Elem::Max.fold(&[std::mem::replace(previous, value), value]),
                );
            }
        }
        let Bench { builder, vectors, .. } = bench;
        let (zero, trips) = (builder.int(0), builder.int(TRIPS as i64));
        let above = builder.variable(storage.kind(), Unit::Vector, Range::of(storage));
        builder.set(above, first.val);
        builder.begin_repeat(trips, true);
        let row = Some(builder.induction(zero, pitch as i32, Range::new(0, (TRIPS * pitch) as i64)));
        let (old, new) = (builder.get(above), builder.load(vectors.place(at, row), storage));
        let greater = builder.max(old, new);
        builder.store(vectors.place(at + TRIPS * pitch, row), storage, greater, None);
        builder.set(above, new);
        builder.end();
    });
}

/// The condition comes late, so there are idle words before the branch that its arm could fill.
#[test]
fn an_arm_that_is_not_taken_scatters_and_transfers_nothing() {
    for scatters in [false, true] {
        let mut bench = Bench::new(16, Passes::all(), 7);
        let (offsets, at) =
            (bench.vector(Storage::U8), bench.vectors.reserve(256, "what the arm would write"));
        let unknown = bench.scalars.reserve(8, "an input");
        bench.scalars.preset(unknown, Storage::U32, Literal::Int(7));
        let Bench { builder, vectors, scalars, .. } = &mut bench;
        let far = builder.object(Unit::External, 64, Role::Data(vec![1; 64]));
        let seven = builder.load(scalars.place(unknown, None), Storage::U32);
        let quotient = builder.div(1000, seven);
        let never = builder.eq(quotient, 0);
        builder.begin_if(never);
        for part in 0..4 {
            if scatters {
                builder.store(vectors.place(at, Some(offsets.val)), Storage::U8, offsets.val, None);
                builder.store(vectors.place(at + part, None), Storage::U8, offsets.val, None);
            } else {
                let (zero, one) = (builder.int(0), builder.int(1));
                let [from, to] = [(far, 0), (vectors.object, at + 64 * part)]
                    .map(|(object, offset)| TransferRows { object, offset: offset as i32, pitch: 0 });
                builder.transfer(TransferInfo { from, to, row_bytes: 64 }, zero, zero, one);
            }
        }
        builder.end();
        bench.run(&[]);
    }
}

/// Each buffer is more than half of what the bench leaves, so the second must take the place of the first.
#[test]
fn a_buffer_lives_from_its_first_mark_to_its_last() {
    let mut bench = Bench::new(64, Passes::all(), 5);
    for _ in 0..2 {
        let (value, at) = (bench.vector(Storage::U8), bench.vectors.reserve(128, "a round trip"));
        for (lane, &byte) in value.lanes.iter().enumerate() {
            bench.vectors.expect(at + lane / 16 * 32 + lane % 16, Storage::U8, byte);
        }
        let Bench { builder, vectors, .. } = &mut bench;
        let (buffer, far) = (
            builder.object(Unit::Vector, 300_000, Role::Scratch),
            builder.object(Unit::External, 64, Role::Scratch),
        );
        let (zero, four) = (builder.int(0), builder.int(4));
        let rows = |object, offset, pitch| TransferRows { object, offset, pitch };
        builder.keep(buffer);
        builder.store(Place { object: buffer, index: None, offset: 0 }, Storage::U8, value.val, None);
        builder.transfer(
            TransferInfo { from: rows(buffer, 0, 16), to: rows(far, 0, 16), row_bytes: 16 },
            zero,
            zero,
            four,
        );
        let back =
            TransferInfo { from: rows(far, 0, 16), to: rows(vectors.object, at as i32, 32), row_bytes: 16 };
        builder.transfer(back, zero, zero, four);
        builder.await_transfers(0);
        builder.keep(buffer);
    }
    bench.run(&[]);
}
