//! Reductions that follow from a histogram or from a routine's by-product take no pass over the image.

use mmap_compiler::Stage;

use crate::random::{Case, Outcome};

/// The nests over an image, after a check of the results.
fn image_nests(setup: &str, statements: &str) -> usize {
    let ports = "input img: image<u8>; param level: u8 = 90; output n: i64;";
    let case = Case::parse(&format!("// seed 2: {setup}\n{ports} {statements}")).unwrap();
    assert_eq!(case.try_on_target(), Outcome::Agrees, "{case}");
    let nests = case.program().unwrap().emit(&case.setup.options().unwrap(), Stage::Nests).unwrap();
    nests.matches("nest over WIDTH").count()
}

#[test]
fn a_histogram_answers_reductions_of_functions_of_its_image() {
    let counted = "let dim = img / 8; output counts: [i32; 32]; counts = histogram(dim, 32);";
    for reduction in ["maximum(dim)", "sum(dim * dim - 5)", "minimum(abs(dim - level))", "all(dim != 40)"] {
        for setup in ["--target host --size 400x300", "--target ddmp --size 400x300"] {
            assert_eq!(image_nests(setup, &format!("{counted} n = {reduction};")), 1, "{setup}: {reduction}");
        }
    }
}

#[test]
fn a_histogram_is_not_used_where_it_misses_pixels_or_has_more_bins_than_pay() {
    let program = |bins: u32| format!("n = histogram(img, {bins})[level] + maximum(img);");
    assert_eq!(image_nests("--target host --size 600x500", &program(200)), 2);
    assert_eq!(image_nests("--target host --size 600x500", &program(256)), 1);
    assert_eq!(
        image_nests("--target host --size 600x500", "n = histogram(img, 256, X)[level] + sum(img);"),
        2
    );
    assert_eq!(image_nests("--target host --size 60x50", &program(256)), 2);
}

#[test]
fn a_region_knows_its_area_and_labels_know_their_number() {
    for reduction in [
        "sum(!region)",
        "sum(region * 7 - level)",
        "any(region)",
        "all(region)",
        "minimum(5 - region)",
        "maximum(u8(labels))",
        "any(labels > level)",
    ] {
        for mask in ["img > 60", "img >= level - 90", "img > level + 165"] {
            let statements = format!(
                "let region = grow(X == 0, {mask}, 8); let labels = label({mask}, 4); n = {reduction};"
            );
            assert_eq!(image_nests("--target host --size 90x70", &statements), 1, "{statements}");
        }
    }
}
