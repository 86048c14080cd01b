// Changing the number of pixels. Most of these work along one axis and then the other: 0 is x, and 1 is y.

fn _length(a, axis) {
    if axis == 0 { return width(a); }
    return height(a);
}

// The grid of `a`, but with `n` pixels along the axis.
fn _stretched(a, axis, n) {
    if axis == 0 { return grid(n, height(a)); }
    return grid(width(a), n);
}

// For each point of the grid `p`, pixel `i` of its line along the axis.
fn _along(a, axis, p, i, border) {
    if axis == 0 { return at(a, i, p.y, border); }
    return at(a, p.x, i, border);
}

// Where the centre of pixel `i` of `n` falls in a line of `old` pixels, in units of 1 / (2 n).
fn _centre(i, old, n) {
    return 2 * old * i + old - n;
}

fn resize_nearest(a, w, h) {
    let p = grid(w, h);
    return at(a, width(a) * p.x / w, height(a) * p.y / h);
}

fn _linear(a, axis, n, border) {
    let p = _stretched(a, axis, n);
    let centre = _centre(p[axis], _length(a, axis), n);
    let i = centre / (2 * n);
    let t = f32(centre % (2 * n)) * (0.5 / n);
    return mix(_along(a, axis, p, i, border), _along(a, axis, p, i + 1, border), t);
}

fn resize(a, w, h, border = nearest) {
    return _linear(_linear(a, 1, h, border), 0, w, border);
}

// Keys's kernel with a slope of -3/4, at a distance below 1 and at 1 more than such a distance.
fn _cubic_near(t) { return (1.25 * t - 2.25) * t * t + 1; }
fn _cubic_far(t) { return -0.75 * t * (1 - t) * (1 - t); }

fn _cubic(a, axis, n, border) {
    let p = _stretched(a, axis, n);
    let centre = _centre(p[axis], _length(a, axis), n);
    let i = centre / (2 * n);
    let t = f32(centre % (2 * n)) * (0.5 / n);
    return _cubic_far(t) * _along(a, axis, p, i - 1, border)
        + _cubic_near(t) * _along(a, axis, p, i, border)
        + _cubic_near(1 - t) * _along(a, axis, p, i + 1, border)
        + _cubic_far(1 - t) * _along(a, axis, p, i + 2, border);
}

fn resize_cubic(a, w, h, border = nearest) {
    return _cubic(_cubic(a, 1, h, border), 0, w, border);
}

// Each new pixel is the mean of what it covers. In units of 1 / n, an old pixel is n long and a new one `old`.
// With `is_brief`, the second pixel that it covers stands for all the rest.
fn _area(a, axis, n, is_brief) {
    let old = _length(a, axis);
    let p = _stretched(a, axis, n);
    let first = old * p[axis] / n;
    let head = min(n - old * p[axis] % n, old);
    let count = select(old % n == 0, old / n, old / n + 2);
    var total = _along(a, axis, p, first, nearest) * (f32(head) * (1.0 / old));
    for k in 1..select(is_brief, 2, count) {
        let share = clamp(old - head - (k - 1) * n, 0, select(is_brief, old, n));
        total += _along(a, axis, p, first + k, nearest) * (f32(share) * (1.0 / old));
    }
    return total;
}

// As in OpenCV, an image that grows along either axis has two pixels blended along both.
fn resize_area(a, w, h) {
    let grows = w > width(a) || h > height(a);
    return _area(_area(a, 1, h, grows), 0, w, grows);
}

const _BINOMIAL = [1, 4, 6, 4, 1];

fn _even_pixels(a) {
    let p = grid((width(a) + 1) / 2, (height(a) + 1) / 2);
    return at(a, 2 * p.x, 2 * p.y);
}

// Integers are added exactly, so the compiler can split their template in two by itself.
fn pyramid_down(a, border = nearest) {
    if is_f32(a) { return _even_pixels(_separable(a, _BINOMIAL / 16.0, border)); }
    return _even_pixels(correlate(a, [_BINOMIAL[i] * _BINOMIAL for i in 0..5], border)) / 256.0;
}

// The binomial filter on a line with zeros between its pixels. The last zero mirrors the last pixel.
fn _doubled(a, axis, border) {
    let p = _stretched(a, axis, 2 * _length(a, axis));
    let i = p[axis] / 2;
    let here = _along(a, axis, p, i, nearest);
    let before = _along(a, axis, p, i - 1, border);
    let after = _along(a, axis, p, i + 1, border);
    let after = select(same_rule(border, mirror) && i + 1 == _length(a, axis), here, after);
    return select(p[axis] % 2 == 0, before + 6 * here + after, 4 * (here + after)) / 8.0;
}

fn pyramid_up(a, border = mirror) {
    return _doubled(_doubled(a, 0, border), 1, border);
}

fn max_pool(a, n) {
    require(is_constant(n), "the side of a cell must be a constant", "for cells of another size, use `scatter`");
    let p = grid(width(a) / n, height(a) / n);
    return at(dilate(a, box(n, n)), n * p.x + n / 2, n * p.y + n / 2);
}
