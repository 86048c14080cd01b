// seed 7044473: --target ddmp --size 21x2
fn task6(a1, a2: [bool; 4]) {
    let v3: image<i64> = dot(i64(a2), [8, (-653511477127525), (-2), 9]);
    let v4 = correlate(v3, disk(1), mirror);
    var v5 = correlate((0 * v4@(-1, 0, reflect) + 0 * v4@(-1, 0, reflect) + 1 * v4@(0, 0, reflect) + 0 * v4@(-1, -1, reflect) + -1 * v4@(-2, -1, reflect)), disk(2), 2)@(0, 1, wrap);
    return v5;
}
input in7: image<i16>;
var v8: image<i16> = 1;
v8 |= X;
let v13 = X;
let v14 = correlate(task6(v8, [(v8 % 3 < 1), true, (v13 % 7 < 2), (v13 % 5 < 2)]), box(3, 9), reflect);
let v15 = task6(select(false, v14, in7), [(v14 % 3 < 2), false, false, false]);
v8 |= v15;
output out21: image<i16>; out21 = v8;
