// The next level of a Gaussian pyramid, in integers: a 5x5 binomial blur, and every other pixel.
input  img: image<u8>;
output out: image<u8>;

const TAPS = [1, 4, 6, 4, 1];

let blurred = (correlate(img, [TAPS * TAPS[i] for i in 0..5], mirror) + 128) >> 8;
let p = grid(WIDTH / 2, HEIGHT / 2);
out = at(blurred, 2 * p.x, 2 * p.y);
