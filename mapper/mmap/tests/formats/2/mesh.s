.format 2
.machine mesh2x1
.size 3x2
.memory 36
.controller_memory 12
.input img: image<u8> 3x2 at pe 32
.first_frame first_frame: bool at controller 0
.output half: image<u8> 2x1 at pe 0
.output count: i32 at controller 0
.state sums: image<[u16; 2]> 3x2 at pe 16, 24
.state frames: i32 at controller 8

    ; program.m:6: state sums: image<[u16; 2]> = [img, 0];
    mov r1, 0 | ld.u8 r0, [32] | ld.u8 s0, [0]
                ld.u8 r2, [33]
                ld.u8 r3, [34] | (!s0) jump label0
    ld.u8 r4, [35]
    st.16 [16], r0
    st.16 [24], r1
    st.16 [18], r2
    st.16 [26], r1
    st.16 [20], r3
    st.16 [28], r1
    st.16 [22], r4
    st.16 [30], r1
label0:
    ; program.m:7: state frames: i32 = 0;
    ; program.m:8: sums += [1, img];
                        ld.u16 r0, [16] | ld.32 s1, [8]
                        ld.u8 r1, [32]
    add r0, r0, 1     | ld.u16 r2, [24] | sel s0, s0, 0, s1
    ; program.m:9: frames += 1;
    min r3, r0, 65535 | ld.u16 r0, [18] | adds s0, s0, 1
    ; program.m:11: half = at((sums[0] + sums[1]) / 8, 2 * p.x, 2 * p.y);
    add r1, r1, r2    | st.16 [0], r3   | st.32 [0], s0
    ; program.m:6: state sums: image<[u16; 2]> = [img, 0];
    min r2, r1, 65535 | ld.u16 r1, [0]  | st.32 [8], s0
    add r0, r0, 1     | st.16 [4], r2
    min r4, r0, 65535 | ld.u16 r0, [4]
                        ld.u8 r5, [33]
    add r0, r1, r0    | ld.u16 r1, [26]
    shr r6, r0, 3     | ld.u16 r0, [20]
    add r1, r5, r1    | ld.u8 r5, [34]
    add r7, r0, 1     | ld.u16 r0, [28]
    min r8, r1, 65535 | ld.u16 r1, [22]
    add r5, r5, r0    | ld.u8 r0, [35]
    add r9, r1, 1     | ld.u16 r1, [30]
    min r7, r7, 65535 | st.16 [2], r4
    add r0, r0, r1    | st.16 [6], r8
    min r1, r5, 65535 | st.16 [8], r7
    min r5, r9, 65535 | st.16 [12], r1
    min r0, r0, 65535 | st.16 [10], r5
    min r6, r6, 255   | st.16 [14], r0
                        st.8 [0], r6
                        st.16 [16], r3
                        st.16 [24], r2
                        st.16 [18], r4
                        st.16 [26], r8
                        st.16 [20], r7
                        st.16 [28], r1
                        st.16 [22], r5
                        st.16 [30], r0
