//! Programs of any length, each of which strains some of the passes.

/// The name of a kind of program, and the body of one with so many parts.
pub type Family = (&'static str, fn(usize) -> String);

pub const FAMILIES: &[Family] = &[
    ("statements", |parts| repeat(parts, |i| format!("v = (v * {} + img ^ v >> 3) & 0xFFFF;", i % 97 + 2))),
    ("sum", |parts| {
        format!(
            "v = v{};",
            repeat(parts, |i| format!(" + {} * img@({}, {})", i % 5 + 1, i % 127 - 63, i / 127 % 127 - 63))
        )
    }),
    ("filters", |parts| repeat(parts, |i| format!("v = v@(0, 1, wrap) + v@({}, 0, wrap);", i % 3 - 1))),
    ("masks", |parts| {
        repeat(parts, |i| format!("where v > {} {{ v = v - img; }} else {{ v += {i}; }}", i % 251))
    }),
    ("else-where", |parts| {
        repeat(parts, |i| format!("where img * X == {i} {{ v += {i}; }} else ")) + "{ v = 0; }"
    }),
    ("else-if", |parts| repeat(parts, |i| format!("if n == {i} {{ v += {i}; }} else ")) + "{ v = 0; }"),
    ("loops", |parts| repeat(parts, |i| format!("for i in 0..n {{ v = (v + img * {i} + i) & 0xFFF; }}"))),
    ("short-loops", |parts| repeat(parts, |i| format!("for i in 0..8 {{ v = (v * 3 + {i} + i) & 0xFFF; }}"))),
    ("per-pixel-loops", |parts| repeat(parts, |i| format!("while v > {} {{ v /= 2; }} v += img;", i % 99))),
    ("breaks", |parts| {
        format!("while true {{ {} }}", repeat(parts, |i| format!("v += {i}; if any(v > n) {{ break; }}")))
    }),
    ("variables", |parts| {
        let declared = repeat(parts, |i| format!("var w{i} = img + {i};"));
        let stored = repeat(parts, |i| format!("w{i} = min(w{i} + w{}, 999);", (i + 1) % parts as i64));
        format!("{declared} for i in 0..n {{ {stored} }} v = w0;")
    }),
    ("table-stores", |parts| {
        format!(
            "var t: [i32; 4096] = 0; {} v = t[img];",
            repeat(parts, |i| format!("t[{}] += t[n] + {i};", i % 4096))
        )
    }),
];

fn repeat(parts: usize, part: impl Fn(i64) -> String) -> String {
    (0..parts as i64).map(|i| part(i) + "\n").collect()
}

pub fn with_ports(body: &str) -> String {
    format!(
        "input img: image<u8>; param n: u16 = 2; output out: image<i64>; var v = img + 0;\n{body}\nout = v;"
    )
}
