; gauss3.m on the DSP. A model wrote this directly in assembly.
;
; The image streams through in reading order, 8 vectors a row, and is blurred in place. Each vector's
; sum across, 16 (left + 2 centre + right) + 32, is added to the one above, and that pair to the pair
; above. With this scale the rounded result is the high byte of each 16-bit lane, which one shuffle
; picks. That is 10 operations and 5 accesses or shuffles a vector: 3 cycles, against the DMA's 4.
;
; Rows move in blocks of five, fetched three blocks ahead, so the DMA never rests. The borders cost
; it nothing: masked loads repeat the outer columns, row 0 is paired with itself, and the last row is
; read twice.
;
; Count: 1 cycle to set an address, 100 of latency, 16,384 for the pixels: 16,485 cycles.

.format 1
.machine ddmp
.size 512x512
.memory WIDTH * HEIGHT
.external_memory 2 * WIDTH * HEIGHT
.input  img: image<u8> at external 0            ; at the same address in vector memory
.output out: image<u8> at external WIDTH * HEIGHT

.const II = 3
.const ACROSS = WIDTH / 64
.const LAST_STAGE = 23

; Block 0 is rows 0 and 1, and every other has five. The loop is one block. Rows, blocks and vectors
; are numbered as if it ran once; `origin` makes up for its other trips.
.const BLOCK = 5
.const AHEAD = 3
.const LOOP_ROW = 2 + AHEAD * BLOCK
.const ROWS = LOOP_ROW + BLOCK + AHEAD * BLOCK
.const BLOCKS = 2 + 2 * AHEAD
.const TRIPS = (HEIGHT - ROWS) / BLOCK + 1
.assert (HEIGHT - ROWS) % BLOCK == 0

.alias origin = s0
.alias to_fetch = s1
.alias to_send = s2
.alias outside = s3
.alias not_first = m0
.alias not_last = m1
.alias rounding = v55
.alias result = v56
.var passed = 0                                 ; what the listing has added to `origin`

; Vector i loads into left, centre and right{i % 5}. Its sums start in low and high{i % 20}. They
; become a pair when the row below comes, and a whole result with the row after that.
.repeat k in 0..20
    .alias low{k} = v{k}
    .alias high{k} = v{20 + k}
.end
.repeat k in 0..5
    .alias left{k} = v{40 + k}
    .alias centre{k} = v{45 + k}
    .alias right{k} = v{50 + k}
.end

.var started = 0                                ; transfers so far
.repeat block in 0..BLOCKS
    .var fetched{block} = 0                     ; `started`, once the block's own transfer has
.end

.macro fetch block
    .const bytes = (block == 0 ? 2 : BLOCK) * WIDTH
    dma.get.v to_fetch, to_fetch, bytes | add to_fetch, to_fetch, bytes
    .var started = started + 1
    .var fetched{block} = started
.end

.macro receive i
  .if i % ACROSS == 0 && (row == 0 || row % BLOCK == 2) && row < ROWS
    .const block = (row + 3) / BLOCK
    dma.wait started - fetched{block}
  .end
.end

.macro fetch_ahead i
  .if i % ACROSS == 0 && (row == 0 || row % BLOCK == 2) && (row + 3) / BLOCK + AHEAD < BLOCKS
    fetch (row + 3) / BLOCK + AHEAD
  .end
.end

.macro load_centre i
    vld.8 centre{i % 5}, [source]
  .if i % ACROSS == 0
    | (!not_first) vld.8 left{i % 5}, [source]
  .elif i % ACROSS == ACROSS - 1
    | (!not_last) vld.8 right{i % 5}, [source]
  .end
.end

.macro load_sides i
  .if i % ACROSS == 0
    (not_first) vld.8 left{i % 5}, [source - 1] | vld.8 right{i % 5}, [source + 1]
  .elif i % ACROSS == ACROSS - 1
    vld.8 left{i % 5}, [source - 1] | (not_last) vld.8 right{i % 5}, [source + 1]
  .else
    vld.8 left{i % 5}, [source - 1] | vld.8 right{i % 5}, [source + 1]
  .end
.end

.macro add_sides i
    vaddw.lo.u8 low{i % 20}, left{i % 5}, right{i % 5} | vaddw.hi.u8 high{i % 20}, left{i % 5}, right{i % 5}
.end

.macro scale i
    vmad.16 low{i % 20}, low{i % 20}, 16, rounding | vmad.16 high{i % 20}, high{i % 20}, 16, rounding
.end

.macro add_centre i
    vmadw.lo.u8 low{i % 20}, centre{i % 5}, 32, low{i % 20}
    | vmadw.hi.u8 high{i % 20}, centre{i % 5}, 32, high{i % 20}
.end

.macro add_into to, a, b
    vadd.16 low{to % 20}, low{a % 20}, low{b % 20} | vadd.16 high{to % 20}, high{a % 20}, high{b % 20}
.end

.macro pair i
    add_into i - ACROSS, i, row == 0 ? i : i - ACROSS
.end

.macro add_pairs i
    add_into i - 2 * ACROSS, i - ACROSS, i - 2 * ACROSS
.end

.macro take_high_bytes i
    vodd.8 result, low{(i - 2 * ACROSS) % 20}, high{(i - 2 * ACROSS) % 20}
.end

.macro store i
    vst.8 [origin + 64 * (i - ACROSS) - passed], result
  .if i % ACROSS == ACROSS - 1 && row % BLOCK == 2
    .const bytes = min(row, BLOCK) * WIDTH
    | dma.put.v outside, to_send, bytes | add outside, outside, bytes | add to_send, to_send, bytes
    .var started = started + 1
  .end
.end

; Does `work` for the vector, if any, that began `cycle` cycles ago. Row ROWS is the last one again.
.macro stage cycle, work, first_row
    .const i = (now - cycle) / II
    .const row = i / ACROSS
  .if (now - cycle) % II == 0 && row >= first_row && row <= ROWS
    .const source = origin + 64 * (row == ROWS ? i - ACROSS : i) - passed
    {work} i
  .end
.end

.macro words first, end
  .repeat now in first..end
    nop
    | stage 0, receive, 0
    | stage 0, load_centre, 0
    | stage 1, fetch_ahead, 0
    | stage 1, load_sides, 0
    | stage 9, add_sides, 0
    | stage 10, scale, 0
    | stage 14, add_centre, 0
    | stage 18, pair, 0
    | stage 19, add_pairs, 1
    | stage 20, take_high_bytes, 1
    | stage LAST_STAGE, store, 1
  .end
.end

.const ROW_WORDS = II * ACROSS

    mov to_fetch, &img | mov to_send, 0 | mov origin, 0 | mfirst not_last, 63 | vmov.16 rounding, 32
    fetch 0 | mov outside, &out | mshl not_first, not_last, 1
.repeat block in 1..AHEAD
    fetch block
.end
    words 0, LOOP_ROW * ROW_WORDS
    | loop TRIPS
    words LOOP_ROW * ROW_WORDS, (LOOP_ROW + BLOCK) * ROW_WORDS
    | add origin, origin, BLOCK * WIDTH
    endloop
.var passed = BLOCK * WIDTH
    words (LOOP_ROW + BLOCK) * ROW_WORDS, (ROWS + 1) * ROW_WORDS - II + LAST_STAGE + 1
