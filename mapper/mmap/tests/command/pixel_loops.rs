//! Loops and branches of pixel operations on the DSP. Every run is also compared with the interpreter.

use crate::scratch::Scratch;

/// It would never end for an undefined lane that is above its pixel's range, or is zero.
const COUNTDOWN: &str = "output out: image<u8>; var n = img / 8 + 1; while n != 1 { n -= 1; out ^= n; }";
/// Each iteration is costly, and about a fifth of the pixels leave after it.
const HASHING: &str = "output out: image<u8>; var h: image<u32> = img * 77 + X;
    while h % 5 != 0 && out < 30 {
        for round in 0..12 { h = ((h * 181 ^ h >> 7 ^ h >> 3) + 1) & 0xFFFFF; }
        out += 1;
    }";

struct Run {
    cycles: u64,
    dma_bytes: u64,
}

fn prepared(program: &str, [width, height]: [u32; 2]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.m", format!("input img: image<u8>; {program}"));
    let noise = |x: u32, y: u32| image::Luma([((x * 131 + y * 977).pow(2) / 7 % 256) as u8]);
    scratch.save("noise.png", image::GrayImage::from_fn(width, height, |x, y| noise(x % 59, y % 53)));
    scratch
}

fn run(program: &str, size: [u32; 2], flags: &str) -> Run {
    let line = format!("p.m --target ddmp -i noise.png --json --timeout 60 {flags}");
    let report = prepared(program, size).succeeds(&line).json();
    assert_eq!(report["validated"], true, "{program}");
    Run { cycles: report["cycles"].as_u64().unwrap(), dma_bytes: report["dma_bytes"].as_u64().unwrap() }
}

#[test]
fn the_state_of_a_loop_stays_on_the_chip() {
    let counted =
        "param n: u8 = 20; output out: image<u8>; out = img; for i in 0..n { out = out * 5 + i & 255; }";
    for program in [COUNTDOWN, counted] {
        let [plain, fused] = ["--disable fuse-loops", ""]
            .map(|flags| run(program, [128, 64], &format!("--disable versions {flags}")));
        // One byte in and one out for each pixel, and the parameter.
        assert!(fused.dma_bytes <= 2 * 128 * 64 + 4, "{}", fused.dma_bytes);
        assert!(3 * fused.cycles < 2 * plain.cycles, "{} against {}", fused.cycles, plain.cycles);
    }
}

#[test]
fn one_run_of_a_loop_gives_all_its_results() {
    let program = "output out: image<u8>; output total: i32; var n = img + 0; var odd = img > 9;
        while n > 3 { n /= 2; odd = !odd; }
        total = sum(n); out = select(odd, total & 255, 0);";
    // The image comes in, `odd` goes out and comes back, and the outputs go out.
    assert_eq!(run(program, [128, 64], "").dma_bytes, 4 * 128 * 64 + 4);
}

#[test]
fn lanes_outside_the_image_keep_no_loop_going() {
    for program in [COUNTDOWN, HASHING] {
        let filtered = format!("{program} out = median(out, box(3, 3)) ^ out@(0, -2);");
        for (size, flags) in [([5, 9], ""), ([83, 37], ""), ([700, 23], "--set memory=40000")] {
            run(&filtered, size, flags);
        }
    }
}

#[test]
fn loops_may_nest_branch_and_look_up_tables() {
    let nested = "output out: image<i32>; var n: image<i32> = img;
        while n > 1 {
            where n % 2 == 0 { n /= 2; } else { n = 3 * n + 1; while n % 4 == 0 { n /= 4; } }
            out += 1;
        }";
    let scalars =
        "param k: u8 = 70; output out: image<u16>; output last: i32; const T = [3, 1, 4, 1, 5, 9, 2, 6];
        var a = img + 0; var s = 1;
        for i in 0..k {
            s = (s * 3 + T[i % 8]) % 101;
            if s > 50 { a = (a + s) & 1023; } else { a = ((a ^ T[a & 7]) + 1) & 1023; }
            if s == 77 { break; }
        }
        out = a; last = s;";
    assert!(run(nested, [19, 7], "").dma_bytes == 5 * 19 * 7);
    assert!(run(nested, [19, 7], "--disable branch-regroup --disable hoist").dma_bytes == 5 * 19 * 7);
    assert!(run(scalars, [19, 5], "").dma_bytes < 4 * 19 * 5);
    // Repeating that scalar work for each few vectors of a larger image would cost more than it saves.
    let [plain, weighed] = ["--disable fuse-loops", ""].map(|flags| run(scalars, [128, 32], flags));
    assert_eq!(plain.cycles, weighed.cycles);
}

#[test]
fn only_costly_iterations_are_regrouped() {
    let both = |program| ["--disable branch-regroup", ""].map(|flags| run(program, [128, 64], flags).cycles);
    let ([waiting, regrouped], [plain, weighed]) = (both(HASHING), both(COUNTDOWN));
    assert!(2 * regrouped < waiting, "{regrouped} against {waiting}");
    assert_eq!(plain, weighed);
    for (program, verdict) in
        [(HASHING, "still in the loop are computed"), (COUNTDOWN, "wait for their neighbours")]
    {
        let outcome = prepared(program, [64, 64]).succeeds("p.m --target ddmp --size 64x64 --explain");
        assert!(outcome.stdout.contains(verdict) || outcome.stderr.contains(verdict));
    }
}

#[test]
fn a_counted_loop_under_a_rare_mask_is_regrouped() {
    let step = "for round in 0..n { h = ((h * 181 ^ h >> 7) + round) & 0xFFFF; }";
    let declared = "var h: image<u16> = img + X;";
    for body in [
        format!("where img % 16 == 9 && X % 2 == 0 {{ {declared} {step} out = h >> 8; }}"),
        format!("{declared} where img % 16 == 9 && X % 2 == 0 {{ {step} }} out = h >> 8;"),
    ] {
        let program = format!("param n: u8 = 100; output out: image<u8>; {body}");
        let [plain, regrouped] =
            ["--disable branch-regroup", ""].map(|flags| run(&program, [150, 64], flags).cycles);
        assert!(2 * regrouped < plain, "{regrouped} against {plain}");
    }
}

#[test]
fn a_rare_costly_branch_is_regrouped() {
    let program = "output out: image<u8>; out = img;
        where img % 16 == 0 {
            var h: image<u16> = (img + X * 31 + Y * 57) & 0xFFFF;
            for round in 0..32 { h = ((h * 181 ^ h >> 7) + round) & 0xFFFF; }
            out = h >> 8;
        }";
    let [plain, regrouped] =
        ["--disable branch-regroup", ""].map(|flags| run(program, [256, 64], flags).cycles);
    assert!(3 * regrouped < 2 * plain, "{regrouped} against {plain}");
}
