// Both Sobel gradients for SCAMP-5, written with shifts.
input  img: image<f32>;
output gx: image<f32>;
output gy: image<f32>;

let across = img@(1, 0) - img@(-1, 0);
let down = img@(0, 1) - img@(0, -1);

gx = across@(0, -1) + 2 * across + across@(0, 1);
gy = down@(-1, 0) + 2 * down + down@(1, 0);
