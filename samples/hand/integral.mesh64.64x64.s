; integral.m at one pixel a PE. Written directly in assembly by a model.
;
; The last PE of a line needs a value from the first, so a scan takes 63 hops however it is arranged. Doubling would
; stop the links for each of its 6 adds. Here the pixels stream past without a pause and every PE adds what goes by.
;
; Cycles: 2 to load, 2 x (63 hops and the last add), and the store: 131.

.format 1
.machine mesh64
.size 64x64
.memory 4
.input  img: image<u8> at pe 0
.output out: image<u32> at pe 0

.alias sum = r0
.alias passing = r1

; Adds to `sum` the sums of all PEs in that direction. Zeros come in at the edge.
.macro scan direction, length
    get.{direction} passing, sum, 0 | loop length - 2
      get.{direction} passing, passing, 0 | add sum, sum, passing
    endloop
    add sum, sum, passing
.end

    ld.u8 sum, [&img]
    scan west, COLUMNS
    scan north, ROWS
    st.32 [&out], sum
