// The program from which the listings in this folder were generated.
input  img: image<u8>;
param  gain: f32 = 0.5;
output out: image<u8>;
output counts: [i32; 4];

var level: image<u8> = correlate(img, [1, 2, 1]) / 5;
while level > 40 { level /= 2; }
out = level * gain + [3, 1, 4, 1, 5][X % 5];
counts = histogram(img >> 6, 4);
