; lbp.m on the mesh. A model wrote this directly in assembly from the machine's manual.
;
; A register holds three pixels of a row in lanes of 9 bits: columns x, x + 3 and x + 6. A row is five
; such registers, for x = -1..3, so every neighbour is in the same lane of another register. Adding
; 256 - centre leaves each comparison in bit 8 of its lane. So three comparisons take an add, an and,
; and a mad that moves them into their codes.
;
; The ALU sets the pace, with 87 operations a row: 8 to pack, 74 to compare and 5 to unpack.

.format 2
.machine mesh64
.size 512x512
.memory 172
.input  img: image<u8> at pe 0
.output out: image<u8> at pe 64

.const TOP = 128                                ; rows 0 and 7, packed
.const BOTTOM = 148
.const SCRATCH = 168
.const FLAGS = 256 + (256 << 9) + (256 << 18)

.repeat x in 0..8
    .alias pixel{x} = r{15 + x}
.end
.alias east = r23
.alias west = r24
.repeat x in 0..3
    .alias code{x} = r{25 + x}
.end
.alias minus_centre = r28
.alias flags = r29
.alias byte0 = r30
.alias byte1 = r31

; Row y, column x is in lanes{y + 1}_{x + 1}. Rows 7 and 8 come when `pack` needs its registers no more.
.repeat i in 0..10
  .repeat j in 0..5
    .alias lanes{i}_{j} = r{(i < 8 ? i % 3 : i - 5) * 5 + j}
  .end
.end

; Packs row y into lanes{i}. It takes 8 words of loads from `load`, and 8 of the ALU from t.
.macro pack y, i, load, t
  .repeat k in 0..8
    .const x = pick(k, 0, 3, 7, 1, 4, 2, 5, 6)
    .at load + k: ld.u8 pixel{x}, [&img + 8 * y + x]
  .end
    .at load + 4: get.east east, pixel0, pixel7
    get.west west, pixel7, pixel0
    .at t
    mad lanes{i}_1, pixel3, 1 << 9, pixel0
    mad lanes{i}_2, pixel4, 1 << 9, pixel1
    mad lanes{i}_3, pixel5, 1 << 9, pixel2
    mad lanes{i}_2, pixel7, 1 << 18, lanes{i}_2
    mad lanes{i}_3, east, 1 << 18, lanes{i}_3
    mad lanes{i}_1, pixel6, 1 << 18, lanes{i}_1
    mad lanes{i}_0, lanes{i}_3, 1 << 9, west
    shr lanes{i}_4, lanes{i}_1, 9
.end

; The top lane has room for six bits of its code, so the codes then move down by two, and end at bits
; 6, 15 and 24. For x = 2 the top lane is outside the block, and the codes stay at bits 8 and 17.
.macro compare y, x
    sub minus_centre, FLAGS, lanes{y + 1}_{x + 1}
  .repeat bit in 0..8
    .const i = y + pick(bit, 0, 0, 0, 1, 2, 2, 2, 1)
    .const j = x + pick(bit, 0, 1, 2, 2, 2, 1, 0, 0)
    add flags, lanes{i}_{j}, minus_centre
    .if bit == 0
      and code{x}, flags, FLAGS
    .else
      and flags, flags, FLAGS
      .if bit == 6 && x < 2
        shr code{x}, code{x}, 2
      .end
      mad code{x}, flags, 1 << (bit >= 6 && x < 2 ? bit - 2 : bit), code{x}
    .end
  .end
.end

; Stores row y, with the ALU for the 5 words from t. Codes that fill a byte are picked out in memory.
.macro unpack y, t
    .const line = &out + 8 * y
    .at t - 16: st.32 [line + 4], code1
    st.32 [SCRATCH], code0
    ld.u8 byte0, [SCRATCH + 3]
    nop
    st.8 [line + 6], byte0
    .at t: shr byte0, code0, 6
    shr byte0, code0, 15 | st.8 [line], byte0
    shr byte0, code1, 6  | st.8 [line + 3], byte0
    shr byte0, code1, 15 | st.8 [line + 1], byte0
    shr byte0, code2, 17 | st.8 [line + 4], byte0
  .if y < 7
    st.8 [line + 5], byte0
    st.32 [SCRATCH], code2
    ld.u8 byte1, [SCRATCH + 1]
    nop
    st.8 [line + 2], byte1
  .else
    shr byte0, code2, 8  | st.8 [line + 5], byte0
    st.8 [line + 2], byte0
  .end
.end

.overlay
    pack 7, 0, 0, 6
    pack 0, 1, 8, 14
    pack 1, 2, 16, 22
  .repeat j in 0..5                             ; row 7 becomes the row above the next block
    .at 24 + j: st.32 [BOTTOM + 4 * j], lanes0_{j} | get.north lanes0_{j}, lanes0_{j}, lanes1_{j}
    .at 30 + j: st.32 [TOP + 4 * j], lanes1_{j}
  .end
  .var now = 30
  .repeat y in 0..8
    .at now
    compare y, 0
    compare y, 1
    compare y, 2
    unpack y, now + 74
    .if y < 5
      pack y + 2, y + 3, now + 40, now + 79
      .var now = now + 8
    .elif y == 5
      .repeat j in 0..5
        .at now + 10 + j: ld.32 lanes8_{j}, [BOTTOM + 4 * j]
        .at now + 20 + j: ld.32 lanes9_{j}, [TOP + 4 * j]
        .at now + 30 + j: get.south lanes9_{j}, lanes9_{j}, lanes8_{j}
      .end
    .end
    .var now = now + 79
  .end
.end
