//! Programs at the limits work, and programs past them are refused.

use std::time::Instant;

use mmap_mlang::{Data, Run, RunError, interpret};

use crate::{accepted, check, default_run, results};

const HEAD: &str = "output out: i64; param one: i32 = 1;\n";

fn gives(body: &str, expected: i64) {
    assert_eq!(results(&accepted(&format!("{HEAD}{body}")), 3, 1), [Data::from(expected)]);
}

fn refuses(body: &str, says: &str) {
    let report = check(&format!("{HEAD}{body}")).unwrap_err().to_string();
    assert!(report.contains(says) && report.len() < 4000, "{report}");
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn long_programs_are_not_deep() {
    gives(&format!("let a = X;{} out = sum(a);", "let a = a + one;\n".repeat(10_000)), 30_003);
    gives(&format!("out = 0{};", " + one".repeat(20_000)), 20_000);
    gives(&format!("out = {}one;", "-".repeat(20_001)), -1);
    gives(&format!("out = sum(X{});", "@(1, 0)".repeat(5_000)), 6);
}

#[test]
fn long_else_chains_take_the_first_true_arm() {
    let ifs = numbered(5_000, |arm| format!("if one * 4321 <= {arm} {{ out += {arm}; }} else "));
    gives(&format!("for i in 0..2 {{ {ifs} {{ out = -1; }} }}"), 8642);
    gives(&format!("for i in 0..9 {{ out += 1; {} {{ break; }} }}", "if one == 0 { } else ".repeat(50)), 1);
    let wheres = numbered(5_000, |arm| format!("where X * 3000 <= {arm} {{ v += {arm}; }} else "));
    gives(&format!("var v = X * 0; {wheres} {{ v += 7; }} out = sum(v);"), 3007);
}

#[test]
fn nesting_stops_at_200() {
    let shapes: [&dyn Fn(usize) -> String; 5] = [
        &|depth| format!("out = {}one{};", "(".repeat(depth), ")".repeat(depth)),
        &|depth| format!("out = {}one{};", "abs(".repeat(depth), ")".repeat(depth)),
        &|depth| format!("out = {}one{}{};", "[".repeat(depth), "]".repeat(depth), "[0]".repeat(depth)),
        &|depth| format!("{}out = 1;{}", "if one > 0 {".repeat(depth), "}".repeat(depth)),
        &|depth| {
            let chain =
                numbered(depth - 1, |level| format!("fn f{}(a) {{ return f{level}(a); }}\n", level + 1));
            format!("fn f0(a) {{ return a * a; }} {chain} out = f{}(one);", depth - 1)
        },
    ];
    for shape in shapes {
        gives(&shape(200), 1);
        refuses(&shape(201), "limit of 200");
        refuses(&shape(20_000), "limit of 200");
    }
}

#[test]
fn runaway_inlining_is_refused() {
    let doubling =
        numbered(60, |level| format!("fn f{}(a) {{ return f{level}(f{level}(a)); }}\n", level + 1));
    refuses(
        &format!("fn f0(a) {{ return a * a * a * a; }} {doubling} out = f60(one);"),
        "limit of 1000000 operations",
    );
    refuses(
        &format!("fn f0(a) {{ return a + a; }} {doubling} let t = f60(box(99, 99));"),
        "limit of 10000000 steps",
    );
}

#[test]
fn source_stops_at_4_mib() {
    refuses(&" ".repeat(4 << 20), "limit of 4 MiB");
}

#[test]
fn the_largest_table_can_be_built_and_filled() {
    gives("out = sum([i for i in 0..65536]);", 65_535 * 32_768);
    gives("var t: [i32; 65536] = 0; for i in 1..65536 { t[i] = t[i - 1] + 1; } out = t[65535];", 65_535);
}

#[test]
fn a_deadline_ends_an_endless_loop() {
    for source in ["while true { }", "for i in 0..=0x7FFF_FFFF_FFFF_FFFF { }", "while X >= 0 { }"] {
        let program = accepted(source);
        let deadline = Some(Instant::now() + std::time::Duration::from_millis(20));
        let run = Run { deadline, ..default_run(&program, 2, 2, vec![]) };
        assert_eq!(interpret(&program, run), Err(RunError::Timeout));
    }
}

#[test]
fn image_sizes_are_limited() {
    let program = accepted("");
    for (width, height, is_allowed) in
        [(65_535, 1, true), (65_536, 1, false), (0, 1, false), (32_769, 32_768, false)]
    {
        assert_eq!(interpret(&program, default_run(&program, width, height, vec![])).is_ok(), is_allowed);
    }
}
