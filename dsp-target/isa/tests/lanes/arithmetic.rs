//! Every operation at every width, alone and in random expressions.

use ir::Elem::{self, *};
use ir::{Kind, Literal, Passes, Range, Storage};

use crate::bench::{Bench, INTEGERS, Known, LANES};

const UNARY: [Elem; 5] = [Neg, Not, Abs, IntToFloat, FromBits];
const BINARY: [Elem; 16] = [Add, Sub, Mul, Div, Rem, Shl, Shr, And, Or, Xor, Min, Max, Eq, Ne, Lt, Le];
const CONSTANTS: [i64; 18] = [-300, -128, -1, 0, 1, 2, 3, 4, 7, 8, 9, 16, 127, 255, 256, 1000, 32767, 65535];

#[test]
fn integer_operations_on_every_pair_of_types() {
    for (first, left) in INTEGERS.into_iter().enumerate() {
        for (second, right) in INTEGERS.into_iter().enumerate() {
            // Wide operands take 32-bit lanes however many there are.
            let lanes = if first.max(second) == 6 { 16 } else { LANES[(first + second) % 3] };
            let mut bench = Bench::new(lanes, Passes::all(), (7 * first + second) as u64);
            let (a, b) = (bench.vector(left), bench.vector(right));
            for elem in BINARY.into_iter().chain(UNARY.into_iter().filter(|_| first == second)) {
                let result = bench.elem(elem, &[&a, &b][..elem.arity()]);
                bench.check(&result, &format!("{elem} of {left} and {right}"));
            }
            bench.run(&[]);
        }
    }
}

#[test]
fn narrow_operations_with_constants() {
    for storage in &INTEGERS[..4] {
        let mut bench = Bench::new(64, Passes::all(), 1);
        for constant in CONSTANTS {
            let (a, b) = (bench.vector(*storage), bench.int(constant));
            for elem in [Add, Mul, Div, Shr, And, Min, Max, Lt] {
                let result = bench.elem(elem, &[&a, &b]);
                bench.check(&result, &format!("{elem} of {storage} and {constant}"));
            }
        }
        bench.run(&[]);
    }
}

#[test]
fn clamps_to_every_narrower_type() {
    for lanes in LANES {
        let mut bench = Bench::new(lanes, Passes::all(), 2);
        for (from, to) in
            INTEGERS.into_iter().flat_map(|from| INTEGERS[..4].iter().map(move |&to| (from, to)))
        {
            let (value, Range { min, max }) = (bench.vector(from), Range::of(to));
            let (min, max) = (bench.int(min), bench.int(max));
            let raised = bench.elem(Max, &[&value, &min]);
            let clamped = bench.elem(Min, &[&raised, &max]);
            bench.check(&clamped, &format!("{from} to {to}"));
        }
        bench.run(&[]);
    }
}

#[test]
fn float_operations_and_conversions() {
    for lanes in LANES {
        let mut bench = Bench::new(lanes, Passes::all(), 3);
        let (a, b, scalar) =
            (bench.vector(Storage::F32), bench.vector(Storage::F32), bench.scalar(Storage::F32));
        let plain =
            [Neg, Abs, Sqrt, Floor, Ceil, Round, ToBits, Add, Sub, Mul, Div, Min, Max, Eq, Ne, Lt, Le];
        for elem in plain.into_iter().chain(INTEGERS.map(FloatToInt)) {
            for operands in [[&a, &b], [&scalar, &b]] {
                let result = bench.elem(elem, &operands[..elem.arity()]);
                bench.check(&result, &elem.to_string());
            }
        }
        bench.run(&[]);
    }
}

/// The difference itself is dead here, and must leave the product as it is.
#[test]
fn the_distance_to_a_product() {
    let mut bench = Bench::new(64, Passes::all(), 4);
    let (a, b, factor) = (bench.vector(Storage::I16), bench.vector(Storage::U8), bench.int(3));
    let product = bench.elem(Mul, &[&b, &factor]);
    let difference = bench.elem(Sub, &[&a, &product]);
    let distance = bench.elem(Abs, &[&difference]);
    bench.check(&distance, "the distance");
    bench.run(&[]);
}

fn leaf(bench: &mut Bench, is_narrow: bool) -> Known {
    let storage = bench.one_of(&INTEGERS[..if is_narrow { 4 } else { 7 }]);
    match bench.below(10) {
        0 => bench.scalar(storage),
        1 => {
            let (step, cap) = (bench.one_of(&CONSTANTS), bench.below(70) as i64);
            let value = |lane: i64| lane.min(cap) * step - 5;
            let lanes = (0..bench.lanes() as i64).map(|lane| Literal::Int(value(lane))).collect();
            Known { val: bench.builder.each_lane(value), lanes }
        }
        2..5 => bench.vector(Storage::U8),
        _ => bench.vector(storage),
    }
}

/// Each step takes recent values, so that expressions get deep and share their parts.
fn random_expressions(mut bench: Bench, is_narrow: bool) -> Bench {
    // Each trip does the same, but only in a loop are values hoisted and slots balanced.
    let trips = bench.one_of(&[1, 2, 12]);
    let (zero, trips) = (bench.builder.int(0), bench.builder.int(trips));
    bench.builder.begin_repeat(trips, false);
    let trip = bench.builder.induction(zero, 1, Range::new(0, 11));
    let trip = bench.builder.forget(trip);
    bench.index = Some(bench.builder.shr(trip, 4));
    let mut integers: Vec<Known> = (0..3).map(|_| leaf(&mut bench, is_narrow)).collect();
    let mut flags = vec![bench.scalar(Storage::Bool), bench.vector(Storage::Bool)];
    for step in 0..40 {
        let recent = |bench: &mut Bench, all: &[Known]| bench.one_of(&all[all.len().saturating_sub(4)..]);
        let constant = bench.one_of(&CONSTANTS);
        let a = recent(&mut bench, &integers);
        let b = match bench.below(3) {
            0 => bench.int(constant),
            1 => leaf(&mut bench, is_narrow),
            _ => recent(&mut bench, &integers),
        };
        let (flag, other) = (recent(&mut bench, &flags), bench.one_of(&flags));
        let (common, any, logic) =
            (bench.one_of(&[Add, Add, Sub, Mul]), bench.one_of(&BINARY), bench.one_of(&[And, Or, Xor, Lt]));
        let result = match bench.below(14) {
            0 => bench.elem(Select, &[&flag, &a, &b]),
            1 => bench.elem(logic, &[&flag, &other]),
            2 => bench.elem(BoolToInt, &[&flag]),
            3 => bench.elem(Abs, &[&a]),
            8 => {
                let [lesser, greater] = [Min, Max].map(|elem| bench.elem(elem, &[&a, &b]));
                bench.elem(Xor, &[&lesser, &greater])
            }
            9 => {
                let (less, unequal) = (bench.elem(Lt, &[&a, &b]), bench.elem(Ne, &[&a, &integers[0]]));
                bench.elem(logic, &[&less, &unequal])
            }
            4..8 => bench.elem(common, &[&b, &a]),
            _ => bench.elem(any, &[&a, &b]),
        };
        let is_flag = bench.builder.kind(result.val) == Kind::Bool;
        let is_too_wide = is_narrow && !is_flag && bench.builder.range(result.val).bits() > 24;
        if is_too_wide || bench.below(5) == 0 {
            let storage = if is_flag {
                Storage::Bool
            } else {
                bench.one_of(&INTEGERS[..if is_narrow { 5 } else { 7 }])
            };
            let guard = (bench.below(4) == 0).then_some(&other);
            bench.store(&result, storage, 1, guard, &format!("step {step}"));
        }
        if !is_too_wide {
            if is_flag { &mut flags } else { &mut integers }.push(result);
        }
    }
    for all in [integers, flags] {
        bench.check(&all[all.len() - 1], "the last value");
    }
    bench.builder.end();
    bench
}

#[test]
fn random_narrow_expressions() {
    for seed in 0..150 {
        println!("seed {seed}");
        random_expressions(Bench::new(LANES[seed % 3], Passes::all(), seed as u64), true).run(&[]);
    }
}

#[test]
fn random_expressions_without_optimisation_and_on_other_machines() {
    for seed in 0..36 {
        println!("seed {seed}");
        let (passes, overrides) = match seed / 3 % 3 {
            0 => (Passes::none(), &[][..]),
            1 => (
                Passes::all(),
                &["slots.vector_mem=1", "slots.vector_alu=2", "slots.scalar_mem=2", "latency.integer=2"][..],
            ),
            _ => (Passes::all(), &["registers=8", "masks=2", "scalar.registers=8"][..]),
        };
        random_expressions(Bench::new(LANES[seed % 3], passes, seed as u64), seed % 4 < 2).run(overrides);
    }
}
