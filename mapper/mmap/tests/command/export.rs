//! `mmap export`, and what a C program gets from the files. The C compiler is the one that Rust links with.

use std::process::Command;

use mmap_compiler::{Arguments, Options, Program, Size, Target};
use ndarray::Array2;

use crate::scratch::{Scratch, samples};

const STRICT: &str = "-std=c99 -pedantic -O1 -Wall -Wextra -Werror";

/// Runs `p` at each size that it is given, on rows with gaps, from the bottom up and in bands in reverse order.
const CALLER: &str = include_str!("export_caller.c");

fn cc(scratch: &Scratch, arguments: &str) -> Result<(), String> {
    let mut command = Command::new("cc");
    let done = command.args(arguments.split_whitespace()).current_dir(scratch.path("")).output().unwrap();
    if done.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&done.stderr).into()) }
}

/// Exports `program` as `p`, links it with `main`, and gives what that prints.
fn printed(program: &str, main: &str, arguments: &[String]) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.write("p.m", program);
    scratch.write("main.c", format!("#include <stdio.h>\n#include <stdlib.h>\n#include \"p.h\"\n{main}\n"));
    scratch.succeeds("export p.m -o p.c");
    cc(&scratch, &format!("{STRICT} p.c main.c -o main -lm")).unwrap_or_else(|it| panic!("{it}"));
    let done = Command::new(scratch.path("main")).args(arguments).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

/// One binary must give the interpreter's `out` at every size.
fn agrees_at_all_sizes(body: &str, results: &[String]) {
    const SIZES: [[usize; 2]; 8] = [[1, 1], [1, 9], [2, 2], [7, 1], [5, 3], [33, 18], [70, 67], [150, 300]];
    let (count, all) = (results.len(), results.join(",\n"));
    let source =
        format!("input img: image<u8>;\noutput out: image<[i32; {count}]>;\n{body}\nout = [{all}];\n");
    let arguments = [count].into_iter().chain(SIZES.into_iter().flatten()).map(|it| it.to_string());
    let found: Vec<i32> = bytemuck::pod_collect_to_vec(&printed(&source, CALLER, &Vec::from_iter(arguments)));
    let (program, mut found) = (Program::parse("p.m", &source).unwrap(), found.into_iter());
    for [width, height] in SIZES {
        let pixel = |(y, x): (usize, usize)| ((x * x * 31 + y * 1013 + x * y * 7) % 509 / 2) as u8;
        let mut arguments = Arguments::default();
        arguments.set("img", Array2::from_shape_fn((height, width), pixel).into());
        let options = Options::new(Target::reference(), Size::new(width, height).unwrap());
        let run = program.compile(&options).unwrap().run(&arguments).unwrap();
        for (place, &expected) in run.outputs[0].view::<i32>().unwrap().indexed_iter() {
            let result = &results[place[2]];
            assert_eq!(found.next(), Some(expected), "{result} at {place:?} of {width} x {height}");
        }
    }
    assert_eq!(found.next(), None);
}

fn under_each_border(reads: &[&str]) -> Vec<String> {
    let borders = ["nearest", "mirror", "reflect", "wrap", "77"];
    reads.iter().flat_map(|read| borders.map(|border| read.replace("BORDER", border))).collect()
}

#[test]
fn one_binary_filters_images_of_every_size() {
    let filters = [
        "correlate(img, box(21, 11), BORDER)",
        "correlate(img / 3, [[1, 2, 1], [0, 0, 0], [-2, -4, -2], [3, 6, 3], [1, 2, 1]], BORDER)",
        "erode(img, box(9, 19), BORDER)",
        "median(img, box(5, 3), BORDER)",
        "i32(correlate(img / 7.0, 0.3 * box(19, 7), BORDER) * 262144)",
    ];
    agrees_at_all_sizes("", &under_each_border(&filters));
}

#[test]
fn one_binary_takes_large_medians_at_every_size() {
    let medians = ["median(img, box(9, 7), BORDER)", "median(img * 200 - 20000, disk(5), BORDER)"];
    agrees_at_all_sizes("", &under_each_border(&medians));
}

#[test]
fn one_binary_moves_pixels_at_every_size() {
    let mut reads =
        under_each_border(&["at(img, 2 * X - 9, Y + 70, BORDER)", "at(img, X / 3, X - Y, BORDER)"]);
    reads.extend(
        [
            "at(img, WIDTH - 1 - X, Y)",
            "at(img, Y, X)",
            "at(img * 300, HEIGHT - Y, 2 * X + 1)",
            "img@(at(img, 0, HEIGHT / 2) - 100, -HEIGHT / 2)",
            "at(half, X / 2, Y / 2)",
        ]
        .map(String::from),
    );
    agrees_at_all_sizes(
        "let g = grid((WIDTH + 1) / 2, (HEIGHT + 1) / 2); let half = at(img, 2 * g.x, 2 * g.y);",
        &reads,
    );
}

#[test]
fn one_binary_runs_the_routines_at_every_size() {
    let body = "var n = i32(img); var steps = 0 * n; while n > 1 { n = n / 3; steps += 1; }";
    let results = [
        "steps",
        "label(img > 100, 8)",
        "i32(grow(img > 250, img > 90, 4))",
        "prefix_sum(correlate(img, box(3, 3)), north)",
        "prefix_max(img - X, west)",
        "histogram(img / 8, 30)[X]",
        "scatter(img, img % WIDTH, Y / 2, WIDTH, HEIGHT, sum)",
        "sum(img) - minimum(img + X) + 0 * img",
        "i64(sum(pow(1.2, img - 128.0) * (X % 3 - 1))) % 1000003 + 0 * img",
        "i32(sum(img / 3.0) * 256) - i32(maximum(img / -7.0 - 1) * 65536) + 0 * img",
    ];
    agrees_at_all_sizes(body, &results.map(String::from));
}

#[test]
fn bad_arguments_give_a_status_and_a_reason() {
    let program = "input a: image<u16>; input b: image<u16>; output half: image<u16>;\n\
                   require(WIDTH % 2 == 0, \"the width must be even\");\n\
                   half = crop(a + b, 0, 0, WIDTH / 2, HEIGHT);";
    let main = r#"
        static uint16_t a[8] = {1, 2, 3, 4, 5, 6, 7, 8}, half[4];
        static char workspace[1 << 16];
        static int stop(void *context) { return context == NULL; }
        #define TRY(change) { \
            p_args args = good; size_t bytes = sizeof workspace - 1; p_options options = {0, NULL, NULL, NULL}; change; \
            const int status = p_run(&args, workspace + 1, bytes, &options); \
            printf("%d %s\n", status, status ? args.failure : "fine"); }
        int main(void) {
            p_args good;
            p_init(&good);
            good.a = good.b = (p_const_image_u16){a, 4, 2, 0};
            p_sizes(&good);
            good.half.pixels = half;
            TRY(bytes = p_workspace_bytes(&args, NULL))
            printf("%d x %d: %d %d %d %d\n", good.half.width, good.half.height, half[0], half[1], half[2], half[3]);
            TRY(args.a.width = 0) TRY(args.b.height = 65536) TRY(args.a.width = args.a.height = 40000)
            TRY(args.b.width = 2) TRY(args.a.width = args.b.width = 3) TRY(args.half.width = 4)
            TRY(args.b.pixels = NULL) TRY(args.a.stride = 6) TRY(args.a.stride = 9) TRY(args.half.pixels = a)
            TRY(bytes = p_workspace_bytes(&args, NULL) - 1) TRY(options.should_stop = stop)
            good.a.height = -1;
            return (int)p_workspace_bytes(&good, NULL);
        }"#;
    let expected = [
        ("0 ", "fine"),
        ("2 x 2", ": 2 4 10 12"),
        ("1 ", "WIDTH x HEIGHT must have 1 to 65,535"),
        ("1 ", "the input `b` must have"),
        ("1 ", "2^30"),
        ("1 p.m:3:", "differ in size"),
        ("1 p.m:2:", "the width must be even"),
        ("1 ", "`half` lacks the size"),
        ("2 ", "`b` has no pixels"),
        ("2 ", "too short a stride"),
        ("2 ", "misaligned"),
        ("2 ", "the pixels of another image"),
        ("3 ", "too small"),
        ("4 ", "told to stop"),
    ];
    let text = String::from_utf8(printed(program, main, &[])).unwrap();
    assert_eq!(text.lines().count(), expected.len(), "{text}");
    for (line, (start, part)) in text.lines().zip(expected) {
        assert!(line.starts_with(start) && line.contains(part), "wanted {start}… {part}\n{text}");
    }
}

#[test]
fn states_last_from_frame_to_frame_and_any_byte_is_a_bool() {
    let program = "input on: image<bool>; param step: u8 = 3; output count: i32;
                   state total: image<u8> = 1; state frames: i32 = 0;
                   total += step * i32(on); frames += 1; count = sum(total) * 10 + frames;";
    let main = r#"
        int main(void) {
            static char workspace[1 << 16];
            uint8_t on[2] = {255, 0}, before[2] = {9, 9}, after[2];
            p_args args;
            p_init(&args);
            args.on = (p_const_image_bool){on, 2, 1, 0};
            args.total.pixels = before;
            args.total_next.pixels = after;
            p_sizes(&args);
            for (int frame = 0; frame < 3; frame++, p_next_frame(&args)) {
                if (p_run(&args, workspace, sizeof workspace, NULL)) return 1;
                printf("%d ", args.count);
            }
            return 0;
        }"#;
    assert_eq!(printed(program, main, &[]), b"51 82 113 ");
}

#[test]
fn names_and_comments_cannot_break_the_c() {
    let program = "input double: image<u8>; param NULL: u8 = 1; param größe: u8 = 2; param failure: u8 = 4;
                   param _a: u8 = 8; param a: u8 = 16; output errno: i64; output class: image<u8>;
                   let int = double + NULL + größe; // */ #error /* ??/ \u{202e} \\
                   class = int + failure + _a + a; errno = sum(class); // */ \\";
    let main = r#"
        int main(void) {
            static char workspace[1 << 16];
            uint8_t in = 100, out;
            p_args args;
            p_init(&args);
            args.double_ = (p_const_image_u8){&in, 1, 1, 0};
            args.class_.pixels = &out;
            args.NULL_ += 32, args.gru00f6u00dfe += 64, args.failure_ = 0;
            p_sizes(&args);
            p_run(&args, workspace, sizeof workspace, NULL);
            return printf("%d", (int)args.errno_) < 0;
        }"#;
    assert_eq!(printed(program, main, &[]), b"223");
}

#[test]
fn the_c_quotes_its_source_and_refuses_fast_math() {
    let scratch = Scratch::new();
    scratch.succeeds("export add.m -o 2-add.c");
    assert!(scratch.text("2-add.c").contains("/* add.m:4: out = (img + offset) & 255; */"));
    assert!(scratch.text("2-add.h").contains("int m2_add_run("));
    for flag in ["-ffast-math", "-ffinite-math-only"] {
        assert!(cc(&scratch, &format!("-fsyntax-only {flag} 2-add.c")).unwrap_err().contains("IEEE 754"));
    }
}

#[test]
fn what_folds_away_leaves_nothing_to_warn_of() {
    let scratch = Scratch::new();
    scratch.write("p.m", "param p: i32 = 7; output out: bool; out = 70000 > [k * k for k in 0..37][p];");
    let mut command = scratch.command("p.m --target host --set isa=c --disable ranges --run --validate");
    let done = command.env("CFLAGS", STRICT).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn the_example_in_the_manual_works() {
    let (scratch, page) =
        (Scratch::new(), std::fs::read_to_string(samples().join("../docs/export.md")).unwrap());
    scratch.copy_sample("segment.m");
    scratch.write("main.c", page.split("```").find_map(|block| block.strip_prefix("c\n// main.c")).unwrap());
    scratch.succeeds("export segment.m -o segment.c");
    cc(&scratch, &format!("{STRICT} main.c segment.c -o main -lm")).unwrap();
    assert_eq!(Command::new(scratch.path("main")).output().unwrap().stdout, b"307200 pixels\n");
}

#[test]
fn constants_and_the_name_can_be_set() {
    let scratch = Scratch::new();
    scratch.write("c.m", "const N = 3; output t: [i32; N]; t = [i for i in 0..N];");
    scratch.succeeds("export c.m -o c.c -D N=5 --name counting");
    assert!(scratch.text("c.h").contains("int32_t t[5];") && scratch.text("c.h").contains("counting_run("));
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let scratch = Scratch::new();
    scratch.write("own.h", crate::scratch::ADD_PROGRAM);
    scratch.write("bad.m", "output out: image<u8>; out = imh;");
    scratch.refuses("export add.m -o add.h", "ends in .c");
    scratch.refuses("export add.s -o add.c", "is a listing");
    scratch.refuses("export own.h -o own.c", "the program's own file");
    scratch.refuses("export bad.m -o bad.c", "bad.m:1:30");
    scratch.refuses("export add.m -o a\"b.c", "double quotes");
}

#[test]
fn the_host_runs_the_export_and_can_be_stopped() {
    let scratch = Scratch::new();
    scratch.succeeds("add.m --target host --set isa=c -i in.png -p offset=9 -o out.png --validate");
    assert_eq!(scratch.open("out.png").as_bytes(), [9, 19, 109, 136, 137, 8]);
    scratch.write(
        "endless.m",
        "input img: image<u8>; output out: image<u8>; out = img; while out != 1 { out &= 254; }",
    );
    let (program, mut target) =
        (Program::load(scratch.path("endless.m")).unwrap(), Target::named("host").unwrap());
    target.set("isa=c").unwrap();
    let executable = program.compile(&Options::new(target, Size::new(1, 1).unwrap())).unwrap();
    let mut arguments = Arguments::default();
    arguments.set("img", Array2::<u8>::zeros((1, 1)).into());
    arguments.deadline = Some(std::time::Instant::now() + std::time::Duration::from_millis(20));
    assert_eq!(executable.run(&arguments).unwrap_err().kind(), mmap_compiler::ErrorKind::Timeout);
}

#[test]
fn a_missing_c_compiler_is_named() {
    let scratch = Scratch::new();
    let done = scratch
        .command("add.m --target host --set isa=c -i in.png")
        .env("CC", "no-such-cc")
        .output()
        .unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&done.stderr).contains("cannot run the C compiler `no-such-cc`"));
}
