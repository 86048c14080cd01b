.format 1
.machine mesh2x1
.size 3x2
.memory 32
.controller_memory 16
.input img: image<u8> at pe 0
.param gain: f32 at controller 0 = 0.5
.output out: image<u8> at pe 0
.output counts: [i32; 4] at controller 0
.data 8, u8, 3, 1, 4, 1, 5

    ; program.m:3: param  gain: f32 = 0.5;
    ; program.m:7: var level: image<u8> = correlate(img, [1, 2, 1]) / 5;
    eq p0, col, 1            | ld.u8 r0, [0]                             | ld.32 s0, [0]
    ; program.m:8: while level > 40 { level /= 2; }
    mov r1, 1                | ld.u8 r2, [2]
    mad r1, col, 2, r1       | (!p0) ld.u8 r0, [1]
    mov p1, 1                | ld.u8 r3, [0]
    lt p0, r1, 3             | (!p0) ld.u8 r2, [3]
    mov p2, 1                | ld.u8 r4, [2]       | get.west r1, r0, r3
    add r5, r0, r1                                 | get.east r1, r3
    add r6, r3, r1                                 | get.west r1, r2, r4
    add r7, r2, r1                                 | get.east r1, r4
    add r1, r4, r1
    mad r3, r3, 2, r5
    mad r0, r0, 2, r6
    mad r4, r4, 2, r7
    mad r1, r2, 2, r1
    mulhu r2, r3, 0x33333334
    mulhu r0, r0, 0x33333334
    mulhu r3, r4, 0x33333334
    mulhu r1, r1, 0x33333334
    mov p3, 1
    mov p4, 1
    mov r4, p0
label0:
        gt p0, r0, 40
        gt p5, r2, 40
        and p0, p2, p0
        ne p6, r4, 0
        and p5, p1, p5
        and p7, p0, p6
        mov r5, p5
        mov r6, p0
        gt p0, r3, 40
        or p5, p5, p7
        gt p7, r1, 40
        and p0, p3, p0
        and p7, p4, p7
        or p5, p5, p0
        and p6, p6, p7
        or p5, p5, p6
                         gor s1, p5
                                      (!s1) jump label1
        ne p5, r5, 0
        (p5) shr r2, r2, 1
        (p0) shr r3, r3, 1
        (p7) shr r1, r1, 1
        gt p6, r2, 40
        and p5, p5, p6
        (p5) shr r2, r2, 1
        gt p6, r2, 40
        and p5, p5, p6
        (p5) shr r2, r2, 1
        gt p6, r2, 40
        and p1, p5, p6
        ne p5, r6, 0
        (p5) shr r0, r0, 1
        gt p6, r0, 40
        (p1) shr r2, r2, 1
        and p5, p5, p6
        (p5) shr r0, r0, 1
        gt p6, r0, 40
        and p5, p5, p6
        (p5) shr r0, r0, 1
        gt p6, r0, 40
        and p2, p5, p6
        gt p5, r3, 40
        gt p6, r1, 40
        and p0, p0, p5
        and p5, p7, p6
        (p0) shr r3, r3, 1
        (p5) shr r1, r1, 1
        gt p6, r3, 40
        and p0, p0, p6
        (p0) shr r3, r3, 1
        gt p6, r3, 40
        and p3, p0, p6
        gt p0, r1, 40
        and p0, p5, p0
        (p0) shr r1, r1, 1
        gt p5, r1, 40
        and p4, p0, p5
        (p2) shr r0, r0, 1
        (p3) shr r3, r3, 1
        (p4) shr r1, r1, 1 | jump label0
label1:
    ; program.m:9: out = level * gain + [3, 1, 4, 1, 5][X % 5];
    ; program.m:10: counts = histogram(img >> 6, 4);
    add r5, col, col     | ld.u8 r4, [0]                         | ld.u8 s1, [8]
    add r7, r5, 1        | ld.u8 r6, [1]                         | ld.u8 s2, [9]
    shr r4, r4, 6        | ld.u8 r8, [2]                         | ld.u8 s3, [10]
    shr r4, r6, 6        | st.8 [24], r4                         | ld.u8 s4, [11]
    lt p0, r7, 3         | ld.u8 r6, [24]                        | ld.u8 s5, [12]
    sel r4, p0, r4, 4    | ld.u8 r9, [3]
    mov r4, 0            | st.8 [25], r4
    shr r4, r8, 6        | st.32 [0], r4
    shr r8, r9, 6        | ld.u8 r9, [25]
    sel r10, p0, r8, 4   | ld.u8 r8, [r6]
    eq p0, r6, r9        | ld.u8 r11, [r9]
    add r4, r8, 1        | st.8 [26], r4
    addci r8, r11, 1, p0 | st.8 [27], r10
    mov r4, s1           | st.8 [r6], r4
    mov r6, s2           | ld.u8 r10, [26]
    mov r8, s3           | st.8 [r9], r8
    mov r9, s4           | ld.u8 r11, [27]
    mov r13, s5          | ld.u8 r12, [r10]
    itof r14, r2         | ld.u8 r2, [r11]
    itof r0, r0          | st.8 [24], r4
    itof r3, r3          | st.8 [25], r6
    itof r1, r1          | st.8 [26], r8
    add r4, r12, 1       | st.8 [27], r9
    eq p0, r10, r11      | st.8 [28], r13
    minu r4, r5, 4       | st.8 [r10], r4
    minu r4, r7, 4       | ld.u8 r5, [r4 + 24]
    addci r2, r2, 1, p0  | ld.u8 r4, [r4 + 24]
    fmul r2, s0, r14     | st.8 [r11], r2
    itof r6, r5          | ld.32 r5, [0]
    fmul r0, s0, r0
    itof r7, r4                                | get.east r4, r5
    fmul r3, s0, r3
    fmul r1, s0, r1
    add r4, r5, r4
    shr r5, r4, 8
    shr r8, r4, 16
    fadd r2, r2, r6
    fadd r0, r0, r7
    fadd r3, r6, r3
    fadd r1, r7, r1
    and r6, r4, 255
    eq p0, col, 0
    and r5, r5, 255                            | (p0) gor s0, r6
    and r5, r8, 255                            | (p0) gor s1, r5
    shr r4, r4, 24                             | (p0) gor s2, r5
    ftou r2, r2                                | (p0) gor s3, r4
    ftou r0, r0
    ftou r3, r3
    ftou r1, r1
    minu r2, r2, 255
    minu r0, r0, 255     | st.8 [0], r2                          | st.32 [0], s0
    minu r0, r3, 255     | st.8 [1], r0                          | st.32 [4], s1
    minu r0, r1, 255     | st.8 [2], r0                          | st.32 [8], s2
                           st.8 [3], r0                          | st.32 [12], s3
