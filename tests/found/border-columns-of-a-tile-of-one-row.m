// seed 20: --target ddmp --size 1x1
input in1: image<u8>;
let v3 = ((correlate(in1, box(3, 1)) + 1) / 3);
let v4: u8 = v3;
let v5 = v4;
output out7: image<u8>; out7 = v5;
