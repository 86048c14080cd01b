// Edges, corners, lines, matches and motion.

// A colour image's gradient is that of the channel in which it is steepest.
fn _steepest_gradient(a, border) {
    let g = sobel(a, border);
    if rank(a) == 0 { return g; }
    let channel = argmax(abs(g.x) + abs(g.y));
    return [g.x[channel], g.y[channel]];
}

// tan 22.5°, in units of 2^-15. tan 67.5° is 2 more.
const _TAN_22_5 = 13573;

fn canny(a, low, high, border = nearest) {
    let g = _steepest_gradient(a, border);
    let m = abs(g.x) + abs(g.y);
    let rise = abs(g.y) * 32768;
    let across = m > m@(-1, 0, 0) && m >= m@(1, 0, 0);
    let down = m > m@(0, -1, 0) && m >= m@(0, 1, 0);
    let rising = m > m@(1, -1, 0) && m > m@(-1, 1, 0);
    let falling = m > m@(-1, -1, 0) && m > m@(1, 1, 0);
    let aslant = select((g.x < 0) != (g.y < 0), rising, falling);
    let is_level = rise < abs(g.x) * _TAN_22_5;
    let is_upright = rise > abs(g.x) * (_TAN_22_5 + 65536);
    let is_peak = select(is_level, across, select(is_upright, down, aslant));
    return grow(m > max(low, high), is_peak && m > min(low, high), 8);
}

// The sums of gx², gx gy and gy² in a window, which is called the structure tensor.
fn _structure(g, n, border) {
    return correlate([g.x * g.x, g.x * g.y, g.y * g.y], box(n, n), border);
}

// As in OpenCV, white is 1 in f32, and 255 in integers.
fn harris(a, n, k, border = nearest) {
    let white = select(is_f32(a), 1.0, 255.0);
    let s = _structure(sobel(a, border) * (1 / (4 * n * white)), n, border);
    return s.x * s.z - s.y * s.y - k * ((s.x + s.z) * (s.x + s.z));
}

const _RING = [[0, 3], [1, 3], [2, 2], [3, 1], [3, 0], [3, -1], [2, -2], [1, -3],
    [0, -3], [-1, -3], [-2, -2], [-3, -1], [-3, 0], [-3, 1], [-2, 2], [-1, 3]];

// The greatest of the first `n` elements.
fn _greatest(v, n) {
    if n == 1 { return v[0]; }
    return max(_greatest(v, n - 1), v[n - 1]);
}

// The least value in each arc of `n` pixels of a ring. Arcs share their halves.
fn _arcs(ring, n) {
    if n == 1 { return ring; }
    let halves = _arcs(ring, (n + 1) / 2);
    return min(halves, halves[[(i + n / 2) % 16 for i in 0..16]]);
}

// A corner has an arc of 9 pixels that are all brighter, or all darker, by more than `level`.
fn fast(a, level, peaks_only = true) {
    if rank(a) > 0 { return [fast(a[i], level, peaks_only) for i in 0..len(a)]; }
    let ring = [a@(_RING[i].x, _RING[i].y) for i in 0..16];
    let margin = max(_greatest(_arcs(ring, 9), 16) - a, _greatest(_arcs(-ring, 9), 16) + a);
    let p = grid(a);
    let is_corner = margin > level && min(p.x, p.y, width(a) - 1 - p.x, height(a) - 1 - p.y) >= 3;
    let score = select(is_corner, margin, 0);
    let is_peak = score > dilate(score, [[1, 1, 1], [1, 0, 1], [1, 1, 1]], 0);
    return select(peaks_only, is_peak, is_corner);
}

// Scans number the points in reading order, and a histogram puts each in its place.
fn find(mask, n) {
    require(rank(mask) == 0, "the mask must have one channel");
    let mask = bool(mask);
    let p = grid(mask);
    let in_row = prefix_sum(mask, east);
    let up_to_row = prefix_sum(crop(in_row, width(mask) - 1, 0, 1, height(mask)), south);
    let place = select(mask, at(up_to_row, 0, p.y - 1, 0) + in_row - 1, -1);
    return histogram(place, n, p + 1, max) - 1;
}

// The image slides under each pixel of the patch in turn, so that only its next neighbours are ever read.
fn match_template(a, patch) {
    if rank(patch) > rank(a) {
        let p = grid(len(patch[0]), len(patch));
        return match_template(a, patch[p.y][p.x]);
    }
    require(width(patch) <= width(a) && height(patch) <= height(a), "the patch is larger than the image");
    var total = _all_channels(0 * a * at(patch, 0, 0));
    var row = a;
    for y in 0..height(patch) {
        var under = row;
        for x in 0..width(patch) {
            let difference = under - at(patch, x, y);
            total += _all_channels(difference * difference);
            under = under@(1, 0);
        }
        row = row@(0, 1);
    }
    return crop(total, 0, 0, width(a) - width(patch) + 1, height(a) - height(patch) + 1);
}

// Row k counts the votes for the lines x cos t + y sin t = r with t = k PI / angles. r = 0 is the middle column.
fn hough_lines(mask, angles) {
    require(rank(mask) == 0, "the mask must have one channel");
    let reach = width(mask) + height(mask);
    let p = grid(mask);
    let q = grid(2 * reach + 1, angles);
    var votes: image<i32> = 0 * q.x;
    var angle = 0.0;
    for k in 0..angles {
        let r = i32(p.x * cos(angle) + p.y * sin(angle));
        let row = scatter(i32(bool(mask)), r + reach, 0, 2 * reach + 1, 1, sum);
        where q.y == k { votes = at(row, q.x, 0); }
        angle += PI / angles;
    }
    return votes;
}

const _FLOW_WINDOW = 15;
const _FLOW_ROUNDS = 4;

// Lucas and Kanade's method. Each pixel says what motion along its gradient would match it, and each window
// takes the least squares of those. `damping` holds a window without texture to the flow that it has.
fn _refine_flow(a, b, guess, border) {
    let p = grid(a);
    let g = sobel(a, border);
    let s = f32(_structure(g, _FLOW_WINDOW, 0));
    let damping = max(1e-4 * maximum(s.x + s.z), 1e-15);
    let inverse = [s.z + damping, -s.y, s.x + damping] / ((s.x + damping) * (s.z + damping) - s.y * s.y);
    var flow = guess;
    for round in 0.._FLOW_ROUNDS {
        let to = p + flow;
        // A pixel that leaves the image has no match.
        let inside = clamp(min(to.x + 1, to.y + 1, width(a) - to.x, height(a) - to.y), 0, 1);
        // `g` is 8 times the gradient.
        let error = 8 * inside * (sample(b, to.x, to.y) - a);
        let pull = correlate(g * (dot(g, flow) - error), box(_FLOW_WINDOW, _FLOW_WINDOW), 0) + damping * flow;
        flow = [dot(inverse.xy, pull), dot(inverse.yz, pull)];
    }
    return flow;
}

// For each pixel of `a`, the [dx, dy] to its place in `b`. Each level doubles the motion that can be found.
fn optical_flow(a, b, levels, border = nearest) {
    require(is_constant(levels), "the number of levels must be a constant", "use a `const`, and set it with `-D`");
    if rank(a) > 0 { return optical_flow(_all_channels(a), _all_channels(b), levels, border); }
    let p = grid(a);
    if levels <= 1 { return _refine_flow(a, b, f32(0 * p), border); }
    let coarse = optical_flow(pyramid_down(a, border), pyramid_down(b, border), levels - 1, border);
    return _refine_flow(a, b, 2 * at(coarse, p.x / 2, p.y / 2), border);
}
