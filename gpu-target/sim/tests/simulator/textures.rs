use crate::harness::{floats, pixel, words};

/// 4 x 2 texels, of which the one at (x, y) starts with the byte 16y + 4x.
const BYTES: &str = "bind t0, [&data], u8, 4, 4, 2";
const SCALED: &str = "bind t0, [&data], unorm8, 4, 4, 2";

#[test]
fn reads_are_clamped_or_wrapped() {
    assert_eq!(pixel(BYTES, "def c0.xy, 2, 1 / fetch o0, t0.wzyx, c0.xy"), [27, 26, 25, 24]);
    assert_eq!(pixel(BYTES, "def c0.xy, -1, 6 / fetch o0, t0, c0.xy"), [16, 17, 18, 19]);
    assert_eq!(pixel(BYTES, "def c0.xy, -1, 6 / fetch.wrap o0, t0, c0.xy"), [12, 13, 14, 15]);
}

#[test]
fn a_view_has_a_format_a_step_and_a_pitch() {
    let shader = "def c0.xy, 1, 1 / fetch o0, t0.xyxy, c0.xy";
    assert_eq!(
        pixel("bind t0, [&data + 2], i8, 2, 2, 2, 10, 120", shader),
        [132, 133, 132, 133].map(|it: u8| it as i8 as u32)
    );
    assert_eq!(pixel("bind t0, [&data], u16, 2, 2, 2", shader), [0x0d0c, 0x0f0e, 0x0d0c, 0x0f0e]);
}

#[test]
fn the_filter_is_bilinear() {
    let red = |read: &str, at: &str| {
        (255.0 * floats(SCALED, &format!("def c0.xyz, {at} / {read} o0, t0.x, c0"))[0]).round()
    };
    assert_eq!(red("sample", "0.375, 0.25, 0.0"), 4.0);
    assert_eq!(red("sample", "0.4375, 0.5, 0.0"), 5.0 + 8.0);
    assert_eq!(floats(SCALED, "def c0.xy, 0.37501, 0.24999 / sample o0, t0.x, c0")[0], 4.0 / 255.0);
    assert_eq!(red("sample", "-3.0, 9.0, 0.0"), 16.0);
    assert_eq!(red("sample.wrap", "0.0, 0.25, 0.0"), 6.0);
    assert_eq!(red("sample.proj", "1.5, 1.0, 4.0"), 4.0);
}

#[test]
fn a_target_can_scale_and_round_to_bytes() {
    let body = "bind o0, [&out], unorm8, 4, 1, 1 / draw 0, 1, 1 / shader 0 / def c0, -1.0, 0.5, 0.2, 7.0 / fmov o0, c0";
    assert_eq!(words(body, 1)[0].to_le_bytes(), [0, 128, 51, 255]);
}

#[test]
fn the_inputs_are_the_position_the_centre_and_the_texture_coordinate() {
    let body = "bind o0, [&out], f32, 4, 4, 2 / draw 0, 4, 2 / shader 0 / itof o0.x, v0.x / fmov o0.y, v1.y / fmov o0.zw, v2.xy";
    assert_eq!(words(body, 32)[24..28], [2.0, 1.5, 0.625, 0.75].map(f32::to_bits));
}

#[test]
fn scattered_writes_combine_and_those_outside_are_dropped() {
    let scattered = |operation: &str| {
        let controller =
            "st.32 [&out], 1 / st.32 [&out + 4], 1 / st.32 [&out + 8], 1 / bind o0, [&out], i32, 1, 2, 1";
        let shader = format!(
            "shr r0.x, v0.x, 1 / sub r0.z, v0.x, 1 / mov r0.y, 0 / scatter.{operation} o0.x, r0.xy, r0.z"
        );
        words(&format!("{controller} / draw 0, 7, 1 / shader 0 / {shader}"), 3)
    };
    assert_eq!(scattered("add"), [0, 4, 1]);
    assert_eq!(scattered("max"), [1, 2, 1]);
    assert_eq!(scattered("min"), [u32::MAX, 1, 1]);
    assert_eq!(scattered("maxu"), [u32::MAX, 2, 1]);
}
