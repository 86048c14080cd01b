// Colour spaces, and colour from a sensor's mosaic.

const _LUMA = [0.299, 0.587, 0.114];

// A fourth channel, such as alpha, is left out.
fn _three_channels(colour) {
    require(rank(colour) == 1, "this needs a colour", "declare the image as `image<[u8; 3]>`, or write `[r, g, b]`");
    require(len(colour) == 3 || len(colour) == 4, "a colour has three or four channels");
    return colour.xyz;
}

fn luma(rgb) {
    return dot(_three_channels(rgb), _LUMA);
}

// The hue is in degrees, the saturation in 0..=1, and the value in the range of `rgb`.
fn to_hsv(rgb) {
    let rgb = _three_channels(rgb);
    let value = max(rgb.r, rgb.g, rgb.b);
    let chroma = value - min(rgb.r, rgb.g, rgb.b);
    let lean = select(value == rgb.r, rgb.g - rgb.b, select(value == rgb.g, rgb.b - rgb.r, rgb.r - rgb.g));
    let primary = select(value == rgb.r, select(lean < 0, 360.0, 0.0), select(value == rgb.g, 120.0, 240.0));
    let hue = select(chroma == 0, 0, primary + 60.0 * lean / chroma);
    return [hue, select(chroma == 0, 0, chroma / f32(abs(value))), value];
}

fn from_hsv(hsv) {
    let hsv = _three_channels(hsv);
    // Each channel is full within a sixth of a turn from its own hue, and fades over the next sixth.
    let turns = hsv.x / 360.0 - [0, 1, 2] / 3.0;
    let fade = clamp(6 * abs(turns - round(turns)) - 1, 0, 1);
    return hsv.z * (1 - hsv.y * fade);
}

// What Cb and Cr are for a grey.
fn _neutral(colour) {
    if is_f32(colour) { return 0.5; }
    return 128;
}

// Integers give rounded integers, by weights of 14 bits.
fn _weigh(values, weights) {
    if is_f32(values) { return dot(values, weights); }
    return (dot(values, i32(weights * 16384)) + 8192) >> 14;
}

fn _in_range(colour, neutral) {
    if is_f32(colour) { return colour; }
    return clamp(colour, 0, 2 * neutral - 1);
}

fn to_ycbcr(rgb, neutral = _neutral(rgb)) {
    let y = _weigh(_three_channels(rgb), _LUMA);
    return _in_range([y, _weigh([rgb.b - y], [0.564]) + neutral, _weigh([rgb.r - y], [0.713]) + neutral], neutral);
}

fn from_ycbcr(ycbcr, neutral = _neutral(ycbcr)) {
    let chroma = _three_channels(ycbcr).yz - neutral;
    let offsets = [_weigh([chroma.y], [1.403]), _weigh(chroma, [-0.344, -0.714]), _weigh([chroma.x], [1.773])];
    return _in_range(ycbcr.x + offsets, neutral);
}

// Bilinear, for a mosaic whose rows start with red, green and with green, blue.
fn demosaic(raw, border = nearest) {
    require(rank(raw) == 0, "a mosaic has one channel");
    if same_rule(border, nearest) {
        // The mosaic's nearest pixel has the wrong colour, so the rim copies the nearest whole result.
        let left = min(width(raw) / 3, 1);
        let top = min(height(raw) / 3, 1);
        let inner = crop(demosaic(raw, mirror), left, top, width(raw) - 2 * left, height(raw) - 2 * top);
        let p = grid(raw);
        return at(inner, p.x - left, p.y - top);
    }
    let beside = correlate(raw, [2, 0, 2], border);
    let upright = correlate(raw, [[2], [0], [2]], border);
    let cross = correlate(raw, [[0, 1, 0], [1, 0, 1], [0, 1, 0]], border);
    let corners = correlate(raw, [[1, 0, 1], [0, 0, 0], [1, 0, 1]], border);
    let own = 4 * raw;
    let is_even = grid(raw) % 2 == 0;
    let red_row = select(is_even.x, [own, cross, corners], [beside, own, upright]);
    let blue_row = select(is_even.x, [upright, own, beside], [corners, cross, own]);
    return select(is_even.y, red_row, blue_row) / 4.0;
}
