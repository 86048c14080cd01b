// seed 11: --target ddmp --size 32x11
// A negative position was taken for a large one, and so gave the last row.
input img: image<i16>;
output out: i32;
out = at(img, 3, -1) - 3 * at(img, -2, 40);
