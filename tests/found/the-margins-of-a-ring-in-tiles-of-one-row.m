// seed 3001549: --target ddmp --size 29x2 --set memory=2048 --set registers=24
// The load of an edge pixel read a whole vector, as far as the row that was coming in.
input in2: image<u8>;
param level: u8 = 245;
input table: [u8; 64];
kernel task3(a, n, t) { var s: i32 = (n & 63) + 1; var k: u8 = 0; while s > 1 && k < 99 { if s % 2 == 0 { s /= 2; } else { s = 3 * s + 1; } k += 1; } return k; }
output out4: i32;
out4 = task3(in2, level, table);
kernel task7(a, n, t) { let a8 = a; let level = u8(n); return u8((a8@(1, -1, mirror) ^ a8@(1, 1, mirror) ^ a8@(1, 0, mirror))); }
let v9 = task7(in2, out4, table);
let v10 = task7(v9, level, table);
output out11: image<u8>; out11 = v10;
