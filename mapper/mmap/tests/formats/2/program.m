// The program from which the listings in this folder were generated.
input  img: image<u8>;
output half: image<u8>;
output count: i32;

state sums: image<[u16; 2]> = [img, 0];
state frames: i32 = 0;
sums += [1, img];
frames += 1;
let p = grid((WIDTH + 1) / 2, HEIGHT / 2);
half = at((sums[0] + sums[1]) / 8, 2 * p.x, 2 * p.y);
count = frames;
