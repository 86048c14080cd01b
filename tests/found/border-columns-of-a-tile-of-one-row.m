// seed 20: --target ddmp --size 8x16 --set memory=2048
// With one row in a tile, the index of a column's cells is a scalar, and its lanes must not run along the row.
input  img: image<f32>;
output out: image<f32>;

out = correlate(floor(img) < round(img), [1, 4, 6, 4, 1]);
