// A small convolutional network in integers, with pooling. It tells which way most edges run.
input  img: image<u8>;
output seen: image<[u8; 3]>;  // Upright edges are red, level ones green, and the others blue
output scores: [f32; 4];
output direction: u8;  // 0 is |, 1 is -, 2 is / and 3 is \

// These weights were chosen, not trained. To load trained ones, declare them as inputs.
const EDGES = [
    [[[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]],
    [[[-1, -2, -1], [0, 0, 0], [1, 2, 1]]],
    [[[-2, -1, 0], [-1, 0, 1], [0, 1, 2]]],
    [[[0, -1, -2], [1, 0, -1], [2, 1, 0]]],
];
const ALONG = [
    [[0, 1, 0], [0, 1, 0], [0, 1, 0]],
    [[0, 0, 0], [1, 1, 1], [0, 0, 0]],
    [[0, 0, 1], [0, 1, 0], [1, 0, 0]],
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
];
// An edge gains from its own kind along its length, and loses from the kind that crosses it.
const STROKES = [[ALONG[o] * ((i == o) - (i == o ^ 1)) for i in 0..4] for o in 0..4];

// Saturating to u8 is also the rectifier.
let edges = max_pool(u8(abs(conv_layer(img, EDGES, nearest)) >> 1), 2);
let features = max_pool(u8(conv_layer(edges, STROKES) >> 1), 2);
scores = mean(features);
direction = argmax(scores);
seen = resize_nearest([features.x, features.y, max(features.z, features.w)], WIDTH, HEIGHT);
