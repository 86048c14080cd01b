//! A fast form for parameters like the defaults, with the general form behind it. Runs are compared with the interpreter.

use crate::scratch::Scratch;

const MESH: &str = "--target mesh4";
const DSP: &str = "--target ddmp";

/// Checks the program's listing with each setting. Gives the note on versions, and how many times faster they make it.
fn checked(source: &str, target: &str, settings: &[&str]) -> (String, f64) {
    let scratch = Scratch::new();
    scratch.write("p.m", format!("input img: image<u8>; output out: image<u8>; {source}"));
    scratch.save_corner(if target == DSP { 256 } else { 48 }, 48);
    let text = scratch.succeeds(&format!("p.m -i corner.png {target} --explain --asm p.s")).stdout;
    for setting in settings {
        scratch.succeeds(&format!("p.m --target ref -i corner.png -p {setting} -o expected.npy"));
        scratch.succeeds(&format!("p.s -i corner.png -p {setting} --expect expected.npy"));
    }
    let [with, without] =
        ["p.s".into(), format!("p.m {target} --disable versions")].map(|program: String| {
            scratch.succeeds(&format!("{program} -i corner.png --json")).json()["cycles"].as_f64().unwrap()
        });
    (text.lines().filter(|line| line.contains("versions:")).collect(), without / with)
}

#[test]
fn a_small_parameter_narrows_the_arithmetic() {
    let source = "param gain: i32 = 100; out = img * gain >> 6;";
    for (target, most) in [(MESH, (1 << 23) - 1), (DSP, 255)] {
        let settings = [most, most + 1, 0, -1, i32::MAX].map(|gain| format!("gain={gain}"));
        let (note, gain) = checked(source, target, &settings.each_ref().map(String::as_str));
        assert!(note.contains("a fast form runs if `gain` lies in") && gain > 1.25, "{note}: {gain}");
    }
}

#[test]
fn every_element_of_a_matrix_is_tested() {
    let source = "param k: [[i32; 2]; 2] = [[1, 2], [3, -4]];
        out = k[0][0] * img + k[0][1] * img@(1, 0) + k[1][0] * img@(0, 1) + k[1][1] * img@(1, 1) >> 3;";
    let (note, gain) = checked(source, MESH, &["k=[[1,2],[3,-2000000000]]", "k=[[1,2000000000],[3,4]]"]);
    assert!(note.contains("a fast form runs if `k` lies in") && gain > 1.3, "{note}: {gain}");
}

#[test]
fn the_default_count_of_a_loop_becomes_a_template() {
    let source = "param r: i32 = 2; out = img; for x in -r..=r { out = max(out, img@(x, 0)); }";
    let (note, gain) = checked(source, DSP, &["r=1", "r=3", "r=-1"]);
    assert!(note.contains("a fast form runs if `r` is 2") && gain > 1.5, "{note}: {gain}");
}

#[test]
fn a_choice_on_a_parameter_computes_one_side() {
    let source = "param level: u8 = 3; out = select(level > 9, median(img, box(3, 3)), img / 2);";
    let (note, gain) = checked(source, MESH, &["level=9", "level=10"]);
    assert!(note.contains("runs if the condition of line 1 is false") && gain > 3.0, "{note}: {gain}");
}

#[test]
fn a_program_with_nothing_to_gain_has_one_form() {
    assert_eq!(checked("param level: u8 = 3; out = max(img, level);", MESH, &[]), (String::new(), 1.0));
}

#[test]
fn division_by_a_parameter_is_exact_at_the_ends_of_its_range() {
    let source =
        "param d: u16 = 40000; let a = 200 * img - 9000; out = (a / d ^ a % d ^ img / d ^ img % d) & 255;";
    checked(source, MESH, &["d=0", "d=1", "d=3", "d=255", "d=9001", "d=65535"]);
    checked(&source.replace("u16 = 40000", "u8 = 200"), DSP, &["d=0", "d=1", "d=7", "d=255"]);
}
