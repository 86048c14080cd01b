// seed 1103: --target ddmp --size 65x1 --disable value-numbering --disable fuse
// Two look-ups share an address, which must not go through external memory: undefined lanes would fault.
input in7: image<u8>;
input in9: image<f32>;
param p10: i64 = i64(108);
var v11 = (!(floor(in9) < round(in9))) && X == 0; while true { let frontier = (!(floor(in9) < round(in9))) && !v11 && dilate(v11, [1, 1, 1], nearest); if !any(frontier) { break; } where frontier { v11 = true; } }
let v14 = sum([f32(v11), (2.04)])[[in7, in7] % 4 - 1]@(p10 % 11 - 5, 0, reflect);
output out19: image<[f32; 2]>; out19 = v14;
