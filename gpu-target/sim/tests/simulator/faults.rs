use crate::harness::try_run;

#[track_caller]
fn assert_refused(settings: &[&str], body: &str, cause: &str) {
    let message = try_run(settings, body).expect_err(body);
    assert!(message.contains(cause), "{body}: {message}");
}

#[test]
fn a_shader_that_breaks_the_instruction_set_is_refused() {
    for (shader, cause) in [
        ("fflor r0, r0", "did you mean `ffloor`"),
        ("fadd r0, r0", "takes 3 operands"),
        ("fadd r0.xx, r0, r0", "writes a component twice"),
        ("fadd r0.xyz, r0.xy, r0", "has 2 components, but 3 are read"),
        ("fadd r0, r0.xq, r0", "unknown name `r0.xq`"),
        ("add r0, -r0, r0", "only a source of f32"),
        ("add.sat r0, r0, r0", "cannot saturate"),
        ("mov c0, r0", "expected a register or a target"),
        ("mov r0, o0", "expected a register, a constant or an input"),
        ("mov r0, s0", "expected a register, a constant or an input"),
        ("mov r64, 0", "--set shader_registers=65"),
        ("mov r0, 0 | mov r1, 0", "more operations for the vector slot"),
        ("mov r0.x, 0 | fsqrt r0.x, 1.0", "write one component"),
        ("clz r0, r0", "only the controller"),
        ("(s0) mov r0, 0", "cannot take a guard"),
        ("mov r0, 0 / def c0.x, 1", "before the shader's first operation"),
        ("if r0.x", "closes this block"),
        ("else", "no `if` is open"),
        ("loop / endif", "no `if` is open"),
        ("break", "no `loop` is open"),
        ("loop / endloop", "ends with `repeat`"),
        ("mov o0.x, 0 / scatter.add o0.x, r0, r0", "both writes `o0` and scatters"),
        ("shader 2", "must be `shader 1` alone"),
    ] {
        assert_refused(&[], &format!("shader 0 / {shader}"), cause);
    }
    assert_refused(&["constants=1"], "shader 0 / add r0, c0, 1", "--set constants=2");
}

#[test]
fn a_mistake_of_the_controller_is_refused() {
    for (body, cause) in [
        ("mov s0, 0 | mov s1, 0", "holds one operation"),
        ("mov r0, 0", "a register of the controller"),
        ("draw 0, 1, 1", "no `shader 0`"),
        ("jump in / shader 0 / in: mov r0, 0", "cannot enter a shader"),
        ("bind t0, [0], u9, 1, 1, 1", "unknown name `u9`"),
        ("bind t0, [0], u8, 5, 1, 1", "1 to 4 channels"),
        ("bind t0, [8190], u8, 1, 3, 1", "ends at 8193"),
        ("ld.32 s0, [8190]", "lies outside"),
        ("set c0.xy, 1", "a value for each component"),
    ] {
        assert_refused(&[], body, cause);
    }
}

#[test]
fn a_draw_whose_images_do_not_suit_its_shader_faults() {
    let refused = |bindings: &str, shader: &str, cause| {
        assert_refused(&[], &format!("{bindings} / draw 0, 4, 4 / shader 0 / {shader}"), cause)
    };
    let (texture, target, copy) =
        ("bind t0, [0], u8, 1, 4, 4", "bind o0, [&out], u8, 1, 4, 4", "fetch o0.x, t0.x, v0");
    refused(target, copy, "`t0`, to which no image is bound");
    refused(&format!("{texture} / bind o0, [&out], u8, 1, 4, 3"), copy, "but `o0` is 4x3");
    refused(&format!("{texture} / bind o0, [15], u8, 1, 4, 4"), copy, "cannot read what it writes");
    refused(&format!("{texture} / {target}"), "fetch o0.x, t0.y, v0", "beyond the 1 that it has");
    refused(&format!("{texture} / {target}"), "sample o0.x, t0.x, v2", "unorm8 or f32");
    refused(target, "scatter.add o0.x, v0, 1", "u32 or i32");
    let side_by_side = "bind t0, [0], u8, 1, 4, 4, 1, 8 / bind o0, [4], u8, 1, 4, 4, 1, 8";
    assert!(try_run(&[], &format!("{side_by_side} / draw 0, 4, 4 / shader 0 / {copy}")).is_ok());
}

#[test]
fn the_watchdog_stops_a_shader_that_never_ends() {
    let body = "bind t0, [0], u8, 1, 1, 1 / draw 0, 2, 2 / shader 0 / loop / fetch r0.x, t0.x, v0 | repeat";
    assert_refused(&[], body, "watchdog");
}
