// The 3x3 binomial blur, repeated for a number of steps set at run time.
input  img: image<u8>;
param  steps: i32 = 16;
output out: image<u8>;

out = img;
for step in 0..steps {
    out = (correlate(out, [[1, 2, 1], [2, 4, 2], [1, 2, 1]]) + 8) >> 4;
}
