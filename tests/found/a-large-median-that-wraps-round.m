// seed 4000108: --target host --size 1x6
// Its line buffer did not hold the opposite edge.
kernel task4(a1, a2) {
    let v3: image<i32> = Y;
    return median(v3, box(7, 8), wrap);
}
let v10: image<i16> = task4(1, 1);
output out12: image<i64>; out12 = v10;
