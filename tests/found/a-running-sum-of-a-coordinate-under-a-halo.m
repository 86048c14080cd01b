// seed 7055497: --target ddmp --size 1x53
input in1: image<i32>;
output trace: image<i32>;
var v3: image<[i32; 4]> = correlate(correlate([in1, Y, 7, 101], box(1, 5), reflect), [[1, 2, 1], [2, 4, 2], [1, 2, 1]], mirror);
var v13: [i16; 3] = histogram(v3[in1 % 5 - 1] % 5 - 1, 3, v3[3]);
trace += dot(v13, [k + 1 for k in 0..3]);
