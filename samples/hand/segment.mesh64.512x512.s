; segment.m at 8 x 8 pixels a PE. Written directly in assembly by a model.
;
; The blur works on two pixels at once, rows y and y + 4 in the halves of a register. It is never divided: the bounds
; are scaled instead, and a bias turns each comparison into the top bit of a half.
;
; A set of pixels is two registers of bits, for the block's even rows and for its odd rows, one byte a row. Two kinds
; of growth alternate until a fill changes nothing:
;
;   fill    The region enters each block and crosses it in a straight line, in each of the four directions: eastwards
;           by the carries of an add, otherwise by shifts that double.
;   flood   Each block has a core, a connected set of allowed pixels that is found once. A core that the region
;           touches belongs to it whole, and so does every core that touches that one. This needs one flag a block,
;           which crosses a block in a cycle.
;
; Fills alone find any region; floods only save rounds. The photograph needs 5 fills with them and 37 without.
;
; Cycles: 608 if the first fill adds nothing, and 161 for each further round: 1,252 on the photograph.

.format 1
.machine mesh64
.size 512x512
.memory 208
.controller_memory 9
.input  img: image<u8> at pe 0
.param  tolerance: u8 at controller 8 = 20
.output region: image<bool> at pe 0
.output area: i64 at controller 0

.const SUMS = 64                            ; the vertical blur: 4 rows of 8 pairs
.const NIBBLES = 192
.const HALVES = 0x00010001
.const BYTES = 0x01010101
.const TILE = 16
.const OR_LATENCY = 8
.const FLOOD_HOPS = 4                       ; in one direction before it turns
.const FLOOD_TURNS = 4                      ; times round the four directions

.alias allowed_even = r28
.alias allowed_odd = r29
.alias place = r30                          ; the PE's number in reading order
.alias temp = r31
.alias seed = p0
.alias level = s16
.alias reach = s17
.alias span = s18
.alias bias = s19
.alias changed = s20
.alias zero = s21

; ---- The blur and the comparison

.repeat i in 0..9
  .alias pixel{i} = r{i}                    ; 8 pixels of a column, later 8 vertical sums of a row
  .alias pair{i} = r{10 + i}
.end
.alias before = r8
.alias after = r9
.alias above_low = r19
.alias above_high = r20
.repeat y in 0..4
  .alias bits{y} = r{21 + y}                ; rows y and y + 4, in bytes 1 and 3
.end

.macro load_column x
  .repeat y in 0..8
    ld.u8 pixel{y}, [&img + 8*y + x]
  .end
.end

.macro load_sums y
  .repeat x in 0..8
    ld.32 pixel{x}, [SUMS + 32*y + 4*x]
  .end
.end

.overlay
    load_column 0
  .at 0
    mad place, row, COLUMNS, col | ld.u8 reach, [&tolerance]
    mov zero, 0
    eq seed, place, ROWS / 2 * COLUMNS + COLUMNS / 2 | st.32 [&area + 4], zero
    mul span, reach, 32 * HALVES
    shl reach, reach, 4
    add span, span, 16 * HALVES
    add reach, reach, 0x8000 + 8

; Down the columns. pair{i} holds rows i - 1 and i + 3.
  .repeat x in 0..8
    .const START = 7 + 15*x
    .at START
    .repeat y in 0..4
      mad pair{y + 1}, pixel{y + 4}, 1 << 16, pixel{y}
    .end
      mad pair0, pixel3, 1 << 16, before
      mad pair5, after, 1 << 16, pixel4
    .repeat i in 0..5
      add pair{i}, pair{i}, pair{i + 1}
    .end
    .repeat y in 0..4
      .alias sum = x == 7 && y == 0 ? pixel7 : pair{y}
      .at START + 11 + y
        add sum, pair{y}, pair{y + 1}
        st.32 [SUMS + 32*y + 4*x], sum
    .end
    .at START + 2
      get.north before, pixel7, pixel0
      get.south after, pixel0, pixel7
    .if x < 7
      load_column x + 1
    .else
      .repeat i in 0..7
        ld.32 pixel{i}, [SUMS + 4*i]
      .end
    .end
  .end
.end

; With the bias, the top three bits of a half all flip at the lower bound, and again, less the span, at the upper.
; Three columns each keep a different one, and so share a shift.
.macro compare_row y
  .repeat i in 1..8 step 2
    add pair{i}, pair{i}, bias
  .end
  .repeat x in 0..8
    add above_low, pair{x}, pair{x + 1}
    sub above_high, above_low, span
    xor temp, above_low, above_high
    and x == 0 ? bits{y} : temp, temp, HALVES << (13 + (x + 1) % 3)
    .if x % 3 == 2
      shr bits{y}, bits{y}, 3
    .end
    .if x > 0
      or bits{y}, bits{y}, temp
    .end
  .end
.end

; Along the rows. pair{i} is the sum of columns i - 1 and i.
.repeat y in 0..4
    add pair1, pixel0, pixel1 | get.west before, pixel7, pixel0
    add pair0, before, pixel0 | get.east after, pixel0, pixel7
  .if y == 0
    add temp, pair0, pair1
  .end
  .repeat i in 2..8
    add pair{i}, pixel{i - 1}, pixel{i}
    .if y == 0 && i == 2
      | (seed) gor level, temp
    .end
  .end
    add pair8, pixel7, after
  .if y == 0
    add level, level, 8
    and level, level, 0xFFF0
    sub bias, reach, level
    mul bias, bias, HALVES
  .end
  .if y < 3
    compare_row y | load_sums y + 1
  .else
    compare_row y
  .end
.end
    shr bits0, bits0, 8
    or allowed_even, bits0, bits2
    shr bits1, bits1, 8
    or allowed_odd, bits1, bits3

; ---- Growing

.alias reached_even = r0
.alias reached_odd = r1
.alias core_even = r2
.alias core_odd = r3
.alias old_even = r4
.alias old_odd = r5
.alias from_even = r6                       ; a neighbour's bits
.alias from_odd = r7
.alias touched = r8
.alias passing = r9

; Where a shift may land: on an allowed pixel, over allowed pixels, and without leaving its row.
.alias west1_even = r10
.alias west1_odd = r11
.alias west2_even = r12
.alias west2_odd = r13
.alias west4_even = r14
.alias west4_odd = r15
.alias first_even = r16                     ; allowed pixels of column 0
.alias first_odd = r17
.alias last_even = r18                      ; and of column 7
.alias last_odd = r19
.alias vertical2 = r20
.alias south4 = r21
.alias north4 = r22

.alias link_west = p1                       ; this core touches the core of that neighbour
.alias link_east = p2
.alias link_north = p3
.alias link_south = p4
.alias flooded = p5

; Adds to `set` the shifted bits of `source` that land in `mask`.
.macro spread set, shift, source, count, mask
    {shift} temp, source, count
    and temp, temp, mask
    or set, set, temp
.end

; A carry runs from each bit of the set to the end of its run of allowed pixels.
.macro fill_east set, allowed, west1
    and temp, set, west1
    add temp, temp, west1
    xor temp, temp, west1
    and temp, temp, allowed
    or set, set, temp
.end

.macro fill_west set, west1, west2, west4
    spread set, shr, set, 1, west1
    spread set, shr, set, 2, west2
    spread set, shr, set, 4, west4
.end

; Southwards or northwards. The `far` rows, the second of each pair on the way, do the doubling for both.
.macro fill_vertically shift, near, far, allowed_near, allowed_far, mask4
    and temp, near, allowed_far
    or far, far, temp
    spread far, shift, far, 8, vertical2
    spread far, shift, far, 16, mask4
    spread near, shift, far, 8, allowed_near
.end

.macro row_masks allowed, west1, west2, west4, first, last
    and west1, allowed, 0x7F * BYTES
    shr temp, west1, 1
    and west2, west1, temp
    shr temp, west2, 2
    and west4, west2, temp
    and first, allowed, BYTES
    and last, allowed, 0x80 * BYTES
.end

; The flag crosses linked cores. A PE without that link keeps an older flag, which is still true.
.macro flood direction, link
    (link) get.{direction} passing, touched
  .repeat FLOOD_HOPS - 1
    (link) get.{direction} passing, passing | or touched, touched, passing
  .end
    or touched, touched, passing
.end

    row_masks allowed_even, west1_even, west2_even, west4_even, first_even, last_even
    row_masks allowed_odd, west1_odd, west2_odd, west4_odd, first_odd, last_odd
    and vertical2, allowed_even, allowed_odd
    shl temp, vertical2, 8
    and south4, vertical2, temp
    shr north4, south4, 8

; The core is one fill from the first allowed pixel of the even rows.
    sub core_even, 0, allowed_even
    and core_even, core_even, allowed_even
    fill_east core_even, allowed_even, west1_even
    mov core_odd, 0
    fill_vertically shl, core_even, core_odd, allowed_even, allowed_odd, south4
    fill_west core_even, west1_even, west2_even, west4_even
    fill_west core_odd, west1_odd, west2_odd, west4_odd
    fill_vertically shr, core_odd, core_even, allowed_odd, allowed_even, north4

    get.west from_even, core_even, 0 | mov reached_even, seed
    get.west from_odd, core_odd, 0 | shr from_even, from_even, 7
    shr from_odd, from_odd, 7
    and touched, from_even, core_even
    and temp, from_odd, core_odd
    or touched, touched, temp
    get.north from_odd, core_odd, 0 | and touched, touched, BYTES
    get.east passing, touched, 0 | ne link_west, touched, 0
    ne link_east, passing, 0
    shr from_odd, from_odd, 24
    and touched, from_odd, core_even
    get.south passing, touched, 0 | ne link_north, touched, 0
    ne link_south, passing, 0
    mov reached_odd, 0
    mov passing, 0

next_round:
    get.west from_even, reached_even, 0 | mov old_even, reached_even
    get.west from_odd, reached_odd, 0 | mov old_odd, reached_odd
    spread reached_even, shr, from_even, 7, first_even
    spread reached_odd, shr, from_odd, 7, first_odd
    fill_east reached_odd, allowed_odd, west1_odd
    fill_east reached_even, allowed_even, west1_even | get.north from_odd, reached_odd, 0

    spread reached_even, shr, from_odd, 24, allowed_even
    fill_vertically shl, reached_even, reached_odd, allowed_even, allowed_odd, south4

    get.east from_odd, reached_odd, 0
    spread reached_odd, shl, from_odd, 7, last_odd | get.east from_even, reached_even, 0
    spread reached_even, shl, from_even, 7, last_even
    fill_west reached_even, west1_even, west2_even, west4_even
    fill_west reached_odd, west1_odd, west2_odd, west4_odd | get.south from_even, reached_even, 0

    spread reached_odd, shl, from_even, 24, allowed_odd
    fill_vertically shr, reached_odd, reached_even, allowed_odd, allowed_even, north4

    xor old_even, old_even, reached_even
    xor old_odd, old_odd, reached_odd
    or temp, old_even, old_odd

; The flood starts before the test has answered.
.overlay
    gor changed, temp | and touched, reached_even, core_even
    and temp, reached_odd, core_odd
    or touched, touched, temp
  .repeat FLOOD_TURNS
    flood west, link_west
    flood north, link_north
    flood east, link_east
    flood south, link_south
  .end
  .at OR_LATENCY: (!changed) jump finished
.end
    ne flooded, touched, 0
    (flooded) or reached_even, reached_even, core_even
    (flooded) or reached_odd, reached_odd, core_odd | jump next_round

; ---- The region as bytes, and its area

.alias sum = r2
.alias odd_sum = r3
.alias corner = p1
.repeat i in 0..16
  .alias word{i} = r{10 + i}                ; four pixels of the result
.end
.const SPREAD = 0x00204081                  ; multiplying by it moves each bit of a nibble to a byte of its own

; Adds each field of that width to its neighbour, which `mask` picks.
.macro add_fields value, width, mask
    shr temp, value, width
    and temp, temp, mask
    and value, value, mask
    add value, value, temp
.end

; Leaves in each nibble the number of its set bits.
.macro count_nibbles result, set
    shr temp, set, 1
    and temp, temp, 0x55 * BYTES
    sub result, set, temp
    add_fields result, 2, 0x33 * BYTES
.end

; Adds to `sum` those of the three PEs at multiples of that distance.
.macro add_three direction, distance
  .overlay
    .repeat hop in 0..3 * distance
      .at hop: get.{direction} passing, hop == 0 ? sum : passing
      .if (hop + 1) % distance == 0
        .at hop + 1: add sum, sum, passing
      .end
    .end
  .end
.end

.macro select_tile tile
    eq corner, place, TILE * (tile / 4 * COLUMNS + tile % 4)
.end

; Byte loads pick the 16 nibbles apart while the bits are counted.
finished:
.overlay
    and r4, reached_even, 0x0F * BYTES
    shr r5, reached_even, 4 | st.32 [NIBBLES], r4
    and r5, r5, 0x0F * BYTES
    and r6, reached_odd, 0x0F * BYTES | st.32 [NIBBLES + 4], r5
    shr r7, reached_odd, 4 | st.32 [NIBBLES + 8], r6
    and r7, r7, 0x0F * BYTES
    count_nibbles sum, reached_even | st.32 [NIBBLES + 12], r7
    count_nibbles odd_sum, reached_odd
    add sum, sum, odd_sum
    add_fields sum, 4, 0x0F * BYTES
    mul sum, sum, BYTES
    mul word0, word0, SPREAD
    select_tile 0
    shr sum, sum, 24
  .repeat i in 0..16
    .at 7 + i: ld.u8 word{i}, [NIBBLES + i % 4 * 4 + i / 4]
  .end
.end

; Tiles of 16 x 16 PEs, which the controller reads and adds, as in total.m. Summing in two stages a side costs a
; cycle, but leaves the ALU free for 11 of the 17.
.overlay
    add_three east, 1
    add_three east, 4
    add_three south, 1
    add_three south, 4
  .const READS = HERE
  .repeat tile in 0..16
    .at READS + tile: (corner) gor s{tile}, sum
    .if tile > 0
      .at READS + tile - 1: select_tile tile
      .at READS + tile + OR_LATENCY: add s0, s0, s{tile}
    .end
  .end
    st.32 [&area], s0

; The other 15 multiplies and the 16 masks take the free cycles, and then the wait for the last read.
  .repeat n in 0..31
    .at n < 22 ? n / 11 * 17 + pick(n % 11, 0, 4, 5, 6, 7, 9, 10, 11, 13, 14, 15) : READS + 15 + n - 22
    .if n < 15
      mul word{n + 1}, word{n + 1}, SPREAD
    .else
      and word{n - 15}, word{n - 15}, BYTES
      st.32 [&region + 4*(n - 15)], word{n - 15}
    .end
  .end
.end
