//! Runs short bodies under one header. In a body, ` / ` parts the lines.

use machine::simulation::RunOptions;
use mmap_gpu_sim::{Program, Run};

/// `data` holds the bytes 0 to 255, over and over.
const HEADER: &str = ".size 1x1\n.external_memory 8192\n\
                      .input data: [u8; 4096] at external 0\n.output out: [u32; 1024] at external 4096\n";

pub fn try_run(settings: &[&str], body: &str) -> Result<Run, String> {
    let settings: String = settings.iter().map(|setting| format!(".set {setting}\n")).collect();
    let text = format!(".format 2\n.machine gpu\n{settings}{HEADER}{}", body.replace(" / ", "\n"));
    let program = Program::assemble(&text, "test.s").map_err(|error| error.to_string())?;
    let data = Vec::from_iter((0..4096).map(|place| place as u8));
    program.run(&[("data", &data)], &RunOptions::default()).map_err(|error| error.to_string())
}

pub fn run(settings: &[&str], body: &str) -> Run {
    try_run(settings, body).unwrap_or_else(|error| panic!("{body}: {error}"))
}

pub fn words(body: &str, count: usize) -> Vec<u32> {
    run(&[], body).outputs[0].as_chunks().0[..count].iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

/// `o0` of the one pixel of a draw. `before` is the controller's.
pub fn pixel(before: &str, shader: &str) -> [u32; 4] {
    let body = format!("{before} / bind o0, [&out], u32, 4, 1, 1 / draw 0, 1, 1 / shader 0 / {shader}");
    words(&body, 4).try_into().unwrap()
}

pub fn floats(before: &str, shader: &str) -> [f32; 4] {
    pixel(before, shader).map(f32::from_bits)
}

/// `o0.x` of each pixel of a row of six, which start as 99.
pub fn row(shader: &str) -> Vec<u32> {
    let controller = "bind o0, [&out], u32, 1, 6, 1 / draw 0, 6, 1 / draw 1, 6, 1";
    words(&format!("{controller} / shader 0 / mov o0.x, 99 / shader 1 / {shader}"), 6)
}
