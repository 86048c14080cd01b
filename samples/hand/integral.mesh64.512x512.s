; integral.m at 8 x 8 pixels a PE. Written directly in assembly by a model.
;
; Each block needs 8 carries from the west, one for each row, and then 8 from the north, one for each column. Scanned
; one by one they would take 8 x 63 hops each way. Here the 8 scans share one register, because neighbouring PEs work
; on different lines: at step i, the PE at position c has line (c - i) % 8, which it finds by its own address.
;
;   gather   A sum moves on 7 times and takes in its line's total at each PE. Every PE then holds a window: the sum
;            of one line over 8 PEs. It also keeps the 7 partial sums that it received.
;   stride   PEs 8 apart hold windows of the same line, so 56 hops and 7 adds give each the whole prefix of its line.
;   scatter  The prefixes move on 8 times. A prefix plus the partial sum of the same step is a line's carry.
;
; That is 71 hops each way, and most of the work in the block runs beside them.
;
; Cycles: 69 for the row totals, 86 for the carries from the west, 82 for those from the north and 122 to write: 359.

.format 1
.machine mesh64
.size 512x512
.memory 448
.input  img: image<u8> at pe 0
.output out: image<u32> at pe 64

.const WEST = 320                           ; each row's carry, 8 bytes apart like the rows of pixels
.const BOTTOM = 384                         ; the last row of the block's own summed-area table
.const NORTH = 416                          ; the row of the result just above the block
.const READY = 15                           ; row prefixes that can wait in registers

.repeat i in 0..8
  .alias column_at{i} = r{i}                ; offset of the column of step i
  .alias row_at{i} = r{17 + i}              ; offset of the row of step i
  .alias result{i} = r{i}                   ; at the end: the result in column i
.end
.repeat i in 1..8
  .alias partial{i} = r{7 + i}
.end
.alias window = r15
.alias moving = r16
.alias pixel0 = r25
.alias pixel1 = r26
.alias sum0 = r27
.alias sum1 = r28
.alias carry = r29
.alias west_total = r30
.repeat n in 0..64
  .alias prefix{n} = r{17 + n % READY}      ; at the end: the sum of the image's row up to pixel n of the block
.end

; Fetches what pixel n adds to its row's prefix. For the first of a row, that includes the carry.
.macro load_term n
  .if n % 8 == 0
    ld.32 prefix{n}, [WEST + n]
  .else
    ld.u8 prefix{n}, [&img + n]
  .end
.end

; ---- West to east

.overlay
    and row_at0, col, 7
    shl row_at0, row_at0, 3
    and column_at0, row, 7
    shl column_at0, column_at0, 2

; Gather, while the rows are summed. The offsets travel like the sums.
  .repeat i in 0..8
    .const START = 2 + 8*i
    .alias sum = i == 7 ? window : sum{i % 2}
    .at START: ld.u8 sum, [row_at{i} + &img]
    .repeat x in 1..8
      .at START + x:     ld.u8 pixel{x % 2}, [row_at{i} + &img + x]
      .at START + x + 2: add sum, sum, pixel{x % 2}
    .end
    .if i > 0
      .at START - 2:  get.west row_at{i}, row_at{i - 1}
      .at START - 1:  get.north column_at{i}, column_at{i - 1}
      .at START + 10: add sum, sum, partial{i}
    .end
    .if i < 7
      .at START + 11: get.west partial{i + 1}, sum, 0
    .end
  .end

; Stride, in rounds of 8 hops and an add.
  .const STRIDE = 69
  .at STRIDE
  .repeat round in 0..7
    get.west moving, round == 0 ? window : moving, 0
    .repeat 7
      get.west moving, moving, 0
    .end
    add moving, moving, window
  .end

; Each round also adds one column of pixels to a running sum, which gives BOTTOM.
  .repeat x in 0..8
    .const START = STRIDE + 9*x
    .repeat y in 0..8
      .at START + y - 2: ld.u8 pixel{y % 2}, [&img + 8*y + x]
      .at START + y:     add sum{x % 2}, pixel{y % 2}, y > 0 ? sum{x % 2} : x > 0 ? sum{1 - x % 2} : 0
    .end
    .at START + (x < 7 ? 15 : 8): st.32 [BOTTOM + 4*x], sum{x % 2}
  .end

; Scatter. The carries' total is what the blocks to the west add to BOTTOM.
  .const SCATTER = STRIDE + 69
  .at SCATTER:     get.west west_total, moving, 0
  .at SCATTER + 1: st.32 [row_at0 + WEST], west_total
  .repeat i in 1..8
    .at SCATTER + 2*i - 1
      get.west moving, i == 1 ? west_total : moving, 0
      add carry, moving, partial{i}
      add west_total, west_total, carry | st.32 [row_at{i} + WEST], carry
  .end
  .at SCATTER + 12: ld.32 pixel0, [column_at0 + BOTTOM]
  .at SCATTER + 14: ld.32 pixel1, [column_at1 + BOTTOM]
.end

; ---- North to south

; Gather.
    add window, pixel0, west_total | ld.32 pixel0, [column_at2 + BOTTOM]
.repeat i in 1..8
    get.north partial{i}, window, 0 | add window, pixel{i % 2}, west_total
  .if i < 6
    | ld.32 pixel{i % 2}, [column_at{i + 2} + BOTTOM]
  .end
    add window, window, partial{i}
.end

.overlay
; Stride, with no pause in the hops.
  .repeat hop in 0..56
    .at hop: get.north moving, hop == 0 ? window : moving, 0
    .if hop % 8 == 7
      .at hop + 1: add window, window, moving
    .end
  .end

; Meanwhile each row's first pixel joins its carry, and the first prefixes are made ready.
  .repeat y in 0..8
    .at 4*y:     ld.32 sum0, [WEST + 8*y]
    .at 4*y + 1: ld.u8 pixel0, [&img + 8*y]
    .at 4*y + 3: add carry, sum0, pixel0
    .at 4*y + 6: st.32 [WEST + 8*y], carry
  .end
  .repeat n in 0..READY
    .at 38 + n: load_term n
    .if n % 8 > 0
      .at 40 + n: add prefix{n}, prefix{n}, prefix{n - 1}
    .end
  .end

; Scatter.
  .repeat i in 0..8
    .at 57 + i
      get.north moving, i == 0 ? window : moving, 0
      add window, moving, i == 0 ? 0 : partial{max(i, 1)}
      st.32 [column_at{i} + NORTH], window
  .end
.end

; ---- The result: each pixel is the one above it plus its row's prefix. The memory slot sets the pace.

.overlay
  .repeat x in 0..8
    ld.32 result{x}, [NORTH + 4*x]
  .end
  .repeat n in 0..64
    .const STORE = 8 + n + max(0, n + 3 - READY)
    .if n >= READY
      .at STORE - 5: load_term n
      .if n % 8 > 0
        .at STORE - 3: add prefix{n}, prefix{n}, prefix{n - 1}
      .end
    .end
    .at STORE - 2: add result{n % 8}, result{n % 8}, prefix{n}
    .at STORE:     st.32 [&out + 4*n], result{n % 8}
  .end
.end
