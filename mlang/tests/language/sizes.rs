//! The sizes in the typed program.

use mmap_mlang::program::SizeSource;
use mmap_mlang::{Array, Data, SizeId, interpret};

use crate::cases::words;
use crate::{accepted, default_run, results};

#[test]
fn images_that_meet_have_one_id() {
    let program = accepted(
        "input t: [u8; 2]; input a: image<u8>; input b: image<u8>; input c: image<u8>;
         output main: image<u8>; output like_b: image<u8>; output half: image<u8>; output unused: image<u8>;
         main = a + c; like_b = grid(width(b), height(b)).x; half = grid(WIDTH / 2, height(b)).x;",
    );
    let ids: Vec<SizeId> =
        program.outputs.iter().map(|it| program.variable(it.variable).size.unwrap()).collect();
    let inputs: Vec<_> = program.inputs.iter().map(|input| input.size).collect();
    assert_eq!(inputs, [None, Some(SizeId::MAIN), Some(ids[1]), Some(SizeId::MAIN)]);
    assert_eq!([ids[0], ids[3]], [SizeId::MAIN; 2]);
    assert_eq!(program.size_source(ids[1]), SizeSource::Input(2));
    assert!(matches!(program.size_source(ids[2]), SizeSource::Formula { .. }));
    let sizes = program.resolve_sizes([9, 7], &[[0, 0], [9, 7], [5, 3], [9, 7]]).unwrap();
    assert_eq!(ids.iter().map(|&id| sizes[id]).collect::<Vec<_>>(), [[9, 7], [5, 3], [4, 3], [9, 7]]);
    assert!(program.resolve_sizes([8, 7], &[[0, 0], [9, 7], [5, 3], [9, 7]]).is_err());
}

#[test]
fn inputs_may_differ_in_size() {
    let program =
        accepted("input a: image<u8>; input b: image<u8>; output out: image<u8>; out = at(a, b, 0);");
    let image = |axes: [usize; 2], pixels: &[i64]| {
        Data::Int(Array::from_shape_vec(&axes[..], pixels.to_vec()).unwrap())
    };
    let inputs = vec![image([1, 3], &[7, 8, 9]), image([2, 1], &[2, 0])];
    let outputs = interpret(&program, default_run(&program, 3, 1, inputs)).unwrap();
    assert_eq!((outputs[0].axes(), words(&outputs[0]).join(" ")), (&[2, 1][..], "9 7".into()));
}

#[test]
fn a_long_chain_of_sizes_is_not_deep() {
    let chain = "let a = grid(width(a) % 7 + 1, 1).x; let b = a + grid(width(a) * 1, 1).x;\n".repeat(10_000);
    let program = accepted(&format!("output out: i32; let a = X; {chain} out = width(a);"));
    assert_eq!(results(&program, 7, 1), [Data::from(10_000 % 7)]);
}

#[test]
fn a_pyramid_of_sixteen_levels_fits_the_nesting_limit() {
    let program = accepted(
        "output out: i32;
         fn down(a) { let p = grid((width(a) + 1) / 2, 1); return at(a, 2 * p.x, 0); }
         fn up(a, like) { return at(a, grid(like).x / 2, 0); }
         fn levels(a, n) { if n == 1 { return a; } else { return a + max(0, (up(levels(down(a), n - 1), a))); } }
         out = minimum(levels(X * 0 + 1, 16));",
    );
    assert_eq!(results(&program, 1000, 1), [Data::from(16)]);
}
