; histogram.m at 8 x 8 pixels a PE. Written directly in assembly by a model.
;
; Each PE counts its block in a table of bytes, two pixels at a time. Both counters are loaded before either is
; stored, and the second gains 2 if they are the same one, so nothing waits for a load.
;
; Column c owns the four bins in word c of the tables. Its sums go once round the row and take in that word at every
; PE. Bytes would overflow, so three sums travel: of the whole word, wrapping, and of its bytes 1 and 3. Taking those
; two out of the first leaves bytes 0 and 2 in 16 bits each. Then row r takes bin r % 4 of the four, so that one
; register a PE carries all 256 bins up the columns. The first four rows end with a bin in each PE.
;
; Cycles: 65 to clear, 160 to count, 6 + 194 round the rows, 12 + 61 up the columns, 256 reads and 8 until the last
; is stored: 762.

.format 1
.machine mesh64
.size 512x512
.memory 332
.controller_memory 1024
.input  img: image<u8> at pe 0
.output counts: [u32; 256] at controller 0

.const BINS = 256
.const PIXELS = 64
.const TABLE = 64                           ; followed by a copy of its first 3 words
.const OR_LATENCY = 8

.repeat i in 0..16
  .alias word_at{i} = r{i}                  ; offset of the word of the column 4*i to the east
.end
.alias pair = r16
.alias first = r17
.alias second = r18
.alias loaded0 = r19
.alias loaded1 = r20
.alias loaded2 = r21
.alias bytes1 = r22
.alias bytes3 = r23
.alias words = r24
.alias even_bins = r25
.alias odd_bins = r26
.alias passing = r27
.alias count = r28
.alias half_shift = r29                     ; where the half that this row takes starts
.alias place = r30                          ; the PE's number in reading order
.alias zero = r31
.alias same = p0
.alias odd_row = p1
.alias chosen = p2

; Clear the table. The ALU is free to prepare everything that depends only on the PE's position.
    ld.u16 pair, [&img] | mov zero, 0
.overlay
  .repeat word in 0..BINS / 4
    st.32 [TABLE + 4*word], zero
  .end
  .at 0
    shl word_at0, col, 2
  .repeat i in 1..16
    add word_at{i}, word_at0, 16*i
    and word_at{i}, word_at{i}, BINS - 1
  .end
    mad place, row, COLUMNS, col
    and half_shift, row, 1
    ne odd_row, half_shift, 0
    and half_shift, row, 2
    shl half_shift, half_shift, 3
    and first, pair, 0xFF
.end

; Count.
.repeat next in 2..=PIXELS step 2
    ld.u8 loaded0, [first + TABLE] | shr second, pair, 8
    ld.u8 loaded1, [second + TABLE] | eq same, first, second
    add loaded0, loaded0, 1
  .if next < PIXELS
    | ld.u16 pair, [&img + next]
  .end
    st.8 [first + TABLE], loaded0 | addci loaded1, loaded1, 1, same
    st.8 [second + TABLE], loaded1 | and first, pair, 0xFF
.end

; With this copy, one offset serves four steps without wrapping.
.repeat word in 0..3
    ld.32 loaded{word}, [TABLE + 4*word]
.end
.repeat word in 0..3
    st.32 [TABLE + BINS + 4*word], loaded{word}
.end

; Takes one sum round the row, using every third word of each slot.
.macro round_the_row sum, loaded, type, offset
  .overlay
    .repeat turn in 0..COLUMNS
      .const HOPS_LEFT = COLUMNS - 1 - turn
      .at 3*turn
        ld.{type} turn == 0 ? sum : loaded, [word_at{HOPS_LEFT / 4} + TABLE + HOPS_LEFT % 4 * 4 + offset]
      .if turn > 0
        .at 3*turn + 1: get.west sum, sum
        .at 3*turn + 2: add sum, sum, loaded
      .end
    .end
  .end
.end

.overlay
  .at 0: round_the_row bytes1, loaded0, u8, 1
  .at 1: round_the_row bytes3, loaded1, u8, 3
  .at 2: round_the_row words, loaded2, 32, 0
.end
    mad odd_bins, bytes3, 1 << 16, bytes1
    mad even_bins, odd_bins, -256, words

; Sum four rows, still in 16 bits. Each row keeps the bins of its own parity, and in the end one of those two.
    sel passing, odd_row, even_bins, odd_bins
    get.south passing, passing | sel count, odd_row, odd_bins, even_bins
    add count, count, passing
    get.south passing, count
    get.south passing, passing
    add count, count, passing
    shr count, count, half_shift
    and count, count, 0xFFFF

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
      .at bin - 1: eq chosen, place, bin % 4 * COLUMNS + bin / 4
    .end
    .at bin: (chosen) gor s{bin % OR_LATENCY}, count
    .at bin + OR_LATENCY: st.32 [&counts + 4*bin], s{bin % OR_LATENCY}
  .end
.end
