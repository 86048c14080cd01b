//! Loops, variables, guards and addresses.

use codegen::mir::{Role, Unit};
use ir::{Elem, Kind, Literal, Passes, Range, Storage};
use lir::Place;
use rand::SeedableRng;

use super::bench::{Bench, Checked};
use super::samples::Random;

fn on_each_unit(test: impl Fn(&mut Bench, &mut Random, Unit)) {
    for (unit, passes) in [Unit::Scalar, Unit::Vector]
        .into_iter()
        .flat_map(|unit| [(unit, Passes::all()), (unit, Passes::none())])
    {
        let mut bench = Bench::new(unit, passes);
        test(&mut bench, &mut Random::seed_from_u64(2), unit);
        bench.run();
    }
}

fn integers(checked: &Checked) -> impl Iterator<Item = i64> {
    checked.cases.iter().map(|case| case.integer().unwrap())
}

#[test]
fn wide_variables_swap_in_a_loop_with_a_wide_induction() {
    const START: i64 = (1 << 40) + 5;
    on_each_unit(|bench, random, unit| {
        let inputs = [(); 2].map(|()| bench.input(random, (Kind::Int, Range::FULL)));
        let builder = &mut bench.builder;
        let [older, newer] = inputs.each_ref().map(|input| {
            let variable = builder.variable(Kind::Int, unit, Range::FULL);
            builder.set(variable, input.value);
            variable
        });
        let (start, count) = (builder.int(START), builder.int(7));
        builder.begin_repeat(count, false);
        let position = builder.induction(start, -3, Range::new(0, START));
        let (a, b) = (builder.get(older), builder.get(newer));
        builder.set(older, b);
        let sum = builder.add(a, b);
        let next = builder.xor(sum, position);
        builder.set(newer, next);
        builder.end();
        let run = |pair| {
            (0..7).fold(pair, |(a, b): (i64, i64), turn| (b, a.wrapping_add(b) ^ (START - 3 * turn))).1
        };
        let cases = integers(&inputs[0]).zip(integers(&inputs[1])).map(run).map(Literal::Int).collect();
        let value = builder.get(newer);
        bench.output(&Checked { value, cases });
    });
}

#[test]
fn lanes_drop_out_of_an_open_loop_one_by_one() {
    on_each_unit(|bench, random, unit| {
        let input = bench.input(random, (Kind::Int, Range::NATURAL));
        let builder = &mut bench.builder;
        let (zero, yes) = (builder.int(0), builder.bool(true));
        let [rest, digits, active] =
            [(input.value, Range::NATURAL), (zero, Range::new(0, 19)), (yes, Range::BOOL)].map(
                |(first, range)| {
                    let variable = builder.variable(builder.kind(first), unit, range);
                    builder.set(variable, first);
                    variable
                },
            );
        builder.begin_loop();
        let [number, count, was_active] = [rest, digits, active].map(|variable| builder.get(variable));
        let has_digit = builder.lt(0, number);
        let goes_on = builder.and(was_active, has_digit);
        builder.set(active, goes_on);
        let any = builder.any_lane(goes_on, None);
        let none = builder.not(any);
        builder.break_if(none);
        for (variable, old, new) in
            [(rest, number, builder.div(number, 10)), (digits, count, builder.add(count, 1))]
        {
            let next = builder.select(goes_on, new, old);
            builder.set(variable, next);
        }
        builder.end();
        let length = |number: i64| Literal::Int(number.checked_ilog10().map_or(0, |log| log + 1).into());
        let value = builder.get(digits);
        bench.output(&Checked { value, cases: integers(&input).map(length).collect() });
    });
}

#[test]
fn a_guarded_store_at_an_index_whose_variable_part_is_negative() {
    on_each_unit(|bench, random, unit| {
        let classes = [(Kind::Int, Range::new(-4, 3)), (Kind::Int, Range::FULL), (Kind::Bool, Range::BOOL)];
        let [position, item, skip] = classes.map(|class| bench.input(random, class));
        let (shifted, unset) = (bench.with(Elem::Add, &position, 4), bench.constant(Literal::Int(-1)));
        let (index, write) = (bench.with(Elem::Mul, &shifted, 8), bench.elem(Elem::Not, &[&skip]));
        let object = bench.builder.object(unit, 64, Role::Scratch);
        let entry = |number: i64| Place { object, index: None, offset: 8 * number as i32 };
        (0..8).for_each(|number| bench.builder.store(entry(number), Storage::I64, unset.value, None));
        bench.builder.store(
            Place { index: Some(index.value), ..entry(0) },
            Storage::I64,
            item.value,
            Some(write.value),
        );
        for number in 0..8 {
            let is_here = bench.with(Elem::Eq, &shifted, number);
            let is_written = bench.elem(Elem::And, &[&is_here, &write]);
            let expected = bench.elem(Elem::Select, &[&is_written, &item, &unset]);
            let value = bench.builder.load(entry(number), Storage::I64);
            bench.output(&Checked { value, ..expected });
        }
    });
}
