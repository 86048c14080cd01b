; threshold.m with 8 x 8 pixels a PE. A model wrote this directly in assembly.
;
; One 32-bit subtraction from the level, repeated in every byte, compares four pixels. Each byte's
; difference is first made odd. A borrow from the byte below then only clears bit 0: it goes no
; further, and there it can be read. A high multiply turns the three inner borrows into bytes of
; 255, and the borrow out of the word guards a store of the fourth.
;
;   odd level:   level - (pixel without its bit 0)          4 ALU operations a word
;   even level:  (level + 1 - the pixel's bit 0) - pixel    5 ALU operations a word
;
; Count: 16 words of 4 operations, and 6 cycles to start and finish: 70 cycles for an odd level,
; such as the default. An even level takes 89.

.format 1
.machine mesh64
.size 512x512
.memory 64
.controller_memory 1
.input  img: image<u8> at pe 0
.param  level: u8 at controller 0 = 127
.output out: image<u8> at pe 0

.const WORDS = 16
.const EACH_BYTE = 0x01010101
.const INNER_BORROWS = 0x01010100

.alias limit = s0
.alias odd = s1
.alias limits = r0              ; level | 1 in every byte
.alias white = r1

; Names the registers of word i. Four words are under way at once.
.macro name_word i
  .alias pixels = r{4 + i % 4}
  .alias work = r{8 + i % 4}
  .alias top_is_bright = p{i % 4}
.end
.alias pixels = r4
.alias work = r8
.alias top_is_bright = p0

; Turns the differences of word i into its result, from word `time` on.
.macro finish i, time
    .at time:     andn work, INNER_BORROWS, work
    .at time + 1: mulhu work, work, 0xFF000000
    .at time + 3: st.32 [&out + 4*i], work
    .at time + 4: (top_is_bright) st.8 [&out + 4*i + 3], white
.end

    mov white, 255          | ld.32 r4, [&img]      | ld.u8 limit, [&level]
    mov limits, EACH_BYTE   | ld.32 r5, [&img + 4]
    mul limits, limits, limit                       | and odd, limit, 1
    and r8, r4, 0xFEFEFEFE                          | (!odd) jump even_level

.overlay
  .repeat i in 0..WORDS
    name_word i
    .if i >= 2
      .at 4*i - 5: ld.32 pixels, [&img + 4*i]
    .end
    .if i >= 1
      .at 4*i - 1: and work, pixels, 0xFEFEFEFE
    .end
    .at 4*i: subbo work, top_is_bright, limits, work
    finish i, 4*i + 1
  .end
  .at 4*WORDS + 1: jump done
.end

even_level:
.overlay
  .at 0: or limits, limits, EACH_BYTE
  .repeat i in 0..WORDS
    name_word i
    .if i >= 2
      .at 5*i - 1: ld.32 pixels, [&img + 4*i]
    .end
    .at 5*i + 1: and work, pixels, EACH_BYTE
    .at 5*i + 2: xor work, work, limits
    .at 5*i + 3: subbo work, top_is_bright, work, pixels
    finish i, 5*i + 4
  .end
.end
done:
