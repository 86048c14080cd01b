.format 1
.machine ddmp
.size 3x2
.memory 2821
.scalar_memory 16
.external_memory 22
.input img: image<u8> at external 0
.param gain: f32 at external 16 = 0.5
.output out: image<u8> at external 16
.output counts: [i32; 4] at external 0
.data 8, u8, 3, 1, 4, 1, 5

    ; program.m:2: input  img: image<u8>;
    ; program.m:9: out = level * gain + [3, 1, 4, 1, 5][X % 5];
    ; program.m:10: counts = histogram(img >> 6, 4);
              mov s0, 16    | mov s1, 0     | mov s2, 8                       | vmov.32 v0, 0
              mov s0, 8     | mov s1, 8     | mov s3, 8 | dma.get.s s1, s0, 4
              mov s2, 8     | mov s4, 2752  | mov s0, 0 | dma.get.s s0, s2, 5
              shl s5, s0, 6 | add s0, s0, 1             | dma.wait 1
    ; program.m:3: param  gain: f32 = 0.5;
                                                          ld.32 s6, [0]
                                                          dma.wait 0
                                                          dma.put.s s3, s1, 5
                                                          dma.get.v s4, s2, 5
                                                          dma.wait 0
    loop 15
        ; program.m:10: counts = histogram(img >> 6, 4);
        shl s5, s0, 6 | add s0, s0, 1 | vst.32 [s5], v0
    endloop
    ; program.m:9: out = level * gain + [3, 1, 4, 1, 5][X % 5];
             mov s0, 0  | mov s1, 1153 | mov s2, 1793                                   | vst.32 [s5], v0
             mov s0, 16 | mov s1, 68   | mov s3, 3    | dma.get.v s1, s0, 3
    loop 2 | mov s0, 0                                | dma.put.v s0, s2, s3, 0, s3, s1
        ; program.m:7: var level: image<u8> = correlate(img, [1, 2, 1]) / 5;
        add s1, s0, 1    | sub s2, 1, s0   | mul s3, s0, 320                                    | vindex.8 v0
        and s1, s1, 1    | mul s4, s1, 3   | mov s5, 3                                          | veq.8 m0, v0, 0
        ; program.m:8: while level > 40 { level /= 2; }
        mov s1, 0        | mul s7, s1, 320                                                      | vlt.u8 m1, v0, 3
                           mul s1, s1, 68                                                       | mmov m2, -1
                                                                                                  mmov m3, -1
        mov s4, s4
        add s7, s7, 1153
                                                               dma.get.v s7, s4, s5, s2, 68, s5
                                                               dma.wait 2
                                                                                                                                                 vld.8 v0, [s3 + 1153]              | vld.8 v1, [s3 + 1155]
                                                                                                                                                 (m0) vst.quarter.8 [s3 + 1152], v0
                                                                                                                                                 (m0) vst.quarter.8 [s3 + 1156], v1
                                                                                                                                                 vld.8 v0, [s3 + 1152]              | vld.8 v1, [s3 + 1154]
                                                                                                                                                 vld.8 v2, [s3 + 1153]
                                                                                                                     vaddw.lo.u8 v0, v0, v1
                                                                                                                     vmadw.lo.u8 v0, v2, 2, v0
                                                                                                                     vmulh.u16 v0, v0, 13108
                                                                                                                                                 veven.8 v0, v0, v0
                                                                                                                                                 vst.quarter.8 [2433], v0
                                                                                                                                                 vld.8 v0, [s1 + 2433]              | vld.8 v1, [2433]
label0:
                                                    (m2) vlt.u8 m2, 40, v0
                                                    (m3) vlt.u8 m3, 40, v1
                                                    (m2) vshr.u8 v0, v0, 1
                                                    (m3) vshr.u8 v1, v1, 1
                                                    (m2) vlt.u8 m2, 40, v0
                                                    (m3) vlt.u8 m3, 40, v1
                                                    (m2) vshr.u8 v0, v0, 1
                                                    (m3) vshr.u8 v1, v1, 1
                                                    (m2) vlt.u8 m2, 40, v0
                                                    (m3) vlt.u8 m3, 40, v1
                                                    (m2) vshr.u8 v0, v0, 1
                                                    (m3) vshr.u8 v1, v1, 1
                                                    (m2) vlt.u8 m2, 40, v0
                                                    (m3) vlt.u8 m3, 40, v1
                                                    mor m0, m2, m3
                                                    mand m0, m1, m0
                               mread.16 s2, m0, 0 | (m2) vshr.u8 v0, v0, 1
                                                    (m3) vshr.u8 v1, v1, 1
            (s2) jump label0
        ; program.m:10: counts = histogram(img >> 6, 4);
        ; program.m:9: out = level * gain + [3, 1, 4, 1, 5][X % 5];
        vsplat.32 v3, s6 | mul s1, s0, 3 | add s2, s3, 1793                       | vindex.32 v0                                       | (m1) vst.quarter.8 [s1 + 2433], v0 | vld.8 v2, [s3 + 1153]
        add s0, s0, 1                                                             | vmin.u32 v0, v0, 4                                 | (m1) vst.quarter.8 [2433], v1      | vld.8 v1, [2752]
                                                                                    vindex.16 v0                                       | vld.8 v5, [2433]                   | veven.16 v4, v0, v0
                                                                                                            vmul.16 v0, v0, 4
        add s1, s1, 16
                                                                                                                                         veven.8 v4, v4, v4
                                                                                    vshr.u8 v2, v2, 6
                                                                                                                                         vst.quarter.8 [2433], v2           | vshuffle.8 v1, v1, v1, v4
                                                                                    vwiden.lo.u8 v2, v5                                | vld.8 v4, [2433]
                                                                                    vwiden.lo.u16 v2, v2
                                                                                    vitof.32 v2, v2       | vaddx.lo.u8 v1, 0, v1
                                                                                    vwiden.lo.u16 v1, v1
                                                                                    vitof.32 v1, v1
                                                                                                            vmul.f32 v2, v2, v3
                                                                                    vmin.u8 v3, v4, 16
                                                                                    vsel.8 v1, m1, v3, 16 | vadd.f32 v2, v2, v1
                                                                                                            vmadw.lo.u8 v0, v1, 64, v0
                                                                                    vftou.32 v1, v2
                                                                                    vwiden.lo.u16 v0, v0
                                                                                                                                                                              vgather.32 v2, [0], v0
                                                                                    vmin.u32 v1, v1, 255
                                                                                                                                         veven.16 v1, v1, v1
                                                                                                                                         veven.8 v1, v1, v1
                                                                                    vadd.32 v1, v2, 1                                  | vst.quarter.8 [s3 + 1793], v1
                                                              dma.put.v s1, s2, 3                                                                                           | vscatter.32 [0], v0, v1
    endloop
    ; program.m:10: counts = histogram(img >> 6, 4);
              mov s0, 0                        | dma.wait 0 | vindex.32 v0       | vmov.32 v1, 0
              vsplat.32 v2, s0 | add s0, s0, 1                                   | vmul.32 v3, v0, 64
              vsplat.32 v4, s0 | add s0, s0, 1
                                                              vadd.32 v2, v0, v2
                                                              vand.32 v2, v2, 15 | vadd.32 v4, v0, v4
                                                              vand.32 v2, v4, 15 | vmad.32 v4, v2, 4, v3
                                                                                   vmad.32 v2, v2, 4, v3
    loop 14                                                                                              | vgather.32 v4, [0], v4
        vsplat.32 v5, s0
                           vwiden.lo.u8 v1, v1
                                                 vaddx.lo.u16 v1, v4, v1                       | vgather.32 v4, [0], v2
                                                                           veven.16 v1, v1, v1
                           vadd.32 v2, v0, v5
                           vand.32 v2, v2, 15
                                                 vmad.32 v2, v2, 4, v3   | veven.8 v1, v1, v1
        add s0, s0, 1
    endloop
    mov s0, 0 | mov s1, 0 | mov s2, 0
    ; program.m:5: output counts: [i32; 4];
    mov s3, 0 | mov s4, 0 | mov s5, 0                        | vwiden.lo.u8 v0, v1
                                                                                      vaddx.lo.u16 v0, v4, v0                       | vgather.32 v1, [0], v2
                                                                                                                veven.16 v0, v0, v0
                                                                                                                veven.8 v0, v0, v0
                                                               vwiden.lo.u8 v0, v0
                                                                                      vaddx.lo.u16 v0, v1, v0
                                                                                                                veven.16 v0, v0, v0
                                                                                                                veven.8 v0, v0, v0
                                                               vwiden.lo.u8 v0, v0
                                                               vwiden.lo.u16 v0, v0
                                        dma.put.v s1, s0, 16                                                  | vst.32 [0], v0
                                        dma.get.s s3, s2, 16
                                        dma.wait 0
                                        dma.put.s s5, s4, 16
