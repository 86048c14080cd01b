; gamma.m on the DSP. A model wrote this directly in assembly from the machine's manual.
;
; The table lies in four registers. One shuffle looks 64 pixels up in its lower half, and another in its
; upper half. With the load and the store, a vector takes 2 cycles, which is as long as its fetch.
;
; The image is fetched in four parts, which are corrected in place and queued behind the fetches. So the
; DMA never rests: 100 cycles of latency, 8 for the table and 16,384 for the pixels.

.format 2
.machine ddmp
.size 512x512

.const PIXELS = WIDTH * HEIGHT
.const PART = PIXELS / 4
.const TABLE = 2 * PIXELS                       ; in external memory; it follows the image on the chip

.memory PIXELS + 256
.external_memory TABLE + 256
.input  img: image<u8> at external 0            ; at the same address in vector memory
.output out: image<u8> at external PIXELS

.data TABLE +   0, u8,   0,  21,  28,  34,  39,  43,  46,  50,  53,  56,  59,  61,  64,  66,  68,  70
.data TABLE +  16, u8,  72,  74,  76,  78,  80,  82,  84,  85,  87,  89,  90,  92,  93,  95,  96,  98
.data TABLE +  32, u8,  99, 101, 102, 103, 105, 106, 107, 109, 110, 111, 112, 114, 115, 116, 117, 118
.data TABLE +  48, u8, 119, 120, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135
.data TABLE +  64, u8, 136, 137, 138, 139, 140, 141, 142, 143, 144, 144, 145, 146, 147, 148, 149, 150
.data TABLE +  80, u8, 151, 151, 152, 153, 154, 155, 156, 156, 157, 158, 159, 160, 160, 161, 162, 163
.data TABLE +  96, u8, 164, 164, 165, 166, 167, 167, 168, 169, 170, 170, 171, 172, 173, 173, 174, 175
.data TABLE + 112, u8, 175, 176, 177, 178, 178, 179, 180, 180, 181, 182, 182, 183, 184, 184, 185, 186
.data TABLE + 128, u8, 186, 187, 188, 188, 189, 190, 190, 191, 192, 192, 193, 194, 194, 195, 195, 196
.data TABLE + 144, u8, 197, 197, 198, 199, 199, 200, 200, 201, 202, 202, 203, 203, 204, 205, 205, 206
.data TABLE + 160, u8, 206, 207, 207, 208, 209, 209, 210, 210, 211, 212, 212, 213, 213, 214, 214, 215
.data TABLE + 176, u8, 215, 216, 217, 217, 218, 218, 219, 219, 220, 220, 221, 221, 222, 223, 223, 224
.data TABLE + 192, u8, 224, 225, 225, 226, 226, 227, 227, 228, 228, 229, 229, 230, 230, 231, 231, 232
.data TABLE + 208, u8, 232, 233, 233, 234, 234, 235, 235, 236, 236, 237, 237, 238, 238, 239, 239, 240
.data TABLE + 224, u8, 240, 241, 241, 242, 242, 243, 243, 244, 244, 245, 245, 246, 246, 247, 247, 248
.data TABLE + 240, u8, 248, 249, 249, 249, 250, 250, 251, 251, 252, 252, 253, 253, 254, 254, 255, 255

.alias at = s0
.alias from = s1
.alias to = s2
.alias table = s3
.alias table_from = s4

.const GROUP = 8                                ; vectors in a trip of the loop
.const II = 2 * GROUP

; Starts a group if `start` is set, and finishes the one before if `finish` is.
.macro trip start, finish
  .overlay
    .repeat i in 0..GROUP
      .alias pixels = v{i}
      .alias result = v{GROUP + i}
      .repeat step in 0..5
        .const t = 2 * i + pick(step, 0, 8, 9, 10, 13)
        .const offset = 64 * (i - t / II * GROUP)
        .if t < II ? start : finish
          .at t % II
          .if step == 0
            vld.8 pixels, [at + offset]
          .elif step == 1
            vge.u8 m{i}, pixels, 128
          .elif step == 2
            vshuffle.8 result, v60, v61, pixels
          .elif step == 3
            (m{i}) vshuffle.8 result, v62, v63, pixels
          .else
            vst.8 [at + offset], result
          .end
        .end
      .end
    .end
    .if start
      .at II - 1: add at, at, 64 * GROUP
    .end
  .end
.end

    mov table, PIXELS | mov table_from, TABLE | mov from, &img
    dma.get.v table, table_from, 256 | mov at, 0 | mov to, &out
.repeat 4
    dma.get.v from, from, PART | add from, from, PART
.end
    dma.wait 4 | vld.8 v60, [PIXELS] | vld.8 v61, [PIXELS + 64]
    vld.8 v62, [PIXELS + 128] | vld.8 v63, [PIXELS + 192] | loop 4
    dma.wait 3 | mov from, at
    trip 1, 0
    loop PART / 64 / GROUP - 1
    trip 1, 1
    endloop
    trip 0, 1
    dma.put.v to, from, PART | add to, to, PART
    endloop
