//! Pins the cycles of every sample on both simulated machines, so that a change shows what it gains and loses.

use std::fs;
use std::path::Path;

use rayon::prelude::*;

use crate::random::Case;

const SETUPS: [&str; 2] = ["--target mesh8x8 --size 64x64", "--target ddmp --size 256x48"];

#[test]
fn the_samples_take_the_recorded_cycles() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = fs::read_dir(root.join("../samples")).unwrap().map(|entry| entry.unwrap().path());
    let mut samples: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "m")).collect();
    samples.sort();
    let row = |path: &Path| {
        let [mesh, dsp] = SETUPS.map(|setup| {
            let case =
                Case::parse(&format!("// seed 1: {setup}\n{}", fs::read_to_string(path).unwrap())).unwrap();
            let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
            run.statistics.unwrap().cycles
        });
        format!("{:16}{mesh:>8}{dsp:>10}\n", path.file_stem().unwrap().to_str().unwrap())
    };
    let rows: String = samples.par_iter().map(|path| row(path)).collect();
    let found = format!("{:16}{:>8}{:>10}\n{rows}", "sample", "mesh", "ddmp");
    let recorded = fs::read_to_string(root.join("cycles.txt")).unwrap();
    assert!(found == recorded, "if the change is meant, tests/cycles.txt becomes:\n{found}");
}
