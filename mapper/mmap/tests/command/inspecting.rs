//! `--profile`, `--trace` and `--dump`.

use serde_json::{Value, json};

use crate::scratch::{PIXELS, Scratch};

/// Worked out from the manual: the transfer moves its bytes in cycles 101 and 102, and the units are loosely coupled
/// from cycle 13 to 44. The VU's `join` waits 29 cycles, and the last word issues in cycle 55.
pub const LOOSE_LISTING: &str = "\
.format 1
.machine ddmp
.size 1x1
.memory 64
.external_memory 64
.kernel 0, serial, scalar
.kernel 1, wide, vector
    mov s0, 0 | mov s1, 64
    dma.get.v s0, s0, s1
    fork
.serves 0
    loop 30
    add s0, s0, 1
    endloop
.serves
    join
.serves 1
    vindex.8 v0
    vaddw.lo.u8 v1, v0, 300
.serves
    join
    mov s2, 1
";

const NAMES: &str = "\
input img: image<u8>;
param gain: u8 = 3;
output out: image<u8>;
const TAPS = [1, 2];
fn twice(a) {
    let part = a * 2;
    return part;
}
let part = img - 100;
let same = part;
var sum_so_far: image<i32> = 0;
for i in 0..3 {
    sum_so_far = sum_so_far + img * gain;
}
if gain == 0 {
    let unseen = img + 1;
    out = unseen;
}
let low = img / 2;
out = twice(img) + twice(low) + sum_so_far + same;
";

/// The line, cycles and stall cycles of each row, in the order of the lines.
fn profile(scratch: &Scratch, line: &str) -> (Vec<[u64; 3]>, Value) {
    let report = scratch.succeeds(&format!("{line} --profile --json")).json();
    let row = |row: &Value| ["line", "cycles", "stall_cycles"].map(|key| row[key].as_u64().unwrap());
    let mut rows: Vec<_> = report["profile"].as_array().unwrap().iter().map(row).collect();
    assert!(rows.is_sorted_by(|a, b| a[1] >= b[1]), "{rows:?}");
    rows.sort();
    (rows, report)
}

#[test]
fn a_listing_is_profiled_by_its_own_lines() {
    let scratch = Scratch::new();
    assert_eq!(profile(&scratch, "add.s -i in.png").0, [[9, 1, 0], [10, 2, 1], [11, 1, 0]]);
    let table = scratch.succeeds("add.s -i in.png --profile").stdout;
    assert!(table.contains("2  50.0%            1  add.s:10: add r0, r0, s0\n"), "{table}");
}

#[test]
fn a_branch_pays_for_its_penalty_unless_it_ends_the_run() {
    let scratch = Scratch::new();
    let words = "mov s0, 3\nagain: sub s0, s0, 1\n(s0) jump again\nnop\njump end\nmov s0, 1\nend:\n";
    scratch.write("jumps.s", format!(".format 1\n.machine mesh1\n.size 1x1\n{words}"));
    let (rows, report) = profile(&scratch, "jumps.s");
    assert_eq!((rows, &report["cycles"]), (vec![[4, 1, 0], [5, 3, 0], [6, 6, 0], [8, 1, 0]], &json!(11)));
}

#[test]
fn loosely_coupled_cycles_count_for_both_units_unless_one_waits_for_the_other() {
    let scratch = Scratch::new();
    scratch.write("loose.s", LOOSE_LISTING);
    let (rows, report) = profile(&scratch, "loose.s");
    let cycles: Vec<_> = rows.iter().map(|row| row[1]).collect();
    assert_eq!((cycles, &report["cycles"]), (vec![1, 1, 11, 1, 30, 1, 1, 1, 11, 48], &json!(103)));
    assert_eq!((&rows[8..], &report["stall_cycles"]), (&[[21, 11, 0], [22, 48, 47]][..], &json!(76)));
}

#[test]
fn the_lines_of_a_fused_program_add_up_to_its_cycles() {
    let scratch = Scratch::new();
    scratch.save_corner(128, 16);
    let lines = "let cheap = img + 1;\nlet costly = median(cheap, [[1, 1, 1], [1, 1, 1], [1, 1, 1]]);\nout = costly ^ 5;";
    scratch.write("fused.m", format!("input img: image<u8>;\noutput out: image<u8>;\n{lines}"));
    for target in ["mesh4", "ddmp"] {
        let (rows, report) = profile(&scratch, &format!("fused.m -i corner.png --target {target}"));
        let totals = [1, 2].map(|column| rows.iter().map(|row| row[column]).sum::<u64>());
        assert_eq!(json!(totals), json!([report["cycles"], report["stall_cycles"]]), "{target}");
        let cycles = |line| rows.iter().find(|row| row[0] == line).unwrap()[1];
        assert!(cycles(4) > 2 * cycles(3), "{target}: {rows:?}");
    }
}

#[test]
fn a_trace_shows_the_registers_of_the_chosen_pe() {
    let scratch = Scratch::new();
    let report = scratch.succeeds("add.s -i in.png -p offset=7 --trace 1 --pe 1,2 --json").json();
    let step = json!({
        "cycle": 2, "stall_cycles": 1, "word": 1, "line": 10, "operations": "add r0, r0, s0",
        "registers": {"r0": [255, 262], "s0": [7, 7]},
    });
    assert_eq!(report["trace"], json!([step]));
    let text = scratch.succeeds("add.s -i in.png --trace line:10..=11 --pe 0,1").stdout;
    let rows: Vec<_> = text.lines().collect();
    assert!(rows[1].ends_with("r0 = 10 -> 11, s0 = 1") && rows[2].ends_with("r0 = 11"), "{text}");
}

#[test]
fn a_trace_shows_a_lane_at_the_width_of_each_operand() {
    let scratch = Scratch::new();
    scratch.write("loose.s", LOOSE_LISTING);
    let report = scratch.succeeds("loose.s --trace line:19 --lane 9 --json").json();
    let (step, registers) = (&report["trace"][0], &report["trace"][0]["registers"]);
    assert_eq!(
        (&step["cycle"], &registers["v0.8"], &registers["v1.16"][1]),
        (&json!(14), &json!([9, 9]), &json!(309))
    );
    let later = scratch.succeeds("loose.s --trace 4 --trace-from 40 --trace-limit 2");
    assert!(later.stdout.contains("s0 = 27 -> 28") && !later.stdout.contains("-> 29"), "{}", later.stdout);
    assert!(later.stderr.contains("--trace-limit"));
}

#[test]
fn a_trace_shows_the_word_that_faults_and_a_run_that_never_ends() {
    let scratch = Scratch::new();
    let header = ".format 1\n.machine mesh2\n.size 2x2\n.memory 4\n";
    scratch.write("bad.s", format!("{header}mul r0, col, 8\nld.32 r1, [r0]\nmov r2, 0\n"));
    let finished = scratch.exits(2, "bad.s --trace --pe 0,1");
    let last = finished.stdout.lines().last().unwrap();
    assert!(last.trim_start().starts_with("fault") && last.ends_with("r0 = 8"), "{}", finished.stdout);
    assert!(finished.stderr.contains("bad.s:6"));
    scratch.write("endless.s", format!("{header}mov r0, 1.5\nfadd r0, r0, r0\nagain: jump again\n"));
    let text = scratch.exits(2, "endless.s --trace 1 --timeout 0.5").stdout;
    assert!(text.contains("0x3fc00000 (1.5) -> 0x40400000 (3.0)"), "{text}");
}

#[test]
fn any_named_value_can_be_dumped() {
    let scratch = Scratch::new();
    scratch.write("names.m", NAMES);
    let dumps = [
        "same=same.npy",
        "part:6=last.png",
        "low=low.png",
        "sum_so_far=sum.npy",
        "gain=gain.npy",
        "TAPS=taps.npy",
    ];
    scratch.succeeds(&format!("names.m -i in.png --target mesh2 --dump {}", dumps.join(" --dump ")));
    assert_eq!(scratch.open_npy("same.npy"), (vec![2, 3], PIXELS.map(|pixel| i16::from(pixel) - 100).into()));
    assert_eq!(scratch.open("low.png").as_bytes(), PIXELS.map(|pixel| pixel / 2));
    assert_eq!(scratch.open("last.png").as_bytes(), PIXELS.map(|pixel| pixel / 2 * 2));
    assert_eq!(scratch.open_npy::<i32>("sum.npy").1, PIXELS.map(|pixel| 9 * i32::from(pixel)));
    assert_eq!(
        (scratch.open_npy("gain.npy"), scratch.open_npy("taps.npy")),
        ((vec![], vec![3_u8]), (vec![2], vec![1_u8, 2]))
    );
}

#[test]
fn mistaken_requests_name_their_remedy() {
    let scratch = Scratch::new();
    scratch.write("names.m", NAMES);
    for (flags, cause) in [
        ("--dump sane=a.npy", "did you mean `same`"),
        ("--dump part=a.npy", "part:6 or part:9"),
        ("--dump unseen=a.npy", "never reached"),
        ("--dump same=a.png", "--normalise"),
        ("--dump same", "NAME=FILE"),
        ("--dump same=a.npy -o a.npy", "two results"),
        ("--report names.m", "the program's own file"),
        ("--profile", "counts no cycles"),
    ] {
        scratch.refuses(&format!("names.m -i in.png --target ref {flags}"), cause);
    }
    for (flags, cause) in [
        ("--dump img=a.npy", "no named values"),
        ("--trace 3..", "listing's 3 words"),
        ("--trace first", "such as"),
        ("--trace --pe 2,0", "the last is 1,2"),
        ("--trace --lane 1", "use --pe"),
        ("--report a.html -o results/", "batch"),
    ] {
        scratch.refuses(&format!("add.s -i in.png {flags}"), cause);
    }
}
