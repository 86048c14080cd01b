//! Selected code computes what `Elem::fold` does.

use ir::Elem::*;
use ir::{Axis, Elem, Kind, Literal, Pass, Passes, Range, Storage};
use lir::Unit;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::bench::{Bench, Checked};
use super::samples::{Class, Random, classes, sample};

const KINDS: [Kind; 3] = [Kind::Bool, Kind::Int, Kind::Float];
const UNITS: [Unit; 2] = [Unit::Scalar, Unit::Vector];
const STORAGES: [Storage; 7] =
    [Storage::U8, Storage::I8, Storage::U16, Storage::I16, Storage::U32, Storage::I32, Storage::I64];
const BINARY: [Elem; 16] = [Add, Sub, Mul, Div, Rem, Shl, Shr, And, Or, Xor, Min, Max, Eq, Ne, Lt, Le];
const UNARY: [Elem; 11] = [Neg, Not, Abs, Sqrt, Floor, Ceil, Round, BoolToInt, IntToFloat, ToBits, FromBits];
const CONSTANTS: [i64; 22] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    -7,
    8,
    10,
    24,
    31,
    32,
    33,
    63,
    255,
    641,
    0xFF00,
    i32::MAX as i64,
    i32::MIN as i64,
    u32::MAX as i64,
    i64::MAX,
    i64::MIN,
];

fn accepting(elems: &[Elem], kind: Kind) -> Vec<Elem> {
    elems.iter().copied().filter(|elem| elem.accepts(kind)).collect()
}

fn unary(kind: Kind) -> Vec<Elem> {
    accepting(&[&UNARY[..], &STORAGES.map(FloatToInt)].concat(), kind)
}

fn for_each_class(mut test: impl FnMut(&mut Random, Unit, Class)) {
    let mut random = Random::seed_from_u64(1);
    for unit in UNITS {
        KINDS.into_iter().flat_map(classes).for_each(|class| test(&mut random, unit, class));
    }
}

fn check_binary(bench: &mut Bench, a: &Checked, b: &Checked) {
    for elem in accepting(&BINARY, a.cases[0].kind()) {
        let result = bench.elem(elem, &[a, b]);
        bench.output(&result);
    }
}

#[test]
fn operations_on_one_value() {
    for_each_class(|random, unit, class| {
        let mut bench = Bench::new(unit, Passes::all());
        for _ in 0..3 {
            let input = bench.input(random, class);
            for elem in unary(class.0) {
                let result = bench.elem(elem, &[&input]);
                bench.output(&result);
            }
        }
        bench.run();
    });
}

#[test]
fn operations_on_two_values() {
    for_each_class(|random, unit, left| {
        for right in classes(left.0) {
            let mut bench = Bench::new(unit, Passes::all());
            let [a, b] = [left, right].map(|class| bench.input(random, class));
            check_binary(&mut bench, &a, &b);
            bench.run();
        }
    });
}

#[test]
fn operations_with_a_constant() {
    for_each_class(|random, unit, class| {
        let constants = CONSTANTS.map(|constant| Literal::of_kind(class.0, constant));
        let others: Vec<_> = (0..6).map(|_| sample(random, (class.0, Range::of_kind(class.0)))).collect();
        for constant in
            constants.into_iter().chain(others).filter(|_| unit == Unit::Vector || class.1 == Range::FULL)
        {
            let mut bench = Bench::new(unit, Passes::all());
            let (input, constant) = (bench.input(random, class), bench.constant(constant));
            check_binary(&mut bench, &input, &constant);
            check_binary(&mut bench, &constant, &input);
            bench.run();
        }
    });
}

#[test]
fn absolute_differences_and_clamped_sums() {
    for_each_class(|random, unit, class| {
        let bounds = [Storage::U8, Storage::I32, Storage::U32].map(Range::of);
        let mut bench = Bench::new(unit, Passes::all());
        let class = if class.0 == Kind::Int { class } else { return };
        let [a, b] = [class; 2].map(|class| bench.input(random, class));
        let sums = [
            bench.elem(Add, &[&a, &b]),
            bench.elem(Sub, &[&a, &b]),
            bench.with(Sub, &a, 9),
            bench.with(Add, &a, 9),
        ];
        for (sum, bounds) in sums.iter().flat_map(|sum| bounds.map(|bounds| (sum, bounds))) {
            let (raised, lowered) = (bench.with(Max, sum, bounds.min), bench.with(Min, sum, bounds.max));
            let clamped = [bench.with(Min, &raised, bounds.max), bench.with(Max, &lowered, bounds.min)];
            clamped.iter().chain([&raised]).for_each(|result| bench.output(result));
        }
        let extremes = [Max, Min].map(|elem| bench.elem(elem, &[&a, &b]));
        for difference in [bench.elem(Abs, &[&sums[1]]), bench.elem(Sub, &[&extremes[0], &extremes[1]])] {
            bench.output(&difference);
        }
        bench.run();
    });
}

/// Grows a random graph of operations.
struct Generator {
    random: Random,
    bench: Bench,
    unit: Unit,
    values: Vec<Checked>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let unit = if random.random_ratio(1, 4) { Unit::Scalar } else { Unit::Vector };
        let passes = match random.random_range(0..12) {
            0 => Passes::none(),
            1 => Passes::all().without(Pass::Select),
            2 => Passes::all().without(Pass::Algebra),
            _ => Passes::all(),
        };
        let mut bench = Bench::new(unit, passes);
        let mut values = Vec::new();
        for kind in [Kind::Bool, Kind::Float, Kind::Int, Kind::Int, Kind::Int] {
            // Most classes are left to chance, but real programs are mostly narrow.
            let classes = classes(kind);
            let known = random.random_range(classes.len().min(5)..=classes.len());
            let [first, second] = [(); 2].map(|()| *classes[..known].choose(&mut random).unwrap());
            values.extend([bench.uniform(&mut random, first), bench.input(&mut random, second)]);
        }
        Self { random, bench, unit, values }
    }

    /// Mostly a recent value, so that chains grow long enough for the rules to match.
    fn pick(&mut self, kind: Kind) -> Checked {
        let all: Vec<_> = self.values.iter().filter(|value| value.cases[0].kind() == kind).collect();
        let recent = if self.random.random() { all.len().saturating_sub(2) } else { 0 };
        (*all[recent..].choose(&mut self.random).unwrap()).clone()
    }

    fn operand(&mut self, kind: Kind) -> Checked {
        match self.random.random_range(0..5) {
            0 | 1 => {
                self.bench.constant(Literal::of_kind(kind, *CONSTANTS.choose(&mut self.random).unwrap()))
            }
            _ => self.pick(kind),
        }
    }

    fn grow(&mut self) -> Checked {
        let kind = *[Kind::Int, Kind::Int, Kind::Int, Kind::Int, Kind::Bool, Kind::Bool, Kind::Float]
            .choose(&mut self.random)
            .unwrap();
        let (a, b, flag) = (self.pick(kind), self.operand(kind), self.pick(Kind::Bool));
        let (random, bench) = (&mut self.random, &mut self.bench);
        let [a, b] = if random.random_ratio(1, 6) { [b, a] } else { [a, b] };
        match (random.random_range(0..20), kind, self.unit) {
            (0..3, ..) => {
                let elem = *unary(kind).choose(random).unwrap();
                // NaNs are one value, whatever their bits.
                let has_nan = a.cases.iter().any(|case| case.real().is_nan());
                if elem == ToBits && has_nan { a } else { bench.elem(elem, &[&a]) }
            }
            (3..5, ..) => bench.elem(Select, &[&flag, &a, &b]),
            (5, Kind::Int, _) => {
                let seen = a.cases.iter().map(|&case| Range::of_literal(case)).reduce(Range::union).unwrap();
                Checked { value: bench.builder.assume(a.value, seen), ..a }
            }
            (6, Kind::Int, _) => {
                let cases = a.cases.iter().map(|case| Literal::Int((case.integer().unwrap() as i32).into()));
                Checked { value: bench.builder.forget(a.value), cases: cases.collect() }
            }
            (7, _, Unit::Vector) => {
                let (axis, edge) =
                    (*Axis::BOTH.choose(random).unwrap(), random.random::<bool>().then_some(&b));
                bench.neighbour(&a, axis, random.random(), edge)
            }
            (8, Kind::Int | Kind::Bool, _) => bench.any_lane(&a, random.random::<bool>().then_some(&flag)),
            (9, ..) => self.through_variable(&a, &b, &flag),
            (10..15, Kind::Int, _) => self.idiom(&a, &b, &flag),
            _ => bench.elem(*accepting(&BINARY, kind).choose(random).unwrap(), &[&a, &b]),
        }
    }

    /// `select(flag, a, b)` by way of a variable, and of a branch if the flag is a scalar.
    fn through_variable(&mut self, a: &Checked, b: &Checked, flag: &Checked) -> Checked {
        let expected = self.bench.elem(Select, &[flag, a, b]);
        let builder = &mut self.bench.builder;
        let range = builder.range(a.value).union(builder.range(b.value));
        let variable = builder.variable(builder.kind(a.value), self.unit, range);
        builder.set(variable, b.value);
        if builder.unit(flag.value) == Unit::Scalar {
            builder.begin_if(flag.value);
            builder.set(variable, a.value);
            builder.end();
        } else {
            let old = builder.get(variable);
            let new = builder.select(flag.value, a.value, old);
            builder.set(variable, new);
        }
        Checked { value: builder.get(variable), ..expected }
    }

    /// The shapes that rules and masks are made for.
    fn idiom(&mut self, a: &Checked, b: &Checked, flag: &Checked) -> Checked {
        let (random, bench) = (&mut self.random, &mut self.bench);
        let count = random.random_range(1..40);
        let term = match random.random_range(0..8) {
            0 => bench.elem(BoolToInt, &[flag]),
            1 => bench.with(Mul, b, count),
            2 => bench.with(Shl, b, count),
            3 => {
                let product = bench.with(Mul, b, *[1, 77, -3].choose(random).unwrap());
                bench.with(Shr, &product, count)
            }
            4 => bench.with(And, b, (1 << count) - 1),
            5 => bench.with(Xor, b, u32::MAX.into()),
            6 => {
                let zero = bench.constant(Literal::Int(0));
                bench.elem(Select, &[flag, b, &zero])
            }
            _ => b.clone(),
        };
        let scaled =
            if random.random() { bench.with(Shl, a, *[1, count].choose(random).unwrap()) } else { a.clone() };
        let result = bench.elem(*[Add, Add, Sub, Mul, And, Or].choose(random).unwrap(), &[&scaled, &term]);
        match random.random_range(0..6) {
            3 => bench.elem(Add, &[&result, if random.random() { a } else { b }]),
            0 | 1 => bench.with(And, &result, u32::MAX.into()),
            2 => bench.elem(Select, &[flag, &result, a]),
            _ => result,
        }
    }
}

#[test]
fn random_graphs() {
    for seed in 0..500 {
        let mut generator = Generator::new(seed);
        for step in (0..25).rev() {
            let value = generator.grow();
            if step < 2 || generator.random.random_ratio(1, 5) {
                match value.cases[0].kind() {
                    Kind::Int => {
                        generator.bench.output_as(&value, *STORAGES.choose(&mut generator.random).unwrap())
                    }
                    _ => generator.bench.output(&value),
                }
            }
            generator.values.push(value);
        }
        generator.bench.run();
    }
}
