//! Common idioms get the right bits, at a fraction of the cost of the general method.

use crate::random::{Case, Outcome};

fn cycles(statements: &str, flags: &str) -> u64 {
    let text = format!(
        "// seed 1: --target mesh32x32 --size 256x256 {flags}
        input img: image<u8>; param radius: i32 = 2; output out: image<u8>; {statements}"
    );
    let case = Case::parse(&text).unwrap();
    assert_eq!(case.try_on_target(), Outcome::Agrees, "{statements}");
    let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
    run.statistics.unwrap().cycles
}

#[track_caller]
fn assert_cheaper(times: u64, idiom: &str, general: &str) {
    let [idiom, general] = [idiom, general].map(|statements| cycles(statements, "--disable versions"));
    assert!(idiom * times <= general, "{idiom} cycles against {general}");
}

#[test]
fn a_separable_gather_goes_one_axis_at_a_time() {
    assert_cheaper(4, "out = at(img, X * X % 251, Y * Y % 241);", "out = at(img, Y * Y % 241, X * X % 251);");
}

#[test]
fn one_row_is_spread_without_a_gather() {
    assert_cheaper(3, "out = at(img, X, radius);", "out = at(img, X, radius + (img == 0));");
}

#[test]
fn rounded_coordinates_read_a_halo() {
    assert_cheaper(2, "out = at(img, X / 4 * 4, Y / 3 * 3);", "out = at(img, X / 4 * 3, Y / 3 * 2);");
}

#[test]
fn small_shifts_by_parameters_read_a_halo() {
    let sum =
        |start| format!("for d in 0..8 * radius {{ out ^= img@({start} + d % radius, radius, wrap); }}");
    assert_cheaper(3, &sum("radius"), &sum("8 * radius"));
}

#[test]
fn a_costly_function_of_a_byte_is_looked_up() {
    let gamma = "out = 255.0 * pow(img / 255.0, 0.45);";
    assert!(10 * cycles(gamma, "") <= cycles(gamma, "--disable tabulate"));
}

#[test]
fn triangular_loops_are_written_out() {
    let sort = "var v = [img@(i, 0) for i in 0..7];
        for i in 0..7 {
            for j in 0..6 - i { let low = min(v[j], v[j + 1]); v[j + 1] = max(v[j], v[j + 1]); v[j] = low; }
        }
        out = v[3];";
    assert!(10 * cycles(sort, "") <= cycles(sort, "--disable expand-loops"));
}

#[test]
fn loops_over_neighbours_cost_what_the_template_does() {
    let loops = "for j in -7..=7 { for i in -5..=5 { out = max(out, img@(i, j)); } }";
    assert_eq!(cycles(loops, ""), cycles("out = dilate(img, box(11, 15));", ""));
}

#[test]
fn automata_are_sliced_into_bit_planes() {
    for (start, step) in [
        ("img > 127", "correlate(cells, box(3, 3), 0) > 4"),
        ("img & 1", "correlate(cells, [[0, 1, 0], [1, 1, 1], [0, 1, 0]], wrap) & 1"),
        ("img % 3", "select(cells == 0, correlate(cells == 1, box(3, 3)) == 2, select(cells == 1, 2, 0))"),
    ] {
        let program =
            format!("var cells = {start}; for i in 0..10 * radius {{ cells = {step}; }} out = cells;");
        let [sliced, whole] =
            ["", " --disable bit-planes"].map(|off| cycles(&program, &format!("--disable versions{off}")));
        assert!(3 * sliced <= whole, "{step}: {sliced} cycles against {whole}");
    }
}

#[test]
fn thresholds_of_bytes_are_compared_in_words_beside_other_work() {
    for program in [
        "out = img > level; other = 200 * (img <= 77);",
        "out = 9 + 30 * (signed >= -5); other = img / 3;",
        "out = signed <= level - 128; other = 1;",
    ] {
        let program =
            format!("input signed: image<i8>; param level: u8 = 99; output other: image<u8>; {program}");
        let [in_words, plain] = ["", "--disable pack-lanes"].map(|flags| cycles(&program, flags));
        assert!(in_words < plain, "{program}: {in_words} cycles against {plain}");
    }
}

#[test]
fn gradients_are_turned_in_either_norm_and_among_other_terms() {
    let gradients = "const G = [[1, 2, 1], [0, 0, 0], [-1, -2, -1]];
        let a = abs(correlate(img, G)); let b = abs(correlate(img, transpose(G)));";
    for magnitude in ["max(a, b) / 4", "(img + a + b) / 9", "max(max(img, b), a) / 4"] {
        let text = format!("input img: image<u8>; output out: image<u8>; {gradients} out = {magnitude};");
        let case = Case::parse(&format!("// seed 1: --target mesh4x4 --size 32x32\n{text}")).unwrap();
        assert_eq!(case.try_on_target(), Outcome::Agrees, "{magnitude}");
        let compiled = case.program().unwrap().compile(&case.setup.options().unwrap()).unwrap();
        assert!(compiled.notes().iter().any(|note| note.text.contains("diagonal gradients")), "{magnitude}");
    }
}

#[test]
fn fusing_an_update_in_place_does_not_lose_its_lanes() {
    let smooth =
        "out = img; for i in 0..radius { out = correlate(out, [[1, 1, 1], [1, 8, 1], [1, 1, 1]]) >> 4; }";
    let [fused, apart] = ["", "--disable fuse"].map(|flags| cycles(smooth, flags));
    assert!(fused <= apart, "{fused} cycles against {apart}");
}
