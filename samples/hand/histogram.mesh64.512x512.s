; histogram.m at 8 x 8 pixels a PE. Written directly in assembly by a model.
;
; Each PE counts its block in a table of bytes. The tables are then added so that each step halves what a PE carries,
; in the narrowest fields that cannot overflow:
;
;   2 rows        Even rows take the lower 128 bins and odd rows the upper. Two counts still fit in a byte.
;   32 columns    Column c owns word c % 32 of that half. Its sums pass 32 PEs and take in that word at each.
;   64 columns    The western half of the array takes bytes 0 and 2 of the word, in 16 bits each, the eastern 1 and 3.
;   4 rows        Each row takes one of those two bins.
;   64 rows       The first four rows end with a bin in each PE, and the controller reads them.
;
; Cycles: 72 to clear and fetch, 146 to count, 133 for 32 columns, 41 for 64, 5 + 61 up the columns, 256 reads and 8
; until the last is stored: 722.

.format 1
.machine mesh64
.size 512x512
.memory 320
.controller_memory 1024
.input  img: image<u8> at pe 0
.output counts: [u32; 256] at controller 0

.const BINS = 256
.const PIXELS = 64
.const TABLE = 64
.const UPPER = TABLE + BINS / 2
.const TURNS = COLUMNS / 2
.const OR_LATENCY = 8

; ---- Counting

.const EARLY = 28                           ; pixels that are fetched by words and wait in registers
.repeat i in 0..EARLY
  .alias pixel{i} = r{i}
  .alias counter{i} = r{28 + i % 2}
.end
.alias zero = r30
.alias word_at = r31                        ; offset of this turn's word in a half of the table
.alias pair = r0
.alias first = r1
.alias second = r2
.alias same = p0
.alias odd_row = p1
.alias eastern = p2
.alias carry = p3
.alias chosen = p4

; While the table is cleared, the ALU is free to take words apart and to work out what depends on the PE's position.
.overlay
  .repeat i in 0..EARLY step 4
    ld.32 pixel{i}, [&img + i]
  .end
  .repeat word in 0..BINS / 4
    st.32 [TABLE + 4*word], zero
  .end
  .at 0
    mov zero, 0
    and word_at, row, 1
    ne odd_row, word_at, 0
    ge eastern, col, TURNS
    add word_at, col, TURNS - 1
    and word_at, word_at, TURNS - 1
    shl word_at, word_at, 2
    mov counter0, 1
  .repeat i in 0..EARLY step 4
    shr pixel{i + 1}, pixel{i}, 8
    shr pixel{i + 2}, pixel{i}, 16
    shr pixel{i + 3}, pixel{i}, 24
    .repeat byte in 0..3
      and pixel{i + byte}, pixel{i + byte}, 0xFF
    .end
  .end
    eq same, pixel1, pixel0
    addci counter1, zero, 1, same
.end

; A counter is loaded before the previous one is stored, and gains 2 if they are the same one, so nothing waits for
; a load. The first two are known to start at 0.
    st.8 [pixel0 + TABLE], counter0
.repeat i in 2..EARLY
    ld.u8 counter{i}, [pixel{i} + TABLE]
  .if i > 2
    | addci counter{i - 1}, counter{i - 1}, 1, same
  .end
    st.8 [pixel{i - 1} + TABLE], counter{i - 1} | eq same, pixel{i}, pixel{i - 1}
  .if i == 2
    ld.u16 pair, [&img + EARLY]
  .end
.end
    addci counter{EARLY - 1}, counter{EARLY - 1}, 1, same
    st.8 [pixel{EARLY - 1} + TABLE], counter{EARLY - 1} | and first, pair, 0xFF

; The others come two at a time, which fills both slots.
.repeat next in EARLY + 2..=PIXELS step 2
    ld.u8 counter0, [first + TABLE] | shr second, pair, 8
    ld.u8 counter1, [second + TABLE] | eq same, first, second
    add counter0, counter0, 1
  .if next < PIXELS
    | ld.u16 pair, [&img + next]
  .end
    st.8 [first + TABLE], counter0 | addci counter1, counter1, 1, same
    st.8 [second + TABLE], counter1 | and first, pair, 0xFF
.end

; ---- Adding the tables

.alias given = r0                           ; the word of the half that the row to the north takes
.alias kept = r1
.alias passing = r2
.alias both = r3
.alias field = r4
.alias words = r5
.alias even_bins = r6
.alias odd_bins = r7
.alias carries = r8
.alias count = r9
.alias half_shift = r10                     ; where the half that this row takes starts
.alias place = r11                          ; the PE's number in reading order

; Bytes would overflow, so two sums travel: of the whole word, wrapping, and of its bytes 0 and 2. The second also
; takes in the carries out of the first. The offsets travel with them. A turn takes four full words.
.overlay
  .repeat turn in 0..TURNS
    .at 4*turn
      (odd_row)  ld.32 given, [word_at + TABLE]
      (!odd_row) ld.32 given, [word_at + UPPER]
      (odd_row)  ld.32 kept, [word_at + UPPER]
      (!odd_row) ld.32 kept, [word_at + TABLE] | get.west word_at, word_at
      get.south passing, given
    .if turn == 0
      add words, kept, passing
      and even_bins, words, 0x00FF00FF
    .else
      add both, kept, passing | get.west words, words
      addco words, carry, words, both | get.west even_bins, even_bins
      and field, both, 0x00FF00FF
      addci even_bins, even_bins, field, carry
    .end
  .end
  .at 0
    mad place, row, COLUMNS, col
    and half_shift, row, 2
    shl half_shift, half_shift, 3
.end

; The lowest bytes of the two sums differ by the number of carries. Less a borrow, that is the upper byte of bin 3.
    sub carries, even_bins, words
    and carries, carries, 0xFF
    sub even_bins, even_bins, carries
    subbo odd_bins, carry, words, even_bins
    subbi carries, carries, 0, carry
    shr odd_bins, odd_bins, 8
    mad odd_bins, carries, 1 << 24, odd_bins

; Columns 32 apart hold the same word. Each sends the bins that the other takes.
    sel passing, eastern, even_bins, odd_bins
    get.west passing, passing | sel count, eastern, odd_bins, even_bins
.repeat TURNS - 1
    get.west passing, passing
.end
    add count, count, passing

; Sum four rows, still in 16 bits, and keep one bin.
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
    .const ROW = bin / 128 + (bin & 2)
    .const COLUMN = bin / 4 % TURNS + bin % 2 * TURNS
    .if bin > 0
      .at bin - 1: eq chosen, place, ROW * COLUMNS + COLUMN
    .end
    .at bin: (chosen) gor s{bin % OR_LATENCY}, count
    .at bin + OR_LATENCY: st.32 [&counts + 4*bin], s{bin % OR_LATENCY}
  .end
.end
