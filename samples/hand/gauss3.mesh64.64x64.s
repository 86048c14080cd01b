; gauss3.m with one pixel a PE. A model wrote this directly in assembly.
;
; 1 2 1 across, then 1 2 1 down. A PE at the array's edge takes its own value for the missing
; neighbour. Rounding is free: two adds with the carry set put 2 into each sum across, and so 8
; into the total.
; Count: a load (2), 3 adds across, 3 down, a shift and a store: 10 cycles. The hops run beside them.

.format 1
.machine mesh64
.size 64x64
.memory 1
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 0

.alias pixel = r0
.alias beside = r1
.alias across = r2
.alias total = r3
.alias one = p0

    mov one, 1                          | ld.u8 pixel, [&img]
    addci across, pixel, pixel, one     | get.west beside, pixel, pixel
    addci across, across, beside, one   | get.east beside, pixel, pixel
    add across, across, beside
    add total, across, across           | get.north beside, across, across
    add total, total, beside            | get.south beside, across, across
    add total, total, beside
    shr total, total, 4
    st.8 [&out], total
