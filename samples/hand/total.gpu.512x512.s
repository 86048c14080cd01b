; total.m on the GPU. A model wrote this directly in assembly.
;
; The image is read as words, 16 bytes to a texel, and each pixel of the draw adds up 8 texels in
; fields of 16 bits. So a scattered write of 8 bytes is made for every 128 bytes that are read.
;
; Count: 200 cycles to start, 16,384 for the pixels, 1,024 for the scattered writes.

.format 2
.machine gpu
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const TEXELS = 8

.external_memory PIXELS + 8
.input  img: image<u8> at external 0
.output total: i64 at external PIXELS

    st.32 [&total], 0
    st.32 [&total + 4], 0
    bind t0, [&img], u32, 4, WIDTH / 16, HEIGHT
    bind o0, [&total], u32, 1, 1, 1
    draw 0, WIDTH / 16, HEIGHT / TEXELS

shader 0
    def c0, 0, 0, 0, HEIGHT / TEXELS
    add r0, v0.xyxy, c0
    .repeat i in 0..TEXELS step 2
        fetch r1, t0, r0.xy
        fetch r2, t0, r0.zw     | add r0.yw, r0.yw, 2 * HEIGHT / TEXELS
        .repeat texel in 1..=2
            shr r3, r{texel}, 8
            and r3, r3, 0x00ff00ff
            .if i == 0 && texel == 1
                and r4, r1, 0x00ff00ff
            .else
                and r{texel}, r{texel}, 0x00ff00ff
                add r4, r4, r{texel}
            .end
            add r4, r4, r3
        .end
    .end
    add r4.xy, r4.xy, r4.zw
    add r4.x, r4.x, r4.y
    shr r4.y, r4.x, 16
    and r4.x, r4.x, 0xffff
    add r4.x, r4.x, r4.y
    scatter.add o0.x, c0.xx, r4.x
