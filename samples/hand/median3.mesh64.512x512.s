; median3.m with 8 x 8 pixels a PE. A model wrote this directly in assembly.
;
; Every column of three is sorted once, into low, middle and high. The median of nine is the
; median of the greatest low, the median middle and the least high of three columns. Two results
; side by side share two columns, and the work on them.
;
; That is 16 minima and maxima a pixel, 9 of them in pairs that put two values in order. Each such
; pair is one compare here, and the swap runs under its guard in the other slots: as a load, or as
; a hop east and back. So a step of 23 words sorts two columns and gives two results.
;
; A row's columns are sorted in the order 7, 0, 1, ... 6, since the neighbours need the first two.
; The rows go 1 to 7, then 0, which leaves time to fetch the rows above and below the block.
;
; Count: 27 cycles to sort the first four columns, 32 steps of 23, and a last store: 764 cycles.

.format 1
.machine mesh64
.size 512x512
.memory 146
.input  img: image<u8> at pe 8              ; with room for a row above and a row below
.output out: image<u8> at pe 80

.const FIRST = 144              ; two bytes through which values are swapped
.const SECOND = 145
.const STEPS = 32
.const STEP = 23

; A sorted column takes three registers. The variables hold the first one's number, and change
; places between steps, so that nothing is ever copied.
.const LOW = 0
.const MIDDLE = 1
.const HIGH = 2
.var a = 0                      ; a, b, c and d lie side by side: the results are those at b and c
.var b = 3
.var c = 6
.var d = 9
.var u = 12                     ; u and v are being sorted
.var v = 15
.var kept = 18                  ; two columns that wait for the end of a row, or the start of the next
.var kept_next = 21

.const SENT = 24                ; r24 to r27 hold values of the PE to the west, on their way back
.alias upper = r28
.alias result0 = r29
.alias result1 = r30

.macro send slot, value
    get.west r{SENT + slot}, value
.end

.macro take_back guard, to, slot
    (guard) get.east to, r{SENT + slot}
.end

; Sorts the column around `address` with the ALU alone, for the start.
.macro sort_plainly column, address
  .alias low = r{column + LOW}
  .alias middle = r{column + MIDDLE}
  .alias high = r{column + HIGH}
  .at HERE - 3
    ld.u8 middle, [address - 8]
    ld.u8 high, [address]
    ld.u8 upper, [address + 8]
    min low, middle, high
    max high, middle, high
    max middle, low, upper
    min low, low, upper
    min middle, middle, high
    max high, high, upper
.end

; Sorts the column around `address` with three compares, as number n (0 or 1) of the step at `time`.
.macro sort time, n, column, address
  .alias low = r{column + LOW}
  .alias middle = r{column + MIDDLE}
  .alias high = r{column + HIGH}
  .alias swap = p{n}
  .alias least = p{2 + n}
  ; The upper two pixels.
  .at time + 2*n
    ld.u8 low, [address - 8]
    ld.u8 middle, [address]
  .at time + 2*n + 3
    gt swap, low, middle
    (swap) ld.u8 low, [address]
    (swap) ld.u8 middle, [address - 8]
  ; The third moves down past none, one or both of them.
  .at time + n + 8
    ld.u8 high, [address + 8]
  .at time + 2*n + 11
    lt swap, high, middle
    lt least, high, low
    send 2*n, low
    send 2*n + 1, middle
    (swap) ld.u8 middle, [address + 8]
    (least) ld.u8 low, [address + 8]
    take_back swap, high, 2*n + 1
    take_back least, middle, 2*n
.end

; The results at columns b and c, in the words that `sort` leaves free. Columns a and b are lost.
.macro medians time
  .alias low0 = r{a + LOW}
  .alias middle0 = r{a + MIDDLE}
  .alias high0 = r{a + HIGH}
  .alias low1 = r{b + LOW}
  .alias middle1 = r{b + MIDDLE}
  .alias high1 = r{b + HIGH}
  .alias lower = middle1        ; with `upper`, the middles of b and c in order
  .alias swap0 = p4
  .alias swap1 = p5
  .alias swap = p6
  ; The greatest lows and the least highs, and each result's two in order.
  .at time
    max low1, low1, r{c + LOW}
    min high1, high1, r{c + HIGH}
    max low0, low0, low1
  .at time + 4
    min high0, high0, high1
    send 0, low0
    max low1, low1, r{d + LOW}      | send 1, high0
    min high1, high1, r{d + HIGH}   | send 2, low1
    gt swap0, low0, high0           | send 3, high1
    gt swap1, low1, high1           | take_back swap0, low0, 1
    gt swap, lower, r{c + MIDDLE}   | take_back swap0, high0, 0 | st.8 [FIRST], lower
    take_back swap1, low1, 3        | st.8 [SECOND], r{c + MIDDLE}
    take_back swap1, high1, 2       | (swap) ld.u8 lower, [SECOND]
    ld.u8 upper, [SECOND]
    (swap) ld.u8 upper, [FIRST]
  ; The median of three is one of them held between the other two.
    max middle0, middle0, lower
    max middle1, r{d + MIDDLE}, lower
    min middle0, middle0, upper
    min middle1, middle1, upper
    max middle0, middle0, low0
    max middle1, middle1, low1
    min result0, middle0, high0
    min result1, middle1, high1
.end

; With column 0 in b and column 7 in `kept`, fetches column -1 into a and column 8 into `kept_next`.
.macro fetch_columns
    get.west r{a + LOW}, r{kept + LOW}, r{b + LOW}
    get.west r{a + HIGH}, r{kept + HIGH}, r{b + HIGH}
    get.east r{kept_next + LOW}, r{b + LOW}, r{kept + LOW}
    get.east r{kept_next + HIGH}, r{b + HIGH}, r{kept + HIGH}
    get.west r{a + MIDDLE}, r{kept + MIDDLE}, r{b + MIDDLE}
    get.east r{kept_next + MIDDLE}, r{b + MIDDLE}, r{kept + MIDDLE}
.end

; Fetches four pixels of the rows above and below the block, in the gaps of `sort_plainly`.
.macro fetch_rows time, x
  .at time
    ld.32 r{SENT}, [&img + x]
    ld.32 r{SENT + 1}, [&img + 56 + x]
  .at time + 3
    get.north r{SENT + 2}, r{SENT + 1}, r{SENT}
    get.south r{SENT + 3}, r{SENT}, r{SENT + 1}
  .at time + 6
    st.32 [&img - 8 + x], r{SENT + 2}
    st.32 [&img + 64 + x], r{SENT + 3}
.end

.overlay
  .at 3
    sort_plainly kept, &img + 8 + 7
    sort_plainly b, &img + 8
    sort_plainly c, &img + 8 + 1
    sort_plainly d, &img + 8 + 2
  .const START = HERE
    fetch_rows 3, 0
    fetch_rows 15, 4

  .repeat n in 0..STEPS
    .const TIME = START + STEP*n
    .const PLACE = &out + (8 + 2*n) % 64
    .if n % 4 == 0
      .at TIME - 2: fetch_columns
    .end
    medians TIME
    .at TIME + STEP - 1: st.8 [PLACE], result0
    .at TIME + STEP + (n == STEPS - 1 ? 0 : 19): st.8 [PLACE + 1], result1

    .if n + 2 < STEPS           ; the sorting is two steps ahead
      .const ROW = &img + ((n + 2)/4 + 1) % 8 * 8
      sort TIME, 0, u, ROW + (2*n + 3) % 8
      sort TIME, 1, v, ROW + (2*n + 4) % 8
    .end

    .const FREE = a
    .const FREE_NEXT = b
    .var a = c
    .var b = d
    .if n % 4 == 2              ; columns 7 and 8 come in, and the next row's 7 and 0 wait
      .var c = kept
      .var d = kept_next
      .var kept = u
      .var kept_next = v
    .else
      .var c = u
      .var d = v
    .end
    .if n % 4 == 3              ; the next row starts from its column 0
      .const SPARE = b
      .var b = kept_next
      .var kept_next = SPARE
    .end
    .var u = FREE
    .var v = FREE_NEXT
  .end
.end
