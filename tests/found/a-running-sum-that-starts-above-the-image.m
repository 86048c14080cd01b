// seed 7037069: --target ddmp --size 9x2
input in1: image<u8>;
input in2: image<u8>;
let v3 = in2@(1, -1, 255);
let v4 = grow((in1 >= 128) && X % 5 == Y % 3, (v3 <= 220), 4);
let v7: u8 = correlate(v4, box(23, 15));
let v8 = correlate(v7, [[1, 2, 1], [4, 8, 4], [6, 12, 6], [4, 8, 4], [1, 2, 1]], 7);
output out9: image<u8>; out9 = v8;
