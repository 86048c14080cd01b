//! Runs short bodies under one header. In a body, ` / ` parts the lines.

use mmap_dsp_sim::{Program, Run, RunOptions, Statistics};

/// One line for each directive, so a body starts on line 9.
const HEADER: &str = ".format 1\n.machine ddmp\n.size 1x1\n.memory 8192\n.scalar_memory 256\n.external_memory 8192\n\
                      .input data: [u8; 256] at external 0\n.output out: [u8; 256] at external 256\n";

/// The bytes 0 to 255.
pub fn ramp() -> Vec<u8> {
    (0..=255).collect()
}

pub fn try_run(body: &str, data: &[u8]) -> Result<Run, String> {
    let text = format!("{HEADER}{}", body.replace(" / ", "\n"));
    let program = Program::assemble(&text, "test.s").map_err(|error| error.to_string())?;
    program.run(&[("data", data)], &RunOptions::default()).map_err(|error| error.to_string())
}

pub fn run(body: &str, data: &[u8]) -> Run {
    try_run(body, data).unwrap_or_else(|error| panic!("{body}: {error}"))
}

pub fn measure(body: &str) -> Statistics {
    run(body, &ramp()).statistics
}

#[track_caller]
pub fn assert_refused(body: &str, cause: &str) {
    let message = try_run(body, &ramp()).expect_err(body);
    assert!(message.contains(cause), "{body}: {message}");
}

/// The first 256 bytes of vector memory after `body`. They start as `data`, and so do v1 to v4.
pub fn memory_after(body: &str, data: &[u8]) -> Vec<u8> {
    let before = "mov s60, 0 | mov s61, 256 / dma.get.v s60, s60, s61 / dma.wait 0 / \
                  vld.8 v1, [0] | vld.8 v2, [64] / vld.8 v3, [128] | vld.8 v4, [192]";
    run(&format!("{before} / {body} / dma.put.v s61, s60, s61"), data).outputs.remove(0)
}

/// The lanes of v0 after `body`, as unsigned numbers of `width` bytes.
pub fn lanes_after(body: &str, data: &[u8], width: usize) -> Vec<u32> {
    lanes(&memory_after(&format!("{body} / vst.8 [0], v0"), data)[..64], width)
}

pub fn lanes(bytes: &[u8], width: usize) -> Vec<u32> {
    bytes
        .chunks(width)
        .map(|lane| lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte)))
        .collect()
}

/// s0 after `body`, which starts with the bytes 0 to 255 in v1 to v4.
pub fn scalar_after(body: &str) -> u32 {
    lanes_after(&format!("{body} / vsplat.32 v0, s0"), &ramp(), 4)[0]
}

/// m0 after `body`.
pub fn mask_after(body: &str, data: &[u8]) -> u64 {
    let flags = lanes_after(&format!("{body} / vmov.8 v0, 0 / (m0) vmov.8 v0, 1"), data, 1);
    flags.iter().rev().fold(0, |mask, &flag| mask << 1 | u64::from(flag))
}
