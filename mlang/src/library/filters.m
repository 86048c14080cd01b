// Weighted sums of neighbours.

// How far a template can reach from its centre.
const _REACH = 63;

fn _separable(a, taps, border) {
    return correlate(correlate(a, taps, border), transpose([taps]), border);
}

// The Gaussian curve, with a height of 1. With a `sigma` of 0 it is a spike.
fn _bell(x, sigma) {
    let sigma = max(sigma, 1e-15);
    return exp(f32(x) * x * (-0.5 / (sigma * sigma)));
}

fn gaussian(a, sigma, border = nearest) {
    let radius = i32(floor(4 * max(sigma, 0) + 0.5));
    if is_constant(radius) {
        if radius <= _REACH {
            let taps = _bell([i for i in -radius..=radius], sigma);
            return _separable(a, taps / sum(taps), border);
        }
    }
    return _gaussian_line(_gaussian_line(a, 0, 1, radius, sigma, border), 1, 0, radius, sigma, border);
}

// A loop over the taps, for those that make no template.
fn _gaussian_line(a, dx, dy, radius, sigma, border) {
    var total = f32(a);
    var weights = 1.0;
    for i in 1..=radius {
        let weight = _bell(i, sigma);
        total += weight * (a@(i * dx, i * dy, border) + a@(-i * dx, -i * dy, border));
        weights += 2 * weight;
    }
    return total / weights;
}

fn box_mean(a, w, h, border = nearest) {
    if is_constant(w + h) {
        if max(w, h) <= 2 * _REACH + 1 { return correlate(a, box(w, h), border) / f32(w * h); }
    }
    return _line_mean(_line_mean(a, 0, 1, h, border), 1, 0, w, border);
}

fn _line_mean(a, dx, dy, n, border) {
    var total = 0 + a;
    for i in -(n / 2)..n - n / 2 {
        if i != 0 { total += a@(i * dx, i * dy, border); }
    }
    return total / f32(max(n, 1));
}

const _SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];

fn sobel(a, border = nearest) {
    return [correlate(a, _SOBEL, border), correlate(a, transpose(_SOBEL), border)];
}

// The sum of each pixel's channels.
fn _all_channels(a) {
    if rank(a) == 0 { return a; }
    return dot([_all_channels(a[i]) for i in 0..len(a)], [1 for i in 0..len(a)]);
}

// A colour's channels share their weights, which fall with the sum of the channels' differences.
fn bilateral(a, r, sigma_value, sigma_space, border = nearest) {
    var total = f32(a);
    var weights = 1.0 + 0 * grid(a).x;
    for dy in -r..=r {
        for dx in -r..=r {
            if dx * dx + dy * dy <= r * r && (dx != 0 || dy != 0) {
                let other = a@(dx, dy, border);
                let closeness = _bell(dx, sigma_space) * _bell(dy, sigma_space);
                let weight = closeness * _bell(_all_channels(abs(other - a)), sigma_value);
                total += weight * other;
                weights += weight;
            }
        }
    }
    return total / weights;
}

// The matrix that takes the channels of one neighbour to those of the result.
fn _layer_tap(weights, row, column) {
    return [[weights[o][i][row][column] for i in 0..len(weights[0])] for o in 0..len(weights)];
}

fn conv_layer(a, weights, border = 0) {
    if rank(a) == 0 { return conv_layer([a], weights, border); }
    require(rank(weights) == 4, "the weights must be `[out][in][rows][columns]`");
    require(len(weights[0]) == len(a), "the second axis of the weights must have an entry for each channel");
    let rows = len(weights[0][0]);
    let columns = len(weights[0][0][0]);
    var total = matmul(_layer_tap(weights, 0, 0), a@(-(columns / 2), -(rows / 2), border));
    for tap in 1..rows * columns {
        let row = tap / columns;
        let column = tap % columns;
        total += matmul(_layer_tap(weights, row, column), a@(column - columns / 2, row - rows / 2, border));
    }
    return total;
}
