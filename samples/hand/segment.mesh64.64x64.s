; segment.m at one pixel a PE. Written directly in assembly by a model.
;
; The region grows by sweeps, not by steps. In a sweep the reached pixels stream one way, a hop a cycle, through the
; allowed PEs only, and each PE notes what goes by. Rounds of sweeps repeat until no allowed pixel outside the region
; touches it. In the first round only the seed's row can grow sideways, so two global ORs, which show every PE where
; that row is blocked, replace 63 hops. The area is summed as in total.m, and starts before the test has answered.
;
; Cycles: 153 if one round is enough, as in the photograph's corner, and 146 for each further round.

.format 1
.machine mesh64
.size 64x64
.memory 1
.controller_memory 9
.input  img: image<u8> at pe 0
.param  tolerance: u8 at controller 8 = 20
.output region: image<bool> at pe 0
.output area: i64 at controller 0

.const MIDDLE = 32
.const TILE = 16
.const OR_LATENCY = 8

.alias value = r0
.alias before = r1
.alias after = r2
.alias sum = r3
.alias lowest = r4                          ; the least weighted sum at the seed that would allow this pixel
.alias from_edge = r5                       ; columns to the nearer side of the image
.alias bit = r6
.alias blockers = r7
.alias reached = r8
.alias front = r9                           ; what a sweep carries; always 0 where not allowed
.alias passing = r10
.alias place = r11                          ; the PE's number in its half of the array
.alias half_shift = r12                     ; 0 in the upper half, 16 in the lower
.alias seed = p0
.alias allowed = p1
.alias west_arm = p2                        ; the two halves of the seed's row
.alias east_arm = p3
.alias corner = p4
.alias level = s8
.alias reach = s9
.alias span = s10
.alias west_blockers = s11
.alias east_blockers = s12
.alias unfinished = s13
.alias zero = s14

; 1 2 1 along one axis. At the edge a PE takes its own value.
.macro blur result, source, one_way, other_way
    get.{one_way} before, source, source | add result, source, source
    get.{other_way} after, source, source | add result, result, before
    add result, result, after
.end

; Grows the region MIDDLE pixels one way and MIDDLE - 1 the other: from the seed to both edges.
.macro sweep one_way, other_way
    (allowed) get.{one_way} front, reached, 0
  .repeat MIDDLE - 1
    (allowed) get.{one_way} front, front, 0 | or reached, reached, front
  .end
    (allowed) get.{other_way} front, reached, 0 | or reached, reached, front
  .repeat MIDDLE - 2
    (allowed) get.{other_way} front, front, 0 | or reached, reached, front
  .end
    or reached, reached, front
.end

; Adds to `sum` the sums of the next TILE - 1 PEs.
.macro add_along direction
    get.{direction} passing, sum
  .repeat TILE - 2
    get.{direction} passing, passing | add sum, sum, passing
  .end
    add sum, sum, passing
.end

; Selects the top left PE of a tile, in both halves of the array.
.macro select_tiles tile
    eq corner, place, TILE * (tile / 4 * COLUMNS + tile % 4)
.end

    ld.u8 value, [&img] | shl place, row, 6 | ld.u8 reach, [&tolerance]
    add place, place, col | mov zero, 0
    blur sum, value, west, east | shl reach, reach, 4
    blur value, sum, north, south | shl span, reach, 1

; The seed's sum is sent unrounded. While it travels, each PE works out which sums it would accept.
    eq seed, place, MIDDLE * COLUMNS + MIDDLE | add reach, reach, 8
    (seed) gor level, value | add lowest, value, 8 | add span, span, 15
    and lowest, lowest, ~15 | st.16 [&area + 2], zero
    sub lowest, lowest, reach | st.32 [&area + 4], zero
    sub from_edge, COLUMNS - 1, col
    min from_edge, from_edge, col
    shl bit, 1, from_edge
    shr blockers, place, 5
    eq west_arm, blockers, 2 * MIDDLE
    sub value, level, lowest
    leu allowed, value, span
    sel bit, allowed, 0, bit

; A pixel of the seed's row is reached if nothing blocks its arm as far from the edge as itself, or further.
    (west_arm) gor west_blockers, bit | eq east_arm, blockers, 2 * MIDDLE + 1
    (east_arm) gor east_blockers, bit | mov blockers, 1
    mov front, 0
    and place, place, MIDDLE * COLUMNS - 1
    and half_shift, row, MIDDLE
    shr half_shift, half_shift, 1 | jump first_round

next_round:
    sweep east, west
    jump up_and_down

first_round:
    (west_arm) shr blockers, west_blockers, from_edge
    (east_arm) shr blockers, east_blockers, from_edge
    eq reached, blockers, 0

up_and_down:
    sweep south, north

; Is there an allowed pixel outside the region with a neighbour inside?
    get.north value, reached, 0 | shl sum, reached, half_shift | st.8 [&region], reached
    get.south passing, reached, 0 | select_tiles 0
    get.west passing, reached, 0 | or value, value, passing
    get.east passing, reached, 0 | or value, value, passing
    or value, value, passing
    andn value, value, reached
    (allowed) gor unfinished, value

; The area: tiles of 16 x 16 PEs, read two at a time in the halves of a word.
.overlay
    add_along east
    add_along south
  .at OR_LATENCY - 1: (unfinished) jump next_round
.end
.overlay
  .repeat tile in 0..8
    .at tile: (corner) gor s{tile}, sum
    .if tile > 0
      .at tile - 1: select_tiles tile
      .at tile + OR_LATENCY: add s0, s0, s{tile}
    .end
  .end
.end
    shr s1, s0, 16
    add s0, s0, s1
    st.16 [&area], s0
