//! Runs short pieces of assembly under a standard header.

use mmap_array_sim::{Program, Run, RunOptions};

pub fn run_listing(text: &str, values: &[(&str, &[u8])]) -> Result<Run, String> {
    let program = Program::assemble(text, "test.s").map_err(|error| error.to_string())?;
    program.run(values, &RunOptions::default()).map_err(|error| error.to_string())
}

/// `body` on a mesh, with one 32-bit `out` in each PE at address 0 and a 32-bit `result` in the controller.
/// The body starts on line 1, as far as [`error`] tells.
fn listing((columns, rows): (usize, usize), settings: &str, body: &str) -> String {
    let settings: String = settings.split_whitespace().map(|setting| format!(".set {setting}\n")).collect();
    format!(
        ".format 1\n.machine mesh{columns}x{rows}\n{settings}.size {columns}x{rows}\n.memory 30\n\
         .controller_memory 14\n.output out: image<u32> at pe 0\n.output result: u32 at controller 0\n{body}"
    )
}

pub fn run_on(size: (usize, usize), settings: &str, body: &str) -> Run {
    run_listing(&listing(size, settings, body), &[]).unwrap_or_else(|error| panic!("{error}\n{body}"))
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// What `body` leaves in `r0` of each PE.
pub fn r0_on(size: (usize, usize), settings: &str, body: &str) -> Vec<u32> {
    words(&run_on(size, settings, &format!("{body}\nst.32 [0], r0")).outputs[0])
}

/// What `body` leaves in `r0` of a row of four PEs.
pub fn r0(body: &str) -> Vec<u32> {
    r0_on((4, 1), "", body)
}

/// What `body` leaves in `s0`.
pub fn s0(body: &str) -> u32 {
    words(&run_on((3, 2), "", &format!("{body}\nst.32 [0], s0")).outputs[1])[0]
}

/// The line of `body` that is refused or faults, and the message.
pub fn error(size: (usize, usize), settings: &str, body: &str) -> (usize, String) {
    let header_lines = listing(size, settings, "").lines().count();
    let error = run_listing(&listing(size, settings, body), &[]).expect_err(body);
    let (line, message) = error.strip_prefix("test.s:").unwrap().split_once(": ").unwrap();
    (line.parse::<usize>().unwrap() - header_lines, message.into())
}
