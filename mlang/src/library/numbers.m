// Small functions of numbers. They work element by element.

const PI = 3.14159265;

fn tan(x) {
    return sin(x) / cos(x);
}

// Near 0 the exponential's 1 would cancel, so Lambert's continued fraction is used there.
fn tanh(x) {
    let x = f32(x);
    let z = x * x;
    let is_small = z < 0.36;
    let growth = exp(2 * abs(x));
    let ratio = select(is_small, z * (315 + z * 14), 2) / select(is_small, 945 + z * (420 + z * 15), growth + 1);
    return select(is_small, x, sign(x)) * (1 - ratio);
}

// Scaling by a power of two is exact, and keeps the squares in range.
fn hypot(x, y) {
    let x = f32(x);
    let y = f32(y);
    let long = max(abs(x), abs(y));
    let scale = select(long > 1e18, exp2(-90), select(long < 1e-15, exp2(90), 1));
    let unscale = select(long > 1e18, exp2(90), select(long < 1e-15, exp2(-90), 1));
    let length = sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) * unscale;
    return select(long == 1.0 / 0.0, long, length);
}

fn sign(x) {
    return select(x > 0, 1, select(x < 0, -1, x));
}

fn mix(a, b, t) {
    return a * (1 - t) + b * t;
}
