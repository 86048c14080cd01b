// seed 3009526: --target ddmp --size 1x1
// Rows were fetched from above the margins that the image had.
input in1: image<u8>;
param level: u8 = 39;
var v2: image<i32> = in1;
for j in 0..11 { for i in -2..3 { v2 += in1@(i, j, wrap) > level; } }
output out3: image<u8>; out3 = v2;
