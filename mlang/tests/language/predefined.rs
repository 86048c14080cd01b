//! How the library's names and a program's own get along.

use mmap_mlang::Data;

use crate::{accepted, results};

fn value(source: &str) -> Data {
    results(&accepted(&format!("output out: f32; {source}")), 1, 1).remove(0)
}

#[test]
fn a_programs_names_hide_the_librarys() {
    assert_eq!(value("out = PI;"), std::f32::consts::PI.into());
    assert_eq!(value("const PI = 3; out = PI;"), 3.0.into());
    assert_eq!(value("fn exp(a) { return 7; } out = exp(0);"), 7.0.into());
}

#[test]
fn the_library_does_not_see_a_programs_names() {
    let own = "const PI = 3; fn max(a, b) { return 0; } fn select(c, a, b) { return 0; } fn unit_atan(a) { return 9; }";
    assert_eq!(value(&format!("{own} out = atan2(1, 0);")), std::f32::consts::FRAC_PI_2.into());
}
