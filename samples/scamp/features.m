// Four filters in one SCAMP-5 kernel, which shares their partial sums: a blur, its detail and two gradients.
input  img: image<f32>;
output blur: image<f32>;
output detail: image<f32>;
output gx: image<f32>;
output gy: image<f32>;

const SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]] / 8.0;

blur = correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]] / 16.0);
detail = img - blur;
gx = correlate(img, SOBEL);
gy = correlate(img, transpose(SOBEL));
