// seed 645: --target mesh1x2 --size 1x2
// In a block one pixel high, `Y` is the same in every cell but differs between PEs.
input  img: image<u16>;
input  table: [i16; 4];
output flipped: image<u16>;
output last_row: i32;
output looked_up: image<i16>;

flipped = at(img, X, HEIGHT - 1 - Y);
last_row = at(Y, 0, HEIGHT - 1);
looked_up = table[Y];
