; despeckle.m on the mesh. A model wrote this directly in assembly from the machine's manual.
; A script chose the word of each operation: that is what the lists after `.at` hold.
;
; Four pixels are compared with the level at once. Each half of the block then fits one register, with
; a byte for each column and a bit for each row. The opening is an erosion down the columns, which is
; part of the packing, an opening along the rows, and a dilation down the columns, which is part of the
; unpacking. The ALU sets the pace, with 163 operations.

.format 2
.machine mesh64
.size 512x512
.memory 136
.input  img: image<u8> at pe 0
.output mask: image<bool> at pe 64

.const LEVEL = 100
.const ONES = 0x01010101
.const ERODED = 128                             ; a byte for each column

.repeat h in 0..2
  .repeat y in 0..8
    .alias row{h}_{y} = r{8 * h + y}
  .end
    .alias half{h} = r{16 + h}
    .alias up{h} = r{18 + h}
    .alias down{h} = r{20 + h}
    .alias north{h} = r{22 + h}
    .alias south{h} = r{24 + h}
.end

; Leaves 0 or 1 in each byte. A pixel is bright if its top bit is set, or its other bits carry into that.
.macro threshold h, y
    .const i = 8 * h + y
    .alias pixels = row{h}_{y}
    .alias carry = r{26 + y % 2}
    .at pick(i, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7):          ld.32 pixels, [&img + 8 * y + 4 * h]
    .at pick(i, 43, 59, 64, 69, 74, 79, 84, 90, 2, 7, 12, 17, 22, 27, 32, 37):  and carry, pixels, 127 * ONES
    .at pick(i, 45, 60, 65, 70, 75, 80, 85, 92, 3, 8, 13, 18, 23, 28, 33, 38):  add carry, carry, (127 - LEVEL) * ONES
    .at pick(i, 47, 61, 66, 71, 76, 81, 86, 94, 4, 9, 14, 19, 24, 29, 34, 39):  or pixels, pixels, carry
    .at pick(i, 49, 62, 67, 72, 77, 82, 87, 96, 5, 10, 15, 20, 25, 30, 35, 40): shr pixels, pixels, 7
    .at pick(i, 51, 63, 68, 73, 78, 83, 88, 98, 6, 11, 16, 21, 26, 31, 36, 41): and pixels, pixels, ONES
.end

; Packs rows 0..7, rows 1..8 and rows -1..6, which share rows 1..6, and keeps what is set in all three.
.macro erode_down h
    .alias shared = row{h}_1
    .at pick(h, 99, 42):  get.north north{h}, row{h}_7, ONES
    .at pick(h, 52, 7):   get.south south{h}, row{h}_0, ONES
    .at pick(h, 89, 42):  mad shared, row{h}_2, 2, shared
    .at pick(h, 91, 44):  mad shared, row{h}_3, 4, shared
    .at pick(h, 93, 46):  mad shared, row{h}_4, 8, shared
    .at pick(h, 95, 48):  mad shared, row{h}_5, 16, shared
    .at pick(h, 97, 50):  mad shared, row{h}_6, 32, shared
    .at pick(h, 99, 52):  mad up{h}, row{h}_7, 64, shared
    .at pick(h, 100, 53): mad down{h}, shared, 2, row{h}_0
    .at pick(h, 101, 54): mad half{h}, up{h}, 2, row{h}_0
    .at pick(h, 102, 55): mad up{h}, south{h}, 128, up{h}
    .at pick(h, 103, 56): mad down{h}, down{h}, 2, north{h}
    .at pick(h, 104, 57): and half{h}, half{h}, up{h}
    .at pick(h, 105, 58): and half{h}, half{h}, down{h}
    .at pick(h, 106, 59): st.32 [ERODED + 4 * h], half{h}
.end

; Makes each half as seen from one and two columns to its left and right. Beyond the image lies a set
; column and then a clear one, so two set pixels at the border survive.
.alias left1_0 = r8
.alias left2_0 = r9
.alias right1_0 = r10
.alias right2_0 = r11
.alias left1_1 = r12
.alias left2_1 = r11
.alias right1_1 = r13
.alias right2_1 = r14
.alias east = r15
.macro shift_across
    .at 60: ld.u8 left1_0, [ERODED + 7]
    .at 61: ld.u8 left2_0, [ERODED + 6]
    .at 62: ld.u16 right2_1, [ERODED + 6]
    .at 63: ld.u8 right1_1, [ERODED + 5]
    .at 107: ld.u8 left1_1, [ERODED + 3]
    .at 108: ld.u16 right2_0, [ERODED + 2]
    .at 109: ld.u8 right1_0, [ERODED + 1]
    .at 62: get.west left1_0, left1_0, 255
    .at 63: get.west left2_0, left2_0, 0
    .at 106: get.east east, half0, 255
    .at 106: mad left1_0, half0, 256, left1_0
    .at 108: mad left2_0, left1_0, 256, left2_0
    .at 107: mad right2_1, east, 65536, right2_1
    .at 109: mad right1_1, right2_1, 256, right1_1
    .at 110: mad left1_1, half1, 256, left1_1
    .at 111: mad right2_0, half1, 65536, right2_0
    .at 113: mad right1_0, right2_0, 256, right1_0
.end

; Keeps the pixels that lie in a run of three.
.macro open_across h
    .alias run = r{28 + h}
    .alias ahead = r{30 + h}
    .at pick(h, 115, 114): or run, left2_{h}, right1_{h}
    .at pick(h, 116, 120): and run, run, left1_{h}
    .at pick(h, 117, 112): and ahead, right1_{h}, right2_{h}
    .at pick(h, 118, 121): or run, run, ahead
    .at pick(h, 119, 122): and half{h}, half{h}, run
.end

; Bit y of `two` joins rows y and y + 1, and that of `three` rows y..y + 2. Each row of the result is
; brought to bit 0, where row 1 lies already.
.macro dilate_down h
    .alias two = up{h}
    .alias three = down{h}
    .at pick(h, 123, 144): shr two, half{h}, 1
    .at pick(h, 124, 145): or two, two, half{h}
    .at pick(h, 125, 146): shr three, two, 1
    .at pick(h, 126, 147): or three, three, two
    .at pick(h, 127, 148): shr north{h}, half{h}, 7
    .at pick(h, 128, 149): get.north north{h}, north{h}, 0
    .at pick(h, 120, 123): get.south south{h}, half{h}, 0
    .at pick(h, 129, 150): or row{h}_0, north{h}, two
    .at pick(h, 130, 151): shr two, two, 6
    .at pick(h, 131, 152): or row{h}_7, south{h}, two
  .repeat k in 0..5
    .at pick(5 * h + k, 128, 132, 133, 134, 135, 149, 153, 154, 155, 156): shr row{h}_{k + 2}, three, k + 1
  .end
  .repeat y in 0..8
    .at pick(8 * h + y, 136, 137, 138, 139, 140, 141, 142, 143, 157, 158, 159, 160, 161, 162, 163, 164)
    and row{h}_{y}, pick(y == 1, row{h}_{y}, three), ONES
    .at pick(8 * h + y, 137, 138, 139, 140, 141, 142, 143, 144, 158, 159, 160, 161, 162, 163, 164, 165)
    st.32 [&mask + 8 * y + 4 * h], row{h}_{y}
  .end
.end

.overlay
  .repeat side in 0..2
    .repeat line in 0..8
      threshold 1 - side, line
    .end
    erode_down 1 - side
  .end
    shift_across
    open_across 0
    open_across 1
    dilate_down 0
    dilate_down 1
.end
