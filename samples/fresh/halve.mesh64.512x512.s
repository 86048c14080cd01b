; halve.m on the mesh. A model wrote this directly in assembly from the machine's manual.
; A script chose the word of each operation: that is what the lists after `.at` hold.
;
; The blur runs down the columns first, for the even rows only, and then along those rows in two lanes
; of 16 bits. Each half of the block is blurred twice: once as it lies in memory, with sums that run
; into each other, and once with only its odd columns. The difference gives the even columns, which so
; need no unpacking. Spare loads and stores do most of the shifts.

.format 2
.machine mesh64
.size 512x512
.memory 160
.input  img: image<u8> at pe 0
.output out: image<u8> 256x256 at pe 64

.const SPREAD = 80                              ; the odd columns of the left half, in 16 bits each
.const SCRATCH = 112                            ; three words for each row of the result

; The four strips: 0 and 1 are the right half, whole and odd columns, and 2 and 3 the left half.
.repeat y in 0..4
  .repeat s in 0..4
    .alias sum{s}_{y} = r{4 * s + y}            ; row 2y, and then its blur
    .alias link{s}_{y} = r{16 + s % 2 * 4 + y}  ; row 2y + 1, and then 1 4 1 around it
  .end
    .alias byte{y} = r{24 + y}
.end
.alias above = r28
.alias below = r29

.macro load s, y
    .const source = &img + 8 * y + 4 * (s < 2)
    .alias to = pick(y % 2, sum{s}_{y / 2}, link{s}_{y / 2})
    .alias first = byte{y % 2 * 2}
    .alias second = byte{y % 2 * 2 + 1}
  .if s % 2 == 0
    .at pick(4 * s + y, 1, 0, 4, 9, 7, 8, 2, 3, 14, 22, 33, 59, 48, 35, 52, 55): ld.32 to, [source]
  .elif s == 1
    .at pick(y, 11, 6, 16, 12, 19, 15, 20, 23): ld.u8 to, [source + 1]
    .at pick(y, 10, 5, 17, 13, 21, 24, 27, 28): ld.u8 second, [source + 3]
    .at pick(y, 16, 8, 21, 17, 24, 28, 32, 30): mad to, second, 65536, to
  .else
    .at pick(y, 26, 18, 30, 31, 42, 64, 56, 67): ld.u8 first, [source + 1]
    .at pick(y, 37, 32, 41, 36, 44, 58, 57, 65): ld.u8 second, [source + 3]
    .at pick(y, 29, 25, 38, 49, 45, 66, 61, 69): st.16 [SPREAD + 4 * y], first
    .at pick(y, 39, 34, 43, 47, 46, 60, 62, 68): st.16 [SPREAD + 4 * y + 2], second
    .at pick(y, 40, 53, 50, 51, 54, 73, 63, 70): ld.32 to, [SPREAD + 4 * y]
  .end
.end

; 1 4 6 4 1 is two links of 1 4 1, and four times the row that they share.
.macro blur_down s
    .at pick(s, 4, 34, 54, 66): get.south below, sum{s}_0, sum{s}_3
  .repeat y in 0..4
    .const i = 4 * s + y
    .at pick(i, 3, 12, 11, 5, 20, 23, 34, 37, 25, 63, 54, 59, 57, 56, 89, 74)
    mad link{s}_{y}, link{s}_{y}, 4, sum{s}_{y}
    .at pick(i, 6, 18, 13, 7, 35, 26, 41, 39, 38, 66, 68, 64, 60, 58, 92, 76)
    add link{s}_{y}, link{s}_{y}, pick(y == 3, sum{s}_{(y + 1) % 4}, below)
  .end
    .at pick(s, 8, 40, 65, 77): get.north above, link{s}_3, link{s}_0
  .if s % 2 == 0                                ; 16 in each even column becomes the 128 that rounds
    .at pick(s / 2, 9, 65):  add link{s}_0, link{s}_0, 0x00100010
    .at pick(s / 2, 14, 69): add link{s}_2, link{s}_2, 0x00100010
  .end
  .repeat y in 0..4
    .const i = 4 * s + y
    .at pick(i, 10, 19, 27, 31, 40, 36, 44, 46, 73, 67, 78, 85, 77, 62, 107, 105)
    mad sum{s}_{y}, sum{s}_{y}, 4, link{s}_{y}
    .at pick(i, 15, 22, 29, 33, 43, 42, 47, 48, 75, 71, 81, 88, 79, 70, 109, 108)
    add sum{s}_{y}, sum{s}_{y}, pick(y == 0, link{s}_{(y + 3) % 4}, above)
  .end
.end

; A pair is an even column plus four times the next. A result is its own pair, the pair before it, five
; times its even column, and the next even column.
.macro blur_across y
    .alias even_right = sum0_{y}
    .alias pairs_right = sum1_{y}
    .alias even_left = sum2_{y}
    .alias pairs_left = sum3_{y}
    .alias left = link0_{y}
    .alias right = byte{y}
    .alias east = r{30 + y % 2}
    .const scratch = SCRATCH + 12 * y
    .at pick(y, 45, 49, 51, 50):     mad even_right, pairs_right, -256, even_right
    .at pick(y, 52, 53, 55, 61):     mad pairs_right, pairs_right, 4, even_right
    .at pick(y, 74, 71, 76, 75):     st.32 [scratch + 8], even_right
    .at pick(y, 77, 72, 103, 101):   ld.u16 east, [scratch + 10] ; mirrored, for the image's right edge
    .at pick(y, 80, 72, 110, 111):   mad even_left, pairs_left, -256, even_left
    .at pick(y, 82, 83, 112, 113):   mad left, pairs_left, 4 << 16, even_left ; likewise for the left edge
    .at pick(y, 90, 84, 116, 114):   mad pairs_left, pairs_left, 4, even_left
    .at pick(y, 82, 74, 112, 113):   get.east east, even_left, east
    .at pick(y, 84, 85, 114, 115):   get.west left, pairs_right, left
    .at pick(y, 87, 94, 115, 120):   add left, left, even_left ; the terms that move down a lane
    .at pick(y, 95, 86, 118, 117):   add right, pairs_left, even_right
    .at pick(y, 89, 95, 116, 122):   st.32 [scratch], left
    .at pick(y, 90, 98, 117, 123):   ld.u16 left, [scratch + 2]
    .at pick(y, 96, 87, 119, 118):   st.32 [scratch + 4], right
    .at pick(y, 97, 88, 120, 121):   ld.u16 right, [scratch + 6]
    .at pick(y, 99, 91, 122, 125):   mad right, pairs_right, 65537, right
    .at pick(y, 101, 93, 124, 128):  mad right, even_right, 5, right
    .at pick(y, 103, 97, 126, 130):  mad right, east, 65536, right
    .at pick(y, 96, 100, 119, 127):  mad left, pairs_left, 65537, left
    .at pick(y, 98, 104, 121, 129):  mad left, even_left, 5, left
    .at pick(y, 102, 106, 123, 131): mad left, even_right, 65536, left
.end

; Stores the upper byte of each lane. The last row takes the shorter way, through the ALU.
.macro store y
    .alias left = link0_{y}
    .alias right = byte{y}
    .alias spare = sum2_{y}
    .const line = &out + 4 * y
    .const scratch = SCRATCH + 12 * y
    .at pick(y, 105, 99, 128, 133): st.32 [line], right
  .if y < 3
    .at pick(y, 107, 100, 129): ld.u8 right, [line + 1]
    .at pick(y, 104, 108, 125): st.32 [scratch], left
    .at pick(y, 106, 114, 126): ld.u8 left, [scratch + 1]
    .at pick(y, 110, 111, 127): ld.u8 spare, [scratch + 3]
  .else
    .at 133: shr right, right, 8
    .at 134: shr spare, left, 24
    .at 135: shr left, left, 8
  .end
    .at pick(y, 113, 124, 131, 136): st.8 [line], left
    .at pick(y, 112, 115, 130, 135): st.8 [line + 1], spare
    .at pick(y, 109, 102, 132, 134): st.8 [line + 2], right
.end

.overlay
  .repeat strip in 0..4
    .repeat line in 0..8
      load strip, line
    .end
    blur_down strip
  .end
  .repeat line in 0..4
    blur_across line
    store line
  .end
.end
