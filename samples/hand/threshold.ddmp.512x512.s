; threshold.m on the DSP. A model wrote this directly in assembly.
;
; A vector takes a compare and a select, 2 cycles, against the DMA's 4. So all that matters is that
; the DMA never rests. The whole image is asked for at once, in quarters. Each is computed in place
; as it arrives, and its result joins the queue long before its turn.
;
; Count: 1 cycle to set an address, 100 of latency, 1 for the level, 16,384 for the pixels: 16,486 cycles.

.format 1
.machine ddmp
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const QUARTER = PIXELS / 4

.memory PIXELS + 64
.external_memory 2 * PIXELS + 1
.input  img: image<u8> at external 0            ; at the same address in vector memory
.param  level: u8 at external PIXELS = 127      ; likewise
.output out: image<u8> at external PIXELS + 1

.alias here = s0
.alias quarter = s1
.alias outside = s2
.alias levels = v4
.alias white = v5
.alias result = v6

; Two words of the pipeline: vector n is loaded, n - 4 is computed and n - 5 is stored.
.macro beat n, loads, computes, stores
    nop
  .if loads
    | vld.8 v{n % 4}, [here + 64 * n]
  .end
  .if stores
    | vst.8 [here + 64 * (n - 5)], result
  .end
  .if computes
    | vgt.u8 m0, v{n % 4}, levels
    vsel.8 result, m0, white, 0
  .end
.end

    mov quarter, &level | mov here, &img | mov outside, &out
    dma.get.v quarter, quarter, 1 | mov quarter, &img | vmov.8 white, 255 | loop 4
    dma.get.v here, here, QUARTER | add here, here, QUARTER
    endloop
    dma.wait 4 | vld.8 levels, [&level]
    vdup.8 levels, levels, 0 | loop 4

    dma.wait 3 | mov here, quarter              ; one transfer starts for each that is awaited
.repeat n in 0..8
    beat n, true, n >= 4, n >= 5
.end
    | loop QUARTER / 256 - 2
.repeat n in 8..12
    beat n, true, true, true
.end
    | add here, here, 256
    endloop
.repeat n in 8..13
    beat n, false, n < 12, true
.end
    | dma.put.v outside, quarter, QUARTER | add outside, outside, QUARTER | add quarter, quarter, QUARTER
    endloop
