; threshold.m with one pixel a PE. A model wrote this directly in assembly.
;
; Black is stored while the pixel is still on its way, and white goes over it under a guard.
; Count: a load (2), a compare and a store: 4 cycles.

.format 1
.machine mesh64
.size 64x64
.memory 2
.controller_memory 1
.input  img: image<u8> at pe 0
.param  level: u8 at controller 0 = 127
.output out: image<u8> at pe 1

.alias limit = s0
.alias pixel = r0
.alias black = r1
.alias white = r2
.alias bright = p0

    mov black, 0            | ld.u8 pixel, [&img]           | ld.u8 limit, [&level]
    mov white, 255          | st.8 [&out], black
    gt bright, pixel, limit
    (bright) st.8 [&out], white
