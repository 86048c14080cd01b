// Local binary patterns: a bit for each neighbour that is at least as bright, clockwise from the top left.
input  img: image<u8>;
output out: image<u8>;

let around = [img@(-1, -1), img@(0, -1), img@(1, -1), img@(1, 0), img@(1, 1), img@(0, 1), img@(-1, 1), img@(-1, 0)];
out = dot(around >= img, [1 << i for i in 0..8]);
