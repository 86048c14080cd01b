//! Each routine's generic form gives the interpreter's bits on every target, with the target's own switched off.

use mmap_compiler::Stage;
use rayon::prelude::*;

use crate::random::{Case, Outcome};

const SETUPS: [&str; 5] = [
    "--target mesh3x2 --size 11x7",
    "--target mesh2x2 --size 40x3",
    "--target ddmp --size 70x5",
    "--target host --size 70x9",
    "--target host --size 1x1",
];

fn check(statements: &str) {
    SETUPS.par_iter().for_each(|setup| {
        let case = |flag: &str| {
            let ports = "input img: image<u8>; param far: i32 = 9; output out: image<i64>;";
            Case::parse(&format!("// seed 3: {setup} {flag}\n{ports} {statements}")).unwrap()
        };
        let generic = case("--generic-routines");
        assert_eq!(generic.try_on_target(), Outcome::Agrees, "{generic}");
        if setup.contains("host --size 70") {
            let nests =
                |case: &Case| case.program().unwrap().emit(&case.setup.options().unwrap(), Stage::Nests);
            assert_eq!(
                [case(""), generic]
                    .map(|case| ["call ", " plus "].iter().any(|it| nests(&case).unwrap().contains(it))),
                [true, false]
            );
        }
    });
}

#[test]
fn scans() {
    check("out = prefix_sum(prefix_sum(img - 9, east), north);");
    check("out = prefix_min(img, west) + prefix_max(img * 0.5, south);");
}

#[test]
fn a_scan_whose_last_step_reads_one_column() {
    for target in ["mesh2x1", "ddmp", "host"] {
        let program =
            "input img: image<u8>; output out: image<i32>; out = prefix_sum(img, east) + at(img, 3, Y);";
        let case =
            Case::parse(&format!("// seed 1: --target {target} --size 257x2 --generic-routines\n{program}"));
        assert_eq!(case.unwrap().try_on_target(), Outcome::Agrees, "{target}");
    }
}

#[test]
fn histograms() {
    check("out = histogram(img / 16 - 2, 12)[img % 12] + histogram(img % 3, 3, img - 99)[far % 3];");
}

#[test]
fn regions() {
    check("out = grow(img > 240, img > 90, 4) + 2 * grow(X == 0, img > 140, 8);");
    check("out = label(img > 100, 4) * 1000 + label(img > 150, 8);");
}

#[test]
fn single_pixels() {
    check("out = img - at(img, far, 1) + at(img * 3, -far, far);");
}

#[test]
fn far_shifts() {
    check("out = img@(far, -far, mirror) + img@(-3 * far, 1, wrap) * 256;");
    check("out = img@(far, 0, 7) + img@(1, far, reflect) * 256;");
}
