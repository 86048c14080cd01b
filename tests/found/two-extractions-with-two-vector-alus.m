// seed 254: --target ddmp --size 1x2 --set slots.vector_alu=2
// Two extractions in one word would both write `x0`.
input in4: image<i32>;
output trace: image<i32>;
var v6: image<u8> = X;
var n7: image<u8> = v6 & 3; while n7 < 6 && (in4 % 6 < 2)@(53, 240, reflect) {
    v6 = 1;
n7 += 1; }
let v11: image<u16> = v6;
let v18 = select((in4 % 7 < 1), [1, (-2)], [v11, Y]);
trace += dot(v18, [k + 1 for k in 0..2]);
