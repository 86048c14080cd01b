// seed 60282: --target ddmp --size 1x7
// A narrow saturates at 0, so it cannot stand for a lower bound of 1.
input in11: image<i64>;
var v12: image<u8> = max((in11 / 1), 1);
output out16: image<i64>; out16 = v12;
