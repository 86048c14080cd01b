; gauss3.m on the GPU. A model wrote this directly in assembly.
;
; Each pixel of the draw makes four neighbours in a row. The filter does the work down the columns:
; half-way between two rows it gives their mean, and two such means are 1 2 1. The sums are exact to
; far less than a sixteenth of a level, so half a sixteenth more makes the target round them as >> 4 does.
;
; Count: 12 words for each of 4,096 groups in a core.

.format 2
.machine gpu
.size 512x512
.external_memory 2 * WIDTH * HEIGHT
.input  img: image<u8> at external 0
.output out: image<u8> at external WIDTH * HEIGHT

.const UP = -0.5 / HEIGHT
.const LEFT = -2.5 / WIDTH                      ; from the middle of four pixels to the one before them

    bind t0, [&img], unorm8, 4, WIDTH / 4, HEIGHT
    bind t1, [&img], unorm8, 1, WIDTH, HEIGHT
    bind o0, [&out], unorm8, 4, WIDTH / 4, HEIGHT
    draw 0, WIDTH / 4, HEIGHT

shader 0
    def c0, 0.0, UP, 0.0, -UP
    def c1, LEFT, -LEFT, UP, -UP
    fadd r1, v2.xxyy, c1
    fadd r0, v2.xyxy, c0        | sample r2.x, t1.x, r1.xz
                                  sample r2.y, t1.x, r1.yz
                                  sample r2.z, t1.x, r1.xw
                                  sample r2.w, t1.x, r1.yw
                                  sample r1, t0, r0.xy
    fadd r2.xy, r2.xy, r2.zw    | sample r0, t0, r0.zw
    fadd r0, r0, r1                             ; the four columns; r2.xy has those beside them
    fadd r1.yz, r0.xy, r0.zw
    fadd r1.xw, r2.xy, r0.yz
    fmad r0, r0, 2.0, r1
    fmad o0, r0, 0.125, 1.0 / 32 / 255
