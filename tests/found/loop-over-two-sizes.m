// seed 244: --target ddmp --size 3x1
// A loop of pixel operations that carries images of two sizes cannot run on registers.
let g0 = grid(WIDTH, HEIGHT); let g1 = grid(width(g0) / 2 + 1, height(g0));
let v9 = min(g1.x, 3);
state s11: [i64; 1] = 1;
output trace1: image<i32>;
var v20: image<i32> = X;
var n22: u8 = 0 & 3; while n22 < 2 && (s11[0] % 3 < 1) {
    var v23: image<[u8; 4]> = v9;
    var v24: image<[f32; 4]> = v23;
    trace1 += dot(v24, [k + 1 for k in 0..4]);
    v20 = 1;
n22 += 1; }
output out29: image<u8>; out29 = v20;
