use crate::harness::row;

#[test]
fn each_pixel_takes_its_own_arm() {
    let shader = "and r0.xy, v0.x, 1 / lt r0.y, v0.x, 3 / if r0.x / mov o0.x, 1 / else / \
                  ifnot r0.y / mov o0.x, 2 / else / mov o0.x, 3 / endif / endif";
    assert_eq!(row(shader), [3, 1, 3, 1, 2, 1]);
}

#[test]
fn each_pixel_leaves_a_loop_in_its_own_time() {
    let shader = "mov r0.xy, 0 / loop / le r0.z, v0.x, r0.x / if r0.z / break / endif / \
                  add r0.x, r0.x, 1 / add r0.y, r0.y, r0.x / repeat / mov o0.x, r0.y";
    assert_eq!(row(shader), [0, 1, 3, 6, 10, 15]);
}

/// It adds the odd numbers up to the column.
#[test]
fn continue_skips_the_rest_of_an_iteration() {
    let shader = "mov r0.xy, 0 / loop / add r0.x, r0.x, 1 / lt r0.z, v0.x, r0.x / if r0.z / break / endif / \
                  and r0.z, r0.x, 1 / ifnot r0.z / continue / endif / add r0.y, r0.y, r0.x / repeat / mov o0.x, r0.y";
    assert_eq!(row(shader), [0, 1, 1, 4, 4, 9]);
}

#[test]
fn a_break_leaves_only_the_inner_loop() {
    let shader = "mov r0.xy, 0 / loop / le r0.z, v0.x, r0.x / if r0.z / break / endif / add r0.x, r0.x, 1 / \
                  loop / add r0.y, r0.y, 10 | break / repeat / repeat / mov o0.x, r0.y";
    assert_eq!(row(shader), [0, 10, 20, 30, 40, 50]);
}

#[test]
fn a_discarded_pixel_is_not_written() {
    assert_eq!(row("mov o0.x, v0.x / and r0.x, v0.x, 2 / if r0.x / discard / endif"), [0, 1, 99, 99, 4, 5]);
}
