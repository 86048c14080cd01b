// seed 3004009: --target ddmp --size 2x1
// The index of a transposing gather was the same in all lanes, and so became a load along the row.
let g0 = grid(WIDTH, HEIGHT); let g1 = grid(width(g0) + 9, height(g0) + 4);
let g2 = grid(3 * width(g0) - 1, height(g0));
let v4 = (g2.x);
let g3 = grid(5, 3);
let v5 = at(v4, (g3.y) + 0 * g3.x, 1 % 1, mirror);
var v6 = (v4 % 7 < 2);
output out9: image<u8>; out9 = v5;
output out10: image<bool>; out10 = v6;
