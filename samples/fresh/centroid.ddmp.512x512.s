; centroid.m on the DSP. A model wrote this directly in assembly from the machine's manual.
;
; A sum of running sums weights each term by its distance from the end, so the loop needs no product.
; It takes the rows from the bottom up, and the vectors of a row from right to left. A row is summed in
; 16-bit lanes, and then added to totals in 32-bit lanes.
;
; The DMA sets the pace, at 16 cycles a row. Rows come one at a time, so little is left after the last.
; The moments need 35 bits. They are summed across the lanes in two parts that are exact as f32, and one
; addition rounds them.

.format 2
.machine ddmp
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const AHEAD = 8                                ; rows in flight

.memory PIXELS
.external_memory PIXELS + 8
.input  img: image<u8> at external 0            ; at the same address in vector memory
.output centre: [f32; 2] at external PIXELS

.alias line = s0
.alias to_fetch = s1
.alias bytes = s2
.alias more = s3
.alias to = s4
.alias zero = s5

; v0..v7 hold a row. These sum the lower and the upper halves of its vectors, in 16 bits.
.alias lower = v8
.alias upper = v9
.alias lower_moment = v10                       ; weighted by the vector's number
.alias upper_moment = v11
.alias row_sum = v12
.alias row_moment = v13                         ; weighted by x / 32

; The totals, for x % 32 in 0..16 and in 16..32.
.repeat h in 0..2
    .alias mass{h} = v{14 + h}
    .alias across{h} = v{16 + h}                ; weighted by x / 32
    .alias down{h} = v{18 + h}                  ; weighted by y
    .alias column{h} = v{20 + h}                ; x % 32
.end
.alias mass = v22
.alias high = v23
.alias low = v24

; Adds the row that was summed last to the totals.
.macro add_row
    vadd.16 row_sum, lower, upper | vadd.16 row_moment, lower_moment, upper_moment
    | vadd.32 down0, down0, mass0 | vadd.32 down1, down1, mass1
    vaddx.lo.u16 mass0, mass0, row_sum | vaddx.hi.u16 mass1, mass1, row_sum
    | vadd.16 row_moment, row_moment, row_moment
    vadd.16 row_moment, row_moment, upper
    vaddx.lo.u16 across0, across0, row_moment | vaddx.hi.u16 across1, across1, row_moment
.end

    mov to_fetch, PIXELS - WIDTH | mov line, PIXELS - WIDTH | mov bytes, WIDTH
.repeat AHEAD
    dma.get.v to_fetch, to_fetch, bytes | sub to_fetch, to_fetch, WIDTH
.end
.repeat k in 8..20 step 4
    vmov.32 v{k}, 0 | vmov.32 v{k + 1}, 0 | vmov.32 v{k + 2}, 0 | vmov.32 v{k + 3}, 0
.end
    vindex.32 column0 | mov to, &centre | mov zero, 0
    vadd.32 column1, column0, 16 | loop HEIGHT
  .overlay
    dma.wait AHEAD - 1
    dma.get.v to_fetch, to_fetch, bytes | sub to_fetch, to_fetch, WIDTH
    ge more, to_fetch, 0
    mul bytes, more, WIDTH                      ; empty transfers follow the top row
    sub line, line, WIDTH
    .at 0: add_row
    .repeat k in 0..8
      .at k / 2: vld.8 v{k}, [line + 64 * (7 - k)]
    .end
    .at 8: vaddw.lo.u8 lower, v0, v1 | vaddw.hi.u8 upper, v0, v1 | vwiden.lo.u8 lower_moment, v0
    .at 9: vwiden.hi.u8 upper_moment, v0
    .repeat k in 2..8
      .at 8 + k: vaddx.lo.u8 lower, lower, v{k} | vaddx.hi.u8 upper, upper, v{k}
      | vadd.16 lower_moment, lower_moment, lower | vadd.16 upper_moment, upper_moment, upper
    .end
  .end
    endloop
    add_row

; Interleave the two moments, so that x ends in lane 0 and y in lane 1.
    vmul.32 v0, mass0, column0 | vmul.32 v1, mass1, column1 | vadd.32 v2, across0, across1
    | vadd.32 mass, mass0, mass1
    vshl.32 v2, v2, 5 | vadd.32 v3, down0, down1 | vslide.32 v4, mass, mass, 1
    vadd.32 v0, v0, v1 | vadd.32 mass, mass, v4
    vadd.32 v0, v0, v2
    vzip.lo.32 v1, v0, v3 | vzip.hi.32 v2, v0, v3
    vadd.32 v0, v1, v2
    vshr.u32 high, v0, 12 | vslide.32 v2, mass, mass, 8
.repeat k in 0..3
    .const by = 8 >> k
    vslide.32 v0, high, high, by
  .if k == 0
    | vand.32 low, v0, 4095
  .else
    | vadd.32 low, low, v1
  .end
    vslide.32 v1, low, low, by
    vadd.32 mass, mass, v2
    vadd.32 high, high, v0
  .if k < 2
    | vslide.32 v2, mass, mass, by / 2
  .end
.end
    vitof.32 high, high | vadd.32 low, low, v1
    vitof.32 low, low
    vitof.32 mass, mass
    vmul.f32 high, high, 4096.0
    vadd.f32 high, high, low
    vdiv.f32 high, high, mass
    vst.quarter.32 [0], high | dma.put.v to, zero, 8
