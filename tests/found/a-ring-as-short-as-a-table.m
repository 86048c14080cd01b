// seed 3001951: --target ddmp --size 1x2
// A gather from a small ring loaded all of it into registers, with the part that was coming in.
input a: image<[u8; 1]>;
input weights: [[[[i8; 1]; 1]; 1]; 16];
input bias: [i16; 16];
output out: image<[u8; 16]>;
var h0: image<[i64; 16]> = 0; for o in 0..16 { var total: image<i64> = bias[o]; for c in 0..1 { for j in 0..1 { for i in 0..1 { total += weights[o][c][j][i] * a[c]@(i - 1, 2 * j - 2); } } } h0[o] = total; }
let h1 = abs(h0 - h0@(2, -1, 0));
let h2 = [h1[16 - 1 - o] - h1[o / 2] for o in 0..16];
out = h2;
