// A chain of per-pixel loops, each inside a scalar one. The benchmarks repeat the part between the marks.
input  img: image<u8>;
param  rounds: u8 = 2;
output out: image<u8>;

out = img;
// ---
for round in 0..rounds {
    out ^= img + round;
    while out > 100 {
        out = (out >> 1) + (img & 7);
    }
}
// ---
