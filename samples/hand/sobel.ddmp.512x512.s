; sobel.m on the DSP. A model wrote this directly in assembly.
;
; The image streams through in reading order, 8 vectors a row, and is filtered in place. Each vector
; gives a difference across, right - left, and a sum across, left + 2 centre + right. gx adds the
; differences of three rows as two pairs, which stay in registers. gy subtracts the sum of two rows
; above, which waits in memory. In 16-bit lanes that is 19 operations a vector. Four absolute values
; and the saturating narrow need the one ALU slot, so a vector takes 5 cycles.
;
; Rows move one at a time, fetched four ahead. Masked loads repeat the outer columns, row 0 stands in
; for the row above it, and the last row is read twice.
;
; Count: 117 cycles until row 0 is there, 513 rows of 40, 18 to drain, 116 to send the last row: 20,771 cycles.

.format 1
.machine ddmp
.size 512x512

.const SUMS = WIDTH * HEIGHT                    ; the sums across of the last 40 vectors

.memory SUMS + 40 * 128
.external_memory 2 * WIDTH * HEIGHT
.input  img: image<u8> at external 0            ; at the same address in vector memory
.output out: image<u8> at external WIDTH * HEIGHT

.const II = 5
.const ACROSS = WIDTH / 64
.const LAST_STAGE = 23
.const AHEAD = 4

; The loop is five rows, after which all registers have come round. Rows and vectors are numbered as
; if it ran once; `origin` makes up for its other trips.
.const PERIOD = 5
.const LOOP_ROW = 7
.const ROWS = LOOP_ROW + 2 * PERIOD
.const TRIPS = (HEIGHT - ROWS) / PERIOD + 1
.assert (HEIGHT - ROWS) % PERIOD == 0

.alias origin = s0
.alias to_fetch = s1
.alias to_send = s2
.alias outside = s3
.alias not_first = m0
.alias not_last = m1
.alias gy_low = v54
.alias gy_high = v55
.alias result = v56
.var passed = 0                                 ; what the listing has added to `origin`

; The differences of vector i start in low and high{i % 20}. They become a pair when the row below
; comes, and gx with the row after that. Its other values take turns in two registers each.
.repeat k in 0..20
    .alias low{k} = v{k}
    .alias high{k} = v{20 + k}
.end
.repeat k in 0..2
    .alias left{k} = v{40 + k}
    .alias centre{k} = v{42 + k}
    .alias right{k} = v{44 + k}
    .alias sum_low{k} = v{46 + k}
    .alias sum_high{k} = v{48 + k}
    .alias above_low{k} = v{50 + k}
    .alias above_high{k} = v{52 + k}
.end

.var started = 0                                ; transfers so far
.repeat y in 0..ROWS
    .var fetched{y} = 0                         ; `started`, once the row's own transfer has
.end

.macro fetch y
    dma.get.v to_fetch, to_fetch, WIDTH | add to_fetch, to_fetch, WIDTH
    .var started = started + 1
    .var fetched{y} = started
.end

.macro receive i
  .if i % ACROSS == 0 && row < ROWS
    dma.wait started - fetched{row}
  .end
.end

.macro fetch_ahead i
  .if i % ACROSS == 0 && row + AHEAD < ROWS
    fetch row + AHEAD
  .end
.end

.macro load_centre i
    vld.8 centre{turn}, [source]
  .if i % ACROSS == 0
    | (!not_first) vld.8 left{turn}, [source]
  .elif i % ACROSS == ACROSS - 1
    | (!not_last) vld.8 right{turn}, [source]
  .end
.end

.macro load_sides i
  .if i % ACROSS == 0
    (not_first) vld.8 left{turn}, [source - 1] | vld.8 right{turn}, [source + 1]
  .elif i % ACROSS == ACROSS - 1
    vld.8 left{turn}, [source - 1] | (not_last) vld.8 right{turn}, [source + 1]
  .else
    vld.8 left{turn}, [source - 1] | vld.8 right{turn}, [source + 1]
  .end
.end

.macro load_above i
    .const place = SUMS + 128 * ((i - min(row, 2) * ACROSS) % 40)
    vld.16 above_low{turn}, [place] | vld.16 above_high{turn}, [place + 64]
.end

.macro combine_sides i
    vaddw.lo.u8 sum_low{turn}, left{turn}, right{turn}
    | vaddw.hi.u8 sum_high{turn}, left{turn}, right{turn}
    | vsubw.lo.u8 low{i % 20}, right{turn}, left{turn}
.end

.macro add_centre i
    vmadw.lo.u8 sum_low{turn}, centre{turn}, 2, sum_low{turn}
    | vmadw.hi.u8 sum_high{turn}, centre{turn}, 2, sum_high{turn}
    | vsubw.hi.u8 high{i % 20}, right{turn}, left{turn}
.end

.macro add_into to, a, b
    vadd.16 low{to % 20}, low{a % 20}, low{b % 20} | vadd.16 high{to % 20}, high{a % 20}, high{b % 20}
.end

.macro pair i
    add_into i - ACROSS, i, row == 0 ? i : i - ACROSS
.end

.macro find_gx i
    add_into i - 2 * ACROSS, i - ACROSS, i - 2 * ACROSS
.end

.macro find_gy i
    vsub.16 gy_low, sum_low{turn}, above_low{turn} | vsub.16 gy_high, sum_high{turn}, above_high{turn}
    | vabs.16 gx_low, gx_low
.end

.macro abs_gx_high i
    vabs.16 gx_high, gx_high
.end

.macro abs_gy_low i
    vabs.16 gy_low, gy_low
.end

.macro add_low i
    vadd.16 gx_low, gx_low, gy_low | vabs.16 gy_high, gy_high
.end

.macro add_high i
    vadd.16 gx_high, gx_high, gy_high
.end

.macro keep_sums i
    .const place = SUMS + 128 * (i % 40)
    vst.16 [place], sum_low{turn} | vst.16 [place + 64], sum_high{turn}
.end

.macro saturate i
    vnarrow.u16.u8 result, gx_low, gx_high
.end

.macro store i
    vst.8 [origin + 64 * (i - ACROSS) - passed], result
  .if i % ACROSS == ACROSS - 1
    | dma.put.v outside, to_send, WIDTH | add outside, outside, WIDTH | add to_send, to_send, WIDTH
    .var started = started + 1
  .end
.end

; Does `work` for the vector, if any, that began `cycle` cycles ago. Row ROWS is the last one again.
.macro stage cycle, work, first_row
    .const i = (now - cycle) / II
    .const row = i / ACROSS
  .if (now - cycle) % II == 0 && row >= first_row && row <= ROWS
    .const source = origin + 64 * (row == ROWS ? i - ACROSS : i) - passed
    .const turn = i % 2
    .alias gx_low = low{(i - 2 * ACROSS) % 20}
    .alias gx_high = high{(i - 2 * ACROSS) % 20}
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
    | stage 4, load_above, 1
    | stage 9, combine_sides, 0
    | stage 10, add_centre, 0
    | stage 11, pair, 0
    | stage 12, find_gx, 1
    | stage 13, find_gy, 1
    | stage 14, abs_gx_high, 1
    | stage 15, abs_gy_low, 1
    | stage 16, add_low, 1
    | stage 17, add_high, 1
    | stage 17, keep_sums, 0
    | stage 22, saturate, 1
    | stage LAST_STAGE, store, 1
  .end
.end

.const ROW_WORDS = II * ACROSS

    mov to_fetch, &img | mov to_send, 0 | mov origin, 0 | mfirst not_last, 63
    fetch 0 | mov outside, &out | mshl not_first, not_last, 1
.repeat y in 1..AHEAD
    fetch y
.end
    words 0, LOOP_ROW * ROW_WORDS
    | loop TRIPS
    words LOOP_ROW * ROW_WORDS, (LOOP_ROW + PERIOD) * ROW_WORDS
    | add origin, origin, PERIOD * WIDTH
    endloop
.var passed = PERIOD * WIDTH
    words (LOOP_ROW + PERIOD) * ROW_WORDS, (ROWS + 1) * ROW_WORDS - II + LAST_STAGE + 1
