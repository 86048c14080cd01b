// seed 562: --target ddmp --size 1x1
// Keep-alive marks take no cycles, so they are no part of a loop's bound.
output trace0: image<i32>;
var v12: image<u8> = 1;
for i24 in 0..=3 {
    let v25 = (clamp((abs(v12)), -1, i24) + max(at(v12, 2 + (X - 1) / 3, (Y - 1) / 3 + 2, mirror), min(at(v12, 0 + (X - 1) / 3, (Y - 1) / 3 + 2, mirror), at(v12, 0 + (X - 1) / 3, (Y - 1) / 3 + 2, mirror))));
    let v26 = v25;
    v12 %= 1;
    trace0 += v26;
}
