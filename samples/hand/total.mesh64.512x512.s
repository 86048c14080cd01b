; total.m at 8 x 8 pixels a PE. Written directly in assembly by a model.
;
; Four pixels cost three loads and three adds. With Bk the sum of byte k over the block's 16 words, the wrapping sum
; of the words is B0 + (B1 << 8) + (B2 << 16) + (B3 << 24). B1 and B3 are summed on their own and taken out of it,
; which leaves B0 and B2 in 16 bits each. Three multiplies do that and add all four in the upper half of a register.
;
; A tree over the whole array would then take 126 hops. The global OR is pipelined, so it is quicker to stop at tiles
; of 16 x 16 PEs and let the controller read and add the 16 tile sums.
;
; Cycles: 53 in the block, 2 x 16 to sum the tiles, 16 reads, 7 until the last arrives, its add and the store: 110.

.format 1
.machine mesh64
.size 512x512
.memory 64
.controller_memory 8
.input  img: image<u8> at pe 0
.output total: i64 at controller 0

.const TILE = 16
.const ACROSS = COLUMNS / TILE
.const TILES = ACROSS * ACROSS
.const OR_LATENCY = 8

.alias sum = r0
.alias passing = r1
.alias place = r2                           ; the PE's number in reading order
.alias corner = p0
.alias zero = s16

.const WORDS = 16
.const FOLD = 0x10001                       ; multiplying by it adds the lower half to the upper
.alias words = r3
.alias bytes1 = r4
.alias bytes3 = r5

; Sums one field of every word of the block. Its loads take WORDS cycles, and it ends 2 later.
.macro sum_field result, type, offset
  .overlay
    ld.{type} result, [&img + offset]
    .repeat i in 1..WORDS
      .alias field = r{6 + i % 2}
      .at i:     ld.{type} field, [&img + 4*i + offset]
      .at i + 2: add result, result, field
    .end
  .end
.end

; Adds to `sum` the sums of the next TILE - 1 PEs. Each add runs beside the next hop.
.macro add_along direction
    get.{direction} passing, sum
  .repeat TILE - 2
    get.{direction} passing, passing | add sum, sum, passing
  .end
    add sum, sum, passing
.end

; Selects the top left PE of a tile.
.macro select_tile tile
    eq corner, place, TILE * (tile / ACROSS * COLUMNS + tile % ACROSS)
.end

.overlay
    mad place, row, COLUMNS, col | mov zero, 0
    st.32 [&total + 4], zero
  .at 0:           sum_field words, 32, 0
  .at WORDS:       sum_field bytes1, u8, 1
  .at 2*WORDS:     sum_field bytes3, u8, 3
  .at WORDS + 2:   mul sum, words, FOLD
  .at 2*WORDS + 2: mad sum, bytes1, (1 << 16) - (FOLD << 8), sum
  .at 3*WORDS + 2: mad sum, bytes3, (1 << 16) - (1 << 24), sum
.end
    shr sum, sum, 16

    add_along east | select_tile 0
    add_along south

; A global OR over one PE reads that PE. The controller adds the answers as they arrive.
.overlay
  .repeat tile in 0..TILES
    .at tile: (corner) gor s{tile}, sum
    .if tile > 0
      .at tile - 1: select_tile tile
      .at tile + OR_LATENCY: add s0, s0, s{tile}
    .end
  .end
.end
    st.32 [&total], s0
