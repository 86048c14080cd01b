// A chain of pixel operations that no rule shortens. The benchmarks repeat the part between the marks.
input  img: image<u8>;
output out: image<u8>;

let a = img;
// ---
let a = ((a * 5 + img) >> 1 ^ X) & 255;
let a = select(a > img, a - img, min(a + 3, Y));
// ---
out = a;
