; gauss3.m with 8 x 8 pixels a PE. A model wrote this directly in assembly.
;
; A register holds two sums in 16-bit lanes: those of pixels 0 and 2 of a word, or of 1 and 3.
;
; Across. With the word w = p0 + p1<<8 + p2<<16 + p3<<24 and odds = p1 + p3<<16, the even pixels
; are w - 256 odds. So the word is never unpacked, and 6 operations give its four sums:
;   even = 2 w + p(-1) + odds (LANE + 1 - 512)        odd = w + p2 + p4 LANE + odds (2 - 256)
;
; Down. Two multiply-adds a register give 16 times the total, whose high byte is the result. Each
; total needs one of its outer rows already scaled, and that row brings the rounding too. Rows 1,
; 2, 5 and 6 serve all eight.
;
; Out. The odd results lie in bytes 1 and 3 and are stored as they are. The even results go through
; memory a byte at a time, which needs no ALU, except in the last two rows, where that would be late.
;
; Count: 96 operations across, 80 down and 8 shifts, and 7 cycles to start and finish: 191 cycles.

.format 1
.machine mesh64
.size 512x512
.memory 192
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 64

.const EVENS = 128              ; laid out like `out`, but each result one byte too high
.const LANE = 1 << 16

; A row of sums takes four registers: the evens of both words, then the odds. The six banks:
.const A = 0
.const B = 4
.const C = 8
.const D = 12
.const E = 16
.const F = 20

.alias odds0 = r24
.alias odds1 = r25
.alias first = r26
.alias last = r27
.alias beyond = r28             ; pixel 8
.alias half = r29
.const MOVING = 30              ; r30 and r31 carry bytes to their places

; The sums across row y: 12 ALU words. The loads start 5 words earlier.
.macro across y, bank
  .const START = HERE
  .const ROW = &img + 8*y
  .alias even0 = r{bank}
  .alias even1 = r{bank + 1}
  .alias odd0 = r{bank + 2}
  .alias odd1 = r{bank + 3}
  .alias single = last          ; pixel 2, then pixel 4
  .alias sixth = first
  .at START - 5
    ld.u8 first, [ROW]
    ld.u8 odds0, [ROW + 1]
    ld.u8 even1, [ROW + 3]
    ld.u8 odds1, [ROW + 5]
    ld.u8 last, [ROW + 7]
    mad odds0, even1, LANE, odds0       | ld.32 odd0, [ROW]
    mad odds1, last, LANE, odds1        | ld.32 odd1, [ROW + 4]     | get.west even0, last, first
    mad even0, odd0, 2, even0           | ld.u8 single, [ROW + 2]   | get.east beyond, first, last
    mad even1, odd1, 2, even1           | ld.u8 sixth, [ROW + 6]
    add odd0, odd0, single              | ld.u8 single, [ROW + 4]
    add odd1, odd1, sixth
    mad even0, odds0, LANE + 1 - 512, even0
    mad even1, odds1, LANE + 1 - 512, even1
    mad odd0, odds0, 2 - 256, odd0
    mad odd1, odds1, 2 - 256, odd1
    mad odd0, single, LANE, odd0
    mad odd1, beyond, LANE, odd1
.end

; to = weight * from + plus, for whole rows.
.macro weigh to, weight, from, plus
  .repeat k in 0..4
    mad r{to + k}, r{from + k}, weight, r{plus + k}
  .end
.end

.macro scale_and_round to, from
  .repeat k in 0..4
    mad r{to + k}, r{from + k}, 16, half
  .end
.end

.macro fetch direction, to, from, edge
  .repeat k in 0..4
    get.{direction} r{to + k}, r{from + k}, r{edge + k}
  .end
.end

.macro store_row y, bank
    st.32 [EVENS + 8*y], r{bank}
    st.32 [EVENS + 8*y + 4], r{bank + 1}
    st.32 [&out + 8*y], r{bank + 2}
    st.32 [&out + 8*y + 4], r{bank + 3}
.end

; The next `count` steps of copying the even results of rows 1 to 6: two loads, two stores, and so on.
.var steps_done = 0
.macro move_evens count
  .repeat n in steps_done..steps_done + count
    .const PLACE = 8 + n/4*4 + n%2*2
    .if n % 4 < 2
      ld.u8 r{MOVING + n%2}, [EVENS + PLACE + 1]
    .else
      st.8 [&out + PLACE], r{MOVING + n%2}
    .end
  .end
  .var steps_done = steps_done + count
.end

; Stores a row with shifts for its even results: 4 ALU words, and 2 more of stores.
.macro shift_and_store_row y, bank
    shr odds0, r{bank}, 8       | st.32 [&out + 8*y], r{bank + 2}
    shr odds1, r{bank}, 24      | st.32 [&out + 8*y + 4], r{bank + 3}
    shr first, r{bank + 1}, 8   | st.8 [&out + 8*y], odds0
    shr last, r{bank + 1}, 24   | st.8 [&out + 8*y + 2], odds1
    st.8 [&out + 8*y + 4], first
    st.8 [&out + 8*y + 6], last
.end

.overlay
    mov half, 128 * (LANE + 1)

; The ALU's stream. In the comments hN is the sums across row N, and HN is them scaled and rounded.
  .at 5
    across 0, A                 ; h0, kept to the end
    across 1, B
    weigh C, 2, B, A
    scale_and_round B, B        ; H1, kept to the end
    across 2, D
    scale_and_round E, D
    weigh C, 16, C, E           ; row 1 = 16 (h0 + 2 h1) + H2
  .const ROW3 = HERE
    across 3, F
    weigh D, 2, D, F
    weigh D, 16, D, B           ; row 2 = 16 (2 h2 + h3) + H1
  .const ROW4 = HERE
    across 4, C
    weigh D, 2, F, C
    weigh D, 16, D, E           ; row 3 = 16 (2 h3 + h4) + H2
    weigh F, 2, C, F
  .const ROW5 = HERE
    across 5, E
    weigh C, 2, E, C
    scale_and_round E, E
    weigh F, 16, F, E           ; row 4 = 16 (h3 + 2 h4) + H5
  .const ROW6 = HERE
    across 6, D
    scale_and_round F, D
    weigh E, 32, D, E
    weigh C, 16, C, F           ; row 5 = 16 (h4 + 2 h5) + H6
  .const ROW7 = HERE
    across 7, D
    weigh E, 16, D, E | fetch south, C, A, D    ; row 6 = 16 h7 + 32 h6 + H5
    weigh C, 2, D, C  | fetch north, D, D, A
    weigh C, 16, C, F           ; row 7 = 16 (2 h7 + h8) + H6
    shift_and_store_row 7, C
  .at HERE - 2
    weigh A, 2, A, D
    weigh A, 16, A, B           ; row 0 = 16 (h(-1) + 2 h0) + H1
    shift_and_store_row 0, A

; The stores fill the gaps between the loads.
  .at ROW3 + 5
    store_row 1, C
    move_evens 6
  .at ROW4 + 5
    store_row 2, D
    move_evens 10
  .at ROW5 + 5
    store_row 3, D
    move_evens 8
  .at ROW6 + 5
    store_row 4, F
    move_evens 8
  .at ROW7 + 5
    store_row 5, C
    move_evens 8
    store_row 6, E
    move_evens 3
  .at ROW7 + 30
    move_evens 5
.end
