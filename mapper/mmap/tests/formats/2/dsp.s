.format 2
.machine ddmp
.size 3x2
.memory 4096
.scalar_memory 12
.external_memory 76
.input img: image<u8> 3x2 at external 64
.first_frame first_frame: bool at external 32
.output half: image<u8> 2x1 at external 64
.output count: i32 at external 32
.state sums: image<[u16; 2]> 3x2 at external 0, 16
.state frames: i32 at external 72

    ; program.m:2: input  img: image<u8>;
    ; program.m:6: state sums: image<[u16; 2]> = [img, 0];
                         mov s0, 32    | mov s1, 0      | mov s2, 72                             | vmov.32 v0, 0
                         mov s0, 8     | mov s1, 0                         | dma.get.s s1, s0, 1
                         add s0, s1, 1 | sub s2, 1, s1  | add s3, s1, 1    | dma.get.s s0, s2, 4
                         add s4, s3, 1 | mul s6, s0, 3  | sub s5, 1, s3    | dma.wait 0
                         and s0, s0, 1 | mul s2, s2, 3  | mul s7, s1, 448
                         and s4, s4, 1 | mul s8, s1, 6  | mul s9, s4, 3
                         shl s1, s1, 8 | mul s5, s5, 3  | mul s10, s3, 448
                         shl s0, s0, 8 | mul s11, s3, 6                    | ld.u8 s12, [0]
                         shl s3, s3, 8
                         shl s4, s4, 8
    (!s12) jump label0
    mov s13, 64    | mov s14, 0        | mov s15, 512
    mov s13, 0     | mov s14, 1408     | mov s16, 16      | dma.get.v s14, s13, 3
    add s0, s6, 64 | mov s6, s0        | add s13, s7, 512 | dma.put.v s13, s15, 0
    mov s8, s8     | add s14, s7, 1408 | add s15, s8, 16  | dma.put.v s16, s14, 0
    add s0, s9, 64 | mov s2, s4        | add s4, s10, 512 | dma.get.v s6, s0, s2
    mov s6, s11    | add s9, s10, 1408 | add s11, s11, 16 | dma.wait 3
                                                                                                          vld.8 v1, [s1]              | vst.half.16 [s7 + 1408], v0
                                                                                    vwiden.lo.u8 v1, v1
                                                            dma.put.v s8, s13, 6                        | vst.half.16 [s7 + 512], v1
                                                            dma.put.v s15, s14, 6
                                                            dma.get.v s2, s0, s5
                                                            dma.wait 3
                                                                                                          vld.8 v0, [s3]              | vst.half.16 [s10 + 1408], v0
                                                                                    vwiden.lo.u8 v0, v0
                                                            dma.put.v s6, s4, 6                         | vst.half.16 [s10 + 512], v0
                                                            dma.put.v s11, s9, 6
                                                            dma.wait 0
label0:
    ; program.m:7: state frames: i32 = 0;
    ; program.m:8: sums += [1, img];
    mov s1, 64                     | mov s2, 0          | mov s3, 0          | ld.32 s0, [8]
    mov s5, 0                      | mov s6, 512        | add s4, s3, 1
    and s9, s4, 1                  | sub s7, 1, s3      | mul s8, s4, 3
    mov s10, 16                    | mov s11, 1408      | mul s13, s7, 3
    mov s15, 2304                  | mul s14, s9, 448   | mul s4, s4, 6
    mov s7, 32                     | mov s16, 3200      | mul s17, s7, 6
    sel s0, s12, 0, s0             | mov s8, 48         | add s12, s8, 64
    ; program.m:9: frames += 1;
    sar s18, s0, 31                | mul s20, s3, 448   | mul s19, s3, 6
    addco s23, s0, s0, 1           | mov s21, s4        | add s22, s14, 512
    sar s4, s23, 31                | add s0, s18, s0    | add s18, s4, 16
    sar s14, s0, 31                | add s25, s14, 1408 | add s24, s3, 1
    eq s0, s0, s4                  | add s4, s24, 1     | sub s26, 1, s24
    (!s0) xor s23, s14, 0x7fffffff | mul s0, s4, 3      | mul s14, s26, 3
    shl s9, s9, 8                  | add s28, s20, 2304 | mul s27, s4, 6     | st.32 [0], s23
    shl s2, s3, 8                  | mov s1, s9         | add s3, s19, 32    | dma.get.v s2, s1, 3
    and s4, s4, 1                  | add s5, s20, 3200  | mul s6, s26, 6     | dma.get.v s6, s5, 6
    shl s4, s4, 8                  | add s10, s19, 48   | mul s9, s4, 448    | dma.get.v s11, s10, 6
    add s0, s0, 64                 | mov s4, s4         | mov s7, s27        | dma.put.v s7, s15, 0
    shl s11, s24, 8                | add s8, s27, 16    | mul s15, s24, 448  | dma.put.v s8, s16, 0
    ; program.m:11: half = at((sums[0] + sums[1]) / 8, 2 * p.x, 2 * p.y);
    mov s12, 32                    | mul s1, s24, 6     | mov s13, 896       | dma.get.v s1, s12, s13
    add s9, s9, 512                | add s16, s9, 1408  | mov s19, 48        | dma.get.v s22, s21, s17
    mov s17, 2752                  | mov s18, 3712      | mov s21, 64        | dma.get.v s25, s18, s17
    ; program.m:6: state sums: image<[u16; 2]> = [img, 0];
    add s24, s15, 2304             | add s25, s15, 3200 | mov s22, 0         | dma.wait 5
    add s2, s1, 32                 | add s26, s1, 48    | add s1, s22, 1                                                                                      | vld.16 v0, [s20 + 512]       | vld.8 v1, [s2]
    and s27, s1, 1                 | mov s29, 32        | mov s30, 0                                                                                          | vld.16 v2, [s20 + 1408]
    sub s1, 1, s22                 | mul s31, s27, 448  | mul s27, s1, 6
    mov s1, 48                     | mov s32, 896       | mul s33, s1, 6
    mov s34, 1792                  | mov s35, 0         | mov s36, 2688
    mov s38, 16                    | mul s39, s22, 448  | add s37, s22, 1
    add s27, s27, 32               | mov s40, s31       | add s41, s27, 48
    add s42, s31, 896              | mul s31, s22, 6    | add s22, s37, 1
    and s22, s22, 1                | sub s43, 1, s37    | mul s44, s22, 6                              | vwiden.lo.u8 v1, v1        | vaddx.lo.u16 v0, 1, v0
    add s43, s39, 1792             | mul s22, s22, 448  | mul s45, s43, 6                              | vnarrow.i32.u16 v0, v0, v0 | vaddw.lo.u16 v1, v2, v1
    add s46, s39, 2688             | mul s47, s37, 448  | mul s37, s37, 6                              | vnarrow.i32.u16 v0, v1, v1                           | vst.half.16 [s20 + 2304], v0
    ; program.m:4: output count: i32;
    mov s3, s31                    | add s20, s31, 16   | mov s28, 0         | dma.put.v s3, s28, 6                                                           | vst.half.16 [s20 + 3200], v0
    add s5, s44, 32                | add s10, s44, 48   | mov s31, 32        | dma.put.v s10, s5, 6
    mov s0, s22                    | add s4, s22, 896   | mov s14, 8         | dma.get.v s4, s0, s14
    add s7, s47, 1792              | mov s9, s37        | add s22, s47, 2688 | dma.get.v s9, s7, s6
    add s6, s37, 16                | mov s8, 72                              | dma.get.v s16, s8, s6
                                                                               dma.wait 5
                                                                                                                                                                vld.16 v0, [s15 + 512]       | vld.8 v1, [s11]
                                                                                                                                                                vld.16 v2, [s15 + 1408]
                                                                                                         vwiden.lo.u8 v1, v1        | vaddx.lo.u16 v0, 1, v0
                                                                                                         vnarrow.i32.u16 v0, v0, v0 | vaddw.lo.u16 v1, v2, v1
                                                                                                         vnarrow.i32.u16 v0, v1, v1                           | vst.half.16 [s15 + 2304], v0
                                                                               dma.put.v s2, s24, 6                                                           | vst.half.16 [s15 + 3200], v0
                                                                               dma.put.v s26, s25, 6
                                                                               dma.wait 0
                                                                               dma.get.v s13, s12, 6
                                                                               dma.get.v s17, s19, 6
                                                                               dma.wait 0
                                                                                                                                                                vld.mod2.16 v0, [896]        | vld.mod2.16 v1, [2752]
                                                                                                                                      vaddw.lo.u16 v0, v0, v1
                                                                                                         vshr.u32 v0, v0, 3
                                                                                                         vnarrow.i32.i16 v0, v0, v0
                                                                                                         vnarrow.i16.u8 v0, v0, v0
                                                                               dma.put.v s21, s18, 2                                                          | vst.quarter.8 [3712], v0
                                                                               dma.wait 0
                                                                               dma.get.v s30, s29, 6
                                                                               dma.get.v s32, s1, 6
                                                                               dma.put.v s35, s34, 0
                                                                               dma.put.v s38, s36, 0
                                                                               dma.get.v s40, s27, s33
                                                                               dma.get.v s42, s41, s33
                                                                               dma.wait 4
                                                                                                                                                                vld.16 v0, [s39]             | vld.16 v1, [s39 + 896]
                                                                               dma.put.v s3, s43, 6                                                           | vst.half.16 [s39 + 1792], v0 | vst.half.16 [s39 + 2688], v1
                                                                               dma.put.v s20, s46, 6
                                                                               dma.get.v s0, s5, s45
                                                                               dma.get.v s4, s10, s45
                                                                               dma.wait 4
                                                                                                                                                                vld.16 v0, [s47]             | vld.16 v1, [s47 + 896]
                                                                               dma.put.v s9, s7, 6                                                            | vst.half.16 [s47 + 1792], v0 | vst.half.16 [s47 + 2688], v1
                                                                               dma.put.v s6, s22, 6
                                                                               dma.wait 0
                                                                               st.32 [8], s23
                                                                               dma.put.s s31, s28, 4
                                                                               dma.put.s s8, s14, 4
