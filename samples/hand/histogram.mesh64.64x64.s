; histogram.m at one pixel a PE. Written directly in assembly by a model.
;
; Sums that travel need a hop and an add for each PE, one after the other. Pixels that travel need only the hop, so
; each column's pixels stream once round the torus, and every PE counts every second one in a table of bytes. Row r
; answers for the bins in word r of the tables: it adds its own word and that of the row to the south, which counted
; the other pixels. So a PE reads only two words of its table, and only those are cleared.
;
; Then column c takes byte c % 4, so that one register a PE carries all 256 bins along the rows. The first four
; columns end with a bin in each PE, and the controller reads them.
;
; Cycles: 68 to count, 4 to join the rows, 7 + 61 along them, 256 reads and 8 until the last is stored: 404.

.format 1
.machine mesh64
.size 64x64
.memory 260
.controller_memory 1024
.input  img: image<u8> at pe 0
.output counts: [u32; 256] at controller 0

.const BINS = 256
.const TABLE = 4
.const COUNTED = ROWS / 2                   ; pixels in each PE
.const OR_LATENCY = 8

.repeat i in 0..COUNTED
  .alias pixel{i} = r{16 + i % 8}           ; from 2*i rows to the south
  .alias counter{i} = r{24 + i % 2}
.end
.alias own_at = r0                          ; offsets of the two words that matter
.alias north_at = r1
.alias zero = r2
.alias bytes = r3
.alias passing = r4
.alias byte_shift = r5                      ; where the byte that this column takes starts
.alias count = r6
.alias place = r7                           ; the PE's number in reading order
.alias same = p0
.alias chosen = p1

.overlay
    ld.u8 pixel0, [&img] | shl own_at, row, 2
    get.north north_at, own_at | mov zero, 0
    st.32 [own_at + TABLE], zero | mov counter0, 1
    st.32 [north_at + TABLE], zero
    and byte_shift, col, 3

; A counter is loaded before the previous one is stored, and gains 2 if they are the same one. The first two are
; known to start at 0, which leaves time to clear.
  .repeat i in 0..COUNTED
    .if i > 0
      .at 2*i:     get.south passing, pixel{i - 1}
      .at 2*i + 1: get.south pixel{i}, passing
      .at 2*i + 3: eq same, pixel{i}, pixel{i - 1}
      .at 2*i + 4: addci counter{i}, i > 1 ? counter{i} : zero, 1, same
    .end
    .if i > 1
      .at 2*i + 2: ld.u8 counter{i}, [pixel{i} + TABLE]
    .end
    .at 2*i + 5: st.8 [pixel{i} + TABLE], counter{i}
  .end
.end

; Join the rows. A byte then counts 64 pixels at most.
    ld.32 passing, [north_at + TABLE] | shl byte_shift, byte_shift, 3
    ld.32 bytes, [own_at + TABLE] | mad place, row, COLUMNS, col
    get.south passing, passing
    add bytes, bytes, passing

; Sum four columns. Two still fit in a byte; then each column takes its own byte of both pairs.
    get.east passing, bytes
    add bytes, bytes, passing
    get.east passing, bytes | shr count, bytes, byte_shift
    get.east passing, passing | and count, count, 0xFF
    shr passing, passing, byte_shift
    and passing, passing, 0xFF
    add count, count, passing

; Columns 4 apart hold the same bins. Each add runs beside a hop.
    get.east passing, count
.repeat hop in 1..COLUMNS - 4
    get.east passing, passing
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
      .at bin - 1: eq chosen, place, bin / 4 * COLUMNS + bin % 4
    .end
    .at bin: (chosen) gor s{bin % OR_LATENCY}, count
    .at bin + OR_LATENCY: st.32 [&counts + 4*bin], s{bin % OR_LATENCY}
  .end
.end
