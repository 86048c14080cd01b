// seed 20132: --target ddmp --size 2x3
// The loop puts `X` in a buffer. What is computed from that must read each row there, and not the first.
input in1: image<u8>;
var v3: image<[i8; 3]> = X;
let v4: image<u8> = X;
var n5: u8 = (-129) & 3; while n5 < 3 {
    v3.yx *= X;
n5 += 1; }
var v7 = (in1 % 3 < 1) && X % 7 + Y % 5 == 0; while true { let frontier = (in1 % 3 < 1) && !v7 && dilate(v7, disk(1), wrap); if !any(frontier) { break; } where frontier { v7 = true; } }
where (v4 % 4 < 1) {
} else where v7 {
} else where (in1 <= u8(v7)) {
} else {
    v3 ^= 1;
}
v3 ^= correlate(v3, disk(2), mirror);
output out17: image<[i64; 3]>; out17 = v3;
