//! Each stated limit, from both sides, with 1 GiB of memory.

use crate::scratch::{ADD_LISTING, Scratch};

fn capped() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.limit = Some("-d 1048576");
    scratch
}

/// What the refusal names, the largest number that is allowed, and the statements for a number.
type Limit = (&'static str, usize, fn(usize) -> String);

const HEAD: &str = "input img: image<u8>; output out: image<i32>;\n";

const LANGUAGE: [Limit; 6] = [
    ("4 MiB", (4 << 20) - HEAD.len(), |bytes| " ".repeat(bytes)),
    ("200", 200, |depth| format!("out = {}img{};", "(1 + img * ".repeat(depth), ")".repeat(depth))),
    ("200", 200, |depth| format!("{} out += X; {}", "where img > X {".repeat(depth), "}".repeat(depth))),
    ("65536", 65_536, |bins| format!("out = histogram(img * 257, {bins})[img * 257 + X];")),
    ("256", 256, |length| format!("out = [img + i for i in 0..{length}][img];")),
    ("127", 127, |side| format!("out = correlate(img, box({side}, {side}));")),
];

#[test]
fn a_program_at_a_limit_runs_or_says_what_the_machine_lacks() {
    let scratch = capped();
    for (name, most, statements) in LANGUAGE {
        scratch.write("at.m", format!("{HEAD}{}", statements(most)));
        scratch.succeeds("at.m -i in.png --threads 2 --target host --validate");
        for target in ["mesh2", "ddmp"] {
            let output =
                scratch.command(&format!("at.m -i in.png --threads 2 --target {target}")).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() || stderr.contains("lifts the limit"), "{name}: {stderr}");
        }
        scratch.write("past.m", format!("{HEAD}{}", statements(most + 1)));
        scratch.refuses("past.m -i in.png", &format!("limit of {name}"));
    }
}

#[test]
fn arrays_that_would_be_split_into_too_many_operations_are_refused() {
    let scratch = capped();
    let products = "m = matmul(m, m);".repeat(130);
    let matrix = "var m = [[img + i + j for i in 0..16] for j in 0..16];";
    scratch.write("past.m", format!("{HEAD}{matrix}{products}out = m[0][0];"));
    scratch.refuses("past.m --target host", "the limit is 1000000");
}

#[test]
fn deep_loops_and_long_chains_of_branches_map() {
    let scratch = capped();
    let deep = "for i in 0..n { out = out@(1, 0) + img;".repeat(60) + &"}".repeat(60);
    let beside = "kernel total(a) { return sum(a); } kernel top(a) { return sum(a * a); }";
    let long = (0..2000).map(|i| format!("if n == {i} {{ out = out@(1, 0) + {i}; }}")).collect::<String>();
    for (statements, target) in
        [(format!("{beside}{deep} out += total(img) + top(img);"), "ddmp"), (long, "host")]
    {
        scratch.write("big.m", format!("{HEAD}param n: u16 = 1;{statements}"));
        scratch.succeeds(&format!("big.m -i in.png --threads 2 --target {target} --validate"));
    }
}

#[test]
fn an_image_past_the_limit_or_past_the_memory_is_refused() {
    let scratch = capped();
    scratch.write("ramp.m", "output out: image<i64>; out = X * Y;");
    for target in ["ref", "host", "mesh64", "ddmp"] {
        let command = format!("ramp.m --run --threads 2 --target {target} --size");
        scratch.refuses(&format!("{command} 65536x1"), "65535 a side");
        scratch.refuses(&format!("{command} 32769x32768"), "1073741824 pixels");
        scratch.refuses(&format!("{command} 32768x32768"), "memory");
    }
    scratch.write("ramp.m", "output total: i64; total = sum(X + Y);");
    let total = |size: &str| {
        scratch.succeeds(&format!("ramp.m --run --threads 2 --target host --json --size {size}")).json()["outputs"]["total"].take()
    };
    assert_eq!(total("1x65535"), 65_535_i64 * 65_534 / 2);
    assert_eq!(total("32768x32768"), 32_767_i64 << 30);
}

#[test]
fn a_listing_or_a_description_past_a_limit_is_refused() {
    let scratch = capped();
    for (lines, cause) in [
        (".repeat i in 0..300000\nnop\n.end".into(), "instruction_words"),
        (".repeat i in 0..1000000000000\n.end".into(), "64 MiB"),
        (".macro again\nagain\n.end\nagain".into(), "200"),
        (".if 1\n".repeat(100_000), "200"),
        (format!("mov r0, {}1", "(".repeat(100_000)), "200"),
        (format!("mov r0, {}1", "-".repeat(100_000)), "200"),
        (".overlay\n.at 4000000000: nop\n.end".into(), "instruction_words"),
    ] {
        scratch.write("past.s", format!("{ADD_LISTING}{lines}\n"));
        scratch.refuses("past.s", cause);
    }
    let description = |fields: &str| format!("format = 1\nfamily = \"mesh\"\n{fields}\n");
    for (fields, cause) in [
        ("#".repeat(1 << 20), "limit of 1 MiB"),
        (format!("rows = {}", "[".repeat(100_000)), "recurs"),
        ("rows\u{a0}= 4".into(), "U+00A0"),
        ("registers = 0".into(), "`registers` must be"),
        ("latency.hop = 0".into(), "`latency.hop` must be"),
        ("colums = 4".into(), "did you mean `columns`?"),
    ] {
        scratch.write("past.toml", description(&fields));
        scratch.refuses("add.m --target past.toml", cause);
    }
    scratch.write("vast.s", ADD_LISTING.replace("mesh3x2", "mesh4096").replace(".memory 1", ".memory 65536"));
    scratch.refuses("vast.s -i in.png", "the limit is 16 GiB");
}
