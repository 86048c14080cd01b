//! The M way to say what users of NumPy, OpenCV, Halide or C type first.

const COORDINATES: &str = "read a pixel with `at(img, x, y)`, and a neighbour with `img@(dx, dy)`";
pub const SLICES: &str = "cut a part out with `crop(img, x, y, w, h)`, and take a stride with `at` on a `grid`; \
                          a channel is `img[0]`, and a part of an array `[t[i] for i in a..b]`";
pub const CHOICE: &str = "choose between values with `select(condition, a, b)`";

/// For an index with a comma, or an index of an image of single elements.
pub fn pixel_index() -> String {
    format!("{COORDINATES}; `x` comes first; an entry of a matrix is `m[row][column]`")
}

/// For a call of something that is a value.
pub fn called_value(name: &str) -> String {
    format!("`{name}` is a value; {}", COORDINATES.replace("img", name))
}

/// For a type of another language.
pub fn foreign_type(name: &str) -> Option<String> {
    let own = match name.to_lowercase().trim_end_matches("_t") {
        "f64" | "double" | "float64" | "f16" | "half" | "float16" => {
            return Some(
                "the only floating-point type is `f32`; its `sum` is exact, and `i64` holds more digits"
                    .into(),
            );
        }
        "u64" | "uint64" | "usize" | "size" | "i128" | "u128" => {
            return Some("the widest integer is `i64`, in which all integer expressions are computed".into());
        }
        "float" | "float32" | "real" | "single" => "f32",
        "int" | "int32" | "integer" => "i32",
        "long" | "int64" | "isize" => "i64",
        "uint" | "uint32" | "unsigned" => "u32",
        "short" | "int16" => "i16",
        "ushort" | "uint16" => "u16",
        "int8" => "i8",
        "uchar" | "uint8" | "byte" | "char" => "u8",
        "boolean" => "bool",
        _ => return None,
    };
    Some(format!("M calls that `{own}`"))
}

/// For a function, a method or an attribute of another library. Case and underscores do not count.
pub fn foreign_name(name: &str) -> Option<String> {
    let plain = name.to_lowercase().replace('_', "");
    let row = EQUIVALENTS.iter().find(|(names, _)| names.split(' ').any(|known| known == plain));
    row.map(|(_, own)| format!("write {own}")).or_else(|| foreign_type(name))
}

#[rustfmt::skip]
const EQUIVALENTS: &[(&str, &str)] = &[
    ("shape size extent", "`width(a)` and `height(a)` for an image, and `len(a)` for its channels or an array"),
    ("width cols", "`width(a)`"),
    ("height rows", "`height(a)`"),
    ("len length channels", "`len(a)`"),
    ("ndim dimensions", "`rank(a)`"),
    ("t", "`swap_axes(a)` for an image, and `transpose(m)` for a matrix"),
    ("astype cast saturatingcast saturatecast convertto", "a conversion as a call, such as `u8(a)` or `f32(a)`"),
    ("zeros ones full empty zeroslike oneslike", "a typed variable, such as `var a: image<u8> = 0;` or `var t: [i32; 256] = 0;`"),
    ("arange range linspace", "`[i for i in a..b]`, or a loop as `for i in a..b { }`"),
    ("meshgrid mgrid indices", "`X` and `Y`, or `grid(w, h)`"),
    ("array asarray stack dstack merge", "an array as `[a, b, c]`"),
    ("split", "a channel as `a.r` or `a[0]`"),
    ("max amax", "`maximum(a)` for the greatest of all, and `max(a, b)` for the greater of two"),
    ("min amin", "`minimum(a)` for the least of all, and `min(a, b)` for the lesser of two"),
    ("minmaxloc", "`minimum(a)`, `maximum(a)`, `argmin(a)` and `argmax(a)`"),
    ("where", "`select(condition, a, b)`"),
    ("clip", "`clamp(a, low, high)`"),
    ("lerp addweighted", "`mix(a, b, t)`"),
    ("absd absdiff", "`abs(a - b)`"),
    ("fabs absolute", "`abs(a)`"),
    ("power", "`pow(a, b)`"),
    ("ln", "`log(a)`"),
    ("arctan2", "`atan2(y, x)`"),
    ("atan arctan", "`atan2(a, 1)`"),
    ("isnan", "`a != a`"),
    ("average avg", "`mean(a)`"),
    ("std stddev meanstddev", "`deviation(a)`"),
    ("cumsum integral", "`prefix_sum(a, east)`, with any of the four directions"),
    ("countnonzero count", "`sum(a != 0)`"),
    ("nonzero argwhere findnonzero", "`find(mask, n)`"),
    ("bincount calchist hist", "`histogram(a, bins)`"),
    ("equalizehist", "`equalize(a)`"),
    ("lut take", "a look-up as `table[a]`"),
    ("threshold", "a comparison, such as `a > 127`"),
    ("roll shift", "`a@(dx, dy, wrap)`, which reads the pixel at that offset"),
    ("flip fliplr flipud", "`flip_x(a)` or `flip_y(a)`"),
    ("rot90 rotate", "`quarter_turns(a, n)`, or `warp(a, m, w, h)` for any angle"),
    ("copymakeborder", "`pad(a, left, top, right, bottom, border)`"),
    ("warpaffine warpperspective affinetransform", "`warp(a, m, w, h)`"),
    ("remap mapcoordinates", "`sample(a, x, y)`"),
    ("zoom", "`resize(a, w, h)`"),
    ("pyrdown downsample", "`pyramid_down(a)`"),
    ("pyrup upsample", "`pyramid_up(a)`"),
    ("convolve convolve2d conv2d conv filter2d correlate2d", "`correlate(a, template)`, which does not flip the template"),
    ("gaussianblur gaussianfilter", "`gaussian(a, sigma)`"),
    ("blur boxfilter boxblur uniformfilter", "`box_mean(a, w, h)`"),
    ("medianblur medianfilter", "`median(a, box(3, 3))`"),
    ("bilateralfilter", "`bilateral(a, r, sigma_value, sigma_space)`"),
    ("minimumfilter binaryerosion greyerosion", "`erode(a, box(3, 3))`"),
    ("maximumfilter binarydilation greydilation", "`dilate(a, box(3, 3))`"),
    ("cvtcolor rgb2gray grayscale greyscale", "`luma(rgb)`, `to_hsv(rgb)` or `to_ycbcr(rgb)`"),
    ("connectedcomponents", "`label(mask, 8)`"),
    ("distancetransform distancetransformedt", "`distance(mask)`"),
    ("floodfill", "`grow(seed, allowed, 4)`"),
    ("imread load", "`input a: image<u8>;`, and name the file with `-i`"),
    ("imwrite imshow save print printf", "an `output`; to see any other value, run with `--dump NAME`"),
];
