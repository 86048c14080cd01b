//! Kernel calls, names and source lines survive every pass.

use mmap_ir::{InstKind, Module, Passes};

use crate::{legalised, optimised, program, settings};

const SOURCE: &str = "input img: image<u8>;
param n: u8 = 3;
output out: image<i64>;
output region: image<bool>;
kernel blur(a) {
    let smooth = a@(-1, 0) + 2 * a + a@(1, 0);
    return smooth;
}
kernel shrink(a, rounds) {
    var left = a;
    for i in 0..rounds {
        let step = a / 7;
        while left > 300 { left -= step + 1; }
    }
    return left;
}
out = shrink(blur(blur(img)@(0, 1)), n);
for i in 1..3 {
    let scaled = img << i;
    where scaled > 99 { out ^= scaled; }
}
region = X == 0;
while any(dilate(region, box(3, 3)) && img < 99 && !region) {
    region |= dilate(region, box(3, 3)) && img < 99;
}";

/// The line and the task of each instruction that defines a value of this name.
fn places(module: &Module, name: &str) -> Vec<(u32, Option<String>)> {
    let mut places = Vec::new();
    module.body.walk(&mut |inst| {
        let results = match &inst.kind {
            InstKind::Eval { dest, .. } => vec![*dest],
            InstKind::Loop(looped) => looped.carried.iter().map(|carried| carried.result).collect(),
            _ => Vec::new(),
        };
        if results.iter().any(|&result| module.values[result].name.as_deref() == Some(name)) {
            let source = &module.origins[inst.origin];
            places.push((source.line, source.task.map(|task| format!("{task} {}", module.tasks[task].name))));
        }
    });
    places
}

#[test]
fn each_name_stays_on_its_line_and_in_its_kernel_call() {
    let (program, task) = (program(SOURCE), |name: &str| Some(name.to_string()));
    for passes in settings() {
        for module in [optimised, legalised].map(|stage| stage(&program, [16, 16], &passes)) {
            assert_eq!(
                places(&module, "smooth"),
                [(6, task("task0 blur")), (6, task("task1 blur"))],
                "{module}"
            );
            for (name, place) in [
                ("step", (12, task("task2 shrink"))),
                ("left", (11, task("task2 shrink"))),
                ("left", (13, task("task2 shrink"))),
                ("scaled", (19, None)),
                ("region", (23, None)),
            ] {
                assert!(places(&module, name).contains(&place), "{name}\n{module}");
            }
        }
    }
}

#[test]
fn the_text_form_shows_them() {
    let source = "input img: image<u8>;
output out: image<i16>;
kernel edge(a) {
  let rise = a@(1, 0, 7) - a;
  return rise;
}
out = edge(img);";
    let expected = "size 4x2
input 0 img: image<int> as u8
output 0 out: image<int> as i16
task0 edge
// p.m:1: input img: image<u8>;
v0 img: image<int> = input 0
// p.m:4 in task0 edge: let rise = a@(1, 0, 7) - a;
v1 rise: image<int> = template.linear v0 [-1@(0, 0), 1@(1, 0)] border 7
yield v1
";
    assert_eq!(optimised(&program(source), [4, 2], &Passes::all()).to_string(), expected);
}
