//! Long tables and nested look-ups: their values against arithmetic that is written out here, and their cost.

use mmap_compiler::{Executable, Statistics};

use crate::random::{Case, Outcome};

const TARGETS: [&str; 3] = ["mesh64", "ddmp", "host"];

fn case(target: &str, source: &str) -> Case {
    Case::parse(&format!("// seed 5: --target {target} --size 128x96\n{source}")).unwrap()
}

/// The code and the counts of a run that agrees with the interpreter.
fn validated(target: &str, source: &str) -> (Executable, Option<Statistics>) {
    let case = case(target, source);
    assert_eq!(case.try_on_target(), Outcome::Agrees, "{source} on {target}");
    // Unlike that trial, this fails if the machine is too small.
    let (program, options) = (case.program().unwrap(), case.setup.options().unwrap());
    (program.compile(&options).unwrap(), case.run(&program, &options).unwrap().statistics)
}

fn cycles(target: &str, source: &str) -> u64 {
    validated(target, source).1.unwrap().cycles
}

/// The interpreter's first output.
fn values(source: &str) -> Vec<i64> {
    let case = case("ddmp", source);
    case.interpret(&case.program().unwrap()).unwrap()[0].numbers().map(|number| number.to_i64()).collect()
}

#[test]
fn each_index_is_clamped_to_its_own_axis() {
    let table =
        "let t = [[[100 * i + 10 * j + k + 1000 * (j % 2) for k in 0..30] for j in 0..20] for i in 0..7];";
    let entry = |i: i64, j: i64, k: i64| 100 * i + 10 * j + k + 1000 * (j % 2);
    let expected = (0..128 * 96).map(|at| (at % 128, at / 128)).map(|(x, y): (i64, i64)| {
        entry((x / 9 - 2).clamp(0, 6), (y - 30).clamp(0, 19), (x - y).clamp(0, 29))
    });
    let source = format!("output out: image<i32>; {table} out = t[X / 9 - 2][Y - 30][X - Y];");
    assert_eq!(values(&source), Vec::from_iter(expected));
    TARGETS.iter().for_each(|target| drop(validated(target, &source)));
}

#[test]
fn a_long_table_has_its_items_in_order_however_it_is_made() {
    let item = |j: i64, i: i64| [3 * j - i, (i * j) % 11];
    let expected: Vec<i64> = (0..41).flat_map(|j| (0..53).flat_map(move |i| item(j, i))).collect();
    for statements in [
        "t = [[[p * j - (i - 5), (i - 5) * j % 11] for i in 5..=57] for j in 0..41];",
        "for j in 0..41 { for i in 0..53 { let product = i * j; t[j][i] = [p * j - i, product % 11]; } }",
        // These cannot be computed side by side.
        "for j in 0..41 { for i in 0..53 { t[j][i] = [select(i == 0, p * j, t[j][i - 1][0] - 1), i * j % 11]; } }",
        "fn f(j, i, p) { if i == 0 { return p * j; } return p * j - i; }
        t = [[[f(j, i, p), i * j % 11] for i in 0..53] for j in 0..41];",
    ] {
        let source = format!("param p: u8 = 3; output t: [[[i32; 2]; 53]; 41];\n{statements}");
        assert_eq!(values(&source), expected, "{statements}");
        TARGETS.iter().for_each(|target| drop(validated(target, &source)));
    }
}

#[test]
fn long_tables_are_transposed() {
    let start = "param p: u8 = 3; output t: [[i32; 3]; 700]; let ramp = [i * p for i in 0..700];";
    let expected = Vec::from_iter((0..700).flat_map(|i| [3 * i, 3 * i + 1, 7]));
    for statement in [
        "t = transpose([ramp, ramp + 1, ramp * 0 + 7]);",
        "t = transpose([[select(j < 2, ramp[i] + j, 7) for i in 0..700] for j in 0..3]);",
    ] {
        let source = format!("{start} {statement}");
        assert_eq!(values(&source), expected, "{statement}");
        TARGETS.iter().for_each(|target| drop(validated(target, &source)));
    }
}

#[test]
fn a_long_constant_table_is_a_constant() {
    let source = "const T = [u8(255 * pow(i / 65535.0, 0.5)) for i in 0..65536];
        output out: [i32; 3]; out = [T[16384], T[65535], len(box(1, T[256]))];";
    assert_eq!(values(source), [128, 255, 16]);
}

#[test]
fn a_nested_look_up_costs_what_a_flat_one_does() {
    let start = "input a: image<[u8; 3]>; output out: image<[u8; 3]>; let q = (a + 8) >> 4;";
    let nested = format!("{start} input t: [[[[u8; 3]; 17]; 17]; 17]; out = t[q.r][q.g][q.b];");
    let flat = format!("{start} input t: [[u8; 3]; 4913]; out = t[289 * q.r + 17 * q.g + q.b];");
    let start = "input a: image<u8>; output out: image<u8>;";
    let by_rows = format!("{start} input t: [[u8; 16]; 16]; let row = t[a >> 4]; out = row[a@(1, 0) & 15];");
    let whole = format!("{start} input t: [u8; 256]; out = t[(a >> 4) * 16 + (a@(1, 0) & 15)];");
    for target in ["mesh64", "ddmp"] {
        for (nested, flat) in [(&nested, &flat), (&by_rows, &whole)] {
            assert!(10 * cycles(target, nested) <= 11 * cycles(target, flat), "{nested} on {target}");
        }
    }
}

#[test]
fn a_table_made_from_a_parameter_is_shared_out() {
    let source =
        "param g: f32 = 0.7; output t: [u8; 5000]; t = [u8(255 * pow(i / 5000.0, g)) for i in 0..5000];";
    // `pow` alone has over 100 operations.
    for (target, cycles_each) in [("mesh64", 1), ("ddmp", 12)] {
        let (executable, counted) = validated(target, source);
        assert!(executable.instructions().unwrap() < 2500, "{target}");
        assert!(counted.unwrap().cycles < 5000 * cycles_each, "{target}");
    }
}

#[test]
fn tables_of_65536_entries_fit_the_default_machines() {
    for statements in [
        "output h: [u32; 65536]; h = histogram(a, 65536);",
        "output out: image<u8>; out = (prefix_sum(histogram(a, 65536)) * 255 / (WIDTH * HEIGHT))[a];",
        "output most: [i32; 2]; let h = histogram(a, 65536); most = [argmax(h), h[argmax(h)]];",
        "input t: [f32; 65536]; input u: [[i32; 256]; 256]; output out: image<f32>; out = t[a] + u[a >> 8][a & 255];",
        "state seen: [u16; 65536] = 0; seen += histogram(a, 65536); output n: i32; n = sum(seen > 0);",
        "var t: [u8; 65536] = 1; for i in 0..50 { t[1000 * i] = t[1000 * i - 1000] + i; }
        output out: image<u8>; out = t[a / 1000 * 1000];",
    ] {
        TARGETS
            .iter()
            .for_each(|target| drop(validated(target, &format!("input a: image<u16>;\n{statements}"))));
    }
}
