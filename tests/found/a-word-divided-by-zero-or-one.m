// seed 6008696: --target mesh1x1 --size 1x3
// The product with the reciprocal reached the sign bit, and so the quotient's high word was wrong.
input in5: image<i32>;
param p7: bool = bool(true);
output out10: image<i64>;
out10 = in5 / i16(p7);
