// Gamma correction through a table.
input  img: image<u8>;
output out: image<u8>;

const CURVE = [u8(255 * pow(i / 255.0, 1 / 2.2)) for i in 0..256];

out = CURVE[img];
