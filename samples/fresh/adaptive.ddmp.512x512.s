; adaptive.m on the DSP. A model wrote this directly in assembly from the machine's manual.
; A script chose the cycle of each vector operation in the loop: that is what the lists hold.
;
; The test is 121 * (pixel + 5) > the window's sum, so nothing is divided. Sixteen registers hold the
; sums of 11 rows for all columns, and each step adds a row and takes one away. They are negated, and
; start from 55, which makes the 121 * 5 of a window.
;
; Modulo loads deal the columns into four phases, x % 4. A lane is then a quad of columns, and its four
; windows share the sum of three quads. A row takes 24 loads, 32 shuffles and 8 stores, so 32 cycles,
; which is also what the DMA needs for it.

.format 2
.machine ddmp
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const II = 32
.const AHEAD = 5                                ; rows in flight
.const IMAGE = 8 * WIDTH                        ; in vector memory
.const RESULT = IMAGE - 6 * WIDTH               ; a result replaces the row that has just left the window

.memory IMAGE + PIXELS + WIDTH
.external_memory 2 * PIXELS
.input  img: image<u8> at external 0
.output mask: image<bool> at external PIXELS

.alias line = s0                                ; WIDTH * y
.alias new_row = s1
.alias old_row = s2
.alias fetch_from = s3
.alias fetch_to = s4
.alias fetch_bytes = s5
.alias send_from = s6
.alias send_to = s7
.alias send_bytes = s8
.alias next = s9
.alias flag = s10

; A group g is 128 columns, and a half h is two groups. r is a phase.
.repeat r in 0..4
  .repeat g in 0..4
    .alias column{g}_{r} = v{4 * g + r}
  .end
    .alias quad{r} = v{16 + r}                  ; of group r
    .alias new{r} = v{20 + r}
    .alias old{r} = v{24 + r}
    .alias centre{r} = v{28 + r}
    .alias result{r} = v{32 + r}
    .alias test0_{r} = v{36 + r}
    .alias test1_{r} = v{40 + r}
    .alias before{r} = v{44 + r}
    .alias after{r} = v{48 + r}
.end
.alias pair = v52
.alias three = v53
.alias first_quad = v54                         ; the quads beyond the image
.alias last_quad = v55
.alias back1 = v56                              ; patterns that shift in an outermost column
.alias back2 = v57
.alias on1 = v58
.alias on2 = v59

.macro load_half h
  .repeat r in 0..4
    .at (pick(r, 2, 1, 0, 0) + 16 * h) % II: vld.mod4.8 new{r}, [new_row + IMAGE + 256 * h + r]
    .at (pick(r, 3, 3, 1, 2) + 16 * h) % II: vld.mod4.8 old{r}, [old_row + IMAGE + 256 * h + r]
  .end
.end

.macro sum_down g
  .repeat r in 0..4
    .alias sums = column{g}_{r}
    .if g % 2 == 0
      .at (pick(r, 10, 9, 8, 8) + 8 * g) % II: vsubx.lo.u8 sums, sums, new{r}
      .at (pick(r, 11, 11, 9, 10) + 8 * g) % II: vaddx.lo.u8 sums, sums, old{r}
    .else
      .at (pick(r, 13, 13, 14, 15) + 8 * g - 8) % II: vsubx.hi.u8 sums, sums, new{r}
      .at (pick(r, 14, 14, 16, 16) + 8 * g - 8) % II: vaddx.hi.u8 sums, sums, old{r}
    .end
  .end
    .const t = 16 * (g / 2)
    .at (pick(g % 2, 12, 15) + t) % II: vadd.16 quad{g}, column{g}_0, column{g}_1
    .at (pick(g % 2, 12, 17) + t) % II: vadd.16 pair, column{g}_2, column{g}_3
    .at (pick(g % 2, 13, 20) + t) % II: vadd.16 quad{g}, quad{g}, pair
.end

; The windows of phases 1 and 2 are three quads less a column. Those of 0 and 3 are one step further.
.macro sum_across g
    .const k = g % 2
    .const t = 16 * (g / 2)
  .if g == 0
    .at 18 % II: vshl.16 first_quad, column0_0, 2
  .elif g == 3
    .at 33 % II: vshl.16 last_quad, column3_3, 2
  .end
  .repeat j in 0..4                             ; the quad, two columns of it, and one of the quad beyond
    .alias own = pick(j, quad{g}, column{g}_0, column{g}_1, column{g}_3)
    .const p = max(g - 1, 0)
    .alias other = pick(j, quad{p}, column{p}_0, column{p}_1, column{p}_3)
    .var u = pick(4 * k + j, 20, 22, 22, 24, 25, 25, 31, 27) + t
    .if g == 0
      .at u % II: vshuffle.16 before{j}, pick(j > 0, first_quad, column0_0), own, pick(j / 3, back1, back2)
    .else
      .at u % II: vslide.16 before{j}, other, own, 31 - j / 3
    .end
  .end
  .repeat j in 0..4
    .alias own = pick(j, quad{g}, column{g}_3, column{g}_2, column{g}_0)
    .const n = min(g + 1, 3)
    .alias other = pick(j, quad{n}, column{n}_3, column{n}_2, column{n}_0)
    .var u = pick(4 * k + j, 21, 23, 24, 21, 30, 28, 31, 29) + t
    .if g == 3
      .at u % II: vshuffle.16 after{j}, own, pick(j > 0, last_quad, column3_3), pick(j / 3, on1, on2)
    .else
      .at u % II: vslide.16 after{j}, own, other, 1 + j / 3
    .end
  .end
    .at (pick(k, 23, 31) + t) % II: vadd.16 three, quad{g}, before0
    .at (pick(k, 24, 33) + t) % II: vadd.16 three, three, after0
    .at (pick(k, 26, 36) + t) % II: vsub.16 test{k}_1, three, after1
    .at (pick(k, 25, 34) + t) % II: vsub.16 test{k}_2, three, before1
    .at (pick(k, 27, 35) + t) % II: vsub.16 test{k}_0, before3, after2
    .at (pick(k, 28, 34) + t) % II: vsub.16 test{k}_3, after3, before2
    .at (pick(k, 33, 37) + t) % II: vadd.16 test{k}_0, test{k}_0, test{k}_1
    .at (pick(k, 32, 35) + t) % II: vadd.16 test{k}_3, test{k}_3, test{k}_2
.end

; Narrowing turns what is not positive into 0.
.macro compare_half h
  .repeat r in 0..4
    .var u = pick(r, 26, 26, 20, 23) + 16 * h
    .at u % II: vld.mod4.8 centre{r}, [line + IMAGE - u / II * WIDTH + 256 * h + r]
    .at (pick(r, 34, 36, 35, 39) + 16 * h) % II: vmadw.lo.u8 test0_{r}, centre{r}, 121, test0_{r}
    .at (pick(r, 38, 37, 35, 39) + 16 * h) % II: vmadw.hi.u8 test1_{r}, centre{r}, 121, test1_{r}
    .at (pick(r, 41, 40, 38, 42) + 16 * h) % II: vnarrow.i16.u8 result{r}, test0_{r}, test1_{r}
    .at (pick(r, 45, 44, 39, 43) + 16 * h) % II: vmin.u8 result{r}, result{r}, 1
    .var u = pick(r, 46, 45, 43, 44) + 16 * h
    .at u % II: vst.mod4.8 [line + RESULT - u / II * WIDTH + 256 * h + r], result{r}
  .end
.end

; Loads `count` rows from row `first`, and adds them to the sums. Row 0 counts for the six above it too.
.macro prime first, count
  .overlay
    .repeat i in 0..8 * count
      .at i / 2: vld.mod4.8 v{20 + i}, [IMAGE + WIDTH * first + 256 * (i / 4) + i % 4]
    .end
    .repeat i in 0..16 * count
      .const g = i / 2 % 8 / 4 * 2 + i % 2
      .alias sums = column{g}_{i / 2 % 4}
      .alias pixels = v{20 + i / 2}
      .at 8 + i / 3
      .if first == 0 && i < 16 && g % 2 == 0
        vmadw.lo.u8 sums, pixels, -7, sums
      .elif first == 0 && i < 16
        vmadw.hi.u8 sums, pixels, -7, sums
      .elif g % 2 == 0
        vsubx.lo.u8 sums, sums, pixels
      .else
        vsubx.hi.u8 sums, sums, pixels
      .end
    .end
  .end
.end

.macro fetch bytes
    dma.get.v fetch_to, fetch_from, bytes | add fetch_to, fetch_to, bytes | add fetch_from, fetch_from, bytes
.end

; Stands in for a result, so that the first trips of the loop await the right transfer.
.macro send_nothing
    dma.put.v send_to, send_from, 0
.end

    mov fetch_from, &img | mov fetch_to, IMAGE | mov fetch_bytes, WIDTH
    fetch 3 * WIDTH
    fetch 2 * WIDTH
    mov send_from, RESULT - WIDTH | mov send_to, &mask - WIDTH | mov send_bytes, 0
    mov line, 0 | mov new_row, 5 * WIDTH | mov old_row, 0
.repeat 3
    fetch WIDTH
    send_nothing
.end
.repeat k in 0..16
    vmov.16 v{k}, 55
.end
    vindex.16 v20
    vadd.16 back1, v20, 31 | vadd.16 back2, v20, 30 | vadd.16 on1, v20, 1
    vadd.16 on2, v20, 2 | vlt.u16 m0, v20, 1
    (m0) vmov.16 back1, 0 | vlt.u16 m0, v20, 2
    (m0) vmov.16 back2, 0 | vgt.u16 m0, v20, 30
    (m0) vmov.16 on1, 63 | vgt.u16 m0, v20, 29
    (m0) vmov.16 on2, 63
.overlay
    dma.wait 7 | prime 0, 3
    dma.wait 7 | prime 3, 2
    .at 1: fetch WIDTH
    .at 25: send_nothing
    .at 42: fetch WIDTH
.end
    vmov.8 old2, 0 | vmov.8 old3, 0             ; the first trip finishes a row that none started
    | send_nothing | loop HEIGHT + 1
  .overlay
    load_half 0
    sum_down 0
    sum_down 1
    load_half 1
    sum_across 0
    sum_down 2
    sum_across 1
    compare_half 0
    sum_down 3
    sum_across 2
    sum_across 3
    compare_half 1
    .at 0: dma.wait 2 * AHEAD - 1
    lt flag, fetch_from, PIXELS
    (!flag) mov fetch_bytes, 0
    .at 14: fetch fetch_bytes
    .at 24: add new_row, new_row, WIDTH | sub next, line, 5 * WIDTH
    min new_row, new_row, PIXELS - WIDTH
    max old_row, next, 0
    .at 30: dma.put.v send_to, send_from, send_bytes | mov send_bytes, WIDTH
    add line, line, WIDTH | add send_from, send_from, WIDTH | add send_to, send_to, WIDTH
  .end
    endloop
