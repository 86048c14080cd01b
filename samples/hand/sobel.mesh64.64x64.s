; sobel.m with one pixel a PE. A model wrote this directly in assembly.
;
; Each PE makes its row's slope (-1 0 1) and smooth sum (1 2 1), and takes both from north and
; south. The last step of each gradient is an absolute difference, which also does the abs.
; Count: a load (2), 10 ALU operations and a store: 13 cycles. The hops run beside them.

.format 1
.machine mesh64
.size 64x64
.memory 1
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 0

.alias pixel = r0
.alias left = r1
.alias right = r2
.alias above = r3
.alias below = r4
.alias slope = r5
.alias smooth = r6
.alias gx = r7
.alias gy = r8
.alias strength = r9

    ld.u8 pixel, [&img]
    add smooth, pixel, pixel    | get.west left, pixel, pixel
    add smooth, smooth, left    | get.east right, pixel, pixel
    sub slope, right, left
    mul gx, slope, -2           | get.north above, slope, slope
    add smooth, smooth, right   | get.south below, slope, slope
    sub gx, gx, above           | get.north above, smooth, smooth
    absdiff gx, gx, below       | get.south below, smooth, smooth
    absdiff gy, above, below
    add strength, gx, gy
    min strength, strength, 255
    st.8 [&out], strength
