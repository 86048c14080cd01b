// seed 185: --target ddmp --size 1x1
// Constant coordinates read a scalar, even where they look like a reordering of the row.
input  img: image<i16>;
output pixel: i32;

pixel = at(img + 1, 8, 0);
