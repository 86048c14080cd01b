//! The shape of the GPU's code, on programs that are no samples, and each of its methods against the interpreter.

use mmap_compiler::Statistics;
use rayon::prelude::*;

use crate::random::Case;

const BORDERS: [&str; 5] = ["nearest", "mirror", "reflect", "wrap", "300"];
const VECTORS: &str = "input a: image<[f32; 4]>; input b: image<[f32; 4]>;";

fn case(flags: &str, program: &str) -> Case {
    Case::parse(&format!("// seed 1: --target gpu {flags}\n{program}")).unwrap()
}

fn assert_agree(cases: impl IntoIterator<Item = Case>) {
    Vec::from_iter(cases).par_iter().for_each(|case| {
        if let Some(fault) = case.try_on_target().fault() {
            panic!("{fault}\n{case}");
        }
    });
}

fn counted(flags: &str, program: &str) -> Statistics {
    let case = case(flags, program);
    case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap().statistics.unwrap()
}

/// The mnemonics of the shaders of a program that agrees with the interpreter, sorted and without the reads.
fn arithmetic(program: &str) -> Vec<String> {
    let case = case("--size 8x4", program);
    assert_agree([case.clone()]);
    let executable = case.program().unwrap().compile(&case.setup.options().unwrap()).unwrap();
    let (_, shaders) = executable.assembly().unwrap().split_once("\nshader 0\n").unwrap();
    let operations =
        shaders.lines().filter(|line| !line.trim_start().starts_with(';')).flat_map(|line| line.split('|'));
    let mnemonics = operations.filter_map(|operation| operation.split_whitespace().next());
    let mut mnemonics =
        Vec::from_iter(mnemonics.filter(|it| !["def", "fetch", "shader"].contains(it)).map(String::from));
    mnemonics.sort();
    mnemonics
}

fn of_vectors(result: &str, body: &str) -> Vec<String> {
    arithmetic(&format!("{VECTORS} output out: image<{result}>; {body}"))
}

#[test]
fn swizzles_modifiers_and_saturation_cost_nothing() {
    assert_eq!(of_vectors("[f32; 4]", "out = min(max(abs(a.wzyx) * -b.xxzz - a, 0.0), 1.0);"), ["fmad.sat"]);
    assert_eq!(of_vectors("[f32; 3]", "out = a.xyz + (b.wzy - a.xyz) * a.w;"), ["fmix"]);
    assert_eq!(of_vectors("[f32; 2]", "out = a.zx - floor(a.zx);"), ["ffract"]);
}

#[test]
fn a_matrix_product_takes_the_form_that_its_layout_favours() {
    let constant = "out = matmul([[2.0, 3.0], [4.0, 5.0], [6.0, 7.0], [8.0, 9.0]], a.yw);";
    assert_eq!(of_vectors("[f32; 4]", constant), ["fmad", "fmul"]);
    assert_eq!(of_vectors("[f32; 2]", "out = [dot(a, b), dot(b, b)];"), ["fdot4", "fdot4"]);
    let rows = "out = matmul([a.xyz, b.xyz, (a * b).yzw], [0.5, 0.25, 3.0]);";
    assert_eq!(of_vectors("[f32; 3]", rows), ["fdot3", "fdot3", "fdot3", "fmul"]);
}

#[test]
fn a_vector_is_built_from_parts_without_a_move() {
    let body = "let v = [sqrt(a.x), min(a.y, b.y), floor(b.w), a.z / b.z]; out = v * v;";
    assert_eq!(of_vectors("[f32; 4]", body), ["fdiv", "ffloor", "fmin", "fmul", "fsqrt"]);
}

#[test]
fn unrelated_scalar_operations_share_an_instruction() {
    assert_eq!(
        of_vectors("f32", "out = sqrt(a.x * 3.0) / min(1.5 - a.y, a.z + 7.0);"),
        ["fdiv", "fmad", "fmin", "fsqrt"]
    );
}

#[test]
fn a_loop_of_the_shader_needs_no_select() {
    let body = "var z = a.x; while z > 1.0 && z < 1e6 { z = z * 0.5; } out = z;";
    let mnemonics = of_vectors("f32", body);
    assert!(mnemonics.contains(&"loop".into()) && !mnemonics.contains(&"sel".into()), "{mnemonics:?}");
}

#[test]
fn without_vectors_each_component_takes_an_instruction_and_a_register() {
    let program = format!("{VECTORS} output out: image<[f32; 4]>; let t = a * b + a.wzyx; out = t * t.yzwx;");
    let [kept, split] =
        ["", "--disable keep-vectors"].map(|flag| counted(&format!("--size 2x2 {flag}"), &program));
    assert_eq!([&kept, &split].map(|counted| counted.issued[0].1), [2, 8]);
    assert_eq!([&kept, &split].map(|counted| counted.registers[0].1), [2, 5]);
}

/// A reduction also makes a scattered write of 8 bytes for every 16 pixels.
#[test]
fn grey_images_keep_the_bus_busy() {
    for (result, body, bytes_for_16_pixels) in [
        ("image<u8>", "out = (3 * a + 8) >> 2;", 32),
        ("i64", "out = sum(a);", 24),
        ("u8", "out = maximum(a);", 24),
    ] {
        let cycles =
            counted("--size 256x256", &format!("input a: image<u8>; output out: {result}; {body}")).cycles;
        assert!(100 * cycles <= 110 * (256 * 16 * bytes_for_16_pixels / 16), "{cycles} cycles: {body}");
    }
}

#[test]
fn templates_agree_in_fours_and_at_the_ends_of_rows() {
    let on = |border, size| {
        let body = format!(
            "out = correlate(a, [[1, 0, -2, 0, 5], [3, 1, 1, 7, 0], [0, 0, 1, 0, 0]], {border}) + a@(7, -1, {border});"
        );
        case(
            &format!("--size {size} --set controller.draw=0"),
            &format!("input a: image<i16>; output out: image<i32>; {body}"),
        )
    };
    assert_agree(
        BORDERS
            .into_iter()
            .flat_map(|border| ["1x1", "9x2", "13x5", "16x4", "31x3"].map(|size| on(border, size))),
    );
}

#[test]
fn wide_values_are_combined_digit_by_digit() {
    let bodies = [
        "out = sum(a) + minimum(a) - maximum(a);",
        "out = maximum(f32(a) * 0.5) > minimum(sqrt(f32(a)));",
        "out = histogram(X % 3, 3, a)[1];",
        "out = sum(scatter(abs(a >> 1), X / 5, 0, 9, 2, max) >> 8);",
    ];
    let on = |body, size| {
        case(
            &format!("--size {size} --set controller.draw=0"),
            &format!("input a: image<i64>; output out: i64; {body}"),
        )
    };
    assert_agree(bodies.into_iter().flat_map(|body| ["1x1", "37x5", "132x3"].map(|size| on(body, size))));
}

/// The mask is one line that winds through the whole image, which a flood would take 16,000 steps to follow.
#[test]
fn regions_take_few_draws_however_they_wind() {
    let mask = "let line = Y % 2 == 0 || X == select(Y % 4 == 1, WIDTH - 1, 0);";
    for body in ["out = label(line, 4);", "out = grow(X == 0 && Y == HEIGHT - 2, line, 8);"] {
        let program = format!("output out: image<i32>; {mask} {body}");
        assert_agree([case("--size 181x180", &program)]);
        let draws = counted("--size 181x180", &program).gpu.unwrap().draws;
        assert!(draws < 50, "{draws} draws: {body}");
    }
}

#[test]
fn a_nest_that_is_too_big_for_one_shader_takes_several_draws() {
    let program = "input a: image<[f32; 4]>; output p: image<[f32; 4]>; output q: image<[f32; 4]>; \
                   p = a * [2.0, 3.0, 4.0, 5.0]; q = a + [6.0, 7.0, 8.0, 9.0];";
    let draws = |flags: &str| {
        assert_agree([case(flags, program)]);
        counted(flags, program).gpu.unwrap().draws
    };
    assert_eq!(
        ["--size 4x4", "--size 4x4 --set targets=1", "--size 4x4 --set constants=1"].map(draws),
        [1, 2, 2]
    );
}
