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

const LN2 = 0.693147181;
const LOG2_E = 1.44269504;

// Adding this rounds a small number, and leaves it in the lowest bits with twice the bias of an exponent.
const ROUNDER = 12582912.0 + 254.0;

// 2^k e^r, for `rounded` = k + ROUNDER and an r within half of ln 2. The polynomial has the least greatest error.
fn scaled_exp(rounded, r) {
    let growth = 1.0 + (r + r * r * (0.499992311 + r * (0.166671157 + r * (0.0418902896 + r * 0.00831251778))));
    // 2^k may be no f32, but its two halves are.
    let half = (to_bits(rounded) << 22) & 0x7F80_0000;
    return growth * from_bits(half) * from_bits((to_bits(rounded) << 23) - half);
}

// The clamp leaves room to overflow and to underflow.
fn exp(x) {
    let x = f32(x);
    let near = clamp(x, -105.0, 89.5);
    let rounded = near * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    return select(x == x, scaled_exp(rounded, near - k * LN2_HIGH - k * LN2_LOW), NAN);
}

fn exp2(x) {
    let x = f32(x);
    let near = clamp(x, -151.0, 129.0);
    let rounded = near + ROUNDER;
    return select(x == x, scaled_exp(rounded, (near - (rounded - ROUNDER)) * LN2), NAN);
}

// For finite x > 0, writes x as 2^k (1 + f) with 1 + f between the square roots of 1/2 and 2.
fn log_exponent(x) {
    return f32(log_bits(x) >> 23);
}

fn log_fraction(x) {
    return from_bits((log_bits(x) & 0x7F_FFFF) + ROOT_HALF_BITS) - 1.0;
}

const ROOT_HALF_BITS = 0x3F35_04F3;

// Scaling by 2^32 makes a subnormal x normal. For any other x, the two terms from `low` only cancel the 32.
fn log_bits(x) {
    let low = min(x, 1.0);
    return to_bits(from_bits(to_bits(x) - to_bits(low) + to_bits(low * 4294967296.0) - (32 << 23) - ROOT_HALF_BITS));
}

// f - log(1 + f), from the series of log((1 + s) / (1 - s)), with the error of its three terms spread evenly.
fn log_shortfall(f) {
    let s = f / (2.0 + f);
    let z = s * s;
    return s * (f - z * (0.666667759 + z * (0.399775356 + z * 0.298718929)));
}

fn log(x) {
    let x = f32(x);
    let k = log_exponent(x);
    let f = log_fraction(x);
    return special_log(x, k * LN2_HIGH + (f + (k * LN2_LOW - log_shortfall(f))));
}

fn log2(x) {
    let x = f32(x);
    let f = log_fraction(x);
    return special_log(x, log_exponent(x) + (f - log_shortfall(f)) * LOG2_E);
}

fn special_log(x, ordinary) {
    return select(x > 0.0, select(x == INFINITY, x, ordinary), select(x == 0.0, -INFINITY, NAN));
}

// 2^(y k) e^(y log(1 + f)) for finite x > 0. An exponent can reach 100, so its whole part is taken out before its terms meet.
fn positive_pow(x, y) {
    let y = clamp(y, -1e30, 1e30);
    let f = log_fraction(x);
    let twos = y * log_exponent(x);
    let part = twos - round(twos);
    let high = y * f;
    let low = y * log_shortfall(f);
    let k = round((high - low) * LOG2_E + part);
    let r = high - k * LN2_HIGH - low + (part * LN2 - k * LN2_LOW);
    return scaled_exp(clamp(round(twos) + k, -160.0, 160.0) + ROUNDER, clamp(r, -0.5, 0.5));
}

fn pow(x, y) {
    let x = f32(x);
    let y = f32(y);
    let base = abs(x);
    // Only 0 and infinity are no less than their double. Each has the other's bits but for the exponent's.
    let extreme = select(y < 0.0, from_bits(to_bits(base) ^ 0x7F80_0000), base);
    let size = select(base < base + base, positive_pow(base, y), extreme);
    let is_whole = floor(y) == y;
    let is_odd = is_whole && floor(y * 0.5) != y * 0.5;
    let is_undefined = select(is_whole, x != x, !(x >= 0.0) && x != -INFINITY) || y != y && x != 1.0;
    let signed = select(is_odd && has_minus_sign(x), -size, size);
    return select(y == 0.0, 1.0, select(is_undefined, NAN, signed));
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

// What follows is for shaders. A texture is an image of four bytes, and coordinates go from 0 to 1 across it.

fn inverse_sqrt(x) {
    return 1.0 / sqrt(x);
}

// One word for each texel, so that one read moves all its channels.
fn packed(texture) {
    return texture.r | texture.g << 8 | texture.b << 16 | texture.a << 24;
}

fn texel(words, x, y) {
    let word = at(words, x, y);
    return f32([word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24]);
}

fn is_zero(part) {
    if is_constant(part) { return part == 0.0; }
    return false;
}

// The texels of a row, `part` of the way from column `x` to the next.
fn along_row(words, x, y, part) {
    let left = texel(words, x, y);
    if is_zero(part) { return left; }
    return left + (texel(words, x + 1, y) - left) * part;
}

fn bilinear(texture, x, y, part_x, part_y) {
    let words = packed(texture);
    let top = along_row(words, x, y, part_x);
    if is_zero(part_y) { return top * (1.0 / 255); }
    return (top + (along_row(words, x, y + 1, part_x) - top) * part_y) * (1.0 / 255);
}

fn sample(texture, place) {
    let size = f32([width(texture), height(texture)]);
    let p = clamp(place * size - 0.5, 0.0, size - 1.0);
    let corner = floor(p);
    return bilinear(texture, i32(corner.x), i32(corner.y), p.x - corner.x, p.y - corner.y);
}

// An offset in pixels. Any that is longer than the side reaches the edge.
fn in_pixels(offset, side) {
    if is_zero(offset) { return 0.0; }
    return clamp(offset, -1.0, 1.0) * side;
}

// The same, where `place` is the pixel's own plus the scalars `du` and `dv`. In a texture of the output's size, all
// pixels then read at one offset and with the same weights, so no gather is needed.
fn sample_near(texture, place, du, dv) {
    var colour: image<[f32; 4]> = 0.0;
    if width(texture) == WIDTH && height(texture) == HEIGHT {
        let dx = in_pixels(du, WIDTH);
        let dy = in_pixels(dv, HEIGHT);
        colour = bilinear(texture, X + i32(floor(dx)), Y + i32(floor(dy)), dx - floor(dx), dy - floor(dy));
    } else {
        colour = sample(texture, place);
    }
    return colour;
}

// The difference within each pair of pixels along the axis `[dx, dy]`. A last pixel with no partner looks back.
fn derivative(a, dx, dy) {
    let place = X * dx + Y * dy;
    let is_first = (place & 1) == 0 && place + 1 < WIDTH * dx + HEIGHT * dy;
    return select(is_first, a@(dx, dy) - a, a - a@(-dx, -dy));
}
