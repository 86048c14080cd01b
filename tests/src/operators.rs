//! Each operator on each target: on every value of 8 bits, and on the corners of wider ones.

use mmap_compiler::{
    Arguments, Array, Data, Difference, Element, Number, Options, Program, Size, Target, Tolerance,
};
use rayon::prelude::*;

fn targets() -> Vec<Target> {
    let host = |isa| {
        let mut target = Target::named("host").unwrap();
        target.set(&format!("isa={isa}")).unwrap();
        target
    };
    let simulated = ["mesh16", "ddmp"].map(|name| Target::named(name).unwrap());
    simulated.into_iter().chain(Target::host_isas().into_iter().map(host)).collect()
}

/// Each expression of `inputs`, whose values fill images of `size` in reading order.
fn check(inputs: &[(&str, Element, Vec<i64>)], size: Size, expressions: &[String]) {
    let (mut source, mut arguments) = (String::new(), Arguments::default());
    for (name, element, values) in inputs {
        let pixels = values.iter().cycle().take(size.width() * size.height()).map(|&it| Number::Integer(it));
        arguments
            .set(*name, Array::new([size.height(), size.width()], Data::convert(*element, pixels)).unwrap());
        source += &format!("input {name}: image<{element}>;\n");
    }
    // A result is stored no wider than it needs to be, or narrow lanes would not be chosen.
    for (index, expression) in expressions.iter().enumerate() {
        let (storage, value) = expression.split_once(": ").unwrap();
        source += &format!("output o{index}: image<{storage}>; o{index} = {value};\n");
    }
    let program = Program::parse("operators.m", &source).unwrap();
    let run = |target| program.compile(&Options::new(target, size)).unwrap().run(&arguments).unwrap().outputs;
    let expected = run(Target::reference());
    for target in targets() {
        for (index, (found, expected)) in run(target.clone()).iter().zip(&expected).enumerate() {
            let port = &program.interface().outputs[index];
            if let Some(difference) = Difference::between(port, found, expected, Tolerance::SameBits) {
                let types: Vec<_> = inputs.iter().map(|(_, element, _)| element).collect();
                panic!("{} of {types:?} on {}: {difference}", expressions[index], target.to_toml().unwrap());
            }
        }
    }
}

fn bytes(element: Element) -> std::ops::Range<i64> {
    if element == Element::U8 { 0..256 } else { -128..128 }
}

fn divisions(storage: Element, divisors: &[i64]) -> Vec<String> {
    let holding = |divisor| {
        if divisor > 0 {
            storage
        } else if matches!(storage, Element::U8 | Element::I8) {
            Element::I16
        } else {
            Element::I64
        }
    };
    let both =
        |&divisor: &i64| ["/", "%"].map(|operator| format!("{}: a {operator} {divisor}", holding(divisor)));
    divisors.iter().flat_map(both).collect()
}

#[test]
fn every_pair_of_bytes() {
    let expressions = [
        "i16: a + b",
        "u8: a + b",
        "i8: a - b",
        "i16: a - b",
        "i32: a * b",
        "u8: a * b >> 8",
        "i16: a / b",
        "i16: a % b",
        "i64: a << b",
        "i16: a >> b",
        "i16: a & b",
        "i16: a | b",
        "i16: a ^ b",
        "i16: min(a, b)",
        "i16: max(a, b)",
        "u8: abs(a - b)",
        "u8: a + b + 1 >> 1",
        "bool: a < b",
        "bool: a <= b",
        "bool: a == b",
    ];
    let types = [Element::U8, Element::I8];
    types.map(|a| types.map(|b| (a, b))).concat().into_par_iter().for_each(|(a, b)| {
        let inputs =
            [("a", a, bytes(a).collect()), ("b", b, bytes(b).flat_map(|value| [value; 256]).collect())];
        check(&inputs, Size::new(256, 256).unwrap(), &expressions.map(String::from));
    });
}

#[test]
fn every_byte_divided_by_every_constant() {
    let divisors: Vec<i64> = (-128..256).collect();
    for element in [Element::U8, Element::I8] {
        divisors.par_chunks(16).for_each(|divisors| {
            check(
                &[("a", element, bytes(element).collect())],
                Size::new(64, 4).unwrap(),
                &divisions(element, divisors),
            );
        });
    }
}

#[test]
fn wider_corners_divided_by_constants() {
    let divisors =
        [3, 7, 10, 49, 255, 641, 32_767, 65_535, 65_537, (1 << 31) - 1, (1 << 32) + 1, i64::MAX, -3, -65_536];
    [Element::U16, Element::I16, Element::U32, Element::I32, Element::I64].into_par_iter().for_each(
        |element| {
            // A reciprocal that is a little off shows first beside the multiples that are furthest from zero.
            let ends = [
                i64::MIN,
                -1 << 31,
                -1 << 15,
                0,
                (1 << 15) - 1,
                65_535,
                (1 << 31) - 1,
                (1 << 32) - 1,
                i64::MAX,
            ];
            let multiples =
                ends.iter().flat_map(|&end| divisors.map(|divisor| end - end % divisor)).chain(ends);
            let dividends =
                multiples.flat_map(|it| [it.saturating_sub(1), it, it.saturating_add(1)]).collect();
            check(&[("a", element, dividends)], Size::new(64, 7).unwrap(), &divisions(element, &divisors));
        },
    );
}
