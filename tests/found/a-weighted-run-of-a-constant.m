// seed 3012059: --target host --size 1x1
// The products folded to a scalar, which is no source for a template.
let v17 = correlate(1, box(13, 1) * 0.3, nearest);
output out20: image<f32>; out20 = v17;
