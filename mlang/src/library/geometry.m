// Moving pixels: cutting, turning and warping.

fn crop(a, x, y, w, h, border = nearest) {
    let p = grid(w, h);
    return at(a, p.x + x, p.y + y, border);
}

fn pad(a, left, top, right, bottom, border = nearest) {
    return crop(a, -left, -top, left + width(a) + right, top + height(a) + bottom, border);
}

fn flip_x(a) {
    let p = grid(a);
    return at(a, width(a) - 1 - p.x, p.y);
}

fn flip_y(a) {
    let p = grid(a);
    return at(a, p.x, height(a) - 1 - p.y);
}

fn swap_axes(a) {
    let p = grid(height(a), width(a));
    return at(a, p.y, p.x);
}

// Anticlockwise.
fn quarter_turns(a, n) {
    require(is_constant(n), "the number of turns must be a constant", "use a `const`, and set it with `-D`");
    if n % 4 == 0 { return a; }
    if n % 4 == 2 {
        let p = grid(a);
        return at(a, width(a) - 1 - p.x, height(a) - 1 - p.y);
    }
    let p = grid(height(a), width(a));
    if n % 4 == 1 { return at(a, width(a) - 1 - p.y, p.x); }
    return at(a, p.y, height(a) - 1 - p.x);
}

// Bilinear. Pixels' centres have whole coordinates.
fn sample(a, x, y, border = nearest) {
    let left = i32(floor(x));
    let top = i32(floor(y));
    let across = x - floor(x);
    let above = mix(at(a, left, top, border), at(a, left + 1, top, border), across);
    let below = mix(at(a, left, top + 1, border), at(a, left + 1, top + 1, border), across);
    return mix(above, below, y - floor(y));
}

fn warp(a, m, w, h, border = nearest) {
    require(rank(m) == 2, "the map must be a matrix");
    require(len(m[0]) == 3 && (len(m) == 2 || len(m) == 3), "the matrix must be 2 x 3 or 3 x 3");
    let p = grid(w, h);
    let source = matmul(f32(m), [p.x, p.y, 1]);
    if len(m) == 2 { return sample(a, source.x, source.y, border); }
    // The horizon has no source, so it reads the origin.
    let source = select(source.z == 0, 0, source.xy / source.z);
    return sample(a, source.x, source.y, border);
}
