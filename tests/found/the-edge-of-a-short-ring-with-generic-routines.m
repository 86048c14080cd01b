// seed 3017074: --target ddmp --size 62x3 --generic-routines
kernel task4(a1) {
    let v2 = ((-3) << [(-3)]);
    let v3 = (a1 * 0.013)@(0, (-122011825242719) % 100 - 5, reflect);
    return pow(v3@(v2[0] % 11 - 5, -9), 1);
}
let v7 = X;
let v8 = task4(i16(v7));
let v11 = v8;
output out13: image<f32>; out13 = v11;
