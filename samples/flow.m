// Coarse-to-fine optical flow between two frames. The hue shows the direction, and the saturation the speed.
input  before: image<u8>;
input  after: image<u8>;
param  top_speed: f32 = 6.0;
output picture: image<[u8; 3]>;
output motion: image<[f32; 2]>;

motion = optical_flow(before, after, 3);

let hue = atan2(motion.y, motion.x) * (180 / PI);
picture = from_hsv([hue, min(hypot(motion.x, motion.y) / top_speed, 1), 255]);
