// Finds what moves in a sequence of frames. Each pixel learns the mean and the variance of its background.
input  frame: image<u8>;
param  rate: f32 = 0.05;
output moving: image<bool>;
output area: i32;

const NOISE = 16.0;  // The least variance

state usual: image<f32> = frame;
state variance: image<f32> = 4 * NOISE;

let change = frame - usual;
let is_odd = change * change > 9 * variance;

// What stays for long enough joins the background, but slowly.
usual += select(is_odd, rate / 8, rate) * change;
where !is_odd { variance = max(mix(variance, change * change, rate), NOISE); }

moving = opening(is_odd, box(3, 3));
area = sum(moving);
