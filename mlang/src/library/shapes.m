// Morphology, distances, and the measures of labelled regions.

// A template turned half round about its centre. A side of even length gains an entry to keep that centre.
fn _turned(t) {
    if rank(t) == 1 { return _turned([t]); }
    let bottom = len(t) / 2 * 2;
    let right = len(t[0]) / 2 * 2;
    return [[bottom - y < len(t) && right - x < len(t[0]) && t[bottom - y][right - x] != 0 for x in 0..=right]
        for y in 0..=bottom];
}

fn opening(a, t, border = nearest) {
    return dilate(erode(a, t, border), _turned(t), border);
}

fn closing(a, t, border = nearest) {
    return erode(dilate(a, _turned(t), border), t, border);
}

// Each pixel is a value and its limit. The value spreads along a line as far as the limits let it.
fn _spread(before, here) {
    return [min(max(before.x, here.x), here.y), here.y];
}

fn reconstruct(seed, limit, c = 8) {
    require(is_constant(c), "the connectivity must be a constant");
    require(c == 4 || c == 8, "the connectivity must be 4 or 8");
    // This also gives both one kind and shape.
    let seed = min(seed, limit);
    let limit = max(seed, limit);
    if rank(seed) > 0 { return [reconstruct(seed[i], limit[i], c) for i in 0..len(seed)]; }
    if is_bool(seed) { return grow(seed, limit, c); }
    var filled = seed;
    while true {
        let across = scan(scan([filled, limit], east, _spread), west, _spread);
        let swept = scan(scan(across, south, _spread), north, _spread).x;
        filled = min(dilate(swept, _neighbourhood(c)), limit);
        if !any(filled > swept) { break; }
    }
    return filled;
}

fn _neighbourhood(c) {
    if c == 4 { return disk(1); }
    return box(3, 3);
}

fn fill_holes(mask) {
    if rank(mask) > 0 { return [fill_holes(mask[i]) for i in 0..len(mask)]; }
    let p = grid(mask);
    let rim = p.x == 0 || p.y == 0 || p.x == width(mask) - 1 || p.y == height(mask) - 1;
    return !grow(rim, !bool(mask), 4);
}

// Counting to two in logic lets the compiler handle a word of pixels at a time.
fn _any_of(v) { return v.x || v.y || v.z || v.w; }
fn _all_of(v) { return v.x && v.y && v.z && v.w; }
fn _two_of(v) { return (v.x || v.y) && (v.z || v.w) || v.x && v.y || v.z && v.w; }

// Half a round of Guo and Hall's thinning. The neighbours go anticlockwise, from the east if `s` is 1 and
// from the west if it is -1.
fn _peel(mask, s) {
    let sides = [mask@(s, 0, false), mask@(0, -s, false), mask@(-s, 0, false), mask@(0, s, false)];
    let corners = [mask@(s, -s, false), mask@(-s, -s, false), mask@(-s, s, false), mask@(s, s, false)];
    let early = sides || corners;
    let late = corners || sides.yzwx;
    let starts = !sides && late;
    let is_simple = _any_of(starts) && !_two_of(starts);
    let is_spare = _two_of(early) && _two_of(late) && !_all_of(early && late);
    let is_covered = sides.x && (late.x || !corners.w);
    return mask && !(is_simple && is_spare && !is_covered);
}

fn thin(mask) {
    if rank(mask) > 0 { return [thin(mask[i]) for i in 0..len(mask)]; }
    var lines = bool(mask);
    while true {
        let before = lines;
        lines = _peel(_peel(before, 1), -1);
        if !any(lines != before) { break; }
    }
    return lines;
}

// Two scans find the nearest gap in each column. Squared distances then spread sideways: the k-th step adds
// 2 k - 1, so that k steps add k². If a step changes nothing, no later one can.
fn distance(mask) {
    if rank(mask) > 0 { return [distance(mask[i]) for i in 0..len(mask)]; }
    let y = grid(mask).y;
    let far = width(mask) + height(mask);
    let above = y - prefix_max(select(bool(mask), -far, y), south);
    let below = prefix_min(select(bool(mask), 2 * far, y), north) - y;
    let upright = clamp(min(above, below), 0, far);
    var squared = upright * upright;
    for k in 1..width(mask) {
        let before = squared;
        squared = min(before, erode(before, [1, 0, 1]) + (2 * k - 1));
        if !any(squared < before) { break; }
    }
    return select(squared < far * far, sqrt(squared), 1.0 / 0.0);
}

const _UNREACHED = 1 << 30;

// Water rises from the markers. Each pixel keeps the level at which it is first covered, and the steps that the
// water has taken at that level. It has the label of the neighbour that was covered first.
fn watershed(heights, markers, mask = true) {
    require(rank(heights) == 0, "the heights must have one channel");
    require(!is_bool(markers) && !is_f32(markers), "the markers must be integers", "number them with `label`");
    let heights = select(heights == heights, heights, maximum(heights));
    let is_marked = bool(mask) && markers != 0;
    let is_open = bool(mask) && markers == 0;
    var labels = select(is_marked, markers, 0);
    var level = select(is_marked, heights, maximum(heights));
    var steps: image<i32> = select(is_marked, 0, _UNREACHED);
    while true {
        var first_label = labels;
        var first_level = level;
        var first_steps = steps;
        for side in 0..4 {
            let d = [[0, -1], [-1, 0], [1, 0], [0, 1]][side];
            let other = level@(d.x, d.y);
            where other < first_level || other == first_level && steps@(d.x, d.y) < first_steps {
                first_label = labels@(d.x, d.y);
                first_level = other;
                first_steps = steps@(d.x, d.y);
            }
        }
        let is_covered = is_open && first_label != 0;
        let next_level = max(first_level, heights);
        let next_steps = select(heights > first_level, 0, first_steps + 1);
        let changes = is_covered && (first_label != labels || next_level < level || next_steps != steps);
        if !any(changes) { break; }
        where changes {
            labels = first_label;
            level = next_level;
            steps = next_steps;
        }
    }
    return labels;
}

fn regions(labels, n) {
    let p = grid(labels);
    let left = histogram(labels, n, p.x, min);
    let top = histogram(labels, n, p.y, min);
    let right = histogram(labels, n, p.x + 1, max);
    let bottom = histogram(labels, n, p.y + 1, max);
    return transpose([left, top, right - left, bottom - top, histogram(labels, n)]);
}

fn centroids(labels, n) {
    let p = grid(labels);
    let area = f32(max(histogram(labels, n), 1));
    return transpose([histogram(labels, n, p.x) / area, histogram(labels, n, p.y) / area]);
}
