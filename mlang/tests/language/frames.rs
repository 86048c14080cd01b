//! `state`, from one frame to the next.

use mmap_mlang::{Array, Data, RunError, observe};

use crate::cases::words;
use crate::{accepted, default_run};

#[test]
fn a_state_starts_in_the_first_frame_and_is_kept() {
    let program = accepted(
        "input a: image<u8>; output out: image<u8>; output frame: i32;
         state total: image<u8> = a * 10; state count: i32 = 5;
         out = total; total += a; count += 1; frame = count;",
    );
    let mut kept = Vec::new();
    let mut frame = |pixels: &[i64]| {
        let image = Data::Int(Array::from_shape_vec(vec![1, pixels.len()], pixels.to_vec()).unwrap());
        let outputs =
            observe(&program, default_run(&program, pixels.len(), 1, vec![image]), &mut kept, &mut ());
        outputs.map(|outputs| outputs.iter().flat_map(words).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(frame(&[1, 20]).unwrap(), "10 200 6");
    assert_eq!(frame(&[2, 100]).unwrap(), "11 220 7");
    assert!(
        matches!(frame(&[1, 2, 3]), Err(RunError::BadArguments(cause)) if cause.contains("`total` is 2x1"))
    );
    assert_eq!(frame(&[0, 0]).unwrap(), "13 255 8");
}
