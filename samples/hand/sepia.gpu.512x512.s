; sepia.m on the GPU. A model wrote this directly in assembly.
;
; The matrix lies in columns, with its rows already in the order of the swizzle. No sum is negative,
; so the unsigned conversion leaves one clamp to do.
;
; Count: 200 cycles to start, and 7 words for each of 16,384 groups in a core.

.format 2
.machine gpu
.size 512x512
.external_memory 6 * WIDTH * HEIGHT
.input  rgb: image<[u8; 3]> at external 0
.output out: image<[u8; 3]> at external 3 * WIDTH * HEIGHT

    bind t0, [&rgb], u8, 3, WIDTH, HEIGHT
    bind o0, [&out], u8, 3, WIDTH, HEIGHT
    draw 0, WIDTH, HEIGHT

shader 0
    def c0.xyz, 0.393, 0.349, 0.272
    def c1.xyz, 0.769, 0.686, 0.534
    def c2.xyz, 0.189, 0.168, 0.131
    fetch r0.xyz, t0, v0
    utof r0.xyz, r0
    fmul r1.xyz, c0, r0.x
    fmad r1.xyz, c1, r0.y, r1
    fmad r1.xyz, c2, r0.z, r1
    ftou r1.xyz, r1
    minu o0.xyz, r1, 255
