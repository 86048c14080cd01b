//! Proves the rules of `rules.txt` against the reference interpreter: on every value of 8 bits, and on the corners
//! of wider integers and of f32. Every value is also checked against its range.

use mlang::{Array, Data, Storage};
use mmap_ir::{Pass, Passes};

use crate::shapes::bare_lines;
use crate::{check_on, check_results, optimised, program};

/// Variables, with `T` for each integer type in turn. A third integer has few values, to bound the work.
const VARIABLES: [(&str, &str); 8] = [
    ("a", "T"),
    ("b", "T"),
    ("c", "T"),
    ("p", "bool"),
    ("q", "bool"),
    ("r", "bool"),
    ("f", "f32"),
    ("g", "f32"),
];

const FLOATS: [f32; 14] = [
    0.0,
    1e-45,
    f32::MIN_POSITIVE,
    0.49999997,
    0.5,
    1.0,
    1.5,
    2.5,
    255.5,
    8388607.5,
    2147483648.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

/// Plus and minus two to each power, and their neighbours, in rising order.
pub fn integer_corners(powers: &[u32]) -> Vec<i64> {
    let around = |power: &u32| [-1, 1].map(|sign: i128| [-1, 0, 1].map(|step| (sign << power) + step));
    let mut corners: Vec<i64> =
        powers.iter().flat_map(around).flatten().filter_map(|it| it.try_into().ok()).collect();
    corners.sort_unstable();
    corners.dedup();
    corners
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The rule's constants, in each way that is tried. `MMAP_EVERY_CONSTANT` asks for the long run.
fn constants(rule: &str, storage: Storage) -> Vec<[i64; 2]> {
    let has = |name| words(rule).any(|word| word == name);
    let is_narrow = matches!(storage, Storage::U8 | Storage::I8);
    let is_cheap = !has("J") && !has("b") || std::env::var_os("MMAP_EVERY_CONSTANT").is_some() && !has("b");
    let values = match (is_narrow, is_cheap, has("J")) {
        (true, true, _) => (-128..256).collect(),
        (true, false, true) => vec![-4, -1, 0, 1, 2, 3, 12, 128, 255],
        (true, false, false) => vec![-1, 0, 4],
        (false, _, true) => vec![i64::MIN, -2, 2, 3, 23, 40, 1 << 32, 1 << 62, i64::MAX],
        (false, _, false) => integer_corners(&[0, 1, 6, 8, 15, 16, 24, 31, 32, 62, 63]),
    };
    let [j, k] = ["J", "K"].map(|name| if has(name) { &values[..] } else { &[0] });
    j.iter().flat_map(|&j| k.iter().map(move |&k| [j, k])).collect()
}

struct Instances {
    declarations: String,
    inputs: Vec<Data>,
    size: [u32; 2],
}

impl Instances {
    /// Images that hold every combination of the rule's variables.
    fn new(rule: &str, storage: Storage) -> Instances {
        let (least, greatest) = storage.range().unwrap();
        let mut integers = integer_corners(&[0, 1, 6, 7, 8, 15, 16, 24, 31, 32, 62, 63]);
        integers.retain(|value| (least..=greatest).contains(value));
        if greatest < 256 {
            integers = (least..=greatest).collect();
        }
        let (floats, third) = (FLOATS.map(|it| [it, -it]).concat(), [least, 3]);
        let used = VARIABLES.iter().filter(|(name, _)| words(rule).any(|word| word == *name));
        let count = |&(name, ty): &(&str, &str)| match ty {
            "T" if name != "c" => integers.len(),
            "f32" => floats.len(),
            _ => 2,
        };
        let (width, pixels) =
            (used.clone().next().map_or(1, count), used.clone().map(count).product::<usize>());
        let (axes, mut period) = (vec![pixels / width, width], 1);
        let (mut declarations, mut inputs) = (String::new(), Vec::new());
        for variable @ &(name, ty) in used {
            let choice =
                Array::from_shape_fn(axes.clone(), |at| (at[0] * width + at[1]) / period % count(variable));
            inputs.push(match ty {
                "T" => Data::Int(choice.mapv(|it| if name == "c" { third[it] } else { integers[it] }).into()),
                "f32" => Data::F32(choice.mapv(|it| floats[it]).into()),
                _ => Data::Bool(choice.mapv(|it| it == 1).into()),
            });
            declarations += &format!("input {name}: image<{}>;\n", ty.replace('T', storage.name()));
            period *= count(variable);
        }
        Instances { declarations, inputs, size: [width as u32, (pixels / width) as u32] }
    }

    /// A program with an output for each choice of constants.
    fn source(&self, expression: &str, result: &str, constants: &[[i64; 2]]) -> String {
        let literal = |value: i64| if value < 0 { format!("(~{})", !value) } else { value.to_string() };
        let output = |(index, &[j, k]): (usize, &[i64; 2])| {
            let value = expression.replace('J', &literal(j)).replace('K', &literal(k));
            format!("output o{index}: image<{result}>; o{index} = {value};\n")
        };
        constants.iter().enumerate().map(output).fold(self.declarations.clone(), |text, line| text + &line)
    }
}

/// Whether `algebra` makes the two sides one.
fn applies(instances: &Instances, sides: [&str; 2], result: &str, constants: [i64; 2]) -> bool {
    let [left, right] = sides.map(|side| program(&instances.source(side, result, &[constants])));
    let are_one = |passes: Passes| {
        bare_lines(optimised(&left, instances.size, &passes))
            == bare_lines(optimised(&right, instances.size, &passes))
    };
    are_one(Passes::all()) && !are_one(Passes::all().without(Pass::Algebra))
}

#[test]
fn every_rule_applies_and_keeps_every_result() {
    let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ir/rules.txt")).unwrap();
    let (mut result, mut idle) = ("", Vec::new());
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(ty) = line.strip_prefix("=== ") {
            result = ty;
            continue;
        }
        let (rule, rest) = line.split_once("=>").map_or((line, None), |(left, right)| (left, Some(right)));
        let has_integers = words(rule).any(|word| ["a", "b", "K"].contains(&word));
        let storages = [Storage::U8, Storage::I8, Storage::U16, Storage::I32, Storage::U32, Storage::I64];
        let mut has_applied = rest.is_none();
        for &storage in &storages[..if has_integers { storages.len() } else { 1 }] {
            let instances = Instances::new(rule, storage);
            for constants in constants(rule, storage).chunks(128) {
                let source = instances.source(rule, result, constants);
                check_on(&program(&source), instances.size, instances.inputs.clone(), &[Passes::all()], line);
            }
            if let Some(rest) = rest.filter(|_| !has_applied) {
                let (right, example) = rest.split_once(" at ").unwrap_or((rest, "3"));
                let example: Vec<i64> = example.split(',').map(|it| it.trim().parse().unwrap()).collect();
                has_applied =
                    applies(&instances, [rule, right], result, [example[0], example[example.len() - 1]]);
            }
        }
        idle.extend((!has_applied).then_some(line));
    }
    assert!(idle.is_empty(), "these rules never apply:\n{}", idle.join("\n"));
}

/// The dividends end just inside and well outside what a reciprocal of 16 or of 32 bits divides exactly.
#[test]
fn division_by_each_value_of_a_scalar() {
    for (first, width, divisors) in [
        (0, 257, 0..255),
        (0, 514, 0..255),
        (-128, 256, 0..127),
        (-300, 600, 0..255),
        (-128, 256, -128..127),
        (65_000, 537, 65_400..65_535),
        (130_500, 572, 65_400..65_535),
        (i64::from(i32::MAX) - 9, 20, 0..2),
    ] {
        let (start, end) = (divisors.start, divisors.end);
        let source = format!(
            "param n: i32 = {end}; output out: image<i64>; let a = X + {first};
             for d in {start}..min(n, {end}) {{ out = out * 31 + a / d * 7 + a % d; }}"
        );
        check_results(&source, &[[width, 1]], &[Passes::all()]);
    }
}
