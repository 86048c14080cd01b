// A 5 x 5 binomial blur for SCAMP-5, written as two passes. The mapper sees only their product.
input  img: image<f32>;
output blur: image<f32>;

const ROW = [[1, 4, 6, 4, 1]] / 16.0;

blur = correlate(correlate(img, ROW), transpose(ROW));
