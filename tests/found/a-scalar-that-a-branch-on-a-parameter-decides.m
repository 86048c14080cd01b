// seed 3000402: --target mesh1x1 --size 1x1
// A fast form computed the scalars with known defaults first, and this one needs its branch.
input in1: image<u8>;
param level: u8 = 66;
input table: [u8; 64];
kernel task2(a, n, t) { return maximum(a - a@(1, 1)); }
output out3: i32;
if level > 99 {
    out3 = task2(in1, level, table);
}
let v6 = in1;
kernel task7(a, n, t) { return sum(a > (n & 255)); }
output out8: i32;
out8 = task7(v6, out3, table);
