// Adaptive threshold: each pixel against the mean of its 11x11 window, less a margin.
input  img: image<u8>;
output mask: image<bool>;

let mean = correlate(img, box(11, 11)) / 121;
mask = img > mean - 5;
