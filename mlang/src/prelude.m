// The maths functions. They are straight-line code, with `select` for the special cases, so that they
// work on scalars, arrays and images, and give constants for constants. Programs see only `exp`, `exp2`, `log`,
// `log2`, `pow`, `sin`, `cos` and `atan2`. Only this file and the library have `to_bits`, `from_bits` and
// `reduce_angle`.

const INFINITY = 1.0 / 0.0;
const NAN = 0.0 / 0.0;
const PI = 3.14159265;

// ln 2 in two parts. The first has 9 bits, so its product with an exponent is exact.
const LN2_HIGH = 0.693359375;
const LN2_LOW = -2.12194440e-4;

fn has_minus_sign(x) {
    return to_bits(x) < 0;
}

fn power_of_two(n) {
    return from_bits((n + 127) << 23);
}

// The leading 12 bits of x. The product of two such numbers is exact.
fn leading_bits(x) {
    return from_bits(to_bits(x) & -4096);
}

// e^(high + low) = 2^k e^r, for a small `low`. The clamp leaves room to overflow and to underflow.
fn exp_of_sum(high, low) {
    let high = clamp(high, -105.0, 89.5);
    let k = round((high + low) * 1.44269504);
    return scaled_exp(k, high - k * LN2_HIGH + (low - k * LN2_LOW));
}

// 2^k e^r, for a whole k and an r within half of ln 2.
fn scaled_exp(k, r) {
    let series = 1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040)));
    let growth = 1.0 + (r + r * r * (0.5 + r * (1.0 / 6 + r * series)));
    // 2^k may be no f32, but its two halves are.
    let n = clamp(i16(k), -160, 160);
    let half = n >> 1;
    return growth * power_of_two(half) * power_of_two(n - half);
}

fn exp(x) {
    let x = f32(x);
    return select(x == x, exp_of_sum(x, 0.0), NAN);
}

fn exp2(x) {
    let x = f32(x);
    let near = clamp(x, -151.0, 129.0);
    return select(x == x, scaled_exp(round(near), (near - round(near)) * 0.693147181), NAN);
}

// For finite x > 0, writes x as 2^k (1 + f) with 1 + f between the square roots of 1/2 and 2.
fn log_exponent(x) {
    return f32(log_bits(x) >> 23) - select(x < 1e-30, 32.0, 0.0);
}

fn log_fraction(x) {
    return from_bits((log_bits(x) & 0x7F_FFFF) + ROOT_HALF_BITS) - 1.0;
}

const ROOT_HALF_BITS = 0x3F35_04F3;

// Scaling by 2^32 makes a subnormal x normal.
fn log_bits(x) {
    return (to_bits(select(x < 1e-30, x * 4294967296.0, x)) & 0x7FFF_FFFF) - ROOT_HALF_BITS;
}

// log(2^k (1 + f)) - k LN2_HIGH - f, from the series of log((1 + s) / (1 - s)).
fn log_rest(k, f) {
    let s = f / (2.0 + f);
    let z = s * s;
    let series = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
    return k * LN2_LOW - s * (f - series);
}

fn log(x) {
    let x = f32(x);
    let k = log_exponent(x);
    let f = log_fraction(x);
    return special_log(x, k * LN2_HIGH + (f + log_rest(k, f)));
}

fn log2(x) {
    let x = f32(x);
    let f = log_fraction(x);
    return special_log(x, log_exponent(x) + (f + log_rest(0.0, f)) * 1.44269504);
}

fn special_log(x, ordinary) {
    return select(x > 0.0, select(x == INFINITY, x, ordinary), select(x == 0.0, -INFINITY, NAN));
}

// e^(y log x) for finite x > 0. The exponent can reach 100, so it is carried in two parts.
fn positive_pow(x, y) {
    let k = log_exponent(x);
    let f = log_fraction(x);
    let rest = log_rest(k, f);
    let log_high = leading_bits(k * LN2_HIGH + (f + rest));
    let log_low = k * LN2_HIGH - log_high + f + rest;
    let y_high = leading_bits(y);
    let low = (y - y_high) * log_high + y * log_low;
    return exp_of_sum(y_high * log_high, clamp(low, -0.25, 0.25));
}

fn pow(x, y) {
    let x = f32(x);
    let y = f32(y);
    let base = abs(x);
    let extreme = select((base == 0.0) == (y < 0.0), INFINITY, 0.0);
    let size = select(base == 0.0 || base == INFINITY, extreme, select(base == 1.0, 1.0, positive_pow(base, y)));
    let is_whole = floor(y) == y;
    let is_odd = is_whole && floor(y * 0.5) != y * 0.5;
    let is_undefined = x != x || y != y || x < 0.0 && x > -INFINITY && !is_whole;
    let signed = select(is_odd && has_minus_sign(x), -size, size);
    return select(y == 0.0 || x == 1.0, 1.0, select(is_undefined, NAN, signed));
}

// sin(x - turns * pi), negated if `count` is odd. Pi comes in three parts, the first two so short that
// their products are exact for x up to 10,000. `reduce_angle` leaves no larger x. No r makes the series exceed 1.
fn reduced_sine(x, turns, count) {
    let r = x - turns * 3.140625 - turns * 9.67502593994140625e-4 - turns * 1.50995799e-7;
    let z = r * r;
    let series = -1.0 / 5040 + z * (1.0 / 362880 + z * (-1.0 / 39916800));
    let sign = from_bits((i32(count) << 31) + ONE_BITS);
    return sign * (r + r * z * (-1.0 / 6 + z * (1.0 / 120 + z * series)));
}

const ONE_BITS = 0x3F80_0000;

// Below this, sin x rounds to x and cos x to 1.
const TINY_ANGLE = 1.0 / 4096;

fn sin(x) {
    let x = f32(x);
    let near = reduce_angle(x);
    let turns = round(near * (1.0 / PI));
    return select(abs(x) < TINY_ANGLE, x, reduced_sine(near, turns, turns));
}

fn cos(x) {
    let x = f32(x);
    let near = reduce_angle(x);
    let count = ceil(near * (1.0 / PI));
    return select(abs(x) < TINY_ANGLE, 1.0, reduced_sine(near, count - 0.5, count));
}

// atan(a) for a in 0..=1. Above 1/2 it is pi/4 + atan((a - 1) / (a + 1)). The polynomial interpolates
// (atan(t) / t - 1) / t^2 at the Chebyshev points of t^2 in 0..1/4.
fn unit_atan(a) {
    let is_steep = a > 0.5;
    let t = select(is_steep, (a - 1.0) / (a + 1.0), a);
    let z = t * t;
    let series = -0.33333324 + z * (0.19998212 + z * (-0.14227204 + z * (0.10422716 + z * -0.05581663)));
    return select(is_steep, PI / 4, 0.0) + (t + t * z * series);
}

fn atan2(y, x) {
    let y = f32(y);
    let x = f32(x);
    let short = min(abs(x), abs(y));
    let long = max(abs(x), abs(y));
    let octant = unit_atan(select(short == long, f32(long > 0.0), short / long));
    let quadrant = select(abs(y) > abs(x), PI / 2 - octant, octant);
    let angle = select(has_minus_sign(x), PI - quadrant, quadrant);
    return select(x == x && y == y, select(has_minus_sign(y), -angle, angle), NAN);
}

// What follows spells built-ins with other operations. The checker calls these functions by name.

// An integer that orders f32s: -0 is below +0, and every NaN is the greatest.
fn order_key(x) {
    let x = f32(x);
    return select(x == x, flip_negative(to_bits(x)), 0x7FFF_FFFF);
}

fn from_order_key(key) {
    return from_bits(flip_negative(key));
}

fn flip_negative(bits) {
    return select(bits < 0, -0x8000_0001 - bits, bits);
}

// The first pixel of `a` that is `best`. That is NaN only if every pixel is.
fn first_pixel(a, best) {
    let p = grid(a);
    let last = width(a) * height(a) - 1;
    let first = minimum(select(a == best || best != best, p.y * width(a) + p.x, last));
    return [first % width(a), first / width(a)];
}

// `zero` is an image of the result's type.
fn correlate_matrix(a, weights, border, zero) {
    let rows = len(weights);
    let columns = len(weights[0]);
    var total = zero;
    for y in 0..rows {
        for x in 0..columns {
            total += weights[y][x] * a@(x - columns / 2, y - rows / 2, border);
        }
    }
    return total;
}

fn correlate_image(a, weights, border, zero, most) {
    let rows = height(weights);
    let columns = width(weights);
    require(max(rows, columns) <= most, "the template is past the limit of 127 x 127", "shrink or crop it");
    var total = zero;
    for y in 0..rows {
        for x in 0..columns {
            total += at(weights, x, y) * a@(x - columns / 2, y - rows / 2, border);
        }
    }
    return total;
}
