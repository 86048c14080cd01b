; total.m on the DSP. A model wrote this directly in assembly.
;
; Four operations, one word, fold a vector's 64 bytes into two accumulators of 32-bit lanes, which
; cannot overflow. That is twice as fast as the DMA. So the image comes in pieces of 2,048, 1,024, …,
; 2, 1 and 1 vectors: each is added just as the next arrives, and the last byte waits for no other.
; Two rounds of three rotations then add the 16 lanes.
;
; Count: 1 cycle to set an address, 100 of latency, 8,192 for the pixels, 24 from the last load to
; the store, 101 to send the result: 8,418 cycles.

.format 1
.machine ddmp
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const PIECES = 13
.const IN_FLIGHT = 8
.const RING = 16                                ; registers that the loads take turns in
.const RESULT = PIXELS + 64

.memory RESULT + 68
.external_memory PIXELS + 8
.input  img: image<u8> at external 0            ; at the same address in vector memory
.output total: i64 at external PIXELS

.alias here = s0
.alias next_piece = s1
.alias result = s2
.alias outside = s3
.alias low_half = v16
.alias pairs = v17
.alias sums = v18
.alias other_sums = v19

.macro fetch piece
    .const bytes = max(PIXELS >> (piece + 1), 64)
    dma.get.v next_piece, next_piece, bytes | add next_piece, next_piece, bytes
.end

; What follows the load of vector n - 8, and of the two before it.
.macro accumulate n
    nop
  .if n >= 8
    | vwiden.lo.u8 low_half, v{(n - 8) % RING}
  .end
  .if n >= 9
    | vaddx.hi.u8 pairs, low_half, v{(n - 9) % RING}
  .end
  .if n >= 10
    | vaddx.lo.u16 sums, sums, pairs | vaddx.hi.u16 other_sums, other_sums, pairs
  .end
.end

.macro load n
    vld.8 v{n % RING}, [here] | add here, here, 64 | accumulate n
.end

; Adds to each lane the three that lie 1, 2 and 3 steps further round.
.macro add_rotations step
    vslide.32 v0, sums, sums, step | vslide.32 v1, sums, sums, 2 * step
    vslide.32 v2, sums, sums, 3 * step
    vadd.32 sums, sums, v0
    vadd.32 v1, v1, v2
    vadd.32 sums, sums, v1
.end

    mov next_piece, &img | mov here, &img | vmov.32 sums, 0 | vmov.32 other_sums, 0
.repeat piece in 0..IN_FLIGHT
    fetch piece
.end
    | mov result, RESULT | mov outside, &total | vst.32 [RESULT + 4], sums      ; the upper half is 0

.var vector = 0
.repeat piece in 0..PIECES
    .const vectors = max(PIXELS / 64 >> (piece + 1), 1)
    load vector | vdma.wait min(IN_FLIGHT, PIECES - piece) - 1
  .if piece + IN_FLIGHT < PIECES
    | fetch piece + IN_FLIGHT
  .end
  .repeat n in 1..min(vectors, RING)
    load vector + n
  .end
  .if vectors > RING
    | loop vectors / RING - 1
    .repeat n in RING..2 * RING
      load vector + n
    .end
    endloop
  .end
    .var vector = vector + vectors
.end

.repeat n in 0..10                              ; the first two stages run on into stale vectors, unused
    accumulate vector + n
.end
    vadd.32 sums, sums, other_sums
    add_rotations 4
    add_rotations 1
    vst.32 [RESULT - 60], sums | dma.put.v outside, result, 8                   ; its last lane is at RESULT
