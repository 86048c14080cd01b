// Measures of whole images, and the changes of tone that follow from a histogram.

fn mean(a) {
    return f32(sum(a)) / (width(a) * height(a));
}

fn deviation(a) {
    if is_f32(a) {
        let offset = a - mean(a);
        return sqrt(mean(offset * offset));
    }
    // Taking away a whole number is exact, and leaves a mean too small to cancel much.
    let count = width(a) * height(a);
    let offset = f32(a - (sum(a) + count / 2) / count);
    let rest = mean(offset);
    return sqrt(mean(offset * offset) - rest * rest);
}

fn row_sums(a) {
    return scatter(0 + a, 0, grid(a).y, 1, height(a), sum);
}

fn column_sums(a) {
    return scatter(0 + a, grid(a).x, 0, width(a), 1, sum);
}

// The last bin of the darker class, for the two classes whose means are furthest apart for their sizes.
fn _best_split(counts) {
    let bins = prefix_sum(0 * counts + 1) - 1;
    let pixels = sum(counts);
    // Moments about a bin near the mean stay exact until little can cancel.
    let moments = counts * (bins - sum(counts * bins) / pixels);
    let dark = prefix_sum(counts);
    let gap = prefix_sum(moments) - dark * (f32(sum(moments)) / pixels);
    return argmax(select(dark > 0 && dark < pixels, gap * gap / (dark * (pixels - dark)), 0));
}

// Integers have a bin each if they lie in 0..bins. Any other range is cut into that many bins.
fn otsu(a, bins = 256) {
    if rank(a) > 0 { return [otsu(a[i], bins) for i in 0..len(a)]; }
    if is_f32(a) {
        let low = minimum(a);
        let step = (maximum(a) - low) / bins;
        let bin = clamp(i32(floor((a - low) / step)), 0, bins - 1);
        return low + (_best_split(histogram(bin, bins)) + 0.5) * step;
    }
    let low = min(minimum(a), 0);
    let step = (max(maximum(a), bins - 1) - low) / bins + 1;
    return low + (_best_split(histogram((a - low) / step, bins)) + 1) * step - 1;
}

fn equalize(a, levels = 256) {
    if rank(a) > 0 { return [equalize(a[i], levels) for i in 0..len(a)]; }
    let tone = clamp(i32(a), 0, levels - 1);
    let below = prefix_sum(histogram(tone, levels));
    let darkest = below[minimum(tone)];
    let rest = width(a) * height(a) - darkest;
    let curve = clamp(i32((below - darkest) * ((levels - 1.0) / rest)), 0, levels - 1);
    return select(rest == 0, tone, curve[tone]);
}

// A row of 256 tones for each tile: what its histogram, cut off at the limit, makes of them.
fn _tile_curves(tone, limit, tiles, w, h) {
    let p = grid(w * tiles, h * tiles);
    let tile = p.y / h * tiles + p.x / w;
    let counts = scatter(1, at(tone, p.x, p.y, mirror), tile, 256, tiles * tiles, sum);
    let kept = min(counts, select(limit > 0, max(i32(floor(f32(limit) * (w * h) / 256)), 1), w * h));
    // What was cut off is shared out among all tones, and the remainder among evenly spaced ones.
    let q = grid(counts);
    let excess = at(row_sums(counts - kept), 0, q.y);
    let remainder = excess % 256;
    let shared = excess / 256 * (q.x + 1) + min(q.x / (256 / remainder) + 1, remainder);
    return u8((prefix_sum(kept, east) + shared) * (255.0 / (w * h)));
}

fn clahe(a, limit, tiles) {
    if rank(a) > 0 { return [clahe(a[i], limit, tiles) for i in 0..len(a)]; }
    let tone = u8(a);
    // As in OpenCV, the tiles grow along both axes unless they divide both.
    let extra = min(width(a) % tiles + height(a) % tiles, 1);
    let w = width(a) / tiles + extra;
    let h = height(a) / tiles + extra;
    let curves = _tile_curves(tone, limit, tiles, w, h);
    // Each pixel blends the curves of the four tiles whose centres surround it.
    let place = 2 * grid(a) - [w, h];
    let near = max(place / [2 * w, 2 * h], 0);
    let far = min(place / [2 * w, 2 * h] + 1, tiles - 1);
    let t = place % [2 * w, 2 * h] * [0.5 / w, 0.5 / h];
    let above = mix(at(curves, tone, near.y * tiles + near.x), at(curves, tone, near.y * tiles + far.x), t.x);
    let below = mix(at(curves, tone, far.y * tiles + near.x), at(curves, tone, far.y * tiles + far.x), t.x);
    return mix(above, below, t.y);
}
