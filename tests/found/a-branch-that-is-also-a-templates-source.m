// seed 60222: --target ddmp --size 1x4
// What a template reads is computed for every pixel, and so is no part of a regrouped branch.
input in1: image<u8>;
let v2: u8 = in1;
let v3: u8 = log(v2 & 15);
let v4 = v3@(0, 1, reflect);
let v5 = select((in1 < 127), v4, v3);
output out6: image<i16>; out6 = v5;
