; total.m at one pixel a PE. Written directly in assembly by a model.
;
; A tree over the whole array would take 126 hops. The global OR is pipelined, so it is quicker to stop at tiles of
; 16 x 16 PEs and let the controller read and add the 16 tile sums. No other tile needs fewer hops and reads together.
;
; Cycles: 2 to load, 2 x 16 to sum the tiles, 16 reads, 7 until the last arrives, its add and the store: 59.

.format 1
.machine mesh64
.size 64x64
.memory 1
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

    ld.u8 sum, [&img] | mad place, row, COLUMNS, col | mov zero, 0
    st.32 [&total + 4], zero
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
