; histogram.m at one pixel a PE. Written directly in assembly by a model.
;
; There is no table in memory: clearing one would cost more than it saves. Column c owns the bins c, c + 64, c + 128
; and c + 192, as the four bytes of a register. The 64 registers of a row go once round the torus, and each PE adds
; its pixel when the right one passes. Then row r takes byte r % 4, so that one register a PE carries all 256 bins up
; the columns. The first four rows end with a bin in each PE, and the controller reads them.
;
; Cycles: 8 to prepare, 127 round the rows, 7 + 61 up the columns, 256 reads and 8 until the last is stored: 467.

.format 1
.machine mesh64
.size 64x64
.memory 1
.controller_memory 1024
.input  img: image<u8> at pe 0
.output counts: [u32; 256] at controller 0

.const BINS = 256
.const OR_LATENCY = 8

.alias pixel = r0
.alias distance = r1                        ; hops east to the column that owns the pixel's bin
.alias one = r2                             ; 1 in the byte of that bin
.alias bytes = r3
.alias passing = r4
.alias byte_shift = r5                      ; where the byte that this row takes starts
.alias count = r6
.alias place = r7                           ; the PE's number in reading order
.alias mine = p0
.alias chosen = p1

    ld.u8 pixel, [&img] | and byte_shift, row, 3
    shl byte_shift, byte_shift, 3
    sub distance, pixel, col
    and distance, distance, COLUMNS - 1
    shr one, pixel, 6 - 3
    and one, one, 3 << 3
    shl one, 1, one

; Round the rows. A byte counts 64 pixels at most.
    eq mine, distance, COLUMNS - 1
    sel bytes, mine, one, 0
.repeat hops_left in COLUMNS - 2..=0 step -1
    get.west bytes, bytes | eq mine, distance, hops_left
    (mine) add bytes, bytes, one
.end

; Sum four rows. Two still fit in a byte; then each row takes its own byte of both pairs.
    get.south passing, bytes | mad place, row, COLUMNS, col
    add bytes, bytes, passing
    get.south passing, bytes | shr count, bytes, byte_shift
    get.south passing, passing | and count, count, 0xFF
    shr passing, passing, byte_shift
    and passing, passing, 0xFF
    add count, count, passing

; Rows 4 apart hold the same bins. Each add runs beside a hop.
    get.south passing, count
.repeat hop in 1..ROWS - 4
    get.south passing, passing
  .if hop % 4 == 0
    | add count, count, passing
  .elif hop == 1
    | eq chosen, place, 0
  .end
.end
    add count, count, passing

; A global OR over one PE reads that PE: one bin a cycle.
.overlay
  .repeat bin in 0..BINS
    .if bin > 0
      .at bin - 1: eq chosen, place, bin
    .end
    .at bin: (chosen) gor s{bin % OR_LATENCY}, count
    .at bin + OR_LATENCY: st.32 [&counts + 4*bin], s{bin % OR_LATENCY}
  .end
.end
