; median3.m with one pixel a PE. A model wrote this directly in assembly.
;
; Each PE sorts its row of three. The median of the nine is the median of the greatest low, the
; median middle and the least high of three such rows. That is 18 minima and maxima. Three
; min-max pairs become one compare each, and guarded loads and hops do the swap in their own slots.
; Count: a load (2), a hop, 15 ALU operations and a store: 19 cycles.

.format 1
.machine mesh64
.size 64x64
.memory 3
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 0

.const FIRST = 1                ; two bytes through which values are swapped
.const SECOND = 2

.alias pixel = r0
.alias left = r1
.alias right = r2
.alias larger = r3
.alias low = r4
.alias middle = r5
.alias high = r6
.alias other = r7
.alias lower = r8               ; the middles of the rows above and below, in order
.alias upper = r9
.alias swap = p0

    ld.u8 pixel, [&img]
    get.west left, pixel, pixel

; Sort the row.
    min low, left, pixel        | get.east right, pixel, pixel
    gt swap, low, right         | get.east middle, pixel, pixel     | st.8 [FIRST], low
    max larger, left, pixel     | (swap) get.east low, pixel, pixel | (swap) ld.u8 middle, [FIRST]
    max high, larger, right     | get.north other, low, low
    min middle, middle, larger  | get.south right, low, low

; The greatest low and the least high of the three rows.
    max low, low, other         | get.north lower, middle, middle
    max low, low, right         | get.south upper, middle, middle   | st.8 [FIRST], lower
    gt swap, lower, upper       | get.north other, high, high       | st.8 [SECOND], upper
    min other, other, high      | get.south high, high, high        | (swap) ld.u8 lower, [SECOND]
    min high, high, other                                           | (swap) ld.u8 upper, [FIRST]

; Put those two in order. A hop east and back is a guarded move.
    gt swap, low, high          | get.west other, high              | st.8 [FIRST], low
    max middle, middle, lower   | (swap) get.east low, other        | (swap) ld.u8 high, [FIRST]
    min middle, middle, upper
    max middle, middle, low
    min middle, middle, high
    st.8 [&out], middle
