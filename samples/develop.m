// A camera pipeline: from a sensor's RGGB mosaic to a photograph and a half-size preview.
input  raw: image<u16>;
param  black: u16 = 0;
param  white: u16 = 255;
output photo: image<[u8; 3]>;
output preview: image<[u8; 3]>;

const SAME_COLOUR = [[0, 0, 1, 0, 0], [0, 0, 0, 0, 0], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0], [0, 0, 1, 0, 0]];
const SENSOR_TO_RGB = [[1.4, -0.3, -0.1], [-0.2, 1.4, -0.2], [0.0, -0.4, 1.4]];

// A hot pixel is brighter than all its neighbours of the same colour.
let mended = min(raw, dilate(raw, SAME_COLOUR, mirror));
let sensed = demosaic(max(mended - black, 0), mirror);

// The white balance takes the scene to be grey on average.
let average = max(mean(sensed), 1);
let light = matmul(SENSOR_TO_RGB, sensed * (average.g / average / (white - black)));

let gamma = [255 * pow(i / 1023.0, 1 / 2.2) for i in 0..1024];
photo = u8(gamma)[i32(1023 * light)];
preview = resize_area(photo, (WIDTH + 1) / 2, (HEIGHT + 1) / 2);
