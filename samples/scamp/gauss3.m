// A 3 x 3 Gaussian blur for SCAMP-5.
input  img: image<f32>;
output blur: image<f32>;

blur = correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]] / 16.0);
