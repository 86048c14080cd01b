// seed 1: --target mesh2x2 --size 6x4
// The subtraction becomes part of an absolute difference, so the product must keep its sign.
input  a: image<u8>;
input  b: image<u8>;
output out: image<i32>;

out = abs(a - b * 3);
