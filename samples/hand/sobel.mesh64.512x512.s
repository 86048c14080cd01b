; sobel.m with 8 x 8 pixels a PE. A model wrote this directly in assembly.
;
; |gx| + |gy| = max(|gx + gy|, |gx - gy|). Let each corner of a pixel hold twice the sum of the
; four pixels that meet there. Then gx + gy and gx - gy are the differences along the pixel's two
; diagonals, and a result takes 4 operations: two absolute differences, a maximum and a minimum.
;
; The 9 x 9 corners come first, two to a register in 16-bit lanes. With the word
; w = p0 + p1<<8 + p2<<16 + p3<<24 and odds = p1 + p3<<16, the pairs across take 4 operations:
;   (p0 + p1, p2 + p3) = w - 255 odds         (p1 + p2, p3 + p4) = odds + p2 + p4 LANE
; Only odd rows are doubled: a multiply-add doubles the even row as it adds the two. The lanes are
; parted by storing words and loading halves, which needs no ALU. The top and left corners come
; from the neighbours; what stands in for them at the image's edge is computed everywhere.
;
; Count: 129 operations for the corners, 256 for the results, 8 cycles to start and finish: 393 cycles.

.format 1
.machine mesh64
.size 512x512
.memory 244
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 0

.const LANE = 1 << 16

; A row of pairs or of corners takes five registers, and a row of corners five words of memory.
.const LEFT = 0                 ; pairs: pixel 0 alone; corners: corner 0, in the high lane
.const INNER0 = 1               ; corners 1 and 3
.const INNER1 = 2               ; corners 5 and 7
.const OUTER0 = 3               ; corners 2 and 4
.const OUTER1 = 4               ; corners 6 and 8
.const CORNERS = 64
.const PITCH = 20

; The banks of registers.
.const EVEN_PAIRS = 0
.const ODD_PAIRS = 5
.const TOP_PAIRS = 10           ; row 0, kept for the block above
.const SOUTH_PAIRS = 15         ; row 8, once the pixel registers are free
.const EVEN_CORNERS = 22
.const ODD_CORNERS = 27

.alias odds0 = r15
.alias odds1 = r16
.alias third = r17
.alias fourth = r18
.alias last = r19
.alias beyond = r20

; The pairs across row y: 8 ALU words. The loads start 5 words earlier.
.macro across y, bank
  .const ROW = &img + 8*y
  .alias first = r{bank + LEFT}
  .alias inner0 = r{bank + INNER0}
  .alias inner1 = r{bank + INNER1}
  .alias outer0 = r{bank + OUTER0}
  .alias outer1 = r{bank + OUTER1}
  .at HERE - 5
    ld.u8 first, [ROW]
    ld.u8 odds0, [ROW + 1]
    ld.u8 third, [ROW + 3]
    ld.u8 odds1, [ROW + 5]
    ld.u8 last, [ROW + 7]
    mad odds0, third, LANE, odds0       | ld.u8 outer0, [ROW + 2]
    mad odds1, last, LANE, odds1        | ld.u8 outer1, [ROW + 6]   | get.east beyond, first, last
    add outer0, outer0, odds0           | ld.32 inner0, [ROW]
    add outer1, outer1, odds1           | ld.32 inner1, [ROW + 4]
    mad inner0, odds0, -255, inner0     | ld.u8 fourth, [ROW + 4]
    mad inner1, odds1, -255, inner1
    mad outer0, fourth, LANE, outer0
    mad outer1, beyond, LANE, outer1
.end

; Multiplies a row of pairs by 2^n. At the left edge pixel 0 counts twice, in the high lane.
.macro scale bank, n
  .repeat k in 0..5
    shl r{bank + k}, r{bank + k}, k == LEFT ? n + 17 : n
  .end
.end

; The corners between a plain row of pairs and a doubled one.
.macro down to, plain, doubled
  .repeat k in 0..5
    mad r{to + k}, r{plain + k}, k == LEFT ? 4*LANE : 2, r{doubled + k}
  .end
.end

.macro fetch direction, to, from, edge
  .repeat k in 0..5
    get.{direction} r{to + k}, r{from + k}, r{edge + k}
  .end
.end

.macro fetch_left bank
    get.west r{bank + LEFT}, r{bank + OUTER1}, r{bank + LEFT}
.end

; Stores registers `from` up to `to` of corner row y. LEFT, which is ready last, counts as 5.
.macro store_corners y, bank, from, to
  .repeat k in from..=to
    st.32 [CORNERS + PITCH*y + 4*(k % 5)], r{bank + k % 5}
  .end
.end

; Corner x of row y, unpacked, lives in r(2x + y % 2).
.macro load_corner y, x
    ld.u16 r{2*x + y % 2}, [CORNERS + PITCH*y + pick(x, 2, 4, 12, 6, 14, 8, 16, 10, 18)]
.end

; Row y of the results: 32 ALU words. The corners above it are loaded only if `fresh`.
.macro results y, fresh
  .const START = HERE
  .alias falling = r19
  .alias rising = r20
  .alias strength = r21
  .repeat x in 0..=8
    .at START + (x == 0 ? -3 : 4*x - 6): load_corner y + 1, x
    .if fresh
      .at START + 4*x - 5: load_corner y, x
    .end
  .end
  .repeat x in 0..8
    .at START + 4*x
    absdiff falling, r{2*x + y % 2}, r{2*x + 2 + (y + 1) % 2}
    absdiff rising, r{2*x + 2 + y % 2}, r{2*x + (y + 1) % 2}
    max strength, falling, rising
    min strength, strength, 255
    st.8 [&out + 8*y + x], strength
  .end
  .at START + 32
.end

.overlay
  .at 5
    across 0, TOP_PAIRS
  .at 15
  .repeat y in 1..8 step 2
    .const ODD = HERE
    across y, ODD_PAIRS
    .if y == 7
      scale ODD_PAIRS, 1 | fetch south, SOUTH_PAIRS, TOP_PAIRS, ODD_PAIRS
    .else
      scale ODD_PAIRS, 1
    .end
    down ODD_CORNERS, y == 1 ? TOP_PAIRS : EVEN_PAIRS, ODD_PAIRS
    .const EVEN = HERE
    .if y < 7
      across y + 1, EVEN_PAIRS
    .end
    down EVEN_CORNERS, y == 7 ? SOUTH_PAIRS : EVEN_PAIRS, ODD_PAIRS
    .const NEXT = HERE

    ; The stores fill the gaps between the loads.
    .at EVEN + 3: fetch_left ODD_CORNERS
    .if y < 7
      .at EVEN + 5:  store_corners y, ODD_CORNERS, 1, 3
      .at NEXT + 3:  fetch_left EVEN_CORNERS
      .at NEXT + 5:  store_corners y + 1, EVEN_CORNERS, 1, 5
      .at NEXT + 10: store_corners y, ODD_CORNERS, 4, 5
    .else
      .at EVEN: store_corners y, ODD_CORNERS, 1, 5
    .end
    .at NEXT
  .end

; Corner row 0 is row 8 of the block above. Neither is needed soon, so the results start at row 1.
  .const TOP = HERE
    scale TOP_PAIRS, 2
    results 1, 1
  .const SECOND = HERE
  .repeat y in 2..8
    results y, 0
  .end
    results 0, 1

  .at TOP + 1
    fetch north, ODD_CORNERS, EVEN_CORNERS, TOP_PAIRS
    fetch_left ODD_CORNERS
    fetch_left EVEN_CORNERS
  .repeat k in 1..=5
    .at SECOND + 4*k - 3: store_corners 8, EVEN_CORNERS, k, k
    .at SECOND + 4*k - 1: store_corners 0, ODD_CORNERS, k, k
  .end
.end
