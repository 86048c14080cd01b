//! Compiled programs on every path that this computer has: their memory, their threads and their deadline.

#![cfg(target_os = "linux")]

mod guarded;
mod movement;
mod neon;
mod tiles;

use std::time::{Duration, Instant};

use ir::{Literal, Passes};
use machine::host::{HostMachine, Isa};
use mlang::{Array, Data, NoImports, Run, SourceFile, Storage, StorageType};
use mmap_host::{Error, Input, Output, Program, available};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::guarded::{Edge, Guarded};

/// Between them they have each kind of access: plain, widened, strided, delayed, gathered and looked up, through
/// line buffers, and in each routine.
const SAMPLES: [&str; 12] = [
    "threshold",
    "gauss5",
    "borders",
    "harris",
    "sepia",
    "demosaic",
    "warp",
    "equalize",
    "integral",
    "segment",
    "label",
    "mandelbrot",
];

/// A program with noise for its inputs, and the interpreter's results.
struct Case {
    typed: mlang::Program,
    size: [usize; 2],
    inputs: Vec<Vec<Literal>>,
    expected: Vec<Vec<Literal>>,
}

fn typed(source: &str) -> mlang::Program {
    mlang::compile(SourceFile::new("p.m", source), &mut NoImports).unwrap()
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../samples/{name}.m", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn compile(typed: &mlang::Program, size: [usize; 2], isa: Isa) -> Result<Program, Error> {
    compile_for(typed, size, &HostMachine { isa: Some(isa), ..Default::default() })
}

fn compile_for(typed: &mlang::Program, size: [usize; 2], machine: &HostMachine) -> Result<Program, Error> {
    let size = size.map(|side| side as u32);
    let sizes = typed.resolve_sizes(size, &vec![size; typed.inputs.len()]).unwrap();
    let (mut module, passes) = (ir::lower(typed, &sizes), Passes::all());
    module.costs = mmap_host::Host::image_costs(size);
    ir::optimise(&mut module, &passes);
    plan::arrange_channels(&mut module, &mmap_host::Host, &passes);
    ir::legalise(&mut module, &passes);
    Program::compile(plan::plan(&module, &mmap_host::Host, &passes), machine, passes, None)
}

impl Case {
    fn new(source: &str, size @ [width, height]: [usize; 2]) -> Self {
        let (typed, mut rng) = (typed(source), ChaCha8Rng::seed_from_u64(1));
        let mut noise = |ty: &StorageType| {
            assert_eq!(ty.storage, Storage::U8);
            Data::Int(Array::from_shape_fn(ty.value_type().axes(width, height), |_| rng.random_range(0..256)))
        };
        let inputs: Vec<Data> = typed.inputs.iter().map(|input| noise(&input.ty)).collect();
        let params = typed.params.iter().map(|param| param.default.clone()).collect();
        let run = Run { width, height, inputs: inputs.clone(), params, deadline: None };
        let expected = mlang::interpret(&typed, run).unwrap();
        let [inputs, expected] = [inputs, expected].map(|arrays| arrays.iter().map(ir::literals).collect());
        Self { typed, size, inputs, expected }
    }

    fn compile(&self, isa: Isa) -> Program {
        compile(&self.typed, self.size, isa).unwrap()
    }

    fn check(&self, program: &Program, edge: Edge, context: &str) {
        let ir::Module { inputs, params, outputs, .. } = &program.plan.module;
        let inputs = inputs.iter().zip(&self.inputs);
        let mut inputs: Vec<_> =
            inputs.map(|(port, values)| Guarded::holding(values, port.storage, edge)).collect();
        let outputs = outputs.iter().zip(&self.expected);
        let mut outputs: Vec<_> =
            outputs.map(|(port, values)| Guarded::zeroed(values.len(), port.storage, edge)).collect();
        let given: Vec<_> = inputs.iter_mut().map(Guarded::input).collect();
        let mut results: Vec<_> = outputs.iter_mut().map(Guarded::output).collect();
        program.run(&given, &params.iter().map(|_| None).collect::<Vec<_>>(), &mut results, None).unwrap();
        for (output, expected) in outputs.iter_mut().zip(&self.expected) {
            assert_eq!(output.difference(expected), None, "{context}, {:?}, {edge:?}", self.size);
        }
    }
}

/// A fault ends the whole test program. The compiler's own buffers end at guard pages too.
#[test]
fn no_access_passes_either_end_of_an_array() {
    // Less than a vector, just whole vectors, and a ragged row with a middle on the portable path too.
    for size in [[1, 1], [15, 3], [128, 5], [1093, 6]] {
        for name in SAMPLES {
            let case = Case::new(&sample(name), size);
            for isa in available() {
                let program = case.compile(isa);
                for edge in [Edge::Start, Edge::End] {
                    case.check(&program, edge, &format!("{name} on {isa}"));
                }
            }
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let float_sums = "input img: image<u8>; output total: f32; output out: image<f32>;
        let real = 1.0 / (img + 0.3);
        total = sum(real);
        out = prefix_sum(real, south);";
    let pools =
        [1, 2, 3, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let samples = ["borders", "canny", "equalize", "integral", "label"].map(sample);
    for source in samples.iter().map(String::as_str).chain([float_sums]) {
        let case = Case::new(source, [173, 201]);
        for isa in available() {
            let program = case.compile(isa);
            for pool in &pools {
                let context = format!("{source} on {isa} with {} threads", pool.current_num_threads());
                pool.install(|| case.check(&program, Edge::End, &context));
            }
        }
    }
}

/// Most processors write these past their caches.
#[test]
fn large_results_are_the_same_on_every_path() {
    let size @ [width, height] = [2624, 2401];
    let img: Vec<u8> = (0..width * height).map(|at| (at * at / 5) as u8).collect();
    let blur = typed(&sample("gauss3"));
    let result = |isa| {
        let mut out = vec![0_u8; img.len()];
        compile(&blur, size, isa)
            .unwrap()
            .run(&[Input::new(&img)], &[], &mut [Output::new(&mut out)], None)
            .unwrap();
        out
    };
    let expected = result(Isa::Portable);
    available().for_each(|isa| assert!(result(isa) == expected, "{isa}"));
}

#[test]
fn neighbouring_bytes_are_weighed_in_pairs() {
    let sums = [
        "correlate(img, [[1, 4, 6, 4, 1]]) >> 4",
        "correlate(img, [[64, 64, 127, 1]]) >> 8",
        "(correlate(img, [[100, 100, 0, 3, 5]]) >> 1) & 255",
        "(correlate(img, [[-64, -64, 0], [5, -128, 127], [200, -1, 1]]) >> 3) & 255",
        "abs(correlate(img, [[1, 2, -3], [-4, 5, 6], [7, -8, -9]]) - 3 * (img + img@(1, 0)))",
        "select(img + 2 * img@(1, 0) + img@(2, 0) + img@(3, 0) + img@(4, 0) + img@(5, 0) > X * 7, img, 9)",
        "sqrt(f32(img + img@(1, 1) + img@(2, 1)) * i8(img - 128))",
    ];
    for sum in sums {
        let case = Case::new(&format!("input img: image<u8>; output out: image<u8>; out = {sum};"), [211, 6]);
        for isa in available() {
            let program = case.compile(isa);
            case.check(&program, Edge::End, &format!("{sum} on {isa}"));
            assert!(isa != Isa::Avx512 || program.listing().contains("vpmaddubsw"), "{sum}");
        }
    }
}

#[test]
fn wide_templates_are_filtered_by_columns() {
    let prologue = "input img: image<u8>; output out: image<f32>; output bits: image<i32>;
        let real = select(img < 200, [-0.0, 0.0, 0.0 / 0.0, -1.0 / 0.0, 0.0 / 0.0][img / 40], img - 230.0);
        const RING = [[abs(x * x + y * y - 70) < 50 for x in -9..=12] for y in -11..=8];";
    let filters = [
        "erode(img, disk(7), BORDER)",
        "dilate(img > 253, RING, BORDER > 0)",
        "correlate(img, [[(x - 3) * (y + 2) for x in 0..13] for y in -5..6], BORDER)",
        "correlate(img - 100, disk(9), BORDER)",
        "dilate(real, box(3, 3), BORDER)",
        "erode(max(real, 0.0) + img / 7, RING, BORDER)",
    ];
    for (filter, turn) in filters.into_iter().zip(0..) {
        for (border, size) in [(["nearest", "mirror", "reflect", "wrap"][turn % 4], [75, 30]), ("7", [40, 9])]
        {
            let filter = filter
                .replace("BORDER > 0", if border == "7" { "true" } else { border })
                .replace("BORDER", border);
            // The sign of a zero counts, and the bits of a NaN do not.
            let results = format!("let v = f32({filter}); out = select(v == v, v, 0.5); bits = 1.0 / v < 0;");
            let case = Case::new(&format!("{prologue} {results}"), size);
            for isa in available() {
                let program = case.compile(isa);
                case.check(&program, Edge::End, &format!("{filter} on {isa}"));
                assert!(program.notes.iter().any(|note| note.text.contains("a rolling buffer")), "{filter}");
            }
        }
    }
}

#[test]
fn tables_of_bytes_of_any_length_are_looked_up() {
    for length in [2, 16, 17, 100, 256, 257] {
        let source = format!(
            "input img: image<u8>; input table: [u8; {length}]; output out: image<u8>; output wide: image<i16>;
            out = table[img];
            wide = [i8(table[i] - 128) for i in 0..{length}][255 - img] * 3;"
        );
        let case = Case::new(&source, [300, 4]);
        available().for_each(|isa| case.check(&case.compile(isa), Edge::End, &format!("{length} on {isa}")));
    }
}

#[test]
fn a_deadline_stops_an_endless_loop() {
    // In generated code, between passes, and among scalars.
    let loops = [
        "while out != 1 { out = (out * 2 + X * 2) & 255; }",
        "while all(out != 1) { out = (out@(1, 0) * 2 + X * 2) & 255; }",
        "var n = WIDTH; while n != 1 { n = n * 2; } out = n;",
    ];
    for (endless, isa) in loops.into_iter().flat_map(|endless| available().map(move |isa| (endless, isa))) {
        let program = compile(&typed(&format!("output out: image<u8>; {endless}")), [200, 200], isa).unwrap();
        let mut out = vec![0_u8; 200 * 200];
        let deadline = Instant::now() + Duration::from_millis(20);
        let outcome = program.run(&[], &[], &mut [Output::new(&mut out)], Some(deadline));
        assert_eq!(outcome, Err(Error::Timeout), "{endless} on {isa}");
    }
}

#[test]
fn no_page_is_both_writable_and_executable() {
    let canny = typed(&sample("canny"));
    let _programs: Vec<_> = available().map(|isa| compile(&canny, [64, 64], isa).unwrap()).collect();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mappings: Vec<Vec<&str>> = maps.lines().map(|line| line.split_whitespace().collect()).collect();
    assert!(mappings.iter().all(|fields| !fields[1].contains("wx")), "{maps}");
    let has_generated_code = mappings.iter().any(|fields| fields[1] == "r-xp" && fields.len() == 5);
    assert_eq!(has_generated_code, available().count() > 1, "{maps}");
}

#[test]
fn a_path_that_cannot_run_is_refused_and_the_best_one_named() {
    let (threshold, best) = (typed(&sample("threshold")), available().next().unwrap());
    for isa in Isa::ALL {
        let run = |program: Program| {
            program.run(&[Input::new(&[0_u8; 64])], &[None], &mut [Output::new(&mut [0_u8; 64])], None)
        };
        let refusal = compile(&threshold, [8, 8], isa).and_then(run).err().map(|error| error.to_string());
        assert_eq!(refusal.is_none(), available().any(|other| other == isa));
        assert!(refusal.is_none_or(|text| text.contains(&format!("`--set isa={best}`"))));
    }
}
