//! Times parsing, mapping and simulating. `docs/benchmarks.md` gives the method.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mmap_compiler::{Arguments, Array, Options, Program, Size, Target};

/// The side of the image that programs are mapped for.
const SIDE: usize = 512;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The name and the text of each sample.
fn samples() -> Vec<(String, String)> {
    let paths = in_repository("samples").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read =
        |path: PathBuf| (path.file_stem().unwrap().display().to_string(), fs::read_to_string(path).unwrap());
    let mut samples: Vec<_> = paths.filter(|path| path.extension() == Some("m".as_ref())).map(read).collect();
    samples.sort();
    samples
}

fn on(target: &str, side: usize) -> Options {
    Options::new(Target::named(target).unwrap(), Size::new(side, side).unwrap())
}

fn parse(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parse");
    for (name, text) in samples() {
        group.bench_function(&name, |bencher| bencher.iter(|| Program::parse(&name, &text).unwrap()));
    }
}

/// The passes that every target shares.
fn image_ir(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ir");
    let passes = ir::Passes::all();
    for (name, text) in samples() {
        let program = mlang::compile(mlang::SourceFile::new(&name, text), &mut mlang::NoImports).unwrap();
        group.bench_function(&name, |bencher| {
            bencher.iter(|| {
                let mut module = ir::lower_for_sizes(&program, [SIDE as u32; 2], [SIDE as u32; 2]);
                ir::optimise(&mut module, &passes);
                ir::legalise(&mut module, &passes);
                module
            })
        });
    }
}

fn map(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("map");
    for (name, text) in samples() {
        let program = Program::parse(&name, &text).unwrap();
        for target in ["mesh64", "ddmp"] {
            let options = on(target, SIDE);
            group.bench_function(BenchmarkId::new(target, &name), |bencher| {
                bencher.iter(|| program.compile(&options).unwrap())
            });
        }
    }
}

/// From source to an executable, for a program and for one ten times as long.
fn scale(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("scale");
    let options = on("mesh64", SIDE);
    for (name, copies) in [("statements", 100), ("loops", 10)] {
        let text = fs::read_to_string(in_repository(&format!("tests/benches/programs/{name}.m"))).unwrap();
        let [head, part, tail] = text.split("// ---\n").collect::<Vec<_>>().try_into().unwrap();
        for copies in [copies, 10 * copies] {
            let text = [head, &part.repeat(copies), tail].concat();
            group.bench_function(BenchmarkId::new(name, copies), |bencher| {
                bencher.iter(|| Program::parse(name, &text).unwrap().compile(&options).unwrap())
            });
        }
    }
}

/// From the image in memory to the results in memory, on camera.png tiled to the size.
fn simulate(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("simulate");
    let photo = image::open(in_repository("samples/photos/camera.png")).unwrap().into_luma8();
    for (name, side) in [("gauss5", 2048), ("sobel", 2048), ("histogram", 512), ("segment", 512)] {
        let program = Program::load(in_repository(&format!("samples/{name}.m"))).unwrap();
        let executable = program.compile(&on("mesh64", side)).unwrap();
        let mut tiled = image::GrayImage::new(side as u32, side as u32);
        image::imageops::tile(&mut tiled, &photo);
        let mut arguments = Arguments::default();
        arguments.set("img", Array::new([side, side], tiled.into_raw()).unwrap());
        group.throughput(Throughput::Elements((side * side) as u64));
        group.bench_function(BenchmarkId::new(name, side), |bencher| {
            bencher.iter(|| executable.run(&arguments).unwrap())
        });
    }
}

/// Its throughput counts simulated cycles.
fn simulate_dsp(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("simulate_dsp");
    let executable =
        Program::load(in_repository("samples/sobel.m")).unwrap().compile(&on("ddmp", SIDE)).unwrap();
    let photo = image::open(in_repository("samples/photos/camera.png")).unwrap().into_luma8();
    let mut arguments = Arguments::default();
    arguments.set("img", Array::new([SIDE, SIDE], photo.into_raw()).unwrap());
    group.throughput(Throughput::Elements(executable.run(&arguments).unwrap().statistics.unwrap().cycles));
    group.bench_function("sobel", |bencher| bencher.iter(|| executable.run(&arguments).unwrap()));
}

/// There are over a hundred benchmarks, so each gets less time than Criterion's default.
fn brief() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
}

criterion_group!(name = stages; config = brief(); targets = parse, image_ir, map, scale, simulate, simulate_dsp);
criterion_main!(stages);
